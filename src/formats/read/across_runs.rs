//! What only a job's runs together can show: counter passes complete each other, and ranks are traced alike.

use std::collections::{BTreeMap, BTreeSet};

use super::runs::Run;
use crate::report::text::quantity;
use crate::report::{Finding, Verdict};
use crate::rules;

pub fn judge(runs: &mut [Run]) {
    leave_counters_to_their_passes(runs);
    find_runs_without_dispatches(runs);
    for run in runs {
        run.report.verdict = Verdict::of(&run.report.findings);
    }
}

/// Each pass is a run with its own counters, and a bound is judged in those that have its counter. No file says
/// which runs are passes of one rank. But each pass has a run for each rank, so a counter with fewer runs was lost for some.
fn leave_counters_to_their_passes(runs: &mut [Run]) {
    let mut runs_of_pass = BTreeMap::<BTreeSet<String>, usize>::new();
    let mut runs_with_counter = BTreeMap::<String, usize>::new();
    let counters =
        |run: &Run| run.report.counters.iter().map(|counter| counter.name.clone()).collect::<BTreeSet<_>>();
    for pass in runs.iter().map(counters) {
        pass.iter().for_each(|counter| *runs_with_counter.entry(counter.clone()).or_default() += 1);
        *runs_of_pass.entry(pass).or_default() += 1;
    }
    for run in runs {
        let ranks = runs_of_pass[&counters(run)];
        let is_judged = |counter: &String| runs_with_counter.get(counter).is_some_and(|&runs| runs >= ranks);
        run.report.findings.retain(|finding| {
            finding.rule != rules::CONTRACT_UNEXAMINED
                || !finding.place.counter.as_ref().is_some_and(is_judged)
        });
    }
}

/// A job can be traced for its calls alone. But where some runs have dispatches, the others' were lost.
fn find_runs_without_dispatches(runs: &mut [Run]) {
    let has_dispatches = |run: &Run| run.contents.has_dispatches();
    if !runs.iter().any(has_dispatches) {
        return;
    }
    for run in runs.iter_mut().filter(|run| run.launch_calls > 0 && !has_dispatches(run)) {
        let calls = quantity(run.launch_calls, "launch call");
        let finding = Finding::new(
            rules::INCOMPLETE,
            format!("a process made {calls}, and its files hold no dispatch"),
        )
        .detail("other processes of the job have dispatches")
        .help("its kernel trace was lost or left out, or none of its kernels ran");
        run.report.findings.retain(|finding| finding.rule != rules::NO_GPU_WORK);
        run.report.findings.push(finding);
        run.report.did_work = true;
    }
}
