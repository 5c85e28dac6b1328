//! Other tools' files, read and written.

pub mod export;
#[cfg(feature = "command")]
pub mod read;
#[cfg(feature = "command")]
pub mod sql_rules;
