//! Takes notes while the run goes on.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use rustc_hash::{FxHashMap, FxHashSet};

use super::super::catalog::Catalog;
use super::{Anomaly, Gating, Launch, MAX_ENTRIES, Notes, Stretch};
use crate::event::{Dispatch, DispatchId, Event, Nanos, Source};
use crate::report::{Report, RuleId};
use crate::rules;
use crate::sorted::sorted_by_key;

#[derive(Default)]
pub struct NoteTaker {
    notes: Notes,
    in_flight: FxHashMap<DispatchId, Pending>,
    /// By their first id.
    stretches: BTreeMap<u64, Stretch>,
    /// Dispatches whose counter record is being sent.
    with_values: FxHashSet<DispatchId>,
    is_exiting: bool,
}

struct Pending {
    dispatch: Dispatch,
    gating: Gating,
    at: Nanos,
    after_exit: bool,
    is_reused: bool,
}

impl NoteTaker {
    pub fn new(has_all_calls: bool) -> Self {
        Self { notes: Notes { has_all_calls, ..Notes::default() }, ..Self::default() }
    }

    pub fn set_source(&mut self, source: Source) {
        self.notes.source = source;
    }

    pub fn observe(&mut self, event: &Event, catalog: &Catalog) {
        match *event {
            Event::Enqueued { dispatch, window, counting, at, .. } => {
                let gating = Gating { window, counting };
                let is_reused = !self.add_to_stretch(dispatch.id.0, gating);
                let pending = Pending { dispatch, gating, at, after_exit: self.is_exiting, is_reused };
                match self.in_flight.entry(dispatch.id) {
                    Entry::Vacant(slot) => drop(slot.insert(pending)),
                    Entry::Occupied(_) => {
                        self.note(|notes| &mut notes.launches, pending.note(Anomaly::Doubled, catalog))
                    }
                }
            }
            Event::Completed { ref dispatch, .. } => match self.in_flight.remove(&dispatch.id) {
                Some(pending) if is_same_work(&pending.dispatch, dispatch) => {}
                Some(pending) => {
                    self.note(|notes| &mut notes.launches, pending.note(Anomaly::Changed, catalog))
                }
                None if self.notes.stray_completions.len() < MAX_ENTRIES => {
                    self.notes.stray_completions.insert(dispatch.id.0);
                }
                None => self.notes.is_cut = true,
            },
            Event::CounterValue { dispatch, .. } => drop(self.with_values.insert(dispatch)),
            Event::Counted { dispatch, .. } => self.counted(dispatch.id),
            Event::ExitBegan => self.is_exiting = true,
            _ => {}
        }
    }

    pub fn finish(self, catalog: &Catalog, report: &Report) -> Notes {
        let mut notes = self.notes;
        notes.launches.extend(self.in_flight.into_values().map(|pending| {
            let anomaly = if pending.is_reused { Anomaly::Reused } else { Anomaly::Unfinished };
            pending.note(anomaly, catalog)
        }));
        notes.launches = sorted_by_key(notes.launches, |launch| launch.dispatch_id);
        let counters = catalog.counter_sets.iter().map(|(&agent, set)| {
            (catalog.logical_node(agent), set.iter().map(|counter| counter.name.clone()).collect())
        });
        Notes {
            ending: report.ending,
            simulated: report.simulated,
            dropped_events: report.totals.dropped_events,
            enqueued: report.totals.enqueued,
            timeline: report.timeline.clone(),
            peak_in_flight: report.peak_in_flight,
            counters: counters.collect(),
            stretches: self.stretches.into_values().collect(),
            findings: report
                .findings
                .iter()
                .filter(|finding| shows_in_no_row(finding.rule))
                .cloned()
                .collect(),
            ..notes
        }
    }

    fn counted(&mut self, dispatch: DispatchId) {
        let id = dispatch.0;
        if !self.with_values.remove(&dispatch) {
            self.note(|notes| &mut notes.counted_empty, id);
        }
        let was_launched = self.stretch_up_to(id).is_some_and(|stretch| stretch.last >= id);
        if !was_launched && !self.notes.is_cut && !self.notes.stray_completions.contains(&id) {
            self.note(|notes| &mut notes.counted_first, id);
        }
    }

    /// The last stretch that begins at or before this id.
    fn stretch_up_to(&self, id: u64) -> Option<Stretch> {
        self.stretches.range(..=id).next_back().map(|(_, &stretch)| stretch)
    }

    fn note<T>(&mut self, list: fn(&mut Notes) -> &mut Vec<T>, entry: T) {
        let list = list(&mut self.notes);
        if list.len() < MAX_ENTRIES { list.push(entry) } else { self.notes.is_cut = true }
    }

    /// False if the id was launched before. Threads take ids out of order, so a new one can join two stretches.
    fn add_to_stretch(&mut self, id: u64, gating: Gating) -> bool {
        let before = self.stretch_up_to(id);
        if before.is_some_and(|before| before.last >= id) {
            return false;
        }
        let before = before.filter(|before| before.last + 1 == id && before.gating == gating);
        let after = id.checked_add(1).and_then(|next| self.stretches.get(&next).copied());
        let after = after
            .filter(|after| after.gating == gating)
            .and_then(|after| self.stretches.remove(&after.first));
        let first = before.map_or(id, |before| before.first);
        if before.is_some() || self.stretches.len() < MAX_ENTRIES {
            self.stretches
                .insert(first, Stretch { first, last: after.map_or(id, |after| after.last), gating });
        } else {
            self.notes.is_cut = true;
        }
        true
    }
}

/// Without these, a run that failed could pass once it is exported.
fn shows_in_no_row(rule: RuleId) -> bool {
    rules::find(rule).is_none_or(|rule| rule.needs.iter().any(|&kind| !super::RESTORED.contains(kind)))
}

fn is_same_work(launched: &Dispatch, completed: &Dispatch) -> bool {
    *launched == Dispatch { correlation: launched.correlation, thread: launched.thread, ..*completed }
}

impl Pending {
    fn note(self, anomaly: Anomaly, catalog: &Catalog) -> Launch {
        let dispatch = self.dispatch;
        Launch {
            anomaly,
            dispatch_id: dispatch.id.0,
            kernel_id: dispatch.kernel.0,
            kernel: catalog.kernel(dispatch.kernel).name().to_owned(),
            agent: catalog.logical_node(dispatch.agent),
            queue: dispatch.queue.0,
            correlation: dispatch.correlation,
            thread: dispatch.thread.0,
            grid: dispatch.grid,
            workgroup: dispatch.workgroup,
            scratch_bytes: dispatch.scratch_bytes,
            lds_bytes: dispatch.lds_bytes,
            time_ns: self.at,
            gating: self.gating,
            after_exit: self.after_exit,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::{Counting, Window};

    const DUE: Gating = Gating { window: Window::Resumed, counting: Counting::Due };
    const PAUSED: Gating = Gating { window: Window::Paused, counting: Counting::Declined };

    #[test]
    fn ids_in_any_order_join_into_one_stretch_for_each_window() {
        let mut ids: Vec<u64> = (1..=300).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut ids);
        let mut taker = NoteTaker::default();
        assert!(
            ids.iter()
                .all(|&id| taker.add_to_stretch(id, if (101..=200).contains(&id) { PAUSED } else { DUE }))
        );
        let ends: Vec<_> = taker.stretches.values().map(|stretch| (stretch.first, stretch.last)).collect();
        assert_eq!(ends, [(1, 100), (101, 200), (201, 300)]);
        assert!(!taker.add_to_stretch(150, DUE));
    }

    #[test]
    fn endless_pauses_cut_the_notes_short() {
        let mut taker = NoteTaker::default();
        for id in 1..=MAX_ENTRIES as u64 + 10 {
            taker.add_to_stretch(id, if id % 2 == 0 { PAUSED } else { DUE });
        }
        assert_eq!((taker.stretches.len(), taker.notes.is_cut), (MAX_ENTRIES, true));
    }
}
