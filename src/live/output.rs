//! All that the guard writes: stderr, the report, the baseline and exports. A failure costs one line on stderr.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::os::fd::FromRawFd;
use std::path::{Path, PathBuf};

use super::{ffi, process};
use crate::config::{Settings, save_baseline};
use crate::event::{Event, Source};
use crate::formats::export::Exporter;
use crate::report::text::{self, PREFIX, Style, printable};
use crate::report::{Finding, Process, Report, store};
use crate::rules;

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
    /// Where a supervised process keeps its report.
    own_path: Option<PathBuf>,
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
        Self { process, style: Style::for_stderr(), exporter, own_path: None, has_complained: false }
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
        let mut text = text::finding(finding, self.style);
        // The job's summary has it in full. After a hang, that may never come.
        if self.own_path.is_some() && !self.has_complained && finding.rule != rules::HANG {
            text.truncate(text.find('\n').unwrap_or(text.len()));
        }
        write_line(text);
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
        let Some(folder) = &settings.output else { return };
        let stored = match settings.supervised {
            true => self.store_under_own_name(folder, report),
            false => store::write_report(folder, report).map(drop),
        };
        if let Err(error) = stored
            && !std::mem::replace(&mut self.has_complained, true)
        {
            say(format_args!("warning: no report: {error}"));
        }
    }

    /// In one job, containers and `exec` can give two processes the same host and pid, and neither report may be lost.
    fn store_under_own_name(&mut self, folder: &Path, report: &Report) -> io::Result<()> {
        let json = [serde_json::to_vec_pretty(report)?, b"\n".into()].concat();
        if let Some(path) = &self.own_path {
            return store::write_atomically(path, &json);
        }
        fs::create_dir_all(folder)?;
        let mut draft =
            tempfile::Builder::new().prefix(".rocprof-guard-").tempfile_in(folder)?.into_temp_path();
        // On a full disk the draft stays empty, and still shows the job that a report is missing.
        let written = store::write_atomically(&draft, &json);
        let name = store::file_name(&report.process);
        let (mut path, mut number) = (folder.join(&name), 1);
        while let Err(refusal) = draft.persist_noclobber(&path) {
            if refusal.error.kind() != io::ErrorKind::AlreadyExists {
                return Err(refusal.error);
            }
            (draft, number) = (refusal.path, number + 1);
            path = folder.join(format!("{}.{number}{}", name.trim_end_matches(store::SUFFIX), store::SUFFIX));
        }
        self.own_path = Some(path);
        written
    }

    pub fn record_baseline(&self, report: &Report, settings: &Settings) {
        let (Some(path), Some(baseline)) = (&settings.baseline, &report.baseline) else { return };
        match save_baseline(path, baseline) {
            Ok(()) => say(format_args!("recorded the baseline in {}", path.display())),
            Err(error) => say(format_args!("warning: no baseline: {error}")),
        }
    }
}

fn complain_of_export(error: io::Error) {
    say(format_args!("warning: no export: {error}"));
}
