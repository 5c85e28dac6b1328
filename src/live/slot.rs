//! What other threads may know of a thread: the HIP call that it is in.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use crossbeam::atomic::AtomicCell;
use crossbeam::utils::CachePadded;

use super::pile::Pile;
use crate::event::{HipFunction, ThreadId};
use crate::rules::OpenCall;

/// Only its own thread writes to a slot, so no write is a read-modify-write.
#[derive(Default)]
pub struct Slot {
    /// 0 while the slot is free.
    thread: AtomicU32,
    call: AtomicCell<Option<&'static HipFunction>>,
    serial: AtomicU64,
}

impl Slot {
    #[inline]
    pub fn enter(&self, call: &'static HipFunction) {
        self.serial.store(self.serial.load(Relaxed) + 1, Relaxed);
        self.call.store(Some(call));
    }

    #[inline]
    pub fn leave(&self) {
        self.call.store(None);
    }

    pub fn free(&self) {
        self.leave();
        self.thread.store(0, Release);
    }
}

pub struct Slots(Pile<CachePadded<Slot>>);

impl Slots {
    pub const fn new() -> Self {
        Self(Pile::new())
    }

    /// Takes the slot of a thread that has ended, if there is one.
    pub fn claim(&self, thread: ThreadId) -> &'static Slot {
        let free =
            self.0.iter().find(|slot| slot.thread.compare_exchange(0, thread.0, Acquire, Relaxed).is_ok());
        free.unwrap_or_else(|| self.0.push(Slot { thread: thread.0.into(), ..Slot::default() }.into()))
    }

    /// A reading can mix two calls of a thread, but then its serial is not seen twice, and the watchdog ignores it.
    pub fn open_calls(&self) -> impl Iterator<Item = OpenCall> {
        self.0.iter().filter_map(|slot| {
            let &HipFunction { name, role } = slot.call.load()?;
            let (thread, serial) = (ThreadId(slot.thread.load(Relaxed)), slot.serial.load(Relaxed));
            Some(OpenCall { thread, call: name, serial, is_launch: role.is_launch() })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ended_thread_leaves_its_slot_clean_for_the_next() {
        static LAUNCH: HipFunction =
            HipFunction { name: "hipLaunchKernel", role: crate::event::Role::Launch };
        let slots = Slots::new();
        let (first, _) = (slots.claim(ThreadId(7)), slots.claim(ThreadId(8)));
        first.enter(&LAUNCH);
        assert_eq!(slots.open_calls().map(|call| call.thread).collect::<Vec<_>>(), [ThreadId(7)]);

        first.free();
        assert!(std::ptr::eq(slots.claim(ThreadId(9)), first));
        assert_eq!(slots.open_calls().count(), 0);
    }
}
