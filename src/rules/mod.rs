//! The rules.

mod contract;
mod copy_unfinished;
mod counter_records;
mod counter_values;
mod dispatch;
mod gpu_fault;
mod hang;
mod job;
mod launch_failed;
mod launch_lost;
mod no_evidence;
mod region_unbalanced;

pub use contract::*;
pub use copy_unfinished::*;
pub use counter_records::*;
pub use counter_values::*;
pub use dispatch::*;
pub use gpu_fault::*;
pub use hang::*;
pub use job::*;
pub use launch_failed::*;
pub use launch_lost::*;
pub use no_evidence::*;
pub use region_unbalanced::*;

use crate::report::{Rule, RuleId};

const CHECKED: &[Rule] = &[
    CONTRACT_LAUNCHES,
    CONTRACT_KERNEL,
    CONTRACT_FORBIDDEN,
    CONTRACT_CALLS,
    CONTRACT_BASELINE,
    CONTRACT_UNUSED,
    CONTRACT_UNEXAMINED,
    COPY_UNFINISHED,
    COUNTER_MISSING,
    COUNTER_UNAVAILABLE,
    GATING_LEAK,
    COUNTER_INVALID,
    COUNTER_ZERO,
    COUNTER_ALWAYS_ZERO,
    COUNTER_WAVES,
    DISPATCH_UNFINISHED,
    DISPATCH_DUPLICATE,
    DISPATCH_ORPHAN,
    DISPATCH_GAP,
    DISPATCH_INVALID,
    GPU_FAULT,
    HANG,
    LAUNCH_FAILED,
    LAUNCH_LOST,
    GRAPH_REPLAY,
    REGION_UNBALANCED,
];

pub fn all() -> impl Iterator<Item = Rule> {
    [CHECKED, job::RULES, no_evidence::RULES].into_iter().flatten().copied()
}

/// None for a rule of a later release.
pub fn find(id: RuleId) -> Option<Rule> {
    all().find(|rule| id == *rule)
}
