//! What the checker remembers of dispatches: those in flight, and totals. It judges nothing.

mod flights;
mod ids;
mod kernels;
mod threads;
mod timeline;

use std::time::Duration;

pub use flights::{Flight, Flights};
pub use ids::IdSet;
pub use kernels::{Kernel, KernelIndex, Kernels};
pub use threads::{Thread, Threads};
pub use timeline::Timeline;

use crate::config::Settings;
use crate::event::{Agent, AgentId, Coverage, Dispatch, DispatchId, Nanos, Source, Span, Window};
use crate::report::{Place, Totals};

pub struct Gpu {
    pub id: AgentId,
    pub index: u32,
    pub arch: String,
    pub enqueued: u64,
    pub completed: u64,
}

impl Gpu {
    pub fn is_busy(&self) -> bool {
        self.enqueued > self.completed
    }
}

impl std::fmt::Display for Gpu {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.arch.as_str() {
            "" => write!(out, "GPU {}", self.index),
            arch => write!(out, "GPU {} ({arch})", self.index),
        }
    }
}

pub struct Ledger {
    pub source: Source,
    pub coverage: Coverage,
    /// Another tool replays kernels, so an id may come again.
    pub allows_replay: bool,
    pub gpus: Vec<Gpu>,
    pub kernels: Kernels,
    pub threads: Threads,
    /// Every dispatch id seen.
    pub ids: IdSet,
    pub in_flight: Flights,
    pub totals: Totals,
    pub window: Window,
    pub timeline: Timeline,
    pub faulted: bool,
    windows_seen: [bool; 2],
    /// The last dispatch before the program began to exit.
    last_before_exit: Option<DispatchId>,
    latest_time: Nanos,
}

impl Ledger {
    pub fn new(source: Source, coverage: Coverage, settings: &Settings) -> Self {
        let mut ledger = Self {
            source,
            coverage,
            allows_replay: settings.kernel_replay,
            gpus: Vec::new(),
            kernels: Kernels::default(),
            threads: Threads::default(),
            ids: IdSet::default(),
            in_flight: Flights::default(),
            totals: Totals::default(),
            window: Window::Resumed,
            timeline: Timeline::default(),
            faulted: false,
            windows_seen: [false; 2],
            last_before_exit: None,
            latest_time: 0,
        };
        ledger.set_window(if settings.start_paused { Window::Paused } else { Window::Resumed });
        ledger
    }

    pub fn add_agent(&mut self, agent: &Agent) {
        if agent.is_gpu && self.gpu(agent.id).is_none() {
            let arch = agent.name.clone();
            self.gpus.push(Gpu { id: agent.id, index: agent.index, arch, enqueued: 0, completed: 0 });
        }
    }

    pub fn gpu(&self, agent: AgentId) -> Option<&Gpu> {
        self.gpus.iter().find(|gpu| gpu.id == agent)
    }

    /// The GPU to name where an event names none.
    pub fn busiest_gpu(&self) -> Option<AgentId> {
        self.gpus.iter().max_by_key(|gpu| gpu.enqueued).map(|gpu| gpu.id)
    }

    fn gpu_mut(&mut self, agent: AgentId) -> Option<&mut Gpu> {
        self.gpus.iter_mut().find(|gpu| gpu.id == agent)
    }

    pub fn take_off(&mut self, flight: Flight) {
        self.totals.enqueued += 1;
        self.kernels[flight.kernel].launches += 1;
        if let Some(gpu) = self.gpu_mut(flight.dispatch.agent) {
            gpu.enqueued += 1;
        }
        self.in_flight.insert(flight);
        self.timeline.depth(self.in_flight.len());
    }

    pub fn land(&mut self, id: DispatchId, span: Span) -> Option<Flight> {
        let flight = self.in_flight.remove(id)?;
        self.totals.completed += 1;
        let time = &mut self.kernels[flight.kernel].time;
        *time = time.saturating_add(span.end.saturating_sub(span.start));
        if let Some(gpu) = self.gpu_mut(flight.dispatch.agent) {
            gpu.completed += 1;
        }
        Some(flight)
    }

    /// Counts a completion that had no enqueue. False if its id was seen before.
    pub fn adopt(&mut self, dispatch: &Dispatch) -> bool {
        let is_new = self.ids.insert(dispatch.id.0);
        self.totals.completed += u64::from(is_new);
        is_new
    }

    /// The dispatches in flight that `wanted` picks, oldest first.
    pub fn flights(&self, wanted: impl Fn(&Dispatch) -> bool) -> Vec<&Flight> {
        let mut flights: Vec<_> = self.in_flight.iter().filter(|flight| wanted(&flight.dispatch)).collect();
        flights.sort_unstable_by_key(|flight| flight.dispatch.id);
        flights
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
                self.timeline.skip_to(
                    Duration::from_nanos(time),
                    self.in_flight.len(),
                    self.totals.completed,
                );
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

    pub fn place_on(&self, agent: AgentId) -> Place {
        let gpu = self.gpu(agent);
        let arch = gpu.map(|gpu| gpu.arch.clone()).filter(|arch| !arch.is_empty());
        Place { gpu: gpu.map(|gpu| gpu.index), arch, ..self.here() }
    }

    pub fn place_of(&self, dispatch: &Dispatch, kernel: KernelIndex) -> Place {
        Place {
            kernel: Some(self.kernels[kernel].name.to_string()),
            dispatch_id: Some(dispatch.id.0),
            queue: Some(dispatch.queue.0),
            thread: (dispatch.thread.0 != 0).then_some(dispatch.thread.0),
            ..self.place_on(dispatch.agent)
        }
    }

    /// "GPU 0 (gfx90a)".
    pub fn describe_agent(&self, agent: AgentId) -> String {
        self.gpu(agent).map_or_else(|| format!("agent {agent}"), Gpu::to_string)
    }

    /// "dispatch 7 add(int, float*, float*) on GPU 0 (gfx90a) queue 2".
    pub fn describe(&self, dispatch: &Dispatch, kernel: KernelIndex) -> String {
        let (name, gpu) = (&self.kernels[kernel].name, self.describe_agent(dispatch.agent));
        format!("dispatch {} {name} on {gpu} queue {}", dispatch.id, dispatch.queue)
    }
}
