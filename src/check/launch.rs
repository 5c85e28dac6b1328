//! `launch-*` and `graph-replay`: launch calls are the witness for dispatches that left no record at all.

use rustc_hash::FxHashMap;

use super::findings::Findings;
use super::ledger::{Ledger, Thread};
use crate::event::{GraphId, GraphStep, Origin, Source, ThreadId};
use crate::report::text::quantity;
use crate::report::{Finding, Place, Rule};

/// Past this many live graphs, all are forgotten and learnt again.
const MAX_GRAPHS: usize = 1 << 16;

#[derive(Default)]
pub struct Launches {
    /// Launch calls that returned without a dispatch.
    returned: u64,
    dispatched: u64,
    /// Those of `returned` that succeeded outside a capture, so that a kernel should have run.
    pub accepted: u64,
    /// A capture spreads to other streams through events, so while any is open no launch has to dispatch.
    open_captures: u32,
    /// Launches whose dispatch may yet come from one of HIP's own threads, as with `AMD_DIRECT_DISPATCH=0`.
    handed_over: Option<(u64, ThreadId, &'static str)>,
    /// Dispatches from threads that make no launch calls.
    from_workers: u64,
    /// Kernels in the first replay of each graph.
    graphs: FxHashMap<GraphId, u32>,
    pub replays: u64,
}

impl Launches {
    pub fn calls(&self) -> u64 {
        self.returned + self.dispatched
    }

    /// Whether each launch call must show its dispatches. One that races an attach or a detach need not.
    pub fn are_witnesses(ledger: &Ledger) -> bool {
        ledger.coverage.dispatches && ledger.source != Source::Attached
    }

    pub fn dispatched(&mut self, origin: Origin, is_helper: bool, thread: &mut Thread) {
        match origin {
            Origin::Launch => {
                thread.calls_launch = true;
                self.dispatched += u64::from(!is_helper);
            }
            Origin::Graph => thread.graph_helpers = thread.graph_helpers.saturating_add(u32::from(is_helper)),
            Origin::Other => self.from_workers += u64::from(!is_helper && !thread.calls_launch),
        }
    }

    /// True if the call stands for a launch, because dispatches are not traced.
    pub fn returned(
        &mut self,
        thread: ThreadId,
        call: &'static str,
        status: i32,
        ledger: &mut Ledger,
        findings: &mut Findings,
    ) -> bool {
        self.returned += 1;
        ledger.threads.get(thread).calls_launch = true;
        if status != 0 {
            failed(thread, call, status, ledger, findings);
            return false;
        }
        if self.open_captures > 0 {
            return false;
        }
        self.accepted += 1;
        // Newer SDKs stop tracing dispatches once they begin to finalise.
        if Self::are_witnesses(ledger) && !ledger.is_exiting() {
            if self.dispatched > 0 && self.from_workers == 0 {
                lost(1, thread, call, ledger, findings);
            } else {
                self.handed_over.get_or_insert((0, thread, call)).0 += 1;
            }
        }
        !ledger.coverage.dispatches
    }

    /// Launches that no dispatch has answered yet.
    pub fn unanswered(&self) -> u64 {
        self.handed_over.map_or(0, |(launches, ..)| launches.saturating_sub(self.from_workers))
    }

    pub fn conclude(&self, ledger: &Ledger, findings: &mut Findings) {
        if let Some((_, thread, call)) = self.handed_over.filter(|_| self.unanswered() > 0) {
            lost(self.unanswered(), thread, call, ledger, findings);
        }
    }

    pub fn graph(&mut self, thread: ThreadId, step: GraphStep, ledger: &mut Ledger, findings: &mut Findings) {
        match step {
            GraphStep::CaptureBegan => self.open_captures += 1,
            GraphStep::CaptureEnded => self.open_captures = self.open_captures.saturating_sub(1),
            GraphStep::Changed(Some(graph)) => drop(self.graphs.remove(&graph)),
            GraphStep::Changed(None) => self.graphs.clear(),
            GraphStep::Replayed { graph, kernels } => {
                // HIP may do a copy node with a kernel in one replay and with a DMA engine in the next.
                let helpers = std::mem::take(&mut ledger.threads.get(thread).graph_helpers);
                self.replays += 1;
                let is_comparable =
                    Self::are_witnesses(ledger) && ledger.coverage.graphs && !ledger.is_exiting();
                // A graph launched into a capturing stream is only captured.
                if is_comparable && !(self.open_captures > 0 && kernels == 0) {
                    self.compare(graph, kernels.saturating_sub(helpers), thread, ledger, findings);
                }
            }
        }
    }

    fn compare(
        &mut self,
        graph: GraphId,
        kernels: u32,
        thread: ThreadId,
        ledger: &Ledger,
        findings: &mut Findings,
    ) {
        if self.graphs.len() >= MAX_GRAPHS {
            self.graphs.clear();
        }
        let expected = *self.graphs.entry(graph).or_insert(kernels);
        if kernels != expected {
            findings.raise(Rule::GraphReplay, graph, || {
                let ran = quantity(kernels.into(), "kernel");
                Finding::new(
                    Rule::GraphReplay,
                    format!("a graph replay ran {ran}, and its first ran {expected}"),
                )
                .detail(format!("graph {:#x}, launched by {}", graph.0, ledger.threads.describe(thread)))
                .help("no call changed the graph in between, so kernels or their records were lost")
                .at(place(thread, "hipGraphLaunch", ledger))
            });
        }
    }
}

fn place(thread: ThreadId, call: &str, ledger: &Ledger) -> Place {
    Place { thread: Some(thread.0), call: Some(call.to_owned()), ..ledger.here() }
}

fn lost(count: u64, thread: ThreadId, call: &'static str, ledger: &Ledger, findings: &mut Findings) {
    findings.raise_times(Rule::LaunchLost, call, count, || {
        Finding::new(
            Rule::LaunchLost,
            format!("{call} succeeded outside graph capture, and no dispatch followed"),
        )
        .detail(format!("called by {}", ledger.threads.describe(thread)))
        .help("the kernel never reached a queue, or its queue is not traced")
        .at(place(thread, call, ledger))
    });
}

fn failed(thread: ThreadId, call: &'static str, status: i32, ledger: &Ledger, findings: &mut Findings) {
    findings.raise(Rule::LaunchFailed, (call, status), || {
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
            Rule::LaunchFailed,
            format!("{call} returned error {status}{cause}, so its kernel did not run"),
        )
        .detail(format!("called by {}", ledger.threads.describe(thread)))
        .help("check the grid and block sizes, and call hipGetLastError after each launch")
        .at(place(thread, call, ledger))
    });
}
