//! Host functions and stream callbacks, whose start and end the guard sees through a trampoline.
//!
//! Only the function's address is replaced, and the program's `userData` goes to HIP as it is. A trampoline stands for
//! a function and the place that queued it, and lasts for ever. So a graph can run it any number of times.

use std::time::Duration;

use parking_lot::Mutex;

use crate::event::{StackId, Task, TaskKind, ThreadId};
use crate::hip::Function;
use crate::live::{self, ffi};
use crate::sdk::wrap::{self, Handler, Invocation};

/// Past this many, a function shares the trampoline of an earlier place. Past twice as many, a new one gets none.
const MAX_PLACES: usize = 256;
/// A forked child can inherit the lock as taken.
const PATIENCE: Duration = Duration::from_millis(100);

/// Each with the address that HIP is given.
static TRAMPOLINES: Mutex<Vec<(&Trampoline, u64)>> = Mutex::new(Vec::new());

struct Trampoline {
    function: u64,
    call: &'static str,
    thread: ThreadId,
    stack: StackId,
}

/// Where a HIP function has a host function. Each number is the place of an argument.
#[derive(Clone, Copy)]
pub enum Passed {
    Directly(usize),
    /// In a `hipHostNodeParams`, which is the function and its `userData`.
    InNode(usize),
    /// The same, but HIP writes it.
    FromNode(usize),
}

impl Passed {
    pub fn by(function: &Function) -> Option<Self> {
        match function.call.name {
            "hipGraphAddHostNode" => Some(Self::InNode(4)),
            "hipGraphHostNodeSetParams" => Some(Self::InNode(1)),
            "hipGraphExecHostNodeSetParams" => Some(Self::InNode(2)),
            "hipGraphHostNodeGetParams" => Some(Self::FromNode(1)),
            _ => function.host_function_word().map(Self::Directly),
        }
    }

    /// Makes the program's call, with a trampoline for its host function.
    pub fn forward(self, call: &'static str, invocation: &Invocation) -> u64 {
        let replace = |function| ffi::shield(None, || trampoline(function, call, invocation));
        match self {
            Self::Directly(place) => match replace(invocation.words()[place]) {
                // SAFETY: the trampoline takes the function's arguments, and calls it with them.
                Some(trampoline) => unsafe { invocation.forward_with(place, trampoline) },
                None => invocation.forward(),
            },
            Self::InNode(place) => {
                let mut bytes = [0; 16];
                let is_readable = ffi::read_checked(invocation.words()[place], &mut bytes);
                let node = u128::from_le_bytes(bytes);
                match is_readable.then(|| replace(node as u64)).flatten() {
                    Some(trampoline) => {
                        let node = [trampoline, (node >> 64) as u64];
                        // SAFETY: HIP copies the parameters within the call, and `node` lasts until that returns.
                        unsafe { invocation.forward_with(place, node.as_ptr() as u64) }
                    }
                    None => invocation.forward(),
                }
            }
            Self::FromNode(place) => {
                let status = invocation.forward();
                let written = (status as u32 == 0).then_some(invocation.words()[place] as *mut u64);
                // SAFETY: HIP has just written the program's struct, which begins with the function.
                if let Some(function) = written.and_then(|node| unsafe { node.as_mut() }) {
                    *function = ffi::shield(None, || function_behind(*function)).unwrap_or(*function);
                }
                status
            }
        }
    }
}

fn trampoline(function: u64, call: &'static str, invocation: &Invocation) -> Option<u64> {
    let guard = live::guard().filter(|_| function != 0)?;
    let (thread, stack) = guard.on_thread(|caller| (caller.thread(), caller.stack(invocation.caller())));
    let mut all = TRAMPOLINES.try_lock_for(PATIENCE)?;
    let is_crowded = all.len() >= MAX_PLACES;
    let mut own = all.iter().filter(|(known, _)| known.function == function);
    let exact = own.clone().find(|(known, _)| (known.stack, known.thread) == (stack, thread));
    if let Some(&(_, address)) = exact.or_else(|| own.next().filter(|_| is_crowded)) {
        return Some(address);
    }
    if all.len() >= 2 * MAX_PLACES {
        return None;
    }
    let new = &*Box::leak(Box::new(Trampoline { function, call, thread, stack }));
    // SAFETY: a host function or stream callback takes at most three words, and no floating-point argument.
    let address = unsafe { wrap::stub(function as usize, new) }? as u64;
    all.push((new, address));
    Some(address)
}

/// The program's function, if this is the address of a trampoline.
fn function_behind(address: u64) -> Option<u64> {
    let all = TRAMPOLINES.try_lock_for(PATIENCE)?;
    all.iter().find(|(_, own)| *own == address).map(|(trampoline, _)| trampoline.function)
}

/// Ends the task when the function returns or throws.
struct Running {
    guard: &'static live::Guard,
    task: u64,
}

impl Drop for Running {
    fn drop(&mut self) {
        // A child that the function has forked must leave its parent's guard alone.
        if live::guard().is_some_and(|guard| std::ptr::eq(guard, self.guard)) {
            ffi::shield((), || self.guard.tasks.end_host_function(self.task));
        }
    }
}

impl Handler for Trampoline {
    fn words(&self) -> usize {
        3
    }

    fn handle(&'static self, invocation: &Invocation) -> u64 {
        let _running = ffi::shield(None, || {
            let (guard, &Self { call, thread, stack, .. }) = (live::guard()?, self);
            let kind = TaskKind::HostFunction { runs_on: guard.on_thread(|caller| caller.thread()) };
            let task = guard.tasks.begin_host_function(|id| Task { id, kind, call, thread, stack });
            Some(Running { guard, task })
        });
        invocation.forward()
    }
}
