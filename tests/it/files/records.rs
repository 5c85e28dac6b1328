//! The built-in rules on files.

use rocprof_guard::report::{Severity, Verdict};
use rocprof_guard::rules;

use super::sample::Sample;
use super::{check, summary};

fn changed(change: impl FnOnce(&mut Sample)) -> [crate::support::Ran; 2] {
    let mut sample = Sample::counted();
    change(&mut sample);
    sample.in_each_format("")
}

#[test]
fn a_clean_run_passes_and_says_what_was_not_examined() {
    for ran in changed(|_| ()) {
        let report = ran
            .passes()
            .says("not examined, for lack of data in the files: ")
            .says("copy-unfinished, counter-unavailable, dispatch-orphan")
            .report();
        assert_eq!((report.totals.enqueued, report.totals.completed, report.totals.counted), (3, 3, 3));
        assert_eq!(report.counters.iter().map(|counter| counter.sum).sum::<f64>(), 3.0 * 1238.5);
        assert_eq!(report.examined[&rules::COUNTER_ZERO.id], Some(3));
        for rule in [rules::HANG, rules::DISPATCH_UNFINISHED, rules::LAUNCH_LOST, rules::GATING_LEAK] {
            assert_eq!(report.examined[&rule.id], None, "{}", rule.id);
        }
    }
}

#[test]
fn a_counter_that_no_file_has_is_named() {
    let run = Sample::counted().check_csv().rules("positive_counters = ['FETCH_SIZE', 'GRBM_COUNT']");
    run.run().passes().says("the rules name and no file has: GRBM_COUNT\n");
}

#[test]
fn each_fault_in_a_row_is_found() {
    type Fault = fn(&mut Sample);
    let faults: [(Fault, &[&str]); 6] = [
        (|sample| sample.kernels[1].counters[0].1 = 0.0, &["counter-zero"]),
        (|sample| sample.kernels[1].counters[1].1 = f64::NAN, &["counter-invalid"]),
        (|sample| sample.kernels[1].counters[1].1 = -1.0, &["counter-invalid"]),
        (|sample| sample.kernels[1].counters.truncate(1), &["counter-missing"]),
        (|sample| sample.kernels[1].end -= 100, &["dispatch-invalid"]),
        (|sample| sample.kernels.push(sample.kernels[1].clone()), &["dispatch-duplicate", "counter-missing"]),
    ];
    for (fault, rules) in faults {
        for ran in changed(fault) {
            assert_eq!(ran.fails(rules).finding(rules[0]).place.dispatch_id, Some(2));
        }
    }
}

#[test]
fn a_negative_instance_is_not_hidden_in_its_sum() {
    let mut json = Sample::counted().json();
    json["rocprofiler-sdk-tool"][0]["callback_records"]["counter_collection"][0]["records"][1]["value"] =
        (-1).into();
    check().file("in/r_results.json", json.to_string()).run().fails(&["counter-invalid"]);
}

#[test]
fn what_trimming_or_filtering_explains_is_a_warning() {
    for ran in changed(|sample| drop(sample.kernels.remove(1))) {
        ran.warns(&["dispatch-gap"]);
    }
    for ran in changed(|sample| sample.launch("größe").kernels[3].counters.clear()) {
        ran.warns(&["counter-missing"]);
    }
    for ran in changed(|sample| sample.launch("never counted").kernels[3].counters.clear()) {
        ran.passes();
    }
}

#[test]
fn groups_of_counters_can_take_turns() {
    for ran in changed(|sample| sample.kernels[1].counters = vec![("GRBM_COUNT", 9.0)]) {
        assert_eq!(ran.passes().report().counters.len(), 3);
    }
}

#[test]
fn the_agent_table_beside_a_file_is_used() {
    let mut sample = Sample::counted();
    sample.kernels[0].counters[0].1 = 0.0;
    let agents = "Node_Id,Logical_Node_Id,Agent_Type,Name\n0,0,CPU,Ryzen\n3,1,GPU,gfx1151\n";
    for name in ["\"Agent 1\"", "\"Agent 3\"", "3", "\"GPU 0\"", "\"Agent 2\""] {
        let run = crate::support::Run::command(["check", "-o", "out", "r_counter_collection.csv"]);
        let counters = sample.counter_csv().replace("\"Agent 1\"", name);
        let ran = run.file("r_agent_info.csv", agents).file("r_counter_collection.csv", counters).run();
        match name {
            "\"Agent 2\"" => assert!(ran.exits(86).rules().contains(&"dispatch-invalid")),
            _ => assert_eq!(
                ran.warns(&["counter-zero"]).finding("counter-zero").place.arch.unwrap(),
                "gfx1151"
            ),
        }
    }
}

#[test]
fn a_launch_without_a_dispatch_is_lost_only_where_the_file_shows_that_it_succeeded() {
    let with_status = |status| {
        Sample::new().launch("a").call_with_status("hipLaunchKernel", status).launch("a").in_each_format("")
    };
    let [csv, json] = with_status(0);
    json.fails(&["launch-lost"]);
    csv.ends(Verdict::Inconclusive, &["launch-lost"]).says("only rocprofv3's JSON says which");
    let [_, json] = with_status(9);
    json.warns(&["launch-failed"]);
}

#[test]
fn a_launch_whose_row_was_trimmed_is_a_warning() {
    let mut sample = Sample::new();
    sample.launch("a").launch("a").launch("a").kernels.remove(1);
    for ran in sample.in_each_format("") {
        assert_eq!(
            ran.warns(&["dispatch-gap", "launch-lost"]).finding("launch-lost").severity,
            Severity::Warning
        );
    }
}

#[test]
fn a_captured_launch_needs_no_dispatch() {
    let mut sample = Sample::new();
    sample.launch("a").call("hipStreamBeginCapture").call("hipLaunchKernel_spt").call("hipStreamEndCapture");
    for ran in sample.in_each_format("") {
        assert_eq!(ran.passes().report().examined[&rules::LAUNCH_LOST.id], Some(1));
    }
}

#[test]
fn work_in_flight_counts_from_each_launch() {
    let mut sample = Sample::new();
    for _ in 0..100 {
        sample.launch("a");
    }
    // Launches are 100 ns apart, and each kernel ends 1540 ns after its own.
    for ran in sample.in_each_format("") {
        let report = ran.passes().report();
        assert_eq!(report.peak_in_flight, 16);
        assert!(report.timeline.iter().any(|sample| (40..60).contains(&sample.completed)));
    }
}

#[test]
fn an_idle_gpu_is_not_plotted_as_a_hang() {
    let mut sample = Sample::counted();
    for _ in 3..900 {
        sample.launch("a");
    }
    // Three bursts, a second apart.
    for kernel in &mut sample.kernels {
        let pause = (kernel.id - 1) / 300 * 1_000_000_000;
        (kernel.start, kernel.end) = (kernel.start + pause, kernel.end + pause);
    }
    let timeline = sample.check_csv().run().passes().report().timeline;
    let long = timeline.windows(2).filter(|pair| pair[1].ms - pair[0].ms > 900.0);
    assert_eq!(
        long.map(|pair| (pair[1].in_flight, pair[1].completed)).collect::<Vec<_>>(),
        [(0, 300), (0, 600)]
    );
}

#[test]
fn calls_and_copies_alone_are_no_pass() {
    let ran =
        Sample::new().call("hipLaunchKernel").copy("hipMemcpy", "HOST_TO_DEVICE").check_csv().run().exits(87);
    assert_eq!(summary(&ran).findings[0].rule, rules::NO_GPU_WORK);
}
