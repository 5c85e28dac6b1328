//! The flags that subcommands share. `run` and `attach` hand those for rules and settings on to the guard as variables.

use std::ffi::OsString;
use std::os::unix::fs::FileTypeExt;
use std::path::{self, PathBuf};
use std::time::Duration;
use std::{env, fs};

use rocprof_guard::config::{Rules, parse_duration, variable_name};

use crate::failure::{Context, Failure};
use crate::scratch::Scratch;
use crate::user_files::is_descriptor;

#[derive(clap::Args)]
#[command(next_help_heading = "Rules and settings")]
pub struct RuleFlags {
    /// The rules file [default: ROCPROF_GUARD_RULES, else the built-in rules]
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// The folder for reports, exports and summary.json
    #[arg(long, short, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    output: Option<String>,
    /// Make warnings errors
    #[arg(long)]
    strict: bool,
    /// Pad device allocations, to catch kernels that write just outside one
    #[arg(long)]
    red_zones: bool,
    /// Collect these counters, such as SQ_WAVES. Counting runs kernels one at a time
    #[arg(long, value_name = "NAME,...")]
    counters: Vec<String>,
    /// End a process whose GPU work or HIP call has made no progress for this long
    #[arg(long, value_name = "DURATION")]
    hang_timeout: Option<String>,
    /// Raise this signal before a hung process is ended; QUIT asks rocr-debug-agent for its wave dump
    #[arg(long, value_name = "SIGNAL")]
    hang_signal: Option<String>,
    /// Count only between roctxProfilerResume and roctxProfilerPause
    #[arg(long)]
    start_paused: bool,
    /// Also write csv, json, rocpd, perfetto or timemory files
    #[arg(long, value_name = "FORMAT,...")]
    export: Vec<String>,
    /// Fail if a region's kernels differ from this file
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    baseline: Option<String>,
    /// Write the baseline instead of checking it
    #[arg(long)]
    record_baseline: bool,
    /// Print the launches, syncs, copies and allocations of each region, with their lines [default: on a terminal]
    #[arg(long)]
    account: bool,
    /// Judge HIP calls alone, and leave the queues untouched: far cheaper, and no rule on dispatches or counters applies
    #[arg(long, short = 'c')]
    calls_only: bool,
    /// Delay streams' work at random, so that a missing wait fails the program's own test
    #[arg(long)]
    jitter: bool,
    /// The same, with the delays of an earlier run
    #[arg(long, value_name = "N")]
    jitter_seed: Option<u64>,
    /// Set any top-level key of the rules file
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_setting)]
    set: Vec<(String, String)>,
}

#[derive(clap::Args)]
pub struct ResultFlags {
    /// Write the verdict as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Write the findings as SARIF, which code hosts show on the lines of a pull request
    #[arg(long, value_name = "FILE")]
    pub sarif: Option<PathBuf>,
}

/// Rules that were found valid, and what makes another process load the same.
pub struct Setup {
    pub rules: Rules,
    /// Absolute.
    pub rules_file: Option<PathBuf>,
    /// All but the output folder, which the caller settles.
    pub variables: Vec<(String, OsString)>,
}

fn parse_setting(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it like gate=context")?;
    Ok((key.trim().replace('-', "_"), value.to_owned()))
}

impl RuleFlags {
    pub fn load(&self, scratch: &Scratch) -> Result<Setup, Failure> {
        let from_variable =
            || env::var_os(variable_name("rules")).filter(|it| !it.is_empty()).map(PathBuf::from);
        let given =
            self.rules.clone().or_else(from_variable).map(|it| rereadable(it, scratch)).transpose()?;
        let settings = self.settings();
        let mut rules = Rules::load(given.as_deref(), &settings)?;
        if rules.settings.supervised && settings.iter().all(|(key, _)| *key != "output") {
            // That folder belongs to an enclosing `run`.
            rules.settings.output = None;
        }
        let rules_file = given.map(path::absolute).transpose().context("cannot find the rules file")?;

        let mut values: Vec<(&str, OsString)> =
            settings.into_iter().map(|(key, it)| (key, it.into())).collect();
        values.push(("rules", rules_file.clone().unwrap_or_default().into()));
        values.extend(rules.settings.baseline.clone().map(|absolute| ("baseline", absolute.into())));
        if rules.settings.output.is_some() {
            values.push(("account", "1".into()));
        }
        values.push(("supervised", "1".into()));
        let variables = values.into_iter().map(|(key, value)| (variable_name(key), value)).collect();
        Ok(Setup { rules, rules_file, variables })
    }

    fn settings(&self) -> Vec<(&str, String)> {
        let list = |items: &[String]| (!items.is_empty()).then(|| items.join(","));
        let switch = |is_on: bool| is_on.then(|| "true".to_owned());
        let named = [
            ("output", self.output.clone()),
            ("strict", switch(self.strict)),
            ("red_zones", switch(self.red_zones)),
            ("counters", list(&self.counters)),
            ("hang_timeout", self.hang_timeout.clone()),
            ("hang_signal", self.hang_signal.clone()),
            ("start_paused", switch(self.start_paused)),
            ("export", list(&self.export)),
            ("account", switch(self.account)),
            ("trace_dispatches", self.calls_only.then(|| "false".to_owned())),
            ("baseline", self.baseline.clone()),
            ("jitter", switch(self.jitter || self.jitter_seed.is_some())),
            ("jitter_seed", self.jitter_seed.map(|seed| seed.to_string())),
            ("record_baseline", switch(self.record_baseline)),
        ];
        let others = self.set.iter().map(|(key, value)| (key.as_str(), value.clone()));
        others.chain(named.into_iter().filter_map(|(key, value)| Some((key, value?)))).collect()
    }
}

/// Each process reads the rules anew. A pipe, as from `--rules <(...)`, would be empty by then, and an empty
/// file is valid: the contracts would vanish without a word.
fn rereadable(path: PathBuf, scratch: &Scratch) -> Result<PathBuf, Failure> {
    if !is_descriptor(&path) && !path.metadata().is_ok_and(|found| found.file_type().is_fifo()) {
        return Ok(path);
    }
    let copy = scratch.path()?.join("rules.toml");
    let content = fs::read(&path).context(format_args!("{}: cannot read the rules file", path.display()))?;
    fs::write(&copy, content).context(format_args!("{}: cannot write", copy.display()))?;
    Ok(copy)
}

pub fn positive_duration(text: &str) -> Result<Duration, String> {
    Some(parse_duration(text)?).filter(|time| !time.is_zero()).ok_or_else(|| "it must be above 0".to_owned())
}
