//! What the name of a call tells. Files keep no pointers, so some effects are only possible.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::event::Effect::{Allocation, DeviceToHost, HostSync, HostToDevice};
use crate::event::{Direction, Effects};

/// What a row of an API table is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    /// It matters only as the moment at which a dispatch or copy was made, as an HSA call does.
    Other,
    /// A HIP call that no rule looks at.
    OtherHip,
    Range,
    /// A mark, or any other ROCTx call that changes nothing.
    Mark,
    Pause,
    Resume,
    /// A place in [`HIP_CALLS`].
    Hip(u16),
    /// A place in the trace's list of operations: JSON has numbers, whose names can come later in the file.
    Numbered(u16),
}

const PLAIN: [Call; 6] = [Call::Other, Call::OtherHip, Call::Range, Call::Mark, Call::Pause, Call::Resume];

impl Call {
    /// `function` is the user's text for a range.
    pub fn classify(domain: Family, function: &str) -> Self {
        match (domain, function) {
            (Family::Hip, _) => {
                let mut name = SmallVec::<[u8; 64]>::from_slice(function.as_bytes());
                name.make_ascii_lowercase();
                let name = name.strip_suffix(b"_spt").unwrap_or(&name);
                PLACES.get(name).map_or(Self::OtherHip, |&place| Self::Hip(place))
            }
            (Family::Control, _) if function.eq_ignore_ascii_case("roctxProfilerPause") => Self::Pause,
            (Family::Control, _) if function.eq_ignore_ascii_case("roctxProfilerResume") => Self::Resume,
            (Family::Control, _) | (Family::Marker, "roctxMarkA" | "roctxGetThreadId") => Self::Mark,
            (Family::Marker, "roctxRangePop" | "roctxRangeStop") => Self::Mark,
            (Family::Marker, _) => Self::Range,
            (Family::Other, _) => Self::Other,
        }
    }

    pub fn hip(self) -> Option<HipCall> {
        if let Self::Hip(place) = self { Some(HIP_CALLS[usize::from(place)]) } else { None }
    }

    pub fn code(self) -> u32 {
        match self {
            Self::Hip(place) => 1 << 16 | u32::from(place),
            Self::Numbered(place) => 2 << 16 | u32::from(place),
            plain => PLAIN.iter().take_while(|&&call| call != plain).count() as u32,
        }
    }

    pub fn from_code(code: u32) -> Self {
        match code >> 16 {
            0 => PLAIN[code as usize],
            1 => Self::Hip(code as u16),
            _ => Self::Numbered(code as u16),
        }
    }
}

/// The API tables, grouped by how their rows are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Hip,
    Marker,
    /// The ROCTx calls that pause, resume or name something.
    Control,
    Other,
}

impl Family {
    /// From rocprofv3's domain, or rocprofiler-systems' category.
    pub fn of(domain: &[u8]) -> Self {
        let starts = |prefix: &str| {
            domain.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix.as_bytes()))
        };
        if starts("HIP_RUNTIME") || starts("rocm_hip_api") {
            Self::Hip
        } else if starts("MARKER_CORE") || starts("rocm_marker_api") {
            Self::Marker
        } else if starts("MARKER_") {
            Self::Control
        } else {
            Self::Other
        }
    }
}

/// From a name such as `MEMORY_COPY_HOST_TO_DEVICE`.
pub fn direction(name: &str) -> Option<Direction> {
    let name = name.to_ascii_lowercase().replace(['_', ' '], "-");
    DIRECTIONS.into_iter().find(|direction| name.ends_with(direction.name()))
}

/// In the order of the SDK's operations, which count from 1.
pub const DIRECTIONS: [Direction; 4] =
    [Direction::HostToHost, Direction::HostToDevice, Direction::DeviceToHost, Direction::DeviceToDevice];

#[derive(Clone, Copy, Debug)]
pub struct HipCall {
    pub name: &'static str,
    pub role: Role,
}

impl HipCall {
    /// Whether a copy record in this direction tells what the call did. HSA is given one agent for both sides of a
    /// rectangle, so SDK 1.0.0 calls each such copy device to device. A batch can hold more than its records show.
    pub fn is_told_by(self, record: Direction) -> bool {
        let is_rectangle = || self.name.contains("2D") || self.name.contains("3D");
        !(self.name.contains("Batch") || (record == Direction::DeviceToDevice && is_rectangle()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Launch,
    GraphLaunch,
    BeginCapture,
    EndCapture,
    Does(Effects),
    /// It waits if the memory is pinned or managed.
    Fill,
    Copy(Wait, Way),
}

/// Whether a copy waits for the GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    Always,
    /// Unless it is from device to device.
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
    Any,
}

/// Bounds on what a call did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EffectBounds {
    pub certain: Effects,
    /// Includes the certain ones.
    pub possible: Effects,
}

impl Role {
    /// `recorded` is the direction in the call's copy record. Small copies run as kernels, and have none.
    pub fn effects(self, recorded: Option<Direction>, is_capturing: bool) -> EffectBounds {
        let (wait, way) = match self {
            Self::Does(effects) => return EffectBounds { certain: effects, possible: effects },
            Self::Fill => {
                return EffectBounds { certain: Effects::NONE, possible: Effects::NONE.with(HostSync) };
            }
            Self::Copy(wait, way) => (wait, recorded.map_or(way, Way::Known)),
            _ => return EffectBounds::default(),
        };
        let (mut certain, mut possible) = match way {
            Way::Known(direction) => (crossing(direction), crossing(direction)),
            Way::AtMost(direction) => (Effects::NONE, crossing(direction)),
            Way::Any => (Effects::NONE, Effects::NONE.with(DeviceToHost).with(HostToDevice)),
        };
        if wait == Wait::Always || (wait == Wait::ForHostMemory && !certain.is_empty()) {
            certain = certain.with(HostSync);
        }
        if wait == Wait::Always || way != Way::Known(Direction::DeviceToDevice) {
            possible = possible.with(HostSync);
        }
        // It may only have been added to a graph.
        if is_capturing && wait == Wait::Perhaps && recorded.is_none() {
            certain = Effects::NONE;
        }
        EffectBounds { certain, possible }
    }
}

fn crossing(direction: Direction) -> Effects {
    match direction {
        Direction::HostToDevice => Effects::NONE.with(HostToDevice),
        Direction::DeviceToHost => Effects::NONE.with(DeviceToHost),
        Direction::HostToHost | Direction::DeviceToDevice => Effects::NONE,
    }
}

const TO_DEVICE: Direction = Direction::HostToDevice;
const TO_HOST: Direction = Direction::DeviceToHost;
const ON_DEVICE: Way = Way::Known(Direction::DeviceToDevice);

const ROLES: &[(Role, &str)] = &[
    (
        Role::Launch,
        "hipLaunchKernel hipExtLaunchKernel hipLaunchKernelExC hipDrvLaunchKernelEx hipLaunchByPtr \
         hipModuleLaunchKernel hipExtModuleLaunchKernel hipHccModuleLaunchKernel hipLaunchCooperativeKernel \
         hipModuleLaunchCooperativeKernel hipLaunchCooperativeKernelMultiDevice \
         hipModuleLaunchCooperativeKernelMultiDevice hipExtLaunchMultiKernelMultiDevice",
    ),
    (Role::GraphLaunch, "hipGraphLaunch"),
    (Role::BeginCapture, "hipStreamBeginCapture hipStreamBeginCaptureToGraph"),
    (Role::EndCapture, "hipStreamEndCapture"),
    (
        Role::Does(Effects::NONE.with(HostSync)),
        "hipDeviceSynchronize hipStreamSynchronize hipEventSynchronize hipCtxSynchronize hipFree hipHostFree \
         hipFreeHost hipFreeArray hipArrayDestroy hipFreeMipmappedArray hipMipmappedArrayDestroy \
         hipHostUnregister hipDeviceReset hipStreamDestroy hipExecutionCtxSynchronize",
    ),
    (
        Role::Fill,
        "hipMemset hipMemsetD8 hipMemsetD16 hipMemsetD32 hipMemset2D hipMemset3D hipMemsetD2D8 hipMemsetD2D16 \
         hipMemsetD2D32",
    ),
    (
        Role::Does(Effects::NONE.with(Allocation)),
        "hipMalloc hipMallocAsync hipMallocFromPoolAsync hipMallocManaged hipMallocPitch hipMalloc3D \
         hipMallocArray hipMalloc3DArray hipMallocMipmappedArray hipMallocHost hipHostMalloc hipHostAlloc \
         hipExtHostAlloc hipExtMallocWithFlags hipMemAllocHost hipMemAllocPitch hipMemCreate hipArrayCreate \
         hipArray3DCreate hipMipmappedArrayCreate",
    ),
    (Role::Copy(Wait::Always, Way::Any), "hipMemcpyWithStream"),
    (
        Role::Copy(Wait::ForHostMemory, Way::Any),
        "hipMemcpy hipMemcpy2D hipMemcpy3D hipMemcpyParam2D hipDrvMemcpy2DUnaligned hipDrvMemcpy3D",
    ),
    (
        Role::Copy(Wait::Perhaps, Way::Any),
        "hipMemcpyAsync hipMemcpy2DAsync hipMemcpy3DAsync hipMemcpyParam2DAsync hipDrvMemcpy3DAsync \
         hipMemcpyBatchAsync hipExtMemcpyBatchAsync hipMemcpy3DBatchAsync",
    ),
    (Role::Copy(Wait::ForHostMemory, Way::Known(TO_DEVICE)), "hipMemcpyHtoD hipMemcpyHtoA"),
    (Role::Copy(Wait::ForHostMemory, Way::Known(TO_HOST)), "hipMemcpyDtoH hipMemcpyAtoH"),
    (Role::Copy(Wait::Perhaps, Way::Known(TO_DEVICE)), "hipMemcpyHtoDAsync hipMemcpyHtoAAsync"),
    (Role::Copy(Wait::Perhaps, Way::Known(TO_HOST)), "hipMemcpyDtoHAsync hipMemcpyAtoHAsync"),
    (Role::Copy(Wait::ForHostMemory, ON_DEVICE), "hipMemcpyDtoD hipMemcpyDtoDAsync"),
    (
        Role::Copy(Wait::ForHostMemory, Way::AtMost(TO_DEVICE)),
        "hipMemcpyToSymbol hipMemcpyToArray hipMemcpy2DToArray",
    ),
    (
        Role::Copy(Wait::ForHostMemory, Way::AtMost(TO_HOST)),
        "hipMemcpyFromSymbol hipMemcpyFromArray hipMemcpy2DFromArray",
    ),
    (Role::Copy(Wait::Perhaps, Way::AtMost(TO_DEVICE)), "hipMemcpyToSymbolAsync hipMemcpy2DToArrayAsync"),
    (Role::Copy(Wait::Perhaps, Way::AtMost(TO_HOST)), "hipMemcpyFromSymbolAsync hipMemcpy2DFromArrayAsync"),
];

static HIP_CALLS: LazyLock<Vec<HipCall>> = LazyLock::new(|| {
    let calls =
        |&(role, names): &(Role, &'static str)| names.split(' ').map(move |name| HipCall { name, role });
    ROLES.iter().flat_map(calls).collect()
});

/// By name, in lower case.
static PLACES: LazyLock<FxHashMap<Vec<u8>, u16>> = LazyLock::new(|| {
    HIP_CALLS.iter().map(|call| call.name.as_bytes().to_ascii_lowercase()).zip(0..).collect()
});
