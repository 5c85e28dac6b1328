//! Each recording of the real SDK replays to its verdict.

use std::collections::BTreeSet;
use std::fs;

use rocprof_guard::report::Verdict;

use super::{WAVES, culprit, totals};
use crate::support::{Ran, Run, project};

/// The recordings that pass with no finding, the rules that match their recorder's, and their totals.
const CLEAN: [(&str, &str, [u64; 3]); 20] = [
    ("plain", "", [3, 3, 0]),
    ("counted", "counters = ['SQ_WAVES', 'GRBM_COUNT']", [3, 3, 3]),
    ("streams", WAVES, [36, 36, 36]),
    ("threads", WAVES, [32, 32, 32]),
    ("devices", WAVES, [4, 4, 4]),
    ("ranges", "[[contract]]\nregion = 'step'\nlaunches = 2", [6, 6, 0]),
    ("copies", "trace_copies = true", [5, 5, 0]),
    ("copies-with-hsa", "trace_copies = true\ntrace_hsa = true\nexport = ['csv']", [5, 5, 0]),
    ("graph", "", [9, 9, 0]),
    ("pipeline", "trace_copies = true", [3, 3, 0]),
    ("no-wait", "", [3, 3, 0]),
    ("quick-exit", "", [2, 2, 0]),
    ("bad-clock", "", [3, 3, 0]),
    ("fork", "", [4, 4, 0]),
    ("fork-counted", WAVES, [4, 4, 4]),
    ("copy-fallback", "", [1, 1, 0]),
    (
        "windows-by-flag",
        "counters = ['SQ_WAVES']\n[[contract]]\nwhen = 'resumed'\nonly_kernels = ['inside']",
        [9, 9, 4],
    ),
    ("windows-by-context", "counters = ['SQ_WAVES']\ngate = 'context'", [9, 9, 4]),
    ("llama-bench", "", [1519, 1519, 0]),
    ("training-step", "", [335, 335, 0]),
];
const HUNG: [&str; 2] = ["hang", "hang-at-exit"];
const CUT_SHORT: [(&str, i32); 2] = [("memory-fault", 70), ("terminated", 143)];

#[test]
fn every_recording_has_a_test() {
    let others = ["exit-3", "bad-launch", "zero-counter"];
    let names =
        CLEAN.map(|row| row.0).into_iter().chain(HUNG).chain(CUT_SHORT.map(|row| row.0)).chain(others);
    let tested: BTreeSet<_> = names.map(|name| format!("{name}.jsonl.gz")).collect();
    let files = fs::read_dir(project("tests/recordings")).unwrap();
    assert_eq!(tested, files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect());
}

#[test]
fn clean_recordings_pass() {
    for (name, rules, expected) in CLEAN {
        assert_eq!(totals(&Run::recording(name).rules(rules).run().passes()), expected, "{name}");
    }
}

#[test]
fn exit_3_passes_and_keeps_its_status() {
    assert_eq!(Run::recording("exit-3").run().exits(3).report().verdict, Verdict::Pass);
}

#[test]
fn a_refused_launch_and_a_copy_fallback_are_warnings() {
    Run::recording("bad-launch").run().warns(&["launch-failed"]);
    Run::recording("copy-fallback").rules("trace_copies = true").run().warns(&["copy-unfinished"]);
}

#[test]
fn a_zero_counter_fails_at_dispatch_2() {
    let ran = Run::recording("zero-counter").rules(WAVES).run().fails(&["counter-zero"]);
    assert_eq!(culprit(&ran, "counter-zero"), Some(2));
}

#[test]
fn hangs_fail_at_dispatch_2() {
    for name in HUNG {
        let ran = Run::recording(name).rules("hang_timeout = '800ms'").run().fails(&["hang"]);
        assert_eq!(culprit(&ran, "hang"), Some(2));
    }
}

#[test]
fn recordings_that_end_in_a_fault_or_a_signal_are_never_a_pass() {
    for (name, status) in CUT_SHORT {
        let ran = Run::recording(name).run().exits(status);
        assert!(ran.reports().iter().all(|report| report.verdict != Verdict::Pass), "{ran}");
        assert!(!ran.stderr.contains("pass"), "{ran}");
    }
}

#[test]
fn llama_replays_its_graphs_33_times() {
    let examined = Run::recording("llama-bench").run().passes().report().examined;
    assert_eq!(examined[&rocprof_guard::rules::GRAPH_REPLAY.id], Some(33));
}

fn training(region: &str, clauses: &str) -> Ran {
    let rules = format!("[[contract]]\nregion = '{region}'\nwarmup = 1\n{clauses}");
    Run::recording("training-step").rules(&rules).run()
}

#[test]
fn each_training_step_after_the_first_has_20_dispatches_with_helpers() {
    assert_eq!(training("step", "helpers = true\nlaunches = 20").passes().report().contracts[0].judged, 5);
    training("step", "launches = 19").passes();
    training("step", "helpers = true\nmax_launches = 19").fails(&["contract-launches"]);
}

#[test]
fn backward_has_9_dispatches_of_which_8_are_the_autograd_threads() {
    training("backward", "launches = 9").passes();
    training("backward", "threads = 'own'\nlaunches = 1").passes();
    training("backward", "max_launches = 8").fails(&["contract-launches"]);
}

#[test]
fn only_item_syncs() {
    for region in ["forward", "backward", "optimizer"] {
        training(region, "forbid = ['host-sync', 'device-to-host', 'allocation', 'code-load']").passes();
    }
    let ran = training("item", "forbid = ['host-sync']").fails(&["contract-forbidden"]);
    let calls: BTreeSet<_> =
        ran.report().findings.into_iter().filter_map(|finding| finding.place.call).collect();
    assert_eq!(calls, ["hipMemcpyAsync"].map(str::to_owned).into());
    training("step", "forbid = ['host-sync']\n[[contract]]\nregion = 'item'\nallow = ['host-sync']").passes();
}
