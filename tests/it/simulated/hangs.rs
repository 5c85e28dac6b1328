//! `hang` and `gpu-fault`. The legal twins leave wide margins, so that they hold on a loaded machine.

use rocprof_guard::report::Verdict;

use super::{culprit, totals};
use crate::support::{Run, compile};

const IMPATIENT: &str = "hang_timeout = '1s'";
const PATIENT: &str = "hang_timeout = '2s'";
const COPY: &str = "copy device pinned 1048576 via=hipMemcpyAsync";

#[test]
fn a_hang_names_the_gpu_queue_kernel_dispatch_region_and_blocked_call() {
    let script = "device 1; range step { launch add 2; launch scale 3 }; sync";
    let ran = Run::script(script).env("SIM_GPUS", "2").fault("hang@3").rules(IMPATIENT).run();
    let place = ran.fails(&["hang"]).finding("hang").place;
    assert_eq!((place.gpu, place.queue, place.dispatch_id), (Some(1), Some(5), Some(3)));
    assert_eq!(place.in_flight, [3, 4, 5]);
    assert_eq!(place.kernel.unwrap(), "void ops::scale<float, 2>(float*)");
    assert_eq!(place.region.unwrap(), "step");
    assert_eq!((place.call.as_deref(), place.entry), (Some("hipDeviceSynchronize"), Some(1)));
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
fn a_launch_that_is_refused_because_of_a_memory_fault_is_not_blamed() {
    Run::script("launch add 2; try { sync }; launch").fault("memory-fault@2").run().fails(&["gpu-fault"]);
}

#[test]
fn after_a_memory_fault_exit_does_not_wait_for_ever() {
    let ran = Run::script("launch add 2").fault("memory-fault@2").run().fails(&["gpu-fault"]);
    assert_eq!(culprit(&ran, "gpu-fault"), Some(2));
}

#[test]
fn a_copy_that_never_ends_fails_whether_or_not_the_program_waits() {
    for ending in ["sync", "exit 0"] {
        let ran = Run::script(&format!("range upload {{ {COPY} }}; {ending}")).fault("hang-copy@1");
        let hang = ran.rules(IMPATIENT).run().fails(&["hang"]).finding("hang");
        assert!(hang.message.starts_with("a copy of 1048576 bytes has not ended"), "{hang:?}");
        assert_eq!((hang.place.region.as_deref(), hang.backtrace.is_empty()), (Some("upload"), false));
    }
    let abrupt = Run::script(&format!("{COPY}; _exit 0")).fault("hang-copy@1").run();
    abrupt.ends(Verdict::Inconclusive, &["hang"]);
}

#[test]
fn a_copy_that_is_late_or_redone_as_a_kernel_is_no_hang() {
    Run::script(&format!("launch add us=200000; {COPY}")).run().passes();
    Run::script(&format!("{COPY}; sync; sleep 1300"))
        .fault("copy-fallback@1")
        .rules(IMPATIENT)
        .run()
        .passes();
}

#[test]
fn a_host_function_that_never_returns_is_named() {
    let ran = Run::script("host-function { sleep 100000 }; launch; sync").rules(IMPATIENT).run();
    ran.exits(86).says("error[hang]: a host function has not returned").says("queued by hipLaunchHostFunc");
}

#[test]
fn backlogs_of_host_functions_and_of_untraced_kernels_are_no_hang() {
    let script = "capture { host-function { sleep 50 } }; replay 45; launch add 45 us=50000; sync";
    let run = Run::script(&format!("stream; {script}"));
    run.rules(&format!("{PATIENT}\ntrace_dispatches = false")).run().passes();
}

#[test]
fn with_no_dispatch_tracing_a_blocked_call_is_a_hang_and_has_its_stack() {
    let rules = format!("{IMPATIENT}\ntrace_dispatches = false");
    let hang = Run::scene("plain 3").fault("hang@2").rules(&rules).run().fails(&["hang"]).finding("hang");
    let blocked = hang.related.iter().find(|related| related.label == "blocked in hipDeviceSynchronize");
    assert!(!blocked.unwrap().backtrace.is_empty());
}

/// HIP's destructors wait for the GPU. Where the SDK starts after HIP is loaded, as in Python, they follow its finalize.
#[test]
fn with_no_dispatch_tracing_an_exit_that_waits_for_a_hung_kernel_is_a_hang() {
    let source = r#"
        #include <hip/hip_runtime.h>
        #include <stdlib.h>
        #include <unistd.h>
        static void linger(void) { sleep(atoi(getenv("LINGER"))); }
        int main(void) {
            atexit(linger);
            sim_launch("kernel");
            exit(0);
        }"#;
    let (program, rules) =
        (compile("lingers.c", source, &[]), format!("{IMPATIENT}\ntrace_dispatches = false"));
    let lingering = |seconds| Run::guarded(&program).rules(&rules).env("LINGER", seconds);
    let hung = lingering("1000").fault("hang@1").run().fails(&["hang"]);
    hung.says("error[hang]: exit has not returned").says("the last kernel was launched");
    lingering("2").run().passes();

    let options = ["run", "-c", "--hang-timeout", "500ms", "--"];
    let job = Run::command(options).arg(&program).env("ROCM_PATH", crate::support::simulator_root());
    let job = job.env("LINGER", "1000").fault("hang@1").run();
    job.exits(86).says("error[hang]: exit has not returned");
}
