//! `hang` and `gpu-fault`. The legal twins leave wide margins, so that they hold on a loaded machine.

use super::{culprit, totals};
use crate::support::Run;

const IMPATIENT: &str = "hang_timeout = '500ms'";
const PATIENT: &str = "hang_timeout = '2s'";

#[test]
fn a_hang_names_the_gpu_queue_kernel_dispatch_region_and_blocked_call() {
    let script = "device 1; range step { launch add 2; launch scale 3 }; sync";
    let ran = Run::script(script).env("SIM_GPUS", "2").fault("hang@3").rules(IMPATIENT).run();
    let place = ran.fails(&["hang"]).finding("hang").place;
    assert_eq!((place.gpu, place.queue, place.dispatch_id), (Some(1), Some(5), Some(3)));
    assert_eq!(place.in_flight, [3, 4, 5]);
    assert_eq!(place.kernel.unwrap(), "void ops::scale<float, 2>(float*)");
    assert_eq!(place.region.unwrap(), "step");
    assert_eq!(place.call.unwrap(), "hipDeviceSynchronize");
}

#[test]
fn a_hang_is_caught_while_the_sdk_waits_at_exit() {
    let ran = Run::scene("no-wait 3").fault("hang@2").rules(IMPATIENT).run().fails(&["hang"]);
    assert_eq!(culprit(&ran, "hang"), Some(2));
}

#[test]
fn a_busy_gpu_does_not_hide_a_hung_one() {
    let script = "launch; device 1; repeat 100000 { launch; sync; sleep 1 }";
    let ran = Run::script(script).env("SIM_GPUS", "2").fault("hang@1").rules(PATIENT).run();
    assert_eq!(ran.fails(&["hang"]).finding("hang").place.gpu, Some(0));
}

#[test]
fn a_stuck_launch_call_is_a_hang() {
    let ran = Run::scene("plain 3").fault("stuck-launch@2").rules(IMPATIENT).run().fails(&["hang"]);
    assert_eq!(ran.finding("hang").place.call.unwrap(), "hipLaunchKernel");
}

#[test]
fn a_backlog_that_moves_for_longer_than_the_timeout_is_no_hang() {
    let ran = Run::script("launch add 60 us=50000; sync").rules(PATIENT).run().passes();
    assert_eq!(totals(&ran), [60, 60, 0]);
}

#[test]
fn an_idle_gpu_is_no_hang_and_its_clock_starts_when_it_gets_work() {
    Run::script("launch; sync; sleep 2500; launch add us=300000; sync").rules(PATIENT).run().passes();
}

#[test]
fn a_stall_shorter_than_the_timeout_is_no_hang() {
    Run::scene("plain 3")
        .fault("stall@2")
        .env("SIM_STALL_MS", "300")
        .rules("hang_timeout = 60")
        .run()
        .passes();
}

#[test]
fn a_hang_that_is_only_a_warning_lets_the_program_finish() {
    let rules = format!("{IMPATIENT}\n[severity]\nhang = 'warning'");
    let ran = Run::scene("plain 3").fault("stall@2").env("SIM_STALL_MS", "3000").rules(&rules).run();
    assert_eq!(totals(&ran.warns(&["hang"])), [3, 3, 0]);
}

#[test]
fn a_memory_fault_is_reported_and_hip_still_returns_its_error() {
    let ran = Run::scene("plain 3").fault("memory-fault@2").run().exits(70).says("0xdead0000");
    let place = ran.finding("gpu-fault").place;
    assert_eq!((place.gpu, place.dispatch_id), (Some(0), Some(2)));
}

#[test]
fn after_a_memory_fault_exit_does_not_wait_for_ever() {
    let ran = Run::script("launch add 2").fault("memory-fault@2").run().fails(&["gpu-fault"]);
    assert_eq!(culprit(&ran, "gpu-fault"), Some(2));
}
