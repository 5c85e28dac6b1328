//! `gpu-fault`: a memory fault or queue error.

use crate::event::Evidence;
use crate::report::{History, Rule, RuleId, Severity};

pub const GPU_FAULT: Rule = Rule {
    id: RuleId("gpu-fault"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[Evidence::Faults],
    history: History::Any,
    text: "\
The GPU reported a memory fault or a queue error. The finding gives the address, the reason, the GPU and the dispatches
in flight, one of which caused it. With `AMD_SERIALIZE_KERNEL=3` only one is in flight at a time.

HIP handles the fault as it would without the guard. If the program then exits, the SDK would wait for ever, so the guard
ends the process.",
};
