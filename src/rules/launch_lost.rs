//! `launch-lost` and `graph-replay`: each kernel that a call launched has a dispatch.

use std::time::Duration;

use super::{Check, Findings, Moment, Tick};
use crate::event::{Evidence, Source, ThreadId};
use crate::report::{Finding, History, Place, Rule, RuleId, Severity};
use crate::state::{KernelLaunch, State};

pub const LAUNCH_LOST: Rule = Rule {
    id: RuleId("launch-lost"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[Evidence::LaunchCalls, Evidence::Dispatches],
    history: History::NoLoss,
    text: "\
A HIP launch call succeeded outside graph capture, and no dispatch followed. The kernel never reached a queue, or its
queue is not traced.

The SDK can show a dispatch in another call than its own, when threads share a hardware queue or a queue is full. So
launches and dispatches are paired by kernel. The finding comes a second after the call, or at the end and at each
checkpoint if dispatches have been late. It is inconclusive while the backlog is deep.",
};

pub const GRAPH_REPLAY: Rule = Rule {
    id: RuleId("graph-replay"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[Evidence::Calls, Evidence::Dispatches],
    history: History::NoLoss,
    text: "\
A graph was launched, and one of its kernel nodes has no dispatch. The guard knows the nodes from the calls that
captured, added and updated them. It pairs them with dispatches as `launch-lost` does.",
};

/// With fewer in flight, a queue of 4,096 packets or more is not full. A counted dispatch takes many packets.
const DEEP_BACKLOG: usize = 1024;
const DEEP_COUNTED_BACKLOG: usize = 128;
/// Far longer than another thread takes from writing its packet to ringing the doorbell.
const GRACE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct LostLaunches {
    /// The serial of the last launch that was reported while the program ran.
    reported: u64,
    suspicion: Option<Suspicion>,
}

/// Launches up to `serial` were seen to lack their dispatches.
struct Suspicion {
    serial: u64,
    since: Duration,
    /// The launch calls that were open then. On a shared queue, the dispatches can be held up in one of them.
    open_calls: Vec<(ThreadId, u64)>,
}

impl Check for LostLaunches {
    fn examined(&self, rule: RuleId, state: &State) -> Option<u64> {
        let count = if rule == GRAPH_REPLAY { state.launches.replays } else { state.launches.calls };
        (state.source != Source::Attached).then_some(count)
    }

    fn on_tick(&mut self, tick: Tick<'_>, state: &State, findings: &mut Findings) -> bool {
        // With `AMD_DIRECT_DISPATCH=0`, HIP's own threads dispatch, and can be any time behind.
        let launches = &state.launches;
        let is_prompt = launches.has_prompt_dispatch && !launches.has_late_dispatch && !is_backed_up(state);
        let open_calls = || {
            tick.calls
                .iter()
                .filter(|call| call.function.role.is_launch())
                .map(|call| (call.thread, call.serial))
        };
        match &self.suspicion {
            _ if !is_prompt || !launches.has_undispatched() => self.suspicion = None,
            None => {
                let suspect =
                    |serial| Suspicion { serial, since: tick.now, open_calls: open_calls().collect() };
                self.suspicion = launches.undispatched().last().map(|(last, _)| suspect(last.serial));
            }
            Some(Suspicion { serial, since, open_calls: earlier })
                if tick.now >= *since + GRACE && !open_calls().any(|call| earlier.contains(&call)) =>
            {
                self.report(*serial, Severity::Error, state, findings);
                (self.reported, self.suspicion) = (self.reported.max(*serial), None);
            }
            Some(_) => {}
        }
        false
    }

    fn conclude(&self, moment: Moment, state: &State, findings: &mut Findings) {
        if moment != Moment::CutShort {
            // They may yet be waiting for room in the queue.
            let severity = if is_backed_up(state) { Severity::Inconclusive } else { Severity::Error };
            self.report(u64::MAX, severity, state, findings);
        }
    }
}

impl LostLaunches {
    pub const RULES: &[Rule] = &[LAUNCH_LOST, GRAPH_REPLAY];

    fn report(&self, last: u64, severity: Severity, state: &State, findings: &mut Findings) {
        for (launch, count) in state.launches.undispatched() {
            if (self.reported + 1..=last).contains(&launch.serial) {
                lost(launch, count, severity, state, findings);
            }
        }
    }
}

fn is_backed_up(state: &State) -> bool {
    state.in_flight.len() >= if state.counters.are_collected() { DEEP_COUNTED_BACKLOG } else { DEEP_BACKLOG }
}

fn lost(launch: &KernelLaunch, count: u64, severity: Severity, state: &State, findings: &mut Findings) {
    let Some(site) = launch.site else { return };
    let (rule, call) = (if launch.is_replayed { GRAPH_REPLAY } else { LAUNCH_LOST }, site.function.name);
    findings.raise_times(rule, (call, launch.kernel, site.stack), count, || {
        let kernel = state.kernels.known_name(launch.kernel);
        let of_kernel = kernel.as_ref().map(|name| format!(" of {name}")).unwrap_or_default();
        let message = match launch.is_replayed {
            true => format!("a graph replay lacks a dispatch{of_kernel}, which is one of its nodes"),
            false => format!("{call} succeeded outside graph capture, and no dispatch{of_kernel} followed"),
        };
        Finding::new(rule, message)
            .detail(format!("called by {}", state.threads.describe(site.thread)))
            .severity(severity)
            .help("the kernel never reached a queue, or its queue is not traced")
            .called_from(state.backtrace(site.stack))
            .at(Place { kernel, region: None, ..state.place_of_site(site) })
    });
}
