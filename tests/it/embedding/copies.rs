//! A process that holds two copies of the library has one guard, and the API reaches it.

use std::fs;
use std::path::Path;

use rocprof_guard::report::Verdict;

use super::{c_api, finished, linked, rust_api};
use crate::support::{self, Ran, Run};

/// For a program that breaks a contract of its own: a second guard would not know it, and would print a pass.
#[track_caller]
pub fn has_one_guard(ran: Ran) {
    let verdicts =
        ["pass", "fail", "inconclusive"].map(|name| ran.stderr.matches(&format!("guard: {name}:")).count());
    assert_eq!((verdicts, ran.report().verdict, ran.status), ([0, 1, 0], Verdict::Fail, 86), "{ran}");
}

fn under_run(program: &Path, argument: &str) -> Run {
    let run = Run::command(["run", "--output", "out", "--"]).arg(program).arg(argument);
    run.env("ROCM_PATH", support::simulator_root())
}

#[test]
fn a_rust_program_joins_the_library_that_is_listed() {
    for argument in ["", "hip-first"] {
        has_one_guard(finished(Run::guarded(rust_api::program()).arg(argument)));
    }
}

#[test]
fn linked_programs_join_the_library_that_run_lists() {
    has_one_guard(finished(under_run(rust_api::program(), "")));
    has_one_guard(finished(under_run(c_api::program(), "regions")));
}

#[test]
fn a_second_file_that_is_listed_gives_way_to_the_linked_one() {
    let run = linked(c_api::program()).arg("regions");
    let second = run.path("librocprof_guard.so");
    fs::copy(support::library(), &second).unwrap();
    has_one_guard(finished(run.env("ROCP_TOOL_LIBRARIES", second)));
}

#[test]
fn a_library_that_was_opened_locally_can_be_started() {
    let source = r#"
        #include <dlfcn.h>
        #include <hip/hip_runtime_api.h>
        int main(int argc, char **argv) {
            void *guard = dlopen(argv[argc - 1], RTLD_NOW | RTLD_LOCAL);
            int (*start)(void) = dlsym(guard, "rocprof_guard_start");
            int (*checkpoint)(void) = dlsym(guard, "rocprof_guard_checkpoint");
            return start() || sim_launch("add") || checkpoint();
        }"#;
    let program = support::compile("opens.c", source, &[]);
    assert_eq!(linked(&program).arg(support::library()).run().passes().report().totals.completed, 1);
}
