//! `programs/api.rs`: a Rust program that has the guard in its executable.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::{finished, linked, programs};

const SOURCE: &str = "tests/it/embedding/programs/api.rs";

pub fn program() -> &'static Path {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| programs::rust_program(SOURCE, "api.rs", &[]));
    &PROGRAM
}

#[test]
fn start_registers_the_executable() {
    finished(linked(program())).fails(&["contract-launches"]).says("in a callback");
}

#[test]
fn a_start_that_comes_too_late_names_the_linker_option_that_cures_it() {
    let option = "-Wl,--export-dynamic-symbol=rocprofiler_configure";
    let late = linked(program()).arg("hip-first").run().exits(0);
    assert!(late.stdout.starts_with("NotActive") && late.stdout.contains(option), "{late}");

    let cured = programs::rust_program(SOURCE, "exporting.rs", &[&format!("-Clink-arg={option}")]);
    finished(linked(&cured).arg("hip-first")).fails(&["contract-launches"]);
    super::copies::has_one_guard(finished(crate::support::Run::guarded(&cured)));
}
