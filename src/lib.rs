//! Watches an AMD GPU program from inside, and says whether its GPU work was complete, valid and within the
//! rules that its authors wrote.
//!
//! The items shown here are the API for embedding the guard in a Rust program. The hidden modules serve the
//! `rocprof-guard` command and the tests, and can change in any release.

#[doc(hidden)]
#[forbid(unsafe_code)]
pub mod check;
#[doc(hidden)]
#[forbid(unsafe_code)]
pub mod config;
#[doc(hidden)]
pub mod cpython;
mod embed;
#[doc(hidden)]
#[forbid(unsafe_code)]
pub mod event;
#[doc(hidden)]
#[forbid(unsafe_code)]
pub mod formats;
#[doc(hidden)]
#[forbid(unsafe_code)]
pub mod hip;
#[doc(hidden)]
pub mod job;
#[doc(hidden)]
pub mod live;
mod python;
#[doc(hidden)]
#[forbid(unsafe_code)]
pub mod report;
#[doc(hidden)]
#[forbid(unsafe_code)]
pub mod rules;
#[forbid(unsafe_code)]
mod rules_file;
#[doc(hidden)]
pub mod sdk;
mod sorted;
mod sqlite;
#[doc(hidden)]
#[forbid(unsafe_code)]
pub mod state;

pub use embed::rust_api::{Error, Finding, Guard, Listener, Outcome, Region, Scope, Totals, Verdict};
