//! Reads the records of a long list.
//!
//! They differ in little but their numbers. So a full parse of one leaves a template, the text between its
//! values, and the next records are read by comparing that text and reading only the values.

use std::ops::Range;

use enumset::{EnumSet, EnumSetType};

use super::scan::{Scan, Scanner, Stop};
use crate::formats::read::calls::NULLS;

/// The parts of a record that are read.
pub enum Shape {
    Object(&'static [(&'static str, Shape)]),
    List(&'static Shape),
    Whole(Field),
    /// An element of [`Record::counters`].
    Counter,
    /// An element of [`Record::values`].
    Value,
    /// A call's arguments, which set [`Field::NullArgument`] if the first is null.
    Arguments,
}

#[derive(Debug, EnumSetType)]
pub enum Field {
    Kind,
    Operation,
    Thread,
    Correlation,
    Start,
    End,
    Status,
    NullArgument,
    ReplayPass,
    Agent,
    Queue,
    Kernel,
    Dispatch,
    Scratch,
    Lds,
    WorkgroupX,
    WorkgroupY,
    WorkgroupZ,
    GridX,
    GridY,
    GridZ,
}

#[derive(Default)]
pub struct Record {
    wholes: [u64; Field::GridZ as usize + 1],
    present: EnumSet<Field>,
    pub counters: Vec<u64>,
    pub values: Vec<f64>,
}

impl Record {
    pub fn has(&self, field: Field) -> bool {
        self.present.contains(field)
    }

    /// 0 if the record lacks it.
    pub fn get(&self, field: Field) -> u64 {
        self.wholes[field as usize]
    }

    fn clear(&mut self) {
        (self.wholes, self.present) = Default::default();
        self.counters.clear();
        self.values.clear();
    }

    #[inline(always)]
    fn read(&mut self, hole: Hole, scanner: &mut Scanner, depth: usize) -> Scan<()> {
        match hole {
            Hole::Whole(field) => {
                self.wholes[field as usize] = scanner.whole()?;
                self.present |= field;
            }
            Hole::Counter => self.counters.push(scanner.whole()?),
            Hole::Value => self.values.push(scanner.real()?),
            Hole::Arguments => {
                let start = scanner.at;
                scanner.skip(depth)?;
                if starts_with_null(&scanner.text[start..scanner.at]) {
                    self.present |= Field::NullArgument;
                }
            }
            Hole::Unused if scanner.plain_whole().is_some() => {}
            Hole::Unused => scanner.skip(depth)?,
        }
        Ok(())
    }
}

/// Each argument is an object of three strings: `type`, `name` and `value`.
fn starts_with_null(arguments: &[u8]) -> bool {
    let first = &arguments[..memchr::memchr(b'}', arguments).unwrap_or(0)];
    let mut strings = first.split(|&byte| byte == b'"').skip(1).step_by(2);
    let value = std::iter::from_fn(|| strings.next().zip(strings.next())).find(|(key, _)| key == b"value");
    value.is_some_and(|(_, value)| NULLS.iter().any(|null| null.as_bytes() == value))
}

/// A value in a template.
#[derive(Clone, Copy, Debug)]
enum Hole {
    Whole(Field),
    Counter,
    Value,
    Arguments,
    Unused,
}

pub struct RecordReader {
    shape: &'static Shape,
    pub record: Record,
    /// The last record that was parsed in full.
    template: Vec<u8>,
    holes: Vec<(Range<usize>, Hole)>,
}

impl RecordReader {
    pub fn new(shape: &'static Shape) -> Self {
        Self { shape, record: Record::default(), template: Vec::new(), holes: Vec::new() }
    }

    /// Reads the record at the scanner's start into `self.record`.
    #[inline]
    pub fn read(&mut self, scanner: &mut Scanner, depth: usize) -> Scan<()> {
        if !self.template.is_empty() && self.follow_template(scanner, depth).is_some() {
            return Ok(());
        }
        scanner.at = 0;
        self.record.clear();
        self.template.clear();
        self.holes.clear();
        self.parse(self.shape, scanner, depth)?;
        self.template.extend_from_slice(&scanner.text[..scanner.at]);
        Ok(())
    }

    #[inline]
    fn follow_template(&mut self, scanner: &mut Scanner, depth: usize) -> Option<()> {
        self.record.clear();
        let mut from = 0;
        for (place, hole) in &self.holes {
            skip_literal(scanner, &self.template[from..place.start])?;
            self.record.read(*hole, scanner, depth).ok()?;
            from = place.end;
        }
        skip_literal(scanner, &self.template[from..])
    }

    fn parse(&mut self, shape: &Shape, scanner: &mut Scanner, depth: usize) -> Scan<()> {
        match shape {
            Shape::Whole(field) => self.hole(Hole::Whole(*field), scanner, depth),
            Shape::Counter => self.hole(Hole::Counter, scanner, depth),
            Shape::Value => self.hole(Hole::Value, scanner, depth),
            Shape::Arguments => self.hole(Hole::Arguments, scanner, depth),
            Shape::Object(members) => {
                scanner.expect(b'{', "an object")?;
                let mut has_more = !scanner.eat(b'}')?;
                while has_more {
                    let key = scanner.key()?;
                    match members.iter().find(|(name, _)| name.as_bytes() == key) {
                        Some((_, shape)) => self.parse(shape, scanner, depth + 1)?,
                        None => self.hole(Hole::Unused, scanner, depth + 1)?,
                    }
                    has_more = scanner.has_more(b'}')?;
                }
                Ok(())
            }
            Shape::List(element) => {
                scanner.expect(b'[', "a list")?;
                let mut has_more = !scanner.eat(b']')?;
                while has_more {
                    self.parse(element, scanner, depth + 1)?;
                    if self.record.counters.len() != self.record.values.len() {
                        return Err(Stop::Expected("a counter_id and a value in each record"));
                    }
                    has_more = scanner.has_more(b']')?;
                }
                Ok(())
            }
        }
    }

    fn hole(&mut self, hole: Hole, scanner: &mut Scanner, depth: usize) -> Scan<()> {
        scanner.peek()?;
        let start = scanner.at;
        self.record.read(hole, scanner, depth)?;
        self.holes.push((start..scanner.at, hole));
        Ok(())
    }
}

#[inline(always)]
fn skip_literal(scanner: &mut Scanner, literal: &[u8]) -> Option<()> {
    let text = scanner.rest().get(..literal.len())?;
    scanner.at += literal.len();
    // Literals are a few words long, so a call to memcmp would cost more than the comparison.
    let word = |bytes: &[u8]| bytes.first_chunk().map_or(0, |word| u64::from_ne_bytes(*word));
    let is_same = match literal.len().checked_sub(8) {
        Some(last) => {
            let mut words = text.chunks_exact(8).zip(literal.chunks_exact(8));
            word(&text[last..]) == word(&literal[last..])
                && words.all(|(one, other)| word(one) == word(other))
        }
        None => text.iter().zip(literal).all(|(one, other)| one == other),
    };
    is_same.then_some(())
}
