//! `dispatch-*`, `launch-*`, `graph-replay` and `copy-unfinished`.

use rocprof_guard::report::Verdict;

use super::{culprit, totals};
use crate::support::{Ran, Run};

fn ten_launches(fault: &str) -> Ran {
    Run::scene("plain 10").fault(fault).run()
}

#[test]
fn a_clean_run_passes_in_one_line_that_says_simulated() {
    let ran = ten_launches("").passes().says("simulated");
    assert_eq!(totals(&ran), [10, 10, 0]);
    assert_eq!(ran.stderr.lines().count(), 1, "{ran}");
    assert!(ran.report().simulated);
}

#[test]
fn a_lost_completion_is_unfinished() {
    let ran = ten_launches("lose-complete@7").fails(&["dispatch-unfinished"]);
    assert_eq!(culprit(&ran, "dispatch-unfinished"), Some(7));
    assert_eq!(ran.finding("dispatch-unfinished").place.kernel.unwrap(), "add(int, float*, float*)");
    assert_eq!(totals(&ran), [10, 9, 0]);
}

#[test]
fn kernels_still_running_at_exit_and_late_completions_are_not_unfinished() {
    let still_running = Run::scene("no-wait 3").env("SIM_KERNEL_US", "30000").run().passes();
    assert_eq!(totals(&still_running), [3, 3, 0]);
    let trailing = Run::scene("plain 3").env("SIM_TRAIL_MS", "50").run().passes();
    assert_eq!(totals(&trailing), [3, 3, 0]);
}

#[test]
fn repeats_of_a_finding_are_folded() {
    let ran = ten_launches("lose-complete").fails(&["dispatch-unfinished"]);
    let counts: Vec<_> = ran.report().findings.iter().map(|finding| finding.count).collect();
    assert_eq!(counts, [10]);
}

#[test]
fn an_id_seen_twice_is_a_duplicate_unless_kernels_are_replayed() {
    for fault in ["double-enqueue@4", "double-complete@4"] {
        let ran = ten_launches(fault).fails(&["dispatch-duplicate"]);
        assert_eq!(culprit(&ran, "dispatch-duplicate"), Some(4));
        assert_eq!(totals(&ran), [10, 10, 0]);
        Run::scene("plain 10").fault(fault).rules("kernel_replay = true").run().passes();
    }
}

#[test]
fn a_completion_with_no_enqueue_is_an_orphan() {
    let ran = ten_launches("orphan@4").fails(&["dispatch-orphan"]);
    assert_eq!(culprit(&ran, "dispatch-orphan"), Some(4));
    let ran = ten_launches("lose-enqueue@4").fails(&["dispatch-orphan", "launch-lost"]);
    assert_eq!(culprit(&ran, "dispatch-orphan"), Some(4));
}

#[test]
fn a_completion_before_its_launch_returns_is_no_orphan() {
    assert_eq!(totals(&Run::scene("plain 10").env("SIM_INLINE", "1").run().passes()), [10, 10, 0]);
}

#[test]
fn a_skipped_id_is_a_gap_even_the_first() {
    for id in [1, 6] {
        let ran = ten_launches(&format!("gap@{id}")).fails(&["dispatch-gap"]);
        assert_eq!(culprit(&ran, "dispatch-gap"), Some(id));
    }
}

#[test]
fn ids_out_of_order_across_threads_and_gpus_are_no_gap() {
    let ran = Run::scene("load 20000 8").env("SIM_GPUS", "4").env("SIM_SEED", "1").run().passes();
    let per_gpu: Vec<_> = ran.report().gpus.iter().map(|gpu| gpu.completed).collect();
    assert_eq!(per_gpu, [5000; 4]);
}

#[test]
fn each_corrupt_field_is_invalid() {
    for (field, words) in [
        ("agent", "not a known GPU"),
        ("kernel", "never loaded"),
        ("queue", "queue 0"),
        ("time", "ends before it starts"),
        ("grid", "another grid"),
    ] {
        let ran = ten_launches(&format!("corrupt-{field}@5")).fails(&["dispatch-invalid"]).says(words);
        assert_eq!(culprit(&ran, "dispatch-invalid"), Some(5));
    }
}

#[test]
fn one_kernel_with_another_id_on_each_gpu_is_valid_and_counted_as_one() {
    let report = Run::scene("devices 3").env("SIM_GPUS", "2").run().passes().report();
    let kernels: Vec<_> = report.kernels.iter().map(|kernel| (&*kernel.name, kernel.launches)).collect();
    assert_eq!(kernels, [("add(int, float*, float*)", 6)]);
}

const LAUNCH_CALLS: [&str; 5] = [
    "hipLaunchKernel",
    "hipLaunchKernel_spt",
    "hipLaunchCooperativeKernel",
    "hipModuleLaunchKernel",
    "hipExtModuleLaunchKernel",
];

#[test]
fn a_launch_that_dispatches_nothing_is_lost_in_each_spelling() {
    for call in LAUNCH_CALLS {
        let ran = Run::script(&format!("launch add 3 via={call}")).fault("lose-launch@2").run();
        assert_eq!(ran.fails(&["launch-lost"]).finding("launch-lost").place.call.unwrap(), call);
    }
}

#[test]
fn the_first_launch_and_the_last_dispatch_can_be_lost_too() {
    ten_launches("lose-launch@1").fails(&["launch-lost"]);
    ten_launches("lose-dispatch@10").fails(&["launch-lost"]);
}

#[test]
fn a_captured_launch_is_not_lost_but_one_after_the_capture_is() {
    for call in LAUNCH_CALLS {
        let script = format!("launch; capture {{ launch add 2 via={call} }}; replay; launch");
        assert_eq!(totals(&Run::script(&script).run().passes()), [4, 4, 0]);
        Run::script(&script).fault("lose-launch@4").run().fails(&["launch-lost"]);
    }
}

#[test]
fn a_refused_launch_is_a_warning_and_a_busy_stream_is_nothing() {
    Run::scene("bad-launch").run().warns(&["launch-failed"]).says("hipErrorInvalidConfiguration");
    Run::script("launch add us=20000; query; call hipModuleGetFunction result=500").run().passes();
}

#[test]
fn a_short_graph_replay_fails_whether_it_is_first_or_later() {
    assert_eq!(totals(&Run::scene("graph 4").run().passes()), [12, 12, 0]);
    for replay in [1, 3] {
        Run::scene("graph 4").fault(&format!("short-replay@{replay}")).run().fails(&["graph-replay"]);
    }
}

#[test]
fn launches_that_were_only_captured_are_never_a_pass() {
    let ran = Run::script("capture { launch }").rules("require_gpu_work = true").run();
    ran.ends(Verdict::Inconclusive, &["no-gpu-work"]);
}

#[test]
fn an_updated_graph_and_another_graph_may_differ() {
    for change in ["update", "capture"] {
        let script = format!("capture {{ launch add 3 }}; replay 2; {change} {{ launch add 2 }}; replay 2");
        assert_eq!(totals(&Run::script(&script).run().passes()), [10, 10, 0]);
    }
}

#[test]
fn a_copy_that_never_ends_is_a_warning_if_copies_are_traced() {
    Run::scene("copy-fallback").rules("trace_copies = true").run().warns(&["copy-unfinished"]);
    Run::scene("copy-fallback").run().passes();
    Run::scene("copies").rules("trace_copies = true").run().passes();
}

#[test]
fn a_severity_can_be_raised_lowered_or_turned_off() {
    Run::scene("bad-launch").rules("[severity]\nlaunch-failed = 'error'").run().fails(&["launch-failed"]);
    let gap =
        |level| Run::scene("plain").fault("gap@2").rules(&format!("[severity]\ndispatch-gap = '{level}'"));
    gap("warning").run().warns(&["dispatch-gap"]);
    gap("off").run().passes();
}

#[test]
fn a_suppression_drops_only_what_it_matches_and_counts_its_hits() {
    let suppressing = |kernel| {
        let rules =
            format!("[[suppress]]\nrule = 'dispatch-invalid'\nkernel = '{kernel}'\nreason = 'a test'");
        Run::scene("plain 4").fault("corrupt-time").rules(&rules).run()
    };
    assert_eq!(suppressing("add").passes().report().suppressions[0].hits, 4);
    assert_eq!(suppressing("gemm").fails(&["dispatch-invalid"]).report().suppressions[0].hits, 0);
}
