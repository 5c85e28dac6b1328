//! Counts and times, written for people.

use std::fmt::{self, Display};

/// A count, with commas between its thousands.
pub struct Count(pub u64);

impl Display for Count {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            small @ ..1000 => write!(out, "{small}"),
            large => write!(out, "{},{:03}", Self(large / 1000), large % 1000),
        }
    }
}

/// Milliseconds, in the unit that suits them.
pub struct Time(pub f64);

impl Display for Time {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units =
            [(7.2e6, 3.6e6, "h"), (1.2e5, 6e4, "min"), (1e3, 1e3, "s"), (1.0, 1.0, "ms"), (1e-3, 1e-3, "µs")];
        let (_, size, unit) =
            units.into_iter().find(|&(from, ..)| self.0 >= from).unwrap_or((0.0, 1e-6, "ns"));
        match self.0 / size {
            0.0 => write!(out, "0"),
            value @ 100.0.. => write!(out, "{value:.0}\u{a0}{unit}"),
            value => write!(out, "{}\u{a0}{unit}", (value * 10.0).round() / 10.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_written_for_people() {
        assert_eq!(
            [0, 999, 1000, 12_003_040].map(|it| Count(it).to_string()),
            ["0", "999", "1,000", "12,003,040"]
        );
        let times =
            [0.0, 0.00025, 1.26, 60_000.0, 600_000.0].map(|it| Time(it).to_string().replace('\u{a0}', " "));
        assert_eq!(times, ["0", "250 ns", "1.3 ms", "60 s", "10 min"]);
    }
}
