//! What the rules about memory need of a live process: arguments, the address space, and a copy that crashes.

use crate::support::{Run, compile};

const FREED: &str = "malloc 4096 as=a; free a";

#[test]
fn each_way_to_launch_has_its_arguments_read() {
    let ways = [
        "launch k args=7,a",
        "launch k args=7,a via=hipLaunchCooperativeKernel",
        "launch k args=7,a via=hipModuleLaunchKernel",
        "launch k args=7,a via=hipExtModuleLaunchKernel",
        "stream; capture { launch k args=7,a }; replay",
        "graph { launch k args=7,a }; replay",
    ];
    for (way, traces) in ways.into_iter().zip([true, false].into_iter().cycle()) {
        let run = |script: String| Run::script(&script).rules(&format!("trace_dispatches = {traces}")).run();
        run(format!("{FREED}; {way}; sync")).fails(&["use-after-free"]).says("argument 2");
        run(format!("malloc 4096 as=a; {way}; sync; free a")).passes();
    }
}

#[test]
fn a_fault_names_the_argument_and_the_allocation() {
    let ran = Run::script("malloc 4096 as=a; launch store_at args=out:a,68719476736,7; try { sync }").run();
    ran.says("error[gpu-fault]").says("256 GiB past the end of 4 KiB").says("argument 1 of store_at");
}

const PROGRAM: &str = r#"
#include <hip/hip_runtime.h>
#include <string.h>
#include <sys/mman.h>

static void launch(const char *image, void *argument) {
    hipModule_t module;
    hipFunction_t function;
    hipModuleLoadData(&module, image);
    hipModuleGetFunction(&function, module, "k");
    struct { long count; void *data; } buffer = {1, argument};
    size_t size = sizeof buffer;
    void *extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &buffer, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size, HIP_LAUNCH_PARAM_END};
    hipModuleLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, NULL, NULL, extra);
}

int main(int count, char **words) {
    static char host[8];
    void *freed, *live;
    hipMalloc(&freed, 4 << 20), hipMalloc(&live, 8), launch("k(8 ptr)", live), hipFree(freed);
    if (!strcmp(words[1], "modules")) launch("k(8 4 4)", freed), launch("k(8 ptr)", freed), launch("k(8 4)", freed);
    if (!strcmp(words[1], "pageable")) launch("k(8 ptr)", host);
    if (!strcmp(words[1], "reused")) {
        mmap(freed, 4096, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        hipMemcpy(live, freed, 8, hipMemcpyDefault);
    }
    if (!strcmp(words[1], "crash")) mprotect(freed, 4096, PROT_NONE), hipMemcpy(host, freed, 8, hipMemcpyDefault);
    return hipDeviceSynchronize();
}
"#;

#[test]
fn modules_mappings_and_crashes_are_told_apart() {
    let program = compile("memory.c", PROGRAM, &[]);
    let run = |case| Run::guarded(&program).arg(case);
    assert_eq!(run("modules").run().fails(&["use-after-free"]).finding("use-after-free").count, 1);
    run("pageable").run().warns(&["bad-pointer"]);
    run("pageable").env("HSA_XNACK", "1").run().passes();
    run("reused").run().passes();
    run("crash").run().exits(128 + libc::SIGSEGV).says("error[use-after-free]: hipMemcpy reads freed memory");
}
