//! The cases of `programs/api.c`, each with what it leaves in the verdict of its process.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rocprof_guard::report::Verdict;

use super::{finished, has, linked, programs};
use crate::support::Run;

pub fn program() -> &'static Path {
    static PROGRAM: LazyLock<PathBuf> =
        LazyLock::new(|| programs::c_program("tests/it/embedding/programs/api.c"));
    &PROGRAM
}

fn case(name: &str) -> Run {
    linked(program()).arg(name)
}

#[test]
fn every_function_takes_null() {
    finished(case("nulls")).passes();
}

#[test]
fn without_hip_each_call_says_so_and_the_program_keeps_its_status() {
    assert_eq!(finished(case("never_active")).exits(0).stderr, "");
}

#[test]
fn an_sdk_that_was_declined_gives_no_verdict() {
    finished(case("declined").env("SIM_SDK_VERSION", "2.0.0"));
}

#[test]
fn what_is_set_up_before_hip_starts_takes_effect() {
    finished(case("before_hip")).fails(&["contract-forbidden"]);
}

#[test]
fn rules_that_come_before_the_start_can_ask_for_counters() {
    finished(case("counters_before_start")).passes();
}

#[test]
fn bad_rules_are_explained_and_add_nothing() {
    finished(case("bad_rules")).passes();
}

#[test]
fn a_checkpoint_judges_its_own_stretch_and_the_process_remembers() {
    let findings = finished(case("regions")).fails(&["contract-forbidden"]).report().findings;
    assert_eq!(findings.iter().map(|finding| finding.count).collect::<Vec<_>>(), [1, 1]);
}

#[test]
fn a_checkpoint_waits_for_completions_that_trail_a_synchronise() {
    finished(case("trailing_completions").env("SIM_TRAIL_MS", "50")).passes();
}

#[test]
fn a_checkpoint_does_not_wait_for_ever() {
    finished(case("bounded_wait").fault("lose-complete@2")).fails(&["dispatch-unfinished"]);
}

#[test]
fn totals_fit_an_older_or_newer_struct() {
    finished(case("other_sizes_of_totals")).passes();
}

#[test]
fn a_closed_scope_answers_to_its_caller_alone() {
    finished(case("scopes").env("SIM_TRAIL_MS", "20")).passes();
}

#[test]
fn a_released_scope_answers_to_the_process() {
    finished(case("released_scope")).fails(&["contract-launches"]);
}

#[test]
fn a_scope_that_is_open_at_exit_answers_to_the_process() {
    finished(case("scope_open_at_exit")).fails(&["contract-launches"]);
}

#[test]
fn a_callback_may_use_the_api_and_remove_itself() {
    finished(case("listeners")).fails(&["contract-forbidden", "contract-launches"]);
}

#[test]
fn threads_judge_their_own_work_at_once() {
    assert_eq!(finished(case("threads")).passes().report().totals.completed, 120);
}

#[test]
fn scopes_that_open_at_once_each_see_their_first_call() {
    finished(case("first_scopes_at_once")).passes();
}

#[test]
fn a_forked_child_gets_no_verdict_on_its_parents_scope() {
    let reports = finished(case("forked")).exits(0).reports();
    assert_eq!(reports.iter().map(|report| report.verdict).collect::<Vec<_>>(), [Verdict::Pass; 2]);
}

#[test]
fn calls_from_a_late_exit_handler_are_harmless() {
    finished(case("after_exit")).passes();
}

#[test]
fn valgrind_finds_no_bad_access_and_no_leak() {
    if !has("valgrind") {
        return;
    }
    let options = ["--quiet", "--leak-check=full", "--show-leak-kinds=definite", "--fair-sched=try"];
    let cases = [
        "nulls",
        "never_active",
        "before_hip",
        "regions",
        "other_sizes_of_totals",
        "scopes",
        "listeners",
        "bad_rules",
        "counters_before_start",
        "released_scope",
        "scope_open_at_exit",
        "threads",
        "after_exit",
    ];
    for name in cases {
        let ran =
            finished(Run::bare("valgrind").args(options).arg("--log-file=log").arg(program()).arg(name));
        assert_eq!(ran.read("log"), "", "{name}");
    }
}
