//! The report: the findings with those that wait for the end, and the state's totals.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::Checker;
use crate::event::Evidence;
use crate::report::{
    CounterTotals, Ending, FORMAT, Finding, GpuTotals, InFlight, KernelTotals, Place, Process, Report,
    Severity, Verdict,
};
use crate::rules::{self, Checks, Findings, IN_FLIGHT_LISTED, Moment};
use crate::sorted::sorted_by_key;
use crate::state::{CounterSum, Flight, Gpu, Kernel, State};

impl Checker {
    /// Judges the run as if it ended now. The checker can go on afterwards.
    pub fn report(&self, ending: Ending) -> Report {
        let (state, checks) = (&self.state, &self.observers.checks);
        let (contracts, mut findings) = (&checks.contract.check, self.observers.findings.for_conclusions());
        let did_work =
            state.work_of_program() > 0 || findings.has_error() || contracts.have_judged_calls(state);
        let is_cut_short = matches!(ending, Ending::Running | Ending::Stopped) || state.faulted;
        let moment = if is_cut_short { Moment::CutShort } else { Moment::End(ending) };
        if did_work {
            checks.active().for_each(|check| check.conclude(moment, state, &mut findings));
        } else if findings.iter().all(|finding| finding.rule != rules::NOT_LOADED) {
            findings.raise(rules::NO_GPU_WORK, (), || no_work(contracts.ask_for_launches()));
        }
        if is_cut_short {
            incomplete(ending, self.observers.findings.test(), &mut findings);
        }
        if ending == Ending::Exited && self.has_unseen_work() {
            findings.raise(rules::INCOMPLETE, (), || {
                Finding::new(rules::INCOMPLETE, "the process ended with GPU work that it had not waited for")
                    .help("synchronise before the process ends, or trace dispatches")
            });
        }
        let (mut examined, mut stood_down) = (BTreeMap::new(), BTreeMap::new());
        examined
            .extend(checks.examined(state, &findings).into_iter().chain(checks.stream_race.check.unjudged()));
        for rule in Checks::stood_down(state, &findings) {
            stood_down.insert(rule, state.break_in_history().unwrap_or_default().to_owned());
        }
        let suppressions = findings.suppression_uses();
        let findings = sorted_by_key(findings.iter().cloned(), |finding| Reverse(finding.severity));
        let in_flight = state.flights(|_| true).into_iter().take(IN_FLIGHT_LISTED);
        Report {
            format: FORMAT,
            verdict: Verdict::of(&findings),
            totals: state.totals,
            findings,
            ending,
            did_work,
            simulated: false,
            process: Process::default(),
            examined,
            stood_down,
            contracts: if is_cut_short {
                contracts.uses(did_work, state)
            } else {
                contracts.final_uses(did_work, state)
            },
            suppressions,
            gpus: state.gpus.iter().map(gpu_totals).collect(),
            kernels: kernel_totals(state),
            regions: state.regions.totals(&state.threads),
            // A snapshot is made several times a second, so it does without.
            account: if did_work && ending != Ending::Running {
                self.observers.accounts.report(state)
            } else {
                Vec::new()
            },
            counters: state.gpus.iter().flat_map(|gpu| counter_totals(gpu, state)).collect(),
            in_flight: in_flight.map(|flight| listed(flight, state)).collect(),
            peak_in_flight: state.timeline.peak(),
            timeline: state.timeline.samples(state.totals.completed),
            call_tree: state.functions.call_tree(),
            baseline: contracts.recorded_baseline(state).filter(|_| did_work && !is_cut_short),
        }
    }
}

fn no_work(asked_for_launches: bool) -> Finding {
    let finding = Finding::new(rules::NO_GPU_WORK, "no GPU work was seen, so there was nothing to judge");
    if asked_for_launches { finding.detail("a contract asked for launches") } else { finding }
}

fn incomplete(ending: Ending, test: Option<&str>, findings: &mut Findings) {
    let message = match ending {
        Ending::Running => "the process has no final report: it was killed, crashed, or is still running",
        _ if findings.iter().all(|finding| finding.severity < Severity::Inconclusive) => {
            "the run was cut short"
        }
        _ => return,
    };
    let place = Place { test: test.map(str::to_owned), ..Place::default() };
    findings.raise(rules::INCOMPLETE, (), || Finding::new(rules::INCOMPLETE, message).at(place));
}

fn kernel_totals(state: &State) -> Vec<KernelTotals> {
    let totals = |kernel: &Kernel| KernelTotals {
        name: kernel.name.to_string(),
        launches: if state.shows(Evidence::Dispatches) { kernel.dispatches } else { kernel.launches },
        time_ns: kernel.time,
    };
    let kernels = state.kernels.iter().map(totals).filter(|kernel| kernel.launches > 0);
    sorted_by_key(kernels, |kernel| Reverse(kernel.launches))
}

fn listed(flight: &Flight, state: &State) -> InFlight {
    let region = flight.launch.as_ref().and_then(|launch| launch.region);
    InFlight {
        dispatch_id: flight.dispatch.id.0,
        kernel: state.kernels[flight.kernel].name.to_string(),
        gpu: state.gpu(flight.dispatch.agent).map(|gpu| gpu.index),
        queue: flight.dispatch.queue.0,
        region: region.map(|entry| state.regions.name(entry.region).to_string()),
    }
}

fn gpu_totals(gpu: &Gpu) -> GpuTotals {
    GpuTotals { gpu: gpu.index, arch: gpu.arch.clone(), enqueued: gpu.enqueued, completed: gpu.completed }
}

fn counter_totals(gpu: &Gpu, state: &State) -> impl Iterator<Item = CounterTotals> {
    let counted = state.counters.on(gpu.id).iter().filter(|counter| counter.dispatches > 0);
    counted.map(|&CounterSum { ref name, dispatches, sum, .. }| CounterTotals {
        name: name.clone(),
        gpu: gpu.index,
        dispatches,
        sum,
    })
}
