//! The fields of a code object that say where it came from. They do not change once it runs.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use super::runtime::{Address, Runtime, field};
use crate::event::SourceLine;

/// A code object that lives for `'a`.
#[derive(Clone, Copy)]
pub struct Code<'a> {
    runtime: &'a Runtime,
    object: Address,
}

impl<'a> Code<'a> {
    /// # Safety
    /// `object` is a code object that lives for `'a`.
    #[inline(always)]
    pub unsafe fn new(runtime: &'a Runtime, object: Address) -> Self {
        Self { runtime, object }
    }

    #[inline(always)]
    pub fn address(self) -> usize {
        self.object.addr()
    }

    /// `None` for an instruction that belongs to no line.
    pub fn line_at(self, offset: i32, is_entry: bool) -> Option<SourceLine> {
        let line = self.runtime.layout.line_format.line_at(self.line_table(), self.first_line(), offset)?;
        Some(SourceLine { function: self.name().collect(), file: self.file().collect(), line, is_entry })
    }

    /// A hash of all that [`Self::line_at`] reads.
    pub fn hash(self) -> u64 {
        let mut hasher = FxHasher::default();
        self.name().chain(['\0']).chain(self.file()).for_each(|character| character.hash(&mut hasher));
        (self.first_line(), self.line_table()).hash(&mut hasher);
        hasher.finish()
    }

    fn name(self) -> impl Iterator<Item = char> + 'a {
        // SAFETY: `co_name` is a `str` that the code keeps alive.
        unsafe { self.characters(field(self.object, self.runtime.layout.code_name)) }
    }

    fn file(self) -> impl Iterator<Item = char> + 'a {
        // SAFETY: `co_filename` is a `str` that the code keeps alive.
        unsafe { self.characters(field(self.object, self.runtime.layout.code_file)) }
    }

    fn first_line(self) -> i32 {
        // SAFETY: `co_firstlineno` is an `int`.
        unsafe { field(self.object, self.runtime.layout.code_first_line) }
    }

    fn line_table(self) -> &'a [u8] {
        // SAFETY: the table is a `bytes` that the code keeps alive, so neither function can raise.
        unsafe {
            let table = field(self.object, self.runtime.layout.code_line_table);
            std::slice::from_raw_parts(
                (self.runtime.bytes_start)(table),
                (self.runtime.bytes_length)(table) as usize,
            )
        }
    }

    /// A file name that is not UTF-8 holds surrogates, which are replaced.
    ///
    /// # Safety
    /// `text` is a `str` that lives for `'a`.
    unsafe fn characters(self, text: Address) -> impl Iterator<Item = char> + 'a {
        // SAFETY: for a `str`, this only reads.
        let length = unsafe { (self.runtime.text_length)(text) };
        (0..length).map(move |index| {
            // SAFETY: the index is in range, so this cannot raise.
            let character = unsafe { (self.runtime.text_character)(text, index) };
            char::from_u32(character).unwrap_or(char::REPLACEMENT_CHARACTER)
        })
    }
}
