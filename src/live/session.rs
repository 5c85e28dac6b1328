//! The checker and its outputs, as one thing that survives a panic of either.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;
use std::time::{Duration, Instant};

use super::output::Output;
use super::queue::Queue;
use super::setup::Setup;
use super::{Guard, exit, ffi, sigterm, symbols, worker};
use crate::check::Checker;
use crate::event::{Coverage, Event, Nanos, Source};
use crate::report::{Ending, FORMAT, Finding, Report, Severity, Verdict};
use crate::rules;

/// With the checker thread's longest nap, this keeps a stored report well under a second old.
const REFRESH_INTERVAL: Duration = Duration::from_millis(400);
/// An exiting process may crash at any moment.
const REFRESH_INTERVAL_AT_EXIT: Duration = Duration::from_millis(50);
const SHORTEST_REFRESH_INTERVAL: Duration = Duration::from_millis(2);
/// How long the last lines wait for a reader of stderr, at an orderly end and at any other.
const STDERR_PATIENCE: Duration = Duration::from_secs(30);
const STDERR_PATIENCE_IN_HASTE: Duration = Duration::from_millis(500);
/// How long a process that the guard ends may take after its last report. It covers the wait after `hang_signal`.
const STOP_LIMIT: Duration = Duration::from_secs(3);
const MAX_REMEMBERED: usize = 1024;

pub struct Session {
    /// None after a panic, which leaves its state unknown.
    checker: Option<Checker>,
    output: Output,
    /// The findings that were printed. They are all that is known after a panic.
    told: Vec<Finding>,
    /// Found, and not yet printed.
    news: Vec<Finding>,
    /// What a report made now would say of how far the process has got.
    ending: Ending,
    is_over: bool,
    /// The verdict came before the end of some work was seen, and HIP's destructors may yet wait for that work.
    may_hang_later: bool,
    has_new_events: bool,
    has_new_findings: bool,
    stored_at: Instant,
    first_dispatch_at: Option<Instant>,
    last_kernel_end: Nanos,
    /// What shows that SIGTERM came before the work was done.
    cut_short: Option<String>,
    /// A thread has been blocked for long, so stored reports say where.
    is_blocked: bool,
}

impl Session {
    pub fn new(setup: &Setup, source: Source, coverage: Coverage, queue: &'static Queue) -> Self {
        let mut checker = Checker::new(setup.layers[0], source, coverage);
        setup.layers[1..].iter().for_each(|rules| checker.add_rules(rules));
        checker.set_symbolizer(symbols::symbolizer(queue));
        checker.set_prober(Box::new(|address| queue.while_busy(|| super::address_space::probe(address))));
        let output = Output::new(&setup.settings, source);
        if output.is_under_run() {
            sigterm::install();
        }
        Self {
            checker: Some(checker),
            output,
            told: Vec::new(),
            news: Vec::new(),
            ending: Ending::Running,
            is_over: false,
            may_hang_later: false,
            has_new_events: false,
            has_new_findings: false,
            stored_at: Instant::now(),
            first_dispatch_at: None,
            last_kernel_end: 0,
            cut_short: None,
            is_blocked: false,
        }
    }

    /// Gives None if `work` panics, or the checker did earlier.
    pub fn with_checker<R>(&mut self, work: impl FnOnce(&mut Checker) -> R) -> Option<R> {
        self.attempt(|checker, _| work(checker))
    }

    fn attempt<R>(&mut self, work: impl FnOnce(&mut Checker, &mut Output) -> R) -> Option<R> {
        let (checker, output) = (self.checker.as_mut()?, &mut self.output);
        let panic = match catch_unwind(AssertUnwindSafe(|| work(checker, output))) {
            Ok(result) => return Some(result),
            Err(panic) => panic,
        };
        self.checker = None;
        self.output.abandon_exports();
        self.news.push(failure(ffi::panic_text(&*panic)).detail("nothing was checked from then on"));
        None
    }

    pub fn feed(&mut self, event: &Event) {
        if !self.is_over {
            self.has_new_events = true;
            let mut last_end = self.last_kernel_end;
            self.attempt(|checker, output| feed(checker, output, &mut last_end, event));
            self.last_kernel_end = last_end;
        }
    }

    /// Says how many events there were.
    pub fn drain(&mut self, queue: &Queue) -> usize {
        if self.is_over {
            return 0;
        }
        let mut last_end = self.last_kernel_end;
        let fed =
            self.attempt(|checker, output| queue.drain(|event| feed(checker, output, &mut last_end, event)));
        self.last_kernel_end = last_end;
        let count = fed.unwrap_or_else(|| queue.drain(|_| {}));
        self.has_new_events |= count > 0;
        count
    }

    /// Prints what was found since the last call, and returns it.
    pub fn tell_news(&mut self, setup: &Setup) -> Vec<Finding> {
        let found = self.with_checker(Checker::take_news).unwrap_or_default();
        symbols::forget_symbols();
        self.news.extend(found);
        let news = std::mem::take(&mut self.news);
        if news.is_empty() {
            return news;
        }
        for finding in &news {
            if self.told.len() < MAX_REMEMBERED || finding.rule == rules::GUARD_FAILED {
                self.told.push(finding.clone());
            }
        }
        if self.output.is_under_run() {
            // They go with a report, so that a finding that was printed counts even if the process is killed next.
            self.store_with(&news, setup);
        } else {
            news.iter().for_each(|finding| self.output.print_finding_so_far(finding));
            self.has_new_findings = true;
        }
        news
    }

    /// Whether a kernel ended after that time, or has yet to.
    pub fn had_kernels_after(&mut self, time: Nanos) -> bool {
        let totals = self.with_checker(|checker| checker.totals()).unwrap_or_default();
        self.last_kernel_end > time || totals.enqueued > totals.completed
    }

    /// Whether the watchdog still runs.
    pub fn is_watched(&self) -> bool {
        !self.is_over || self.may_hang_later
    }

    pub fn observe(&mut self, guard: &Guard) {
        if self.is_watched() {
            self.with_checker(|checker| {
                checker.observe(guard.slots.open_calls().collect(), guard.tasks.look())
            });
        }
    }

    pub fn set_blocked(&mut self, is_blocked: bool) {
        self.has_new_events |= std::mem::replace(&mut self.is_blocked, is_blocked) != is_blocked;
    }

    pub fn note_cut_short(&mut self, evidence: String) {
        self.cut_short = Some(evidence);
    }

    pub fn is_over(&self) -> bool {
        self.is_over
    }

    /// From now on a stored report has a verdict, in case the runtime crashes in its shutdown.
    pub fn begin_exit(&mut self) {
        self.ending = Ending::Exited;
    }

    /// Stores the report if it is out of date, and was not stored a moment ago. Returns how soon to ask again.
    pub fn refresh(&mut self, setup: &Setup) -> Duration {
        self.output.flush_stderr(Duration::ZERO);
        let (is_exiting, is_supervised) = (self.ending == Ending::Exited, setup.settings.supervised);
        if self.first_dispatch_at.is_none()
            && self.with_checker(|checker| checker.totals().enqueued) > Some(0)
        {
            self.first_dispatch_at = Some(Instant::now());
        }
        // A program that is killed soon after its first launch should not seem to have made none.
        let age = self.first_dispatch_at.filter(|_| is_supervised).map_or(Duration::MAX, |at| at.elapsed());
        let longest = if is_exiting { REFRESH_INTERVAL_AT_EXIT } else { REFRESH_INTERVAL };
        let interval = (age / 2).clamp(SHORTEST_REFRESH_INTERVAL, longest);
        let is_stale = self.has_new_findings || (self.has_new_events && (is_supervised || is_exiting));
        if is_stale && self.stored_at.elapsed() >= interval {
            self.store(setup);
        }
        interval
    }

    /// Stores the report as it stands.
    pub fn store(&mut self, setup: &Setup) {
        self.store_with(&[], setup);
    }

    fn store_with(&mut self, to_print: &[Finding], setup: &Setup) {
        if self.output.is_kept(&setup.settings) && !self.is_over {
            let report = self.report(self.ending, setup);
            self.output.store(&report, to_print, &setup.settings);
        }
        (self.has_new_events, self.has_new_findings, self.stored_at) = (false, false, Instant::now());
    }

    fn report(&mut self, ending: Ending, setup: &Setup) -> Report {
        let mut report = self.with_checker(|checker| checker.report(ending)).unwrap_or_else(|| {
            let findings = [&self.told[..], &self.news].concat();
            let verdict = Verdict::of(&findings);
            Report { format: FORMAT, verdict, findings, ending, did_work: true, ..Report::default() }
        });
        if let Some(evidence) = &self.cut_short
            && let Some(finding) = report.findings.iter_mut().find(|it| it.rule == rules::INCOMPLETE)
        {
            finding.message = "the process was ended by SIGTERM with work in flight".to_owned();
            finding.details.push(evidence.clone());
        }
        // Looking up symbols is too slow for every stored report.
        if ending == Ending::Running
            && (self.cut_short.is_some() || self.is_blocked)
            && let Some(finding) = report.findings.iter_mut().find(|it| it.rule == rules::INCOMPLETE)
        {
            self.with_checker(|checker| checker.locate(finding));
        }
        self.output.sign(&mut report, &setup.settings);
        report
    }

    /// Has the last word, and returns the report with the status that should replace an exit status of 0.
    pub fn finish(&mut self, ending: Ending, setup: &Setup) -> (Report, i32) {
        let settings = &setup.settings;
        self.tell_news(setup);
        self.is_over = true;
        self.may_hang_later = ending == Ending::Finalized
            && self.with_checker(|checker| checker.has_unseen_work()) == Some(true);
        let report = self.report(ending, setup);
        if let Some(sent) = self.output.store(&report, &[], settings) {
            sent.wait_until_stored();
        }

        // What was found along the way counts even in a process that launched nothing.
        let has_findings = self.told.iter().any(|finding| finding.severity > Severity::Warning);
        let is_judged =
            !settings.supervised && (report.did_work || has_findings || settings.require_gpu_work);
        // An error that `run` may never hear of is left to the exit status.
        let fails_alone = self.output.is_cut_off() && report.findings.iter().any(fails_any_job);
        if is_judged
            || fails_alone
            || (!settings.supervised && (setup.asks_for_launches() || !report.call_tree.is_empty()))
        {
            let was_told = |new: &Finding| {
                self.told.iter().any(|old| (old.rule, &old.message) == (new.rule, &new.message))
            };
            report
                .findings
                .iter()
                .filter(|finding| !was_told(finding))
                .for_each(|finding| self.output.print_finding(finding));
            self.output.print_verdict(&report, settings);
        }
        // A run that was cut short would record too little.
        if is_judged && report.did_work && !matches!(ending, Ending::Stopped | Ending::Running) {
            self.output.record_baseline(&report, settings);
        }
        self.attempt(|_, output| output.finish_exports(&report));
        let is_orderly = matches!(ending, Ending::Finalized | Ending::Detached);
        self.output.flush_stderr(if is_orderly { STDERR_PATIENCE } else { STDERR_PATIENCE_IN_HASTE });
        if ending == Ending::Stopped && worker::is_this_thread() {
            end_after(STOP_LIMIT, report.verdict.max(Verdict::Inconclusive).exit_status());
        }
        let status = if is_judged || fails_alone { report.verdict.exit_status() } else { 0 };
        (report, status)
    }
}

#[inline]
fn feed(checker: &mut Checker, output: &mut Output, last_kernel_end: &mut Nanos, event: &Event) {
    if let Event::Completed { span, .. } = event {
        *last_kernel_end = span.end.max(*last_kernel_end);
    }
    checker.feed(event);
    output.export(event);
}

/// Another process may have run the region that this one's baseline misses.
fn fails_any_job(finding: &Finding) -> bool {
    finding.severity == Severity::Error
        && (finding.rule != rules::CONTRACT_BASELINE || finding.place.entry.is_some())
}

/// The program's buffered output is flushed before its end, and that blocks on a full pipe.
fn end_after(limit: Duration, status: i32) {
    let _ = thread::Builder::new().spawn(move || {
        thread::sleep(limit);
        exit::end(status)
    });
}

pub fn failure(message: String) -> Finding {
    Finding::new(rules::GUARD_FAILED, message)
        .help("this is a fault of the guard's, not the program's: please report it")
}
