//! One verdict for a job of many processes, from the report of each.

mod folder;
pub mod html;
mod junit;
mod merge;
mod ranks;
mod summary;
mod text;

pub use folder::{Folder, TASK_PREFIX, read_folder, report_paths};
pub use junit::junit;
pub use merge::{fold_findings, merge, merge_baselines};
pub use summary::{Attempt, FailureRate, ProcessRow, SUMMARY_FILE, Summary, label};

#[cfg(test)]
mod tests;
