//! The API for programs that link to the guard.
//!
//! `session`, `scope`, `listeners` and `start` do the work. `c_api` exports it, and `rust_api` makes that safe.

mod c_api;
mod listeners;
mod problem;
pub mod rust_api;
mod scope;
mod session;
mod start;

use std::time::Duration;

/// `ROCPROF_GUARD_DEFAULT_WAIT_MS`.
const DEFAULT_WAIT: Duration = Duration::from_secs(5);
