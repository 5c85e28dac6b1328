//! Kernel names. A symbol table can be far larger than the part that was launched, so it waits on disk.

use std::io::{Read, Seek, SeekFrom, Write};

use rustc_hash::FxHashMap;
use tempfile::SpooledTempFile;

use super::error::Result;
use super::input::utf8;
use super::limits::{self, MAX_KERNEL_NAME_BYTES, MAX_KERNELS};
use super::sort::scratch_error;
use crate::event::{KernelId, KernelSymbol};

const IN_MEMORY_BYTES: usize = 1 << 20;

pub struct Kernels {
    names: SpooledTempFile,
    /// The offset and length in `names` of each kernel that was not yet taken.
    places: FxHashMap<KernelId, (u64, u32)>,
    by_name: FxHashMap<Box<[u8]>, KernelId>,
    written_bytes: u64,
    taken_bytes: usize,
}

impl Default for Kernels {
    fn default() -> Self {
        Self {
            names: SpooledTempFile::new(IN_MEMORY_BYTES),
            places: FxHashMap::default(),
            by_name: FxHashMap::default(),
            written_bytes: 0,
            taken_bytes: 0,
        }
    }
}

impl Kernels {
    pub fn define(&mut self, id: KernelId, name: &str) -> Result<()> {
        self.names.write_all(name.as_bytes()).map_err(scratch_error)?;
        self.places.insert(id, (self.written_bytes, name.len() as u32));
        self.written_bytes += name.len() as u64;
        limits::check(self.places.len(), MAX_KERNELS, "kernels")
    }

    pub fn has(&self, id: KernelId) -> bool {
        self.places.contains_key(&id)
    }

    /// For CSV, where each row has the name and older files have no id.
    pub fn id_of(&mut self, name: &[u8]) -> Result<KernelId> {
        if let Some(&id) = self.by_name.get(name) {
            return Ok(id);
        }
        let id = KernelId(self.by_name.len() as u64 + 1);
        self.by_name.insert(name.into(), id);
        // Text that was copied from a web page has no-break spaces, and no kernel's name does.
        self.define(id, &utf8(name)?.replace('\u{A0}', " "))?;
        check_names(self.written_bytes as usize, self.by_name.len())?;
        Ok(id)
    }

    /// Frees what only the reading of rows needs.
    pub fn close(&mut self) {
        self.by_name = FxHashMap::default();
    }

    /// The kernel's symbol, the first time that it is asked for.
    pub fn take(&mut self, id: KernelId) -> Result<Option<KernelSymbol>> {
        let Some((offset, length)) = self.places.remove(&id) else { return Ok(None) };
        self.taken_bytes += length as usize + OVERHEAD_BYTES;
        check_names(self.taken_bytes, 0)?;
        let mut name = vec![0; length as usize];
        self.names.seek(SeekFrom::Start(offset)).map_err(scratch_error)?;
        self.names.read_exact(&mut name).map_err(scratch_error)?;
        Ok(Some(KernelSymbol { id, name: utf8(&name)?.to_owned(), ..KernelSymbol::default() }))
    }
}

/// About what the checker keeps for each kernel beside its name.
const OVERHEAD_BYTES: usize = 200;

fn check_names(bytes: usize, kernels: usize) -> Result<()> {
    limits::check(bytes + kernels * OVERHEAD_BYTES, MAX_KERNEL_NAME_BYTES, "bytes of distinct kernel names")
}
