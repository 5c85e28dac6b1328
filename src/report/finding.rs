//! Findings, and the verdict that they add up to.

use serde::{Deserialize, Serialize};

use super::account::Account;
use super::{Backtrace, Frame, Rule, RuleId, Severity};

/// One fault and its repeats. The fields other than `count` describe its first occurrence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub rule: RuleId,
    pub severity: Severity,
    /// One line: what was expected and what was seen.
    pub message: String,
    pub count: u64,
    /// Further lines, for people.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<String>,
    /// What to try.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub help: Option<String>,
    /// The call site, innermost frame first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub backtrace: Vec<String>,
    /// The other lines that matter: where memory was allocated or freed, or an earlier access.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub related: Vec<Related>,
    /// The two sides of a race, in the order of their calls.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unordered: Vec<Unordered>,
    #[serde(flatten)]
    pub place: Place,
    /// The call site's whole stack, until suppressions have been matched against it.
    #[serde(skip)]
    pub frames: Vec<Frame>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Related {
    /// What happened there, such as `freed by hipFree`.
    pub label: String,
    pub thread: u32,
    pub backtrace: Vec<String>,
}

/// One side of a race between streams.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Unordered {
    pub stream: String,
    /// The kernel or the call.
    pub work: String,
    /// What it does to the memory, such as `writes 64 bytes at offset 0`.
    pub access: String,
}

/// Where a finding happened, as far as that is known.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Place {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernel: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dispatch_id: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counter: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    /// Which entry of the region, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entry: Option<u64>,
    /// The test that was running, such as `test_model.py::test_step`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test: Option<String>,
    /// Where the contract was written, such as `guard.toml:12`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub contract: Option<String>,
    /// What a contract forbade, such as `host-sync`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread: Option<u32>,
    /// The oldest dispatches in flight.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub in_flight: Vec<u64>,
    /// On the SDK's clock.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_ns: Option<u64>,
    /// In a summary: the process, rank or file that it came from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
}

impl Finding {
    /// A first occurrence, at the rule's default severity.
    pub fn new(rule: Rule, message: impl Into<String>) -> Self {
        Self {
            rule: rule.id,
            severity: rule.severity,
            message: message.into(),
            count: 1,
            details: Vec::new(),
            help: None,
            backtrace: Vec::new(),
            related: Vec::new(),
            unordered: Vec::new(),
            place: Place::default(),
            frames: Vec::new(),
        }
    }

    pub fn detail(mut self, line: impl Into<String>) -> Self {
        self.details.push(line.into());
        self
    }

    pub fn help(self, advice: impl Into<String>) -> Self {
        Self { help: Some(advice.into()), ..self }
    }

    pub fn severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    pub fn times(self, count: u64) -> Self {
        Self { count, ..self }
    }

    pub fn called_from(self, Backtrace { lines, frames }: Backtrace) -> Self {
        Self { backtrace: lines, frames, ..self }
    }

    pub fn related(mut self, related: Related) -> Self {
        self.related.push(related);
        self
    }

    pub fn at(self, place: Place) -> Self {
        Self { place, ..self }
    }
}

/// The order is by weight: `fail` outranks `inconclusive`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    #[default]
    Inconclusive,
    Fail,
}

impl Verdict {
    /// Missing evidence is itself a finding, so the findings alone decide.
    pub fn of(findings: &[Finding]) -> Self {
        match findings.iter().map(|finding| finding.severity).max() {
            Some(Severity::Error) => Self::Fail,
            Some(Severity::Inconclusive) => Self::Inconclusive,
            _ => Self::Pass,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Inconclusive => "inconclusive",
            Self::Fail => "fail",
        }
    }

    pub fn exit_status(self) -> i32 {
        match self {
            Self::Pass => 0,
            Self::Fail => 86,
            Self::Inconclusive => 87,
        }
    }
}

/// The verdict on part of a run: a checkpoint's stretch, or one scoped contract.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Outcome {
    pub verdict: Verdict,
    pub findings: Vec<Finding>,
    /// For a scope with no clause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account: Option<Account>,
}

impl From<Vec<Finding>> for Outcome {
    fn from(findings: Vec<Finding>) -> Self {
        Self { verdict: Verdict::of(&findings), findings, account: None }
    }
}
