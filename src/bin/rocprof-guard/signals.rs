//! Receives signals by waiting for them, with no handler.
//!
//! Blocking leaves each signal's disposition as it was inherited, so what `nohup` ignores stays ignored in
//! the command.

use std::io;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::signal::Signal::{self, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ};
use nix::sys::signal::{self, SigHandler, SigSet, SigmaskHow};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use procfs::process::Process;

/// These ask the job to stop.
const INTERRUPTS: [Signal; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];

/// Schedulers warn a job with these before its time is up.
const NOTICES: [Signal; 2] = [SIGUSR1, SIGUSR2];

pub struct Signals {
    awaited: SignalFd,
    pub inherited_mask: SigSet,
}

#[derive(Clone, Copy, Debug)]
pub struct Received {
    pub signal: Signal,
    /// Ctrl-C or Ctrl-\, which the terminal sends to the whole foreground process group.
    pub is_from_keyboard: bool,
}

impl Signals {
    /// Call it before any thread starts, as each inherits the mask.
    pub fn block() -> io::Result<Self> {
        let ignored = Process::myself().and_then(|this| this.stat()).map_or(0, |stat| stat.sigignore);
        let heeded = INTERRUPTS.into_iter().chain(NOTICES).filter(|&it| ignored & 1 << (it as u32 - 1) == 0);
        let awaited: SigSet = heeded.chain([SIGCHLD]).collect();
        // SAFETY: the default action runs no code. It replaces an inherited SIG_IGN, under which the kernel would
        // discard the command's exit status.
        unsafe { signal::signal(SIGCHLD, SigHandler::SigDfl) }?;
        // With SIGXFSZ blocked, a write past `ulimit -f` fails as on a full disk instead of ending us.
        let inherited_mask = (awaited | SIGXFSZ).thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let awaited = SignalFd::with_flags(&awaited, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?;
        Ok(Self { awaited, inherited_mask })
    }

    /// The next signal, if one comes by the deadline.
    pub fn next(&self, deadline: Option<Instant>) -> Option<Received> {
        loop {
            if let Ok(Some(info)) = self.awaited.read_signal() {
                let signal = Signal::try_from(info.ssi_signo as i32).ok()?;
                let is_from_keyboard = info.ssi_code == libc::SI_KERNEL && matches!(signal, SIGINT | SIGQUIT);
                return Some(Received { signal, is_from_keyboard });
            }
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            if left == Some(Duration::ZERO) {
                return None;
            }
            let _ = ppoll(
                &mut [PollFd::new(self.awaited.as_fd(), PollFlags::POLLIN)],
                left.map(Into::into),
                None,
            );
        }
    }

    /// Sleeps until the deadline, unless an interrupt comes first.
    pub fn sleep(&self, deadline: Instant) -> Option<Received> {
        std::iter::from_fn(|| self.next(Some(deadline))).find(|received| received.is_interrupt())
    }

    /// Ends this process by the signal, which tells a shell to leave the loop or script that it is in.
    pub fn die_of(&self, signal: Signal) {
        let _ = signal::raise(signal).and_then(|()| self.inherited_mask.thread_set_mask());
    }
}

impl Received {
    pub fn is_interrupt(self) -> bool {
        INTERRUPTS.contains(&self.signal)
    }
}

/// The exit status that a shell gives for a death by this signal.
pub fn shell_status(number: i32) -> i32 {
    128 + number
}

pub fn name(number: i32) -> String {
    Signal::try_from(number).map_or_else(|_| format!("signal {number}"), |signal| signal.to_string())
}
