//! `counter-missing`, `counter-unavailable` and `gating-leak`: a dispatch gets one counter record, unless it was
//! launched while paused.

use crate::event::Evidence;
use crate::report::{History, Rule, RuleId, Severity};

pub const COUNTER_MISSING: Rule = Rule {
    id: RuleId("counter-missing"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[Evidence::Dispatches],
    history: History::NoLoss,
    text: "\
A dispatch that should have been counted has no counter record, has two, or has a record with the wrong counters.",
};

pub const COUNTER_UNAVAILABLE: Rule = Rule {
    id: RuleId("counter-unavailable"),
    severity: Severity::Inconclusive,
    is_adjustable: true,
    needs: &[Evidence::Process],
    history: History::Any,
    text: "\
Counters were asked for and could not be collected. Either another tool is counting, as `rocprofv3 --pmc` does, or the
program used a GPU that lacks one of them. The guard still checks dispatches, and the other tool keeps working.

A name that no GPU has, or more counters than fit in one pass, stops the program with status 2 before its work.

It is a warning when nothing was counted because every kernel was launched while paused.",
};

pub const GATING_LEAK: Rule = Rule {
    id: RuleId("gating-leak"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[Evidence::Dispatches],
    history: History::Any,
    text: "\
A dispatch was launched after `roctxProfilerPause` and still has a counter record. The state at launch decides, however
late the kernel runs. A launch that races a pause on another thread may fall either way.",
};
