//! The open entries that have contracts, and which of them each event counts in.

use super::baseline::Baselines;
use super::declarations::CONTRACT_UNEXAMINED;
use super::entry_info::EntryInfo;
use super::leftovers::{self, Maker};
use super::plan::{Plan, PlanId, Plans, Tally};
use super::totals::{EntryTotals, Portion};
use super::uncovered::Uncovered;
use super::violation::{Launched, Violations};
use crate::config::Threads;
use crate::event::{Dispatch, Effect, Effects, Evidence, Name, Source, ThreadId, Window};
use crate::report::Finding;
use crate::rules::Findings;
use crate::state::{Act, Entry, EntryId, Held, KernelLaunch, PythonCall, Site, State};

/// Entries that are followed at once. Only runaway recursion or ranges that never close reach it.
const MAX_OPEN: usize = 4096;

struct OpenEntry {
    info: EntryInfo,
    /// None for the whole process.
    entry: Option<EntryId>,
    filter: Filter,
    tally: Tally,
    uncovered: Option<Box<Uncovered>>,
    /// False while a region's entry has been wholly outside the state that `when` names. It is not judged then.
    is_due: bool,
    /// How many allocations and handles had been made when it began, or for the process, at the last checkpoint.
    things_before: u64,
}

impl OpenEntry {
    fn fall_due(&mut self, plan: &mut Plan) {
        if !std::mem::replace(&mut self.is_due, true) {
            plan.fell_due(self.info.turn);
        }
    }
}

/// The events that an entry covers.
#[derive(Clone, Copy)]
struct Filter {
    thread: ThreadId,
    threads: Threads,
    names_threads: bool,
    when: Option<Window>,
}

impl Filter {
    fn new(plan: &Plan, thread: ThreadId) -> Self {
        let first = &plan.contracts[0];
        Self { thread, threads: first.threads, names_threads: first.names_threads, when: first.when }
    }

    fn has_thread(self, thread: ThreadId, state: &State) -> bool {
        match self.threads {
            Threads::Own => thread == self.thread,
            Threads::Autograd => thread == self.thread || state.threads.is_autograd(thread),
            Threads::All => true,
        }
    }

    fn is_during(self, window: Window) -> bool {
        self.when.is_none_or(|when| when == window)
    }

    fn covers(self, thread: ThreadId, state: &State) -> bool {
        self.has_thread(thread, state) && self.is_during(state.window)
    }
}

#[derive(Default)]
pub struct OpenEntries {
    /// Oldest first, so that an `allow` exempts from the entries before it.
    open: Vec<OpenEntry>,
    spare_tallies: Vec<Tally>,
    /// After events were lost: the effects that a region which was not seen may allow.
    maybe_allowed: Effects,
    /// How many allocations and handles have been made.
    pub things_made: u64,
}

impl OpenEntries {
    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub fn open_process(&mut self, plan: PlanId, plans: &Plans) {
        let filter = Filter { threads: Threads::All, ..Filter::new(&plans[plan], ThreadId::default()) };
        let info = EntryInfo { plan, region: None, number: 1, turn: 1 };
        let (tally, things_before) = (Tally::default(), self.things_made);
        let open =
            OpenEntry { info, entry: None, filter, tally, uncovered: None, is_due: true, things_before };
        self.open.insert(0, open);
    }

    pub fn open_region(
        &mut self,
        entry: &Entry,
        ids: &[PlanId],
        plans: &mut Plans,
        state: &State,
        findings: &mut Findings,
    ) {
        if !ids.is_empty() && self.open.len() >= MAX_OPEN {
            return too_many_open(findings);
        }
        for &id in ids {
            let open =
                self.push(entry.id, entry.thread, (state.regions.name_of(entry), entry.number), id, plans);
            if open.filter.is_during(state.window) {
                open.fall_due(&mut plans[id]);
            }
        }
    }

    /// A scope is judged whatever the state of profiling.
    pub fn open_scope(
        &mut self,
        entry: EntryId,
        thread: ThreadId,
        name: &Name,
        id: PlanId,
        plans: &mut Plans,
    ) {
        self.push(entry, thread, (name, 1), id, plans).fall_due(&mut plans[id]);
    }

    fn push(
        &mut self,
        entry: EntryId,
        thread: ThreadId,
        (name, number): (&Name, u64),
        id: PlanId,
        plans: &mut Plans,
    ) -> &mut OpenEntry {
        let turn = plans[id].entered(name, number);
        self.open.push(OpenEntry {
            info: EntryInfo { plan: id, region: Some(name.clone()), number, turn },
            entry: Some(entry),
            filter: Filter::new(&plans[id], thread),
            tally: self.spare_tallies.pop().unwrap_or_default(),
            uncovered: None,
            is_due: false,
            things_before: self.things_made,
        });
        let last = self.open.len() - 1;
        &mut self.open[last]
    }

    pub fn gate_turned(&mut self, window: Window, plans: &mut Plans) {
        for open in self.open.iter_mut().filter(|open| open.filter.is_during(window)) {
            open.fall_due(&mut plans[open.info.plan]);
        }
    }

    #[inline]
    pub fn close(
        &mut self,
        entry: EntryId,
        plans: &mut Plans,
        baselines: &mut Baselines,
        state: &State,
        findings: &mut Findings,
    ) {
        while let Some(index) = self.open.iter().rposition(|open| open.entry == Some(entry)) {
            let open = self.open.remove(index);
            let plan = &mut plans[open.info.plan];
            if plan.forbids_leaks {
                let mut own_findings = plan.own_findings.take();
                self.judge_leftovers(&open, plan, state, own_findings.as_mut().unwrap_or(findings));
                plan.own_findings = own_findings;
            }
            let OpenEntry { info, mut tally, uncovered, is_due, .. } = open;
            if is_due && (uncovered.is_some() || !plan.is_known_good(&info, &tally)) {
                let mut own_findings = plan.own_findings.take();
                let totals = EntryTotals { plan, info: &info, tally: &tally, state, portion: Portion::Whole };
                if totals.judge(uncovered.as_deref(), baselines, own_findings.as_mut().unwrap_or(findings)) {
                    plan.remember_good(&info, &tally);
                }
                plan.own_findings = own_findings;
            }
            tally.clear();
            self.spare_tallies.push(tally);
        }
    }

    pub fn judge_open(
        &self,
        portion: Portion,
        plans: &Plans,
        baselines: &mut Baselines,
        state: &State,
        findings: &mut Findings,
    ) {
        for open in
            self.open.iter().filter(|open| open.is_due && plans[open.info.plan].own_findings.is_none())
        {
            // A region that outlives an attach goes on unseen.
            let goes_on = open.entry.is_some() && state.source == Source::Attached;
            let (plan, portion) = (&plans[open.info.plan], if goes_on { Portion::SoFar } else { portion });
            let totals = EntryTotals { plan, info: &open.info, tally: &open.tally, state, portion };
            totals.judge(open.uncovered.as_deref(), baselines, findings);
            if portion == Portion::Whole && state.source != Source::Attached {
                self.judge_leftovers(open, plan, state, findings);
            }
        }
    }

    /// A contract on the whole process holds each interval between checkpoints to `no_leaks`.
    pub fn end_interval(&mut self, plans: &Plans, state: &State, findings: &mut Findings) {
        for open in self.open.iter().filter(|open| open.entry.is_none()) {
            self.judge_leftovers(open, &plans[open.info.plan], state, findings);
        }
        for open in self.open.iter_mut().filter(|open| open.entry.is_none()) {
            open.things_before = self.things_made;
        }
    }

    fn judge_leftovers(&self, open: &OpenEntry, plan: &Plan, state: &State, findings: &mut Findings) {
        let filter = open.filter;
        let has_entry =
            |thread| self.open.iter().any(|other| other.entry.is_some() && other.filter.thread == thread);
        let maker = |held: &Held| match held.site.thread {
            _ if !filter.is_during(held.window) => None,
            thread if filter.has_thread(thread, state) => Some(Maker::Covered),
            thread => (!filter.names_threads && !held.is_from_region && !has_entry(thread))
                .then_some(Maker::InDoubt),
        };
        if plan.forbids_leaks {
            let left = state.holdings.after(open.things_before).filter_map(|held| Some((held, maker(held)?)));
            leftovers::judge(left, plan, &open.info, state, findings);
        }
    }

    /// Stops following an entry whose end will not be seen.
    pub fn give_up(&mut self, entry: EntryId, findings: &mut Findings) {
        if self.open.extract_if(.., |open| open.entry == Some(entry)).count() > 0 {
            too_many_open(findings);
        }
    }

    /// The end of any open region may be among lost events, and so may the start of one that allows something.
    pub fn abandon_regions(&mut self, maybe_allowed: Effects) {
        self.open.retain(|open| open.entry.is_none());
        self.maybe_allowed = maybe_allowed;
    }

    /// The plans of the entries that cover what a thread does now.
    pub fn covering(&self, thread: ThreadId, state: &State) -> impl Iterator<Item = PlanId> {
        self.open.iter().filter(move |open| open.filter.covers(thread, state)).map(|open| open.info.plan)
    }

    /// The entries that may be meant to cover a thread, and do not: it is in no region of its own.
    fn uncovered_by(
        &mut self,
        thread: ThreadId,
        state: &State,
    ) -> impl Iterator<Item = (&mut Uncovered, PlanId)> {
        let misses = move |filter: Filter| {
            !filter.names_threads && !filter.has_thread(thread, state) && filter.is_during(state.window)
        };
        let is_unassigned = self.open.iter().any(|open| misses(open.filter))
            && !self.open.iter().any(|open| open.entry.is_some() && open.filter.thread == thread)
            && !state.is_in_region(thread);
        let entries = self.open.iter_mut().filter(move |open| is_unassigned && misses(open.filter));
        entries.map(|open| (&mut **open.uncovered.get_or_insert_default(), open.info.plan))
    }

    /// Counts a launch in each entry that covers it, and gives those that want its time or counters.
    pub fn count_launch(
        &mut self,
        launch: &KernelLaunch,
        dispatch: Option<&Dispatch>,
        plans: &mut Plans,
        state: &State,
        findings: &mut Findings,
    ) -> Vec<EntryInfo> {
        let (launched, mut infos, mut is_missed) = (Launched::new(launch, dispatch), Vec::new(), false);
        for open in self.open.iter_mut().filter(|open| open.filter.is_during(launch.window)) {
            if !open.filter.has_thread(launch.thread, state) {
                is_missed = true;
                continue;
            }
            let plan = &mut plans[open.info.plan];
            // A dispatch that races a pause has its own view of the state.
            open.fall_due(plan);
            if plan.count_launch(&launched, &mut open.tally, state) && !open.tally.may_have_strays {
                Violations::new(plan, &open.info, state, findings).launch(&launched, &open.tally);
            }
            if plan.needs_results {
                infos.push(open.info.clone());
            }
        }
        if is_missed {
            for (uncovered, plan) in self.uncovered_by(launch.thread, state) {
                uncovered.count_launch(launch, &plans[plan], state);
            }
        }
        infos
    }

    /// Notes that it is not known what the thread has just launched.
    pub fn doubt_launches(
        &mut self,
        thread: ThreadId,
        plans: &mut Plans,
        state: &State,
        findings: &mut Findings,
    ) {
        // A dispatch that shows in the wrong call still counts for the process.
        let is_displaced = state.shows(Evidence::Dispatches);
        let is_hit = |open: &&mut OpenEntry| {
            open.filter.covers(thread, state) && (open.entry.is_some() || !is_displaced)
        };
        for open in self.open.iter_mut().filter(is_hit) {
            open.tally.may_lack_launches = true;
            open.tally.may_have_strays |= is_displaced;
            Violations::new(&mut plans[open.info.plan], &open.info, state, findings).unknown_launch(thread);
        }
    }

    pub fn count_act(&mut self, act: &Act<'_>, plans: &mut Plans, state: &State, findings: &mut Findings) {
        let (mut exempt, mut allowed, mut inner) = (self.maybe_allowed, Effects::empty(), None);
        for open in self.open.iter_mut().rev().filter(|open| open.filter.covers(act.thread, state)) {
            let plan = &mut plans[open.info.plan];
            // An `allow` holds for the regions around its own, not for that region's other contracts.
            if std::mem::replace(&mut inner, open.entry) != open.entry {
                exempt |= allowed;
            }
            allowed |= plan.allow;
            if act.is_repeat && open.tally.effects[Effect::HostSync as usize] > 0 {
                continue;
            }
            for effect in (act.effects | act.possible) - exempt {
                let (certain, possible) =
                    (&mut open.tally.effects[effect as usize], &mut open.tally.possible[effect as usize]);
                *certain += u64::from(act.effects.contains(effect));
                *possible += 1;
                if *possible > plan.budgets[effect as usize] {
                    Violations::new(plan, &open.info, state, findings).effect(effect, &open.tally, act);
                }
            }
        }
        // Watchdog threads poll all the time, and hold nothing up.
        if !act.is_poll && !act.is_repeat {
            self.uncovered_by(act.thread, state)
                .for_each(|(uncovered, plan)| uncovered.count_act(act, &plans[plan], state));
        }
    }

    /// A failed launch leaves in doubt the scopes that may be meant to cover its thread.
    pub fn doubt_scopes(&mut self, launch: Site, plans: &Plans, state: &State) {
        for (uncovered, plan) in self.uncovered_by(launch.thread, state) {
            if plans[plan].own_findings.is_some() {
                uncovered.note_failed_launch(launch, state);
            }
        }
    }

    pub fn count_python_call(&mut self, call: &PythonCall, plans: &mut Plans, state: &State) {
        for open in self.open.iter_mut().filter(|open| open.filter.covers(call.thread, state)) {
            plans[open.info.plan].count_call(call, &mut open.tally, state);
        }
    }
}

fn too_many_open(findings: &mut Findings) {
    findings.raise(CONTRACT_UNEXAMINED, "too many", || {
        Finding::new(
            CONTRACT_UNEXAMINED,
            "too many regions are open at once, so some entries were not judged",
        )
        .help("look for a range that is opened and never closed")
    });
}
