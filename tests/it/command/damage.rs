//! SIGKILL at any moment, a full disk and a read-only folder.

use std::thread;
use std::time::{Duration, Instant};

use rocprof_guard::job::{self, Summary};
use rocprof_guard::report::{Ending, Verdict};

use super::{command, shell, with_simulator};
use crate::support::{self, Ran, Run};

const LAUNCHES: u64 = 300;
const MOMENTS: u64 = 200;
const THREADS: u64 = 4;

#[test]
fn sigkill_at_200_moments_never_leaves_a_torn_report_or_a_pass() {
    let share = |first: u64| {
        let start = Instant::now();
        kill_worker(Duration::from_secs(100), "").job_ends(0, &[]);
        let lifetime = start.elapsed();
        (first..MOMENTS).step_by(THREADS as usize).filter(|&seed| kill_once(seed, lifetime)).count()
    };
    let cut_short: usize = thread::scope(|scope| {
        let threads: Vec<_> = (0..THREADS).map(|first| scope.spawn(move || share(first))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).sum()
    });
    println!("{cut_short} of {MOMENTS} kills fell between the first report and the final one");
    assert!(cut_short > 0);
}

/// A program that ends shows the final report being written; one that does not is sure to be killed.
/// Returns whether the kill left a snapshot.
fn kill_once(seed: u64, lifetime: Duration) -> bool {
    let mut random = fastrand::Rng::with_seed(seed);
    let moment = lifetime.mul_f64(random.f64() * 1.2).max(Duration::from_micros(1));
    let is_endless = random.bool();
    let tail = if is_endless { "repeat 1000000 { launch add 10; sync; sleep 1 }" } else { "" };
    let ran = if random.u32(..4) == 0 { kill_all(moment, tail) } else { kill_worker(moment, tail) };

    let folder = job::read_folder(&ran.path("out")).unwrap_or_default();
    assert_eq!(folder.problems, [], "seed {seed}{ran}");
    for report in folder.reports.iter().filter(|report| report.verdict == Verdict::Pass) {
        assert!(!is_endless && report.totals.completed == LAUNCHES, "seed {seed}: a pass, cut short{ran}");
    }
    let summary = ran.path("out/summary.json").exists().then(|| ran.job());
    let has_passed = summary.as_ref().is_some_and(|it: &Summary| it.verdict == Verdict::Pass);
    assert!(has_passed || ran.status != 0, "seed {seed}{ran}");
    let is_earned = |it: &Summary| it.totals.completed == LAUNCHES && it.attempts[0].exit_status == 0;
    assert!(!has_passed || !is_endless && summary.as_ref().is_some_and(is_earned), "seed {seed}{ran}");
    folder.reports.iter().any(|report| report.ending == Ending::Running)
}

fn worker(run: Run, tail: &str) -> Run {
    run.arg(support::simulator()).arg("script").arg(format!("launch add {LAUNCHES}; sync; {tail}"))
}

fn kill_worker(moment: Duration, tail: &str) -> Ran {
    let seconds = moment.as_secs_f64();
    worker(command(&format!("run --output out -- timeout --foreground -s KILL {seconds:.6}")), tail).run()
}

fn kill_all(moment: Duration, tail: &str) -> Ran {
    let running = worker(command("run --output out --"), tail).spawn();
    thread::sleep(moment);
    running.kill()
}

/// Runs a line of shell with a small file system of its own at `disk`. Root ignores permissions, so only a
/// mount is sure to refuse it.
fn on_own_disk(line: &str) -> Option<Ran> {
    let mount = "mkdir disk; mount -t tmpfs -o size=64k tmpfs disk";
    if shell(&format!("unshare -rm sh -ec '{mount}'")).run().status != 0 {
        support::skip("this user cannot mount a file system in a namespace of its own");
        return None;
    }
    Some(with_simulator(Run::bare("unshare")).args(["-rm", "sh", "-ec", &format!("{mount}; {line}")]).run())
}

const FILL: &str = "cat /dev/zero >disk/filler 2>/dev/null || true";
const PROGRAM: &str = "$SIM script 'launch add 3; sync; print done'";

#[test]
fn a_full_or_read_only_disk_costs_a_line_and_not_the_verdict() {
    for harm in [FILL, "mkdir disk/out; mount -o remount,ro disk"] {
        let supervised = format!("{harm}; $GUARD run --output disk/out --junit disk/j.xml -- {PROGRAM}");
        let alone = format!(
            "{harm}; ROCP_TOOL_LIBRARIES=$($GUARD --print-library) ROCPROF_GUARD_OUTPUT=disk/out {PROGRAM}"
        );
        for line in [supervised, alone] {
            let Some(ran) = on_own_disk(&line) else { return };
            assert_eq!(ran.exits(0).says("cannot write").says("pass: 3 dispatches").stdout, "done\n");
        }
    }
}

#[test]
fn a_disk_that_fills_during_the_run_harms_neither_the_program_nor_the_verdict() {
    for (fault, status) in [("", 0), ("lose-complete@1", 86)] {
        let job = format!("$SIM plain 1; {FILL}; SIM_FAULT={fault} {PROGRAM}; echo status \\$?");
        let Some(ran) = on_own_disk(&format!("$GUARD run --output disk/out -- sh -c \"{job}\"")) else {
            return;
        };
        assert_eq!(ran.exits(status).says("No space left").stdout, "done\nstatus 0\n");
    }
}

#[test]
fn an_output_that_cannot_be_made_still_gives_the_verdict() {
    let run = |fault| {
        shell(&format!("$GUARD run --output file/out -- {PROGRAM}")).file("file", "mine").fault(fault)
    };
    assert_eq!(run("").run().exits(0).says("no report will be kept").read("file"), "mine");
    run("lose-complete@2").run().exits(86).says("dispatch-unfinished");
}

#[test]
fn an_earlier_pass_that_cannot_be_replaced_is_withdrawn_or_named() {
    // Withdrawing the JUnit file frees its room, so this run's own may stand there in the end.
    const LEFT: &str = "find disk -maxdepth 2 -type f ! -exec grep -q not-loaded {} ';' -print";
    let job = "$GUARD run --output disk/out --junit disk/j.xml --";
    let after = |harm: &str| on_own_disk(&format!("{job} $SIM plain 1; {harm}; {job} true || {LEFT}"));
    // A file in its place stands for a disk with no room for that folder.
    let Some(full) = after(&format!("touch disk/out/earlier-runs; {FILL}")) else { return };
    let is_result = |line: &str| line.ends_with(".json") || line.ends_with(".xml");
    assert!(full.stdout.contains("summary.json.earlier") && !full.stdout.lines().any(is_result), "{full}");
    let read_only = after("mount -o remount,ro disk").unwrap();
    read_only.says("summary.json is from an earlier run").says("j.xml is from an earlier run");
}
