//! `contract-unused` and `contract-unexamined`: a contract that met no evidence is no pass.

use std::sync::Arc;

use super::Contracts;
use super::entry::Entry;
use super::plan::Plan;
use crate::check::findings::Findings;
use crate::check::ledger::Ledger;
use crate::check::words::list;
use crate::config::{self, Contract};
use crate::event::{Effect, Source, Window};
use crate::report::text::quantity;
use crate::report::{Baseline, ContractUse, Finding, Place, Rule};

/// How much of an entry has been seen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Whole,
    /// It goes on, or was cut short, so it can have too much of a thing but not too little.
    SoFar,
}

impl Contracts {
    /// Judges the entries that are still open, and gives the baseline if one is being recorded.
    pub fn judge_open(&self, extent: Extent, ledger: &Ledger, findings: &mut Findings) -> Option<Baseline> {
        let mut baselines = self.baselines.clone();
        for frame in &self.frames {
            let plan = &self.plans[&frame.watch.plan];
            // A region that outlives an attach goes on unseen.
            let goes_on = frame.serial.is_some() && ledger.source == Source::Attached;
            let extent = if goes_on { Extent::SoFar } else { extent };
            if plan.own_findings.is_none() {
                Entry { plan, watch: &frame.watch, tally: &frame.tally, ledger, extent }
                    .judge(&mut baselines, findings);
            }
        }
        if extent == Extent::SoFar {
            return None;
        }
        if ledger.source != Source::Attached {
            baselines.conclude(ledger, findings);
        }
        baselines.into_recorded()
    }

    /// Adds the findings of scopes whose verdict nobody took, so that they are not lost.
    pub fn judge_abandoned_scopes(&self, findings: &mut Findings) {
        for finding in
            self.plans.values().filter_map(|plan| plan.own_findings.as_ref()).flat_map(Findings::iter)
        {
            findings.raise(finding.rule, &finding.message, || finding.clone());
        }
    }

    /// The plans that hold a contract, each with its place there.
    fn plans_with<'a>(&'a self, contract: &'a Arc<Contract>) -> impl Iterator<Item = (&'a Plan, usize)> {
        self.plans.values().filter_map(|plan| {
            Some((plan, plan.contracts.iter().position(|other| Arc::ptr_eq(other, contract))?))
        })
    }

    pub fn uses(&self, did_work: bool, ledger: &Ledger) -> Vec<ContractUse> {
        let usage = |contract: &Arc<Contract>| {
            let (entries, judged) = match contract.region {
                Some(_) => self
                    .plans_with(contract)
                    .map(|(plan, _)| plan.entries(contract))
                    .fold((0, 0), |sum, more| (sum.0 + more.0, sum.1 + more.1)),
                None => (1, u64::from(did_work)),
            };
            ContractUse {
                contract: contract.location.clone(),
                region: contract.region.as_ref().map(|region| region.as_str().to_owned()),
                entries,
                judged: if contract.when.is_none_or(|when| ledger.has_seen(when)) { judged } else { 0 },
            }
        };
        self.all.iter().map(usage).collect()
    }

    /// Entries judged under contracts that have the clause.
    pub fn judged(&self, uses: &[ContractUse], has_clause: impl Fn(&Contract) -> bool) -> u64 {
        self.all
            .iter()
            .zip(uses)
            .filter(|(contract, _)| has_clause(contract))
            .map(|(_, usage)| usage.judged)
            .sum()
    }

    pub fn ask_for_launches(&self) -> bool {
        let bounds = self.all.iter().flat_map(|contract| {
            contract.launches.iter().map(|(_, bounds)| bounds).chain([&contract.total_launches])
        });
        bounds.filter_map(|bounds| bounds.min).any(|min| min > 0)
    }

    /// `seen` has the names of the regions that did run.
    pub fn judge_use(&self, uses: &[ContractUse], seen: &[&str], ledger: &Ledger, findings: &mut Findings) {
        for (contract, usage) in self.all.iter().zip(uses) {
            let is_blind =
                (contract.region.is_some() && !ledger.coverage.ranges && !ledger.coverage.functions)
                    || (contract.when.is_some() && !ledger.coverage.gate);
            if usage.judged > 0 || is_blind {
                unexamined(contract, &self.plans_with(contract).collect::<Vec<_>>(), ledger, findings);
            } else if !only_allows(contract) {
                findings.raise(Rule::ContractUnused, Arc::as_ptr(contract) as usize, || {
                    unused(contract, usage, seen)
                });
            }
        }
    }
}

/// An exemption asserts nothing, so it loses nothing by never being needed.
fn only_allows(contract: &Contract) -> bool {
    !contract.allow.is_empty()
        && !needs_kernels(contract)
        && contract.total_launches.is_unbounded()
        && contract.budgets.is_empty()
        && contract.calls.is_empty()
}

fn needs_kernels(contract: &Contract) -> bool {
    contract.baseline || !contract.launches.is_empty() || contract.judges_each_kernel()
}

impl Contract {
    pub(crate) fn judges_each_kernel(&self) -> bool {
        self.only_kernels.is_some()
            || !self.never_kernels.is_empty()
            || self.max_scratch_bytes.is_some()
            || self.max_kernel_time.is_some()
            || !self.counters.is_empty()
    }
}

fn place_of(contract: &Contract) -> Place {
    let region = contract.region.as_ref().map(|region| region.as_str().to_owned());
    Place { contract: Some(contract.location.clone()), region, ..Place::default() }
}

fn unused(contract: &Contract, usage: &ContractUse, seen: &[&str]) -> Finding {
    let finding = |cause: String| {
        let message = format!("the contract at {} never applied: {cause}", contract.location);
        Finding::new(Rule::ContractUnused, message).at(place_of(contract))
    };
    let region = usage.region.as_deref().unwrap_or_default();
    if usage.entries == 0 && seen.is_empty() {
        finding(format!("region \"{region}\" never ran"))
            .detail("no region was seen at all")
            .help("ranges from the old libroctx64 are invisible: use `rocprof-guard run`, or preload librocprofiler-sdk-roctx.so")
    } else if usage.entries == 0 {
        let help = match config::nearest(region, seen.iter().copied()) {
            Some(nearest) => format!("did you mean \"{nearest}\"?"),
            None => "a region pattern is the whole name; put re: in front for a regex".to_owned(),
        };
        finding(format!("region \"{region}\" never ran"))
            .detail(format!("regions seen: {}", list(seen.iter().map(|name| format!("\"{name}\"")))))
            .help(help)
    } else if let Some(when) = contract.when.filter(|_| usage.entries > contract.warmup) {
        let (state, call) = match when {
            Window::Paused => ("paused", "roctxProfilerPause"),
            Window::Resumed => ("resumed", "roctxProfilerResume"),
        };
        finding(format!("profiling was never {state}")).help(format!("the program must call {call}"))
    } else {
        finding(format!(
            "region \"{region}\" had {}, all within its warm-up",
            quantity(usage.entries, "entry")
        ))
        .help("run more steps or lower warmup, which is counted for each region name")
    }
}

/// Reports the clauses that the source could not show. `plans` hold the contract, each at a place.
pub fn unexamined(contract: &Contract, plans: &[(&Plan, usize)], ledger: &Ledger, findings: &mut Findings) {
    let has = ledger.coverage;
    let bans_calls = contract.budgets.keys().any(|&effect| effect != Effect::CodeLoad);
    let needs = [
        (contract.region.is_some() && !has.ranges && !has.functions, "ranges"),
        (contract.when.is_some_and(|when| !has.gate || !ledger.has_seen(when)), "pauses and resumes"),
        (needs_kernels(contract) && !has.dispatches, "dispatches"),
        (!contract.total_launches.is_unbounded() && !has.dispatches && !has.launch_calls, "launches"),
        (contract.max_kernel_time.is_some() && has.dispatches && !has.times, "kernel times"),
        (bans_calls && !has.effects, "HIP calls with their arguments"),
        (contract.budgets.contains_key(&Effect::CodeLoad) && !has.code_loads, "code-object loads"),
        (!contract.calls.is_empty() && !has.functions, "Python calls"),
    ];
    let mut lacks: Vec<_> =
        needs.into_iter().filter(|(is_lacking, _)| *is_lacking).map(|(_, data)| data.to_owned()).collect();
    for (clause, bound) in contract.counters.iter().enumerate() {
        if !plans.iter().any(|(plan, place)| plan.bounds_met.contains(&(*place, clause))) {
            lacks.push(format!("values of {}", bound.counter));
        }
    }
    // A bound on depth alone holds for a misspelt function too.
    for bound in contract.calls.iter().filter(|bound| bound.count.is_unbounded() && bound.at_depth.is_empty())
    {
        if has.functions && !plans.iter().any(|(plan, _)| plan.has_met(bound)) {
            lacks.push(format!("calls of {}", bound.function.as_str()));
        }
    }
    if lacks.is_empty() {
        return;
    }
    findings.raise(Rule::ContractUnexamined, std::ptr::from_ref(contract) as usize, || {
        let help = match ledger.source {
            Source::Files => "record them too, or run the program under the guard",
            _ if has.dispatches || has.launch_calls => "check trace_dispatches, counters and the contract's patterns",
            _ => "the guard saw no GPU runtime: it must be loaded before HIP starts, and `rocprof-guard doctor` checks the rest",
        };
        let message = format!("the contract at {} needs {}, and none were traced", contract.location, list(lacks));
        Finding::new(Rule::ContractUnexamined, message).help(help).at(place_of(contract))
    });
}
