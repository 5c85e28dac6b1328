//! Python functions: each call goes in the call tree, and is a region if a contract names it.

use std::sync::Arc;

use super::Checker;
use super::call_tree::CallTree;
use super::contract::{Contracts, Court, PlanId};
use super::regions::{Open, RegionIndex, Regions};
use crate::event::{Function, FunctionId, Name, ThreadId};
use crate::report::CallNode;

struct Known {
    function: Function,
    region: Name,
    /// Looked up at its first call.
    plans: Option<Arc<[PlanId]>>,
}

impl Known {
    /// None if it is no region.
    #[inline(never)]
    fn open(
        &mut self,
        thread: ThreadId,
        regions: &mut Regions,
        contracts: &mut Contracts,
        court: &mut Court<'_>,
    ) -> Option<Open> {
        let plans = self.plans.get_or_insert_with(|| contracts.plans_for(&names_of(&self.function)));
        (!plans.is_empty() || self.function.is_user_region)
            .then(|| regions.open(thread, &self.region, Some(plans), contracts, court))
    }
}

/// Calls that outlast a region around them. They are left and entered again, and their own regions stay open.
struct Move {
    thread: ThreadId,
    yet_to_leave: usize,
    /// Outermost last.
    left: Vec<Option<Open>>,
}

#[derive(Default)]
pub struct Functions {
    known: Vec<Option<Known>>,
    pub tree: CallTree,
    /// The calls that are regions, each with its depth, innermost last.
    open: Vec<(ThreadId, usize, Open)>,
    moves: Vec<Move>,
    pub calls: u64,
}

impl Checker {
    /// The thread's next `count` returns, and as many calls after them, only move calls up the tree.
    pub fn expect_moved_calls(&mut self, thread: ThreadId, count: usize) {
        // Only dropped events leave one unfinished.
        self.functions.moves.retain(|each| each.thread != thread);
        self.functions.moves.push(Move { thread, yet_to_leave: count, left: Vec::new() });
    }
}

/// The names by which a contract can mean a function.
pub fn names_of(function: &Function) -> [&str; 3] {
    [&function.name, &function.qualified_name, &function.label]
}

impl Functions {
    pub fn add(&mut self, id: FunctionId, function: &Function) {
        let index = id.0 as usize;
        if self.known.len() <= index {
            self.known.resize_with(index + 1, || None);
        }
        let name = if function.qualified_name.is_empty() { &function.name } else { &function.qualified_name };
        self.known[index] = Some(Known { function: function.clone(), region: Name::new(name), plans: None });
    }

    pub fn match_again(&mut self) {
        self.known.iter_mut().flatten().for_each(|known| known.plans = None);
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.known.iter().flatten().map(|known| known.region.as_str())
    }

    pub fn innermost(&self, thread: ThreadId) -> Option<RegionIndex> {
        self.open.iter().rev().find(|(owner, ..)| *owner == thread).and_then(|(.., open)| open.region())
    }

    #[inline(always)]
    pub fn enter(
        &mut self,
        thread: ThreadId,
        id: FunctionId,
        regions: &mut Regions,
        contracts: &mut Contracts,
        court: &mut Court<'_>,
    ) {
        if let Some(index) = self.moves.iter().position(|each| each.thread == thread) {
            return self.enter_again(index, id);
        }
        self.calls += 1;
        let depth = self.tree.enter(thread, id, true);
        // Its announcement can be among dropped events.
        let Some(Some(known)) = self.known.get_mut(id.0 as usize) else { return };
        contracts.called(thread, id, &known.function, depth as u64, court.ledger);
        if known.function.is_user_region || known.plans.as_ref().is_none_or(|plans| !plans.is_empty()) {
            self.open.extend(known.open(thread, regions, contracts, court).map(|open| (thread, depth, open)));
        }
    }

    #[cold]
    fn enter_again(&mut self, index: usize, id: FunctionId) {
        let Move { thread, ref mut left, .. } = self.moves[index];
        let depth = self.tree.enter(thread, id, false);
        self.open.extend(left.pop().flatten().map(|open| (thread, depth, open)));
        if left.is_empty() {
            self.moves.swap_remove(index);
        }
    }

    /// False if the thread was in no call.
    #[inline(always)]
    pub fn leave(
        &mut self,
        thread: ThreadId,
        regions: &mut Regions,
        contracts: &mut Contracts,
        court: &mut Court<'_>,
    ) -> bool {
        let Some(depth) = self.tree.leave(thread) else { return false };
        if !self.moves.is_empty() || self.open.last().is_some_and(|open| open.0 != thread || open.1 == depth)
        {
            self.close(thread, depth, regions, contracts, court);
        }
        true
    }

    /// Closes the call's region, if it is one and has ended.
    #[inline(never)]
    fn close(
        &mut self,
        thread: ThreadId,
        depth: usize,
        regions: &mut Regions,
        contracts: &mut Contracts,
        court: &mut Court<'_>,
    ) {
        let innermost = self.open.iter().rposition(|(owner, ..)| *owner == thread);
        let open = innermost.filter(|&index| self.open[index].1 == depth).map(|at| self.open.remove(at).2);
        if let Some(moving) =
            self.moves.iter_mut().find(|each| each.thread == thread && each.yet_to_leave > 0)
        {
            moving.yet_to_leave -= 1;
            moving.left.push(open);
        } else if let Some(open) = open {
            regions.close(&open, contracts, court);
        }
    }

    pub fn thread_ended(
        &mut self,
        thread: ThreadId,
        regions: &mut Regions,
        contracts: &mut Contracts,
        court: &mut Court<'_>,
    ) {
        self.moves.retain(|each| each.thread != thread);
        while self.leave(thread, regions, contracts, court) {}
        self.tree.thread_ended(thread);
    }

    pub fn call_tree(&self) -> Vec<CallNode> {
        self.tree.flatten(|id| match self.known.get(id.0 as usize) {
            Some(Some(known)) => known.function.label.clone(),
            _ => "<unknown function>".to_owned(),
        })
    }
}
