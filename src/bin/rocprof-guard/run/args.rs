//! What `run` is asked to do.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rocprof_guard::config::parse_duration;
use rocprof_guard::report::Rank;

use crate::failure::Failure;
use crate::flags::{ResultFlags, RuleFlags, positive_duration};
use crate::output::Task;
use crate::rocm::Rocm;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("stress").multiple(true))]
pub struct Args {
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
    #[command(flatten)]
    pub results: ResultFlags,
    /// Write a commented rules file that this run meets
    #[arg(long, value_name = "FILE")]
    pub suggest: Option<PathBuf>,
    /// Report what is in flight and end all processes if an attempt takes this long
    #[arg(long, value_name = "DURATION", value_parser = positive_duration)]
    pub timeout: Option<Duration>,
    /// The time between SIGTERM and SIGKILL
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "2s")]
    pub kill_after: Duration,
    /// The ROCm to use [default: the one that the program loads]
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    pub rocm_path: Option<PathBuf>,
    /// Let the command write core files
    #[arg(long)]
    pub core_files: bool,
    /// Leave LD_PRELOAD alone. The guard then misses the ranges of libroctx64, and can shut out the program's own profiler
    #[arg(long)]
    pub no_preload: bool,
    /// This is one of several runs that make up a job, for `merge` to judge [default: the launcher's rank]
    #[arg(long, value_name = "N")]
    pub task: Option<u32>,

    /// Make up to N more attempts. A pass after a failure exits 0 and is reported as flaky
    #[arg(long, value_name = "N", default_value_t = 0, conflicts_with = "stress", help_heading = ATTEMPTS)]
    pub retries: u32,
    /// Wait this long before the first retry, twice as long before the second, and so on
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "1s", help_heading = ATTEMPTS)]
    pub retry_delay: Duration,
    /// Run the command N times, and give failure rates by rule
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..), group = "stress", help_heading = ATTEMPTS)]
    pub repeat: Option<u64>,
    /// Repeat the command for this long. The last attempt runs to its end
    #[arg(long = "for", value_name = "DURATION", value_parser = positive_duration, group = "stress", help_heading = ATTEMPTS)]
    pub duration: Option<Duration>,
    /// Stop repeating at the first attempt that does not pass
    #[arg(long, requires = "stress", help_heading = ATTEMPTS)]
    pub fail_fast: bool,
    /// Repeat with no progress bar, which leaves the terminal to the command
    #[arg(long, help_heading = ATTEMPTS)]
    pub no_progress: bool,

    #[command(flatten)]
    pub flags: RuleFlags,
}

const ATTEMPTS: &str = "Retries and stress runs";

impl Args {
    pub fn program(&self) -> &Path {
        Path::new(&self.command[0])
    }

    /// The program's name alone: arguments can hold secrets.
    pub fn name(&self) -> String {
        self.program().file_name().unwrap_or(&self.command[0]).to_string_lossy().into_owned()
    }

    pub fn rocm(&self) -> Result<Option<Rocm>, Failure> {
        Rocm::find(self.rocm_path.as_deref(), Some(self.program()))
    }

    pub fn task(&self) -> Option<Task> {
        let of_launcher = || {
            let rank = Rank::current().filter(|rank| rank.world_size != Some(1))?;
            Some(Task { number: rank.number, count: rank.world_size })
        };
        self.task.map(|number| Task { number, count: None }).or_else(of_launcher)
    }
}

/// A stress run ends at whichever comes first.
#[derive(Clone, Copy)]
pub struct Limit {
    pub attempts: Option<u64>,
    pub time: Option<Duration>,
}
