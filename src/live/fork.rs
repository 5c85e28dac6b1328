//! Forked children. A child has no checker thread, and its copy of the guard may be halfway through a change, so it
//! never touches that. It is inert until it does GPU work of its own, and then starts afresh.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Once, OnceLock};
use std::{ptr, thread};

use crossbeam::atomic::AtomicCell;

use super::exit_handlers::Handlers;
use super::queue::Queue;
use super::setup::Setup;
use super::{CURRENT, Guard, exit, guard, tracer};
use crate::event::{Event, Source};
use crate::formats::export;

/// The rules of the nearest ancestor that had a guard.
static INHERITED: AtomicCell<Option<&'static Setup>> = AtomicCell::new(None);
/// A spin lock, which a child can reset if it inherits it as taken.
static IS_STARTING: AtomicBool = AtomicBool::new(false);
/// The SDK's exit handlers, once it has queues.
static SDK_HANDLERS: OnceLock<Handlers> = OnceLock::new();
static HAS_INHERITED_QUEUES: AtomicBool = AtomicBool::new(false);

pub fn install() {
    static ONCE: Once = Once::new();
    // SAFETY: the library is never unloaded, so the handler lasts.
    ONCE.call_once(|| unsafe {
        libc::pthread_atfork(Some(export::before_fork), Some(export::after_fork), Some(in_child));
    });
}

/// Says that the SDK, which holds this address, has queues now. At exit, SDK 1.0 waits for them in a forked child
/// too, and dies of SIGSEGV.
pub fn protect_children(in_sdk: usize) {
    let handlers = Handlers::of_library_at(in_sdk);
    SDK_HANDLERS.get_or_init(|| handlers);
}

/// Whether this is a child in which the SDK must not finalise.
pub fn has_inherited_queues() -> bool {
    HAS_INHERITED_QUEUES.load(SeqCst)
}

extern "C" fn in_child() {
    export::after_fork();
    // Nobody is going to detach from the child of an attached process.
    if let Some(parent) = CURRENT.take().filter(|parent| parent.source() != Source::Attached) {
        INHERITED.store(Some(parent.setup()));
    }
    IS_STARTING.store(false, SeqCst);
    if SDK_HANDLERS.get().is_some() {
        HAS_INHERITED_QUEUES.store(true, SeqCst);
        exit::run_at_exit(cancel_sdk_handlers);
    }
}

/// Runs before every handler that the child inherited.
extern "C" fn cancel_sdk_handlers(status: c_int, _: *mut c_void) {
    // SAFETY: this is the one thread that may be in `exit`.
    if SDK_HANDLERS.get().is_some_and(|handlers| unsafe { handlers.cancel() }) {
        return;
    }
    // With all handlers skipped, the child at least keeps its status and its buffered output.
    // SAFETY: null means all streams.
    unsafe { libc::fflush(ptr::null_mut()) };
    exit::end(exit::report_before_leaving(status));
}

/// The guard, for a caller that is doing GPU work: in a forked child, that starts one.
#[inline]
pub fn guard_for_work() -> Option<&'static Guard> {
    guard().or_else(start_in_child)
}

#[cold]
fn start_in_child() -> Option<&'static Guard> {
    struct Unlock;
    impl Drop for Unlock {
        fn drop(&mut self) {
            IS_STARTING.store(false, SeqCst);
        }
    }
    let setup = INHERITED.load()?;
    while IS_STARTING.swap(true, SeqCst) {
        thread::yield_now();
    }
    let _unlock = Unlock;
    guard().or_else(|| {
        let guard = Guard::start(setup.clone(), Source::Forked, Queue::new());
        if let Some(tracer) = tracer() {
            guard.send(Event::Gate(tracer.window()));
        }
        Some(guard)
    })
}
