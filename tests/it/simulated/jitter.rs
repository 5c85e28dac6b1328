//! `--jitter`: it fails a program that lacks a wait, and harms no other.

use std::ffi::OsStr;

use crate::support::{Program, Run, compile};

const SOURCE: &str = r#"
#include <hip/hip_runtime.h>
#include <atomic>
#include <cstring>
#include <unistd.h>
__global__ void add(int* x) {}
static std::atomic<bool> released;
int main(int, char** words) {
    int *x, *y, *host;
    hipStream_t a, b;
    hipMalloc(&x, 4), hipMalloc(&y, 4), hipHostMalloc(&host, 4, 0);
    hipStreamCreate(&a), hipStreamCreateWithFlags(&b, hipStreamNonBlocking);
    hipMemset(x, 1, 4), hipDeviceSynchronize();
    for (int round = 0; round < 12; round++) {
        if (!strcmp(words[1], "capture")) {
            hipGraph_t graph;
            hipStreamBeginCapture(a, hipStreamCaptureModeGlobal);
            hipLaunchKernelGGL(add, 1, 1, 0, a, x);
            if (hipStreamEndCapture(a, &graph) != hipSuccess) return 2;
            // An update fails if a delay has changed the graph's shape.
            static hipGraphExec_t exec;
            hipGraphNode_t node;
            hipGraphExecUpdateResult result;
            if (round == 0) hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0);
            if (hipGraphExecUpdate(exec, graph, &node, &result) != hipSuccess) return 3;
            hipGraphDestroy(graph);
            hipLaunchKernelGGL(add, 1, 1, 0, a, x);
        } else if (!strcmp(words[1], "blocked")) {
            released = false;
            hipLaunchHostFunc(a, [](void*) { while (!released) usleep(100); }, nullptr);
            hipMemsetAsync(y, 0, 4, b), hipStreamSynchronize(b);
            released = true;
            hipStreamSynchronize(a);
        } else {
            *host = 0, hipMemcpyAsync(host, x, 4, hipMemcpyDeviceToHost, a);
            if (!strcmp(words[1], "waits")) hipStreamSynchronize(a); else usleep(3000);
            const bool has_arrived = *static_cast<volatile int*>(host);
            hipStreamSynchronize(a);
            if (!has_arrived) return 1;
        }
    }
    hipDeviceSynchronize();
    return hipGetLastError();
}"#;

fn run(program: &Program, flags: &[&str], scene: &str) -> Run {
    let command = [OsStr::new("--"), program.as_ref(), OsStr::new(scene)];
    Run::command(["run"].iter().chain(flags).map(OsStr::new).chain(command))
}

#[test]
fn it_fails_a_host_that_reads_too_early_and_no_correct_program() {
    let program = compile("app.hip", SOURCE, &["-w"]);
    let ran = run(&program, &["--jitter-seed", "7", "--repeat=2"], "reads early").run().exits(1);
    for seed in [7, 8] {
        let command = format!("run --jitter-seed {seed} -- {} 'reads early'\n", program.path.display());
        assert!(ran.stderr.contains(&command), "{ran}");
    }
    for scene in ["waits", "capture", "blocked"] {
        run(&program, &["--jitter-seed", "7"], scene).run().exits(0);
    }
}

#[test]
fn its_delays_are_no_hang_and_break_no_contract() {
    let rules = "jitter = true\nhang_timeout = '500ms'\n\
                 [[contract]]\nregion = 'step'\nforbid = ['host-sync']\nlaunches = { add = 1 }";
    // The delays before these copies add up to more than the timeout, with the kernel in flight behind them.
    let script = "range step { repeat 600 { copy device pinned 64 via=hipMemcpyAsync }; launch add }; sync";
    Run::script(script).rules(rules).run().passes();
}
