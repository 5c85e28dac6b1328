//! Contracts on the whole process, and on its resumed and paused windows.

use rocprof_guard::report::Verdict;

use super::{WAVES, totals};
use crate::support::{Ran, Run};

fn under_contract(clauses: &str, run: Run) -> Ran {
    run.rules(&format!("{WAVES}\n[[contract]]\n{clauses}")).run()
}

#[test]
fn a_hundred_streams_of_a_hundred_launches_are_exactly_ten_thousand() {
    let expecting = |count: u32| {
        under_contract(
            &format!("launches = {{ 'add(int, float*, float*)' = {count} }}"),
            Run::scene("streams 100"),
        )
    };
    assert_eq!(totals(&expecting(10_000).passes()), [10_000; 3]);
    expecting(9_999).fails(&["contract-launches"]);
    expecting(10_001).fails(&["contract-launches"]);
}

#[test]
fn bounds_are_inclusive_and_patterns_can_be_regexes() {
    let within = |bounds| {
        let clause = format!("launches = {{ 're:^(in|out)side' = {{ {bounds} }} }}");
        under_contract(&clause, Run::script("launch inside 2; launch outside 3; launch add"))
    };
    within("min = 5, max = 5").passes();
    within("min = 6").fails(&["contract-launches"]);
    within("max = 4").fails(&["contract-launches"]);
}

#[test]
fn kernel_lists_name_the_kernel_that_broke_them() {
    let listing = |clause| under_contract(clause, Run::script("launch add; launch outside"));
    listing("only_kernels = ['add', 'outside']").passes();
    listing("never_kernels = ['inside']").passes();
    for clause in ["only_kernels = ['add']", "never_kernels = ['outside']"] {
        let place = listing(clause).fails(&["contract-kernel"]).finding("contract-kernel").place;
        assert_eq!((place.kernel.as_deref(), place.dispatch_id), (Some("outside(float*)"), Some(2)));
    }
}

#[test]
fn helper_kernels_are_skipped_unless_they_are_named() {
    let copying = |clauses| under_contract(clauses, Run::script("launch add; copy device pageable; fill"));
    assert_eq!(totals(&copying("only_kernels = ['add']\nmax_launches = 1").passes()), [3; 3]);
    copying("launches = { __amd_rocclr_copyBuffer = 1 }").passes();
    copying("never_kernels = ['__amd_rocclr_fillBuffer']").fails(&["contract-kernel"]);
    copying("helpers = true\nmax_launches = 2").fails(&["contract-launches"]);
}

#[test]
fn a_window_contract_sees_only_what_was_launched_in_that_state() {
    let windows = |clauses| under_contract(clauses, Run::scene("windows 4").env("SIM_KERNEL_US", "1000"));
    windows("when = 'resumed'\nonly_kernels = ['inside']\nlaunches = { inside = 4 }").passes();
    windows("when = 'paused'\nonly_kernels = ['outside']\nlaunches = { outside = 5 }").passes();
    windows("when = 'resumed'\nlaunches = { inside = 5 }").fails(&["contract-launches"]);
    windows("when = 'paused'\nnever_kernels = ['outside']").fails(&["contract-kernel"]);
}

#[test]
fn window_contracts_need_no_counters() {
    let rules = "[[contract]]\nwhen = 'resumed'\nonly_kernels = ['inside']\nlaunches = 4";
    assert_eq!(totals(&Run::scene("windows 4").rules(rules).run().passes()), [9, 9, 0]);
}

#[test]
fn a_window_that_never_opened_is_inconclusive() {
    let ran = under_contract("when = 'paused'\nnever_kernels = ['add']", Run::scene("plain"));
    ran.ends(Verdict::Inconclusive, &["contract-unused"]);
}

#[test]
fn a_whole_process_can_forbid_an_effect() {
    under_contract("forbid = ['host-sync']", Run::scene("no-wait")).passes();
    under_contract("forbid = ['host-sync']", Run::scene("plain")).fails(&["contract-forbidden"]);
}

#[test]
fn a_dispatch_with_no_name_has_the_name_from_its_call() {
    let banning = |kernel| {
        let rules = format!("severity.dispatch-invalid = 'off'\n[[contract]]\nnever_kernels = ['{kernel}']");
        Run::script("launch add; launch gemm").fault("corrupt-kernel@2").rules(&rules).run()
    };
    banning("gemm").fails(&["contract-kernel"]);
    banning("naive").passes();
}
