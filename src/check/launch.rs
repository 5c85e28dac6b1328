//! `launch-*` and `graph-replay`: launch calls are the witness for dispatches that left no record at all.
//!
//! The SDK tells of a dispatch on the thread that next rings its queue's doorbell. Mostly that is the launch call
//! itself. But where threads share a queue, or a queue is full, it can be another call or one of the runtime's own
//! threads. So a call that lacks a dispatch is only a suspect. It is reported after a second with no sign of such
//! displacement. Once there has been a sign, only the totals are judged, at the end.

use std::time::Duration;

use rustc_hash::FxHashMap;

use super::findings::Findings;
use super::ledger::{Ledger, Thread};
use super::replays::Replays;
use crate::event::Evidence;
use crate::event::{Dispatch, GraphId, GraphStep, Origin, Source, ThreadId};
use crate::report::text::quantity;
use crate::report::{Finding, Place, Severity};
use crate::rules;

/// Past this many live graphs, all are forgotten and learnt again.
const MAX_GRAPHS: usize = 1 << 16;
/// With fewer in flight, a queue of 4,096 packets or more is not full. A counted dispatch takes many packets.
const DEEP_BACKLOG: usize = 1024;
const DEEP_COUNTED_BACKLOG: usize = 128;
/// Far longer than another thread takes from writing its packet to ringing the doorbell.
const GRACE: Duration = Duration::from_secs(1);

/// What a launch call that made no dispatch, or a replay, means for the contracts around it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sequel {
    Nothing,
    /// The call stands for a launch, because dispatches are not traced.
    Untraced,
    /// Its dispatches may show in another call, or another's in it.
    Displaced,
}

#[derive(Default)]
pub struct Launches {
    /// Launch calls that returned without a dispatch.
    returned: u64,
    dispatched: u64,
    /// Those of `returned` that succeeded outside a capture, so that a kernel should have run.
    pub accepted: u64,
    /// A capture spreads to other streams through events, so while any is open no launch has to dispatch.
    open_captures: u32,
    pub are_counted: bool,
    first_launcher: Option<ThreadId>,
    /// Whether a dispatch may show outside the call that made it.
    may_displace: bool,
    /// Launches whose dispatch may show elsewhere, and the first of them.
    owed: Option<(u64, ThreadId, &'static str)>,
    /// Dispatches that no launch call accounts for.
    strays: u64,
    graphs: FxHashMap<GraphId, Replays>,
    /// The sum of [`Replays::shortfall`] over all graphs that there have been.
    shortfall: i64,
    /// The last replay that differed from its graph's first.
    uneven: Option<Uneven>,
    suspected_since: Option<Duration>,
    pub replays: u64,
}

#[derive(Clone, Copy)]
struct Uneven {
    graph: GraphId,
    thread: ThreadId,
    kernels: u32,
    first: u32,
}

impl Launches {
    pub fn calls(&self) -> u64 {
        self.returned + self.dispatched
    }

    /// Whether each launch call must show its dispatches. One that races an attach or a detach need not.
    pub fn are_witnesses(ledger: &Ledger) -> bool {
        ledger.coverage.contains(Evidence::Dispatches) && ledger.source != Source::Attached
    }

    /// True if the dispatch is probably another call's.
    pub fn dispatched(
        &mut self,
        dispatch: &Dispatch,
        origin: Origin,
        is_helper: bool,
        thread: &mut Thread,
    ) -> bool {
        if origin != Origin::Other {
            self.launched_by(dispatch.thread, thread);
        }
        match origin {
            Origin::Graph => thread.graph_helpers = thread.graph_helpers.saturating_add(u32::from(is_helper)),
            _ if is_helper => {}
            Origin::Launch => {
                // One call may launch on several GPUs, but only once on each queue.
                let launch = (dispatch.correlation, dispatch.queue);
                if thread.last_launch.replace(launch) == Some(launch) && dispatch.correlation != 0 {
                    self.strays += 1;
                    self.may_displace = true;
                    return true;
                }
                self.dispatched += 1;
            }
            Origin::Other => {
                self.strays += 1;
                return self.may_displace && thread.calls_launch;
            }
        }
        false
    }

    fn launched_by(&mut self, id: ThreadId, thread: &mut Thread) {
        if !std::mem::replace(&mut thread.calls_launch, true) {
            self.may_displace |= *self.first_launcher.get_or_insert(id) != id;
        }
    }

    fn is_backed_up(&self, ledger: &Ledger) -> bool {
        ledger.in_flight.len() >= if self.are_counted { DEEP_COUNTED_BACKLOG } else { DEEP_BACKLOG }
    }

    fn call_ended(&mut self, thread: ThreadId, ledger: &mut Ledger) {
        self.launched_by(thread, ledger.threads.get(thread));
        self.may_displace |= self.is_backed_up(ledger);
    }

    fn is_undisturbed(&self) -> bool {
        !self.may_displace && self.strays == 0
    }

    pub fn returned(
        &mut self,
        thread: ThreadId,
        call: &'static str,
        status: i32,
        ledger: &mut Ledger,
        findings: &mut Findings,
    ) -> Sequel {
        self.returned += 1;
        self.call_ended(thread, ledger);
        if status != 0 {
            failed(thread, call, status, ledger, findings);
            return Sequel::Nothing;
        }
        if self.open_captures > 0 {
            return Sequel::Nothing;
        }
        self.accepted += 1;
        if !ledger.coverage.contains(Evidence::Dispatches) {
            return Sequel::Untraced;
        }
        // Newer SDKs stop tracing dispatches once they begin to finalise.
        if !Self::are_witnesses(ledger) || ledger.is_exiting() {
            return Sequel::Nothing;
        }
        self.owed.get_or_insert((0, thread, call)).0 += 1;
        Sequel::Displaced
    }

    /// Reports the suspects that have had their time.
    pub fn tick(&mut self, now: Duration, ledger: &Ledger, findings: &mut Findings) {
        // With `AMD_DIRECT_DISPATCH=0`, HIP's own threads dispatch, and the first launch can take them long.
        let has_suspect = if self.owed.is_some() { self.dispatched > 0 } else { self.uneven.is_some() };
        if has_suspect && self.is_undisturbed() && now >= *self.suspected_since.get_or_insert(now) + GRACE {
            self.conclude(ledger, findings);
            (self.owed, self.uneven, self.suspected_since) = (None, None, None);
        }
    }

    pub fn conclude(&self, ledger: &Ledger, findings: &mut Findings) {
        if !self.is_undisturbed() {
            return self.judge_totals(ledger, findings);
        }
        if let Some((launches, thread, call)) = self.owed {
            lost(launches, thread, call, Severity::Error, ledger, findings);
        }
        if let Some(uneven @ Uneven { kernels, first, .. }) = self.uneven {
            let ran = quantity(kernels.into(), "kernel");
            let message = || format!("a graph replay ran {ran}, and its first ran {first}");
            uneven.raise(message, Severity::Error, ledger, findings);
        }
    }

    fn judge_totals(&self, ledger: &Ledger, findings: &mut Findings) {
        let unanswered = self.owed.map_or(0, |(launches, ..)| launches) as i64 - self.strays as i64;
        let missing = unanswered + self.shortfall;
        if missing <= 0 {
            return;
        }
        // They may yet be waiting for room in the queue.
        let severity = if self.is_backed_up(ledger) { Severity::Inconclusive } else { Severity::Error };
        if let Some((_, thread, call)) = self.owed.filter(|_| unanswered > 0) {
            lost(missing.min(unanswered) as u64, thread, call, severity, ledger, findings);
        }
        if let Some(uneven) = self.uneven.filter(|_| self.shortfall > 0) {
            let kernels = quantity(missing.min(self.shortfall) as u64, "kernel");
            let message = || format!("graph replays ran {kernels} fewer, in all, than they mostly do");
            uneven.raise(message, severity, ledger, findings);
        }
    }

    pub fn graph(&mut self, thread: ThreadId, step: GraphStep, ledger: &mut Ledger) -> Sequel {
        match step {
            GraphStep::CaptureBegan => self.open_captures += 1,
            GraphStep::CaptureEnded => self.open_captures = self.open_captures.saturating_sub(1),
            GraphStep::Changed(Some(graph)) => drop(self.graphs.remove(&graph)),
            GraphStep::Changed(None) => self.graphs.clear(),
            GraphStep::Replayed { .. } if !ledger.coverage.contains(Evidence::Dispatches) => {
                self.replays += 1;
                return Sequel::Untraced;
            }
            GraphStep::Replayed { graph, kernels } => {
                // HIP may do a copy node with a kernel in one replay and with a DMA engine in the next.
                let helpers = std::mem::take(&mut ledger.threads.get(thread).graph_helpers);
                self.replays += 1;
                let is_comparable = Self::are_witnesses(ledger)
                    && ledger.coverage.contains(Evidence::Calls)
                    && !ledger.is_exiting();
                // A graph launched into a capturing stream is only captured.
                if is_comparable && !(self.open_captures > 0 && kernels == 0) {
                    return self.compare(graph, kernels.saturating_sub(helpers), thread, ledger);
                }
            }
        }
        Sequel::Nothing
    }

    fn compare(&mut self, graph: GraphId, kernels: u32, thread: ThreadId, ledger: &mut Ledger) -> Sequel {
        if self.graphs.len() >= MAX_GRAPHS {
            self.graphs.clear();
        }
        self.call_ended(thread, ledger);
        let replays = self.graphs.entry(graph).or_default();
        let first = replays.first().unwrap_or(kernels);
        self.shortfall -= replays.shortfall();
        replays.add(kernels);
        self.shortfall += replays.shortfall();
        if kernels == first {
            return Sequel::Nothing;
        }
        self.uneven = Some(Uneven { graph, thread, kernels, first });
        if replays.size() == kernels { Sequel::Nothing } else { Sequel::Displaced }
    }
}

impl Uneven {
    fn raise(
        self,
        message: impl FnOnce() -> String,
        severity: Severity,
        ledger: &Ledger,
        findings: &mut Findings,
    ) {
        let Self { graph, thread, .. } = self;
        findings.raise(rules::GRAPH_REPLAY, graph, || {
            Finding::new(rules::GRAPH_REPLAY, message())
                .severity(severity)
                .detail(format!("graph {:#x}, launched by {}", graph.0, ledger.threads.describe(thread)))
                .help("no call changed the graph in between, so kernels or their records were lost")
                .at(place(thread, "hipGraphLaunch", ledger))
        });
    }
}

fn place(thread: ThreadId, call: &str, ledger: &Ledger) -> Place {
    Place { thread: Some(thread.0), call: Some(call.to_owned()), ..ledger.here() }
}

fn lost(
    count: u64,
    thread: ThreadId,
    call: &'static str,
    severity: Severity,
    ledger: &Ledger,
    findings: &mut Findings,
) {
    findings.raise_times(rules::LAUNCH_LOST, call, count, || {
        Finding::new(
            rules::LAUNCH_LOST,
            format!("{call} succeeded outside graph capture, and no dispatch followed"),
        )
        .detail(format!("called by {}", ledger.threads.describe(thread)))
        .severity(severity)
        .help("the kernel never reached a queue, or its queue is not traced")
        .at(place(thread, call, ledger))
    });
}

fn failed(thread: ThreadId, call: &'static str, status: i32, ledger: &Ledger, findings: &mut Findings) {
    findings.raise(rules::LAUNCH_FAILED, (call, status), || {
        let cause = match status {
            1 => " (hipErrorInvalidValue)",
            2 => " (hipErrorOutOfMemory)",
            9 => " (hipErrorInvalidConfiguration)",
            98 => " (hipErrorInvalidDeviceFunction)",
            209 => " (hipErrorNoBinaryForGpu)",
            400 => " (hipErrorInvalidHandle)",
            700 => " (hipErrorIllegalAddress)",
            701 => " (hipErrorLaunchOutOfResources)",
            719 => " (hipErrorLaunchFailure)",
            720 => " (hipErrorCooperativeLaunchTooLarge)",
            _ => "",
        };
        Finding::new(
            rules::LAUNCH_FAILED,
            format!("{call} returned error {status}{cause}, so its kernel did not run"),
        )
        .detail(format!("called by {}", ledger.threads.describe(thread)))
        .help("check the grid and block sizes, and call hipGetLastError after each launch")
        .at(place(thread, call, ledger))
    });
}
