//! Regions: which are open on each thread, and their totals by name.

use rustc_hash::FxHashMap;

use super::threads::LaunchCounts;
use super::{State, Threads};
use crate::config::{Pattern, Rules};
use crate::event::{FunctionId, Name, RangeId, ThreadId};
use crate::report::RegionTotals;
use crate::sorted::sorted_by_key;

/// Names that get totals. Programs that put a step number in a name have no end of them.
const MAX_NAMES: usize = 1024;
/// Room beyond that for names that a regex contract matches. A name that a contract spells out always has room.
const MAX_MATCHED_NAMES: usize = 8192;
/// Ranges that are followed at once, on one thread's stack or started in the process.
const MAX_OPEN: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RegionIndex(pub u32);

/// Tells one entry of a region from all others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct EntryId(pub u64);

/// A region, and which entry of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegionEntry {
    pub region: RegionIndex,
    /// Counts from 1.
    pub number: u64,
}

struct Region {
    name: Name,
    entries: u64,
    launches: u64,
    other_thread_launches: u64,
}

/// One entry of a region.
#[derive(Clone)]
pub struct Entry {
    pub id: EntryId,
    /// `Err` holds a name that there was no room for.
    region: Result<RegionIndex, Name>,
    /// Counts the entries of its name from 1.
    pub number: u64,
    pub thread: ThreadId,
    /// Set if it is a call of a Python function.
    pub function: Option<FunctionId>,
    /// It began as a call that `run` follows, and goes on as the range of the same name that the call opened.
    pub is_continued: bool,
    launches_before: LaunchCounts,
}

impl Entry {
    pub fn region(&self) -> Option<RegionIndex> {
        self.region.as_ref().ok().copied()
    }

    /// Launches since it opened.
    fn launches(&self, threads: &Threads) -> LaunchCounts {
        let (now, before) = (threads.launches(self.thread), self.launches_before);
        let own = now.own.saturating_sub(before.own);
        LaunchCounts { own, others: (now.own + now.others - before.own - before.others).saturating_sub(own) }
    }
}

/// How a region was left.
pub enum Left {
    Closed(Entry),
    /// Its thread ended while it was open.
    Unclosed(Entry),
    /// Too many are open, so its end will not be seen.
    Abandoned(Entry),
    /// This function closed a range that was not open.
    NeverOpened(ThreadId, &'static str),
}

#[derive(Default)]
struct Stack {
    open: Vec<Entry>,
    /// Pushes above [`MAX_OPEN`], which are only counted.
    excess: u64,
}

#[derive(Default)]
pub struct Regions {
    /// The regions that contracts name.
    patterns: Vec<Pattern>,
    known: Vec<Region>,
    by_name: FxHashMap<Name, RegionIndex>,
    stacks: FxHashMap<ThreadId, Stack>,
    started: FxHashMap<RangeId, Entry>,
    /// The calls of Python functions that `run` follows, oldest first.
    calls: Vec<(RangeId, Entry)>,
    excess_started: u64,
    entries: u64,
    pub ranges: u64,
}

impl Regions {
    pub fn add_rules(&mut self, rules: &Rules) {
        self.patterns.extend(rules.contracts.iter().filter_map(|contract| contract.region.clone()));
    }

    pub(super) fn has_contract(&self, name: &str) -> bool {
        self.patterns.iter().any(|pattern| pattern.matches(name))
    }

    pub fn name(&self, region: RegionIndex) -> &Name {
        &self.known[region.0 as usize].name
    }

    pub fn name_of<'a>(&'a self, entry: &'a Entry) -> &'a Name {
        entry.region.as_ref().map_or_else(|name| name, |&index| self.name(index))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.known.iter().map(|region| region.name.as_str())
    }

    pub fn has_any(&self) -> bool {
        !self.known.is_empty()
    }

    pub fn next_id(&mut self) -> EntryId {
        self.entries += 1;
        EntryId(self.entries)
    }

    pub(super) fn enter(
        &mut self,
        thread: ThreadId,
        name: &Name,
        function: Option<FunctionId>,
        is_call: bool,
        threads: &Threads,
    ) -> Entry {
        let is_namesake = |(_, call): &(_, Entry)| call.thread == thread && self.name_of(call) == name;
        if let Some(index) = self.calls.iter().rposition(is_namesake).filter(|_| !is_call) {
            return Entry { is_continued: true, ..self.calls.remove(index).1 };
        }
        let index = self.by_name.get(name).copied().or_else(|| self.admit(name, function.is_some()));
        let number = index.map_or(1, |index| {
            self.known[index.0 as usize].entries += 1;
            self.known[index.0 as usize].entries
        });
        let (id, region) = (self.next_id(), index.ok_or_else(|| name.clone()));
        Entry {
            id,
            region,
            number,
            thread,
            function,
            is_continued: false,
            launches_before: threads.launches(thread),
        }
    }

    /// Gives a new name totals of its own, if there is room.
    fn admit(&mut self, name: &Name, is_function: bool) -> Option<RegionIndex> {
        let matching = || self.patterns.iter().filter(|pattern| pattern.matches(name.as_str()));
        let has_room = self.known.len() < MAX_NAMES
            || (self.known.len() < MAX_MATCHED_NAMES && (is_function || matching().next().is_some()))
            || matching().any(|pattern| !pattern.is_regex());
        has_room.then(|| {
            let (index, name) = (RegionIndex(self.known.len() as u32), name.unshared());
            self.known.push(Region { name: name.clone(), entries: 0, launches: 0, other_thread_launches: 0 });
            self.by_name.insert(name, index);
            index
        })
    }

    pub(super) fn close(&mut self, entry: Entry, threads: &Threads) -> Entry {
        if let Some(index) = entry.region() {
            let LaunchCounts { own, others } = entry.launches(threads);
            let region = &mut self.known[index.0 as usize];
            region.launches += own;
            region.other_thread_launches += others;
        }
        entry
    }

    /// Innermost first.
    fn calls_of(&self, thread: ThreadId) -> impl Iterator<Item = &Entry> {
        self.calls.iter().rev().map(|(_, call)| call).filter(move |call| call.thread == thread)
    }

    /// The ranges that are open, by thread and age.
    pub fn open(&self) -> Vec<&Entry> {
        let open = self.stacks.values().flat_map(|stack| &stack.open).chain(self.started.values());
        sorted_by_key(open, |entry| (entry.thread, entry.id.0))
    }

    pub fn totals(&self, threads: &Threads) -> Vec<RegionTotals> {
        let closed = |region: &Region| RegionTotals {
            name: region.name.to_string(),
            entries: region.entries,
            launches: region.launches,
            other_thread_launches: region.other_thread_launches,
        };
        let mut totals: Vec<_> = self.known.iter().map(closed).collect();
        for (entry, index) in self.open().into_iter().filter_map(|entry| Some((entry, entry.region()?))) {
            let LaunchCounts { own, others } = entry.launches(threads);
            totals[index.0 as usize].launches += own;
            totals[index.0 as usize].other_thread_launches += others;
        }
        totals
    }
}

impl State {
    /// The innermost region with totals that a thread is in.
    #[inline]
    pub fn innermost_region(&self, thread: ThreadId) -> Option<RegionEntry> {
        let ranges = self.regions.stacks.get(&thread).into_iter().flat_map(|stack| stack.open.iter().rev());
        ranges
            .chain(self.functions.regions_of(thread))
            .chain(self.regions.calls_of(thread))
            .find_map(|entry| Some(RegionEntry { region: entry.region()?, number: entry.number }))
    }

    pub fn is_in_region(&self, thread: ThreadId) -> bool {
        self.regions.stacks.get(&thread).is_some_and(|stack| !stack.open.is_empty())
            || self.functions.regions_of(thread).next().is_some()
            || self.regions.calls_of(thread).next().is_some()
            || self.regions.started.values().any(|entry| entry.thread == thread)
    }

    /// Begins a range. Keep it with [`Self::push_range`] or [`Self::start_range`].
    pub fn enter_range(&mut self, thread: ThreadId, name: &Name, is_call: bool) -> Entry {
        self.regions.ranges += 1;
        self.regions.enter(thread, name, None, is_call, &self.threads)
    }

    pub fn push_range(&mut self, entry: Entry) -> Option<Left> {
        let stack = self.regions.stacks.entry(entry.thread).or_default();
        if stack.open.len() >= MAX_OPEN {
            stack.excess += 1;
            return Some(Left::Abandoned(entry));
        }
        stack.open.push(entry);
        None
    }

    pub fn pop_range(&mut self, thread: ThreadId) -> Option<Left> {
        let stack = self.regions.stacks.entry(thread).or_default();
        if stack.excess > 0 {
            stack.excess -= 1;
            return None;
        }
        Some(match stack.open.pop() {
            Some(entry) => Left::Closed(self.regions.close(entry, &self.threads)),
            None => Left::NeverOpened(thread, "roctxRangePop"),
        })
    }

    pub fn start_range(&mut self, range: RangeId, entry: Entry) -> Option<Left> {
        if range.is_call() {
            self.regions.calls.push((range, entry));
            return None;
        }
        if self.regions.started.len() >= MAX_OPEN {
            self.regions.excess_started += 1;
            return Some(Left::Abandoned(entry));
        }
        let replaced = self.regions.started.insert(range, entry)?;
        Some(Left::Closed(self.regions.close(replaced, &self.threads)))
    }

    pub fn stop_range(&mut self, thread: ThreadId, range: RangeId) -> Option<Left> {
        if range.is_call() {
            let index = self.regions.calls.iter().rposition(|(id, _)| *id == range)?;
            let (_, entry) = self.regions.calls.remove(index);
            return Some(Left::Closed(self.regions.close(entry, &self.threads)));
        }
        match self.regions.started.remove(&range) {
            Some(entry) => Some(Left::Closed(self.regions.close(entry, &self.threads))),
            None if self.regions.excess_started > 0 => {
                self.regions.excess_started -= 1;
                None
            }
            None => Some(Left::NeverOpened(thread, "roctxRangeStop")),
        }
    }

    /// Closes the regions of a thread that has ended, innermost first.
    pub fn close_regions(&mut self, thread: ThreadId) -> Vec<Left> {
        let mut calls = self.functions.thread_ended(thread);
        calls.extend(
            self.regions.calls.extract_if(.., |(_, call)| call.thread == thread).map(|(_, call)| call),
        );
        let ranges = self.regions.stacks.remove(&thread).unwrap_or_default().open;
        let mut close = |entry| self.regions.close(entry, &self.threads);
        let mut left: Vec<_> = calls.into_iter().map(&mut close).map(Left::Closed).collect();
        left.extend(ranges.into_iter().rev().map(close).map(Left::Unclosed));
        left
    }

    pub fn forget_thread(&mut self, thread: ThreadId) {
        self.order_thread_end(thread);
        self.streams.thread_ended(thread, self.gpus.len() as u32);
        self.threads.remove(thread);
    }
}
