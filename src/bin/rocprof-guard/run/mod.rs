//! `rocprof-guard run -- COMMAND`.

mod attempt;
mod environment;
mod findings;
mod progress;
mod series;
mod supervisor;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use attempt::Job;
use rocprof_guard::config::{parse_duration, variable_name};
use rocprof_guard::job::{Summary, TASK_PREFIX, rank_and_world_size};
use rocprof_guard::rules;
use series::{Conclusion, Limit};
use supervisor::Supervisor;

use crate::failure::Failure;
use crate::flags::{RuleFlags, Setup, positive_duration};
use crate::outcome::{self, Files};
use crate::output::{Output, Task};
use crate::rocm::Rocm;
use crate::scratch::Scratch;
use crate::signals::shell_status;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("stress").multiple(true))]
pub struct Args {
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
    /// Write the verdict as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Report what is in flight and end all processes if an attempt takes this long
    #[arg(long, value_name = "DURATION", value_parser = positive_duration)]
    timeout: Option<Duration>,
    /// The time between SIGTERM and SIGKILL
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "2s")]
    kill_after: Duration,
    /// The ROCm to use [default: ROCM_PATH, OUTPUT_ARTIFACTS_DIR, this command's prefix, /opt/rocm, pip wheels]
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    rocm_path: Option<PathBuf>,
    /// Let the command write core files
    #[arg(long)]
    core_files: bool,
    /// Leave LD_PRELOAD alone. The guard then misses the ranges of libroctx64, and can shut out the program's own profiler
    #[arg(long)]
    no_preload: bool,
    /// This is one of several runs that make up a job, for `merge` to judge [default: the launcher's rank]
    #[arg(long, value_name = "N")]
    task: Option<u32>,

    /// Make up to N more attempts. A pass after a failure exits 0 and is reported as flaky
    #[arg(long, value_name = "N", default_value_t = 0, conflicts_with = "stress", help_heading = ATTEMPTS)]
    retries: u32,
    /// Wait this long before the first retry, twice as long before the second, and so on
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "1s", help_heading = ATTEMPTS)]
    retry_delay: Duration,
    /// Run the command N times, and give failure rates by rule
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..), group = "stress", help_heading = ATTEMPTS)]
    repeat: Option<u64>,
    /// Repeat the command for this long. The last attempt runs to its end
    #[arg(long = "for", value_name = "DURATION", value_parser = positive_duration, group = "stress", help_heading = ATTEMPTS)]
    duration: Option<Duration>,
    /// Stop repeating at the first attempt that does not pass
    #[arg(long, requires = "stress", help_heading = ATTEMPTS)]
    fail_fast: bool,
    /// Repeat with no progress bar, which leaves the terminal to the command
    #[arg(long, help_heading = ATTEMPTS)]
    no_progress: bool,

    #[command(flatten)]
    flags: RuleFlags,
}

const ATTEMPTS: &str = "Retries and stress runs";

impl Args {
    fn program(&self) -> &Path {
        Path::new(&self.command[0])
    }

    /// The program's name alone: arguments can hold secrets.
    fn name(&self) -> String {
        self.program().file_name().unwrap_or(&self.command[0]).to_string_lossy().into_owned()
    }

    fn task(&self) -> Option<Task> {
        let of_launcher = || {
            let (number, count) = rank_and_world_size().filter(|&(_, count)| count > 1)?;
            Some(Task { number, count: Some(count) })
        };
        self.task.map(|number| Task { number, count: None }).or_else(of_launcher)
    }
}

pub fn run(args: Args) -> Result<i32, Failure> {
    let scratch = Scratch::default();
    let setup = args.flags.load(&scratch)?;
    let mut supervisor = Supervisor::new();
    let status = supervise(&args, setup, &scratch, &mut supervisor)?;
    drop(scratch);
    if let Some(signal) = supervisor.interrupt.filter(|it| it.number == libc::SIGINT && it.is_from_keyboard)
        && status == shell_status(signal.number)
    {
        supervisor.signals.die_of(signal);
    }
    Ok(status)
}

fn supervise(
    args: &Args,
    setup: Setup,
    scratch: &Scratch,
    supervisor: &mut Supervisor,
) -> Result<i32, Failure> {
    let Setup { rules, mut variables, .. } = setup;
    let rocm = Rocm::find(args.rocm_path.as_deref(), Some(args.program()))?;
    variables.extend(environment::loading(rocm.as_ref(), !args.no_preload, scratch)?);

    let (name, task) = (args.name(), args.task());
    let pending = Summary::pending(&name);
    let output = Output::open(rules.settings.output.as_deref(), task, &pending, scratch)?;
    variables.push((variable_name("output"), output.path().into()));
    let junit = args.junit.as_deref().map(|path| junit_of_task(path, task));
    let files = Files { output: output.kept(), junit: junit.as_deref(), suite: &name };
    outcome::replace_stale_junit(&pending, files);

    let job =
        Job { args, rules: &rules, rocm: rocm.as_ref(), variables, output: &output, is_task: task.is_some() };
    let result = match (args.repeat, args.duration) {
        (None, None) => series::until_it_passes(&job, supervisor),
        (attempts, time) => series::stress(&job, supervisor, Limit { attempts, time }),
    };
    let Conclusion { mut summary, status, baseline } = result
        .inspect_err(|failure| outcome::store_failure(&pending, rules::COMMAND_FAILED, failure, files))?;
    summary.command = Some(name.clone());
    // A task has only its own ranks' part of the baseline, which `merge` saves.
    if task.is_none() {
        outcome::save_baseline(&rules, &baseline, &mut summary);
    }
    let of_verdict = outcome::deliver(&summary, files);
    Ok(status.unwrap_or(of_verdict))
}

/// Tasks share their arguments, so `junit.xml` becomes `junit.task-3.xml`.
fn junit_of_task(path: &Path, task: Option<Task>) -> PathBuf {
    let Some(Task { number, .. }) = task else { return path.to_owned() };
    let mut extension = OsString::from(format!("{TASK_PREFIX}{number}."));
    extension.push(path.extension().unwrap_or("xml".as_ref()));
    path.with_extension(extension)
}
