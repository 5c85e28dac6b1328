//! The guard inside a process: how it loads, ends, forks and attaches, and how it bears hard moments.

mod allocation;
mod attach;
mod call_sites;
mod exit;
mod fork;
mod gating;
mod hard_moments;
mod loading;
mod output;
mod shim;

use std::fs;

use rocprof_guard::report::{Report, store};

use crate::support::{Run, Running, shim};

/// As `rocprof-guard run` loads it.
fn preloaded(run: Run) -> Run {
    run.env("LD_PRELOAD", shim())
}

fn supervised(run: Run) -> Run {
    preloaded(run).env("ROCPROF_GUARD_SUPERVISED", "true")
}

/// The report that a running program has stored so far.
fn stored_report(running: &Running) -> Option<Report> {
    let mut paths = fs::read_dir(running.path("out")).ok()?.flatten().map(|entry| entry.path());
    let path = paths.find(|path| path.to_string_lossy().ends_with(store::SUFFIX))?;
    Some(store::read_report(&path).unwrap())
}
