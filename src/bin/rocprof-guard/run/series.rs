//! Runs the command again and again: until it passes, or to measure how often it fails.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use rocprof_guard::job::{self, Attempt, FailureRate, Summary};
use rocprof_guard::report::text::{PREFIX, Style};
use rocprof_guard::report::{Baseline, FORMAT, Severity, Verdict};
use rocprof_guard::rules;

use super::args::Limit;
use super::attempt::{Job, Judged};
use super::findings;
use super::progress::Progress;
use super::supervisor::Supervisor;
use crate::failure::{Context, Failure};
use crate::signals::shell_status;

/// A command that fails at once would fill the disk in an hour. Past this many, a stress run keeps and prints
/// only a failure that breaks a new rule.
const FAILURES_KEPT: u64 = 100;

pub struct Conclusion {
    pub summary: Summary,
    /// The exit status, if it is not the verdict's.
    pub status: Option<i32>,
    pub baseline: Baseline,
}

/// The verdict is that of the last attempt.
pub fn until_it_passes(job: &Job, supervisor: &mut Supervisor) -> Result<Conclusion, Failure> {
    let progress = Progress::default();
    let mut attempts = Vec::new();
    let mut last = job.attempt(1, supervisor, &progress)?;
    job.say_how_to_repeat(&last.row, &progress);
    for retry in 1..=job.args.retries {
        if last.summary.verdict == Verdict::Pass || supervisor.interrupt.is_some() {
            break;
        }
        let delay = job.args.retry_delay.saturating_mul(retry);
        let mut printed = job.printed.lock();
        progress.say(&last.summary.text_after(&printed, Style::for_stderr()));
        last.summary.findings.iter().for_each(|finding| _ = printed.add(last.row.number, finding));
        drop(printed);
        progress.say(&format!(
            "{PREFIX} {}; retry {retry} of {} in {delay:?}",
            last.row.line(),
            job.args.retries
        ));
        if !prepare_next_attempt(job, supervisor, delay) {
            break;
        }
        attempts.push(Attempt { folder: archive(job, &last, &progress)?, ..last.row });
        last = job.attempt(u64::from(retry) + 1, supervisor, &progress)?;
        job.say_how_to_repeat(&last.row, &progress);
    }
    let Judged { mut summary, row, own_failure, baselines } = last;
    attempts.push(row);
    summary.flaky = summary.verdict == Verdict::Pass && attempts.len() > 1;
    if summary.flaky {
        summary.add(findings::flaky(&attempts));
        summary.adjust(job.rules);
    }
    summary.attempts = attempts;
    Ok(Conclusion { summary, status: own_failure, baseline: job::merge_baselines(baselines) })
}

/// The verdict is the worst of all attempts.
pub fn stress(job: &Job, supervisor: &mut Supervisor, limit: Limit) -> Result<Conclusion, Failure> {
    let progress = if job.args.no_progress { Progress::default() } else { Progress::show(limit) };
    let start = Instant::now();
    let mut tally = Tally::default();
    for number in 1.. {
        let mut judged = job.attempt(number, supervisor, &progress)?;
        if supervisor.interrupt.is_some() && only_shows_the_interrupt(&judged) {
            break;
        }
        let has_failed = judged.summary.verdict != Verdict::Pass;
        let is_notable = has_failed && (tally.failed < FAILURES_KEPT || tally.breaks_new_rule(&judged.row));
        if is_notable {
            progress.say(&format!("{PREFIX} {}", judged.row.line()));
            job.say_how_to_repeat(&judged.row, &progress);
        }
        let is_last = limit.attempts == Some(number)
            || limit.time.is_some_and(|time| start.elapsed() >= time)
            || has_failed && job.args.fail_fast
            || !prepare_next_attempt(job, supervisor, Duration::ZERO);
        if !is_last {
            let keep = is_notable || !job.rules.settings.export.is_empty();
            judged.row.folder = if keep { archive(job, &judged, &progress)? } else { discard(job)? };
        }
        tally.add(judged);
        progress.update(number, tally.failed);
        if is_last {
            break;
        }
    }
    Ok(tally.conclude(supervisor.interrupt.map(|received| received.signal as i32)))
}

/// Ends what the last attempt left running, whose reports would land among the next one's, and waits. False if
/// the job is interrupted.
fn prepare_next_attempt(job: &Job, supervisor: &mut Supervisor, delay: Duration) -> bool {
    supervisor.end_all(job.args.kill_after);
    supervisor.pause(delay);
    supervisor.interrupt.is_none()
}

/// Clears the output folder for the next attempt, and returns where this one was kept.
fn archive(job: &Job, judged: &Judged, progress: &Progress) -> Result<Option<String>, Failure> {
    job.output.archive(judged.row.number, &judged.summary).or_else(|error| {
        progress.say(&format!("{PREFIX} cannot keep attempt {}: {error}", judged.row.number));
        discard(job)
    })
}

fn discard(job: &Job) -> Result<Option<String>, Failure> {
    let cleared = job.output.discard().context("cannot clear the output folder for the next attempt");
    cleared.map(|()| None).map_err(|failure| failure.status(Verdict::Inconclusive.exit_status()))
}

/// An attempt that the user cut short says nothing about failure rates, unless it had already gone wrong.
fn only_shows_the_interrupt(judged: &Judged) -> bool {
    let mut errors = judged.summary.findings.iter().filter(|finding| finding.severity == Severity::Error);
    judged.summary.verdict != Verdict::Pass && errors.all(|finding| finding.rule == rules::COMMAND_FAILED)
}

/// The sum of a stress run's attempts. It keeps each rule's findings from the first attempt that had any.
#[derive(Default)]
struct Tally {
    summary: Summary,
    failed: u64,
    own_failure: Option<i32>,
    baseline: Baseline,
}

impl Tally {
    fn breaks_new_rule(&self, attempt: &Attempt) -> bool {
        let known = self.summary.broken_rules();
        attempt.rules.iter().any(|rule| !known.contains(rule))
    }

    fn add(&mut self, Judged { summary, row, own_failure, baselines }: Judged) {
        self.summary.add_totals(&summary);
        let known: HashSet<_> = self.summary.findings.iter().map(|it| (it.rule, it.severity)).collect();
        for mut finding in summary.findings.into_iter().filter(|it| !known.contains(&(it.rule, it.severity)))
        {
            let within = finding.place.source.map(|source| format!(", {source}")).unwrap_or_default();
            finding.place.source = Some(format!("attempt {}{within}", row.number));
            self.summary.findings.push(finding);
        }
        if self.failed == 0 {
            (self.summary.processes, self.summary.idle_processes) =
                (summary.processes, summary.idle_processes);
        }
        self.failed += u64::from(row.verdict != Verdict::Pass);
        self.own_failure = self.own_failure.or(own_failure);
        self.baseline =
            job::merge_baselines(baselines.into_iter().chain([std::mem::take(&mut self.baseline)]));
        self.summary.attempts.push(row);
    }

    fn conclude(self, interrupt: Option<i32>) -> Conclusion {
        let mut summary = Summary { format: FORMAT, ..self.summary };
        summary.failure_rates = failure_rates(&summary.attempts);
        summary
            .findings
            .extend(interrupt.map(|signal| findings::interrupted(signal, summary.attempts.len())));
        summary.judge();
        Conclusion {
            summary,
            status: interrupt.map(shell_status).or(self.own_failure),
            baseline: self.baseline,
        }
    }
}

fn failure_rates(attempts: &[Attempt]) -> Vec<FailureRate> {
    let mut rates = BTreeMap::new();
    for attempt in attempts {
        for &rule in &attempt.rules {
            let first = FailureRate { rule, attempts: 0, rate: 0.0, first_attempt: attempt.number };
            let row = rates.entry(rule).or_insert(first);
            row.attempts += 1;
            row.rate = row.attempts as f64 / attempts.len() as f64;
        }
    }
    let mut rates: Vec<FailureRate> = rates.into_values().collect();
    rates.sort_by_key(|row| Reverse(row.attempts));
    rates
}
