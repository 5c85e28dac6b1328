//! `launch-lost` and `graph-replay`: each kernel that a call launched has a dispatch.

use crate::event::Evidence;
use crate::report::{History, Rule, RuleId, Severity};

pub const LAUNCH_LOST: Rule = Rule {
    id: RuleId("launch-lost"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[Evidence::LaunchCalls, Evidence::Dispatches],
    history: History::NoLoss,
    text: "\
A HIP launch call succeeded outside graph capture, and no dispatch followed. The kernel never reached a queue, or its
queue is not traced.

The SDK can show a dispatch in a later call than its own, when threads share a hardware queue or a queue is full. So the
finding comes a second after the call. Once a second thread has launched, or a backlog has been deep, the guard compares
only totals, at the end and at each checkpoint.

It is inconclusive while the backlog is still deep. While any stream is capturing, no launch has to dispatch.",
};

pub const GRAPH_REPLAY: Rule = Rule {
    id: RuleId("graph-replay"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[Evidence::Calls, Evidence::Dispatches],
    history: History::NoLoss,
    text: "\
Two replays of one HIP graph ran different numbers of kernels, and no call changed the graph in between. HIP's helper
kernels are left out of the count. Where `launch-lost` compares totals, so does this rule: the replays together must run
as many kernels as the graph's usual size gives.",
};
