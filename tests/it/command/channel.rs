//! How reports reach `run`, and whose count.

use std::io::Write;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};

use rocprof_guard::job::read_folder;
use rocprof_guard::report::channel::{Address, Message, Ticket};
use rocprof_guard::report::{Ending, FORMAT, Report};

use super::{AS_NOBODY, can_change_user, open_copy_of_the_build, run_shell, shell};
use crate::support::{self, Running};

const FAILS: &str = "env SIM_FAULT=lose-complete@1 $SIM plain 3";
const UNFINISHED: &[&str] = &["dispatch-unfinished"];

#[test]
fn a_cleaned_folder_changes_no_verdict_and_gets_its_reports_back() {
    let ran =
        run_shell("", &format!("{FAILS}; sleep 0.1; rm -r out; $SIM plain 2")).run().job_ends(86, UNFINISHED);
    assert_eq!(ran.reports().len(), 2);
    run_shell("", "$SIM plain 3; $SIM plain 2; rm -rf out").run().job_ends(0, &[]).says("5 dispatches");
}

#[test]
fn the_report_is_in_the_folder_when_its_process_has_ended_though_run_is_slow() {
    let slow_run = "kill -STOP $PPID; (sleep 0.3; kill -CONT $PPID) &";
    let ran =
        run_shell("", &format!("{slow_run} $SIM plain 3; cp -r out early; wait")).run().job_ends(0, &[]);
    assert_eq!(read_folder(&ran.path("early")).unwrap().reports, ran.reports());
}

#[test]
fn a_job_that_removes_the_guards_own_files_is_no_pass() {
    run_shell("", "$SIM plain 1; rm -r cache")
        .run()
        .job_ends(87, &["incomplete"])
        .says("shim.so was removed");
}

#[test]
fn a_child_under_another_user_counts_though_it_can_write_nothing() {
    if !can_change_user() {
        return;
    }
    let build = open_copy_of_the_build();
    let job = |fault: &str| {
        let child = format!("SIM_FAULT={fault} {AS_NOBODY} $BUILD/rocm/bin/rocprof-sim plain 3");
        let line = format!(
            "umask 77; ROCM_PATH=$BUILD/rocm $BUILD/rocprof-guard run -o out -- sh -c '$SIM plain 1; {child}; true'"
        );
        shell(&line).env("BUILD", build.path(""))
    };
    assert_eq!(job("").run().job_ends(0, &[]).says("4 dispatches").stderr.lines().count(), 1);
    job("lose-complete@1").run().job_ends(86, UNFINISHED);
}

#[test]
fn a_process_that_cannot_read_the_rules_is_no_pass_though_its_status_is_ignored() {
    let run = run_shell("", "$SIM plain 1; rm guard.toml; $SIM plain 1; true").rules("");
    run.run().job_ends(87, &["bad-input"]).says("cannot read the rules file");
}

#[test]
fn a_nested_run_counts_by_its_verdict() {
    let nested = |inner: &str| run_shell("", &format!("$SIM plain 2; $GUARD run {inner}; true")).run();
    nested("-- $SIM plain 7").job_ends(0, &[]).says("9 dispatches");
    nested("-- $SIM idle 1").job_ends(0, &[]);
    let with_folder = nested("--set output=inner -- $SIM plain 7").job_ends(0, &[]);
    assert_eq!(with_folder.job_in("inner").totals.completed, 7);
    nested("-- true").job_ends(87, &["not-loaded"]);
    let failed = nested(&format!("-- {FAILS}")).job_ends(86, UNFINISHED);
    assert_eq!(failed.stderr.matches("error[dispatch-unfinished]").count(), 1, "{failed}");
    nested("-- sh -c 'kill -9 $PPID'").job_ends(87, &["incomplete"]);
    let flaky =
        format!("--retries 1 --retry-delay 0 -- sh -c 'if mkdir once; then {FAILS}; else $SIM plain 1; fi'");
    nested(&flaky).job_ends(0, &["flaky"]);
    shell(&format!("$GUARD run -o out -- $GUARD run -- {FAILS}")).run().job_ends(86, UNFINISHED);
}

#[test]
fn a_process_that_outlives_its_own_run_reports_to_the_one_around_it() {
    let inner = "$GUARD run -- sh -c '$SIM plain 1; echo $ROCPROF_GUARD_SUPERVISED >ticket'";
    let line = format!("{inner}; ROCPROF_GUARD_SUPERVISED=$(cat ticket) {FAILS}");
    run_shell("", &line).run().job_ends(86, UNFINISHED);
}

/// A job that waits for a line of input, and its ticket.
fn waiting_job() -> (Running, Ticket) {
    let mut running = run_shell("", "echo $ROCPROF_GUARD_SUPERVISED; echo ready; read line; true").spawn();
    running.wait_for("ready");
    let ticket = Ticket::parse(running.stdout().lines().next().unwrap()).unwrap();
    (running, ticket)
}

fn connect(address: &Address) -> UnixStream {
    UnixStream::connect_addr(&SocketAddr::from_abstract_name(address.socket_name()).unwrap()).unwrap()
}

fn passing_report() -> Report {
    Report { format: FORMAT, ending: Ending::Finalized, did_work: true, ..Report::default() }
}

#[test]
fn a_process_that_is_no_part_of_the_job_gives_it_no_evidence() {
    let (running, ticket) = waiting_job();
    let wrong = Address { secret: "0".repeat(32), ..ticket.address.clone() };
    Ticket { address: wrong, ..ticket }.send(&Message::new(&passing_report(), &[]));
    let alone = "ROCP_TOOL_LIBRARIES=$LIBRARY ROCPROF_GUARD_OUTPUT=$OUT";
    let line =
        format!("{alone} $SIM plain 1; {alone} ROCPROF_GUARD_SUPERVISED=earlier.job:$OUT $SIM plain 1");
    shell(&line).env("LIBRARY", support::library()).env("OUT", running.path("out")).run().exits(0);
    let ran = running.wait().job_ends(87, &["not-loaded"]).says("left out 1 report");
    assert_eq!(ran.reports().len(), 2);
}

#[test]
fn silent_connections_hold_up_nobody_and_half_a_report_is_no_pass() {
    let (running, ticket) = waiting_job();
    let _silent: Vec<_> = (0..200).map(|_| connect(&ticket.address)).collect();
    assert!(ticket.send(&Message::new(&passing_report(), &[])).is_some());
    running.wait().job_ends(0, &[]);

    let (running, ticket) = waiting_job();
    assert!(ticket.send(&Message::new(&passing_report(), &[])).is_some());
    write!(connect(&ticket.address), "{} pid 7 at 1\n{{\"report\":", ticket.address.secret).unwrap();
    running.wait().job_ends(87, &["incomplete"]).says("report of pid 7 was cut short");
}

/// A network namespace of its own stands for another machine.
#[test]
fn a_process_that_cannot_reach_run_reports_through_the_folder() {
    if shell("unshare -rn true").run().status != 0 {
        return support::skip("this user cannot make a network namespace");
    }
    let ranks = "export WORLD_SIZE=2; RANK=0 $SIM plain 3; export RANK=1";
    run_shell("", &format!("{ranks}; unshare -rn $SIM plain 3")).run().job_ends(0, &[]).says("2 processes");
    let failed = run_shell("", &format!("{ranks}; unshare -rn {FAILS}; echo $?")).run();
    assert_eq!(failed.job_ends(86, UNFINISHED).stdout, "0\n");

    let found_early = run_shell("", "SIM_FAULT=corrupt-queue@1 unshare -rn $SIM plain 1").run().exits(86);
    assert_eq!(found_early.stderr.matches("error[dispatch-invalid]").count(), 1, "{found_early}");

    let removed = format!("$SIM plain 1; unshare -rn {FAILS}; rm -r out");
    run_shell("", &removed).run().job_ends(87, &["incomplete"]).says("was removed before it was read");
    let unwritable = format!("$SIM plain 1; rm -r out; touch out; unshare -rn {FAILS}");
    run_shell("", &unwritable).run().exits(86).says("error[dispatch-unfinished]");
}
