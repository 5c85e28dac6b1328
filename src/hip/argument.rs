//! The types that a row can give a parameter, and reading what arguments point to.

use super::Process;

/// What the guard must know of a parameter before the call.
#[derive(Clone, Copy)]
pub enum Meaning {
    Plain,
    Stream,
    Handle,
    Kernel,
    HostFunction,
}

/// A parameter with no type in its row is one word.
pub trait Argument {
    const WORDS: usize = 1;
    const MEANING: Meaning = Meaning::Plain;
    type Value;

    fn read(word: impl Fn(usize) -> u64) -> Self::Value;
}

macro_rules! one_word {
    ($($(#[$doc:meta])* $name:ident: $meaning:ident;)*) => {$(
        $(#[$doc])*
        pub enum $name {}

        impl Argument for $name {
            const MEANING: Meaning = Meaning::$meaning;
            type Value = u64;

            #[inline(always)]
            fn read(word: impl Fn(usize) -> u64) -> u64 {
                word(0)
            }
        }
    )*};
}

one_word! {
    Word: Plain;
    /// The stream that the call works on.
    Stream: Stream;
    /// An event, a graph, an instantiated graph, or a second stream.
    Object: Handle;
    Kernel: Kernel;
    Callback: HostFunction;
}

/// An `int` or an enum, whose word has garbage in its upper half.
impl Argument for u32 {
    type Value = Self;

    #[inline(always)]
    fn read(word: impl Fn(usize) -> u64) -> Self {
        word(0) as Self
    }
}

/// A struct by value.
impl<const N: usize> Argument for [u64; N] {
    const WORDS: usize = N;
    type Value = Self;

    fn read(word: impl Fn(usize) -> u64) -> Self {
        std::array::from_fn(word)
    }
}

pub enum Dim3 {}

impl Argument for Dim3 {
    const WORDS: usize = 2;
    type Value = [u32; 3];

    #[inline(always)]
    fn read(word: impl Fn(usize) -> u64) -> [u32; 3] {
        [word(0) as u32, (word(0) >> 32) as u32, word(1) as u32]
    }
}

/// A struct or array in the program's memory. Offsets are in bytes.
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    pub process: &'a dyn Process,
    address: u64,
}

impl<'a> Fields<'a> {
    pub fn at(self, offset: u64) -> Self {
        // A field of a null pointer is null too.
        let address = if self.address == 0 { 0 } else { self.address.saturating_add(offset) };
        Self { address, ..self }
    }

    pub fn word(self, offset: u64) -> Option<u64> {
        self.process.word(self.at(offset).address)
    }

    pub fn int(self, offset: u64) -> Option<u32> {
        self.process.half_word(self.at(offset).address)
    }

    pub fn words<const N: usize>(self, offset: u64) -> Option<[u64; N]> {
        let mut words = [0; N];
        for (word, index) in words.iter_mut().zip(0..) {
            *word = self.word(offset + 8 * index)?;
        }
        Some(words)
    }

    pub fn dim3(self, offset: u64) -> Option<[u32; 3]> {
        Some([self.int(offset)?, self.int(offset + 4)?, self.int(offset + 8)?])
    }

    /// What the call stored here, or 0 if it failed.
    pub fn result(self, offset: u64) -> u64 {
        if self.process.has_succeeded() { self.word(offset).unwrap_or(0) } else { 0 }
    }

    /// The elements of an array. The count of a failed call can be wild, so only the first few are given then.
    pub fn elements(self, count: u64, bytes_each: u64) -> impl Iterator<Item = Fields<'a>> {
        const MOST_AFTER_FAILURE: u64 = 256;
        let count = if self.process.has_succeeded() { count } else { count.min(MOST_AFTER_FAILURE) };
        (0..count).map(move |index| self.at(index.saturating_mul(bytes_each)))
    }
}

impl dyn Process + '_ {
    pub(super) fn fields(&self, address: u64) -> Fields<'_> {
        Fields { process: self, address }
    }

    /// What the call stored at `address`, or 0 if it failed.
    pub(super) fn result(&self, address: u64) -> u64 {
        self.fields(address).result(0)
    }
}
