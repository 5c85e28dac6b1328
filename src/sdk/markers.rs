//! ROCTx: ranges, marks, thread names, pause and resume.

use std::ffi::c_char;

use super::bindings::*;
use super::tracer::Sdk;
use super::{api_rows, callback};
use crate::event::{Domain, Event, Name, RangeId, Window};
use crate::live::{self, Caller, ffi};

pub const OPERATIONS: [sdk_operation_t; 5] =
    [SDK_OP_MARKER_MARK, SDK_OP_MARKER_PUSH, SDK_OP_MARKER_POP, SDK_OP_MARKER_START, SDK_OP_MARKER_STOP];

callback!(on_range, range);
callback!(on_control, control);
callback!(on_thread_name, thread_name);

#[inline(always)]
fn range(_: &Sdk, record: &sdk_record_t, _: &mut u64) {
    // Only a start needs its result.
    if (record.phase == SDK_PHASE_EXIT) != (record.operation == SDK_OP_MARKER_START) {
        return;
    }
    // SAFETY: this kind's payload.
    let (Some(data), Some(guard)) = (unsafe { record.payload::<sdk_marker_data_t>() }, live::guard()) else {
        return;
    };
    // SAFETY: it is called only for operations whose argument is null or a C string.
    let text = || unsafe { ffi::bytes(data.args[0] as *const c_char) };
    guard.on_thread(|caller| match record.operation {
        SDK_OP_MARKER_PUSH => {
            caller.push_range(text());
            export(caller, record, Domain::MarkerCore, "roctxRangePushA", None);
        }
        SDK_OP_MARKER_POP => caller.pop_range(),
        SDK_OP_MARKER_START => {
            caller.start_range(RangeId(data.retval), text());
            export(caller, record, Domain::MarkerCore, "roctxRangeStartA", None);
        }
        SDK_OP_MARKER_STOP => caller.stop_range(RangeId(data.args[0])),
        SDK_OP_MARKER_MARK if caller.exports() => {
            let text = Name::new(&String::from_utf8_lossy(text()));
            export(caller, record, Domain::MarkerCore, "roctxMarkA", Some(text));
        }
        _ => {}
    });
}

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
        guard.inspect(|guard| guard.send(Event::Gate(window)));
    });
    guard.inspect(|guard| {
        guard.on_thread(|caller| export(caller, record, Domain::MarkerControl, function, None))
    });
}

fn thread_name(_: &Sdk, record: &sdk_record_t, _: &mut u64) {
    // SAFETY: this kind's payload, whose argument is null or a C string.
    let name = || unsafe { record.payload::<sdk_marker_data_t>().map(|data| ffi::string(data.args[0] as _)) };
    if let (SDK_PHASE_ENTER, Some(guard)) = (record.phase, live::guard()) {
        name().inspect(|name| guard.on_thread(|caller| caller.set_name(name)));
    }
}

#[inline]
fn export(
    caller: &Caller<'_>,
    record: &sdk_record_t,
    domain: Domain,
    function: &'static str,
    text: Option<Name>,
) {
    if caller.exports() {
        api_rows::send(caller, record, domain, function, text, 0);
    }
}
