//! Checks rocprofv3's files: CSV, results JSON and rocpd.
//!
//! `discover` groups the files into runs, and a reader for each format fills a `Trace` with their rows. Those
//! come in no useful order, so three sorts on disk join them: `pair` by dispatch id, `place` by correlation id,
//! and last by time. `replay` feeds the result to the checker as events, and `judge` keeps its verdict within
//! what the files can show. Memory does not grow with the number of rows.

mod across_runs;
mod calls;
mod csv;
mod discover;
mod dispatches;
mod effects;
mod error;
mod evidence;
mod facts;
mod input;
mod json;
mod judge;
mod kernels;
mod limits;
mod name;
mod notes;
mod pair;
mod place;
mod record;
mod replay;
mod rocpd;
mod runs;
mod sort;
pub(super) mod sqlite;
mod trace;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{panic, thread};

use discover::{Form, Found, Stem};
pub use error::InputError;
use error::Result;
pub use facts::Contents;
use input::Progress;
use judge::Judge;
use runs::{Run, Runs};
use trace::Trace;

use crate::config::Rules;
use crate::job::Summary;
use crate::report::{Finding, Process, Report};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

/// The runs under some paths, found but not yet read.
pub struct Inputs(Found);

/// A report for each process, and a finding for each file that could not be read.
#[derive(Default)]
pub struct Checked {
    pub reports: Vec<Report>,
    /// The rows behind each of `reports`.
    pub contents: Vec<Contents>,
    pub problems: Vec<Finding>,
    /// With very many runs: the kernels and regions that the later reports leave out, for the job's totals.
    pub pooled: Summary,
}

/// A rocpd database among the inputs.
pub struct Database<'a> {
    /// As the user knows it.
    pub path: &'a Path,
    /// Where it lies uncompressed.
    pub location: &'a Path,
}

/// Finds and checks the runs under `paths`. It fails only if one of them does not exist.
pub fn check_paths(paths: &[PathBuf], rules: &Rules) -> Result<Checked> {
    Ok(Inputs::find(paths)?.check(rules, &|_| ()))
}

impl Inputs {
    /// Fails only if a path does not exist.
    pub fn find(paths: &[PathBuf]) -> Result<Self> {
        discover::discover(paths).map(Self)
    }

    /// The size on disk, which is where progress ends.
    pub fn bytes(&self) -> u64 {
        self.0.forms.iter().map(|(_, form)| bytes(form)).sum()
    }

    pub fn databases(&self) -> impl Iterator<Item = Database<'_>> {
        self.0.forms.iter().filter_map(|(_, form)| match form {
            Form::Rocpd(input) => Some(Database { path: &input.path, location: input.location() }),
            Form::Csv(_) | Form::Json(_) => None,
        })
    }

    /// `show` is told from time to time how many bytes have been read.
    pub fn check(&self, rules: &Rules, show: &dyn Fn(u64)) -> Checked {
        let mut problems: Vec<Finding> = self.0.problems.iter().map(InputError::finding).collect();
        let (mut runs, mut done) = (Runs::default(), 0);
        // Two are read at a time. The second hands its runs over one by one, so order and memory stay fixed.
        for pair in self.0.forms.chunks(2) {
            let read = [AtomicU64::new(0), AtomicU64::new(0)];
            let show = || show(done + read[0].load(Relaxed) + read[1].load(Relaxed));
            thread::scope(|scope| {
                let (sender, receiver) = mpsc::sync_channel(0);
                let second = pair.get(1).map(|form| {
                    let note = |bytes| read[1].store(bytes, Relaxed);
                    scope.spawn(move || check_form(form, rules, &note, &mut |run| drop(sender.send(run))))
                });
                let note = |bytes| {
                    read[0].store(bytes, Relaxed);
                    show();
                };
                problems.extend(check_form(&pair[0], rules, &note, &mut |run| runs.add(run)));
                let Some(second) = second else { return };
                loop {
                    match receiver.recv_timeout(PROGRESS_INTERVAL) {
                        Ok(run) => runs.add(run),
                        Err(RecvTimeoutError::Timeout) => show(),
                        Err(RecvTimeoutError::Disconnected) => break,
                    }
                }
                problems.extend(second.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
            });
            show();
            done += read.iter().map(|bytes| bytes.load(Relaxed)).sum::<u64>();
        }
        across_runs::judge(&mut runs.all);
        let (reports, contents) = runs.all.into_iter().map(|run| (run.report, run.contents)).unzip();
        Checked { reports, contents, problems, pooled: runs.pooled }
    }
}

fn bytes(form: &Form) -> u64 {
    form.inputs().iter().map(|input| input.bytes).sum()
}

/// Gives `take` each run of a form, and returns what kept it from being read in full.
fn check_form(
    (stem, form): &(Stem, Form),
    rules: &Rules,
    show: &dyn Fn(u64),
    take: &mut dyn FnMut(Run),
) -> Option<Finding> {
    let size = bytes(form);
    let show = |read: u64| show(read.min(size));
    let mut sink = |trace| check_trace(trace, rules, stem, form).map(&mut *take);
    let progress = Progress::new(&show);
    let outcome = match form {
        Form::Csv(set) => set.read(&progress, &mut sink),
        Form::Json(input) => json::read(input, &progress, &mut sink),
        Form::Rocpd(input) => rocpd::read(input, &progress, &mut sink),
    };
    show(size);
    outcome.err().map(|error| error.in_file(&form.inputs()[0].path).finding())
}

fn check_trace(mut trace: Trace, rules: &Rules, stem: &Stem, form: &Form) -> Result<Run> {
    trace.kernels.close();
    let (timeline, facts) = place::order(&mut trace, &rules.settings)?;
    let mut judge = Judge::new(rules, &trace, &facts);
    replay::replay(timeline, &mut trace, &facts, &mut judge)?;
    let files = form.inputs().iter().map(|input| input.path.display().to_string()).collect();
    let report = Report { process: Process { files, ..trace.process }, ..judge.finish() };
    Ok(Run::new(report, &facts, stem, form))
}

/// A program's name alone: its path and arguments can hold secrets.
fn program_name(command: &str) -> String {
    command.rsplit('/').next().unwrap_or_default().to_owned()
}
