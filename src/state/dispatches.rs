//! Dispatches, from their enqueue to their completion.

use std::ops::RangeInclusive;

use super::flights::oldest_first;
use super::{Flight, KernelIndex, State};
use crate::event::{Counting, Dispatch, Evidence, Source, Span};

pub struct Enqueue<'a> {
    pub dispatch: &'a Dispatch,
    pub kernel: KernelIndex,
    pub counting: Counting,
    /// Its id was seen before, so it is not followed.
    pub is_duplicate: bool,
}

pub enum Completion<'a> {
    /// `seen` is what the completion says of the dispatch.
    InFlight { flight: &'a Flight, seen: &'a Dispatch, span: Span },
    /// It was never enqueued.
    Orphan(&'a Dispatch, KernelIndex),
    /// It has completed before.
    Duplicate(&'a Dispatch, KernelIndex),
}

impl State {
    pub fn record_enqueue<'a>(&mut self, dispatch: &'a Dispatch, counting: Counting) -> Enqueue<'a> {
        let kernel = self.kernels.resolve(dispatch.kernel);
        let is_duplicate = !self.ids.insert(dispatch.id.0);
        if !is_duplicate {
            self.totals.enqueued += 1;
            self.kernels[kernel].dispatches += 1;
            if let Some(gpu) = self.gpu_mut(dispatch.agent) {
                gpu.enqueued += 1;
            }
            self.counters.record_enqueue(dispatch.id, counting);
            self.in_flight.insert(Flight { dispatch: *dispatch, kernel, counting, launch: None });
            self.timeline.depth(self.in_flight.len());
        }
        Enqueue { dispatch, kernel, counting, is_duplicate }
    }

    /// None if the dispatch was not in flight.
    pub fn record_completion(&mut self, dispatch: &Dispatch, span: Span) -> Option<Flight> {
        let flight = self.in_flight.remove(dispatch.id)?;
        self.totals.completed += 1;
        let time = &mut self.kernels[flight.kernel].time;
        *time = time.saturating_add(span.end.saturating_sub(span.start));
        if let Some(gpu) = self.gpu_mut(flight.dispatch.agent) {
            gpu.completed += 1;
        }
        Some(flight)
    }

    pub fn record_stray_completion<'a>(&mut self, dispatch: &'a Dispatch) -> Completion<'a> {
        let kernel = self.kernels.resolve(dispatch.kernel);
        if !self.ids.insert(dispatch.id.0) {
            return Completion::Duplicate(dispatch, kernel);
        }
        self.totals.completed += 1;
        Completion::Orphan(dispatch, kernel)
    }

    /// The dispatches in flight that `wanted` picks, oldest first.
    pub fn flights(&self, wanted: impl Fn(&Dispatch) -> bool) -> Vec<&Flight> {
        oldest_first(self.in_flight.iter().filter(|flight| wanted(&flight.dispatch)).collect())
    }

    /// The part of `within` in which every id must be there, if the source can promise any.
    pub fn contiguous_ids(&self, within: &RangeInclusive<u64>) -> Option<RangeInclusive<u64>> {
        let first = match self.source {
            Source::Live | Source::Files => 1,
            Source::Forked => self.ids.first()?,
            // A launch that races the attach or the detach spends an id unseen.
            Source::Attached => return None,
        };
        self.shows(Evidence::DispatchIds)
            .then(|| first.max(*within.start())..=self.last_due().0.min(*within.end()))
    }
}
