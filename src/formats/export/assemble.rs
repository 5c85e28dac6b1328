//! Joins events into records: a range's two ends, a call's entry and return, a counter record's values.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::record::{Call, Frame, Kind, Operation, Record};
use crate::event::{
    ApiCall, CounterId, DispatchId, Domain, Event, Function, FunctionId, Name, Nanos, RangeId, Span, ThreadId,
};
use crate::sorted::sorted_by_key;

/// rocprofv3's JSON finds a marker's text by its correlation id, so each needs one. Those that are made up
/// count from here, far above the SDK's.
const FIRST_MADE_UP_CORRELATION: u64 = 1 << 48;

type Sink<'a> = &'a mut dyn FnMut(&Record);

#[derive(Default)]
pub struct Assembler {
    values: FxHashMap<DispatchId, SmallVec<[(CounterId, f64); 8]>>,
    threads: FxHashMap<ThreadId, Thread>,
    started: FxHashMap<RangeId, Range>,
    functions: FxHashMap<FunctionId, Function>,
    unknown_function: Function,
    made_up_correlations: u64,
}

#[derive(Default)]
struct Thread {
    ranges: Vec<Range>,
    calls: Vec<OpenCall>,
}

struct Range {
    name: Name,
    thread: ThreadId,
    correlation: u64,
    start: Nanos,
}

#[derive(Clone, Copy)]
struct OpenCall {
    function: FunctionId,
    line: u32,
    offset: i32,
    start: Nanos,
}

impl Assembler {
    pub fn feed(&mut self, event: &Event, sink: Sink) {
        match *event {
            Event::Enqueued { ref dispatch, at, .. } => sink(&Record::Launch { dispatch, at }),
            Event::Completed { ref dispatch, span } => sink(&Record::Kernel { dispatch, span }),
            Event::CounterValue { dispatch, counter, value } => self.add_value(dispatch, counter, value),
            Event::Counted { ref dispatch, span } => {
                if let Some(values) = self.values.remove(&dispatch.id) {
                    sink(&Record::Counters { dispatch, span, values: &values });
                }
            }
            Event::CopyEnded { thread, ref copy, span } => sink(&Record::Copy { thread, copy, span }),
            Event::Api(ref call) if call.domain == Domain::MarkerCore => {
                sink(&api_record(call, Operation::MARK, self.make_up_correlation()))
            }
            Event::Api(ref call) => {
                let operation = Operation { number: call.operation, name: call.function };
                sink(&api_record(call, operation, call.correlation));
            }
            Event::RangePushed { thread, ref name, at } => {
                let range = self.open_range(thread, name, at);
                self.threads.entry(thread).or_default().ranges.push(range);
                sink(&Record::RangePushed { thread, name: name.as_str(), at });
            }
            Event::RangePopped { thread, at } => {
                if let Some(range) = self.threads.get_mut(&thread).and_then(|thread| thread.ranges.pop()) {
                    sink(&range.closed(Operation::PUSHED_RANGE, at));
                }
            }
            Event::RangeStarted { thread, range: id, ref name, at } => {
                let range = self.open_range(thread, name, at);
                self.started.insert(id, range);
            }
            Event::RangeStopped { range, at, .. } => {
                if let Some(range) = self.started.remove(&range) {
                    sink(&range.closed(Operation::STARTED_RANGE, at));
                }
            }
            Event::Function { id, ref function } => drop(self.functions.insert(id, (**function).clone())),
            Event::FunctionEntered { thread, function, line, offset, at } => {
                let call = OpenCall { function, line, offset, start: at };
                self.threads.entry(thread).or_default().calls.push(call);
                sink(&Record::Entered(self.frame(thread, call)));
            }
            Event::FunctionLeft { thread, at } => {
                if let Some(call) = self.threads.get_mut(&thread).and_then(|thread| thread.calls.pop()) {
                    sink(&Record::Left { frame: self.frame(thread, call), at });
                }
            }
            Event::ThreadEnded { thread } if self.threads.get(&thread).is_some_and(Thread::is_idle) => {
                self.threads.remove(&thread);
            }
            _ => {}
        }
    }

    /// Ends all that is still open, so that the range or function which hung is in the files.
    pub fn close(&mut self, at: Nanos, sink: Sink) {
        for (id, thread) in sorted_by_key(self.threads.drain(), |&(id, _)| id) {
            thread.ranges.iter().rev().for_each(|range| sink(&range.closed(Operation::PUSHED_RANGE, at)));
            thread
                .calls
                .iter()
                .rev()
                .for_each(|&call| sink(&Record::Left { frame: self.frame(id, call), at }));
        }
        for (_, range) in sorted_by_key(self.started.drain(), |&(id, _)| id) {
            sink(&range.closed(Operation::STARTED_RANGE, at));
        }
    }

    fn add_value(&mut self, dispatch: DispatchId, counter: CounterId, value: f64) {
        let is_valid = |value: f64| value >= 0.0;
        let values = self.values.entry(dispatch).or_default();
        match values.iter_mut().find(|(known, _)| *known == counter) {
            None => values.push((counter, value)),
            // An invalid instance stands for the whole counter: a sum would hide it.
            Some((_, sum)) if !is_valid(*sum) => {}
            Some((_, sum)) => *sum = if is_valid(value) { *sum + value } else { value },
        }
    }

    fn open_range(&mut self, thread: ThreadId, name: &Name, start: Nanos) -> Range {
        Range { name: name.clone(), thread, correlation: self.make_up_correlation(), start }
    }

    fn make_up_correlation(&mut self) -> u64 {
        self.made_up_correlations += 1;
        FIRST_MADE_UP_CORRELATION + self.made_up_correlations
    }

    fn frame(&self, thread: ThreadId, call: OpenCall) -> Frame<'_> {
        let function = self.functions.get(&call.function).unwrap_or(&self.unknown_function);
        Frame { function, thread, line: call.line, offset: call.offset, start: call.start }
    }
}

impl Thread {
    fn is_idle(&self) -> bool {
        self.ranges.is_empty() && self.calls.is_empty()
    }
}

impl Range {
    fn closed(&self, operation: Operation, end: Nanos) -> Record<'_> {
        Record::Call(Call {
            kind: Kind::of(Domain::MarkerCore),
            operation,
            text: Some(self.name.as_str()),
            thread: self.thread,
            correlation: self.correlation,
            // A row that takes no time is a mark.
            span: Span { start: self.start, end: end.max(self.start.saturating_add(1)) },
        })
    }
}

fn api_record(call: &ApiCall, operation: Operation, correlation: u64) -> Record<'_> {
    let end = if operation == Operation::MARK { call.span.start } else { call.span.end };
    Record::Call(Call {
        kind: Kind::of(call.domain),
        operation,
        text: call.text.as_ref().map(Name::as_str),
        thread: call.thread,
        correlation,
        span: Span { end, ..call.span },
    })
}
