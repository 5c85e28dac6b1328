//! Durations as people write them.

use std::time::Duration;

/// Keeps every sum of a clock reading and a duration far from overflow.
const LONGEST: Duration = Duration::from_secs(3650 * 86_400);

/// Reads `90`, `1.5s`, `250ms` or `1h30m`. A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    let nanoseconds = text.parse::<f64>().ok().map(|seconds| seconds * 1e9).or_else(|| sum_of_terms(text));
    match nanoseconds {
        Some(total) if total > LONGEST.as_nanos() as f64 => Err(format!("`{text}` is over ten years")),
        Some(total) if total >= 0.0 => Ok(Duration::from_nanos(total.round() as u64)),
        _ => Err(format!("`{text}` is not a duration; write it like 60s, 250ms or 1h30m")),
    }
}

fn sum_of_terms(mut rest: &str) -> Option<f64> {
    let mut total = 0.0;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.')?);
        let tail = tail.trim_start();
        let (unit, tail) = tail.split_at(tail.find(|c: char| !c.is_alphabetic()).unwrap_or(tail.len()));
        total += number.parse::<f64>().ok()? * nanoseconds_in(unit)?;
        rest = tail.trim_start();
        if rest.is_empty() {
            return Some(total);
        }
    }
}

fn nanoseconds_in(unit: &str) -> Option<f64> {
    Some(match unit {
        "ns" => 1.0,
        "us" | "µs" | "μs" => 1e3,
        "ms" => 1e6,
        "s" | "sec" => 1e9,
        "m" | "min" => 60e9,
        "h" => 3600e9,
        "d" => 86_400e9,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_add_up_and_a_bare_number_is_seconds() {
        for (text, micros) in
            [("90", 90_000_000), ("0.3", 300_000), (" 1.5 s", 1_500_000), ("1m 30s", 90_000_000), ("7us", 7)]
        {
            assert_eq!(parse_duration(text), Ok(Duration::from_micros(micros)), "{text}");
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for text in ["", "s", "-1", "-1s", "nan", "inf", "1e30", "1h30", "5 parsecs", "1..2s", "1,5s", "5M"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }
}
