//! Dispatches that show in a later call than their own, as they do when a queue is shared or full.

use super::{WAVES, totals};
use crate::support::Run;

/// After this, a second thread has launched, so a queue may be shared.
const SHARED: &str = "thread other { launch }; sync";
const GRAPH: &str = "capture { launch add 3 }";

fn shared(script: &str, fault: &str) -> Run {
    Run::script(&format!("launch; {SHARED}; {script}")).fault(fault)
}

#[test]
fn a_launch_is_not_lost_if_any_later_call_shows_its_dispatch() {
    let replay = format!("{GRAPH}; replay");
    for later in ["launch", "sync", "thread other { launch }", "thread other { sync }", &replay] {
        shared(&format!("launch; {later}"), "late-enqueue@3").run().passes();
    }
}

#[test]
fn a_launch_behind_a_deep_backlog_is_not_lost() {
    let run = Run::scene("plain 1500").env("SIM_STALL_MS", "1500").fault("stall@1,late-enqueue@1400");
    assert_eq!(totals(&run.run().passes()), [1500, 1500, 0]);
    let run = Run::scene("plain 200").rules(WAVES).fault("stall@1,late-enqueue@150");
    assert_eq!(totals(&run.run().passes()), [200; 3]);
}

#[test]
fn a_late_dispatch_does_not_hide_a_lost_one() {
    let ran = shared("launch add 5; sync", "late-enqueue@3,lose-launch@6").run().fails(&["launch-lost"]);
    assert_eq!(ran.finding("launch-lost").count, 1);
}

#[test]
fn a_replay_may_leave_a_kernel_to_the_next_call() {
    for last_of_a_replay in [5, 8, 14] {
        let fault = format!("late-enqueue@{last_of_a_replay}");
        shared(&format!("{GRAPH}; replay 4; sync"), &fault).run().passes();
    }
}

#[test]
fn a_short_replay_still_fails_where_queues_may_be_shared() {
    for short in [1, 2, 5] {
        let fault = format!("short-replay@{short}");
        shared(&format!("{GRAPH}; replay 5; sync"), &fault)
            .run()
            .fails(&["graph-replay"])
            .says("lacks a dispatch of add");
    }
}

#[test]
fn a_region_whose_dispatch_shows_elsewhere_is_judged_on_its_calls() {
    let steps = |clause: &str, fault| {
        let run = shared("repeat 4 { range step { launch } }; sync", fault);
        run.rules(&format!("[[contract]]\nregion = 'step'\n{clause}")).run()
    };
    steps("launches = 1", "").passes();
    for clause in ["launches = 1", "max_launches = 1", "never_kernels = ['gemm']"] {
        steps(clause, "late-enqueue@4").passes();
    }
    steps("launches = 2", "late-enqueue@4").fails(&["contract-launches"]);
}

#[test]
fn the_first_that_shows_of_another_thread_may_be_a_dispatch_that_it_took() {
    for taker in ["sync", "launch"] {
        let replay = format!("{GRAPH}; replay 2");
        for (work, late) in [("launch add 2", 2), (&replay, 6)] {
            let run = Run::script(&format!("{work}; thread other {{ {taker} }}"));
            run.fault(&format!("late-enqueue@{late}")).run().passes();
        }
    }
}

#[test]
fn a_lost_launch_is_reported_while_the_program_runs() {
    let mut running = Run::script("launch add 3; sync; read").fault("lose-launch@2").spawn();
    running.wait_for("error[launch-lost]");
    assert_eq!(running.wait().fails(&["launch-lost"]).finding("launch-lost").count, 1);
}
