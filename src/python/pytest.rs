//! Learns which pytest test is running, with no plugin: pytest keeps that in an environment variable.
//!
//! The checker's thread cannot read a variable that another thread changes, so the interpreter's changes are intercepted.

use std::ffi::{CStr, c_char, c_int};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::cpython;
use crate::live::{self, ffi, image};

const VARIABLE: &CStr = c"PYTEST_CURRENT_TEST";

/// A process that a test starts inherits the variable, and so belongs to that test, whatever its language.
pub fn follow_tests() {
    static IS_FOLLOWING: AtomicBool = AtomicBool::new(false);
    if IS_FOLLOWING.swap(true, SeqCst) {
        return;
    }
    if let Some(value) = std::env::var_os(&*VARIABLE.to_string_lossy()) {
        live::set_test(Some(test_in(&value.to_string_lossy())));
    }
    let Some(interpreter) = cpython::is_running().then(cpython::evaluator).flatten() else { return };
    image::containing(interpreter.start, |image| {
        for (name, function) in [(c"setenv", set as *const ()), (c"unsetenv", unset as *const ())] {
            // SAFETY: each has the signature of its namesake and calls it. The interpreter is loaded and running.
            image.imports(name).for_each(|import| unsafe { import.redirect(function.addr()) });
        }
    });
}

/// The value is a test's id and its phase, as in `test_a.py::test_b (call)`.
fn test_in(value: &str) -> &str {
    value.rsplit_once(" (").map_or(value, |(test, _)| test)
}

unsafe extern "C" fn set(name: *const c_char, value: *const c_char, overwrite: c_int) -> c_int {
    // SAFETY: the interpreter passes C strings, as `setenv` asks.
    unsafe {
        if ffi::bytes(name) == VARIABLE.to_bytes() {
            ffi::shield((), || live::set_test(Some(test_in(&ffi::string(value)))));
        }
        libc::setenv(name, value, overwrite)
    }
}

unsafe extern "C" fn unset(name: *const c_char) -> c_int {
    // SAFETY: the interpreter passes a C string, as `unsetenv` asks.
    unsafe {
        if ffi::bytes(name) == VARIABLE.to_bytes() {
            ffi::shield((), || live::set_test(None));
        }
        libc::unsetenv(name)
    }
}
