//! The progress bar of a stress run. Without one, this only prints.

use std::io::{self, BufRead, BufReader, IsTerminal, PipeReader, PipeWriter, Read, Write};
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressState, ProgressStyle};
use parking_lot::Mutex;
use rocprof_guard::report::text::quantity;

use super::args::Limit;
use crate::console;

/// The bar's length, so that attempts and time share one scale.
const STEPS: u64 = 1_000_000;

/// Output with no newline is shown in pieces of this size.
const LONGEST_LINE: u64 = 1 << 16;

#[derive(Default)]
pub struct Progress(Option<Bar>);

struct Bar {
    bar: ProgressBar,
    limit: Limit,
    /// All that is bound for the terminal goes through here, so that it lands above the bar and in order.
    pipe: PipeWriter,
    drained: Mutex<Receiver<()>>,
}

impl Progress {
    /// Shows a bar if stderr is a terminal.
    pub fn show(limit: Limit) -> Self {
        let bar = ProgressBar::new(STEPS);
        let Some((reader, pipe)) = io::pipe().ok().filter(|_| !bar.is_hidden()) else { return Self(None) };
        bar.set_style(style(limit));
        bar.enable_steady_tick(Duration::from_millis(200));
        let (finished, drained) = mpsc::channel();
        let shared = bar.clone();
        thread::spawn(move || {
            copy_above(&shared, reader);
            drop(finished);
        });
        let progress = Self(Some(Bar { bar, limit, pipe, drained: Mutex::new(drained) }));
        progress.update(0, 0);
        progress
    }

    pub fn update(&self, attempts: u64, failed: u64) {
        let Some(Bar { bar, limit, .. }) = &self.0 else { return };
        let done = match limit.attempts {
            Some(all) => format!("{attempts} of {}", quantity(all, "attempt")),
            None => quantity(attempts, "attempt"),
        };
        bar.set_message(format!("{done}, {failed} failed"));
        bar.set_position(limit.attempts.map_or(0, |all| attempts.saturating_mul(STEPS) / all));
    }

    pub fn route_output(&self, command: &mut Command) {
        let Some(Bar { pipe, .. }) = &self.0 else { return };
        if let Ok(pipe) = pipe.try_clone() {
            command.stderr(pipe);
        }
        if let Some(pipe) = pipe.try_clone().ok().filter(|_| io::stdout().is_terminal()) {
            command.stdout(pipe);
        }
    }

    pub fn say(&self, text: &str) {
        if self.0.as_ref().is_none_or(|bar| (&bar.pipe).write_all(format!("{text}\n").as_bytes()).is_err()) {
            console::say(text);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        let Some(Bar { bar, pipe, drained, .. }) = self.0.take() else { return };
        drop(pipe);
        // A process that the command left running may hold the pipe open.
        let _ = drained.into_inner().recv_timeout(Duration::from_secs(1));
        bar.finish_and_clear();
    }
}

/// Time passes during an attempt too, so the share done is worked out at each redraw.
fn style(limit: Limit) -> ProgressStyle {
    const WIDTH: usize = 24;
    let start = Instant::now();
    let gauge = move |state: &ProgressState, out: &mut dyn std::fmt::Write| {
        let elapsed = start.elapsed().as_secs_f64();
        let of_time = limit.time.map_or(0.0, |time| elapsed / time.as_secs_f64());
        let share = f64::from(state.fraction()).max(of_time).min(1.0);
        let _ =
            write!(out, "[{:WIDTH$}] {:3.0}%", "=".repeat((share * WIDTH as f64) as usize), share * 100.0);
        if let Ok(left) = Duration::try_from_secs_f64(elapsed / share - elapsed) {
            let _ = write!(out, " {:#} left", indicatif::HumanDuration(left));
        }
    };
    ProgressStyle::with_template("{gauge}  {wide_msg}")
        .expect("the template is valid")
        .with_key("gauge", gauge)
}

fn copy_above(bar: &ProgressBar, pipe: PipeReader) {
    let mut reader = BufReader::new(pipe);
    let mut lines = Vec::new();
    while (&mut reader).take(LONGEST_LINE).read_until(b'\n', &mut lines).is_ok_and(|bytes| bytes > 0) {
        // One redraw for all the whole lines that have come.
        let whole = memchr::memrchr(b'\n', reader.buffer()).map_or(0, |last| last + 1);
        lines.extend_from_slice(&reader.buffer()[..whole]);
        reader.consume(whole);
        if !lines.ends_with(b"\n") {
            lines.push(b'\n');
        }
        let _ = bar.suspend(|| io::stderr().write_all(&lines));
        lines.clear();
    }
}
