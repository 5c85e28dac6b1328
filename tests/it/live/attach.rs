//! Attaching, through the simulator's attach library.

use rocprof_guard::report::{Ending, Report, Verdict, store};

use crate::support::{Program, Run, Running, compile, library, simulator};

const ATTACHER: &str = r#"
    #include <stdio.h>
    #include <stdlib.h>
    int rocattach_attach(int), rocattach_detach(int);
    int main(int count, char **words) {
        if (count != 2 || rocattach_attach(atoi(words[1]))) return 1;
        puts("attached");
        fflush(stdout);
        getchar();
        return rocattach_detach(atoi(words[1]));
    }"#;

fn attacher(program: &Program, target: &Running, rules: &str) -> Run {
    let run = Run::bare(program).arg(target.pid().to_string()).env("ROCPROF_ATTACH_TOOL_LIBRARY", library());
    let (output, file) = (run.path("out"), run.path("guard.toml"));
    let run = run.file("guard.toml", format!("supervised = true\n{rules}"));
    run.env("ROCPROF_GUARD_OUTPUT", output).env("ROCPROF_GUARD_RULES", file)
}

fn watch_until_busy(run: Run) -> (Report, Vec<String>) {
    let mut running = run.spawn();
    running
        .wait_until("work", |running| super::stored_report(running).is_some_and(|r| r.totals.completed > 20));
    let ran = running.wait().exits(0);
    let names = ran.outputs(".csv").into_iter().map(|path| path.to_string_lossy().into_owned());
    (store::read_report(&ran.outputs(store::SUFFIX)[0]).unwrap(), names.collect())
}

#[test]
fn each_attach_has_its_own_settings_and_report_and_the_target_is_unharmed() {
    let program = compile("attacher.c", ATTACHER, &["-lrocprofiler-sdk-rocattach"]);
    let mut target = Run::bare(simulator()).args(["attach-target", "0"]).env("ROCP_TOOL_ATTACH", "1").spawn();
    target.wait_for("ready");

    attacher(&program, &target, "no_such_key = 1").run();
    target.wait_for("not attaching");

    let strict = "halt_on_error = true\n[[contract]]\nnever_kernels = ['simple_kernel']";
    let (report, exports) = watch_until_busy(attacher(&program, &target, strict));
    assert_eq!((report.verdict, report.ending, exports.len()), (Verdict::Fail, Ending::Detached, 0));

    let (report, exports) = watch_until_busy(attacher(&program, &target, "export = ['csv']"));
    assert_eq!((report.verdict, &report.findings[..]), (Verdict::Pass, &[][..]));
    for table in ["kernel_trace", "memory_copy_trace", "hsa_api_trace", "agent_info"] {
        assert!(exports.iter().any(|name| name.contains(table)), "{table} in {exports:?}");
    }
    target.wait().exits(0);
}
