//! Patterns for kernel, region and function names.

use std::sync::Arc;

use super::regex::{Extent, Regex};

/// Plain text, or a regex after `re:`.
#[derive(Clone, Debug)]
pub struct Pattern {
    text: String,
    matcher: Matcher,
}

#[derive(Clone, Debug)]
enum Matcher {
    Text(Extent),
    Regex(Arc<Regex>),
}

impl Pattern {
    /// Matches any part of a demangled kernel name.
    pub fn kernel(text: &str) -> Result<Self, String> {
        Self::new(text, Extent::Part)
    }

    /// Matches the whole name of a region or function.
    pub fn region(text: &str) -> Result<Self, String> {
        Self::new(text, Extent::Whole)
    }

    fn new(text: &str, extent: Extent) -> Result<Self, String> {
        let matcher = match text.strip_prefix("re:") {
            Some(regex) => Matcher::Regex(Arc::new(Regex::new(regex, extent)?)),
            None => Matcher::Text(extent),
        };
        Ok(Self { text: text.to_owned(), matcher })
    }

    /// What it took to compile, in the unit of [`super::regex::MAX_COST`].
    pub(super) fn cost(&self) -> usize {
        if let Matcher::Regex(regex) = &self.matcher { regex.cost } else { 0 }
    }

    pub fn matches(&self, name: &str) -> bool {
        match &self.matcher {
            Matcher::Text(Extent::Part) => name.contains(&self.text),
            Matcher::Text(Extent::Whole) => name == self.text,
            Matcher::Regex(regex) => regex.is_match(name),
        }
    }

    /// Whether it is written to mean one of HIP's helper kernels.
    pub fn names_helper(&self) -> bool {
        ["rocclr", "copyBuffer", "fillBuffer", "copyImage", "fillImage"]
            .iter()
            .any(|part| self.text.contains(part))
    }

    pub fn is_regex(&self) -> bool {
        matches!(self.matcher, Matcher::Regex(_))
    }

    /// As the user wrote it.
    pub fn as_str(&self) -> &str {
        &self.text
    }
}
