//! Findings and outcomes in the form that C reads.

use std::ffi::{CString, c_char};
use std::ptr;

use serde::Serialize;

use super::Status;
use super::text::to_c;
use crate::embed::problem::Result;
use crate::report::text::{self, Style};
use crate::report::{Finding, Outcome};

/// `rocprof_guard_finding`. New fields go at the end.
#[repr(C)]
pub struct CFinding {
    pub size: usize,
    pub rule: *const c_char,
    pub severity: *const c_char,
    pub message: *const c_char,
    pub text: *const c_char,
    pub json: *const c_char,
    pub kernel: *const c_char,
    pub region: *const c_char,
    pub dispatch_id: u64,
    pub count: u64,
}

/// A [`CFinding`] with the text that it points to.
pub struct OwnedFinding {
    pub view: CFinding,
    _texts: Vec<CString>,
}

impl OwnedFinding {
    pub fn new(finding: &Finding) -> Self {
        let mut texts = Vec::new();
        let mut keep = |text: &str| {
            texts.push(to_c(text));
            texts[texts.len() - 1].as_ptr()
        };
        let view = CFinding {
            size: size_of::<CFinding>(),
            rule: keep(finding.rule.as_str()),
            severity: keep(finding.severity.name()),
            message: keep(&finding.message),
            text: keep(&text::finding(finding, Style::PLAIN)),
            json: keep(&json(finding)),
            kernel: finding.place.kernel.as_deref().map_or(ptr::null(), &mut keep),
            region: finding.place.region.as_deref().map_or(ptr::null(), &mut keep),
            dispatch_id: finding.place.dispatch_id.unwrap_or(0),
            count: finding.count,
        };
        Self { view, _texts: texts }
    }
}

/// `rocprof_guard_outcome`, which C sees only through functions.
pub struct COutcome {
    pub text: CString,
    pub json: CString,
    pub findings: Vec<OwnedFinding>,
}

/// Hands a verdict, or the reason that there is none, to the caller: as the status, as the last error, and in `out`.
pub fn deliver(judged: Result<Outcome>, out: Option<&mut *mut COutcome>) -> Status {
    let (status, outcome) = match judged {
        Ok(outcome) => (Status::of_verdict(outcome.verdict), outcome),
        Err(problem) => (Status::of_problem(&problem), vec![problem.to_finding()].into()),
    };
    let texts: Vec<_> = outcome.findings.iter().map(|finding| text::finding(finding, Style::PLAIN)).collect();
    let text = texts.join("\n");
    if let Some(out) = out {
        let findings = outcome.findings.iter().map(OwnedFinding::new).collect();
        *out = Box::into_raw(Box::new(COutcome { text: to_c(&text), json: to_c(&json(&outcome)), findings }));
    }
    status.because(&text)
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("findings hold only text and whole numbers")
}
