//! Contracts on ROCTx ranges, and the call sites of what breaks them.

use std::collections::BTreeSet;

use rocprof_guard::rules;

use super::rig::{alone, scene};

const QUIET_STEP: &str = "region = 'step'\nforbid = ['host-sync', 'allocation', 'device-to-host']";

#[test]
fn the_one_noisy_step_is_found() {
    needs!(Sdk);
    let findings =
        scene("ranges 5").with_contract(QUIET_STEP).exits(86).only_findings(rules::CONTRACT_FORBIDDEN);
    let kinds: BTreeSet<_> = findings.iter().filter_map(|finding| finding.place.kind.as_deref()).collect();
    assert_eq!(kinds, ["allocation", "device-to-host", "host-sync"].into());
    for finding in &findings {
        assert_eq!((finding.place.region.as_deref(), finding.place.entry), (Some("step"), Some(5)));
    }
}

#[test]
fn a_violation_has_its_call_site() {
    needs!(Sdk);
    for finding in
        scene("ranges 5").with_contract(QUIET_STEP).exits(86).only_findings(rules::CONTRACT_FORBIDDEN)
    {
        let is_caller = |frame: &String| frame.contains("log_progress") && frame.contains("regions.cpp:");
        assert!(finding.backtrace.iter().take(3).any(is_caller), "{finding:#?}");
    }
}

#[test]
fn halt_on_error_stops_the_process_at_the_first_violation() {
    needs!(Sdk);
    let halting = |clauses| scene("ranges 5").with_contract(clauses).env("ROCPROF_GUARD_HALT_ON_ERROR", "1");
    let run = halting(QUIET_STEP).exits(86);
    let finding = run.says_all(&["log_progress"]).only_finding(rules::CONTRACT_FORBIDDEN);
    assert_eq!(finding.place.call.as_deref(), Some("hipMalloc"));
    halting("region = 'forward'\nforbid = ['host-sync']").exits(0).clean_report();
}

#[test]
fn code_is_loaded_in_the_first_step_only() {
    needs!(Sdk);
    let clauses = "region = 'step'\nforbid = ['code-load']";
    let findings =
        scene("ranges 5").with_contract(clauses).exits(86).only_findings(rules::CONTRACT_FORBIDDEN);
    assert_eq!(findings[0].place.entry, Some(1));
    let report = scene("ranges 5").with_contract(&format!("{clauses}\nwarmup = 1")).exits(0).clean_report();
    assert_eq!((report.contracts[0].entries, report.contracts[0].judged), (5, 4));
}

#[test]
fn a_misspelt_region_lists_those_seen() {
    needs!(Sdk);
    let run = scene("ranges 5").with_contract("region = 'stpe'\nmax_launches = 2").exits(87);
    run.says_all(&["step", "forward", "run"]).only_finding(rules::CONTRACT_UNUSED);
}

#[test]
fn launches_are_judged_in_pushed_and_started_ranges() {
    needs!(Sdk);
    let rules = "[[contract]]\nregion = 'forward'\nlaunches = { 'ops::scale<float, 2>' = 1 }\n\
                 [[contract]]\nregion = 'step'\nlaunches = 2\n\
                 [[contract]]\nregion = 'run'\nlaunches = 10";
    scene("ranges 5").rules(rules).exits(0).clean_report();
    let run = scene("ranges 5").with_contract("region = 'step'\nnever_kernels = ['scale']").exits(86);
    assert_eq!(run.only_finding(rules::CONTRACT_KERNEL).count, 5);
}

#[test]
fn calls_are_judged_without_dispatch_tracing() {
    needs!(Sdk);
    let run =
        scene("ranges 5").with_contract(QUIET_STEP).env("ROCPROF_GUARD_TRACE_DISPATCHES", "0").exits(86);
    assert!(run.only_findings(rules::CONTRACT_FORBIDDEN).len() >= 3);
    assert_eq!(run.report().totals.enqueued, 0);
}

#[test]
fn an_inner_region_or_a_budget_can_permit_a_wait() {
    needs!(Sdk);
    let forbidding = "region = 'step'\nforbid = ['host-sync']";
    scene("nested").with_contract(forbidding).exits(86);
    let allowing = format!("{forbidding}\n[[contract]]\nregion = 'log'\nallow = ['host-sync']");
    scene("nested").with_contract(&allowing).env("ROCPROF_GUARD_HALT_ON_ERROR", "1").exits(0).clean_report();
    let budget = scene("nested").with_contract("region = 'step'\nat_most = { host-sync = 1 }");
    budget.env("ROCPROF_GUARD_HALT_ON_ERROR", "1").exits(0).clean_report();
}

#[test]
fn a_region_covers_the_threads_that_its_contract_names() {
    needs!(Sdk);
    let rules = [("own", 1), ("autograd", 4), ("all", 34)].map(|(threads, launches)| {
        format!("[[contract]]\nregion = 'step'\nthreads = '{threads}'\nlaunches = {launches}\n")
    });
    let report = scene("helper-threads 3").rules(&rules.concat()).exits(0).clean_report();
    assert_eq!((report.regions[0].launches, report.regions[0].other_thread_launches), (4, 30));
}

#[test]
fn unbalanced_ranges_are_warnings() {
    needs!(Sdk);
    let trial = alone().play("scenes", "unbalanced").with_contract("region = 'left open'\nmax_launches = 3");
    assert_eq!(trial.exits(0).only_findings(rules::REGION_UNBALANCED).len(), 2);
}
