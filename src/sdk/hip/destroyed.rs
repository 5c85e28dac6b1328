//! The handles that were destroyed lately, so that a use of one is reported before HIP crashes on it.
//!
//! The set only says when to ask the checker at once. A handle that it has lost is judged when the call returns, and
//! one that it holds wrongly costs one early report.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::entry_for;
use crate::event::{Event, GraphOp, Op, Role};
use crate::hip::Function;
use crate::live::Caller;
use crate::sdk::wrap::Invocation;

const SLOTS: usize = 4096;

/// A handle has one place, and takes it from any other. The program orders its own uses of a handle.
static DESTROYED: [AtomicU64; SLOTS] = [const { AtomicU64::new(0) }; SLOTS];

#[inline(always)]
pub fn before_call(function: &'static Function, invocation: &Invocation, caller: &Caller<'_>) {
    for handle in function.handles(invocation.words()) {
        if entry_for(&DESTROYED, handle).load(Relaxed) == handle {
            report(handle, function, invocation, caller);
        } else if function.call.role == Role::Destroy {
            // After the call, another thread could have been given the value already.
            entry_for(&DESTROYED, handle).store(handle, Relaxed);
        }
    }
}

#[cold]
fn report(handle: u64, function: &'static Function, invocation: &Invocation, caller: &Caller<'_>) {
    // Storing a report is slow, so it is done for the first use only.
    forget(handle);
    let (thread, stack) = (caller.thread(), caller.stack(invocation.caller()));
    caller.send(Event::AboutToUse { function: &function.call, thread, stack, handle });
    caller.guard.flush();
}

/// Forgets the value that a call has given out again.
#[inline]
pub fn after_call(op: &Op) {
    use GraphOp::{Clone, Create, EndCapture, Instantiate, NameCapture, NameChild};
    match *op {
        Op::CreateStream { stream, .. } => forget(stream.0),
        Op::CreateEvent { event, .. } => forget(event),
        Op::Graph(Instantiate { exec, .. }) => forget(exec.0),
        Op::Graph(
            Create { graph }
            | Clone { graph, .. }
            | EndCapture { graph }
            | NameCapture { graph }
            | NameChild { graph, .. },
        ) => forget(graph),
        _ => {}
    }
}

fn forget(handle: u64) {
    _ = entry_for(&DESTROYED, handle).compare_exchange(handle, 0, Relaxed, Relaxed);
}
