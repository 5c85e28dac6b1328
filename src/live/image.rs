//! Executables and libraries as they lie in memory, and the redirection of their calls into other libraries.
//!
//! The SDK opens the guard with `RTLD_LOCAL`, so no definition of the guard's can hide another library's.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{mem, ptr, slice};

use libc::{Elf64_Phdr, Elf64_Sym};

use super::ffi;

const PAGE: usize = 4096;
const DT_PLTRELSZ: usize = 2;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;
const DT_GNU_HASH: usize = 0x6fff_fef5;
const DT_RELACOUNT: usize = 0x6fff_fff9;
const R_X86_64_GLOB_DAT: u32 = 6;
const R_X86_64_JUMP_SLOT: u32 = 7;
const RTLD_DL_SYMENT: c_int = 1;

#[repr(C)]
struct Relocation {
    offset: usize,
    kind: u32,
    symbol: u32,
    addend: isize,
}

/// One loaded file. It exists only inside [`for_each`], where the loader cannot unload it.
pub struct Image<'a> {
    /// Empty for the executable.
    pub path: &'a [u8],
    base: usize,
    segments: &'a [Elf64_Phdr],
}

/// The word through which an image calls a function by name.
pub struct Import<'a> {
    image: &'a Image<'a>,
    address: usize,
}

/// `visit` must not panic, or use the loader.
pub fn for_each(mut visit: impl FnMut(&Image)) {
    unsafe extern "C" fn call(info: *mut libc::dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: the loader describes one object for the length of this call, and `visit` is the closure below.
        unsafe {
            let info = &*info;
            let segments = slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            let image = Image { path: ffi::bytes(info.dlpi_name), base: info.dlpi_addr as usize, segments };
            (*visit.cast::<&mut dyn FnMut(&Image)>())(&image);
        }
        0
    }
    let mut visit: &mut dyn FnMut(&Image) = &mut visit;
    // SAFETY: `call` takes its last argument for what it is here.
    unsafe { libc::dl_iterate_phdr(Some(call), (&raw mut visit).cast()) };
}

/// Runs `work` on the image that holds `address`.
pub fn containing<R>(address: usize, work: impl FnOnce(&Image) -> R) -> Option<R> {
    let (mut work, mut result) = (Some(work), None);
    for_each(|image| {
        if let Some(work) = work.take_if(|_| image.extent().contains(&address)) {
            result = Some(work(image));
        }
    });
    result
}

impl Image<'_> {
    fn of_kind(&self, kind: u32) -> impl Iterator<Item = (Range<usize>, &Elf64_Phdr)> {
        self.segments.iter().filter(move |segment| segment.p_type == kind).map(|segment| {
            let start = self.base.wrapping_add(segment.p_vaddr as usize);
            (start..start + segment.p_memsz as usize, segment)
        })
    }

    pub fn extent(&self) -> Range<usize> {
        let loaded = self.of_kind(libc::PT_LOAD).map(|(range, _)| range);
        loaded.reduce(|first, next| first.start..next.end).unwrap_or_default()
    }

    /// Its variables that have initial values.
    pub fn data(&self) -> Range<usize> {
        let writable = self.of_kind(libc::PT_LOAD).filter(|(_, segment)| segment.p_flags & libc::PF_W != 0);
        writable.last().map_or(0..0, |(range, segment)| range.start..range.start + segment.p_filesz as usize)
    }

    fn dynamic(&self, tag: usize) -> Option<usize> {
        let (range, _) = self.of_kind(libc::PT_DYNAMIC).next()?;
        // SAFETY: the segment is loaded, and is an array of tags and values.
        let entries = unsafe { slice::from_raw_parts(range.start as *const [usize; 2], range.len() / 16) };
        entries.iter().take_while(|entry| entry[0] != 0).find(|entry| entry[0] == tag).map(|entry| entry[1])
    }

    /// glibc adds the base to these in place, unless the segment is read-only.
    fn table(&self, tag: usize) -> Option<usize> {
        let value = self.dynamic(tag)?;
        Some(if self.extent().contains(&value) { value } else { self.base.wrapping_add(value) })
    }

    fn relocations(&self, tag: usize, size_tag: usize) -> &[Relocation] {
        let Some((start, size)) = self.table(tag).zip(self.dynamic(size_tag)) else { return &[] };
        // SAFETY: the loader has applied this very table, which stays mapped.
        unsafe { slice::from_raw_parts(start as *const Relocation, size / size_of::<Relocation>()) }
    }

    /// Its calls of a function that another image defines.
    pub fn imports<'a>(&'a self, name: &'a CStr) -> impl Iterator<Item = Import<'a>> {
        let tables = self.table(DT_SYMTAB).zip(self.table(DT_STRTAB));
        let is_named = move |index: u32| {
            // SAFETY: each index below is a relocation's, or comes before the hash table's first, so it is in the
            // symbol table. Its name is in the string table.
            tables.is_some_and(|(symbols, strings)| unsafe {
                let symbol = &*(symbols as *const Elf64_Sym).add(index as usize);
                libc::strcmp((strings as *const c_char).add(symbol.st_name as usize), name.as_ptr()) == 0
            })
        };
        // A library's undefined symbols come before those in its hash table, and are far fewer than its relocations.
        let hashes = self.table(DT_GNU_HASH).filter(|_| !self.path.is_empty());
        // SAFETY: the table's second word is the index of its first symbol.
        let undefined = hashes.map(|table| 0..unsafe { (table as *const u32).add(1).read() });
        // For a library that exports nothing, GNU ld 2.40 gives 1.
        let may_import = undefined.is_none_or(|mut indices| indices.len() <= 1 || indices.any(is_named));
        // The relocations without a symbol come first, and are most of them.
        let of_data =
            self.relocations(DT_RELA, DT_RELASZ).iter().skip(self.dynamic(DT_RELACOUNT).unwrap_or(0));
        of_data
            .chain(self.relocations(DT_JMPREL, DT_PLTRELSZ))
            .take_while(move |_| may_import)
            .filter(|relocation| matches!(relocation.kind, R_X86_64_GLOB_DAT | R_X86_64_JUMP_SLOT))
            .filter(move |relocation| is_named(relocation.symbol))
            .map(|relocation| Import { image: self, address: self.base.wrapping_add(relocation.offset) })
    }

    /// Says whether the system allowed it.
    ///
    /// # Safety
    /// The word is aligned, may take this value, and the loader has finished with the image.
    unsafe fn overwrite(&self, address: usize, value: usize) -> bool {
        let Some((_, segment)) = self.of_kind(libc::PT_LOAD).find(|(range, _)| range.contains(&address))
        else {
            return false;
        };
        let page = address & !(PAGE - 1);
        // The loader protects only the pages that end inside this segment.
        let is_sealed =
            self.of_kind(libc::PT_GNU_RELRO).any(|(it, _)| it.start <= address && page + PAGE <= it.end);
        let is_writable = segment.p_flags & libc::PF_W != 0 && !is_sealed;
        let rights = libc::PROT_READ | if segment.p_flags & libc::PF_X != 0 { libc::PROT_EXEC } else { 0 };
        // SAFETY: the page is a private mapping of this image's, loses no right meanwhile, and ends as it began.
        unsafe {
            let protect = |rights| is_writable || libc::mprotect(page as *mut c_void, PAGE, rights) == 0;
            protect(rights | libc::PROT_WRITE) && {
                AtomicUsize::from_ptr(address as *mut usize).store(value, SeqCst);
                protect(rights)
            }
        }
    }
}

impl Import<'_> {
    /// Where calls go now. Until a lazily bound function is first called, that is a stub of the loader's.
    pub fn target(&self) -> usize {
        // SAFETY: the word is an entry of the image's offset table, which others write only as a whole.
        unsafe { (self.address as *const usize).read_volatile() }
    }

    /// # Safety
    /// `function` lasts, and can stand in for the import. No other thread is still loading the image.
    pub unsafe fn redirect(&self, function: usize) {
        // SAFETY: the word is an entry of the offset table, and the caller vouches for its new value.
        unsafe { self.image.overwrite(self.address, function) };
    }
}

/// The entry of a dynamic symbol table that defines a function at exactly this address.
fn definition(function: usize) -> Option<*const Elf64_Sym> {
    let mut entry = ptr::null_mut();
    // SAFETY: `dladdr1` takes any address and fills both results. Zeros are a valid `Dl_info`.
    unsafe {
        let mut info: libc::Dl_info = mem::zeroed();
        libc::dladdr1(function as *const c_void, &mut info, &mut entry, RTLD_DL_SYMENT);
        let entry = entry.cast::<Elf64_Sym>().cast_const();
        (info.dli_saddr.addr() == function && entry.as_ref()?.st_shndx != 0).then_some(entry)
    }
}

/// The function that calls by this name reach.
pub fn function_named(name: &CStr) -> Option<usize> {
    // SAFETY: the result is not called here.
    let find = |scope| unsafe { libc::dlsym(scope, name.as_ptr()) }.addr();
    // An executable that takes a function's address can answer with a stub, which goes through its own import.
    [libc::RTLD_DEFAULT, libc::RTLD_NEXT].map(find).into_iter().find(|&found| definition(found).is_some())
}

/// Sends to `new` all calls from one image to another that would reach `old`, which goes by these `names`.
///
/// # Safety
/// `new` lasts, and can stand in for `old`.
pub unsafe fn replace_everywhere(names: &[&CStr], old: usize, new: usize) {
    // The symbol table serves libraries that load later, lazy binding and `dlsym`. Each name has an entry.
    while let Some(entry) = definition(old) {
        let value = entry.addr() + mem::offset_of!(Elf64_Sym, st_value);
        // SAFETY: the loader adds the image's base to this word, with wrapping.
        let move_entry = |image: &Image| unsafe { image.overwrite(value, new.wrapping_sub(image.base)) };
        if containing(value, move_entry) != Some(true) {
            break;
        }
    }
    for_each(|image| {
        for import in names.iter().flat_map(|name| image.imports(name)).filter(|it| it.target() == old) {
            // SAFETY: the last `dladdr1` waited for any load under way, and no later load binds to `old`.
            unsafe { import.redirect(new) };
        }
    });
}
