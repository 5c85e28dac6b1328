//! `contract-unused` and `contract-unexamined`: a contract that met no evidence is no pass.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::Contracts;
use super::declarations::{CONTRACT_UNEXAMINED, CONTRACT_UNUSED};
use super::plan::Plan;
use crate::config::{self, Contract, Pattern};
use crate::event::{Effect, Evidence, Source, Window};
use crate::report::text::quantity;
use crate::report::words::list;
use crate::report::{ContractUse, Finding, Place};
use crate::rules::Findings;
use crate::state::State;

impl Contracts {
    /// The plans that hold a contract, each with its place there.
    fn plans_with<'a>(&'a self, contract: &'a Arc<Contract>) -> impl Iterator<Item = (&'a Plan, usize)> {
        self.plans.values().filter_map(|plan| {
            Some((plan, plan.contracts.iter().position(|other| Arc::ptr_eq(other, contract))?))
        })
    }

    pub fn uses(&self, did_work: bool, state: &State) -> Vec<ContractUse> {
        let usage = |contract: &Arc<Contract>| {
            let (entries, judged) = match contract.region {
                Some(_) => self
                    .plans_with(contract)
                    .map(|(plan, _)| plan.entries(contract))
                    .fold((0, 0), |sum, more| (sum.0 + more.0, sum.1 + more.1)),
                None if contract.is_implied && state.regions.has_any() => (0, 0),
                None => (1, u64::from(did_work)),
            };
            ContractUse {
                contract: contract.location.clone(),
                region: contract.region.as_ref().map(|region| region.as_str().to_owned()),
                entries,
                judged: if contract.when.is_none_or(|when| state.has_seen(when)) { judged } else { 0 },
                unmatched: BTreeMap::new(),
            }
        };
        self.all.iter().map(usage).collect()
    }

    /// The same for the final report, with the patterns that matched nothing.
    pub fn final_uses(&self, did_work: bool, state: &State) -> Vec<ContractUse> {
        let uses = self.all.iter().zip(self.uses(did_work, state));
        uses.map(|(contract, used)| ContractUse { unmatched: unmatched(contract, state), ..used }).collect()
    }

    /// Entries judged under contracts that have the clause.
    pub(super) fn judged(
        &self,
        did_work: bool,
        state: &State,
        has_clause: impl Fn(&Contract) -> bool,
    ) -> u64 {
        let uses = self.all.iter().zip(self.uses(did_work || self.have_judged_calls(state), state));
        uses.filter(|(contract, _)| has_clause(contract)).map(|(_, usage)| usage.judged).sum()
    }

    /// A program without a GPU has still given evidence if contracts on its Python calls were judged.
    pub fn have_judged_calls(&self, state: &State) -> bool {
        let mut uses = self.all.iter().zip(self.uses(true, state));
        state.functions.calls > 0
            && uses.any(|(contract, usage)| !contract.calls.is_empty() && usage.judged > 0)
    }

    /// Of the two contracts that a baseline can imply, one applies.
    fn has_implied_twin(&self, contract: &Contract) -> bool {
        contract.is_implied && self.all.iter().filter(|other| other.is_implied).count() > 1
    }

    pub fn ask_for_launches(&self) -> bool {
        self.all.iter().any(|contract| contract.asks_for_launches())
    }

    pub(super) fn judge_use(&self, state: &State, findings: &mut Findings) {
        let mut distinct = FxHashSet::default();
        let names = state.regions.names().chain(state.functions.names());
        let seen = &names.filter(|name| distinct.insert(*name)).collect::<Vec<_>>();
        for (contract, usage) in self.all.iter().zip(&self.uses(true, state)) {
            let is_blind = (contract.region.is_some()
                && !state.shows(Evidence::Ranges)
                && !state.shows(Evidence::Functions))
                || (contract.when.is_some() && !state.shows(Evidence::Gate));
            if usage.judged > 0 || is_blind {
                unexamined(contract, &self.plans_with(contract).collect::<Vec<_>>(), state, findings);
            } else if !only_allows(contract) && !self.has_implied_twin(contract) {
                findings
                    .raise(CONTRACT_UNUSED, Arc::as_ptr(contract) as usize, || unused(contract, usage, seen));
            }
        }
    }
}

/// The kernel patterns that mean no kernel that was launched, each with the name that comes nearest.
fn unmatched(contract: &Contract, state: &State) -> BTreeMap<String, String> {
    let kernels = || state.kernels.iter().map(|kernel| &*kernel.name);
    let nearest = |pattern: &Pattern| {
        let likeness =
            |word: &str| (strsim::normalized_damerau_levenshtein(pattern.as_str(), word) * 1e3) as u32;
        let words = |name: &str| name.split(|c: char| !c.is_alphanumeric() && c != '_').map(likeness).max();
        Some((pattern.as_str().to_owned(), kernels().max_by_key(|name| words(name))?.to_owned()))
    };
    let patterns = contract.kernel_patterns().filter(|pattern| !kernels().any(|name| pattern.matches(name)));
    let mut unmatched = BTreeMap::new();
    unmatched.extend(patterns.filter_map(nearest));
    unmatched
}

/// An exemption asserts nothing, so it loses nothing by never being needed.
fn only_allows(contract: &Contract) -> bool {
    !contract.needs_gpu() && contract.calls.is_empty()
}

fn place_of(contract: &Contract) -> Place {
    let region = contract.region.as_ref().map(|region| region.as_str().to_owned());
    Place { contract: Some(contract.location.clone()), region, ..Place::default() }
}

fn unused(contract: &Contract, usage: &ContractUse, seen: &[&str]) -> Finding {
    let finding = |cause: String| {
        let message = format!("the contract at {} never applied: {cause}", contract.location);
        Finding::new(CONTRACT_UNUSED, message).at(place_of(contract))
    };
    let region = usage.region.as_deref().unwrap_or_default();
    if usage.entries == 0 && contract.is_implied {
        finding("none of the baseline's ranges ran".to_owned())
            .help("if the ranges are gone, record the baseline again")
    } else if usage.entries == 0 && seen.is_empty() {
        finding(format!("region \"{region}\" never ran"))
            .detail("no region was seen at all")
            .detail("ranges of the old libroctx64 and Python functions show only under `rocprof-guard run`")
            .help("open a ROCTx range of that name; before Python 3.12, another Python profiler hides functions")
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
        let during = usage.region.as_ref().map(|region| format!(" in region \"{region}\""));
        finding(format!("profiling was never {state}{}", during.unwrap_or_default()))
            .help(format!("the program must call {call}"))
    } else {
        finding(format!(
            "region \"{region}\" had {}, all within its warm-up",
            quantity(usage.entries, "entry")
        ))
        .help("run more steps or lower warmup, which is counted for each region name")
    }
}

/// Reports the clauses that the source could not show. `plans` hold the contract, each at a place.
pub fn unexamined(contract: &Contract, plans: &[(&Plan, usize)], state: &State, findings: &mut Findings) {
    use Evidence::*;
    doubt_evidence(contract, state, findings);
    let has = state.coverage;
    let lacks_gate = contract.when.is_some_and(|when| !has.contains(Gate) || !state.has_seen(when));
    let needs = [
        (contract.region.is_some() && has.is_disjoint(Ranges | Functions), "ranges"),
        (lacks_gate, "pauses and resumes"),
        (contract.needs_dispatches() && !has.contains(Dispatches), "dispatches"),
        (contract.needs_kernel_names() && has.is_disjoint(Dispatches | Calls), "kernel names"),
        (!contract.total_launches.is_unbounded() && has.is_disjoint(Dispatches | LaunchCalls), "launches"),
        (
            contract.max_kernel_time.is_some() && has.contains(Dispatches) && !has.contains(Times),
            "kernel times",
        ),
        (contract.needs_call_effects() && !has.contains(Effects), "HIP calls with their arguments"),
        (contract.budgets.contains_key(&Effect::CodeLoad) && !has.contains(CodeLoads), "code-object loads"),
        (contract.no_leaks && !has.contains(Calls), "allocations and handles with their addresses"),
        (!contract.calls.is_empty() && !has.contains(Functions), "Python calls"),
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
        if has.contains(Functions) && !plans.iter().any(|(plan, _)| plan.has_met(bound)) {
            lacks.push(format!("calls of {}", bound.function.as_str()));
        }
    }
    if lacks.is_empty() {
        return;
    }
    findings.raise(CONTRACT_UNEXAMINED, std::ptr::from_ref(contract) as usize, || {
        let help = match state.source {
            Source::Files => "record them too, or run the program under the guard",
            _ if !has.is_disjoint(Dispatches | LaunchCalls) => "check trace_dispatches, counters and the contract's patterns",
            _ => "the guard saw no GPU runtime: it must be loaded before HIP starts, and `rocprof-guard doctor` checks the rest",
        };
        let message = format!("the contract at {} needs {}, and none were traced", contract.location, list(lacks));
        Finding::new(CONTRACT_UNEXAMINED, message).help(help).at(place_of(contract))
    });
}

/// Reports the signs that the program does GPU work which the HIP calls do not show.
fn doubt_evidence(contract: &Contract, state: &State, findings: &mut Findings) {
    let mut doubt = |clause: &str, cause: String, help: &str| {
        findings.raise(CONTRACT_UNEXAMINED, (std::ptr::from_ref(contract) as usize, clause), || {
            let message =
                format!("the contract at {} was not judged as to {clause}: {cause}", contract.location);
            Finding::new(CONTRACT_UNEXAMINED, message).help(help).at(place_of(contract))
        });
    };
    if let Some(framework) =
        state.waits_outside_hip.filter(|_| contract.budgets.contains_key(&Effect::HostSync))
    {
        let help = "leave host-sync out, and forbid device-to-host with threads = \"all\" to catch results that are read";
        doubt("host-sync", format!("{framework} waits for the GPU without calling HIP"), help);
    }
    if let Some(effect) = contract.budgets.keys().find(|&&effect| effect != Effect::CodeLoad)
        && state.source == Source::Live
        && state.shows(Evidence::LaunchCalls)
        && state.launches.has_bypassed_hip()
    {
        let help =
            "the guard sees only HIP's waits, copies and allocations; bound launches and kernels instead";
        doubt(
            effect.name(),
            "the program also launches kernels through HSA, as OpenMP offload does".to_owned(),
            help,
        );
    }
    // Until the program exits, the call of such a dispatch may be about to return.
    let is_settled = state.is_exiting() && state.source != Source::Attached && contract.looks_at_launches();
    if let Some((dispatch, kernel)) =
        state.launches.unclaimed().filter(|(first, _)| is_settled && first.id <= state.last_due())
    {
        let help = "the kernel was also launched in a way that the guard does not know, such as through HSA";
        doubt("launches", format!("no HIP call accounts for {}", state.describe(dispatch, kernel)), help);
    }
}
