//! The open entries that have contracts, and which of them each event counts in.

use super::baseline::Baselines;
use super::declarations::CONTRACT_UNEXAMINED;
use super::leftovers::{self, Maker};
use super::plan::{Plan, PlanId, Plans, Tally};
use super::totals::{Extent, Totals};
use super::uncovered::Uncovered;
use super::violation::{Launched, Violations};
use super::watch::Watch;
use crate::config::Threads;
use crate::event::{Dispatch, Effect, Effects, Evidence, Name, Source, ThreadId, Window};
use crate::report::Finding;
use crate::rules::Findings;
use crate::state::{Act, Entry, EntryId, Held, KernelLaunch, PythonCall, Site, State};

/// Entries that are followed at once. Only runaway recursion or ranges that never close reach it.
const MAX_FRAMES: usize = 4096;

struct Frame {
    watch: Watch,
    /// None for the whole process.
    entry: Option<EntryId>,
    reach: Reach,
    tally: Tally,
    uncovered: Option<Box<Uncovered>>,
    /// False while a region's entry has been wholly outside the state that `when` names. It is not judged then.
    is_due: bool,
    /// How many allocations and handles had been made when it began, or for the process, at the last checkpoint.
    things_before: u64,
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
    names_threads: bool,
    when: Option<Window>,
}

impl Reach {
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
pub struct Frames {
    /// Oldest first, so that an `allow` exempts from the frames before it.
    open: Vec<Frame>,
    spare_tallies: Vec<Tally>,
    /// After events were lost: the effects that a region which was not seen may allow.
    maybe_allowed: Effects,
    /// How many allocations and handles have been made.
    pub things_made: u64,
}

impl Frames {
    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub fn open_process(&mut self, plan: PlanId, plans: &Plans) {
        let reach = Reach { threads: Threads::All, ..Reach::new(&plans[plan], ThreadId::default()) };
        let watch = Watch { plan, region: None, entry: 1, turn: 1 };
        self.open.insert(
            0,
            Frame {
                watch,
                entry: None,
                reach,
                tally: Tally::default(),
                uncovered: None,
                is_due: true,
                things_before: self.things_made,
            },
        );
    }

    pub fn open_region(
        &mut self,
        entry: &Entry,
        ids: &[PlanId],
        plans: &mut Plans,
        state: &State,
        findings: &mut Findings,
    ) {
        if !ids.is_empty() && self.open.len() >= MAX_FRAMES {
            return too_many_open(findings);
        }
        for &id in ids {
            let frame =
                self.push(entry.id, entry.thread, (state.regions.name_of(entry), entry.number), id, plans);
            if frame.reach.is_during(state.window) {
                frame.fall_due(&mut plans[id]);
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
    ) -> &mut Frame {
        let turn = plans[id].entered(name, number);
        self.open.push(Frame {
            watch: Watch { plan: id, region: Some(name.clone()), entry: number, turn },
            entry: Some(entry),
            reach: Reach::new(&plans[id], thread),
            tally: self.spare_tallies.pop().unwrap_or_default(),
            uncovered: None,
            is_due: false,
            things_before: self.things_made,
        });
        let last = self.open.len() - 1;
        &mut self.open[last]
    }

    pub fn gate_turned(&mut self, window: Window, plans: &mut Plans) {
        for frame in self.open.iter_mut().filter(|frame| frame.reach.is_during(window)) {
            frame.fall_due(&mut plans[frame.watch.plan]);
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
        while let Some(index) = self.open.iter().rposition(|frame| frame.entry == Some(entry)) {
            let frame = self.open.remove(index);
            let plan = &mut plans[frame.watch.plan];
            if plan.forbids_leaks {
                let mut own_findings = plan.own_findings.take();
                self.judge_leftovers(&frame, plan, state, own_findings.as_mut().unwrap_or(findings));
                plan.own_findings = own_findings;
            }
            let Frame { watch, mut tally, uncovered, is_due, .. } = frame;
            if is_due && (uncovered.is_some() || !plan.is_known_good(&watch, &tally)) {
                let mut own_findings = plan.own_findings.take();
                let totals = Totals { plan, watch: &watch, tally: &tally, state, extent: Extent::Whole };
                if totals.judge(uncovered.as_deref(), baselines, own_findings.as_mut().unwrap_or(findings)) {
                    plan.remember_good(&watch, &tally);
                }
                plan.own_findings = own_findings;
            }
            tally.clear();
            self.spare_tallies.push(tally);
        }
    }

    pub fn judge_open(
        &self,
        extent: Extent,
        plans: &Plans,
        baselines: &mut Baselines,
        state: &State,
        findings: &mut Findings,
    ) {
        for frame in
            self.open.iter().filter(|frame| frame.is_due && plans[frame.watch.plan].own_findings.is_none())
        {
            // A region that outlives an attach goes on unseen.
            let goes_on = frame.entry.is_some() && state.source == Source::Attached;
            let (plan, extent) = (&plans[frame.watch.plan], if goes_on { Extent::SoFar } else { extent });
            let totals = Totals { plan, watch: &frame.watch, tally: &frame.tally, state, extent };
            totals.judge(frame.uncovered.as_deref(), baselines, findings);
            if extent == Extent::Whole && state.source != Source::Attached {
                self.judge_leftovers(frame, plan, state, findings);
            }
        }
    }

    /// A contract on the whole process holds each interval between checkpoints to `no_leaks`.
    pub fn end_interval(&mut self, plans: &Plans, state: &State, findings: &mut Findings) {
        for frame in self.open.iter().filter(|frame| frame.entry.is_none()) {
            self.judge_leftovers(frame, &plans[frame.watch.plan], state, findings);
        }
        for frame in self.open.iter_mut().filter(|frame| frame.entry.is_none()) {
            frame.things_before = self.things_made;
        }
    }

    fn judge_leftovers(&self, frame: &Frame, plan: &Plan, state: &State, findings: &mut Findings) {
        let reach = frame.reach;
        let has_entry =
            |thread| self.open.iter().any(|other| other.entry.is_some() && other.reach.thread == thread);
        let maker = |held: &Held| match held.site.thread {
            _ if !reach.is_during(held.window) => None,
            thread if reach.has_thread(thread, state) => Some(Maker::Covered),
            thread => {
                (!reach.names_threads && !held.is_from_region && !has_entry(thread)).then_some(Maker::InDoubt)
            }
        };
        if plan.forbids_leaks {
            let left =
                state.holdings.after(frame.things_before).filter_map(|held| Some((held, maker(held)?)));
            leftovers::judge(left, plan, &frame.watch, state, findings);
        }
    }

    /// Stops following an entry whose end will not be seen.
    pub fn give_up(&mut self, entry: EntryId, findings: &mut Findings) {
        if self.open.extract_if(.., |frame| frame.entry == Some(entry)).count() > 0 {
            too_many_open(findings);
        }
    }

    /// The end of any open region may be among lost events, and so may the start of one that allows something.
    pub fn abandon_regions(&mut self, maybe_allowed: Effects) {
        self.open.retain(|frame| frame.entry.is_none());
        self.maybe_allowed = maybe_allowed;
    }

    /// The plans of the entries that cover what a thread does now.
    pub fn covering(&self, thread: ThreadId, state: &State) -> impl Iterator<Item = PlanId> {
        self.open.iter().filter(move |frame| frame.reach.covers(thread, state)).map(|frame| frame.watch.plan)
    }

    /// The entries that may be meant to cover a thread, and do not: it is in no region of its own.
    fn uncovering(
        &mut self,
        thread: ThreadId,
        state: &State,
    ) -> impl Iterator<Item = (&mut Uncovered, PlanId)> {
        let misses = move |reach: Reach| {
            !reach.names_threads && !reach.has_thread(thread, state) && reach.is_during(state.window)
        };
        let is_adrift = self.open.iter().any(|frame| misses(frame.reach))
            && !self.open.iter().any(|frame| frame.entry.is_some() && frame.reach.thread == thread)
            && !state.is_in_region(thread);
        let frames = self.open.iter_mut().filter(move |frame| is_adrift && misses(frame.reach));
        frames.map(|frame| (&mut **frame.uncovered.get_or_insert_default(), frame.watch.plan))
    }

    /// Counts a launch in each entry that covers it, and gives those that want its time or counters.
    pub fn count_launch(
        &mut self,
        launch: &KernelLaunch,
        dispatch: Option<&Dispatch>,
        plans: &mut Plans,
        state: &State,
        findings: &mut Findings,
    ) -> Vec<Watch> {
        let (launched, mut watches, mut is_missed) = (Launched::new(launch, dispatch), Vec::new(), false);
        for frame in self.open.iter_mut().filter(|frame| frame.reach.is_during(launch.window)) {
            if !frame.reach.has_thread(launch.thread, state) {
                is_missed = true;
                continue;
            }
            let plan = &mut plans[frame.watch.plan];
            // A dispatch that races a pause has its own view of the state.
            frame.fall_due(plan);
            if plan.count_launch(&launched, &mut frame.tally, state) && !frame.tally.may_have_strays {
                Violations::new(plan, &frame.watch, state, findings).launch(&launched, &frame.tally);
            }
            if plan.needs_results {
                watches.push(frame.watch.clone());
            }
        }
        if is_missed {
            for (uncovered, plan) in self.uncovering(launch.thread, state) {
                uncovered.count_launch(launch, &plans[plan], state);
            }
        }
        watches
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
        let is_hit = |frame: &&mut Frame| {
            frame.reach.covers(thread, state) && (frame.entry.is_some() || !is_displaced)
        };
        for frame in self.open.iter_mut().filter(is_hit) {
            frame.tally.may_lack_launches = true;
            frame.tally.may_have_strays |= is_displaced;
            Violations::new(&mut plans[frame.watch.plan], &frame.watch, state, findings)
                .unknown_launch(thread);
        }
    }

    pub fn count_act(&mut self, act: &Act<'_>, plans: &mut Plans, state: &State, findings: &mut Findings) {
        let (mut exempt, mut allowed, mut inner) = (self.maybe_allowed, Effects::NONE, None);
        for frame in self.open.iter_mut().rev().filter(|frame| frame.reach.covers(act.thread, state)) {
            let plan = &mut plans[frame.watch.plan];
            // An `allow` holds for the regions around its own, not for that region's other contracts.
            if std::mem::replace(&mut inner, frame.entry) != frame.entry {
                exempt = exempt.union(allowed);
            }
            allowed = allowed.union(plan.allow);
            if act.is_repeat && frame.tally.effects[Effect::HostSync as usize] > 0 {
                continue;
            }
            for effect in act.effects.union(act.possible).without(exempt).iter() {
                let (certain, possible) =
                    (&mut frame.tally.effects[effect as usize], &mut frame.tally.possible[effect as usize]);
                *certain += u64::from(act.effects.contains(effect));
                *possible += 1;
                if *possible > plan.budgets[effect as usize] {
                    Violations::new(plan, &frame.watch, state, findings).effect(effect, &frame.tally, act);
                }
            }
        }
        // Watchdog threads poll all the time, and hold nothing up.
        if !act.is_poll && !act.is_repeat {
            self.uncovering(act.thread, state)
                .for_each(|(uncovered, plan)| uncovered.count_act(act, &plans[plan], state));
        }
    }

    /// A failed launch leaves in doubt the scopes that may be meant to cover its thread.
    pub fn doubt_scopes(&mut self, launch: Site, plans: &Plans, state: &State) {
        for (uncovered, plan) in self.uncovering(launch.thread, state) {
            if plans[plan].own_findings.is_some() {
                uncovered.note_failed_launch(launch, state);
            }
        }
    }

    pub fn count_python_call(&mut self, call: &PythonCall, plans: &mut Plans, state: &State) {
        for frame in self.open.iter_mut().filter(|frame| frame.reach.covers(call.thread, state)) {
            plans[frame.watch.plan].count_call(call, &mut frame.tally, state);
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
