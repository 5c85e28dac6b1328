//! JSON tokens in a slice that may end anywhere.
//!
//! serde_json reads a stream a byte at a time, and a slice only if it is whole. The long lists of a results
//! file need a sliding buffer, and more speed: `docs/performance.md` compares the two.

use std::ops::Range;

use atoi_simd::parse_prefix_pos;
use memchr::memchr2;

use crate::formats::read::limits::MAX_JSON_DEPTH;

/// Why scanning stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The slice ends. The file may go on.
    Short,
    Expected(&'static str),
    TooDeep,
}

pub type Scan<T> = Result<T, Stop>;

pub struct Scanner<'a> {
    pub text: &'a [u8],
    pub at: usize,
}

impl<'a> Scanner<'a> {
    #[inline(always)]
    pub fn rest(&self) -> &'a [u8] {
        &self.text[self.at..]
    }

    /// The next byte that is not white space.
    #[inline(always)]
    pub fn peek(&mut self) -> Scan<u8> {
        loop {
            match *self.text.get(self.at).ok_or(Stop::Short)? {
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return Ok(byte),
            }
        }
    }

    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> Scan<bool> {
        let is_next = self.peek()? == byte;
        self.at += usize::from(is_next);
        Ok(is_next)
    }

    #[inline(always)]
    pub fn expect(&mut self, byte: u8, what: &'static str) -> Scan<()> {
        if self.eat(byte)? { Ok(()) } else { Err(Stop::Expected(what)) }
    }

    /// After an element or member: whether another follows.
    #[inline(always)]
    pub fn has_more(&mut self, closer: u8) -> Scan<bool> {
        if self.eat(b',')? {
            return Ok(true);
        }
        self.expect(closer, "a comma or a closing bracket").map(|()| false)
    }

    /// Where a string's text lies, with its escapes.
    #[inline]
    pub fn string(&mut self) -> Scan<Range<usize>> {
        self.expect(b'"', "a string")?;
        let start = self.at;
        loop {
            self.at +=
                memchr2(b'"', b'\\', self.text.get(self.at..).ok_or(Stop::Short)?).ok_or(Stop::Short)?;
            if self.text[self.at] == b'"' {
                self.at += 1;
                return Ok(start..self.at - 1);
            }
            self.at = (self.at + 2).min(self.text.len());
        }
    }

    /// A member's name, and the colon after it.
    #[inline]
    pub fn key(&mut self) -> Scan<&'a [u8]> {
        let name = self.string()?;
        self.expect(b':', "a colon")?;
        Ok(&self.text[name])
    }

    /// A number or a word such as `null`.
    #[inline]
    fn word(&mut self) -> Scan<&'a [u8]> {
        let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'+' | b'-');
        let length = self.rest().iter().position(|byte| !is_part(byte)).ok_or(Stop::Short)?;
        let word = &self.rest()[..length];
        self.at += length;
        if word.is_empty() { Err(Stop::Expected("a value")) } else { Ok(word) }
    }

    #[inline(always)]
    pub fn whole(&mut self) -> Scan<u64> {
        self.plain_whole().map_or_else(|| self.unusual_whole(), Ok)
    }

    /// Digits that end a member, as most values are.
    #[inline(always)]
    pub fn plain_whole(&mut self) -> Option<u64> {
        let (number, length) = parse_prefix_pos::<u64, false>(self.rest())
            .ok()
            .filter(|&(_, length)| self.ends_value(length))?;
        self.at += length;
        Some(number)
    }

    #[inline(always)]
    fn ends_value(&self, length: usize) -> bool {
        matches!(self.text.get(self.at + length), Some(b',' | b'}'))
    }

    #[cold]
    fn unusual_whole(&mut self) -> Scan<u64> {
        self.parsed("a whole number", parse_whole)
    }

    /// `null` is NaN, which JSON has no other way to write.
    #[inline(always)]
    pub fn real(&mut self) -> Scan<f64> {
        match parse_prefix_pos::<u64, false>(self.rest()) {
            Ok((number, length))
                if self.rest()[length..].starts_with(b".0") && self.ends_value(length + 2) =>
            {
                self.at += length + 2;
                Ok(number as f64)
            }
            _ => self
                .parsed("a number", |word| if word == "null" { Some(f64::NAN) } else { word.parse().ok() }),
        }
    }

    /// Reads a number, in quotes or not: tools that handle 64-bit values as text add them.
    #[inline(never)]
    fn parsed<T>(&mut self, what: &'static str, parse: impl Fn(&str) -> Option<T>) -> Scan<T> {
        let is_quoted = self.peek()? == b'"';
        let start = self.at;
        let word = if is_quoted { &self.text[self.string()?] } else { self.word()? };
        str::from_utf8(word).ok().and_then(parse).ok_or_else(|| {
            self.at = start;
            Stop::Expected(what)
        })
    }

    /// Passes over any value. `depth` is how many containers are around it.
    pub fn skip(&mut self, depth: usize) -> Scan<()> {
        let closer = match self.peek()? {
            b'"' => return self.string().map(drop),
            b'{' => b'}',
            b'[' => b']',
            _ => return self.word().map(drop),
        };
        if depth >= MAX_JSON_DEPTH {
            return Err(Stop::TooDeep);
        }
        self.at += 1;
        let mut has_more = !self.eat(closer)?;
        while has_more {
            if closer == b'}' {
                self.key()?;
            }
            self.skip(depth + 1)?;
            has_more = self.has_more(closer)?;
        }
        Ok(())
    }
}

/// Takes `7.0` for 7, while a float is still exact.
pub fn parse_whole(word: &str) -> Option<u64> {
    const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    let from_float =
        || word.parse().ok().filter(|real: &f64| real.fract() == 0.0 && (0.0..EXACT).contains(real));
    word.parse().ok().or_else(|| from_float().map(|real| real as u64))
}
