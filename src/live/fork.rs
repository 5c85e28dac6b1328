//! Forked children. A child has no checker thread, and its copy of the guard may be halfway through a change, so it
//! never touches that. It is inert until it does GPU work of its own, and then starts afresh.

use std::ffi::{c_int, c_void};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{ptr, thread};

use crossbeam::atomic::AtomicCell;

use super::plan::Plan;
use super::queue::Queue;
use super::{CURRENT, Guard, exit, guard, tracer};
use crate::event::{Event, Source};
use crate::formats::export;

/// The rules of the nearest ancestor that had a guard.
static INHERITED: AtomicCell<Option<&'static Plan>> = AtomicCell::new(None);
static IS_WAKING: AtomicBool = AtomicBool::new(false);
static WOULD_CRASH_AT_EXIT: AtomicBool = AtomicBool::new(false);

pub fn install() {
    static ONCE: Once = Once::new();
    // SAFETY: the library is never unloaded, so the handler lasts.
    ONCE.call_once(|| unsafe {
        libc::pthread_atfork(Some(export::before_fork), Some(export::after_fork), Some(in_child));
    });
}

/// Says that the SDK has queues now. At exit, SDK 1.0 waits for them in a forked child too, and dies of SIGSEGV.
pub fn protect_children() {
    WOULD_CRASH_AT_EXIT.store(true, SeqCst);
}

extern "C" fn in_child() {
    export::after_fork();
    // Nobody is going to detach from the child of an attached process.
    if let Some(parent) = CURRENT.take().filter(|parent| parent.source() != Source::Attached) {
        INHERITED.store(Some(parent.plan()));
    }
    IS_WAKING.store(false, SeqCst);
    if WOULD_CRASH_AT_EXIT.load(SeqCst) {
        exit::run_at_exit(skip_inherited_handlers);
    }
}

extern "C" fn skip_inherited_handlers(status: c_int, _: *mut c_void) {
    // SAFETY: null means all streams.
    unsafe { libc::fflush(ptr::null_mut()) };
    exit::end(exit::report_before_leaving(status));
}

/// The guard, for a caller that is doing GPU work: in a forked child, that starts one.
#[inline]
pub fn guard_for_work() -> Option<&'static Guard> {
    guard().or_else(wake)
}

#[cold]
fn wake() -> Option<&'static Guard> {
    struct Turn;
    impl Drop for Turn {
        fn drop(&mut self) {
            IS_WAKING.store(false, SeqCst);
        }
    }
    let plan = INHERITED.load()?;
    while IS_WAKING.swap(true, SeqCst) {
        thread::yield_now();
    }
    let _turn = Turn;
    guard().or_else(|| {
        let guard = Guard::start(plan.clone(), Source::Forked, Queue::new());
        tracer().inspect(|tracer| guard.send(Event::Gate(tracer.window())));
        Some(guard)
    })
}
