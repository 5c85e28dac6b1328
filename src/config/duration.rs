//! Durations as people write them.

use std::time::Duration;

/// Keeps every sum of a clock reading and a duration far from overflow.
const LONGEST: Duration = Duration::from_secs(3650 * 86_400);

/// Reads `90`, `1.5s`, `250ms` or `1h30m`. A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    let duration = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        // To humantime `5M` is five months, and a user would mean minutes.
        Err(_) if text.contains('M') => None,
        Err(_) => humantime::parse_duration(&text.replace(['µ', 'μ'], "u")).ok(),
    };
    match duration {
        Some(duration) if duration > LONGEST => Err(format!("`{text}` is over ten years")),
        Some(duration) => Ok(duration),
        None => Err(format!("`{text}` is not a duration; write it like 60s, 250ms or 1h30m")),
    }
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
