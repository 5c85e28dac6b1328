//! The simulator has the SDK's quirks, or the guard's cures for them would pass untested.

use std::time::Duration;
use std::{env, fs};

use crate::support::{self, Program, Ran, Run, compile};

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

fn wrapping_tool() -> Program {
    compile("tool.c", include_str!("wrapping_tool.c"), &["-shared", "-w"])
}

#[test]
fn a_tool_wraps_the_tables_outside_the_tracing_and_learns_kernels_names() {
    let tool = wrapping_tool();
    let ran = script_with(&tool, "range step { launch k args=7; launch k threads=2000 args=8 }").run();
    assert_eq!(ran.stdout, "step [k 4 256 7 traced 0] [k 4 2000 8 traced 9] ");
    let replayed = Run::recording("plain").env("ROCP_TOOL_LIBRARIES", &tool).run();
    assert_eq!(replayed.stdout, "[_Z3addiPfS_ 4 256 1024 traced 0] ".repeat(3));
}

#[test]
fn a_tool_that_attaches_gets_the_tables_but_not_the_earlier_registrations() {
    let source = r#"
        #include <hip/hip_runtime_api.h>
        _Bool sim_attach_tool(const char *path);
        int main(int argc, char **argv) {
            sim_launch_with("early", "4", NULL, 1);
            if (!sim_attach_tool(argv[1])) return 1;
            return sim_launch_with("early", "4", NULL, 2) || sim_launch_with("late", "4", NULL, 3);
        }"#;
    let (program, tool) = (compile("app.c", source, &[]), wrapping_tool());
    let ran = Run::bare(&program).arg(&tool).run().exits(0);
    assert_eq!(ran.stdout, "[unknown 1 64 2 traced 0] [late 1 64 3 traced 0] ");
}

#[test]
fn a_code_object_describes_the_parameters_of_a_cpp_kernel_or_a_scripts() {
    let tool = wrapping_tool();
    let source = r#"
        #include <hip/hip_runtime.h>
        struct Pair { int first, second, third; };
        __global__ void k(int, Pair, const float*) {}
        int main() { hipLaunchKernelGGL(k, 1, 64, 0, nullptr, 5.0, Pair{}, nullptr); }"#;
    let program = compile("app.hip", source, &[]);
    let cpp = Run::guarded(&program).env("ROCP_TOOL_LIBRARIES", &tool).run();
    assert_eq!(cpp.stdout, "[_Z1ki4PairPKf 1 64 5 traced 0] ");
    let script = script_with(&tool, "launch k args=7,out:device").run();

    // In MessagePack, a short text follows the byte 0xa0 + its length, and a small number is its own byte.
    let has = |ran: &Ran, parts: &[&[u8]]| {
        let image = fs::read(ran.path("2.elf")).unwrap();
        let mut rest = image.strip_prefix(b"\x7fELF").unwrap();
        for part in parts {
            let found = memchr::memmem::find(rest, part);
            rest = &rest[found.unwrap_or_else(|| panic!("no {}", part.escape_ascii()))..];
        }
    };
    let by_value = b".offset\x04\xa5.size\x0c\xab.value_kind\xa8by_value";
    let pointer = b".offset\x10\xa5.size\x08\xab.value_kind\xadglobal_buffer";
    has(&cpp, &[b"AMDGPU\0\0", b"amdhsa.kernels", by_value, pointer, b".symbol\xb0_Z1ki4PairPKf.kd"]);
    has(&script, &[b"by_value", b".actual_access\xaawrite_only", b".offset\x08", b"global_buffer"]);
}

/// With no tool.
fn bare(script: &str) -> Run {
    Run::bare(support::simulator()).args(["script", script]).env("SIM_GPUS", "2")
}

#[track_caller]
fn prints(script: &str, expected: &str) {
    let ran = bare(script).run().exits(0);
    assert_eq!(ran.stdout.split_whitespace().collect::<Vec<_>>().join(" "), expected, "{ran}");
}

#[test]
fn copies_fills_stores_and_graphs_move_data() {
    let work = "fill a 8 1; launch store_at args=a,1,42; copy a b 8";
    let buffers = "malloc as=a; malloc as=b";
    prints(&format!("{buffers}; {work}; sync; peek b; peek b+4; peek b+8"), "16843009 42 0");
    prints(
        &format!("{buffers}; graph {{ graph {{ {work} }} }}; sync; peek b+4; replay; sync; peek b+4"),
        "0 42",
    );
    let store = |value| format!("launch store_at args=a,0,{value} via=hipModuleLaunchKernel");
    let (first, second) = (store(1), store(2));
    prints(&format!("{buffers}; capture {{ {first} }}; update {{ {second} }}; replay; sync; peek a"), "2");
    prints("fill device 100000 2; copy device+0 pageable+0 100000; peek pageable+99996", "33686018");
}

#[test]
fn a_stream_runs_ahead_of_a_held_one_unless_something_orders_them() {
    let race = |first: &str, pause: &str, second: &str| {
        format!(
            "malloc as=a; malloc as=b; {first}; host-function {{ {pause} }}; fill a 4 1; record filled
             {second}; copy a b via=hipMemcpyAsync; stream-sync; peek b; _exit 0"
        )
    };
    for (first, second) in [("stream", "stream"), ("stream non-blocking", "stream null")] {
        prints(&race(first, "sleep 600000", second), "0");
    }
    for (first, second) in [
        ("stream", "stream; wait filled"),
        ("stream", "device 1; stream; wait filled"),
        ("stream", "stream; event-sync filled"),
        ("stream", "stream null"),
        ("stream null", "stream"),
        ("stream non-blocking", "sync; stream"),
    ] {
        prints(&race(first, "sleep 30", second), "16843009");
    }
}

#[test]
fn mistakes_get_hips_statuses_which_stay_until_they_are_read() {
    prints("malloc as=a; free a+8; try { free a }; sync; peek-error; last-error; last-error", "1 1 0");
    for (mistake, status) in [
        ("free a; free a", "1"),
        ("fill a 4097", "1"),
        ("copy a+1 pinned 4096", "1"),
        ("free a via=hipHostUnregister", "713"),
        ("stream; stream-destroy; launch", "1"),
        ("stream; stream-destroy; stream-sync; stream-destroy", "0"),
        ("capture { launch }; stream-destroy; replay", "709"),
        ("event e; event-destroy e; event-destroy e", "709"),
        ("capture { launch }; graph-destroy; replay", "1"),
        ("capture { malloc }", "901"),
        ("fill a 4096; malloc via=hipMallocAsync; free via=hipFreeAsync; free a", "0"),
    ] {
        prints(&format!("malloc 4096 as=a; try {{ {mistake} }}; last-error"), status);
    }
    bare("event e; event-destroy e; record e").run().exits(139);
}

#[test]
fn a_stray_store_faults_only_outside_mapped_memory() {
    let status = |script| format!("try {{ {script}; sync }}; last-error");
    prints(&status("malloc 4096 as=a; launch store_at args=a,1024,1"), "0");
    prints(&status("malloc 4096 as=a; free a; launch store_at args=a,0,1"), "0");
    prints(&status("malloc 4194304 as=a; launch store_at args=a,1048575,1"), "0");
    prints(&status("malloc 4194304 as=a; launch store_at args=a,1048576,1"), "700");
    prints(&status("malloc 4194304 as=a; free a; launch store_at args=a,0,1"), "700");
    Run::script("launch store_at args=305419896,0,1; sync").run().says("gpu-fault").says("0x12345000");
}

#[test]
fn a_copy_can_hang() {
    let script = "copy pinned device 65536 via=hipMemcpyAsync; print queued; sync; print done";
    let mut hung = bare(script).fault("hang-copy@1").spawn();
    hung.wait_for("queued");
    std::thread::sleep(Duration::from_millis(100));
    assert_eq!(hung.kill().stdout, "queued\n");
    prints(script, "queued done");
}

#[test]
fn a_test_that_cannot_run_is_ignored_or_fails_on_request() {
    let needs_rocm = || {
        let run = Run::bare(env::current_exe().unwrap()).arg("amds_headers_have_the_measured_layout");
        run.without_env("ROCM_PATH").without_env(support::NO_SKIPS)
    };
    assert!(needs_rocm().run().exits(0).stdout.contains("0 passed; 0 failed; 1 ignored"));
    assert!(needs_rocm().env(support::NO_SKIPS, "1").run().exits(101).stdout.contains("0 passed; 1 failed"));
}
