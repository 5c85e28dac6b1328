//! The top-level keys of a rules file. Each is also a `ROCPROF_GUARD_<KEY>` variable.

use std::path::PathBuf;
use std::time::Duration;

pub const VARIABLE_PREFIX: &str = "ROCPROF_GUARD_";

/// The variable that sets `key`.
pub fn variable_name(key: &str) -> String {
    format!("{VARIABLE_PREFIX}{}", key.to_uppercase())
}

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub counters: Vec<String>,
    /// Counters that must be above 0 in every dispatch, as `SQ_WAVES` must.
    pub positive_counters: Vec<String>,
    pub start_paused: bool,
    pub gate: Gate,
    /// Each resume needs its own pause, as with rocprofv3's `--selected-regions-ref-count`.
    pub nested_pauses: bool,
    /// If set, a hang also ends the process.
    pub hang_timeout: Option<Duration>,
    /// Raised a moment before a hung process is ended.
    pub hang_signal: Option<i32>,
    /// Without it nothing is written but stderr.
    pub output: Option<PathBuf>,
    pub export: Vec<Export>,
    /// Print what the program launched, waited for, copied and allocated, and at which lines.
    pub account: bool,
    pub require_gpu_work: bool,
    pub halt_on_error: bool,
    /// Warnings are errors, unless the user has given their rule a severity.
    pub strict: bool,
    /// Pad device allocations, and look for writes to the padding.
    pub red_zones: bool,
    /// Off, the guard judges calls alone and leaves the queues untouched.
    pub trace_dispatches: bool,
    /// Follow DMA copies, for `copy-unfinished` and exports. It can stall the SDK for 30 s at exit.
    pub trace_copies: bool,
    /// Export every HIP call, not only those that rules need.
    pub trace_hip: bool,
    /// Export HSA calls.
    pub trace_hsa: bool,
    /// Another tool replays kernels, so one dispatch id may be seen several times.
    pub kernel_replay: bool,
    /// Delay streams' work, so that a missing wait changes the program's results.
    pub jitter: bool,
    pub jitter_seed: Option<u64>,
    pub baseline: Option<PathBuf>,
    /// Write `baseline` instead of checking against it.
    pub record_baseline: bool,
    /// Set by `run` and `attach`: the command judges the job, so the process keeps its exit status, prints no
    /// summary, and keeps its report up to date. `run` sets it to a [`crate::report::channel::Ticket`].
    pub supervised: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            counters: Vec::new(),
            positive_counters: Vec::new(),
            start_paused: false,
            gate: Gate::Flag,
            nested_pauses: false,
            hang_timeout: None,
            hang_signal: None,
            output: None,
            export: Vec::new(),
            account: false,
            require_gpu_work: false,
            halt_on_error: false,
            strict: false,
            red_zones: false,
            trace_dispatches: true,
            trace_copies: false,
            trace_hip: false,
            trace_hsa: false,
            kernel_replay: false,
            jitter: false,
            jitter_seed: None,
            baseline: None,
            record_baseline: false,
            supervised: false,
        }
    }
}

/// How counting stops while paused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gate {
    /// Decline each dispatch in the callback.
    Flag,
    /// Stop the SDK's context as rocprofv3 does, which can hang it.
    Context,
}

impl Gate {
    pub const ALL: [Self; 2] = [Self::Flag, Self::Context];

    pub fn name(self) -> &'static str {
        match self {
            Self::Flag => "flag",
            Self::Context => "context",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Export {
    Csv,
    Json,
    Rocpd,
    Perfetto,
    Timemory,
}

impl Export {
    pub const ALL: [Self; 5] = [Self::Csv, Self::Json, Self::Rocpd, Self::Perfetto, Self::Timemory];

    pub fn name(self) -> &'static str {
        match self {
            Self::Csv => "csv",
            Self::Json => "json",
            Self::Rocpd => "rocpd",
            Self::Perfetto => "perfetto",
            Self::Timemory => "timemory",
        }
    }
}
