//! `rocprof-guard check PATH...`.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use rocprof_guard::config::Rules;
use rocprof_guard::formats::read::{Checked, Inputs};
use rocprof_guard::formats::sql_rules::{self, SqlRules};
use rocprof_guard::job::{self, Summary};
use rocprof_guard::report::Report;
use rocprof_guard::report::store::{SUFFIX, write_atomically};
use rocprof_guard::report::text::{printable, quantity};

use crate::console;
use crate::failure::Failure;
use crate::flags::ResultFlags;
use crate::outcome::{self, Files};

/// Files need not name their host or pid, so their runs' reports are numbered.
const REPORT_PREFIX: &str = "checked-run-";
/// Work that ends sooner shows no bar.
const BAR_DELAY: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Args {
    /// rocprofv3's CSV, results JSON or rocpd files, gzipped or not, or folders to search for them
    #[arg(required = true, value_name = "PATH", value_hint = clap::ValueHint::AnyPath)]
    paths: Vec<PathBuf>,
    /// The rules file [default: $ROCPROF_GUARD_RULES, or the built-in rules]
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// Make warnings errors
    #[arg(long)]
    strict: bool,
    /// A JSON rule file of rocprofiler-systems, to run against each rocpd database; can be repeated
    #[arg(long, value_name = "FILE")]
    sql_rules: Vec<PathBuf>,
    /// The folder for summary.json and a report of each run
    #[arg(long, short, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    output: Option<PathBuf>,
    #[command(flatten)]
    results: ResultFlags,
    /// List each run with its files and rows
    #[arg(long, short)]
    verbose: bool,
}

pub fn run(args: Args) -> Result<i32, Failure> {
    let mut rules = Rules::load_for_files(args.rules.as_deref(), &[])?;
    rules.settings.strict |= args.strict;
    let sql: Vec<_> = args.sql_rules.iter().map(|path| SqlRules::load(path)).collect::<Result<_, _>>()?;
    let inputs = Inputs::find(&args.paths)?;

    let bar = progress_bar(inputs.bytes());
    let mut checked = inputs.check(&rules, &|bytes| advance(&bar, bytes));
    sql_rules::apply(&sql, &inputs, &rules, &mut checked);
    bar.finish_and_clear();

    if args.verbose {
        list_runs(&checked);
    }
    let Checked { mut reports, problems, pooled, .. } = checked;
    reports.iter_mut().for_each(|report| rules.apply_strict(report));
    let output = args.output.as_deref().or_else(|| usual_output(&rules));
    if let Some(dir) = output {
        write_reports(dir, &reports).unwrap_or_else(console::note);
    }
    let baseline = job::merge_baselines(job::take_baselines(&mut reports));
    let mut summary = job::merge(reports, problems);
    summary.adjust(&rules);
    summary.add_totals(&pooled);
    outcome::save_baseline(&rules, &baseline, &mut summary);
    list_unexamined(&summary, &rules);
    Ok(outcome::deliver(
        &summary,
        Files {
            output,
            junit: args.results.junit.as_deref(),
            sarif: args.results.sarif.as_deref(),
            rules_file: args.rules.as_deref(),
            suite: "check",
        },
    ))
}

fn progress_bar(bytes: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} [{bar:24}] {bytes} of {total_bytes}, {eta} left");
    let style = style.expect("the template is valid").progress_chars("=> ");
    ProgressBar::with_draw_target(Some(bytes), ProgressDrawTarget::hidden()).with_style(style)
}

fn advance(bar: &ProgressBar, bytes: u64) {
    bar.set_position(bytes);
    if bar.is_hidden() && bar.elapsed() > BAR_DELAY && !ProgressDrawTarget::stderr().is_hidden() {
        bar.set_draw_target(ProgressDrawTarget::stderr());
        // Rows are judged after the last of them is read.
        bar.enable_steady_tick(Duration::from_millis(100));
    }
}

fn list_runs(checked: &Checked) {
    for (number, (report, rows)) in (1..).zip(checked.reports.iter().zip(&checked.contents)) {
        let counts = [
            (rows.traced_dispatches, "traced dispatch"),
            (rows.counter_records, "counter record"),
            (rows.hip_calls, "HIP call"),
            (rows.other_calls, "other call"),
            (rows.markers, "marker"),
            (rows.copies, "copy"),
        ];
        let counts =
            counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, noun)| quantity(count, noun));
        let parts: Vec<_> = [report.verdict.name().to_owned()].into_iter().chain(counts).collect();
        console::note(format_args!("run {number}: {}", parts.join(", ")));
        report.process.files.iter().for_each(|file| console::say(format_args!("  {}", printable(file))));
    }
}

/// A pass says nothing of these. Contracts that were not examined have findings of their own.
fn list_unexamined(summary: &Summary, rules: &Rules) {
    let unexamined = summary.examined.iter().filter(|&(&rule, count)| count.is_none() && rules.is_on(rule));
    let is_built_in = |id: &&str| !id.starts_with("contract-") && !id.starts_with("rank-");
    // An export's notes carry findings of rules that its tables cannot feed.
    let has_no_finding = |id: &&str| summary.findings.iter().all(|finding| finding.rule.as_str() != *id);
    let ids: Vec<_> =
        unexamined.map(|(rule, _)| rule.as_str()).filter(is_built_in).filter(has_no_finding).collect();
    if !ids.is_empty() {
        console::note(format_args!("not examined, for lack of data in the files: {}", ids.join(", ")));
    }
    let named: BTreeSet<_> =
        rules.settings.counters.iter().chain(&rules.settings.positive_counters).collect();
    let is_absent = |name: &&String| summary.counters.iter().all(|counter| counter.name != **name);
    let absent: Vec<_> = named.into_iter().filter(is_absent).map(|name| printable(name)).collect();
    if !absent.is_empty() {
        console::note(format_args!("counters that the rules name and no file has: {}", absent.join(", ")));
    }
}

/// One rules file often serves `run` too, whose summary knows of failures that its exports do not.
fn usual_output(rules: &Rules) -> Option<&Path> {
    let dir = rules.settings.output.as_deref()?;
    let is_live = |name: &str| name.ends_with(SUFFIX) && !name.starts_with(REPORT_PREFIX);
    let has_live = |folder: &PathBuf| job::entries(folder, is_live).is_ok_and(|paths| !paths.is_empty());
    if job::job_folders(dir).unwrap_or_default().iter().any(has_live) {
        console::note(format_args!(
            "{} holds a guarded run; give --output to store this verdict",
            dir.display()
        ));
        return None;
    }
    Some(dir)
}

/// Replaces the reports of an earlier check, which `report` and `merge` would take for part of this one.
fn write_reports(dir: &Path, reports: &[Report]) -> io::Result<()> {
    let is_earlier = |name: &str| name.starts_with(REPORT_PREFIX) && name.ends_with(SUFFIX);
    job::entries(dir, is_earlier).unwrap_or_default().iter().try_for_each(fs::remove_file)?;
    (1..).zip(reports).try_for_each(|(number, report): (u64, _)| {
        write_atomically(
            &dir.join(format!("{REPORT_PREFIX}{number}{SUFFIX}")),
            &serde_json::to_vec_pretty(report)?,
        )
    })
}
