//! `attach`, through the simulator's stand-in for the SDK's attach library.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use rocprof_guard::job::read_folder;
use rocprof_guard::report::Ending;

use super::{AS_NOBODY, can_change_user, command, open_copy_of_the_build, shell};
use crate::support::{self, Ran, Run, Running};

fn start(run: Run) -> Running {
    let mut target = run.spawn();
    target.wait_for("ready");
    target
}

fn attachable(words: &[&str]) -> Run {
    Run::bare(support::simulator()).args(words).env("ROCP_TOOL_ATTACH", "1")
}

fn busy_target() -> Running {
    start(attachable(&["attach-target", "0"]))
}

fn attach(target: &Running, flags: &str) -> Run {
    command(&format!("attach {} --output out {flags}", target.pid()))
}

/// Detaches once the guard has seen work, so that no clock decides the result.
fn watch_some_work(run: Run) -> Ran {
    let mut running = run.spawn();
    running.wait_until("work", |it| {
        read_folder(&it.path("out"))
            .is_ok_and(|folder| folder.reports.iter().any(|it| it.totals.completed > 100))
    });
    running.signal(libc::SIGINT);
    running.wait()
}

#[test]
fn attaching_twice_amid_32_threads_gives_no_false_finding_and_the_target_goes_on() {
    let target = busy_target();
    for _ in 0..2 {
        let ran = watch_some_work(attach(&target, "")).job_ends(0, &[]);
        let report = ran.report();
        assert_eq!((report.ending, report.process.pid), (Ending::Detached, target.pid()));
        assert!(report.kernels.iter().any(|it| it.name.starts_with("simple_kernel") && it.launches > 0));
    }
    assert_eq!(target.wait().exits(0).stderr, "");
}

#[test]
fn each_attach_has_its_own_rules_and_settings() {
    let target = busy_target();
    let strict = attach(&target, "--export csv").rules("[[contract]]\nnever_kernels = ['simple_kernel']");
    let ran = watch_some_work(strict).job_ends(86, &["contract-kernel"]);
    for file in ["_kernel_trace.csv", "_memory_copy_trace.csv", "_hsa_api_trace.csv", "_agent_info.csv"] {
        assert_eq!(ran.outputs(file).len(), 1, "{file}{ran}");
    }
    assert!(watch_some_work(attach(&target, "")).job_ends(0, &[]).outputs(".csv").is_empty());
    target.wait().exits(0);
}

#[test]
fn a_window_with_no_work_is_inconclusive() {
    let target = start(attachable(&["script", "launch; sync; print ready; read"]));
    attach(&target, "--duration 50ms").run().job_ends(87, &["no-gpu-work"]).says("for 50ms");
    target.wait().exits(0);
}

#[test]
fn a_target_that_ends_while_watched_is_judged_and_keeps_its_status() {
    let target = start(attachable(&["script", "launch; sync; print ready; read; launch add 4; sync"]));
    let mut watcher = attach(&target, "").rules("[[contract]]\nmax_launches = 3").spawn();
    watcher.wait_for("watching");
    target.wait().exits(0);
    assert_eq!(watcher.wait().job_ends(86, &["contract-launches"]).job().totals.completed, 4);
}

#[test]
fn a_target_that_is_killed_while_watched_is_no_pass() {
    let target = busy_target();
    let mut watcher = attach(&target, "").spawn();
    watcher.wait_for("watching");
    target.kill();
    assert!(watcher.wait().exits(87).job_finding("incomplete").count > 0);
}

#[test]
fn a_target_that_cannot_take_the_guard_is_refused_with_the_cure() {
    let waiting = || attachable(&["script", "launch; sync; print ready; read"]);
    let unprepared = start(waiting().without_env("ROCP_TOOL_ATTACH"));
    attach(&unprepared, "--skip-if-denied").run().exits(2).says("not started with ROCP_TOOL_ATTACH=1");
    let guarded = start(waiting().env("ROCP_TOOL_LIBRARIES", support::library()));
    attach(&guarded, "").run().exits(2).says("has had the guard since it started");
    let old_sdk = attach(&start(waiting()), "--rocm-path old");
    old_sdk.run().exits(2).says("there is no process");
    let target = start(waiting());
    attach(&target, "--rocm-path old")
        .file("old/lib/librocprofiler-sdk.so", "")
        .run()
        .job_ends(2, &["not-loaded"])
        .says("ROCm 7.1");
}

#[test]
fn without_permission_to_ptrace_it_says_so_or_skips() {
    if !can_change_user() {
        return;
    }
    let (build, target) = (open_copy_of_the_build(), busy_target());
    let attach = |flags| {
        let line = format!("{AS_NOBODY} $BUILD/rocprof-guard attach {} {flags}", target.pid());
        shell(&line).env("BUILD", build.path("")).run().says("no permission to ptrace").says("help: ")
    };
    attach("").exits(2);
    attach("--skip-if-denied").exits(77);
}

#[test]
fn root_can_attach_to_a_users_process_unless_that_cannot_reach_the_files() {
    if !can_change_user() {
        return;
    }
    let build = open_copy_of_the_build();
    let line =
        format!("exec {AS_NOBODY} $BUILD/rocm/bin/rocprof-sim script 'launch; sync; print ready; read'");
    let target = start(shell(&line).env("BUILD", build.path("")).env("ROCP_TOOL_ATTACH", "1"));
    let attach = || {
        shell(&format!("$BUILD/rocprof-guard attach {} -d 10ms", target.pid()))
            .env("BUILD", build.path(""))
            .run()
    };
    if attach().stderr.contains("CAP_SYS_PTRACE") {
        return support::skip("root lacks CAP_SYS_PTRACE here");
    }
    attach().exits(87).says("no-gpu-work");
    fs::set_permissions(build.path("librocprof_guard.so"), Permissions::from_mode(0o700)).unwrap();
    attach().exits(2).says("cannot use").says("librocprof_guard.so");
    target.wait().exits(0);
}

#[test]
fn an_attach_library_that_aborts_at_exit_without_a_detach_leaves_the_verdict_as_the_status() {
    let source = r#"
        #include <stdlib.h>
        static int is_attached;
        int attach(int pid) { (void)pid; is_attached = 1; return 0; }
        int detach(void) { is_attached = 0; return 0; }
        __attribute__((destructor)) static void at_exit(void) { if (is_attached) abort(); }"#;
    let build = "mkdir rocm/lib/rocprofiler-sdk; cc -shared -fPIC a.c -o rocm/lib/rocprofiler-sdk/librocprofv3-attach.so";
    let target = start(attachable(&["script", "launch; sync; print ready; read"]));
    let run = shell(&format!("{build}; exec $GUARD attach {} -o out --rocm-path rocm", target.pid()));
    let mut watcher = run.file("a.c", source).file("rocm/lib/librocprofiler-sdk.so", "").spawn();
    watcher.wait_for("watching");
    target.wait().exits(0);
    watcher.wait().job_ends(87, &["not-loaded"]);
}
