//! The contracts on one region, merged so that a legal event is cheap to count.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::entry_info::EntryInfo;
use super::violation::Launched;
use super::warmup::{self, Series};
use crate::config::{CallBound, Contract, Pattern};
use crate::event::{AgentId, Effect, Effects, FunctionId, HELPER_PREFIX, Name, Nanos};
use crate::rules::Findings;
use crate::sorted::sorted_by_key;
use crate::state::{Kernel, KernelIndex, PythonCall, State, names_of};

/// Region names for which a plan remembers a good entry.
const MAX_REMEMBERED: usize = 256;

/// What happened in one entry so far.
#[derive(Clone, Default, PartialEq)]
pub struct Tally {
    /// Without HIP's helpers, which are in `helpers`.
    pub launches: u64,
    pub helpers: u64,
    /// Something was launched that could not be counted here.
    pub may_lack_launches: bool,
    /// Another entry's dispatch may have been counted here.
    pub may_have_strays: bool,
    pub effects: [u64; Effect::ALL.len()],
    /// Those, and the ones that are in doubt.
    pub possible: [u64; Effect::ALL.len()],
    pub gpu: Option<AgentId>,
    /// Kept only for the plans that need them, as are `calls`.
    pub kernels: FxHashMap<KernelIndex, u64>,
    /// By function and depth.
    pub calls: FxHashMap<(FunctionId, u64), u64>,
}

impl Tally {
    pub fn clear(&mut self) {
        (self.launches, self.helpers, self.effects, self.possible, self.gpu) = Default::default();
        (self.may_lack_launches, self.may_have_strays) = (false, false);
        self.kernels.clear();
        self.calls.clear();
    }

    pub fn all_launches(&self) -> u64 {
        self.launches + self.helpers
    }

    pub fn launches_for(&self, contract: &Contract) -> u64 {
        if contract.helpers { self.all_launches() } else { self.launches }
    }
}

pub struct Plan {
    /// They all have the same `threads` and `when`, and count their warm-ups alike.
    pub contracts: Vec<Arc<Contract>>,
    /// A scope keeps its findings apart from the process's.
    pub own_findings: Option<Findings>,
    pub allow: Effects,
    pub budgets: [u64; Effect::ALL.len()],
    pub max_launches: u64,
    max_scratch_bytes: u64,
    pub max_kernel_time: Nanos,
    /// Whether a contract bounds time or counters, which come after the launch.
    pub needs_results: bool,
    pub forbids_leaks: bool,
    counts_kernels: bool,
    counts_calls: bool,
    has_baseline: bool,
    /// Whether some contract forbids the kernel.
    suspects: FxHashMap<KernelIndex, bool>,
    /// The names of each function that a `calls` clause means.
    pub functions: FxHashMap<FunctionId, Option<[String; 3]>>,
    /// The distinct warm-ups in rising order, and how many due entries were past none, one, two... of them.
    warmups: Vec<u64>,
    due_by_stage: Vec<u64>,
    entries: u64,
    series: Option<Series>,
    /// Steps mostly repeat, and one that equals the last good one needs no judging.
    /// Each has its stage of the warm-ups.
    last_good: FxHashMap<Option<Name>, (usize, Tally)>,
    /// The counter bounds that met a value, by contract and place in it.
    pub bounds_met: FxHashSet<(usize, usize)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PlanId(u64);

#[derive(Default)]
pub struct Plans {
    by_id: FxHashMap<PlanId, Plan>,
    added: u64,
}

impl Plans {
    pub fn add(&mut self, plan: Plan) -> PlanId {
        self.added += 1;
        self.by_id.insert(PlanId(self.added), plan);
        PlanId(self.added)
    }

    pub fn get_mut(&mut self, id: PlanId) -> Option<&mut Plan> {
        self.by_id.get_mut(&id)
    }

    /// Only a scope's plan is removed, after its entry has closed.
    pub fn remove(&mut self, id: PlanId) -> Option<Plan> {
        self.by_id.remove(&id)
    }

    pub fn values(&self) -> impl Iterator<Item = &Plan> {
        self.by_id.values()
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Plan> {
        self.by_id.values_mut()
    }
}

impl Index<PlanId> for Plans {
    type Output = Plan;

    fn index(&self, id: PlanId) -> &Plan {
        &self.by_id[&id]
    }
}

impl IndexMut<PlanId> for Plans {
    fn index_mut(&mut self, id: PlanId) -> &mut Plan {
        self.get_mut(id).expect("a plan outlives its open entries")
    }
}

/// Splits contracts into the groups that can share a plan.
pub fn group<'a, T>(items: Vec<T>, contract: impl Fn(&T) -> &'a Contract) -> Vec<Vec<T>> {
    let kind = |item: &T| {
        let contract = contract(item);
        (contract.threads, contract.names_threads, contract.when, warmup::shared_by(contract))
    };
    let mut groups: Vec<Vec<T>> = Vec::new();
    for item in items {
        match groups.iter_mut().find(|group| kind(&group[0]) == kind(&item)) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}

/// Whether a contract's pattern means this kernel. HIP's helpers are meant only by name, so that `"copy"`
/// does not catch `__amd_rocclr_copyBuffer`.
pub fn means(contract: &Contract, pattern: &Pattern, kernel: &Kernel) -> bool {
    let text = pattern.as_str();
    let names_helper = || text.contains("rocclr") || kernel.name.strip_prefix(HELPER_PREFIX) == Some(text);
    pattern.matches(&kernel.name) && (judges(contract, kernel) || names_helper())
}

/// Whether the clauses that name no kernel apply to this one.
pub fn judges(contract: &Contract, kernel: &Kernel) -> bool {
    contract.helpers || !kernel.is_helper
}

pub fn is_unlisted(contract: &Contract, kernel: &Kernel) -> bool {
    let is_absent = |only: &Vec<Pattern>| !only.iter().any(|pattern| pattern.matches(&kernel.name));
    judges(contract, kernel) && contract.only_kernels.as_ref().is_some_and(is_absent)
}

pub fn ban_on<'a>(contract: &'a Contract, kernel: &Kernel) -> Option<&'a Pattern> {
    contract.never_kernels.iter().find(|pattern| means(contract, pattern, kernel))
}

/// A kernel that was loaded between two attaches has no name.
pub fn may_be_banned(contract: &Contract, index: KernelIndex) -> bool {
    index == KernelIndex::UNKNOWN && !contract.never_kernels.is_empty()
}

pub fn max_kernel_time(contract: &Contract) -> Option<Nanos> {
    contract.max_kernel_time.map(|time| time.as_nanos().try_into().unwrap_or(Nanos::MAX))
}

impl Plan {
    pub fn new(contracts: Vec<Arc<Contract>>, own_findings: Option<Findings>) -> Self {
        let all = || contracts.iter().map(Arc::as_ref);
        let least =
            |limit: &dyn Fn(&Contract) -> Option<u64>| all().filter_map(limit).min().unwrap_or(u64::MAX);
        let mut warmups = sorted_by_key(all().map(|contract| contract.warmup), |&warmup| warmup);
        warmups.dedup();
        Self {
            own_findings,
            allow: all().flat_map(|contract| contract.allow).collect(),
            budgets: Effect::ALL.map(|effect| least(&|contract| contract.budgets.get(&effect).copied())),
            max_launches: least(&|contract| contract.total_launches.max),
            max_scratch_bytes: least(&|contract| contract.max_scratch_bytes),
            max_kernel_time: least(&max_kernel_time),
            needs_results: all().any(Contract::needs_completions),
            forbids_leaks: all().any(|contract| contract.no_leaks),
            counts_kernels: all().any(|contract| contract.baseline || !contract.launches.is_empty()),
            counts_calls: all().any(|contract| !contract.calls.is_empty()),
            has_baseline: all().any(|contract| contract.baseline),
            suspects: FxHashMap::default(),
            functions: FxHashMap::default(),
            due_by_stage: vec![0; warmups.len() + 1],
            warmups,
            entries: 0,
            series: warmup::shared_by(&contracts[0]).map(|_| Series::default()),
            last_good: FxHashMap::default(),
            bounds_met: FxHashSet::default(),
            contracts,
        }
    }

    fn stage(&self, turn: u64) -> usize {
        self.warmups.partition_point(|&warmup| warmup < turn)
    }

    /// Counts an entry of a name, and gives its turn: its place among the entries that share a warm-up.
    pub fn entered(&mut self, name: &Name, entry: u64) -> u64 {
        self.entries += 1;
        self.series.as_mut().map_or(entry, |series| series.next_turn(name.as_str()))
    }

    pub fn fell_due(&mut self, turn: u64) {
        let stage = self.stage(turn);
        self.due_by_stage[stage] += 1;
    }

    /// All entries, and those that a contract judges.
    pub fn entries(&self, contract: &Contract) -> (u64, u64) {
        let armed_from = self.stage(contract.warmup) + 1;
        (self.entries, self.due_by_stage.iter().skip(armed_from).sum())
    }

    /// Whether a function that the bound means was called in any entry.
    pub fn has_met(&self, bound: &CallBound) -> bool {
        self.functions.values().flatten().flatten().any(|name| bound.function.matches(name))
    }

    pub fn events_dropped(&mut self) {
        if let Some(findings) = &mut self.own_findings {
            findings.events_dropped(1);
        }
    }

    /// True if the launch may break a contract.
    pub fn count_launch(&mut self, launched: &Launched<'_>, tally: &mut Tally, state: &State) -> bool {
        let index = launched.kernel;
        let kernel = &state.kernels[index];
        *(if kernel.is_helper { &mut tally.helpers } else { &mut tally.launches }) += 1;
        tally.gpu = launched.dispatch.map(|dispatch| dispatch.agent).or(tally.gpu);
        if self.counts_kernels {
            *tally.kernels.entry(index).or_default() += 1;
        }
        let is_suspect = *self.suspects.entry(index).or_insert_with(|| {
            self.contracts.iter().any(|contract| {
                is_unlisted(contract, kernel)
                    || ban_on(contract, kernel).is_some()
                    || may_be_banned(contract, index)
            })
        });
        is_suspect
            || tally.all_launches() > self.max_launches
            || launched.scratch_bytes(state) > self.max_scratch_bytes
            || (self.max_scratch_bytes < u64::MAX && launched.is_scratch_in_doubt(state))
    }

    pub fn count_call(&mut self, call: &PythonCall, tally: &mut Tally, state: &State) {
        let (id, depth) = (call.function, call.depth as u64);
        let Some(function) = state.functions.get(id).filter(|_| self.counts_calls) else { return };
        let names = self.functions.entry(id).or_insert_with(|| {
            let names = names_of(function);
            let mut bounds = self.contracts.iter().flat_map(|contract| &contract.calls);
            bounds
                .any(|bound| names.iter().any(|name| bound.function.matches(name)))
                .then(|| names.map(str::to_owned))
        });
        if names.is_some() {
            *tally.calls.entry((id, depth)).or_default() += 1;
        }
    }

    /// Only a baseline tells one region name from another.
    fn key<'a>(&self, info: &'a EntryInfo) -> &'a Option<Name> {
        if self.has_baseline { &info.region } else { &None }
    }

    /// Whether the entry is warm-up, or equals the last good one.
    pub fn is_known_good(&self, info: &EntryInfo, tally: &Tally) -> bool {
        let stage = self.stage(info.turn);
        stage == 0
            || self.last_good.get(self.key(info)).is_some_and(|(at, good)| *at == stage && good == tally)
    }

    pub fn remember_good(&mut self, info: &EntryInfo, tally: &Tally) {
        if self.last_good.len() >= MAX_REMEMBERED {
            self.last_good.clear();
        }
        self.last_good.insert(self.key(info).clone(), (self.stage(info.turn), tally.clone()));
    }
}
