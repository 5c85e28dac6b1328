//! What only a job's runs together show, and ranges that were stopped on other threads.

use rocprof_guard::report::Verdict;
use rocprof_guard::rules;

use super::sample::{PID, Sample};
use super::{check, summary};
use crate::support::{Ran, Run};

/// A run for each pass, with one counter of value 4.
fn passes(counters: &[&'static str], rules: &str) -> Ran {
    let add_pass = |run: Run, (pid, &counter): (u64, _)| {
        let mut sample = Sample::of_process(pid);
        sample.counters = vec![(counter, 4.0)];
        sample.launch("a").write_csv(run, &format!("pass_{counter}/{pid}"))
    };
    (1..).zip(counters).fold(check(), add_pass).rules(rules).run()
}

#[test]
fn a_bound_is_judged_in_the_pass_that_has_its_counter() {
    let (both, bound) =
        (["SQ_WAVES", "FETCH_SIZE"], |bounds: &str| format!("[[contract]]\ncounters = {{ {bounds} }}"));
    let ran = passes(&both, &bound("FETCH_SIZE = { max = 4 }, SQ_WAVES = 4")).exits(0);
    assert!(ran.reports().iter().all(|report| report.verdict == Verdict::Pass), "{ran}");
    let ran = passes(&both, &bound("FETCH_SIZE = { max = 3 }")).exits(86);
    assert_eq!(summary(&ran).broken_rules(), [rules::CONTRACT_KERNEL]);
    passes(&both, &bound("FETCH_SIZE = 4, GRBM_COUNT = 4")).exits(87).says("needs values of GRBM_COUNT");
    passes(&both, &bound("FETCH_SIZE = { max = 4, kernel = 'b' }"))
        .exits(87)
        .says("needs values of FETCH_SIZE");
    passes(&both, &(bound("FETCH_SIZE = 4") + "\nforbid = ['code-load']"))
        .exits(87)
        .says("code-object loads");
}

#[test]
fn a_rank_that_lacks_a_pass_is_not_covered_by_another_ranks() {
    let rules = "[[contract]]\ncounters = { FETCH_SIZE = 4 }";
    passes(&["SQ_WAVES", "SQ_WAVES", "FETCH_SIZE", "FETCH_SIZE"], rules).exits(0);
    passes(&["SQ_WAVES", "SQ_WAVES", "FETCH_SIZE"], rules).exits(87).says("needs values of FETCH_SIZE");
}

#[test]
fn a_rank_that_launched_and_has_no_dispatches_is_no_pass() {
    for rules in ["", "[[contract]]\nforbid = ['allocation']"] {
        let beside_a_whole_rank = |call| {
            let run = Sample::of_process(1).launch("a").write_csv(check(), "1");
            Sample::of_process(2).call(call).write_csv(run, "2").rules(rules).run()
        };
        for call in ["hipLaunchKernel", "hipGraphLaunch"] {
            let ran =
                beside_a_whole_rank(call).exits(87).says("made 1 launch call").says("in/2_hip_api_trace.csv");
            Run::command(["merge"]).arg(ran.path("out")).run().exits(87);
        }
        beside_a_whole_rank("hipGetDeviceCount").exits(0);
    }
}

/// Without a HIP trace. The second kernel has the range's id, and starts `delay` ns after the range has ended.
fn with_late_kernel(delay: u64) -> Sample {
    let mut sample = Sample::new();
    sample.traces_hip = false;
    sample.range("request", |sample| sample.launch("a").launch("b"));
    (sample.kernels[1].start, sample.kernels[1].end) =
        (sample.kernels[1].start + delay, sample.kernels[1].end + delay);
    sample
}

fn in_request(clause: &str) -> String {
    format!("[[contract]]\nregion = 'request'\nthreads = 'own'\n{clause}")
}

#[test]
fn a_launch_that_may_follow_its_range_proves_no_breach() {
    for ran in with_late_kernel(1_000_000).in_each_format(&in_request("never_kernels = ['b']")) {
        ran.ends(Verdict::Inconclusive, &["contract-unexamined"]).says("stopped on another thread");
    }
    for (delay, clause, status) in
        [(0, "max_launches = 1", 86), (1_000_000, "max_launches = 0", 86), (1_000_000, "launches = 2", 0)]
    {
        for ran in with_late_kernel(delay).in_each_format(&in_request(clause)) {
            ran.exits(status);
        }
    }
}

#[test]
fn a_range_that_is_known_to_be_started_leaves_every_late_launch_in_doubt() {
    let json = with_late_kernel(0).json().to_string().replace("roctxThreadRangeA", "roctxProcessRangeA");
    for (clause, status) in [("max_launches = 1", 87), ("min_launches = 2", 87), ("max_launches = 2", 0)] {
        check().file("in/r_results.json", &json).rules(&in_request(clause)).run().exits(status);
    }
}

#[test]
fn a_range_that_lost_its_id_to_a_stop_keeps_its_launches() {
    let mut sample = Sample::new();
    sample.traces_hip = false;
    sample.on_thread(PID + 1, |sample| {
        sample.range("request", |sample| (0..30).fold(sample, |sample, _| sample.launch("a")))
    });
    // It ran during the range, with an id of its own that is later than the range's.
    sample.kernels[1].correlation = 2;
    for ran in sample.in_each_format(&in_request("launches = 30")) {
        ran.passes();
    }
}
