//! Exits, forks, hangs and faults, with the guard loaded on its own.

use rocprof_guard::report::Verdict;
use rocprof_guard::rules;

use super::rig::{ADD, alone, launches, scene};
use crate::support::Run;

#[test]
fn kernels_still_running_at_exit_are_waited_for() {
    needs!(Sdk);
    let report = scene("no-wait 5").env("VGPU_KERNEL_NS", "20000000").exits(0).clean_report();
    assert_eq!(launches(&report, ADD), 5);
}

#[test]
fn a_failing_program_keeps_its_own_status() {
    needs!(Sdk);
    scene("exit-3").exits(3).clean_report();
    scene("exit-3").with_contract("max_launches = 0").exits(3).only_finding(rules::CONTRACT_LAUNCHES);
}

#[test]
fn underscore_exit_does_not_hide_a_failure() {
    needs!(Sdk);
    scene("quick-exit 3").exits(0).clean_report();
    scene("quick-exit 3").with_contract("max_launches = 0").exits(86);
}

#[test]
fn a_forked_child_lives_and_leaves_no_report() {
    needs!(Sdk);
    for counters in ["", "SQ_WAVES"] {
        let run = scene("fork 3").env("ROCPROF_GUARD_COUNTERS", counters).exits(0);
        assert_eq!(launches(&run.clean_report(), ADD), 6);
        assert_eq!((run.reports().len(), run.headlines().len()), (1, 1), "{run}");
    }
}

#[test]
fn a_failed_run_keeps_buffered_stdout_and_its_output_folder() {
    needs!(Sdk);
    let run = scene("wandering").with_contract("max_launches = 0").exits(86);
    assert_eq!((run.stdout.as_str(), run.report().verdict), ("done", Verdict::Fail));
}

#[test]
fn kernels_in_a_linked_library_get_a_verdict() {
    needs!(Sdk);
    let linked = |arguments| alone().play("scenes-linked", arguments);
    assert_eq!(launches(&linked("no-wait 3").exits(0).clean_report(), ADD), 3);
    linked("plain 3").with_contract("launches = 4").exits(86).only_finding(rules::CONTRACT_LAUNCHES);
}

/// Under dispatch tracing, SDK 1.0.0 makes HSA crash as it shuts down after a cooperative launch.
#[test]
fn the_verdict_on_a_cooperative_launch_survives_the_runtime_shutting_down() {
    needs!(Sdk);
    for program in ["scenes", "scenes-linked"] {
        let run = alone().play(program, "cooperative 3").exits(0);
        assert_eq!(launches(&run.clean_report(), "inside(float*)"), 3);
        alone().play(program, "cooperative 3").with_contract("launches = 2").exits(86);
    }
}

/// A copy between GPUs uses a cooperative queue too.
#[test]
fn a_program_that_copies_between_gpus_exits_cleanly() {
    needs!(Sdk);
    for program in ["scenes", "scenes-linked"] {
        let run = alone().play(program, "relay 3").env("VGPU_COUNT", "2").exits(0);
        assert!(launches(&run.clean_report(), ADD) >= 3);
    }
}

/// HIP frees finished commands on that thread, with the help of its static objects.
#[test]
fn exit_lets_the_handler_thread_catch_up_before_static_objects_go() {
    needs!(Sdk);
    for program in ["scenes", "scenes-linked"] {
        assert_eq!(launches(&alone().play(program, "late-handler 3").exits(0).clean_report(), ADD), 3);
    }
}

fn hanging(program: &str, arguments: &str) -> Run {
    alone().play(program, arguments).env("VGPU_HANG_AT", "2").env("ROCPROF_GUARD_HANG_TIMEOUT", "2s")
}

#[test]
fn a_hang_names_its_dispatch_and_the_blocked_call() {
    needs!(Faults);
    let run = hanging("scenes", "plain 3").exits(86);
    let place =
        run.says_all(&["GPU 0", "dispatch 2", ADD, "hipDeviceSynchronize"]).only_finding(rules::HANG).place;
    assert_eq!((place.dispatch_id, place.in_flight), (Some(2), vec![2, 3]));
    assert!(place.queue.is_some());
}

#[test]
fn a_hang_at_exit_is_caught() {
    needs!(Faults);
    for program in ["scenes", "scenes-linked"] {
        let finding = hanging(program, "no-wait 3").exits(86).only_finding(rules::HANG);
        assert_eq!(finding.place.dispatch_id, Some(2));
    }
}

#[test]
fn a_hang_at_exit_is_caught_with_no_dispatch_tracing() {
    needs!(Faults);
    let run = hanging("scenes", "no-wait 3").env("ROCPROF_GUARD_TRACE_DISPATCHES", "false").exits(86);
    assert!(run.only_finding(rules::HANG).message.starts_with("exit has not returned"));
}

#[test]
fn a_hang_under_counters_is_caught() {
    needs!(Faults);
    let run = hanging("scenes", "plain 3").env("ROCPROF_GUARD_COUNTERS", "SQ_WAVES").exits(86);
    assert_eq!(run.only_finding(rules::HANG).place.dispatch_id, Some(2));
}

#[test]
fn steady_progress_for_longer_than_the_timeout_is_no_hang() {
    needs!(Faults);
    let trial = scene("plain 60").env("VGPU_KERNEL_NS", "50000000").env("ROCPROF_GUARD_HANG_TIMEOUT", "2s");
    trial.exits(0).clean_report();
}

#[test]
fn a_fault_ends_a_process_that_would_wait_at_exit_for_ever() {
    needs!(Faults);
    // The last kernel faults, because a later launch could fail and be a finding too.
    let run = scene("no-wait 2").env("VGPU_FAULT_AT", "2").exits(86);
    assert!(run.only_finding(rules::GPU_FAULT).place.in_flight.contains(&2), "{run}");
}
