//! The integration tests, in one binary because each binary costs a link.

mod command;
mod config;
mod embedding;
mod exports;
mod files;
mod hip;
mod live;
mod real_sdk;
mod simulated;
mod support;
