//! The program's threads, and how much each has launched.

use rustc_hash::FxHashMap;

use crate::event::{AUTOGRAD_PREFIX, Name, QueueId, ThreadId};

#[derive(Default)]
pub struct Thread {
    name: Option<Name>,
    pub is_autograd: bool,
    launches: u64,
    /// Whether it ever made a launch call, which HIP's own worker threads do not.
    pub calls_launch: bool,
    /// The correlation id and queue of its last dispatch in a launch call.
    pub last_launch: Option<(u64, QueueId)>,
    /// HIP's helper kernels in the graph launch that it is in.
    pub graph_helpers: u32,
}

#[derive(Default)]
pub struct Threads {
    threads: FxHashMap<ThreadId, Thread>,
    launches: u64,
    autograd_launches: u64,
}

impl Threads {
    pub fn get(&mut self, id: ThreadId) -> &mut Thread {
        self.threads.entry(id).or_default()
    }

    pub fn name(&mut self, id: ThreadId, name: &Name) {
        let thread = self.get(id);
        thread.is_autograd = name.as_str().starts_with(AUTOGRAD_PREFIX);
        thread.name = Some(name.clone());
    }

    pub fn remove(&mut self, id: ThreadId) {
        self.threads.remove(&id);
    }

    pub fn launched(&mut self, id: ThreadId) -> &mut Thread {
        let thread = self.threads.entry(id).or_default();
        self.launches += 1;
        if thread.is_autograd {
            self.autograd_launches += 1;
        } else {
            thread.launches += 1;
        }
        thread
    }

    pub fn is_autograd(&self, id: ThreadId) -> bool {
        self.threads.get(&id).is_some_and(|thread| thread.is_autograd)
    }

    /// Launches so far by this thread and the autograd threads, and by all threads.
    pub fn launches(&self, id: ThreadId) -> (u64, u64) {
        (self.threads.get(&id).map_or(0, |thread| thread.launches) + self.autograd_launches, self.launches)
    }

    /// "thread 4121 (pt_autograd_0)".
    pub fn describe(&self, id: ThreadId) -> String {
        match self.threads.get(&id).and_then(|thread| thread.name.as_ref()) {
            Some(name) => format!("thread {id} ({name})"),
            None => format!("thread {id}"),
        }
    }
}
