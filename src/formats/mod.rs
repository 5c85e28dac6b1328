//! Other tools' files, read and written.

pub mod export;
pub mod read;
pub mod sql_rules;
