//! What kind of memory a pointer is in, from the allocations seen. The guard never asks HIP.
//!
//! A lookup takes no lock and never waits for a writer. The sorted table is kept twice, and readers use the copy that
//! is not being changed. Nothing allocates: untouched parts of the table cost no memory.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, fence};

const KIND_BITS: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Device,
    Pinned,
    Managed,
}

/// Blocks as their start and their size with their kind. The highest comes first, since addresses are mostly handed
/// out downwards, and adding at the end moves nothing.
struct Table<const N: usize> {
    count: AtomicUsize,
    blocks: [[AtomicU64; 2]; N],
}

impl<const N: usize> Table<N> {
    const fn new() -> Self {
        Self { count: AtomicUsize::new(0), blocks: [const { [const { AtomicU64::new(0) }; 2] }; N] }
    }

    fn used(&self) -> &[[AtomicU64; 2]] {
        &self.blocks[..self.count.load(Relaxed)]
    }

    /// The place of the first block that starts at or below `address`.
    fn place_of(&self, address: u64) -> usize {
        self.used().partition_point(|[start, _]| start.load(Relaxed) > address)
    }

    fn kind_of(&self, address: u64) -> Option<Kind> {
        let [start, rest] =
            self.used().get(self.place_of(address))?.each_ref().map(|word| word.load(Relaxed));
        let kind = [Kind::Device, Kind::Pinned, Kind::Managed].get(rest as usize % (1 << KIND_BITS));
        kind.copied().filter(|_| address.wrapping_sub(start) < rest >> KIND_BITS)
    }

    /// Puts `block` in the place of those that start in `first..=last`, and says whether there was room.
    fn splice(&self, first: u64, last: u64, block: Option<[u64; 2]>) -> bool {
        let count = self.used().len();
        let (from, to) =
            (self.place_of(last), first.checked_sub(1).map_or(count, |below| self.place_of(below)));
        let tail = from + usize::from(block.is_some());
        if tail + count - to > N {
            return false;
        }
        let set = |place: usize, words: [u64; 2]| {
            (0..2).for_each(|i| self.blocks[place][i].store(words[i], Relaxed))
        };
        let shift =
            |offset: usize| set(tail + offset, self.blocks[to + offset].each_ref().map(|w| w.load(Relaxed)));
        match tail.cmp(&to) {
            std::cmp::Ordering::Less => (0..count - to).for_each(shift),
            std::cmp::Ordering::Greater => (0..count - to).rev().for_each(shift),
            std::cmp::Ordering::Equal => {}
        }
        block.inspect(|&block| set(from, block));
        self.count.store(tail + count - to, Relaxed);
        true
    }
}

pub struct Memory<const N: usize> {
    /// Its last bit is the copy to read.
    version: AtomicU64,
    copies: [Table<N>; 2],
    /// The process whose thread is writing, or 0. A child that inherits its parent's here knows that nobody is.
    writer: AtomicU32,
    has_gaps: AtomicBool,
}

impl<const N: usize> Memory<N> {
    pub const fn new() -> Self {
        let copies = [Table::new(), Table::new()];
        Self {
            version: AtomicU64::new(0),
            copies,
            writer: AtomicU32::new(0),
            has_gaps: AtomicBool::new(false),
        }
    }

    pub fn kind_of(&self, address: u64) -> Option<Kind> {
        loop {
            let version = self.version.load(Acquire);
            let kind = self.copies[version as usize % 2].kind_of(address);
            fence(Acquire);
            if self.version.load(Relaxed) == version {
                return kind;
            }
        }
    }

    /// Whether some device or pinned memory may be missing from the table.
    pub fn has_gaps(&self) -> bool {
        self.has_gaps.load(Relaxed)
    }

    pub fn note_gap(&self) {
        self.has_gaps.store(true, Relaxed);
    }

    /// Blocks that start within the new one were freed unseen, as by `hipDeviceReset`.
    pub fn insert(&self, start: u64, size: u64, kind: Kind) {
        if start != 0 && size != 0 {
            self.splice(
                start,
                start.saturating_add(size - 1),
                Some([start, size << KIND_BITS | kind as u64]),
            );
        }
    }

    pub fn remove(&self, start: u64) {
        self.splice(start, start, None);
    }

    /// For when allocations and frees may have gone unseen.
    pub fn forget(&self) {
        self.splice(0, u64::MAX, None);
        self.note_gap();
    }

    fn splice(&self, first: u64, last: u64, block: Option<[u64; 2]>) {
        let pid = std::process::id();
        let before = loop {
            match self.writer.swap(pid, Acquire) {
                writer if writer == pid => std::thread::yield_now(),
                writer => break writer,
            }
        };
        let was_torn_by_fork = before != 0;
        for _ in &self.copies {
            let version = self.version.load(Relaxed);
            self.version.store(version + 1, Release);
            fence(Release);
            let idle = &self.copies[version as usize % 2];
            if was_torn_by_fork {
                idle.count.store(0, Relaxed);
            }
            if !idle.splice(first, last, block) || was_torn_by_fork {
                self.note_gap();
            }
        }
        self.writer.store(0, Release);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn it_agrees_with_a_map() {
        let (memory, mut model, mut random) =
            (Memory::<64>::new(), BTreeMap::new(), fastrand::Rng::with_seed(1));
        for _ in 0..5_000 {
            let start = 100 * random.u64(1..=64);
            if random.bool() {
                let block =
                    (random.u64(1..=100), [Kind::Device, Kind::Pinned, Kind::Managed][random.usize(..3)]);
                memory.insert(start, block.0, block.1);
                model.insert(start, block);
            } else {
                memory.remove(start);
                model.remove(&start);
            }
            let address = random.u64(..6_600);
            let block =
                model.range(..=address).next_back().filter(|(start, (size, _))| address < *start + size);
            assert_eq!(memory.kind_of(address), block.map(|(_, (_, kind))| *kind));
        }
        assert!(!memory.has_gaps());
    }

    #[test]
    fn a_full_table_says_that_it_has_gaps() {
        let memory = Memory::<2>::new();
        [100, 200, 300].into_iter().for_each(|start| memory.insert(start, 10, Kind::Device));
        assert_eq!(
            (memory.kind_of(205), memory.kind_of(305), memory.has_gaps()),
            (Some(Kind::Device), None, true)
        );
        memory.insert(50, 500, Kind::Pinned);
        assert_eq!(memory.kind_of(215), Some(Kind::Pinned));
    }

    #[test]
    fn a_reader_never_misses_a_block_that_a_writer_moves() {
        let (memory, is_done) = (Memory::<64>::new(), AtomicBool::new(false));
        (1..32).for_each(|block| memory.insert(100 * block, 10, Kind::Pinned));
        std::thread::scope(|threads| {
            threads.spawn(|| {
                for _ in 0..3_000 {
                    memory.insert(9_000, 10, Kind::Device);
                    memory.remove(9_000);
                }
                is_done.store(true, Relaxed);
            });
            while !is_done.load(Relaxed) {
                assert!((1..32).all(|block| memory.kind_of(100 * block + 5) == Some(Kind::Pinned)));
            }
        });
    }
}
