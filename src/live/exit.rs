//! The ways in which a process ends: `exit`, `_exit`, and the guard's own doing.

use std::ffi::{c_int, c_void};
use std::fmt::Display;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};
use std::time::Duration;
use std::{mem, ptr, thread};

use super::session::Session;
use super::{Guard, ffi, fork, image, say, tracer, worker};
use crate::event::{Event, HipFunction, OpenCall, Role, Source, StackId, ThreadId};
use crate::report::{BAD_USAGE, Ending, Report, Verdict};
use crate::rules;

/// Completions trail the program's own synchronise.
pub const SETTLE_LIMIT: Duration = Duration::from_secs(1);
/// How long the last check of red zones waits for kernels that still run.
const RED_ZONE_LIMIT: Duration = Duration::from_secs(30);
/// How long `_exit` waits for the checker thread, which it may have interrupted in `malloc`.
const LEAVE_LIMIT: Duration = Duration::from_secs(5);
const LEAVE_LIMIT_WITH_EXPORTS: Duration = Duration::from_secs(120);
/// The time that the handler of `hang_signal` gets, such as rocr-debug-agent's to print its waves.
const SIGNAL_GRACE: Duration = Duration::from_secs(2);
const UNDECIDED: i32 = -1;

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), data: *mut c_void) -> c_int;
    fn __cxa_at_quick_exit(handler: extern "C" fn(*mut c_void, c_int), library: *mut c_void) -> c_int;
    fn quick_exit(status: c_int) -> !;
    fn ftrylockfile(stream: *mut libc::FILE) -> c_int;
    fn funlockfile(stream: *mut libc::FILE);
    static stdout: *mut libc::FILE;
}

/// The `_exit` that ours replaces. It is looked up ahead, since `_exit` must be safe in a signal handler.
static NEXT_EXIT: OnceLock<extern "C" fn(c_int) -> !> = OnceLock::new();

/// How far a guard is on its way out.
pub struct ExitState {
    pid: u32,
    /// The first to begin an exit.
    exiting_thread: OnceLock<ThreadId>,
    is_leaving: AtomicBool,
    /// What an exit status of 0 becomes.
    status: AtomicI32,
}

impl ExitState {
    pub fn new() -> Self {
        let (exiting_thread, is_leaving) = Default::default();
        Self { pid: std::process::id(), exiting_thread, is_leaving, status: UNDECIDED.into() }
    }

    pub fn decide(&self, status: i32) {
        self.status.store(status, SeqCst);
    }

    pub fn is_decided(&self) -> bool {
        self.status.load(SeqCst) != UNDECIDED
    }

    /// Whether a thread is in `_exit`, waiting for the report.
    pub fn is_leaving(&self) -> bool {
        self.is_leaving.load(SeqCst)
    }
}

/// A child of `vfork` or of a bare `clone` sees its parent's guard, and must leave it alone.
fn own_guard() -> Option<&'static Guard> {
    super::guard().filter(|guard| guard.exit_state.pid == std::process::id())
}

fn exit_status(guard: &Guard, own: c_int) -> c_int {
    if own & 0xff != 0 || guard.source() == Source::Attached {
        return own;
    }
    let status = guard.exit_state.status.load(SeqCst);
    match status {
        UNDECIDED if guard.settings().supervised => own,
        UNDECIDED => Verdict::Inconclusive.exit_status(),
        _ => status,
    }
}

pub fn run_at_exit(handler: extern "C" fn(c_int, *mut c_void)) {
    // SAFETY: the library is never unloaded, so the handler lasts.
    unsafe { on_exit(handler, ptr::null_mut()) };
}

/// Handlers run in reverse order, so these run after the SDK's finalize, which it registers later.
pub fn install() {
    run_at_exit(replace_status);
    // SAFETY: the library is never unloaded, so the handler lasts.
    unsafe { __cxa_at_quick_exit(on_quick_exit, ptr::null_mut()) };
    // The two names are one function in glibc. A sanitizer has an `_exit` of its own, which must still run.
    let names = [c"_exit", c"_Exit"];
    let ours = on_underscore_exit as *const () as usize;
    for name in names {
        let Some(theirs) = image::function_named(name).filter(|&found| found != ours) else { continue };
        // SAFETY: both functions take a status and never return, and ours lasts.
        unsafe {
            NEXT_EXIT.get_or_init(|| mem::transmute::<usize, extern "C" fn(c_int) -> !>(theirs));
            image::replace_everywhere(&names, theirs, ours);
        }
    }
}

/// Called once the SDK is up, so that the handler runs before the SDK starts to wait for the GPU.
pub fn expect_exit() {
    extern "C" fn handler(_: c_int, _: *mut c_void) {
        ffi::shield((), || {
            let Some(guard) = own_guard().filter(|guard| begin_exit(guard)) else { return };
            guard.await_copies(Duration::MAX);
            guard.check_red_zones(RED_ZONE_LIMIT);
            // HSA 7.2 can crash in its shutdown, before the SDK finalises. A stored verdict survives that.
            if guard.settings().output.is_some() {
                guard.settle(SETTLE_LIMIT);
                guard.visit(Session::begin_exit);
            }
            guard.flush();
        });
    }
    run_at_exit(handler);
}

/// False if an exit had begun already.
fn begin_exit(guard: &Guard) -> bool {
    let thread = ThreadId(nix::unistd::gettid().as_raw().cast_unsigned());
    let is_first = guard.exit_state.exiting_thread.set(thread).is_ok();
    if is_first {
        guard.send(Event::ExitBegan);
    }
    is_first
}

/// HIP waits for the GPU in its destructors, where no call shows that. So for the watchdog, `exit` is a blocked call
/// for as long as a hardware queue has packets left.
pub fn as_blocked_call(guard: &Guard) -> Option<OpenCall> {
    static EXIT: HipFunction = HipFunction { name: "exit", role: Role::Wait };
    let &thread = guard.exit_state.exiting_thread.get()?;
    let call = OpenCall { thread, function: &EXIT, serial: 0, stack: StackId::default(), page_faults: 0 };
    guard.tasks.has_unread_packets().then_some(call)
}

extern "C" fn replace_status(own: c_int, _: *mut c_void) {
    let status = ffi::shield(own, || {
        let Some(guard) = own_guard() else { return own };
        if !guard.exit_state.is_decided() {
            if fork::has_inherited_queues() {
                leave(guard);
            } else {
                begin_exit(guard);
                if let Some(tracer) = tracer() {
                    tracer.finalize();
                }
                guard.finish(Ending::Finalized);
            }
        }
        exit_status(guard, own)
    });
    if status != own {
        // SAFETY: glibc lets a handler call `exit`, and goes on with the remaining handlers and the new status.
        unsafe { libc::exit(status) }
    }
}

/// Reports without the SDK's help.
pub fn leave(guard: &Guard) {
    begin_exit(guard);
    guard.settle(SETTLE_LIMIT);
    guard.await_copies(SETTLE_LIMIT);
    guard.finish(Ending::Exited);
}

/// Has the checker thread report, and returns the status to end with. This thread only sleeps meanwhile: it may be
/// in a signal handler.
pub fn report_before_leaving(own: c_int) -> c_int {
    const NAP: Duration = Duration::from_micros(500);
    ffi::shield(own, || {
        let Some(guard) = own_guard() else { return own };
        if worker::is_this_thread() {
            leave(guard);
        }
        guard.exit_state.is_leaving.store(true, SeqCst);
        let limit = if guard.setup().exports() { LEAVE_LIMIT_WITH_EXPORTS } else { LEAVE_LIMIT };
        let naps = 0..limit.as_micros() / NAP.as_micros();
        for _ in naps.take_while(|_| !guard.exit_state.is_decided()) {
            guard.queue.wake_reader();
            thread::sleep(NAP);
        }
        exit_status(guard, own)
    })
}

/// glibc gives the status to a handler as a second argument.
extern "C" fn on_quick_exit(_: *mut c_void, own: c_int) {
    let status = report_before_leaving(own);
    if status != own {
        // SAFETY: as with `exit`, glibc goes on with the remaining handlers and the new status.
        unsafe { quick_exit(status) }
    }
}

extern "C" fn on_underscore_exit(status: c_int) -> ! {
    end(report_before_leaving(status))
}

/// Ends the process with no handler run.
pub fn end(status: c_int) -> ! {
    if let Some(exit) = NEXT_EXIT.get() {
        exit(status);
    }
    loop {
        // SAFETY: it takes no pointer.
        unsafe { libc::syscall(libc::SYS_exit_group, status) };
    }
}

/// Keeps what the program has printed. A stream that a stuck thread has locked is left alone.
pub fn flush_stdout() {
    // SAFETY: `stdout` is the C library's, and is unlocked only if it was locked here.
    unsafe {
        if ftrylockfile(stdout) == 0 {
            libc::fflush(stdout);
            funlockfile(stdout);
        }
    }
}

/// Ends the process for bad rules, before it does its work.
pub fn refuse(reason: impl Display) -> ! {
    say(format_args!("error: {reason}"));
    if let Some(guard) = own_guard() {
        let finding = crate::report::Finding::new(rules::BAD_INPUT, reason.to_string());
        guard.take_turn(|session, _| -> () {
            session.with_checker(|checker| checker.add(finding));
            session.begin_exit();
            session.store(guard.setup());
            flush_stdout();
            end(BAD_USAGE)
        });
    }
    super::output::report_refusal(&reason.to_string());
    flush_stdout();
    end(BAD_USAGE)
}

/// Never 0, even if the finding was suppressed: the program did not get to its end.
fn stop_status(report: &Report) -> c_int {
    report.verdict.max(Verdict::Inconclusive).exit_status()
}

fn report_stop(guard: &Guard, session: &mut Session) -> Report {
    guard.queue.close();
    let (report, _) = session.finish(Ending::Stopped, guard.setup());
    guard.exit_state.decide(stop_status(&report));
    flush_stdout();
    report
}

/// Ends a process that would never end by itself.
pub fn stop(guard: &Guard, session: &mut Session) -> ! {
    let report = report_stop(guard, session);
    let is_hang = report.findings.iter().any(|finding| finding.rule == rules::HANG);
    if let Some(signal) = guard.settings().hang_signal.filter(|_| is_hang) {
        // SAFETY: it takes no pointer. It is for the process, because this thread blocks all signals.
        unsafe { libc::kill(libc::getpid(), signal) };
        thread::sleep(SIGNAL_GRACE);
    }
    end(stop_status(&report))
}

/// Stops for a debugger on this thread, then ends the process.
pub fn halt(guard: &Guard, session: &mut Session) -> ! {
    report_stop(guard, session);
    // SAFETY: the set is valid, and the process ends here whatever its signal state.
    unsafe {
        // A debugger is told even of an ignored signal, and without one nothing happens.
        libc::signal(libc::SIGTRAP, libc::SIG_IGN);
        let mut trap = mem::zeroed();
        libc::sigaddset(&mut trap, libc::SIGTRAP);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &trap, ptr::null_mut());
        libc::raise(libc::SIGTRAP);
    }
    end(Verdict::Fail.exit_status())
}
