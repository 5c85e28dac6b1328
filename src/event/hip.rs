//! A HIP call, by what it means.

use super::{GraphId, Launch, StackId, ThreadId};

/// One call that the program made. It is sent when the call returns, unless its [`Op`] says otherwise.
#[derive(Clone, Debug)]
pub struct HipCall {
    pub function: &'static HipFunction,
    pub thread: ThreadId,
    pub stack: StackId,
    pub status: HipStatus,
    /// The null stream if the function has no such argument.
    pub stream: StreamHandle,
    /// How long the call took. Launches are not timed.
    pub micros: u32,
    /// Counts the calls of the process that make memory or a handle, and wraps. Such a call has its own number. Any
    /// other has the count from when it began, because the address or handle that it releases can be given to
    /// another thread, and reach the checker, before this call does.
    pub epoch: u32,
    /// It is a `<<<>>>` launch, whose status only `hipGetLastError` tells the program.
    pub hides_status: bool,
    pub op: Op,
}

impl HipCall {
    /// A call on the null stream that succeeded, from a source that has no stacks and keeps calls in order.
    pub fn new(function: &'static HipFunction, thread: ThreadId, op: Op) -> Self {
        let (stack, status, stream) = Default::default();
        Self { function, thread, stack, status, stream, micros: 0, epoch: 0, hides_status: false, op }
    }
}

#[derive(Debug)]
pub struct HipFunction {
    pub name: &'static str,
    pub role: Role,
}

/// What a function's name alone tells, which is all that rocprofv3's files keep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Launch,
    GraphLaunch,
    BeginCapture,
    EndCapture,
    /// Makes memory, or gives an address to memory that exists.
    Allocate,
    Free,
    Copy,
    Fill,
    Wait,
    Query,
    /// Makes a stream, event or graph.
    Create,
    Destroy,
    /// Any other function that has an [`Op`].
    Tracked,
    /// It reaches the checker only if it fails.
    Other,
}

impl Role {
    pub fn is_launch(self) -> bool {
        matches!(self, Self::Launch | Self::GraphLaunch)
    }
}

/// A `hipError_t`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct HipStatus(pub i32);

impl HipStatus {
    pub const SUCCESS: Self = Self(0);
    pub const NOT_READY: Self = Self(600);

    pub fn is_success(self) -> bool {
        self == Self::SUCCESS
    }

    /// Whether it is one of the errors of stream capture.
    pub fn is_about_capture(self) -> bool {
        matches!(self.0, 900..=908)
    }

    /// "Not ready" is an answer, and no failure.
    pub fn is_failure(self) -> bool {
        self != Self::SUCCESS && self != Self::NOT_READY
    }
}

/// A `hipStream_t`. `hipStreamLegacy` is given as [`Self::NULL`]. An `_spt` function takes both for
/// [`Self::PER_THREAD`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct StreamHandle(pub u64);

impl StreamHandle {
    pub const NULL: Self = Self(0);
    pub const PER_THREAD: Self = Self(2);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Handle {
    Stream(StreamHandle),
    Event(u64),
    Graph(u64),
    Exec(GraphId),
}

/// What a call asks for. What a failed call would have made is 0.
#[derive(Clone, Debug)]
pub enum Op {
    /// `bytes` is 0 where the call does not tell the size.
    Allocate {
        address: u64,
        bytes: u64,
        kind: MemoryKind,
    },
    /// `address` is the GPU's address for the host memory at `host`.
    Alias {
        address: u64,
        host: u64,
    },
    /// `bytes` is given by calls that can release several mappings at once, and is 0 otherwise.
    Free {
        address: u64,
        bytes: u64,
        how: Release,
    },
    Pool(PoolOp),
    Copy(Transfer),
    Fill {
        address: u64,
        extent: Extent,
        is_async: bool,
    },
    Launch(Launch),
    /// A host function or stream callback. It is sent before the call, since the function may run before that returns.
    HostFunction,

    CreateStream {
        stream: StreamHandle,
        is_non_blocking: bool,
    },
    CreateEvent {
        event: u64,
        is_interprocess: bool,
    },
    Destroy(Handle),
    Record {
        event: u64,
    },
    /// The call's stream waits for the event.
    WaitEvent {
        event: u64,
    },
    /// The call's stream waits for a flag in memory or a semaphore, or sets one.
    Flag,
    /// The host waits.
    Wait(Awaited),
    Query(Awaited),

    SetDevice(u32),
    /// The thread's device changed to one that the call does not name.
    SetContext,
    /// `hipDeviceReset`: it waits, and releases all that the thread's device holds.
    Reset,
    /// The thread's device may now use this one's memory, or no longer may.
    PeerAccess {
        device: u32,
        is_enabled: bool,
    },
    /// `hipGetLastError` clears the error, and `hipPeekAtLastError` does not. The status is the error.
    ReadLastError {
        clears: bool,
    },

    Graph(GraphOp),
    /// A batch of copies, launches on several GPUs, or a launch with the records of its start and stop events.
    Several {
        parts: Box<[(StreamHandle, Op)]>,
        /// The call also waits for them.
        waits: bool,
    },
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemoryKind {
    Device,
    /// Device memory that is fine-grained or uncached.
    FineGrained,
    Pinned,
    /// The program's own host memory, pinned by `hipHostRegister`.
    Registered,
    Managed,
    /// From `hipMallocAsync` or a graph's allocation node.
    StreamOrdered,
    /// Mapped by `hipMemMap`.
    Virtual,
    /// Another process's or another API's.
    Imported,
    /// A `__device__` variable, or the descriptor of a texture or surface object.
    Variable,
    /// An array or a `hipMemCreate` handle. Its address is the handle, and no pointer leads into it.
    Opaque,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    /// `hipFree`, `hipHostFree` and the like.
    Free,
    FreeAsync,
    Unregister,
    Unmap,
    CloseImport,
    /// `hipMemRelease`, or the end of a texture or surface object. A handle can be imported or retained, so it may be
    /// unknown, or released more than once.
    ReleaseHandle,
}

/// The padding on each side of an allocation under `red_zones`. It keeps the start on a page boundary.
pub const RED_ZONE_BYTES: u64 = 4096;

/// A write to a red zone of the allocation at `address`.
#[derive(Clone, Debug)]
pub struct Damage {
    pub address: u64,
    pub bytes: u64,
    /// From the first changed byte to the last.
    pub written: std::ops::Range<u64>,
}

/// What changes how much unused memory a pool of stream-ordered memory holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoolOp {
    /// Sets its release threshold.
    Keep {
        bytes: u64,
    },
    /// Releases all but this much now.
    Trim {
        bytes: u64,
    },
    Destroy,
}

#[derive(Clone, Debug)]
pub struct Transfer {
    /// The first byte at each end, with any position that the call gives added in.
    pub to: u64,
    pub from: u64,
    pub extent: Extent,
    /// What the call says of each end. HIP goes by the pointer where it knows it.
    pub to_side: Side,
    pub from_side: Side,
    pub is_async: bool,
    /// It is one of the `hipMemcpyPeer` functions.
    pub is_peer: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Host,
    Device,
    /// `hipMemcpyDefault`.
    Unstated,
    /// An array or a symbol: device memory whose address the call does not give. In its place is the array's handle,
    /// or the symbol plus the offset.
    Opaque,
}

/// The bytes of a copy or fill: one run of `width`, or rows of it.
#[derive(Clone, Debug, Default)]
pub struct Extent {
    pub width: u64,
    pub rows: Option<Box<Rows>>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Rows {
    pub height: u64,
    pub depth: u64,
    pub to: Pitch,
    /// Unused in a fill.
    pub from: Pitch,
}

/// The bytes from one row to the next, and from one slice to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pitch {
    pub row: u64,
    pub slice: u64,
}

impl Extent {
    pub fn bytes(&self) -> u64 {
        let rows = self.rows.as_ref().map_or(1, |rows| rows.height.saturating_mul(rows.depth));
        self.width.saturating_mul(rows)
    }

    /// From the first byte to the last at an end with this pitch, with the gaps between rows.
    pub fn span(&self, pitch: Pitch) -> u64 {
        let Some(rows) = self.rows.as_ref().filter(|_| self.bytes() > 0) else { return self.bytes() };
        let in_slice = (rows.height - 1).saturating_mul(pitch.row).saturating_add(self.width);
        in_slice.saturating_add((rows.depth - 1).saturating_mul(pitch.slice))
    }
}

/// What the host waits for, or asks about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Awaited {
    Device,
    /// The call's stream.
    Stream,
    Event(u64),
}

/// Graphs and nodes are given by their handles.
#[derive(Clone, Debug)]
pub enum GraphOp {
    Create {
        graph: u64,
    },
    Clone {
        graph: u64,
        original: u64,
    },
    /// `into` is 0 unless the capture adds to a graph that exists.
    BeginCapture {
        into: u64,
    },
    EndCapture {
        graph: u64,
    },
    /// `hipStreamGetCaptureInfo_v2` gave the graph that the call's stream is being captured into.
    NameCapture {
        graph: u64,
    },
    /// `work` is what the node does, as the call that does the same on a stream would give it, or a
    /// [`GraphOp::Child`].
    AddNode {
        graph: u64,
        node: u64,
        work: Box<Op>,
    },
    /// Changes a node in its graph, or only in `exec`.
    SetNode {
        exec: Option<GraphId>,
        node: u64,
        work: Box<Op>,
    },
    EnableNode {
        exec: GraphId,
        node: u64,
        is_enabled: bool,
    },
    RemoveNode {
        node: u64,
    },
    /// The work of a node that holds a copy of another graph.
    Child {
        graph: u64,
    },
    /// `hipGraphChildGraphNodeGetGraph` gave the copy that a node holds.
    NameChild {
        node: u64,
        graph: u64,
    },
    /// `hipGraphNodeFindInClone` gave `node` for `original`.
    NameClonedNode {
        graph: u64,
        node: u64,
        original: u64,
    },
    /// `hipGraphGetNodes` or `hipGraphGetRootNodes` gave these.
    NameNodes {
        graph: u64,
        nodes: Box<[u64]>,
    },
    Instantiate {
        exec: GraphId,
        graph: u64,
    },
    Update {
        exec: GraphId,
        graph: u64,
    },
    Replay {
        exec: GraphId,
    },
}

impl Op {
    /// Whether it runs on the GPU or changes memory.
    pub fn is_work(&self) -> bool {
        use Op::{Allocate, Copy, Fill, Free, HostFunction, Launch};
        matches!(self, Launch(_) | Copy(_) | Fill { .. } | Allocate { .. } | Free { .. } | HostFunction)
    }

    /// Whether it goes in a stream, so that a capture takes it.
    pub fn is_queued(&self) -> bool {
        match self {
            Self::Launch(_) | Self::HostFunction | Self::Graph(GraphOp::Replay { .. }) => true,
            Self::Copy(copy) => copy.is_async,
            Self::Fill { is_async, .. } => *is_async,
            Self::Allocate { kind, .. } => *kind == MemoryKind::StreamOrdered,
            Self::Free { how, .. } => *how == Release::FreeAsync,
            _ => false,
        }
    }
}
