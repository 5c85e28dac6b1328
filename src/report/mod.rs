//! Findings and verdicts, and their forms as text and JSON.

pub mod account;
pub mod channel;
mod finding;
mod frame;
mod launcher;
mod model;
mod rule;
pub mod store;
pub mod templates;
pub mod text;
pub mod words;

pub use finding::{Finding, Outcome, Place, Related, Unordered, Verdict};
pub use frame::{Backtrace, Frame};
pub use launcher::Rank;
pub use model::*;
pub use rule::{History, Rule, RuleId, Severity};

/// The exit status for bad usage or a bad rules file.
pub const BAD_USAGE: i32 = 2;
