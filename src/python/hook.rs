//! What the interpreter calls at each Python call and return.
//!
//! It takes no lock, allocates only when a stack reaches a new depth, and reads the clock only for exports.
//! Questions to the package are the exception: a code object's first call, and labels that show arguments.

use std::ffi::c_int;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use super::decision::{Decider, Decision, Treatment};
use super::follow::profile_function::follow;
use super::interpreter::{Borrowed, C_CALL, C_EXCEPTION, C_RETURN, CALL, Gil, Object, RETURN, Raised};
use super::recorder::{Position, Thread, with_thread};
use super::stack::Mode;
use crate::live::ffi::shield;

/// Set by `stop_trace`.
pub static IS_STOPPED: AtomicBool = AtomicBool::new(false);
pub static ANNOTATES: AtomicBool = AtomicBool::new(false);
/// Where a built-in function points to its definition, or 0 if calls of those are not recorded.
pub static BUILTIN_DEFINITION_OFFSET: AtomicUsize = AtomicUsize::new(0);

/// Built-in functions that are made at run time would otherwise grow the cache without end.
const MAX_REMEMBERED_BUILTINS: usize = 1 << 14;

#[derive(Clone, Copy)]
enum Leaving {
    ForGood,
    ToResume,
    Unknown,
}

/// An exception from the package, such as `KeyboardInterrupt`, belongs to the program and is passed on.
type Handled = Result<(), Raised>;

#[inline(always)]
fn enter(code: Borrowed) -> Handled {
    let Some(decider) = Decider::get() else { return Ok(()) };
    match decider.cached(code).filter(|decision| !decision.is_coroutine()).map(Decision::treatment) {
        Some(treatment) if treatment != Treatment::AskEachCall && !ANNOTATES.load(Relaxed) => {
            begin(code.address(), treatment);
            Ok(())
        }
        _ => enter_with_questions(decider, code),
    }
}

#[inline(never)]
fn enter_with_questions(decider: &Decider, code: Borrowed) -> Handled {
    // No borrow of the thread is held while Python code runs, since a finalizer could open a region.
    let Some(records) = records() else { return Ok(()) };
    let decision = decider.on_code(code)?;
    let treatment = match decision.treatment() {
        Treatment::AskEachCall if records => decider.on_current_call(code.gil)?.treatment(),
        treatment => treatment,
    };
    annotate(code.gil, records);
    begin(code.address(), treatment);
    if decision.is_coroutine() {
        resume(code.gil);
    }
    Ok(())
}

/// Whether this thread's calls go in the tree, or `None` if they are not even followed.
pub fn records() -> Option<bool> {
    with_thread(|thread| thread.stack.needs_hook().then(|| is_recording(thread)))?
}

#[inline(always)]
fn is_recording(thread: &Thread) -> bool {
    thread.stack.mode() == Mode::Record && !thread.is_stopped && !IS_STOPPED.load(Relaxed)
}

#[inline(always)]
fn begin(key: usize, treatment: Treatment) {
    with_thread(
        #[inline(always)]
        |thread| {
            let (shown, mode) = match treatment {
                Treatment::Show(function) if is_recording(thread) => (Some(function), Mode::Off),
                Treatment::Own => return,
                _ if !thread.stack.needs_hook() => return,
                Treatment::Prune => (None, Mode::Hide),
                _ => (None, Mode::Off),
            };
            thread.stack.call(key, shown, mode, &mut thread.recorder);
        },
    );
}

fn annotate(gil: Gil, records: bool) {
    if ANNOTATES.load(Relaxed) {
        let position = if records { position(gil) } else { Position::default() };
        with_thread(|thread| thread.recorder.position = position);
    }
}

#[cold]
fn position(gil: Gil) -> Position {
    let Some(frame) = gil.current_frame() else { return Position::default() };
    // SAFETY: the GIL is held, and this is a frame.
    let line = unsafe { (gil.api.frame_line)(frame.raw()) };
    let offset = match frame.attribute(c"f_lasti") {
        Ok(offset) => offset.borrow().integer() as i32,
        Err(Raised) => {
            gil.clear_error();
            0
        }
    };
    Position { line: line.max(0) as u32, offset }
}

#[cold]
fn resume(gil: Gil) {
    if with_thread(|thread| thread.stack.has_parked_blocks()) == Some(true)
        && let Some(frame) = gil.current_frame()
    {
        with_thread(|thread| thread.stack.resume(frame.address(), &mut thread.recorder));
    }
}

#[inline(always)]
fn leave(code: Borrowed, leaving: Leaving) -> Handled {
    let is_done = with_thread(
        #[inline(always)]
        |thread| thread.stack.try_leave(code.address(), &mut thread.recorder) || !thread.stack.needs_hook(),
    );
    if is_done == Some(false) { leave_with_blocks_open(code, leaving) } else { Ok(()) }
}

#[cold]
#[inline(never)]
fn leave_with_blocks_open(code: Borrowed, leaving: Leaving) -> Handled {
    let suspended = suspended_coroutine(code, leaving);
    with_thread(|thread| match suspended {
        Ok(Some(frame)) => thread.stack.suspend(code.address(), frame, &mut thread.recorder),
        _ => thread.stack.leave(code.address(), &mut thread.recorder),
    });
    suspended.map(drop)
}

/// The address of the frame that is leaving, if it is a coroutine's that will be resumed.
fn suspended_coroutine(code: Borrowed, leaving: Leaving) -> Result<Option<usize>, Raised> {
    let Some(decider) = Decider::get().filter(|_| !matches!(leaving, Leaving::ForGood)) else {
        return Ok(None);
    };
    if !decider.on_code(code)?.is_coroutine() {
        return Ok(None);
    }
    let Some(frame) = code.gil.current_frame() else { return Ok(None) };
    Ok((matches!(leaving, Leaving::ToResume) || decider.is_suspending(frame)?).then_some(frame.address()))
}

/// A method is a new object at each call, so a built-in function is known by its definition.
///
/// # Safety
/// `function` is a `PyCFunctionObject`, and `offset` is the size of an object's header.
unsafe fn definition_of(function: Borrowed, offset: usize) -> usize {
    // SAFETY: the pointer to the definition is the first field after the header.
    unsafe { function.raw().byte_add(offset).cast::<usize>().read() }
}

fn enter_builtin(caller: Borrowed, function: Borrowed, key: usize) -> Handled {
    let (Some(decider), Some(records)) = (Decider::get(), records()) else { return Ok(()) };
    if decider.on_code(caller)?.treatment() != Treatment::Own {
        let treatment = decide_on_builtin(decider, function, key)?.treatment();
        annotate(function.gil, records);
        begin(key, treatment);
    }
    Ok(())
}

fn decide_on_builtin(decider: &Decider, function: Borrowed, key: usize) -> Result<Decision, Raised> {
    if let Some(decision) = with_thread(|thread| thread.builtins.get(&key).copied()).flatten() {
        return Ok(decision);
    }
    let decision = decider.on_builtin(function)?;
    with_thread(|thread| {
        if thread.builtins.len() >= MAX_REMEMBERED_BUILTINS {
            thread.builtins.clear();
        }
        thread.builtins.insert(key, decision);
    });
    Ok(decision)
}

#[inline(never)]
fn on_builtin(caller: Borrowed, event: c_int, function: Borrowed, key: usize) -> Handled {
    if event == C_CALL {
        return enter_builtin(caller, function, key);
    }
    if let Some(decider) = Decider::get()
        && decider.on_code(caller)?.treatment() != Treatment::Own
    {
        with_thread(|thread| thread.stack.leave(key, &mut thread.recorder));
    }
    Ok(())
}

/// The profile function, for Python before 3.12 and for calls of built-in functions.
pub unsafe extern "C" fn on_profile_event(_: Object, frame: Object, event: c_int, value: Object) -> c_int {
    let offset = BUILTIN_DEFINITION_OFFSET.load(Relaxed);
    // SAFETY: the interpreter holds the GIL and lends a frame and a value. For the events of built-in functions,
    // the value is a `PyCFunctionObject`.
    unsafe {
        follow(frame, event);
        match event {
            CALL => profile(frame, enter),
            // An exception leaves no value.
            RETURN => {
                let leaving = if value.is_null() { Leaving::ForGood } else { Leaving::Unknown };
                profile(frame, move |code| leave(code, leaving))
            }
            C_CALL | C_EXCEPTION | C_RETURN if offset != 0 => profile(frame, move |code| {
                let Some(function) = code.gil.borrow(value) else { return Ok(()) };
                on_builtin(code, event, function, definition_of(function, offset))
            }),
            _ => 0,
        }
    }
}

/// Not inlined, so that no kind of event pays for the registers of another.
///
/// # Safety
/// The GIL is held, and `frame` lives until this returns.
#[inline(never)]
unsafe fn profile(frame: Object, handle: impl FnOnce(Borrowed) -> Handled) -> c_int {
    // SAFETY: the GIL is held until this returns, and a live frame's code is a new reference.
    let code = unsafe { Gil::assume().and_then(|gil| gil.own((gil.api.frame_code)(frame))) };
    let Some(code) = code else { return 0 };
    if shield(Ok(()), || handle(code.borrow())).is_ok() { 0 } else { -1 }
}

/// # Safety
/// The GIL is held, and `sys.monitoring` made the call: its first argument is a code object.
#[inline(always)]
unsafe fn monitor(arguments: *const Object, count: isize, handle: impl Fn(Borrowed) -> Handled) -> Object {
    // SAFETY: `sys.monitoring` holds the GIL, and the frame of the event, until this returns.
    let Some(gil) = (unsafe { Gil::assume() }) else { return ptr::null_mut() };
    // SAFETY: the arguments live until this returns.
    let code = if count > 0 { unsafe { gil.borrow(*arguments) } } else { None };
    match shield(None, || code.map(handle)) {
        Some(Err(Raised)) => ptr::null_mut(),
        _ => gil.none(),
    }
}

/// For `sys.monitoring`: a frame starts or is resumed.
pub unsafe extern "C" fn on_enter(_: Object, arguments: *const Object, count: isize) -> Object {
    // SAFETY: the package gives this function to `sys.monitoring` alone.
    unsafe { monitor(arguments, count, enter) }
}

/// For `sys.monitoring`: a frame returns or raises.
pub unsafe extern "C" fn on_leave(_: Object, arguments: *const Object, count: isize) -> Object {
    // SAFETY: the package gives this function to `sys.monitoring` alone.
    unsafe { monitor(arguments, count, |code| leave(code, Leaving::ForGood)) }
}

/// For `sys.monitoring`: a frame yields or awaits.
pub unsafe extern "C" fn on_suspend(_: Object, arguments: *const Object, count: isize) -> Object {
    // SAFETY: the package gives this function to `sys.monitoring` alone.
    unsafe { monitor(arguments, count, |code| leave(code, Leaving::ToResume)) }
}
