//! Finds the lines of a backtrace in the user's checkout.

use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};

/// SARIF's customary name for the checkout.
pub const ROOT: &str = "%SRCROOT%";
/// Other people's code that can lie inside a checkout: Python's packages, and those that CMake fetches.
const INSTALLED: [&str; 3] = ["site-packages", "dist-packages", "_deps"];
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

#[derive(Clone, PartialEq)]
pub struct SourceLine {
    /// Relative if it is in the checkout.
    path: PathBuf,
    line: Option<u32>,
}

impl SourceLine {
    pub fn named(name: &str) -> Self {
        Self { path: name.into(), line: None }
    }

    fn is_users(&self) -> bool {
        self.path.is_relative() && !self.path.iter().any(|part| INSTALLED.iter().any(|name| part == *name))
    }

    pub fn to_json(&self) -> Value {
        let artifact = match self.path.is_relative() {
            true => json!({"uri": uri(&self.path), "uriBaseId": ROOT}),
            false => json!({"uri": uri(&self.path)}),
        };
        json!({"artifactLocation": artifact, "region": {"startLine": self.line.unwrap_or(1).max(1)}})
    }
}

fn uri(path: &Path) -> String {
    let scheme = if path.is_absolute() { "file://" } else { "" };
    format!("{scheme}{}", percent_encode(path.as_os_str().as_bytes(), ESCAPED))
}

pub struct Checkout {
    root: PathBuf,
    working: PathBuf,
}

impl Checkout {
    /// The nearest git repository, or else the folder itself.
    pub fn around(folder: &Path) -> Self {
        let working = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
        let root = working.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&working);
        Self { root: root.to_owned(), working }
    }

    pub fn uri(&self) -> String {
        uri(&self.root.join(""))
    }

    /// The innermost frame in the user's own code, or else the innermost that has a line.
    pub fn users_line(&self, backtrace: &[String]) -> Option<SourceLine> {
        let sources = || backtrace.iter().filter_map(|frame| self.frame(frame));
        sources().find(SourceLine::is_users).or_else(|| sources().next())
    }

    /// From `function at file:line`. The names of a function and a file can both hold " at ".
    pub fn frame(&self, frame: &str) -> Option<SourceLine> {
        let (rest, line) = frame.rsplit_once(':')?;
        let line = Some(line.parse().ok()?);
        let paths = || rest.match_indices(" at ").map(|(at, word)| Path::new(&rest[at + word.len()..]));
        paths()
            .find_map(|path| self.file(path, line))
            .or_else(|| paths().find_map(|path| self.built_elsewhere(path, line)))
            .or_else(|| {
                paths().find(|path| path.is_absolute()).map(|path| SourceLine { path: path.into(), line })
            })
    }

    /// From `guard.toml:12`, which leaves out the rules file's folder.
    pub fn contract(&self, location: &str, rules_file: Option<&Path>) -> Option<SourceLine> {
        let (name, line) = location.rsplit_once(':').unwrap_or((location, ""));
        let path = rules_file.filter(|path| path.ends_with(name)).unwrap_or(Path::new(name));
        self.file(path, line.split('#').next()?.parse().ok())
    }

    /// A file that is on this machine.
    pub fn file(&self, path: &Path, line: Option<u32>) -> Option<SourceLine> {
        let path =
            [&self.working, &self.root].iter().find_map(|folder| folder.join(path).canonicalize().ok())?;
        path.is_file()
            .then(|| SourceLine { path: path.strip_prefix(&self.root).unwrap_or(&path).to_owned(), line })
    }

    /// The program may come from a container or another job. The longest end of its path that the checkout has wins.
    fn built_elsewhere(&self, path: &Path, line: Option<u32>) -> Option<SourceLine> {
        let is_name = |part: &Component| matches!(part, Component::Normal(_));
        let names: Vec<_> = path.components().rev().take_while(is_name).collect();
        let mut ends = (1..=names.len()).rev().map(|count| names[..count].iter().rev().collect::<PathBuf>());
        ends.find(|end| self.root.join(end).is_file()).map(|path| SourceLine { path, line })
    }
}
