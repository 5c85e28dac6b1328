//! One verdict for a job of many processes, from the report of each.

mod folder;
#[cfg(feature = "command")]
pub mod html;
#[cfg(feature = "command")]
mod junit;
mod merge;
mod printed;
mod ranks;
#[cfg(feature = "command")]
pub mod sarif;
pub mod suggest;
mod summary;
mod text;

pub use folder::{Folder, TASK_PREFIX, entries, job_folders, read_folder, read_folder_without, report_paths};
#[cfg(feature = "command")]
pub use junit::{JUNIT_SIGNATURE, junit};
pub use merge::{fold_findings, latest_of_each_process, merge, merge_baselines, take_baselines};
pub use printed::Printed;
pub use summary::{Attempt, FailureRate, ProcessRow, Summary, label};

pub use crate::report::store::SUMMARY_FILE;

#[cfg(test)]
mod tests;
