//! Signals, input, the terminal and the timeout.

use std::path::Path;

use rocprof_guard::job::read_folder;

use super::{is_alive, run_script, run_shell, shell};
use crate::support::{self, Running};

/// An earlier snapshot can come before dispatch 2 is launched, and a signal would then find the work done.
fn hangs_at_dispatch_2(running: &Running) -> bool {
    let reports = read_folder(&running.path("out")).unwrap_or_default().reports;
    reports.iter().filter_map(|report| report.in_flight.first()).any(|oldest| oldest.dispatch_id == 2)
}

#[test]
fn each_signal_reaches_the_command_which_decides_the_status() {
    let signals = [
        ("HUP", libc::SIGHUP),
        ("INT", libc::SIGINT),
        ("QUIT", libc::SIGQUIT),
        ("TERM", libc::SIGTERM),
        ("USR1", libc::SIGUSR1),
    ];
    for (name, number) in signals {
        let line = format!(
            "trap 'echo got it; exit 0' {name}; $SIM plain 1; echo ready; while sleep 0.02; do :; done"
        );
        let mut running = run_shell("", &line).spawn();
        running.wait_for("ready");
        running.signal(number);
        assert_eq!(running.wait().job_ends(0, &[]).stdout, "ready\ngot it\n", "{name}");
    }
}

#[test]
fn a_terminated_shell_does_not_leave_its_worker_behind() {
    let mut running =
        run_shell("", "$SIM script 'launch add 3; sleep 100000' & echo $! >pid; echo ready; wait")
            .fault("hang@2")
            .spawn();
    running.wait_for("ready");
    running.wait_until("a snapshot", hangs_at_dispatch_2);
    running.signal(libc::SIGTERM);
    let ran = running.wait().job_ends(143, &["command-failed", "incomplete"]);
    assert_eq!(ran.job().processes[0].in_flight[0].dispatch_id, 2);
    assert!(!is_alive(&ran.path("pid")));
}

#[test]
fn a_worker_that_is_slow_to_end_after_sigterm_is_waited_for() {
    let worker = "trap 'sleep 2.5; touch ended; exit' TERM; echo ready; while :; do sleep 0.02; done";
    let mut running = run_shell("", &format!("$SIM plain 1; ({worker}) & wait")).spawn();
    running.wait_for("ready");
    running.signal(libc::SIGTERM);
    assert!(running.wait().job_ends(143, &["command-failed"]).path("ended").exists());
}

#[test]
fn the_command_ends_when_run_is_killed() {
    let mut running = run_shell("", "echo $$ >pid; echo ready; exec sleep 100").spawn();
    running.wait_for("ready");
    running.signal(libc::SIGKILL);
    let ran = running.wait().job_ends(137, &["incomplete"]);
    shell("while grep -q '^State:.[^Z]' /proc/$PID/status; do sleep 0.01; done")
        .env("PID", ran.read("pid").trim())
        .timeout(std::time::Duration::from_secs(60))
        .run()
        .exits(0);
}

#[test]
fn the_command_inherits_ignored_and_blocked_signals_as_they_were() {
    let show = "grep -E '^Sig(Blk|Ign)' /proc/self/status";
    let ran = shell(&format!("trap '' HUP; {show} >bare; $GUARD run -- {show} >guarded || true")).run();
    assert_eq!(ran.read("guarded"), ran.read("bare"));
    assert!(ran.read("bare").trim_end().ends_with(['1', '3', '5', '7']), "SIGHUP is bit 0");
}

#[test]
fn input_reaches_the_command() {
    assert_eq!(
        shell("echo 3 | $GUARD run -- sh -c 'read n; $SIM plain $n; echo $n'").run().exits(0).stdout,
        "3\n"
    );
}

#[test]
fn the_command_has_the_terminal_and_a_stress_run_has_a_bar() {
    if !Path::new("/usr/bin/script").exists() {
        return support::skip("util-linux's `script` is not installed");
    }
    let in_terminal = |line: &str| {
        let mut running =
            shell("exec script -qec \"$LINE\" /dev/null").env("LINE", line).env("TERM", "xterm").spawn();
        running.send_line();
        running.wait_for("dispatches completed");
        running.wait().exits(0).stdout
    };
    let direct = in_terminal("$GUARD run -- sh -c 'test -t 1 && read line </dev/tty && $SIM plain 2'");
    assert!(direct.contains("\x1b[1;32mpass"), "{direct}");
    let stress = in_terminal("$GUARD run --repeat 2 -- $SIM script 'launch; sync; print turn'");
    assert!(
        stress.contains("of 2 attempts, 0 failed") && stress.matches("turn\r\n").count() == 2,
        "{stress}"
    );
}

#[test]
fn a_timeout_names_what_was_in_flight() {
    // A snapshot can lag on a loaded machine, so the limit grows until one has been written.
    let named = [2, 6, 30].into_iter().find_map(|seconds| {
        let run =
            run_script(&format!("--timeout {seconds} --kill-after 10"), "range step { launch add 3 }; sync")
                .fault("hang@2");
        Some(run.run().exits(86))
            .filter(|ran| ran.job_finding("timeout").related.len() == 2 && ran.stderr.contains("2 in flight"))
    });
    let ran = named
        .unwrap()
        .job_ends(86, &["incomplete", "timeout"])
        .says("2 in flight, oldest is dispatch 2 add(");
    let place = ran.job_finding("timeout").place;
    assert_eq!((place.in_flight, place.region.as_deref()), (vec![2, 3], Some("step")));
    let related = ran.job_finding("timeout").related;
    for label in ["dispatch 2 was launched by hipLaunchKernel", "blocked in hipDeviceSynchronize"] {
        assert!(related.iter().any(|it| it.label.ends_with(label) && !it.backtrace.is_empty()), "{ran}");
        assert_eq!(ran.stderr.matches(label).count(), 1, "{ran}");
    }
    assert_eq!(place.entry, Some(1));
}

#[test]
fn a_timeout_ends_processes_that_resist_or_leave_the_group() {
    let line = "trap '' TERM; (setsid sleep 100 & echo $! >orphan); sleep 100 & echo $! >child; wait";
    let is_set_up = |ran: &support::Ran| std::fs::read(ran.path("child")).is_ok_and(|pid| !pid.is_empty());
    let mut runs = [0.5, 5.0, 30.0]
        .into_iter()
        .map(|seconds| run_shell(&format!("--timeout {seconds} --kill-after 50ms"), line).run());
    let ran = runs.find(is_set_up).unwrap().job_ends(86, &["not-loaded", "timeout"]);
    assert!(!is_alive(&ran.path("orphan")) && !is_alive(&ran.path("child")));
}

#[test]
fn a_timeout_spares_children_that_were_there_before() {
    let line = "(read line; echo spared) <&3 & exec $GUARD run --timeout 50ms -- sleep 100";
    let mut running = shell(&format!("exec 3<&0; sh -c '{line}' || echo status $?; sleep 100")).spawn();
    running.wait_for("status 86");
    running.send_line();
    running.wait_for("spared");
}

#[test]
fn core_files_are_off_unless_asked_for() {
    // Not through the harness, which lowers the hard limit for good.
    let line =
        "ulimit -c 64 || exit 9; for flag in '' --core-files; do $0 run $flag -- sh -c 'ulimit -c'; done";
    let output =
        std::process::Command::new("sh").args(["-c", line]).arg(support::command()).output().unwrap();
    match output.status.code() {
        Some(9) => support::skip("the hard limit on core files is 0"),
        _ => assert_eq!(String::from_utf8_lossy(&output.stdout), "0\n64\n"),
    }
}
