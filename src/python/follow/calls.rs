//! Turns the calls of the functions that contracts name into ranges.

use std::cell::RefCell;
use std::ffi::CStr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use crate::event::{Event, RangeId};
use crate::live::{self, FunctionName, Guard};
use crate::python::interpreter::{Borrowed, Gil, Raised, ThreadState};
use crate::python::recorder::with_thread;
use crate::python::stack::Mode;
use crate::report::Finding;
use crate::rules;

/// A call of a function that a contract names.
pub struct Call {
    code: usize,
    /// Its name and its qualified name, if contracts have them.
    names: [Option<&'static FunctionName>; 2],
}

struct Open {
    code: usize,
    /// A forked child has another guard, which never saw these begin.
    ranges: [Option<(&'static Guard, RangeId)>; 2],
}

thread_local! {
    static OPEN: RefCell<Vec<Open>> = RefCell::default();
}

/// Each code object remembers there the places of its two names in `NAMES`, each from 1, above a bit that is set.
static SLOT: OnceLock<isize> = OnceLock::new();
static NAMES: OnceLock<&'static [FunctionName]> = OnceLock::new();
static LAST_RANGE: AtomicU64 = AtomicU64::new(0);
/// Why some calls went unseen.
static GAP: OnceLock<&'static str> = OnceLock::new();
static HAS_MET_FUNCTION: AtomicBool = AtomicBool::new(false);

const PLACE_BITS: u32 = 24;

pub fn reserve_slot(gil: Gil) -> bool {
    let Some(guard) = live::guard() else { return false };
    NAMES.get_or_init(|| live::function_names(guard));
    // SAFETY: the GIL is held, and what the slot holds needs no freeing.
    *SLOT.get_or_init(|| unsafe { (gil.api.new_code_slot)(std::ptr::null()) }) >= 0
}

/// Whether every name has turned out to be a range's.
pub fn are_all_ranges() -> bool {
    NAMES.get().is_some_and(|names| names.iter().all(FunctionName::is_range))
}

impl Call {
    /// `None` if no contract names the code.
    #[inline]
    pub fn of(code: Borrowed) -> Option<Self> {
        let (names, mut places) = (*NAMES.get()?, 0);
        // SAFETY: the GIL is held, and the slot is ours.
        unsafe { (code.gil.api.read_code_slot)(code.raw(), *SLOT.get()?, &mut places) };
        if places == 0 {
            places = remember_places(code, *SLOT.get()?, names);
        }
        let name = |shift: u32| names.get((places >> shift & ((1 << PLACE_BITS) - 1)).checked_sub(1)?);
        (places != 1).then(|| Self { code: code.address(), names: [name(1), name(1 + PLACE_BITS)] })
    }
}

#[cold]
fn remember_places(code: Borrowed, slot: isize, names: &[FunctionName]) -> usize {
    let place = |attribute: &CStr| match code.attribute(attribute).and_then(|text| text.borrow().text()) {
        Ok(text) => names.iter().position(|each| each.name.as_str() == text).map_or(0, |index| index + 1),
        // There is no qualified name before 3.11.
        Err(Raised) => {
            code.gil.clear_error();
            0
        }
    };
    let (name, qualified) = (place(c"co_name"), place(c"co_qualname"));
    let places = (if qualified == name { 0 } else { qualified } << PLACE_BITS | name) << 1 | 1;
    // SAFETY: the GIL is held, and the slot is ours.
    if unsafe { (code.gil.api.write_code_slot)(code.raw(), slot, places) } != 0 {
        code.gil.clear_error();
    }
    places
}

/// The calls that began before the hook did, innermost first.
///
/// # Safety
/// `thread` is null, or the state of a thread that lives until this returns.
pub unsafe fn in_progress(gil: Gil, thread: ThreadState) -> Vec<Call> {
    let (api, mut calls) = (gil.api, Vec::new());
    // SAFETY: the GIL is held, and each frame and code object is a new reference.
    unsafe {
        let mut next = if thread.is_null() { None } else { gil.own((api.thread_frame)(thread)) };
        while let Some(frame) = next {
            let code = gil.own((api.frame_code)(frame.borrow().raw()));
            calls.extend(code.and_then(|code| Call::of(code.borrow())));
            next = gil.own((api.frame_caller)(frame.borrow().raw()));
        }
    }
    calls
}

pub fn open(call: Call) {
    // Under the package's `profile` the call is a region already, and under `noprofile` it must not be one.
    let is_left_to_package = with_thread(|thread| thread.stack.mode() != Mode::Off) == Some(true);
    let start = |name: Option<&FunctionName>| {
        let name = name.filter(|name| !name.is_range() && !is_left_to_package)?.name.clone();
        let (guard, range) = (live::guard_for_work()?, RangeId::of_call(LAST_RANGE.fetch_add(1, SeqCst)));
        guard.on_thread(|caller| {
            guard.send(Event::RangeStarted { thread: caller.thread(), range, name, at: caller.stamp() });
        });
        note_function();
        Some((guard, range))
    };
    _ = OPEN.try_with(|open| open.borrow_mut().push(Open { code: call.code, ranges: call.names.map(start) }));
}

pub fn close(call: Call) {
    let Ok(open) = OPEN.try_with(|open| open.borrow_mut().pop_if(|open| open.code == call.code)) else {
        return;
    };
    let Some(open) = open else {
        if call.names.into_iter().flatten().any(|name| !name.is_range()) {
            note_function();
            note_gap("another thread had begun the call before HIP started");
        }
        return;
    };
    for (guard, range) in open.ranges.into_iter().rev().flatten() {
        if live::guard().is_some_and(|current| std::ptr::eq(current, guard)) {
            guard.on_thread(|caller| caller.stop_range(range));
        }
    }
}

fn note_function() {
    if !HAS_MET_FUNCTION.swap(true, SeqCst) {
        report_gap();
    }
}

pub fn note_gap(reason: &'static str) {
    if GAP.set(reason).is_ok() {
        report_gap();
    }
}

/// A gap matters only once a contract is known to mean a function. Otherwise it means a range, or is unused.
fn report_gap() -> Option<()> {
    let reason = GAP.get().filter(|_| HAS_MET_FUNCTION.load(SeqCst))?;
    let message = format!("some calls of a Python function under contract were not seen: {reason}");
    let finding = Finding::new(rules::CONTRACT_UNEXAMINED, message)
        .help("put a ROCTx range or a rocprof_guard.region() of the same name around the function's body");
    live::guard()?.with_checker(|checker| checker.add(finding))
}
