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
use super::input::{Input, Progress, decode};
use super::limits::{self, MAX_PROCESSES_IN_FILE};
use super::record::{CallRow, CopyRow, CounterIndex, DispatchRow, Pack, Values};
use super::sort::Sorter;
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
        return Err(InputError::new("it has no rocpd_info_process table; only rocpd schema 3 can be read"));
    }
    limits::check(suffixes.len(), MAX_PROCESSES_IN_FILE, "processes in one file")?;
    for suffix in suffixes {
        let tables = Tables { database: &database, names: &tables, suffix, progress };
        let mut trace = Trace::default();
        tables.process(&mut trace)?;
        tables.agents_and_kernels(&mut trace)?;
        tables.dispatches(&mut trace)?;
        tables.calls(&mut trace)?;
        sink(trace)?;
    }
    Ok(())
}

/// The tables of one process.
struct Tables<'a> {
    database: &'a Connection,
    names: &'a [String],
    suffix: &'a str,
    progress: &'a Progress<'a>,
}

impl Tables<'_> {
    /// Runs a query in which `{region}` stands for this process's table `rocpd_region`. If the first table
    /// that it names is absent, there are no rows.
    fn each(&self, query: &str, mut take: impl FnMut(&Cells) -> Result<()>) -> Result<()> {
        let mut sql = String::new();
        for (place, part) in query.split(['{', '}']).enumerate() {
            let name = format!("rocpd_{part}{}", self.suffix);
            match place {
                _ if place % 2 == 0 => sql.push_str(part),
                _ if self.names.contains(&name) => sql.push_str(&quoted(&name)),
                1 => return Ok(()),
                _ => return Err(InputError::new(format!("the table {name} is missing"))),
            }
        }
        let mut statement = self.database.prepare(&sql)?;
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
        let query =
            "SELECT k.dispatch_id, k.kernel_id, k.agent_id, k.queue_id, e.stack_id, coalesce(t.tid, k.tid),
                k.grid_size_x, k.grid_size_y, k.grid_size_z, k.workgroup_size_x, k.workgroup_size_y,
                k.workgroup_size_z, k.private_segment_size, k.group_segment_size, k.start, k.end, k.event_id
            FROM {kernel_dispatch} k LEFT JOIN {event} e ON e.id = k.event_id
                LEFT JOIN {info_thread} t ON t.id = k.tid";
        self.each(query, |cells| {
            let row = cells.dispatch()?;
            if has_counters {
                by_event.push((cells.whole(16)?, TRACED), |out| row.put(out))?;
            }
            trace.add_dispatch(&row)
        })?;
        let mut record: Option<(u64, DispatchRow, Values)> = None;
        let mut flush = |record: Option<(u64, DispatchRow, Values)>| match record {
            Some((_, row, values)) if values.len() > 0 => trace.add_counted(&row, &values),
            _ => Ok(()),
        };
        by_event.drain(|(event, kind), bytes| match &mut record {
            Some((of, _, values)) if *of == event => {
                if kind == COUNTED {
                    values.add_all(&Values::from_bytes(bytes));
                }
                Ok(())
            }
            _ if kind == TRACED => {
                flush(record.replace((event, DispatchRow::from_bytes(bytes), Values::default())))
            }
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
        let mut by_event = Sorter::default();
        let (mut last, mut values) = (None, Values::default());
        let mut flush = |event: Option<u64>, values: &Values| match event {
            Some(event) => by_event.push((event, COUNTED), |out| values.put(out)),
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
        let query = "SELECT c.string, n.string, coalesce(t.tid, r.tid), e.stack_id, r.start, r.end, e.extdata
            FROM {region} r LEFT JOIN {event} e ON e.id = r.event_id LEFT JOIN {string} c ON c.id = e.category_id
                LEFT JOIN {string} n ON n.id = r.name_id LEFT JOIN {info_thread} t ON t.id = r.tid";
        self.each(query, |cells| {
            let call = Call::classify(Family::of(cells.text(0).as_bytes()), &cells.text(1));
            let text = match call {
                Call::Range => message(&cells.text(6)).unwrap_or_else(|| cells.text(1).into_owned()),
                _ => String::new(),
            };
            let (thread, correlation) = (ThreadId(narrow(cells.whole(2)?)), cells.whole(3)?);
            trace.add_call(&CallRow { call, thread, correlation, span: cells.span(4)?, status: None, text })
        })?;
        let query = "SELECT n.string, e.stack_id, m.start, m.end
            FROM {memory_copy} m LEFT JOIN {event} e ON e.id = m.event_id LEFT JOIN {string} n ON n.id = m.name_id";
        self.each(query, |cells| {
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
        decode(self.row.get_ref(column).ok().and_then(|cell| cell.as_bytes().ok()).unwrap_or_default())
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
