//! Why a file could not be read.

use std::fmt::{self, Display};
use std::io;
use std::path::{Path, PathBuf};

use crate::report::{Finding, Place};
use crate::rules;

pub type Result<T> = std::result::Result<T, InputError>;

/// A cause, with the file and line as far as they are known.
#[derive(Debug)]
pub struct InputError(Box<Located>);

#[derive(Debug)]
struct Located {
    file: Option<PathBuf>,
    line: Option<u64>,
    cause: String,
}

impl InputError {
    pub fn new(cause: impl Into<String>) -> Self {
        Self(Box::new(Located { file: None, line: None, cause: cause.into() }))
    }

    /// Without serde's own line and column, which count from the start of what it was given.
    pub fn from_json(error: &serde_json::Error) -> Self {
        let cause = error.to_string();
        Self::new(cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause))
    }

    /// Names the file, unless an inner step already did.
    pub fn in_file(mut self, file: &Path) -> Self {
        self.0.file.get_or_insert_with(|| file.to_owned());
        self
    }

    /// Names the line, unless an inner step already did.
    pub fn on_line(mut self, line: u64) -> Self {
        self.0.line.get_or_insert(line);
        self
    }

    pub fn finding(&self) -> Finding {
        let source = self.0.file.as_ref().map(|file| file.display().to_string());
        Finding::new(rules::BAD_INPUT, self.to_string()).at(Place { source, ..Place::default() })
    }
}

impl Display for InputError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Located { file, line, cause } = &*self.0;
        match (file, line) {
            (Some(file), Some(line)) => write!(out, "{}:{line}: {cause}", file.display()),
            (Some(file), None) => write!(out, "{}: {cause}", file.display()),
            (None, _) => out.write_str(cause),
        }
    }
}

impl std::error::Error for InputError {}

impl From<io::Error> for InputError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::new("the compressed file is cut short"),
            _ => Self::new(error.to_string()),
        }
    }
}

impl From<rusqlite::Error> for InputError {
    fn from(error: rusqlite::Error) -> Self {
        Self::new(match error {
            _ if error.sqlite_error_code() == Some(rusqlite::ErrorCode::DatabaseCorrupt) => {
                "the database is damaged or cut short".to_owned()
            }
            _ if error.sqlite_error_code() == Some(rusqlite::ErrorCode::ReadOnly) => {
                "the database is unfinished: its writer ended in the middle, and left a journal".to_owned()
            }
            _ => format!("cannot read the database: {error}"),
        })
    }
}

/// The start of a file's text, in quotes, for a message.
pub fn excerpt(text: &[u8]) -> String {
    const SHOWN: usize = 40;
    let more = if text.len() > SHOWN { "..." } else { "" };
    format!("{:?}{more}", String::from_utf8_lossy(&text[..text.len().min(SHOWN)]))
}
