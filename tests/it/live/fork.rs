//! Forked children.

use rocprof_guard::report::Verdict;

use super::supervised;
use crate::support::{Run, compile};

#[test]
fn a_child_with_no_gpu_work_is_inert_and_does_not_crash_in_the_sdk() {
    let script = "range step { launch add 2; sync; fork { range inner { print child buffered=1 } } }";
    let ran = supervised(Run::script(script)).run().passes();
    assert_eq!((ran.stdout.trim(), ran.stderr.as_str(), ran.report().process.pid), ("child", "", ran.pid));
}

#[test]
fn a_child_does_not_take_its_parents_verdict() {
    // The simulator exits 71 if the child fails.
    Run::script("launch add 2; sync; fork { print child }")
        .fault("double-enqueue@1")
        .run()
        .fails(&["dispatch-duplicate"]);
}

#[test]
fn a_child_that_launches_gets_a_guard_and_a_report_of_its_own() {
    let ran = Run::script("range step { launch add 2; sync; fork { launch add 5; sync } }").run().exits(0);
    let mut reports: Vec<_> = ran
        .reports()
        .iter()
        .map(|r| (r.process.pid == ran.pid, r.verdict, r.findings.len(), r.totals.completed))
        .collect();
    reports.sort_unstable();
    assert_eq!(reports, [(false, Verdict::Pass, 0, 5), (true, Verdict::Pass, 0, 2)], "{ran}");
}

#[test]
fn forks_under_load_harm_neither_side() {
    let script = "launch add; spawn busy { repeat 3000 { range 'step %' { launch add; malloc; free } } }
                  repeat 40 { fork { range child { print child } } }; join; sync";
    let ran = supervised(Run::script(script)).run().passes();
    assert_eq!((ran.stdout.lines().count(), ran.report().totals.completed), (40, 3001));
}

#[test]
fn a_child_of_vfork_leaves_its_parents_guard_alone() {
    let source = r#"
        #include <hip/hip_runtime.h>
        #include <unistd.h>
        int main(void) {
            sim_launch("before");
            if (vfork() == 0) _exit(0);
            return sim_launch("after");
        }"#;
    let program = compile("vforks.c", source, &[]);
    assert_eq!(supervised(Run::guarded(&program)).run().passes().report().totals.completed, 2);
}

#[test]
fn a_child_runs_the_exit_handlers_and_destructors_that_it_inherited() {
    let source = r#"
        #include <hip/hip_runtime.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <sys/wait.h>
        #include <unistd.h>
        static int is_child, handled;
        static void count(void) { handled++; }
        static void first(void) { if (is_child) printf("%d handlers, ", handled); }
        __attribute__((destructor)) static void last(void) { if (is_child) printf("destructor"); }
        int main(int argc, char **words) {
            int status;
            atexit(first);
            sim_launch("kernel");
            for (int i = atoi(words[argc - 1]); i > 0; i--) atexit(count);
            if ((is_child = fork() == 0)) exit(5);
            return wait(&status) < 0 || status != 5 << 8;
        }"#;
    let program = compile("forks.c", source, &[]);
    // The C library keeps handlers in blocks of 32, and the newest may be anywhere in one.
    for count in (0..34).chain([1000]) {
        let ran = Run::guarded(&program).arg(count.to_string()).run().passes();
        assert_eq!(ran.stdout, format!("{count} handlers, destructor"));
    }
}
