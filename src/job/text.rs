//! A summary as text, for stderr.

use super::{Attempt, Summary};
use crate::report::text::{self, PREFIX, Style, quantity};
use crate::report::{Report, RuleId, Verdict};

/// More than this would bury the verdict; `summary.json` has them all.
const FINDINGS_SHOWN: usize = 20;

impl Summary {
    /// The findings, any table of failure rates, and the verdict, without a final newline. A clean job gives
    /// one line.
    pub fn text(&self, style: Style) -> String {
        let shown = self.findings.iter().take(FINDINGS_SHOWN);
        let mut lines: Vec<String> = shown.map(|it| text::finding(it, style)).collect();
        if self.findings.len() > FINDINGS_SHOWN {
            let more = quantity((self.findings.len() - FINDINGS_SHOWN) as u64, "more finding");
            lines.push(format!("{PREFIX} {more} in summary.json, which --output writes"));
        }
        lines.extend(self.failure_table());
        lines.push(self.verdict_line(style));
        lines.join("\n")
    }

    pub fn verdict_line(&self, style: Style) -> String {
        let as_one_process = Report {
            verdict: self.verdict,
            totals: self.totals,
            findings: self.findings.clone(),
            simulated: self.simulated,
            examined: self.examined.clone(),
            contracts: self.contracts.clone(),
            suppressions: self.suppressions.clone(),
            ..Report::default()
        };
        let mut line = text::verdict_line(&as_one_process, style);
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

impl Attempt {
    /// Such as "attempt 2: fail (hang), status 86 after 1.5 s".
    pub fn line(&self) -> String {
        let Self { number, exit_status, seconds, .. } = self;
        let rules: Vec<&str> = self.rules.iter().copied().map(RuleId::as_str).collect();
        let rules = if rules.is_empty() { String::new() } else { format!(" ({})", rules.join(", ")) };
        format!("attempt {number}: {}{rules}, status {exit_status} after {seconds:.1} s", self.verdict.name())
    }
}
