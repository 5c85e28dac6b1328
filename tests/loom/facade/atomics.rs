//! Loom's atomics behind `const` constructors, which the guard needs for its statics and loom does not have.
//!
//! Each takes a word from a pool at its first use. The pool is filled with zeros before any thread starts, so a word
//! holds the value's distance from the one that it was made with.

use std::cell::RefCell;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use loom::sync::atomic::AtomicU64 as Word;

const POOL_SIZE: usize = 32;

// Loom runs all its threads on this one.
thread_local!(static POOL: RefCell<Vec<Word>> = const { RefCell::new(Vec::new()) });

pub fn refill_pool() {
    POOL.set((0..POOL_SIZE).map(|_| Word::new(0)).collect());
}

pub trait Bits: Copy {
    fn to_bits(self) -> u64;
    fn from_bits(bits: u64) -> Self;
}

macro_rules! bits {
    ($($type:ty: |$bits:ident| $value:expr;)*) => {$(
        impl Bits for $type {
            fn to_bits(self) -> u64 {
                self as u64
            }

            fn from_bits($bits: u64) -> Self {
                $value
            }
        }
    )*};
}

bits! {
    bool: |bits| bits != 0;
    u8: |bits| bits as u8;
    u32: |bits| bits as u32;
    u64: |bits| bits;
    usize: |bits| bits as usize;
}

impl<T> Bits for *mut T {
    fn to_bits(self) -> u64 {
        self.expose_provenance() as u64
    }

    fn from_bits(bits: u64) -> Self {
        ptr::with_exposed_provenance_mut(bits as usize)
    }
}

pub type AtomicBool = Atomic<bool>;
pub type AtomicU8 = Atomic<u8>;
pub type AtomicU32 = Atomic<u32>;
pub type AtomicU64 = Atomic<u64>;
pub type AtomicUsize = Atomic<usize>;
pub type AtomicPtr<T> = Atomic<*mut T>;

pub struct Atomic<T> {
    first: T,
    word: OnceLock<Word>,
}

// SAFETY: `first` is a number or an address, which is only copied.
unsafe impl<T: Bits> Sync for Atomic<T> {}

impl<T: Bits> Atomic<T> {
    pub const fn new(first: T) -> Self {
        Self { first, word: OnceLock::new() }
    }

    fn word(&self) -> &Word {
        self.word.get_or_init(|| POOL.with_borrow_mut(Vec::pop).expect("POOL_SIZE is too small"))
    }

    fn encode(&self, value: T) -> u64 {
        value.to_bits().wrapping_sub(self.first.to_bits())
    }

    fn decode(&self, distance: u64) -> T {
        T::from_bits(distance.wrapping_add(self.first.to_bits()))
    }

    fn decode_either(&self, result: Result<u64, u64>) -> Result<T, T> {
        result.map(|old| self.decode(old)).map_err(|old| self.decode(old))
    }

    pub fn load(&self, order: Ordering) -> T {
        self.decode(self.word().load(order))
    }

    /// Loom 0.7 lets a swap pass over a plain store for ever, so a spin lock would never come free.
    pub fn store(&self, value: T, order: Ordering) {
        self.swap(value, order);
    }

    pub fn swap(&self, value: T, order: Ordering) -> T {
        self.decode(self.word().swap(self.encode(value), order))
    }

    pub fn fetch_add(&self, value: T, order: Ordering) -> T {
        self.decode(self.word().fetch_add(value.to_bits(), order))
    }

    pub fn compare_exchange(&self, old: T, new: T, success: Ordering, failure: Ordering) -> Result<T, T> {
        self.decode_either(self.word().compare_exchange(self.encode(old), self.encode(new), success, failure))
    }

    pub fn fetch_update(
        &self,
        set: Ordering,
        fetch: Ordering,
        mut f: impl FnMut(T) -> Option<T>,
    ) -> Result<T, T> {
        let update = |old| f(self.decode(old)).map(|new| self.encode(new));
        self.decode_either(self.word().fetch_update(set, fetch, update))
    }
}

impl<T: Bits> Default for Atomic<T> {
    fn default() -> Self {
        Self::new(T::from_bits(0))
    }
}

impl<T: Bits> From<T> for Atomic<T> {
    fn from(first: T) -> Self {
        Self::new(first)
    }
}
