//! The functions for streams, events, devices and the last error.

use super::row::{rows, stream_handle};
use crate::event::{Awaited, Handle, Op, StreamHandle};

rows! { p;
    Create {
        334 hipStreamCreate(stream) => new_stream(p.result(stream), 0);
        335 hipStreamCreateWithFlags(stream, flags: u32) => new_stream(p.result(stream), flags);
        336 hipStreamCreateWithPriority(stream, flags: u32, priority) => new_stream(p.result(stream), flags);
        87 hipExtStreamCreateWithCUMask(stream, cuMaskSize, cuMask) => new_stream(p.result(stream), 0);
        522 hipExecutionCtxStreamCreate(stream, ctx, flags: u32, priority) => new_stream(p.result(stream), flags);
        76 hipEventCreate(event) => new_event(p.result(event), 0);
        77 hipEventCreateWithFlags(event, flags: u32) => new_event(p.result(event), flags);
        206 hipIpcOpenEventHandle(event, handle: [u64; 8]) => new_event(p.result(event), INTERPROCESS);
    }
    Destroy {
        337 hipStreamDestroy(stream: Stream) => Op::Destroy(Handle::Stream(stream_handle(stream)));
        78 hipEventDestroy(event: Object) => Op::Destroy(Handle::Event(event));
    }
    Wait {
        66 hipDeviceSynchronize() => Op::Wait(Awaited::Device);
        31 hipCtxSynchronize() => Op::Wait(Awaited::Device);
        533 hipExecutionCtxSynchronize(ctx) => Op::Wait(Awaited::Device);
        346 | 412 hipStreamSynchronize(stream: Stream) => Op::Wait(Awaited::Stream);
        82 hipEventSynchronize(event: Object) => Op::Wait(Awaited::Event(event));
        60 hipDeviceReset() => Op::Reset;
    }
    Query {
        345 | 411 hipStreamQuery(stream: Stream) => Op::Query(Awaited::Stream);
        80 hipEventQuery(event: Object) => Op::Query(Awaited::Event(event));
        // It succeeds only if both events have happened.
        79 hipEventElapsedTime(ms, start: Object, stop: Object) => Op::Query(Awaited::Event(stop));
    }
    Tracked {
        81 | 417 hipEventRecord(event: Object, stream: Stream) => Op::Record { event };
        473 hipEventRecordWithFlags(event: Object, stream: Stream, flags) => Op::Record { event };
        348 | 414 hipStreamWaitEvent(stream: Stream, event: Object, flags) => Op::WaitEvent { event };
        349 hipStreamWaitValue32(stream: Stream, ptr, value, flags, mask) => Op::Flag;
        350 hipStreamWaitValue64(stream: Stream, ptr, value, flags, mask) => Op::Flag;
        351 hipStreamWriteValue32(stream: Stream, ptr, value, flags) => Op::Flag;
        352 hipStreamWriteValue64(stream: Stream, ptr, value, flags) => Op::Flag;
        463 hipStreamBatchMemOp(stream: Stream, count, paramArray, flags) => Op::Flag;
        330 hipSignalExternalSemaphoresAsync(extSemArray, paramsArray, numExtSems, stream: Stream) => Op::Flag;
        386 hipWaitExternalSemaphoresAsync(extSemArray, paramsArray, numExtSems, stream: Stream) => Op::Flag;
        532 hipExecutionCtxRecordEvent(ctx, event: Object) => Op::Flag;
        534 hipExecutionCtxWaitEvent(ctx, event: Object) => Op::Flag;

        327 hipSetDevice(deviceId: u32) => Op::SetDevice(deviceId);
        445 hipSetValidDevices(device_arr, len) => Op::SetContext;
        16 hipCtxCreate(ctx, flags, device) => Op::SetContext;
        26 hipCtxPopCurrent(ctx) => Op::SetContext;
        27 hipCtxPushCurrent(ctx) => Op::SetContext;
        29 hipCtxSetCurrent(ctx) => Op::SetContext;
        39 hipDeviceEnablePeerAccess(peerDeviceId: u32, flags) =>
            Op::PeerAccess { device: peerDeviceId, is_enabled: true };
        38 hipDeviceDisablePeerAccess(peerDeviceId: u32) => Op::PeerAccess { device: peerDeviceId, is_enabled: false };

        109 hipGetLastError() => Op::ReadLastError { clears: true };
        320 hipPeekAtLastError() => Op::ReadLastError { clears: false };
        // It gives the status of the thread's last call, and leaves the error of `hipGetLastError` set.
        439 hipExtGetLastError() => Op::ReadLastError { clears: false };
    }
    Other {
        342 | 415 hipStreamGetFlags(stream: Stream, flags) => Op::Other;
        343 | 413 hipStreamGetPriority(stream: Stream, priority) => Op::Other;
        341 hipStreamGetDevice(stream: Stream, device) => Op::Other;
        495 hipStreamGetId(stream: Stream, streamId) => Op::Other;
        484 hipStreamGetAttribute(stream: Stream, attr, value_out) => Op::Other;
        485 hipStreamSetAttribute(stream: Stream, attr, value) => Op::Other;
        501 hipStreamCopyAttributes(dst: Stream, src: Object) => Op::Other;
        88 hipExtStreamGetCUMask(stream: Stream, cuMaskSize, cuMask) => Op::Other;
        204 hipIpcGetEventHandle(handle, event: Object) => Op::Other;
    }
}

const NON_BLOCKING: u32 = 1;
const INTERPROCESS: u32 = 4;

fn new_stream(stream: u64, flags: u32) -> Op {
    Op::CreateStream { stream: StreamHandle(stream), is_non_blocking: flags & NON_BLOCKING != 0 }
}

fn new_event(event: u64, flags: u32) -> Op {
    Op::CreateEvent { event, is_interprocess: flags & INTERPROCESS != 0 }
}
