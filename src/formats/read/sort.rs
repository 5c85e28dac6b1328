//! Sorts any number of records in fixed memory, through temporary files.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::{InputError, Result};

pub type Key = (u64, u64);

const BATCH_BYTES: usize = 4 << 20;
/// The most files that are merged into one.
const FAN_IN: usize = 128;
const FILE_BUFFER_BYTES: usize = 32 << 10;
/// A record is stored behind its key and length.
const HEADER_BYTES: usize = 20;

/// A stable sort: records with equal keys keep their order.
pub struct Sorter {
    batch_bytes: usize,
    batch: Vec<u8>,
    /// Each record of the batch, by its key and offset.
    index: Vec<(Key, usize)>,
    /// Oldest first.
    runs: Vec<SortedRun>,
}

/// A file of sorted records.
struct SortedRun {
    file: File,
    last: Key,
    /// How many merges made it.
    level: u32,
}

impl Default for Sorter {
    fn default() -> Self {
        Self { batch_bytes: BATCH_BYTES, batch: Vec::new(), index: Vec::new(), runs: Vec::new() }
    }
}

impl Sorter {
    pub fn is_empty(&self) -> bool {
        self.index.is_empty() && self.runs.is_empty()
    }

    pub fn push(&mut self, key: Key, record: &impl Serialize) -> Result<()> {
        let offset = self.batch.len();
        self.batch.extend_from_slice(&[0; HEADER_BYTES]);
        postcard::to_io(record, &mut self.batch).map_err(|error| scratch_error(io::Error::other(error)))?;
        let length = (self.batch.len() - offset - HEADER_BYTES) as u32;
        let header = &mut self.batch[offset..offset + HEADER_BYTES];
        header[..8].copy_from_slice(&key.0.to_ne_bytes());
        header[8..16].copy_from_slice(&key.1.to_ne_bytes());
        header[16..].copy_from_slice(&length.to_ne_bytes());
        self.index.push((key, offset));
        if self.batch.len() >= self.batch_bytes { self.spill() } else { Ok(()) }
    }

    /// Gives each record in the order of the keys, for [`unpack`].
    pub fn drain(mut self, mut take: impl FnMut(Key, &[u8]) -> Result<()>) -> Result<()> {
        if self.runs.is_empty() {
            self.index.sort_by_key(|entry| entry.0);
            let record = |offset| &stored(&self.batch[offset..])[HEADER_BYTES..];
            return self.index.iter().try_for_each(|&(key, offset)| take(key, record(offset)));
        }
        self.spill()?;
        drop((self.batch, self.index));
        merge(self.runs, |key, stored| take(key, &stored[HEADER_BYTES..]))
    }

    fn spill(&mut self) -> Result<()> {
        self.index.sort_by_key(|entry| entry.0);
        let (Some(&(first, _)), Some(&(last, _))) = (self.index.first(), self.index.last()) else {
            return Ok(());
        };
        // Input that is in order already needs one file and no merge.
        let mut run = match self.runs.pop_if(|run| run.last <= first) {
            Some(run) => SortedRun { last, ..run },
            None => SortedRun { file: tempfile::tempfile().map_err(scratch_error)?, last, level: 0 },
        };
        self.write_batch(&mut run.file).map_err(scratch_error)?;
        self.runs.push(run);
        self.batch.clear();
        self.index.clear();
        self.compact()
    }

    fn write_batch(&self, file: &mut File) -> io::Result<()> {
        if self.index.is_sorted_by_key(|entry| entry.1) {
            return file.write_all(&self.batch);
        }
        let mut out = BufWriter::with_capacity(4 * FILE_BUFFER_BYTES, file);
        self.index.iter().try_for_each(|&(_, offset)| out.write_all(stored(&self.batch[offset..])))?;
        out.flush()
    }

    /// Merges the newest runs whenever there are [`FAN_IN`] of one level, so that few files are open.
    fn compact(&mut self) -> Result<()> {
        while let Some(from) = self.runs.len().checked_sub(FAN_IN)
            && let level = self.runs[from].level
            && self.runs[from..].iter().all(|run| run.level == level)
        {
            let mut out = BufWriter::new(tempfile::tempfile().map_err(scratch_error)?);
            let mut last = Key::default();
            merge(self.runs.split_off(from), |key, stored| {
                last = key;
                out.write_all(stored).map_err(scratch_error)
            })?;
            let file = out.into_inner().map_err(|error| scratch_error(error.into_error()))?;
            self.runs.push(SortedRun { file, last, level: level + 1 });
        }
        Ok(())
    }
}

#[inline]
pub fn unpack<T: DeserializeOwned>(record: &[u8]) -> Result<T> {
    postcard::from_bytes(record).map_err(|error| scratch_error(io::Error::other(error)))
}

pub fn scratch_error(error: io::Error) -> InputError {
    let folder = std::env::temp_dir();
    InputError::new(format!("cannot use a temporary file in {} (set TMPDIR): {error}", folder.display()))
}

/// The key and the whole length of the stored record that `bytes` starts with.
fn header(bytes: &[u8]) -> Option<(Key, usize)> {
    let (first, rest) = bytes.split_first_chunk()?;
    let (second, rest) = rest.split_first_chunk()?;
    let length = u32::from_ne_bytes(*rest.first_chunk()?) as usize;
    Some(((u64::from_ne_bytes(*first), u64::from_ne_bytes(*second)), HEADER_BYTES + length))
}

fn stored(bytes: &[u8]) -> &[u8] {
    &bytes[..header(bytes).map_or(0, |(_, length)| length)]
}

/// Reads a run. Only the header of its next record is held, so long records do not add up across runs.
struct Cursor {
    file: BufReader<File>,
    /// The header and length of the next record, if that is not whole in the buffer.
    split: Option<([u8; HEADER_BYTES], usize)>,
}

impl Cursor {
    #[inline]
    fn next_key(&mut self) -> io::Result<Option<Key>> {
        let buffered = self.file.fill_buf()?;
        match header(buffered) {
            Some((key, length)) if length <= buffered.len() => Ok(Some(key)),
            None if buffered.is_empty() => Ok(None),
            _ => {
                let mut bytes = [0; HEADER_BYTES];
                self.file.read_exact(&mut bytes)?;
                self.split = header(&bytes).map(|(_, length)| (bytes, length));
                Ok(header(&bytes).map(|(key, _)| key))
            }
        }
    }

    #[inline]
    fn give_record(&mut self, take: impl FnOnce(&[u8]) -> Result<()>) -> Result<()> {
        if let Some((header, length)) = self.split.take() {
            let mut record = header.to_vec();
            record.resize(length, 0);
            self.file.read_exact(&mut record[HEADER_BYTES..]).map_err(scratch_error)?;
            return take(&record);
        }
        let record = stored(self.file.buffer());
        let length = record.len();
        take(record).map(|()| self.file.consume(length))
    }
}

fn merge(runs: Vec<SortedRun>, mut take: impl FnMut(Key, &[u8]) -> Result<()>) -> Result<()> {
    let mut cursors = Vec::new();
    let mut heads = BinaryHeap::new();
    for SortedRun { mut file, .. } in runs {
        file.rewind().map_err(scratch_error)?;
        let mut cursor = Cursor { file: BufReader::with_capacity(FILE_BUFFER_BYTES, file), split: None };
        heads.extend(cursor.next_key().map_err(scratch_error)?.map(|key| Reverse((key, cursors.len()))));
        cursors.push(cursor);
    }
    while let Some(mut head) = heads.peek_mut() {
        let Reverse((key, run)) = *head;
        cursors[run].give_record(|record| take(key, record))?;
        match cursors[run].next_key().map_err(scratch_error)? {
            Some(next) => *head = Reverse((next, run)),
            None => drop(PeekMut::pop(head)),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::{FAN_IN, Sorter, unpack};

    #[test]
    fn any_input_comes_out_as_a_stable_sort_would_give_it() {
        let mut random = fastrand::Rng::with_seed(5);
        for (batch_bytes, disorder) in [(1 << 20, 50), (100, 5000), (300, 40), (300, 1)] {
            let mut sorter = Sorter { batch_bytes, ..Sorter::default() };
            let mut expected = Vec::new();
            for number in 0..2000_u64 {
                let key = (number / 4 + random.u64(..disorder), random.u64(..disorder.min(2)));
                let record = number.to_string().repeat(random.usize(..3) * random.usize(..20)).into_bytes();
                sorter.push(key, &record).unwrap();
                expected.push((key, record));
            }
            assert!(sorter.runs.len() < 2 * FAN_IN);
            expected.sort_by_key(|entry| entry.0);
            let mut sorted = Vec::new();
            let collect = |key, record: &[u8]| {
                sorted.push((key, unpack::<Vec<u8>>(record)?));
                Ok(())
            };
            sorter.drain(collect).unwrap();
            assert_eq!(sorted, expected);
        }
    }
}
