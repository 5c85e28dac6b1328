//! Which HIP calls are syncs, allocations, copies and code loads.

use std::collections::BTreeSet;

use super::under_step_contract;
use crate::support::{Run, compile};

const SYNC: &str = "host-sync";
const ALLOCATION: &str = "allocation";
const DOWNLOAD: &str = "device-to-host";
const UPLOAD: &str = "host-to-device";
const FORBID_ALL: &str =
    "forbid = ['host-sync', 'allocation', 'device-to-host', 'host-to-device', 'code-load']";

/// Asserts the effects that `step` has, after `setup` and a first launch that loads the code.
#[track_caller]
fn has_after(setup: &str, step: &str, expected: &[&str]) {
    let ran = under_step_contract(FORBID_ALL, &format!("launch; {setup}; range step {{ {step} }}"));
    let found: BTreeSet<_> =
        ran.report().findings.into_iter().filter_map(|finding| finding.place.kind).collect();
    assert_eq!(found, expected.iter().map(|&kind| kind.to_owned()).collect(), "{ran}");
    if expected.is_empty() {
        ran.passes()
    } else {
        ran.fails(&["contract-forbidden"])
    };
}

#[track_caller]
fn has(step: &str, expected: &[&str]) {
    has_after("", step, expected);
}

#[test]
fn waiting_is_a_sync_and_asking_is_not() {
    for wait in ["sync", "stream-sync", "event-sync", "call hipStreamSynchronize_spt"] {
        has(wait, &[SYNC]);
    }
    has("launch; query; fill; call hipEventQuery result=600; call hipStreamWaitEvent", &[]);
}

#[test]
fn each_allocator_allocates() {
    for call in ["hipMalloc", "hipMallocManaged", "hipMallocPitch", "hipHostMalloc"] {
        has(&format!("malloc via={call}"), &[ALLOCATION]);
    }
    // A pool waits to grow.
    has("malloc via=hipMallocAsync", &[ALLOCATION, SYNC]);
}

#[test]
fn a_free_is_a_hidden_sync_unless_it_is_of_null_or_asynchronous() {
    has_after("malloc", "free", &[SYNC]);
    has_after("malloc via=hipHostMalloc", "free via=hipHostFree", &[SYNC]);
    has("free", &[]);
    has_after("malloc via=hipMallocAsync", "free via=hipFreeAsync", &[]);
}

#[test]
fn blocking_copies_sync_in_every_spelling() {
    let either_way = [
        "hipMemcpy",
        "hipMemcpy_spt",
        "hipMemcpyWithStream",
        "hipMemcpy2D",
        "hipMemcpy2D_spt",
        "hipMemcpy3D",
    ];
    for call in either_way.into_iter().chain(["hipMemcpyDtoH", "hipMemcpyFromSymbol"]) {
        has(&format!("copy device pinned via={call}"), &[DOWNLOAD, SYNC]);
    }
    for call in either_way.into_iter().chain(["hipMemcpyHtoD", "hipMemcpyToSymbol"]) {
        has(&format!("copy pinned device via={call}"), &[UPLOAD, SYNC]);
    }
}

const ASYNCHRONOUS: [&str; 5] =
    ["hipMemcpyAsync", "hipMemcpyAsync_spt", "hipMemcpy2DAsync", "hipMemcpy2DAsync_spt", "hipMemcpy3DAsync"];

#[test]
fn an_asynchronous_download_syncs_only_into_pageable_memory() {
    for call in ASYNCHRONOUS.into_iter().chain(["hipMemcpyDtoHAsync", "hipMemcpyFromSymbolAsync"]) {
        has(&format!("copy device pinned via={call}"), &[DOWNLOAD]);
        has(&format!("copy device pageable via={call}"), &[DOWNLOAD, SYNC]);
    }
    has("copy device registered via=hipMemcpyAsync", &[DOWNLOAD]);
}

#[test]
fn an_asynchronous_upload_syncs_only_if_it_is_large_and_pageable() {
    for call in ASYNCHRONOUS.into_iter().chain(["hipMemcpyHtoDAsync", "hipMemcpyToSymbolAsync"]) {
        has(&format!("copy pinned device 4194304 via={call}"), &[UPLOAD]);
        has(&format!("copy pageable device 65536 via={call}"), &[UPLOAD]);
        let is_pinned_by_hip = call.contains("2D") || call.contains("3D");
        let large: &[_] = if is_pinned_by_hip { &[UPLOAD] } else { &[UPLOAD, SYNC] };
        has(&format!("copy pageable device 4194304 via={call}"), large);
    }
}

#[test]
fn a_copy_within_the_device_has_no_effect() {
    for call in ["hipMemcpy", "hipMemcpyAsync", "hipMemcpyDtoD", "hipMemcpyDtoDAsync", "hipMemcpyPeerAsync"] {
        has(&format!("copy device device via={call}"), &[]);
    }
}

#[test]
fn the_pointers_give_the_direction_whatever_the_kind_says() {
    for kind in [1, 4] {
        has(&format!("copy device pageable via=hipMemcpyAsync kind={kind}"), &[DOWNLOAD, SYNC]);
    }
    has("copy pinned device via=hipMemcpyAsync kind=4", &[UPLOAD]);
    has("copy device device via=hipMemcpyAsync kind=4", &[]);
}

#[test]
fn a_budget_allows_that_many_in_each_entry() {
    let uploading = |times| {
        let script =
            format!("repeat 3 {{ range step {{ launch; repeat {times} {{ copy pinned device }} }} }}");
        under_step_contract("at_most = { host-to-device = 2 }", &script)
    };
    uploading(2).passes();
    uploading(3).fails(&["contract-forbidden"]);
}

#[test]
fn code_loads_in_the_first_step_and_when_a_module_does() {
    has("load-module", &["code-load"]);
    let steps = "repeat 3 { range step { launch } }";
    under_step_contract("forbid = ['code-load']", steps).fails(&["contract-forbidden"]);
    under_step_contract("forbid = ['code-load']\nwarmup = 1", steps).passes();
}

const SYNCING_PROGRAM: &str = r#"
#include <hip/hip_runtime.h>
#include <rocprofiler-sdk-roctx/roctx.h>
#include <cstdio>
__global__ void train(float* x) { x[threadIdx.x] += 1; }
void read_the_loss() { (void)hipDeviceSynchronize(); }
int main() {
    roctxRangePush("step");
    hipLaunchKernelGGL(train, 1, 64, 0, nullptr, nullptr);
    read_the_loss();
    puts("went on");
    fflush(stdout);
    roctxRangePop();
}
"#;

#[test]
fn a_forbidden_call_names_its_site_and_can_halt_there() {
    let program = compile("app.hip", SYNCING_PROGRAM, &[]);
    let run = || Run::guarded(&program).rules("[[contract]]\nregion = 'step'\nforbid = ['host-sync']");
    let ran = run().run().fails(&["contract-forbidden"]);
    let backtrace = ran.finding("contract-forbidden").backtrace;
    assert!(
        backtrace.iter().any(|frame| frame.contains("read_the_loss") && frame.contains("app.hip:6")),
        "{ran}"
    );
    assert_eq!(ran.stdout, "went on\n");

    let halted = run().env("ROCPROF_GUARD_HALT_ON_ERROR", "1").run().says("contract-forbidden");
    assert!(halted.status != 0 && halted.stdout.is_empty(), "{halted}");
}
