//! A summary as text, for stderr.

use std::collections::BTreeMap;

use super::{Attempt, Printed, Summary};
use crate::report::text::{self, PREFIX, Style, quantity};
use crate::report::{Finding, RuleId, Verdict};

/// More than this would bury the verdict; `summary.json` has them all.
const FINDINGS_SHOWN: usize = 20;

impl Summary {
    /// The findings, any table of failure rates, and the verdict, without a final newline. A clean job gives
    /// one line.
    pub fn text(&self, style: Style) -> String {
        self.text_after(&Printed::default(), style)
    }

    /// The same, with only a count of the findings that were printed as they came.
    pub fn text_after(&self, printed: &Printed, style: Style) -> String {
        let (old, new): (Vec<_>, Vec<_>) = self.findings.iter().partition(|finding| printed.has(finding));
        let mut lines: Vec<String> =
            new.iter().take(FINDINGS_SHOWN).map(|it| text::finding(it, style)).collect();
        if new.len() > FINDINGS_SHOWN {
            let more = quantity((new.len() - FINDINGS_SHOWN) as u64, "more finding");
            lines.push(format!("{PREFIX} {more} in summary.json, which --output writes"));
        }
        lines.extend(recap(&old));
        lines.extend(text::notes(&self.contracts));
        lines.extend(self.failure_table());
        lines.push(self.verdict_line(style));
        lines.join("\n")
    }

    pub fn verdict_line(&self, style: Style) -> String {
        let mut line = text::verdict_line(&self.clone().into_report(), style);
        let attempts = self.attempts.len();
        let passed = self.attempts.iter().filter(|attempt| attempt.verdict == Verdict::Pass).count();
        if self.processes.len() > 1 {
            let are_files = self.processes.iter().all(|row| !row.process.files.is_empty());
            line += &format!("; {} {}", self.processes.len(), if are_files { "runs" } else { "processes" });
        }
        if self.flaky {
            line += &format!("; flaky: passed on attempt {attempts}");
        } else if attempts > 1 {
            line += &format!("; {passed} of {attempts} attempts passed");
        }
        line
    }

    fn failure_table(&self) -> Vec<String> {
        let Some(width) = self.failure_rates.iter().map(|row| row.rule.as_str().len()).max() else {
            return Vec::new();
        };
        let mut lines = vec![
            format!("{PREFIX} failure rates over {}", quantity(self.attempts.len() as u64, "attempt")),
            format!("  {:width$}  {:>8}  {:>7}  {:>8}", "rule", "attempts", "rate", "first in"),
        ];
        lines.extend(self.failure_rates.iter().map(|row| {
            let percent = row.rate * 100.0;
            format!("  {:width$}  {:>8}  {percent:>6.2}%  {:>8}", row.rule, row.attempts, row.first_attempt)
        }));
        lines
    }
}

/// Such as "printed above: contract-forbidden (12 times), hang".
fn recap(findings: &[&Finding]) -> Option<String> {
    let mut counts: BTreeMap<&str, u64> = BTreeMap::new();
    for finding in findings {
        let count = counts.entry(finding.rule.as_str()).or_default();
        *count = count.saturating_add(finding.count);
    }
    let name = |(rule, count): (&str, u64)| {
        if count > 1 { format!("{rule} ({count} times)") } else { rule.to_owned() }
    };
    let names: Vec<String> = counts.into_iter().map(name).collect();
    (!names.is_empty()).then(|| format!("{PREFIX} printed above: {}", names.join(", ")))
}

impl Attempt {
    /// Such as "attempt 2: fail (hang), status 86 after 1.5 s".
    pub fn line(&self) -> String {
        let Self { number, exit_status, seconds, .. } = self;
        let rules: Vec<&str> = self.rules.iter().copied().map(RuleId::as_str).collect();
        let rules = if rules.is_empty() { String::new() } else { format!(" ({})", rules.join(", ")) };
        format!("attempt {number}: {}{rules}, status {exit_status} after {seconds:.1} s", self.verdict.name())
    }
}
