//! Python functions: each call goes in the call tree, and is a region if a contract names it.

use super::call_tree::CallTree;
use super::{Entry, Left, State};
use crate::event::{Function, FunctionId, Name, ThreadId};
use crate::report::CallNode;

struct Known {
    function: Function,
    region: Name,
    /// Looked up at its first call.
    is_region: Option<bool>,
}

/// Calls that outlast a region around them. They are left and entered again, and their own regions stay open.
struct Move {
    thread: ThreadId,
    yet_to_leave: usize,
    /// Outermost last.
    left: Vec<Option<Entry>>,
}

#[derive(Clone, Copy)]
pub struct PythonCall {
    pub thread: ThreadId,
    pub function: FunctionId,
    pub depth: usize,
    pub is_region: bool,
}

#[derive(Default)]
pub struct Functions {
    known: Vec<Option<Known>>,
    pub tree: CallTree,
    /// The calls that are regions, each with its depth, innermost last.
    open: Vec<(usize, Entry)>,
    moves: Vec<Move>,
    pub calls: u64,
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
        self.known[index] =
            Some(Known { function: function.clone(), region: Name::new(name), is_region: None });
    }

    pub fn get(&self, id: FunctionId) -> Option<&Function> {
        self.known.get(id.0 as usize)?.as_ref().map(|known| &known.function)
    }

    /// For new contracts.
    pub fn match_again(&mut self) {
        self.known.iter_mut().flatten().for_each(|known| known.is_region = None);
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.known.iter().flatten().map(|known| known.region.as_str())
    }

    /// Innermost first.
    pub(super) fn regions_of(&self, thread: ThreadId) -> impl Iterator<Item = &Entry> {
        self.open.iter().rev().map(|(_, entry)| entry).filter(move |entry| entry.thread == thread)
    }

    /// The thread's next `count` returns, and as many calls after them, only move calls up the tree.
    pub fn expect_moved_calls(&mut self, thread: ThreadId, count: usize) {
        // Only dropped events leave one unfinished.
        self.moves.retain(|each| each.thread != thread);
        self.moves.push(Move { thread, yet_to_leave: count, left: Vec::new() });
    }

    #[cold]
    fn enter_again(&mut self, index: usize, id: FunctionId) {
        let Move { thread, ref mut left, .. } = self.moves[index];
        let depth = self.tree.enter(thread, id, false);
        self.open.extend(left.pop().flatten().map(|entry| (depth, entry)));
        if left.is_empty() {
            self.moves.swap_remove(index);
        }
    }

    /// The call's region, if it is one and has ended.
    #[inline(never)]
    fn take_region(&mut self, thread: ThreadId, depth: usize) -> Option<Entry> {
        let innermost = self.open.iter().rposition(|(_, entry)| entry.thread == thread);
        let entry =
            innermost.filter(|&index| self.open[index].0 == depth).map(|index| self.open.remove(index).1);
        let Some(moving) = self.moves.iter_mut().find(|each| each.thread == thread && each.yet_to_leave > 0)
        else {
            return entry;
        };
        moving.yet_to_leave -= 1;
        moving.left.push(entry);
        None
    }

    /// Gives the regions that were still open, innermost first.
    pub(super) fn thread_ended(&mut self, thread: ThreadId) -> Vec<Entry> {
        self.moves.retain(|each| each.thread != thread);
        self.tree.thread_ended(thread);
        let mut open: Vec<_> =
            self.open.extract_if(.., |(_, entry)| entry.thread == thread).map(|open| open.1).collect();
        open.reverse();
        open
    }

    pub fn call_tree(&self) -> Vec<CallNode> {
        self.tree
            .flatten(|id| self.get(id).map_or("<unknown function>", |function| &function.label).to_owned())
    }
}

impl State {
    /// None if the call only moves in the tree, or its function's announcement was among dropped events.
    #[inline(always)]
    pub fn enter_function(&mut self, thread: ThreadId, function: FunctionId) -> Option<PythonCall> {
        let functions = &mut self.functions;
        if let Some(index) = functions.moves.iter().position(|each| each.thread == thread) {
            functions.enter_again(index, function);
            return None;
        }
        functions.calls += 1;
        let depth = functions.tree.enter(thread, function, true);
        let known = functions.known.get_mut(function.0 as usize)?.as_mut()?;
        let is_region = *known.is_region.get_or_insert_with(|| {
            known.function.is_user_region
                || names_of(&known.function).iter().any(|name| self.regions.has_contract(name))
        });
        Some(PythonCall { thread, function, depth, is_region })
    }

    pub fn enter_function_region(&mut self, call: &PythonCall) -> Option<Entry> {
        let name = &self.functions.known.get(call.function.0 as usize)?.as_ref()?.region;
        let entry = self.regions.enter(call.thread, name, Some(call.function), false, &self.threads);
        self.functions.open.push((call.depth, entry.clone()));
        Some(entry)
    }

    #[inline(always)]
    pub fn leave_function(&mut self, thread: ThreadId) -> Option<Left> {
        let functions = &mut self.functions;
        let depth = functions.tree.leave(thread)?;
        let may_be_region =
            functions.open.last().is_some_and(|open| open.1.thread != thread || open.0 == depth);
        if functions.moves.is_empty() && !may_be_region {
            return None;
        }
        let entry = functions.take_region(thread, depth)?;
        Some(Left::Closed(self.regions.close(entry, &self.threads)))
    }
}
