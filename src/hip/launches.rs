//! The functions that launch kernels and host functions.

use std::cell::Cell;

use super::argument::Fields;
use super::modules::note;
use super::row::{rows, stream_handle};
use super::{Naming, Process};
use crate::event::{Geometry, Op, StreamHandle};

rows! { p;
    Launch {
        214 | 419 hipLaunchKernel(
            function_address: Kernel, numBlocks: Dim3, dimBlocks: Dim3, args, sharedMemBytes: u32, stream: Stream
        ) => launch(p, function_address, [args, 0], sizes(numBlocks, dimBlocks, sharedMemBytes));
        211 | 418 hipLaunchCooperativeKernel(
            f: Kernel, gridDim: Dim3, blockDimX: Dim3, kernelParams, sharedMemBytes: u32, stream: Stream
        ) => launch(p, f, [kernelParams, 0], sizes(gridDim, blockDimX, sharedMemBytes));
        84 hipExtLaunchKernel(
            function_address: Kernel, numBlocks: Dim3, dimBlocks: Dim3, args, sharedMemBytes: u32, stream: Stream,
            startEvent: Object, stopEvent: Object, flags
        ) => {
            let work = launch(p, function_address, [args, 0], sizes(numBlocks, dimBlocks, sharedMemBytes));
            between_events(startEvent, work, stopEvent, stream)
        };
        308 hipModuleLaunchKernel(
            f: Kernel, gridDimX: u32, gridDimY: u32, gridDimZ: u32, blockDimX: u32, blockDimY: u32, blockDimZ: u32,
            sharedMemBytes: u32, stream: Stream, kernelParams, extra
        ) => {
            let (grid, block) = ([gridDimX, gridDimY, gridDimZ], [blockDimX, blockDimY, blockDimZ]);
            launch(p, f, [kernelParams, extra], sizes(grid, block, sharedMemBytes))
        };
        306 hipModuleLaunchCooperativeKernel(
            f: Kernel, gridDimX: u32, gridDimY: u32, gridDimZ: u32, blockDimX: u32, blockDimY: u32, blockDimZ: u32,
            sharedMemBytes: u32, stream: Stream, kernelParams
        ) => {
            let (grid, block) = ([gridDimX, gridDimY, gridDimZ], [blockDimX, blockDimY, blockDimZ]);
            launch(p, f, [kernelParams, 0], sizes(grid, block, sharedMemBytes))
        };
        388 hipExtModuleLaunchKernel(
            f: Kernel, globalWorkSizeX: u32, globalWorkSizeY: u32, globalWorkSizeZ: u32, localWorkSizeX: u32,
            localWorkSizeY: u32, localWorkSizeZ: u32, sharedMemBytes: u32, hStream: Stream, kernelParams, extra,
            startEvent: Object, stopEvent: Object, flags
        ) => {
            let items = [globalWorkSizeX, globalWorkSizeY, globalWorkSizeZ];
            let geometry = sizes_in_items(items, [localWorkSizeX, localWorkSizeY, localWorkSizeZ], sharedMemBytes);
            between_events(startEvent, launch(p, f, [kernelParams, extra], geometry), stopEvent, hStream)
        };
        389 hipHccModuleLaunchKernel(
            f: Kernel, globalWorkSizeX: u32, globalWorkSizeY: u32, globalWorkSizeZ: u32, localWorkSizeX: u32,
            localWorkSizeY: u32, localWorkSizeZ: u32, sharedMemBytes: u32, hStream: Stream, kernelParams, extra,
            startEvent: Object, stopEvent: Object
        ) => {
            let items = [globalWorkSizeX, globalWorkSizeY, globalWorkSizeZ];
            let geometry = sizes_in_items(items, [localWorkSizeX, localWorkSizeY, localWorkSizeZ], sharedMemBytes);
            between_events(startEvent, launch(p, f, [kernelParams, extra], geometry), stopEvent, hStream)
        };
        474 hipLaunchKernelExC(config, fPtr: Kernel, args) => configured(p.fields(config), fPtr, [args, 0]);
        475 hipDrvLaunchKernelEx(config, f: Kernel, params, extra) =>
            configured(p.fields(config), f, [params, extra]);
        210 hipLaunchByPtr(func: Kernel) => {
            let (stream, geometry) = CONFIGURATION.get();
            (stream, launch(p, func, [0, 0], geometry))
        };
        85 hipExtLaunchMultiKernelMultiDevice(launchParamsList, numDevices: u32, flags: u32) =>
            on_several_gpus(p.fields(launchParamsList).elements(numDevices.into(), 56), runtime_part, flags);
        212 hipLaunchCooperativeKernelMultiDevice(launchParamsList, numDevices: u32, flags: u32) =>
            on_several_gpus(p.fields(launchParamsList).elements(numDevices.into(), 56), runtime_part, flags);
        307 hipModuleLaunchCooperativeKernelMultiDevice(launchParamsList, numDevices: u32, flags: u32) =>
            on_several_gpus(p.fields(launchParamsList).elements(numDevices.into(), 56), module_part, flags);
    }
    Tracked {
        13 hipConfigureCall(gridDim: Dim3, blockDim: Dim3, sharedMem: u32, stream: Stream) => {
            CONFIGURATION.set((stream_handle(stream), sizes(gridDim, blockDim, sharedMem)));
            Op::Other
        };
        329 hipSetupArgument(arg, size, offset) => note(p, Naming::Argument { address: arg, bytes: size, offset });
        213 | 426 hipLaunchHostFunc(stream: Stream, r#fn: Callback, userData) => Op::HostFunction;
        331 | 416 hipStreamAddCallback(stream: Stream, callback: Callback, userData, flags) => Op::HostFunction;
    }
}

thread_local! {
    /// What `hipConfigureCall` left for the thread's next `hipLaunchByPtr`.
    static CONFIGURATION: Cell<(StreamHandle, Geometry)> = const {
        Cell::new((StreamHandle::NULL, sizes([0; 3], [0; 3], 0)))
    };
}

#[inline(always)]
fn launch(process: &dyn Process, kernel: u64, [parameters, extra]: [u64; 2], geometry: Geometry) -> Op {
    Op::Launch(process.launch(kernel, parameters, extra, geometry))
}

#[inline(always)]
const fn sizes(grid: [u32; 3], block: [u32; 3], shared_bytes: u32) -> Geometry {
    Geometry { grid, block, shared_bytes }
}

#[inline]
fn sizes_in_items(items: [u32; 3], block: [u32; 3], shared_bytes: u32) -> Geometry {
    sizes(std::array::from_fn(|axis| items[axis].div_ceil(block[axis].max(1))), block, shared_bytes)
}

/// A launch that also records the events that are not null.
#[inline]
fn between_events(start: u64, work: Op, stop: u64, stream: u64) -> Op {
    if start == 0 && stop == 0 {
        return work;
    }
    let record = |event| (event != 0).then_some(Op::Record { event });
    let parts = [record(start), Some(work), record(stop)].into_iter().flatten();
    Op::Several { parts: parts.map(|op| (stream_handle(stream), op)).collect(), waits: false }
}

/// The grid, the block and the shared bytes, one after the other.
fn read_sizes(fields: Fields<'_>) -> Option<Geometry> {
    Some(sizes(fields.dim3(0)?, fields.dim3(12)?, fields.int(24)?))
}

/// `hipLaunchConfig_t` and `HIP_LAUNCH_CONFIG` have these fields in the same places.
fn configured(config: Fields<'_>, kernel: u64, arguments: [u64; 2]) -> (StreamHandle, Op) {
    let geometry = read_sizes(config).unwrap_or_default();
    (stream_handle(config.word(32).unwrap_or(0)), launch(config.process, kernel, arguments, geometry))
}

fn on_several_gpus<'a>(
    list: impl Iterator<Item = Fields<'a>>,
    part: fn(Fields<'a>) -> Option<(StreamHandle, Op)>,
    flags: u32,
) -> Op {
    const NO_SYNC_BEFORE_OR_AFTER: u32 = 3;
    let waits = flags & NO_SYNC_BEFORE_OR_AFTER != NO_SYNC_BEFORE_OR_AFTER;
    Op::Several { parts: list.map_while(part).collect(), waits }
}

/// A `hipLaunchParams`.
fn runtime_part(part: Fields<'_>) -> Option<(StreamHandle, Op)> {
    let geometry = sizes(part.dim3(8)?, part.dim3(20)?, part.int(40)?);
    Some((stream_handle(part.word(48)?), launch(part.process, part.word(0)?, [part.word(32)?, 0], geometry)))
}

/// A `hipFunctionLaunchParams`.
fn module_part(part: Fields<'_>) -> Option<(StreamHandle, Op)> {
    let geometry = read_sizes(part.at(8))?;
    Some((stream_handle(part.word(40)?), launch(part.process, part.word(0)?, [part.word(48)?, 0], geometry)))
}

/// A `hipKernelNodeParams`.
pub fn kernel_node(node: Fields<'_>) -> Option<Op> {
    let geometry = sizes(node.dim3(32)?, node.dim3(0)?, node.int(56)?);
    Some(launch(node.process, node.word(24)?, [node.word(48)?, node.word(16)?], geometry))
}
