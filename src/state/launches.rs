//! Launches, which belong to their calls, and the dispatches that answer them.
//!
//! The SDK tells of a dispatch on the thread that next rings its queue's doorbell. Mostly that is the launch call
//! itself. But where threads share a queue, or a queue is full, it can be another call, or one of the runtime's own
//! threads, before or after the launch call returns. So the two are paired by kernel, oldest first.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::{KernelIndex, RegionEntry, Site, State, Work};
use crate::event::{Dispatch, Evidence, KernelArguments, Launch, Origin, Source, ThreadId, Window};
use crate::sorted::sorted_by_key;

/// Of one kernel. Further launches or dispatches are only counted.
const MAX_UNPAIRED: usize = 1 << 14;

#[derive(Clone, Debug)]
pub struct KernelLaunch {
    /// Counts launches from 1.
    pub serial: u64,
    pub kernel: KernelIndex,
    pub thread: ThreadId,
    /// None for a dispatch that no HIP call names: one of HIP's helper kernels, or one sent through HSA.
    pub site: Option<Site>,
    pub is_replayed: bool,
    pub window: Window,
    /// The innermost region that was open.
    pub region: Option<RegionEntry>,
    pub arguments: KernelArguments,
}

/// A dispatch that has not been paired yet.
#[derive(Clone, Copy)]
pub struct Unpaired {
    pub dispatch: Dispatch,
    kernel: KernelIndex,
    window: Window,
}

/// What the pairing found.
pub enum Pairing<'a> {
    /// A kernel was launched. The dispatch is there if it has shown already.
    Launch(&'a KernelLaunch, Option<&'a Dispatch>),
    /// The dispatch of an earlier launch has shown.
    Late(&'a KernelLaunch, &'a Dispatch),
    /// It is not known what this thread has just launched.
    Unknown(ThreadId),
}

/// A queue that keeps its oldest items, and counts the rest.
struct Backlog<T> {
    items: VecDeque<T>,
    excess: u64,
}

impl<T> Default for Backlog<T> {
    fn default() -> Self {
        Self { items: VecDeque::new(), excess: 0 }
    }
}

impl<T: Clone> Backlog<T> {
    fn push(&mut self, item: T) {
        if self.items.len() < MAX_UNPAIRED { self.items.push_back(item) } else { self.excess += 1 }
    }

    /// The last item that was kept stands for those that were only counted.
    fn pop(&mut self) -> Option<T> {
        if self.items.len() == 1 && self.excess > 0 {
            self.excess -= 1;
            return self.items.front().cloned();
        }
        self.items.pop_front()
    }

    fn len(&self) -> u64 {
        self.items.len() as u64 + self.excess
    }
}

#[derive(Default)]
pub struct Launches {
    /// Launch calls that were not captured, failed ones too.
    pub calls: u64,
    pub replays: u64,
    /// Dispatches of the guard's own.
    pub by_guard: u64,
    /// Launches of the program's own kernels.
    pub own: u64,
    serial: u64,
    /// Launches whose dispatch has not shown.
    undispatched: FxHashMap<KernelIndex, Backlog<KernelLaunch>>,
    /// Dispatches of kernels that calls name, whose call has not been seen.
    unclaimed: FxHashMap<KernelIndex, Backlog<Unpaired>>,
    /// Dispatches of the program's own kernels that no call names. They may answer calls whose kernel is not known.
    strays: u64,
    /// Whether any launch had its dispatch within its call, and any had it elsewhere.
    pub has_prompt_dispatch: bool,
    pub has_late_dispatch: bool,
}

impl Launches {
    /// The launches that lack a dispatch, each with the number that it stands for.
    pub fn undispatched(&self) -> Vec<(&KernelLaunch, u64)> {
        let spare = self.strays + self.unclaimed.values().map(Backlog::len).sum::<u64>();
        let mut all = Vec::new();
        for (&kernel, backlog) in &self.undispatched {
            let mut spare = if kernel == KernelIndex::UNKNOWN { spare } else { 0 };
            for (place, launch) in (1..).zip(&backlog.items) {
                let count = 1 + if place == backlog.items.len() { backlog.excess } else { 0 };
                all.extend((count > spare).then(|| (launch, count - spare)));
                spare = spare.saturating_sub(count);
            }
        }
        sorted_by_key(all, |(launch, _)| launch.serial)
    }

    pub fn has_undispatched(&self) -> bool {
        self.undispatched.values().any(|backlog| backlog.len() > 0)
    }

    /// Whether more of the program's own kernels were dispatched than HIP's calls can explain.
    pub fn has_bypassed_hip(&self) -> bool {
        self.strays > self.of_unknown_kernels()
    }

    /// The launches that lack a dispatch, and whose call did not name a kernel.
    fn of_unknown_kernels(&self) -> u64 {
        self.undispatched.get(&KernelIndex::UNKNOWN).map_or(0, Backlog::len)
    }

    /// A dispatch that no call accounts for, though calls name its kernel.
    pub fn unclaimed(&self) -> Option<(&Dispatch, KernelIndex)> {
        let oldest = self.unclaimed.values().filter_map(|backlog| backlog.items.front());
        oldest
            .min_by_key(|unpaired| unpaired.dispatch.id)
            .map(|unpaired| (&unpaired.dispatch, unpaired.kernel))
    }
}

/// Is called with each result of the pairing, and the state after it.
pub trait Listener: FnMut(Pairing<'_>, &State) {}

impl<F: FnMut(Pairing<'_>, &State)> Listener for F {}

impl State {
    /// Whether each launch must get a dispatch. One that races an attach, a detach or the exit need not.
    pub fn expects_dispatches(&self) -> bool {
        self.shows(Evidence::Dispatches) && self.source != Source::Attached && !self.is_exiting()
    }

    /// A dispatch that shows in a launch call is paired when that call returns.
    #[inline]
    pub fn pair_dispatch(
        &mut self,
        dispatch: &Dispatch,
        kernel: KernelIndex,
        origin: Origin,
        window: Window,
        listener: &mut impl Listener,
    ) {
        let unpaired = Unpaired { dispatch: *dispatch, kernel, window };
        if origin == Origin::Guard && self.kernels[kernel].is_helper {
            self.launches.by_guard += 1;
            return;
        }
        if origin == Origin::Launch && self.shows(Evidence::LaunchCalls) {
            return self.threads.get(dispatch.thread).dispatched_in_call.push_back(unpaired);
        }
        let is_own = !self.kernels[kernel].is_helper;
        let is_owed = self.launches.of_unknown_kernels() > self.launches.strays;
        if is_own && is_owed && !self.kernels[kernel].is_named_by_calls {
            listener(Pairing::Unknown(dispatch.thread), self);
        }
        self.launches.has_late_dispatch |= is_own && self.shows(Evidence::LaunchCalls);
        self.pair_elsewhere(unpaired, listener);
    }

    /// For a dispatch that is not of the call in which it showed.
    fn pair_elsewhere(&mut self, unpaired: Unpaired, listener: &mut impl Listener) {
        let Unpaired { ref dispatch, kernel, window } = unpaired;
        if !self.kernels[kernel].is_named_by_calls {
            self.launches.strays += u64::from(!self.kernels[kernel].is_helper);
            let launch = self.count_launch(kernel, dispatch.thread, window);
            return self.announce(launch, dispatch, listener);
        }
        match self.launches.undispatched.get_mut(&kernel).and_then(Backlog::pop) {
            Some(launch) => {
                listener(Pairing::Late(&launch, dispatch), self);
                self.in_flight.set_launch(dispatch.id, launch);
            }
            None => self.launches.unclaimed.entry(kernel).or_default().push(unpaired),
        }
    }

    #[inline]
    fn count_launch(&mut self, kernel: KernelIndex, thread: ThreadId, window: Window) -> KernelLaunch {
        let is_autograd = self.threads.count_launch(thread);
        self.functions.tree.launched(thread, is_autograd);
        self.kernels[kernel].launches += 1;
        self.launches.own += u64::from(!self.kernels[kernel].is_helper);
        KernelLaunch { region: self.innermost_region(thread), ..self.next_launch(kernel, thread, window) }
    }

    #[inline]
    fn next_launch(&mut self, kernel: KernelIndex, thread: ThreadId, window: Window) -> KernelLaunch {
        self.launches.serial += 1;
        let (serial, arguments) = (self.launches.serial, KernelArguments::Unread);
        KernelLaunch {
            serial,
            kernel,
            thread,
            site: None,
            is_replayed: false,
            window,
            region: None,
            arguments,
        }
    }

    #[inline]
    fn announce(&mut self, launch: KernelLaunch, dispatch: &Dispatch, listener: &mut impl Listener) {
        listener(Pairing::Launch(&launch, Some(dispatch)), self);
        self.in_flight.set_launch(dispatch.id, launch);
    }

    /// Pairs a launch with its dispatch, now or later.
    #[inline]
    pub fn pair_launch(&mut self, work: &Work<'_>, launch: &Launch, listener: &mut impl Listener) {
        let (thread, named) = (work.call.hip.thread, self.kernels.resolve(launch.kernel));
        let is_unknown = named == KernelIndex::UNKNOWN;
        let found = self.claim(thread, named);
        let (kernel, window) = match found {
            Some(found) if is_unknown => (found.kernel, found.window),
            _ => (named, self.window),
        };
        let describe = |counted| KernelLaunch {
            site: Some(work.call.site()),
            is_replayed: work.node.is_some(),
            arguments: launch.arguments.clone(),
            ..counted
        };
        if let Some(Unpaired { dispatch, .. }) = found {
            // One call may launch on several GPUs, but only once on each queue.
            let is_other_candidate = |other: &Unpaired| {
                other.dispatch.queue == dispatch.queue && !self.kernels[other.kernel].is_helper
            };
            if is_unknown && self.threads.dispatched_in_call(thread).any(is_other_candidate) {
                listener(Pairing::Unknown(thread), self);
            }
            let launch = describe(self.count_launch(kernel, thread, window));
            return self.announce(launch, &dispatch, listener);
        }
        let launch = if is_unknown && self.shows(Evidence::Dispatches) {
            // Its dispatch is counted where it shows.
            listener(Pairing::Unknown(thread), self);
            describe(self.next_launch(kernel, thread, window))
        } else {
            let launch = describe(self.count_launch(kernel, thread, window));
            listener(Pairing::Launch(&launch, None), self);
            launch
        };
        if self.expects_dispatches() {
            self.launches.undispatched.entry(kernel).or_default().push(launch);
        }
    }

    /// Takes the dispatch of a launch that this thread's call made, if it has shown.
    #[inline]
    fn claim(&mut self, thread: ThreadId, kernel: KernelIndex) -> Option<Unpaired> {
        let (in_call, kernels) = (&mut self.threads.get(thread).dispatched_in_call, &self.kernels);
        if let Some(place) = in_call.iter().position(|shown| shown.kernel == kernel) {
            self.launches.has_prompt_dispatch = true;
            return in_call.remove(place);
        }
        self.launches.unclaimed.get_mut(&kernel).and_then(Backlog::pop).or_else(|| {
            // The SDK may know a kernel by another name than the call does, or by none.
            let may_be_it = |shown: &Unpaired| {
                let shown = &kernels[shown.kernel];
                !shown.is_helper && (kernel == KernelIndex::UNKNOWN || !shown.is_named_by_calls)
            };
            let place = in_call.iter().position(may_be_it)?;
            self.launches.has_prompt_dispatch = true;
            in_call.remove(place)
        })
    }

    /// Takes all that showed in a replay for its own, since the graph's kernels are not known.
    pub fn pair_unknown_replay(&mut self, site: Site, listener: &mut impl Listener) {
        if !self.shows(Evidence::Dispatches) {
            listener(Pairing::Unknown(site.thread), self);
        }
        while let Some(Unpaired { dispatch, kernel, window }) =
            self.threads.get(site.thread).dispatched_in_call.pop_front()
        {
            let launch = self.count_launch(kernel, site.thread, window);
            self.announce(
                KernelLaunch { site: Some(site), is_replayed: true, ..launch },
                &dispatch,
                listener,
            );
        }
    }

    /// Pairs the dispatches that showed in a launch call and are not its own.
    #[inline]
    pub fn end_launch_call(&mut self, thread: ThreadId, listener: &mut impl Listener) {
        while let Some(unpaired) = self.threads.get(thread).dispatched_in_call.pop_front() {
            self.launches.has_late_dispatch |= self.kernels[unpaired.kernel].is_named_by_calls;
            self.pair_elsewhere(unpaired, listener);
        }
    }
}
