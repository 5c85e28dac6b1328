//! `counter-invalid`, `counter-zero`, `counter-always-zero` and `counter-waves`: what a record's values may be.

use crate::event::Evidence;
use crate::report::{History, Rule, RuleId, Severity};

pub const COUNTER_INVALID: Rule = Rule {
    id: RuleId("counter-invalid"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[Evidence::Dispatches],
    history: History::Any,
    text: "\
An instance of a counter is NaN, infinite or negative.

A derived counter that divides by 0 gives NaN: suppress the rule for that `counter` if you expect it.",
};

pub const COUNTER_ZERO: Rule = Rule {
    id: RuleId("counter-zero"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[Evidence::Dispatches],
    history: History::NoLoss,
    text: "\
`SQ_WAVES`, `SQ_WAVES_sum` or a counter in `positive_counters` is 0 for a dispatch. Each kernel runs at least one wave,
so the kernel was not counted.

It is a warning on gfx1101, gfx1102 and gfx1150 to gfx1153, where AMD's own tests waive it.",
};

pub const COUNTER_ALWAYS_ZERO: Rule = Rule {
    id: RuleId("counter-always-zero"),
    severity: Severity::Warning,
    is_adjustable: true,
    needs: &[Evidence::Dispatches],
    history: History::Any,
    text: "\
On gfx11 or gfx12, a counter was 0 in every dispatch. These GPUs count only at a stable power level:

    amd-smi set --perf-level stable_std",
};

pub const COUNTER_WAVES: Rule = Rule {
    id: RuleId("counter-waves"),
    severity: Severity::Warning,
    is_adjustable: true,
    needs: &[Evidence::Dispatches],
    history: History::NoLoss,
    text: "\
`SQ_WAVES` differs from the number of waves that the launch geometry gives, at both wave size 32 and 64. Another process
on the GPU, a preempted wave or a counter glitch can cause this. Grids with partial workgroups are not compared.",
};
