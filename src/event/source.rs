//! Where events come from, and what that source can show.

/// How the stream of events relates to the program's life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// Watched from its start.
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

/// The kinds of event that a source sends. Their absence is evidence only where the flag is set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    pub dispatches: bool,
    /// Dispatch ids are the SDK's own, not numbers that a reader made up.
    pub dispatch_ids: bool,
    /// Dispatches carry their start and end.
    pub times: bool,
    /// Launch calls and graph capture.
    pub launch_calls: bool,
    /// Which graph each replay ran.
    pub graphs: bool,
    /// The HIP calls that sync, allocate or copy.
    pub effects: bool,
    pub code_loads: bool,
    pub ranges: bool,
    /// Pause and resume.
    pub gate: bool,
    /// Copies by DMA engines.
    pub copies: bool,
    /// Python calls.
    pub functions: bool,
    pub faults: bool,
}
