//! What rocprofv3's columns cannot say.
//!
//! A row there stands for a dispatch that was launched once, completed once and needed no gate. Notes list how
//! the run differed from that, so the rows stay as AMD's tools expect them and `check` still finds what the live
//! guard found. They hold evidence and not conclusions: only what no row can show, such as a hang, is carried as a
//! finding.
//!
//! Stored notes must open in every later release: add fields with defaults, and never rename one.

mod restore;
mod take;

use std::collections::{BTreeMap, BTreeSet};

use enumset::enum_set;
pub use restore::Restorer;
use serde::{Deserialize, Serialize};
pub(super) use take::NoteTaker;

use crate::event::{Counting, Coverage, Evidence, Source, Window};
use crate::report::{Ending, Finding, Sample};

/// Ends the name of the notes beside CSV files.
pub const FILE_SUFFIX: &str = "_guard_notes.json";
/// Their key in a results JSON's `metadata`, and their tag in `rocpd_metadata`.
pub const KEY: &str = "rocprof_guard";
/// Of each list that grows with the run. It keeps memory flat; a clean run needs two stretches for each pause.
pub(super) const MAX_ENTRIES: usize = 100_000;

/// What rows and notes can bring back. The findings of a rule that needs more are stored in the notes.
const RESTORED: Coverage = enum_set!(
    Evidence::Dispatches
        | Evidence::DispatchIds
        | Evidence::Times
        | Evidence::Effects
        | Evidence::Ranges
        | Evidence::Gate
);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    format: u32,
    #[serde(with = "SourceName")]
    source: Source,
    ending: Ending,
    simulated: bool,
    dropped_events: u64,
    /// How many dispatches were launched. Ids alone do not show that a file lost its last rows.
    enqueued: u64,
    /// As in the run's report: rows have no launch times, and end where a hang begins.
    timeline: Vec<Sample>,
    peak_in_flight: u64,
    /// Every HIP call has a row, so a call without one was not made.
    has_all_calls: bool,
    /// The counters due from each GPU, by its logical node.
    counters: BTreeMap<u32, Vec<String>>,
    /// In order of id, without overlap.
    stretches: Vec<Stretch>,
    launches: Vec<Launch>,
    /// Dispatches that completed while not in flight: orphans, and second completions.
    stray_completions: BTreeSet<u64>,
    /// Dispatches with a second counter record, where the format cannot hold two.
    pub(super) counted_twice: Vec<u64>,
    /// Dispatches whose counter record had no values, and so no row.
    counted_empty: Vec<u64>,
    /// Dispatches whose counter record was the first sign of them.
    counted_first: Vec<u64>,
    /// A list reached its limit, and lacks what came later.
    is_cut: bool,
    findings: Vec<Finding>,
}

impl Default for Notes {
    fn default() -> Self {
        Self {
            format: 1,
            source: Source::Live,
            ending: Ending::Finalized,
            simulated: false,
            dropped_events: 0,
            enqueued: 0,
            timeline: Vec::new(),
            peak_in_flight: 0,
            has_all_calls: false,
            counters: BTreeMap::new(),
            stretches: Vec::new(),
            launches: Vec::new(),
            stray_completions: BTreeSet::new(),
            counted_twice: Vec::new(),
            counted_empty: Vec::new(),
            counted_first: Vec::new(),
            is_cut: false,
            findings: Vec::new(),
        }
    }
}

impl Notes {
    /// Whether nothing was launched.
    pub(super) fn is_blank(&self) -> bool {
        self.stretches.is_empty()
    }

    /// The dispatches that never completed, oldest first.
    pub(super) fn unfinished(&self) -> impl Iterator<Item = &Launch> {
        self.launches.iter().filter(|launch| launch.anomaly == Anomaly::Unfinished)
    }
}

/// The gate's part in a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Gating {
    #[serde(with = "WindowName")]
    window: Window,
    #[serde(with = "CountingName")]
    counting: Counting,
}

/// Each dispatch from `first` to `last` was launched, and all alike.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Stretch {
    first: u64,
    last: u64,
    #[serde(flatten)]
    gating: Gating,
}

/// A launch that no row describes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Launch {
    #[serde(rename = "fate")]
    anomaly: Anomaly,
    pub dispatch_id: u64,
    kernel_id: u64,
    /// Empty if the SDK never announced the kernel.
    pub kernel: String,
    /// The logical node.
    pub agent: u32,
    pub queue: u64,
    correlation: u64,
    thread: u32,
    grid: [u32; 3],
    workgroup: [u16; 3],
    scratch_bytes: u32,
    lds_bytes: u32,
    pub time_ns: u64,
    #[serde(flatten)]
    gating: Gating,
    /// The program had begun to exit.
    after_exit: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Anomaly {
    /// It never completed.
    Unfinished,
    /// It completed as something else, which is what its row says.
    Changed,
    /// Its id was already in flight.
    Doubled,
    /// Its id had already completed, and did not complete again.
    Reused,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Source", rename_all = "lowercase")]
enum SourceName {
    Live,
    Forked,
    Attached,
    Files,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Window", rename_all = "lowercase")]
enum WindowName {
    Resumed,
    Paused,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Counting", rename_all = "lowercase")]
enum CountingName {
    Off,
    Due,
    Declined,
    Optional,
}
