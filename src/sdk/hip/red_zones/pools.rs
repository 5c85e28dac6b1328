//! Takes the zones out of the bytes that a pool of stream-ordered memory says are in use.

use std::collections::BTreeMap;

use super::{RedZones, is_success, queries};
use crate::event::{HipFunction, RED_ZONE_BYTES as ZONE};
use crate::hip::MAX_WORDS;

/// Values of `hipMemPoolAttr`.
pub const USED_NOW: u32 = 7;
const USED_AT_MOST: u32 = 8;

#[derive(Default)]
pub struct Pools(BTreeMap<u64, Usage>);

#[derive(Default)]
struct Usage {
    /// The zones of its live allocations.
    padding: u64,
    /// The most that the program has had of it at once.
    peak: u64,
}

impl Pools {
    pub fn add_zones(&mut self, pool: u64) {
        self.0.entry(pool).or_default().padding += 2 * ZONE;
    }

    pub fn remove_zones(&mut self, pool: u64) {
        self.0.entry(pool).and_modify(|usage| usage.padding = usage.padding.saturating_sub(2 * ZONE));
    }

    /// `used` is HIP's figure just after an allocation.
    fn raise_peak(&mut self, pool: u64, used: u64) {
        let usage = self.0.entry(pool).or_default();
        usage.peak = usage.peak.max(used.saturating_sub(usage.padding));
    }

    fn reset_peak(&mut self, pool: u64) {
        self.0.entry(pool).and_modify(|usage| usage.peak = 0);
    }

    pub fn forget(&mut self, pool: u64) {
        self.0.remove(&pool);
    }

    /// What HIP would have answered for `USED_NOW` or `USED_AT_MOST` with no zones.
    fn correct(&self, pool: u64, attribute: u32, answer: u64) -> u64 {
        self.0.get(&pool).map_or(answer, |usage| match attribute {
            USED_NOW => answer.saturating_sub(usage.padding),
            _ => answer.min(usage.peak),
        })
    }
}

impl RedZones {
    /// Keeps a pool's figures, or corrects them, after a call that gave `result`.
    pub(super) fn follow_pool(&self, function: &HipFunction, words: &[u64; MAX_WORDS], result: u64) -> u64 {
        let raise_peak = |pool| {
            // SAFETY: HIP has just allocated from the pool.
            if let Some(used) = unsafe { self.hip.used_bytes(pool) } {
                self.blocks.lock().pools.raise_peak(pool, used);
            }
        };
        match (function.name, words[1] as u32) {
            _ if !is_success(result) => {}
            // HIP returns from an empty allocation before it looks at the stream or the pool.
            ("hipMallocAsync" | "hipMallocFromPoolAsync", _) if words[1] == 0 => {}
            // SAFETY: HIP has just accepted the stream.
            ("hipMallocAsync", _) => unsafe { self.hip.pool_of(words[2]) }.map_or((), raise_peak),
            ("hipMallocFromPoolAsync", _) => raise_peak(words[2]),
            ("hipMemPoolDestroy", _) => self.blocks.lock().pools.forget(words[0]),
            ("hipMemPoolSetAttribute", USED_AT_MOST) => self.blocks.lock().pools.reset_peak(words[0]),
            // SAFETY: HIP has just written one word there.
            ("hipMemPoolGetAttribute", attribute @ (USED_NOW | USED_AT_MOST)) => unsafe {
                let answer = (words[2] as *const u64).read_unaligned();
                queries::store(words[2], self.blocks.lock().pools.correct(words[0], attribute, answer));
            },
            _ => {}
        }
        result
    }
}
