//! The watchdog's clocks: how long each queue, copy, host function and HIP call has stood still.
//!
//! A stream can only wait for work that was queued earlier. So the clock of the work at the head of a queue starts
//! again whenever older work ends anywhere, and no model of events or of shared queues is needed. A clock starts at
//! a tick, so late and never early.

use std::time::Duration;

use rustc_hash::FxHashMap;

use crate::event::{AgentId, DispatchId, Evidence, OpenCall, QueueId, Role, ThreadId};
use crate::state::State;

/// Loading code touches new memory all the time, and waiting does not. Fewer faults than this can be the kernel's own
/// doing, as in NUMA balancing.
const PAGE_FAULTS_OF_WORK: u64 = 16;

/// Something that can stand still. Each stall is a subject of its own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Subject {
    /// The oldest dispatch of a queue.
    Dispatch(DispatchId),
    Task(u64),
    Call(ThreadId, u64),
    Polling,
}

/// The order in which work was queued: a dispatch's id, and for a copy the dispatch before it and its own id.
type Position = (DispatchId, u64);
/// A host function that runs waits for no other work.
const RUNNING: Position = (DispatchId(0), 0);

/// The work at the head of a queue, a copy, or a host function.
#[derive(Clone, Copy)]
pub struct Head {
    pub order: Position,
    /// None for a copy or a host function.
    pub queue: Option<(AgentId, QueueId)>,
    completions: u64,
    /// When its own queue last moved.
    pub still_since: Duration,
    /// When anything last moved that it could be waiting for.
    pub since: Duration,
    /// Until this many host functions have ended, one of them may be ahead of it.
    host_functions_ahead: u64,
}

impl Head {
    /// Whether it is a host function.
    pub fn is_running(&self) -> bool {
        self.order == RUNNING
    }
}

/// A count, and when it last changed.
#[derive(Clone, Copy, Default)]
struct LastChange {
    count: u64,
    since: Duration,
}

impl LastChange {
    /// Says whether it has changed.
    fn follow(&mut self, count: u64, now: Duration) -> bool {
        let has_changed = self.count != count;
        if has_changed {
            *self = Self { count, since: now };
        }
        has_changed
    }
}

#[derive(Default)]
pub struct Progress {
    pub completions: FxHashMap<(AgentId, QueueId), u64>,
    pub host_functions_queued: u64,
    pub heads: FxHashMap<Subject, Head>,
    /// Each open call's page faults, and when it was first seen.
    calls: FxHashMap<Subject, LastChange>,
    gpus: FxHashMap<AgentId, LastChange>,
    copies: LastChange,
    host_functions: LastChange,
    packets: LastChange,
    /// When any work last ended.
    pub moved_at: Duration,
    /// When a thread was last seen to be busy in a HIP call, as it is in loading code.
    pub loaded_at: Duration,
}

impl Progress {
    pub fn follow_calls(&mut self, now: Duration, calls: &[OpenCall]) {
        let earlier = std::mem::take(&mut self.calls);
        for call in calls {
            let mut clock = earlier.get(&call.into()).copied().unwrap_or(LastChange { count: 0, since: now });
            let is_working = call.page_faults >= clock.count + PAGE_FAULTS_OF_WORK;
            if is_working && clock.count > 0 && call.function.role != Role::Wait {
                self.loaded_at = now;
            }
            if is_working || clock.count == 0 {
                clock.count = call.page_faults;
            }
            self.calls.insert(call.into(), clock);
        }
    }

    /// It looks at every dispatch in flight, so it is not for every tick.
    pub fn follow_work(&mut self, now: Duration, state: &State) {
        let activity = &state.observed.activity;
        // With dispatch tracing, a read index shows only that the SDK has taken the packets.
        let packets = if state.shows(Evidence::Dispatches) { 0 } else { activity.packets_read };
        let has_kernel_ended = self.packets.follow(packets, now);
        let host_functions_before = self.host_functions.count;
        let has_host_function_ended = self.host_functions.follow(activity.host_functions_ended, now);
        let mut has_moved = self.copies.follow(activity.copies_ended, now);
        for gpu in &state.gpus {
            has_moved |= self.gpus.entry(gpu.id).or_default().follow(gpu.completed, now);
        }
        if has_moved || has_kernel_ended || has_host_function_ended {
            self.moved_at = now;
        }

        let new = self.find_heads(now, state);
        let earlier = std::mem::replace(&mut self.heads, new);
        let ended = earlier.iter().filter(|(subject, _)| !self.heads.contains_key(subject));
        let oldest_ended = ended.map(|(_, head)| head.order).filter(|&order| order != RUNNING).min();
        for (subject, head) in &mut self.heads {
            let Some(old) = earlier.get(subject).filter(|old| old.completions == head.completions) else {
                continue;
            };
            let may_have_waited = !head.is_running()
                && (has_kernel_ended
                    || oldest_ended.is_some_and(|ended| ended < head.order)
                    || (has_host_function_ended && host_functions_before < old.host_functions_ahead));
            *head = Head { order: head.order, since: if may_have_waited { now } else { old.since }, ..*old };
        }
    }

    /// The heads as they are now, with clocks that start now.
    fn find_heads(&self, now: Duration, state: &State) -> FxHashMap<Subject, Head> {
        let mut oldest = FxHashMap::default();
        for dispatch in state.in_flight.iter().map(|flight| &flight.dispatch) {
            let id = oldest.entry((dispatch.agent, dispatch.queue)).or_insert(dispatch.id);
            *id = dispatch.id.min(*id);
        }
        let head = |order, queue: Option<_>| Head {
            order,
            queue,
            completions: queue.and_then(|queue| self.completions.get(&queue).copied()).unwrap_or(0),
            still_since: now,
            since: now,
            host_functions_ahead: self.host_functions_queued,
        };
        let queues =
            oldest.into_iter().map(|(queue, id)| (Subject::Dispatch(id), head((id, 0), Some(queue))));
        let tasks = state.observed.activity.tasks.iter().map(|task| {
            let after = state.observed.queued(task).map_or(DispatchId(u64::MAX), |copy| copy.after);
            (Subject::Task(task.id), head(if task.is_copy() { (after, task.id) } else { RUNNING }, None))
        });
        queues.chain(tasks).collect()
    }

    /// When the last work ended that shows this head's hardware to be alive: a kernel on its GPU, or for a copy or
    /// a host function, anything.
    pub fn others_moved_at(&self, head: &Head) -> Duration {
        head.queue.and_then(|(agent, _)| self.gpus.get(&agent)).map_or(self.moved_at, |gpu| gpu.since)
    }

    /// When a call that is open was first seen.
    pub fn began(&self, call: Subject) -> Option<Duration> {
        self.calls.get(&call).map(|clock| clock.since)
    }
}

impl From<&OpenCall> for Subject {
    fn from(call: &OpenCall) -> Self {
        Self::Call(call.thread, call.serial)
    }
}
