//! Call stacks, each stored once and named by its id.
//!
//! Unwinding takes microseconds, and every launch needs its stack. So a thread unwinds each stack once, and notes
//! where on its stack each return address was. A return address fixes the size of the frame that it returns to, and so
//! the place of the next one. From then on the thread only has to read those places again.

use std::time::Duration;

use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::cpython;
use crate::event::{SourceLine, StackId};

const MAX_FRAMES: usize = 64;
/// Past this many stacks only the innermost frames of new ones are kept, and past twice as many none.
const MAX_STACKS: usize = 1 << 15;
const FEW_FRAMES: usize = 6;
/// A thread's cache starts again at this size.
const MAX_CACHED: usize = 1 << 16;
/// A forked child can inherit the lock as taken.
const PATIENCE: Duration = Duration::from_secs(2);

/// Innermost frame first, before any symbol is looked up.
#[derive(Default, PartialEq, Eq, Hash)]
pub struct Stack {
    pub addresses: Box<[usize]>,
    pub python: Box<[&'static SourceLine]>,
}

struct Depot {
    /// The stack with id 1 comes first.
    stacks: Vec<&'static Stack>,
    ids: FxHashMap<&'static Stack, StackId>,
    lines: FxHashSet<&'static SourceLine>,
}

static DEPOT: Mutex<Depot> = Mutex::new(Depot {
    stacks: Vec::new(),
    ids: FxHashMap::with_hasher(FxBuildHasher),
    lines: FxHashSet::with_hasher(FxBuildHasher),
});

pub fn get(id: StackId) -> Option<&'static Stack> {
    DEPOT.try_lock_for(PATIENCE)?.stacks.get((id.0 as usize).checked_sub(1)?).copied()
}

fn store(addresses: &[usize], python: Vec<SourceLine>) -> StackId {
    let Some(mut depot) = DEPOT.try_lock_for(PATIENCE).filter(|depot| depot.stacks.len() < 2 * MAX_STACKS)
    else {
        return StackId::default();
    };
    let Depot { stacks, ids, lines } = &mut *depot;
    let depth = if stacks.len() < MAX_STACKS { MAX_FRAMES } else { FEW_FRAMES };
    let share = |line: SourceLine| {
        let line = lines.get(&line).copied().unwrap_or_else(|| Box::leak(Box::new(line)));
        lines.insert(line);
        line
    };
    let python = python.into_iter().take(depth).map(share).collect();
    let stack = Stack { addresses: addresses.iter().copied().take(depth).collect(), python };
    ids.get(&stack).copied().unwrap_or_else(|| {
        let (stack, id) = (&*Box::leak(Box::new(stack)), StackId(stacks.len() as u32 + 1));
        stacks.push(stack);
        ids.insert(stack, id);
        id
    })
}

/// Where the return address of a call in progress is, on the calling thread's stack.
#[derive(Clone, Copy)]
pub struct ReturnSlot(*const usize);

impl ReturnSlot {
    /// # Safety
    /// `slot` holds the return address of a call on this thread, and the result is not used after that call returns.
    #[inline(always)]
    pub unsafe fn new(slot: *const usize) -> Self {
        Self(slot)
    }
}

/// The return addresses at `lowest` and above, each after its place.
fn unwind(lowest: usize) -> Vec<(usize, usize)> {
    let mut frames = Vec::with_capacity(MAX_FRAMES);
    // SAFETY: the unwinder is thread-safe on Linux. The crate's lock would make this thread wait for symbol lookups.
    unsafe {
        backtrace::trace_unsynchronized(|frame| {
            let (slot, address) =
                ((frame.sp() as usize).wrapping_sub(size_of::<usize>()), frame.ip() as usize);
            if slot >= lowest && address != 0 {
                frames.push((slot, address));
            }
            frames.len() < MAX_FRAMES
        });
    }
    frames
}

/// This thread's whole stack. It is not cached.
pub fn unwind_all() -> StackId {
    store(&unwind(0).into_iter().map(|(_, address)| address).collect::<Vec<_>>(), cpython::stack())
}

/// The stacks that begin with the same return addresses.
#[derive(Clone, Copy, Default)]
struct Node {
    /// The place of the next return address, or 0 where the stack ends.
    slot: usize,
    /// The address that was there last time, and its node.
    last: (usize, u32),
    id: StackId,
}

/// One thread's stacks, as a tree. Node 0 is the root, whose edges are the places of the innermost return address.
#[derive(Default)]
pub struct Cache {
    nodes: Vec<Node>,
    edges: FxHashMap<(u32, usize), u32>,
    /// By the native stack and the key of the Python frames.
    with_python: FxHashMap<(StackId, u64), StackId>,
}

impl Cache {
    #[inline(always)]
    pub fn stack(&mut self, caller: ReturnSlot) -> StackId {
        let native = self.find(caller).unwrap_or_else(|| self.learn(caller));
        match cpython::stack_key() {
            0 => native,
            key => self.add_python(native, key),
        }
    }

    #[inline(always)]
    fn find(&mut self, caller: ReturnSlot) -> Option<StackId> {
        let (mut at, mut edge) = (0, caller.0 as usize);
        loop {
            let node = self.nodes.get_mut(at as usize)?;
            if node.last.0 != edge {
                node.last = (edge, *self.edges.get(&(at, edge))?);
            }
            at = node.last.1;
            let &Node { slot, id, .. } = self.nodes.get(at as usize)?;
            if slot == 0 {
                return Some(id);
            }
            // SAFETY: `caller` and each return address so far are as they were when this place was noted. So it is the
            // top of the frame that the last of them returns to, which is live on this thread's stack.
            edge = unsafe { (slot as *const usize).read_volatile() };
        }
    }

    #[cold]
    #[inline(never)]
    fn learn(&mut self, caller: ReturnSlot) -> StackId {
        if self.nodes.len() >= MAX_CACHED || self.nodes.is_empty() {
            *self = Self { nodes: vec![Node::default()], ..Self::default() };
        }
        let frames = unwind(caller.0 as usize);
        let id = store(&frames.iter().map(|&(_, address)| address).collect::<Vec<_>>(), Vec::new());
        let (mut at, mut below) = (self.child(0, caller.0 as usize), 0);
        for (slot, address) in frames {
            // SAFETY: the unwinder has just read the frame that ends at this place.
            // A signal's frame keeps its return address elsewhere, so the stack is told apart only up to there.
            if slot <= below || unsafe { (slot as *const usize).read_volatile() } != address {
                break;
            }
            self.nodes[at as usize].slot = slot;
            (at, below) = (self.child(at, address), slot);
        }
        self.nodes[at as usize] = Node { id, ..Node::default() };
        id
    }

    fn child(&mut self, parent: u32, edge: usize) -> u32 {
        let child = *self.edges.entry((parent, edge)).or_insert_with(|| {
            self.nodes.push(Node::default());
            self.nodes.len() as u32 - 1
        });
        self.nodes[parent as usize].last = (edge, child);
        child
    }

    #[inline(never)]
    fn add_python(&mut self, native: StackId, key: u64) -> StackId {
        if self.with_python.len() >= MAX_CACHED {
            self.with_python.clear();
        }
        let addresses = || get(native).map_or(&[][..], |stack| &stack.addresses);
        *self.with_python.entry((native, key)).or_insert_with(|| store(addresses(), cpython::stack()))
    }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    /// Takes the stack that the cache gives, and the one that unwinding does, `depth` calls down the path in `bits`.
    #[inline(never)]
    fn descend(cache: &mut Cache, bits: u32, depth: u32) -> (StackId, Vec<usize>) {
        let here = 0_usize;
        match (depth, bits & 1) {
            (0, _) => {
                let frames = unwind(std::ptr::from_ref(black_box(&here)) as usize);
                // SAFETY: the unwinder gave the place of this call's own return address.
                let caller = unsafe { ReturnSlot::new(frames[0].0 as *const usize) };
                (cache.stack(caller), frames.into_iter().map(|(_, address)| address).collect())
            }
            (_, 0) => black_box(descend(cache, bits >> 1, depth - 1)),
            _ => black_box((descend(cache, bits >> 1, black_box(depth) - 1), here)).0,
        }
    }

    #[test]
    fn a_cached_stack_is_the_one_that_unwinding_gives() {
        let (mut cache, mut random, mut ids) =
            (Cache::default(), fastrand::Rng::with_seed(1), FxHashSet::default());
        for _ in 0..2_000 {
            let (id, addresses) = descend(&mut cache, random.u32(..), random.u32(..=5));
            assert_eq!(*get(id).unwrap().addresses, addresses);
            ids.insert(id);
        }
        assert_eq!(ids.len(), 63);
    }
}
