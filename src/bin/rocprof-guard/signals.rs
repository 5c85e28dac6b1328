//! Receives signals by waiting for them, with no handler.
//!
//! Blocking leaves each signal's disposition as it was inherited, so what `nohup` ignores stays ignored in
//! the command.

use std::mem::{self, MaybeUninit};
use std::ptr;
use std::time::{Duration, Instant};

use libc::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ, c_int, sigset_t};

/// These ask the job to stop.
const INTERRUPTS: [c_int; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];

/// Schedulers warn a job with these before its time is up.
const NOTICES: [c_int; 2] = [SIGUSR1, SIGUSR2];

pub struct Signals {
    awaited: sigset_t,
    inherited: Mask,
}

#[derive(Clone, Copy)]
pub struct Mask(sigset_t);

#[derive(Clone, Copy, Debug)]
pub struct Signal {
    pub number: c_int,
    /// Ctrl-C or Ctrl-\, which the terminal sends to the whole foreground process group.
    pub is_from_keyboard: bool,
}

impl Signals {
    /// Call it before any thread starts, as each inherits the mask.
    pub fn block() -> Self {
        let heeded = INTERRUPTS.into_iter().chain(NOTICES).filter(|&number| !is_ignored(number));
        let awaited: Vec<c_int> = heeded.chain([SIGCHLD]).collect();
        // With SIGXFSZ blocked, a write past `ulimit -f` fails as on a full disk instead of ending us.
        let blocked = set_of(&[&awaited[..], &[SIGXFSZ]].concat());
        let mut inherited = set_of(&[]);
        // SAFETY: both sets are initialised. The default action replaces an inherited SIG_IGN, under which the
        // kernel would discard the command's exit status.
        unsafe {
            libc::signal(SIGCHLD, libc::SIG_DFL);
            libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut inherited);
        }
        Self { awaited: set_of(&awaited), inherited: Mask(inherited) }
    }

    pub fn inherited_mask(&self) -> Mask {
        self.inherited
    }

    /// The next signal, if one comes by the deadline.
    pub fn next(&self, deadline: Option<Instant>) -> Option<Signal> {
        loop {
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            let wait = left.unwrap_or(Duration::from_secs(3600));
            let timeout = libc::timespec { tv_sec: wait.as_secs() as _, tv_nsec: wait.subsec_nanos().into() };
            // SAFETY: all zeros is a valid `siginfo_t`.
            let mut info: libc::siginfo_t = unsafe { mem::zeroed() };
            // SAFETY: the three pointers are to live, initialised values.
            let number = unsafe { libc::sigtimedwait(&self.awaited, &mut info, &timeout) };
            if number > 0 {
                let is_from_keyboard = info.si_code == libc::SI_KERNEL && matches!(number, SIGINT | SIGQUIT);
                return Some(Signal { number, is_from_keyboard });
            }
            if wait.is_zero() {
                return None;
            }
        }
    }

    /// Sleeps until the deadline, unless an interrupt comes first.
    pub fn sleep(&self, deadline: Instant) -> Option<Signal> {
        std::iter::from_fn(|| self.next(Some(deadline))).find(|signal| signal.is_interrupt())
    }

    /// Ends this process by the signal, which tells a shell to leave the loop or script that it is in.
    pub fn die_of(&self, signal: Signal) {
        // SAFETY: `raise` takes any number.
        unsafe { libc::raise(signal.number) };
        self.inherited.restore();
    }
}

impl Signal {
    pub fn is_interrupt(self) -> bool {
        INTERRUPTS.contains(&self.number)
    }
}

impl Mask {
    /// Safe to call between fork and exec.
    pub fn restore(&self) {
        // SAFETY: the set is initialised, and the old one is not asked for.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, ptr::null_mut()) };
    }
}

/// The exit status that a shell gives for a death by this signal.
pub fn shell_status(number: c_int) -> i32 {
    128 + number
}

pub fn name(number: c_int) -> String {
    let name = match number {
        SIGHUP => "SIGHUP",
        SIGINT => "SIGINT",
        SIGQUIT => "SIGQUIT",
        SIGTERM => "SIGTERM",
        libc::SIGABRT => "SIGABRT",
        libc::SIGBUS => "SIGBUS",
        libc::SIGFPE => "SIGFPE",
        libc::SIGILL => "SIGILL",
        libc::SIGKILL => "SIGKILL",
        libc::SIGPIPE => "SIGPIPE",
        libc::SIGSEGV => "SIGSEGV",
        libc::SIGTRAP => "SIGTRAP",
        _ => return format!("signal {number}"),
    };
    name.to_owned()
}

fn set_of(numbers: &[c_int]) -> sigset_t {
    let mut set = MaybeUninit::zeroed();
    // SAFETY: `sigemptyset` initialises the set before anything reads it.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        for &number in numbers {
            libc::sigaddset(set.as_mut_ptr(), number);
        }
        set.assume_init()
    }
}

fn is_ignored(number: c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with a null new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(number, ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
