//! Verdicts and findings, as Rust programs get them.

use std::fmt::{self, Display};
use std::process::ExitCode;
use std::ptr;

use super::error::last_error;
use super::read_text;
use crate::embed::c_api::{self, CFinding, COutcome, Status};
use crate::report;

/// What some GPU work came to. As an [`ExitCode`] it is 0, 86 or 87.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// There was work to judge, and it broke no rule.
    Pass,
    /// A rule was broken.
    Fail,
    /// There is too little evidence for a pass, as when the guard does not see the GPU.
    Inconclusive,
}

impl From<Verdict> for ExitCode {
    fn from(verdict: Verdict) -> Self {
        let verdict = match verdict {
            Verdict::Pass => report::Verdict::Pass,
            Verdict::Fail => report::Verdict::Fail,
            Verdict::Inconclusive => report::Verdict::Inconclusive,
        };
        Self::from(verdict.exit_status() as u8)
    }
}

/// One fault and its repeats. It prints as it does on stderr.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// The rule's id, such as `contract-forbidden`.
    pub rule: String,
    /// `error`, `inconclusive` or `warning`.
    pub severity: String,
    /// One line: what was expected and what was seen.
    pub message: String,
    /// The kernel that it concerns.
    pub kernel: Option<String>,
    /// The region or scope that it happened in.
    pub region: Option<String>,
    /// The first dispatch that it concerns.
    pub dispatch_id: Option<u64>,
    /// How often it has happened.
    pub count: u64,
    text: String,
    json: String,
}

impl Finding {
    /// All of the finding, as in a report's `findings`.
    pub fn json(&self) -> &str {
        &self.json
    }

    /// # Safety
    /// `finding` is one that the C API still lends.
    pub(super) unsafe fn read(finding: &CFinding) -> Self {
        // SAFETY: each of its strings is null or lasts as long as it does.
        let text = |text| unsafe { read_text(text) };
        Self {
            rule: text(finding.rule).unwrap_or_default(),
            severity: text(finding.severity).unwrap_or_default(),
            message: text(finding.message).unwrap_or_default(),
            kernel: text(finding.kernel),
            region: text(finding.region),
            dispatch_id: Some(finding.dispatch_id).filter(|&id| id != 0),
            count: finding.count,
            text: text(finding.text).unwrap_or_default(),
            json: text(finding.json).unwrap_or_default(),
        }
    }
}

impl Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}

/// The verdict of a checkpoint or a scope. It prints as its findings.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use = "a verdict asserts nothing by itself; call `assert_pass`"]
pub struct Outcome {
    /// What the findings add up to.
    pub verdict: Verdict,
    /// A pass can have warnings.
    pub findings: Vec<Finding>,
    text: String,
    json: String,
}

impl Outcome {
    /// False for an inconclusive verdict too.
    pub fn is_pass(&self) -> bool {
        self.verdict == Verdict::Pass
    }

    /// # Panics
    /// With the findings as the message, unless the verdict is a pass.
    #[track_caller]
    pub fn assert_pass(&self) {
        assert!(self.is_pass(), "the GPU work did not pass:\n{self}");
    }

    /// `{"verdict": ..., "findings": [...]}`, as in a report.
    pub fn json(&self) -> &str {
        &self.json
    }

    /// # Safety
    /// `judge` leaves its argument null, or sets it to an outcome of the C API.
    pub(super) unsafe fn of(judge: impl FnOnce(*mut *mut COutcome) -> Status) -> Self {
        let mut outcome = ptr::null_mut();
        let verdict = match judge(&mut outcome) {
            Status::OK => Verdict::Pass,
            status if status == Status::of_verdict(report::Verdict::Fail) => Verdict::Fail,
            _ => Verdict::Inconclusive,
        };
        // SAFETY: these functions take null, and all that they lend is copied before it is freed.
        unsafe {
            let lent = (0..).map_while(|index| c_api::rocprof_guard_outcome_finding(outcome, index).as_ref());
            let findings = lent.map(|finding| Finding::read(finding)).collect();
            let text = read_text(c_api::rocprof_guard_outcome_text(outcome)).filter(|_| !outcome.is_null());
            let json = read_text(c_api::rocprof_guard_outcome_json(outcome)).unwrap_or_default();
            c_api::rocprof_guard_outcome_free(outcome);
            Self { verdict, findings, text: text.unwrap_or_else(last_error), json }
        }
    }
}

impl Display for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}
