//! Files that rocprofv3's users published, read in place.

use std::collections::BTreeSet;
use std::path::PathBuf;

use rocprof_guard::config::Rules;
use rocprof_guard::formats::read::{Checked, check_paths};
use rocprof_guard::job::{self, Summary};
use rocprof_guard::report::{Rule, Severity, Verdict};
use rocprof_guard::rules;

use crate::support::shared;

fn path(name: &str) -> Option<PathBuf> {
    shared(&format!("real-files/{name}"))
}

fn read(name: &str) -> Option<Checked> {
    Some(check_paths(&[path(name)?], &Rules::default()).unwrap())
}

/// Asserts the dispatches of each run and the rules that fired, all as warnings.
#[track_caller]
fn passes(name: &str, dispatches: &[u64], rules: &[Rule]) -> Option<Summary> {
    let checked = read(name)?;
    let runs = checked.reports.iter().filter(|report| report.did_work);
    assert_eq!(runs.map(|report| report.totals.completed).collect::<Vec<_>>(), dispatches, "{name}");
    let summary = job::merge(checked.reports, checked.problems);
    let fired: BTreeSet<_> = summary.findings.iter().map(|finding| finding.rule).collect();
    assert_eq!(
        (summary.verdict, fired),
        (Verdict::Pass, rules.iter().map(|rule| rule.id).collect()),
        "{name}"
    );
    Some(summary)
}

#[test]
fn clean_runs_pass_with_no_finding() {
    passes("mi350-lds-counters", &[71, 241, 3], &[]);
    passes("mi325x-trace", &[70], &[]).inspect(|summary| {
        assert_eq!(summary.kernels.iter().map(|kernel| kernel.name.len()).max(), Some(5160));
    });
    passes("mi350-flydsl-trace", &[532], &[]);
    passes("course-sys-trace", &[1], &[])
        .inspect(|summary| assert_eq!(summary.examined[&rules::LAUNCH_LOST.id], Some(1)));
    passes("mkn-markers", &[3], &[]);
    passes("amd-docs-6.2", &[1], &[]);
    passes("virtual-gpu", &[6, 36], &[]);
}

#[test]
fn every_row_is_read() {
    let Some(rows) = read("course-sys-trace").map(|checked| checked.contents[0]) else { return };
    assert_eq!((rows.traced_dispatches, rows.copies, rows.hip_calls + rows.other_calls), (1, 3, 681 + 48));
    assert_eq!(read("mkn-markers").unwrap().contents[0].markers, 5);
}

#[test]
fn a_glitch_in_a_wave_count_is_found() {
    let Some(summary) = passes("w7900-glitch", &[3], &[rules::COUNTER_WAVES, rules::DISPATCH_GAP]) else {
        return;
    };
    let found: Vec<_> =
        summary.findings.iter().filter(|finding| finding.rule == rules::COUNTER_WAVES).collect();
    assert_eq!((found.len(), found[0].count), (1, 1));
    assert!(found[0].message.contains("116097") && found[0].details.concat().contains("8192"), "{found:?}");
}

#[test]
fn each_counter_that_the_power_level_silences_gets_one_warning() {
    let Some(summary) = passes("rx9070-7.2.4-zeros", &[2; 6], &[rules::COUNTER_ALWAYS_ZERO]) else { return };
    let mut warned: Vec<_> =
        summary.findings.iter().map(|finding| finding.place.counter.clone().unwrap()).collect();
    let mut silent: Vec<_> = summary.counters.iter().map(|counter| counter.name.clone()).collect();
    silent.retain(|name| name != "SQ_WAVES");
    warned.sort();
    silent.sort();
    assert_eq!(warned, silent);
}

#[test]
fn an_empty_file_is_inconclusive_and_named() {
    let Some(checked) = read("rx9070-empty") else { return };
    let summary = job::merge(checked.reports, checked.problems);
    assert_eq!((summary.verdict, summary.findings.len()), (Verdict::Inconclusive, 1));
    assert!(summary.findings[0].message.ends_with("r_counter_collection.csv: the file is empty"));
}

#[test]
fn trimmed_files_warn_only_of_gaps() {
    passes("strixhalo-decode", &[144, 34, 34], &[rules::DISPATCH_GAP])
        .inspect(|summary| assert_eq!(summary.examined[&rules::LAUNCH_LOST.id], None));
    passes("mi210-rewritten", &[4], &[rules::DISPATCH_GAP]);
}

#[test]
fn each_excerpt_of_amds_manual_is_read() {
    passes("amd-docs-7.0/counter_collection.csv", &[4], &[]);
    passes("amd-docs-7.0/kernel_trace.csv", &[9], &[rules::DISPATCH_GAP]);
    let tables = [
        ("hip_trace", 17),
        ("hsa_api_trace", 10),
        ("marker_api_trace", 5),
        ("memory_copy_trace", 4),
        ("rocpd-to-csv", 13),
    ];
    for (name, expected) in tables {
        let Some(checked) = read(&format!("amd-docs-7.0/{name}.csv")) else { return };
        let rows = checked.contents[0];
        assert_eq!(rows.hip_calls + rows.other_calls + rows.markers + rows.copies, expected, "{name}");
        assert_eq!((checked.problems, checked.reports[0].verdict), (vec![], Verdict::Inconclusive), "{name}");
    }
}

#[test]
fn ranges_place_kernels_without_a_hip_trace() {
    let Some(summary) = passes("mkn-markers", &[3], &[]) else { return };
    let regions: Vec<_> =
        summary.regions.iter().map(|it| (it.name.as_str(), it.entries, it.launches)).collect();
    assert_eq!(regions, [("launch", 3, 3), ("outer", 1, 3)]);
}

#[test]
fn csv_json_and_rocpd_agree() {
    let text = "[[contract]]\nregion = 'step'\nforbid = ['host-sync', 'allocation', 'device-to-host']\n\
        [[contract]]\nregion = 'forward'\nlaunches = { scale = 1, add = 0 }";
    for (name, rules) in
        [("ranges", Rules::parse(text, "guard.toml").unwrap()), ("streams", Rules::default())]
    {
        let Some(folder) = path(&format!("virtual-gpu/{name}")) else { return };
        let [csv, json, rocpd] = ["csv", "json", "db"].map(|extension| {
            let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
            paths.retain(|path| path.extension().unwrap() == extension);
            let report = check_paths(&paths, &rules).unwrap().reports.remove(0);
            (report.totals, report.findings, report.kernels, report.regions, report.counters, report.timeline)
        });
        assert_eq!(csv, json);
        assert_eq!(csv, rocpd);
        if name == "ranges" {
            let kinds: BTreeSet<_> =
                csv.1.iter().map(|finding| finding.place.kind.as_deref().unwrap()).collect();
            assert_eq!(kinds, ["allocation", "device-to-host", "host-sync"].into());
            assert!(
                csv.1
                    .iter()
                    .all(|finding| (finding.severity, finding.place.entry) == (Severity::Error, Some(3)))
            );
        }
    }
}
