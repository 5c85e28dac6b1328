//! `rocprof-guard report DIR`.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rocprof_guard::job::{self, Folder, SUMMARY_FILE, Summary};
use rocprof_guard::report::{Finding, Report, Verdict};
use rocprof_guard::rules;

use crate::failure::{Context, Failure};
use crate::{console, user_files};

/// Tells the guard's page from another program's.
const PAGE_SIGNATURE: &str = " · rocprof-guard</title>";

#[derive(clap::Args)]
pub struct Args {
    /// The output folder of `run`, `check`, `merge` or a guarded program
    #[arg(value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    folder: PathBuf,
    /// Where to write the page [default: DIR/report.html]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// The status is 0 whatever the verdict, so that a CI job goes on to upload the page.
pub fn run(args: Args) -> Result<i32, Failure> {
    let dir = &args.folder;
    let folder = job::read_folder(dir).context(format_args!("cannot read {}", dir.display()))?;
    let summary = summary_of(dir, &folder)?;
    let folder = first_failure(dir, &summary).unwrap_or(folder);
    let usual = dir.join("report.html");
    // Only a path that the user gave may lead elsewhere.
    if args.output.is_none() && usual.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        user_files::move_aside(&usual)?;
    }
    let path = args.output.unwrap_or(usual);
    user_files::write(&path, job::html::page(&summary, &folder.reports).as_bytes(), PAGE_SIGNATURE)?;
    if user_files::is_stored(&path) {
        console::print_line(path.as_os_str().as_bytes())?;
    }
    Ok(0)
}

/// The stored summary knows what no process does, such as a timeout, so it is used if it covers the reports.
fn summary_of(dir: &Path, folder: &Folder) -> Result<Summary, Failure> {
    let mut problems = folder.problems.clone();
    match Summary::read(dir) {
        Ok(mut summary)
            if covers(&summary, &folder.reports) || is_of_failed_attempts(&summary, &folder.reports) =>
        {
            problems.retain(|problem| !summary.findings.iter().any(|known| known.message == problem.message));
            problems.into_iter().for_each(|problem| summary.add(problem));
            return Ok(summary);
        }
        Ok(summary) => {
            let mismatch = format!("{SUMMARY_FILE} does not match the reports beside it");
            console::note(format_args!("{mismatch}; merging them"));
            // It may be an earlier run's, or all that a killed `run` left.
            if summary.verdict != Verdict::Pass {
                let mut doubt = Finding::new(rules::INCOMPLETE, format!("{mismatch}, and is not a pass"));
                doubt
                    .details
                    .extend(summary.findings.first().map(|first| format!("it says: {}", first.message)));
                problems.push(doubt.help("if it is from an earlier run, `rocprof-guard merge` replaces it"));
            }
        }
        Err(error) if error.kind() != ErrorKind::NotFound => {
            problems.push(Finding::new(rules::BAD_INPUT, error.to_string()));
        }
        Err(_) if folder.reports.is_empty() && problems.is_empty() => {
            return Err(Failure::new(format_args!("{} has no reports and no {SUMMARY_FILE}", dir.display()))
                .help("give the folder that --output named; for rocprofv3's files, run `check --output DIR` first"));
        }
        Err(_) => {}
    }
    Ok(job::merge(folder.reports.clone(), problems))
}

/// A stress run describes its first failure, while the reports beside it are those of its last attempt.
fn is_of_failed_attempts(summary: &Summary, reports: &[Report]) -> bool {
    let hides_failure =
        summary.verdict != Verdict::Fail && reports.iter().any(|it| it.verdict == Verdict::Fail);
    !summary.attempts.is_empty() && summary.verdict != Verdict::Pass && !hides_failure
}

/// The reports that a stress run's findings came from, if they were put away.
fn first_failure(dir: &Path, summary: &Summary) -> Option<Folder> {
    let first = summary.failure_rates.iter().map(|row| row.first_attempt).min()?;
    let attempt = summary.attempts.iter().find(|attempt| attempt.number == first)?;
    job::read_folder(&dir.join(attempt.folder.as_ref()?)).ok()
}

/// A later run in a container has the same host and pid, so results are compared too.
fn covers(summary: &Summary, reports: &[Report]) -> bool {
    let rows: HashMap<_, _> = summary.processes.iter().map(|row| (job::label(&row.process), row)).collect();
    reports.iter().filter(|report| report.did_work).all(|report| {
        rows.get(&job::label(&report.process)).is_some_and(|row| {
            let hides_failure = report.verdict == Verdict::Fail && row.verdict != Verdict::Fail;
            (row.totals, row.ending) == (report.totals, report.ending) && !hides_failure
        })
    })
}
