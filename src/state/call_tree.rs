//! The tree of Python calls, with the GPU work under each.

use rustc_hash::FxHashMap;

use crate::event::{Effect, Effects, FunctionId, ThreadId};
use crate::report::CallNode;

/// Past this many, a call on a new path gets no node, and its work goes to its nearest caller that has one.
const MAX_NODES: usize = 1 << 16;

#[derive(Clone, Copy, Default, PartialEq)]
struct GpuCounts {
    launches: u64,
    copies: u64,
    syncs: u64,
}

struct TreeNode {
    /// A thread's root has none.
    parent: Option<usize>,
    function: FunctionId,
    count: u64,
    own: GpuCounts,
    /// The child entered last, which is nearly always the next one too.
    last_child: Option<(FunctionId, usize)>,
}

/// Where a thread is in the tree.
struct Cursor {
    thread: ThreadId,
    node: usize,
    depth: usize,
    /// The innermost calls that have no node.
    unplaced: usize,
}

#[derive(Default)]
pub struct CallTree {
    /// A child comes after its parent.
    nodes: Vec<TreeNode>,
    children: FxHashMap<(usize, FunctionId), usize>,
    /// The thread that made the latest call is last.
    cursors: Vec<Cursor>,
}

impl CallTree {
    fn add_node(&mut self, parent: Option<usize>, function: FunctionId) -> Option<usize> {
        (self.nodes.len() < MAX_NODES).then(|| {
            self.nodes.push(TreeNode {
                parent,
                function,
                count: 0,
                own: GpuCounts::default(),
                last_child: None,
            });
            self.nodes.len() - 1
        })
    }

    /// Moves the thread's cursor to the end.
    #[cold]
    fn select(&mut self, thread: ThreadId) {
        match self.cursors.iter().rposition(|cursor| cursor.thread == thread) {
            Some(index) => self.cursors[index..].rotate_left(1),
            None => {
                // With no room for a root of its own, a thread shares the first one's.
                let node = self.add_node(None, FunctionId::default()).unwrap_or(0);
                self.cursors.push(Cursor { thread, node, depth: 0, unplaced: 0 });
            }
        }
    }

    #[inline(never)]
    fn find_child(&mut self, parent: usize, function: FunctionId) -> Option<usize> {
        let child = match self.children.get(&(parent, function)) {
            Some(&child) => child,
            None => {
                let child = self.add_node(Some(parent), function)?;
                self.children.insert((parent, function), child);
                child
            }
        };
        self.nodes[parent].last_child = Some((function, child));
        Some(child)
    }

    /// Gives the call's depth. `is_new` is false for a call that only moves, and was counted under another parent.
    #[inline(always)]
    pub fn enter(&mut self, thread: ThreadId, function: FunctionId, is_new: bool) -> usize {
        if self.cursors.last().is_none_or(|cursor| cursor.thread != thread) {
            self.select(thread);
        }
        let index = self.cursors.len() - 1;
        let Cursor { node, unplaced, depth, .. } = self.cursors[index];
        let child = match self.nodes[node].last_child {
            _ if unplaced > 0 => None,
            Some((last, child)) if last == function => Some(child),
            _ => self.find_child(node, function),
        };
        let cursor = &mut self.cursors[index];
        match child {
            Some(child) => {
                self.nodes[child].count += u64::from(is_new);
                cursor.node = child;
            }
            None => cursor.unplaced += 1,
        }
        cursor.depth += 1;
        depth
    }

    /// Gives the depth of the call that ended, if the thread was in one.
    #[inline(always)]
    pub fn leave(&mut self, thread: ThreadId) -> Option<usize> {
        let cursor = self.cursors.iter_mut().rfind(|cursor| cursor.thread == thread)?;
        cursor.depth = cursor.depth.checked_sub(1)?;
        match cursor.unplaced.checked_sub(1) {
            Some(unplaced) => cursor.unplaced = unplaced,
            None => cursor.node = self.nodes[cursor.node].parent?,
        }
        Some(cursor.depth)
    }

    pub fn thread_ended(&mut self, thread: ThreadId) {
        self.cursors.retain(|cursor| cursor.thread != thread);
    }

    /// An autograd thread outside Python works for the thread that called `backward`, the latest to make a call.
    fn work_of(&mut self, thread: ThreadId, is_autograd: bool) -> Option<&mut GpuCounts> {
        let mut in_calls = self.cursors.iter().rev().filter(|cursor| cursor.depth > 0);
        let own = in_calls.clone().find(|cursor| cursor.thread == thread);
        let cursor = own.or_else(|| in_calls.next().filter(|_| is_autograd))?;
        Some(&mut self.nodes[cursor.node].own)
    }

    pub fn launched(&mut self, thread: ThreadId, is_autograd: bool) {
        if let Some(work) = self.work_of(thread, is_autograd) {
            work.launches += 1;
        }
    }

    pub fn acted(&mut self, thread: ThreadId, is_autograd: bool, effects: Effects) {
        if let Some(work) = self.work_of(thread, is_autograd) {
            work.syncs += u64::from(effects.contains(Effect::HostSync));
            work.copies += u64::from(!effects.is_disjoint(Effect::DeviceToHost | Effect::HostToDevice));
        }
    }

    /// The tree in pre-order, with children in the order of their first calls.
    pub fn flatten(&self, label: impl Fn(FunctionId) -> String) -> Vec<CallNode> {
        let mut work: Vec<_> = self.nodes.iter().map(|node| node.own).collect();
        let mut children = vec![Vec::new(); self.nodes.len()];
        for (index, parent) in
            self.nodes.iter().enumerate().rev().filter_map(|(index, node)| Some((index, node.parent?)))
        {
            if self.nodes[index].count == 0
                && children[index].is_empty()
                && work[index] == GpuCounts::default()
            {
                continue;
            }
            let GpuCounts { launches, copies, syncs } = work[index];
            work[parent].launches += launches;
            work[parent].copies += copies;
            work[parent].syncs += syncs;
            children[parent].push(index);
        }
        let mut flat = Vec::new();
        let roots = (0..self.nodes.len()).filter(|&index| self.nodes[index].parent.is_none());
        for (thread, root) in (0..).zip(roots) {
            // Each list of children is in reverse, so popping takes the first.
            let mut pending: Vec<_> = children[root].iter().map(|&child| (child, 0)).collect();
            while let Some((index, depth)) = pending.pop() {
                let (TreeNode { function, count, .. }, GpuCounts { launches, copies, syncs }) =
                    (&self.nodes[index], work[index]);
                flat.push(CallNode {
                    label: label(*function),
                    thread,
                    depth,
                    count: *count,
                    launches,
                    copies,
                    syncs,
                });
                pending.extend(children[index].iter().map(|&child| (child, depth + 1)));
            }
        }
        flat
    }
}
