//! Copies by DMA engines.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::bindings::*;
use super::callback;
use super::tracer::Sdk;
use crate::event::{AgentId, Copy, CopyId, Direction, Event, Span, ThreadId};
use crate::live;

callback!(on_copy, copied);

/// The SDK gives a copy no id, so one is made up, and carried to the end in its user data.
fn copied(_: &Sdk, record: &sdk_record_t, id: &mut u64) {
    static LAST_ID: AtomicU64 = AtomicU64::new(0);
    // SAFETY: this callback is given only to the copy service, whose records carry this type.
    let (Some(data), Some(guard)) = (unsafe { record.payload::<sdk_copy_data_t>() }, live::guard()) else {
        return;
    };
    let direction = match record.operation {
        SDK_OP_COPY_HOST_TO_HOST => Direction::HostToHost,
        SDK_OP_COPY_HOST_TO_DEVICE => Direction::HostToDevice,
        SDK_OP_COPY_DEVICE_TO_HOST => Direction::DeviceToHost,
        SDK_OP_COPY_DEVICE_TO_DEVICE => Direction::DeviceToDevice,
        _ => return,
    };
    if record.phase == SDK_PHASE_ENTER {
        *id = LAST_ID.fetch_add(1, Relaxed) + 1;
    }
    let (from, to, thread) =
        (AgentId(data.src_agent_id), AgentId(data.dst_agent_id), ThreadId(record.thread_id as u32));
    let copy = Copy {
        id: CopyId(*id),
        direction,
        from,
        to,
        bytes: data.bytes,
        correlation: record.correlation_id.internal,
    };
    guard.send(match record.phase {
        SDK_PHASE_ENTER => Event::CopyBegan { thread, copy },
        _ => Event::CopyEnded {
            thread,
            copy,
            span: Span { start: data.start_timestamp, end: data.end_timestamp },
        },
    });
}
