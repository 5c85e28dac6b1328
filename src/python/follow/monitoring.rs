//! The hook from Python 3.12: a `sys.monitoring` tool, which turns itself off in each function that has no contract.

use std::ffi::CStr;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};

use super::calls::{self, Call};
use crate::live::ffi::shield;
use crate::python::interpreter::{Borrowed, FastFunction, Gil, Object, Raised};

/// Python assigns neither of the first two, and the package takes 4 first.
const TOOL_IDS: [isize; 3] = [3, 4, 2];
// The parameters of `on_event`.
const ENTER: bool = true;
const LEAVE: bool = false;
const OPTIONAL: bool = true;
const ALWAYS_ON: bool = false;
/// Python lets a tool turn off all events but those of exceptions.
const EVENTS: [(&CStr, FastFunction); 6] = [
    (c"PY_START", on_event::<ENTER, OPTIONAL>),
    (c"PY_RESUME", on_event::<ENTER, OPTIONAL>),
    (c"PY_THROW", on_event::<ENTER, ALWAYS_ON>),
    (c"PY_RETURN", on_event::<LEAVE, OPTIONAL>),
    (c"PY_YIELD", on_event::<LEAVE, OPTIONAL>),
    (c"PY_UNWIND", on_event::<LEAVE, ALWAYS_ON>),
];

/// `sys.monitoring.DISABLE`, which is never released.
static DISABLE: AtomicPtr<std::ffi::c_void> = AtomicPtr::new(ptr::null_mut());

/// False if this Python has no `sys.monitoring`, or no free id.
pub fn install(gil: Gil) -> bool {
    // SAFETY: the GIL is held, and `sys` keeps the module for as long as no Python code runs.
    let Some(monitoring) = (unsafe { gil.borrow((gil.api.sys_attribute)(c"monitoring".as_ptr())) }) else {
        return false;
    };
    TOOL_IDS.into_iter().any(|tool| {
        let is_installed = install_as(monitoring, tool).is_ok();
        if !is_installed {
            gil.clear_error();
        }
        is_installed
    })
}

fn install_as(monitoring: Borrowed, tool: isize) -> Result<(), Raised> {
    let (gil, module) = (monitoring.gil, monitoring.raw());
    let (call, events, disable) =
        (gil.api.call_method, monitoring.attribute(c"events")?, monitoring.attribute(c"DISABLE")?);
    // SAFETY: the GIL is held. Each call's arguments fit its format, in which `N` takes a reference over, and each
    // result is a new reference.
    unsafe {
        let done = |result| gil.own(result).map(drop).ok_or(Raised);
        done(call(module, c"use_tool_id".as_ptr(), c"ns".as_ptr(), tool, c"rocprof-guard run".as_ptr()))?;
        (gil.api.retain)(disable.borrow().raw());
        DISABLE.store(disable.borrow().raw(), SeqCst);
        let mut all = 0;
        for (name, function) in EVENTS {
            let event = events.borrow().attribute(name)?.borrow().integer();
            let function = gil.function(c"rocprof_guard", function);
            done(call(module, c"register_callback".as_ptr(), c"nnN".as_ptr(), tool, event, function))?;
            all |= event;
        }
        done(call(module, c"set_events".as_ptr(), c"nn".as_ptr(), tool, all))
    }
}

unsafe extern "C" fn on_event<const ENTERS: bool, const CAN_DISABLE: bool>(
    _: Object,
    arguments: *const Object,
    count: isize,
) -> Object {
    // SAFETY: `sys.monitoring` calls with the GIL held, and lends a code object as the first argument.
    let Some(code) = (unsafe { Gil::assume().filter(|_| count > 0).and_then(|gil| gil.borrow(*arguments)) })
    else {
        return ptr::null_mut();
    };
    let handled = shield(None, || Call::of(code).map(if ENTERS { calls::open } else { calls::close }));
    if handled.is_some() || !CAN_DISABLE {
        return code.gil.none();
    }
    let disable = DISABLE.load(SeqCst);
    // SAFETY: the GIL is held, and `install` stored the object before any event.
    unsafe { (code.gil.api.retain)(disable) };
    disable
}
