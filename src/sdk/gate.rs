//! Whether profiling is paused. The SDK gives pause and resume no meaning, so all of it is here.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, PoisonError};

use crate::config::{self, Settings};
use crate::event::Window;

const PAUSED: u64 = 1;
const TURNING: u64 = 2;
const ONE_TURN: u64 = 4;

/// The gate at one moment. Two equal readings have no pause or resume between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reading(u64);

impl Reading {
    pub const UNKNOWN: Self = Self(TURNING);

    pub fn window(self) -> Window {
        if self.0 & PAUSED == 0 { Window::Resumed } else { Window::Paused }
    }

    /// Whether the SDK's context was being stopped or started.
    pub fn is_turning(self) -> bool {
        self.0 & TURNING != 0
    }
}

/// Launches read it without a lock. Only pauses and resumes wait for each other.
#[derive(Default)]
pub struct Gate {
    state: AtomicU64,
    stops_context: AtomicBool,
    nesting: Mutex<Nesting>,
}

#[derive(Default)]
struct Nesting {
    is_counted: bool,
    /// Resumes less pauses. Surplus pauses take it below 0, as in rocprofv3.
    resumes: i64,
    was_used: bool,
}

impl Gate {
    pub fn reset(&self, settings: &Settings) {
        let resumes = i64::from(!settings.start_paused);
        *self.nesting.lock().unwrap_or_else(PoisonError::into_inner) =
            Nesting { is_counted: settings.nested_pauses, resumes, was_used: false };
        self.stops_context.store(settings.gate == config::Gate::Context, SeqCst);
        self.state.store(u64::from(settings.start_paused), SeqCst);
    }

    #[inline]
    pub fn read(&self) -> Reading {
        Reading(self.state.load(SeqCst))
    }

    pub fn window(&self) -> Window {
        self.read().window()
    }

    #[inline]
    pub fn stops_context(&self) -> bool {
        self.stops_context.load(Relaxed)
    }

    /// Takes a pause or a resume, and calls `change` if that changes the window.
    pub fn turn(&self, towards: Window, change: impl FnOnce(Window)) {
        let mut nesting = self.nesting.lock().unwrap_or_else(PoisonError::into_inner);
        let window = nesting.after(towards);
        let before = self.read();
        if window != before.window() {
            self.state.store(before.0 | TURNING, SeqCst);
            change(window);
            self.state.store((before.0 ^ PAUSED) + ONE_TURN, SeqCst);
        }
    }

    /// Runs `work` with no pause or resume beside it.
    pub fn hold<R>(&self, work: impl FnOnce(Window) -> R) -> R {
        let _held = self.nesting.lock().unwrap_or_else(PoisonError::into_inner);
        work(self.window())
    }
}

impl Nesting {
    fn after(&mut self, call: Window) -> Window {
        let is_first = !std::mem::replace(&mut self.was_used, true);
        if !self.is_counted {
            return call;
        }
        match call {
            Window::Resumed => self.resumes += 1,
            // Programs begin with a pause so that they also work when profiling starts on.
            Window::Paused if is_first => self.resumes = 0,
            Window::Paused => self.resumes -= 1,
        }
        if self.resumes > 0 { Window::Resumed } else { Window::Paused }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `calls` has `p` for a pause and `r` for a resume. The result has the window after each.
    fn windows(start_paused: bool, nested_pauses: bool, calls: &str) -> String {
        let gate = Gate::default();
        gate.reset(&Settings { start_paused, nested_pauses, ..Settings::default() });
        let after = |call| {
            gate.turn(if call == 'p' { Window::Paused } else { Window::Resumed }, |_| {});
            if gate.window() == Window::Paused { 'p' } else { 'r' }
        };
        calls.chars().map(after).collect()
    }

    #[test]
    fn without_nesting_the_last_call_decides() {
        assert_eq!(windows(true, false, "prrppr"), "prrppr");
    }

    #[test]
    fn with_nesting_each_resume_needs_its_pause() {
        assert_eq!(windows(true, true, "prrpp"), "prrrp");
        assert_eq!(windows(false, true, "rpp"), "rrp");
        assert_eq!(windows(false, true, "pprr"), "pppr");
    }

    #[test]
    fn a_reading_shows_a_pause_that_was_undone() {
        let gate = Gate::default();
        let before = gate.read();
        gate.turn(Window::Paused, |_| assert!(gate.read().is_turning()));
        gate.turn(Window::Resumed, |_| {});
        assert_eq!(gate.window(), before.window());
        assert_ne!(gate.read(), before);
    }
}
