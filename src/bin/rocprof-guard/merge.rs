//! `rocprof-guard merge DIR`.

use std::path::{Path, PathBuf};

use rocprof_guard::config::Rules;
use rocprof_guard::job::{self, Summary};
use rocprof_guard::report::{Finding, Rule};

use crate::failure::{Context, Failure};
use crate::outcome::{self, Files};

#[derive(clap::Args)]
pub struct Args {
    /// The job's output folder, or one from each machine
    #[arg(required = true, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    folders: Vec<PathBuf>,
    /// The rules file, for the weight of rank-missing and rank-differs, and the baseline to record
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// The folder for summary.json [default: the first DIR]
    #[arg(long, short, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    output: Option<PathBuf>,
    /// Write the verdict as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<i32, Failure> {
    let rules = Rules::load_for_files(args.rules.as_deref(), &[])?;
    let mut all = job::Folder::default();
    let mut runs = Vec::new();
    for dir in &args.folders {
        let what = format!("cannot read {}", dir.display());
        let folder = job::read_folder(dir).context(&what)?;
        all.reports.extend(folder.reports);
        all.problems.extend(folder.problems);
        runs.extend(job::job_folders(dir).context(&what)?.into_iter().filter_map(Run::read));
    }
    let baseline = job::merge_baselines(job::take_baselines(&mut all.reports));
    let mut summary = job::merge(all.reports, all.problems);
    add_findings_of_runs(&mut summary, &runs);
    summary.adjust(&rules);
    outcome::save_baseline(&rules, &baseline, &mut summary);

    let output = args.output.as_ref().unwrap_or(&args.folders[0]);
    // The summary of a `run` is about to be replaced, and only it knows the attempts.
    if let Some(Run { summary: earlier, .. }) = runs.into_iter().find(|run| run.folder == *output) {
        let Summary { command, flaky, attempts, failure_rates, .. } = earlier;
        summary = Summary { command, flaky, attempts, failure_rates, ..summary };
    }
    Ok(outcome::deliver(
        &summary,
        Files { output: Some(output), junit: args.junit.as_deref(), suite: "merge" },
    ))
}

/// What `run` or `attach` concluded in one of the folders.
struct Run {
    folder: PathBuf,
    summary: Summary,
}

impl Run {
    fn read(folder: PathBuf) -> Option<Self> {
        let summary = Summary::read(&folder).ok().filter(|summary| summary.command.is_some())?;
        Some(Self { folder, summary })
    }
}

/// A command that failed or timed out can leave reports that all pass.
fn add_findings_of_runs(summary: &mut Summary, runs: &[Run]) {
    let known: Vec<Rule> = summary.broken_rules();
    let from = |finding: &Finding, folder: &Path| {
        let mut finding = finding.clone();
        finding.place.source.get_or_insert_with(|| folder.display().to_string());
        finding
    };
    let of_runs =
        runs.iter().flat_map(|run| run.summary.supervisor_findings().map(|it| from(it, &run.folder)));
    summary.findings.extend(job::fold_findings(of_runs.filter(|it| !known.contains(&it.rule)).collect()));
}
