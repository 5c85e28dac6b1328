//! Contracts on files: judged where the files show enough, and otherwise not examined.

use rocprof_guard::report::Verdict;

use super::check;
use super::sample::{Kernel, PID, Sample};
use crate::support::Ran;

fn in_step(clauses: &str) -> String {
    format!("[[contract]]\nregion = 'step'\n{clauses}")
}

#[track_caller]
fn is_unexamined(ran: Ran) -> Ran {
    ran.ends(Verdict::Inconclusive, &["contract-unexamined"])
}

impl Sample {
    #[track_caller]
    fn passes(&self, rules: &str) {
        for ran in self.in_each_format(rules) {
            ran.passes();
        }
    }

    #[track_caller]
    fn leaves_unexamined(&self, rules: &str) {
        for ran in self.in_each_format(rules) {
            is_unexamined(ran);
        }
    }
}

/// Each kernel runs after its own range has closed, and some run while a later range is open.
fn steps(traces_hip: bool) -> Sample {
    let mut sample = Sample::new();
    sample.traces_hip = traces_hip;
    for step in 1..=9 {
        sample.launch("outside").range("step", |sample| {
            sample.launch("before").range("inner", |sample| sample.launch("deep")).launch("after");
            if step == 7 { sample.launch("extra") } else { sample }
        });
    }
    sample
}

#[test]
fn a_kernel_belongs_to_the_range_of_its_launch() {
    let inner = "[[contract]]\nregion = 'inner'\nonly_kernels = ['deep']\nlaunches = { deep = 1 }\n";
    for sample in [steps(true), steps(false)] {
        let clauses = "never_kernels = ['outside']\nlaunches = { before = 1, deep = 1, after = 1 }";
        for ran in sample.in_each_format(&format!("{inner}{}", in_step(clauses))) {
            ran.passes();
        }
        for ran in sample.in_each_format(&in_step("max_launches = 3")) {
            let finding = ran.fails(&["contract-launches"]).finding("contract-launches");
            assert_eq!((finding.count, finding.place.entry), (1, Some(7)));
        }
    }
}

#[test]
fn a_kernel_that_runs_during_an_inner_range_is_not_in_it() {
    let mut sample = Sample::new();
    sample.traces_hip = false;
    sample.range("step", |sample| {
        sample
            .launch("early")
            .range("inner", |sample| (0..30).fold(sample, |sample, _| sample.launch("deep")))
    });
    let rules = in_step("launches = { early = 1 }\n[[contract]]\nregion = 'inner'\nonly_kernels = ['deep']");
    sample.passes(&rules);
}

#[test]
fn ranges_without_the_calls_that_place_kernels_are_not_examined() {
    let files = steps(true).csv();
    let half_of_calls: String = files["hip_api_trace"].split_inclusive('\n').step_by(2).collect();
    for calls in [None, Some(half_of_calls)] {
        let mut run = check().rules(&in_step("max_launches = 3"));
        for kind in ["kernel_trace", "marker_api_trace"] {
            run = run.file(&format!("in/r_{kind}.csv"), &files[kind]);
        }
        is_unexamined(
            calls.into_iter().fold(run, |run, calls| run.file("in/r_hip_api_trace.csv", calls)).run(),
        );
    }
}

#[test]
fn a_clause_whose_data_no_file_has_is_not_examined() {
    for clause in ["forbid = ['code-load']", "counters = { SQ_WAVES = { min = 1 } }", "calls = { run = 1 }"] {
        steps(true).leaves_unexamined(&in_step(clause));
    }
    steps(false).leaves_unexamined(&in_step("forbid = ['host-sync']"));
    Sample::counted().leaves_unexamined(&in_step("max_launches = 1"));
}

#[test]
fn a_misspelt_region_is_unused() {
    for ran in steps(true).in_each_format("[[contract]]\nregion = 'stpe'\nmax_launches = 9") {
        ran.ends(Verdict::Inconclusive, &["contract-unused"]).says("did you mean \"step\"?");
    }
}

#[test]
fn an_effect_fails_if_it_is_certain_and_is_not_examined_if_it_is_possible() {
    use Verdict::{Fail, Inconclusive, Pass};
    let cases = [
        ("hipStreamSynchronize_spt", None, "host-sync", Fail),
        ("hipFree", None, "host-sync", Fail),
        ("hipMalloc", None, "allocation", Fail),
        ("hipMalloc", None, "host-sync", Pass),
        ("hipMemcpyDtoH", None, "device-to-host", Fail),
        ("hipMemcpyDtoH", None, "host-to-device", Pass),
        ("HIPMEMCPYWITHSTREAM", Some("DEVICE_TO_HOST"), "host-sync", Fail),
        ("hipMemcpyWithStream", None, "host-sync", Inconclusive),
        ("hipMemcpyDtoD", None, "host-sync", Pass),
        ("hipMemcpyPeerAsync", None, "host-sync", Inconclusive),
        ("hipMemcpyAtoA", None, "host-sync", Fail),
        ("hipMallocAsync", None, "host-sync", Inconclusive),
        ("hipIpcCloseMemHandle", None, "host-sync", Fail),
        ("hipHostRegister", None, "allocation", Pass),
        ("hipMemcpy", None, "device-to-host", Inconclusive),
        ("hipMemcpy", None, "host-sync", Inconclusive),
        ("hipMemcpy", Some("DEVICE_TO_HOST"), "host-sync", Fail),
        ("hipMemcpy", Some("DEVICE_TO_DEVICE"), "host-sync", Inconclusive),
        ("hipMemcpyAsync", Some("DEVICE_TO_HOST"), "device-to-host", Fail),
        ("hipMemcpyAsync", Some("HOST_TO_DEVICE"), "device-to-host", Pass),
        ("hipMemcpyAsync", Some("DEVICE_TO_HOST"), "host-sync", Inconclusive),
        ("hipMemcpy2D", Some("DEVICE_TO_DEVICE"), "device-to-host", Inconclusive),
        ("hipMemcpy2D", Some("DEVICE_TO_HOST"), "device-to-host", Fail),
        ("hipMemcpyBatchAsync", Some("HOST_TO_DEVICE"), "device-to-host", Inconclusive),
        ("hipMemset", None, "host-sync", Inconclusive),
        ("hipMemsetAsync", None, "host-sync", Pass),
        ("hipStreamDestroy", None, "host-sync", Fail),
    ];
    for (call, record, effect, verdict) in cases {
        let mut sample = Sample::new();
        sample.call("hipDeviceSynchronize").launch("a").range("step", |sample| match record {
            Some(direction) => sample.copy(call, direction),
            None => sample.call(call),
        });
        let rules: &[&str] = match verdict {
            Pass => &[],
            Inconclusive => &["contract-unexamined"],
            Fail => &["contract-forbidden"],
        };
        for ran in sample.in_each_format(&in_step(&format!("forbid = ['{effect}']"))) {
            ran.ends(verdict, rules);
        }
    }
}

#[test]
fn a_free_may_not_wait_once_there_is_a_pool() {
    let mut sample = Sample::new();
    sample.call("hipMallocAsync").launch("a").range("step", |sample| sample.call("hipFree"));
    sample.leaves_unexamined(&in_step("forbid = ['host-sync']"));
}

#[test]
fn a_wait_right_after_another_may_be_no_second_sync() {
    let mut sample = Sample::new();
    sample.range("step", |sample| sample.launch("a").call("hipMemcpyDtoH").call("hipStreamSynchronize"));
    sample.leaves_unexamined(&in_step("at_most = { host-sync = 1 }"));
    let mut sample = Sample::new();
    sample.range("step", |sample| sample.call("hipMemcpyDtoH").launch("a").call("hipStreamSynchronize"));
    for ran in sample.in_each_format(&in_step("at_most = { host-sync = 1 }")) {
        ran.fails(&["contract-forbidden"]);
    }
}

#[test]
fn a_free_of_null_is_no_sync_in_json() {
    for (call, pointer, status) in
        [("hipFree", "0", 0), ("hipFree", "0x7f00", 86), ("hipStreamSynchronize", "0", 86)]
    {
        let mut sample = Sample::new();
        sample.launch("a").range("step", |sample| sample.call(call));
        let mut json = sample.json();
        for record in json["rocprofiler-sdk-tool"][0]["buffer_records"]["hip_api"].as_array_mut().unwrap() {
            record["args"] =
                serde_json::json!([{"type": "Pv", "name": "ptr", "value": pointer}, {"value": "0"}]);
        }
        let run = super::check().file("in/r_results.json", json.to_string());
        run.rules(&in_step("forbid = ['host-sync']")).run().exits(status);
    }
}

#[test]
fn a_doubt_in_the_warm_up_does_not_count() {
    let mut sample = Sample::new();
    sample.range("step", |sample| sample.call("hipMemcpy")).range("step", |sample| sample.launch("a"));
    sample.passes(&in_step("warmup = 1\nforbid = ['device-to-host']"));
}

#[test]
fn a_thread_that_may_be_autograds_leaves_in_doubt_only_what_depends_on_it() {
    let mut sample = Sample::new();
    sample.range("step", |sample| {
        sample.launch("forward").on_thread(PID + 1, |sample| sample.launch("backward"))
    });
    sample.leaves_unexamined(&in_step("max_launches = 1"));
    sample.leaves_unexamined(&in_step("min_launches = 2"));
    for clauses in
        ["max_launches = 2", "max_launches = 1\nthreads = 'own'", "min_launches = 2\nthreads = 'all'"]
    {
        sample.passes(&in_step(clauses));
    }
    for ran in sample.in_each_format(&in_step("min_launches = 3")) {
        ran.fails(&["contract-launches"]);
    }
}

#[test]
fn threads_with_steps_of_their_own_do_not_count_for_each_other() {
    let mut sample = Sample::new();
    sample.range("step", |sample| {
        sample.launch("a").on_thread(PID + 1, |sample| sample.range("step", |sample| sample.launch("a")))
    });
    sample.passes(&in_step("max_launches = 1"));
}

#[test]
fn without_calls_only_a_ranges_own_thread_can_be_judged() {
    let mut sample = Sample::new();
    sample.traces_hip = false;
    sample.range("step", |sample| sample.launch("a").on_thread(PID + 1, |sample| sample.launch("b")));
    sample.leaves_unexamined(&in_step("max_launches = 1\nthreads = 'all'"));
    sample.passes(&in_step("max_launches = 1\nthreads = 'own'"));
}

#[test]
fn the_window_at_a_launch_decides() {
    let resumed = "start_paused = true\n[[contract]]\nwhen = 'resumed'\nlaunches = { inside = 2 }\nonly_kernels = ['inside']";
    for traces_hip in [true, false] {
        let mut sample = Sample::new();
        (sample.traces_hip, sample.counters) = (traces_hip, vec![("SQ_WAVES", 4.0)]);
        for _ in 0..2 {
            sample.gate("roctxProfilerResume").launch("inside").gate("roctxProfilerPause");
        }
        sample.passes(resumed);
        sample.leaves_unexamined("[[contract]]\nwhen = 'paused'\nmax_launches = 0");
        for ran in sample.launch("leaked").in_each_format(resumed) {
            assert_eq!(ran.fails(&["gating-leak"]).finding("gating-leak").place.dispatch_id, Some(3));
        }
    }
    Sample::counted().leaves_unexamined(resumed);
}

#[test]
fn a_range_that_holds_a_pause_hides_the_window_of_its_kernels() {
    let mut sample = Sample::new();
    (sample.traces_hip, sample.counters) = (false, vec![("SQ_WAVES", 4.0)]);
    sample.range("run", |sample| {
        sample.gate("roctxProfilerResume").launch("inside").gate("roctxProfilerPause")
    });
    sample.passes("start_paused = true");
    sample.leaves_unexamined("start_paused = true\n[[contract]]\nwhen = 'resumed'\nmin_launches = 1");
}

#[test]
fn a_baseline_is_recorded_from_files_and_checked_against_them() {
    let mut sample = Sample::new();
    sample.range("step", |sample| sample.launch("a"));
    let recorded =
        sample.check_csv().rules("baseline = 'b.toml'\nrecord_baseline = true").run().passes().read("b.toml");
    let against =
        |sample: &Sample| sample.check_json().rules("baseline = 'b.toml'").file("b.toml", &recorded).run();
    against(&sample).passes();
    against(sample.range("step", |sample| sample.launch("b"))).fails(&["contract-baseline"]);
    is_unexamined(against(&Sample::counted()));
}

#[test]
fn a_dispatch_that_shows_in_another_threads_call_breaks_no_contract() {
    let mut sample = Sample::new();
    for thread in [11, 12, 11, 12] {
        sample.on_thread(thread, |sample| sample.range("step", |sample| sample.launch("a")));
    }
    sample.passes(&in_step("launches = 1"));
    sample.kernels[2] = Kernel { id: 3, ..sample.kernels[3].clone() };
    sample.passes("");
    sample.leaves_unexamined(&in_step("launches = 1"));
}
