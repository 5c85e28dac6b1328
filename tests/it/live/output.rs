//! What the guard writes, and what happens when it cannot.

use std::process::{Command, Stdio};

use super::supervised;
use crate::support::{Run, library, simulator};

#[test]
fn an_unwritable_output_costs_a_line_and_not_the_job() {
    let run = Run::scene("plain 3").file("out", "a file where the folder should be");
    let ran = run.run().exits(0).says("pass");
    assert_eq!(ran.stderr.matches("warning: no report").count(), 1, "{ran}");
}

#[test]
fn a_file_size_limit_does_not_kill_the_program() {
    let run = Run::guarded("sh").args(["-c", "ulimit -f 1; exec \"$0\" plain 3000"]).arg(simulator());
    run.env("ROCPROF_GUARD_EXPORT", "csv").run().exits(0).says("no report").says("no export");
}

#[test]
fn a_closed_stderr_does_not_kill_the_program() {
    let mut command = Command::new(simulator());
    command.args(["script", "launch add; read"]).env_clear().env("ROCP_TOOL_LIBRARIES", library());
    let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stderr.take());
    assert_eq!(child.wait().unwrap().code(), Some(0));
}

#[test]
fn exports_are_finished_even_after_a_hang() {
    let rules = "export = ['csv']\nhang_timeout = '1s'\ntrace_hip = true";
    let ran = Run::script("range step { launch add 3; query; sync }")
        .rules(rules)
        .fault("hang@3")
        .run()
        .fails(&["hang"]);
    let table = |suffix| std::fs::read_to_string(&ran.outputs(suffix)[0]).unwrap();
    assert_eq!(table("kernel_trace.csv").matches("add(").count(), 2);
    assert!(table("hip_api_trace.csv").contains("hipStreamQuery"));
}

#[test]
fn a_supervised_report_never_replaces_that_of_another_process() {
    // `exec` keeps the shell's pid.
    let script = "mkdir out; echo earlier > out/$(uname -n)-$$.guard.json; exec \"$0\" plain 3";
    let ran = supervised(Run::guarded("sh").args(["-c", script]).arg(simulator())).run().exits(0);
    let texts: Vec<_> = ran.outputs("").iter().map(|path| std::fs::read_to_string(path).unwrap()).collect();
    assert!(
        matches!(&texts[..], [own, other] if own.contains("\"pass\"") && other == "earlier\n"),
        "{texts:?}"
    );
}

#[test]
fn a_supervised_process_that_cannot_write_leaves_an_empty_report() {
    let run = Run::guarded("sh").args(["-c", "ulimit -f 0; exec \"$0\" plain 3"]).arg(simulator());
    let ran = supervised(run).run().exits(0);
    let sizes: Vec<_> =
        ran.outputs(".guard.json").iter().map(|path| path.metadata().unwrap().len()).collect();
    assert_eq!(sizes, [0]);
}
