//! The table of allocations.

use std::thread::spawn;

use crate::leak;
use crate::memory::Kind::{Device, Managed, Pinned};
use crate::memory::Memory;

fn with_a_pinned_block_at_100() -> &'static Memory<2> {
    let memory = leak(Memory::new());
    memory.insert(100, 10, Pinned);
    memory
}

pub fn a_lookup_finds_a_block_that_is_being_moved() {
    let memory = with_a_pinned_block_at_100();
    let reader = spawn(|| assert_eq!(memory.kind_of(105), Some(Pinned)));
    memory.insert(200, 10, Device);
    reader.join().unwrap();
    assert_eq!((memory.kind_of(205), memory.has_gaps()), (Some(Device), false));
}

pub fn a_lookup_never_mixes_two_blocks() {
    let memory = with_a_pinned_block_at_100();
    // Only the old start with the new size would reach it.
    let reader = spawn(|| assert_eq!(memory.kind_of(130), None));
    memory.insert(50, 60, Managed);
    reader.join().unwrap();
}

pub fn two_writers_lose_nothing() {
    let memory = with_a_pinned_block_at_100();
    let writer = spawn(|| memory.insert(200, 10, Device));
    memory.remove(100);
    writer.join().unwrap();
    assert_eq!([105, 205].map(|address| memory.kind_of(address)), [None, Some(Device)]);
    assert!(!memory.has_gaps());
}
