//! Findings and verdicts, and their forms as text and JSON.

mod explain;
mod finding;
mod model;
mod rule;
pub mod store;
pub mod text;

pub use explain::explain;
pub use finding::{Finding, Outcome, Place, Verdict};
pub use model::*;
pub use rule::{Rule, Severity};

/// The exit status for bad usage or a bad rules file.
pub const BAD_USAGE: i32 = 2;
