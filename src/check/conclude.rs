//! The report: the rules that wait for the end, and how much each rule examined.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::contract::Extent;
use super::findings::Findings;
use super::launch::Launches;
use super::ledger::{Flight, Gpu, Kernel};
use super::{Checker, dispatch};
use crate::config::Contract;
use crate::event::Evidence;
use crate::event::Source;
use crate::report::{
    Baseline, ContractUse, Ending, FORMAT, Finding, GpuTotals, InFlight, KernelTotals, Process, Report,
    RuleId, Severity, Verdict,
};
use crate::rules;

impl Checker {
    /// Judges the run as if it ended now. The checker can go on afterwards.
    pub fn report(&self, ending: Ending) -> Report {
        let ledger = &self.ledger;
        let mut findings = self.findings.clone();
        let did_work = self.work() > 0 || findings.has_error() || self.has_judged_calls();
        let contracts = self.contracts.uses(did_work, ledger);
        let baseline = match did_work {
            true => self.conclude(ending, &contracts, &mut findings),
            false => {
                findings.raise(rules::NO_GPU_WORK, (), || self.no_work());
                None
            }
        };
        if ending == Ending::Running {
            findings.raise(rules::INCOMPLETE, (), || {
                Finding::new(
                    rules::INCOMPLETE,
                    "the process has no final report: it was killed, crashed, or is still running",
                )
            });
        }
        let (examined, suppressions) = (self.examined(&contracts), findings.suppression_uses());
        let mut findings: Vec<_> = findings.iter().cloned().collect();
        findings.sort_by_key(|finding| Reverse(finding.severity));
        Report {
            format: FORMAT,
            verdict: Verdict::of(&findings),
            totals: ledger.totals,
            findings,
            ending,
            did_work,
            simulated: false,
            process: Process::default(),
            examined,
            contracts,
            suppressions,
            gpus: ledger.gpus.iter().map(gpu_totals).collect(),
            kernels: self.kernel_totals(),
            regions: self.regions.totals(ledger),
            counters: self.counters.totals(ledger),
            in_flight: ledger
                .flights(|_| true)
                .into_iter()
                .take(dispatch::IN_FLIGHT_LISTED)
                .map(|flight| self.listed(flight))
                .collect(),
            peak_in_flight: ledger.timeline.peak(),
            timeline: ledger.timeline.samples(ledger.totals.completed),
            call_tree: self.functions.call_tree(),
            baseline,
        }
    }

    /// A measure of the GPU work seen, which only grows.
    pub(super) fn work(&self) -> u64 {
        let totals = self.ledger.totals;
        // Without dispatch tracing, a graph replay is all that shows of its kernels.
        let replays =
            if self.ledger.coverage.contains(Evidence::Dispatches) { 0 } else { self.launches.replays };
        totals.enqueued
            + totals.completed
            + totals.counted
            + self.launches.accepted
            + replays
            + self.copies.begun
    }

    /// A program without a GPU has still given evidence if contracts on its Python calls were judged.
    fn has_judged_calls(&self) -> bool {
        let uses = || self.contracts.uses(true, &self.ledger);
        self.functions.calls > 0 && self.contracts.judged(&uses(), |contract| !contract.calls.is_empty()) > 0
    }

    fn no_work(&self) -> Finding {
        let finding = Finding::new(rules::NO_GPU_WORK, "no GPU work was seen, so there was nothing to judge");
        match self.contracts.ask_for_launches() {
            true => finding.detail("a contract asked for launches"),
            false => finding,
        }
    }

    fn conclude(
        &self,
        ending: Ending,
        contracts: &[ContractUse],
        findings: &mut Findings,
    ) -> Option<Baseline> {
        let ledger = &self.ledger;
        self.watchdog.conclude(ledger, findings);
        self.contracts.judge_abandoned_scopes(findings);
        // A run that was cut short has not had its chance to finish anything.
        if matches!(ending, Ending::Running | Ending::Stopped) || ledger.faulted {
            if ending != Ending::Running
                && findings.iter().all(|finding| finding.severity < Severity::Inconclusive)
            {
                findings.raise(rules::INCOMPLETE, (), || {
                    Finding::new(rules::INCOMPLETE, "the run was cut short")
                });
            }
            return self.contracts.judge_open(Extent::SoFar, ledger, findings);
        }
        self.conclude_dispatches(ending, findings);
        self.launches.conclude(ledger, findings);
        self.counters.conclude(ledger, findings);
        if ending == Ending::Finalized {
            self.copies.conclude(ledger, findings);
        }
        if ending != Ending::Detached {
            self.regions.conclude(ledger, findings);
        }
        let mut distinct = BTreeSet::new();
        let seen: Vec<_> = self
            .regions
            .names()
            .chain(self.functions.names())
            .filter(|name| distinct.insert(*name))
            .collect();
        self.contracts.judge_use(contracts, &seen, ledger, findings);
        self.contracts.judge_open(Extent::Whole, ledger, findings)
    }

    fn conclude_dispatches(&self, ending: Ending, findings: &mut Findings) {
        let ledger = &self.ledger;
        let severity = if ending == Ending::Finalized { Severity::Error } else { Severity::Inconclusive };
        let last_due = ledger.last_due();
        // At a detach the program goes on, and so may its kernels; they are listed, and are no fault.
        if ending != Ending::Detached {
            dispatch::unfinished(
                &ledger.flights(|dispatch| dispatch.id <= last_due),
                severity,
                ledger,
                findings,
            );
            self.counters.missing(|id| id <= last_due, severity, ledger, findings);
        } else if ledger.totals.completed == 0 {
            dispatch::unfinished(&ledger.flights(|_| true), severity, ledger, findings);
        }
        if let Some(ids) = dispatch::contiguous_ids(ledger) {
            dispatch::gaps(ids, severity, ledger, findings);
        }
    }

    fn examined(&self, uses: &[ContractUse]) -> BTreeMap<RuleId, Option<u64>> {
        let (ledger, counters) = (&self.ledger, &self.counters);
        let (has, totals) = (ledger.coverage, ledger.totals);
        let is_live = ledger.source != Source::Files;
        let witnesses = Launches::are_witnesses(ledger);
        let counted = counters.are_collected().then_some(totals.counted);
        let judged = |can: bool, has_clause: fn(&Contract) -> bool| {
            can.then(|| self.contracts.judged(uses, has_clause))
        };
        let examined = [
            (rules::DISPATCH_UNFINISHED, has.contains(Evidence::Dispatches).then_some(totals.enqueued)),
            (rules::DISPATCH_DUPLICATE, has.contains(Evidence::DispatchIds).then_some(totals.enqueued)),
            (rules::DISPATCH_ORPHAN, has.contains(Evidence::Dispatches).then_some(totals.completed)),
            (rules::DISPATCH_GAP, dispatch::contiguous_ids(ledger).map(|_| totals.enqueued)),
            (rules::DISPATCH_INVALID, has.contains(Evidence::Dispatches).then_some(totals.enqueued)),
            (
                rules::LAUNCH_LOST,
                (has.contains(Evidence::LaunchCalls) && witnesses).then_some(self.launches.calls()),
            ),
            (
                rules::LAUNCH_FAILED,
                (has.contains(Evidence::LaunchCalls) && is_live).then_some(self.launches.calls()),
            ),
            (
                rules::GRAPH_REPLAY,
                (has.contains(Evidence::Calls) && witnesses).then_some(self.launches.replays),
            ),
            (rules::COUNTER_MISSING, counted.map(|counted| counted.max(counters.due))),
            (rules::COUNTER_INVALID, counted),
            (rules::COUNTER_ZERO, counted),
            (rules::COUNTER_ALWAYS_ZERO, counted),
            (rules::COUNTER_WAVES, counted.map(|_| counters.waves_examined())),
            (
                rules::GATING_LEAK,
                counted.filter(|_| has.contains(Evidence::Gate)).map(|_| counters.launched_paused),
            ),
            (rules::REGION_UNBALANCED, has.contains(Evidence::Ranges).then_some(self.regions.ranges)),
            (rules::COPY_UNFINISHED, has.contains(Evidence::Copies).then_some(self.copies.begun)),
            (rules::HANG, is_live.then(|| totals.enqueued.max(self.launches.calls()))),
            (rules::GPU_FAULT, has.contains(Evidence::Faults).then_some(totals.enqueued)),
            (
                rules::CONTRACT_LAUNCHES,
                judged(
                    has.contains(Evidence::Dispatches) || has.contains(Evidence::LaunchCalls),
                    Contract::counts_launches,
                ),
            ),
            (
                rules::CONTRACT_KERNEL,
                judged(has.contains(Evidence::Dispatches), Contract::judges_each_kernel),
            ),
            (
                rules::CONTRACT_FORBIDDEN,
                judged(has.contains(Evidence::Effects) || has.contains(Evidence::CodeLoads), |contract| {
                    !contract.budgets.is_empty()
                }),
            ),
            (
                rules::CONTRACT_CALLS,
                judged(has.contains(Evidence::Functions), |contract| !contract.calls.is_empty()),
            ),
            (
                rules::CONTRACT_BASELINE,
                judged(has.contains(Evidence::Dispatches), |contract| contract.baseline),
            ),
            (rules::CONTRACT_UNUSED, Some(uses.len() as u64)),
        ];
        examined
            .into_iter()
            .map(|(rule, count)| (rule.id, count.filter(|_| self.findings.is_on(rule.id))))
            .collect()
    }

    fn kernel_totals(&self) -> Vec<KernelTotals> {
        let totals = |kernel: &Kernel| KernelTotals {
            name: kernel.name.to_string(),
            launches: kernel.launches,
            time_ns: kernel.time,
        };
        let mut kernels: Vec<_> = self.ledger.kernels.iter().map(totals).collect();
        kernels.sort_by_key(|kernel| Reverse(kernel.launches));
        kernels
    }

    fn listed(&self, flight: &Flight) -> InFlight {
        InFlight {
            dispatch_id: flight.dispatch.id.0,
            kernel: self.ledger.kernels[flight.kernel].name.to_string(),
            gpu: self.ledger.gpu(flight.dispatch.agent).map(|gpu| gpu.index),
            queue: flight.dispatch.queue.0,
            region: flight.region.map(|region| self.regions.name(region).to_string()),
        }
    }
}

fn gpu_totals(gpu: &Gpu) -> GpuTotals {
    GpuTotals { gpu: gpu.index, arch: gpu.arch.clone(), enqueued: gpu.enqueued, completed: gpu.completed }
}
