//! The rows of one CSV file, with cells found by column.

use std::borrow::Cow;
use std::ops::ControlFlow;

use super::header::{Column, Header};
use super::number::{self, Fault};
use super::split::{Cell, Split, line_length, split, split_around};
use crate::event::Span;
use crate::formats::read::error::{InputError, Result, excerpt};
use crate::formats::read::input::Buffer;
use crate::report::text::quantity;

/// How many lines a name with both line breaks and unescaped quotes can have.
const MAX_REPAIRED_LINES: usize = 16;

pub struct Table<'a> {
    buffer: Buffer<'a>,
    pub header: Header,
}

impl<'a> Table<'a> {
    /// `None` if this is no table of rocprofv3's.
    pub fn new(mut buffer: Buffer<'a>) -> Result<Option<Self>> {
        Ok(Header::find(&mut buffer)?.map(|header| Self { buffer, header }))
    }

    /// Gives each row but blank ones and repeats of the header. Errors get its line.
    pub fn for_each(mut self, mut take: impl FnMut(&Row) -> Result<ControlFlow<()>>) -> Result<()> {
        let mut cells = Vec::new();
        while !(self.buffer.rest().is_empty() && self.buffer.is_last()) {
            let on_line = |error: InputError| error.on_line(self.buffer.line());
            let Some(length) = self.next_row(&mut cells).map_err(on_line)? else {
                self.buffer.extend()?;
                continue;
            };
            let row = Row { text: self.buffer.rest(), cells: &cells, header: &self.header };
            if length == row.text.len() && !row.text.ends_with(b"\n") && !row.is_blank() {
                row.check_ending().map_err(on_line)?;
            }
            let is_data = !row.is_blank() && !row.is_header().map_err(on_line)?;
            if is_data && take(&row).map_err(on_line)?.is_break() {
                break;
            }
            self.buffer.consume(length);
        }
        Ok(())
    }

    /// Splits the next row and gives its length, or `None` if the buffer ends within it.
    #[inline]
    fn next_row(&self, cells: &mut Vec<Cell>) -> Result<Option<usize>> {
        let text = self.buffer.rest();
        // A range's name can start with `#`, but no other cell does.
        if text.first() == Some(&b'#') && self.header.free_text() != Some(0) {
            cells.clear();
            let length = line_length(text).map(|length| length + 1);
            return Ok(length.or(self.buffer.is_last().then_some(text.len())));
        }
        match split(text, self.buffer.is_last(), self.header.delimiter, cells) {
            Split::Row(length) if cells.len() == self.header.width => Ok(Some(length)),
            Split::Row(length) if cells.iter().all(|cell| cell.is_blank(text)) => Ok(Some(length)),
            // A comment, or the fence around a table that was pasted from Markdown.
            Split::Row(length)
                if cells.len() == 1 && (text.starts_with(b"#") || text.starts_with(b"```")) =>
            {
                cells.clear();
                Ok(Some(length))
            }
            Split::Short => Ok(None),
            fault => self.irregular_row(fault, cells),
        }
    }

    #[cold]
    fn irregular_row(&self, fault: Split, cells: &mut Vec<Cell>) -> Result<Option<usize>> {
        let (text, width, found) = (self.buffer.rest(), self.header.width, cells.len());
        if let Split::Row(length) = fault {
            // Spreadsheets add empty cells at the end of a row, and some tools drop them.
            let has_only_blanks_over = found > width && cells[width..].iter().all(|cell| cell.is_blank(text));
            let lacks_only_unnamed = (self.header.named_width..width).contains(&found);
            if has_only_blanks_over || lacks_only_unnamed {
                cells.resize(width, Cell::default());
                return Ok(Some(length));
            }
        }
        let mut end = 0;
        for _ in 0..MAX_REPAIRED_LINES {
            end += match line_length(&text[end..]) {
                Some(length) => length,
                None if self.buffer.is_last() => text.len() - end,
                None => return Ok(None),
            };
            let repair = |free| split_around(&text[..end], self.header.delimiter, width, free, cells);
            if self.header.free_text().and_then(repair).is_some() {
                return Ok(Some((end + 1).min(text.len())));
            }
            end += 1;
            if fault != Split::StrayQuote || end >= text.len() {
                break;
            }
        }
        let is_cut = line_length(text).is_none() && found <= width;
        Err(InputError::new(match fault {
            _ if is_cut => "the file is cut short: it ends inside this row".to_owned(),
            Split::Row(_) => {
                format!("this row has {}, where the header has {width}", quantity(found as u64, "cell"))
            }
            _ => "a quote in this row is not closed, or leaves its cells in doubt".to_owned(),
        }))
    }
}

pub struct Row<'a> {
    text: &'a [u8],
    cells: &'a [Cell],
    pub header: &'a Header,
}

impl Row<'_> {
    fn is_blank(&self) -> bool {
        self.cells.iter().all(|cell| cell.is_blank(self.text))
    }

    fn is_header(&self) -> Result<bool> {
        let cell = self.raw(self.header.numeric_column());
        if cell.last().is_none_or(u8::is_ascii_digit) || Column::named(cell).is_none() {
            return Ok(false);
        }
        match self.header.is_repeated_by(self.cells.iter().map(|cell| cell.raw(self.text))) {
            true => Ok(true),
            false => {
                Err(InputError::new("this header differs from the first; keep the tables in separate files"))
            }
        }
    }

    /// A last row needs no line ending, so one that stops inside its end time must be told by that number.
    fn check_ending(&self) -> Result<()> {
        let is_last = self.header.place(Column::End) == Some(self.header.width - 1);
        if is_last && self.raw(Column::End).len() < self.raw(Column::Start).len() {
            return Err(InputError::new("the file is cut short: it ends inside this row's End_Timestamp"));
        }
        Ok(())
    }

    #[inline]
    fn cell(&self, column: Column) -> Option<Cell> {
        self.header.place(column).map(|place| self.cells[place])
    }

    /// Empty if the file has no such column.
    #[inline]
    pub fn raw(&self, column: Column) -> &[u8] {
        self.cell(column).map_or(&[], |cell| cell.raw(self.text))
    }

    /// Without the spaces around it.
    #[inline]
    pub fn text(&self, column: Column) -> Cow<'_, [u8]> {
        match self.exact_text(column) {
            Cow::Borrowed(text) => Cow::Borrowed(text.trim_ascii()),
            Cow::Owned(text) => Cow::Owned(text.trim_ascii().to_vec()),
        }
    }

    #[inline]
    pub fn exact_text(&self, column: Column) -> Cow<'_, [u8]> {
        self.cell(column).map_or(Cow::Borrowed(&[]), |cell| cell.text(self.text))
    }

    /// 0 if the file has no such column.
    #[inline(always)]
    pub fn whole(&self, column: Column) -> Result<u64> {
        let Some(cell) = self.cell(column) else { return Ok(0) };
        self.whole_in(column, cell.raw(self.text))
    }

    /// Reads a part of the column's cell.
    #[inline(always)]
    pub fn whole_in(&self, column: Column, part: &[u8]) -> Result<u64> {
        number::whole(part, self.header.delimiter).map_err(|fault| self.error(column, fault))
    }

    pub fn real(&self, column: Column) -> Result<f64> {
        number::real(self.raw(column), self.header.delimiter).map_err(|fault| self.error(column, fault))
    }

    pub fn span(&self) -> Result<Span> {
        if !self.header.has_times() {
            return Ok(Span::default());
        }
        Ok(Span { start: self.whole(Column::Start)?, end: self.whole(Column::End)? })
    }

    #[cold]
    pub fn error(&self, column: Column, fault: Fault) -> InputError {
        InputError::new(match self.raw(column).trim_ascii() {
            [] => format!("{} is empty", column.name()),
            text => format!("{} {} {fault}", column.name(), excerpt(text)),
        })
    }
}
