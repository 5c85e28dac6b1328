//! The first join: gives each dispatch its counter record, by dispatch id.

use rustc_hash::FxHashMap;

use super::error::Result;
use super::facts::{Facts, Fingerprint};
use super::limits::{self, MAX_KERNELS, MAX_REPLAY_PASSES};
use super::record::{Counted, DispatchRow, LaunchState, Placement, Shows, Values, Work};
use super::sort::{Sorter, unpack};
use super::trace::TRACED;
use crate::event::{AgentId, Counting, KernelId, Window};

/// Gives the work of each dispatch in the order of their ids.
pub fn pair(by_dispatch: Sorter, facts: &mut Facts, take: impl FnMut(Work) -> Result<()>) -> Result<()> {
    let mut pairing = Pairing {
        facts,
        take,
        id: None,
        traced: None,
        passes: Vec::new(),
        is_emitted: false,
        kernels: FxHashMap::default(),
    };
    by_dispatch.drain(|(id, kind), bytes| {
        let part = if kind == TRACED {
            Counted { row: unpack(bytes)?, ..Counted::default() }
        } else {
            unpack(bytes)?
        };
        if pairing.id != Some(id) {
            pairing.begin(&part.row)?;
        }
        if kind == TRACED { pairing.trace_row(part.row) } else { pairing.counter_rows(part) }
    })?;
    pairing.flush()?;
    let of_counted_kernels = pairing.kernels.values().filter(|tally| tally.is_counted);
    pairing.facts.uncounted = of_counted_kernels.map(|tally| tally.uncounted).sum();
    Ok(())
}

fn subject(row: &DispatchRow) -> (KernelId, AgentId) {
    (row.dispatch.kernel, row.dispatch.agent)
}

#[derive(Default)]
struct KernelTally {
    is_counted: bool,
    uncounted: u64,
}

struct Pairing<'a, F> {
    facts: &'a mut Facts,
    take: F,
    id: Option<u64>,
    /// The rows of this id that have not been emitted.
    traced: Option<DispatchRow>,
    /// One record, or with kernel replay one for each run of the dispatch.
    passes: Vec<Counted>,
    /// Whether this id was emitted as a dispatch.
    is_emitted: bool,
    kernels: FxHashMap<KernelId, KernelTally>,
}

impl<F: FnMut(Work) -> Result<()>> Pairing<'_, F> {
    fn begin(&mut self, row: &DispatchRow) -> Result<()> {
        self.flush()?;
        let id = row.dispatch.id.0;
        self.facts.has_gaps |= id - self.id.unwrap_or(0) > 1;
        (self.id, self.is_emitted) = (Some(id), false);
        let fingerprint = Some(Fingerprint { id, thread: row.dispatch.thread, start: row.span.start });
        let [first, last, _] = &mut self.facts.fingerprints;
        (*first, *last) = (first.or(fingerprint), fingerprint);
        Ok(())
    }

    fn trace_row(&mut self, row: DispatchRow) -> Result<()> {
        self.facts.contents.traced_dispatches += 1;
        match self.traced.replace(row) {
            Some(double) => self.emit(double, Shows::Dispatch, Values::default()),
            None => Ok(()),
        }
    }

    /// In a file that was sorted by counter, one record comes in parts.
    fn counter_rows(&mut self, part: Counted) -> Result<()> {
        let same_run =
            self.passes.iter_mut().find(|known| (known.pass, known.row.span) == (part.pass, part.row.span));
        let is_known_run = same_run.is_some();
        if let Some(known) = same_run
            && (self.facts.is_streamed || !part.values.counters().any(|counter| known.values.has(counter)))
        {
            known.values.add_all(&part.values);
            return Ok(());
        }
        if !is_known_run && self.is_another_pass(&part) {
            self.facts.has_replay = true;
        } else {
            if !self.passes.is_empty() {
                self.flush()?;
            }
            self.facts.contents.counter_records += 1;
        }
        self.passes.push(part);
        limits::check(self.passes.len(), MAX_REPLAY_PASSES, "replay passes of one dispatch")
    }

    /// Where passes have no numbers, a pass is told from a second record by a counter that the first lacks.
    fn is_another_pass(&self, part: &Counted) -> bool {
        self.passes.first().is_some_and(|first| {
            let has_new_counter = part.values.counters().any(|counter| !first.values.has(counter));
            subject(&first.row) == subject(&part.row)
                && (self.facts.has_replay || first.pass != part.pass || has_new_counter)
        })
    }

    fn flush(&mut self) -> Result<()> {
        let record = self.passes.drain(..).reduce(|mut first, next| {
            first.values.add_pass(&next.values);
            first
        });
        match (self.traced.take(), record.map(|record| (record.row, record.values))) {
            (None, None) => Ok(()),
            (Some(traced), None) => {
                self.kernels.entry(traced.dispatch.kernel).or_default().uncounted += 1;
                self.emit(traced, Shows::Dispatch, Values::default())
            }
            (Some(traced), Some((row, values))) if subject(&traced) == subject(&row) => {
                self.emit(traced, Shows::CountedDispatch, values)
            }
            (None, Some((row, values))) if !self.is_emitted => self.emit(row, Shows::CountedDispatch, values),
            (traced, Some((row, values))) => {
                if let Some(traced) = traced {
                    self.emit(traced, Shows::DispatchOfOtherRecord, Values::default())?;
                }
                self.emit(row, Shows::RecordOnly, values)
            }
        }
    }

    fn emit(&mut self, row: DispatchRow, shows: Shows, values: Values) -> Result<()> {
        self.is_emitted = true;
        self.kernels.entry(row.dispatch.kernel).or_default().is_counted |= shows == Shows::CountedDispatch;
        limits::check(self.kernels.len(), MAX_KERNELS, "kernels")?;
        if shows.has_record() {
            self.facts.counter_sets.observe(row.dispatch.agent, &values)?;
        }
        // rocprofv3 can be told to count some kernels or some of their runs, and no file says so.
        let counting = if shows == Shows::Dispatch { Counting::Optional } else { Counting::Due };
        let launch = LaunchState { window: Window::Resumed, counting, placement: Placement::Unknown };
        (self.take)(Work { row, shows, values, launch })
    }
}
