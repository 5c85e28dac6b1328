//! The HIP call that a thread is in.
//!
//! Calls can nest: `hipMemcpyFromSymbolAsync`, for one, calls `hipMemcpyAsync` through the table. Only the outermost
//! is reported, so nothing is counted twice.

use std::cell::Cell;

use nix::unistd::{Pid, gettid};

use crate::event::{Origin, Role, StackId};
use crate::live::{Caller, ReturnSlot};

struct Nesting {
    outermost: Cell<Option<ReturnSlot>>,
    /// Counts the thread's outermost calls.
    calls: Cell<u64>,
    origin: Cell<Origin>,
    has_dispatched: Cell<bool>,
    /// The compiler's code has just fetched the sizes of a `<<<>>>` launch.
    is_chevron: Cell<bool>,
}

thread_local! {
    static NESTING: Nesting = const {
        Nesting {
            outermost: Cell::new(None),
            calls: Cell::new(0),
            origin: Cell::new(Origin::Other),
            has_dispatched: Cell::new(false),
            is_chevron: Cell::new(false),
        }
    };
}

/// Lasts for as long as the thread is in its outermost call.
pub struct Outermost {
    is_chevron: bool,
}

impl Outermost {
    /// None within another call.
    #[inline(always)]
    pub fn enter(role: Role, caller: ReturnSlot) -> Option<Self> {
        NESTING.with(|nesting| {
            nesting.outermost.get().is_none().then(|| {
                nesting.outermost.set(Some(caller));
                nesting.calls.set(nesting.calls.get() + 1);
                nesting.origin.set(if role.is_launch() { Origin::Launch } else { Origin::Other });
                nesting.has_dispatched.set(false);
                Self { is_chevron: nesting.is_chevron.take() }
            })
        })
    }

    #[inline]
    pub fn has_dispatched(&self) -> bool {
        NESTING.with(|nesting| nesting.has_dispatched.get())
    }

    /// A `<<<>>>` launch returns no status to the program.
    #[inline]
    pub fn hides_status(&self) -> bool {
        self.is_chevron
    }
}

impl Drop for Outermost {
    #[inline(always)]
    fn drop(&mut self) {
        NESTING.with(|nesting| {
            nesting.outermost.set(None);
            nesting.origin.set(Origin::Other);
        });
    }
}

#[inline]
pub fn expect_chevron_launch() {
    NESTING.with(|nesting| nesting.is_chevron.set(true));
}

/// Marks what `call` dispatches as the guard's own.
pub fn as_guard<T>(call: impl FnOnce() -> T) -> T {
    let before = NESTING.with(|nesting| nesting.origin.replace(Origin::Guard));
    let result = call();
    NESTING.with(|nesting| nesting.origin.set(before));
    result
}

/// Notes a dispatch for the call that this thread is in.
#[inline]
pub fn note_dispatch() -> Origin {
    NESTING.with(|nesting| {
        nesting.has_dispatched.set(true);
        nesting.origin.get()
    })
}

/// Tells one call from all others.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct CallId {
    thread: Pid,
    number: u64,
}

/// The HIP call that this thread is in.
pub fn call_id() -> Option<CallId> {
    NESTING.with(|nesting| {
        nesting.outermost.get().map(|_| CallId { thread: gettid(), number: nesting.calls.get() })
    })
}

/// The stack of the HIP call that this thread is in, or else its whole stack.
pub fn stack_of_call(caller: &Caller<'_>) -> StackId {
    NESTING
        .with(|nesting| nesting.outermost.get())
        .map_or_else(|| caller.whole_stack(), |slot| caller.stack(slot))
}
