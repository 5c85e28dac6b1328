//! The addresses that were freed last. HIP takes one that is no longer mapped for host memory, and crashes in a copy
//! with it, so such a copy is reported before it is made.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::entry_for;
use crate::event::Op;
use crate::live::ffi;

const SLOTS: usize = 1 << 10;

static FREED: [AtomicU64; SLOTS] = [const { AtomicU64::new(0) }; SLOTS];

/// Says whether the address was there.
fn take(address: u64) -> bool {
    let entry = entry_for(&FREED, address);
    address != 0 && entry.load(Relaxed) == address && entry.swap(0, Relaxed) == address
}

#[inline(always)]
pub fn note(op: &Op) {
    match *op {
        Op::Free { address, .. } => entry_for(&FREED, address).store(address, Relaxed),
        Op::Allocate { address, .. } => _ = take(address),
        _ => {}
    }
}

/// The first of a call's words that is a freed address which the host cannot read. Each free is looked into once.
pub fn find_unreadable(words: &[u64]) -> Option<u64> {
    words.iter().copied().find(|&word| take(word) && ffi::is_unreadable(word))
}
