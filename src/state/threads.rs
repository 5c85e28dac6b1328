//! The program's threads.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::launches::Unpaired;
use super::waits::Waits;
use crate::event::{AUTOGRAD_PREFIX, Name, ThreadId};

#[derive(Default)]
pub struct Thread {
    name: Option<Name>,
    is_autograd: bool,
    launches: u64,
    /// Its current device, by HIP's numbers.
    pub(super) device: u32,
    /// The dispatches that have shown in the launch call that it is in.
    pub(super) dispatched_in_call: VecDeque<Unpaired>,
    pub(super) waits: Waits,
}

/// Launches as one thread sees them. Those of the autograd threads count as its own.
#[derive(Clone, Copy)]
pub struct LaunchCounts {
    pub own: u64,
    pub others: u64,
}

#[derive(Default)]
pub struct Threads {
    /// The thread of the latest event is kept out of the map, since the next event is mostly its too.
    latest: (ThreadId, Box<Thread>),
    others: FxHashMap<ThreadId, Box<Thread>>,
    launches: u64,
    autograd_launches: u64,
}

impl Threads {
    #[inline]
    pub(super) fn get(&mut self, id: ThreadId) -> &mut Thread {
        if self.latest.0 != id {
            self.switch_to(id);
        }
        &mut self.latest.1
    }

    #[inline(never)]
    fn switch_to(&mut self, id: ThreadId) {
        let next = (id, self.others.remove(&id).unwrap_or_default());
        let (previous, thread) = std::mem::replace(&mut self.latest, next);
        self.others.insert(previous, thread);
    }

    #[inline]
    fn find(&self, id: ThreadId) -> Option<&Thread> {
        if self.latest.0 == id { Some(&self.latest.1) } else { self.others.get(&id).map(Box::as_ref) }
    }

    pub fn name(&mut self, id: ThreadId, name: &Name) {
        let thread = self.get(id);
        thread.is_autograd = name.as_str().starts_with(AUTOGRAD_PREFIX);
        thread.name = Some(name.clone());
    }

    pub(super) fn remove(&mut self, id: ThreadId) {
        // This moves it out of `latest`.
        self.get(ThreadId::default());
        self.others.remove(&id);
    }

    /// Says whether it is an autograd thread.
    #[inline]
    pub(super) fn count_launch(&mut self, id: ThreadId) -> bool {
        let thread = self.get(id);
        let is_autograd = thread.is_autograd;
        thread.launches += u64::from(!is_autograd);
        self.launches += 1;
        self.autograd_launches += u64::from(is_autograd);
        is_autograd
    }

    #[inline]
    pub fn is_autograd(&self, id: ThreadId) -> bool {
        self.find(id).is_some_and(|thread| thread.is_autograd)
    }

    pub(super) fn dispatched_in_call(&self, id: ThreadId) -> impl Iterator<Item = &Unpaired> {
        self.find(id).into_iter().flat_map(|thread| &thread.dispatched_in_call)
    }

    pub(super) fn launches(&self, id: ThreadId) -> LaunchCounts {
        let own = self.find(id).map_or(0, |thread| thread.launches) + self.autograd_launches;
        LaunchCounts { own, others: self.launches - own }
    }

    /// "thread 4121 (pt_autograd_0)".
    pub fn describe(&self, id: ThreadId) -> String {
        match self.find(id).and_then(|thread| thread.name.as_ref()) {
            Some(name) => format!("thread {id} ({name})"),
            None => format!("thread {id}"),
        }
    }
}
