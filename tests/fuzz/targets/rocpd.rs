//! A database. The seed has small pages and only the columns that are read, so that most changes hit a value.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| rocprof_guard_fuzz::check([("r_results.db", data)]));
