//! The memory that HIP's pools have mapped for stream-ordered allocations.
//!
//! A pool maps whole chunks, and waits for the GPU to map or unmap one. Unless its release threshold was raised, it
//! unmaps those that are unused at each synchronisation.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::StreamId;
use crate::event::PoolOp;

const CHUNK_BYTES: u64 = 32 << 20;
/// A pool's first allocation is just after a multiple of this, where its first chunk starts.
const POOL_ALIGNMENT: u64 = 2 << 20;

#[derive(Default)]
pub struct Pools {
    /// How many live allocations touch each chunk, by its address. One with a user is mapped.
    chunks: BTreeMap<u64, u32>,
    /// The mapped chunks with no user, and the stream that freed the last one.
    unused: FxHashMap<u64, StreamId>,
    /// Calls do not tell which pool an allocation is from, so one raised threshold counts for all.
    keeps_memory: bool,
}

impl Pools {
    /// The starts of the chunks that these bytes touch.
    fn chunks_of(&self, address: u64, bytes: u64) -> impl Iterator<Item = u64> + use<> {
        let known = self.chunks.range(..=address).next_back().map(|(&start, _)| start);
        let first = known.filter(|start| address - start < CHUNK_BYTES);
        let first = first.unwrap_or(address - address % POOL_ALIGNMENT);
        (first..address.saturating_add(bytes)).step_by(CHUNK_BYTES as usize)
    }

    /// Whether the pool had to grow.
    pub fn allocate(&mut self, address: u64, bytes: u64) -> bool {
        let mut has_grown = false;
        for start in self.chunks_of(address, bytes) {
            let (users, was_kept) =
                (self.chunks.entry(start).or_default(), self.unused.remove(&start).is_some());
            has_grown |= *users == 0 && !was_kept;
            *users += 1;
        }
        has_grown
    }

    pub fn free(&mut self, address: u64, bytes: u64, stream: StreamId) {
        for start in self.chunks_of(address, bytes) {
            if let Some(users @ 1..) = self.chunks.get_mut(&start) {
                *users -= 1;
                if *users == 0 {
                    self.unused.insert(start, stream);
                }
            }
        }
    }

    /// The host has waited for one stream, or for all.
    pub fn synchronized(&mut self, stream: Option<StreamId>) {
        if !self.keeps_memory {
            self.unmap(|freed_on| stream.is_none_or(|stream| stream == freed_on));
        }
    }

    /// Whether it unmapped anything.
    pub fn apply(&mut self, op: PoolOp) -> bool {
        match op {
            PoolOp::Keep { bytes } => self.keeps_memory = bytes >= CHUNK_BYTES,
            PoolOp::Trim { bytes } => {
                return self.unused.len() as u64 * CHUNK_BYTES > bytes && self.unmap(|_| true);
            }
            PoolOp::Destroy => {
                // The next pool can have its addresses, with chunks that start elsewhere.
                self.unmap(|_| true);
                self.chunks.retain(|_, users| *users > 0);
            }
        }
        false
    }

    fn unmap(&mut self, is_done: impl Fn(StreamId) -> bool) -> bool {
        let before = self.unused.len();
        self.unused.retain(|_, stream| !is_done(*stream));
        self.unused.len() < before
    }
}
