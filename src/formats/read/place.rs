//! The second join: finds when each dispatch and copy was made, by correlation id.
//!
//! Their own times are the GPU's, which can be long after the range that launched them has closed.

use serde::{Deserialize, Serialize};

use super::calls::Call;
use super::error::Result;
use super::facts::{Facts, Fingerprint};
use super::pair::pair;
use super::record::{CallRow, CopyMade, CopyRow, Placement, RangeKind, Work};
use super::sort::{Sorter, unpack};
use super::trace::{CALL, COPY, LABEL, Trace, WORK};
use crate::config::Settings;
use crate::event::{Counting, Nanos, Role, Span, ThreadId, Window};

/// One step of a run, at its time on the host.
#[derive(Serialize, Deserialize)]
pub enum Step {
    Call(CallRow),
    Copy(CopyMade),
    Work(Work),
}

/// A run's steps, to be read in the order of time.
#[derive(Default)]
pub struct Timeline(Sorter);

impl Timeline {
    /// At one time, a call comes before the work that has its correlation id.
    fn push(&mut self, at: Nanos, correlation: u64, step: Step) -> Result<()> {
        self.0.push((at, correlation), &step)
    }

    pub fn drain(self, mut take: impl FnMut(Nanos, Step) -> Result<()>) -> Result<()> {
        self.0.drain(|(at, _), bytes| take(at, unpack(bytes)?))
    }
}

/// Takes the rows out of a trace, and puts them in order.
pub fn order(trace: &mut Trace, settings: &Settings) -> Result<(Timeline, Facts)> {
    let (timeline, mut facts) = join(trace, settings)?;
    let rows = &mut facts.contents;
    if trace.may_lack_kernel_trace && !facts.is_export && rows.traced_dispatches == rows.counter_records {
        rows.traced_dispatches = 0;
    }
    Ok((timeline, facts))
}

fn join(trace: &mut Trace, settings: &Settings) -> Result<(Timeline, Facts)> {
    let mut facts = Facts {
        lacks: trace.lacks,
        is_export: trace.notes.is_some(),
        is_streamed: trace.is_streamed,
        has_replay: settings.kernel_replay,
        ..Facts::default()
    };
    let mut timeline = Timeline::default();
    let by_dispatch = std::mem::take(&mut trace.by_dispatch);
    let mut by_correlation = std::mem::take(&mut trace.by_correlation);
    if by_correlation.is_empty() {
        pair(by_dispatch, &mut facts, |work| timeline.push(work.row.span.start, 0, Step::Work(work)))?;
        return Ok((timeline, facts));
    }
    pair(by_dispatch, &mut facts, |work| by_correlation.push((work.row.dispatch.correlation, WORK), &work))?;
    let pauses =
        Pauses { depth: u64::from(!settings.start_paused), is_nested: settings.nested_pauses, thread: None };
    let (label, anchor, first_thread, placed_until, busy_until) = Default::default();
    let mut placer = Placer {
        facts,
        timeline,
        pauses,
        correlation: 0,
        label,
        anchor,
        first_thread,
        placed_until,
        busy_until,
    };
    by_correlation.drain(|(correlation, kind), bytes| {
        if correlation != placer.correlation {
            (placer.correlation, placer.label, placer.anchor) = (correlation, None, None);
        }
        match kind {
            LABEL => {
                placer.label = Some(unpack(bytes)?);
                Ok(())
            }
            CALL => placer.call(unpack(bytes)?, &trace.operations),
            COPY => placer.copy(&unpack(bytes)?),
            _ => placer.work(unpack(bytes)?),
        }
    })?;
    Ok((placer.timeline, placer.facts))
}

/// Follows pauses in the order of correlation ids. The SDK hands those out in order of time, also to a
/// dispatch whose call has no row.
struct Pauses {
    /// Profiling is on above 0.
    depth: u64,
    is_nested: bool,
    /// The one that last paused or resumed.
    thread: Option<ThreadId>,
}

impl Pauses {
    fn window(&self) -> Window {
        if self.depth > 0 { Window::Resumed } else { Window::Paused }
    }

    /// Gives the call that has the same effect without nesting.
    fn apply(&mut self, row: &CallRow) -> Call {
        self.thread = Some(row.thread);
        self.depth = match row.call {
            Call::Resume if self.is_nested => self.depth + 1,
            Call::Resume => 1,
            _ => self.depth.saturating_sub(1),
        };
        if self.depth > 0 { Call::Resume } else { Call::Pause }
    }
}

/// The call or range that has the current correlation id.
#[derive(Clone, Copy)]
struct Anchor {
    placement: Placement,
    thread: ThreadId,
    span: Span,
    range: RangeKind,
}

struct Placer {
    facts: Facts,
    timeline: Timeline,
    pauses: Pauses,
    correlation: u64,
    label: Option<String>,
    anchor: Option<Anchor>,
    first_thread: Option<ThreadId>,
    /// The last end of a range that stands for its dispatches' launches.
    placed_until: Nanos,
    /// The last end of a dispatch that was launched in a range.
    busy_until: Nanos,
}

impl Placer {
    fn call(&mut self, mut row: CallRow, operations: &[(Call, RangeKind)]) -> Result<()> {
        if let Call::Numbered(place) = row.call {
            (row.call, row.range) = operations[usize::from(place)];
        }
        // CSV has one domain for both, and gives a mark no length.
        if row.call == Call::Range && row.span.end <= row.span.start {
            row.call = Call::Mark;
        }
        self.count(&row);
        match row.call {
            Call::Range => {
                row.text = self.label.take().unwrap_or(row.text);
                self.saw_thread(row.thread);
                // An export makes up the ids of its ranges.
                if self.anchor.is_none() && !self.facts.is_export {
                    self.set_anchor(Placement::InRange, &row);
                }
            }
            Call::Pause | Call::Resume => {
                row.call = self.pauses.apply(&row);
                self.facts.has_gate_calls = true;
                self.facts.are_windows_in_doubt |= row.span.start < self.placed_until;
            }
            Call::Mark => return Ok(()),
            Call::Hip(_) => self.set_anchor(Placement::InCall, &row),
            Call::OtherHip | Call::Other | Call::Numbered(_) => {
                self.set_anchor(Placement::InCall, &row);
                return Ok(());
            }
        }
        self.timeline.push(row.span.start, row.correlation, Step::Call(row))
    }

    fn count(&mut self, row: &CallRow) {
        let role = row.call.hip().map(|known| known.function.role);
        self.facts.graph_launch_calls += u64::from(role == Some(Role::GraphLaunch));
        let Facts { contents, fingerprints: [.., first_call], has_statuses, launch_calls, .. } =
            &mut self.facts;
        *match row.call {
            Call::Hip(_) | Call::OtherHip => &mut contents.hip_calls,
            Call::Other | Call::Numbered(_) => &mut contents.other_calls,
            Call::Range | Call::Mark | Call::Pause | Call::Resume => &mut contents.markers,
        } += 1;
        *launch_calls += u64::from(role == Some(Role::Launch));
        *has_statuses |= row.status.is_some();
        first_call.get_or_insert(Fingerprint {
            id: row.correlation,
            thread: row.thread,
            start: row.span.start,
        });
    }

    fn set_anchor(&mut self, placement: Placement, row: &CallRow) {
        // Early builds wrote 0 for every dispatch.
        self.anchor = (row.correlation != 0).then_some(Anchor {
            placement,
            thread: row.thread,
            span: row.span,
            range: row.range,
        });
    }

    fn saw_thread(&mut self, thread: ThreadId) {
        self.facts.has_threads |= *self.first_thread.get_or_insert(thread) != thread;
    }

    /// The anchor, unless the id is the same by chance, as it is in the files of another run.
    fn anchor_of(&self, thread: ThreadId, span: Span) -> Option<Anchor> {
        // The GPU's clock is converted to the host's, and can be a little off.
        const CLOCK_SLACK: Nanos = 10_000_000;
        let is_in_time = |anchor: &Anchor| {
            span.end == 0 || anchor.span.start <= span.end.max(span.start).saturating_add(CLOCK_SLACK)
        };
        self.anchor.filter(|anchor| (thread == anchor.thread || thread.0 == 0) && is_in_time(anchor))
    }

    fn copy(&mut self, row: &CopyRow) -> Result<()> {
        self.facts.contents.copies += 1;
        match self.anchor_of(ThreadId(0), row.span) {
            Some(Anchor { placement: Placement::InCall, thread, span, .. }) => self.timeline.push(
                span.start,
                row.correlation,
                Step::Copy(CopyMade { thread, direction: row.direction }),
            ),
            _ => Ok(()),
        }
    }

    /// Whether a dispatch that has a range's id may have been launched after that range. Most ranges are pushed
    /// ones, so unless this one is known to be started, it takes a GPU that stood idle in between.
    fn is_late(&mut self, ran: Span, range: Span, kind: RangeKind) -> bool {
        /// Several times what an idle GPU takes to start a kernel.
        const START_DELAY: Nanos = 50_000;
        let is_started = kind == RangeKind::Started;
        let due =
            if is_started { range.end } else { range.end.max(self.busy_until).saturating_add(START_DELAY) };
        let is_late = ran.start > due;
        if !is_late {
            self.busy_until = self.busy_until.max(ran.end);
        }
        self.facts.has_late_dispatches |= is_late;
        self.facts.has_late_dispatches_of_started_range |= is_late && is_started;
        is_late
    }

    fn work(&mut self, mut work: Work) -> Result<()> {
        let (dispatch, ran) = (&mut work.row.dispatch, work.row.span);
        let anchor = self.anchor_of(dispatch.thread, ran);
        if let Some(anchor) = anchor {
            (dispatch.thread, work.launch.placement) = (anchor.thread, anchor.placement);
        }
        let at = match anchor {
            Some(Anchor { placement: Placement::InRange, span, range, .. }) => {
                if self.is_late(ran, span, range) {
                    work.launch.placement = Placement::InOrAfterRange;
                }
                self.facts.in_ranges += 1;
                self.placed_until = self.placed_until.max(span.end);
                ran.start.clamp(span.start, span.end - 1)
            }
            Some(call) => call.span.start,
            None => {
                self.facts.unplaced += 1;
                ran.start
            }
        };
        self.saw_thread(dispatch.thread);
        work.launch.window = self.pauses.window();
        if work.launch.window == Window::Paused {
            self.facts.has_paused_dispatches = true;
            // A launch on another thread may have raced the pause.
            let has_raced = self.pauses.thread.is_some_and(|thread| thread != dispatch.thread);
            work.launch.counting = if has_raced { work.launch.counting } else { Counting::Declined };
        }
        self.timeline.push(at, self.correlation, Step::Work(work))
    }
}
