//! `hang`: a busy GPU completes something, and a launch call returns, within the timeout.

use crate::event::Evidence;
use crate::report::{History, Rule, RuleId, Severity};

pub const HANG: Rule = Rule {
    id: RuleId("hang"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[Evidence::Process],
    history: History::NoLoss,
    text: "\
A GPU has work in flight and has completed nothing for `hang_timeout`, or a launch call has been stuck for that long.
The finding names the GPU, each queue's oldest dispatch and the HIP call that each thread is blocked in.

The clock starts at the later of the GPU's last completion and its becoming busy, so a deep backlog that moves is no hang.

| `hang_timeout` | reported after | then |
|---|---|---|
| set | that time | the guard raises any `hang_signal` and ends the process with 86 |
| not set | 10 minutes | the process goes on, unless it is exiting; the finding becomes a warning if progress resumes |

At any lower severity the guard leaves the process running. Persistent kernels and collectives that wait for a peer
look like hangs, so set the timeout above their longest wait.",
};
