//! One verdict for all the processes of a job.

use rocprof_guard::report::Verdict;

use super::{command, run_script, run_shell};

#[test]
fn a_clean_run_prints_one_line_and_leaves_stdout_alone() {
    let ran = run_script("", "launch add 3; sync; print hello").run().job_ends(0, &[]);
    assert_eq!(ran.stdout, "hello\n");
    assert_eq!(ran.stderr, "rocprof-guard: pass: 3 dispatches completed (simulated)\n");
}

#[test]
fn four_processes_add_up_and_helpers_stay_silent() {
    let line = "for n in 1 2 3 4; do $SIM plain $n & done; $SIM idle 1; ls >/dev/null; wait";
    let ran = run_shell("", line).run().job_ends(0, &[]).says("10 dispatches completed");
    let job = ran.job();
    assert_eq!((job.totals.completed, job.processes.len(), job.idle_processes), (10, 4, 1));
    assert_eq!(ran.stderr.lines().count(), 1, "{ran}");
}

#[test]
fn a_job_without_evidence_exits_87_and_says_why() {
    command("run --output out -- true").run().job_ends(87, &["not-loaded"]).says("never loaded");
    run_shell("", "$SIM idle 1; $SIM idle 1").run().job_ends(87, &["no-gpu-work"]);
    let disabled = command("run --output out -- true").env("ROCPROFILER_REGISTER_ENABLED", "0");
    disabled.run().job_ends(87, &["not-loaded"]).says("ROCPROFILER_REGISTER_ENABLED=0");
}

#[test]
fn a_worker_keeps_its_status_and_the_job_fails() {
    let line = "$SIM plain 3; SIM_FAULT=lose-complete@2 $SIM plain 3; echo status $?";
    let ran = run_shell("", line).run().job_ends(86, &["dispatch-unfinished"]);
    assert_eq!(ran.stdout, "status 0\n");
    assert!(ran.job_finding("dispatch-unfinished").place.source.unwrap().contains("rocprof-sim (pid "));
    assert_eq!(ran.stderr.matches("error[dispatch-unfinished]").count(), 1, "{ran}");
}

#[test]
fn the_commands_own_status_is_never_masked() {
    run_script("", "launch; sync; exit 3").run().job_ends(3, &["command-failed"]);
    let both = run_script("", "launch add 2; sync; exit 3").fault("lose-complete@1");
    both.run().job_ends(3, &["command-failed", "dispatch-unfinished"]);
    run_shell("", "exit 77").run().job_ends(77, &["command-failed", "not-loaded"]);
    run_shell("", "$SIM plain 1; exit 86").run().job_ends(86, &["command-failed"]);
}

#[test]
fn a_command_that_cannot_start_has_a_shells_status() {
    command("run --output out -- ./absent")
        .run()
        .job_ends(127, &["command-failed"])
        .says("cannot start ./absent");
    command("run --output out -- ./text").file("text", "").run().job_ends(126, &["command-failed"]);
}

#[test]
fn a_worker_that_leaves_by_underscore_exit_gets_a_full_verdict() {
    let ran = run_script("", "launch add 5; sync; _exit 0").env("SIM_TRAIL_MS", "20").run().job_ends(0, &[]);
    assert_eq!(ran.job().totals.completed, 5);
}

#[test]
fn a_killed_worker_is_never_a_pass_even_if_the_command_hides_it() {
    let line = "$SIM plain 2; $SIM script 'launch; sync; raise 9'; true";
    run_shell("", line).run().job_ends(87, &["incomplete"]);
    run_script("", "launch; sync; raise 15").run().job_ends(143, &["command-failed"]).says("SIGTERM");
}

#[test]
fn sigterm_after_the_work_is_complete_and_amid_it_is_not() {
    let job = |script: &str| run_shell("", &format!("$SIM script '{script}'; echo $?"));
    let done = job("launch add 3; sync; raise 15").env("SIM_TRAIL_MS", "20").run().job_ends(0, &[]);
    assert_eq!((done.job().totals.completed, done.stdout.as_str()), (3, "143\n"));
    // The kernel completes while the guard waits for trailing records.
    let running = job("launch add us=800000; raise 15").run();
    running.job_ends(87, &["incomplete"]).says("SIGTERM with work in flight");
    let waiting = job("launch; spawn killer { sleep 200; raise 15 }; sync").fault("hang@1").run();
    waiting.job_ends(87, &["incomplete"]).says("SIGTERM with work in flight");
    let copying = job("copy device pinned 1048576 via=hipMemcpyAsync; raise 15").fault("hang-copy@1").run();
    copying.job_ends(87, &["incomplete"]).says("a copy that hipMemcpyAsync queued had not ended");
    job("launch; sync; raise 15").fault("corrupt-queue@1").run().job_ends(86, &["dispatch-invalid"]);
}

#[test]
fn with_calls_only_a_process_that_ends_abruptly_must_have_waited() {
    let job = |script: &str| run_shell("-c", &format!("$SIM script '{script}'; true")).run();
    for end in ["raise 15", "_exit 0"] {
        job(&format!("launch; sync; {end}")).job_ends(0, &[]).says("1 launch checked, dispatches not traced");
        job(&format!("stream; launch; stream; sync; stream; launch; stream; stream-sync; {end}"))
            .job_ends(87, &["incomplete"]);
    }
    job("launch").job_ends(0, &[]);
}

#[test]
fn a_program_that_handles_or_ignores_sigterm_goes_on() {
    let source = r#"
        #include <hip/hip_runtime.h>
        #include <signal.h>
        static void (*replaced)(int);
        static void chain(int signal) { if (replaced != SIG_DFL && replaced != SIG_IGN) replaced(signal); }
        int main(void) {
            sim_launch("kernel");
            replaced = signal(SIGTERM, chain);
            raise(SIGTERM);
            sim_launch("kernel");
            return hipDeviceSynchronize();
        }"#;
    let program = crate::support::compile("chains.c", source, &[]);
    command("run --output out --").arg(&program).run().job_ends(0, &[]).says("2 dispatches");
    let line = "trap '' TERM; $SIM script 'launch; sync; raise 15; launch; sync'";
    run_shell("", line).run().job_ends(0, &[]).says("2 dispatches");
}

#[test]
fn a_finding_is_printed_once_and_in_full_whatever_became_of_the_processes_stderr() {
    let line = "for n in 1 2 3; do $SIM script 'range step { launch; sync }' 2>/dev/null; done";
    let rules = "[[contract]]\nregion = 'step'\nforbid = ['host-sync']";
    let ran = run_shell("--repeat 2", line).rules(rules).run().job_ends(86, &["contract-forbidden"]);
    assert_eq!(ran.stderr.matches("error[contract-forbidden]").count(), 1, "{ran}");
    ran.says("guard.toml:1").says("from: rocprof-sim").says("printed above: contract-forbidden (3 times)");
    let hung = run_script("--hang-timeout 200ms", "launch; sync").fault("hang@1").run();
    assert_eq!(hung.stderr.matches("error[hang]").count(), 1, "{hung}");
}

#[test]
fn a_hang_ends_the_process_and_the_job_though_nobody_reads_their_output() {
    let ends = |start: &str| {
        let full =
            "mkfifo pipe; exec 3<>pipe; dd if=/dev/zero of=pipe bs=4096 oflag=nonblock 2>/dev/null || true";
        let run = super::shell(&format!(
            "{full}; exec {start} $SIM script 'launch; print kept buffered=1; sync' >&3 2>&3"
        ));
        run.env("LIBRARY", crate::support::library()).rules("hang_timeout = '100ms'").fault("hang@1").spawn()
    };
    for running in [ends("env ROCP_TOOL_LIBRARIES=$LIBRARY"), ends("$GUARD run --")] {
        running.wait().exits(86);
    }
}

#[test]
fn a_verdict_survives_a_crash_in_the_runtimes_shutdown() {
    let ran = run_script("", "launch add 3; sync").fault("crash-after-finalize").run();
    assert_eq!(ran.job_ends(139, &["command-failed"]).report().verdict, Verdict::Pass);
}

#[test]
fn a_hang_or_a_fault_is_the_finding_and_not_the_status_that_follows() {
    let hung = run_script("--hang-timeout 1s", "launch add 3; sync").fault("hang@2").run();
    assert_eq!(hung.job_ends(86, &["hang"]).job_finding("hang").place.dispatch_id, Some(2));
    let faulted = run_script("", "launch add 3").fault("memory-fault@2").run();
    assert!(faulted.job_finding("gpu-fault").place.in_flight.contains(&2), "{faulted}");
    faulted.exits(86);
}

#[test]
fn a_process_left_running_is_named() {
    let line =
        "$SIM plain 1; mkfifo up; $SIM script 'launch; sync; print up; sleep 6000' >up & read line <up";
    run_shell("", line).run().job_ends(87, &["incomplete"]).says("left this process running");
}

#[test]
fn a_descendant_that_has_not_loaded_the_guard_yet_is_named() {
    run_shell("", "$SIM plain 1; sleep 15 &").run().job_ends(0, &["left-running"]).says("sleep (pid ");
}

#[test]
fn a_contract_is_unused_only_if_no_process_judged_it() {
    let rules = "[[contract]]\nregion = 'step'\nmax_launches = 2\n";
    let one_has_it = "$SIM plain 1; $SIM script 'range step { launch }; sync'";
    run_shell("", one_has_it).rules(rules).run().job_ends(0, &[]).says("1 contract judged");
    run_shell("", "$SIM plain 1; $SIM plain 1").rules(rules).run().job_ends(87, &["contract-unused"]);
}

#[test]
fn an_idle_helper_does_not_break_a_contract_on_launches() {
    let rules = "[[contract]]\nlaunches = { add = 3 }\n";
    let ran = run_shell("", "$SIM idle 1; $SIM plain 3").rules(rules).run().job_ends(0, &[]);
    assert_eq!(ran.stderr.lines().count(), 1, "{ran}");
    run_shell("", "$SIM idle 1; $SIM plain 2").rules(rules).run().job_ends(86, &["contract-launches"]);
}

#[test]
fn the_baselines_of_all_processes_are_saved_as_one() {
    let job = |a: u32| {
        format!(
            "cd out; $SIM script 'range a {{ launch add {a} }}; sync' & $SIM script 'range b {{ launch }}; sync'; wait"
        )
    };
    let recorded = run_shell("--baseline base.toml --record-baseline", &job(2)).run().job_ends(0, &[]);
    let baseline = recorded.says("recorded 2 regions").read("base.toml");
    run_shell("--baseline base.toml", &job(2)).file("base.toml", &baseline).run().job_ends(0, &[]);
    run_shell("--baseline base.toml", &job(3))
        .file("base.toml", &baseline)
        .run()
        .job_ends(86, &["contract-baseline"]);

    let failed =
        run_script("--baseline base.toml --record-baseline", "range a { launch }; sync; exit 1").run();
    assert!(!failed.says("the baseline was not saved").path("base.toml").exists());
}

#[test]
fn junit_holds_the_verdict_and_the_finding() {
    let ran =
        run_script("--junit ci/junit.xml", "launch add 3; sync").fault("lose-complete@2").run().exits(86);
    let xml = ran.read("ci/junit.xml");
    let document = roxmltree::Document::parse(&xml).unwrap();
    let failures = document.descendants().filter(|node| node.has_tag_name("failure"));
    let failed: Vec<_> = failures.map(|node| node.parent().unwrap().attribute("name").unwrap()).collect();
    assert_eq!(failed, ["verdict", "dispatch-unfinished"]);
    assert!(xml.contains("rocprof-sim (simulated)"));
}

#[test]
fn a_hang_signal_that_nothing_handles_still_gives_the_status_of_a_hang() {
    let hung = run_script("--hang-timeout 200ms --hang-signal USR2", "launch add 3; sync").fault("hang@2");
    hung.run().job_ends(86, &["hang"]);
    let signalled = run_script("--hang-signal USR2", "launch; sync; raise 12");
    signalled.run().job_ends(140, &["command-failed", "incomplete"]);
}

#[test]
fn one_run_gives_its_account_and_suggests_rules_that_a_later_run_must_meet() {
    let steps = |last: &str| {
        format!("repeat 4 {{ range step {{ launch add 2 }} }}; range step {{ launch add 2; {last} }}")
    };
    let edited = "# Suggested by rocprof-guard, and then edited";
    let first =
        run_script("--account --suggest guard.toml", &steps("")).file("guard.toml", edited).run().exits(0);
    assert_eq!(first.read("guard.toml.earlier"), edited);
    let suggested = first.says("\"step\", 5 entries: 10 launches").read("guard.toml");
    let again =
        |last| run_script("--rules suggested.toml", &steps(last)).file("suggested.toml", &suggested).run();
    assert!(!again("").exits(0).stderr.contains("account"));
    again("sync").exits(86).says("host-sync is forbidden");
}

#[test]
fn strict_makes_a_warning_fail_a_run_and_a_merge() {
    let script = "push open; launch add; sync";
    run_script("--strict", script).run().job_ends(86, &["region-unbalanced"]);
    let lenient = run_script("", script).run().job_ends(0, &["region-unbalanced"]);
    command("merge --output out --strict")
        .arg(lenient.path("out"))
        .run()
        .job_ends(86, &["region-unbalanced"]);
}
