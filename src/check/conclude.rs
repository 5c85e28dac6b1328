//! The report: the rules that wait for the end, and how much each rule examined.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::contract::Extent;
use super::findings::Findings;
use super::launch::Launches;
use super::ledger::{Flight, Gpu, Kernel};
use super::{Checker, dispatch};
use crate::config::Contract;
use crate::event::Source;
use crate::report::{
    Baseline, ContractUse, Ending, FORMAT, Finding, GpuTotals, InFlight, KernelTotals, Process, Report, Rule,
    Severity, Verdict,
};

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
                findings.raise(Rule::NoGpuWork, (), || self.no_work());
                None
            }
        };
        if ending == Ending::Running {
            findings.raise(Rule::Incomplete, (), || {
                Finding::new(
                    Rule::Incomplete,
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
        let replays = if self.ledger.coverage.dispatches { 0 } else { self.launches.replays };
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
        let finding = Finding::new(Rule::NoGpuWork, "no GPU work was seen, so there was nothing to judge");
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
                findings
                    .raise(Rule::Incomplete, (), || Finding::new(Rule::Incomplete, "the run was cut short"));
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

    fn examined(&self, uses: &[ContractUse]) -> BTreeMap<Rule, Option<u64>> {
        let (ledger, counters) = (&self.ledger, &self.counters);
        let (has, totals) = (ledger.coverage, ledger.totals);
        let is_live = ledger.source != Source::Files;
        let witnesses = Launches::are_witnesses(ledger);
        let counted = counters.are_collected().then_some(totals.counted);
        let judged = |can: bool, has_clause: fn(&Contract) -> bool| {
            can.then(|| self.contracts.judged(uses, has_clause))
        };
        let examined = [
            (Rule::DispatchUnfinished, has.dispatches.then_some(totals.enqueued)),
            (Rule::DispatchDuplicate, has.dispatch_ids.then_some(totals.enqueued)),
            (Rule::DispatchOrphan, has.dispatches.then_some(totals.completed)),
            (Rule::DispatchGap, dispatch::contiguous_ids(ledger).map(|_| totals.enqueued)),
            (Rule::DispatchInvalid, has.dispatches.then_some(totals.enqueued)),
            (Rule::LaunchLost, (has.launch_calls && witnesses).then_some(self.launches.calls())),
            (Rule::LaunchFailed, (has.launch_calls && is_live).then_some(self.launches.calls())),
            (Rule::GraphReplay, (has.graphs && witnesses).then_some(self.launches.replays)),
            (Rule::CounterMissing, counted.map(|counted| counted.max(counters.due))),
            (Rule::CounterInvalid, counted),
            (Rule::CounterZero, counted),
            (Rule::CounterAlwaysZero, counted),
            (Rule::CounterWaves, counted.map(|_| counters.waves_examined())),
            (Rule::GatingLeak, counted.filter(|_| has.gate).map(|_| counters.launched_paused)),
            (Rule::RegionUnbalanced, has.ranges.then_some(self.regions.ranges)),
            (Rule::CopyUnfinished, has.copies.then_some(self.copies.begun)),
            (Rule::Hang, is_live.then(|| totals.enqueued.max(self.launches.calls()))),
            (Rule::GpuFault, has.faults.then_some(totals.enqueued)),
            (Rule::ContractLaunches, judged(has.dispatches || has.launch_calls, Contract::counts_launches)),
            (Rule::ContractKernel, judged(has.dispatches, Contract::judges_each_kernel)),
            (
                Rule::ContractForbidden,
                judged(has.effects || has.code_loads, |contract| !contract.budgets.is_empty()),
            ),
            (Rule::ContractCalls, judged(has.functions, |contract| !contract.calls.is_empty())),
            (Rule::ContractBaseline, judged(has.dispatches, |contract| contract.baseline)),
            (Rule::ContractUnused, Some(uses.len() as u64)),
        ];
        examined
            .into_iter()
            .map(|(rule, count)| (rule, count.filter(|_| self.findings.is_on(rule))))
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
