//! Findings and verdicts, and their forms as text, JSON, JUnit and HTML.

mod explain;
mod finding;
pub mod html;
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
