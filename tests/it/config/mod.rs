//! Rules files, variables, baselines, and reports as text and on disk.

mod baselines;
mod format_1;
mod loading;
mod refusals;
mod reports;

use std::path::{Path, PathBuf};

/// A file as the first release wrote or read it.
fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1").join(name)
}

#[track_caller]
fn assert_says(error: impl ToString, parts: &[&str]) {
    let text = error.to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "expected {parts:?} in: {text}");
}
