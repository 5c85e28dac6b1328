//! A lock-free cache of each code object's hash, by its address.
//!
//! An address alone cannot stand for code: `exec` and `eval` free code objects and reuse their addresses at once.
//! Hashing the code at each call would be slow. So the destructor of code objects is wrapped, and empties the entry.

use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use super::code::Code;

type Destructor = unsafe extern "C" fn(*mut c_void);

const SETS: usize = 1 << 12;
const WAYS: usize = 2;
/// Code objects are over 64 bytes long, so no two differ only in these bits of their addresses.
const IGNORED_BITS: u32 = 6;
const EMPTY: u64 = 0;

/// An entry has a tag in its high half, and a hash that is never 0 in its low half.
static CACHE: [[AtomicU64; WAYS]; SETS] = [const { [const { AtomicU64::new(EMPTY) }; WAYS] }; SETS];
static DESTRUCTOR: OnceLock<Destructor> = OnceLock::new();

/// A set and a tag, which together hold the 50 low bits of the address. User addresses have 48.
#[inline(always)]
fn place(address: usize) -> (&'static [AtomicU64; WAYS], u64) {
    let number = address >> IGNORED_BITS;
    (&CACHE[number % SETS], u64::from((number / SETS) as u32))
}

#[inline(always)]
pub fn of(code: Code) -> u32 {
    let (set, tag) = place(code.address());
    let known =
        set.iter().map(|entry| entry.load(Relaxed)).find(|&entry| entry >> 32 == tag && entry != EMPTY);
    known.map_or_else(|| insert(code), |entry| entry as u32)
}

#[cold]
fn insert(code: Code) -> u32 {
    let (set, tag) = place(code.address());
    let hash = (code.hash() as u32).max(1);
    let free = set.iter().find(|entry| entry.load(Relaxed) == EMPTY);
    free.unwrap_or(&set[hash as usize % WAYS]).store(tag << 32 | u64::from(hash), Relaxed);
    hash
}

/// No thread is running `code`, so none can enter it in the cache meanwhile.
unsafe extern "C" fn forget_and_destroy(code: *mut c_void) {
    let (set, tag) = place(code.addr());
    for entry in set.iter().filter(|entry| entry.load(Relaxed) >> 32 == tag) {
        entry.store(EMPTY, Relaxed);
    }
    if let Some(destroy) = DESTRUCTOR.get() {
        // SAFETY: CPython meant this call, with this argument, for `destroy`.
        unsafe { destroy(code) }
    }
}

/// # Safety
/// `slot` is the address of `PyCode_Type.tp_dealloc`, and this is the only call.
pub unsafe fn wrap_destructor(slot: *mut c_void) {
    // SAFETY: the slot is an aligned, writable function pointer that lasts as long as the process. A thread that
    // reads it meanwhile gets either function, and both destroy the object.
    unsafe {
        DESTRUCTOR.get_or_init(|| slot.cast::<Destructor>().read());
        AtomicPtr::from_ptr(slot.cast()).store(forget_and_destroy as *mut c_void, Release);
    }
}
