//! What a file may hold. Each limit is far above real use; together they bound memory. `docs/files.md` lists them.

use super::error::{InputError, Result};

/// One CSV row, or one element of a JSON list.
pub const MAX_RECORD_BYTES: usize = 4 << 20;
/// The notes in one of the guard's own exports.
pub const MAX_NOTES_BYTES: usize = 32 << 20;
pub const MAX_COLUMNS: usize = 4096;
/// Lines that may stand above a CSV header.
pub const MAX_TITLE_LINES: usize = 100;
pub const MAX_JSON_DEPTH: usize = 64;
pub const MAX_PROCESSES_IN_FILE: usize = 4096;
pub const MAX_AGENTS: usize = 1024;
pub const MAX_COUNTERS: usize = 16_384;
/// Different groups of counters, on all GPUs together.
pub const MAX_COUNTER_SETS: usize = 1024;
pub const MAX_REPLAY_PASSES: usize = 128;
pub const MAX_THREADS: usize = 65_536;
/// Kernels in a symbol table, launched or not.
pub const MAX_KERNELS: usize = 500_000;
/// The names of the kernels that were launched, together.
pub const MAX_KERNEL_NAME_BYTES: usize = 10 << 20;
/// The name of a counter or an agent.
pub const MAX_SHORT_NAME_BYTES: usize = 256;
/// Ranges and calls that are open at one time.
pub const MAX_OPEN_RANGES: usize = 16_384;
pub const MAX_RANGE_NAME_BYTES: usize = 8 << 20;
/// Dispatches, and their counter values, that were launched outside a range and ran while it was open.
const MAX_WAITING: usize = 131_072;

pub fn check_waiting(count: usize) -> Result<()> {
    check(count, MAX_WAITING, "dispatches and counter values that wait for the end of a range")
}

pub fn check(count: usize, limit: usize, what: &str) -> Result<()> {
    if count <= limit {
        Ok(())
    } else {
        Err(InputError::new(format!("more than the limit of {limit} {what}")))
    }
}
