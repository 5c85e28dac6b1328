//! The addresses that were freed last. HIP takes one that is no longer mapped for host memory, and crashes in a copy
//! with it, so such a copy is reported before it is made.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::event::Op;
use crate::live::ffi;

const SLOTS: usize = 1 << 10;

static FREED: [AtomicU64; SLOTS] = [const { AtomicU64::new(0) }; SLOTS];

fn slot(address: u64) -> &'static AtomicU64 {
    &FREED[(address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - SLOTS.ilog2())) as usize]
}

/// Says whether the address was there.
fn take(address: u64) -> bool {
    address != 0 && slot(address).load(Relaxed) == address && slot(address).swap(0, Relaxed) == address
}

#[inline(always)]
pub fn note(op: &Op) {
    match *op {
        Op::Free { address, .. } => slot(address).store(address, Relaxed),
        Op::Allocate { address, .. } => _ = take(address),
        _ => {}
    }
}

/// The first of a call's words that is a freed address which the host cannot read. Each free is looked into once.
pub fn find_unreadable(words: &[u64]) -> Option<u64> {
    words.iter().copied().find(|&word| take(word) && ffi::is_unreadable(word))
}
