//! Call sites: a raw stack on the program's thread, and its symbols later.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::process::{Mapping, is_rocm_runtime, mapped_files};
use crate::event::{CallSite, demangle};

/// The runtime's own frames can be forty of these.
const FRAMES_TAKEN: usize = 96;
const LINES_SHOWN: usize = 16;
/// Below Python code, the native frames are mostly the interpreter's.
const LINES_SHOWN_WITH_PYTHON: usize = 4;

/// A child that was forked while this was set has the symbol cache in an unknown state, and does without it.
static IS_CACHE_IN_USE: AtomicBool = AtomicBool::new(false);
static IS_CACHE_FILLED: AtomicBool = AtomicBool::new(false);

pub fn take() -> CallSite {
    let mut addresses = Vec::with_capacity(FRAMES_TAKEN);
    // SAFETY: the unwinder is thread-safe on Linux. The crate's lock would make this thread wait for `symbolize`.
    unsafe {
        backtrace::trace_unsynchronized(|frame| {
            addresses.push(frame.ip() as usize);
            addresses.len() < FRAMES_TAKEN
        });
    }
    CallSite { addresses, python: crate::cpython::stack() }
}

/// Python frames first, then native ones from the call into the runtime up to `main`.
pub fn symbolize(site: &CallSite) -> Vec<String> {
    // Not `dladdr`: the offending thread may be in a library's constructor, and hold the loader's lock.
    let files = mapped_files();
    let file_of = |address| files.iter().find(|file| file.addresses.contains(&address));
    let sdk = super::tracer().map(|tracer| tracer.identity().path.as_str());
    let is_runtime = |file: &Mapping| is_rocm_runtime(file.name()) || Some(file.path.as_str()) == sdk;
    let entry = site.addresses.iter().rposition(|&address| file_of(address).is_some_and(is_runtime));

    let mut native = Vec::new();
    let shown = if site.python.is_empty() { LINES_SHOWN } else { LINES_SHOWN_WITH_PYTHON };
    for &address in
        site.addresses.iter().skip(entry.map_or(0, |entry| entry + 1)).filter(|&&address| address != 0)
    {
        let lines = describe(address, file_of(address));
        let is_main = lines.iter().any(|line| line.starts_with("main "));
        native.extend(lines);
        if is_main || native.len() >= shown {
            break;
        }
    }
    let python =
        site.python.iter().map(|frame| format!("{} at {}:{}", frame.function, frame.file, frame.line));
    python.take(LINES_SHOWN).chain(native).collect()
}

/// One line, and one more for each function that was inlined there.
fn describe(address: usize, file: Option<&Mapping>) -> Vec<String> {
    let place =
        file.map_or(format!("{address:#x}"), |file| format!("{}+{:#x}", file.name(), address - file.base));
    let mut lines = Vec::new();
    with_cache(|| {
        IS_CACHE_FILLED.store(true, SeqCst);
        backtrace::resolve(address as *mut c_void, |symbol| {
            let Some(function) = symbol.name().map(|name| demangle(&format!("{name:#}"))) else { return };
            lines.push(match symbol.filename().zip(symbol.lineno()) {
                Some((source, line)) => format!("{function} at {}:{line}", source.display()),
                None => format!("{function} in {place}"),
            });
        });
    });
    if lines.is_empty() { vec![place] } else { lines }
}

/// Frees the debug information, which can be hundreds of megabytes.
pub fn forget_symbols() {
    if IS_CACHE_FILLED.load(SeqCst) {
        IS_CACHE_FILLED.store(false, SeqCst);
        with_cache(backtrace::clear_symbol_cache);
    }
}

fn with_cache(work: impl FnOnce()) {
    if !IS_CACHE_IN_USE.swap(true, SeqCst) {
        work();
        IS_CACHE_IN_USE.store(false, SeqCst);
    }
}
