//! rocpd, the SQLite format of rocprofv3 and rocprofiler-systems.

mod fork;
mod info;
mod sql;

use std::io::Result;

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::json;

pub use self::fork::{BetweenForks, after_fork, before_fork};
use self::info::agent_row;
use self::sql::{Bits, Sql};
use super::catalog::Catalog;
use super::record::{Annotation, Call, Frame, Kind, Operation, Record};
use super::staging::{Part, Staging};
use super::{Run, notes};
use crate::event::{Copy, CounterId, Dispatch, DispatchId, QueueId, Span, ThreadId};
use crate::sorted::sorted_by_key;

const NO_EXTDATA: &str = "{}";

struct Database {
    sql: Sql,
    /// Events other than dispatches.
    events: u64,
    last_thread: Option<ThreadId>,
    queues: FxHashSet<QueueId>,
    /// Counter values hang on a dispatch's row. These have values, and so far no completion to give them one.
    rowless: FxHashMap<DispatchId, (Dispatch, Span)>,
    counted_twice: Vec<u64>,
}

impl Database {
    fn write(&mut self, record: &Record, catalog: &Catalog) -> Result<()> {
        match *record {
            Record::Kernel { dispatch, span } => self.kernel(dispatch, span, catalog),
            Record::Counters { dispatch, span, values } => self.counters(dispatch, span, values),
            Record::Copy { thread, copy, span } => self.copy(thread, copy, span, catalog),
            Record::Call(ref call) => self.call(call, catalog),
            Record::Left { frame, at } => {
                self.python_call(&frame, Span { start: frame.start, end: at }, catalog)
            }
            Record::Launch { .. } | Record::RangePushed { .. } | Record::Entered(_) => Ok(()),
        }
    }

    fn finish(mut self, run: &Run) -> Result<()> {
        let mut notes = run.notes.clone();
        notes.counted_twice = std::mem::take(&mut self.counted_twice);
        self.close(run.catalog, &serde_json::to_string(&notes)?)
    }

    fn new(catalog: &Catalog, staging: &Staging) -> Result<Self> {
        Ok(Self {
            sql: Sql::create(&staging.path(Part::Rocpd), catalog.process.pid)?,
            events: 0,
            last_thread: None,
            queues: FxHashSet::default(),
            rowless: FxHashMap::default(),
            counted_twice: Vec::new(),
        })
    }

    fn close(mut self, catalog: &Catalog, notes: &str) -> Result<()> {
        for (_, (dispatch, span)) in sorted_by_key(self.rowless.drain(), |&(id, _)| id) {
            self.kernel(&dispatch, span, catalog)?;
        }
        info::write(&mut self.sql, catalog)?;
        self.sql.insert("metadata (tag, value)", &[&notes::KEY, &notes])?;
        self.sql.commit()
    }

    #[rustfmt::skip]
    fn kernel(&mut self, dispatch: &Dispatch, span: Span, catalog: &Catalog) -> Result<()> {
        self.rowless.remove(&dispatch.id);
        self.thread(dispatch.thread, catalog)?;
        if self.queues.insert(dispatch.queue) {
            self.sql.insert("info_queue (id, name)", &[&Bits(dispatch.queue.0), &format!("Queue {}", dispatch.queue)])?;
        }
        let (event, _) = self.dispatch_event(dispatch)?;
        let Dispatch { workgroup, grid, .. } = dispatch;
        self.sql.insert(
            "kernel_dispatch (tid, agent_id, kernel_id, dispatch_id, queue_id, start, end, private_segment_size, \
                group_segment_size, workgroup_size_x, workgroup_size_y, workgroup_size_z, \
                grid_size_x, grid_size_y, grid_size_z, event_id)",
            &[
                &dispatch.thread.0, &agent_row(catalog, dispatch.agent), &Bits(dispatch.kernel.0),
                &Bits(dispatch.id.0), &Bits(dispatch.queue.0), &Bits(span.start), &Bits(span.end),
                &dispatch.scratch_bytes, &dispatch.lds_bytes, &workgroup[0], &workgroup[1], &workgroup[2],
                &grid[0], &grid[1], &grid[2], &event,
            ],
        )?;
        Ok(())
    }

    fn counters(&mut self, dispatch: &Dispatch, span: Span, values: &[(CounterId, f64)]) -> Result<()> {
        let (event, is_new) = self.dispatch_event(dispatch)?;
        if is_new {
            self.rowless.insert(dispatch.id, (*dispatch, span));
        } else if self.sql.find("SELECT id FROM rocpd_pmc_event WHERE event_id = ?", &event)?.is_some() {
            // More rows would read as more instances, and be added up.
            if self.counted_twice.len() < notes::MAX_ENTRIES {
                self.counted_twice.push(dispatch.id.0);
            }
            return Ok(());
        }
        for (counter, value) in values {
            self.sql.insert("pmc_event (event_id, pmc_id, value)", &[&event, &Bits(counter.0), value])?;
        }
        Ok(())
    }

    fn copy(&mut self, thread: ThreadId, copy: &Copy, span: Span, catalog: &Catalog) -> Result<()> {
        self.thread(thread, catalog)?;
        let event = self.event(Kind::COPY.name, copy.correlation, NO_EXTDATA)?;
        let name = self.sql.string(Operation::copy(copy.direction).name)?;
        let (from, to) = (agent_row(catalog, copy.from), agent_row(catalog, copy.to));
        self.sql.insert(
            "memory_copy (tid, start, end, name_id, src_agent_id, dst_agent_id, size, event_id)",
            &[&thread.0, &Bits(span.start), &Bits(span.end), &name, &from, &to, &Bits(copy.bytes), &event],
        )?;
        Ok(())
    }

    /// As in rocprofv3's databases, a marker's text is its event's `message`, and a mark is a sample.
    fn call(&mut self, call: &Call, catalog: &Catalog) -> Result<()> {
        self.thread(call.thread, catalog)?;
        let message = call.text.map(|text| json!({"message": text}).to_string());
        let event = self.event(call.kind.name, call.correlation, message.as_deref().unwrap_or(NO_EXTDATA))?;
        if call.operation != Operation::MARK {
            return self.region(call.operation.name, call.thread, call.span, &event);
        }
        let (track, name) = (call.thread.0, self.sql.string(call.kind.name)?);
        self.sql.insert("track (id, tid, name_id)", &[&track, &call.thread.0, &name])?;
        self.sql
            .insert("sample (track_id, timestamp, event_id)", &[&track, &Bits(call.span.start), &event])?;
        Ok(())
    }

    fn python_call(&mut self, frame: &Frame, span: Span, catalog: &Catalog) -> Result<()> {
        self.thread(frame.thread, catalog)?;
        let event = self.event(frame.category(), 0, NO_EXTDATA)?;
        for (position, (name, value)) in (0_u32..).zip(frame.annotations()) {
            let (kind, value) = match value {
                Annotation::Text(text) => ("string", text.to_owned()),
                Annotation::Number(number) => ("int", number.to_string()),
            };
            self.sql.insert(
                "arg (event_id, position, type, name, value)",
                &[&event, &position, &kind, &name, &value],
            )?;
        }
        self.region(&frame.function.label, frame.thread, span, &event)
    }

    fn region(&mut self, name: &str, thread: ThreadId, span: Span, event: &Bits) -> Result<()> {
        let name = self.sql.string(name)?;
        let (start, end) = (Bits(span.start), Bits(span.end));
        self.sql.insert(
            "region (tid, start, end, name_id, event_id)",
            &[&thread.0, &start, &end, &name, event],
        )?;
        Ok(())
    }

    fn thread(&mut self, thread: ThreadId, catalog: &Catalog) -> Result<()> {
        if self.last_thread.replace(thread) != Some(thread) {
            let name = catalog.thread_names.get(&thread).map(|name| name.as_str());
            self.sql.insert("info_thread (id, tid, name)", &[&thread.0, &thread.0, &name])?;
        }
        Ok(())
    }

    /// A dispatch's event has an even id made from its own, so its completion and its counters meet without a
    /// table in memory, whichever comes first. Also says whether the event is new.
    fn dispatch_event(&mut self, dispatch: &Dispatch) -> Result<(Bits, bool)> {
        let id = Bits(dispatch.id.0 << 1);
        let is_new = self.insert_event(&id, Kind::DISPATCH.name, dispatch.correlation, NO_EXTDATA)?;
        Ok((id, is_new))
    }

    /// Any other event has an odd id.
    fn event(&mut self, category: &str, correlation: u64, extdata: &str) -> Result<Bits> {
        let id = Bits(self.events << 1 | 1);
        self.events += 1;
        self.insert_event(&id, category, correlation, extdata)?;
        Ok(id)
    }

    fn insert_event(&mut self, id: &Bits, category: &str, correlation: u64, extdata: &str) -> Result<bool> {
        let category = self.sql.string(category)?;
        self.sql.insert(
            "event (id, category_id, stack_id, extdata)",
            &[id, &category, &Bits(correlation), &extdata],
        )
    }
}
