//! Verdicts on part of a run: the stretch since the last checkpoint, or a scope.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use super::{Checker, Observers};
use crate::config::Contract;
use crate::event::ThreadId;
use crate::report::account::Account;
use crate::report::{Finding, Outcome, Severity};
use crate::rules::{self, Counts, Moment, ScopeId};
use crate::state::EntryId;

/// The dispatches enqueued up to some moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark(u64);

/// The last dispatch, the amount of work and the count of each finding at the last checkpoint.
#[derive(Default)]
pub struct Checkpoints {
    last_dispatch: u64,
    work: u64,
    counts: Counts,
    /// The counts when a test runner last asked for errors, which leaves the stretch alone.
    at_last_test: Counts,
    /// The scopes that have no clause: their names while they are open, and then their accounts.
    accounted: FxHashMap<EntryId, Account>,
}

impl Checker {
    pub fn mark(&self) -> Mark {
        Mark(self.state.ids.last().unwrap_or(0))
    }

    fn stretch(&self, mark: Mark) -> RangeInclusive<u64> {
        self.checkpoints.last_dispatch.saturating_add(1)..=mark.0
    }

    /// Whether all that was enqueued between the last checkpoint and `mark` has completed and been counted.
    pub fn has_settled(&self, mark: Mark) -> bool {
        let (state, stretch) = (&self.state, self.stretch(mark));
        let mut open = state.in_flight.iter().chain(state.counters.awaited());
        !open.any(|flight| stretch.contains(&flight.dispatch.id.0))
            && state.contiguous_ids(&stretch).is_none_or(|ids| state.ids.holes(ids).next().is_none())
    }

    /// Ends a stretch at `mark`. Work that has not settled may only be slow, so it is inconclusive here; the
    /// final report fails it if it never does.
    pub fn checkpoint(&mut self, mark: Mark) -> Outcome {
        let (state, stretch) = (&self.state, self.stretch(mark));
        let Observers { checks, findings: so_far, .. } = &mut self.observers;
        checks.error_left_set.check.end_interval(state, so_far);
        checks.contract.check.end_interval(state, so_far);
        let (mut lasting, mut pending) = (so_far.for_conclusions(), so_far.with_same_rules());
        for check in checks.active() {
            check.conclude(Moment::Checkpoint, state, &mut lasting);
            check.unsettled(&stretch, state, &mut pending);
        }
        let mut findings = lasting.since(&mut self.checkpoints.counts);
        findings.extend(pending.iter().cloned());

        let work = state.work_of_program();
        let is_idle = std::mem::replace(&mut self.checkpoints.work, work) == work;
        if is_idle && findings.iter().all(|finding| finding.severity < Severity::Inconclusive) {
            findings.push(Finding::new(rules::NO_GPU_WORK, "no GPU work was seen since the last checkpoint"));
        }
        self.checkpoints.last_dispatch = self.checkpoints.last_dispatch.max(mark.0);
        so_far.start_stretch();
        findings.into()
    }

    /// The errors that were found in tests since the last call.
    pub fn take_test_errors(&mut self) -> Vec<Finding> {
        let mut findings = self.observers.findings.since(&mut self.checkpoints.at_last_test);
        findings.retain(|finding| finding.severity == Severity::Error && finding.place.test.is_some());
        findings
    }

    /// Opens a region on `thread` that has contracts of its own, and keeps their findings apart.
    pub fn open_scope(&mut self, thread: ThreadId, name: &str, contracts: Vec<Contract>) -> ScopeId {
        let (Observers { checks, findings, accounts }, entry) =
            (&mut self.observers, self.state.regions.next_id());
        if contracts.iter().all(Contract::is_blank) {
            accounts.open_scope(thread, entry);
            self.checkpoints
                .accounted
                .insert(entry, Account { region: Some(name.to_owned()), ..Account::default() });
        }
        checks.error_left_set.check.open_scope(ScopeId(entry), thread);
        checks.contract.check.open_scope(entry, thread, name, contracts, findings)
    }

    /// Closes a scope to further work. Its dispatches can still be timed and counted until it is taken.
    pub fn end_scope(&mut self, scope: ScopeId) {
        if let Some(named) = self.checkpoints.accounted.get_mut(&scope.0)
            && let Some(account) = self.observers.accounts.close_scope(scope.0, &self.state)
        {
            *named = Account { region: named.region.take(), ..account };
        }
        let Observers { checks, findings, .. } = &mut self.observers;
        checks.error_left_set.check.end_scope(scope, &self.state, findings);
        checks.contract.check.end_scope(scope, &self.state, findings);
    }

    /// Gives a scope's verdict and forgets it. With `keep`, its findings also go in the process's report.
    pub fn take_scope(&mut self, scope: ScopeId, keep: bool) -> Outcome {
        self.end_scope(scope);
        let Observers { checks, findings, .. } = &mut self.observers;
        let (mut own, of_process) = checks.contract.check.take_scope(scope, &self.state, findings);
        if keep {
            own.iter().cloned().for_each(|finding| findings.add(finding));
        }
        own.extend(of_process);
        Outcome { account: self.checkpoints.accounted.remove(&scope.0), ..own.into() }
    }
}
