//! HIP calls within HIP calls. `hipMemcpyFromSymbolAsync`, for one, calls `hipMemcpyAsync` through the traced table.
//!
//! The outermost call that the guard understands speaks for all that it contains, so nothing is counted twice.

use std::cell::Cell;

use super::table::Role;
use crate::event::Origin;

struct Nesting {
    depth: Cell<u32>,
    /// The depth of the call that speaks, or 0.
    speaker: Cell<u32>,
    origin: Cell<Origin>,
    dispatches: Cell<u32>,
}

thread_local! {
    static NESTING: Nesting = const {
        Nesting { depth: Cell::new(0), speaker: Cell::new(0), origin: Cell::new(Origin::Other), dispatches: Cell::new(0) }
    };
}

/// Says whether this call speaks.
#[inline]
pub fn enter(role: Role) -> bool {
    NESTING.with(|calls| {
        calls.depth.set(calls.depth.get() + 1);
        let speaks = calls.speaker.get() == 0 && !matches!(role, Role::Other);
        if speaks {
            calls.speaker.set(calls.depth.get());
            calls.dispatches.set(0);
            calls.origin.set(match role {
                Role::Launch => Origin::Launch,
                Role::GraphLaunch => Origin::Graph,
                _ => Origin::Other,
            });
        }
        speaks
    })
}

/// If this call spoke: the kind of launch that it was, and how many dispatches it made.
#[inline]
pub fn leave() -> Option<(Origin, u32)> {
    NESTING.with(|calls| {
        let depth = calls.depth.replace(calls.depth.get().saturating_sub(1));
        (depth != 0 && depth == calls.speaker.get()).then(|| {
            calls.speaker.set(0);
            (calls.origin.replace(Origin::Other), calls.dispatches.get())
        })
    })
}

/// Counts a dispatch for the call that this thread is in.
#[inline]
pub fn note_dispatch() -> Origin {
    NESTING.with(|calls| {
        calls.dispatches.set(calls.dispatches.get().wrapping_add(1));
        calls.origin.get()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_outermost_understood_call_speaks() {
        assert_eq!([Role::Other, Role::GraphLaunch, Role::Launch].map(enter), [false, true, false]);
        assert_eq!(note_dispatch(), Origin::Graph);
        assert_eq!([leave(), leave(), leave()], [None, Some((Origin::Graph, 1)), None]);
        assert_eq!(note_dispatch(), Origin::Other);
    }
}
