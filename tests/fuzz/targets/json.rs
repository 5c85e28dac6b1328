//! A results file.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| rocprof_guard_fuzz::check([("r_results.json", data)]));
