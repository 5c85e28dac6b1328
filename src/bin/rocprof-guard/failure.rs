//! Why a subcommand could not do its job.

use std::fmt::{self, Display};

use rocprof_guard::report::BAD_USAGE;
use rocprof_guard::report::text::printable;

/// Any error converts into one with `?`, and gives the status for bad usage.
#[derive(Debug)]
pub struct Failure {
    lines: Vec<String>,
    pub status: i32,
}

impl Failure {
    pub fn new(message: impl Display) -> Self {
        Self { lines: message.to_string().lines().map(str::to_owned).collect(), status: BAD_USAGE }
    }

    pub fn detail(mut self, line: impl Display) -> Self {
        self.lines.push(format!("  {line}"));
        self
    }

    pub fn help(self, advice: impl Display) -> Self {
        self.detail(format_args!("help: {advice}"))
    }

    pub fn headline(&self) -> &str {
        self.lines.first().map_or("", String::as_str)
    }

    pub fn status(self, status: i32) -> Self {
        Self { status, ..self }
    }
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::new(error)
    }
}

impl Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n"))
    }
}

pub trait Context<T> {
    /// Puts what was being done, such as "cannot read out", before the cause.
    fn context(self, what: impl Display) -> Result<T, Failure>;
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn context(self, what: impl Display) -> Result<T, Failure> {
        self.map_err(|cause| Failure::new(format_args!("{what}: {cause}")))
    }
}
