//! Correct programs pass, however they launch, and every launch is seen.

use rocprof_guard::rules;

use super::rig::{ADD, alone, launches, scene};

#[test]
fn a_clean_run_prints_one_line() {
    needs!(Sdk);
    let run = scene("plain 3").exits(0);
    assert_eq!(run.headlines(), ["rocprof-guard: pass: 3 dispatches completed"]);
    let process = run.clean_report().process;
    assert!(process.sdk_version.unwrap().starts_with("1."));
    assert!(process.libraries.iter().any(|path| path.contains("librocprofiler-sdk")));
}

#[test]
fn ten_thousand_counted_launches_meet_their_contract_and_no_other() {
    needs!(Sdk);
    let expecting = |count: u64| {
        let contract = format!("launches = {{ '{ADD}' = {count} }}");
        scene("streams 100").env("ROCPROF_GUARD_COUNTERS", "SQ_WAVES").with_contract(&contract)
    };
    let totals = expecting(10_000).exits(0).clean_report().totals;
    assert!(totals.enqueued >= 10_000 && totals.counted == totals.enqueued, "{totals:?}");
    expecting(9_999).exits(86).says_all(&["9999", "10000"]).only_finding(rules::CONTRACT_LAUNCHES);
}

#[test]
fn threads_pass() {
    needs!(Sdk);
    assert_eq!(launches(&scene("threads 200").exits(0).clean_report(), ADD), 800);
}

#[test]
fn threads_that_share_queues_pass() {
    needs!(Sdk);
    assert_eq!(launches(&scene("crowd 1000").exits(0).clean_report(), ADD), 16_000);
    assert_eq!(launches(&scene("graph-crowd 100").exits(0).clean_report(), ADD), 16 * 100 * 3);
}

#[test]
fn a_region_is_not_blamed_for_a_dispatch_of_another_thread() {
    needs!(Sdk);
    let run = scene("crowd 1000").with_contract("region = 'step'\nlaunches = 1").run();
    assert!(run.rules().iter().all(|&rule| rule == "contract-unexamined"), "{run}");
    assert_eq!(launches(&run.report(), ADD), 16_000);
}

#[test]
fn a_backlog_that_overflows_its_queue_passes() {
    needs!(Sdk);
    for arguments in ["plain 1500", "no-wait 1500", "graph 500"] {
        let run = scene(arguments).env("ROC_AQL_QUEUE_SIZE", "4096").env("VGPU_KERNEL_NS", "1000000");
        let report = run.env("ROCPROF_GUARD_COUNTERS", "SQ_WAVES").exits(0).clean_report();
        assert_eq!(launches(&report, ADD), 1500);
    }
}

#[test]
fn per_thread_streams_pass() {
    needs!(Sdk);
    for (program, arguments) in [("scenes", "per-thread-streams 5"), ("scenes-per-thread", "plain 20")] {
        let report = alone().play(program, arguments).exits(0).clean_report();
        assert_eq!(launches(&report, ADD), 20);
    }
}

#[test]
fn each_gpu_is_counted_apart() {
    needs!(Sdk);
    let trial = scene("devices 3").env("VGPU_COUNT", "4").env("ROCPROF_GUARD_COUNTERS", "SQ_WAVES");
    let report = trial.exits(0).clean_report();
    let gpus = report.gpus.iter().filter(|gpu| gpu.enqueued > 0).count();
    assert!(gpus > 0 && report.counters.len() == gpus, "{report:?}");
    assert_eq!(launches(&report, ADD), 3 * gpus as u64);
}

#[test]
fn copies_pass() {
    needs!(Sdk);
    assert!(scene("copies").exits(0).clean_report().totals.enqueued > 0);
}

#[test]
fn captured_launches_count_only_when_replayed() {
    needs!(Sdk);
    let report = scene("graph 4").exits(0).clean_report();
    assert_eq!((launches(&report, ADD), report.examined[&rules::GRAPH_REPLAY.id]), (12, Some(4)));
}

#[test]
fn a_graph_may_change_between_replays() {
    needs!(Sdk);
    for program in ["scenes", "scenes-per-thread"] {
        let report = alone().play(program, "graph-update 2").exits(0).clean_report();
        assert_eq!(launches(&report, ADD), 2 * (3 + 3 + 2 + 1));
    }
}

#[test]
fn each_launch_call_counts_once_with_or_without_dispatch_tracing() {
    needs!(Sdk);
    for tracing in ["true", "false"] {
        let trial = || scene("launch-calls").env("ROCPROF_GUARD_TRACE_DISPATCHES", tracing);
        let report = trial().with_contract("launches = 5").exits(0).clean_report();
        assert_eq!(report.examined[&rules::LAUNCH_FAILED.id], Some(5));
        assert_eq!(report.totals.enqueued == 0, tracing == "false");
        trial().with_contract("max_launches = 4").exits(86).only_finding(rules::CONTRACT_LAUNCHES);
    }
}

#[test]
fn a_refused_launch_that_goes_unread_is_an_error_whose_weight_can_be_changed() {
    needs!(Sdk);
    scene("bad-launch").exits(86).says_all(&["error[launch-failed]"]).only_finding(rules::LAUNCH_FAILED);
    scene("bad-launch").rules("[severity]\nlaunch-failed = 'warning'").exits(0);
    let suppressed = scene("bad-launch").rules("[[suppress]]\nrule = 'launch-failed'\nreason = 'on purpose'");
    assert_eq!(suppressed.exits(0).clean_report().suppressions[0].hits, 1);
}

#[test]
fn bad_rules_stop_the_program_before_its_work() {
    needs!(Sdk);
    let run = scene("timed 1").rules("\nhang_timout = 1").exits(2);
    assert_eq!(run.says_all(&["guard.toml:2", "hang_timeout"]).stdout, "");
    let run = scene("timed 1").env("ROCPROF_GUARD_COUNTER", "SQ_WAVES").exits(2);
    assert_eq!(run.says_all(&["ROCPROF_GUARD_COUNTERS"]).stdout, "");
}

#[test]
fn a_process_with_no_gpu_work_is_silent_unless_work_is_required() {
    needs!(Sdk);
    assert_eq!(scene("").exits(0).headlines(), [""; 0]);
    scene("").env("ROCPROF_GUARD_REQUIRE_GPU_WORK", "1").exits(87).says_all(&["no-gpu-work"]);
}
