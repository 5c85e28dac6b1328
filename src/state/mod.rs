//! What the checker remembers of a program. It judges nothing.
//!
//! Its memory follows the work in flight and what the program holds, never the length of the run.

mod activity;
mod call_tree;
mod calls;
mod copies;
mod counters;
mod dispatches;
mod flights;
mod functions;
mod gpus;
mod graphs;
mod growth;
mod handles;
mod holdings;
mod ids;
mod kernels;
mod launches;
mod memory;
mod order;
mod ordering;
mod pools;
mod regions;
mod streams;
mod threads;
mod timeline;
mod waits;

use std::time::Duration;

use rustc_hash::FxHashSet;

pub use activity::Observed;
pub use calls::{Call, Site, Work};
pub use counters::{CounterSum, CounterValue, Counters, Record};
pub use dispatches::{Completion, Enqueue};
pub use flights::{Flight, Flights, oldest_first};
pub use functions::{Functions, PythonCall, names_of};
pub use gpus::Gpu;
pub use graphs::{CaptureId, Graphs, Node, Nodes};
pub use growth::{Clock, Growth, Level};
pub use handles::{Handles, Made};
pub use holdings::{Held, Holdings, Resource};
pub use ids::IdSet;
pub use kernels::{Kernel, KernelIndex, Kernels};
pub use launches::{KernelLaunch, Launches, Pairing};
pub use memory::{Address, Allocation, Backing, Mapped, Memory, PAGE, Prober};
pub use order::{Order, Stamp};
pub use ordering::Orders;
pub use regions::{Entry, EntryId, Left, RegionEntry, RegionIndex, Regions};
pub use streams::{Stream, StreamId, Streams};
pub use threads::{Thread, Threads};
pub use timeline::Timeline;
pub use waits::{Act, Query};

use crate::config::Settings;
use crate::event::{Coverage, DispatchId, Evidence, Nanos, Source, StackId, Window};
use crate::report::{Backtrace, Place, Related, Totals};

/// Turns a stack into lines. It reads files, so the checker is given one and has none of its own.
pub type Symbolizer = Box<dyn Fn(StackId) -> Backtrace + Send>;

#[derive(Default)]
pub struct State {
    pub source: Source,
    pub coverage: Coverage,
    /// Another tool replays kernels, so a dispatch id may come again.
    pub allows_replay: bool,
    pub gpus: Vec<Gpu>,
    pub kernels: Kernels,
    pub threads: Threads,
    pub regions: Regions,
    pub functions: Functions,

    pub memory: Memory,
    /// Where the device variables start whose addresses the program has asked for.
    variables: FxHashSet<u64>,
    pools: pools::Pools,
    /// The GPUs can copy to each other without the host.
    has_peer_links: bool,
    pub handles: Handles,
    pub holdings: Holdings,
    pub streams: Streams,
    pub orders: Orders,
    pub graphs: Graphs,
    pub launches: Launches,

    /// Every dispatch id seen.
    pub ids: IdSet,
    pub in_flight: Flights,
    pub observed: Observed,
    pub counters: Counters,
    pub totals: Totals,
    /// Copies and fills that calls asked for, and copies that DMA engines began.
    pub transfers: u64,
    pub window: Window,
    pub timeline: Timeline,
    pub faulted: bool,
    /// A framework in the process that waits for the GPU without calling HIP.
    pub waits_outside_hip: Option<&'static str>,
    pub symbolizer: Option<Symbolizer>,
    windows_seen: [bool; 2],
    /// The last dispatch before the program began to exit.
    last_before_exit: Option<DispatchId>,
    latest_time: Nanos,
}

impl State {
    pub fn new(source: Source, coverage: Coverage, settings: &Settings) -> Self {
        let mut state = Self { source, coverage, allows_replay: settings.kernel_replay, ..Self::default() };
        state.set_window(if settings.start_paused { Window::Paused } else { Window::Resumed });
        state
    }

    #[inline]
    pub fn shows(&self, kind: Evidence) -> bool {
        self.coverage.contains(kind)
    }

    /// Why some of the program's calls were not seen, if any were not.
    pub fn break_in_history(&self) -> Option<&'static str> {
        match self.source {
            Source::Attached => Some("the guard attached to a running process"),
            Source::Forked => Some("the process was forked"),
            Source::Live | Source::Files => (self.totals.dropped_events > 0).then_some("events were dropped"),
        }
    }

    /// A measure of the GPU work seen, which only grows.
    pub fn work(&self) -> u64 {
        let Totals { enqueued, completed, counted, .. } = self.totals;
        enqueued + completed + counted + self.launches.calls + self.launches.replays + self.transfers
    }

    /// The same without the guard's own copies of red zones, which are no evidence about the program.
    pub fn work_of_program(&self) -> u64 {
        let Totals { enqueued, completed, counted, .. } = self.totals;
        self.work()
            - [enqueued, completed, counted].map(|all| all.min(self.launches.by_guard)).iter().sum::<u64>()
    }

    pub fn set_window(&mut self, window: Window) {
        self.window = window;
        self.windows_seen[window as usize] = true;
    }

    pub fn has_seen(&self, window: Window) -> bool {
        self.windows_seen[window as usize]
    }

    pub fn begin_exit(&mut self) {
        self.last_before_exit.get_or_insert(DispatchId(self.ids.last().unwrap_or(0)));
    }

    pub fn is_exiting(&self) -> bool {
        self.last_before_exit.is_some()
    }

    /// The last dispatch that must finish: the SDK does not wait for all that is launched during exit.
    pub fn last_due(&self) -> DispatchId {
        self.last_before_exit.unwrap_or(DispatchId(u64::MAX))
    }

    /// Notes an event's time. Files have no ticks, so their own times drive the timeline.
    pub fn saw_time(&mut self, time: Nanos) {
        if time > self.latest_time {
            self.latest_time = time;
            if self.source == Source::Files {
                let (now, depth) = (Duration::from_nanos(time), self.in_flight.len());
                self.timeline.skip_to(now, depth, self.totals.completed);
            }
        }
    }

    pub fn sample(&mut self, now: Duration) {
        self.timeline.advance(now, self.in_flight.len(), self.totals.completed);
    }

    /// The place of a finding that is about nothing more particular than this moment.
    pub fn here(&self) -> Place {
        Place { time_ns: (self.latest_time > 0).then_some(self.latest_time), ..Place::default() }
    }

    /// The place of a call that may have been made long ago.
    pub fn place_of_site(&self, site: Site) -> Place {
        self.place_of_call(site.thread, Some(site.function.name))
    }

    /// Looks up symbols, which is slow: call it only while describing a finding.
    pub fn backtrace(&self, stack: StackId) -> Backtrace {
        let symbolizer = self.symbolizer.as_ref().filter(|_| stack != StackId::default());
        symbolizer.map(|symbolize| symbolize(stack)).unwrap_or_default()
    }

    /// Another call that matters to a finding, such as `freed by hipFree` for the verb `freed`.
    pub fn related(&self, verb: &str, site: Site) -> Related {
        let label = format!("{verb} by {}", site.function.name);
        Related { label, thread: site.thread.0, backtrace: self.backtrace(site.stack).lines }
    }
}
