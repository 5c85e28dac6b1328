//! The exact bytes that a copy or fill touches.

use crate::event::{Extent, Pitch, Rows};

/// Of two shapes with different pitches, only this many rows are compared.
const MAX_ROWS: u64 = 1 << 16;

/// `depth` slices of `height` rows of `width` bytes. None of these is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shape {
    pub start: u64,
    width: u64,
    height: u64,
    depth: u64,
    row: u64,
    slice: u64,
}

impl Shape {
    pub fn run(start: u64, bytes: u64) -> Self {
        Self { start, width: bytes, height: 1, depth: 1, row: bytes, slice: bytes }
    }

    /// One end of a copy or fill. None if it is empty.
    pub fn of(start: u64, extent: &Extent, pitch: impl Fn(&Rows) -> Pitch) -> Option<Self> {
        let (width, bytes) = (extent.width, extent.bytes());
        let Some(rows) = extent.rows.as_deref().filter(|_| bytes > 0) else {
            return (bytes > 0).then(|| Self::run(start, bytes));
        };
        let row = pitch(rows).row.max(width);
        let slice = pitch(rows).slice.max(row.saturating_mul(rows.height));
        let shape = Self { start, width, height: rows.height, depth: rows.depth, row, slice };
        Some(if shape.span() == bytes { Self::run(start, bytes) } else { shape })
    }

    /// From its first byte to its last, with the gaps.
    pub fn span(&self) -> u64 {
        let last_row = (self.depth - 1).saturating_mul(self.slice);
        last_row.saturating_add((self.height - 1).saturating_mul(self.row)).saturating_add(self.width)
    }

    pub fn end(&self) -> u64 {
        self.start.saturating_add(self.span())
    }

    pub fn rows(&self) -> u64 {
        self.height.saturating_mul(self.depth)
    }

    pub fn width(&self) -> u64 {
        self.width
    }

    /// Whether it has any byte from `start` up to `end`.
    pub fn touches(&self, start: u64, end: u64) -> bool {
        if end <= self.start || start >= self.end() {
            return false;
        }
        let offset = start.saturating_sub(self.start);
        let slice = (offset / self.slice).min(self.depth - 1);
        let in_slice = offset - slice * self.slice;
        let row = (in_slice / self.row).min(self.height - 1);
        let next_row = match row + 1 < self.height {
            true => (slice * self.slice).saturating_add((row + 1).saturating_mul(self.row)),
            false => (slice + 1).saturating_mul(self.slice),
        };
        in_slice - row * self.row < self.width || next_row < end - self.start
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let (few, many) = if self.rows() <= other.rows() { (self, other) } else { (other, self) };
        let has_row_in = |shape: &Self, other: &Self, rows: u64| {
            (0..rows).any(|index| {
                let (slice, row) = (index / shape.height, index % shape.height);
                let offset = slice.saturating_mul(shape.slice).saturating_add(row.saturating_mul(shape.row));
                let start = shape.start.saturating_add(offset);
                other.touches(start, start.saturating_add(shape.width))
            })
        };
        if few.end() <= many.start || many.end() <= few.start {
            false
        } else if few.depth == 1 && many.depth == 1 && few.row == many.row {
            // Rows repeat alike, so if any two meet, so does one of the first.
            has_row_in(few, many, 1) || has_row_in(many, few, 1)
        } else {
            has_row_in(few, many, few.rows().min(MAX_ROWS))
        }
    }

    /// False where that is hard to tell.
    pub fn covers(&self, other: &Self) -> bool {
        self == other || (self.rows() == 1 && self.start <= other.start && other.end() <= self.end())
    }
}
