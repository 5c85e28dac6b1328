//! `counter-missing`, `counter-unavailable` and `gating-leak`: a dispatch gets one counter record, unless it was
//! launched while paused.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use super::in_flight::{about, raise_on_counter};
use super::{Check, Findings, Moment};
use crate::event::{AgentId, Counting, Dispatch, Event, Evidence};
use crate::report::{Ending, Finding, History, Rule, RuleId, Severity};
use crate::state::{Enqueue, Flight, KernelIndex, Record, State, oldest_first};

pub const COUNTER_MISSING: Rule = Rule {
    id: RuleId("counter-missing"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[Evidence::Dispatches],
    history: History::NoLoss,
    text: "\
A dispatch that should have been counted has no counter record, has two, or has a record with the wrong counters.",
};

pub const COUNTER_UNAVAILABLE: Rule = Rule {
    id: RuleId("counter-unavailable"),
    severity: Severity::Inconclusive,
    is_adjustable: true,
    needs: &[Evidence::Process],
    history: History::Any,
    text: "\
Counters were asked for and could not be collected. Either another tool is counting, as `rocprofv3 --pmc` does, or the
program used a GPU that lacks one of them. The guard still checks dispatches, and the other tool keeps working.

A name that no GPU has, or more counters than fit in one pass, stops the program with status 2 before its work.

It is a warning when nothing was counted because every kernel was launched while paused.",
};

pub const GATING_LEAK: Rule = Rule {
    id: RuleId("gating-leak"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[Evidence::Dispatches],
    history: History::Any,
    text: "\
A dispatch was launched after `roctxProfilerPause` and still has a counter record. The state at launch decides, however
late the kernel runs. A launch that races a pause on another thread may fall either way.",
};

#[derive(Default)]
pub struct CounterRecords {
    /// Why a GPU cannot count. It matters only if the program uses that GPU.
    obstacles: FxHashMap<AgentId, String>,
}

impl CounterRecords {
    pub const RULES: &[Rule] = &[COUNTER_MISSING, COUNTER_UNAVAILABLE, GATING_LEAK];
}

impl Check for CounterRecords {
    fn examined(&self, rule: RuleId, state: &State) -> Option<u64> {
        let counters = Some(&state.counters).filter(|counters| counters.are_collected())?;
        match rule == GATING_LEAK {
            true => state.shows(Evidence::Gate).then_some(counters.launched_paused),
            false => Some(state.totals.counted.max(counters.due)),
        }
    }

    fn on_event(&mut self, event: &Event, _: &State, findings: &mut Findings) {
        match event {
            Event::CountersUnavailable { agent: Some(agent), reason } => {
                drop(self.obstacles.insert(*agent, reason.clone()))
            }
            Event::CountersUnavailable { agent: None, reason } => {
                findings.raise(COUNTER_UNAVAILABLE, reason, || not_collected(reason));
            }
            _ => {}
        }
    }

    #[inline]
    fn on_enqueue(&mut self, enqueue: &Enqueue<'_>, state: &State, findings: &mut Findings) {
        let agent = enqueue.dispatch.agent;
        if enqueue.counting == Counting::Off
            && !self.obstacles.is_empty()
            && let Some(reason) = self.obstacles.remove(&agent)
        {
            findings.raise(COUNTER_UNAVAILABLE, agent, || not_collected(&reason).at(state.place_on(agent)));
        }
    }

    fn on_record(&mut self, record: &Record<'_>, state: &State, findings: &mut Findings) {
        let &Record { dispatch, kernel, ref values, .. } = record;
        let mut wrong = |fault| wrong_record(fault, dispatch, kernel, state, findings);
        if record.is_duplicate {
            return wrong("has two counter records");
        }
        if !state.ids.contains(dispatch.id.0) && state.source.saw_the_start() {
            wrong("has a counter record, and was never enqueued");
        }
        if record.enqueued.is_some_and(|sent| (sent.kernel, sent.agent) != (dispatch.kernel, dispatch.agent))
        {
            wrong("has the counter record of another kernel or GPU");
        }
        for _ in values.iter().filter(|value| state.counters.name(dispatch.agent, value.counter).is_none()) {
            wrong("has a counter that was not asked for");
        }
        if state.counters.was_declined(dispatch.id) {
            leak(dispatch, kernel, state, findings);
        }
        // Each pass of a replayed kernel reports a part of the set.
        for due in state.counters.on(dispatch.agent).iter().filter(|_| !state.allows_replay) {
            if due.id.is_some_and(|id| values.iter().all(|value| value.counter != id)) {
                raise_on_counter(COUNTER_MISSING, &due.name, record, state, findings, |finding| {
                    finding("is missing from the record")
                        .help("it was asked for, so the profiler lost its value")
                });
            }
        }
    }

    fn on_record_overdue(&mut self, flight: &Flight, state: &State, findings: &mut Findings) {
        no_record(flight, Severity::Error, state, findings);
    }

    fn conclude(&self, moment: Moment, state: &State, findings: &mut Findings) {
        let Moment::End(ending) = moment else { return };
        if ending != Ending::Detached {
            missing(&(0..=state.last_due().0), ending.weight_of_absence(), state, findings);
        }
        // Only a warning, since a job may mean to count on one rank alone.
        if state.counters.launched_paused > 0 && state.counters.due == 0 && state.totals.counted == 0 {
            findings.raise(COUNTER_UNAVAILABLE, (), || {
                not_collected("every kernel was launched while profiling was paused")
                    .severity(Severity::Warning)
                    .help("call roctxProfilerResume, from librocprofiler-sdk-roctx.so, before the work to count")
            });
        }
    }

    fn unsettled(&self, ids: &RangeInclusive<u64>, state: &State, findings: &mut Findings) {
        missing(ids, Severity::Inconclusive, state, findings);
    }
}

/// Reports the records that are still due for these dispatches.
fn missing(ids: &RangeInclusive<u64>, severity: Severity, state: &State, findings: &mut Findings) {
    for flight in
        oldest_first(state.counters.awaited().filter(|flight| ids.contains(&flight.dispatch.id.0)).collect())
    {
        no_record(flight, severity, state, findings);
    }
}

fn not_collected(reason: &str) -> Finding {
    Finding::new(COUNTER_UNAVAILABLE, format!("counters were asked for and not collected: {reason}"))
}

fn no_record(flight: &Flight, severity: Severity, state: &State, findings: &mut Findings) {
    let Flight { dispatch, kernel, .. } = flight;
    findings.raise(COUNTER_MISSING, (kernel, dispatch.agent), || {
        let message = format!("dispatch {} completed, and has no counter record", dispatch.id);
        about(COUNTER_MISSING, message, dispatch, *kernel, state)
            .severity(severity)
            .help("it was launched while profiling was on, so the profiler lost its record")
    });
}

fn wrong_record(
    fault: &str,
    dispatch: &Dispatch,
    kernel: KernelIndex,
    state: &State,
    findings: &mut Findings,
) {
    findings.raise(COUNTER_MISSING, (fault, kernel, dispatch.agent), || {
        about(COUNTER_MISSING, format!("dispatch {} {fault}", dispatch.id), dispatch, kernel, state)
            .help("each counted dispatch should have one record, with the counters that were asked for")
    });
}

fn leak(dispatch: &Dispatch, kernel: KernelIndex, state: &State, findings: &mut Findings) {
    findings.raise(GATING_LEAK, (kernel, dispatch.agent), || {
        let message = format!("dispatch {} was launched while paused, and has a counter record", dispatch.id);
        about(GATING_LEAK, message, dispatch, kernel, state)
            .help("the profiler went on counting after roctxProfilerPause")
    });
}
