//! The integration tests, in one binary because each binary costs a link.

// Its `#[test]` takes the place of the standard one in every module.
#[macro_use]
extern crate test_attribute;

mod command;
mod config;
mod embedding;
mod exports;
mod files;
mod hip;
mod layout;
mod live;
mod pytorch_calls;
mod real_sdk;
mod simulated;
mod support;
mod walkthrough;

fn main() -> std::process::ExitCode {
    support::run_tests()
}
