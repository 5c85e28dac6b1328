//! Runs the command once, and judges what it left.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal::SIGTERM;
use parking_lot::Mutex;
use rocprof_guard::config::{Rules, variable_name};
use rocprof_guard::job::{self, Attempt, Folder, Printed, Summary};
use rocprof_guard::report::channel::{Address, Message, Ticket};
use rocprof_guard::report::text::{self, Style};
use rocprof_guard::report::{Baseline, Ending, Finding, Report, Verdict};

use super::args::Args;
use super::listener::Listener;
use super::progress::Progress;
use super::reports::Reports;
use super::supervisor::Supervisor;
use super::{findings, jitter};
use crate::failure::{Context, Failure};
use crate::output::Output;
use crate::signals::shell_status;

/// How long the command's helpers get to follow it out, and so to write their reports.
const LINGER: Duration = Duration::from_secs(2);
/// The guard in a process can take 5 s to report on SIGTERM.
const LINGER_AFTER_SIGTERM: Duration = Duration::from_secs(6);

/// What all attempts share.
pub struct Job<'a> {
    pub args: &'a Args,
    pub rules: &'a Rules,
    pub variables: Vec<(String, OsString)>,
    pub output: &'a Output,
    /// Whether other copies of `run` have the other ranks.
    pub is_task: bool,
    /// The first attempt's, under `jitter`.
    pub first_seed: Option<u64>,
    /// The `run`s that this one is inside, innermost first.
    pub enclosing: Vec<Address>,
    pub printed: Mutex<Printed>,
}

pub struct Judged {
    pub summary: Summary,
    pub row: Attempt,
    /// The command's status if it failed by itself, not because the guard or the timeout ended it.
    pub own_failure: Option<i32>,
    pub baselines: Vec<Baseline>,
}

/// How the command and its descendants ended.
struct Ended {
    /// None after a timeout.
    status: Option<ExitStatus>,
    seconds: f64,
    survivors: Vec<u32>,
}

impl Job<'_> {
    pub fn attempt(
        &self,
        number: u64,
        supervisor: &mut Supervisor,
        progress: &Progress,
    ) -> Result<Judged, Failure> {
        const WHAT: &str = "cannot listen for the job's reports";
        let mut listener = Listener::open().context(WHAT)?;
        let mut received = Reports::new(&listener.address.job, self.output);
        let start = Instant::now();
        let command = self.start(number, &listener.address, supervisor, progress)?;
        let mut listen = |received: &mut Reports, wait: &mut dyn FnMut()| {
            let receive = |message: Message| {
                self.print_new_findings(&message, number, command, progress);
                received.add(message.report.into_owned());
            };
            listener.listen_during(receive, wait).context(WHAT)
        };

        let mut ended = Ended { status: None, seconds: 0.0, survivors: Vec::new() };
        listen(&mut received, &mut || {
            ended.status = supervisor.wait(self.args.timeout.map(|limit| start + limit));
            ended.seconds = start.elapsed().as_secs_f64();
            if ended.status.is_some() {
                supervisor.interrupt_survivors();
                let is_terminated = supervisor.interrupt.is_some_and(|it| it.signal == SIGTERM);
                ended.survivors =
                    supervisor.wait_for_all(if is_terminated { LINGER_AFTER_SIGTERM } else { LINGER });
            }
        })?;
        let mut extra = Vec::new();
        if ended.status.is_none() {
            // Before the signal, on which a program may clean up and leave nothing to see.
            let finding =
                findings::timeout(self.args.timeout.unwrap_or_default(), &received.gather().folder.reports);
            listen(&mut received, &mut || ended.survivors = supervisor.end_all(self.args.kill_after))?;
            let finding = findings::with_stacks(finding, &received.gather().folder.reports);
            extra.push(findings::with_unkillable(finding, &ended.survivors));
        }
        extra.extend(listener.close().into_iter().chain(received.lost()));

        received.store();
        self.output.remove_torn_exports().iter().for_each(|line| progress.say(line));
        let gathered = received.gather();
        gathered.warn_of_foreign(self.output.path());
        Ok(self.judge(number, &ended, gathered.folder, extra))
    }

    fn seed(&self, attempt: u64) -> Option<u64> {
        self.first_seed.map(|first| first.wrapping_add(attempt - 1))
    }

    /// It is only printed, and is in no report: arguments can hold secrets.
    pub fn say_how_to_repeat(&self, attempt: &Attempt, progress: &Progress) {
        if let Some(seed) = self.seed(attempt.number).filter(|_| attempt.verdict != Verdict::Pass) {
            let command = jitter::repeating(seed, &self.args.command);
            progress.say(&format!("{} to repeat these delays: {}", text::PREFIX, text::printable(&command)));
        }
    }

    /// `run` prints for the processes: their own stderr may be captured, and ranks repeat each other.
    fn print_new_findings(&self, message: &Message, attempt: u64, command: u32, progress: &Progress) {
        let (mut printed, process) = (self.printed.lock(), &message.report.process);
        if message.is_printed {
            message.report.findings.iter().for_each(|finding| _ = printed.add(attempt, finding));
        }
        for finding in message.to_print.iter().filter(|finding| printed.add(attempt, finding)) {
            let mut finding = finding.clone();
            finding.place.source =
                (process.pid != command || process.rank.is_some()).then(|| job::label(process));
            let text =
                if message.report.ending == Ending::Running { text::finding_so_far } else { text::finding };
            progress.say(&text(&finding, Style::for_stderr()));
        }
    }

    fn judge(&self, number: u64, ended: &Ended, folder: Folder, mut extra: Vec<Finding>) -> Judged {
        let (&Ended { status, seconds, ref survivors }, Folder { mut reports, problems }) = (ended, folder);
        extra.extend(problems.into_iter().chain(findings::library_removed(&self.variables)));
        if reports.is_empty() && (extra.is_empty() || status.is_none()) {
            let rocm = self.args.rocm().unwrap_or_default();
            extra.push(findings::not_loaded(rocm.as_ref(), !survivors.is_empty()));
        }
        if status.is_some() {
            let mut unguarded = survivors.clone();
            for report in reports.iter_mut().filter(|it| survivors.contains(&it.process.pid)) {
                unguarded.retain(|&pid| pid != report.process.pid);
                findings::note_left_running(report);
            }
            extra.extend(findings::left_running(&unguarded));
        }
        let failure =
            status.filter(|&status| !status.success() && !self.was_stopped_by_guard(status, &reports));
        let baselines = job::take_baselines(&mut reports);
        let mut summary = job::merge(reports, extra);
        if self.is_task {
            summary.leave_out_other_ranks();
        }
        summary.adjust(self.rules);
        // The status of a nested `run` only repeats its verdict.
        let failure = failure.filter(|&status| exit_status(status) != summary.verdict.exit_status());
        if let Some(status) = failure {
            let mut finding = findings::command_failed(status);
            finding.details.extend(
                self.seed(number).map(|seed| format!("its streams were delayed as by --jitter-seed {seed}")),
            );
            summary.add(finding);
        }
        let (verdict, rules) = (summary.verdict, summary.broken_rules());
        let row = Attempt {
            number,
            verdict,
            exit_status: status.map_or(Verdict::Fail.exit_status(), exit_status),
            seconds,
            rules,
            folder: None,
        };
        Judged { summary, row, own_failure: failure.map(exit_status), baselines }
    }

    /// Returns the command's pid.
    fn start(
        &self,
        attempt: u64,
        address: &Address,
        supervisor: &mut Supervisor,
        progress: &Progress,
    ) -> Result<u32, Failure> {
        let program = self.args.program();
        let ticket = Ticket {
            address: address.clone(),
            enclosing: self.enclosing.clone(),
            folder: self.output.path().into(),
        };
        let mut command = Command::new(program);
        command.args(&self.args.command[1..]).envs(self.variables.iter().cloned());
        command.env(Ticket::VARIABLE, ticket.to_string());
        command.envs(self.seed(attempt).map(|seed| (variable_name("jitter_seed"), seed.to_string())));
        progress.route_output(&mut command);
        supervisor.start(command, self.args.core_files).map_err(|error| {
            let status = if error.kind() == ErrorKind::NotFound { 127 } else { 126 };
            Failure::new(format!("cannot start {}: {error}", program.display())).status(status)
        })
    }

    /// The status then only repeats the hang or the fault. So does a death by `hang_signal`, in a process that has
    /// no handler for it.
    fn was_stopped_by_guard(&self, status: ExitStatus, reports: &[Report]) -> bool {
        let statuses = [Some(Verdict::Fail.exit_status()), self.rules.settings.hang_signal.map(shell_status)];
        statuses.contains(&Some(exit_status(status))) && reports.iter().any(|it| it.ending == Ending::Stopped)
    }
}

/// As a shell gives it.
fn exit_status(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| shell_status(status.signal().unwrap_or(0)))
}
