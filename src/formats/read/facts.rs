//! What a run's files turned out to hold, and so what they can be trusted to show.

use rustc_hash::FxHashMap;

use super::error::Result;
use super::limits::{self, MAX_AGENTS, MAX_COUNTER_SETS};
use super::record::{CounterIndex, Values};
use super::trace::Lacks;
use crate::event::{AgentId, Coverage, Evidence, Nanos, ThreadId, coverage_of};

/// How many rows of each kind a run has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Contents {
    pub traced_dispatches: u64,
    pub counter_records: u64,
    pub hip_calls: u64,
    /// HSA's, and those of HIP's compiler support.
    pub other_calls: u64,
    pub markers: u64,
    pub copies: u64,
}

impl Contents {
    pub fn has_dispatches(&self) -> bool {
        self.traced_dispatches + self.counter_records > 0
    }
}

/// A row that no other run has: times are in nanoseconds since the machine started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fingerprint {
    pub id: u64,
    pub thread: ThreadId,
    pub start: Nanos,
}

#[derive(Default)]
pub struct Facts {
    pub contents: Contents,
    pub lacks: Lacks,
    pub is_export: bool,
    pub has_gaps: bool,
    pub launch_calls: u64,
    pub graph_launch_calls: u64,
    pub has_statuses: bool,
    pub is_streamed: bool,
    /// Whether kernel replay ran dispatches once for each group of counters.
    pub has_replay: bool,
    pub counter_sets: CounterSets,
    /// Traced dispatches with no counter record, of kernels that have one elsewhere.
    pub uncounted: u64,
    /// Dispatches whose correlation id leads to a range, and those whose id leads nowhere.
    pub in_ranges: u64,
    pub unplaced: u64,
    /// Whether a dispatch is [`InOrAfterRange`](super::record::Placement), and whether that range is known to come
    /// from `roctxRangeStart`.
    pub has_late_dispatches: bool,
    pub has_late_dispatches_of_started_range: bool,
    /// Whether the dispatches and ranges come from more than one thread.
    pub has_threads: bool,
    pub has_gate_calls: bool,
    /// Some dispatch is known only to lie in a range, and that range holds a pause or resume.
    pub are_windows_in_doubt: bool,
    pub has_paused_dispatches: bool,
    /// The first and last dispatch, and the first call.
    pub fingerprints: [Option<Fingerprint>; 3],
}

impl Facts {
    /// With no calls traced, a dispatch in a range has that range's correlation id, and any other is in none.
    /// The same files come from a run whose call table was left out, but then no id is a range's.
    pub fn is_placed_by_ranges(&self) -> bool {
        self.in_ranges > 0 && (self.unplaced == 0 || self.contents.hip_calls + self.contents.other_calls == 0)
    }

    pub fn coverage(&self) -> Coverage {
        let dispatches = self.contents.has_dispatches();
        // A dispatch without its call shows that the call table was trimmed.
        let has_all_calls = self.contents.hip_calls > 0 && self.unplaced == 0;
        // Counter records can be filtered by kernel, so only a trace must answer each launch.
        let answers_launches = self.contents.traced_dispatches > 0 || !dispatches;
        coverage_of([
            (Evidence::Dispatches, dispatches),
            (Evidence::DispatchIds, dispatches && !self.lacks.dispatch_ids),
            (Evidence::Times, dispatches && !self.lacks.times),
            // An export has no row for a dispatch that never completed, and that launch was not lost.
            (Evidence::LaunchCalls, has_all_calls && answers_launches && !self.is_export),
            (Evidence::Effects, has_all_calls),
            (
                Evidence::Ranges,
                self.contents.markers > 0 && (self.unplaced == 0 || self.is_placed_by_ranges()),
            ),
            (Evidence::Gate, self.has_gate_calls && !self.are_windows_in_doubt),
        ])
    }
}

/// The counters due from each GPU. No file lists them, so they are what its fullest records hold. There can be
/// several sets, since rocprofv3 can rotate groups of counters from one dispatch to the next.
#[derive(Default)]
pub struct CounterSets(FxHashMap<AgentId, Vec<Vec<CounterIndex>>>);

impl CounterSets {
    pub fn observe(&mut self, agent: AgentId, values: &Values) -> Result<()> {
        if self.due(agent, values).is_none() {
            let sets = self.0.entry(agent).or_default();
            sets.retain(|set| !set.iter().all(|&counter| values.has(counter)));
            sets.push(values.counters().collect());
            limits::check(self.0.values().map(Vec::len).sum(), MAX_COUNTER_SETS, "sets of counters")?;
            limits::check(self.0.len(), MAX_AGENTS, "agents")?;
        }
        Ok(())
    }

    pub fn counters(&self) -> impl Iterator<Item = CounterIndex> {
        self.0.values().flatten().flatten().copied()
    }

    /// The set that a record belongs to, and its place among its GPU's sets.
    pub fn due(&self, agent: AgentId, values: &Values) -> Option<(usize, &[CounterIndex])> {
        let holds_all =
            |set: &[CounterIndex]| values.counters().all(|counter| set.binary_search(&counter).is_ok());
        self.0.get(&agent)?.iter().map(Vec::as_slice).enumerate().find(|(_, set)| holds_all(set))
    }
}
