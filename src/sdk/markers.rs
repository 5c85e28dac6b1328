//! ROCTx: ranges and marks through its function table; thread names, pause and resume through callbacks.

use std::ffi::c_char;

use super::bindings::*;
use super::tracer::Sdk;
use super::wrap::{Handler, Invocation, Table};
use super::{api_rows, callback};
use crate::event::{Domain, Event, RangeId, Window};
use crate::live::{self, Caller, ffi};

/// Each has the number of its slot.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Marker {
    Mark,
    Push,
    Pop,
    Start,
    Stop,
}

/// # Safety
/// `table` is ROCTx's core table.
pub unsafe fn wrap(table: &Table) -> Result<(), &'static str> {
    const ALL: &[Marker] = &[Marker::Mark, Marker::Push, Marker::Pop, Marker::Start, Marker::Stop];
    // SAFETY: each handler is given the slot of its own function.
    ALL.iter().try_for_each(|marker| unsafe { table.wrap(*marker as u16, marker) })
}

impl Handler for Marker {
    fn words(&self) -> usize {
        1
    }

    fn handle(&'static self, invocation: &Invocation) -> u64 {
        thread_local!(static IS_NESTED: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
        // A table that was handed over twice has two wrappers for one call.
        let was_nested = IS_NESTED.replace(true);
        let result = invocation.forward();
        IS_NESTED.set(was_nested);
        if let Some(guard) = live::guard().filter(|_| !was_nested) {
            ffi::shield((), || guard.on_thread(|caller| self.send(caller, invocation, result)));
        }
        result
    }
}

impl Marker {
    #[inline(always)]
    fn send(self, caller: &Caller<'_>, invocation: &Invocation, result: u64) {
        let argument = invocation.words()[0];
        // SAFETY: it is called only for the functions whose argument is null or a C string.
        let text = || unsafe { ffi::bytes(argument as *const c_char) };
        match self {
            Self::Push => caller.push_range(text()),
            Self::Pop => caller.pop_range(),
            Self::Start => caller.start_range(RangeId(result), text()),
            Self::Stop => caller.stop_range(RangeId(argument)),
            Self::Mark if caller.exports() => api_rows::send_mark(caller, text()),
            Self::Mark => {}
        }
    }
}

callback!(on_control, control);
callback!(on_thread_name, thread_name);

/// As in rocprofv3, a pause holds from its start and a resume from its end, for all threads.
fn control(sdk: &Sdk, record: &sdk_record_t, _: &mut u64) {
    let (towards, function) = match (record.operation, record.phase) {
        (SDK_OP_CONTROL_PAUSE, SDK_PHASE_ENTER) => (Window::Paused, "roctxProfilerPause"),
        (SDK_OP_CONTROL_RESUME, SDK_PHASE_EXIT) => (Window::Resumed, "roctxProfilerResume"),
        _ => return,
    };
    let guard = live::guard();
    sdk.gate.turn(towards, |window| {
        if sdk.gate.stops_context() {
            sdk.counters.follow(window);
        }
        if let Some(guard) = guard {
            guard.send(Event::Gate(window));
        }
    });
    if let Some(guard) = guard.filter(|guard| !guard.settings().export.is_empty()) {
        guard.on_thread(|caller| api_rows::send(caller, record, Domain::MarkerControl, function, 0));
    }
}

fn thread_name(_: &Sdk, record: &sdk_record_t, _: &mut u64) {
    // SAFETY: this kind's payload, whose argument is null or a C string.
    let name = || unsafe { record.payload::<sdk_marker_data_t>().map(|data| ffi::string(data.args[0] as _)) };
    if record.phase == SDK_PHASE_ENTER
        && let Some(guard) = live::guard()
        && let Some(name) = name()
    {
        guard.on_thread(|caller| caller.set_name(&name));
    }
}
