//! The files that `export` writes, and the page that `report` writes.

mod attach;
mod files;
mod mishaps;
mod page;
mod python_calls;
mod real_sdk;
mod rocpd;
mod round_trip;
mod sarif;
mod story;
mod tools;
mod trace;
mod validators;
