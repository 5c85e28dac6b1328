//! Walks the outer containers of a JSON file, which are too large to hold.

use serde::de::DeserializeOwned;

use super::scan::{Scan, Scanner, Stop};
use crate::formats::read::error::{InputError, Result, excerpt};
use crate::formats::read::input::{Buffer, utf8};
use crate::formats::read::limits::MAX_JSON_DEPTH;

pub struct Stream<'a> {
    buffer: Buffer<'a>,
    depth: usize,
}

impl<'a> Stream<'a> {
    pub fn new(buffer: Buffer<'a>) -> Self {
        Self { buffer, depth: 0 }
    }

    /// Runs `scan`, and again on a longer buffer whenever it runs off the end.
    #[inline]
    pub fn scan<T>(&mut self, mut scan: impl FnMut(&mut Scanner, usize) -> Scan<T>) -> Result<T> {
        loop {
            let mut scanner = Scanner { text: self.buffer.rest(), at: 0 };
            let (outcome, length) = (scan(&mut scanner, self.depth), scanner.at);
            match outcome {
                Err(Stop::Short) if !self.buffer.is_last() => self.buffer.extend()?,
                Ok(value) => {
                    self.buffer.consume(length);
                    return Ok(value);
                }
                Err(stop) => return Err(self.stopped(stop, length)),
            }
        }
    }

    #[cold]
    fn stopped(&mut self, stop: Stop, length: usize) -> InputError {
        self.buffer.consume(if stop == Stop::Short { self.buffer.rest().len() } else { length });
        self.error(&match stop {
            Stop::Short => "the file is cut short: it ends inside a value".to_owned(),
            Stop::Expected(what) => format!("expected {what}, found {}", excerpt(self.buffer.rest())),
            Stop::TooDeep => format!("values nest deeper than the limit of {MAX_JSON_DEPTH}"),
        })
    }

    /// A results file is one line, so the byte is what locates a fault.
    pub fn error(&self, cause: &str) -> InputError {
        InputError::new(format!("{cause} (byte {})", self.buffer.offset())).on_line(self.buffer.line())
    }

    pub fn peek(&mut self) -> Result<u8> {
        self.scan(|scanner, _| scanner.peek())
    }

    /// Whether only white space is left.
    pub fn is_at_end(&mut self) -> Result<bool> {
        loop {
            let rest = self.buffer.rest();
            self.buffer.consume(rest.len() - rest.trim_ascii_start().len());
            if !self.buffer.rest().is_empty() || self.buffer.is_last() {
                return Ok(self.buffer.rest().is_empty());
            }
            self.buffer.extend()?;
        }
    }

    /// `read` must consume each member's value.
    pub fn members(&mut self, mut read: impl FnMut(&mut Self, &str) -> Result<()>) -> Result<()> {
        self.container(b'{', b'}', "an object", |stream| {
            let key = stream.scan(|scanner, _| Ok(String::from_utf8_lossy(scanner.key()?).into_owned()))?;
            read(stream, &key)
        })
    }

    /// `read` must consume each element.
    pub fn elements(&mut self, read: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.container(b'[', b']', "a list", read)
    }

    fn container(
        &mut self,
        opener: u8,
        closer: u8,
        what: &'static str,
        mut read: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        if self.peek()? == b'n' {
            return self.value::<()>();
        }
        self.scan(
            |scanner, depth| {
                if depth < MAX_JSON_DEPTH { scanner.expect(opener, what) } else { Err(Stop::TooDeep) }
            },
        )?;
        self.depth += 1;
        let mut has_more = !self.scan(|scanner, _| scanner.eat(closer))?;
        while has_more {
            read(self).map_err(|error| error.on_line(self.buffer.line()))?;
            has_more = self.scan(|scanner, _| scanner.has_more(closer))?;
        }
        self.depth -= 1;
        Ok(())
    }

    /// Reads a small value with serde.
    pub fn value<T: DeserializeOwned>(&mut self) -> Result<T> {
        let parsed = self.scan(|scanner, depth| {
            scanner.skip(depth)?;
            let parse = |text| serde_json::from_str(text).map_err(|error| InputError::from_json(&error));
            Ok(utf8(&scanner.text[..scanner.at]).and_then(parse))
        })?;
        parsed.map_err(|error| self.error(&error.to_string()))
    }

    /// The same for a value that may have up to `limit` bytes.
    pub fn large_value<T: DeserializeOwned>(&mut self, limit: usize) -> Result<T> {
        let usual = std::mem::replace(&mut self.buffer.limit, limit);
        let value = self.value();
        self.buffer.limit = usual;
        value
    }

    /// Passes over a value of any size.
    pub fn skip(&mut self) -> Result<()> {
        let fits = self.scan(|scanner, depth| match scanner.skip(depth) {
            Err(Stop::Short) => {
                scanner.at = 0;
                Ok(false)
            }
            outcome => outcome.map(|()| true),
        })?;
        match fits {
            true => Ok(()),
            false if self.peek()? == b'{' => self.members(|stream, _| stream.skip()),
            false if self.peek()? == b'[' => self.elements(Self::skip),
            false => self.scan(|scanner, depth| scanner.skip(depth)),
        }
    }
}
