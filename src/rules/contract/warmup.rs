//! Which entries of a region are warm-up.
//!
//! Each name has a warm-up of its own, as `forward` and `backward` need. But `step 1`, `step 2` and so on each
//! come once, so under a regex the names that differ only in their numbers share one.

use std::hash::Hasher;

use rustc_hash::{FxHashMap, FxHasher};

use crate::config::{Contract, Pattern};

/// Names past this many, such as those with a random id in them, all share one warm-up.
const MAX_SERIES: usize = 8192;

/// The regex whose names share a warm-up, if the contract has both.
pub fn shared_by(contract: &Contract) -> Option<&str> {
    contract.region.as_ref().filter(|region| contract.warmup > 0 && region.is_regex()).map(Pattern::as_str)
}

/// Counts entries by their name without its digits.
#[derive(Default)]
pub struct Series {
    turns: FxHashMap<u64, u64>,
    excess_turns: u64,
}

impl Series {
    /// Counts an entry, and gives its place in its series, from 1.
    pub fn next_turn(&mut self, name: &str) -> u64 {
        let mut hasher = FxHasher::default();
        name.bytes().filter(|byte| !byte.is_ascii_digit()).for_each(|byte| hasher.write_u8(byte));
        let series = hasher.finish();
        let has_room = self.turns.len() < MAX_SERIES || self.turns.contains_key(&series);
        let turns = if has_room { self.turns.entry(series).or_default() } else { &mut self.excess_turns };
        *turns += 1;
        *turns
    }
}
