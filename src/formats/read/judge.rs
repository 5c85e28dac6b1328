//! Gives a run's verdict, and claims no more than its files can show.
//!
//! Files keep neither the pointers of a copy nor the names of threads. So contracts are judged twice: on what
//! certainly happened, and on all that may have. Where the two disagree, the contract is not examined.

use super::calls::EffectBounds;
use super::facts::Facts;
use super::trace::Trace;
use crate::check::Checker;
use crate::config::{Contract, Rules, Threads};
use crate::event::{Coverage, Event, Name, Nanos, Source, ThreadId, Window};
use crate::formats::export::notes::Restorer;
use crate::report::text::quantity;
use crate::report::{Ending, Finding, Place, Report, Rule, Severity, Verdict};

/// A checker, behind the notes of the guard's own export if there are any.
struct Witness {
    checker: Checker,
    restorer: Option<Restorer>,
}

impl Witness {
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

    fn finish(self) -> (Checker, Ending) {
        let Self { mut checker, restorer } = self;
        let Some(restorer) = restorer else { return (checker, Ending::Finalized) };
        let (ending, findings) = restorer.finish(&mut |event| checker.feed(event));
        findings.into_iter().for_each(|finding| checker.add(finding));
        (checker, ending)
    }
}

pub struct Judge<'a> {
    rules: &'a Rules,
    facts: &'a Facts,
    main_thread: ThreadId,
    certain: Witness,
    possible: Option<Witness>,
    /// The threads that `possible` takes for PyTorch's autograd threads.
    suspects: rustc_hash::FxHashSet<ThreadId>,
}

impl<'a> Judge<'a> {
    pub fn new(rules: &'a Rules, trace: &Trace, facts: &'a Facts) -> Self {
        let (fitted, unexamined) = fit(rules, facts);
        let coverage = facts.coverage();
        let mut certain = Witness::new(&fitted, trace, coverage);
        unexamined.into_iter().for_each(|finding| certain.checker.add(finding));
        let is_judged = !fitted.contracts.is_empty() || fitted.settings.baseline.is_some();
        let has_doubts = is_judged && (coverage.effects || (coverage.ranges && facts.has_threads));
        let possible = has_doubts.then(|| Witness::new(&fitted, trace, coverage));
        let (main_thread, suspects) = (ThreadId(trace.process.pid), Default::default());
        Self { rules, facts, main_thread, certain, possible, suspects }
    }

    #[inline]
    pub fn feed(&mut self, event: &Event) {
        self.certain.feed(event);
        if let Some(possible) = &mut self.possible {
            possible.feed(event);
        }
    }

    pub fn effects(&mut self, thread: ThreadId, call: &'static str, bounds: EffectBounds, at: Nanos) {
        let witnesses =
            [(Some(&mut self.certain), bounds.certain), (self.possible.as_mut(), bounds.possible)];
        for (witness, effects) in witnesses {
            if let Some(witness) = witness.filter(|_| !effects.is_empty()) {
                witness.feed(&Event::Effects { thread, call, effects, at });
            }
        }
    }

    /// Any thread but the main one may run PyTorch's backward pass for another.
    pub fn meet_thread(&mut self, thread: ThreadId) {
        if let Some(possible) = self.possible.as_mut().filter(|_| thread != self.main_thread) {
            self.suspects.insert(thread);
            possible.feed(&Event::ThreadNamed { thread, name: Name::new("pt_autograd") });
        }
    }

    /// A thread that opens a judged region itself works for itself.
    pub fn meet_range(&mut self, thread: ThreadId, name: &str) {
        let mut regions =
            self.rules.contracts.iter().filter_map(|contract| contract.region.as_ref()).peekable();
        if let Some(possible) = self.possible.as_mut().filter(|_| self.suspects.contains(&thread))
            && (regions.peek().is_none() || regions.any(|region| region.matches(name)))
        {
            self.suspects.remove(&thread);
            possible.feed(&Event::ThreadNamed { thread, name: Name::new("worker") });
        }
    }

    pub fn finish(self) -> Report {
        let simulated = self.certain.restorer.as_ref().is_some_and(Restorer::is_simulated);
        let (mut checker, ending) = self.certain.finish();
        if self.facts.uncounted > 0 && !self.facts.is_export && !self.facts.has_gate_calls {
            checker.add(uncounted(self.facts.uncounted));
        }
        let mut report = checker.report(ending);
        if let Some((possible, _)) = self.possible.map(Witness::finish) {
            let possible = possible.report(ending);
            let unproven = only_in(&report, &possible);
            for finding in unproven.iter().chain(&only_in(&possible, &report)) {
                checker.add(in_doubt(finding, !self.suspects.is_empty()));
            }
            let is_baseline_in_doubt = report.baseline != possible.baseline;
            if is_baseline_in_doubt {
                checker.add(baseline_unexamined());
            }
            report = checker.report(ending);
            report.findings.retain(|finding| !unproven.contains(finding));
            report.baseline.take_if(|_| is_baseline_in_doubt);
        }
        qualify(&mut report, self.facts, self.rules);
        Report { simulated, verdict: Verdict::of(&report.findings), ..report }
    }
}

const OWN_THREAD_HELP: &str = "add --hip-runtime-trace to rocprofv3, or give the contract threads = \"own\"";

/// The rules that the files can bear, and a finding for each contract that they cannot.
fn fit(rules: &Rules, facts: &Facts) -> (Rules, Vec<Finding>) {
    let (mut fitted, mut findings) = (rules.clone(), Vec::new());
    let coverage = facts.coverage();
    let lacks_launch_times = facts.is_placed_by_ranges() && facts.has_threads;
    let obstacle = |contract: &Contract| {
        if contract.region.is_some() && facts.contents.markers > 0 && !coverage.ranges {
            Some((
                "the range in which each kernel was launched",
                "add --hip-runtime-trace to rocprofv3, and check all of the run's files, untrimmed",
            ))
        } else if contract.region.is_some() && contract.threads != Threads::Own && lacks_launch_times {
            Some(("the times at which other threads launched", OWN_THREAD_HELP))
        } else if contract.when.is_some() && !coverage.gate && !facts.is_export {
            Some((
                "each launch's place among pauses and resumes",
                "add --marker-trace and --hip-runtime-trace to rocprofv3",
            ))
        } else if contract.when == Some(Window::Paused) && !facts.has_paused_dispatches && !facts.is_export {
            Some((
                "what happened while paused, which rocprofv3 does not record",
                "run the program under the guard",
            ))
        } else if contract.max_scratch_bytes.is_some() && facts.lacks.scratch_sizes {
            Some(("scratch sizes", "check the file with all of its columns"))
        } else {
            None
        }
    };
    fitted.contracts.retain(|contract| {
        let Some((need, help)) = obstacle(contract) else { return true };
        let message = format!("the contract at {} needs {need}", contract.location);
        let region = contract.region.as_ref().map(|region| region.as_str().to_owned());
        let place = Place { contract: Some(contract.location.clone()), region, ..Place::default() };
        findings.push(Finding::new(Rule::ContractUnexamined, message).help(help).at(place));
        false
    });
    let covers_regions = coverage.ranges && coverage.dispatches && !lacks_launch_times;
    if !covers_regions && fitted.settings.baseline.take().is_some() {
        (fitted.baseline, fitted.settings.record_baseline) = (None, false);
        findings.push(baseline_unexamined());
    }
    if let Some((severity, _)) = lost_launch_doubt(facts) {
        fitted.severities.entry(Rule::LaunchLost).or_insert(severity);
    }
    (fitted, findings)
}

fn baseline_unexamined() -> Finding {
    Finding::new(
        Rule::ContractUnexamined,
        "the baseline needs each region's kernels, and the files leave them in doubt",
    )
    .help("trace markers, HIP calls and kernels together, or run the program under the guard")
}

/// What else can explain a launch call with no dispatch.
fn lost_launch_doubt(facts: &Facts) -> Option<(Severity, &'static str)> {
    if facts.is_export {
        None
    } else if facts.has_gaps {
        Some((Severity::Warning, "dispatch ids are missing too, so its row was lost or trimmed away"))
    } else if !facts.has_statuses {
        Some((
            Severity::Inconclusive,
            "the call failed or the launch was lost; only rocprofv3's JSON says which",
        ))
    } else {
        None
    }
}

fn uncounted(dispatches: u64) -> Finding {
    let message = "a traced dispatch has no counter record, and others of its kernel have";
    Finding::new(Rule::CounterMissing, message)
        .detail(format!("{} in all", quantity(dispatches, "dispatch")))
        .severity(Severity::Warning)
        .times(dispatches)
        .help("expected if the file was trimmed, or rocprofv3 was given --kernel-iteration-range")
}

/// The broken contracts of one report that the other does not have.
fn only_in(report: &Report, other: &Report) -> Vec<Finding> {
    fn clause(finding: &Finding) -> (Rule, [&Option<String>; 3]) {
        (finding.rule, [&finding.place.contract, &finding.place.region, &finding.place.kind])
    }
    let is_breach = |finding: &&Finding| {
        use Rule::*;
        matches!(finding.rule, ContractLaunches | ContractKernel | ContractForbidden | ContractBaseline)
    };
    let is_alone = |finding: &&Finding| other.findings.iter().all(|theirs| clause(theirs) != clause(finding));
    report.findings.iter().filter(is_breach).filter(is_alone).cloned().collect()
}

fn in_doubt(breach: &Finding, has_suspects: bool) -> Finding {
    let Place { contract, region, entry, kind, call, .. } = breach.place.clone();
    let subject = contract.as_ref().map_or("the baseline".to_owned(), |at| format!("the contract at {at}"));
    let clause = kind.as_ref().map(|kind| format!(" as to {kind}")).unwrap_or_default();
    let mut finding = Finding::new(
        Rule::ContractUnexamined,
        format!("the files do not show whether {subject} holds{clause}"),
    )
    .detail(format!("it may be that {}", breach.message));
    if kind.is_some() {
        finding =
            finding.detail("files keep no pointers, and a small copy leaves no record of its direction");
    }
    if has_suspects {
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

/// Corrects what the checker says in the words of a live run.
fn qualify(report: &mut Report, facts: &Facts, rules: &Rules) {
    // A row is written when its dispatch or range ends, so one that never ended leaves no trace.
    let unseen: &[Rule] = match facts.is_export {
        true => &[Rule::RegionUnbalanced],
        false => &[Rule::RegionUnbalanced, Rule::DispatchUnfinished, Rule::DispatchOrphan],
    };
    report.examined.extend(unseen.iter().map(|&rule| (rule, None)));
    if facts.has_statuses && facts.coverage().launch_calls && rules.is_on(Rule::LaunchFailed) {
        report.examined.insert(Rule::LaunchFailed, Some(facts.launch_calls));
    }
    // Launch calls show that there was work, but alone they give no built-in rule anything to look at.
    let has_examined = report.examined.values().flatten().any(|&count| count > 0);
    if !has_examined && !facts.has_dispatches() && Verdict::of(&report.findings) == Verdict::Pass {
        let finding =
            Finding::new(Rule::NoGpuWork, "the files hold no dispatches, so there was nothing to judge");
        report
            .findings
            .push(finding.help("add --kernel-trace to rocprofv3, and check all of the run's files"));
        report.did_work = false;
    }
    if let Some((_, cause)) = lost_launch_doubt(facts) {
        for finding in report.findings.iter_mut().filter(|finding| finding.rule == Rule::LaunchLost) {
            let call = finding.place.call.as_deref().unwrap_or("a launch call");
            finding.message =
                format!("{call} was called outside graph capture, and has no dispatch in the files");
            finding.help = Some(cause.to_owned());
        }
    }
}
