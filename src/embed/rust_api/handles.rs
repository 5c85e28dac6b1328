//! Regions, scopes and listeners, each of which ends when it is dropped.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{mem, ptr};

use super::{Error, Finding, Outcome, to_milliseconds};
use crate::embed::c_api::{self, CFinding, to_c};
use crate::embed::{DEFAULT_WAIT, listeners, scope};

/// An open region, from [`Guard::region`](super::Guard::region). It belongs to the thread that opened it.
#[derive(Debug)]
#[must_use = "the region ends when this is dropped"]
pub struct Region(PhantomData<*const ()>);

impl Region {
    pub(super) fn open(name: &str) -> Self {
        // Most names fit here with their zero byte, which saves an allocation on each entry.
        let mut short = [0; 64];
        let long;
        let name = if name.len() < short.len() && !name.contains('\0') {
            short[..name.len()].copy_from_slice(name.as_bytes());
            short.as_ptr().cast()
        } else {
            long = to_c(name);
            long.as_ptr()
        };
        // SAFETY: the name ends in a zero byte.
        unsafe { c_api::rocprof_guard_region_open(name) };
        Self(PhantomData)
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        c_api::rocprof_guard_region_close();
    }
}

/// A contract in force on this thread, from [`Guard::scope`](super::Guard::scope).
///
/// If it is dropped without [`Scope::finish`], its verdict counts in that of the process.
#[derive(Debug)]
#[must_use = "the scope ends when this is dropped"]
pub struct Scope(*mut scope::Scope);

impl Scope {
    pub(super) fn open(name: &str, contract: &str) -> Result<Self, Error> {
        let mut scope = Self(ptr::null_mut());
        let (name, contract) = (to_c(name), to_c(contract));
        // SAFETY: both are C strings, and the handle can be written.
        match Error::check(unsafe {
            c_api::rocprof_guard_scope_open(contract.as_ptr(), name.as_ptr(), &mut scope.0)
        }) {
            Ok(()) => Ok(scope),
            Err(error) => {
                // The caller gets the error, so it must not count against the process as well.
                drop(scope.finish());
                Err(error)
            }
        }
    }

    /// Ends the scope. Its verdict is the caller's to act on, and does not count in that of the process.
    ///
    /// If the contract bounds kernels' times or counters, it waits up to 5 s for them.
    pub fn finish(self) -> Outcome {
        self.finish_within(DEFAULT_WAIT)
    }

    /// As [`Scope::finish`], with another limit on the wait.
    pub fn finish_within(mut self, wait: Duration) -> Outcome {
        let scope = mem::replace(&mut self.0, ptr::null_mut());
        // SAFETY: the handle is used this once, and the function sets an outcome.
        unsafe {
            Outcome::of(|outcome| c_api::rocprof_guard_scope_close(scope, to_milliseconds(wait), outcome))
        }
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: `finish_within` did not take the handle, and it is not used again.
            unsafe { c_api::rocprof_guard_scope_release(self.0) };
        }
    }
}

type Callback = Mutex<Box<dyn FnMut(&Finding) + Send>>;

/// A callback that is in force, from [`Guard::listen`](super::Guard::listen).
///
/// Dropping it delivers what was found so far, and waits for a call that is under way.
#[derive(Debug)]
#[must_use = "the callback is removed when this is dropped"]
pub struct Listener {
    handle: *mut listeners::Listener,
    /// From `Arc::into_raw`.
    callback: *const Callback,
}

// SAFETY: any thread may remove a listener, and the callback is `Send`.
unsafe impl Send for Listener {}
// SAFETY: a shared reference gives access to nothing.
unsafe impl Sync for Listener {}

impl Listener {
    pub(super) fn add(callback: impl FnMut(&Finding) + Send + 'static) -> Result<Self, Error> {
        let callback = Arc::into_raw(Arc::new(Callback::new(Box::new(callback))));
        let mut listener = Self { handle: ptr::null_mut(), callback };
        // SAFETY: the context is what `call` expects, and lasts until the listener is removed.
        let status = unsafe {
            c_api::rocprof_guard_listener_add(Some(call), callback.cast_mut().cast(), &mut listener.handle)
        };
        Error::check(status).map(|()| listener)
    }
}

unsafe extern "C" fn call(finding: *const CFinding, callback: *mut c_void) {
    let callback = callback.cast_const().cast::<Callback>();
    // SAFETY: the listener has not been removed, so it still holds the callback. This call takes a share of its own,
    // because the callback may drop its listener. The finding is lent for the length of the call.
    let (callback, finding) = unsafe {
        Arc::increment_strong_count(callback);
        (Arc::from_raw(callback), Finding::read(&*finding))
    };
    // The panic hook has printed a panic. It poisons the lock, so the callback is not called again.
    let _ =
        panic::catch_unwind(AssertUnwindSafe(move || callback.lock().map(|mut call| call(&finding)).is_ok()));
}

impl Drop for Listener {
    fn drop(&mut self) {
        // SAFETY: neither is used again, and no call begins once the listener is removed.
        unsafe {
            c_api::rocprof_guard_listener_remove(self.handle);
            drop(Arc::from_raw(self.callback));
        }
    }
}
