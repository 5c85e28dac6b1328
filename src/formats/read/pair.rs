//! The first join: gives each dispatch its counter record, by dispatch id.

use rustc_hash::FxHashMap;

use super::error::Result;
use super::facts::{Facts, Landmark};
use super::limits::{self, MAX_KERNELS};
use super::record::{DispatchRow, Launch, Pack, Placement, Shows, Values, Work};
use super::sort::Sorter;
use super::trace::TRACED;
use crate::event::{Counting, KernelId, Window};

/// Gives the work of each dispatch in the order of their ids.
pub fn pair(by_dispatch: Sorter, facts: &mut Facts, take: impl FnMut(&Work) -> Result<()>) -> Result<()> {
    let mut pairing = Pairing {
        facts,
        take,
        id: None,
        traced: None,
        record: None,
        is_shown: false,
        kernels: FxHashMap::default(),
    };
    by_dispatch.drain(|(id, kind), mut bytes| {
        let row = DispatchRow::get(&mut bytes);
        if pairing.id != Some(id) {
            pairing.begin(&row)?;
        }
        if kind == TRACED {
            pairing.trace_row(row)
        } else {
            pairing.counter_rows(row, Values::get(&mut bytes))
        }
    })?;
    pairing.flush()?;
    let of_counted_kernels = pairing.kernels.values().filter(|tally| tally.is_counted);
    pairing.facts.uncounted = of_counted_kernels.map(|tally| tally.uncounted).sum();
    Ok(())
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
    /// The rows of this id that have not been passed on.
    traced: Option<DispatchRow>,
    record: Option<(DispatchRow, Values)>,
    /// Whether this id was passed on as a dispatch.
    is_shown: bool,
    kernels: FxHashMap<KernelId, KernelTally>,
}

impl<F: FnMut(&Work) -> Result<()>> Pairing<'_, F> {
    fn begin(&mut self, row: &DispatchRow) -> Result<()> {
        self.flush()?;
        let id = row.dispatch.id.0;
        self.facts.has_gaps |= id - self.id.unwrap_or(0) > 1;
        (self.id, self.is_shown) = (Some(id), false);
        let landmark = Some(Landmark { id, thread: row.dispatch.thread, start: row.span.start });
        let [first, last, _] = &mut self.facts.landmarks;
        (*first, *last) = (first.or(landmark), landmark);
        Ok(())
    }

    fn trace_row(&mut self, row: DispatchRow) -> Result<()> {
        self.facts.contents.traced_dispatches += 1;
        match self.traced.replace(row) {
            Some(double) => self.pass(double, Shows::Dispatch, Values::default()),
            None => Ok(()),
        }
    }

    /// In a file that was sorted by counter, one record comes in parts.
    fn counter_rows(&mut self, row: DispatchRow, values: Values) -> Result<()> {
        match &mut self.record {
            Some((known, parts))
                if known.span == row.span && !values.counters().any(|counter| parts.has(counter)) =>
            {
                parts.add_all(&values);
                return Ok(());
            }
            Some(_) => self.flush()?,
            None => {}
        }
        self.facts.contents.counter_records += 1;
        self.record = Some((row, values));
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        let subject = |row: &DispatchRow| (row.dispatch.kernel, row.dispatch.agent);
        match (self.traced.take(), self.record.take()) {
            (None, None) => Ok(()),
            (Some(traced), None) => self.pass(traced, Shows::Dispatch, Values::default()),
            (Some(traced), Some((row, values))) if subject(&traced) == subject(&row) => {
                self.pass(traced, Shows::CountedDispatch, values)
            }
            (None, Some((row, values))) if !self.is_shown => self.pass(row, Shows::CountedDispatch, values),
            (traced, Some((row, values))) => {
                if let Some(traced) = traced {
                    self.pass(traced, Shows::DispatchOfOtherRecord, Values::default())?;
                }
                self.pass(row, Shows::RecordOnly, values)
            }
        }
    }

    fn pass(&mut self, row: DispatchRow, shows: Shows, values: Values) -> Result<()> {
        self.is_shown = true;
        let tally = self.kernels.entry(row.dispatch.kernel).or_default();
        tally.is_counted |= shows == Shows::CountedDispatch;
        tally.uncounted += u64::from(shows == Shows::Dispatch);
        limits::check(self.kernels.len(), MAX_KERNELS, "kernels")?;
        if shows.has_record() {
            self.facts.counter_sets.observe(row.dispatch.agent, &values)?;
        }
        // rocprofv3 can be told to count some kernels or some of their runs, and no file says so.
        let counting = if shows == Shows::Dispatch { Counting::Optional } else { Counting::Due };
        let launch = Launch { window: Window::Resumed, counting, placement: Placement::Unknown };
        (self.take)(&Work { row, shows, values, launch })
    }
}
