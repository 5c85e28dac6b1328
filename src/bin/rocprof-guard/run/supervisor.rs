//! Starts the command, passes signals on to it, and ends all that it started.
//!
//! The command stays in our process group, so the terminal, Ctrl-Z and pipelines work as they do without us.
//! A group would not hold its processes anyway, as mpirun and torchrun give each rank a new one. Instead we
//! adopt its orphans, which keeps every one of them among our descendants.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use nix::sys::prctl;
use nix::sys::resource::{Resource::RLIMIT_CORE, getrlimit, setrlimit};
use nix::sys::signal::Signal::{self, SIGCHLD, SIGCONT, SIGKILL, SIGTERM};
use nix::sys::signal::kill;
use nix::unistd::{Pid, getpgid, getpgrp};

use crate::procfs;
use crate::signals::{Received, Signals};

/// A process stuck in the GPU driver can outlast SIGKILL for ever.
const WAIT_AFTER_KILL: Duration = Duration::from_secs(10);

/// Only our own children tell us when they end.
const POLL: Duration = Duration::from_millis(20);

pub struct Supervisor {
    pub signals: Signals,
    /// The first signal that asked the job to stop.
    pub interrupt: Option<Received>,
    /// Children that we had from the start, such as the `tee` of `> >(tee log)`.
    bystanders: Vec<u32>,
    /// The command, until it has ended.
    running: Option<u32>,
    status: Option<ExitStatus>,
}

impl Supervisor {
    pub fn new() -> io::Result<Self> {
        // Some emulators lack it. Orphans are then not waited for.
        let _ = prctl::set_child_subreaper(true);
        let signals = Signals::block()?;
        let mut supervisor =
            Self { signals, interrupt: None, bystanders: Vec::new(), running: None, status: None };
        supervisor.bystanders = supervisor.survivors();
        Ok(supervisor)
    }

    /// Returns the command's pid.
    pub fn start(&mut self, mut command: Command, core_files: bool) -> io::Result<u32> {
        let mask = self.signals.inherited_mask;
        let prepare = move || {
            // A GPU program's core file holds its mapped device memory, and a stress run can fill a disk with them.
            let _ = getrlimit(RLIMIT_CORE)
                .and_then(|(_, most)| setrlimit(RLIMIT_CORE, if core_files { most } else { 0 }, most));
            // Should we be killed, the command must not keep the GPU.
            let _ = prctl::set_pdeathsig(SIGTERM);
            Ok(mask.thread_set_mask()?)
        };
        // SAFETY: `prepare` makes only system calls, with no lock or allocation.
        let child = unsafe { command.pre_exec(prepare) }.spawn()?;
        (self.running, self.status) = (Some(child.id()), None);
        Ok(child.id())
    }

    /// The command's status, or `None` if it is still running at the deadline.
    pub fn wait(&mut self, deadline: Option<Instant>) -> Option<ExitStatus> {
        loop {
            self.reap();
            if self.status.is_some() || deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return self.status;
            }
            self.handle_next(deadline);
        }
    }

    /// Waits for the processes that outlived the command, and returns those that are still there.
    pub fn wait_for_all(&mut self, limit: Duration) -> Vec<u32> {
        let deadline = Instant::now() + limit;
        loop {
            let survivors = self.survivors();
            if survivors.is_empty() || Instant::now() >= deadline {
                return survivors;
            }
            self.handle_next(Some(deadline.min(Instant::now() + POLL)));
        }
    }

    /// A shell that is told to stop does not tell its children.
    pub fn interrupt_survivors(&mut self) {
        // The signal that ended the command may still be waiting for us.
        self.pause(Duration::ZERO);
        if let Some(signal) = self.interrupt {
            self.pass_on(signal);
        }
    }

    /// Asks all to end, kills those that have not after `grace`, and returns any that outlast even that.
    pub fn end_all(&mut self, grace: Duration) -> Vec<u32> {
        for pid in self.survivors() {
            send(pid, SIGTERM);
            send(pid, SIGCONT);
        }
        let mut survivors = self.wait_for_all(grace);
        let deadline = Instant::now() + WAIT_AFTER_KILL;
        // Again and again, for those that were forked meanwhile.
        while !survivors.is_empty() && Instant::now() < deadline {
            survivors.iter().for_each(|&pid| send(pid, SIGKILL));
            survivors = self.wait_for_all(POLL);
        }
        survivors
    }

    /// Returns early if the job is interrupted.
    pub fn pause(&mut self, time: Duration) {
        self.interrupt = self.interrupt.or_else(|| self.signals.sleep(Instant::now() + time));
    }

    fn handle_next(&mut self, deadline: Option<Instant>) {
        let Some(signal) = self.signals.next(deadline).filter(|it| it.signal != SIGCHLD) else { return };
        if signal.is_interrupt() {
            self.interrupt.get_or_insert(signal);
        }
        self.pass_on(signal);
    }

    fn pass_on(&mut self, received: Received) {
        let receivers = match self.running {
            Some(command) => vec![command],
            None => self.survivors(),
        };
        for pid in receivers {
            let has_had_it =
                received.is_from_keyboard && getpgid(Some(Pid::from_raw(pid as i32))) == Ok(getpgrp());
            if !has_had_it {
                send(pid, received.signal);
            }
        }
    }

    fn survivors(&mut self) -> Vec<u32> {
        if self.reap() { procfs::descendants(&self.bystanders) } else { Vec::new() }
    }

    /// Collects the children that have ended, and says whether any is left.
    fn reap(&mut self) -> bool {
        loop {
            let mut status = 0;
            // SAFETY: `status` is a live integer. nix's `waitpid` loses the status of a death by a real-time signal.
            match unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) } {
                0 => return true,
                ..0 => return false,
                pid if self.running == Some(pid as u32) => {
                    (self.running, self.status) = (None, Some(ExitStatus::from_raw(status)));
                }
                pid => self.bystanders.retain(|&bystander| bystander != pid as u32),
            }
        }
    }
}

fn send(pid: u32, signal: Signal) {
    // It fails only if the process has gone or is not ours to end.
    let _ = kill(Pid::from_raw(pid as i32), signal);
}
