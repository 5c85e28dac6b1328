//! What other threads may know of a thread: the HIP call that it is in.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use crossbeam::atomic::AtomicCell;
use crossbeam::utils::CachePadded;

use super::append_list::AppendList;
use crate::event::{HipFunction, OpenCall, StackId, ThreadId};

/// Only its own thread writes to a slot, so no write is a read-modify-write.
#[derive(Default)]
pub struct Slot {
    /// 0 while the slot is free.
    thread: AtomicU32,
    call: AtomicCell<Option<&'static HipFunction>>,
    serial: AtomicU64,
    stack: AtomicU32,
}

impl Slot {
    #[inline]
    pub fn enter(&self, call: &'static HipFunction, stack: StackId) {
        self.stack.store(stack.0, Relaxed);
        self.serial.store(self.serial.load(Relaxed) + 1, Relaxed);
        self.call.store(Some(call));
    }

    #[inline]
    pub fn leave(&self) {
        self.call.store(None);
    }

    pub fn open_call(&self) -> Option<OpenCall> {
        let function = self.call.load()?;
        let (thread, stack) = (ThreadId(self.thread.load(Relaxed)), StackId(self.stack.load(Relaxed)));
        Some(OpenCall { thread, function, serial: self.serial.load(Relaxed), stack, page_faults: 0 })
    }

    pub fn free(&self) {
        self.leave();
        self.thread.store(0, Release);
    }
}

pub struct Slots(AppendList<CachePadded<Slot>>);

impl Slots {
    pub const fn new() -> Self {
        Self(AppendList::new())
    }

    /// Takes the slot of a thread that has ended, if there is one.
    pub fn claim(&self, thread: ThreadId) -> &'static Slot {
        let free =
            self.0.iter().find(|slot| slot.thread.compare_exchange(0, thread.0, Acquire, Relaxed).is_ok());
        free.unwrap_or_else(|| self.0.push(Slot { thread: thread.0.into(), ..Slot::default() }.into()))
    }

    /// A reading can mix two calls of a thread, but then its serial is not seen twice, and the watchdog ignores it.
    pub fn open_calls(&self) -> impl Iterator<Item = OpenCall> {
        self.0.iter().filter_map(|slot| slot.open_call())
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
        first.enter(&LAUNCH, StackId(1));
        assert_eq!(slots.open_calls().map(|call| call.thread).collect::<Vec<_>>(), [ThreadId(7)]);

        first.free();
        assert!(std::ptr::eq(slots.claim(ThreadId(9)), first));
        assert_eq!(slots.open_calls().count(), 0);
    }
}
