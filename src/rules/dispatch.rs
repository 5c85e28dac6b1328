//! `dispatch-*`: each dispatch is enqueued once, makes sense, and completes once.

use std::ops::RangeInclusive;

use super::in_flight::{about, oldest_ids};
use super::{Check, Findings, Moment};
use crate::event::{Dispatch, Evidence, Source, Span};
use crate::report::text::quantity;
use crate::report::words::list;
use crate::report::{Ending, Finding, History, Place, Rule, RuleId, Severity};
use crate::state::{Completion, Enqueue, Flight, KernelIndex, State};

pub const DISPATCH_UNFINISHED: Rule = Rule {
    id: RuleId("dispatch-unfinished"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[Evidence::Dispatches],
    history: History::NoLoss,
    text: "\
A dispatch was enqueued and never completed. Either the kernel never ended or its completion record was lost.

It is inconclusive when the guard's wait for completions ran out while they could still come, as after `_exit` or at a
checkpoint: synchronise first. Work that other threads launch after exit has begun is exempt.",
};

pub const DISPATCH_DUPLICATE: Rule = Rule {
    id: RuleId("dispatch-duplicate"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[Evidence::Dispatches, Evidence::DispatchIds],
    history: History::Any,
    text: "\
One dispatch id was enqueued twice or completed twice.

If another tool replays kernels to collect counters, set `kernel_replay = true`.",
};

pub const DISPATCH_ORPHAN: Rule = Rule {
    id: RuleId("dispatch-orphan"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[Evidence::Dispatches],
    history: History::NoLoss,
    text: "\
A dispatch completed that was never enqueued. Its enqueue record was lost, or its id is corrupt.

It does not apply after an attach or a fork, where work can predate the guard.",
};

pub const DISPATCH_GAP: Rule = Rule {
    id: RuleId("dispatch-gap"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[Evidence::Dispatches, Evidence::DispatchIds],
    history: History::NoLoss,
    text: "\
The SDK numbers dispatches from 1, and some numbers are missing. Those kernels ran and all their records were lost.

In files it is a warning, because people trim files and rocprofv3 can filter kernels. It does not apply after an
attach.",
};

pub const DISPATCH_INVALID: Rule = Rule {
    id: RuleId("dispatch-invalid"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[Evidence::Dispatches],
    history: History::Any,
    text: "\
A dispatch's record makes no sense: its GPU or kernel is unknown, its queue or id is 0, or it ends before it starts. The
rule also fires when the kernel, GPU, queue, geometry or segment sizes differ between enqueue and completion.

Suspect the runtime or the profiler before the program.",
};

#[derive(Default)]
pub struct Dispatches;

impl Dispatches {
    pub const RULES: &[Rule] =
        &[DISPATCH_UNFINISHED, DISPATCH_DUPLICATE, DISPATCH_ORPHAN, DISPATCH_GAP, DISPATCH_INVALID];
}

impl Check for Dispatches {
    fn examined(&self, rule: RuleId, state: &State) -> Option<u64> {
        let count = if rule == DISPATCH_ORPHAN { state.totals.completed } else { state.totals.enqueued };
        (rule != DISPATCH_GAP || state.contiguous_ids(&(1..=u64::MAX)).is_some()).then_some(count)
    }

    #[inline]
    fn on_enqueue(&mut self, enqueue: &Enqueue<'_>, state: &State, findings: &mut Findings) {
        if enqueue.is_duplicate {
            duplicate("was enqueued", enqueue.dispatch, enqueue.kernel, state, findings);
        } else {
            check_enqueue(enqueue.dispatch, enqueue.kernel, state, findings);
        }
    }

    #[inline]
    fn on_completion(&mut self, completion: &Completion<'_>, state: &State, findings: &mut Findings) {
        match *completion {
            Completion::InFlight { flight, seen, span } => {
                check_completion(flight, seen, span, state, findings)
            }
            Completion::Duplicate(dispatch, kernel) => {
                duplicate("completed", dispatch, kernel, state, findings)
            }
            Completion::Orphan(dispatch, kernel) => orphan(dispatch, kernel, state, findings),
        }
    }

    fn conclude(&self, moment: Moment, state: &State, findings: &mut Findings) {
        let Moment::End(ending) = moment else { return };
        let severity = ending.weight_of_absence();
        // At a detach the program goes on, and so may its kernels; they are listed, and are no fault.
        if ending != Ending::Detached {
            unfinished(&state.flights(|dispatch| dispatch.id <= state.last_due()), severity, state, findings);
        } else if state.totals.completed == 0 {
            unfinished(&state.flights(|_| true), severity, state, findings);
        }
        gaps(&(1..=u64::MAX), severity, state, findings);
    }

    fn unsettled(&self, ids: &RangeInclusive<u64>, state: &State, findings: &mut Findings) {
        let flights = state.flights(|dispatch| ids.contains(&dispatch.id.0));
        unfinished(&flights, Severity::Inconclusive, state, findings);
        gaps(ids, Severity::Inconclusive, state, findings);
    }
}

fn check_enqueue(dispatch: &Dispatch, kernel: KernelIndex, state: &State, findings: &mut Findings) {
    // Kernels loaded before the guard joined a process may never be announced.
    let knows_all_kernels = state.source.saw_the_start();
    let (fault, is_proven) = if state.gpu(dispatch.agent).is_none() {
        ("is on an agent that is not a known GPU", false)
    } else if kernel == KernelIndex::UNKNOWN && knows_all_kernels {
        ("runs a kernel that was never loaded", false)
    } else if dispatch.queue.0 == 0 {
        ("is on queue 0, and queues count from 1", true)
    } else if dispatch.id.0 == 0 {
        ("has id 0, and ids count from 1", true)
    } else {
        return;
    };
    let severity = if is_proven { Severity::Error } else { findings.severity_unless_lost(DISPATCH_INVALID) };
    invalid(fault, severity, dispatch, kernel, state, findings);
}

fn check_completion(flight: &Flight, seen: &Dispatch, span: Span, state: &State, findings: &mut Findings) {
    let sent = &flight.dispatch;
    let fault = if span.end < span.start {
        "ends before it starts"
    } else if sent.kernel != seen.kernel {
        "completed as another kernel than was enqueued"
    } else if (sent.agent, sent.queue) != (seen.agent, seen.queue) {
        "completed on another GPU or queue than it was enqueued on"
    } else if (sent.grid, sent.workgroup) != (seen.grid, seen.workgroup) {
        "completed with another grid or workgroup than was enqueued"
    } else if (sent.scratch_bytes, sent.lds_bytes) != (seen.scratch_bytes, seen.lds_bytes) {
        "completed with other segment sizes than were enqueued"
    } else {
        return;
    };
    invalid(fault, Severity::Error, sent, flight.kernel, state, findings);
}

fn invalid(
    fault: &str,
    severity: Severity,
    dispatch: &Dispatch,
    kernel: KernelIndex,
    state: &State,
    findings: &mut Findings,
) {
    findings.raise(DISPATCH_INVALID, (fault, kernel, dispatch.agent), || {
        about(DISPATCH_INVALID, format!("dispatch {} {fault}", dispatch.id), dispatch, kernel, state)
            .severity(severity)
            .help("the record is corrupt: suspect the runtime or the profiler, not the program")
    });
}

fn orphan(dispatch: &Dispatch, kernel: KernelIndex, state: &State, findings: &mut Findings) {
    // Work from before the guard joined can complete under it.
    if state.source.saw_the_start() {
        findings.raise(DISPATCH_ORPHAN, (kernel, dispatch.agent), || {
            let message = format!("dispatch {} completed, and was never enqueued", dispatch.id);
            about(DISPATCH_ORPHAN, message, dispatch, kernel, state)
                .help("its enqueue record was lost, or its id is corrupt")
        });
    }
}

fn duplicate(stage: &str, dispatch: &Dispatch, kernel: KernelIndex, state: &State, findings: &mut Findings) {
    if !state.allows_replay {
        findings.raise(DISPATCH_DUPLICATE, (stage, kernel, dispatch.agent), || {
            let message = format!("dispatch {} {stage} twice", dispatch.id);
            about(DISPATCH_DUPLICATE, message, dispatch, kernel, state)
                .help("if another tool replays kernels to count them, set kernel_replay = true")
        });
    }
}

/// `severity` is `Error` if no completion can come any more, and `Inconclusive` if one still might.
fn unfinished(flights: &[&Flight], severity: Severity, state: &State, findings: &mut Findings) {
    let rule = DISPATCH_UNFINISHED;
    for &Flight { dispatch, kernel, .. } in flights {
        findings.raise(rule, (kernel, dispatch.agent), || {
            let (fault, help) = match severity {
                Severity::Error => {
                    ("never completed", "the kernel never ended, or its completion record was lost")
                }
                _ => (
                    "had not completed when the wait for it ended",
                    "synchronise first, so that it can be judged",
                ),
            };
            let message = format!("dispatch {} was enqueued and {fault}", dispatch.id);
            let mut finding = about(rule, message, dispatch, *kernel, state).severity(severity).help(help);
            finding.place.in_flight = oldest_ids(flights);
            finding
        });
    }
}

fn gaps(within: &RangeInclusive<u64>, severity: Severity, state: &State, findings: &mut Findings) {
    let Some(within) = state.contiguous_ids(within) else { return };
    let forgotten = state.ids.forgotten().filter(|ids| within.contains(&ids.first));
    let holes: Vec<_> = state.ids.holes(within).collect();
    let Some(first) = forgotten.map(|ids| ids.first).or(holes.first().map(|hole| *hole.start())) else {
        return;
    };
    let missing = holes.iter().map(|hole| hole.end() - hole.start() + 1).sum::<u64>()
        + forgotten.map_or(0, |ids| ids.count);
    findings.raise_times(DISPATCH_GAP, (), missing, || {
        let show = |hole: &RangeInclusive<u64>| match hole.clone().into_inner() {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first} to {last}"),
        };
        let (severity, help) = match state.source {
            Source::Files => {
                (Severity::Warning, "expected if the file was trimmed, or kernels were filtered or paused")
            }
            _ => (severity, "these kernels ran unseen: all their records were lost"),
        };
        let last = state.ids.last().unwrap_or(0);
        Finding::new(
            DISPATCH_GAP,
            format!("{} missing from the ids up to {last}", quantity(missing, "dispatch")),
        )
        .detail(format!("missing: {}", list(holes.iter().map(show))))
        .severity(severity)
        .help(help)
        .at(Place { dispatch_id: Some(first), ..state.here() })
    });
}
