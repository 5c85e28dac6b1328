//! Scopes: contracts around one block of code, whose verdict goes back to that code.

use std::sync::Arc;

use super::plan::{self, Plan};
use super::{Contracts, Court, Opening, PlanId, Serial, usage};
use crate::check::findings::Findings;
use crate::check::ledger::Ledger;
use crate::config::Contract;
use crate::event::{Name, ThreadId};
use crate::report::Finding;
use crate::rules;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScopeId {
    /// Its plans are numbered just below this.
    serial: Serial,
    plans: u64,
}

impl Contracts {
    pub fn open_scope(
        &mut self,
        thread: ThreadId,
        name: &str,
        contracts: Vec<Contract>,
        findings: Findings,
    ) -> ScopeId {
        // A scope is its own region and is entered once, so a warm-up would leave nothing to judge.
        let contracts: Vec<_> = contracts
            .into_iter()
            .map(|contract| Arc::new(Contract { region: None, warmup: 0, ..contract }))
            .collect();
        let groups = plan::group(contracts.iter().collect(), |contract| contract);
        let plans = groups
            .into_iter()
            .map(|group| Plan::new(group.into_iter().cloned().collect(), Some(findings.clone())));
        let plans: Vec<_> = plans.map(|plan| self.add_plan(plan)).collect();
        let serial = self.follow(&Opening { thread, name: &Name::new(name), entry: 1 }, &plans, None);
        ScopeId { serial, plans: plans.len() as u64 }
    }

    pub fn end_scope(&mut self, scope: ScopeId, court: &mut Court<'_>) {
        self.close(scope.serial, court);
    }

    /// Adds the findings of scopes whose verdict nobody took, so that they are not lost.
    pub fn judge_abandoned_scopes(&self, findings: &mut Findings) {
        for finding in
            self.plans.values().filter_map(|plan| plan.own_findings.as_ref()).flat_map(Findings::iter)
        {
            findings.add(finding.clone());
        }
    }

    pub fn take_scope(&mut self, scope: ScopeId, ledger: &Ledger, process: &mut Findings) -> Vec<Finding> {
        let ids = (scope.serial.0 - scope.plans..scope.serial.0).map(PlanId);
        let plans: Vec<_> = ids.filter_map(|id| Some((id, self.plans.remove(&id)?))).collect();
        if plans.is_empty() {
            return vec![Finding::new(
                rules::CONTRACT_UNUSED,
                "the scope has no contract, or its verdict was taken before",
            )];
        }
        let mut all = Vec::new();
        for (id, mut plan) in plans {
            let mut findings = plan.own_findings.take().unwrap_or_default();
            for (place, contract) in plan.contracts.iter().enumerate() {
                usage::unexamined(contract, &[(&plan, place)], ledger, &mut findings);
            }
            if ledger.in_flight.iter().any(|flight| flight.watches.iter().any(|watch| watch.plan == id)) {
                let message =
                    "kernels of the scope were still running, so their times and counters were not judged";
                findings.raise(rules::CONTRACT_UNEXAMINED, (), || {
                    Finding::new(rules::CONTRACT_UNEXAMINED, message)
                        .help("synchronise before the scope ends")
                });
            }
            process.add_hits(&findings);
            all.extend(findings.iter().cloned());
        }
        all
    }
}
