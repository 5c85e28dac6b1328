//! What a HIP function does, whatever its arguments. Files keep no pointers, so some effects are only possible.

use crate::event::Effect::{Allocation, DeviceToHost, HostSync, HostToDevice};
use crate::event::{
    Direction, Effects, Geometry, Handle, Launch, MemoryKind, Op, PoolOp, Release, Role, Side, Transfer,
};
use crate::hip::{Function, MAX_WORDS, Naming, Process};

/// What a function's effects follow from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Wait,
    Allocate(MemoryKind),
    Free(Release),
    /// No file tells whether it waits.
    MayWait,
    Fill {
        is_async: bool,
    },
    Copy(Wait, Way),
}

/// Whether a copy waits for the GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// A blocking copy of an array does.
    Always,
    /// Unless it stays within one GPU.
    ForHostMemory,
    /// An async copy does if the host memory is pageable, which no file says.
    Perhaps,
}

/// What a copy's name says of its direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    Known(Direction),
    /// This one, or device to device.
    AtMost(Direction),
    /// From one GPU to another, or to itself.
    Peer,
    Any,
}

/// What came before a call.
#[derive(Clone, Copy, Debug, Default)]
pub struct EarlierCalls {
    /// The process has allocated stream-ordered memory.
    pub has_pool: bool,
    /// The thread has waited, and since then has neither given the GPU work nor entered a range.
    pub has_waited: bool,
}

/// Bounds on what a call did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EffectBounds {
    pub certain: Effects,
    /// Includes the certain ones.
    pub possible: Effects,
}

const SYNC: Effects = enumset::enum_set!(HostSync);

/// A call whose arguments say as little as they can: each is 4, which as a kind is `hipMemcpyDefault`, and no struct
/// names an array.
struct Unstated;

impl Process for Unstated {
    fn word(&self, _: u64) -> Option<u64> {
        Some(0)
    }

    fn half_word(&self, _: u64) -> Option<u32> {
        Some(4)
    }

    fn has_succeeded(&self) -> bool {
        true
    }

    fn launch(&self, _: u64, _: u64, _: u64, _: Geometry) -> Launch {
        Launch::default()
    }

    fn note(&self, _: Naming) {}
}

impl Action {
    /// `None` if the function has no effects.
    pub fn of(function: &Function) -> Option<Self> {
        Some(match (function.call.role, function.decode(&[4; MAX_WORDS], &Unstated).1) {
            (Role::Launch | Role::GraphLaunch | Role::BeginCapture | Role::EndCapture, _) => return None,
            (Role::Wait, _) | (_, Op::Destroy(Handle::Stream(_))) => Self::Wait,
            (_, Op::Allocate { kind, .. }) => Self::Allocate(kind),
            (_, Op::Free { how, .. }) => Self::Free(how),
            (_, Op::Pool(PoolOp::Trim { .. })) => Self::MayWait,
            (_, Op::Fill { is_async, .. }) => Self::Fill { is_async },
            (_, Op::Copy(copy)) => Self::of_copy(&copy, function.word("symbol").is_some()),
            (Role::Copy, _) => Self::Copy(Wait::Perhaps, Way::Any),
            _ => return None,
        })
    }

    fn of_copy(copy: &Transfer, has_symbol: bool) -> Self {
        use Side::{Device, Host, Opaque, Unstated};
        let way = match (copy.from_side, copy.to_side) {
            _ if copy.is_peer => Way::Peer,
            (Host, Device | Opaque) => Way::Known(Direction::HostToDevice),
            (Device | Opaque, Host) => Way::Known(Direction::DeviceToHost),
            (Device | Opaque, Device | Opaque) => Way::Known(Direction::DeviceToDevice),
            (Unstated, Opaque) => Way::AtMost(Direction::HostToDevice),
            (Opaque, Unstated) => Way::AtMost(Direction::DeviceToHost),
            _ => Way::Any,
        };
        let has_array = !has_symbol && [copy.from_side, copy.to_side].contains(&Opaque);
        let wait = match (copy.is_async, has_array) {
            (true, _) => Wait::Perhaps,
            (false, true) => Wait::Always,
            (false, false) => Wait::ForHostMemory,
        };
        Self::Copy(wait, way)
    }

    pub fn after(self, earlier: EarlierCalls) -> Self {
        match self {
            // Memory from a pool is freed with no wait.
            Self::Free(Release::Free | Release::FreeAsync) if earlier.has_pool => Self::MayWait,
            // A wait for work that the thread has just drained is no second sync, and files do not name the stream.
            Self::Wait | Self::Free(_) if earlier.has_waited && self.surely_waits(None) => Self::MayWait,
            _ => self,
        }
    }

    pub fn surely_waits(self, recorded: Option<Direction>) -> bool {
        self.effects(recorded, false).certain.contains(HostSync)
    }

    pub fn is_from_pool(self) -> bool {
        self == Self::Allocate(MemoryKind::StreamOrdered)
    }

    /// Whether the call gives a stream work.
    pub fn is_work(self) -> bool {
        matches!(self, Self::Fill { .. } | Self::Copy(..))
    }

    /// `recorded` is the direction in the call's copy record. Small copies run as kernels, and have none.
    pub fn effects(self, recorded: Option<Direction>, is_capturing: bool) -> EffectBounds {
        let (certain, possible) = match self {
            Self::Copy(wait, way) => copy_effects(wait, way, recorded, is_capturing),
            Self::Free(Release::ReleaseHandle) => Default::default(),
            Self::Free(Release::Unmap)
            | Self::Allocate(MemoryKind::Virtual)
            | Self::MayWait
            | Self::Fill { is_async: false } => (Effects::empty(), SYNC),
            Self::Wait | Self::Free(_) => (SYNC, SYNC),
            Self::Allocate(MemoryKind::StreamOrdered) => (Effects::only(Allocation), SYNC),
            Self::Allocate(MemoryKind::Registered | MemoryKind::Imported | MemoryKind::Variable) => {
                Default::default()
            }
            Self::Allocate(_) => (Effects::only(Allocation), Effects::empty()),
            Self::Fill { is_async: true } => Default::default(),
        };
        EffectBounds { certain, possible: possible.union(certain) }
    }
}

/// The certain effects, and the possible ones.
fn copy_effects(wait: Wait, way: Way, recorded: Option<Direction>, is_capturing: bool) -> (Effects, Effects) {
    let (mut certain, mut possible) = match recorded.map_or(way, Way::Known) {
        Way::Known(direction) => (crossing(direction), crossing(direction)),
        Way::AtMost(direction) => (Effects::empty(), crossing(direction)),
        Way::Peer => Default::default(),
        Way::Any => (Effects::empty(), DeviceToHost | HostToDevice),
    };
    if wait == Wait::Always || (wait == Wait::ForHostMemory && !certain.is_empty()) {
        certain |= HostSync;
    }
    // Within one GPU, a copy runs as a kernel and leaves no record.
    if way != Way::Known(Direction::DeviceToDevice) || recorded.is_some() {
        possible |= HostSync;
    }
    // It may only have been added to a graph.
    if is_capturing && wait == Wait::Perhaps && recorded.is_none() {
        certain = Effects::empty();
    }
    (certain, possible)
}

fn crossing(direction: Direction) -> Effects {
    match direction {
        Direction::HostToDevice => Effects::only(HostToDevice),
        Direction::DeviceToHost => Effects::only(DeviceToHost),
        Direction::HostToHost | Direction::DeviceToDevice => Effects::empty(),
    }
}
