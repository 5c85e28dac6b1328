//! SIGTERM, by which pools and launchers end workers that are done as well as those that are not.
//!
//! Only the process can tell which it was. Where the signal would simply end it, a handler lets the checker thread
//! report first, and the process then dies of the signal as it would have.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;
use std::{mem, ptr, thread};

use super::{Guard, exit, process};
use crate::event::Nanos;
use crate::report::Ending;

/// A call that returns within this, such as a background thread's query, is no work in flight.
const SHORT_CALL: Duration = Duration::from_millis(2);
/// How far the GPU's timestamps may be ahead of the host's clock.
const CLOCK_SKEW: Nanos = 2_000_000;

/// 0 until the signal comes.
static RECEIVED_AT: AtomicU64 = AtomicU64::new(0);

/// Leaves alone a program that handles or ignores the signal. One that does so later replaces the handler.
pub fn install() {
    // A forked child inherits the time.
    RECEIVED_AT.store(0, SeqCst);
    if disposition() == libc::SIG_DFL && !is_init() {
        set_disposition(handler_address());
    }
}

/// The first process of a container is not ended by a signal that it does not handle.
fn is_init() -> bool {
    std::process::id() == 1
}

fn handler_address() -> libc::sighandler_t {
    handler as extern "C" fn(c_int) as libc::sighandler_t
}

extern "C" fn handler(signal: c_int) {
    // A handler of the program's may call the one that it replaced, where it would not have called the default.
    if disposition() != handler_address() || is_init() {
        return;
    }
    let _ = RECEIVED_AT.compare_exchange(0, process::now(), SeqCst, SeqCst);
    exit::report_before_leaving(0);
    set_disposition(libc::SIG_DFL);
    // SAFETY: it takes no pointer. The signal is blocked in its handler, and ends the process on the return.
    unsafe { libc::raise(signal) };
}

fn disposition() -> libc::sighandler_t {
    // SAFETY: all zeros is a valid `sigaction`, and with a null new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(libc::SIGTERM, ptr::null(), &mut action);
        action.sa_sigaction
    }
}

fn set_disposition(disposition: libc::sighandler_t) {
    // SAFETY: all zeros is a valid `sigaction`, and the library, which holds the handler, is never unloaded.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = disposition;
        // Go's runtime demands SA_ONSTACK of every handler.
        action.sa_flags = libc::SA_ONSTACK | libc::SA_RESTART;
        libc::sigaction(libc::SIGTERM, &action, ptr::null_mut());
    }
}

/// On the checker thread, for a process that is leaving. If that is by SIGTERM and its work was not done, this gives
/// the last report.
pub fn report_if_cut_short(guard: &Guard) {
    let received_at = RECEIVED_AT.load(SeqCst);
    if received_at == 0 {
        return;
    }
    let evidence = task_in_flight(guard).or_else(|| blocked_call(guard));
    if let Some(evidence) = evidence.or_else(|| running_kernel(guard, received_at)) {
        guard.visit(|session| session.note_cut_short(evidence));
        guard.finish(Ending::Running);
    }
}

fn task_in_flight(guard: &Guard) -> Option<String> {
    let task = *guard.tasks.look()?.tasks.first()?;
    let what = if task.is_copy() { "a copy" } else { "a host function" };
    Some(format!("{what} that {} queued had not ended", task.call))
}

fn blocked_call(guard: &Guard) -> Option<String> {
    let earlier: Vec<_> = guard.slots.open_calls().map(|open| (open.thread, open.serial)).collect();
    thread::sleep(SHORT_CALL);
    let open = guard.slots.open_calls().find(|open| earlier.contains(&(open.thread, open.serial)))?;
    Some(format!("thread {} was in {}", open.thread.0, open.function.name))
}

fn running_kernel(guard: &Guard, received_at: Nanos) -> Option<String> {
    guard.settle(exit::SETTLE_LIMIT);
    let was_running = guard.visit(|session| session.had_kernels_after(received_at + CLOCK_SKEW));
    was_running.unwrap_or(true).then(|| "a kernel had not completed".to_owned())
}
