//! One line of a recording, and what its call means. The folder's README gives the format.

use rocprof_guard::event::*;
use serde::{Deserialize, Deserializer};

/// The largest argument in which a word is a hint.
const SMALL_STRUCT: u64 = 256;

#[derive(Clone, Copy, Default)]
pub struct Hex(pub u64);

impl<'de> Deserialize<'de> for Hex {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        u64::from_str_radix(&<&str>::deserialize(from)?[2..], 16).map(Self).map_err(serde::de::Error::custom)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Line<'a> {
    pub thread: u32,
    pub call: Option<&'a str>,
    pub status: i32,
    pub driver: u8,
    pub began: Option<usize>,
    pub stream: Hex,
    pub define: Option<u64>,
    pub name: &'a str,
    pub sizes: Vec<u64>,
    pub kernel: Option<u64>,
    /// The parameter, offset and value of each word that looks like an address.
    words: Vec<(usize, u64, Hex)>,
    ptr: Hex,
    dst: Hex,
    src: Hex,
    event: Hex,
    end: Hex,
    graph: Hex,
    exec: Hex,
    handle: Hex,
    size: u64,
    count: u64,
    kind: u32,
    flags: u32,
}

impl Line<'_> {
    /// `sizes` are those of the kernel's parameters.
    pub fn launch(&self, kernel: KernelId, sizes: &[u64]) -> Op {
        let pointer = |&(parameter, _, Hex(address)): &(usize, u64, Hex)| {
            let addresses = || self.words.iter().filter(|word| word.0 == parameter).count() as u64;
            let kind = match sizes[parameter] {
                8 => PointerKind::Parameter,
                size if size == 8 * addresses() => PointerKind::Member,
                ..=SMALL_STRUCT => PointerKind::Hint,
                _ => PointerKind::WeakHint,
            };
            Pointer::new(address, parameter, kind, Access::Unknown)
        };
        let arguments = KernelArguments::Pointers(self.words.iter().map(pointer).collect());
        Op::Launch(Launch { kernel, arguments })
    }

    /// The meaning of any call but a launch.
    pub fn op(&self, function: &str) -> Op {
        let (Hex(event), Hex(graph), exec) = (self.event, self.graph, GraphId(self.exec.0));
        let allocate = |Hex(address), kind| Op::Allocate { address, bytes: self.size, kind };
        let free = |Hex(address), how| Op::Free { address, bytes: 0, how };
        let fill =
            |width| Op::Fill { address: self.dst.0, extent: Extent { width, rows: None }, is_async: true };
        let stream = StreamHandle(self.stream.0);
        match function {
            "hipMalloc" => allocate(self.ptr, MemoryKind::Device),
            "hipMallocAsync" => allocate(self.ptr, MemoryKind::StreamOrdered),
            "hipHostMalloc" => allocate(self.ptr, MemoryKind::Pinned),
            "hipHostRegister" => allocate(self.ptr, MemoryKind::Registered),
            "hipMemCreate" => allocate(self.handle, MemoryKind::Opaque),
            "hipMemMap" => allocate(self.ptr, MemoryKind::Virtual),
            "hipGetSymbolAddress" => allocate(self.ptr, MemoryKind::Variable),
            "hipFree" | "hipHostFree" => free(self.ptr, Release::Free),
            "hipFreeAsync" => free(self.ptr, Release::FreeAsync),
            "hipHostUnregister" => free(self.ptr, Release::Unregister),
            "hipMemRelease" => free(self.handle, Release::ReleaseHandle),
            "hipMemUnmap" => Op::Free { address: self.ptr.0, bytes: self.size, how: Release::Unmap },
            "hipMemPoolTrimTo" => Op::Pool(PoolOp::Trim { bytes: 0 }),

            "hipMemcpyAsync" => self.copy(self.kind),
            "hipMemcpyHtoDAsync" => self.copy(1),
            "hipMemcpyDtoHAsync" => self.copy(2),
            "hipMemcpyDtoDAsync" => self.copy(3),
            "hipMemsetAsync" => fill(self.size),
            "hipMemsetD32Async" => fill(4 * self.count),
            "hipLaunchHostFunc" => Op::HostFunction,

            "hipStreamCreate" | "hipStreamCreateWithFlags" | "hipStreamCreateWithPriority" => {
                Op::CreateStream { stream, is_non_blocking: self.flags & 1 != 0 }
            }
            "hipEventCreate" | "hipEventCreateWithFlags" => {
                Op::CreateEvent { event, is_interprocess: self.flags & 4 != 0 }
            }
            "hipStreamDestroy" => Op::Destroy(Handle::Stream(stream)),
            "hipEventDestroy" => Op::Destroy(Handle::Event(event)),
            "hipEventRecord" | "hipEventRecordWithFlags" => Op::Record { event },
            "hipStreamWaitEvent" => Op::WaitEvent { event },
            "hipDeviceSynchronize" | "hipCtxSynchronize" => Op::Wait(Awaited::Device),
            "hipStreamSynchronize" => Op::Wait(Awaited::Stream),
            "hipEventSynchronize" => Op::Wait(Awaited::Event(event)),
            "hipStreamQuery" => Op::Query(Awaited::Stream),
            "hipEventQuery" => Op::Query(Awaited::Event(event)),
            "hipEventElapsedTime" => Op::Query(Awaited::Event(self.end.0)),
            "hipGetLastError" => Op::ReadLastError { clears: true },

            "hipStreamBeginCapture" => Op::Graph(GraphOp::BeginCapture { into: 0 }),
            "hipStreamEndCapture" => Op::Graph(GraphOp::EndCapture { graph }),
            "hipGraphCreate" => Op::Graph(GraphOp::Create { graph }),
            "hipGraphInstantiateWithFlags" => Op::Graph(GraphOp::Instantiate { exec, graph }),
            "hipGraphLaunch" => Op::Graph(GraphOp::Replay { exec }),
            "hipGraphDestroy" => Op::Destroy(Handle::Graph(graph)),
            "hipGraphExecDestroy" => Op::Destroy(Handle::Exec(exec)),
            // The recorder did not decode nodes.
            "hipGraphAddNode" | "hipGraphExecKernelNodeSetParams" => Op::Other,
            "hipFuncGetAttributes" | "hipMemAddressReserve" | "hipMemAddressFree" => Op::Other,
            _ => panic!("{function} is not decoded"),
        }
    }

    /// `kind` is a `hipMemcpyKind`.
    fn copy(&self, kind: u32) -> Op {
        use Side::{Device, Host, Unstated};
        let (from_side, to_side) =
            [(Host, Host), (Host, Device), (Device, Host), (Device, Device), (Unstated, Unstated)]
                [kind as usize];
        let (to, from, extent) = (self.dst.0, self.src.0, Extent { width: self.size, rows: None });
        Op::Copy(Transfer { to, from, extent, to_side, from_side, is_async: true, is_peer: false })
    }
}
