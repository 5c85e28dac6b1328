//! Contracts on regions, `region-unbalanced` and `contract-unused`.

use rocprof_guard::report::Verdict;

use super::{WAVES, under_step_contract};
use crate::support::{Ran, Run};

/// Five steps of two launches, and one more in the fourth.
const UNEVEN_STEPS: &str = "repeat 5 { range step { launch add 2; on-turn 4 { launch scale } } }";

fn entry(ran: &Ran, rule: &str) -> Option<u64> {
    let place = ran.finding(rule).place;
    assert_eq!(place.region.as_deref(), Some("step"), "{ran}");
    place.entry
}

#[test]
fn each_entry_is_judged_by_itself_and_the_broken_one_is_named() {
    under_step_contract("max_launches = 3\nlaunches = { add = 2 }", UNEVEN_STEPS).passes();
    for (clause, rule) in [
        ("max_launches = 2", "contract-launches"),
        ("launches = 2", "contract-launches"),
        ("only_kernels = ['add']", "contract-kernel"),
        ("never_kernels = ['scale']", "contract-kernel"),
    ] {
        assert_eq!(entry(&under_step_contract(clause, UNEVEN_STEPS).fails(&[rule]), rule), Some(4));
    }
}

#[test]
fn too_few_launches_fail_too() {
    let ran = under_step_contract("launches = { scale = 1 }", UNEVEN_STEPS).fails(&["contract-launches"]);
    assert_eq!((entry(&ran, "contract-launches"), ran.finding("contract-launches").count), (Some(1), 4));
}

#[test]
fn warmup_skips_exactly_that_many_entries() {
    let after = |warmup| under_step_contract(&format!("warmup = {warmup}\nmax_launches = 2"), UNEVEN_STEPS);
    after(3).fails(&["contract-launches"]);
    let contract = after(4).passes().report().contracts.remove(0);
    assert_eq!((contract.entries, contract.judged), (5, 1));
    after(5).ends(Verdict::Inconclusive, &["contract-unused"]);
}

#[test]
fn work_outside_the_region_is_free() {
    let script = "launch scale; sync; range step { launch add }; launch scale; sync";
    under_step_contract("only_kernels = ['add']\nforbid = ['host-sync']", script).passes();
}

#[test]
fn the_last_of_five_steps_syncs_allocates_and_copies() {
    let rules = "[[contract]]\nregion = 'step'\nforbid = ['host-sync', 'allocation', 'device-to-host']";
    let ran = Run::scene("ranges 5").rules(rules).run().fails(&["contract-forbidden"]);
    let mut found: Vec<_> = ran
        .report()
        .findings
        .into_iter()
        .map(|finding| (finding.place.kind.unwrap(), finding.place.entry))
        .collect();
    found.sort();
    found.dedup();
    assert_eq!(found, ["allocation", "device-to-host", "host-sync"].map(|kind| (kind.to_owned(), Some(5))));
}

#[test]
fn a_misspelt_region_is_inconclusive_and_lists_those_seen() {
    let ran = Run::scene("ranges").rules("[[contract]]\nregion = 'stpe'\nmax_launches = 9").run();
    ran.ends(Verdict::Inconclusive, &["contract-unused"]).says("forward").says("step");
}

#[test]
fn a_region_pattern_is_the_whole_name_or_a_regex() {
    let named = |region| {
        let rules = format!("[[contract]]\nregion = '{region}'\nmax_launches = 1");
        Run::script("repeat 3 { range layer% { launch add; on-turn 2 { launch add } } }").rules(&rules).run()
    };
    named("layer").ends(Verdict::Inconclusive, &["contract-unused"]);
    named("layer1").passes();
    let broken = named(r"re:layer\d").fails(&["contract-launches"]).finding("contract-launches");
    assert_eq!(broken.place.region.unwrap(), "layer2");
}

#[test]
fn start_and_stop_make_a_region_too() {
    under_step_contract("forbid = ['host-sync']", "start step; launch; stop; sync").passes();
    under_step_contract("forbid = ['host-sync']", "start step; launch; sync; stop")
        .fails(&["contract-forbidden"]);
    under_step_contract("forbid = ['host-sync']", "start step; launch; thread other { stop }; sync").passes();
}

#[test]
fn an_outer_contract_covers_inner_regions_unless_they_allow_the_effect() {
    let script = "range step { launch; range log { sync } }";
    under_step_contract("forbid = ['host-sync']", script).fails(&["contract-forbidden"]);
    let allowing =
        "forbid = ['host-sync', 'allocation']\n[[contract]]\nregion = 'log'\nallow = ['host-sync']";
    under_step_contract(allowing, script).passes();
    under_step_contract(allowing, "range step { launch; range log { sync }; sync }")
        .fails(&["contract-forbidden"]);
    under_step_contract(allowing, "range step { launch; range log { malloc } }")
        .fails(&["contract-forbidden"]);
}

#[test]
fn a_region_covers_the_threads_that_its_contract_says() {
    let script =
        "range step { launch add; thread pt_autograd_0 { launch add 2 }; thread loader { launch add 4 } }";
    under_step_contract("threads = 'own'\nlaunches = 1", script).passes();
    under_step_contract("threads = 'all'\nlaunches = 7", script).passes();
    let region =
        under_step_contract("threads = 'autograd'\nlaunches = 3", script).passes().report().regions.remove(0);
    assert_eq!((region.launches, region.other_thread_launches), (3, 4));
}

#[test]
fn a_sync_on_an_autograd_thread_counts_and_on_another_leaves_a_doubt() {
    let syncing_on = |name| {
        under_step_contract(
            "forbid = ['host-sync']",
            &format!("range step {{ launch; thread {name} {{ sync }} }}"),
        )
    };
    syncing_on("pt_autograd_0").fails(&["contract-forbidden"]).says("pt_autograd_0");
    syncing_on("loader").ends(Verdict::Inconclusive, &["contract-unexamined"]).says("(loader)");
}

#[test]
fn threads_in_the_same_region_at_once_have_an_entry_each() {
    let script = "repeat 4 { spawn worker { repeat 200 { range step { launch add 3 } } } }; join";
    assert_eq!(under_step_contract("launches = 3", script).passes().report().contracts[0].judged, 800);
}

#[test]
fn a_graph_counts_at_each_replay_and_not_at_capture() {
    under_step_contract("launches = 6", "range step { capture { launch add 3 }; replay 2 }").passes();
}

#[test]
fn calls_alone_bound_the_scratch_that_a_kernel_declares_and_no_dynamic_stack() {
    let rules = "trace_dispatches = false\n[[contract]]\nmax_scratch_bytes = 64";
    let launch = |words: &str| Run::script(&format!("launch {words}; sync")).rules(rules).run();
    launch("spiller scratch=64").passes();
    launch("spiller scratch=65").fails(&["contract-kernel"]);
    launch("recursive scratch=65").ends(Verdict::Inconclusive, &["contract-unexamined"]);
}

#[test]
fn scratch_is_bounded_for_each_dispatch() {
    let script = "range step { launch add; launch spiller scratch=512 }";
    under_step_contract("max_scratch_bytes = 512", script).passes();
    under_step_contract("max_scratch_bytes = 511", script).fails(&["contract-kernel"]).says("spiller");
}

#[test]
fn a_kernel_is_timed_for_its_region_even_if_it_ends_after_it() {
    let script = "launch outside us=20000; range step { launch add }; range step { launch slow us=20000 }";
    under_step_contract("max_kernel_time = '60s'", script).passes();
    let ran = under_step_contract("max_kernel_time = '10ms'", script).fails(&["contract-kernel"]);
    assert_eq!((entry(&ran, "contract-kernel"), ran.report().findings.len()), (Some(2), 1));
}

#[test]
fn counter_values_are_bounded_for_the_kernels_named() {
    let bounded = |bound| {
        let rules =
            format!("{WAVES}\n[[contract]]\nregion = 'step'\ncounters = {{ SQ_WAVES = {{ {bound} }} }}");
        Run::script("launch outside blocks=99; range step { launch add blocks=4; launch scale blocks=8 }")
            .rules(&rules)
            .run()
    };
    bounded("min = 16, max = 32").passes();
    bounded("max = 16, kernel = 'add'").passes();
    bounded("max = 31").fails(&["contract-kernel"]).says("scale");
    bounded("min = 17").fails(&["contract-kernel"]).says("add");
}

#[test]
fn without_dispatch_tracing_calls_are_judged_and_kernel_times_cannot_be() {
    let untraced = |clauses| {
        let rules = format!("trace_dispatches = false\n[[contract]]\nregion = 'step'\n{clauses}");
        Run::script(UNEVEN_STEPS).rules(&rules).run()
    };
    assert_eq!(untraced("max_launches = 3\nforbid = ['host-sync']").passes().report().totals.enqueued, 0);
    untraced("max_launches = 2").fails(&["contract-launches"]);
    untraced("never_kernels = ['gemm']").passes();
    untraced("never_kernels = ['add']").fails(&["contract-kernel"]);
    untraced("max_kernel_time = '1s'").ends(Verdict::Inconclusive, &["contract-unexamined"]);
}

#[test]
fn a_baseline_passes_the_same_launches_and_shows_a_difference() {
    let with_baseline = |script| Run::script(script).env("ROCPROF_GUARD_BASELINE", "baseline.toml");
    let steady = "repeat 3 { range step { launch add 2 } }";
    let recorded = with_baseline(steady).env("ROCPROF_GUARD_RECORD_BASELINE", "1").run().passes();
    let checked = |script| with_baseline(script).file("baseline.toml", recorded.read("baseline.toml"));
    checked(steady).run().passes();
    let ran = checked(UNEVEN_STEPS).run().fails(&["contract-baseline"]).says("scale");
    assert_eq!(entry(&ran, "contract-baseline"), Some(4));
    assert_eq!(checked(steady).env("SIM_ARCH", "gfx942").run().report().verdict, Verdict::Inconclusive);
}

#[test]
fn a_pop_with_no_push_and_a_range_left_open_are_warnings() {
    under_step_contract("max_launches = 1", "range step { range inner { launch } }").passes();
    for script in [
        "range step { launch }; pop",
        "range step { launch }; push open",
        "range step { launch }; start open",
    ] {
        under_step_contract("max_launches = 1", script).warns(&["region-unbalanced"]);
    }
}

#[test]
fn a_region_left_open_still_breaks_its_contract() {
    let ran = under_step_contract("max_launches = 1", "push step; launch add 2");
    ran.fails(&["contract-launches", "region-unbalanced"]);
}
