//! What the watchdog sees when it looks at a live process. No event reports these things, so it polls them.

use super::{HipFunction, StackId, ThreadId};

/// A HIP call that a thread is in. The same serial at two ticks is the same call.
#[derive(Clone, Copy, Debug)]
pub struct OpenCall {
    pub thread: ThreadId,
    pub function: &'static HipFunction,
    pub serial: u64,
    /// No stack for a function that only asks or sets something, such as `hipGetDevice`.
    pub stack: StackId,
    /// The thread's page faults so far. They are read only for a call that lasts, and are 0 otherwise.
    pub page_faults: u64,
}

/// Work in a stream that is no dispatch, and has not ended.
#[derive(Clone, Copy, Debug)]
pub struct Task {
    /// Counts from 1.
    pub id: u64,
    pub kind: TaskKind,
    /// The call that queued it.
    pub call: &'static str,
    pub thread: ThreadId,
    pub stack: StackId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskKind {
    /// A DMA engine has been given it. It may still be waiting for earlier work.
    Copy { bytes: u64 },
    /// It is running on that thread.
    HostFunction { runs_on: ThreadId },
}

impl Task {
    pub fn is_copy(&self) -> bool {
        matches!(self.kind, TaskKind::Copy { .. })
    }
}

/// The work that is in flight beside the dispatches, and counts that show whether it moves.
#[derive(Clone, Debug, Default)]
pub struct Activity {
    /// Oldest first.
    pub tasks: Vec<Task>,
    pub copies_ended: u64,
    pub host_functions_ended: u64,
    /// The sum of the hardware queues' read indices.
    pub packets_read: u64,
}
