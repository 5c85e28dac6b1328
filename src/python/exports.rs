//! The entry points that `_native.py` declares. They are private to the package, and no header has them.
//!
//! `_native.py` binds each through `ctypes.PyDLL`, which holds the GIL for the call and keeps its arguments alive.

use std::ffi::{c_char, c_int};
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use super::decision::Decider;
use super::follow::profile_function;
use super::interpreter::{self, Gil, Object};
use super::recorder::{HAS_GIL, with_thread};
use super::stack::{Block, Mode};
use super::{catalog, hook, pytest};
use crate::check::Checker;
use crate::event::{Event, Function, FunctionId};
use crate::live::{self, ffi::shield, ffi::string};
use crate::report::text::{self, Style};
use crate::report::{Ending, Finding, Place, Severity};
use crate::rules;

/// Raised with every change here, so that a package never calls a library of another release.
const PROTOCOL: u32 = 4;

// What opening or closing a block asks of the package.
const NOTHING: c_int = 0;
const NEEDS_HOOK: c_int = 1;
const DONE_WITH_HOOK: c_int = 2;

/// Runs the body of an entry point. A panic gives `fallback`.
///
/// # Safety
/// The GIL is held.
unsafe fn with_gil<R: Copy>(fallback: R, body: impl FnOnce(Gil<'_>) -> Option<R>) -> R {
    // SAFETY: the GIL is held until `body` returns, and its result cannot borrow the proof.
    shield(None, || body(unsafe { Gil::assume() }?)).unwrap_or(fallback)
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_guard_python_protocol() -> u32 {
    PROTOCOL
}

/// Null, or the name of a function that this Python lacks. It starts no guard.
#[unsafe(no_mangle)]
extern "C" fn rocprof_guard_python_bind() -> *const c_char {
    shield(ptr::null(), || {
        crate::cpython::look_up();
        pytest::follow_tests();
        interpreter::bind().map_or_else(|missing| missing.as_ptr(), |()| ptr::null())
    })
}

/// Bad rules end the process with status 2, as they do when the SDK starts the guard.
#[unsafe(no_mangle)]
extern "C" fn rocprof_guard_python_start() {
    shield((), || match live::start_without_sdk() {
        Ok(guard) => guard.watch_functions(),
        Err(error) => live::refuse(&error),
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprof_guard_python_set_decider(
    decider: Object,
    has_gil: bool,
    annotates: bool,
    builtin_definition_offset: usize,
) -> bool {
    HAS_GIL.store(has_gil, Relaxed);
    hook::ANNOTATES.store(annotates, Relaxed);
    hook::BUILTIN_DEFINITION_OFFSET.store(builtin_definition_offset, Relaxed);
    // SAFETY: `PyDLL` holds the GIL, and keeps the object alive.
    unsafe { with_gil(false, |gil| gil.borrow(decider).map(Decider::install)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprof_guard_python_define(
    name: *const c_char,
    qualified_name: *const c_char,
    label: *const c_char,
    file: *const c_char,
    line: u32,
    is_user_region: bool,
    annotations: Option<&[u32; 3]>,
) -> u32 {
    shield(0, || {
        // SAFETY: `ctypes` passes each `bytes` as a C string.
        let [name, qualified_name, label, file] =
            [name, qualified_name, label, file].map(|text| unsafe { string(text) });
        let annotations = annotations.copied();
        catalog::define(Function { name, qualified_name, label, is_user_region, file, line, annotations }).0
    })
}

fn block_of(number: u32) -> Block {
    match number {
        0 => Block::Profile,
        1 => Block::NoProfile,
        region => Block::Region(FunctionId(region - 2)),
    }
}

/// `coroutine` is the address of the code of the coroutine that holds the block, or else 0.
#[unsafe(no_mangle)]
extern "C" fn rocprof_guard_python_open_block(block: u32, coroutine: usize) -> c_int {
    let open = || {
        with_thread(|thread| {
            let had_hook = thread.stack.needs_hook();
            thread.stack.open(block_of(block), (coroutine != 0).then_some(coroutine), &mut thread.recorder);
            if thread.stack.needs_hook() && !had_hook { NEEDS_HOOK } else { NOTHING }
        })
    };
    shield(None, open).unwrap_or(NOTHING)
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_guard_python_close_block(block: u32) -> c_int {
    let close = || {
        with_thread(|thread| {
            let (block, had_hook) = (block_of(block), thread.stack.needs_hook());
            if !thread.stack.close(block, &mut thread.recorder)
                && let Block::Region(region) = block
            {
                report_unopened(region);
            }
            if had_hook && !thread.stack.needs_hook() { DONE_WITH_HOOK } else { NOTHING }
        })
    };
    shield(None, close).unwrap_or(NOTHING)
}

fn report_unopened(region: FunctionId) -> Option<()> {
    let name = &catalog::get(region)?.name;
    let message = format!("region \"{name}\" was closed on a thread where it was not open");
    let place = Place { region: Some(name.clone()), ..Place::default() };
    live::guard()?
        .with_checker(|checker| checker.add(Finding::new(rules::REGION_UNBALANCED, message).at(place)))
}

/// Whether this thread is under `profile`, and not under `noprofile`.
#[unsafe(no_mangle)]
extern "C" fn rocprof_guard_python_is_recording() -> bool {
    shield(None, || with_thread(|thread| thread.stack.mode())) == Some(Mode::Record)
}

/// Whether this thread is under `profile`, and nothing hides or stops its calls.
#[unsafe(no_mangle)]
extern "C" fn rocprof_guard_python_counts_calls() -> bool {
    shield(None, hook::records) == Some(true)
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_guard_python_has_contracts() -> bool {
    shield(None, || live::guard()?.with_checker(|checker| has_contracts(checker))) == Some(true)
}

fn has_contracts(checker: &Checker) -> bool {
    !checker.report(Ending::Running).contracts.is_empty()
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_guard_python_set_stopped(is_stopped: bool) {
    hook::IS_STOPPED.store(is_stopped, Relaxed);
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_guard_python_set_thread_stopped(is_stopped: bool) {
    shield(None, || with_thread(|thread| thread.is_stopped = is_stopped));
}

/// Makes the hook this thread's profile function. `sys.getprofile` then gives `marker`.
#[unsafe(no_mangle)]
unsafe extern "C" fn rocprof_guard_python_set_profile(marker: Object) {
    if let Some(api) = interpreter::api() {
        profile_function::PACKAGE_HOOK.get_or_init(|| hook::on_profile_event);
        // SAFETY: `PyDLL` holds the GIL, and keeps the marker alive.
        profile_function::own_change(|| unsafe { (api.set_profile)(Some(hook::on_profile_event), marker) });
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprof_guard_python_unset_profile() {
    if let Some(api) = interpreter::api() {
        let replacement = profile_function::replacement();
        // SAFETY: `PyDLL` holds the GIL.
        profile_function::own_change(|| unsafe { (api.set_profile)(replacement, ptr::null_mut()) });
    }
}

/// A callback for `sys.monitoring`: 0 to enter, 1 to leave and 2 to suspend.
#[unsafe(no_mangle)]
unsafe extern "C" fn rocprof_guard_python_monitor(kind: usize) -> Object {
    let callbacks: [interpreter::FastFunction; 3] = [hook::on_enter, hook::on_leave, hook::on_suspend];
    // SAFETY: `PyDLL` holds the GIL.
    unsafe { with_gil(ptr::null_mut(), |gil| Some(gil.function(c"rocprof_guard", *callbacks.get(kind)?))) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprof_guard_python_missed_calls(reason: *const c_char) {
    shield(None, || {
        // SAFETY: `ctypes` passes the `bytes` as a C string.
        let message = format!("some Python calls were not seen: {}", unsafe { string(reason) });
        let finding = Finding::new(rules::CONTRACT_UNEXAMINED, message);
        live::guard()?.with_checker(|checker| {
            // A tree with a hole is only a blemish, but a contract that counted in it would decider wrongly.
            if has_contracts(checker) {
                checker.feed(&Event::Dropped(1));
                checker.add(finding);
            } else {
                checker.add(finding.severity(Severity::Warning));
            }
        })
    });
}

/// The report's `call_tree` as it is now, in JSON.
#[unsafe(no_mangle)]
unsafe extern "C" fn rocprof_guard_python_call_tree() -> Object {
    let tree = || live::guard()?.with_checker(|checker| checker.report(Ending::Running).call_tree);
    let json = || serde_json::to_string(&tree().unwrap_or_default()).ok();
    // SAFETY: `PyDLL` holds the GIL.
    unsafe { with_gil(ptr::null_mut(), |gil| Some(gil.text(&json()?))) }
}

/// The errors that were found in tests since the last call: their text and the findings, as a JSON pair.
#[unsafe(no_mangle)]
unsafe extern "C" fn rocprof_guard_python_take_test_errors() -> Object {
    let json = || {
        let errors =
            live::guard().and_then(|guard| guard.with_checker(Checker::take_test_errors)).unwrap_or_default();
        let lines: Vec<_> = errors.iter().map(|error| text::finding(error, Style::PLAIN)).collect();
        serde_json::to_string(&(lines.join("\n"), errors)).ok()
    };
    // SAFETY: `PyDLL` holds the GIL.
    unsafe { with_gil(ptr::null_mut(), |gil| Some(gil.text(&json()?))) }
}

/// Whether the findings of the process go anywhere but to stderr.
#[unsafe(no_mangle)]
extern "C" fn rocprof_guard_python_has_report() -> bool {
    live::guard().map(live::Guard::settings).is_some_and(|it| it.supervised || it.output.is_some())
}

/// Adds a JSON list of findings to those of the process.
#[unsafe(no_mangle)]
unsafe extern "C" fn rocprof_guard_python_keep_findings(json: *const c_char) {
    shield(None, || {
        // SAFETY: `ctypes` passes the `bytes` as a C string.
        let findings: Vec<Finding> = serde_json::from_str(&unsafe { string(json) }).ok()?;
        live::guard()?.with_checker(|checker| findings.into_iter().for_each(|finding| checker.add(finding)))
    });
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_guard_python_forked() {
    Decider::forget_questions();
}

/// Ends all use of the interpreter, and gives the number of threads that have yet to stop.
#[unsafe(no_mangle)]
extern "C" fn rocprof_guard_python_shut_down() -> usize {
    Decider::shut_down()
}
