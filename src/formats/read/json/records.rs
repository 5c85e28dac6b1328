//! The long lists of a results file: dispatches, counter records, calls and copies.

use rustc_hash::FxHashMap;

use super::shape::Field::{self, *};
use super::shape::Shape::{self, List, Object, Whole};
use super::shape::{Record, RecordReader};
use super::stream::Stream;
use crate::event::{self, AgentId, DispatchId, KernelId, QueueId, Span, ThreadId};
use crate::formats::read::calls::{Call, DIRECTIONS};
use crate::formats::read::error::Result;
use crate::formats::read::limits;
use crate::formats::read::record::{CallRow, CopyRow, Counted, CounterIndex, DispatchRow, RangeKind, Values};
use crate::formats::read::trace::{Trace, narrow, sides};

type Member = (&'static str, Shape);

const THREAD: Member = ("thread_id", Whole(Thread));
const CORRELATION: Member = ("correlation_id", Object(&[("internal", Whole(Correlation))]));
const START: Member = ("start_timestamp", Whole(Start));
const END: Member = ("end_timestamp", Whole(End));
const OPERATION: Member = ("operation", Whole(Operation));
const DISPATCH_INFO: Member = (
    "dispatch_info",
    Object(&[
        ("agent_id", Object(&[("handle", Whole(Agent))])),
        ("queue_id", Object(&[("handle", Whole(Queue))])),
        ("kernel_id", Whole(Kernel)),
        ("dispatch_id", Whole(Dispatch)),
        ("private_segment_size", Whole(Scratch)),
        ("group_segment_size", Whole(Lds)),
        (
            "workgroup_size",
            Object(&[("x", Whole(WorkgroupX)), ("y", Whole(WorkgroupY)), ("z", Whole(WorkgroupZ))]),
        ),
        ("grid_size", Object(&[("x", Whole(GridX)), ("y", Whole(GridY)), ("z", Whole(GridZ))])),
    ]),
);

static DISPATCH: Shape = Object(&[THREAD, CORRELATION, START, END, DISPATCH_INFO]);
static VALUE: Shape =
    Object(&[("counter_id", Object(&[("handle", Shape::Counter)])), ("value", Shape::Value)]);
static COUNTED: Shape = Object(&[
    THREAD,
    ("replay_pass", Whole(ReplayPass)),
    ("dispatch_data", Object(&[CORRELATION, START, END, DISPATCH_INFO])),
    ("records", List(&VALUE)),
]);
pub static CALL: Shape = Object(&[("kind", Whole(Kind)), OPERATION, THREAD, CORRELATION, START, END]);
pub static HIP_CALL: Shape = Object(&[
    ("kind", Whole(Kind)),
    OPERATION,
    THREAD,
    CORRELATION,
    START,
    END,
    ("args", Shape::Arguments),
    ("retval", Object(&[("uint64_t_retval", Whole(Status)), ("hipError_t_retval", Whole(Status))])),
]);
static COPY: Shape = Object(&[OPERATION, CORRELATION, START, END]);

const IN_DISPATCH: &[(Field, &str)] =
    &[(Dispatch, "dispatch_id"), (Kernel, "kernel_id"), (Agent, "agent_id"), (Queue, "queue_id")];
const IN_CALL: &[(Field, &str)] = &[
    (Kind, "kind"),
    (Operation, "operation"),
    (Thread, "thread_id"),
    (Correlation, "correlation_id"),
    (Start, "start_timestamp"),
    (End, "end_timestamp"),
];

/// The numbers that records use for counters and operations. Their names are looked up once the whole
/// process is read, because a tool that sorts keys puts those after the records.
#[derive(Default)]
pub struct Numbering {
    pub counters: FxHashMap<u64, CounterIndex>,
    /// By kind, operation, and whether the first argument is null.
    pub operations: FxHashMap<(u64, u64, bool), u16>,
}

impl Numbering {
    #[inline]
    fn add_values(&mut self, record: &Record, values: &mut Values, trace: &mut Trace) -> Result<()> {
        for (&handle, &value) in record.counters.iter().zip(&record.values) {
            let counter = match self.counters.get(&handle) {
                Some(&counter) => counter,
                None => {
                    *self.counters.entry(handle).or_insert(trace.add_counter(format!("counter {handle}"))?)
                }
            };
            values.add(counter, value);
        }
        Ok(())
    }
}

pub fn dispatches(stream: &mut Stream, trace: &mut Trace) -> Result<()> {
    each(stream, &DISPATCH, IN_DISPATCH, |record| {
        let row = dispatch(record, trace);
        trace.add_dispatch(&row)
    })
}

pub fn counter_records(stream: &mut Stream, trace: &mut Trace, numbering: &mut Numbering) -> Result<()> {
    let mut counted = Counted::default();
    each(stream, &COUNTED, IN_DISPATCH, |record| {
        counted.values.clear();
        numbering.add_values(record, &mut counted.values, trace)?;
        (counted.row, counted.pass) = (dispatch(record, trace), narrow(record.get(ReplayPass)));
        trace.add_counted(&counted)
    })
}

/// One dispatch can have more samples than the buffer holds, so they are read one by one.
pub fn streamed_records(stream: &mut Stream, trace: &mut Trace, numbering: &mut Numbering) -> Result<()> {
    stream.elements(|stream| {
        let (mut counted, mut thread, mut data) = (Counted::default(), 0, RecordReader::new(&DISPATCH));
        stream.members(|stream, key| match key {
            "thread_id" => stream.scan(|scanner, _| scanner.whole()).map(|id| thread = narrow(id)),
            "dispatch_data" => stream.scan(|scanner, depth| data.read(scanner, depth)),
            "records" => {
                each(stream, &VALUE, &[], |sample| numbering.add_values(sample, &mut counted.values, trace))
            }
            _ => stream.skip(),
        })?;
        require(stream, &data.record, IN_DISPATCH)?;
        counted.row = dispatch(&data.record, trace);
        counted.row.dispatch.thread = ThreadId(thread);
        trace.is_streamed = true;
        trace.lacks.times |= counted.row.span.end == 0;
        if counted.values.len() > 0 { trace.add_counted(&counted) } else { Ok(()) }
    })
}

pub fn calls(
    stream: &mut Stream,
    shape: &'static Shape,
    trace: &mut Trace,
    numbering: &mut Numbering,
) -> Result<()> {
    each(stream, shape, IN_CALL, |record| {
        let known = numbering.operations.len();
        limits::check(known, u16::MAX.into(), "kinds of call")?;
        let key = (record.get(Kind), record.get(Operation), record.has(NullArgument));
        let place = numbering.operations.entry(key).or_insert(known as u16);
        trace.add_call(&CallRow {
            call: Call::Numbered(*place),
            thread: ThreadId(narrow(record.get(Thread))),
            correlation: record.get(Correlation),
            span: span(record),
            // The status is the low half of a union.
            status: record.has(Status).then(|| record.get(Status) as i32),
            text: String::new(),
            range: RangeKind::Other,
        })
    })
}

pub fn copies(stream: &mut Stream, trace: &mut Trace) -> Result<()> {
    each(stream, &COPY, &[(Operation, "operation")], |record| {
        let Some(&direction) = DIRECTIONS.get(record.get(Operation).wrapping_sub(1) as usize) else {
            return Ok(());
        };
        trace.add_copy(&CopyRow { direction, correlation: record.get(Correlation), span: span(record) })
    })
}

fn each(
    stream: &mut Stream,
    shape: &'static Shape,
    needed: &[(Field, &str)],
    mut take: impl FnMut(&Record) -> Result<()>,
) -> Result<()> {
    let mut reader = RecordReader::new(shape);
    stream.elements(|stream| {
        stream.scan(|scanner, depth| reader.read(scanner, depth))?;
        require(stream, &reader.record, needed)?;
        take(&reader.record)
    })
}

#[inline]
fn require(stream: &Stream, record: &Record, needed: &[(Field, &str)]) -> Result<()> {
    match needed.iter().find(|(field, _)| !record.has(*field)) {
        Some((_, name)) => Err(stream.error(&format!("a record has no {name}"))),
        None => Ok(()),
    }
}

fn span(record: &Record) -> Span {
    if record.has(Start) && record.has(End) {
        Span { start: record.get(Start), end: record.get(End) }
    } else {
        Span::default()
    }
}

fn dispatch(record: &Record, trace: &mut Trace) -> DispatchRow {
    trace.lacks.times |= !(record.has(Start) && record.has(End));
    trace.lacks.scratch_sizes |= !record.has(Scratch);
    let dispatch = event::Dispatch {
        id: DispatchId(record.get(Dispatch)),
        kernel: KernelId(record.get(Kernel)),
        agent: AgentId(record.get(Agent)),
        queue: QueueId(record.get(Queue)),
        correlation: record.get(Correlation),
        thread: ThreadId(narrow(record.get(Thread))),
        grid: sides([GridX, GridY, GridZ].map(|side| record.get(side))),
        workgroup: sides([WorkgroupX, WorkgroupY, WorkgroupZ].map(|side| record.get(side))),
        scratch_bytes: narrow(record.get(Scratch)),
        lds_bytes: narrow(record.get(Lds)),
    };
    DispatchRow { dispatch, span: span(record) }
}
