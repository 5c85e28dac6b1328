//! All that the guard writes: stderr, the report, the baseline and exports. A failure costs one line on stderr.

use std::io;
use std::sync::OnceLock;
use std::time::Duration;

use super::process;
use super::stderr::{Stderr, say};
use crate::config::{Settings, save_baseline};
use crate::event::{Event, Source};
use crate::formats::export::Exporter;
use crate::report::account;
use crate::report::channel::{Message, Sent, Ticket};
use crate::report::store::{self, ReportFile, SUMMARY_FILE};
use crate::report::text::{self, Style};
use crate::report::{Ending, FORMAT, Finding, Process, Report, Verdict};
use crate::rules;
use crate::sorted::sorted_by;

/// Read once, so that a forked child stays in the job whatever became of the environment.
fn ticket() -> Option<&'static Ticket> {
    static TICKET: OnceLock<Option<Ticket>> = OnceLock::new();
    TICKET.get_or_init(Ticket::from_environment).as_ref()
}

/// Tells `run` of a process that ends before its guard has started, as for a rules file that it cannot read.
pub fn report_refusal(reason: &str) {
    let Some(ticket) = ticket() else { return };
    let findings = vec![Finding::new(rules::BAD_INPUT, reason)];
    let (verdict, process) = (Verdict::of(&findings), Process::current());
    let report =
        Report { format: FORMAT, verdict, findings, ending: Ending::Exited, process, ..Report::default() };
    if let Some(sent) = ticket.send(&Message::new(&report, &[])) {
        sent.wait_until_stored();
    }
}

pub struct Output {
    process: Process,
    style: Style,
    stderr: Stderr,
    exporter: Option<Exporter>,
    ticket: Option<&'static Ticket>,
    /// Where a supervised process keeps its report.
    file: ReportFile,
    /// Whether `run` has the last report, or will find it.
    has_reached_run: bool,
    has_complained: bool,
}

impl Output {
    pub fn new(settings: &Settings, source: Source) -> Self {
        let ticket = ticket().filter(|_| settings.supervised && source != Source::Attached);
        let process = Process { job: ticket.map(|ticket| ticket.address.job.clone()), ..Process::current() };
        let exporter = Exporter::is_wanted(settings).then(|| Exporter::new(settings, &process));
        let mut exporter = exporter.and_then(|made| made.map_err(complain_of_export).ok());
        if let Some(exporter) = &mut exporter {
            exporter.set_source(source);
        }
        Self {
            process,
            style: Style::for_stderr(),
            stderr: Stderr::default(),
            exporter,
            ticket,
            file: ReportFile::default(),
            has_reached_run: false,
            has_complained: false,
        }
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

    pub fn print_finding(&mut self, finding: &Finding) {
        self.stderr.print(&text::finding(finding, self.style));
    }

    pub fn print_finding_so_far(&mut self, finding: &Finding) {
        self.stderr.print(&text::finding_so_far(finding, self.style));
    }

    pub fn print_verdict(&mut self, report: &Report, settings: &Settings) {
        if settings.account && !settings.supervised {
            self.stderr.print(&account::text(&report.account));
        }
        text::notes(&report.contracts).for_each(|note| self.stderr.print(&note));
        self.stderr.print(&text::verdict_line(report, self.style));
    }

    pub fn flush_stderr(&mut self, patience: Duration) {
        self.stderr.flush(patience);
    }

    pub fn is_under_run(&self) -> bool {
        self.ticket.is_some()
    }

    /// Whether the process is under a `run` that may never see its last report.
    pub fn is_cut_off(&self) -> bool {
        self.is_under_run() && !self.has_reached_run
    }

    /// Whether reports go anywhere.
    pub fn is_kept(&self, settings: &Settings) -> bool {
        self.is_under_run() || settings.output.is_some()
    }

    /// Fills in what the checker cannot know.
    pub fn sign(&mut self, report: &mut Report, settings: &Settings) {
        let sdk = super::tracer().map(|tracer| tracer.identity());
        self.process.sdk_version = sdk.map(|sdk| sdk.version.clone());
        if self.is_kept(settings) {
            // Some may have been unloaded since the last report.
            let mut libraries = process::rocm_libraries();
            libraries.extend(self.process.libraries.drain(..).chain(sdk.map(|sdk| sdk.path.clone())));
            self.process.libraries = sorted_by(libraries, String::cmp);
            self.process.libraries.dedup();
        }
        report.process = self.process.clone();
        report.simulated = sdk.is_some_and(|sdk| sdk.is_simulated);
    }

    /// Sends or writes the report, and then has `to_print` printed, by `run` if it can be reached.
    pub fn store(&mut self, report: &Report, to_print: &[Finding], settings: &Settings) -> Option<Sent> {
        let mut stored = Ok(());
        let sent = self.ticket.and_then(|ticket| ticket.send(&Message::new(report, to_print)));
        let is_sent = sent.is_some();
        if let Some(ticket) = self.ticket {
            if !is_sent {
                stored = self.file.write(&ticket.folder, report);
            }
            // A folder with no summary is not the one that `run` made: it is on another file system, or was cleaned.
            self.has_reached_run = is_sent || stored.is_ok() && ticket.folder.join(SUMMARY_FILE).exists();
        }
        // A program can name a folder of its own.
        let folder_of_run = self.ticket.map(|ticket| &ticket.folder);
        if let Some(folder) = settings.output.as_ref().filter(|&folder| Some(folder) != folder_of_run) {
            stored = stored.and(match settings.supervised && !self.is_under_run() {
                true => self.file.write(folder, report),
                false => store::write_report(folder, report).map(drop),
            });
        }
        // `run` prints a file's findings at the job's end. After a hang, that may never come.
        for finding in to_print.iter().filter(|_| !is_sent) {
            if !self.has_reached_run || finding.rule == rules::HANG {
                self.print_finding(finding);
            }
        }
        if let Err(error) = stored
            && !std::mem::replace(&mut self.has_complained, true)
        {
            say(format_args!("warning: no report: {error}"));
        }
        sent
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
