//! What is wrong with a rules file, a variable or a flag, and what may have been meant.

use std::fmt::{self, Display};

use crate::report::text::printable;

/// Names where the fault is and what it is. It prints as one line, safe for a terminal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigError {
    /// Such as `guard.toml:12`, or the name of a variable.
    place: String,
    message: String,
}

impl ConfigError {
    pub fn new(place: impl Into<String>, message: impl Into<String>) -> Self {
        Self { place: place.into(), message: message.into() }
    }
}

impl Display for ConfigError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", printable(&self.place), printable(&self.message))
    }
}

impl std::error::Error for ConfigError {}

/// The candidate that `name` is most likely a misspelling of, if any is close.
pub fn nearest<'a, S>(name: &str, candidates: impl IntoIterator<Item = &'a S>) -> Option<&'a str>
where
    S: AsRef<str> + ?Sized + 'a,
{
    // Edit distance takes quadratic time, and nobody types a name this long.
    const LONGEST: usize = 256;
    let fold = |text: &str| text.to_lowercase().replace('-', "_");
    let name = (name.len() <= LONGEST).then(|| fold(name))?;
    let distance = |candidate: &str| {
        let candidate = (candidate.len() <= LONGEST).then(|| fold(candidate))?;
        let edits = strsim::osa_distance(&name, &candidate);
        let (shorter, longer) = (name.len().min(candidate.len()), name.len().max(candidate.len()));
        let is_part = shorter >= 4 && (candidate.contains(&name) || name.contains(&candidate));
        (edits <= longer / 3 || is_part).then_some(edits)
    };
    let close = candidates.into_iter().filter_map(|each| Some((distance(each.as_ref())?, each.as_ref())));
    close.min_by_key(|&(edits, _)| edits).map(|(_, candidate)| candidate)
}

/// Says that `name` is no known `kind` of thing, with the nearest one or else all of them.
pub(super) fn unknown(kind: &str, name: &str, known: &[&str]) -> String {
    match nearest(name, known) {
        Some(meant) => format!("unknown {kind} `{name}`; did you mean `{meant}`?"),
        None => format!("unknown {kind} `{name}`; expected one of {}", known.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::nearest;

    #[test]
    fn a_misspelling_gets_a_suggestion_and_another_word_does_not() {
        let known = ["hang_timeout", "hang_signal", "counters", "SQ_WAVES", "gate"];
        assert_eq!(nearest("hang-timeout", known), Some("hang_timeout"));
        assert_eq!(nearest("timeout", known), Some("hang_timeout"));
        assert_eq!(nearest("coutners", known), Some("counters"));
        assert_eq!(nearest("sq_wave", known), Some("SQ_WAVES"));
        assert_eq!(nearest("gaet", known), Some("gate"));
        assert_eq!(nearest("banana", known), None);
        assert_eq!(nearest("", known), None);
    }
}
