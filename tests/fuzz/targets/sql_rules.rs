//! A rule file of rocprofiler-systems.

#![no_main]

use rocprof_guard::formats::sql_rules::SqlRules;

libfuzzer_sys::fuzz_target!(|text: &str| drop(
    SqlRules::parse(text, "fuzz").map_err(|error| error.to_string())
));
