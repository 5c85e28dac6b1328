//! The C, C++ and Rust APIs, the examples that use them, and the files that `make install` leaves.

mod c_api;
mod copies;
mod cpp_api;
mod examples;
mod googletest;
mod header;
mod installed;
mod programs;
mod real_sdk;
mod rust_api;

use std::env;
use std::ffi::OsStr;
use std::process::Command;

use crate::support::{self, Ran, Run};

/// A program that links to the guard. Only its report is asked for by a variable.
fn linked(program: impl AsRef<OsStr>) -> Run {
    Run::bare(program).env("ROCPROF_GUARD_OUTPUT", "out")
}

/// Runs one of `programs/`, and requires that all of its own checks held.
#[track_caller]
fn finished(run: Run) -> Ran {
    let ran = run.run();
    assert!(ran.stdout.ends_with("done\n"), "{ran}");
    ran
}

/// Whether a tool is installed. If not, the test is skipped, except in CI, which must run everything.
fn has(tool: &str) -> bool {
    let is_installed = Command::new(tool).arg("--version").output().is_ok();
    if !is_installed {
        assert!(env::var_os("CI").is_none(), "CI needs {tool}");
        support::skip(&format!("{tool} is not installed"));
    }
    is_installed
}
