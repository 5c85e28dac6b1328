//! `rocprof_guard_status`, and the text behind `rocprof_guard_last_error`.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int};

use super::text::to_c;
use crate::embed::problem::{Problem, Result};
use crate::report::{BAD_USAGE, Verdict};

#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status(c_int);

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

impl Status {
    pub const OK: Self = Self(0);
    pub const INVALID: Self = Self(BAD_USAGE);
    pub const NOT_ACTIVE: Self = Self(3);
    pub const INTERNAL_ERROR: Self = Self(4);

    pub fn of_verdict(verdict: Verdict) -> Self {
        Self(verdict.exit_status())
    }

    pub fn of_problem(problem: &Problem) -> Self {
        match problem {
            Problem::Invalid(_) => Self::INVALID,
            Problem::NotActive(_) => Self::NOT_ACTIVE,
            Problem::Internal(_) => Self::INTERNAL_ERROR,
        }
    }

    /// Leaves the reason for this thread to read, unless all is well.
    pub fn because(self, reason: &str) -> Self {
        if self != Self::OK {
            // A thread that is ending has no thread-locals left, and gets the status alone.
            let _ = LAST_ERROR.try_with(|last| last.replace(to_c(reason)));
        }
        self
    }
}

impl From<Result> for Status {
    #[inline]
    fn from(done: Result) -> Self {
        done.map_or_else(|problem| Self::of_problem(&problem).because(problem.message()), |()| Self::OK)
    }
}

pub fn last_error() -> *const c_char {
    let lost = c"the reason was not kept, because this thread is ending";
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(lost.as_ptr())
}
