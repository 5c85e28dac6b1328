//! GPUs and the work sent to them.

use serde::{Deserialize, Serialize};

use super::{AgentId, CopyId, CounterId, DispatchId, KernelId, Nanos, QueueId, ThreadId};

/// A CPU or GPU.
#[derive(Clone, Debug, Default)]
pub struct Agent {
    pub id: AgentId,
    pub is_gpu: bool,
    /// Its place among agents of its kind: the 0 of "GPU 0".
    pub index: u32,
    pub node: u32,
    pub logical_node: u32,
    /// The architecture of a GPU, such as `gfx90a`. Empty if the source does not say.
    pub name: String,
    pub vendor: String,
    pub product: String,
    pub model: String,
    /// The numeric columns of rocprofv3's agent table, by their names in lower case.
    pub properties: Vec<(&'static str, u64)>,
}

/// One run of a kernel, as the SDK describes it at each stage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dispatch {
    pub id: DispatchId,
    pub kernel: KernelId,
    pub agent: AgentId,
    pub queue: QueueId,
    pub correlation: u64,
    /// The thread that enqueued it.
    pub thread: ThreadId,
    /// In work-items. A source that knows only the product gives `[product, 1, 1]`; zeros mean unknown.
    pub grid: [u32; 3],
    pub workgroup: [u16; 3],
    /// Per work-item.
    pub scratch_bytes: u32,
    pub lds_bytes: u32,
}

/// When something ran. Both ends are 0 if the source has no times.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub start: Nanos,
    pub end: Nanos,
}

/// The call that a dispatch was enqueued in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// A call that launches a kernel or a graph.
    Launch,
    /// A call that the guard made itself.
    Guard,
    /// Another call, or none that was traced.
    Other,
}

/// Whether profiling was on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Window {
    #[default]
    Resumed,
    Paused,
}

/// Whether a counter record should follow a dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Counting {
    /// Nothing is counted on its GPU.
    Off,
    Due,
    /// It was launched while paused, so a record is a leak.
    Declined,
    /// Either is right: the launch raced a pause, or a file's writer may have filtered kernels.
    Optional,
}

#[derive(Clone, Debug, Default)]
pub struct Counter {
    pub id: CounterId,
    pub name: String,
    pub description: String,
    pub block: String,
    pub expression: String,
}

/// A copy made by a DMA engine. Small copies run as kernels instead.
#[derive(Clone, Copy, Debug)]
pub struct Copy {
    pub id: CopyId,
    pub direction: Direction,
    pub from: AgentId,
    pub to: AgentId,
    pub bytes: u64,
    pub correlation: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Direction {
    HostToHost,
    HostToDevice,
    DeviceToHost,
    DeviceToDevice,
}

impl Direction {
    pub fn name(self) -> &'static str {
        match self {
            Self::HostToHost => "host-to-host",
            Self::HostToDevice => "host-to-device",
            Self::DeviceToHost => "device-to-host",
            Self::DeviceToDevice => "device-to-device",
        }
    }
}
