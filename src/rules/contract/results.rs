//! Kernel times and counters, which are judged under the entries that were open at the launch.
//!
//! A dispatch can complete before it is paired with its launch, so whichever comes first waits here for the other.

use rustc_hash::FxHashMap;

use super::entry_info::EntryInfo;
use super::plan::{PlanId, Plans};
use super::violation::{Launched, Violations};
use crate::config::Contract;
use crate::event::{Counting, Dispatch, DispatchId, Nanos, Span};
use crate::rules::Findings;
use crate::state::{Enqueue, KernelLaunch, Record, State};

/// Past this many that the state no longer follows, those of lost records and calls are forgotten.
const MAX_STALE: usize = 1 << 15;

struct Pending {
    dispatch: Dispatch,
    launch: Option<(KernelLaunch, Vec<EntryInfo>)>,
    /// What has come and has not been judged.
    time: Option<Nanos>,
    values: Vec<(String, f64)>,
    is_complete: bool,
    awaits_record: bool,
}

#[derive(Default)]
pub struct Results {
    are_wanted: bool,
    pending: FxHashMap<DispatchId, Pending>,
    /// By the serial of a launch whose dispatch has not shown.
    undispatched: FxHashMap<u64, Vec<EntryInfo>>,
}

impl Results {
    pub fn note_contracts(&mut self, contracts: &[std::sync::Arc<Contract>]) {
        self.are_wanted |= contracts.iter().any(|contract| contract.needs_completions());
    }

    #[inline]
    pub fn are_wanted(&self) -> bool {
        self.are_wanted
    }

    /// Whether a kernel that was launched under this plan has yet to complete.
    pub fn has_running(&self, plan: PlanId) -> bool {
        let running = self.pending.values().filter(|pending| !pending.is_complete);
        let infos =
            running.filter_map(|pending| Some(&pending.launch.as_ref()?.1)).chain(self.undispatched.values());
        infos.flatten().any(|info| info.plan == plan)
    }

    pub fn enqueued(&mut self, &Enqueue { dispatch, counting, .. }: &Enqueue<'_>, state: &State) {
        if self.pending.len() > state.in_flight.len() + 2 * MAX_STALE {
            let is_recent = |id: DispatchId| dispatch.id.0.saturating_sub(id.0) < MAX_STALE as u64;
            self.pending.retain(|&id, pending| !pending.is_complete || is_recent(id));
        }
        let (awaits_record, values) = (counting == Counting::Due, Vec::new());
        let pending = Pending {
            dispatch: *dispatch,
            launch: None,
            time: None,
            values,
            is_complete: false,
            awaits_record,
        };
        self.pending.insert(dispatch.id, pending);
    }

    pub fn launched(
        &mut self,
        launch: &KernelLaunch,
        dispatch: Option<&Dispatch>,
        infos: Vec<EntryInfo>,
        plans: &mut Plans,
        state: &State,
        findings: &mut Findings,
    ) {
        match dispatch {
            Some(dispatch) if self.are_wanted => {
                self.update(dispatch.id, plans, state, findings, |pending| {
                    pending.launch = Some((launch.clone(), infos))
                });
            }
            None if !infos.is_empty()
                && state.expects_dispatches()
                && self.undispatched.len() < 4 * MAX_STALE =>
            {
                self.undispatched.insert(launch.serial, infos);
            }
            _ => {}
        }
    }

    pub fn dispatched(
        &mut self,
        launch: &KernelLaunch,
        dispatch: &Dispatch,
        plans: &mut Plans,
        state: &State,
        findings: &mut Findings,
    ) {
        let infos = self.undispatched.remove(&launch.serial).unwrap_or_default();
        self.launched(launch, Some(dispatch), infos, plans, state, findings);
    }

    pub fn completed(
        &mut self,
        id: DispatchId,
        span: Span,
        plans: &mut Plans,
        state: &State,
        findings: &mut Findings,
    ) {
        self.update(id, plans, state, findings, |pending| {
            (pending.time, pending.is_complete) = (Some(span.end.saturating_sub(span.start)), true);
        });
    }

    pub fn counted(
        &mut self,
        record: &Record<'_>,
        plans: &mut Plans,
        state: &State,
        findings: &mut Findings,
    ) {
        let valid = record.values.iter().filter(|value| value.invalid.is_none() && !record.is_duplicate);
        let named = valid.filter_map(|value| {
            Some((state.counters.name(record.dispatch.agent, value.counter)?.to_owned(), value.sum))
        });
        self.update(record.dispatch.id, plans, state, findings, |pending| {
            pending.values.extend(named);
            pending.awaits_record = false;
        });
    }

    /// Judges what is known after a change, and forgets a dispatch from which nothing more is wanted.
    fn update(
        &mut self,
        id: DispatchId,
        plans: &mut Plans,
        state: &State,
        findings: &mut Findings,
        change: impl FnOnce(&mut Pending),
    ) {
        let Some(pending) = self.pending.get_mut(&id) else { return };
        change(pending);
        let Some((launch, infos)) = &pending.launch else { return };
        let (launched, time) = (Launched::new(launch, Some(&pending.dispatch)), pending.time.take());
        for info in infos {
            // A scope's plan is gone once its verdict is taken.
            let Some(plan) = plans.get_mut(info.plan) else { continue };
            if let Some(time) = time.filter(|&time| time > plan.max_kernel_time) {
                Violations::new(plan, info, state, findings).kernel_time(&launched, time);
            }
            for (counter, value) in &pending.values {
                Violations::new(plan, info, state, findings).counter(&launched, counter, *value);
            }
        }
        pending.values.clear();
        if infos.is_empty() || (pending.is_complete && !pending.awaits_record) {
            self.pending.remove(&id);
        }
    }
}
