//! `rocprof-guard merge DIR`.

use std::io::ErrorKind;
use std::path::PathBuf;

use rocprof_guard::config::Rules;
use rocprof_guard::job::{self, Summary};
use rocprof_guard::report::Finding;
use rocprof_guard::rules;

use crate::failure::{Context, Failure};
use crate::flags::ResultFlags;
use crate::outcome::{self, Files};

#[derive(clap::Args)]
pub struct Args {
    /// The job's output folder, or one from each machine
    #[arg(required = true, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    folders: Vec<PathBuf>,
    /// The rules file, for the severities of rank-missing and rank-differs, and the baseline to record
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// Make warnings errors
    #[arg(long)]
    strict: bool,
    /// The folder for summary.json [default: the first DIR]
    #[arg(long, short, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    output: Option<PathBuf>,
    #[command(flatten)]
    results: ResultFlags,
}

pub fn run(args: Args) -> Result<i32, Failure> {
    let mut rules = Rules::load_for_files(args.rules.as_deref(), &[])?;
    rules.settings.strict |= args.strict;
    let mut all = job::Folder::default();
    let mut runs = Vec::new();
    for dir in &args.folders {
        let what = format!("cannot read {}", dir.display());
        let folder = job::read_folder(dir).context(&what)?;
        all.reports.extend(folder.reports);
        all.problems.extend(folder.problems);
        for folder in job::job_folders(dir).context(&what)? {
            match Summary::read(&folder) {
                Ok(summary) => runs.extend(summary.command.is_some().then_some(Run { folder, summary })),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                // It may have held a timeout or a failed command.
                Err(error) => all.problems.push(Finding::new(rules::BAD_INPUT, error.to_string())),
            }
        }
    }
    all.reports.iter_mut().for_each(|report| rules.apply_strict(report));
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
        Files {
            output: Some(output),
            junit: args.results.junit.as_deref(),
            sarif: args.results.sarif.as_deref(),
            rules_file: args.rules.as_deref(),
            suite: "merge",
        },
    ))
}

/// What `run` or `attach` concluded in one of the folders.
struct Run {
    folder: PathBuf,
    summary: Summary,
}

impl Run {
    /// Where there are ranks, `rank-missing` reports a run that left no report, at the user's severity.
    fn findings(&self, has_ranks: bool) -> impl Iterator<Item = Finding> {
        let is_unseen = !has_ranks && job::report_paths(&self.folder).is_ok_and(|paths| paths.is_empty());
        let of_supervisor: Vec<&Finding> = self.summary.supervisor_findings().collect();
        let counts =
            move |it: &&Finding| of_supervisor.contains(it) || is_unseen && it.rule == rules::NOT_LOADED;
        self.summary.findings.iter().filter(counts).cloned().map(|mut finding| {
            finding.place.source.get_or_insert_with(|| self.folder.display().to_string());
            finding
        })
    }
}

/// A command that failed or timed out can leave reports that all pass.
fn add_findings_of_runs(summary: &mut Summary, runs: &[Run]) {
    let (known, has_ranks) = (summary.broken_rules(), summary.examined.contains_key(&rules::RANK_MISSING.id));
    let of_runs = runs.iter().flat_map(|run| run.findings(has_ranks));
    summary.findings.extend(job::fold_findings(of_runs.filter(|it| !known.contains(&it.rule)).collect()));
}
