//! The HIP functions that the guard understands, and where their arguments are.
//!
//! A layout has one letter for each 8 bytes of the call's arguments, as the SDK packs them:
//!
//! | | | | |
//! |---|---|---|---|
//! | `d`, `s` | a copy's destination and source | `k` | its `hipMemcpyKind` |
//! | `n` | a size; several multiply | `c` | the length of a batch |
//! | `p` | a pointer | `o` | where the new pointer is stored |
//! | `w` | where the new pitch is stored | `O` | where both are, one after the other |
//! | `q`, `e`, `g` | a stream, an event, an instantiated graph | `.` | anything else |
//!
//! A copy with no `d` or no `s` has device memory on that side. A copy with a `q` is asynchronous.

use super::memory::Kind::{self, Device, Managed, Pinned};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Launch,
    GraphLaunch,
    /// Changes or destroys an instantiated graph.
    GraphChange,
    BeginCapture,
    EndCapture,
    RecordEvent,
    WaitForEvent,
    Synchronize,
    Copy(Shape),
    /// Waits, unless the memory is the device's own.
    Fill,
    Allocate(Kind),
    /// Gives memory an address or pins it, and allocates none.
    Map(Kind),
    /// Returns a pointer into memory whose size the call does not tell.
    Alias,
    /// Waits for the device, then frees.
    Free,
    /// Frees without a wait.
    Unmap,
    Other,
}

/// Where a copy's description is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Arguments,
    /// `d`, `s` and `n` are arrays.
    Batch,
    /// `p` is an array of `hipMemcpy3DBatchOp`.
    Batch3D,
    /// In the `hipMemcpy3DParms`, `hip_Memcpy2D` or `HIP_MEMCPY3D` at `p`.
    Runtime3D,
    Driver2D,
    Driver3D,
}

/// A role, a layout, and the functions that have both.
type Row = (Role, &'static str, &'static [&'static str]);

const COPY: Role = Role::Copy(Shape::Arguments);

/// Each name also stands for its `_spt` form, in which the null stream is the thread's own.
#[rustfmt::skip]
pub const FUNCTIONS: &[Row] = &[
    (Role::Launch, "", &[
        "hipLaunchKernel", "hipLaunchKernelExC", "hipLaunchByPtr", "hipLaunchCooperativeKernel",
        "hipLaunchCooperativeKernelMultiDevice", "hipExtLaunchKernel", "hipExtLaunchMultiKernelMultiDevice",
        "hipModuleLaunchKernel", "hipModuleLaunchCooperativeKernel", "hipModuleLaunchCooperativeKernelMultiDevice",
        "hipExtModuleLaunchKernel", "hipHccModuleLaunchKernel", "hipDrvLaunchKernelEx",
    ]),
    (Role::GraphLaunch, "g", &["hipGraphLaunch"]),
    (Role::GraphChange, "g", &[
        "hipGraphExecDestroy", "hipGraphExecUpdate", "hipGraphNodeSetEnabled", "hipGraphExecNodeSetParams",
        "hipGraphExecChildGraphNodeSetParams", "hipGraphExecKernelNodeSetParams", "hipGraphExecMemcpyNodeSetParams",
        "hipGraphExecMemcpyNodeSetParams1D", "hipGraphExecMemcpyNodeSetParamsFromSymbol",
        "hipGraphExecMemcpyNodeSetParamsToSymbol", "hipGraphExecMemsetNodeSetParams",
        "hipGraphExecBatchMemOpNodeSetParams", "hipDrvGraphExecMemcpyNodeSetParams",
        "hipDrvGraphExecMemsetNodeSetParams",
    ]),
    (Role::BeginCapture, "q", &["hipStreamBeginCapture", "hipStreamBeginCaptureToGraph"]),
    (Role::EndCapture, "q", &["hipStreamEndCapture"]),
    (Role::RecordEvent, "eq", &["hipEventRecord", "hipEventRecordWithFlags"]),
    (Role::WaitForEvent, "qe", &["hipStreamWaitEvent"]),
    (Role::Synchronize, "", &["hipDeviceSynchronize", "hipCtxSynchronize", "hipEventSynchronize", "hipDeviceReset"]),
    (Role::Synchronize, "q", &["hipStreamSynchronize", "hipStreamDestroy"]),
    (Role::Fill, "p", &["hipMemset", "hipMemsetD8", "hipMemsetD16", "hipMemsetD32", "hipMemset2D", "hipMemset3D"]),

    // `hipMemcpyWithStream` has a stream, and blocks all the same.
    (COPY, "dsnk", &["hipMemcpy", "hipMemcpyWithStream"]),
    (COPY, "dsnkq", &["hipMemcpyAsync"]),
    (COPY, "d.s.nnk", &["hipMemcpy2D"]),
    (COPY, "d.s.nnkq", &["hipMemcpy2DAsync"]),
    (COPY, "d....nnk", &["hipMemcpy2DFromArray"]),
    (COPY, "d....nnkq", &["hipMemcpy2DFromArrayAsync"]),
    (COPY, "...s.nnk", &["hipMemcpy2DToArray"]),
    (COPY, "...s.nnkq", &["hipMemcpy2DToArrayAsync"]),
    (COPY, "d...nk", &["hipMemcpyFromArray"]),
    (COPY, "...snk", &["hipMemcpyToArray"]),
    (COPY, "d.n.k", &["hipMemcpyFromSymbol"]),
    (COPY, "d.n.kq", &["hipMemcpyFromSymbolAsync"]),
    (COPY, ".sn.k", &["hipMemcpyToSymbol"]),
    (COPY, ".sn.kq", &["hipMemcpyToSymbolAsync"]),
    (COPY, "d.n", &["hipMemcpyDtoH"]),
    (COPY, "d.nq", &["hipMemcpyDtoHAsync"]),
    (COPY, ".sn", &["hipMemcpyHtoD"]),
    (COPY, ".snq", &["hipMemcpyHtoDAsync"]),
    (COPY, "d..n", &["hipMemcpyAtoH"]),
    (COPY, "d..nq", &["hipMemcpyAtoHAsync"]),
    (COPY, "..sn", &["hipMemcpyHtoA"]),
    (COPY, "..snq", &["hipMemcpyHtoAAsync"]),
    (COPY, "", &["hipMemcpyPeer", "hipMemcpyPeerAsync"]),
    (Role::Copy(Shape::Runtime3D), "p", &["hipMemcpy3D"]),
    (Role::Copy(Shape::Runtime3D), "pq", &["hipMemcpy3DAsync"]),
    (Role::Copy(Shape::Driver2D), "p", &["hipMemcpyParam2D", "hipDrvMemcpy2DUnaligned"]),
    (Role::Copy(Shape::Driver2D), "pq", &["hipMemcpyParam2DAsync"]),
    (Role::Copy(Shape::Driver3D), "p", &["hipDrvMemcpy3D"]),
    (Role::Copy(Shape::Driver3D), "pq", &["hipDrvMemcpy3DAsync"]),

    (Role::Allocate(Device), "on", &["hipMalloc", "hipExtMallocWithFlags"]),
    (Role::Allocate(Device), "onq", &["hipMallocAsync"]),
    (Role::Allocate(Device), "on.q", &["hipMallocFromPoolAsync"]),
    (Role::Allocate(Device), "ow.n", &["hipMallocPitch", "hipMemAllocPitch"]),
    (Role::Allocate(Device), "O.nn", &["hipMalloc3D"]),
    (Role::Allocate(Device), "", &[
        "hipMallocArray", "hipMalloc3DArray", "hipMallocMipmappedArray", "hipArrayCreate", "hipArray3DCreate",
        "hipMipmappedArrayCreate", "hipMemCreate",
    ]),
    (Role::Allocate(Managed), "on", &["hipMallocManaged"]),
    (Role::Allocate(Pinned), "on", &[
        "hipHostMalloc", "hipHostAlloc", "hipMallocHost", "hipMemAllocHost", "hipExtHostAlloc",
    ]),
    (Role::Map(Device), "on", &["hipMemAddressReserve"]),
    (Role::Map(Pinned), "pn", &["hipHostRegister"]),
    (Role::Alias, "o", &[
        "hipIpcOpenMemHandle", "hipExternalMemoryGetMappedBuffer", "hipGraphicsResourceGetMappedPointer",
        "hipMemPoolImportPointer", "hipHostGetDevicePointer", "hipGetSymbolAddress", "hipModuleGetGlobal",
    ]),
    (Role::Alias, "", &["hipGraphAddMemAllocNode"]),
    (Role::Free, "p", &[
        "hipFree", "hipHostFree", "hipFreeHost", "hipHostUnregister", "hipFreeArray", "hipArrayDestroy",
        "hipFreeMipmappedArray", "hipMipmappedArrayDestroy",
    ]),
    (Role::Unmap, "p", &["hipFreeAsync", "hipMemAddressFree", "hipIpcCloseMemHandle"]),
];

/// Those that SDK 1.0 does not trace.
#[rustfmt::skip]
const NEWER_FUNCTIONS: &[Row] = &[
    (Role::Synchronize, "", &["hipExecutionCtxSynchronize"]),
    (Role::Fill, "p", &["hipMemsetD2D8", "hipMemsetD2D16", "hipMemsetD2D32"]),
    (COPY, "", &["hipMemcpy3DPeer", "hipMemcpy3DPeerAsync"]),
    (Role::Copy(Shape::Batch), "dsnc....q", &["hipMemcpyBatchAsync"]),
    (Role::Copy(Shape::Batch), "dsn...c...q", &["hipExtMemcpyBatchAsync"]),
    (Role::Copy(Shape::Batch3D), "cp..q", &["hipMemcpy3DBatchAsync"]),
    (Role::Alias, "o", &["hipLibraryGetGlobal", "hipLibraryGetManaged"]),
];

pub fn look_up(function: &str) -> (Role, &'static str) {
    let function = function.strip_suffix("_spt").unwrap_or(function);
    let row = FUNCTIONS.iter().chain(NEWER_FUNCTIONS).find(|(_, _, names)| names.contains(&function));
    row.map_or((Role::Other, ""), |&(role, layout, _)| (role, layout))
}

/// One call's arguments.
#[derive(Clone, Copy)]
pub struct Arguments<'a> {
    pub layout: &'static str,
    pub words: &'a [u64],
}

impl Arguments<'_> {
    #[inline]
    pub fn get(&self, letter: u8) -> Option<u64> {
        self.all(letter).next()
    }

    pub fn size(&self) -> u64 {
        self.all(b'n').fold(1, u64::saturating_mul)
    }

    #[inline]
    fn all(&self, letter: u8) -> impl Iterator<Item = u64> {
        self.layout.bytes().zip(self.words).filter(move |(own, _)| *own == letter).map(|(_, word)| *word)
    }
}

/// Reads the word at `index` of what an argument points to.
///
/// # Safety
/// `address` is null, or HIP itself reads or writes that word in this call.
pub unsafe fn word_at(address: u64, index: usize) -> Option<u64> {
    // SAFETY: the caller's promise.
    (address != 0).then(|| unsafe { (address as *const u64).add(index).read_unaligned() })
}
