//! Which findings a job has printed, so that each is printed once.

use super::merge::distinguishing_details;
use crate::report::Finding;

/// More than this would bury the rest; `summary.json` has them all.
const SHOWN_OF_EACH_RULE: usize = 20;

#[derive(Default)]
pub struct Printed {
    /// Each with the number of its attempt.
    findings: Vec<(u64, Finding)>,
}

impl Printed {
    /// Records a finding, and says whether to print it. Between attempts, details are not compared, since they hold
    /// thread ids and times.
    pub fn add(&mut self, attempt: u64, finding: &Finding) -> bool {
        let of_rule = || self.findings.iter().filter(|(_, old)| old.rule == finding.rule);
        let is_new = of_rule().count() < SHOWN_OF_EACH_RULE
            && !of_rule().any(|(at, old)| {
                is_like(old, finding)
                    && (*at != attempt || distinguishing_details(old) == distinguishing_details(finding))
            });
        if is_new {
            self.findings.push((attempt, finding.clone()));
        }
        is_new
    }

    pub fn has(&self, finding: &Finding) -> bool {
        self.findings.iter().any(|(_, old)| is_like(old, finding))
    }
}

fn is_like(a: &Finding, b: &Finding) -> bool {
    (a.rule, a.severity, &a.message, &a.place.kernel, &a.backtrace)
        == (b.rule, b.severity, &b.message, &b.place.kernel, &b.backtrace)
}
