//! Turns a run's steps into the events that the live guard would have seen.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::calls::{Call, KnownFunction};
use super::dispatches::DispatchFeed;
use super::effects::{Action, EarlierCalls};
use super::error::Result;
use super::facts::Facts;
use super::judge::Judge;
use super::limits::{self, MAX_OPEN_RANGES, MAX_RANGE_NAME_BYTES, MAX_THREADS};
use super::place::{Step, Timeline};
use super::record::{CallRow, CopyMade, Placement, Work};
use super::trace::Trace;
use crate::event::{
    Coverage, Direction, Event, Evidence, GraphOp, HipCall, HipStatus, Name, Nanos, Op, Origin, RangeId,
    Role, ThreadId, Window,
};

pub fn replay(timeline: Timeline, trace: &mut Trace, facts: &Facts, judge: &mut Judge) -> Result<()> {
    let dispatches = DispatchFeed::new(trace, facts, judge);
    let (threads, closings) = Default::default();
    let coverage = facts.coverage();
    let mut replay = Replay {
        judge,
        dispatches,
        coverage,
        threads,
        closings,
        serial: 0,
        captures: 0,
        has_pool: false,
        waiting: 0,
        name_bytes: 0,
    };
    timeline.drain(|at, step| {
        // What is made in a call shares its start, which is also its end if it took no time.
        replay.advance(at, matches!(step, Step::Call(_)))?;
        match step {
            Step::Call(row) => replay.open(row),
            Step::Copy(CopyMade { thread, direction }) => replay.copy(thread, direction),
            Step::Work(work) => replay.work(work, at),
        }
    })?;
    replay.advance(Nanos::MAX, true)
}

#[derive(Default)]
struct Thread {
    call: Option<OpenCall>,
    has_waited: bool,
    /// Outermost first.
    ranges: Vec<OpenRange>,
}

struct OpenCall {
    serial: u64,
    known: KnownFunction,
    start: Nanos,
    status: HipStatus,
    has_dispatched: bool,
    copied: Option<Direction>,
}

struct OpenRange {
    correlation: u64,
    end: Nanos,
    /// Dispatches that ran while this range was open, and are known to have been launched outside it.
    outsiders: Vec<Work>,
}

/// The end of a call or range. Of those that end at one time, the one that began last comes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Closing {
    end: Reverse<Nanos>,
    serial: u64,
    thread: ThreadId,
    kind: Closes,
    name_bytes: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Closes {
    Call,
    PushedRange,
    StartedRange,
}

struct Replay<'a, 'b> {
    judge: &'a mut Judge<'b>,
    dispatches: DispatchFeed<'a>,
    coverage: Coverage,
    threads: FxHashMap<ThreadId, Thread>,
    closings: BinaryHeap<Closing>,
    serial: u64,
    /// Open graph captures.
    captures: u64,
    has_pool: bool,
    /// The outsiders of all ranges, and their counter values.
    waiting: usize,
    /// Of the open ranges.
    name_bytes: usize,
}

impl Replay<'_, '_> {
    /// Ends what ends by `now`, in the order of time.
    fn advance(&mut self, now: Nanos, closes_at_now: bool) -> Result<()> {
        loop {
            let closing = self.closings.peek().map(|closing| closing.end.0);
            let closing = closing.filter(|&end| end < now || (end == now && closes_at_now));
            if self.dispatches.next_end().is_some_and(|end| end <= closing.unwrap_or(now)) {
                self.dispatches.complete_next(self.judge);
            } else if let Some(closing) = closing.and_then(|_| self.closings.pop()) {
                self.close(&closing)?;
            } else {
                return Ok(());
            }
        }
    }

    fn thread(&mut self, id: ThreadId) -> Result<&mut Thread> {
        limits::check(self.threads.len(), MAX_THREADS, "threads")?;
        Ok(self.threads.entry(id).or_insert_with(|| {
            self.judge.on_new_thread(id);
            Thread::default()
        }))
    }

    fn open(&mut self, row: CallRow) -> Result<()> {
        self.serial += 1;
        let kind = match (row.call, row.call.hip()) {
            (_, Some(call)) => self.open_call(call, &row)?,
            (Call::Range, _) if self.coverage.contains(Evidence::Ranges) => self.open_range(&row)?,
            (Call::Pause | Call::Resume, _) if self.coverage.contains(Evidence::Gate) => {
                let window = if row.call == Call::Pause { Window::Paused } else { Window::Resumed };
                self.judge.feed(&Event::Gate(window));
                return Ok(());
            }
            _ => return Ok(()),
        };
        let (end, name_bytes) = (Reverse(row.span.end.max(row.span.start)), row.text.len());
        self.closings.push(Closing { end, serial: self.serial, thread: row.thread, kind, name_bytes });
        self.name_bytes += name_bytes;
        limits::check(self.name_bytes, MAX_RANGE_NAME_BYTES, "bytes in the names of open ranges")?;
        limits::check(self.closings.len(), MAX_OPEN_RANGES, "ranges and calls open at one time")
    }

    fn open_call(&mut self, mut known: KnownFunction, row: &CallRow) -> Result<Closes> {
        let (serial, start, status) = (self.serial, row.span.start, HipStatus(row.status.unwrap_or(0)));
        self.has_pool |= known.action.is_some_and(Action::is_from_pool);
        let (has_pool, thread) = (self.has_pool, self.thread(row.thread)?);
        if let Some(action) = &mut known.action {
            *action = action.after(EarlierCalls { has_pool, has_waited: thread.has_waited });
            thread.has_waited = action.surely_waits(None) || (thread.has_waited && !action.is_work());
        }
        thread.has_waited &= !known.function.role.is_launch();
        let open = OpenCall { serial, known, start, status, has_dispatched: false, copied: None };
        if let Some(earlier) = thread.call.replace(open) {
            self.end_call(row.thread, &earlier);
        }
        Ok(Closes::Call)
    }

    /// CSV does not tell pushed ranges from started ones. Only one that does not nest must be the latter.
    fn open_range(&mut self, row: &CallRow) -> Result<Closes> {
        let (thread, name, at) = (row.thread, Name::new(&row.text), row.span.start);
        let Thread { ranges, has_waited, .. } = self.thread(thread)?;
        *has_waited = false;
        let nests = ranges.last().is_none_or(|outer| row.span.end <= outer.end);
        if nests {
            ranges.push(OpenRange { correlation: row.correlation, end: row.span.end, outsiders: Vec::new() });
        }
        self.judge.on_range(thread, &row.text);
        self.judge.feed(&match nests {
            true => Event::RangePushed { thread, name, at },
            false => Event::RangeStarted { thread, range: RangeId(self.serial), name, at },
        });
        Ok(if nests { Closes::PushedRange } else { Closes::StartedRange })
    }

    fn close(&mut self, closing: &Closing) -> Result<()> {
        let &Closing { end: Reverse(at), serial, thread, kind, name_bytes } = closing;
        self.name_bytes -= name_bytes;
        match kind {
            Closes::Call => {
                if let Some(call) = self.thread(thread)?.call.take_if(|call| call.serial == serial) {
                    self.end_call(thread, &call);
                }
            }
            Closes::StartedRange => {
                self.judge.feed(&Event::RangeStopped { thread, range: RangeId(serial), at });
                self.judge.release();
            }
            Closes::PushedRange => {
                self.judge.feed(&Event::RangePopped { thread, at });
                self.judge.release();
                for work in self.thread(thread)?.ranges.pop().into_iter().flat_map(|range| range.outsiders) {
                    self.waiting -= 1 + work.values.len();
                    self.dispatches.launch(work, Origin::Other, at, self.judge)?;
                    self.dispatches.complete_until(at, self.judge);
                }
            }
        }
        Ok(())
    }

    /// A call's effects are fed at its end, when its copy record is known.
    fn end_call(&mut self, thread: ThreadId, open: &OpenCall) {
        let KnownFunction { function, action } = open.known;
        match (function.role, action) {
            (_, Some(action)) => self.judge.effects(
                thread,
                function.name,
                action.effects(open.copied, self.captures > 0),
                open.start,
            ),
            (Role::Launch, _) => self.end_launch(thread, open, Op::Launch(Default::default())),
            (Role::GraphLaunch, _) => {
                self.end_launch(thread, open, Op::Graph(GraphOp::Replay { exec: Default::default() }))
            }
            (Role::BeginCapture, _) if open.status.is_success() => self.captures += 1,
            (Role::EndCapture, _) => self.captures = self.captures.saturating_sub(1),
            _ => {}
        }
    }

    /// Files name neither the kernel nor the stream, so while any capture is open no launch has to dispatch.
    fn end_launch(&mut self, thread: ThreadId, open: &OpenCall, op: Op) {
        let may_be_captured = self.captures > 0 && !open.has_dispatched && open.status.is_success();
        if self.coverage.contains(Evidence::LaunchCalls) && !may_be_captured {
            let call = HipCall { status: open.status, ..HipCall::new(open.known.function, thread, op) };
            self.judge.feed(&Event::Call(call));
        }
    }

    fn copy(&mut self, thread: ThreadId, direction: Direction) -> Result<()> {
        let Thread { call, has_waited, .. } = self.thread(thread)?;
        if let Some(call) = call.as_mut().filter(|open| open.known.is_told_by(direction)) {
            // A copy between two GPUs that goes through the host has a record each way.
            let is_both_ways = call.copied.is_some_and(|earlier| earlier != direction);
            call.copied = Some(if is_both_ways { Direction::DeviceToDevice } else { direction });
            *has_waited = call.known.action.is_some_and(|action| action.surely_waits(call.copied));
        }
        Ok(())
    }

    fn work(&mut self, work: Work, at: Nanos) -> Result<()> {
        let (dispatch, placement) = (work.row.dispatch, work.launch.placement);
        let thread = self.thread(dispatch.thread)?;
        let inner_ranges = match placement {
            Placement::InCall => None,
            Placement::InRange | Placement::InOrAfterRange => thread
                .ranges
                .iter()
                .rposition(|range| range.correlation == dispatch.correlation)
                .map(|own| own + 1),
            // Ids are given in order of time. A range has lost its id if its thread stopped another thread's range.
            Placement::Unknown => {
                thread.ranges.iter().position(|range| range.correlation >= dispatch.correlation)
            }
        };
        if let Some(range) = inner_ranges.and_then(|first| thread.ranges.get_mut(first)) {
            let weight = 1 + work.values.len();
            range.outsiders.push(work);
            self.waiting += weight;
            return limits::check_waiting(self.waiting);
        }
        if placement == Placement::InOrAfterRange {
            return self.judge.hold(|judge| self.dispatches.launch(work, Origin::Other, at, judge));
        }
        let call = thread.call.as_mut().filter(|_| placement == Placement::InCall);
        let origin = call.map_or(Origin::Other, |call| {
            call.has_dispatched = true;
            if call.known.function.role.is_launch() { Origin::Launch } else { Origin::Other }
        });
        self.dispatches.launch(work, origin, at, self.judge)
    }
}
