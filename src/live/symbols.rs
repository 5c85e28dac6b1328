//! Turns a stack into the lines of a finding.

use std::cell::RefCell;
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use rustc_hash::FxHashMap;

use super::process::{Mapping, is_rocm_runtime, mapped_files};
use super::queue::Queue;
use super::stacks::{self, Stack};
use super::user_frames;
use crate::check::Symbolizer;
use crate::event::{SourceLine, demangle};
use crate::report::{Backtrace, Frame, templates};

const LINES_SHOWN: usize = 16;
const EVALUATOR: &str = "_PyEval_EvalFrameDefault";
/// Of a function's name. Suppressions match the whole name.
const MAX_NAME_CHARS: usize = 100;
/// Each stored report describes some findings anew, so their stacks are remembered.
const MAX_REMEMBERED: usize = 1024;

/// A child that was forked while this was set has the symbol cache in an unknown state, and does without it.
static IS_CACHE_IN_USE: AtomicBool = AtomicBool::new(false);
/// Also says that the list of mapped files is of this turn of the checker.
static IS_CACHE_FILLED: AtomicBool = AtomicBool::new(false);

/// Senders wait for it, since reading a large program's debug information takes long.
pub fn symbolizer(queue: &'static Queue) -> Symbolizer {
    let (known, files) = (RefCell::new(FxHashMap::default()), RefCell::new(Vec::new()));
    Box::new(move |id| {
        let mut known = known.borrow_mut();
        if known.len() >= MAX_REMEMBERED {
            known.clear();
        }
        let look_up = || {
            if !IS_CACHE_FILLED.swap(true, SeqCst) || files.borrow().is_empty() {
                // Not `dladdr`: the offending thread may be in a library's constructor, and hold the loader's lock.
                files.replace(mapped_files());
            }
            stacks::get(id).map(|stack| symbolize(stack, &files.borrow())).unwrap_or_default()
        };
        Backtrace::clone(known.entry(id).or_insert_with(|| queue.while_busy(look_up)))
    })
}

/// Python and native frames as one stack, from the call into the runtime up to `main`.
fn symbolize(stack: &Stack, files: &[Mapping]) -> Backtrace {
    let file_of = |address| files.iter().find(|file| file.addresses.contains(&address));
    let sdk = super::tracer().map(|tracer| tracer.identity().path.as_str());
    let is_runtime = |file: &Mapping| is_rocm_runtime(file.name()) || Some(file.path.as_str()) == sdk;
    let entry = stack.addresses.iter().rposition(|&address| file_of(address).is_some_and(is_runtime));

    let addresses = stack.addresses.iter().skip(entry.map_or(0, |entry| entry + 1));
    let mut native: Vec<_> = addresses.flat_map(|&address| describe(address, file_of(address))).collect();
    let is_called =
        |frame: &Frame, name: &str| frame.function.as_deref().is_some_and(|function| function.contains(name));
    // The compiler's stub of a kernel is no line of the user's.
    native.retain(|frame| !is_called(frame, "__device_stub__"));
    if let Some(main) = native.iter().position(|frame| frame.function.as_deref() == Some("main")) {
        native.truncate(main + 1);
    }
    let frames = with_python(native, &stack.python);
    Backtrace {
        lines: user_frames::select(&frames).into_iter().take(LINES_SHOWN).map(line).collect(),
        frames,
    }
}

/// Puts each run of Python frames in the place of the native frame that evaluates it.
fn with_python(native: Vec<Frame>, python: &[&SourceLine]) -> Vec<Frame> {
    let to_frame = |line: &&SourceLine| Frame {
        function: Some(line.function.clone()),
        source: Some((line.file.clone(), line.line)),
        library: None,
    };
    let (mut frames, mut runs) = (Vec::new(), python.split_inclusive(|line| line.is_entry));
    for frame in native {
        let is_evaluator = frame.function.as_deref() == Some(EVALUATOR);
        match is_evaluator.then(|| runs.next()).flatten() {
            Some(run) => frames.extend(run.iter().map(to_frame)),
            None => frames.push(frame),
        }
    }
    // The native stack is cut at a fixed depth.
    frames.extend(runs.flatten().map(to_frame));
    frames
}

fn line(frame: &Frame) -> String {
    let function =
        frame.function.as_deref().map(|name| templates::shorten(name, MAX_NAME_CHARS).into_owned());
    Frame { function, ..frame.clone() }.to_string()
}

/// One frame, and one more for each function that was inlined there.
fn describe(address: usize, file: Option<&Mapping>) -> Vec<Frame> {
    let library = file.map(|file| (file.path.clone(), (address - file.base) as u64));
    if crate::cpython::evaluator().is_some_and(|code| code.contains(&address)) {
        return vec![Frame { function: Some(EVALUATOR.to_owned()), source: None, library }];
    }
    // Their own frames are never the user's, and their debug information takes long to read.
    if file.is_some_and(|file| {
        ["python3", "libpython3", "libc.so"].iter().any(|name| file.name().starts_with(name))
    }) {
        return vec![Frame { library, ..Frame::default() }];
    }
    let mut frames = Vec::new();
    with_cache(|| {
        backtrace::resolve(address as *mut c_void, |symbol| {
            let Some(name) = symbol.name() else { return };
            let source = symbol.filename().map(|source| source.display().to_string()).zip(symbol.lineno());
            frames.push(Frame {
                function: Some(demangle(&format!("{name:#}"))),
                source,
                library: library.clone(),
            });
        });
    });
    if frames.is_empty() { vec![Frame { library, ..Frame::default() }] } else { frames }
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
