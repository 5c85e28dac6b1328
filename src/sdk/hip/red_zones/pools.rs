//! Takes the zones out of the bytes that a pool of stream-ordered memory says are in use.

use std::collections::BTreeMap;

use crate::event::RED_ZONE_BYTES as ZONE;

/// Values of `hipMemPoolAttr`.
pub const USED_NOW: u32 = 7;
pub const USED_AT_MOST: u32 = 8;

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
    pub fn raise_peak(&mut self, pool: u64, used: u64) {
        let usage = self.0.entry(pool).or_default();
        usage.peak = usage.peak.max(used.saturating_sub(usage.padding));
    }

    pub fn reset_peak(&mut self, pool: u64) {
        self.0.entry(pool).and_modify(|usage| usage.peak = 0);
    }

    pub fn forget(&mut self, pool: u64) {
        self.0.remove(&pool);
    }

    /// What HIP would have answered for `USED_NOW` or `USED_AT_MOST` with no zones.
    pub fn correct(&self, pool: u64, attribute: u32, answer: u64) -> u64 {
        self.0.get(&pool).map_or(answer, |usage| match attribute {
            USED_NOW => answer.saturating_sub(usage.padding),
            _ => answer.min(usage.peak),
        })
    }
}
