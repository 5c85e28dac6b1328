//! What the watchdog saw last: the threads that are in HIP calls, and the copies and host functions in flight.

use rustc_hash::FxHashMap;

use super::{RegionEntry, State};
use crate::event::{Activity, DispatchId, OpenCall, Task, ThreadId};

/// Where the program was when it queued a copy.
#[derive(Clone, Copy)]
pub struct QueuedCopy {
    /// The latest dispatch before it.
    pub after: DispatchId,
    /// The innermost region that was open.
    pub region: Option<RegionEntry>,
    pub is_before_exit: bool,
}

#[derive(Default)]
pub struct Observed {
    pub calls: Vec<OpenCall>,
    pub activity: Activity,
    copies: FxHashMap<u64, QueuedCopy>,
}

impl Observed {
    /// None for a host function, and for a copy whose event is still on its way.
    pub fn queued(&self, task: &Task) -> Option<&QueuedCopy> {
        self.copies.get(&task.id)
    }

    /// A copy is watched before its event is sent, so one that is not in `activity` has ended.
    pub fn update(&mut self, activity: Activity) {
        self.copies.retain(|id, _| activity.tasks.binary_search_by_key(id, |task| task.id).is_ok());
        self.activity = activity;
    }

    /// The oldest copy that must end before the process does. None while a host function runs: a process may exit
    /// during one, or from one, and the copy may be behind it.
    pub fn copy_due_at_exit(&self) -> Option<&Task> {
        let tasks = &self.activity.tasks;
        let is_due = |task: &&Task| self.queued(task).is_some_and(|copy| copy.is_before_exit);
        tasks.iter().find(is_due).filter(|_| tasks.iter().all(Task::is_copy))
    }
}

impl State {
    pub fn record_queued_copy(&mut self, id: u64, thread: ThreadId) {
        let (after, region) = (DispatchId(self.ids.last().unwrap_or(0)), self.innermost_region(thread));
        let is_before_exit = !self.is_exiting();
        self.observed.copies.insert(id, QueuedCopy { after, region, is_before_exit });
    }
}
