//! Takes the zones out of what HIP says about an allocation's start and size.

use super::blocks::Block;
use crate::hip::MAX_WORDS;

/// The word of the pointer whose allocation a function looks up.
pub fn subject(function: &str) -> Option<usize> {
    match function {
        "hipMemPtrGetInfo" | "hipFree" | "hipFreeAsync" | "hipHostFree" | "hipFreeHost" => Some(0),
        "hipPointerGetAttributes" | "hipIpcGetMemHandle" => Some(1),
        "hipMemGetAddressRange" | "hipPointerGetAttribute" | "hipPointerSetAttribute" => Some(2),
        "hipDrvPointerGetAttributes" => Some(3),
        _ => None,
    }
}

/// # Safety
/// A call of `function` with `words` has just succeeded.
pub unsafe fn correct(function: &str, words: &[u64; MAX_WORDS], block: &Block) {
    // SAFETY: HIP has just read these lists, and written to each of these places that is not null.
    unsafe {
        match function {
            "hipMemPtrGetInfo" => store(words[1], block.bytes),
            "hipMemGetAddressRange" => {
                store(words[0], block.address);
                store(words[1], block.bytes);
            }
            "hipPointerGetAttribute" => correct_attribute(words[1] as u32, words[0], block),
            "hipDrvPointerGetAttributes" => (0..words[0] as u32 as usize).for_each(|index| {
                let (attributes, places) = (words[1] as *const u32, words[2] as *const u64);
                correct_attribute(attributes.add(index).read(), places.add(index).read(), block);
            }),
            _ => {}
        }
    }
}

/// # Safety
/// HIP has just written this attribute to `place`.
unsafe fn correct_attribute(attribute: u32, place: u64, block: &Block) {
    const RANGE_START: u32 = 11;
    const RANGE_SIZE: u32 = 12;
    // SAFETY: a start is a pointer. Some releases of HIP write only 32 bits of a size, so only those are changed.
    unsafe {
        match attribute {
            RANGE_START => store(place, block.address),
            RANGE_SIZE => store(place, block.bytes as u32),
            _ => {}
        }
    }
}

/// # Safety
/// `place` is null, or can hold a `T`.
pub unsafe fn store<T>(place: u64, value: T) {
    if place != 0 {
        // SAFETY: it is not null, so it can hold the value.
        unsafe { (place as *mut T).write_unaligned(value) };
    }
}
