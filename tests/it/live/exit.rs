//! The ways in which a process ends.

use rocprof_guard::report::{Ending, Verdict};

use super::{stored_report, supervised};
use crate::support::{Run, compile};

#[test]
fn a_failure_replaces_only_a_status_of_zero_and_keeps_stdout() {
    for (own, status) in [(0, 86), (3, 3)] {
        let script = format!("launch add 2; print kept buffered=1; exit {own}");
        let ran = Run::script(&script).fault("lose-complete@1").run().exits(status);
        assert_eq!((ran.stdout.trim(), ran.report().verdict), ("kept", Verdict::Fail));
    }
}

#[test]
fn a_finding_is_printed_when_it_is_found_and_only_then() {
    let mut running = Run::script("launch add 2; sync; read").fault("double-complete@1").spawn();
    running.wait_for("error[dispatch-duplicate]");
    let ran = running.wait().fails(&["dispatch-duplicate"]);
    assert_eq!(ran.stderr.matches("error[").count(), 1, "{ran}");
}

#[test]
fn underscore_exit_waits_for_trailing_completions_and_gives_the_verdict() {
    let run = || Run::scene("quick-exit 5").env("SIM_TRAIL_MS", "10");
    let report = run().run().passes().report();
    assert_eq!((report.ending, report.totals.completed), (Ending::Exited, 5));
    run().fault("double-enqueue@2").run().fails(&["dispatch-duplicate"]);
}

#[test]
fn work_still_in_flight_at_underscore_exit_is_inconclusive() {
    let ran = Run::script("launch add 2; _exit 0").fault("hang@2").run().exits(87);
    assert_eq!(ran.report().in_flight[0].dispatch_id, 2);
}

const LEAVES: &str = r#"
    #include <dlfcn.h>
    #include <hip/hip_runtime.h>
    #include <signal.h>
    #include <stdlib.h>
    #include <string.h>
    #include <unistd.h>
    static void leave(int signal) { (void)signal; _Exit(0); }
    static void say(void) { (void)!write(1, "handler", 7); }
    int main(int count, char **words) {
        int status = atoi(words[2]);
        at_quick_exit(say);
        signal(SIGTERM, leave);
        sim_launch("kernel");
        if (!strcmp(words[1], "quick_exit")) quick_exit(status);
        if (!strcmp(words[1], "_exit")) _exit(status);
        if (!strcmp(words[1], "signal")) raise(SIGTERM);
        ((void (*)(int))dlsym(count > 3 ? dlopen(words[3], RTLD_NOW) : dlopen("libc.so.6", RTLD_NOW), words[1] + 1))(status);
    }"#;

#[test]
fn no_abrupt_exit_hides_a_failure_however_it_is_bound() {
    let late = "#include <unistd.h>\nvoid leave(int status) { _exit(status); }";
    let late = compile("late.c", late, &["-shared", "-fPIC"]);
    let late = format!("&leave 0 {}", late.path.display());
    for flags in [&["-Wl,-z,lazy"][..], &["-Wl,-z,now,-z,relro", "-fno-plt"], &["-no-pie", "-fno-pic"]] {
        let program = compile("leaves.c", LEAVES, flags);
        for way in ["quick_exit 0", "_exit 0", "signal 0", "&_exit 0", "&_Exit 0", &late] {
            let run = || Run::guarded(&program).args(way.split(' '));
            run().run().passes();
            let ran = run().rules("[[contract]]\nmax_launches = 0").run().fails(&["contract-launches"]);
            assert_eq!(ran.stdout, if way.starts_with("quick") { "handler" } else { "" });
        }
        for way in ["quick_exit", "_exit"] {
            Run::guarded(&program).args([way, "3"]).rules("[[contract]]\nmax_launches = 0").run().exits(3);
        }
    }
}

#[test]
fn an_exit_in_a_library_that_exports_nothing_hides_no_failure() {
    let source = "#include <signal.h>\n#include <unistd.h>\n\
        static void leave(int number) { _exit(number == 0); }\n\
        __attribute__((constructor)) static void start(void) { signal(SIGUSR1, leave); }";
    let library = compile("quiet.c", source, &["-shared", "-fPIC", "-Wl,-z,now"]);
    let source = "#include <hip/hip_runtime.h>\n#include <signal.h>\n\
        int main(void) { sim_launch(\"kernel\"); raise(SIGUSR1); return 5; }";
    let program = compile("raises.c", source, &[]);
    let run = Run::guarded(&program).env("LD_PRELOAD", &library.path).rules("[[contract]]\nmax_launches = 0");
    run.run().fails(&["contract-launches"]);
}

#[test]
fn a_verdict_survives_a_crash_in_the_runtimes_shutdown() {
    for fault in ["crash-before-finalize", "crash-after-finalize"] {
        let report = Run::scene("no-wait 5").fault(fault).run().exits(139).report();
        assert_eq!((report.verdict, report.totals.completed), (Verdict::Pass, 5));
    }
}

#[test]
fn a_supervised_process_keeps_its_status_and_prints_no_summary() {
    let ran = supervised(Run::scene("plain 3")).fault("lose-complete@1").run().exits(0);
    assert_eq!((ran.report().verdict, ran.stderr.as_str()), (Verdict::Fail, ""));
}

#[test]
fn a_killed_supervised_process_leaves_its_work_in_flight_and_no_pass() {
    let mut running = supervised(Run::script("launch add 3; read")).fault("hang@3").spawn();
    running.wait_until("a fresh report", |running| {
        stored_report(running)
            .is_some_and(|report| (report.totals.enqueued, report.totals.completed) == (3, 2))
    });
    let report = running.kill().report();
    assert_eq!((report.ending, report.verdict), (Ending::Running, Verdict::Inconclusive));
    assert_eq!(report.in_flight[0].dispatch_id, 3);
}

#[test]
fn a_fault_is_stored_before_its_handler_returns() {
    let report = Run::script("launch add 2; sync").fault("memory-fault@2").run().report();
    assert_eq!((report.verdict, report.findings[0].rule.as_str()), (Verdict::Fail, "gpu-fault"));
}

#[test]
fn the_hang_signal_reaches_the_program_before_it_is_ended() {
    let source = r#"
        #include <hip/hip_runtime.h>
        #include <signal.h>
        #include <stdio.h>
        #include <unistd.h>
        static void dump(int signal) { (void)signal; (void)!write(1, "waves\n", 6); }
        int main(void) {
            signal(SIGQUIT, dump);
            puts("buffered");
            sim_launch("kernel");
            return hipDeviceSynchronize();
        }"#;
    let program = compile("hangs.c", source, &[]);
    let run = Run::guarded(&program).rules("hang_timeout = '100ms'\nhang_signal = 'QUIT'").fault("hang@1");
    assert_eq!(run.run().fails(&["hang"]).stdout, "buffered\nwaves\n");
}
