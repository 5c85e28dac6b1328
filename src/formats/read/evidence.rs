//! Fits the rules, and the words of the report, to the evidence that a run's files hold.

use super::facts::Facts;
use crate::config::{Contract, Rules, Threads};
use crate::event::{Evidence, Window};
use crate::report::text::quantity;
use crate::report::{Finding, Place, Report, Rule, Severity, Verdict};
use crate::rules;

const OWN_THREAD_HELP: &str = "add --hip-runtime-trace to rocprofv3, or give the contract threads = \"own\"";

/// The rules that the files have evidence for, and a finding for each contract that lacks it.
pub fn fit(rules: &Rules, facts: &Facts, counters: &[String]) -> (Rules, Vec<Finding>) {
    let (mut fitted, mut findings) = (rules.clone(), Vec::new());
    let coverage = facts.coverage();
    let lacks_launch_times = facts.is_placed_by_ranges() && facts.has_threads;
    let obstacle = |contract: &Contract| {
        if contract.region.is_some() && facts.contents.markers > 0 && !coverage.contains(Evidence::Ranges) {
            Some((
                "the range in which each kernel was launched",
                "add --hip-runtime-trace to rocprofv3, and check all of the run's files, untrimmed",
            ))
        } else if contract.region.is_some() && contract.threads != Threads::Own && lacks_launch_times {
            Some(("the times at which other threads launched", OWN_THREAD_HELP))
        } else if contract.when.is_some() && !coverage.contains(Evidence::Gate) && !facts.is_export {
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
        findings.push(Finding::new(rules::CONTRACT_UNEXAMINED, message).help(help).at(place_of(contract)));
        false
    });
    fitted.settings.kernel_replay = facts.has_replay;
    let collected: Vec<_> =
        facts.counter_sets.counters().map(|index| &counters[usize::from(index)]).collect();
    if !collected.is_empty() {
        fitted.contracts.retain_mut(|contract| {
            let absent: Vec<_> =
                contract.counters.extract_if(.., |bound| !collected.contains(&&bound.counter)).collect();
            findings.extend(absent.iter().map(|bound| left_to_another_pass(contract, &bound.counter)));
            absent.is_empty() || !contract.is_blank()
        });
    }
    let covers_regions =
        coverage.contains(Evidence::Ranges) && coverage.contains(Evidence::Dispatches) && !lacks_launch_times;
    if !covers_regions && fitted.settings.baseline.take().is_some() {
        (fitted.baseline, fitted.settings.record_baseline) = (None, false);
        findings.push(baseline_unexamined());
    }
    if let Some((severity, _)) = lost_launch_doubt(facts) {
        fitted.severities.entry(rules::LAUNCH_LOST.id).or_insert(severity);
    }
    (fitted, findings)
}

fn place_of(contract: &Contract) -> Place {
    let region = contract.region.as_ref().map(|region| region.as_str().to_owned());
    Place { contract: Some(contract.location.clone()), region, ..Place::default() }
}

/// [`super::across_runs`] withdraws it if another pass has the counter.
fn left_to_another_pass(contract: &Contract, counter: &str) -> Finding {
    let message =
        format!("the contract at {} needs values of {counter}, and this run has none", contract.location);
    Finding::new(rules::CONTRACT_UNEXAMINED, message)
        .help("collect the counter in one pass of each process, and check all passes together")
        .at(Place { counter: Some(counter.to_owned()), ..place_of(contract) })
}

pub fn baseline_unexamined() -> Finding {
    Finding::new(
        rules::CONTRACT_UNEXAMINED,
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

pub fn uncounted(dispatches: u64) -> Finding {
    let message = "a traced dispatch has no counter record, and others of its kernel have";
    Finding::new(rules::COUNTER_MISSING, message)
        .detail(format!("{} in all", quantity(dispatches, "dispatch")))
        .severity(Severity::Warning)
        .times(dispatches)
        .help("expected if the file was trimmed, or rocprofv3 was given --kernel-iteration-range")
}

/// Corrects what the checker says in the words of a live run.
pub fn qualify(report: &mut Report, facts: &Facts, rules: &Rules) {
    // A row is written when its dispatch or range ends, so one that never ended leaves no trace.
    let unseen: &[Rule] = match facts.is_export {
        true => &[rules::REGION_UNBALANCED],
        false => &[rules::REGION_UNBALANCED, rules::DISPATCH_UNFINISHED, rules::DISPATCH_ORPHAN],
    };
    report.examined.extend(unseen.iter().map(|rule| (rule.id, None)));
    if facts.has_statuses
        && facts.coverage().contains(Evidence::LaunchCalls)
        && rules.is_on(rules::LAUNCH_FAILED.id)
    {
        report.examined.insert(rules::LAUNCH_FAILED.id, Some(facts.launch_calls));
    }
    // Launch calls show that there was work, but alone they give no built-in rule anything to look at.
    let has_examined = report.examined.values().flatten().any(|&count| count > 0);
    if !has_examined && !facts.contents.has_dispatches() && Verdict::of(&report.findings) == Verdict::Pass {
        let finding =
            Finding::new(rules::NO_GPU_WORK, "the files hold no dispatches, so there was nothing to judge");
        report
            .findings
            .push(finding.help("add --kernel-trace to rocprofv3, and check all of the run's files"));
        report.did_work = false;
    }
    if let Some((_, cause)) = lost_launch_doubt(facts) {
        for finding in report.findings.iter_mut().filter(|finding| finding.rule == rules::LAUNCH_LOST) {
            let call = finding.place.call.as_deref().unwrap_or("a launch call");
            finding.message =
                format!("{call} was called outside graph capture, and has no dispatch in the files");
            finding.help = Some(cause.to_owned());
        }
    }
}
