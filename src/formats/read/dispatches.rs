//! Sends the events of dispatches, with each completion at its time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::error::Result;
use super::facts::Facts;
use super::judge::Judge;
use super::record::{DispatchRow, Shows, Values, Work};
use super::trace::Trace;
use crate::event::{
    AgentId, Counter, CounterId, Counting, Dispatch, Event, Evidence, KernelId, Nanos, Origin, Window,
};

/// Far more than a GPU's queues hold. Past it the earliest completes early, which changes only the plot.
const MAX_IN_FLIGHT: usize = 32_768;
/// The same, in counter values.
const MAX_VALUES_IN_FLIGHT: usize = 1 << 19;

pub struct DispatchFeed<'a> {
    trace: &'a mut Trace,
    facts: &'a Facts,
    has_gate: bool,
    /// The end, the order of launch and the place in `slots` of each dispatch in flight.
    ends: BinaryHeap<Reverse<(Nanos, u64, usize)>>,
    slots: Vec<Option<Work>>,
    free_slots: Vec<usize>,
    launched: u64,
    held_values: usize,
    last_kernel: Option<KernelId>,
    /// The place of the counter set that was last sent for each GPU.
    sets: FxHashMap<AgentId, usize>,
}

impl<'a> DispatchFeed<'a> {
    pub fn new(trace: &'a mut Trace, facts: &'a Facts, judge: &mut Judge) -> Self {
        trace.agents.drain(..).for_each(|agent| judge.feed(&Event::Agent(Box::new(agent))));
        let (ends, slots, free_slots, sets) = Default::default();
        let has_gate = facts.coverage().contains(Evidence::Gate);
        Self {
            trace,
            facts,
            has_gate,
            ends,
            slots,
            free_slots,
            launched: 0,
            held_values: 0,
            last_kernel: None,
            sets,
        }
    }

    pub fn launch(&mut self, work: Work, origin: Origin, at: Nanos, judge: &mut Judge) -> Result<()> {
        let dispatch = work.row.dispatch;
        self.announce(&dispatch, judge)?;
        if work.shows != Shows::RecordOnly {
            let (window, counting) = self.gating(&work);
            judge.feed(&Event::Enqueued { dispatch, origin, window, counting, at });
        }
        self.launched += 1;
        self.held_values += work.values.len();
        let slot = self.free_slots.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.ends.push(Reverse((work.row.span.end, self.launched, slot)));
        self.slots[slot] = Some(work);
        while self.ends.len() > MAX_IN_FLIGHT || self.held_values > MAX_VALUES_IN_FLIGHT {
            self.complete_next(judge);
        }
        Ok(())
    }

    fn announce(&mut self, dispatch: &Dispatch, judge: &mut Judge) -> Result<()> {
        if self.last_kernel.replace(dispatch.kernel) != Some(dispatch.kernel)
            && let Some(symbol) = self.trace.kernels.take(dispatch.kernel)?
        {
            judge.feed(&Event::Kernel(Box::new(symbol)));
        }
        Ok(())
    }

    fn gating(&self, work: &Work) -> (Window, Counting) {
        let window = if self.has_gate { work.launch.window } else { Window::Resumed };
        let counting = match work.launch.counting {
            _ if self.facts.contents.counter_records == 0 => Counting::Off,
            Counting::Declined if !self.has_gate => Counting::Optional,
            counting => counting,
        };
        (window, counting)
    }

    pub fn next_end(&self) -> Option<Nanos> {
        self.ends.peek().map(|Reverse((end, ..))| *end)
    }

    pub fn complete_until(&mut self, now: Nanos, judge: &mut Judge) {
        while self.next_end().is_some_and(|end| end <= now) {
            self.complete_next(judge);
        }
    }

    pub fn complete_next(&mut self, judge: &mut Judge) {
        let Some(Reverse((.., slot))) = self.ends.pop() else { return };
        let Some(Work { row: DispatchRow { dispatch, span }, shows, values, .. }) = self.slots[slot].take()
        else {
            return;
        };
        self.free_slots.push(slot);
        self.held_values -= values.len();
        if shows != Shows::RecordOnly {
            judge.feed(&Event::Completed { dispatch, span });
        }
        if shows.has_record() {
            self.expect_counters(dispatch.agent, &values, judge);
            for part in values.iter() {
                let counter = CounterId(part.counter.into());
                judge.feed(&Event::CounterValue { dispatch: dispatch.id, counter, value: part.value });
            }
            judge.feed(&Event::Counted { dispatch, span });
        }
    }

    fn expect_counters(&mut self, agent: AgentId, values: &Values, judge: &mut Judge) {
        if let Some((place, set)) = self.facts.counter_sets.due(agent, values)
            && self.sets.insert(agent, place) != Some(place)
        {
            let counter = |&index: &u16| Counter {
                id: CounterId(index.into()),
                name: self.trace.counters[usize::from(index)].clone(),
                ..Counter::default()
            };
            judge.feed(&Event::CounterSet { agent, counters: set.iter().map(counter).collect() });
        }
    }
}
