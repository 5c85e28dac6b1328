//! `red_zones`: stores just outside an allocation.

use crate::support::{Ran, Run};

fn padded(settings: &str, script: &str) -> Ran {
    Run::script(script).rules(&format!("red_zones = true\n{settings}")).run()
}

#[test]
fn a_store_at_either_end_is_found_at_the_free_or_the_exit() {
    let store = |place, then| format!("malloc 4000 as=a; launch store_at args={place},7; {then}");
    Run::script(&store("a,1000", "sync; free a")).run().passes();
    for (place, then, words) in
        [("a,1000", "free a", "just past the end"), ("a-8,0", "", "4 bytes before the start")]
    {
        let finding = padded("", &store(place, then)).fails(&["out-of-bounds"]).finding("out-of-bounds");
        assert!(finding.message.contains(words), "{finding:#?}");
        let labels: Vec<_> = finding.related.iter().map(|related| &related.label).collect();
        assert_eq!(labels, ["allocated by hipMalloc", "store_at launched by hipLaunchKernel"]);
    }
    padded("trace_dispatches = false", &store("a,1000", "free a")).fails(&["out-of-bounds"]);
}

#[test]
fn stream_ordered_memory_has_zones_too() {
    let script =
        "stream; malloc 64 as=a via=hipMallocAsync; launch store_at args=a,16,7; free a via=hipFreeAsync";
    padded("", script).fails(&["out-of-bounds"]);
}

#[test]
fn halt_on_error_names_the_one_kernel() {
    let script =
        "malloc 64 as=a; launch good_store_at args=a,15,7; launch bad_store_at args=a,16,7; print after";
    let ran =
        padded("halt_on_error = true", script).exits(86).says("bad_store_at wrote 4 bytes just past the end");
    assert_eq!(ran.stdout, "");
}

#[test]
fn the_guards_own_copies_are_no_gpu_work() {
    let ran = padded("require_gpu_work = true", "malloc 64 as=a; free a").exits(87);
    assert_eq!(ran.rules(), ["no-gpu-work"]);
}

#[test]
fn the_guards_own_calls_leave_no_trace() {
    let contract = "[[contract]]\nregion = 'step'\nhelpers = true\nlaunches = 2\nforbid = ['host-sync', 'device-to-host', 'host-to-device']";
    let script = "launch add; range step { malloc 4000 as=a; launch store_at args=a,0,7; launch store_at args=a,999,8 }
        sync; peek a; peek a+3996
        stream; capture { launch store_at args=a,1,9 }; replay; sync; peek a+4
        try { device 99 }; malloc 64; free; last-error; free a";
    for halt in ["", "halt_on_error = true\n"] {
        assert_eq!(padded(&format!("{halt}{contract}"), script).passes().stdout, "7\n8\n9\n101\n");
    }
}

#[test]
fn a_copy_or_fill_that_ends_in_a_zone_is_refused_as_it_is_with_none() {
    let calls = |bytes: u32| {
        [
            format!("fill a {bytes} 7"),
            format!("copy pinned a {bytes}"),
            format!("copy a device {bytes} via=hipMemcpy2DAsync"),
            format!("copy device a {bytes} via=hipMemcpy3D"),
            format!("graph {{ fill a {bytes} 7 }}"),
            format!("graph {{ copy device a {bytes} }}"),
        ]
    };
    let script = |call| format!("malloc 1000 as=a; launch add; try {{ {call} }}; last-error; sync; free a");
    for call in calls(1000) {
        assert_eq!(padded("", &script(call)).passes().stdout, "0\n");
    }
    for call in calls(1001) {
        let ran = padded("", &script(call)).fails(&["out-of-bounds"]);
        // A second finding would be of a written zone.
        assert_eq!((ran.stdout.as_str(), ran.report().findings.len()), ("1\n", 1), "{ran}");
    }
}

#[test]
fn a_fill_waits_unless_it_is_from_the_start() {
    let script = |place| {
        format!(
            "malloc 64 as=a; launch add; host-function {{ sleep 500; print ran }}; fill {place} 4 7 via=hipMemset; print filled; sync"
        )
    };
    assert_eq!(padded("", &script("a")).passes().stdout, "filled\nran\n");
    assert_eq!(padded("", &script("a+4")).passes().stdout, "ran\nfilled\n");
}
