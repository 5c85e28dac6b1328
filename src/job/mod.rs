//! One verdict for a job of many processes, from the report of each.

mod folder;
pub mod html;
mod junit;
mod launcher;
mod merge;
mod ranks;
mod summary;
mod text;

pub use folder::{Folder, TASK_PREFIX, entries, job_folders, read_folder, report_paths};
pub use junit::junit;
pub use launcher::rank_and_world_size;
pub use merge::{fold_findings, merge, merge_baselines, take_baselines};
pub use summary::{Attempt, FailureRate, ProcessRow, SUMMARY_FILE, Summary, label};

#[cfg(test)]
mod tests;
