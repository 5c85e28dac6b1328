//! The simulator has the SDK's quirks, or the guard's cures for them would pass untested.

use std::time::Duration;

use crate::support::{self, Program, Run, compile};

/// A tool that traces dispatches, prints the steps of its life, and steers around nothing.
const NAIVE_TOOL: &str = r#"
#include <abi.h>
#include <stdio.h>
#include <stdlib.h>
#define SDK(name) ({ extern __typeof__(*(sdk_##name##_fn)0) rocprofiler_##name; rocprofiler_##name; })
static void say(const char *text) { dprintf(1, "%s%s ", NAME, text); }
static void traced(sdk_record_t record, sdk_user_data_t *user, void *data) {
    if (record.operation == SDK_OP_DISPATCH_COMPLETE) say(":complete");
}
static void exiting(int status, void *data) { say(":on_exit"); }
static void finalize(void *data) { say(":finalize"); }
static int initialize(sdk_client_finalize_fn unused, void *data) {
    sdk_context_id_t context = 0;
    SDK(create_context)(&context);
    SDK(configure_callback_tracing_service)(context, SDK_KIND_KERNEL_DISPATCH, NULL, 0, traced, NULL);
    SDK(start_context)(context);
    on_exit(exiting, NULL);
    say(":initialize");
    return 0;
}
sdk_configure_result_t *rocprofiler_configure(uint32_t version, const char *text, uint32_t priority, void *id) {
    static sdk_configure_result_t result = {sizeof result, initialize, finalize, NULL};
    say("");
    return &result;
}
"#;

fn naive_tool(name: &str) -> Program {
    compile("tool.c", NAIVE_TOOL, &["-shared", &format!("-DNAME=\"{name}\"")])
}

fn script_with(tool: &Program, script: &str) -> Run {
    Run::script(script).env("ROCP_TOOL_LIBRARIES", tool)
}

#[test]
fn tools_are_found_and_ended_in_the_sdks_order() {
    let (first, second) = (naive_tool("a"), naive_tool("b"));
    let listing = |end| {
        let list = format!("{}:{}{end}", first.path.display(), second.path.display());
        Run::scene("idle").env("ROCP_TOOL_LIBRARIES", list)
    };
    let both = "a b a:initialize b:initialize a:finalize b:finalize b:on_exit a:on_exit ";
    assert_eq!(listing(":").run().stdout, both);
    assert_eq!(listing("").run().stdout, "a a:initialize a:finalize a:on_exit ");
    assert_eq!(listing("").env("LD_PRELOAD", &second).run().stdout, both);
    Run::scene("idle").env("ROCP_TOOL_LIBRARIES", "libmissing.so").run().exits(134);
}

#[test]
fn a_naive_tool_meets_the_sdks_traps() {
    let tool = naive_tool("a");
    script_with(&tool, "launch; fork { exit 0 }").run().exits(71);
    script_with(&tool, "launch; fork { _exit 0 }").run().exits(0);
    Run::bare(support::simulator()).arg("fork").run().exits(0);

    let trailing = script_with(&tool, "launch; sync; _exit 0").env("SIM_TRAIL_MS", "60000").run();
    assert_eq!(trailing.stdout, "a a:initialize ");

    let mut hung = script_with(&tool, "launch add 2").fault("hang@2").spawn();
    hung.wait_for("a:complete");
    std::thread::sleep(Duration::from_millis(200));
    assert_eq!(hung.kill().exits(137).stdout, "a a:initialize a:complete ");
}

#[test]
fn a_mistake_in_a_variable_script_or_recording_is_an_error() {
    Run::scene("plain").fault("hnag@2").run().exits(64).says("hnag");
    Run::scene("plain").env("SIM_GPU", "2").run().exits(64).says("SIM_GPU");
    Run::scene("plain x").run().exits(64).says("not a whole number");
    Run::script("launch; snyc").run().exits(64).says("snyc");
    Run::script("launch add block=2").run().exits(64).says("block=2");
    Run::script("repeat 2 { launch").run().exits(64).says("not closed");
    Run::scene("replay bad").file("bad", "{}\n").run().exits(64).says("bad:1");
}

#[test]
fn a_hip_program_compiles_unchanged_and_its_kernels_keep_their_names() {
    let source = r#"
        #include <hip/hip_runtime.h>
        namespace ops { template <class T, int N> __global__ void scale(T* x) { x[threadIdx.x] *= N; } }
        extern "C" __global__ void plain(float* x) { x[threadIdx.x] = blockIdx.x * blockDim.x; }
        int main() {
            float* x;
            if (hipMalloc(&x, 256) != hipSuccess) return 1;
            for (int i = 0; i < 2; i++) hipLaunchKernelGGL((ops::scale<float, 2>), dim3(1), dim3(64), 0, 0, x);
            hipLaunchKernelGGL(plain, 1, 64, 0, nullptr, x);
            return hipDeviceSynchronize();
        }"#;
    let program = compile("app.hip", source, &["-O2", "-Werror"]);
    let report = Run::guarded(&program).run().passes().report();
    let kernels: Vec<_> = report.kernels.iter().map(|kernel| (&*kernel.name, kernel.launches)).collect();
    assert_eq!(kernels, [("void ops::scale<float, 2>(float*)", 2), ("plain", 1)]);
}
