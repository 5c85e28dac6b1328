//! Gives a job's verdict to the user: on stderr, as `summary.json`, as JUnit and as SARIF.

use std::env;
use std::path::{Path, PathBuf};

use rocprof_guard::config::{self, Rules};
use rocprof_guard::job::{self, JUNIT_SIGNATURE, Printed, SUMMARY_FILE, Summary, sarif, suggest};
use rocprof_guard::report::text::{Style, printable, quantity};
use rocprof_guard::report::{Baseline, Finding, Rule, Verdict};
use rocprof_guard::rules;

use crate::failure::Failure;
use crate::{console, output, user_files};

/// Where a summary is written.
#[derive(Clone, Copy)]
pub struct Files<'a> {
    /// The folder for `summary.json`.
    pub output: Option<&'a Path>,
    pub junit: Option<&'a Path>,
    pub sarif: Option<&'a Path>,
    /// What `--rules` named, so that SARIF can point to a contract.
    pub rules_file: Option<&'a Path>,
    /// The name of the JUnit suite.
    pub suite: &'a str,
}

/// Writes and prints the summary, and returns the exit status of its verdict.
pub fn deliver(summary: &Summary, files: Files) -> i32 {
    deliver_after(&Printed::default(), summary, files)
}

/// The same, for a job that has printed findings as they came.
pub fn deliver_after(printed: &Printed, summary: &Summary, files: Files) -> i32 {
    store(summary, files);
    console::say(summary.text_after(printed, Style::for_stderr()));
    summary.verdict.exit_status()
}

/// A file that cannot be written costs a line on stderr, not the verdict.
fn store(summary: &Summary, files: Files) {
    if let Some(dir) = files.output
        && let Err(error) = output::move_foreign_summary_aside(dir).and_then(|()| summary.write(dir))
    {
        console::note(error);
        // Any other may be all that knows of a timeout, or that this run has begun.
        if Summary::read(dir).is_ok_and(|earlier| earlier.verdict == Verdict::Pass) {
            user_files::remove_stale(&dir.join(SUMMARY_FILE));
        }
    }
    if let Some(path) = files.junit {
        write(path, &job::junit(summary, files.suite), JUNIT_SIGNATURE);
    }
    if let Some(path) = files.sarif {
        let of_variable = env::var_os(config::variable_name("rules")).map(PathBuf::from);
        let log =
            sarif::log(summary, files.suite, Path::new("."), files.rules_file.or(of_variable.as_deref()));
        write(path, &log, sarif::SIGNATURE);
    }
}

fn write(path: &Path, content: &str, signature: &str) {
    if let Err(failure) = user_files::write(path, content.as_bytes(), signature) {
        console::note(failure);
        if user_files::is_signed(path, signature) {
            user_files::remove_stale(path);
        }
    }
}

/// Replaces the `pending` summary of a job that could not go on.
pub fn store_failure(pending: &Summary, rule: Rule, failure: &Failure, files: Files) -> Summary {
    let mut summary = Summary { findings: Vec::new(), ..pending.clone() };
    summary.add(Finding::new(rule, failure.headline()));
    store(&summary, files);
    summary
}

/// An earlier run's pass must not stand if this one is killed.
pub fn replace_stale_results(pending: &Summary, files: Files) {
    let junit = files.junit.filter(|path| user_files::is_signed(path, JUNIT_SIGNATURE));
    let sarif = files.sarif.filter(|path| user_files::is_signed(path, sarif::SIGNATURE));
    store(pending, Files { output: None, junit, sarif, ..files });
}

/// Saves what a job recorded, if that was asked for. A job that went wrong would record its fault as the norm.
pub fn save_baseline(rules: &Rules, baseline: &Baseline, summary: &mut Summary) {
    let Some(path) = rules.settings.baseline.as_ref().filter(|_| rules.settings.record_baseline) else {
        return;
    };
    if summary.verdict != Verdict::Pass {
        return console::note("the baseline was not saved, because the job did not pass");
    }
    let regions: usize = baseline.values().map(|regions| regions.len()).sum();
    let saved = match regions {
        0 => Err("no region ran".to_owned()),
        _ => config::save_baseline(path, baseline).map_err(|error| error.to_string()),
    };
    match saved {
        Ok(()) => {
            let regions = quantity(regions as u64, "region");
            console::note(printable(&format!("recorded {regions} in {}", path.display())));
        }
        Err(cause) => {
            summary.add(Finding::new(rules::INCOMPLETE, format!("the baseline was not saved: {cause}")))
        }
    }
}

/// Writes the rules that a job meets. One that was cut short would suggest too little.
pub fn suggest(path: &Path, summary: &Summary) {
    let is_partial = |finding: &Finding| {
        [rules::INCOMPLETE, rules::TIMEOUT, rules::HANG, rules::GPU_FAULT, rules::EVENTS_DROPPED]
            .iter()
            .any(|&rule| finding.rule == rule)
    };
    if summary.account.is_empty() || summary.findings.iter().any(is_partial) {
        return console::note(
            "no rules were suggested, because the guard did not see a whole run with GPU work",
        );
    }
    let rules = suggest::rules(&summary.account, summary.account[0].entries);
    // An earlier suggestion may have been edited.
    let is_other = user_files::is_stored(path)
        && std::fs::read(path).is_ok_and(|old| !old.is_empty() && old != rules.as_bytes());
    let moved = if is_other { user_files::move_aside(path) } else { Ok(()) };
    match moved.and_then(|()| user_files::write(path, rules.as_bytes(), suggest::SIGNATURE)) {
        Ok(()) => console::note(printable(&format!("suggested rules in {}", path.display()))),
        Err(failure) => console::note(failure),
    }
}
