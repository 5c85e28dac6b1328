//! The event patterns of bugs that people have reported in ROCm's profiling stack. `docs/limits.md` lists them.
//!
//! A test's comment names the issue or pull request, in ROCm/rocm-systems unless it says otherwise.

use std::fs;

use rocprof_guard::job::Summary;
use rocprof_guard::report::{Ending, Rule, Verdict};
use rocprof_guard::rules;

use super::{WAVES, culprit, totals, under_step_contract};
use crate::support::{Ran, Run, compile, library, simulator, simulator_library, simulator_root};

const IMPATIENT: &str = "hang_timeout = '1s'";

/// `rocprof-guard run FLAGS --`, for a command to follow.
fn supervised(flags: &str) -> Run {
    let run = Run::command(["run", "--output", "out"]).args(flags.split_whitespace());
    run.arg("--").env("ROCM_PATH", simulator_root())
}

fn supervised_script(script: &str) -> Run {
    supervised("").arg(simulator()).args(["script", script])
}

#[track_caller]
fn job_has(ran: &Ran, rule: Rule) -> bool {
    Summary::read(&ran.path("out")).unwrap().findings.iter().any(|finding| finding.rule == rule)
}

/// 7874
#[test]
fn a_counter_run_that_freezes_is_reported_queue_by_queue() {
    let script = "repeat 2 { stream new; launch add 20 }; sync";
    let ran = Run::script(script).rules(&format!("{WAVES}\n{IMPATIENT}")).fault("hang@6").run();
    ran.fails(&["hang"])
        .says("15 in flight, oldest is dispatch 6 ")
        .says("20 in flight, oldest is dispatch 21 ");
}

/// 7995
#[test]
fn a_deep_backlog_is_a_hang_only_if_it_stops() {
    let backlog = |fault| Run::scene("plain 8000").fault(fault).rules(WAVES);
    let ran = backlog("hang@1").env("ROCPROF_GUARD_HANG_TIMEOUT", "4s").run().fails(&["hang"]);
    assert_eq!((ran.report().peak_in_flight, culprit(&ran, "hang")), (8000, Some(1)));
    assert_eq!(totals(&backlog("stall@1").env("SIM_STALL_MS", "300").run().passes()), [8000; 3]);
}

/// 10143
#[test]
fn a_launch_that_never_returns_is_named_with_its_thread() {
    let script = "launch; sync; thread collective { device 5; launch }";
    let ran = Run::script(script).env("SIM_GPUS", "6").fault("stuck-launch@2").rules(IMPATIENT).run();
    ran.fails(&["hang"]).says("(collective) has been in hipLaunchKernel");
}

/// 5023
#[test]
fn the_watchdog_stays_on_during_a_pause() {
    for gate in ["flag", "context"] {
        let run = Run::script("launch; pause; sync").rules(&format!("{WAVES}\n{IMPATIENT}\ngate = '{gate}'"));
        assert_eq!(culprit(&run.fault("hang@1").run().fails(&["hang"]), "hang"), Some(1));
    }
}

/// 11123
#[test]
fn the_verdict_is_stored_though_another_tools_finalizer_never_returns() {
    let source = r#"
        #include <abi.h>
        #include <unistd.h>
        static void finalize(void *data) {
            for (write(1, "finalizing\n", 11);;) pause();
        }
        void *rocprofiler_configure(uint32_t version, const char *text, uint32_t priority, void *client) {
            static sdk_configure_result_t tool = {sizeof tool, NULL, finalize, NULL};
            return &tool;
        }"#;
    let tool = compile("stuck.c", source, &["-shared", "-fPIC"]);
    let (other, guard) = (tool.path.display(), library().display().to_string());
    for tools in [format!("{guard}:{other}:"), format!("{other}:{guard}:")] {
        let mut running =
            Run::scene("plain 3").fault("corrupt-grid@2").env("ROCP_TOOL_LIBRARIES", tools).spawn();
        running.wait_for("finalizing");
        let ran = running.kill();
        assert_eq!((ran.report().verdict, ran.rules()), (Verdict::Fail, vec!["dispatch-invalid"]), "{ran}");
    }
}

/// 6641
#[test]
fn gpu_work_in_a_constructor_is_judged_and_a_deadlock_there_times_out() {
    let source = r#"
        #include <hip/hip_runtime.h>
        #include <stdlib.h>
        #include <unistd.h>
        __attribute__((constructor)) static void start(void) {
            while (getenv("DEADLOCK")) pause();
            sim_launch("early");
        }
        int main(void) { return 0; }"#;
    let program = compile("early.c", source, &[]);
    assert_eq!(totals(&supervised("").arg(&program).run().exits(0)), [1, 1, 0]);
    let ran = supervised("--timeout 300ms").arg(&program).env("DEADLOCK", "1").run().exits(86);
    assert!(job_has(&ran, rules::TIMEOUT), "{ran}");
}

/// 9275
#[test]
fn a_worker_that_aborts_leaves_its_work_in_flight() {
    let script = "capture { launch add 2 }; replay; read; raise 6";
    let mut running = supervised_script(script).fault("hang@2").spawn();
    running.wait_until("a stored report", |running| {
        let folder = rocprof_guard::job::read_folder(&running.path("out"));
        folder.is_ok_and(|folder| {
            folder.reports.iter().any(|it| (it.totals.enqueued, it.totals.completed) == (2, 1))
        })
    });
    let ran = running.wait().exits(128 + libc::SIGABRT);
    assert_eq!(ran.report().in_flight[0].dispatch_id, 2);
    assert!(job_has(&ran, rules::INCOMPLETE), "{ran}");
}

/// 9275, for a program that aborts only when its queues are intercepted.
#[test]
fn calls_alone_can_be_judged_with_no_dispatch_traced() {
    let rules = "trace_dispatches = false\n[[contract]]\nlaunches = 3";
    assert_eq!(totals(&Run::scene("plain 3").rules(rules).run().passes()), [0; 3]);
}

/// 4361, and sgl-project/sglang 35390
#[test]
fn a_replay_that_loses_kernels_fails_and_the_report_names_the_libraries() {
    let ran =
        Run::script("capture { launch add 512 }; repeat 3 { replay; sync }").fault("short-replay@2").run();
    let report = ran.fails(&["graph-replay"]).says("lacks a dispatch of add").report();
    assert!(report.process.libraries.iter().any(|path| path.ends_with("librocprof_sim.so")));
}

/// 1327, and ROCm/rocprofiler-sdk 58
#[test]
fn launches_that_never_dispatch_fail_though_no_id_is_missing() {
    let ran = Run::scene("streams 4").fault("lose-launch").run().fails(&["launch-lost"]);
    assert_eq!(ran.finding("launch-lost").count, 16);
}

/// 11422
#[test]
fn the_passes_of_kernel_replay_are_duplicates_unless_they_are_declared() {
    let replayed = || Run::scene("plain 3").fault("double-enqueue,double-complete");
    replayed().run().fails(&["dispatch-duplicate"]);
    assert_eq!(totals(&replayed().rules("kernel_replay = true").run().passes()), [3, 3, 0]);
}

/// 4430, 1175
#[test]
fn an_upload_that_is_traced_as_a_download_is_still_an_upload() {
    let forbidding = |kind| {
        let rules = format!("trace_copies = true\n[[contract]]\nforbid = ['{kind}']");
        Run::script("launch; copy pinned device 1000000").fault("flip-copy").rules(&rules).run()
    };
    forbidding("device-to-host").passes();
    forbidding("host-to-device").fails(&["contract-forbidden"]);
    let too_small_for_a_record = "launch; range step { copy pinned device 4 }";
    under_step_contract("forbid = ['host-to-device']", too_small_for_a_record).fails(&["contract-forbidden"]);
}

/// 5953, and ROCm/rocprofiler-sdk 47
#[test]
fn a_counter_that_reads_zero_on_rdna_gives_one_finding_for_each_gpu() {
    let run = Run::scene("devices 20").env("SIM_GPUS", "2").env("SIM_ARCH", "gfx1201").fault("zero-counters");
    let ran = run.rules("counters = ['TCC_HIT']").run().warns(&["counter-always-zero"]);
    assert_eq!(ran.says("gfx1201").says("stable_std").report().findings.len(), 2);
}

/// 8331
#[test]
fn counters_that_do_not_fit_are_refused_before_the_first_dispatch() {
    let nine = "SQ_WAVES,SQ_CYCLES,SQ_BUSY_CYCLES,SQ_WAVE_CYCLES,SQ_INSTS,SQ_INSTS_VALU,SQ_INSTS_SALU,\
                SQ_INSTS_SMEM,SQ_INSTS_LDS";
    let ran = Run::script("launch; print launched").env("ROCPROF_GUARD_COUNTERS", nine).run().exits(2);
    assert_eq!(ran.says("`SQ_INSTS_LDS` does not fit").stdout, "");
}

/// ROCm/rocm-examples 479
#[test]
fn a_gpu_clock_that_runs_ahead_of_the_hosts_is_no_fault() {
    Run::script("repeat 5 { range step { launch; sync } }").fault("skew-clock").run().passes();
}

/// 1568, and ROCm/roctracer 104
#[test]
fn kernels_that_overlap_on_one_stream_are_no_fault() {
    Run::scene("plain 10").fault("skew-clock@5").rules(WAVES).run().passes();
}

/// 10504
#[test]
fn a_kernel_that_outlasts_its_window_belongs_to_it() {
    let rules = format!("{WAVES}\n[[contract]]\nwhen = 'resumed'\nlaunches = {{ inside = 8 }}");
    let ran = Run::scene("windows 8").env("SIM_KERNEL_US", "4500").rules(&rules).run();
    assert_eq!(totals(&ran.passes()), [17, 17, 8]);
}

/// 1496, 4329, 10433
#[test]
fn records_while_paused_and_none_while_resumed_both_fail() {
    let selected = |fault| {
        let run = Run::script("launch; resume; launch; pause; launch").fault(fault);
        run.rules(&format!("{WAVES}\nstart_paused = true")).run()
    };
    assert_eq!(totals(&selected("").passes()), [3, 3, 1]);
    assert_eq!(selected("leak-record").fails(&["gating-leak"]).finding("gating-leak").count, 2);
    assert_eq!(culprit(&selected("lose-record").fails(&["counter-missing"]), "counter-missing"), Some(2));
}

/// 6717, 6026
#[test]
fn the_library_alone_installs_no_signal_handler() {
    let mut running = Run::script("launch; sync; print ready; read").spawn();
    running.wait_for("ready");
    let status = fs::read_to_string(format!("/proc/{}/status", running.pid())).unwrap();
    let caught = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
    // The C library keeps signals from 32 on for its threads.
    assert_eq!(u64::from_str_radix(caught.trim(), 16).unwrap() & 0x7fff_ffff, 0);
    running.signal(libc::SIGTERM);
    running.wait().exits(128 + libc::SIGTERM);
}

/// ROCm/rocm-libraries 5814, vllm-project/vllm 55632
#[test]
fn a_worker_gets_a_verdict_at_underscore_exit_and_is_incomplete_if_killed() {
    let ran = supervised_script("launch add 3; sync; _exit 0").env("SIM_TRAIL_MS", "20").run().exits(0);
    assert_eq!((ran.report().ending, totals(&ran)), (Ending::Exited, [3, 3, 0]));
    let ran = supervised_script("launch add 3; sync; raise 9").run().exits(128 + libc::SIGKILL);
    assert!(job_has(&ran, rules::INCOMPLETE), "{ran}");
}

/// 5744
#[test]
fn forked_loader_workers_neither_crash_nor_take_their_parents_verdict() {
    let ran =
        Run::script("launch add 3; sync; repeat 4 { fork { sleep 1 } }").fault("double-complete@2").run();
    assert_eq!(ran.report().process.pid, ran.pid);
    ran.fails(&["dispatch-duplicate"]);
}

/// 7472, and ROCm/legacy-rocm-build 1849
#[test]
fn ranks_that_share_a_folder_keep_their_own_reports() {
    let job = "for rank in 0 1 2 3; do SLURM_PROCID=$rank SLURM_STEP_NUM_TASKS=4 \"$0\" plain 3 & done; wait";
    let ran = Run::guarded("sh").args(["-c", job]).arg(simulator()).run().exits(0);
    let mut ranks: Vec<_> = ran.reports().iter().map(|report| report.process.rank).collect();
    ranks.sort_unstable();
    assert_eq!(ranks, [0, 1, 2, 3].map(Some));
    Run::command(["merge"]).arg(ran.path("out")).run().exits(0).says("12 dispatches");
}

/// 1417, and pytorch/kineto 1560 and 1114
#[test]
fn neither_memory_nor_the_report_grows_with_the_dispatches() {
    let [short, long] = [20_000, 120_000].map(|count| {
        let ran = Run::scene(&format!("load {count} 1")).env("SIM_INLINE", "1").run().passes();
        let peak_kb: u64 = ran.stdout.split_whitespace().find_map(|word| word.parse().ok()).unwrap();
        (peak_kb, fs::metadata(&ran.outputs(".guard.json")[0]).unwrap().len())
    });
    // Keeping 96 bytes of each dispatch would take 9,600 kB.
    assert!(long.0 < short.0 + 4_000 && long.1 < 64 << 10, "{short:?} grew to {long:?}");
}

/// ROCm/TheRock 6695, ROCm/rocm-aic 149
#[test]
fn work_through_a_second_copy_of_the_sdk_is_never_a_pass() {
    let source = r#"
        #include <dlfcn.h>
        #include <hip/hip_runtime.h>
        int main(void) {
            sim_launch("through_the_first");
            void *second = dlopen("./second.so", RTLD_NOW | RTLD_DEEPBIND);
            return ((hipError_t (*)(const char *))dlsym(second, "sim_launch"))("through_the_second");
        }"#;
    let program = compile("two_sdks.c", source, &[]);
    let ran = Run::guarded(&program).file("second.so", fs::read(simulator_library()).unwrap()).run();
    let ran = ran.ends(Verdict::Inconclusive, &["incomplete"]).says("second.so");
    assert_eq!(totals(&ran), [1, 1, 0]);
}

/// 10679, and ROCm/aorta 416
#[test]
fn a_tool_that_saw_nothing_does_not_exit_0() {
    let unloaded = supervised("--no-preload").args(["env", "-u", "ROCP_TOOL_LIBRARIES"]);
    let ran = unloaded.arg(simulator()).arg("plain").run().exits(87);
    assert!(job_has(&ran, rules::NOT_LOADED), "{ran}");

    let mut target = Run::bare(simulator()).args(["script", "launch; print ready; read"]).spawn();
    target.wait_for("ready");
    let attach = Run::command(["attach", &target.pid().to_string()]).env("ROCM_PATH", simulator_root());
    attach.run().exits(2).says("ROCP_TOOL_ATTACH=1");
}
