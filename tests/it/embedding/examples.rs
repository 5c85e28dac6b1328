//! The examples on the simulator: each passes, and fails when something goes wrong.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::{linked, programs};
use crate::support::{self, Ran};

pub fn rust_example() -> &'static Path {
    static PROGRAM: LazyLock<PathBuf> =
        LazyLock::new(|| programs::rust_program("examples/rust_program.rs", "rust_program", &[]));
    &PROGRAM
}

#[track_caller]
pub fn prints(ran: Ran, parts: &[&str]) -> Ran {
    assert!(parts.iter().all(|part| ran.stdout.contains(part)), "stdout lacks one of {parts:?}{ran}");
    ran
}

#[test]
fn the_stress_loop_stops_at_the_round_that_went_wrong() {
    let program = programs::c_program("examples/embedding/stress_loop.cpp");
    prints(linked(&program).run().passes(), &["10 rounds passed, with 1000 dispatches"]);
    let doubled = linked(&program).fault("double-complete@250").run().fails(&["dispatch-duplicate"]);
    assert_eq!(prints(doubled, &["round 3 did not pass", "dispatch 250"]).report().totals.enqueued, 300);
}

#[test]
fn the_scoped_contract_names_the_call_that_broke_it() {
    let program = programs::c_program("examples/embedding/scoped_contract.cpp");
    prints(linked(&program).run().passes(), &["passed"]);
    let regressed = linked(&program).arg("--regress").run().exits(86);
    prints(regressed, &["FAILED", "host-sync", "hipMemcpy", "at solver_step", "scoped_contract.cpp:"]);
    // The scope is judged on its calls, and the process on their dispatches too.
    prints(linked(&program).fault("lose-launch@2").run().fails(&["launch-lost"]), &["passed"]);
}

#[test]
fn the_rust_program_stops_at_the_round_that_went_wrong() {
    let run = || linked(rust_example()).arg(support::simulator_library());
    prints(run().run().passes(), &["5 rounds passed, with 5 dispatches"]);
    prints(run().fault("corrupt-queue@4").run().fails(&["dispatch-invalid"]), &["round 4 did not pass"]);
}
