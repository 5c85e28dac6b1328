//! Retries and stress runs.

use rocprof_guard::report::Verdict;
use rocprof_guard::rules;

use super::{is_alive, run_shell, shell};

/// A line of shell that runs `cases` of the attempt's number, and else a clean program.
fn by_attempt(cases: &str) -> String {
    format!("echo >>count; case $(wc -l <count) in {cases} *) $SIM plain 3;; esac")
}

const LOSE: &str = "SIM_FAULT=lose-complete@1 $SIM plain 3";

#[test]
fn a_pass_after_failures_is_flaky_and_keeps_each_attempt() {
    let line = by_attempt(&format!("1) {LOSE};; 2) exit 5;;"));
    let ran = run_shell("--retries 5 --retry-delay 10ms --junit j.xml", &line).run().job_ends(0, &["flaky"]);
    let ran =
        ran.says("retry 1 of 5 in 10ms").says("retry 2 of 5 in 20ms").says("flaky: passed on attempt 3");
    let job = ran.job();
    let rows: Vec<_> =
        job.attempts.iter().map(|it| (it.verdict, it.exit_status, it.folder.as_deref())).collect();
    let expected = [
        (Verdict::Fail, 0, Some("attempt-1")),
        (Verdict::Fail, 5, Some("attempt-2")),
        (Verdict::Pass, 0, None),
    ];
    assert_eq!((job.flaky, job.totals.completed, &rows[..]), (true, 3, &expected[..]));
    assert_eq!(ran.job_in("out/attempt-1").broken_rules(), [rules::DISPATCH_UNFINISHED]);
    assert_eq!(rocprof_guard::job::report_paths(&ran.path("out/attempt-1")).unwrap().len(), 1);
    assert_eq!(ran.read("j.xml").matches("<flakyFailure").count(), 2);
}

#[test]
fn retries_are_n_more_attempts_and_none_follows_a_pass() {
    let failing =
        run_shell("--retries 2 --retry-delay 0", "$SIM exit-3 1").run().job_ends(3, &["command-failed"]);
    assert_eq!((failing.job().attempts.len(), failing.job().flaky), (3, false));
    let passing = run_shell("--retries 2", "$SIM plain 1").run().job_ends(0, &[]);
    assert_eq!((passing.job().attempts.len(), passing.job().flaky), (1, false));
}

#[test]
fn flaky_can_be_made_an_error() {
    let run = run_shell("--retries 1 --retry-delay 0", &by_attempt("1) exit 1;;"));
    run.rules("[severity]\nflaky = 'error'").run().job_ends(86, &["flaky"]);
}

#[test]
fn an_attempt_without_evidence_does_not_inherit_any() {
    let line = by_attempt("1) $SIM exit-3 1;; 2) true;;");
    run_shell("--retries 1 --retry-delay 0", &line).run().job_ends(87, &["not-loaded"]);
    let repeated = run_shell("--repeat 2", &by_attempt("2) true;;")).run().job_ends(87, &["not-loaded"]);
    assert_eq!(repeated.job().totals.completed, 3);
}

#[test]
fn what_an_attempt_leaves_running_is_ended_before_the_next() {
    let line = by_attempt("1) sleep 100 & echo $! >pid; exit 1;;");
    let ran = run_shell("--retries 1 --retry-delay 0", &line).run().job_ends(0, &["flaky"]);
    assert!(!is_alive(&ran.path("pid")));
}

#[test]
fn repeat_gives_failure_rates_by_rule_and_keeps_the_failures() {
    let line = by_attempt(&format!("2|7) {LOSE};; 4) SIM_FAULT=double-complete@1 $SIM plain 3;;"));
    let ran =
        run_shell("--repeat 8", &line).run().job_ends(86, &["dispatch-duplicate", "dispatch-unfinished"]);
    let job = ran.job();
    let rates: Vec<_> =
        job.failure_rates.iter().map(|it| (it.rule, it.attempts, it.rate, it.first_attempt)).collect();
    assert_eq!(
        rates,
        [(rules::DISPATCH_UNFINISHED.id, 2, 0.25, 2), (rules::DISPATCH_DUPLICATE.id, 1, 0.125, 4)]
    );
    assert_eq!(job.totals.enqueued, 24);
    let kept: Vec<u32> = (1..=8).filter(|n| ran.path(&format!("out/attempt-{n}")).exists()).collect();
    assert_eq!(kept, [2, 4, 7]);
    ran.says("dispatch-unfinished         2   25.00%         2").says("5 of 8 attempts passed");
}

#[test]
fn past_100_failures_only_a_new_rule_is_kept() {
    let line = "echo >>count; if test $(wc -l <count) = 102; then exit 1; fi";
    let job = run_shell("--repeat 104", line).run().job_ends(1, &["command-failed", "not-loaded"]).job();
    let kept: Vec<u64> = job.attempts.iter().filter(|it| it.folder.is_some()).map(|it| it.number).collect();
    assert_eq!(kept, (1..=100).chain([102]).collect::<Vec<_>>());
    assert_eq!(job.failure_rates[0].attempts, 104);
}

#[test]
fn a_stress_run_keeps_the_commands_status_and_can_stop_at_it() {
    let line = by_attempt("3) $SIM exit-3 1;;");
    assert_eq!(run_shell("--repeat 4", &line).run().job_ends(3, &["command-failed"]).job().attempts.len(), 4);
    assert_eq!(run_shell("--for 1h --fail-fast", &line).run().exits(3).job().attempts.len(), 3);
}

#[test]
fn for_repeats_until_the_time_or_the_count_is_up() {
    let ran = run_shell("--for 300ms", "$SIM plain 2").run().job_ends(0, &[]);
    assert_eq!(ran.job().totals.completed, 2 * ran.job().attempts.len() as u64);
    assert_eq!(ran.stderr.lines().count(), 1, "{ran}");
    assert_eq!(run_shell("--for 1h --repeat 3", "$SIM plain 2").run().exits(0).job().attempts.len(), 3);
}

#[test]
fn an_interrupted_stress_run_counts_only_whole_attempts_and_is_no_pass() {
    let line = by_attempt("3) exec $SIM script 'launch; sync; print third; read';;");
    let mut running = run_shell("--repeat 100", &line).spawn();
    running.wait_for("third");
    running.signal(libc::SIGTERM);
    running.wait_for("stopped by SIGTERM after 2 whole attempts");
    let job = running.wait().job_ends(143, &["incomplete"]).job();
    assert_eq!((job.attempts.len(), job.failure_rates.len()), (2, 0));
}

#[test]
fn an_interrupt_ends_the_wait_for_a_retry() {
    let mut running = run_shell("--retries 3 --retry-delay 1h", "$SIM exit-3 1").spawn();
    running.wait_for("retry 1 of 3");
    running.signal(libc::SIGINT);
    assert_eq!(running.wait().job_ends(3, &["command-failed"]).job().attempts.len(), 1);
}

#[test]
fn the_page_of_a_stress_run_shows_the_attempt_that_hung() {
    let attempt = by_attempt("2) SIM_FAULT=hang@2 $SIM plain 3;;");
    let line = "$GUARD run -o out --repeat 3 --hang-timeout 500ms -- sh -c \"$ATTEMPT\" || $GUARD report out";
    let page = shell(line).env("ATTEMPT", attempt).run().exits(0).read("out/report.html");
    for part in [r#"id="verdict">fail<"#, r#"id="attempts""#, "Nothing completed for"] {
        assert!(page.contains(part), "{part}: {page}");
    }
}
