//! The functions of `include/rocprof_guard.h`, which says what each does and what it asks of its caller.

mod export;
mod outcome;
mod status;
mod text;

use std::ffi::{c_char, c_void};
use std::time::Duration;
use std::{ptr, slice};

use export::export;
use outcome::OwnedFinding;
pub use outcome::{CFinding, COutcome};
pub use status::Status;
pub use text::{name as read_name, to_c};

use super::listeners::Listener;
use super::problem::Result;
use super::scope::Scope;
use super::{DEFAULT_WAIT, session, start};

pub type Callback = unsafe extern "C" fn(*const CFinding, *mut c_void);

/// `rocprof_guard_totals`. New fields go at the end.
#[repr(C)]
#[derive(Default)]
pub struct CTotals {
    pub enqueued: u64,
    pub completed: u64,
    pub counted: u64,
    pub dropped_events: u64,
}

/// Where the caller wants a handle. It is cleared first, so that it holds null if the call goes no further.
///
/// # Safety
/// `out` is null, or can be written for `'a`.
unsafe fn out_parameter<'a, T>(out: *mut *mut T) -> Option<&'a mut *mut T> {
    (!out.is_null()).then(|| {
        // SAFETY: it is not null, so it can be written. The write comes first, since C may have left the memory uninitialised.
        unsafe {
            out.write(ptr::null_mut());
            &mut *out
        }
    })
}

/// # Safety
/// `handle` is null, or came from `Box::into_raw` and is not used again.
unsafe fn take<T>(handle: *mut T, parameter: &str) -> Result<T> {
    // SAFETY: it is not null, so it is a box that nothing else will free.
    (!handle.is_null()).then(|| *unsafe { Box::from_raw(handle) }).ok_or_else(|| text::is_null(parameter))
}

fn milliseconds(wait_ms: u32) -> Duration {
    Duration::from_millis(wait_ms.into())
}

#[unsafe(no_mangle)]
pub extern "C" fn rocprof_guard_version() -> *const c_char {
    export!(rocprof_guard_version(), concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast())
}

#[unsafe(no_mangle)]
pub extern "C" fn rocprof_guard_last_error() -> *const c_char {
    export!(rocprof_guard_last_error(), status::last_error())
}

#[unsafe(no_mangle)]
pub extern "C" fn rocprof_guard_active() -> Status {
    export!(rocprof_guard_active(), session::require_active().into())
}

#[unsafe(no_mangle)]
pub extern "C" fn rocprof_guard_start() -> Status {
    export!(rocprof_guard_start(), start::start().into())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn rocprof_guard_load_rules(text: *const c_char, origin: *const c_char) -> Status {
    export!(rocprof_guard_load_rules(text, origin), {
        // SAFETY: each is null or a C string, and is not kept past the call.
        let (text, origin) = unsafe { (text::source(text, "text"), text::name(origin)) };
        text.and_then(|text| session::load_rules(text, origin.as_deref())).into()
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn rocprof_guard_region_open(name: *const c_char) -> Status {
    export!(rocprof_guard_region_open(name), {
        // SAFETY: it is null or a C string, and is not kept past the call.
        let name = unsafe { text::name(name) }.ok_or_else(|| text::is_null("name"));
        name.and_then(|name| session::open_region(&name)).into()
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn rocprof_guard_region_close() -> Status {
    export!(rocprof_guard_region_close(), session::close_region().into())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn rocprof_guard_set_test(name: *const c_char) -> Status {
    export!(rocprof_guard_set_test(name), {
        // SAFETY: it is null or a C string, and is not kept past the call.
        crate::live::set_test(unsafe { text::name(name) }.as_deref());
        session::require_active().into()
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn rocprof_guard_outcome_text(outcome: *const COutcome) -> *const c_char {
    export!(rocprof_guard_outcome_text(outcome), {
        // SAFETY: a non-null outcome is a box from `deliver`, which the program has not freed.
        unsafe { outcome.as_ref() }.map_or(c"", |outcome| &outcome.text).as_ptr()
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn rocprof_guard_outcome_json(outcome: *const COutcome) -> *const c_char {
    export!(rocprof_guard_outcome_json(outcome), {
        // SAFETY: a non-null outcome is a box from `deliver`, which the program has not freed.
        unsafe { outcome.as_ref() }.map_or(c"", |outcome| &outcome.json).as_ptr()
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn rocprof_guard_outcome_finding(
    outcome: *const COutcome,
    index: usize,
) -> *const CFinding {
    export!(rocprof_guard_outcome_finding(outcome, index), {
        // SAFETY: a non-null outcome is a box from `deliver`, which the program has not freed.
        let finding = unsafe { outcome.as_ref() }.and_then(|outcome| outcome.findings.get(index));
        finding.map_or(ptr::null(), |finding| &raw const finding.view)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn rocprof_guard_outcome_free(outcome: *mut COutcome) {
    export!(rocprof_guard_outcome_free(outcome), {
        // SAFETY: a non-null outcome is a box from `deliver`, which the program gives up here.
        drop(unsafe { take(outcome, "outcome") });
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn rocprof_guard_checkpoint() -> Status {
    export!(rocprof_guard_checkpoint(), outcome::deliver(session::checkpoint(DEFAULT_WAIT), None))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn rocprof_guard_checkpoint_within(
    wait_ms: u32,
    outcome: *mut *mut COutcome,
) -> Status {
    export!(rocprof_guard_checkpoint_within(wait_ms, outcome), {
        // SAFETY: it is null or the program's variable, which lasts for the call.
        let outcome = unsafe { out_parameter(outcome) };
        outcome::deliver(session::checkpoint(milliseconds(wait_ms)), outcome)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn rocprof_guard_scope_open(
    contract: *const c_char,
    name: *const c_char,
    scope: *mut *mut Scope,
) -> Status {
    export!(rocprof_guard_scope_open(contract, name, scope), {
        // SAFETY: the texts are null or C strings, which are not kept, and `scope` is null or the program's variable.
        let (contract, name, out) =
            unsafe { (text::source(contract, "contract"), text::name(name), out_parameter(scope)) };
        let opened = out.ok_or_else(|| text::is_null("scope")).and_then(|out| {
            let scope = Scope::open(contract, name.as_deref().unwrap_or("scope"));
            let opened = scope.state();
            *out = Box::into_raw(Box::new(scope));
            opened
        });
        opened.into()
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn rocprof_guard_scope_close(
    scope: *mut Scope,
    wait_ms: u32,
    outcome: *mut *mut COutcome,
) -> Status {
    export!(rocprof_guard_scope_close(scope, wait_ms, outcome), {
        // SAFETY: a non-null scope is a box from `scope_open`, given up here. `outcome` is null or the program's variable.
        let (scope, outcome) = unsafe { (take(scope, "scope"), out_parameter(outcome)) };
        outcome::deliver(scope.and_then(|scope| scope.close(milliseconds(wait_ms))), outcome)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn rocprof_guard_scope_release(scope: *mut Scope) -> Status {
    export!(rocprof_guard_scope_release(scope), {
        // SAFETY: a non-null scope is a box from `scope_open`, which the program gives up here.
        outcome::deliver(unsafe { take(scope, "scope") }.and_then(Scope::release), None)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn rocprof_guard_read_totals(totals: *mut CTotals, size: usize) -> Status {
    // SAFETY: the header has the program pass the size of what `totals` points to.
    export!(rocprof_guard_read_totals(totals, size), unsafe { read_totals(totals.cast(), size) }.into())
}

/// # Safety
/// `out` is null, or `size` bytes can be written there.
unsafe fn read_totals(out: *mut u8, size: usize) -> Result {
    if out.is_null() {
        return Err(text::is_null("totals"));
    }
    // SAFETY: it is not null, so it has `size` bytes. They are initialised before a slice is made of them.
    let out = unsafe {
        out.write_bytes(0, size);
        slice::from_raw_parts_mut(out, size)
    };
    let crate::report::Totals { enqueued, completed, counted, dropped_events } = session::totals()?;
    let known = CTotals { enqueued, completed, counted, dropped_events };
    // SAFETY: the struct has no padding.
    let known = unsafe { slice::from_raw_parts((&raw const known).cast::<u8>(), size_of::<CTotals>()) };
    out.iter_mut().zip(known).for_each(|(to, from)| *to = *from);
    Ok(())
}

struct Subscriber {
    callback: Callback,
    context: *mut c_void,
}

// SAFETY: the header tells the caller that the callback runs on another thread.
unsafe impl Send for Subscriber {}

impl Subscriber {
    fn notify(&self, finding: &OwnedFinding) {
        // SAFETY: the header has the program keep the callback and its context valid until the listener is removed.
        unsafe { (self.callback)(&finding.view, self.context) }
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn rocprof_guard_listener_add(
    callback: Option<Callback>,
    context: *mut c_void,
    listener: *mut *mut Listener,
) -> Status {
    export!(rocprof_guard_listener_add(callback, context, listener), {
        // SAFETY: it is null or the program's variable, which lasts for the call.
        let out = unsafe { out_parameter(listener) };
        let added = callback.ok_or_else(|| text::is_null("callback")).and_then(|callback| {
            let subscriber = Subscriber { callback, context };
            let listener = Listener::add(move |finding| subscriber.notify(&OwnedFinding::new(finding)))?;
            if let Some(out) = out {
                *out = Box::into_raw(Box::new(listener));
            }
            session::require_active()
        });
        added.into()
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn rocprof_guard_listener_remove(listener: *mut Listener) {
    export!(rocprof_guard_listener_remove(listener), {
        // SAFETY: a non-null listener is a box from `listener_add`, which the program gives up here.
        unsafe { take(listener, "listener") }.map_or((), Listener::remove)
    })
}
