//! Work that an entry did not cover: it ran on another thread, which was in no region of its own.
//!
//! That thread may well work for the entry. So if the work would break a contract that does not name its `threads`,
//! the entry is not examined.

use rustc_hash::FxHashMap;

use super::plan::{self, Plan, Tally};
use crate::config::{Bounds, Contract};
use crate::event::{Effect, StackId, ThreadId};
use crate::sorted::sorted_by_key;
use crate::state::{Act, KernelIndex, KernelLaunch, Site, State};

/// How often something happened, and where it first did.
#[derive(Clone)]
pub struct Seen {
    count: u64,
    pub thread: ThreadId,
    /// It may have ended by the time of the finding.
    pub thread_name: String,
    pub stack: StackId,
}

impl Seen {
    fn new(thread: ThreadId, stack: StackId, state: &State) -> Self {
        Self { count: 0, thread, thread_name: state.threads.describe(thread), stack }
    }
}

#[derive(Default)]
pub struct Uncovered {
    effects: [Option<Seen>; Effect::ALL.len()],
    kernels: FxHashMap<KernelIndex, Seen>,
    /// Kept only for a scope, which a failed launch fails.
    failed_launch: Option<Seen>,
}

impl Uncovered {
    pub fn count_launch(&mut self, launch: &KernelLaunch, plan: &Plan, state: &State) {
        if plan.contracts.iter().any(|contract| contract.looks_at_launches()) {
            let stack = launch.site.map(|site| site.stack).unwrap_or_default();
            self.kernels
                .entry(launch.kernel)
                .or_insert_with(|| Seen::new(launch.thread, stack, state))
                .count += 1;
        }
    }

    pub fn note_failed_launch(&mut self, site: Site, state: &State) {
        self.failed_launch.get_or_insert_with(|| Seen::new(site.thread, site.stack, state));
    }

    pub fn count_act(&mut self, act: &Act<'_>, plan: &Plan, state: &State) {
        for effect in act.effects.iter().filter(|&effect| plan.budgets[effect as usize] < u64::MAX) {
            self.effects[effect as usize]
                .get_or_insert_with(|| Seen::new(act.thread, act.stack, state))
                .count += 1;
        }
    }

    /// Work that could change the contract's verdict if it were added to `own`, and what it was.
    pub fn decisive_work(&self, contract: &Contract, own: &Tally, state: &State) -> Option<(&Seen, String)> {
        let over_budget = contract.budgets.iter().find_map(|(&effect, &budget)| {
            let seen = self.effects[effect as usize].as_ref()?;
            (own.effects[effect as usize] + seen.count > budget)
                .then(|| (seen, format!("a {}", effect.name())))
        });
        let kernels = sorted_by_key(&self.kernels, |&(&index, _)| index);
        let exceeds = |bounds: Bounds<u64>, own: u64, is_meant: &dyn Fn(KernelIndex) -> bool| {
            let meant = || kernels.iter().copied().filter(|(index, _)| is_meant(**index));
            let count = own + meant().map(|(_, seen)| seen.count).sum::<u64>();
            let is_missed = bounds.min.is_some_and(|min| own < min && min <= count);
            meant().next().filter(|_| is_missed || bounds.max.is_some_and(|max| count > max))
        };
        let is_judged = |index| plan::judges(contract, &state.kernels[index]);
        let too_many =
            exceeds(contract.total_launches, own.launches_for(contract), &is_judged).or_else(|| {
                contract.launches.iter().find_map(|(pattern, bounds)| {
                    let is_meant = |index| plan::means(contract, pattern, &state.kernels[index]);
                    let own = own
                        .kernels
                        .iter()
                        .filter(|(index, _)| is_meant(**index))
                        .map(|(_, count)| count)
                        .sum();
                    exceeds(*bounds, own, &is_meant)
                })
            });
        let is_unwanted = |index: KernelIndex| {
            let kernel = &state.kernels[index];
            let has_much_scratch = contract
                .max_scratch_bytes
                .is_some_and(|max| kernel.scratch_bytes.is_some_and(|bytes| u64::from(bytes) > max));
            plan::is_unlisted(contract, kernel)
                || plan::ban_on(contract, kernel).is_some()
                || (is_judged(index)
                    && (contract.baseline || has_much_scratch || contract.needs_completions()))
        };
        let launch = too_many.or_else(|| kernels.iter().copied().find(|(index, _)| is_unwanted(**index)));
        over_budget
            .or(launch.map(|(&index, seen)| (seen, format!("a launch of {}", state.kernels[index].name))))
            .or_else(|| Some((self.failed_launch.as_ref()?, "a failed launch".to_owned())))
    }
}
