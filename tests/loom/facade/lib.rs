//! The standard library and crossbeam, with loom's types wherever threads meet.

mod atomics;
mod cells;

pub use std::*;

pub mod sync {
    pub use std::sync::*;

    pub use crossbeam_utils::sync::Unparker;
    pub use loom::sync::Mutex;

    pub mod atomic {
        pub use loom::sync::atomic::{Ordering, fence};

        pub use crate::atomics::{AtomicBool, AtomicPtr, AtomicU8, AtomicU32, AtomicU64, AtomicUsize};
    }
}

pub mod thread {
    pub use loom::thread::{spawn, yield_now};

    pub fn sleep(_: std::time::Duration) {
        yield_now();
    }
}

pub mod time {
    pub use std::time::Duration;

    /// A model must repeat itself exactly, so every wait takes the same time.
    pub struct Instant;

    impl Instant {
        pub fn now() -> Self {
            Self
        }

        pub fn elapsed(&self) -> Duration {
            Duration::from_secs(1)
        }
    }
}

pub mod atomic {
    pub use crate::cells::AtomicCell;
}

pub mod queue {
    pub use crate::cells::ArrayQueue;
}

pub mod utils {
    pub use crossbeam_utils::CachePadded;
}

/// Runs `model` in each order of its threads that has at most so many preemptions, and counts the runs.
pub fn explore(preemptions: usize, model: fn()) -> usize {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
    static RUNS: AtomicUsize = AtomicUsize::new(0);
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.max_branches = 10_000;
    builder.check(move || {
        RUNS.fetch_add(1, Relaxed);
        atomics::refill_pool();
        model();
    });
    RUNS.swap(0, Relaxed)
}
