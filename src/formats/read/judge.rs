//! Gives a run's verdict, and claims no more than its files can show.
//!
//! Files keep neither the pointers of a copy nor the names of threads, and may not show whether a launch came before
//! the end of a range. So contracts are judged twice: on what the files say, and on what may have happened instead.
//! Where the two disagree, the contract is not examined.

use rustc_hash::FxHashSet;

use super::effects::EffectBounds;
use super::error::Result;
use super::evidence::{baseline_unexamined, fit, qualify, uncounted};
use super::facts::Facts;
use super::limits;
use super::trace::Trace;
use crate::check::Checker;
use crate::config::Rules;
use crate::event::{Coverage, Event, Evidence, Name, Nanos, Source, ThreadId};
use crate::formats::export::notes::Restorer;
use crate::report::{Baseline, Ending, Finding, Place, Report, RuleId, Verdict};
use crate::rules;

/// A checker. For one of the guard's own exports, it also gets the events that the notes restore.
struct RestoringChecker {
    checker: Checker,
    restorer: Option<Restorer>,
}

impl RestoringChecker {
    fn new(rules: &Rules, trace: &Trace, coverage: Coverage) -> Self {
        let restorer = trace.notes.clone().map(Restorer::new);
        let checker = match &restorer {
            Some(restorer) => Checker::new(rules, restorer.source(), restorer.coverage(coverage)),
            None => Checker::new(rules, Source::Files, coverage),
        };
        Self { checker, restorer }
    }

    #[inline]
    fn feed(&mut self, event: &Event) {
        match &mut self.restorer {
            Some(restorer) => restorer.feed(event, &mut |event| self.checker.feed(event)),
            None => self.checker.feed(event),
        }
    }

    fn finish(self) -> (Checker, Option<Restorer>) {
        let Self { mut checker, mut restorer } = self;
        if let Some(restorer) = &mut restorer {
            restorer.finish(&mut |event| checker.feed(event));
            let report = checker.report(restorer.ending());
            restorer.findings_beyond(&report).into_iter().for_each(|finding| checker.add(finding));
        }
        (checker, restorer)
    }
}

pub struct Judge<'a> {
    rules: &'a Rules,
    facts: &'a Facts,
    main_thread: ThreadId,
    certain: RestoringChecker,
    possible: Option<RestoringChecker>,
    /// The threads that `possible` takes for PyTorch's autograd threads.
    maybe_autograd: FxHashSet<ThreadId>,
    /// The events that `possible` gets only after the end of a range.
    held: Vec<Event>,
    is_holding: bool,
}

impl<'a> Judge<'a> {
    pub fn new(rules: &'a Rules, trace: &Trace, facts: &'a Facts) -> Self {
        let (fitted, unexamined) = fit(rules, facts, &trace.counters);
        let coverage = facts.coverage();
        let mut certain = RestoringChecker::new(&fitted, trace, coverage);
        unexamined.into_iter().for_each(|finding| certain.checker.add(finding));
        let is_judged = !fitted.contracts.is_empty() || fitted.settings.baseline.is_some();
        let has_doubts = is_judged
            && (coverage.contains(Evidence::Effects)
                || (coverage.contains(Evidence::Ranges) && (facts.has_threads || facts.has_late_dispatches)));
        let possible = has_doubts.then(|| RestoringChecker::new(&fitted, trace, coverage));
        let (main_thread, maybe_autograd) = (ThreadId(trace.process.pid), Default::default());
        Self {
            rules,
            facts,
            main_thread,
            certain,
            possible,
            maybe_autograd,
            held: Vec::new(),
            is_holding: false,
        }
    }

    #[inline]
    pub fn feed(&mut self, event: &Event) {
        self.certain.feed(event);
        match &mut self.possible {
            Some(_) if self.is_holding => self.held.push(event.clone()),
            Some(possible) => possible.feed(event),
            None => {}
        }
    }

    /// Feeds a launch at the very end of a range, which may have come after it.
    pub fn hold(&mut self, launch: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.is_holding = true;
        launch(self)?;
        self.is_holding = false;
        limits::check_waiting(self.held.len())
    }

    /// Call this after the end of a range.
    pub fn release(&mut self) {
        if let Some(possible) = &mut self.possible {
            self.held.drain(..).for_each(|event| possible.feed(&event));
        }
    }

    pub fn effects(&mut self, thread: ThreadId, call: &'static str, bounds: EffectBounds, at: Nanos) {
        let checkers = [(Some(&mut self.certain), bounds.certain), (self.possible.as_mut(), bounds.possible)];
        for (checker, effects) in checkers {
            if let Some(checker) = checker.filter(|_| !effects.is_empty()) {
                checker.feed(&Event::Effects { thread, call, effects, at });
            }
        }
    }

    /// Any thread but the main one may run PyTorch's backward pass for another.
    pub fn on_new_thread(&mut self, thread: ThreadId) {
        if let Some(possible) = self.possible.as_mut().filter(|_| thread != self.main_thread) {
            self.maybe_autograd.insert(thread);
            possible.feed(&Event::ThreadNamed { thread, name: Name::new("pt_autograd") });
        }
    }

    /// A thread that opens a judged region is no autograd thread.
    pub fn on_range(&mut self, thread: ThreadId, name: &str) {
        let mut regions =
            self.rules.contracts.iter().filter_map(|contract| contract.region.as_ref()).peekable();
        if let Some(possible) = self.possible.as_mut().filter(|_| self.maybe_autograd.contains(&thread))
            && (regions.peek().is_none() || regions.any(|region| region.matches(name)))
        {
            self.maybe_autograd.remove(&thread);
            possible.feed(&Event::ThreadNamed { thread, name: Name::new("worker") });
        }
    }

    pub fn finish(self) -> Report {
        let (mut checker, restorer) = self.certain.finish();
        let ending = restorer.as_ref().map_or(Ending::Finalized, Restorer::ending);
        // A short kernel can end before its first sample.
        let is_explained = self.facts.is_export || self.facts.has_gate_calls || self.facts.is_streamed;
        if self.facts.uncounted > 0 && !is_explained {
            checker.add(uncounted(self.facts.uncounted));
        }
        let possible = self.possible.map(|possible| ContractResults::of(&possible.finish().0, ending));
        let mut unproven = Vec::new();
        let mut is_baseline_in_doubt = false;
        if let Some(possible) = possible {
            let certain = ContractResults::of(&checker, ending);
            unproven = certain.breaches_not_in(&possible);
            // A kernel is mostly late because it waited for a copy. That leaves a failure unproven, but is
            // no reason to doubt a pass.
            let doubts_pass = !self.facts.has_late_dispatches
                || self.facts.coverage().contains(Evidence::Effects)
                || self.facts.has_late_dispatches_of_started_range;
            let only_possible = if doubts_pass { possible.breaches_not_in(&certain) } else { Vec::new() };
            for finding in unproven.iter().chain(&only_possible) {
                checker.add(in_doubt(finding, self.facts, !self.maybe_autograd.is_empty()));
            }
            is_baseline_in_doubt = doubts_pass && certain.baseline != possible.baseline;
        }
        if is_baseline_in_doubt {
            checker.add(baseline_unexamined());
        }
        let mut report = checker.report(ending);
        report.findings.retain(|finding| !unproven.contains(finding));
        report.baseline.take_if(|_| is_baseline_in_doubt);
        qualify(&mut report, self.facts, self.rules);
        if let Some(restorer) = restorer {
            restorer.amend(&mut report);
        }
        Report { verdict: Verdict::of(&report.findings), ..report }
    }
}

/// The breaches and the baseline that one checker found.
struct ContractResults {
    breaches: Vec<Finding>,
    baseline: Option<Baseline>,
}

impl ContractResults {
    fn of(checker: &Checker, ending: Ending) -> Self {
        let Report { findings: mut breaches, baseline, .. } = checker.report(ending);
        let clauses = [
            rules::CONTRACT_LAUNCHES,
            rules::CONTRACT_KERNEL,
            rules::CONTRACT_FORBIDDEN,
            rules::CONTRACT_BASELINE,
        ];
        breaches.retain(|breach| clauses.iter().any(|&rule| breach.rule == rule));
        Self { breaches, baseline }
    }

    fn breaches_not_in(&self, other: &Self) -> Vec<Finding> {
        fn clause(finding: &Finding) -> (RuleId, [&Option<String>; 3]) {
            (finding.rule, [&finding.place.contract, &finding.place.region, &finding.place.kind])
        }
        let is_alone =
            |breach: &&Finding| other.breaches.iter().all(|theirs| clause(theirs) != clause(breach));
        self.breaches.iter().filter(is_alone).cloned().collect()
    }
}

fn in_doubt(breach: &Finding, facts: &Facts, may_have_autograd: bool) -> Finding {
    let Place { contract, region, entry, kind, call, .. } = breach.place.clone();
    let subject = contract.as_ref().map_or("the baseline".to_owned(), |at| format!("the contract at {at}"));
    let clause = kind.as_ref().map(|kind| format!(" as to {kind}")).unwrap_or_default();
    let mut finding = Finding::new(
        rules::CONTRACT_UNEXAMINED,
        format!("the files do not show whether {subject} holds{clause}"),
    )
    .detail(format!("it may be that {}", breach.message));
    if kind.is_some() {
        finding =
            finding.detail("files keep no pointers, and a small copy leaves no record of its direction");
    }
    if facts.has_late_dispatches {
        finding = finding.detail(
            "a kernel started after its range had ended, and a range that is stopped on another thread also claims \
             later launches; rocprofv3's --hip-runtime-trace settles that",
        );
    } else if may_have_autograd {
        finding = finding.detail(
            "files do not name PyTorch's autograd threads; threads = \"own\" or \"all\" settles that",
        );
    }
    finding.help("run the program under the guard").at(Place {
        contract,
        region,
        entry,
        kind,
        call,
        ..Place::default()
    })
}
