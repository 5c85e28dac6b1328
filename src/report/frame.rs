//! A stack after its symbols were looked up.

use std::fmt;

/// One function call in a stack, native or Python.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Frame {
    pub function: Option<String>,
    /// The source file and line.
    pub source: Option<(String, u32)>,
    /// The path of the executable or library, and the offset in it.
    pub library: Option<(String, u64)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Backtrace {
    /// What a finding shows, innermost frame first.
    pub lines: Vec<String>,
    /// The whole stack, which suppressions match.
    pub frames: Vec<Frame>,
}

impl fmt::Display for Frame {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = self.library.as_ref().map_or_else(
            || "an unknown library".to_owned(),
            |(path, offset)| format!("{}+{offset:#x}", path.rsplit('/').next().unwrap_or_default()),
        );
        match (&self.function, &self.source) {
            (Some(function), Some((file, line))) => write!(out, "{function} at {file}:{line}"),
            (Some(function), None) => write!(out, "{function} in {place}"),
            (None, _) => out.write_str(&place),
        }
    }
}
