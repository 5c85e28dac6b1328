//! The rows of all formats in one form.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::calls::Call;
use crate::event::{Counting, Direction, Dispatch, Span, ThreadId, Window};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DispatchRow {
    pub dispatch: Dispatch,
    pub span: Span,
}

/// A counter record, or a part of one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Counted {
    pub row: DispatchRow,
    /// Which of kernel replay's runs of the dispatch it comes from, or 0 if the file does not say.
    pub pass: u32,
    pub values: Values,
}

/// A counter's place in the trace's list of counters.
pub type CounterIndex = u16;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Value {
    pub counter: CounterIndex,
    pub value: f64,
}

/// One counter record: a sum for each counter, in the order of their indexes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Values(SmallVec<[Value; 4]>);

impl Values {
    /// Adds an instance. An invalid one replaces the sum, which would hide it.
    pub fn add(&mut self, counter: CounterIndex, value: f64) {
        let is_valid = |value: f64| value >= 0.0;
        match self.0.binary_search_by_key(&counter, |known| known.counter) {
            Ok(at) if !is_valid(value) => self.0[at].value = value,
            Ok(at) if is_valid(self.0[at].value) => self.0[at].value += value,
            Ok(_) => {}
            Err(at) => self.0.insert(at, Value { counter, value }),
        }
    }

    pub fn add_all(&mut self, other: &Self) {
        other.iter().for_each(|part| self.add(part.counter, part.value));
    }

    /// Adds another run of the same dispatch. A counter that both have keeps its first value, unless that would
    /// hide a zero or an invalid one.
    pub fn add_pass(&mut self, other: &Self) {
        for part in other.iter() {
            match self.0.binary_search_by_key(&part.counter, |known| known.counter) {
                Ok(at) if part.value > 0.0 || self.0[at].value < 0.0 || self.0[at].value.is_nan() => {}
                Ok(at) => self.0[at] = part,
                Err(at) => self.0.insert(at, part),
            }
        }
    }

    pub fn has(&self, counter: CounterIndex) -> bool {
        self.0.binary_search_by_key(&counter, |known| known.counter).is_ok()
    }

    pub fn iter(&self) -> impl Iterator<Item = Value> {
        self.0.iter().copied()
    }

    pub fn counters(&self) -> impl Iterator<Item = CounterIndex> {
        self.iter().map(|value| value.counter)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}

/// A dispatch with all that the files say about it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Work {
    pub row: DispatchRow,
    pub shows: Shows,
    pub values: Values,
    pub launch: LaunchState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Shows {
    Dispatch,
    CountedDispatch,
    /// Its counter record names another kernel or GPU, and follows on its own.
    DispatchOfOtherRecord,
    /// Such a record, or one too many.
    RecordOnly,
}

impl Shows {
    pub fn has_record(self) -> bool {
        matches!(self, Self::CountedDispatch | Self::RecordOnly)
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LaunchState {
    pub window: Window,
    pub counting: Counting,
    pub placement: Placement,
}

/// What the correlation id of a dispatch leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Placement {
    Unknown,
    /// The call that enqueued it, and so the time of its launch.
    InCall,
    /// The innermost range at its launch, which is what the SDK gives when no calls are traced.
    InRange,
    /// The same, but the range may have been stopped before the launch. The SDK keeps a stack of ids for each thread,
    /// and `roctxRangeStop` pops the top of its caller's. So a range that is stopped on another thread, or out of
    /// order, leaves its id to later launches.
    InOrAfterRange,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RangeKind {
    /// From `roctxRangeStart`. Only JSON and rocpd tell.
    Started,
    Other,
}

impl RangeKind {
    pub fn of(operation: &str) -> Self {
        if matches!(operation, "roctxProcessRangeA" | "roctxRangeStartA") {
            Self::Started
        } else {
            Self::Other
        }
    }
}

/// A HIP or HSA call, a range or a mark.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CallRow {
    pub call: Call,
    pub thread: ThreadId,
    pub correlation: u64,
    pub span: Span,
    /// Only JSON has a call's `hipError_t`.
    pub status: Option<i32>,
    /// A range's name.
    pub text: String,
    pub range: RangeKind,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct CopyRow {
    pub direction: Direction,
    pub correlation: u64,
    pub span: Span,
}

/// A copy whose call was found.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct CopyMade {
    pub thread: ThreadId,
    pub direction: Direction,
}
