//! `rocprof-guard run`.

use rocprof_guard::report::{Totals, Verdict};
use rocprof_guard::rules;

use super::rig::{alone, program, under_run};
use crate::support::{self, Run};

fn run(arguments: &str) -> Run {
    under_run("").play("scenes", arguments)
}

fn completed(count: u64) -> Totals {
    Totals { enqueued: count, completed: count, ..Totals::default() }
}

#[test]
fn a_process_that_leaves_by_underscore_exit_passes() {
    needs!(Sdk);
    let summary = run("quick-exit 50").exits(0).job_summary();
    assert_eq!((summary.verdict, summary.totals), (Verdict::Pass, completed(50)));
}

#[test]
fn a_terminated_process_keeps_its_status_and_leaves_a_report() {
    needs!(Sdk);
    let run = run("terminated").exits(143);
    assert_eq!(run.job_summary().broken_rules(), [rules::COMMAND_FAILED], "{run}");
    let verdicts: Vec<_> = run.reports().iter().map(|report| report.verdict).collect();
    assert_eq!(verdicts, [Verdict::Pass], "{run}");
}

#[test]
fn a_memory_fault_names_the_dispatches_in_flight() {
    needs!(Faults);
    // The scene sees HIP's error and leaves with 70, which the command must not mask.
    let run = run("plain 3").env("VGPU_FAULT_AT", "2").exits(70);
    let findings = run.says_all(&["GPU 0", "0x"]).job_summary().findings;
    let fault = findings.iter().find(|finding| finding.rule == rules::GPU_FAULT);
    assert!(fault.is_some_and(|fault| fault.place.in_flight.contains(&2)), "{run}");
}

#[test]
fn a_job_with_no_gpu_work_is_inconclusive() {
    needs!(Sdk);
    assert_eq!(under_run("").arg("true").exits(87).job_summary().verdict, Verdict::Inconclusive);
    assert_eq!(run("").exits(87).job_summary().broken_rules(), [rules::NO_GPU_WORK]);
}

#[test]
fn four_processes_give_one_summary() {
    needs!(Sdk);
    let script = r#"for launches in 1 2 3 4; do "$0" plain $launches & done; wait"#;
    let summary = under_run("").words("sh -c").arg(script).arg(program("scenes")).exits(0).job_summary();
    assert_eq!((summary.processes.len(), summary.totals), (4, completed(10)));
}

#[test]
fn it_works_beside_a_kernel_trace_by_rocprofv3() {
    needs!(Rocprofv3);
    let trial = under_run("").rocprofv3("--kernel-trace").play("scenes", "plain 3");
    let run = trial.env("ROCPROF_GUARD_COUNTERS", "SQ_WAVES").exits(0);
    assert_eq!(run.job_summary().totals, Totals { counted: 3, ..completed(3) });
    assert_eq!(run.rocprofv3_rows("kernel_trace"), 3);
}

#[test]
fn a_broken_contract_fails_the_job() {
    needs!(Sdk);
    let run = run("ranges 5").with_contract("region = 'step'\nforbid = ['allocation']").exits(86);
    assert_eq!(run.job_summary().broken_rules(), [rules::CONTRACT_FORBIDDEN]);
}

#[test]
fn a_timeout_reports_what_was_in_flight() {
    needs!(Faults);
    // On a loaded machine a short timeout can come before the hang does.
    let names_the_dispatch = |timeout| {
        let run =
            under_run(&format!("--timeout {timeout}")).play("scenes", "plain 3").env("VGPU_HANG_AT", "2");
        run.exits(86).says("error[timeout]").stderr.contains("dispatch 2")
    };
    assert!(["3s", "15s", "60s"].into_iter().any(names_the_dispatch));
}

#[test]
fn a_cooperative_launch_passes() {
    needs!(Sdk);
    let summary = under_run("").play("scenes-linked", "cooperative 3").exits(0).job_summary();
    assert_eq!(summary.verdict, Verdict::Pass);
}

#[test]
fn ranges_from_the_old_roctx_are_seen_under_run_and_never_pass_unseen() {
    needs!(Sdk);
    if !program("old-roctx").exists() {
        return support::skip("libroctx64 is not installed");
    }
    let step = |start: Run| start.play("old-roctx", "").with_contract("region = 'step'\nlaunches = 1");
    step(alone()).exits(87).says("libroctx64").only_finding(rules::CONTRACT_UNUSED);
    assert_eq!(step(under_run("")).exits(0).job_summary().contracts[0].judged, 1);
}
