//! Cancels the exit handlers of one library, for which the C library has no function.
//!
//! glibc keeps handlers in a chain of blocks whose address it does not export. A marked handler is registered, and the
//! variable of glibc's that leads to the mark is the chain.

use std::ffi::{c_int, c_void};
use std::io::{self, PipeReader, PipeWriter, Read};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::{hint, mem, ptr, slice};

use super::image;

const FREE: usize = 0;
/// The kind of entry that `atexit` and C++ destructors make.
const CXA: usize = 4;

/// glibc's `struct exit_function_list`.
#[repr(C)]
struct Block {
    older: *mut Block,
    used: usize,
    entries: [Entry; 32],
}

#[repr(C)]
struct Entry {
    kind: usize,
    function: usize,
    argument: usize,
    /// An address in the library that registered it.
    owner: usize,
}

unsafe extern "C" {
    fn __cxa_atexit(handler: extern "C" fn(*mut c_void), argument: *const u8, owner: *const u8) -> c_int;
}

/// Made before a fork, after which the loader's list of libraries may be locked for good.
pub struct Handlers {
    owner: Range<usize>,
    glibc_data: Range<usize>,
}

impl Handlers {
    /// Those of the library that holds `address`.
    pub fn of_library_at(address: usize) -> Self {
        let in_glibc = libc::gnu_get_libc_version as *const () as usize;
        Self {
            owner: image::containing(address, |image| image.extent()).unwrap_or_default(),
            glibc_data: image::containing(in_glibc, |image| image.data()).unwrap_or_default(),
        }
    }

    /// Says whether they were found.
    ///
    /// # Safety
    /// No other thread registers or runs exit handlers meanwhile.
    pub unsafe fn cancel(&self) -> bool {
        let Some(mut next) = self.newest_block() else { return false };
        // SAFETY: the first block has the mark where this layout expects it, and each block leads to another or to null.
        while let Some(block) = unsafe { next.as_mut() } {
            for entry in block.entries.iter_mut().take(block.used) {
                if entry.kind == CXA && self.owner.contains(&entry.owner) {
                    entry.kind = FREE;
                }
            }
            next = block.older;
        }
        true
    }

    fn newest_block(&self) -> Option<*mut Block> {
        static MARK: u8 = 1;
        extern "C" fn nothing(_: *mut c_void) {}
        // LLVM removes the registration of a handler that it can see to be empty.
        let handler = hint::black_box(nothing as extern "C" fn(*mut c_void));
        // SAFETY: the library is never unloaded, so the handler lasts.
        unsafe { __cxa_atexit(handler, &MARK, &MARK) };
        let mark = ptr::from_ref(&MARK).addr();
        let is_marked = |block: &Block| {
            let mut entries = block.entries.iter().take(block.used);
            entries.any(|it| it.kind == CXA && it.argument == mark && it.owner == mark)
        };
        let mut pipe = io::pipe().ok()?;
        let words = self.glibc_data.start.next_multiple_of(8)..self.glibc_data.end & !7;
        words.step_by(8).rev().find_map(|word| {
            // SAFETY: the word is aligned, and in a loaded segment.
            let first = unsafe { (word as *const *mut Block).read_volatile() };
            let block = read_block(&mut pipe, first)?;
            // The first block can be an empty one.
            let has_mark = is_marked(&block)
                || block.used == 0 && read_block(&mut pipe, block.older).is_some_and(|it| is_marked(&it));
            has_mark.then_some(first)
        })
    }
}

/// Copies through the kernel, which refuses an address that cannot be read.
fn read_block((from, to): &mut (PipeReader, PipeWriter), address: *const Block) -> Option<Block> {
    if address.is_null() || !address.is_aligned() {
        return None;
    }
    // SAFETY: the kernel checks the source. Any bytes are a valid `Block`, and at most its size are read into it.
    unsafe {
        let count = usize::try_from(libc::write(to.as_raw_fd(), address.cast(), size_of::<Block>())).ok()?;
        let mut block: Block = mem::zeroed();
        from.read_exact(slice::from_raw_parts_mut((&raw mut block).cast(), count)).ok()?;
        (count == size_of::<Block>() && block.used <= block.entries.len()).then_some(block)
    }
}
