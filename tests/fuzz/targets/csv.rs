//! The CSV files of one run, with a form feed between them.

#![no_main]

const NAMES: [&str; 7] = [
    "r_kernel_trace.csv",
    "r_counter_collection.csv",
    "r_hip_api_trace.csv",
    "r_marker_api_trace.csv",
    "r_memory_copy_trace.csv",
    "r_agent_info.csv",
    "r_guard_notes.json",
];

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    rocprof_guard_fuzz::check(NAMES.into_iter().zip(data.split(|&byte| byte == b'\x0C')));
});
