//! A dispatch's callbacks: its enqueue, the request for counters within that, its completion and its counter record.

use std::cell::Cell;
use std::ffi::c_void;
use std::slice;

use super::bindings::*;
use super::gate::Reading;
use super::tracer::{SDK, Sdk};
use super::{callback, counters, hip};
use crate::event::{
    AgentId, CounterId, Counting, Dispatch, DispatchId, Event, KernelId, QueueId, Source, Span, ThreadId,
    Window,
};
use crate::live::{self, Guard, ffi};

/// The dispatch that this thread is enqueueing while counters are on. The gate is read once for all its callbacks.
#[derive(Clone, Copy)]
struct Enqueue {
    id: u64,
    gate: Reading,
    was_asked: bool,
}

thread_local! {
    static ENQUEUE: Cell<Enqueue> = const { Cell::new(Enqueue { id: 0, gate: Reading::UNKNOWN, was_asked: false }) };
}

callback!(on_dispatch, traced);

#[inline(always)]
fn traced(sdk: &Sdk, record: &sdk_record_t, enqueuer: &mut u64) {
    // SAFETY: this callback is given only to the dispatch service, whose records carry this type.
    let Some(data) = (unsafe { record.payload::<sdk_dispatch_data_t>() }) else { return };
    let (info, correlation) = (&data.dispatch_info, record.correlation_id.internal);
    match (record.operation, record.phase) {
        (SDK_OP_DISPATCH_ENQUEUE, SDK_PHASE_ENTER) => {
            let Some(guard) = live::guard_for_work() else { return };
            // In a forked child the record has the parent's thread id, so the completion gets it from here.
            *enqueuer = guard.on_thread(|caller| caller.thread().0.into());
            if sdk.counters.is_live() {
                ENQUEUE.set(Enqueue { id: info.dispatch_id, gate: sdk.gate.read(), was_asked: false });
            }
        }
        (SDK_OP_DISPATCH_ENQUEUE, SDK_PHASE_EXIT) => {
            let Some(guard) = live::guard() else { return };
            let (window, counting) = if sdk.counters.is_live() {
                expectation(sdk, guard, info)
            } else {
                (sdk.gate.window(), Counting::Off)
            };
            let origin = hip::note_dispatch();
            guard.on_thread(
                #[inline(always)]
                |caller| {
                    let dispatch = dispatch(info, correlation, caller.thread());
                    guard.send(Event::Enqueued { dispatch, origin, window, counting, at: caller.stamp() });
                    caller.note_work();
                },
            );
        }
        (SDK_OP_DISPATCH_COMPLETE, _) => {
            let Some(guard) = live::guard() else { return };
            let thread = ThreadId(if *enqueuer == 0 { record.thread_id } else { *enqueuer } as u32);
            let span = Span { start: data.start_timestamp, end: data.end_timestamp };
            guard.send(Event::Completed { dispatch: dispatch(info, correlation, thread), span });
        }
        _ => {}
    }
}

#[inline(always)]
fn dispatch(info: &sdk_dispatch_info_t, correlation: u64, thread: ThreadId) -> Dispatch {
    let sizes = |sdk_dim3_t { x, y, z }| [x, y, z];
    Dispatch {
        id: DispatchId(info.dispatch_id),
        kernel: KernelId(info.kernel_id),
        agent: AgentId(info.agent_id),
        queue: QueueId(info.queue_id),
        correlation,
        thread,
        grid: sizes(info.grid_size),
        // They are 16 bits in the packet.
        workgroup: sizes(info.workgroup_size).map(|size| size as u16),
        scratch_bytes: info.private_segment_size,
        lds_bytes: info.group_segment_size,
    }
}

/// It follows from the gate, not from what the SDK did: dispatch tracing is the independent witness of counting.
fn expectation(sdk: &Sdk, guard: &Guard, info: &sdk_dispatch_info_t) -> (Window, Counting) {
    let (enqueue, now) = (ENQUEUE.get(), sdk.gate.read());
    let is_known = enqueue.id == info.dispatch_id;
    let window = if is_known { enqueue.gate } else { now }.window();
    let raced_the_gate = sdk.gate.stops_context() && (enqueue.gate != now || now.is_turning());
    let raced_a_detach =
        guard.source() == Source::Attached && !enqueue.was_asked && window == Window::Resumed;
    let counting = match window {
        _ if sdk.counters.config_for(AgentId(info.agent_id)).is_none() => Counting::Off,
        _ if !is_known || raced_the_gate || raced_a_detach => Counting::Optional,
        Window::Resumed => Counting::Due,
        Window::Paused => Counting::Declined,
    };
    (window, counting)
}

pub unsafe extern "C" fn on_counter_request(
    data: sdk_counting_data_t,
    config: *mut sdk_counter_config_id_t,
    enqueuer: *mut sdk_user_data_t,
    _: *mut c_void,
) {
    ffi::shield((), || {
        let (Some(sdk), Some(guard), enqueue) = (SDK.get(), live::guard(), ENQUEUE.get()) else { return };
        // A record for a dispatch whose enqueue was not seen would be an orphan.
        if enqueue.id != data.dispatch_info.dispatch_id {
            return;
        }
        ENQUEUE.set(Enqueue { was_asked: true, ..enqueue });
        let is_wanted = sdk.gate.stops_context() || enqueue.gate.window() == Window::Resumed;
        let Some(ours) = sdk.counters.config_for(AgentId(data.dispatch_info.agent_id)).filter(|_| is_wanted)
        else {
            return;
        };
        // SAFETY: the SDK passes both for this tool to write.
        if let (Some(config), Some(enqueuer)) = unsafe { (config.as_mut(), enqueuer.as_mut()) } {
            *config = ours;
            *enqueuer = guard.on_thread(|caller| caller.thread().0.into());
        }
    });
}

pub unsafe extern "C" fn on_counter_record(
    data: sdk_counting_data_t,
    records: *mut sdk_counter_record_t,
    count: usize,
    enqueuer: sdk_user_data_t,
    _: *mut c_void,
) {
    ffi::shield((), || {
        let (Some(sdk), Some(guard)) = (SDK.get(), live::guard()) else { return };
        // SAFETY: the SDK passes `count` records.
        let records = if records.is_null() { &[] } else { unsafe { slice::from_raw_parts(records, count) } };
        let dispatch = dispatch(&data.dispatch_info, data.correlation_id.internal, ThreadId(enqueuer as u32));
        let instances = records.iter().map(|record| {
            let mut counter = 0;
            // SAFETY: it writes one id.
            unsafe { (sdk.library.query_record_counter_id)(record.id, &mut counter) };
            (counters::counter_of(counter), record.counter_value)
        });
        sum_runs(instances, |counter, value| {
            guard.send(Event::CounterValue { dispatch: dispatch.id, counter, value })
        });
        guard.send(Event::Counted {
            dispatch,
            span: Span { start: data.start_timestamp, end: data.end_timestamp },
        });
    });
}

/// Sums each counter's instances, which come in a row and can be hundreds. An invalid one is sent alone.
fn sum_runs(instances: impl Iterator<Item = (CounterId, f64)>, mut send: impl FnMut(CounterId, f64)) {
    let mut instances = instances.peekable();
    while let Some((counter, mut sum)) = instances.next() {
        while let Some((_, value)) =
            instances.next_if(|&(next, value)| next == counter && sum >= 0.0 && value >= 0.0)
        {
            sum += value;
        }
        send(counter, sum);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_hides_no_negative_instance() {
        let instances = [(1, 2.0), (1, 3.0), (1, -1.0), (1, 4.0), (2, 5.0), (2, 0.0)];
        let mut sent = Vec::new();
        sum_runs(instances.into_iter().map(|(id, value)| (CounterId(id), value)), |id, sum| {
            sent.push((id.0, sum))
        });
        assert_eq!(sent, [(1, 5.0), (1, -1.0), (1, 4.0), (2, 5.0)]);
    }
}
