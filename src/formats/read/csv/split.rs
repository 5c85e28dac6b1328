//! Splits a row into cells.
//!
//! The `csv` crate cannot serve here: rocprofv3 does not escape quotes inside text, and such a row can only
//! be read by counting cells from both of its ends.

use std::borrow::Cow;

use memchr::{memchr, memchr_iter, memchr2, memrchr_iter};

/// A cell's place in its row, without its quotes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cell {
    start: u32,
    end: u32,
    has_doubled_quotes: bool,
}

impl Cell {
    fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32, has_doubled_quotes: false }
    }

    #[inline]
    pub fn raw(self, row: &[u8]) -> &[u8] {
        &row[self.start as usize..self.end as usize]
    }

    pub fn is_blank(self, row: &[u8]) -> bool {
        self.raw(row).trim_ascii().is_empty()
    }

    pub fn text(self, row: &[u8]) -> Cow<'_, [u8]> {
        if !self.has_doubled_quotes {
            return Cow::Borrowed(self.raw(row));
        }
        let mut skips = false;
        let keep = |&byte: &u8| {
            skips = byte == b'"' && !skips;
            !skips
        };
        Cow::Owned(self.raw(row).iter().copied().filter(keep).collect())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split {
    /// The row has this many bytes, with its line ending.
    Row(usize),
    /// The text ends inside the row, and more follows.
    Short,
    /// A quote is not closed, or is followed by text.
    StrayQuote,
}

/// Reads one row as RFC 4180 has it, but allows spaces around cells and any line ending.
pub fn split(text: &[u8], is_last: bool, delimiter: u8, cells: &mut Vec<Cell>) -> Split {
    cells.clear();
    let ends_cell = |byte: u8| byte == delimiter || byte == b'\n' || byte == b'\r';
    let mut at = 0;
    loop {
        at = skip_spaces(text, at);
        if text.get(at) == Some(&b'"') {
            let Some(cell) = quoted(text, at + 1) else {
                return if is_last { Split::StrayQuote } else { Split::Short };
            };
            cells.push(cell);
            at = skip_spaces(text, cell.end as usize + 1);
        } else {
            let start = at;
            at += plain_length(&text[at..], ends_cell);
            cells.push(Cell::new(start, at));
        }
        match text.get(at) {
            Some(&byte) if byte == delimiter => at += 1,
            Some(b'\n' | b'\r') => return Split::Row(at + 1),
            Some(_) => return Split::StrayQuote,
            None if is_last => return Split::Row(at),
            None => return Split::Short,
        }
    }
}

#[inline]
fn plain_length(text: &[u8], ends_cell: impl Fn(u8) -> bool) -> usize {
    text.iter().position(|&byte| ends_cell(byte)).unwrap_or(text.len())
}

#[inline]
fn skip_spaces(text: &[u8], mut at: usize) -> usize {
    while text.get(at) == Some(&b' ') {
        at += 1;
    }
    at
}

#[inline]
fn quoted(text: &[u8], start: usize) -> Option<Cell> {
    let (mut at, mut has_doubled_quotes) = (start, false);
    loop {
        at += memchr(b'"', &text[at..])?;
        if text.get(at + 1) != Some(&b'"') {
            return Some(Cell { has_doubled_quotes, ..Cell::new(start, at) });
        }
        (at, has_doubled_quotes) = (at + 2, true);
    }
}

/// The length of the first line, if it ends within `text`.
pub fn line_length(text: &[u8]) -> Option<usize> {
    memchr2(b'\n', b'\r', text)
}

/// Reads a row of `width` cells in which only the one at `free` can hold quotes or delimiters: the cells on
/// either side are counted off, and what lies between them is that text.
pub fn split_around(
    row: &[u8],
    delimiter: u8,
    width: usize,
    free: usize,
    cells: &mut Vec<Cell>,
) -> Option<()> {
    let mut cuts: Vec<usize> = memchr_iter(delimiter, row).take(free).collect();
    cuts.extend(memrchr_iter(delimiter, row).take(width - 1 - free).collect::<Vec<_>>().iter().rev());
    if cuts.len() != width - 1 || !cuts.is_sorted_by(|left, right| left < right) {
        return None;
    }
    cells.clear();
    let mut start = 0;
    for end in cuts.into_iter().chain([row.len()]) {
        let is_quoted = matches!(row[start..end], [b'"', .., b'"']);
        let cell = if is_quoted { Cell::new(start + 1, end - 1) } else { Cell::new(start, end) };
        let text = cell.raw(row);
        // Without these tests, one cell too many would shift every column after it.
        let is_sound = match cells.len() == free {
            true if is_quoted => holds_no_row(text, delimiter, width),
            true => !text.starts_with(b"\"") && hides_delimiters(text, delimiter),
            false => !text.contains(&b'"') && line_length(text).is_none(),
        };
        is_sound.then(|| cells.push(cell))?;
        start = end + 1;
    }
    Some(())
}

/// Whether the text cannot be the end of one row and the start of another.
fn holds_no_row(text: &[u8], delimiter: u8, width: usize) -> bool {
    memchr_iter(delimiter, text).count() < width - 1 || hides_delimiters(text, delimiter)
}

/// Whether all delimiters are inside brackets, as the commas of a kernel's signature are.
fn hides_delimiters(text: &[u8], delimiter: u8) -> bool {
    let mut depth = 0_usize;
    text.iter().all(|&byte| {
        match byte {
            b'(' | b'<' | b'[' | b'{' => depth += 1,
            b')' | b'>' | b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        byte != delimiter || depth > 0
    }) && depth == 0
}
