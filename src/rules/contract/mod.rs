//! `contract-*`: follows each open region that has contracts, and counts what happens in it.
//!
//! The contracts on one region are merged into a [`Plan`] that knows their strictest limits, so an event costs
//! the same however many there are. Only an event past those limits is shown to each contract.

mod baseline;
mod declarations;
mod entry_info;
mod leftovers;
mod open_entries;
mod plan;
mod results;
mod scope;
mod totals;
mod uncovered;
mod usage;
mod violation;
mod warmup;

use std::sync::Arc;

use baseline::Baselines;
pub use declarations::*;
use open_entries::OpenEntries;
use plan::{Plan, PlanId, Plans};
use results::Results;
use rustc_hash::FxHashMap;
pub use scope::ScopeId;
use totals::Portion;

use super::{Check, Findings, Moment};
use crate::config::{Contract, Rules};
use crate::event::{Event, Evidence, FunctionId, Source};
use crate::report::{Baseline, Rule, RuleId};
use crate::state::{
    Act, Call, Completion, Enqueue, Entry, Left, Pairing, PythonCall, Record, RegionIndex, State, names_of,
};

/// What contracts are matched against.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Matched {
    Range(RegionIndex),
    Function(FunctionId),
}

#[derive(Default)]
pub struct Contracts {
    all: Vec<Arc<Contract>>,
    plans: Plans,
    /// Region plans, by the places of their contracts in `all`.
    by_members: FxHashMap<Vec<usize>, PlanId>,
    by_region: FxHashMap<Matched, Arc<[PlanId]>>,
    entries: OpenEntries,
    results: Results,
    baselines: Baselines,
    scopes: Vec<scope::Scope>,
}

impl Check for Contracts {
    fn examined(&self, rule: RuleId, state: &State) -> Option<u64> {
        let has_kernels = state.shows(Evidence::Dispatches) || state.shows(Evidence::Calls);
        let has_effects = state.shows(Evidence::Effects) || state.shows(Evidence::CodeLoads);
        type HasClause = fn(&Contract) -> bool;
        let clauses: [(Rule, bool, HasClause); 6] = [
            (CONTRACT_LAUNCHES, has_kernels || state.shows(Evidence::LaunchCalls), Contract::counts_launches),
            (CONTRACT_KERNEL, has_kernels, Contract::judges_each_kernel),
            (CONTRACT_FORBIDDEN, has_effects, |contract| !contract.budgets.is_empty()),
            (CONTRACT_CALLS, state.shows(Evidence::Functions), |contract| !contract.calls.is_empty()),
            (CONTRACT_LEAK, state.shows(Evidence::Calls), |contract| contract.no_leaks),
            (CONTRACT_BASELINE, has_kernels, |contract| contract.baseline),
        ];
        match clauses.into_iter().find(|(own, ..)| rule == *own) {
            Some((_, is_shown, has_clause)) => {
                is_shown.then(|| self.judged(state.work_of_program() > 0, state, has_clause))
            }
            None => Some(self.all.len() as u64),
        }
    }

    fn configure(&mut self, rules: &Rules) {
        let first = self.all.len();
        self.baselines.add_rules(rules);
        self.all.extend(rules.all_contracts().map(Arc::new));
        self.by_region.clear();
        self.results.note_contracts(&self.all[first..]);
        let process_wide = (first..self.all.len()).filter(|&index| self.all[index].region.is_none());
        for &plan in self.plans_of(process_wide.collect()).iter() {
            self.entries.open_process(plan, &self.plans);
        }
    }

    #[inline]
    fn on_region_entered(&mut self, entry: &Entry, state: &State, findings: &mut Findings) {
        if !self.all.is_empty() {
            let plans = self.plans_for(entry, state);
            self.entries.open_region(entry, &plans, &mut self.plans, state, findings);
        }
    }

    #[inline]
    fn on_region_left(&mut self, left: &Left, state: &State, findings: &mut Findings) {
        match left {
            Left::Closed(entry) | Left::Unclosed(entry) => {
                self.entries.close(entry.id, &mut self.plans, &mut self.baselines, state, findings);
            }
            Left::Abandoned(entry) => self.entries.give_up(entry.id, findings),
            Left::NeverOpened(..) => {}
        }
    }

    #[inline]
    fn on_launch(&mut self, pairing: &Pairing<'_>, state: &State, findings: &mut Findings) {
        match *pairing {
            _ if self.entries.is_empty() && !self.results.are_wanted() => {}
            Pairing::Launch(launch, dispatch) => {
                let infos = self.entries.count_launch(launch, dispatch, &mut self.plans, state, findings);
                self.results.launched(launch, dispatch, infos, &mut self.plans, state, findings);
            }
            Pairing::Late(launch, dispatch) => {
                self.results.dispatched(launch, dispatch, &mut self.plans, state, findings)
            }
            Pairing::Unknown(thread) => self.entries.doubt_launches(thread, &mut self.plans, state, findings),
        }
    }

    #[inline]
    fn on_act(&mut self, act: &Act<'_>, state: &State, findings: &mut Findings) {
        self.entries.count_act(act, &mut self.plans, state, findings);
    }

    #[cold]
    fn on_failure(&mut self, call: &Call<'_>, state: &State, _: &mut Findings) {
        self.fail_scopes(call, state);
    }

    #[inline]
    fn after_call(&mut self, _: &Call<'_>, state: &State, _: &mut Findings) {
        self.entries.things_made = state.holdings.made;
    }

    #[inline]
    fn on_python_call(&mut self, call: &PythonCall, state: &State) {
        if !self.entries.is_empty() {
            self.entries.count_python_call(call, &mut self.plans, state);
        }
    }

    #[inline]
    fn on_enqueue(&mut self, enqueue: &Enqueue<'_>, state: &State, _: &mut Findings) {
        if self.results.are_wanted() && !enqueue.is_duplicate {
            self.results.enqueued(enqueue, state);
        }
    }

    #[inline]
    fn on_completion(&mut self, completion: &Completion<'_>, state: &State, findings: &mut Findings) {
        if let (true, Completion::InFlight { flight, span, .. }) = (self.results.are_wanted(), completion) {
            self.results.completed(flight.dispatch.id, *span, &mut self.plans, state, findings);
        }
    }

    fn on_record(&mut self, record: &Record<'_>, state: &State, findings: &mut Findings) {
        self.results.counted(record, &mut self.plans, state, findings);
    }

    fn on_event(&mut self, event: &Event, _: &State, _: &mut Findings) {
        match *event {
            Event::Gate(window) => self.entries.gate_turned(window, &mut self.plans),
            Event::Dropped(_) => {
                self.entries.abandon_regions(self.all.iter().flat_map(|contract| contract.allow).collect());
                self.plans.values_mut().for_each(Plan::events_dropped);
            }
            _ => {}
        }
    }

    fn conclude(&self, moment: Moment, state: &State, findings: &mut Findings) {
        if moment != Moment::Checkpoint {
            self.judge_abandoned_scopes(findings);
        }
        if let Moment::End(_) = moment {
            self.judge_use(state, findings);
            self.judge_whole(state, findings);
        } else {
            self.entries.judge_open(
                Portion::SoFar,
                &self.plans,
                &mut self.baselines.clone(),
                state,
                findings,
            );
        }
    }
}

impl Contracts {
    pub const RULES: &[Rule] = &[
        CONTRACT_LAUNCHES,
        CONTRACT_KERNEL,
        CONTRACT_FORBIDDEN,
        CONTRACT_CALLS,
        CONTRACT_LEAK,
        CONTRACT_BASELINE,
        CONTRACT_UNUSED,
        CONTRACT_UNEXAMINED,
    ];

    /// At a checkpoint.
    pub fn end_interval(&mut self, state: &State, findings: &mut Findings) {
        self.entries.end_interval(&self.plans, state, findings);
    }

    /// Judges the entries that are open at the end, the process's among them.
    fn judge_whole(&self, state: &State, findings: &mut Findings) -> Baselines {
        let mut baselines = self.baselines.clone();
        self.entries.judge_open(Portion::Whole, &self.plans, &mut baselines, state, findings);
        if state.source != Source::Attached {
            baselines.conclude(state, findings);
        }
        baselines
    }

    /// What `record_baseline` would write if the run ended now.
    pub fn recorded_baseline(&self, state: &State) -> Option<Baseline> {
        let is_recording = self.baselines.is_recording();
        is_recording.then(|| self.judge_whole(state, &mut Findings::default()).into_recorded()).flatten()
    }

    fn plans_for(&mut self, entry: &Entry, state: &State) -> Arc<[PlanId]> {
        let key = entry.function.map(Matched::Function).or(entry.region().map(Matched::Range));
        if let Some(plans) = key.and_then(|key| self.by_region.get(&key)) {
            return plans.clone();
        }
        let function = entry.function.and_then(|function| state.functions.get(function));
        let names = function.map_or([state.regions.name_of(entry).as_str(); 3], names_of);
        let names = &names[..if function.is_some() { 3 } else { 1 }];
        let matches = |contract: &Contract| {
            contract.region.as_ref().is_some_and(|region| names.iter().any(|name| region.matches(name)))
        };
        let plans = self.plans_of((0..self.all.len()).filter(|&index| matches(&self.all[index])).collect());
        self.by_region.extend(key.map(|key| (key, plans.clone())));
        plans
    }

    fn plans_of(&mut self, members: Vec<usize>) -> Arc<[PlanId]> {
        let groups = plan::group(members, |&index| &self.all[index]);
        let plan_of = |members: Vec<usize>| {
            *self.by_members.entry(members).or_insert_with_key(|members| {
                self.plans
                    .add(Plan::new(members.iter().map(|&index| self.all[index].clone()).collect(), None))
            })
        };
        groups.into_iter().map(plan_of).collect()
    }
}
