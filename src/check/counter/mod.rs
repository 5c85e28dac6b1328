//! `counter-missing` and `gating-leak`: a dispatch gets one counter record, unless it was launched while paused.

mod values;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::contract::Watch;
use super::dispatch::about;
use super::findings::Findings;
use super::ledger::{Flight, IdSet, KernelIndex, Ledger};
use crate::config::Settings;
use crate::event::{AgentId, Counter, CounterId, Counting, Dispatch, DispatchId, Source};
use crate::report::{CounterTotals, Finding, Severity};
use crate::rules;
use values::{GpuCounters, Value};

/// Records trail completions by about a hundred. With this many outstanding, the oldest are not coming.
const MAX_AWAITED: usize = 1 << 14;
/// The SDK delivers records on two threads at most, so only a record that lost its end stays open for long.
const MAX_OPEN_RECORDS: usize = 64;

type Values = SmallVec<[Value; 4]>;

/// A dispatch's first counter record, for the contracts that bound it.
pub struct Record {
    values: Values,
    pub kernel: KernelIndex,
    pub watches: Vec<Watch>,
}

#[derive(Default)]
pub struct Counters {
    positive: Vec<String>,
    gpus: FxHashMap<AgentId, GpuCounters>,
    /// Why a GPU cannot count. It matters only if the program uses that GPU.
    obstacles: FxHashMap<AgentId, String>,
    open_records: Vec<(DispatchId, Values)>,
    /// Completed dispatches whose record is due.
    awaited: FxHashMap<DispatchId, Flight>,
    recorded: IdSet,
    declined: IdSet,
    pub due: u64,
    pub launched_paused: u64,
}

impl Counters {
    pub fn new(settings: &Settings) -> Self {
        Self { positive: settings.positive_counters.clone(), ..Self::default() }
    }

    pub fn are_collected(&self) -> bool {
        !self.gpus.is_empty()
    }

    pub fn expect(&mut self, agent: AgentId, counters: &[Counter]) {
        self.gpus.entry(agent).or_default().expect(counters, &self.positive);
    }

    pub fn unavailable(&mut self, agent: Option<AgentId>, reason: &str, findings: &mut Findings) {
        match agent {
            Some(agent) => drop(self.obstacles.insert(agent, reason.to_owned())),
            None => drop(findings.raise(rules::COUNTER_UNAVAILABLE, reason, || not_collected(reason))),
        }
    }

    pub fn enqueued(
        &mut self,
        dispatch: &Dispatch,
        counting: Counting,
        ledger: &Ledger,
        findings: &mut Findings,
    ) {
        match counting {
            Counting::Due => self.due += 1,
            Counting::Declined => {
                self.launched_paused += 1;
                self.declined.insert(dispatch.id.0);
            }
            Counting::Off if !self.obstacles.is_empty() => {
                if let Some(reason) = self.obstacles.remove(&dispatch.agent) {
                    let describe = || not_collected(&reason).at(ledger.place_on(dispatch.agent));
                    findings.raise(rules::COUNTER_UNAVAILABLE, dispatch.agent, describe);
                }
            }
            Counting::Off | Counting::Optional => {}
        }
    }

    pub fn await_record(&mut self, flight: Flight, ledger: &Ledger, findings: &mut Findings) {
        if self.recorded.contains(flight.dispatch.id.0) {
            return;
        }
        self.awaited.insert(flight.dispatch.id, flight);
        if self.awaited.len() > MAX_AWAITED && ledger.source != Source::Files {
            let mut ids: Vec<_> = self.awaited.keys().copied().collect();
            ids.sort_unstable();
            for flight in ids[..MAX_AWAITED / 2].iter().filter_map(|id| self.awaited.remove(id)) {
                no_record(&flight, Severity::Error, ledger, findings);
            }
        }
    }

    pub fn awaited(&self) -> impl Iterator<Item = DispatchId> {
        self.awaited.keys().copied()
    }

    pub fn value(&mut self, dispatch: DispatchId, counter: CounterId, value: f64) {
        let open = self.open_records.iter().rposition(|(id, _)| *id == dispatch).unwrap_or_else(|| {
            if self.open_records.len() == MAX_OPEN_RECORDS {
                self.open_records.remove(0);
            }
            self.open_records.push((dispatch, Values::new()));
            self.open_records.len() - 1
        });
        let values = &mut self.open_records[open].1;
        match values.iter_mut().rfind(|sum| sum.counter == counter) {
            Some(sum) => sum.add(value),
            None => values.push(Value::new(counter, value)),
        }
    }

    /// Judges the record that ends here, and hands it on if contracts wait for it.
    pub fn counted(
        &mut self,
        dispatch: &Dispatch,
        ledger: &mut Ledger,
        findings: &mut Findings,
    ) -> Option<Record> {
        let open = self.open_records.iter().rposition(|(id, _)| *id == dispatch.id);
        let values = open.map(|open| self.open_records.remove(open).1).unwrap_or_default();
        let kernel = ledger.kernels.resolve(dispatch.kernel);
        let id = dispatch.id;

        let is_first = self.recorded.insert(id.0);
        ledger.totals.counted += u64::from(is_first);
        if !is_first && !ledger.allows_replay {
            wrong_record("has two counter records", dispatch, kernel, ledger, findings);
            return None;
        }
        if !ledger.ids.contains(id.0) && ledger.source.saw_the_start() {
            wrong_record("has a counter record, and was never enqueued", dispatch, kernel, ledger, findings);
        }
        // What the set has forgotten reads as present, and must not be taken for a leak.
        if self.declined.contains(id.0) && self.declined.forgotten().is_none_or(|_| self.is_recent(id)) {
            leak(dispatch, kernel, ledger, findings);
        }
        let awaited = self.awaited.remove(&id);
        let flight = awaited.as_ref().or_else(|| ledger.in_flight.get(id));
        if flight.is_some_and(|Flight { dispatch: sent, .. }| {
            (sent.kernel, sent.agent) != (dispatch.kernel, dispatch.agent)
        }) {
            wrong_record(
                "has the counter record of another kernel or GPU",
                dispatch,
                kernel,
                ledger,
                findings,
            );
        }
        let watches = flight.map(|flight| flight.watches.clone()).unwrap_or_default();
        self.gpus.entry(dispatch.agent).or_default().judge(&values, dispatch, kernel, ledger, findings);
        (!watches.is_empty()).then_some(Record { values, kernel, watches })
    }

    fn is_recent(&self, id: DispatchId) -> bool {
        self.declined.last().is_some_and(|last| last.saturating_sub(id.0) < MAX_AWAITED as u64)
    }

    /// A record's valid values, by name.
    pub fn named<'a>(&'a self, agent: AgentId, record: &'a Record) -> impl Iterator<Item = (&'a str, f64)> {
        let gpu = self.gpus.get(&agent);
        record.values.iter().filter_map(move |value| Some((gpu?.name(value.counter)?, value.valid()?)))
    }

    /// Reports the records that are still due for the dispatches that `wanted` picks.
    pub fn missing(
        &self,
        wanted: impl Fn(DispatchId) -> bool,
        severity: Severity,
        ledger: &Ledger,
        findings: &mut Findings,
    ) {
        let mut flights: Vec<_> = self.awaited.values().filter(|flight| wanted(flight.dispatch.id)).collect();
        flights.sort_unstable_by_key(|flight| flight.dispatch.id);
        flights.into_iter().for_each(|flight| no_record(flight, severity, ledger, findings));
    }

    pub fn conclude(&self, ledger: &Ledger, findings: &mut Findings) {
        // Only a warning, since a job may mean to count on one rank alone.
        if self.launched_paused > 0 && self.due == 0 && ledger.totals.counted == 0 {
            findings.raise(rules::COUNTER_UNAVAILABLE, (), || {
                not_collected("every kernel was launched while profiling was paused")
                    .severity(Severity::Warning)
                    .help("call roctxProfilerResume, from librocprofiler-sdk-roctx.so, before the work to count")
            });
        }
        for gpu in &ledger.gpus {
            self.gpus.get(&gpu.id).inspect(|counters| counters.always_zero(gpu, ledger, findings));
        }
    }

    pub fn totals(&self, ledger: &Ledger) -> Vec<CounterTotals> {
        ledger
            .gpus
            .iter()
            .filter_map(|gpu| Some(self.gpus.get(&gpu.id)?.totals(gpu.index)))
            .flatten()
            .collect()
    }

    /// How many wave counts were compared with a launch's geometry.
    pub fn waves_examined(&self) -> u64 {
        self.gpus.values().map(|gpu| gpu.waves_examined).sum()
    }
}

fn not_collected(reason: &str) -> Finding {
    Finding::new(rules::COUNTER_UNAVAILABLE, format!("counters were asked for and not collected: {reason}"))
}

fn no_record(flight: &Flight, severity: Severity, ledger: &Ledger, findings: &mut Findings) {
    let Flight { dispatch, kernel, .. } = flight;
    findings.raise(rules::COUNTER_MISSING, (kernel, dispatch.agent), || {
        let message = format!("dispatch {} completed, and has no counter record", dispatch.id);
        about(rules::COUNTER_MISSING, message, dispatch, *kernel, ledger)
            .severity(severity)
            .help("it was launched while profiling was on, so the profiler lost its record")
    });
}

fn wrong_record(
    fault: &str,
    dispatch: &Dispatch,
    kernel: KernelIndex,
    ledger: &Ledger,
    findings: &mut Findings,
) {
    findings.raise(rules::COUNTER_MISSING, (fault, kernel, dispatch.agent), || {
        about(rules::COUNTER_MISSING, format!("dispatch {} {fault}", dispatch.id), dispatch, kernel, ledger)
            .help("each counted dispatch should have one record, with the counters that were asked for")
    });
}

fn leak(dispatch: &Dispatch, kernel: KernelIndex, ledger: &Ledger, findings: &mut Findings) {
    findings.raise(rules::GATING_LEAK, (kernel, dispatch.agent), || {
        let message = format!("dispatch {} was launched while paused, and has a counter record", dispatch.id);
        about(rules::GATING_LEAK, message, dispatch, kernel, ledger)
            .help("the profiler went on counting after roctxProfilerPause")
    });
}
