//! What the user asked for: settings, contracts and suppressions, and typed access to TOML.

pub(crate) mod baseline;
mod contract;
mod duration;
mod error;
pub(crate) mod file;
mod pattern;
mod regex;
mod settings;
pub(crate) mod value;

use std::collections::BTreeMap;

pub use baseline::save_baseline;
pub use contract::{Bounds, CallBound, Contract, CounterBound, Suppression, Threads};
pub use duration::parse_duration;
pub use error::{ConfigError, nearest};
pub(crate) use file::read_text;
pub use pattern::Pattern;
pub use settings::{Export, Gate, Settings, VARIABLE_PREFIX, variable_name};

use crate::report::{Baseline, Finding, Report, RuleId, Severity, Verdict};

/// The name under which a baseline has the whole process.
pub const WHOLE_PROCESS: &str = "(process)";

/// All that the user asked for. The default is the built-in rules.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub settings: Settings,
    pub contracts: Vec<Contract>,
    pub suppressions: Vec<Suppression>,
    /// Only those that the user set.
    pub severities: BTreeMap<RuleId, Severity>,
    /// The content of `settings.baseline`, unless it is being recorded.
    pub baseline: Option<Baseline>,
}

impl Rules {
    /// The contracts, and those that a baseline implies when none asks for it: one on every range, and one on a
    /// process that has no range.
    pub fn all_contracts(&self) -> impl Iterator<Item = Contract> {
        let is_asked_for = self.contracts.iter().any(|contract| contract.baseline);
        let file = self.settings.baseline.as_ref().filter(|_| !is_asked_for);
        let has_process = |regions: &BTreeMap<String, _>| regions.contains_key(WHOLE_PROCESS);
        let covers_process =
            self.settings.record_baseline || self.baseline.iter().flat_map(Baseline::values).any(has_process);
        let implied = file.into_iter().flat_map(move |file| {
            let of_process = Contract {
                location: file.display().to_string(),
                baseline: true,
                is_implied: true,
                names_threads: true,
                ..Contract::default()
            };
            let of_ranges = Contract { region: Pattern::region("re:.*").ok(), ..of_process.clone() };
            [of_ranges].into_iter().chain(covers_process.then_some(of_process))
        });
        self.contracts.iter().cloned().chain(implied)
    }

    /// The severity that the user's choice, or else `strict`, gives a finding.
    pub fn weigh(&self, finding: &Finding) -> Severity {
        self.severities
            .get(&finding.rule)
            .copied()
            .unwrap_or(finding.severity.when_strict(self.settings.strict))
    }

    /// Applies `strict` to a report that may have been made without it.
    pub fn apply_strict(&self, report: &mut Report) {
        for finding in &mut report.findings {
            if self.settings.strict && !self.severities.contains_key(&finding.rule) {
                finding.severity = finding.severity.when_strict(true);
            }
        }
        report.verdict = report.verdict.max(Verdict::of(&report.findings));
    }

    pub fn is_on(&self, rule: RuleId) -> bool {
        self.severities.get(&rule) != Some(&Severity::Off)
    }
}
