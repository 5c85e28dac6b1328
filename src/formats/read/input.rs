//! Opens a file as UTF-8, through gzip and a byte order mark, and buffers the part that is being parsed.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use tempfile::{NamedTempFile, TempPath};

use super::error::{InputError, Result, excerpt};
use super::limits::MAX_RECORD_BYTES;

/// Small enough to stay in the processor's cache between the read and the parse.
const BUFFER_BYTES: usize = 128 << 10;

/// Counts the bytes read from disk, for a progress bar.
pub struct Progress<'a> {
    done: Cell<u64>,
    show: &'a dyn Fn(u64),
}

impl<'a> Progress<'a> {
    pub fn new(show: &'a dyn Fn(u64)) -> Self {
        Self { done: Cell::new(0), show }
    }

    pub fn silent() -> Self {
        Self::new(&|_| ())
    }

    pub fn advance(&self, bytes: u64) {
        self.done.update(|done| done + bytes);
        (self.show)(self.done.get());
    }
}

struct Metered<'a> {
    file: File,
    progress: &'a Progress<'a>,
}

impl Read for Metered<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let bytes = self.file.read(into)?;
        self.progress.advance(bytes as u64);
        Ok(bytes)
    }
}

/// A file that can be opened any number of times.
#[derive(Clone, Debug)]
pub struct Input {
    /// As the user knows it.
    pub path: PathBuf,
    pub bytes: u64,
    /// Stands in for a pipe or a compressed database.
    copy: Option<Arc<TempPath>>,
}

impl Input {
    pub fn new(path: &Path) -> Result<Self> {
        let metadata = path.metadata()?;
        let input = Self { path: path.to_owned(), bytes: metadata.len(), copy: None };
        if metadata.is_file() { Ok(input) } else { input.copied_from(File::open(path)?) }
    }

    fn copied_from(&self, mut content: impl Read) -> Result<Self> {
        let mut copy = NamedTempFile::new()?;
        let bytes = io::copy(&mut content, &mut copy)?;
        Ok(Self { path: self.path.clone(), bytes, copy: Some(Arc::new(copy.into_temp_path())) })
    }

    pub fn location(&self) -> &Path {
        self.copy.as_deref().map_or(&self.path, |copy| copy)
    }

    /// The same content as a plain file, which SQLite needs.
    pub fn uncompressed(&self) -> Result<Self> {
        let mut file = BufReader::new(File::open(self.location())?);
        if file.fill_buf()?.starts_with(GZIP) {
            self.copied_from(MultiGzDecoder::new(file))
        } else {
            Ok(self.clone())
        }
    }

    pub fn open<'a>(&self, progress: &'a Progress<'a>) -> Result<Buffer<'a>> {
        let mut file = BufReader::new(Metered { file: File::open(self.location())?, progress });
        let bytes: Box<dyn Read> = if file.fill_buf()?.starts_with(GZIP) {
            Box::new(MultiGzDecoder::new(file))
        } else {
            Box::new(file)
        };
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        let buffer = Buffer::new(Box::new(text))?;
        let is_at = |at, magic| buffer.rest().get(at..).is_some_and(|rest| rest.starts_with(magic));
        match ARCHIVES.iter().find(|&&(at, magic, _)| is_at(at, magic)) {
            Some((.., cause)) => Err(InputError::new(*cause)),
            None => Ok(buffer),
        }
    }
}

const GZIP: &[u8] = &[0x1F, 0x8B];

/// The offset and bytes that mark a format which is not read, and what to tell the user.
const ARCHIVES: [(usize, &[u8], &str); 6] = [
    (0, b"PK\x03\x04", "this is a zip archive or a workbook; unpack it, or save it as CSV"),
    (0, b"\xFD7zX", "only gzip can be read, and this is xz; unpack it"),
    (0, b"\x28\xB5\x2F\xFD", "only gzip can be read, and this is zstd; unpack it"),
    (0, b"BZh", "only gzip can be read, and this is bzip2; unpack it"),
    (257, b"ustar\0", "this is a tar archive; unpack it"),
    (257, b"ustar  \0", "this is a tar archive; unpack it"),
];

/// The part of a file that is being parsed. A parser that runs off its end calls [`Buffer::extend`] and
/// starts that record again, so records are always parsed from one plain slice.
pub struct Buffer<'a> {
    content: Box<dyn Read + 'a>,
    data: Vec<u8>,
    start: usize,
    end: usize,
    is_last: bool,
    /// The most that it grows to.
    pub limit: usize,
    newline: u8,
    lines_before: u64,
    bytes_before: u64,
}

impl<'a> Buffer<'a> {
    fn new(content: Box<dyn Read + 'a>) -> Result<Self> {
        let mut buffer = Self {
            content,
            data: vec![0; BUFFER_BYTES],
            start: 0,
            end: 0,
            is_last: false,
            limit: MAX_RECORD_BYTES,
            newline: b'\n',
            lines_before: 0,
            bytes_before: 0,
        };
        buffer.extend()?;
        if !buffer.rest().contains(&b'\n') && buffer.rest().contains(&b'\r') {
            buffer.newline = b'\r';
        }
        Ok(buffer)
    }

    pub fn rest(&self) -> &[u8] {
        &self.data[self.start..self.end]
    }

    pub fn consume(&mut self, bytes: usize) {
        self.start += bytes;
    }

    /// Whether [`Buffer::rest`] reaches the end of the file.
    pub fn is_last(&self) -> bool {
        self.is_last
    }

    /// The line on which [`Buffer::rest`] begins.
    pub fn line(&self) -> u64 {
        self.lines_before + memchr::memchr_iter(self.newline, &self.data[..self.start]).count() as u64 + 1
    }

    pub fn offset(&self) -> u64 {
        self.bytes_before + self.start as u64
    }

    /// Makes [`Buffer::rest`] longer, or finds that the file ends.
    pub fn extend(&mut self) -> Result<()> {
        self.lines_before = self.line() - 1;
        self.bytes_before = self.offset();
        self.data.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        if self.end >= self.limit {
            let cause = format!("a row or record is longer than the limit of {} MB", self.limit >> 20);
            return Err(InputError::new(cause).on_line(self.line()));
        }
        if self.end > self.data.len() / 2 {
            self.data.resize((self.data.len() * 2).min(self.limit).max(self.data.len()), 0);
        }
        while self.end < self.data.len() && !self.is_last {
            match self.content.read(&mut self.data[self.end..]) {
                Ok(0) => self.is_last = true,
                Ok(bytes) => self.end += bytes,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => {
                    self.start = self.end;
                    return Err(InputError::from(error).on_line(self.line()));
                }
            }
        }
        Ok(())
    }
}

#[inline]
pub fn utf8(text: &[u8]) -> Result<&str> {
    str::from_utf8(text).map_err(|error| {
        let place = excerpt(&text[error.valid_up_to().saturating_sub(20)..]);
        InputError::new(format!("{place} is not UTF-8; save the file as UTF-8"))
    })
}
