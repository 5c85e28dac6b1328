//! A rules file, and the body of a contract.

#![no_main]

use rocprof_guard::check::Checker;
use rocprof_guard::config::{Contract, Rules};
use rocprof_guard::event::{Coverage, Source};
use rocprof_guard::report::Ending;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = Contract::parse(text, "fuzz").map_err(|error| error.to_string());
    // This key makes the parser open the file that it names.
    if text.contains("baseline") {
        return;
    }
    match Rules::parse(text, "fuzz") {
        Ok(rules) => drop(Checker::new(&rules, Source::Live, Coverage::default()).report(Ending::Finalized)),
        Err(error) => assert!(error.to_string().contains("fuzz"), "the error does not name the file"),
    }
});
