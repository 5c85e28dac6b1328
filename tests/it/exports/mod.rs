//! The files that `export` writes, and the page that `report` writes.

mod files;
mod page;
mod python_calls;
mod rocpd;
mod story;
mod tools;
mod trace;
