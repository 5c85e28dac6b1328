//! `dispatch-*`: each dispatch is enqueued once, makes sense, and completes once.

use std::ops::RangeInclusive;

use super::findings::Findings;
use super::ledger::{Flight, KernelIndex, Ledger};
use super::words::list;
use crate::event::Evidence;
use crate::event::{Dispatch, Source, Span};
use crate::report::text::quantity;
use crate::report::{Finding, Place, Rule, Severity};
use crate::rules;

/// The most dispatches that a finding or a report lists as in flight.
pub const IN_FLIGHT_LISTED: usize = 256;

/// A finding about one dispatch: its message, then the dispatch described.
pub fn about(
    rule: Rule,
    message: String,
    dispatch: &Dispatch,
    kernel: KernelIndex,
    ledger: &Ledger,
) -> Finding {
    Finding::new(rule, message)
        .detail(ledger.describe(dispatch, kernel))
        .at(ledger.place_of(dispatch, kernel))
}

pub fn check_enqueue(dispatch: &Dispatch, kernel: KernelIndex, ledger: &Ledger, findings: &mut Findings) {
    // Kernels loaded before the guard joined a process may never be announced.
    let knows_all_kernels = ledger.source.saw_the_start();
    let (fault, is_proven) = if ledger.gpu(dispatch.agent).is_none() {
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
    let severity = if is_proven { Severity::Error } else { findings.doubt(rules::DISPATCH_INVALID) };
    invalid(fault, severity, dispatch, kernel, ledger, findings);
}

pub fn check_completion(
    flight: &Flight,
    seen: &Dispatch,
    span: Span,
    ledger: &Ledger,
    findings: &mut Findings,
) {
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
    invalid(fault, Severity::Error, sent, flight.kernel, ledger, findings);
}

fn invalid(
    fault: &str,
    severity: Severity,
    dispatch: &Dispatch,
    kernel: KernelIndex,
    ledger: &Ledger,
    findings: &mut Findings,
) {
    findings.raise(rules::DISPATCH_INVALID, (fault, kernel, dispatch.agent), || {
        about(rules::DISPATCH_INVALID, format!("dispatch {} {fault}", dispatch.id), dispatch, kernel, ledger)
            .severity(severity)
            .help("the record is corrupt: suspect the runtime or the profiler, not the program")
    });
}

pub fn enqueued_twice(dispatch: &Dispatch, kernel: KernelIndex, ledger: &Ledger, findings: &mut Findings) {
    duplicate("was enqueued", dispatch, kernel, ledger, findings);
}

/// A completion of something that is not in flight: an orphan, or else a second completion.
pub fn completed_unasked(
    dispatch: &Dispatch,
    kernel: KernelIndex,
    is_orphan: bool,
    ledger: &Ledger,
    findings: &mut Findings,
) {
    if !is_orphan {
        return duplicate("completed", dispatch, kernel, ledger, findings);
    }
    // Work from before the guard joined can complete under it.
    if ledger.source.saw_the_start() {
        findings.raise(rules::DISPATCH_ORPHAN, (kernel, dispatch.agent), || {
            let message = format!("dispatch {} completed, and was never enqueued", dispatch.id);
            about(rules::DISPATCH_ORPHAN, message, dispatch, kernel, ledger)
                .help("its enqueue record was lost, or its id is corrupt")
        });
    }
}

fn duplicate(
    stage: &str,
    dispatch: &Dispatch,
    kernel: KernelIndex,
    ledger: &Ledger,
    findings: &mut Findings,
) {
    if !ledger.allows_replay {
        findings.raise(rules::DISPATCH_DUPLICATE, (stage, kernel, dispatch.agent), || {
            about(
                rules::DISPATCH_DUPLICATE,
                format!("dispatch {} {stage} twice", dispatch.id),
                dispatch,
                kernel,
                ledger,
            )
            .help("if another tool replays kernels to count them, set kernel_replay = true")
        });
    }
}

/// `severity` is `Error` if no completion can come any more, and `Inconclusive` if one still might.
pub fn unfinished(flights: &[&Flight], severity: Severity, ledger: &Ledger, findings: &mut Findings) {
    let rule = rules::DISPATCH_UNFINISHED;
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
            let mut finding = about(rule, message, dispatch, *kernel, ledger).severity(severity).help(help);
            finding.place.in_flight = oldest_ids(flights);
            finding
        });
    }
}

/// The ids that a finding lists as in flight.
pub fn oldest_ids(flights: &[&Flight]) -> Vec<u64> {
    flights.iter().take(IN_FLIGHT_LISTED).map(|flight| flight.dispatch.id.0).collect()
}

/// The ids that must all be there, if the source can promise any.
pub fn contiguous_ids(ledger: &Ledger) -> Option<RangeInclusive<u64>> {
    let first = match ledger.source {
        Source::Live | Source::Files => 1,
        Source::Forked => ledger.ids.first()?,
        // A launch that races the attach or the detach spends an id unseen.
        Source::Attached => return None,
    };
    ledger.coverage.contains(Evidence::DispatchIds).then_some(first..=ledger.last_due().0)
}

pub fn gaps(within: RangeInclusive<u64>, severity: Severity, ledger: &Ledger, findings: &mut Findings) {
    let forgotten = ledger.ids.forgotten().filter(|(_, first)| within.contains(first));
    let holes: Vec<_> = ledger.ids.holes(within).collect();
    let Some(first) = forgotten.map(|(_, first)| first).or(holes.first().map(|hole| *hole.start())) else {
        return;
    };
    let missing =
        holes.iter().map(|hole| hole.end() - hole.start() + 1).sum::<u64>() + forgotten.unwrap_or_default().0;
    findings.raise_times(rules::DISPATCH_GAP, (), missing, || {
        let show = |hole: &RangeInclusive<u64>| match hole.clone().into_inner() {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first} to {last}"),
        };
        let (severity, help) = match ledger.source {
            Source::Files => {
                (Severity::Warning, "expected if the file was trimmed, or kernels were filtered or paused")
            }
            _ => (severity, "these kernels ran unseen: all their records were lost"),
        };
        let last = ledger.ids.last().unwrap_or(0);
        Finding::new(
            rules::DISPATCH_GAP,
            format!("{} missing from the ids up to {last}", quantity(missing, "dispatch")),
        )
        .detail(format!("missing: {}", list(holes.iter().map(show))))
        .severity(severity)
        .help(help)
        .at(Place { dispatch_id: Some(first), ..ledger.here() })
    });
}
