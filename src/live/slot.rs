//! What other threads may know of a thread: the HIP call that it is in, and what its open regions forbid them.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

use crossbeam::atomic::AtomicCell;
use crossbeam::utils::CachePadded;

use super::pile::Pile;
use crate::check::OpenCall;
use crate::event::{Effects, ThreadId};

/// A HIP function, as the watchdog names it.
#[derive(Debug)]
pub struct Call {
    pub name: &'static str,
    pub is_launch: bool,
}

/// Only its own thread writes to a slot, so no write is a read-modify-write.
#[derive(Default)]
pub struct Slot {
    /// 0 while the slot is free.
    thread: AtomicU32,
    call: AtomicCell<Option<&'static Call>>,
    serial: AtomicU64,
    for_autograd: AtomicU8,
    for_all: AtomicU8,
}

impl Slot {
    #[inline]
    pub fn enter(&self, call: &'static Call) {
        self.serial.store(self.serial.load(Relaxed) + 1, Relaxed);
        self.call.store(Some(call));
    }

    #[inline]
    pub fn leave(&self) {
        self.call.store(None);
    }

    pub fn share(&self, for_autograd: Effects, for_all: Effects) {
        self.for_autograd.store(for_autograd.0, Relaxed);
        self.for_all.store(for_all.0, Relaxed);
    }

    pub fn free(&self) {
        self.leave();
        self.share(Effects::NONE, Effects::NONE);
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
            let &Call { name, is_launch } = slot.call.load()?;
            let (thread, serial) = (ThreadId(slot.thread.load(Relaxed)), slot.serial.load(Relaxed));
            Some(OpenCall { thread, call: name, serial, is_launch })
        })
    }

    /// What the regions of other threads budget for the thread of `own`.
    pub fn shared_with(&self, own: &Slot, is_autograd: bool) -> Effects {
        let others = self.0.iter().filter(|slot| !std::ptr::eq::<Slot>(&***slot, own));
        let mask = |slot: &Slot| if is_autograd { &slot.for_autograd } else { &slot.for_all }.load(Relaxed);
        Effects(others.fold(0, |all, slot| all | mask(slot)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ended_thread_leaves_its_slot_clean_for_the_next() {
        static LAUNCH: Call = Call { name: "hipLaunchKernel", is_launch: true };
        let slots = Slots::new();
        let (first, second) = (slots.claim(ThreadId(7)), slots.claim(ThreadId(8)));
        first.enter(&LAUNCH);
        first.share(Effects(3), Effects(1));
        assert_eq!(slots.open_calls().map(|call| call.thread).collect::<Vec<_>>(), [ThreadId(7)]);
        assert_eq!(
            [true, false].map(|autograd| slots.shared_with(second, autograd)),
            [Effects(3), Effects(1)]
        );
        assert_eq!(slots.shared_with(first, true), Effects::NONE);

        first.free();
        assert!(std::ptr::eq(slots.claim(ThreadId(9)), first));
        assert_eq!((slots.open_calls().count(), slots.shared_with(second, true)), (0, Effects::NONE));
    }
}
