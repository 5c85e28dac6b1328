//! Keeps the account of the process, of each region and of each scope that has no clause.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use crate::event::{Effect, Effects, Evidence, StackId, ThreadId};
use crate::report::account::{self, Account, CallSite, Figure, LAUNCH};
use crate::sorted::sorted_by_key;
use crate::state::{Act, Entry, EntryId, Left, Pairing, RegionIndex, State};

/// Launches, then the effects.
const KINDS: usize = 1 + Effect::ALL.len();
const SYNC: usize = 1 + Effect::HostSync as usize;
/// Only this many of a region's first entries can be warm-up.
const MAX_WARMUP: usize = 16;
/// Of one thread. Deeper entries are left out.
const MAX_DEPTH: usize = 64;
/// Of one region. Further stacks count in its totals alone.
const MAX_SITES: usize = 1024;
/// Looking up a stack's symbols is slow, so in one report only this many of the busiest are.
const MAX_SYMBOLIZED: usize = 512;

type ByKind = [u64; KINDS];

#[derive(Clone, Copy)]
struct SiteSums {
    call: &'static str,
    count: u64,
    blocked_us: u64,
}

/// The sums of all entries of one region.
#[derive(Clone, Default)]
struct Ledger {
    totals: ByKind,
    blocked_us: u64,
    sites: FxHashMap<(StackId, u8), SiteSums>,
    in_doubt: [bool; KINDS],
    has_other_threads: bool,
    entries: u64,
    /// The first entries by their number, and the least and the most of the rest.
    first: Vec<ByKind>,
    later: Option<(ByKind, ByKind)>,
}

#[derive(Clone, Copy)]
struct Open {
    id: EntryId,
    ledger: usize,
    number: u64,
    counts: ByKind,
    /// The launches and acts that it covered, and those of all threads before it opened.
    own_actions: u64,
    actions_before: u64,
}

/// One thing to count.
#[derive(Clone, Copy)]
struct Action {
    kind: usize,
    stack: StackId,
    call: &'static str,
    blocked_us: u64,
}

#[derive(Default)]
pub struct Accounts {
    process: Ledger,
    ledgers: Vec<Ledger>,
    of_region: FxHashMap<RegionIndex, usize>,
    spare_ledgers: Vec<usize>,
    open: FxHashMap<ThreadId, Vec<Open>>,
    actions: u64,
    /// There were more region names than have totals.
    lacks_regions: bool,
    /// Whether reports name the call sites.
    pub has_sites: bool,
}

impl Ledger {
    #[inline]
    fn count(&mut self, Action { kind, stack, call, blocked_us }: Action) {
        self.totals[kind] += 1;
        self.blocked_us += blocked_us;
        if let Some(site) = self.sites.get_mut(&(stack, kind as u8)) {
            site.count += 1;
            site.blocked_us += blocked_us;
        } else if self.sites.len() < MAX_SITES && stack != StackId::default() {
            self.sites.insert((stack, kind as u8), SiteSums { call, count: 1, blocked_us });
        }
    }

    fn close(&mut self, open: &Open, all_actions: u64) {
        self.entries += 1;
        self.has_other_threads |= all_actions - open.actions_before > open.own_actions;
        match (open.number as usize).checked_sub(1).filter(|&index| index < 2 * MAX_WARMUP) {
            Some(index) => {
                self.first.resize(self.first.len().max(index + 1), ByKind::default());
                self.first[index] = open.counts;
            }
            None => self.later = Some(widened(self.later, &open.counts)),
        }
    }

    /// `site_of` gives a stack's first line, if it is to be shown.
    fn account(
        &self,
        region: Option<String>,
        state: &State,
        site_of: &impl Fn(StackId) -> Option<String>,
    ) -> Account {
        let bounds_from = |start: usize| {
            self.first[start..]
                .iter()
                .fold(self.later, |bounds, entry| Some(widened(bounds, entry)))
                .unwrap_or_default()
        };
        let (first_half, (least, most)) = (self.first.len() / 2, bounds_from(self.first.len() / 2));
        let warmup =
            account::warmup(self.first[..first_half].iter().map(|entry| &entry[..]), &most, least[0]);
        let (least, most) = bounds_from(warmup);
        let figure = |kind: usize| {
            let effect = kind.checked_sub(1).map(|index| Effect::ALL[index]);
            let is_shown = match effect {
                None => state.shows(Evidence::Dispatches) || state.shows(Evidence::Calls),
                Some(Effect::CodeLoad) => state.shows(Evidence::CodeLoads),
                Some(effect) => {
                    state.shows(Evidence::Calls)
                        && (effect != Effect::HostSync || state.waits_outside_hip.is_none())
                }
            };
            let sites = self.sites.iter().filter(|((_, own), _)| usize::from(*own) == kind);
            let named =
                |(&(stack, _), &SiteSums { call, count, blocked_us }): (&(StackId, u8), &SiteSums)| {
                    Some(CallSite { site: site_of(stack)?, call: call.to_owned(), count, blocked_us })
                };
            let mut figure = Figure {
                kind: effect.map_or(LAUNCH, Effect::name).to_owned(),
                count: self.totals[kind],
                least: least[kind],
                most: most[kind],
                is_in_doubt: self.in_doubt[kind] || !is_shown,
                blocked_us: if kind == SYNC { self.blocked_us } else { 0 },
                sites: sites.filter_map(named).collect(),
            };
            figure.fold_sites();
            figure
        };
        let (entries, has_other_threads) = (self.entries, self.has_other_threads);
        Account {
            region,
            entries,
            warmup: warmup as u64,
            has_other_threads,
            figures: (0..KINDS).map(figure).collect(),
        }
    }
}

fn widened(bounds: Option<(ByKind, ByKind)>, entry: &ByKind) -> (ByKind, ByKind) {
    let (least, most) = bounds.unwrap_or((*entry, *entry));
    (
        std::array::from_fn(|kind| least[kind].min(entry[kind])),
        std::array::from_fn(|kind| most[kind].max(entry[kind])),
    )
}

impl Accounts {
    /// Visits the process, and each entry that covers a thread. An autograd thread works for every other.
    #[inline(always)]
    fn each(&mut self, thread: ThreadId, state: &State, mut visit: impl FnMut(&mut Ledger, &mut ByKind)) {
        let mut of_process = self.process.totals;
        visit(&mut self.process, &mut of_process);
        self.actions += 1;
        let mut visit = |open: &mut Open| {
            open.own_actions += 1;
            visit(&mut self.ledgers[open.ledger], &mut open.counts);
        };
        if state.threads.is_autograd(thread) {
            self.open.values_mut().flatten().for_each(visit);
        } else if let Some(own) = self.open.get_mut(&thread) {
            own.iter_mut().for_each(&mut visit);
        }
    }

    #[inline]
    pub fn on_launch(&mut self, pairing: &Pairing<'_>, state: &State) {
        match *pairing {
            Pairing::Launch(launch, _) if !state.kernels[launch.kernel].is_helper => {
                let (stack, call) =
                    launch.site.map(|site| (site.stack, site.function.name)).unwrap_or_default();
                self.each(launch.thread, state, |ledger, counts| {
                    counts[0] += 1;
                    ledger.count(Action { kind: 0, stack, call, blocked_us: 0 });
                });
            }
            Pairing::Unknown(thread) => self.each(thread, state, |ledger, _| ledger.in_doubt[0] = true),
            Pairing::Launch(..) | Pairing::Late(..) => {}
        }
    }

    pub fn on_act(&mut self, act: &Act<'_>, state: &State) {
        let kinds = |effects: Effects| effects.iter().map(|effect| 1 + effect as usize);
        self.each(act.thread, state, |ledger, counts| {
            kinds(act.possible).for_each(|kind| ledger.in_doubt[kind] = true);
            if act.is_repeat && counts[SYNC] > 0 {
                return;
            }
            for kind in kinds(act.effects) {
                counts[kind] += 1;
                let blocked_us = if kind == SYNC { act.micros.into() } else { 0 };
                ledger.count(Action {
                    kind,
                    stack: act.stack,
                    call: act.call.unwrap_or("a code load"),
                    blocked_us,
                });
            }
        });
    }

    fn new_ledger(&mut self) -> usize {
        self.spare_ledgers.pop().unwrap_or_else(|| {
            self.ledgers.push(Ledger::default());
            self.ledgers.len() - 1
        })
    }

    fn push(&mut self, thread: ThreadId, id: EntryId, ledger: usize, number: u64) {
        let own = self.open.entry(thread).or_default();
        if own.len() < MAX_DEPTH {
            own.push(Open {
                id,
                ledger,
                number,
                counts: ByKind::default(),
                own_actions: 0,
                actions_before: self.actions,
            });
        }
    }

    fn pop(&mut self, thread: ThreadId, id: EntryId) -> Option<usize> {
        let own = self.open.get_mut(&thread)?;
        let open = own.remove(own.iter().rposition(|open| open.id == id)?);
        self.ledgers[open.ledger].close(&open, self.actions);
        Some(open.ledger)
    }

    pub fn on_region_entered(&mut self, entry: &Entry) {
        let Some(region) = entry.region() else { return self.lacks_regions = true };
        let ledger = self.of_region.get(&region).copied().unwrap_or_else(|| {
            let ledger = self.new_ledger();
            self.of_region.insert(region, ledger);
            ledger
        });
        self.push(entry.thread, entry.id, ledger, entry.number);
    }

    pub fn on_region_left(&mut self, left: &Left) {
        if let Left::Closed(entry) | Left::Unclosed(entry) | Left::Abandoned(entry) = left {
            self.pop(entry.thread, entry.id);
        }
    }

    pub fn thread_ended(&mut self, thread: ThreadId) {
        self.open.retain(|&owner, open| owner != thread || !open.is_empty());
    }

    pub fn open_scope(&mut self, thread: ThreadId, id: EntryId) {
        let ledger = self.new_ledger();
        self.push(thread, id, ledger, 1);
    }

    /// None unless the scope was opened here and is open.
    pub fn close_scope(&mut self, id: EntryId, state: &State) -> Option<Account> {
        let (&thread, _) = self.open.iter().find(|(_, own)| own.iter().any(|open| open.id == id))?;
        let ledger = self.pop(thread, id)?;
        self.spare_ledgers.push(ledger);
        let site_of = |stack| state.backtrace(stack).lines.into_iter().next();
        Some(std::mem::take(&mut self.ledgers[ledger]).account(None, state, &site_of))
    }

    /// The process, then its regions in the order of their first entries. Open entries count as they stand.
    pub fn report(&self, state: &State) -> Vec<Account> {
        let sites = self.process.sites.iter().filter(|_| self.has_sites);
        let busiest = sorted_by_key(sites, |&(&(stack, kind), site)| {
            (usize::from(kind) != SYNC, Reverse(site.count), stack)
        });
        let lines: FxHashMap<_, _> = busiest
            .into_iter()
            .take(MAX_SYMBOLIZED)
            .filter_map(|(&(stack, _), _)| Some((stack, state.backtrace(stack).lines.into_iter().next()?)))
            .collect();
        let site_of = |stack| lines.get(&stack).cloned();
        let process = Ledger { entries: 1, first: vec![self.process.totals], ..self.process.clone() };
        let regions = sorted_by_key(&self.of_region, |(region, _)| region.0);
        let of_region = |(&region, &index): (&RegionIndex, &usize)| {
            let mut ledger = self.ledgers[index].clone();
            self.open
                .values()
                .flatten()
                .filter(|open| open.ledger == index)
                .for_each(|open| ledger.close(open, self.actions));
            let name = state.regions.name(region).to_string();
            // Names such as `step 7` are one series, whose later entries are missing.
            if self.lacks_regions && name.contains(|c: char| c.is_ascii_digit()) {
                ledger.in_doubt = [true; KINDS];
            }
            ledger.account(Some(name), state, &site_of)
        };
        [process.account(None, state, &site_of)]
            .into_iter()
            .chain(regions.into_iter().map(of_region))
            .collect()
    }
}
