//! The API for Rust programs.
//!
//! It goes through the C API, because the guard of the process may be another copy of this code, such as the library
//! that `rocprof-guard run` loads, and two builds of Rust code share no other ABI.
#![deny(missing_docs)]

mod error;
mod handles;
mod outcome;

use std::borrow::Cow;
use std::ffi::c_char;
use std::ptr;
use std::time::Duration;

pub use error::Error;
pub use handles::{Listener, Region, Scope};
pub use outcome::{Finding, Outcome, Verdict};

use super::DEFAULT_WAIT;
use super::c_api::{self, CTotals, to_c};

/// The guard of this process. All values of this type are the same guard, and any thread may use one.
///
/// ```no_run
/// # fn run_one_round() {}
/// let guard = rocprof_guard::Guard::start()?;
/// for _ in 0..1000 {
///     run_one_round();
///     guard.checkpoint().assert_pass();
/// }
/// # Ok::<(), rocprof_guard::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Guard;

/// Distinct dispatches since the process began, HIP's helper kernels included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Totals {
    /// Those that were put on a queue.
    pub enqueued: u64,
    /// Those whose completion has arrived.
    pub completed: u64,
    /// Those that have a counter record.
    pub counted: u64,
    /// Events that the guard lost.
    pub dropped_events: u64,
}

impl Guard {
    /// Registers the guard with ROCm, unless that is done. Call it once HIP is loaded, and before HIP's first call.
    ///
    /// From then on, a broken rule turns the process's exit status of 0 into 86.
    ///
    /// # Errors
    /// [`Error::NotActive`] if HIP or rocprofiler-sdk is missing, or the SDK has started without the guard.
    ///
    /// ```
    /// use rocprof_guard::{Error, Guard};
    ///
    /// // This program has no HIP.
    /// assert!(matches!(Guard::start(), Err(Error::NotActive(_))));
    /// ```
    pub fn start() -> Result<Self, Error> {
        Error::check(c_api::rocprof_guard_start()).map(|()| Self)
    }

    /// As [`Guard::start`], with the text of a rules file. Settings such as `counters` can be given only here.
    ///
    /// # Errors
    /// Those of [`Guard::load_rules`] and [`Guard::start`].
    ///
    /// ```
    /// let error = rocprof_guard::Guard::start_with_rules("hang_timeuot = 60").unwrap_err();
    /// assert!(error.to_string().contains("did you mean `hang_timeout`?"));
    /// ```
    pub fn start_with_rules(text: &str) -> Result<Self, Error> {
        match Self.load_rules(text) {
            Ok(()) | Err(Error::NotActive(_)) => Self::start(),
            Err(error) => Err(error),
        }
    }

    /// Adds the text of a rules file to the rules in force.
    ///
    /// # Errors
    /// [`Error::Invalid`] names the line and the key. Nothing is added then.
    pub fn load_rules(self, text: &str) -> Result<(), Error> {
        // SAFETY: the text is a C string, and the origin may be null.
        Error::check(unsafe { c_api::rocprof_guard_load_rules(to_c(text).as_ptr(), ptr::null()) })
    }

    /// Opens a region on this thread, for the contracts that name it.
    ///
    /// ```no_run
    /// # fn train_one_step() {}
    /// let guard = rocprof_guard::Guard::start_with_rules(
    ///     r#"
    ///     [[contract]]
    ///     region = "step"
    ///     warmup = 2
    ///     forbid = ["host-sync", "allocation"]
    ///     "#,
    /// )?;
    /// for _ in 0..100 {
    ///     let _step = guard.region("step");
    ///     train_one_step();
    /// }
    /// # Ok::<(), rocprof_guard::Error>(())
    /// ```
    pub fn region(self, name: &str) -> Region {
        Region::open(name)
    }

    /// Holds this thread to `contract`, the body of a `[[contract]]`, until the scope is finished or dropped.
    ///
    /// # Errors
    /// [`Error::Invalid`] names the line and the key.
    ///
    /// ```no_run
    /// # fn decode_one_token() {}
    /// # let guard = rocprof_guard::Guard::start()?;
    /// let scope = guard.scope("decode", "max_launches = 40")?;
    /// decode_one_token();
    /// scope.finish().assert_pass();
    /// # Ok::<(), rocprof_guard::Error>(())
    /// ```
    pub fn scope(self, name: &str, contract: &str) -> Result<Scope, Error> {
        Scope::open(name, contract)
    }

    /// The verdict on all threads' work since the last checkpoint.
    ///
    /// Completions trail the program's own synchronise, so it waits up to 5 s for them. Work that is still running
    /// then, or no GPU work at all, is inconclusive. A broken rule also stays in the verdict of the process.
    pub fn checkpoint(self) -> Outcome {
        self.checkpoint_within(DEFAULT_WAIT)
    }

    /// As [`Guard::checkpoint`], with another limit on the wait.
    pub fn checkpoint_within(self, wait: Duration) -> Outcome {
        // SAFETY: the function sets an outcome.
        unsafe {
            Outcome::of(|outcome| c_api::rocprof_guard_checkpoint_within(to_milliseconds(wait), outcome))
        }
    }

    /// The totals so far. It does not wait for completions.
    ///
    /// # Errors
    /// [`Error::NotActive`] once the process has begun to exit.
    pub fn totals(self) -> Result<Totals, Error> {
        let mut totals = CTotals::default();
        // SAFETY: the size is the struct's own.
        Error::check(unsafe { c_api::rocprof_guard_read_totals(&mut totals, size_of::<CTotals>()) })?;
        let CTotals { enqueued, completed, counted, dropped_events } = totals;
        Ok(Totals { enqueued, completed, counted, dropped_events })
    }

    /// Calls `callback` when a finding of the process is first seen, on a thread of the guard's. It may use this API.
    /// If it panics, it is not called again.
    ///
    /// # Errors
    /// [`Error::Internal`] if that thread cannot be started.
    ///
    /// ```no_run
    /// # let guard = rocprof_guard::Guard::start()?;
    /// let _listener = guard.listen(|finding| println!("{}", finding.json()))?;
    /// # Ok::<(), rocprof_guard::Error>(())
    /// ```
    pub fn listen(self, callback: impl FnMut(&Finding) + Send + 'static) -> Result<Listener, Error> {
        Listener::add(callback)
    }
}

fn to_milliseconds(wait: Duration) -> u32 {
    wait.as_millis().try_into().unwrap_or(u32::MAX)
}

/// # Safety
/// `text` is null or a C string.
unsafe fn read_text(text: *const c_char) -> Option<String> {
    // SAFETY: the text is copied before this returns, so it need last no longer.
    unsafe { c_api::read_name(text) }.map(Cow::into_owned)
}
