//! `rocprof-guard check` on rocprofv3's files.

mod bad_input;
mod contracts;
mod dialects;
mod jobs;
mod large;
mod real_files;
mod real_sdk;
mod records;
mod runs;
mod sample;
mod saved;
mod sql_rules;

use rocprof_guard::job::Summary;

use crate::support::{Ran, Run};

/// Checks the folder `in`.
fn check() -> Run {
    Run::command(["check", "--output", "out", "in"])
}

#[track_caller]
fn summary(ran: &Ran) -> Summary {
    serde_json::from_value(ran.json("out/summary.json")).unwrap()
}
