//! A thread's own guess at whether a call breaks a contract, made while its stack can still be taken.
//!
//! Only the checker decides. A wrong guess costs a needless stack, or a finding without one.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustc_hash::FxHashMap;

use crate::check::ScopeId;
use crate::config::{Contract, Pattern, Threads};
use crate::event::{Dispatch, Effect, Effects, Event, KernelId, RangeId, Window, demangle, is_helper};

/// A range that another thread stops is never closed here, so the oldest must make way.
const MAX_FRAMES: usize = 64;

/// The strictest limits of the contracts on one region.
#[derive(Default)]
pub struct Tripwire {
    budgets: [Option<u64>; Effect::ALL.len()],
    max_launches: Option<u64>,
    max_scratch_bytes: Option<u64>,
    allow: Effects,
    for_autograd: Effects,
    for_all: Effects,
    when: Option<Window>,
    only_kernels: Vec<Vec<Pattern>>,
    never_kernels: Vec<Pattern>,
    is_banned: RefCell<FxHashMap<KernelId, bool>>,
    warmup_left: Option<&'static AtomicU64>,
}

impl Tripwire {
    pub fn new(contracts: &[&Contract], warmup_left: Option<&'static AtomicU64>) -> Rc<Self> {
        let least =
            |limit: &dyn Fn(&Contract) -> Option<u64>| contracts.iter().filter_map(|c| limit(c)).min();
        let budgeted = |covers: fn(Threads) -> bool| {
            let contracts = contracts.iter().filter(|contract| covers(contract.threads));
            contracts.flat_map(|contract| contract.budgets.keys().copied()).collect()
        };
        let when = contracts.first().and_then(|contract| contract.when);
        Rc::new(Self {
            budgets: Effect::ALL.map(|effect| least(&|contract| contract.budgets.get(&effect).copied())),
            max_launches: least(&|contract| contract.total_launches.max),
            max_scratch_bytes: least(&|contract| contract.max_scratch_bytes),
            allow: contracts.iter().flat_map(|contract| contract.allow.iter()).collect(),
            for_autograd: budgeted(|threads| threads != Threads::Own),
            for_all: budgeted(|threads| threads == Threads::All),
            when: when.filter(|_| contracts.iter().all(|contract| contract.when == when)),
            only_kernels: contracts.iter().filter_map(|contract| contract.only_kernels.clone()).collect(),
            never_kernels: contracts.iter().flat_map(|contract| contract.never_kernels.clone()).collect(),
            is_banned: RefCell::default(),
            warmup_left,
        })
    }

    fn bans(&self, dispatch: &Dispatch) -> bool {
        if self.max_scratch_bytes.is_some_and(|max| u64::from(dispatch.scratch_bytes) > max) {
            return true;
        }
        if self.only_kernels.is_empty() && self.never_kernels.is_empty() {
            return false;
        }
        *self.is_banned.borrow_mut().entry(dispatch.kernel).or_insert_with(|| {
            kernel_name(dispatch.kernel).is_some_and(|name| {
                let is_in = |patterns: &Vec<Pattern>| patterns.iter().any(|pattern| pattern.matches(&name));
                is_in(&self.never_kernels) || !(is_helper(&name) || self.only_kernels.iter().all(is_in))
            })
        })
    }
}

fn kernel_name(kernel: KernelId) -> Option<String> {
    super::CATALOG.iter().find_map(|event| match event {
        Event::Kernel(symbol) if symbol.id == kernel => Some(demangle(&symbol.name)),
        _ => None,
    })
}

/// What opened a frame, and so what closes it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Key {
    Process,
    /// A pushed range, at this depth.
    Pushed(u32),
    Started(RangeId),
    Function,
    Scope(ScopeId),
}

/// One entry of a region that has contracts.
struct Frame {
    key: Key,
    wire: Rc<Tripwire>,
    is_warmup: bool,
    used: [u64; Effect::ALL.len()],
    launches: u64,
}

impl Frame {
    fn is_judged(&self) -> bool {
        let is_now = |window| super::tracer().is_none_or(|tracer| tracer.window() == window);
        !self.is_warmup && self.wire.when.is_none_or(is_now)
    }
}

/// A thread's open frames, outermost first.
pub struct Frames(Vec<Frame>);

impl Frames {
    pub fn new() -> Self {
        Self(Vec::with_capacity(MAX_FRAMES))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn open(&mut self, key: Key, wire: Rc<Tripwire>) {
        let count_down = |left: &AtomicU64| left.fetch_update(Relaxed, Relaxed, |n| n.checked_sub(1)).is_ok();
        let is_warmup = wire.warmup_left.is_some_and(count_down);
        if self.0.len() >= MAX_FRAMES {
            self.0.remove(self.0.iter().position(|frame| frame.key != Key::Process).unwrap_or(0));
        }
        let place = if key == Key::Process { 0 } else { self.0.len() };
        self.0.insert(place, Frame { key, wire, is_warmup, used: Default::default(), launches: 0 });
    }

    /// Says whether there was such a frame.
    #[inline]
    pub fn close(&mut self, key: Key) -> bool {
        self.0.iter().rposition(|frame| frame.key == key).map(|place| self.0.remove(place)).is_some()
    }

    /// What the open frames budget for autograd threads, and for all threads.
    #[inline]
    pub fn shared(&self) -> (Effects, Effects) {
        let wires = self.0.iter().filter(|frame| !frame.is_warmup).map(|frame| &frame.wire);
        wires.fold(Default::default(), |(autograd, all), wire| {
            (wire.for_autograd.union(autograd), wire.for_all.union(all))
        })
    }

    /// Counts a call, and says whether it is over a budget.
    pub fn act(&mut self, mut effects: Effects) -> bool {
        let mut is_over = false;
        for frame in self.0.iter_mut().rev() {
            if frame.is_judged() {
                for index in effects.iter().map(|effect| effect as usize) {
                    frame.used[index] += 1;
                    is_over |= frame.wire.budgets[index].is_some_and(|budget| frame.used[index] > budget);
                }
            }
            effects = effects.without(frame.wire.allow);
        }
        is_over
    }

    /// Counts a launch, and says whether it is one too many, or of a banned kernel.
    pub fn launch(&mut self, dispatch: Option<&Dispatch>) -> bool {
        let mut is_over = false;
        for frame in self.0.iter_mut().filter(|frame| frame.is_judged()) {
            frame.launches += 1;
            is_over |= frame.wire.max_launches.is_some_and(|max| frame.launches > max);
            is_over |= dispatch.is_some_and(|dispatch| frame.wire.bans(dispatch));
        }
        is_over
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SYNC: Effects = Effects::NONE.with(Effect::HostSync);

    fn wire(text: &str, warmup_left: Option<&'static AtomicU64>) -> Rc<Tripwire> {
        Tripwire::new(&[&Contract::parse(&format!("region = 'step'\n{text}"), "test").unwrap()], warmup_left)
    }

    #[test]
    fn a_budget_trips_once_it_is_spent_and_each_entry_has_its_own() {
        let (mut frames, wire) = (Frames::new(), wire("at_most = { host-sync = 1 }", None));
        for _ in 0..2 {
            frames.open(Key::Pushed(0), wire.clone());
            assert_eq!([frames.act(SYNC), frames.act(SYNC)], [false, true]);
            assert!(frames.close(Key::Pushed(0)));
        }
        assert!(!frames.act(SYNC));
    }

    #[test]
    fn nothing_trips_in_the_warm_up_or_where_an_inner_region_allows_it() {
        static WARMUP: AtomicU64 = AtomicU64::new(1);
        let (mut frames, outer) = (Frames::new(), wire("forbid = ['host-sync']", Some(&WARMUP)));
        frames.open(Key::Pushed(0), outer.clone());
        assert_eq!((frames.act(SYNC), frames.shared().0), (false, Effects::NONE));
        frames.close(Key::Pushed(0));

        frames.open(Key::Pushed(0), outer);
        frames.open(Key::Pushed(1), wire("allow = ['host-sync']", None));
        assert!(!frames.act(SYNC));
        frames.close(Key::Pushed(1));
        assert_eq!((frames.act(SYNC), frames.shared()), (true, (SYNC, Effects::NONE)));
    }
}
