//! A database. Random bytes get nowhere, so start from one that rocprofv3 or the guard wrote.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| rocprof_guard_fuzz::check([("r_results.db", data)]));
