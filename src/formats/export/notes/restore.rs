//! Puts back into a reader's events what the notes say.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::super::catalog::UNKNOWN_NODE;
use super::{Anomaly, Gating, Launch, Notes};
use crate::event::Evidence;
use crate::event::{
    Agent, AgentId, Counter, CounterId, Counting, Coverage, Dispatch, DispatchId, Event, KernelId,
    KernelSymbol, Origin, QueueId, Source, Span, ThreadId,
};
use crate::report::text::quantity;
use crate::report::{Ending, Finding, Report};
use crate::rules;

type Sink<'a> = &'a mut dyn FnMut(&Event);

/// Stands between a reader, which makes up a launch for each row as it does for rocprofv3's files, and the checker.
pub struct Restorer {
    notes: Notes,
    /// Noted launches that have not been sent, by dispatch id.
    launches: BTreeMap<u64, Vec<Launch>>,
    unfinished: FxHashSet<u64>,
    /// Dispatches with a stray completion, and whether their one real launch is still to come.
    strays: FxHashMap<u64, bool>,
    counted_twice: FxHashMap<u64, Vec<Event>>,
    counted_empty: FxHashSet<u64>,
    counted_first: FxHashSet<u64>,
    /// By logical node.
    agents: FxHashMap<u32, AgentId>,
    kernels: FxHashSet<KernelId>,
    /// A counter's place here is its id, since a reader has no id for a counter that is in no row.
    counter_names: Vec<String>,
    reader_counters: FxHashMap<CounterId, CounterId>,
    is_exiting: bool,
}

impl Restorer {
    pub fn new(mut notes: Notes) -> Self {
        let mut launches = BTreeMap::<u64, Vec<Launch>>::new();
        let unfinished = notes.unfinished().map(|launch| launch.dispatch_id).collect();
        for launch in std::mem::take(&mut notes.launches) {
            launches.entry(launch.dispatch_id).or_default().push(launch);
        }
        Self {
            launches,
            unfinished,
            strays: notes.stray_completions.iter().map(|&id| (id, gating_of(&notes, id).is_some())).collect(),
            counted_twice: notes.counted_twice.iter().map(|&id| (id, Vec::new())).collect(),
            counted_empty: notes.counted_empty.iter().copied().collect(),
            counted_first: notes.counted_first.iter().copied().collect(),
            agents: FxHashMap::default(),
            kernels: FxHashSet::default(),
            counter_names: Vec::new(),
            reader_counters: FxHashMap::default(),
            is_exiting: false,
            notes,
        }
    }

    pub fn source(&self) -> Source {
        self.notes.source
    }

    pub fn ending(&self) -> Ending {
        self.notes.ending
    }

    /// What the rows and the notes show together.
    pub fn coverage(&self, rows: Coverage) -> Coverage {
        let mut coverage = rows & super::RESTORED;
        if !self.notes.is_blank() {
            coverage |= Evidence::Dispatches | Evidence::DispatchIds | Evidence::Gate;
        }
        if !self.notes.has_all_calls {
            coverage.remove(Evidence::Effects);
        }
        coverage
    }

    pub fn feed(&mut self, event: &Event, sink: Sink) {
        self.send_losses(sink);
        match *event {
            // A reader makes these up for rows that name what the SDK never announced.
            Event::Agent(ref agent) if agent.logical_node == UNKNOWN_NODE => {}
            Event::Kernel(ref symbol) if symbol.name.is_empty() => {}
            Event::Agent(ref agent) => {
                sink(event);
                self.add_agent(agent, sink);
            }
            Event::Kernel(ref symbol) => {
                self.kernels.insert(symbol.id);
                sink(event);
            }
            Event::CounterSet { ref counters, .. } => {
                for counter in counters {
                    let id = self.counter_id(&counter.name);
                    self.reader_counters.insert(counter.id, id);
                }
            }
            Event::Enqueued { dispatch, origin, window, at, .. } => {
                let unknown = Gating { window, counting: Counting::Optional };
                let Gating { window, counting } = gating_of(&self.notes, dispatch.id.0).unwrap_or(unknown);
                self.launch(dispatch.id.0, &Event::Enqueued { dispatch, origin, window, counting, at }, sink);
            }
            // A record without values has no row to bring it.
            Event::Completed { dispatch, span } if self.counted_empty.remove(&dispatch.id.0) => {
                self.feed(event, sink);
                self.counted(dispatch, span, sink);
            }
            // A counter row shows a completion in rocprofv3's files. Here the notes know better.
            Event::Completed { dispatch, .. } if self.unfinished.contains(&dispatch.id.0) => {}
            Event::Completed { dispatch, .. } if self.counted_first.contains(&dispatch.id.0) => {}
            Event::CounterValue { dispatch, counter, value } => {
                let counter = self.reader_counters.get(&counter).copied().unwrap_or(CounterId(u64::MAX));
                let event = Event::CounterValue { dispatch, counter, value };
                sink(&event);
                if let Some(record) = self.counted_twice.get_mut(&dispatch.0) {
                    record.push(event);
                }
            }
            Event::Counted { dispatch, span } => self.counted(dispatch, span, sink),
            _ => sink(event),
        }
    }

    /// Sends the launches that no row mentioned.
    pub fn finish(&mut self, sink: Sink) {
        self.send_losses(sink);
        let mut launches: Vec<_> = std::mem::take(&mut self.launches).into_values().flatten().collect();
        // Without its row, the launch of a dispatch that completed would read as unfinished.
        launches.retain(|launch| launch.anomaly != Anomaly::Changed);
        launches.sort_by_key(|launch| launch.after_exit);
        for launch in &launches {
            if launch.after_exit && !std::mem::replace(&mut self.is_exiting, true) {
                sink(&Event::ExitBegan);
            }
            self.send(launch, sink);
        }
    }

    /// What is missing from the checker's report after [`Self::finish`].
    pub fn findings_beyond(&self, report: &Report) -> Vec<Finding> {
        let (mut findings, totals) = (self.notes.findings.clone(), report.totals);
        findings.retain(|noted| report.findings.iter().all(|found| found.message != noted.message));
        if self.notes.is_cut {
            let message = "the run had more pauses or faulty dispatches than its export could note";
            findings
                .push(Finding::new(rules::INCOMPLETE, message).help("the run's own report covers all of it"));
        } else if totals.enqueued < self.notes.enqueued {
            let launched = quantity(self.notes.enqueued, "dispatch");
            let message = format!("the export had {launched}, and its files now hold {}", totals.enqueued);
            findings.push(Finding::new(rules::BAD_INPUT, message).help("check all of its files, untrimmed"));
        }
        findings
    }

    /// Gives the report what only the run itself could see.
    pub fn amend(self, report: &mut Report) {
        report.simulated = self.notes.simulated;
        report.timeline = self.notes.timeline;
        report.peak_in_flight = report.peak_in_flight.max(self.notes.peak_in_flight);
    }

    fn counted(&mut self, dispatch: Dispatch, span: Span, sink: Sink) {
        let (id, counted) = (dispatch.id.0, Event::Counted { dispatch, span });
        sink(&counted);
        if let Some(values) = self.counted_twice.remove(&id) {
            values.iter().chain([&counted]).for_each(&mut *sink);
        }
        if self.counted_first.contains(&id) && self.strays.remove(&id).is_some() {
            sink(&Event::Completed { dispatch, span });
        }
    }

    fn send_losses(&mut self, sink: Sink) {
        if let lost @ 1.. = std::mem::take(&mut self.notes.dropped_events) {
            sink(&Event::Dropped(lost));
        }
    }

    fn add_agent(&mut self, agent: &Agent, sink: Sink) {
        self.agents.insert(agent.logical_node, agent.id);
        if let Some(names) = self.notes.counters.remove(&agent.logical_node) {
            let counter = |name: String| Counter { id: self.counter_id(&name), name, ..Default::default() };
            sink(&Event::CounterSet { agent: agent.id, counters: names.into_iter().map(counter).collect() });
        }
    }

    fn counter_id(&mut self, name: &str) -> CounterId {
        let place = self.counter_names.iter().position(|known| known == name).unwrap_or_else(|| {
            self.counter_names.push(name.to_owned());
            self.counter_names.len() - 1
        });
        CounterId(place as u64)
    }

    /// Sends the launches of this id that really happened, in place of the one that a row suggests.
    fn launch(&mut self, id: u64, suggested: &Event, sink: Sink) {
        let is_stray = self.strays.get_mut(&id).is_some_and(|is_due| !std::mem::take(is_due));
        if is_stray || self.counted_first.contains(&id) {
            return;
        }
        let noted = self.launches.remove(&id).unwrap_or_default();
        let (reused, noted): (Vec<_>, Vec<_>) =
            noted.into_iter().partition(|launch| launch.anomaly == Anomaly::Reused);
        if !self.unfinished.contains(&id) && noted.iter().all(|launch| launch.anomaly == Anomaly::Doubled) {
            sink(suggested);
        }
        noted.iter().for_each(|launch| self.send(launch, sink));
        if !reused.is_empty() {
            self.launches.insert(id, reused);
        }
    }

    fn send(&mut self, launch: &Launch, sink: Sink) {
        let kernel = KernelId(launch.kernel_id);
        if !launch.kernel.is_empty() && self.kernels.insert(kernel) {
            let symbol = KernelSymbol { id: kernel, name: launch.kernel.clone(), ..Default::default() };
            sink(&Event::Kernel(Box::new(symbol)));
        }
        let dispatch = Dispatch {
            id: DispatchId(launch.dispatch_id),
            kernel,
            agent: self.agents.get(&launch.agent).copied().unwrap_or(AgentId(u64::MAX)),
            queue: QueueId(launch.queue),
            correlation: launch.correlation,
            thread: ThreadId(launch.thread),
            grid: launch.grid,
            workgroup: launch.workgroup,
            scratch_bytes: launch.scratch_bytes,
            lds_bytes: launch.lds_bytes,
        };
        let Gating { window, counting } = launch.gating;
        sink(&Event::Enqueued { dispatch, origin: Origin::Other, window, counting, at: launch.time_ns });
    }
}

fn gating_of(notes: &Notes, id: u64) -> Option<Gating> {
    let stretch = notes.stretches.get(notes.stretches.partition_point(|stretch| stretch.last < id))?;
    (stretch.first <= id).then_some(stretch.gating)
}
