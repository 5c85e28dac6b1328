//! What a row of an API table is, by its name.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::effects::Action;
use crate::event::{Direction, HipFunction, Role};
use crate::hip;

/// What a row of an API table is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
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
    /// A place in [`KNOWN_FUNCTIONS`].
    Hip(u16),
    /// A place in the trace's list of operations: JSON has numbers, whose names can come later in the file.
    Numbered(u16),
}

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

    pub fn hip(self) -> Option<KnownFunction> {
        if let Self::Hip(place) = self { Some(KNOWN_FUNCTIONS[usize::from(place)]) } else { None }
    }

    /// The same call where the file shows that its first argument is null. To free null does nothing.
    pub fn with_null_argument(self) -> Self {
        let is_free = |call: KnownFunction| matches!(call.action, Some(Action::Free(_)));
        if self.hip().is_some_and(is_free) { Self::OtherHip } else { self }
    }
}

/// How rocprofv3 can write a null pointer.
pub const NULLS: [&str; 4] = ["0", "0x0", "(null)", "(nil)"];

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
pub struct KnownFunction {
    pub function: &'static HipFunction,
    /// `None` for a launch, and for the start and end of a capture.
    pub action: Option<Action>,
}

impl KnownFunction {
    /// Whether a copy record in this direction tells what the call did. HSA is given one agent for both sides of a
    /// rectangle, so SDK 1.0.0 calls each such copy device to device. A batch can hold more than its records show.
    pub fn is_told_by(self, record: Direction) -> bool {
        let name = self.function.name;
        let is_rectangle = || name.contains("2D") || name.contains("3D");
        !(name.contains("Batch") || (record == Direction::DeviceToDevice && is_rectangle()))
    }
}

/// The functions that a rule can look at. An `_spt` form is read as the plain one.
static KNOWN_FUNCTIONS: LazyLock<Vec<KnownFunction>> = LazyLock::new(|| {
    let plain = hip::functions().filter(|function| !function.call.name.ends_with("_spt"));
    let all = plain.map(|function| KnownFunction { function: &function.call, action: Action::of(function) });
    let follows_launches =
        |role: Role| role.is_launch() || matches!(role, Role::BeginCapture | Role::EndCapture);
    all.filter(|known| known.action.is_some() || follows_launches(known.function.role)).collect()
});

/// By name, in lower case.
static PLACES: LazyLock<FxHashMap<Vec<u8>, u16>> = LazyLock::new(|| {
    KNOWN_FUNCTIONS.iter().map(|known| known.function.name.as_bytes().to_ascii_lowercase()).zip(0..).collect()
});
