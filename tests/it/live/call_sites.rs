//! Call sites, and stopping at one.

use std::process::Command;

use crate::support::{Program, Run, compile, library, skip};

fn program() -> Program {
    let source = r#"
        #include <hip/hip_runtime.h>
        #include <pthread.h>
        #include <rocprofiler-sdk-roctx/roctx.h>
        #include <stdio.h>
        namespace model {
        void first_wait() { hipDeviceSynchronize(); }
        void second_wait() { sim_launch("gemm"), hipDeviceSynchronize(); }
        void fallback() { sim_launch("naive_conv"); }
        void *backward(void *) {
            pthread_setname_np(pthread_self(), "pt_autograd_0");
            void *scratch;
            hipMalloc(&scratch, 64);
            return nullptr;
        }
        }
        int main() {
            for (int step = 0; step < 3000; step++) {
                roctxRangePushA("step");
                sim_launch("gemm");
                model::first_wait();
                if (step == 2999) {
                    model::second_wait();
                    model::fallback();
                    pthread_t thread;
                    pthread_create(&thread, nullptr, model::backward, nullptr);
                    pthread_join(thread, nullptr);
                }
                roctxRangePop();
            }
            puts("finished");
        }"#;
    compile("model.cpp", source, &["-Wno-unused-result"])
}

#[test]
fn a_site_starts_at_the_programs_own_frame_however_late_the_violation_comes() {
    let program = program();
    for (clause, function) in [
        ("at_most = { host-sync = 1 }", "model::second_wait"),
        ("forbid = ['host-sync']\nwarmup = 2999", "model::first_wait"),
        ("forbid = ['allocation']", "model::backward"),
        ("never_kernels = ['naive']", "model::fallback"),
    ] {
        let ran =
            Run::guarded(&program).rules(&format!("[[contract]]\nregion = 'step'\n{clause}")).run().exits(86);
        let site = &ran.report().findings[0].backtrace;
        assert!(
            site.first().is_some_and(|top| top.starts_with(function) && top.contains("model.cpp:")),
            "{ran}"
        );
    }
}

const HALT: &str = "halt_on_error = true\n[[contract]]\nregion = 'step'\nat_most = { host-sync = 1 }";

#[test]
fn a_halt_ends_the_program_at_the_call() {
    let program = program();
    assert_eq!(Run::guarded(&program).rules(HALT).run().fails(&["contract-forbidden"]).stdout, "");
    let suppressed = format!("{HALT}\n[[suppress]]\nrule = 'contract-forbidden'\nreason = 'known'");
    assert_eq!(Run::guarded(&program).rules(&suppressed).run().passes().stdout, "finished\n");
}

#[test]
fn a_debugger_lands_on_the_offending_call() {
    if Command::new("gdb").arg("--version").output().is_err() {
        return skip("gdb is not installed");
    }
    let program = program();
    let load = format!("set environment ROCP_TOOL_LIBRARIES {}", library().display());
    let gdb = Run::bare("gdb").args(["-nx", "-batch", "-ex", &load, "-ex", "run", "-ex", "backtrace"]);
    let ran = gdb.arg(&program).rules(HALT).run();
    if ran.stderr.contains("ptrace") {
        return skip("ptrace is not permitted");
    }
    assert!(ran.stdout.contains("SIGTRAP") && ran.stdout.contains("model::second_wait"), "{ran}");
}
