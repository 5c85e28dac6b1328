//! Patterns for kernel, region and function names.

use regex::{Regex, RegexBuilder};

/// Far above what a name pattern compiles to, and low enough to refuse a runaway one quickly.
const MAX_COMPILED_BYTES: usize = 1 << 20;

/// Plain text, or a regex after `re:`.
#[derive(Clone, Debug)]
pub struct Pattern {
    text: String,
    matcher: Matcher,
}

#[derive(Clone, Debug)]
enum Matcher {
    Part,
    Whole,
    Regex(Regex),
}

impl Pattern {
    /// Matches any part of a demangled kernel name.
    pub fn kernel(text: &str) -> Result<Self, regex::Error> {
        Self::new(text, Matcher::Part, str::to_owned)
    }

    /// Matches the whole name of a region or function.
    pub fn region(text: &str) -> Result<Self, regex::Error> {
        Self::new(text, Matcher::Whole, |regex| format!("^(?s:{regex})$"))
    }

    fn new(text: &str, plain: Matcher, anchor: fn(&str) -> String) -> Result<Self, regex::Error> {
        let compile = |regex: &str| RegexBuilder::new(regex).size_limit(MAX_COMPILED_BYTES).build();
        let matcher = match text.strip_prefix("re:") {
            // Alone first, so that an error quotes the user's text and `a)(b` cannot escape the anchors.
            Some(regex) => Matcher::Regex(compile(regex).and_then(|_| compile(&anchor(regex)))?),
            None => plain,
        };
        Ok(Self { text: text.to_owned(), matcher })
    }

    pub fn matches(&self, name: &str) -> bool {
        match &self.matcher {
            Matcher::Part => name.contains(&self.text),
            Matcher::Whole => name == self.text,
            Matcher::Regex(regex) => regex.is_match(name),
        }
    }

    pub fn is_regex(&self) -> bool {
        matches!(self.matcher, Matcher::Regex(_))
    }

    /// As the user wrote it.
    pub fn as_str(&self) -> &str {
        &self.text
    }
}
