//! `rocprof-guard merge DIR`.

use std::path::PathBuf;

use rocprof_guard::config::Rules;
use rocprof_guard::job;

use crate::failure::{Context, Failure};
use crate::outcome::{self, Files};

#[derive(clap::Args)]
pub struct Args {
    /// The job's output folder, or one from each machine
    #[arg(required = true, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    folders: Vec<PathBuf>,
    /// The rules file, for its severities and suppressions of rank-missing and rank-differs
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
    let rules = Rules::load(args.rules.as_deref(), &[])?;
    let mut all = job::Folder::default();
    for dir in &args.folders {
        let folder = job::read_folder(dir).context(format_args!("cannot read {}", dir.display()))?;
        all.reports.extend(folder.reports);
        all.problems.extend(folder.problems);
    }
    let mut summary = job::merge(all.reports, all.problems);
    summary.adjust(&rules);
    let output = args.output.as_ref().or(args.folders.first()).map(PathBuf::as_path);
    Ok(outcome::deliver(&summary, Files { output, junit: args.junit.as_deref(), suite: "merge" }))
}
