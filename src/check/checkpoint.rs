//! Checkpoints: the verdict on the stretch of a run since the last one.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use super::contract::Extent;
use super::findings::Key;
use super::{Checker, dispatch};
use crate::report::{Finding, Outcome, Severity};
use crate::rules;

/// The dispatches enqueued up to some moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark(u64);

#[derive(Default)]
pub struct Checkpoints {
    /// The last dispatch, the amount of work and the count of each finding at the last checkpoint.
    last_dispatch: u64,
    work: u64,
    counts: FxHashMap<Key, u64>,
}

impl Checker {
    pub fn mark(&self) -> Mark {
        Mark(self.ledger.ids.last().unwrap_or(0))
    }

    fn stretch(&self, mark: Mark) -> RangeInclusive<u64> {
        self.checkpoints.last_dispatch.saturating_add(1)..=mark.0
    }

    /// The part of a stretch that must have no gap.
    fn contiguous_part(&self, stretch: &RangeInclusive<u64>) -> Option<RangeInclusive<u64>> {
        let all = dispatch::contiguous_ids(&self.ledger)?;
        Some(*all.start().max(stretch.start())..=*all.end().min(stretch.end()))
    }

    /// Whether all that was enqueued between the last checkpoint and `mark` has completed and been counted.
    pub fn has_settled(&self, mark: Mark) -> bool {
        let stretch = self.stretch(mark);
        let mut open =
            self.ledger.in_flight.iter().map(|flight| flight.dispatch.id).chain(self.counters.awaited());
        !open.any(|id| stretch.contains(&id.0))
            && self.contiguous_part(&stretch).is_none_or(|ids| self.ledger.ids.holes(ids).next().is_none())
    }

    /// Ends a stretch at `mark`. Work that has not settled may only be slow, so it is inconclusive here; the
    /// final report fails it if it never does.
    pub fn checkpoint(&mut self, mark: Mark) -> Outcome {
        let (ledger, stretch) = (&self.ledger, self.stretch(mark));
        let mut lasting = self.findings.clone();
        self.contracts.judge_open(Extent::SoFar, ledger, &mut lasting);
        self.launches.conclude(ledger, &mut lasting);
        let mut findings = lasting.since(&mut self.checkpoints.counts);

        let mut pending = self.findings.with_same_rules();
        let flights = ledger.flights(|dispatch| stretch.contains(&dispatch.id.0));
        dispatch::unfinished(&flights, Severity::Inconclusive, ledger, &mut pending);
        self.counters.missing(|id| stretch.contains(&id.0), Severity::Inconclusive, ledger, &mut pending);
        if let Some(ids) = self.contiguous_part(&stretch) {
            dispatch::gaps(ids, Severity::Inconclusive, ledger, &mut pending);
        }
        findings.extend(pending.iter().cloned());

        let work = self.work();
        if work == self.checkpoints.work
            && findings.iter().all(|finding| finding.severity < Severity::Inconclusive)
        {
            findings.push(Finding::new(rules::NO_GPU_WORK, "no GPU work was seen since the last checkpoint"));
        }
        self.checkpoints.work = work;
        self.checkpoints.last_dispatch = self.checkpoints.last_dispatch.max(mark.0);
        self.findings.start_stretch();
        self.sites.renew();
        findings.into()
    }
}
