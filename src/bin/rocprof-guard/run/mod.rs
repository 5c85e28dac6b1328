//! `rocprof-guard run -- COMMAND`.

mod args;
mod attempt;
mod enclosing;
mod environment;
mod findings;
mod jitter;
mod listener;
mod progress;
mod reports;
mod series;
mod supervisor;

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use args::Args;
use args::Limit;
use attempt::Job;
use enclosing::Enclosing;
use nix::sys::signal::Signal::SIGINT;
use rocprof_guard::config::variable_name;
use rocprof_guard::job::{Summary, TASK_PREFIX};
use rocprof_guard::report::account;
use rocprof_guard::rules;
use series::Conclusion;
use supervisor::Supervisor;

use crate::console::{self, BackgroundWriter};
use crate::failure::Failure;
use crate::flags::Setup;
use crate::outcome::{self, Files};
use crate::output::{Output, Task};
use crate::scratch::Scratch;
use crate::signals::shell_status;
use crate::user_files;

/// A job that hung must end even if nobody reads its stderr.
const STDERR_PATIENCE_AFTER_HANG: Duration = Duration::from_secs(2);

pub fn run(args: Args) -> Result<i32, Failure> {
    let scratch = Scratch::default();
    let setup = args.flags.load(&scratch)?;
    let mut supervisor = Supervisor::new()?;
    let status = supervise(&args, setup, &scratch, &mut supervisor)?;
    drop(scratch);
    if supervisor.interrupt.is_some_and(|it| it.signal == SIGINT && it.is_from_keyboard)
        && status == shell_status(SIGINT as i32)
    {
        supervisor.signals.die_of(SIGINT);
    }
    Ok(status)
}

fn supervise(
    args: &Args,
    setup: Setup,
    scratch: &Scratch,
    supervisor: &mut Supervisor,
) -> Result<i32, Failure> {
    let Setup { rules, rules_file, mut variables } = setup;
    variables.extend(environment::loading(args, scratch)?);

    let shows_account = rules.settings.account
        || (io::stderr().is_terminal() && args.repeat.is_none() && args.duration.is_none());
    if shows_account || args.suggest.is_some() {
        variables.push((variable_name("account"), "1".into()));
    }

    let (name, task) = (args.name(), args.task());
    let pending = Summary::pending(&name);
    let output = Output::open(rules.settings.output.as_deref(), task, &pending, scratch)?;
    variables.push((variable_name("output"), output.path().into()));
    let junit = args.results.junit.as_deref().map(|path| file_of_task(path, task, "xml"));
    let sarif = args.results.sarif.as_deref().map(|path| file_of_task(path, task, "sarif"));
    let files = Files {
        output: output.kept(),
        junit: junit.as_deref(),
        sarif: sarif.as_deref(),
        rules_file: rules_file.as_deref(),
        suite: &name,
    };
    outcome::replace_stale_results(&pending, files);

    let mut stderr = BackgroundWriter::start();
    let mut enclosing = Enclosing::join(&name);
    let job = Job {
        args,
        rules: &rules,
        variables,
        output: &output,
        is_task: task.is_some(),
        first_seed: jitter::first_seed(&rules.settings),
        enclosing: enclosing.iter().flat_map(|it| it.ticket.addresses()).cloned().collect(),
        printed: Default::default(),
    };
    let result = match (args.repeat, args.duration) {
        (None, None) => series::until_it_passes(&job, supervisor),
        (attempts, time) => series::stress(&job, supervisor, Limit { attempts, time }),
    };
    let Conclusion { mut summary, status, baseline } = result.inspect_err(|failure| {
        let summary = outcome::store_failure(&pending, rules::COMMAND_FAILED, failure, files);
        if let Some(enclosing) = &mut enclosing {
            enclosing.report(&summary);
        }
    })?;
    summary.command = Some(name.clone());
    // A task has only its own ranks' part of the baseline, which `merge` saves.
    if task.is_none() {
        outcome::save_baseline(&rules, &baseline, &mut summary);
    }
    if let Some(enclosing) = &mut enclosing {
        enclosing.report(&summary);
    }
    if summary.findings.iter().any(|finding| finding.rule == rules::HANG || finding.rule == rules::TIMEOUT) {
        stderr.patience = STDERR_PATIENCE_AFTER_HANG;
    }
    if shows_account && !summary.account.is_empty() {
        console::say(account::text(&summary.account));
    }
    if let Some(path) = &args.suggest {
        outcome::suggest(&file_of_task(path, task, "toml"), &summary);
    }
    let of_verdict = outcome::deliver_after(&job.printed.lock(), &summary, files);
    Ok(status.unwrap_or(of_verdict))
}

/// Tasks share their arguments, so `junit.xml` becomes `junit.task-3.xml`. They can share a pipe or a device.
fn file_of_task(path: &Path, task: Option<Task>, usual_extension: &str) -> PathBuf {
    let is_stream = user_files::is_descriptor(path) || path.metadata().is_ok_and(|it| !it.is_file());
    let Some(Task { number, .. }) = task.filter(|_| !is_stream) else { return path.to_owned() };
    let mut extension = OsString::from(format!("{TASK_PREFIX}{number}."));
    extension.push(path.extension().unwrap_or(usual_extension.as_ref()));
    path.with_extension(extension)
}
