//! Turns each kind of row into a record of the trace.

use rustc_hash::FxHashMap;

use super::agents::{AgentCells, read_agent};
use super::header::{Column, Header, Kind};
use super::table::Row;
use crate::event::{Dispatch, DispatchId, KernelId, QueueId, ThreadId};
use crate::formats::export::unguard;
use crate::formats::read::calls::{self, Call, Family};
use crate::formats::read::error::Result;
use crate::formats::read::input::utf8;
use crate::formats::read::record::{CallRow, CopyRow, Counted, CounterIndex, DispatchRow, RangeKind};
use crate::formats::read::trace::{Trace, narrow, sides};

/// Reads the files of one run, whose agent table must come first.
pub struct RowReader {
    trace: Trace,
    agents: Option<AgentCells>,
    counters: FxHashMap<Box<[u8]>, CounterIndex>,
    /// The counter record that the last rows belong to.
    record: Counted,
    numbered_dispatches: u64,
}

impl RowReader {
    pub fn new(trace: Trace) -> Self {
        let (counters, record) = Default::default();
        Self { trace, agents: None, counters, record, numbered_dispatches: 0 }
    }

    pub fn begin_file(&mut self, header: &Header) {
        let lacks = &mut self.trace.lacks;
        if matches!(header.kind, Kind::Kernels | Kind::Counters) {
            lacks.dispatch_ids |= !header.has(Column::DispatchId) || header.is_from_compute();
            lacks.times |= !header.has_times();
            lacks.scratch_sizes |= !header.has(Column::Scratch);
        }
        self.trace.is_streamed |= header.is_streamed();
    }

    #[inline]
    pub fn read(&mut self, row: &Row) -> Result<()> {
        match row.header.kind {
            Kind::Agents => read_agent(row, &mut self.trace),
            Kind::Counters => self.counter(row),
            Kind::Kernels => self.dispatch(row).and_then(|dispatch| self.trace.add_dispatch(&dispatch)),
            Kind::Calls => self.call(row),
            Kind::Copies => self.copy(row),
            Kind::Unused => Ok(()),
        }
    }

    pub fn finish(mut self) -> Result<Trace> {
        self.end_record()?;
        Ok(self.trace)
    }

    fn dispatch(&mut self, row: &Row) -> Result<DispatchRow> {
        use Column::{CorrelationId, Grid, GridX, GridY, GridZ, Lds, Scratch};
        use Column::{Workgroup, WorkgroupX, WorkgroupY, WorkgroupZ};
        let size = |product, [x, y, z]: [Column; 3]| -> Result<[u64; 3]> {
            Ok(match row.header.has(product) {
                true => [row.whole(product)?, 1, 1],
                false => [row.whole(x)?, row.whole(y)?, row.whole(z)?],
            })
        };
        self.numbered_dispatches += 1;
        let id =
            if row.header.has(Column::DispatchId) { dispatch_id(row)? } else { self.numbered_dispatches };
        let is_from_compute = row.header.is_from_compute();
        let agents = self.agents.get_or_insert_with(|| AgentCells::new(&self.trace));
        let dispatch = Dispatch {
            id: DispatchId(id),
            agent: agents.read(row, &mut self.trace)?,
            kernel: self.kernel(row)?,
            queue: QueueId(if is_from_compute { 1 } else { row.whole(Column::QueueId)? }),
            correlation: row.whole(CorrelationId)?,
            thread: thread(row)?,
            grid: sides(size(Grid, [GridX, GridY, GridZ])?),
            workgroup: sides(size(Workgroup, [WorkgroupX, WorkgroupY, WorkgroupZ])?),
            scratch_bytes: narrow(row.whole(Scratch)?),
            lds_bytes: narrow(row.whole(if is_from_compute { Column::LdsPerWorkgroup } else { Lds })?),
        };
        Ok(DispatchRow { dispatch, span: row.span()? })
    }

    fn kernel(&mut self, row: &Row) -> Result<KernelId> {
        match &*row.text(Column::KernelName) {
            // An export's notes refer to kernels by their ids.
            name if self.trace.notes.is_some() => {
                let id = KernelId(row.whole(Column::KernelId)?);
                if !name.is_empty() && !self.trace.kernels.has(id) {
                    self.trace.kernels.define(id, unguard(utf8(&row.exact_text(Column::KernelName))?))?;
                }
                Ok(id)
            }
            // The SDK gives id 0 to a kernel that it does not know. Any other lost its name in an edit.
            [] if row.header.has(Column::KernelId) && row.whole(Column::KernelId)? == 0 => Ok(KernelId(0)),
            [] => Err(row.error(Column::KernelName, "")),
            name => self.trace.kernels.id_of(name),
        }
    }

    fn counter(&mut self, row: &Row) -> Result<()> {
        let counter = self.counter_index(row)?;
        let (id, pass) = (dispatch_id(row)?, narrow(row.whole(Column::ReplayPass)?));
        let record = &self.record;
        let continues = record.values.len() > 0
            && (record.row.dispatch.id.0, record.pass) == (id, pass)
            && (row.header.is_streamed() || !record.values.has(counter))
            && record.row.span == row.span()?;
        if !continues {
            self.end_record()?;
            (self.record.row, self.record.pass) = (self.dispatch(row)?, pass);
        }
        self.record.values.add(counter, row.real(Column::CounterValue)?);
        Ok(())
    }

    fn counter_index(&mut self, row: &Row) -> Result<CounterIndex> {
        let cell = row.text(Column::CounterName);
        // A sample is of one instance, as in `SQ_WAVES[XCC: 0, SE: 0, Instance: 0]`.
        let instance = if row.header.is_streamed() { memchr::memchr(b'[', &cell) } else { None };
        let name = &cell[..instance.unwrap_or(cell.len())];
        if let Some(&index) = self.counters.get(name) {
            return Ok(index);
        }
        if name.is_empty() {
            return Err(row.error(Column::CounterName, ""));
        }
        let index = self.trace.add_counter(utf8(name)?.to_owned())?;
        self.counters.insert(name.into(), index);
        Ok(index)
    }

    fn end_record(&mut self) -> Result<()> {
        if self.record.values.len() > 0 {
            self.trace.add_counted(&self.record)?;
            self.record.values.clear();
        }
        Ok(())
    }

    fn call(&mut self, row: &Row) -> Result<()> {
        let domain = row.text(Column::Domain);
        let family = Family::of(&domain);
        let function = row.exact_text(Column::Function);
        let function = utf8(&function)?;
        // Such a row could be any call, a forbidden one too.
        if domain.is_empty() {
            return Err(row.error(Column::Domain, ""));
        } else if family == Family::Hip && function.trim().is_empty() {
            return Err(row.error(Column::Function, ""));
        }
        let call = Call::classify(family, function.trim());
        let text = match call {
            Call::Range if self.trace.notes.is_some() => unguard(function).to_owned(),
            Call::Range => function.to_owned(),
            _ => String::new(),
        };
        let (thread, correlation) = (thread(row)?, row.whole(Column::CorrelationId)?);
        self.trace.add_call(&CallRow {
            call,
            thread,
            correlation,
            span: row.span()?,
            status: None,
            text,
            range: RangeKind::Other,
        })
    }

    fn copy(&mut self, row: &Row) -> Result<()> {
        let (correlation, span) = (row.whole(Column::CorrelationId)?, row.span()?);
        match calls::direction(utf8(&row.text(Column::Direction))?) {
            Some(direction) => self.trace.add_copy(&CopyRow { direction, correlation, span }),
            None if row.text(Column::Direction).to_ascii_uppercase().ends_with(b"NONE") => Ok(()),
            None => {
                Err(row.error(Column::Direction, "is not a direction such as MEMORY_COPY_HOST_TO_DEVICE"))
            }
        }
    }
}

/// Counts from 1 in every dialect.
#[inline]
fn dispatch_id(row: &Row) -> Result<u64> {
    Ok(row.whole(Column::DispatchId)?.saturating_add(row.header.is_from_compute().into()))
}

pub fn thread(row: &Row) -> Result<ThreadId> {
    Ok(ThreadId(narrow(row.whole(Column::ThreadId)?)))
}
