//! Regions: which are open on each thread, their totals by name, and `region-unbalanced`.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::contract::{Contracts, Court, Opening, PlanId, Serial};
use super::findings::Findings;
use super::ledger::Ledger;
use crate::event::{Name, RangeId, ThreadId};
use crate::report::{Finding, Place, RegionTotals};
use crate::rules;

/// Names that get totals. Programs that put a step number in a name have no end of them.
const MAX_NAMES: usize = 1024;
/// Room beyond that for names that a regex contract matches. A name that a contract spells out always has room.
const MAX_MATCHED_NAMES: usize = 8192;
/// Ranges that are followed at once, on one thread's stack or started in the process.
const MAX_OPEN: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegionIndex(u32);

struct Region {
    name: Name,
    /// The contracts on a range of this name.
    plans: Arc<[PlanId]>,
    entries: u64,
    launches: u64,
    other_thread_launches: u64,
}

/// One entry of a region.
pub struct Open {
    /// `Err` holds a name that there was no room for.
    region: Result<RegionIndex, Name>,
    thread: ThreadId,
    /// Set if contracts follow it.
    serial: Option<Serial>,
    launches_before: (u64, u64),
}

impl Open {
    pub fn region(&self) -> Option<RegionIndex> {
        self.region.as_ref().ok().copied()
    }
}

#[derive(Default)]
struct Stack {
    open: Vec<Open>,
    /// Pushes above [`MAX_OPEN`], which are only counted.
    excess: u64,
}

#[derive(Default)]
pub struct Regions {
    known: Vec<Region>,
    by_name: FxHashMap<Name, RegionIndex>,
    stacks: FxHashMap<ThreadId, Stack>,
    started: FxHashMap<RangeId, Open>,
    excess_started: u64,
    pub ranges: u64,
}

impl Regions {
    pub fn match_again(&mut self, contracts: &mut Contracts) {
        self.known.iter_mut().for_each(|region| region.plans = contracts.plans_for(&[region.name.as_str()]));
    }

    pub fn name(&self, region: RegionIndex) -> &Name {
        &self.known[region.0 as usize].name
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.known.iter().map(|region| region.name.as_str())
    }

    pub fn innermost(&self, thread: ThreadId) -> Option<RegionIndex> {
        self.stacks.get(&thread)?.open.iter().rev().find_map(Open::region)
    }

    /// Enters a region. `plans` stands in for the contracts that its name alone would match.
    pub fn open(
        &mut self,
        thread: ThreadId,
        name: &Name,
        plans: Option<&[PlanId]>,
        contracts: &mut Contracts,
        court: &mut Court<'_>,
    ) -> Open {
        let launches_before = court.ledger.threads.launches(thread);
        let (region, serial) =
            match self.by_name.get(name).copied().map_or_else(|| self.admit(name, contracts), Ok) {
                Ok(index) => {
                    let region = &mut self.known[index.0 as usize];
                    region.entries += 1;
                    let opening = Opening { thread, name: &region.name, entry: region.entries };
                    (Ok(index), contracts.open(&opening, plans.unwrap_or(&region.plans), court))
                }
                Err(own) => (
                    Err(name.clone()),
                    contracts.open(&Opening { thread, name, entry: 1 }, plans.unwrap_or(&own), court),
                ),
            };
        Open { region, thread, serial, launches_before }
    }

    /// Gives a new name totals of its own; if there is no room, gives its contracts instead.
    fn admit(&mut self, name: &Name, contracts: &mut Contracts) -> Result<RegionIndex, Arc<[PlanId]>> {
        let plans = contracts.plans_for(&[name.as_str()]);
        let room = if plans.is_empty() { MAX_NAMES } else { MAX_MATCHED_NAMES };
        if self.known.len() >= room && (plans.is_empty() || !contracts.spells_out(name.as_str())) {
            return Err(plans);
        }
        let index = RegionIndex(self.known.len() as u32);
        let name = name.unshared();
        self.known.push(Region {
            name: name.clone(),
            plans,
            entries: 0,
            launches: 0,
            other_thread_launches: 0,
        });
        self.by_name.insert(name, index);
        Ok(index)
    }

    pub fn close(&mut self, open: &Open, contracts: &mut Contracts, court: &mut Court<'_>) {
        if let Some(index) = open.region() {
            let (own, others) = launches_in(open, court.ledger);
            let region = &mut self.known[index.0 as usize];
            region.launches += own;
            region.other_thread_launches += others;
        }
        if let Some(serial) = open.serial {
            contracts.close(serial, court);
        }
    }

    pub fn push(&mut self, thread: ThreadId, name: &Name, contracts: &mut Contracts, court: &mut Court<'_>) {
        self.ranges += 1;
        let open = self.open(thread, name, None, contracts, court);
        let stack = self.stacks.entry(thread).or_default();
        if stack.open.len() < MAX_OPEN {
            stack.open.push(open);
        } else {
            stack.excess += 1;
            contracts.give_up(open.serial, court);
        }
    }

    pub fn pop(&mut self, thread: ThreadId, contracts: &mut Contracts, court: &mut Court<'_>) {
        let stack = self.stacks.entry(thread).or_default();
        if stack.excess > 0 {
            stack.excess -= 1;
        } else if let Some(open) = stack.open.pop() {
            self.close(&open, contracts, court);
        } else {
            never_opened("roctxRangePop", thread, court);
        }
    }

    pub fn start(
        &mut self,
        thread: ThreadId,
        range: RangeId,
        name: &Name,
        contracts: &mut Contracts,
        court: &mut Court<'_>,
    ) {
        self.ranges += 1;
        let open = self.open(thread, name, None, contracts, court);
        if self.started.len() >= MAX_OPEN {
            self.excess_started += 1;
            contracts.give_up(open.serial, court);
        } else if let Some(replaced) = self.started.insert(range, open) {
            self.close(&replaced, contracts, court);
        }
    }

    pub fn stop(
        &mut self,
        thread: ThreadId,
        range: RangeId,
        contracts: &mut Contracts,
        court: &mut Court<'_>,
    ) {
        match self.started.remove(&range) {
            Some(open) => self.close(&open, contracts, court),
            None if self.excess_started > 0 => self.excess_started -= 1,
            None => never_opened("roctxRangeStop", thread, court),
        }
    }

    pub fn thread_ended(&mut self, thread: ThreadId, contracts: &mut Contracts, court: &mut Court<'_>) {
        for open in self.stacks.remove(&thread).unwrap_or_default().open.iter().rev() {
            self.never_closed(open, court.ledger, court.findings);
            self.close(open, contracts, court);
        }
    }

    fn still_open(&self) -> Vec<&Open> {
        let mut open: Vec<_> =
            self.stacks.values().flat_map(|stack| &stack.open).chain(self.started.values()).collect();
        open.sort_by_key(|open| (open.thread, open.launches_before));
        open
    }

    pub fn conclude(&self, ledger: &Ledger, findings: &mut Findings) {
        self.still_open().into_iter().for_each(|open| self.never_closed(open, ledger, findings));
    }

    fn never_closed(&self, open: &Open, ledger: &Ledger, findings: &mut Findings) {
        let name = open.region.as_ref().map_or_else(|name| name, |&index| self.name(index));
        findings.raise(rules::REGION_UNBALANCED, name, || {
            Finding::new(rules::REGION_UNBALANCED, format!("range \"{name}\" was opened and never closed"))
                .detail(format!("opened by {}", ledger.threads.describe(open.thread)))
                .help("an early return, an exception or an exit may have skipped its end")
                .at(Place { region: Some(name.to_string()), thread: Some(open.thread.0), ..ledger.here() })
        });
    }

    pub fn totals(&self, ledger: &Ledger) -> Vec<RegionTotals> {
        let closed = |region: &Region| RegionTotals {
            name: region.name.to_string(),
            entries: region.entries,
            launches: region.launches,
            other_thread_launches: region.other_thread_launches,
        };
        let mut totals: Vec<_> = self.known.iter().map(closed).collect();
        for (open, index) in self.still_open().into_iter().filter_map(|open| Some((open, open.region()?))) {
            let (own, others) = launches_in(open, ledger);
            totals[index.0 as usize].launches += own;
            totals[index.0 as usize].other_thread_launches += others;
        }
        totals
    }
}

/// Launches since it opened: by its own thread and the autograd threads, and by the rest.
fn launches_in(open: &Open, ledger: &Ledger) -> (u64, u64) {
    let (own, all) = ledger.threads.launches(open.thread);
    let own = own.saturating_sub(open.launches_before.0);
    (own, (all - open.launches_before.1).saturating_sub(own))
}

fn never_opened(call: &'static str, thread: ThreadId, court: &mut Court<'_>) {
    // A guard that joined late did not see the range begin.
    if court.ledger.source.saw_the_start() {
        court.findings.raise(rules::REGION_UNBALANCED, ("unopened", call), || {
            Finding::new(rules::REGION_UNBALANCED, format!("{call} closed a range that was not open"))
                .detail(format!("called by {}", court.ledger.threads.describe(thread)))
                .help(
                    "a push is popped once, by the thread that made it; roctxRangeStart works across threads",
                )
                .at(Place { call: Some(call.to_owned()), thread: Some(thread.0), ..court.ledger.here() })
        });
    }
}
