//! Runs the command once, and judges what it left.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use rocprof_guard::config::Rules;
use rocprof_guard::job::{self, Attempt, Folder, Summary};
use rocprof_guard::report::{Baseline, Ending, Finding, Report, Verdict};

use super::progress::Progress;
use super::supervisor::Supervisor;
use super::{Args, findings};
use crate::failure::Failure;
use crate::output::Output;
use crate::rocm::Rocm;
use crate::signals::shell_status;

/// How long the command's helpers get to follow it out, and so to write their reports.
const LINGER: Duration = Duration::from_secs(2);

/// What all attempts share.
pub struct Job<'a> {
    pub args: &'a Args,
    pub rules: &'a Rules,
    pub rocm: Option<&'a Rocm>,
    pub variables: Vec<(String, OsString)>,
    pub output: &'a Output,
    /// Whether other copies of `run` have the other ranks.
    pub is_task: bool,
}

pub struct Judged {
    pub summary: Summary,
    pub row: Attempt,
    /// The command's status if it failed by itself, not because the guard or the timeout ended it.
    pub own_failure: Option<i32>,
    pub baselines: Vec<Baseline>,
}

impl Job<'_> {
    pub fn attempt(
        &self,
        number: u64,
        supervisor: &mut Supervisor,
        progress: &Progress,
    ) -> Result<Judged, Failure> {
        let start = Instant::now();
        self.start(supervisor, progress)?;
        let status = supervisor.wait(self.args.timeout.map(|limit| start + limit));
        let seconds = start.elapsed().as_secs_f64();
        let mut extra = Vec::new();
        let survivors = if status.is_some() {
            supervisor.interrupt_survivors();
            supervisor.wait_for_all(LINGER)
        } else {
            // Before the signal, on which a program may clean up and leave nothing to see.
            let finding =
                findings::timeout(self.args.timeout.unwrap_or_default(), &self.output.read().reports);
            let survivors = supervisor.end_all(self.args.kill_after);
            extra.push(findings::with_unkillable(finding, &survivors));
            survivors
        };

        self.output.remove_torn_exports().iter().for_each(|line| progress.say(line));
        let Folder { mut reports, problems } = self.output.read();
        let exit_status = status.map_or(Verdict::Fail.exit_status(), as_shell_gives_it);
        let failure =
            status.filter(|&status| !status.success() && !self.was_stopped_by_guard(status, &reports));
        extra.extend(failure.map(findings::command_failed));
        let is_empty = reports.is_empty() && problems.is_empty();
        let not_loaded = || is_empty.then(|| findings::not_loaded(self.rocm, !survivors.is_empty()));
        extra.extend(self.output.sign_of_loss().or_else(not_loaded));
        extra.extend(problems);
        if status.is_some() {
            reports
                .iter_mut()
                .filter(|it| survivors.contains(&it.process.pid))
                .for_each(findings::note_left_running);
        }
        let baselines = job::take_baselines(&mut reports);
        let summary = self.judge(reports, extra);
        let (verdict, rules) = (summary.verdict, summary.broken_rules());
        let row = Attempt { number, verdict, exit_status, seconds, rules, folder: None };
        Ok(Judged { summary, row, own_failure: failure.map(as_shell_gives_it), baselines })
    }

    fn start(&self, supervisor: &mut Supervisor, progress: &Progress) -> Result<(), Failure> {
        let program = self.args.program();
        let mut command = Command::new(program);
        command.args(&self.args.command[1..]).envs(self.variables.iter().cloned());
        progress.route_output(&mut command);
        supervisor.start(command, self.args.core_files).map_err(|error| {
            let status = if error.kind() == ErrorKind::NotFound { 127 } else { 126 };
            Failure::new(format!("cannot start {}: {error}", program.display())).status(status)
        })
    }

    /// The hang or the fault is then the finding, and the status only its echo. So is a death by `hang_signal`,
    /// in a process that has no handler for it.
    fn was_stopped_by_guard(&self, status: ExitStatus, reports: &[Report]) -> bool {
        let echoes = [Some(Verdict::Fail.exit_status()), self.rules.settings.hang_signal.map(shell_status)];
        echoes.contains(&Some(as_shell_gives_it(status)))
            && reports.iter().any(|it| it.ending == Ending::Stopped)
    }

    fn judge(&self, reports: Vec<Report>, extra: Vec<Finding>) -> Summary {
        let mut summary = job::merge(reports, extra);
        if self.is_task {
            summary.leave_out_other_ranks();
        }
        summary.adjust(self.rules);
        summary
    }
}

fn as_shell_gives_it(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| shell_status(status.signal().unwrap_or(0)))
}
