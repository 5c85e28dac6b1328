//! `dispatch-*`: each dispatch is enqueued once, makes sense, and completes once.

use crate::event::Evidence;
use crate::report::{History, Rule, RuleId, Severity};

pub const DISPATCH_UNFINISHED: Rule = Rule {
    id: RuleId("dispatch-unfinished"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[Evidence::Dispatches],
    history: History::NoLoss,
    text: "\
A dispatch was enqueued and never completed. Either the kernel never ended or its completion record was lost.

It is inconclusive when the guard's wait for completions ran out while they could still come, as after `_exit` or at a
checkpoint: synchronise first. Work that other threads launch after exit has begun is exempt.",
};

pub const DISPATCH_DUPLICATE: Rule = Rule {
    id: RuleId("dispatch-duplicate"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[Evidence::Dispatches, Evidence::DispatchIds],
    history: History::Any,
    text: "\
One dispatch id was enqueued twice or completed twice.

If another tool replays kernels to collect counters, set `kernel_replay = true`.",
};

pub const DISPATCH_ORPHAN: Rule = Rule {
    id: RuleId("dispatch-orphan"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[Evidence::Dispatches],
    history: History::NoLoss,
    text: "\
A dispatch completed that was never enqueued. Its enqueue record was lost, or its id is corrupt.

It does not apply after an attach or a fork, where work can predate the guard.",
};

pub const DISPATCH_GAP: Rule = Rule {
    id: RuleId("dispatch-gap"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[Evidence::Dispatches, Evidence::DispatchIds],
    history: History::NoLoss,
    text: "\
The SDK numbers dispatches from 1, and some numbers are missing. Those kernels ran and all their records were lost.

In files it is a warning, because people trim files and rocprofv3 can filter kernels. It does not apply after an
attach.",
};

pub const DISPATCH_INVALID: Rule = Rule {
    id: RuleId("dispatch-invalid"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[Evidence::Dispatches],
    history: History::Any,
    text: "\
A dispatch's record makes no sense: its GPU or kernel is unknown, its queue or id is 0, or it ends before it starts. The
rule also fires when the kernel, GPU, queue, geometry or segment sizes differ between enqueue and completion.

Suspect the runtime or the profiler before the program.",
};
