//! A Python thread's state, and the events that its calls become.

use std::cell::RefCell;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustc_hash::FxHashMap;

use super::catalog;
use super::decision::Decision;
use super::stack::{Stack, TreeSink};
use crate::event::{Event, FunctionId, ThreadId};
use crate::live::{self, Guard, Step};

/// False in a free-threaded Python, whose threads cannot share the queue's lane for steps.
pub static HAS_GIL: AtomicBool = AtomicBool::new(false);

#[derive(Default)]
pub struct Thread {
    pub stack: Stack,
    pub recorder: Recorder,
    /// Set by `stop_thread_trace`.
    pub is_stopped: bool,
    /// By the address of each built-in function's definition.
    pub builtins: FxHashMap<usize, Decision>,
}

thread_local! {
    static THREAD: RefCell<Thread> = RefCell::default();
}

/// `None` once the thread is ending. `work` must run no Python code.
#[inline(always)]
pub fn with_thread<R>(work: impl FnOnce(&mut Thread) -> R) -> Option<R> {
    let thread = THREAD.try_with(ptr::from_ref).ok()?;
    // SAFETY: it is destroyed only when this thread ends, which `work` does not bring about.
    Some(work(&mut *unsafe { &*thread }.try_borrow_mut().ok()?))
}

/// Where a frame is when it is entered, for annotations.
#[derive(Clone, Copy, Default)]
pub struct Position {
    pub line: u32,
    pub offset: i32,
}

#[derive(Default)]
pub struct Recorder {
    /// Of the next entry.
    pub position: Position,
    guard: Option<&'static Guard>,
    thread: ThreadId,
    sends_steps: bool,
    /// By function: whether `guard` has been told of it.
    defined: Vec<bool>,
    /// The open entries that `guard` has heard of. Any outside them began before it, as in a forked child.
    depth: u32,
}

impl Recorder {
    #[inline(always)]
    fn current_guard(&mut self) -> Option<&'static Guard> {
        let guard = live::guard()?;
        if !self.guard.is_some_and(|known| ptr::eq(known, guard)) {
            self.adopt(guard);
        }
        Some(guard)
    }

    #[cold]
    fn adopt(&mut self, guard: &'static Guard) {
        (self.guard, self.depth) = (Some(guard), 0);
        self.defined.clear();
        guard.watch_functions();
        (self.thread, self.sends_steps) =
            guard.on_thread(|caller| (caller.thread(), !caller.exports() && HAS_GIL.load(Relaxed)));
    }

    #[inline(always)]
    fn send(&mut self, guard: &'static Guard, entered: Option<FunctionId>) {
        if self.sends_steps {
            guard.send_step(Step(self.thread, entered))
        } else {
            self.send_in_full(guard, entered)
        }
    }

    #[inline(never)]
    fn send_in_full(&mut self, guard: &'static Guard, entered: Option<FunctionId>) {
        let Position { line, offset } = std::mem::take(&mut self.position);
        let (thread, at) = (self.thread, guard.on_thread(|caller| caller.stamp()));
        guard.send(match entered {
            Some(function) => Event::FunctionEntered { thread, function, line, offset, at },
            None => Event::FunctionLeft { thread, at },
        });
    }

    #[cold]
    fn define(&mut self, id: FunctionId, guard: &'static Guard) {
        let Some(function) = catalog::get(id) else { return };
        guard.send(Event::Function { id, function: Box::new(function.clone()) });
        self.defined.resize(self.defined.len().max(id.0 as usize + 1), false);
        self.defined[id.0 as usize] = true;
    }
}

impl TreeSink for Recorder {
    #[inline(always)]
    fn entered(&mut self, function: FunctionId) {
        let Some(guard) = self.current_guard() else { return };
        if self.defined.get(function.0 as usize) != Some(&true) {
            self.define(function, guard);
        }
        self.depth += 1;
        self.send(guard, Some(function));
    }

    #[inline(always)]
    fn left(&mut self) {
        let Some(guard) = self.current_guard().filter(|_| self.depth > 0) else { return };
        self.depth -= 1;
        self.send(guard, None);
    }

    fn moving(&mut self, count: usize) {
        if let Some(guard) = self.current_guard().filter(|_| count <= self.depth as usize) {
            guard.with_checker(|checker| checker.expect_moved_calls(self.thread, count));
        }
    }
}
