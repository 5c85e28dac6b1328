//! Writes on the program's stderr, which can be a pipe that nobody reads. The watchdog must not wait for that.

use std::fmt::Display;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::ffi;
use crate::report::text::{PREFIX, printable};

/// Well under the time after which senders drop events.
const PATIENCE: Duration = Duration::from_millis(250);

/// Writes a message of the guard's own.
pub fn say(message: impl Display) {
    let message = message.to_string();
    let lines: Vec<_> = message.lines().map(printable).collect();
    Stderr::default().print(&format!("{PREFIX} {}", lines.join("\n")));
}

/// Keeps what a full pipe did not take, for later. It avoids the standard library's lock, which a forked child can
/// inherit locked.
#[derive(Default)]
pub struct Stderr {
    unwritten: Vec<u8>,
}

impl Stderr {
    pub fn print(&mut self, line: &str) {
        let patience = if self.unwritten.is_empty() { PATIENCE } else { Duration::ZERO };
        self.unwritten.extend(line.bytes().chain([b'\n']));
        self.flush(patience);
    }

    /// Gives up once the reader has taken nothing for `patience`.
    pub fn flush(&mut self, patience: Duration) {
        // SAFETY: descriptor 2 is only polled and written to. If the program has closed it, both fail.
        let stderr = unsafe { BorrowedFd::borrow_raw(libc::STDERR_FILENO) };
        let timeout = PollTimeout::try_from(patience).unwrap_or(PollTimeout::MAX);
        while !self.unwritten.is_empty() {
            // A pipe that polls ready takes this much at once, and does not mix it with other processes' lines.
            let piece = &self.unwritten[..self.unwritten.len().min(libc::PIPE_BUF)];
            let write = || match poll(&mut [PollFd::new(stderr, PollFlags::POLLOUT)], timeout)? {
                0 => Err(Errno::EAGAIN),
                _ => nix::unistd::write(stderr, piece),
            };
            match ffi::without_signals(write) {
                Ok(written @ 1..) => drop(self.unwritten.drain(..written)),
                Err(Errno::EAGAIN) => return,
                // With stderr gone there is nowhere to complain.
                _ => self.unwritten.clear(),
            }
        }
    }
}
