//! The native half of the Python package.
//!
//! The package decides once for each code object what becomes of its calls. This half runs on every call: it
//! keeps each thread's calls and blocks nested, and turns them into events. It links to no libpython.

mod catalog;
mod decision;
mod exports;
mod follow;
mod hook;
mod interpreter;
mod pytest;
mod recorder;
#[forbid(unsafe_code)]
mod stack;

/// What the guard does for a Python program that has not imported the package. Called when HIP starts.
pub fn join(guard: &'static crate::live::Guard) {
    pytest::follow_tests();
    follow::start(guard);
}
