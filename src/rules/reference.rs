//! docs/rules.md, which is written from the rules' declarations.

use std::fmt::Write;

use super::SECTIONS;
use crate::report::History;

const INTRODUCTION: &str = "\
# Rules

<!-- Written by `rocprof-guard explain --markdown` from the declarations in src/rules. -->

Each finding names the rule that raised it. `rocprof-guard explain RULE` prints that rule's section of this page.

An `error` makes the verdict `fail`. An `inconclusive` finding makes it `inconclusive`, unless there is also an error. A
`warning` leaves it as it is. You can change a rule's severity or suppress its findings in the
[rules file](configuration.md#severities), unless its severity is fixed.
";

pub fn reference() -> String {
    let (mut page, mut last_heading) = (INTRODUCTION.to_owned(), "");
    for &(heading, rules) in SECTIONS {
        if std::mem::replace(&mut last_heading, heading) != heading {
            _ = write!(page, "\n## {heading}\n");
        }
        for rule in rules {
            let label = if rule.is_adjustable { "Default" } else { "Fixed" };
            let history = match rule.history {
                History::Any => "",
                History::NoLoss => " After `events-dropped` it is inconclusive at most.",
                History::Whole => " It stands down after an attach, a fork or `events-dropped`.",
            };
            _ = write!(
                page,
                "\n### {}\n\n{label}: {}.{history}\n\n{}\n",
                rule.id,
                rule.severity.name(),
                rule.text
            );
        }
    }
    page
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_is_up_to_date() {
        let is_same = include_str!("../../docs/rules.md") == super::reference();
        assert!(is_same, "run `cargo run -- explain --markdown > docs/rules.md`");
    }
}
