//! The layouts of a code object's kernels, from its `NT_AMDGPU_METADATA` note (code object version 3 and later).
//!
//! The note of a large library has tens of megabytes, so it is read through a window and never held whole.

use std::hash::{DefaultHasher, Hasher};
use std::sync::Arc;

use object::LittleEndian;
use object::elf::{FileHeader64, NoteHeader32, PT_NOTE};
use object::read::elf::{FileHeader, NoteHeader, ProgramHeader};
use rmp::Marker;
use rmp::decode::{read_array_len, read_bin_len, read_bool, read_int, read_map_len, read_str_len};
use rustc_hash::{FxHashMap, FxHashSet};

use super::layout::{Layout, Parameter};
use crate::event::Access;

const NT_AMDGPU_METADATA: u32 = 32;
/// No kernel's entry is longer.
const WINDOW_BYTES: u64 = 1 << 18;
/// The ELF header and the program headers lie within this.
const HEADER_BYTES: u64 = 4096;
/// No GPU takes more bytes of arguments.
const MAX_ARGUMENT_BYTES: u32 = 1 << 16;

/// The bytes of a code object.
pub trait Image {
    fn size(&self) -> u64;
    /// Fills `bytes` from a range within the size. False if they can no longer be read.
    fn read(&self, offset: u64, bytes: &mut [u8]) -> bool;
}

impl Image for &[u8] {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read(&self, offset: u64, bytes: &mut [u8]) -> bool {
        bytes.copy_from_slice(&self[offset as usize..][..bytes.len()]);
        true
    }
}

/// Layouts by the hash of the kernel's name, since names are most of a note's size.
#[derive(Default)]
pub struct Layouts(FxHashMap<u64, Arc<Layout>>);

impl Layouts {
    /// A kernel whose entry is not understood is left out, and so is all that follows damage.
    pub fn read(image: &dyn Image) -> Self {
        let mut layouts = Self::default();
        for note in notes(image).unwrap_or_default() {
            layouts.read_note(note);
        }
        layouts
    }

    /// `name` is mangled, and has no `.kd`.
    pub fn get(&self, name: &str) -> Option<&Arc<Layout>> {
        self.0.get(&hash(name.as_bytes()))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Layout> {
        self.0.values().map(Arc::as_ref)
    }

    fn read_note(&mut self, mut note: RangeReader<'_>) -> Option<()> {
        let mut shared = FxHashSet::<Arc<Layout>>::default();
        for _ in 0..note.parse(|bytes| read_map_len(bytes).ok())? {
            if !note.parse(|bytes| Some(text(bytes)? == b"amdhsa.kernels"))? {
                note.parse(skip)?;
                continue;
            }
            for _ in 0..note.parse(|bytes| read_array_len(bytes).ok())? {
                let Some((name, layout)) = note.parse(kernel)? else { continue };
                let layout = shared.get(&layout).cloned().unwrap_or_else(|| Arc::new(layout));
                shared.insert(layout.clone());
                self.0.insert(name, layout);
            }
        }
        Some(())
    }
}

fn hash(name: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(name);
    hasher.finish()
}

/// Reads a range of an image from its start.
struct RangeReader<'a> {
    image: &'a dyn Image,
    /// The offset of the first byte that has not been parsed.
    next: u64,
    end: u64,
    bytes: Vec<u8>,
    /// How many of `bytes` have been parsed.
    used: usize,
}

impl<'a> RangeReader<'a> {
    fn new(image: &'a dyn Image, start: u64, size: u64) -> Option<Self> {
        let end = start.checked_add(size).filter(|&end| end <= image.size())?;
        Some(Self { image, next: start, end, bytes: Vec::new(), used: 0 })
    }

    fn refill(&mut self) -> Option<&[u8]> {
        self.bytes.resize((self.end - self.next).min(WINDOW_BYTES) as usize, 0);
        self.used = 0;
        self.image.read(self.next, &mut self.bytes).then_some(&self.bytes)
    }

    /// If `item` fails, it is tried once more with the window moved up to it.
    fn parse<T>(&mut self, mut item: impl FnMut(&mut &[u8]) -> Option<T>) -> Option<T> {
        let mut attempt = |window: &mut Self| {
            let mut rest = &window.bytes[window.used..];
            let value = item(&mut rest)?;
            let length = window.bytes.len() - window.used - rest.len();
            window.used += length;
            window.next += length as u64;
            Some(value)
        };
        attempt(self).or_else(|| {
            self.refill()?;
            attempt(self)
        })
    }
}

/// A code object that was linked from several has a note for each.
fn notes(image: &dyn Image) -> Option<Vec<RangeReader<'_>>> {
    const OWNER: &[u8] = b"AMDGPU\0";
    const NOTE_HEADER_BYTES: u64 = size_of::<NoteHeader32<LittleEndian>>() as u64;
    let mut start = RangeReader::new(image, 0, image.size().min(HEADER_BYTES))?;
    let start = start.refill()?;
    let segments = FileHeader64::parse(start).ok()?.program_headers(LittleEndian, start).ok()?;
    let mut found = Vec::new();
    for segment in segments.iter().filter(|segment| segment.p_type(LittleEndian) == PT_NOTE) {
        let (mut at, size) = segment.file_range(LittleEndian);
        let end = RangeReader::new(image, at, size)?.end;
        while at + NOTE_HEADER_BYTES + OWNER.len() as u64 <= end {
            let mut head = RangeReader::new(image, at, NOTE_HEADER_BYTES + OWNER.len() as u64)?;
            let (header, owner) = object::from_bytes::<NoteHeader32<LittleEndian>>(head.refill()?).ok()?;
            let size = u64::from(header.n_descsz(LittleEndian));
            at += NOTE_HEADER_BYTES + u64::from(header.n_namesz(LittleEndian)).next_multiple_of(4);
            if header.n_type(LittleEndian).0 == NT_AMDGPU_METADATA && owner == OWNER {
                found.push(RangeReader::new(image, at, size)?);
            }
            at += size.next_multiple_of(4);
        }
    }
    Some(found)
}

/// Reads a kernel's entry. Gives the hash of its name and its layout, if the entry is understood.
fn kernel(bytes: &mut &[u8]) -> Option<Option<(u64, Layout)>> {
    let (mut name, mut parameters, mut has_dynamic_stack, mut is_understood) =
        (None, Vec::new(), false, true);
    for _ in 0..read_map_len(bytes).ok()? {
        match text(bytes)? {
            b".name" => name = Some(hash(text(bytes)?)),
            b".uses_dynamic_stack" => has_dynamic_stack = read_bool(bytes).ok()?,
            b".args" => {
                for position in 0..read_array_len(bytes).ok()? {
                    match argument(bytes, position)? {
                        // The program's arguments come first. Otherwise their positions would be in doubt.
                        Argument::Given(given) if position as usize == parameters.len() => {
                            parameters.push(given)
                        }
                        Argument::Hidden => {}
                        Argument::Given(_) | Argument::Unknown => is_understood = false,
                    }
                }
            }
            _ => skip(bytes)?,
        }
    }
    let mut layout = Layout::new(parameters);
    layout.has_dynamic_stack = has_dynamic_stack;
    Some(name.filter(|_| is_understood).map(|name| (name, layout)))
}

enum Argument {
    Given(Parameter),
    /// The runtime supplies it.
    Hidden,
    Unknown,
}

#[inline]
fn argument(bytes: &mut &[u8], position: u32) -> Option<Argument> {
    let (mut offset, mut size, mut kind, mut access) = (u32::MAX, u32::MAX, &[][..], Access::Unknown);
    for _ in 0..read_map_len(bytes).ok()? {
        match text(bytes)? {
            b".offset" => offset = read_int(bytes).ok()?,
            b".size" => size = read_int(bytes).ok()?,
            b".value_kind" => kind = text(bytes)?,
            b".actual_access" => match text(bytes)? {
                b"read_only" => access = Access::Read,
                b"write_only" => access = Access::Write,
                _ => {}
            },
            _ => skip(bytes)?,
        }
    }
    let given = |size, pointer| Argument::Given(Parameter { position, offset, size, pointer });
    Some(match kind {
        _ if kind.starts_with(b"hidden_") => Argument::Hidden,
        _ if offset.saturating_add(size) > MAX_ARGUMENT_BYTES => Argument::Unknown,
        b"global_buffer" if size == 8 => given(size, Some(access)),
        b"by_value" => given(size, None),
        b"dynamic_shared_pointer" | b"image" | b"sampler" | b"pipe" | b"queue" => given(0, None),
        _ => Argument::Unknown,
    })
}

#[inline(always)]
fn text<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = match Marker::from_u8(*bytes.first()?) {
        Marker::FixStr(length) => bytes.split_off_first().map(|_| length.into())?,
        _ => read_str_len(bytes).ok()?,
    };
    bytes.split_off(..length as usize)
}

/// Passes over one value. rmp's `MessageLen` would panic on an extension type, which no note has.
#[inline]
fn skip(bytes: &mut &[u8]) -> Option<()> {
    use Marker::*;
    let mut values = 1_u64;
    while values > 0 {
        values -= 1;
        let (length, inner) = match Marker::from_u8(*bytes.first()?) {
            FixPos(_) | FixNeg(_) | True | False | Null => (1, 0),
            U8 | I8 => (2, 0),
            U16 | I16 => (3, 0),
            U32 | I32 | F32 => (5, 0),
            U64 | I64 | F64 => (9, 0),
            FixStr(length) => (1 + u32::from(length), 0),
            Str8 | Str16 | Str32 => (read_str_len(bytes).ok()?, 0),
            Bin8 | Bin16 | Bin32 => (read_bin_len(bytes).ok()?, 0),
            FixArray(_) | Array16 | Array32 => (0, read_array_len(bytes).ok()?.into()),
            FixMap(_) | Map16 | Map32 => (0, 2 * u64::from(read_map_len(bytes).ok()?)),
            _ => return None,
        };
        bytes.split_off(..length as usize)?;
        values += inner;
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::skip;

    #[test]
    fn a_nested_value_is_skipped_and_an_extension_is_refused() {
        let mut nested = &[0x81, 0xa1, b'k', 0x92, 0xcd, 1, 0, 0xc4, 1, 9, 42][..];
        assert_eq!((skip(&mut nested), nested), (Some(()), &[42][..]));
        for extension in (0xc7..=0xc9).chain(0xd4..=0xd8) {
            assert_eq!(skip(&mut &[0x91, extension, 0, 0, 0, 0, 0, 0][..]), None);
        }
    }
}
