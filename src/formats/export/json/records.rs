//! The elements of the lists that grow with the run. Each `size` is that of the SDK's struct in version 1.0.

use serde::Serialize;

use super::super::record::{Call, Family, Kind, Operation};
use crate::event::{Copy, CounterId, Dispatch, Span, ThreadId};

/// The guard does not subscribe to the SDK's stream ids.
const STREAM: Handle = Handle { handle: 0 };

#[derive(Serialize)]
struct Handle {
    handle: u64,
}

#[derive(Serialize)]
struct Sides {
    x: u32,
    y: u32,
    z: u32,
}

#[derive(Serialize)]
struct Timing {
    correlation_id: Correlation,
    start_timestamp: u64,
    end_timestamp: u64,
}

#[derive(Serialize)]
struct Correlation {
    internal: u64,
    external: u64,
}

/// What each buffer record begins with.
#[derive(Serialize)]
struct Common {
    size: u32,
    kind: u32,
    operation: u32,
    thread_id: u32,
    #[serde(flatten)]
    timing: Timing,
}

#[derive(Serialize)]
struct DispatchInfo {
    size: u32,
    agent_id: Handle,
    queue_id: Handle,
    kernel_id: u64,
    dispatch_id: u64,
    private_segment_size: u32,
    group_segment_size: u32,
    workgroup_size: Sides,
    grid_size: Sides,
}

#[derive(Serialize)]
pub struct Text<'a> {
    pub key: u64,
    pub value: &'a str,
}

fn timing(correlation: u64, span: Span) -> Timing {
    let correlation_id = Correlation { internal: correlation, external: 0 };
    Timing { correlation_id, start_timestamp: span.start, end_timestamp: span.end }
}

fn common(size: u32, kind: Kind, operation: Operation, thread: ThreadId, timing: Timing) -> Common {
    Common { size, kind: kind.number, operation: operation.number, thread_id: thread.0, timing }
}

fn dispatch_info(dispatch: &Dispatch) -> DispatchInfo {
    let sides = |[x, y, z]: [u32; 3]| Sides { x, y, z };
    DispatchInfo {
        size: 72,
        agent_id: Handle { handle: dispatch.agent.0 },
        queue_id: Handle { handle: dispatch.queue.0 },
        kernel_id: dispatch.kernel.0,
        dispatch_id: dispatch.id.0,
        private_segment_size: dispatch.scratch_bytes,
        group_segment_size: dispatch.lds_bytes,
        workgroup_size: sides(dispatch.workgroup.map(u32::from)),
        grid_size: sides(dispatch.grid),
    }
}

pub fn kernel(dispatch: &Dispatch, span: Span) -> impl Serialize {
    #[derive(Serialize)]
    struct Kernel {
        #[serde(flatten)]
        common: Common,
        dispatch_info: DispatchInfo,
        stream_id: Handle,
    }
    Kernel {
        common: common(
            184,
            Kind::DISPATCH,
            Operation::COMPLETE,
            dispatch.thread,
            timing(dispatch.correlation, span),
        ),
        dispatch_info: dispatch_info(dispatch),
        stream_id: STREAM,
    }
}

/// JSON has no NaN or infinity, so they are written as null.
pub fn counters(dispatch: &Dispatch, span: Span, values: &[(CounterId, f64)]) -> impl Serialize {
    #[derive(Serialize)]
    struct Counters {
        thread_id: u32,
        dispatch_data: DispatchData,
        records: Vec<Value>,
        stream_id: Handle,
    }
    #[derive(Serialize)]
    struct DispatchData {
        size: u32,
        #[serde(flatten)]
        timing: Timing,
        dispatch_info: DispatchInfo,
    }
    #[derive(Serialize)]
    struct Value {
        counter_id: Handle,
        value: f64,
    }
    let timing = timing(dispatch.correlation, span);
    Counters {
        thread_id: dispatch.thread.0,
        dispatch_data: DispatchData { size: 168, timing, dispatch_info: dispatch_info(dispatch) },
        records: values
            .iter()
            .map(|&(id, value)| Value { counter_id: Handle { handle: id.0 }, value })
            .collect(),
        stream_id: STREAM,
    }
}

pub fn copy(thread: ThreadId, copy: &Copy, span: Span) -> impl Serialize {
    #[derive(Serialize)]
    struct MemoryCopy {
        #[serde(flatten)]
        common: Common,
        dst_agent_id: Handle,
        src_agent_id: Handle,
        bytes: u64,
        stream_id: Handle,
    }
    MemoryCopy {
        common: common(
            96,
            Kind::COPY,
            Operation::copy(copy.direction),
            thread,
            timing(copy.correlation, span),
        ),
        dst_agent_id: Handle { handle: copy.to.0 },
        src_agent_id: Handle { handle: copy.from.0 },
        bytes: copy.bytes,
        stream_id: STREAM,
    }
}

pub fn call(call: &Call) -> impl Serialize {
    let size = if call.kind.family == Family::Hip { 176 } else { 64 };
    common(size, call.kind, call.operation, call.thread, timing(call.correlation, call.span))
}

pub fn hip_call(hip_call: &Call) -> impl Serialize {
    #[derive(Serialize)]
    struct HipCall<Common> {
        #[serde(flatten)]
        common: Common,
        args: [(); 0],
        stream_id: Handle,
    }
    HipCall { common: call(hip_call), args: [], stream_id: STREAM }
}
