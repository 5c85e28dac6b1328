//! Which files make one run.

use rocprof_guard::rules;

use super::sample::{Sample, gzip};
use super::{check, summary};
use crate::support::Run;

fn of_process(pid: u64, launches: u64) -> Sample {
    let mut sample = Sample::of_process(pid);
    sample.counters = vec![("SQ_WAVES", 4.0)];
    (0..launches).fold(&mut sample, |sample, _| sample.launch("a"));
    sample
}

/// The dispatches of each run, fewest first, which must pass with no finding.
#[track_caller]
fn runs(run: Run) -> Vec<u64> {
    let summary = summary(&run.run().exits(0));
    assert_eq!(summary.findings, []);
    let mut runs: Vec<_> = summary.processes.iter().map(|process| process.totals.completed).collect();
    runs.sort();
    runs
}

#[test]
fn passes_and_ranks_are_separate_runs() {
    let run = of_process(1, 2).write_csv(check(), "pmc_1/host/1");
    let run = of_process(2, 3).write_csv(run, "pmc_2/host/2");
    assert_eq!(runs(of_process(3, 4).write_csv(run, "pmc_2/host/3")), [2, 3, 4]);
}

#[test]
fn one_run_in_several_formats_and_places_counts_once() {
    let sample = of_process(1, 2);
    let run = sample.check_csv().file("in/converted/x_results.json", sample.json().to_string());
    let run = run.file("in/r_kernel_trace.csv.gz", gzip(sample.kernel_csv()));
    assert_eq!(runs(run.args(["in/converted", "./in/r_kernel_trace.csv"])), [2]);
}

#[test]
fn csv_that_was_converted_into_another_folder_is_the_same_run() {
    let sample = of_process(1, 2);
    assert_eq!(runs(sample.write_csv(sample.check_csv(), "rocpd-output-data/out")), [2]);
}

#[test]
fn a_folder_is_the_same_however_it_is_spelt() {
    let mut sample = Sample::new();
    sample.range("step", |sample| sample.launch("a"));
    let run = sample.write_csv(Run::command(["check", "-o", "out", "./in/r_kernel_trace.csv", "in"]), "r");
    assert_eq!(runs(run.rules("[[contract]]\nregion = 'step'\nmax_launches = 1")), [1]);
}

#[test]
fn a_warning_in_one_format_does_not_hide_an_error_in_another() {
    let mut whole = of_process(1, 3);
    whole.kernels[2].counters.clear();
    let mut doubled = whole.clone();
    doubled.kernels.push(whole.kernels[0].clone());
    let run = whole.check_json().file("in/r_counter_collection.csv", doubled.counter_csv());
    run.run().fails(&["counter-missing"]);
}

#[test]
fn a_fault_in_one_format_is_not_hidden_by_another() {
    let sample = of_process(1, 2);
    let run = sample.check_csv().file("in/r_results.json", sample.json().to_string());
    let ran = run
        .file("in/r_counter_collection.csv", sample.counter_csv().replace("4.000000", "0"))
        .run()
        .exits(86);
    assert_eq!((summary(&ran).findings[0].rule, summary(&ran).totals.completed), (rules::COUNTER_ZERO.id, 2));
}

#[test]
fn a_part_of_a_run_does_not_break_the_contracts_that_the_whole_keeps() {
    let mut sample = of_process(1, 2);
    sample.counters.clear();
    sample.launch("uncounted");
    let run = sample.check_json().file("in/r_counter_collection.csv", sample.counter_csv());
    assert_eq!(runs(run.rules("[[contract]]\nmin_launches = 3")), [3]);
}

#[test]
fn files_that_an_earlier_run_left_under_the_same_prefix_are_a_run_of_their_own() {
    let run = check().file("in/r_kernel_trace.csv", of_process(1, 5).kernel_csv());
    assert_eq!(runs(run.file("in/r_counter_collection.csv", of_process(2, 3).counter_csv())), [3, 5]);
}

#[test]
fn one_file_can_hold_several_processes() {
    let [one, other] = [of_process(1, 2), of_process(2, 3)];
    assert_eq!(runs(check().file("in/all.csv", one.counter_csv() + &other.counter_csv())), [2, 3]);

    let with_guid = |csv: String, guid: &str| -> String {
        csv.lines()
            .enumerate()
            .map(|(line, row)| format!("{},{row}\n", if line == 0 { "Guid" } else { guid }))
            .collect()
    };
    let joined =
        |csv: fn(&Sample) -> String| with_guid(csv(&one), "0000-a") + &with_guid(csv(&other), "0000-b");
    let run = check().file("in/out_kernel_trace.csv", joined(Sample::kernel_csv));
    assert_eq!(runs(run.file("in/out_counter_collection_trace.csv", joined(Sample::counter_csv))), [2, 3]);

    let mut json = one.json();
    json["rocprofiler-sdk-tool"].as_array_mut().unwrap().push(other.json()["rocprofiler-sdk-tool"][0].take());
    assert_eq!(runs(check().file("in/all_results.json", json.to_string())), [2, 3]);
}

#[test]
fn other_files_and_link_loops_in_a_folder_are_passed_over() {
    let run = of_process(1, 2).check_csv().file("in/r_kernel_stats.csv", "\"Name\",\"Calls\"\n\"a\",2\n");
    let run = run
        .file("in/test_results.json", "{\"tests\": []}")
        .file("in/log.txt", "")
        .file("in/test_results.txt", "")
        .file("in/._r_kernel_trace.csv", "\0\u{5}");
    std::os::unix::fs::symlink(".", run.path("in/loop")).unwrap();
    assert_eq!(runs(run), [2]);
}

#[test]
fn rocprofv3s_other_tables_can_be_named() {
    let tables = [
        ("r_scratch_memory_trace.csv", "Kind,Operation,Agent_Id,Queue_Id,Alloc_Flags,Start_Timestamp\n"),
        ("r_pc_sampling_host_trap.csv", "Sample_Timestamp,Exec_Mask,Dispatch_Id,Correlation_Id\n"),
    ];
    let run =
        tables.iter().fold(of_process(1, 2).check_csv(), |run, (name, text)| run.file(name, text).arg(name));
    assert_eq!(runs(run), [2]);
}

#[test]
fn the_rules_files_output_folder_keeps_the_verdict_of_a_guarded_run() {
    let run = || {
        let run = Run::command(["check", "in"]).rules("output = 'out'").file("out/summary.json", "earlier");
        of_process(1, 2).write_csv(run, "r")
    };
    run().run().passes();
    let ran = run().file("out/node1-7.guard.json", "{}").run().exits(0).says("holds a guarded run");
    assert_eq!((ran.read("out/summary.json").as_str(), ran.outputs("").len()), ("earlier", 2));
}

#[test]
fn the_output_folder_holds_this_check_alone() {
    let run = of_process(1, 2)
        .check_json()
        .args(["--junit", "junit.xml"])
        .file("out/checked-run-7.guard.json", "{}");
    let ran = run.run().passes();
    assert_eq!(ran.report().process.program, "app");
    assert!(
        roxmltree::Document::parse(&ran.read("junit.xml"))
            .unwrap()
            .descendants()
            .any(|node| node.has_tag_name("testcase"))
    );
}
