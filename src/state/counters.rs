//! Counter records: which are due, and their sums.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Flight, IdSet, KernelIndex, State};
use crate::event::{AgentId, Counter, CounterId, Counting, Dispatch, DispatchId, Source};
use crate::sorted::sorted_by_key;

/// Records trail completions by about a hundred. With this many outstanding, the oldest are not coming.
const MAX_AWAITED: usize = 1 << 14;
/// The SDK delivers records on two threads at most, so only a record that lost its end stays open for long.
const MAX_OPEN_RECORDS: usize = 64;

type Values = SmallVec<[CounterValue; 4]>;

/// One counter of one record, summed over its instances.
pub struct CounterValue {
    pub counter: CounterId,
    pub sum: f64,
    /// The first instance that is NaN, infinite or negative.
    pub invalid: Option<f64>,
}

impl CounterValue {
    fn add(&mut self, instance: f64) {
        if instance >= 0.0 && (self.sum + instance).is_finite() {
            self.sum += instance;
        } else {
            self.invalid.get_or_insert(instance);
        }
    }
}

/// One counter's valid values on one GPU.
pub struct CounterSum {
    pub name: String,
    /// None once the GPU's set no longer has it.
    pub id: Option<CounterId>,
    pub dispatches: u64,
    pub sum: f64,
}

pub struct Record<'a> {
    pub dispatch: &'a Dispatch,
    pub kernel: KernelIndex,
    pub values: Values,
    /// The dispatch had a record before, and no tool replays kernels. Its values are not summed.
    pub is_duplicate: bool,
    /// The dispatch as it was enqueued, if that is still known.
    pub enqueued: Option<Dispatch>,
}

#[derive(Default)]
pub struct Counters {
    gpus: FxHashMap<AgentId, Vec<CounterSum>>,
    open_records: Vec<(DispatchId, Values)>,
    /// Completed dispatches whose record is due.
    awaited: FxHashMap<DispatchId, Flight>,
    recorded: IdSet,
    declined: IdSet,
    pub due: u64,
    pub launched_paused: u64,
}

impl Counters {
    pub fn are_collected(&self) -> bool {
        !self.gpus.is_empty()
    }

    pub fn expect(&mut self, agent: AgentId, counters: &[Counter]) {
        let sums = self.gpus.entry(agent).or_default();
        sums.iter_mut().for_each(|sum| sum.id = None);
        for Counter { id, name, .. } in counters {
            match sums.iter_mut().find(|sum| sum.name == *name) {
                Some(sum) => sum.id = Some(*id),
                None => sums.push(CounterSum { name: name.clone(), id: Some(*id), dispatches: 0, sum: 0.0 }),
            }
        }
    }

    pub fn on(&self, agent: AgentId) -> &[CounterSum] {
        self.gpus.get(&agent).map_or(&[], Vec::as_slice)
    }

    /// None for a counter that was not asked for.
    pub fn name(&self, agent: AgentId, counter: CounterId) -> Option<&str> {
        self.on(agent).iter().find(|sum| sum.id == Some(counter)).map(|sum| sum.name.as_str())
    }

    pub(super) fn record_enqueue(&mut self, id: DispatchId, counting: Counting) {
        match counting {
            Counting::Due => self.due += 1,
            Counting::Declined => {
                self.launched_paused += 1;
                self.declined.insert(id.0);
            }
            Counting::Off | Counting::Optional => {}
        }
    }

    /// Whether the dispatch was launched while paused.
    pub fn was_declined(&self, id: DispatchId) -> bool {
        let is_recent =
            || self.declined.last().is_some_and(|last| last.saturating_sub(id.0) < MAX_AWAITED as u64);
        // What the set has forgotten reads as present.
        self.declined.contains(id.0) && (self.declined.forgotten().is_none() || is_recent())
    }

    /// In no particular order.
    pub fn awaited(&self) -> impl Iterator<Item = &Flight> {
        self.awaited.values()
    }

    pub fn awaits(&self, id: DispatchId) -> bool {
        self.awaited.contains_key(&id)
    }

    pub fn add_value(&mut self, dispatch: DispatchId, counter: CounterId, instance: f64) {
        let open = self.open_records.iter().rposition(|(id, _)| *id == dispatch).unwrap_or_else(|| {
            if self.open_records.len() == MAX_OPEN_RECORDS {
                self.open_records.remove(0);
            }
            self.open_records.push((dispatch, Values::new()));
            self.open_records.len() - 1
        });
        let values = &mut self.open_records[open].1;
        let place = values.iter().rposition(|value| value.counter == counter).unwrap_or_else(|| {
            values.push(CounterValue { counter, sum: 0.0, invalid: None });
            values.len() - 1
        });
        values[place].add(instance);
    }
}

impl State {
    /// Waits for a completed dispatch's record. Returns the dispatches that there is no more room to wait for.
    pub fn await_record(&mut self, flight: Flight) -> Vec<Flight> {
        let Counters { awaited, recorded, .. } = &mut self.counters;
        if !recorded.contains(flight.dispatch.id.0) {
            awaited.insert(flight.dispatch.id, flight);
        }
        if awaited.len() <= MAX_AWAITED || self.source == Source::Files {
            return Vec::new();
        }
        let ids = sorted_by_key(awaited.keys().copied(), |&id| id);
        ids[..MAX_AWAITED / 2].iter().filter_map(|id| awaited.remove(id)).collect()
    }

    /// Ends the record whose values came before.
    pub fn end_record<'a>(&mut self, dispatch: &'a Dispatch) -> Record<'a> {
        let Counters { gpus, open_records, awaited, recorded, .. } = &mut self.counters;
        let open = open_records.iter().rposition(|(id, _)| *id == dispatch.id);
        let values = open.map(|open| open_records.remove(open).1).unwrap_or_default();
        let is_first = recorded.insert(dispatch.id.0);
        self.totals.counted += u64::from(is_first);
        let is_duplicate = !is_first && !self.allows_replay;
        let sums = gpus.entry(dispatch.agent).or_default();
        for value in values.iter().filter(|value| value.invalid.is_none() && !is_duplicate) {
            if let Some(sum) = sums.iter_mut().find(|sum| sum.id == Some(value.counter)) {
                sum.dispatches += 1;
                sum.sum = (sum.sum + value.sum).min(f64::MAX);
            }
        }
        let flight = awaited.remove(&dispatch.id);
        let enqueued =
            flight.as_ref().or_else(|| self.in_flight.get(dispatch.id)).map(|flight| flight.dispatch);
        Record { dispatch, kernel: self.kernels.resolve(dispatch.kernel), values, is_duplicate, enqueued }
    }
}
