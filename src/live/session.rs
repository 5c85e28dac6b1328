//! The checker and its outputs, as one thing that survives a panic of either.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use super::output::Output;
use super::plan::Plan;
use super::queue::Queue;
use super::{call_site, ffi};
use crate::check::Checker;
use crate::event::{Coverage, Event, Source};
use crate::report::{Ending, FORMAT, Finding, Report, Severity, Verdict};
use crate::rules;

/// With the checker thread's longest nap, this keeps a stored report well under a second old.
const REFRESH_INTERVAL: Duration = Duration::from_millis(400);
/// An exiting process may crash at any moment.
const REFRESH_INTERVAL_AT_EXIT: Duration = Duration::from_millis(50);
const SHORTEST_REFRESH_INTERVAL: Duration = Duration::from_millis(2);
const MAX_REMEMBERED: usize = 1024;

pub struct Session {
    /// None after a panic, which leaves its state unknown.
    checker: Option<Checker>,
    output: Output,
    /// The findings that were printed. They are all that is known after a panic.
    told: Vec<Finding>,
    news: Vec<Finding>,
    /// What a report made now would say of how far the process has got.
    ending: Ending,
    is_over: bool,
    has_new_events: bool,
    has_new_findings: bool,
    stored_at: Instant,
    first_dispatch_at: Option<Instant>,
}

impl Session {
    pub fn new(plan: &Plan, source: Source, coverage: Coverage, queue: &'static Queue) -> Self {
        let mut checker = Checker::new(plan.layers[0], source, coverage);
        plan.layers[1..].iter().for_each(|rules| checker.add_rules(rules));
        checker.set_symbolizer(Box::new(|site| queue.while_busy(|| call_site::symbolize(site))));
        Self {
            checker: Some(checker),
            output: Output::new(&plan.settings, source),
            told: Vec::new(),
            news: Vec::new(),
            ending: Ending::Running,
            is_over: false,
            has_new_events: false,
            has_new_findings: false,
            stored_at: Instant::now(),
            first_dispatch_at: None,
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
        self.tell(failure(ffi::panic_text(&*panic)).detail("nothing was checked from then on"));
        None
    }

    pub fn feed(&mut self, event: &Event) {
        if !self.is_over {
            self.has_new_events = true;
            self.attempt(|checker, output| feed(checker, output, event));
        }
    }

    /// Says how many events there were.
    pub fn drain(&mut self, queue: &Queue) -> usize {
        if self.is_over {
            return 0;
        }
        let fed = self.attempt(|checker, output| queue.drain(|event| feed(checker, output, event)));
        let count = fed.unwrap_or_else(|| queue.drain(|_| {}));
        self.has_new_events |= count > 0;
        count
    }

    /// Prints what was found since the last call, and returns it.
    pub fn tell_news(&mut self) -> Vec<Finding> {
        for finding in self.with_checker(Checker::take_news).unwrap_or_default() {
            self.tell(finding);
        }
        call_site::forget_symbols();
        std::mem::take(&mut self.news)
    }

    fn tell(&mut self, finding: Finding) {
        self.output.print_finding(&finding);
        if self.told.len() < MAX_REMEMBERED || finding.rule == rules::GUARD_FAILED {
            self.told.push(finding.clone());
        }
        self.news.push(finding);
        self.has_new_findings = true;
    }

    pub fn is_over(&self) -> bool {
        self.is_over
    }

    /// From now on a stored report has a verdict, in case the runtime crashes in its shutdown.
    pub fn begin_exit(&mut self) {
        self.ending = Ending::Exited;
    }

    /// Stores the report if it is out of date, and was not stored a moment ago. Returns how soon to ask again.
    pub fn refresh(&mut self, plan: &Plan) -> Duration {
        let (is_exiting, is_supervised) = (self.ending == Ending::Exited, plan.settings.supervised);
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
            self.store(plan);
        }
        interval
    }

    /// Stores the report as it stands.
    pub fn store(&mut self, plan: &Plan) {
        if plan.settings.output.is_some() && !self.is_over {
            let report = self.report(self.ending, plan);
            self.output.store(&report, &plan.settings);
        }
        (self.has_new_events, self.has_new_findings, self.stored_at) = (false, false, Instant::now());
    }

    fn report(&mut self, ending: Ending, plan: &Plan) -> Report {
        let mut report = self.with_checker(|checker| checker.report(ending)).unwrap_or_else(|| {
            let (findings, verdict) = (self.told.clone(), Verdict::of(&self.told));
            Report { format: FORMAT, verdict, findings, ending, did_work: true, ..Report::default() }
        });
        self.output.sign(&mut report, &plan.settings);
        report
    }

    /// Has the last word, and returns the report with the status that should replace an exit status of 0.
    pub fn finish(&mut self, ending: Ending, plan: &Plan) -> (Report, i32) {
        let settings = &plan.settings;
        self.tell_news();
        self.is_over = true;
        let report = self.report(ending, plan);
        self.output.store(&report, settings);

        // What was found along the way counts even in a process that launched nothing.
        let has_findings = self.told.iter().any(|finding| finding.severity > Severity::Warning);
        let is_judged =
            !settings.supervised && (report.did_work || has_findings || settings.require_gpu_work);
        if is_judged || (!settings.supervised && (plan.asks_for_launches() || !report.call_tree.is_empty())) {
            let was_told = |new: &Finding| {
                self.told.iter().any(|old| (old.rule, &old.message) == (new.rule, &new.message))
            };
            report
                .findings
                .iter()
                .filter(|finding| !was_told(finding))
                .for_each(|finding| self.output.print_finding(finding));
            self.output.print_verdict(&report);
        }
        // A run that was cut short would record too little.
        if is_judged && report.did_work && ending != Ending::Stopped {
            self.output.record_baseline(&report, settings);
        }
        self.attempt(|_, output| output.finish_exports(&report));
        let status = if is_judged { report.verdict.exit_status() } else { 0 };
        (report, status)
    }
}

#[inline]
fn feed(checker: &mut Checker, output: &mut Output, event: &Event) {
    checker.feed(event);
    output.export(event);
}

pub fn failure(message: String) -> Finding {
    Finding::new(rules::GUARD_FAILED, message)
        .help("this is a fault of the guard's, not the program's: please report it")
}
