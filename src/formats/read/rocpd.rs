//! rocpd databases.
//!
//! Only tables are read, by their full names: a view is a query that the file brings along, and the bare
//! names are views that mix the processes of a merged database.

use rusqlite::types::ValueRef;
use rusqlite::{Connection, Row};
use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::calls::{self, Call, Family};
use super::error::{InputError, Result};
use super::input::{Input, Progress};
use super::limits::{self, MAX_PROCESSES_IN_FILE};
use super::record::{CallRow, CopyRow, Counted, CounterIndex, DispatchRow, RangeKind, Values};
use super::sort::{Sorter, unpack};
use super::sqlite::{open, quoted};
use super::trace::{COUNTED, TRACED, Trace, TraceSink, narrow, sides};
use crate::event::{Agent, AgentId, Dispatch, DispatchId, KernelId, QueueId, Span, ThreadId};
use crate::formats::export::notes;

/// About what a row takes in the file, for the progress bar.
const ROW_BYTES: u64 = 80;

fn tables(database: &Connection) -> Result<Vec<String>> {
    let mut names =
        database.prepare("SELECT name FROM sqlite_schema WHERE type = 'table' AND name GLOB 'rocpd_*'")?;
    Ok(names.query_map([], |row| row.get(0))?.collect::<rusqlite::Result<_>>()?)
}

/// Whether this SQLite file has rocpd's tables.
pub fn is_rocpd(input: &Input) -> Result<bool> {
    Ok(!tables(&open(input.location())?)?.is_empty())
}

pub fn read(input: &Input, progress: &Progress, sink: TraceSink) -> Result<()> {
    let database = open(input.location())?;
    let tables = tables(&database)?;
    let suffixes: Vec<&str> =
        tables.iter().filter_map(|name| name.strip_prefix("rocpd_info_process")).collect();
    if suffixes.is_empty() {
        return Err(InputError::new(
            "it has no rocpd_info_process table; only rocpd schemas 3 and 4 can be read",
        ));
    }
    limits::check(suffixes.len(), MAX_PROCESSES_IN_FILE, "processes in one file")?;
    for suffix in suffixes {
        let tables = Tables { database: &database, names: &tables, suffix, progress };
        let mut trace = Trace { may_lack_kernel_trace: true, ..Trace::default() };
        tables.process(&mut trace)?;
        tables.agents_and_kernels(&mut trace)?;
        tables.dispatches(&mut trace)?;
        tables.calls(&mut trace)?;
        sink(trace)?;
    }
    Ok(())
}

/// The parts of the queries that differ between schemas. `r` is the row of a dispatch, region or copy.
struct Layout {
    /// What has the columns `agent_id`, `queue_id` and `tid`.
    owner: &'static str,
    span: &'static str,
    /// The tables that those two need.
    joins: &'static str,
    category: &'static str,
    category_table: &'static str,
}

const SCHEMA_3: Layout =
    Layout { owner: "r", span: "r.start, r.end", joins: "", category: "string", category_table: "{string}" };
const SCHEMA_4: Layout = Layout {
    owner: "track",
    span: "began.value, ended.value",
    joins:
        "LEFT JOIN {track} track ON track.id = r.track_id LEFT JOIN {timestamp} began ON began.id = r.start_id
        LEFT JOIN {timestamp} ended ON ended.id = r.end_id",
    category: "name",
    category_table: "{info_category}",
};

/// The tables of one process.
struct Tables<'a> {
    database: &'a Connection,
    names: &'a [String],
    suffix: &'a str,
    progress: &'a Progress<'a>,
}

impl Tables<'_> {
    fn name(&self, table: &str) -> String {
        format!("rocpd_{table}{}", self.suffix)
    }

    fn layout(&self) -> Layout {
        if self.names.contains(&self.name("timestamp")) { SCHEMA_4 } else { SCHEMA_3 }
    }

    fn unknown_schema(&self, fault: &str) -> InputError {
        let query =
            format!("SELECT value FROM {} WHERE tag = 'schema_version'", quoted(&self.name("metadata")));
        let version = self.database.query_row(&query, [], |row| row.get::<_, String>(0));
        let version = version.map(|version| format!(", and this is schema {version}")).unwrap_or_default();
        InputError::new(format!("{fault}; rocpd schemas 3 and 4.0 can be read{version}"))
    }

    /// Runs a query in which `{region}` stands for this process's table `rocpd_region`. If the first table
    /// that it names is absent, there are no rows.
    fn each(&self, query: &str, mut take: impl FnMut(&Cells) -> Result<()>) -> Result<()> {
        let mut sql = String::new();
        for (place, part) in query.split(['{', '}']).enumerate() {
            let name = self.name(part);
            match place {
                _ if place % 2 == 0 => sql.push_str(part),
                _ if self.names.contains(&name) => sql.push_str(&quoted(&name)),
                1 => return Ok(()),
                _ => return Err(self.unknown_schema(&format!("the table {name} is missing"))),
            }
        }
        let mut statement = self.database.prepare(&sql).map_err(|error| match error {
            rusqlite::Error::SqlInputError { msg, .. } => self.unknown_schema(&msg),
            _ => error.into(),
        })?;
        let mut rows = statement.query([])?;
        let table = query.split(['{', '}']).nth(1).unwrap_or_default();
        let mut number = 0_u64;
        while let Some(row) = rows.next()? {
            number += 1;
            take(&Cells { row, table, number })?;
            if number.is_multiple_of(4096) {
                self.progress.advance(4096 * ROW_BYTES);
            }
        }
        Ok(())
    }

    fn process(&self, trace: &mut Trace) -> Result<()> {
        self.each("SELECT pid, command FROM {info_process} LIMIT 1", |cells| {
            trace.process.pid = narrow(cells.whole(0)?);
            trace.process.program = super::program_name(cells.text(1).split(' ').next().unwrap_or_default());
            Ok(())
        })?;
        self.each("SELECT hostname FROM {info_node} LIMIT 1", |cells| {
            trace.process.host = cells.text(0).into_owned();
            Ok(())
        })?;
        self.each("SELECT tag, value FROM {metadata}", |cells| {
            if cells.text(0) == notes::KEY {
                trace.notes = Some(super::notes::parse(cells.text(1).as_bytes())?);
            }
            Ok(())
        })
    }

    fn agents_and_kernels(&self, trace: &mut Trace) -> Result<()> {
        self.each(
            "SELECT id, type, type_index, absolute_index, logical_index, name FROM {info_agent}",
            |cells| {
                trace.add_agent(Agent {
                    id: AgentId(cells.whole(0)?),
                    is_gpu: cells.text(1) == "GPU",
                    index: narrow(cells.whole(2)?),
                    node: narrow(cells.whole(3)?),
                    logical_node: narrow(cells.whole(4)?),
                    name: cells.text(5).into_owned(),
                    ..Agent::default()
                })
            },
        )?;
        self.each(
            "SELECT id, coalesce(nullif(display_name, ''), kernel_name) FROM {info_kernel_symbol}",
            |cells| match (cells.whole(0)?, cells.text(1)) {
                (id, name) if id != 0 && !name.is_empty() => trace.kernels.define(KernelId(id), &name),
                _ => Ok(()),
            },
        )
    }

    /// Counter values hang on a dispatch's event, and no index leads from one to the other.
    fn dispatches(&self, trace: &mut Trace) -> Result<()> {
        let mut by_event = self.counter_values(trace)?;
        let has_counters = !by_event.is_empty();
        let Layout { owner, span, joins, .. } = self.layout();
        let query = format!(
            "SELECT r.dispatch_id, r.kernel_id, {owner}.agent_id, {owner}.queue_id, e.stack_id, coalesce(t.tid, {owner}.tid),
                r.grid_size_x, r.grid_size_y, r.grid_size_z, r.workgroup_size_x, r.workgroup_size_y,
                r.workgroup_size_z, r.private_segment_size, r.group_segment_size, {span}, r.event_id
            FROM {{kernel_dispatch}} r {joins} LEFT JOIN {{event}} e ON e.id = r.event_id
                LEFT JOIN {{info_thread}} t ON t.id = {owner}.tid"
        );
        self.each(&query, |cells| {
            let row = cells.dispatch()?;
            // rocprofv3 writes 0 where it has no times, as with streamed counters.
            trace.lacks.times |= row.span == Span::default() && trace.notes.is_none();
            if has_counters {
                by_event.push((cells.whole(16)?, TRACED), &row)?;
            }
            trace.add_dispatch(&row)
        })?;
        let mut record: Option<(u64, DispatchRow, Values)> = None;
        let mut flush = |record: Option<(u64, DispatchRow, Values)>| match record {
            Some((_, row, values)) if values.len() > 0 => {
                trace.add_counted(&Counted { row, pass: 0, values })
            }
            _ => Ok(()),
        };
        by_event.drain(|(event, kind), bytes| match &mut record {
            Some((of, _, values)) if *of == event => {
                if kind == COUNTED {
                    values.add_all(&unpack(bytes)?);
                }
                Ok(())
            }
            _ if kind == TRACED => flush(record.replace((event, unpack(bytes)?, Values::default()))),
            // Values on other events are samples, such as a GPU's temperature.
            _ => Ok(()),
        })?;
        flush(record)
    }

    fn counter_values(&self, trace: &mut Trace) -> Result<Sorter> {
        let mut counters: FxHashMap<u64, CounterIndex> = FxHashMap::default();
        self.each("SELECT id, name FROM {info_pmc}", |cells| {
            counters.insert(cells.whole(0)?, trace.add_counter(cells.text(1).into_owned())?);
            Ok(())
        })?;
        let table = self.name("pmc_event");
        if self.names.contains(&table) && self.database.column_exists(None, table.as_str(), "sample_id")? {
            self.each("SELECT 1 FROM {pmc_event} WHERE sample_id IS NOT NULL LIMIT 1", |_| {
                trace.is_streamed = true;
                Ok(())
            })?;
        }
        let mut by_event = Sorter::default();
        let (mut last, mut values) = (None, Values::default());
        let mut flush = |event: Option<u64>, values: &Values| match event {
            Some(event) => by_event.push((event, COUNTED), values),
            None => Ok(()),
        };
        self.each("SELECT event_id, pmc_id, value FROM {pmc_event}", |cells| {
            let event = Some(cells.whole(0)?);
            if event != last {
                flush(std::mem::replace(&mut last, event), &values)?;
                values.clear();
            }
            let counter =
                counters.get(&cells.whole(1)?).ok_or_else(|| cells.error(1, "is not in rocpd_info_pmc"))?;
            values.add(*counter, cells.real(2)?);
            Ok(())
        })?;
        flush(last, &values)?;
        Ok(by_event)
    }

    fn calls(&self, trace: &mut Trace) -> Result<()> {
        let Layout { owner, span, joins, category, category_table } = self.layout();
        let has_null = if self.names.contains(&self.name("arg")) {
            let nulls = calls::NULLS.join("', '");
            let events = format!("SELECT event_id FROM {} WHERE position = 0", quoted(&self.name("arg")));
            format!("r.event_id IN ({events} AND value IN ('{nulls}')) IS TRUE")
        } else {
            "0".to_owned()
        };
        let query = format!(
            "SELECT c.{category}, n.string, coalesce(t.tid, {owner}.tid), e.stack_id, {span}, e.extdata, {has_null}
            FROM {{region}} r {joins} LEFT JOIN {{event}} e ON e.id = r.event_id
                LEFT JOIN {category_table} c ON c.id = e.category_id LEFT JOIN {{string}} n ON n.id = r.name_id
                LEFT JOIN {{info_thread}} t ON t.id = {owner}.tid"
        );
        self.each(&query, |cells| {
            let call = Call::classify(Family::of(cells.text(0).as_bytes()), &cells.text(1));
            let call = if cells.whole(7)? == 1 { call.with_null_argument() } else { call };
            let text = match call {
                Call::Range => message(&cells.text(6)).unwrap_or_else(|| cells.text(1).into_owned()),
                _ => String::new(),
            };
            let (thread, correlation) = (ThreadId(narrow(cells.whole(2)?)), cells.whole(3)?);
            let (span, range) = (cells.span(4)?, RangeKind::of(&cells.text(1)));
            trace.add_call(&CallRow { call, thread, correlation, span, status: None, text, range })
        })?;
        let query = format!(
            "SELECT n.string, e.stack_id, {span} FROM {{memory_copy}} r {joins}
                LEFT JOIN {{event}} e ON e.id = r.event_id LEFT JOIN {{string}} n ON n.id = r.name_id"
        );
        self.each(&query, |cells| {
            let Some(direction) = calls::direction(&cells.text(0)) else { return Ok(()) };
            trace.add_copy(&CopyRow { direction, correlation: cells.whole(1)?, span: cells.span(2)? })
        })
    }
}

/// rocprofv3 names a range after its ROCTx call, and keeps the user's text in the event.
fn message(extdata: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct Extdata {
        message: String,
    }
    let unescaped = || Some(extdata.strip_prefix(r#"{"message":""#)?.strip_suffix(r#""}"#)?.to_owned());
    serde_json::from_str(extdata).map(|data: Extdata| data.message).ok().or_else(unescaped)
}

struct Cells<'a> {
    row: &'a Row<'a>,
    table: &'a str,
    number: u64,
}

impl Cells<'_> {
    /// NULL is 0. SQLite's integers are signed, so a large one was stored as negative.
    fn whole(&self, column: usize) -> Result<u64> {
        match self.row.get_ref(column)? {
            ValueRef::Integer(number) => Ok(number as u64),
            ValueRef::Null => Ok(0),
            _ => Err(self.error(column, "is not a whole number")),
        }
    }

    /// SQLite stores NaN as NULL.
    fn real(&self, column: usize) -> Result<f64> {
        match self.row.get_ref(column)? {
            ValueRef::Real(number) => Ok(number),
            ValueRef::Integer(number) => Ok(number as f64),
            ValueRef::Null => Ok(f64::NAN),
            _ => self.text(column).parse().map_err(|_| self.error(column, "is not a number")),
        }
    }

    fn text(&self, column: usize) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(
            self.row.get_ref(column).ok().and_then(|cell| cell.as_bytes().ok()).unwrap_or_default(),
        )
    }

    fn span(&self, column: usize) -> Result<Span> {
        Ok(Span { start: self.whole(column)?, end: self.whole(column + 1)? })
    }

    fn dispatch(&self) -> Result<DispatchRow> {
        let three =
            |first| Ok::<_, InputError>([self.whole(first)?, self.whole(first + 1)?, self.whole(first + 2)?]);
        let dispatch = Dispatch {
            id: DispatchId(self.whole(0)?),
            kernel: KernelId(self.whole(1)?),
            agent: AgentId(self.whole(2)?),
            queue: QueueId(self.whole(3)?),
            correlation: self.whole(4)?,
            thread: ThreadId(narrow(self.whole(5)?)),
            grid: sides(three(6)?),
            workgroup: sides(three(9)?),
            scratch_bytes: narrow(self.whole(12)?),
            lds_bytes: narrow(self.whole(13)?),
        };
        Ok(DispatchRow { dispatch, span: self.span(14)? })
    }

    fn error(&self, column: usize, fault: &str) -> InputError {
        let name = self.row.as_ref().column_name(column).unwrap_or("a value");
        InputError::new(format!("row {} of rocpd_{}: {name} {fault}", self.number, self.table))
    }
}
