//! One thread's Python calls and `with` blocks, kept nested even where the program's are not.
//!
//! A block can outlive the call that opened it, as in a `contextmanager`; that call then ends with the block.
//! A block that is closed from inside later calls ends at once, and those calls go on outside it.
//! A coroutine takes its blocks along when it is suspended, so that other tasks' work is not counted in them.

use rustc_hash::FxHashMap;

use crate::event::FunctionId;

/// Whether calls are recorded. An inner mode cannot undo an outer one that comes later in this list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mode {
    #[default]
    Off,
    Record,
    Hide,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Block {
    Profile,
    NoProfile,
    Region(FunctionId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    /// With the address of its code, or of a built-in function's definition.
    Call(usize),
    Block {
        block: Block,
        needs_hook: bool,
    },
    /// Waits for what was opened inside it.
    Ended,
}

#[derive(Clone, Copy)]
struct Entry {
    kind: Kind,
    shown: Option<FunctionId>,
    asks_for: Mode,
    /// What holds inside it.
    mode: Mode,
}

/// Hears of the entries that the call tree shows, properly nested.
pub trait TreeSink {
    fn entered(&mut self, function: FunctionId);
    fn left(&mut self);
    /// The next `count` entries to be left have not ended, and are the next to be entered.
    fn moving(&mut self, count: usize);
}

#[derive(Default)]
pub struct Stack {
    entries: Vec<Entry>,
    /// The blocks of suspended coroutines, by the address of the frame.
    parked: FxHashMap<usize, Vec<Entry>>,
    /// Blocks, parked or not, that need calls to be followed.
    hook_users: usize,
}

impl Stack {
    #[inline]
    pub fn needs_hook(&self) -> bool {
        self.hook_users > 0
    }

    #[inline]
    pub fn mode(&self) -> Mode {
        self.entries.last().map_or(Mode::Off, |entry| entry.mode)
    }

    #[inline(always)]
    fn push(&mut self, kind: Kind, shown: Option<FunctionId>, asks_for: Mode, sink: &mut impl TreeSink) {
        self.entries.push(Entry { kind, shown, asks_for, mode: self.mode().max(asks_for) });
        if let Some(function) = shown {
            sink.entered(function);
        }
    }

    #[inline(always)]
    fn pop(&mut self, sink: &mut impl TreeSink) {
        if self.entries.pop().is_some_and(|entry| entry.shown.is_some()) {
            sink.left();
        }
    }

    #[inline(always)]
    fn has_ended_call_on_top(&self) -> bool {
        self.entries.last().is_some_and(|entry| entry.kind == Kind::Ended)
    }

    fn end(&mut self, index: usize, sink: &mut impl TreeSink) {
        if index + 1 == self.entries.len() {
            self.pop_from(index, sink);
        } else {
            self.end_later(index);
        }
    }

    #[cold]
    fn end_later(&mut self, index: usize) {
        self.entries[index] = Entry { kind: Kind::Ended, asks_for: Mode::Off, ..self.entries[index] };
        let mut mode = self.entries[..index].last().map_or(Mode::Off, |entry| entry.mode);
        for entry in &mut self.entries[index..] {
            mode = mode.max(entry.asks_for);
            entry.mode = mode;
        }
    }

    /// Ends an entry, with the calls that waited for it, and keeps what is inside it.
    fn end_now(&mut self, index: usize, sink: &mut impl TreeSink) {
        let inner = self.entries[index + 1..].to_vec();
        if let count @ 1.. = inner.iter().filter(|entry| entry.shown.is_some()).count() {
            sink.moving(count);
        }
        self.pop_from(index, sink);
        self.push_again(inner, sink);
    }

    /// Also pops the ended calls that waited for those entries.
    #[inline(never)]
    fn pop_from(&mut self, index: usize, sink: &mut impl TreeSink) {
        while self.entries.len() > index || self.has_ended_call_on_top() {
            self.pop(sink);
        }
    }

    fn push_again(&mut self, entries: Vec<Entry>, sink: &mut impl TreeSink) {
        for Entry { kind, shown, asks_for, .. } in entries {
            self.push(kind, shown, asks_for, sink);
        }
    }

    /// The place of the innermost call, if it is one of `code`. If not, that call began before the hook did.
    #[inline]
    fn innermost_call(&self, code: usize) -> Option<usize> {
        let index = self.entries.iter().rposition(|entry| matches!(entry.kind, Kind::Call(_)))?;
        (self.entries[index].kind == Kind::Call(code)).then_some(index)
    }

    #[inline(always)]
    pub fn call(&mut self, code: usize, shown: Option<FunctionId>, mode: Mode, sink: &mut impl TreeSink) {
        self.push(Kind::Call(code), shown, mode, sink);
    }

    #[inline]
    pub fn leave(&mut self, code: usize, sink: &mut impl TreeSink) {
        if let Some(index) = self.innermost_call(code) {
            self.end(index, sink);
        }
    }

    /// Leaves the innermost call if it is of `code` and all that it opened has ended.
    #[inline(always)]
    pub fn try_leave(&mut self, code: usize, sink: &mut impl TreeSink) -> bool {
        let is_innermost = self.entries.last().is_some_and(|entry| entry.kind == Kind::Call(code));
        if is_innermost {
            self.pop(sink);
            if self.has_ended_call_on_top() {
                self.pop_from(self.entries.len(), sink);
            }
        }
        is_innermost
    }

    /// Leaves a coroutine, and parks the blocks that are open in it.
    pub fn suspend(&mut self, code: usize, frame: usize, sink: &mut impl TreeSink) {
        let Some(index) = self.innermost_call(code) else { return };
        let blocks: Vec<_> =
            self.entries[index + 1..].iter().filter(|entry| entry.kind != Kind::Ended).copied().collect();
        self.pop_from(index, sink);
        if !blocks.is_empty() {
            self.parked.insert(frame, blocks);
        }
    }

    pub fn has_parked_blocks(&self) -> bool {
        !self.parked.is_empty()
    }

    /// Opens a coroutine's parked blocks again. It follows the [`Stack::call`] that resumes it.
    pub fn resume(&mut self, frame: usize, sink: &mut impl TreeSink) {
        if let Some(blocks) = self.parked.remove(&frame) {
            self.push_again(blocks, sink);
        }
    }

    /// `coroutine` is the code of the one that may be suspended with the block open.
    pub fn open(&mut self, block: Block, coroutine: Option<usize>, sink: &mut impl TreeSink) {
        let is_known = |code| self.entries.iter().any(|entry| entry.kind == Kind::Call(code));
        if let Some(code) = coroutine.filter(|&code| !is_known(code)) {
            self.call(code, None, Mode::Off, sink);
        }
        let (shown, mode) = match block {
            Block::Profile => (None, Mode::Record),
            Block::NoProfile => (None, Mode::Hide),
            Block::Region(function) => (Some(function), Mode::Off),
        };
        let needs_hook = block == Block::Profile || coroutine.is_some();
        self.hook_users += usize::from(needs_hook);
        self.push(Kind::Block { block, needs_hook }, shown, mode, sink);
    }

    /// Closes the innermost such block. False if there is none.
    pub fn close(&mut self, block: Block, sink: &mut impl TreeSink) -> bool {
        let is_it = |entry: &Entry| matches!(entry.kind, Kind::Block { block: open, .. } if open == block);
        let closed = match self.entries.iter().rposition(is_it) {
            Some(index) => {
                let entry = self.entries[index];
                self.end_now(index, sink);
                Some(entry)
            }
            None => self.unpark(is_it),
        };
        if let Some(Entry { kind: Kind::Block { needs_hook: true, .. }, .. }) = closed {
            self.hook_users -= 1;
            if !self.needs_hook() {
                self.leave_all_calls(sink);
            }
        }
        closed.is_some()
    }

    fn unpark(&mut self, is_it: impl Fn(&Entry) -> bool) -> Option<Entry> {
        let mut parked = self.parked.values_mut();
        let entry = parked.find_map(|blocks| blocks.iter().rposition(&is_it).map(|at| blocks.remove(at)));
        self.parked.retain(|_, blocks| !blocks.is_empty());
        entry
    }

    /// Without the hook, their ends would not be heard of.
    fn leave_all_calls(&mut self, sink: &mut impl TreeSink) {
        while let Some(index) = self.entries.iter().rposition(|entry| matches!(entry.kind, Kind::Call(_))) {
            self.end(index, sink);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The tree so far, such as `1(2())`.
    impl TreeSink for String {
        fn entered(&mut self, function: FunctionId) {
            self.push_str(&format!("{function}("));
        }

        fn left(&mut self) {
            self.push(')');
        }

        fn moving(&mut self, count: usize) {
            self.push_str(&"~".repeat(count));
        }
    }

    const REGION: Block = Block::Region(FunctionId(9));

    fn call(stack: &mut Stack, code: u32, tree: &mut String) {
        stack.call(code as usize, Some(FunctionId(code)), Mode::Off, tree);
    }

    #[test]
    fn a_call_lasts_as_long_as_a_block_that_it_left_open() {
        let (mut stack, mut tree) = (Stack::default(), String::new());
        call(&mut stack, 1, &mut tree);
        stack.open(REGION, None, &mut tree);
        stack.leave(1, &mut tree);
        call(&mut stack, 2, &mut tree);
        assert!(stack.close(REGION, &mut tree));
        stack.leave(2, &mut tree);
        assert_eq!(tree, "1(9(2(~)))2()");
    }

    #[test]
    fn a_suspended_coroutine_takes_its_blocks_along() {
        let (mut stack, mut tree) = (Stack::default(), String::new());
        stack.open(REGION, Some(1), &mut tree);
        stack.suspend(1, 100, &mut tree);
        call(&mut stack, 2, &mut tree);
        stack.leave(2, &mut tree);
        call(&mut stack, 1, &mut tree);
        stack.resume(100, &mut tree);
        stack.close(REGION, &mut tree);
        assert_eq!(tree, "9()2()1(9())");
        assert!(!stack.needs_hook());
    }

    #[test]
    fn any_order_of_steps_leaves_the_tree_balanced() {
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut stack, mut tree, mut open) = (Stack::default(), String::new(), Vec::new());
            stack.open(Block::Profile, None, &mut tree);
            for frame in 0..60 {
                let code = random.u32(1..3);
                match random.u8(..6) {
                    0 => call(&mut stack, code, &mut tree),
                    1 => stack.leave(code as usize, &mut tree),
                    2 => stack.suspend(code as usize, frame, &mut tree),
                    3 => stack.resume(random.usize(..=frame), &mut tree),
                    4 if !open.is_empty() => {
                        assert!(stack.close(open.swap_remove(random.usize(..open.len())), &mut tree));
                    }
                    _ => {
                        open.push([Block::Profile, Block::NoProfile, REGION][random.usize(..3)]);
                        stack.open(open[open.len() - 1], random.bool().then_some(code as usize), &mut tree);
                    }
                }
            }
            for block in open.into_iter().chain([Block::Profile]) {
                assert!(stack.close(block, &mut tree), "seed {seed}");
            }
            assert_eq!(tree.matches('(').count(), tree.matches(')').count(), "seed {seed}");
            assert!(stack.entries.is_empty() && !stack.has_parked_blocks() && !stack.needs_hook());
        }
    }
}
