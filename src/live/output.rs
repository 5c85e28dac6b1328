//! All that the guard writes: stderr, the report, the baseline and exports. A failure costs one line on stderr.

use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::mem::ManuallyDrop;
use std::os::fd::FromRawFd;

use super::{ffi, process};
use crate::config::{Settings, save_baseline};
use crate::event::{Event, Source};
use crate::formats::export::Exporter;
use crate::report::text::{self, PREFIX, Style, printable};
use crate::report::{Finding, Process, Report, store};

/// Writes a message of the guard's own on stderr.
pub fn say(message: impl Display) {
    let message = message.to_string();
    let lines: Vec<_> = message.lines().map(printable).collect();
    write_line(format!("{PREFIX} {}", lines.join("\n")));
}

/// One write, so that the lines of several processes do not mix. It avoids the standard library's lock, which a
/// forked child can inherit locked.
fn write_line(mut text: String) {
    text.push('\n');
    // SAFETY: the descriptor is only written to, and never closed.
    let mut stderr = ManuallyDrop::new(unsafe { File::from_raw_fd(libc::STDERR_FILENO) });
    // With stderr gone there is nowhere to complain.
    let _ = ffi::without_signals(|| stderr.write_all(text.as_bytes()));
}

pub struct Output {
    process: Process,
    style: Style,
    exporter: Option<Exporter>,
    has_complained: bool,
}

impl Output {
    pub fn new(settings: &Settings, source: Source) -> Self {
        let process = process::describe();
        let exporter = Exporter::is_wanted(settings).then(|| Exporter::new(settings, &process));
        let mut exporter = exporter.and_then(|made| made.map_err(complain_of_export).ok());
        if let Some(exporter) = &mut exporter {
            exporter.set_source(source);
        }
        Self { process, style: Style::for_stderr(), exporter, has_complained: false }
    }

    #[inline]
    pub fn export(&mut self, event: &Event) {
        if let Some(exporter) = &mut self.exporter {
            exporter.feed(event);
        }
    }

    pub fn abandon_exports(&mut self) {
        self.exporter = None;
    }

    pub fn finish_exports(&mut self, report: &Report) {
        if let Some(Err(error)) = self.exporter.take().map(|exporter| exporter.finish(report)) {
            complain_of_export(error);
        }
    }

    pub fn print_finding(&self, finding: &Finding) {
        write_line(text::finding(finding, self.style));
    }

    pub fn print_verdict(&self, report: &Report) {
        write_line(text::verdict_line(report, self.style));
    }

    /// Fills in what the checker cannot know.
    pub fn sign(&mut self, report: &mut Report, settings: &Settings) {
        let sdk = super::tracer().map(|tracer| tracer.identity());
        self.process.sdk_version = sdk.map(|sdk| sdk.version.clone());
        if settings.output.is_some() {
            // Some may have been unloaded since the last report.
            let mut libraries = process::rocm_libraries();
            libraries.extend(self.process.libraries.drain(..).chain(sdk.map(|sdk| sdk.path.clone())));
            self.process.libraries.extend(libraries);
        }
        report.process = self.process.clone();
        report.simulated = sdk.is_some_and(|sdk| sdk.is_simulated);
    }

    pub fn store(&mut self, report: &Report, settings: &Settings) {
        if let Some(Err(error)) = settings.output.as_ref().map(|folder| store::write_report(folder, report))
            && !std::mem::replace(&mut self.has_complained, true)
        {
            say(format_args!("warning: no report: {error}"));
        }
    }

    pub fn record_baseline(&self, report: &Report, settings: &Settings) {
        let (Some(path), Some(baseline)) = (&settings.baseline, &report.baseline) else { return };
        match save_baseline(path, baseline) {
            Ok(()) => say(format_args!("recorded the baseline in {}", path.display())),
            Err(error) => say(format_args!("warning: no baseline: {error}")),
        }
    }
}

fn complain_of_export(error: std::io::Error) {
    say(format_args!("warning: no export: {error}"));
}
