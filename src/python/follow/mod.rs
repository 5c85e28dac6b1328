//! Under `run`, makes a region of each call of a Python function that a contract names. It needs no package.
//!
//! It starts with HIP, so a Python process that uses no GPU is left alone. It runs no Python code, which could give the
//! GIL away while this thread holds HIP's or the loader's lock.

mod calls;
mod monitoring;
pub mod profile_function;

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use super::interpreter::{self, Gil, ThreadState};
use crate::live::{self, Guard, ffi};

/// Two hundred of Python's switch intervals.
const PATIENCE: Duration = Duration::from_secs(1);

/// Called on the thread that starts HIP, with or without the GIL.
pub fn start(guard: &'static Guard) {
    if live::function_names(guard).is_empty() || !crate::cpython::is_running() || interpreter::bind().is_err()
    {
        return;
    }
    let Some(api) = interpreter::api() else { return };
    // SAFETY: neither needs the GIL.
    let (own, running) = unsafe { ((api.own_thread)(), (api.running_thread)()) };
    let in_progress = if !own.is_null() && own == running {
        // SAFETY: the running thread holds the GIL, and `own` is its state.
        unsafe {
            Gil::assume().map(|gil| {
                install(gil);
                calls::in_progress(gil, own)
            })
        }
    } else {
        install_from_another_thread(own)
    };
    match in_progress {
        Some(calls) => calls.into_iter().rev().for_each(calls::open),
        None => calls::note_gap("another thread held the GIL while HIP started"),
    }
}

/// The GIL's holder may be waiting for HIP to start, so this thread must not wait for it without a limit.
fn install_from_another_thread(own: ThreadState) -> Option<Vec<calls::Call>> {
    let (api, own) = (interpreter::api()?, own.expose_provenance());
    // With no buffer, the message is taken only while this thread waits, and it then goes on to `join`.
    let (has_gil, await_gil) = mpsc::sync_channel(0);
    let work = move || {
        // SAFETY: the GIL is held between these two calls. The state `own` lives while its thread waits in `join`.
        unsafe {
            let token = (api.take_gil)();
            let calls = Gil::assume().and_then(|gil| {
                install(gil);
                has_gil.send(()).ok()?;
                Some(calls::in_progress(gil, std::ptr::with_exposed_provenance_mut(own)))
            });
            (api.release_gil)(token);
            calls
        }
    };
    let helper = ffi::without_signals(|| thread::Builder::new().spawn(work)).ok()?;
    await_gil.recv_timeout(PATIENCE).ok()?;
    helper.join().ok()?
}

fn install(gil: Gil) {
    if !calls::reserve_slot(gil) || !(monitoring::install(gil) || profile_function::install(gil)) {
        calls::note_gap("Python has no room for another profiler");
    }
}
