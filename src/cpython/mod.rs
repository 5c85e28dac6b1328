//! The calling thread's Python frames, read straight from CPython's memory.
//!
//! A thread's frames do not change while it is in native code, and they keep their code objects alive. Reading them
//! therefore needs no GIL. Taking the GIL inside a HIP call could deadlock, since CuPy and PyTorch release it there.
//! Nothing here links to libpython or needs the `rocprof_guard` package.

mod code;
mod fingerprints;
mod frames;
mod layout;
#[forbid(unsafe_code)]
mod line_table;
mod runtime;

use std::hash::Hasher;
use std::ops::Range;

use rustc_hash::FxHasher;

use crate::event::SourceLine;
use runtime::Runtime;
pub use runtime::{look_up, symbol};

const MAX_FRAMES: usize = 32;

/// A hash of what [`stack`] would give, with no allocation. It is 0 if the thread has no Python frame.
///
/// Two instructions of one line have different keys and the same stack.
#[inline]
pub fn stack_key() -> u64 {
    runtime::get().map_or(0, hash_frames)
}

fn hash_frames(runtime: &Runtime) -> u64 {
    frames::with_own(runtime, |frames| {
        let mut hasher = None;
        for frame in frames.take(MAX_FRAMES) {
            let word = u64::from(fingerprints::of(frame.code)) << 32 | u64::from(frame.offset as u32);
            hasher.get_or_insert_with(FxHasher::default).write_u64(word);
        }
        hasher.map_or(0, |hasher| hasher.finish().max(1))
    })
}

/// The calling thread's innermost frames, innermost first.
pub fn stack() -> Vec<SourceLine> {
    let Some(runtime) = runtime::get() else { return Vec::new() };
    frames::with_own(runtime, |frames| {
        frames
            .take(MAX_FRAMES)
            .filter_map(|frame| frame.code.line_at(frame.offset, frame.is_entry(&runtime.layout)))
            .collect()
    })
}

/// Whether the process has a known CPython that has started, and is not shutting down.
pub fn is_running() -> bool {
    // SAFETY: both only read a flag.
    runtime::get()
        .is_some_and(|runtime| unsafe { (runtime.is_initialized)() != 0 && (runtime.is_finalizing)() == 0 })
}

/// The code of the interpreter's loop. Each native frame of it runs one [entry](SourceLine::is_entry) and its callees.
pub fn evaluator() -> Option<Range<usize>> {
    runtime::found().map(|runtime| runtime.evaluator.clone())
}

/// Where a thread's state has its profile function, before 3.12.
pub fn profile_function_offset() -> Option<usize> {
    runtime::get()?.layout.thread_profile
}
