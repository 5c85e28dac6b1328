//! Writes to stdout and stderr. Unlike `println!`, these do not panic when the reader has gone.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use rocprof_guard::report::text::PREFIX;

use crate::failure::{Context, Failure};

/// What the user asked to see goes to stdout.
pub fn print_line(text: impl AsRef<[u8]>) -> Result<(), Failure> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_ref()).and_then(|()| out.write_all(b"\n")) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to stdout"),
    }
}

/// A line on stderr, in one write so that other processes cannot break into it.
pub fn say(text: impl Display) {
    // There is nowhere left to report that stderr failed, and the exit status still holds.
    let _ = io::stderr().write_all(format!("{text}\n").as_bytes());
}

/// A line on stderr under the command's name.
pub fn note(text: impl Display) {
    say(format_args!("{PREFIX} {text}"));
}
