//! Writes to stdout and stderr. Unlike `println!`, these do not panic when the reader has gone.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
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

/// Takes the lines for stderr while there is a [`BackgroundWriter`].
static QUEUE: Mutex<Option<Sender<String>>> = Mutex::new(None);

/// A line on stderr, in one write so that other processes cannot break into it.
pub fn say(text: impl Display) {
    let (line, queue) = (format!("{text}\n"), QUEUE.lock().clone());
    match queue {
        Some(queue) => drop(queue.send(line)),
        None => write_stderr(&line),
    }
}

fn write_stderr(line: &str) {
    // There is nowhere left to report that stderr failed, and the exit status still holds.
    let _ = io::stderr().write_all(line.as_bytes());
}

/// While it lives, stderr is written on a thread of its own, so that a full pipe holds up nothing else.
pub struct BackgroundWriter {
    /// How long dropping it waits for the last lines.
    pub patience: Duration,
    finished: Receiver<()>,
}

impl BackgroundWriter {
    pub fn start() -> Self {
        let ((queue, lines), (running, finished)) = (mpsc::channel::<String>(), mpsc::channel());
        *QUEUE.lock() = Some(queue);
        thread::spawn(move || {
            lines.iter().for_each(|line| write_stderr(&line));
            drop(running);
        });
        Self { patience: Duration::MAX, finished }
    }
}

impl Drop for BackgroundWriter {
    fn drop(&mut self) {
        QUEUE.lock().take();
        let _ = self.finished.recv_timeout(self.patience);
    }
}

/// A line on stderr under the command's name.
pub fn note(text: impl Display) {
    say(format_args!("{PREFIX} {text}"));
}
