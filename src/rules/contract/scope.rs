//! Scopes: contracts around one block of code, whose verdict goes back to that code.

use std::sync::Arc;

use super::declarations::{CONTRACT_UNEXAMINED, CONTRACT_UNUSED};
use super::plan::{self, Plan, PlanId};
use super::{Contracts, usage};
use crate::config::Contract;
use crate::event::{Evidence, Name, ThreadId};
use crate::report::{Finding, Severity};
use crate::rules::{self, Counts, Failure, Findings};
use crate::state::{Call, EntryId, State};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScopeId(pub(crate) EntryId);

pub struct Scope {
    id: ScopeId,
    plans: Vec<PlanId>,
    /// The process's findings when it opened. None once it has ended.
    counts: Option<Counts>,
    /// What the rules on the program's own calls found while it was open.
    bugs: Vec<Finding>,
}

impl Contracts {
    pub fn open_scope(
        &mut self,
        entry: EntryId,
        thread: ThreadId,
        name: &str,
        contracts: Vec<Contract>,
        process: &Findings,
    ) -> ScopeId {
        // A scope is its own region and is entered once, so a warm-up would leave nothing to judge.
        let as_scope = |contract| Arc::new(Contract { region: None, warmup: 0, ..contract });
        let contracts: Vec<_> = contracts.into_iter().map(as_scope).collect();
        self.results.note_contracts(&contracts);
        let (name, mut plans) = (Name::new(name), Vec::new());
        for group in plan::group(contracts.iter().collect(), |contract| contract) {
            let plan = self
                .plans
                .add(Plan::new(group.into_iter().cloned().collect(), Some(process.with_same_rules())));
            self.entries.open_scope(entry, thread, &name, plan, &mut self.plans);
            plans.push(plan);
        }
        self.scopes.push(Scope {
            id: ScopeId(entry),
            plans,
            counts: Some(process.counts()),
            bugs: Vec::new(),
        });
        ScopeId(entry)
    }

    pub fn end_scope(&mut self, id: ScopeId, state: &State, process: &mut Findings) {
        self.entries.close(id.0, &mut self.plans, &mut self.baselines, state, process);
        if let Some(scope) = self.scopes.iter_mut().rfind(|scope| scope.id == id)
            && let Some(mut counts) = scope.counts.take()
        {
            let is_about_calls = |finding: &Finding| {
                rules::find(finding.rule).is_some_and(|rule| rule.needs.contains(&Evidence::Calls))
            };
            scope.bugs = process.since(&mut counts).into_iter().filter(is_about_calls).collect();
        }
    }

    /// A launch that HIP refused fails the scopes around it.
    pub(super) fn fail_scopes(&mut self, call: &Call<'_>, state: &State) {
        let Some(failure) = Failure::of(call, state) else { return };
        self.entries.doubt_scopes(call.site(), &self.plans, state);
        let covering: Vec<_> = self.entries.covering(call.hip.thread, state).collect();
        for plan in
            self.scopes.iter().filter_map(|scope| scope.plans.iter().find(|plan| covering.contains(plan)))
        {
            if let Some(findings) = &mut self.plans[*plan].own_findings {
                failure.raise(Severity::Error, state, findings);
            }
        }
    }

    /// Adds the findings of scopes whose verdict nobody took, so that they are not lost.
    pub(super) fn judge_abandoned_scopes(&self, findings: &mut Findings) {
        for own in self.plans.values().filter_map(|plan| plan.own_findings.as_ref()) {
            own.iter().for_each(|finding| findings.add(finding.clone()));
        }
    }

    /// The scope's own findings, and those that the process has too.
    pub fn take_scope(
        &mut self,
        id: ScopeId,
        state: &State,
        process: &mut Findings,
    ) -> (Vec<Finding>, Vec<Finding>) {
        let scope =
            self.scopes.iter().rposition(|scope| scope.id == id).map(|place| self.scopes.remove(place));
        let Some(Scope { plans, bugs, .. }) = scope.filter(|scope| !scope.plans.is_empty()) else {
            let message = "the scope has no contract, or its verdict was taken before";
            return (vec![Finding::new(CONTRACT_UNUSED, message)], Vec::new());
        };
        let mut all = Vec::new();
        for (id, mut plan) in plans.into_iter().filter_map(|id| Some((id, self.plans.remove(id)?))) {
            let mut findings = plan.own_findings.take().unwrap_or_default();
            for (place, contract) in plan.contracts.iter().enumerate() {
                usage::unexamined(contract, &[(&plan, place)], state, &mut findings);
            }
            if self.results.has_running(id) {
                let message =
                    "kernels of the scope were still running, so their times and counters were not judged";
                findings.raise(CONTRACT_UNEXAMINED, (), || {
                    Finding::new(CONTRACT_UNEXAMINED, message).help("synchronise before the scope ends")
                });
            }
            process.add_hits(&findings);
            all.extend(findings.iter().cloned());
        }
        (all, bugs)
    }
}
