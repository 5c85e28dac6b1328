//! `contract-*`: follows each open region that has contracts, and counts what happens in it.
//!
//! The contracts on one region are merged into a [`Plan`] that knows their strictest limits, so an event costs
//! the same however many there are. Only an event past those limits is shown to each contract.

mod baseline;
mod breach;
mod entry;
mod plan;
mod scope;
mod usage;
mod warmup;

use std::sync::Arc;

pub use entry::Extent;
use rustc_hash::FxHashMap;
pub use scope::ScopeId;

use super::findings::Findings;
use super::ledger::{Flight, KernelIndex, Ledger};
use super::sites::Sites;
use crate::config::{Contract, Rules, Threads};
use crate::event::{Dispatch, Effects, Function, FunctionId, Name, Span, ThreadId, Window};
use crate::report::Finding;
use crate::rules;
use baseline::Baselines;
use breach::Breach;
use plan::{Plan, Tally};

/// Entries that are followed at once. Only runaway recursion or ranges that never close reach it.
const MAX_FRAMES: usize = 4096;

/// What a contract needs to judge an event.
pub struct Court<'a> {
    pub ledger: &'a Ledger,
    pub findings: &'a mut Findings,
    pub sites: &'a mut Sites,
}

/// Something with an effect: a HIP call, or a code load and its URI.
pub struct Act<'a> {
    pub thread: ThreadId,
    pub call: Option<&'static str>,
    pub effects: Effects,
    pub detail: Option<&'a str>,
}

pub struct Opening<'a> {
    pub thread: ThreadId,
    pub name: &'a Name,
    pub entry: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PlanId(u64);

/// Tells one entry of a region from all others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Serial(u64);

/// One entry of a region under one plan. The whole process is an entry without a name.
#[derive(Clone)]
pub struct Watch {
    plan: PlanId,
    region: Option<Name>,
    entry: u64,
    /// Its place among the entries that share a warm-up.
    turn: u64,
}

struct Frame {
    watch: Watch,
    /// None for the whole process.
    serial: Option<Serial>,
    reach: Reach,
    tally: Tally,
    /// False while a region's entry has been wholly outside the state that `when` names. It is not judged then.
    is_due: bool,
}

impl Frame {
    fn fall_due(&mut self, plan: &mut Plan) {
        if !std::mem::replace(&mut self.is_due, true) {
            plan.fell_due(self.watch.turn);
        }
    }
}

/// The events that a frame sees.
#[derive(Clone, Copy)]
struct Reach {
    thread: ThreadId,
    threads: Threads,
    when: Option<Window>,
}

impl Reach {
    fn covers(self, thread: ThreadId, is_autograd: bool, window: Window) -> bool {
        let is_ours = match self.threads {
            Threads::Own => thread == self.thread,
            Threads::Autograd => thread == self.thread || is_autograd,
            Threads::All => true,
        };
        is_ours && self.is_during(window)
    }

    fn is_during(self, window: Window) -> bool {
        self.when.is_none_or(|when| when == window)
    }
}

#[derive(Default)]
pub struct Contracts {
    all: Vec<Arc<Contract>>,
    plans: FxHashMap<PlanId, Plan>,
    /// Region plans, by the places of their contracts in `all`.
    by_members: FxHashMap<Vec<usize>, PlanId>,
    /// Oldest first, so that an `allow` exempts from the frames before it.
    frames: Vec<Frame>,
    spare_tallies: Vec<Tally>,
    baselines: Baselines,
    /// After events were lost: the effects that a region which was not seen may allow.
    maybe_allowed: Effects,
    issued: u64,
}

impl Contracts {
    pub fn add_rules(&mut self, rules: &Rules) {
        let first = self.all.len();
        let implied = self.baselines.add_rules(rules);
        self.all.extend(rules.contracts.iter().cloned().chain(implied).map(Arc::new));
        let process_wide = (first..self.all.len()).filter(|&index| self.all[index].region.is_none());
        for plan in self.plans_of(process_wide.collect()).iter().copied() {
            let reach = Reach { threads: Threads::All, ..self.plans[&plan].reach(ThreadId::default()) };
            let watch = Watch { plan, region: None, entry: 1, turn: 1 };
            self.frames
                .insert(0, Frame { watch, serial: None, reach, tally: Tally::default(), is_due: true });
        }
    }

    /// The plans for a region that goes by any of these names.
    pub fn plans_for(&mut self, names: &[&str]) -> Arc<[PlanId]> {
        let matches = |contract: &Contract| {
            contract.region.as_ref().is_some_and(|region| names.iter().any(|name| region.matches(name)))
        };
        self.plans_of((0..self.all.len()).filter(|&index| matches(&self.all[index])).collect())
    }

    pub fn spells_out(&self, name: &str) -> bool {
        let mut regions = self.all.iter().filter_map(|contract| contract.region.as_ref());
        regions.any(|region| !region.is_regex() && region.matches(name))
    }

    fn plans_of(&mut self, members: Vec<usize>) -> Arc<[PlanId]> {
        let groups = plan::group(members, |&index| &self.all[index]);
        groups.into_iter().map(|group| self.plan_of(group)).collect()
    }

    fn plan_of(&mut self, members: Vec<usize>) -> PlanId {
        if let Some(&id) = self.by_members.get(&members) {
            return id;
        }
        let id =
            self.add_plan(Plan::new(members.iter().map(|&index| self.all[index].clone()).collect(), None));
        self.by_members.insert(members, id);
        id
    }

    fn add_plan(&mut self, plan: Plan) -> PlanId {
        self.issued += 1;
        self.plans.insert(PlanId(self.issued), plan);
        PlanId(self.issued)
    }

    /// Starts to follow an entry, if it has any plan.
    pub fn open(&mut self, opening: &Opening<'_>, plans: &[PlanId], court: &mut Court<'_>) -> Option<Serial> {
        if plans.is_empty() {
            return None;
        }
        if self.frames.len() >= MAX_FRAMES {
            too_many_open(court);
            return None;
        }
        Some(self.follow(opening, plans, Some(court.ledger.window)))
    }

    /// Without a `window`, the entry is judged whatever the state of profiling.
    fn follow(
        &mut self,
        &Opening { thread, name, entry }: &Opening<'_>,
        plans: &[PlanId],
        window: Option<Window>,
    ) -> Serial {
        self.issued += 1;
        let serial = Serial(self.issued);
        for &id in plans {
            let Some(plan) = self.plans.get_mut(&id) else { continue };
            let turn = plan.entered(name, entry);
            let mut frame = Frame {
                watch: Watch { plan: id, region: Some(name.clone()), entry, turn },
                serial: Some(serial),
                reach: plan.reach(thread),
                tally: self.spare_tallies.pop().unwrap_or_default(),
                is_due: false,
            };
            if window.is_none_or(|window| frame.reach.is_during(window)) {
                frame.fall_due(plan);
            }
            self.frames.push(frame);
        }
        serial
    }

    /// Profiling was paused or resumed.
    pub fn gated(&mut self, window: Window) {
        for frame in self.frames.iter_mut().filter(|frame| frame.reach.is_during(window)) {
            if let Some(plan) = self.plans.get_mut(&frame.watch.plan) {
                frame.fall_due(plan);
            }
        }
    }

    pub fn close(&mut self, serial: Serial, court: &mut Court<'_>) {
        while let Some(index) = self.frames.iter().rposition(|frame| frame.serial == Some(serial)) {
            let Frame { watch, mut tally, is_due, .. } = self.frames.remove(index);
            if let Some(plan) = self.plans.get_mut(&watch.plan).filter(|_| is_due) {
                plan.close(&watch, &tally, &mut self.baselines, court);
            }
            tally.clear();
            self.spare_tallies.push(tally);
        }
    }

    /// Stops following an entry whose end will not be seen.
    pub fn give_up(&mut self, serial: Option<Serial>, court: &mut Court<'_>) {
        if serial.is_some() {
            self.frames.retain(|frame| frame.serial != serial);
            too_many_open(court);
        }
    }

    pub fn abandon_regions(&mut self) {
        self.frames.retain(|frame| frame.serial.is_none());
        self.plans.values_mut().for_each(Plan::events_dropped);
        self.maybe_allowed = self.all.iter().flat_map(|contract| contract.allow.iter()).collect();
    }

    /// Counts a dispatch in each entry that covers it, and gives those that want its time or counters.
    pub fn dispatched(
        &mut self,
        dispatch: &Dispatch,
        kernel: KernelIndex,
        window: Window,
        is_autograd: bool,
        court: &mut Court<'_>,
    ) -> Vec<Watch> {
        let mut watches = Vec::new();
        for frame in
            self.frames.iter_mut().filter(|frame| frame.reach.covers(dispatch.thread, is_autograd, window))
        {
            let Some(plan) = self.plans.get_mut(&frame.watch.plan) else { continue };
            // A launch that races a pause has its own view of the state.
            frame.fall_due(plan);
            if plan.count_dispatch(dispatch, kernel, &mut frame.tally, court.ledger) {
                Breach::new(plan, &frame.watch, court).dispatch(dispatch, kernel, &frame.tally);
            }
            if plan.looks_after_launch {
                // A first push would make room for four, in each dispatch in flight.
                watches.reserve_exact(1);
                watches.push(frame.watch.clone());
            }
        }
        watches
    }

    /// Counts a launch call, where dispatches are not traced.
    pub fn launched_unseen(
        &mut self,
        thread: ThreadId,
        call: &'static str,
        is_autograd: bool,
        court: &mut Court<'_>,
    ) {
        let window = court.ledger.window;
        for frame in self.frames.iter_mut().filter(|frame| frame.reach.covers(thread, is_autograd, window)) {
            let Some(plan) = self.plans.get_mut(&frame.watch.plan) else { continue };
            frame.tally.launches += 1;
            if frame.tally.all_launches() > plan.max_launches {
                Breach::new(plan, &frame.watch, court).launch_call(thread, call, &frame.tally);
            }
        }
    }

    /// Notes a graph launch whose kernels cannot be counted, because dispatches are not traced.
    pub fn replayed_unseen(&mut self, thread: ThreadId, is_autograd: bool, court: &mut Court<'_>) {
        let window = court.ledger.window;
        for frame in self.frames.iter_mut().filter(|frame| frame.reach.covers(thread, is_autograd, window)) {
            let Some(plan) = self.plans.get_mut(&frame.watch.plan) else { continue };
            frame.tally.has_uncounted_launches = true;
            Breach::new(plan, &frame.watch, court).uncounted_graph(thread);
        }
    }

    /// Stops following the entries on this thread that judge dispatches: one has shown in the wrong call.
    pub fn displaced(&mut self, thread: ThreadId, court: &mut Court<'_>) {
        let (is_autograd, window) = (court.ledger.threads.is_autograd(thread), court.ledger.window);
        self.frames.retain(|frame| {
            let is_hit = frame.serial.is_some() && frame.reach.covers(thread, is_autograd, window);
            let plan = self.plans.get_mut(&frame.watch.plan).filter(|_| is_hit);
            !plan.is_some_and(|plan| Breach::new(plan, &frame.watch, court).displaced(thread))
        });
    }

    pub fn acted(&mut self, act: &Act<'_>, is_autograd: bool, court: &mut Court<'_>) {
        let window = court.ledger.window;
        let (mut effects, mut allowed, mut inner) =
            (act.effects.without(self.maybe_allowed), Effects::NONE, None);
        for frame in
            self.frames.iter_mut().rev().filter(|frame| frame.reach.covers(act.thread, is_autograd, window))
        {
            let Some(plan) = self.plans.get_mut(&frame.watch.plan) else { continue };
            // An `allow` holds for the regions around its own, not for that region's other contracts.
            if std::mem::replace(&mut inner, frame.serial) != frame.serial {
                effects = effects.without(allowed);
            }
            allowed = allowed.union(plan.allow);
            for effect in effects.iter() {
                let count = &mut frame.tally.effects[effect as usize];
                *count += 1;
                if *count > plan.budgets[effect as usize] {
                    Breach::new(plan, &frame.watch, court).effect(effect, *count, act);
                }
            }
        }
    }

    pub fn called(
        &mut self,
        thread: ThreadId,
        id: FunctionId,
        function: &Function,
        depth: u64,
        ledger: &Ledger,
    ) {
        if self.frames.is_empty() {
            return;
        }
        let is_autograd = ledger.threads.is_autograd(thread);
        for frame in
            self.frames.iter_mut().filter(|frame| frame.reach.covers(thread, is_autograd, ledger.window))
        {
            if let Some(plan) = self.plans.get_mut(&frame.watch.plan) {
                plan.count_call(id, function, depth, &mut frame.tally);
            }
        }
    }

    pub fn timed(&mut self, flight: &Flight, span: Span, court: &mut Court<'_>) {
        let time = span.end.saturating_sub(span.start);
        for watch in &flight.watches {
            if let Some(plan) = self.plans.get_mut(&watch.plan).filter(|plan| time > plan.max_kernel_time) {
                Breach::new(plan, watch, court).kernel_time(&flight.dispatch, flight.kernel, time);
            }
        }
    }

    pub fn counted<'a>(
        &mut self,
        dispatch: &Dispatch,
        record: (KernelIndex, &[Watch]),
        values: impl Iterator<Item = (&'a str, f64)>,
        court: &mut Court<'_>,
    ) {
        let (kernel, watches) = record;
        for (counter, value) in values {
            for watch in watches {
                if let Some(plan) = self.plans.get_mut(&watch.plan) {
                    Breach::new(plan, watch, court).counter(dispatch, kernel, counter, value);
                }
            }
        }
    }
}

fn too_many_open(court: &mut Court<'_>) {
    court.findings.raise(rules::CONTRACT_UNEXAMINED, "too many", || {
        Finding::new(
            rules::CONTRACT_UNEXAMINED,
            "too many regions are open at once, so some entries were not judged",
        )
        .help("look for a range that is opened and never closed")
    });
}
