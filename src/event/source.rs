//! Where events come from, and what that source can show.

use enumset::{EnumSet, EnumSetType};

/// How the stream of events relates to the program's life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Source {
    /// Watched from its start.
    #[default]
    Live,
    /// A forked child: dispatch ids go on from its parent's, and it may close ranges that the parent opened.
    Forked,
    /// Joined while it ran, and left before it ends.
    Attached,
    /// Read from another tool's files, which people trim.
    Files,
}

impl Source {
    /// False if kernels, dispatches and ranges can predate the first event.
    pub fn saw_the_start(self) -> bool {
        matches!(self, Self::Live | Self::Files)
    }
}

/// A kind of thing that a source can show.
#[derive(Debug, EnumSetType)]
pub enum Evidence {
    Dispatches,
    /// Dispatch ids are the SDK's own, not numbers that a reader made up.
    DispatchIds,
    /// Dispatches carry their start and end.
    Times,
    /// Launch calls and graph capture.
    LaunchCalls,
    /// The HIP calls that sync, allocate or copy, by name at least.
    Effects,
    /// HIP calls whole: with their pointers, streams, kernels, statuses and stacks.
    Calls,
    CodeLoads,
    Ranges,
    /// Pause and resume.
    Gate,
    /// Copies by DMA engines.
    Copies,
    /// Python calls.
    Functions,
    Faults,
    /// The process as it runs: its clock, and what never ends, which no file has a row for.
    Process,
}

/// What a source shows. An event's absence is evidence only if its kind is in the set.
pub type Coverage = EnumSet<Evidence>;

/// The kinds that are paired with `true`.
pub fn coverage_of(kinds: impl IntoIterator<Item = (Evidence, bool)>) -> Coverage {
    kinds.into_iter().filter_map(|(kind, is_shown)| is_shown.then_some(kind)).collect()
}
