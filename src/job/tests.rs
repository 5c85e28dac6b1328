use std::collections::BTreeMap;
use std::fs;

use super::*;
use crate::config::Rules;
use crate::report::store::write_report;
use crate::report::text::Style;
use crate::report::*;
use crate::rules;

fn worker(pid: u32, launches: u64) -> Report {
    Report {
        format: FORMAT,
        verdict: Verdict::Pass,
        totals: Totals { enqueued: launches, completed: launches, ..Totals::default() },
        ending: Ending::Finalized,
        did_work: true,
        process: Process { host: "node".into(), pid, program: "app".into(), ..Process::default() },
        examined: [(rules::DISPATCH_UNFINISHED.id, Some(launches)), (rules::COUNTER_ZERO.id, None)].into(),
        kernels: vec![KernelTotals { name: "add".into(), launches, time_ns: 5 }],
        ..Report::default()
    }
}

fn rank(rank: u32, world_size: u32, launches: u64) -> Report {
    let mut report = worker(100 + rank, launches);
    (report.process.rank, report.process.world_size) = (Some(rank), Some(world_size));
    report
}

fn idle(pid: u32) -> Report {
    let findings =
        vec![Finding::new(rules::NO_GPU_WORK, "none"), Finding::new(rules::CONTRACT_LAUNCHES, "0 of 5")];
    Report { did_work: false, findings, kernels: Vec::new(), ..worker(pid, 0) }
}

fn with(mut report: Report, finding: Finding) -> Report {
    report.findings.push(finding);
    report
}

fn with_contract(mut report: Report, judged: u64) -> Report {
    let contract = "guard.toml:3".to_owned();
    report.contracts.push(ContractUse { contract: contract.clone(), judged, ..ContractUse::default() });
    let place = Place { contract: Some(contract), ..Place::default() };
    report
        .findings
        .extend((judged == 0).then(|| Finding::new(rules::CONTRACT_UNUSED, "never ran").at(place)));
    report
}

const NOTHING: [RuleId; 0] = [];

fn rules_found(reports: Vec<Report>) -> Vec<RuleId> {
    merge(reports, Vec::new()).findings.iter().map(|finding| finding.rule).collect()
}

#[test]
fn launches_add_up_and_idle_processes_are_left_out() {
    let summary = merge(vec![worker(1, 10), idle(2), worker(3, 5)], Vec::new());
    assert_eq!((summary.verdict, summary.totals.enqueued), (Verdict::Pass, 15));
    assert_eq!((summary.processes.len(), summary.idle_processes), (2, 1));
    assert_eq!(summary.kernels, [KernelTotals { name: "add".into(), launches: 15, time_ns: 10 }]);
    assert_eq!(
        summary.examined,
        [(rules::DISPATCH_UNFINISHED.id, Some(15)), (rules::COUNTER_ZERO.id, None)].into()
    );
    assert_eq!(summary.text(Style::PLAIN).lines().count(), 1);
}

#[test]
fn a_job_without_evidence_is_inconclusive() {
    assert_eq!(rules_found(Vec::new()), [rules::NOT_LOADED.id]);
    assert_eq!(rules_found(vec![idle(1)]), [rules::NO_GPU_WORK.id]);
    assert_eq!(rules_found(vec![idle(1), idle(2)]), [rules::NO_GPU_WORK.id]);
    let broken = with(idle(2), Finding::new(rules::GUARD_FAILED, "panic"));
    assert_eq!(rules_found(vec![worker(1, 1), broken]), [rules::GUARD_FAILED.id]);
}

#[test]
fn a_snapshot_is_never_a_pass_even_if_it_shows_no_work() {
    for report in [worker(2, 3), idle(2)] {
        let snapshot = Report { ending: Ending::Running, ..report };
        assert_eq!(rules_found(vec![worker(1, 1), snapshot.clone()]), [rules::INCOMPLETE.id]);
        assert_eq!(rules_found(vec![snapshot]), [rules::INCOMPLETE.id]);
    }
}

#[test]
fn a_contract_is_unused_only_if_no_process_judged_it() {
    assert_eq!(rules_found(vec![with_contract(worker(1, 1), 0), with_contract(worker(2, 1), 4)]), NOTHING);
    let nobody =
        vec![with_contract(worker(1, 1), 0), with_contract(worker(2, 1), 0), with_contract(idle(3), 1)];
    assert_eq!(rules_found(nobody), [rules::CONTRACT_UNUSED.id]);
}

#[test]
fn a_baselines_region_is_missed_only_if_no_process_ran_it() {
    let in_step = |entry| {
        let place = Place { region: Some("step".into()), entry, ..Place::default() };
        with(worker(1, 1), Finding::new(rules::CONTRACT_BASELINE, "differs").at(place))
    };
    let regions = vec![RegionTotals { name: "step".into(), entries: 1, ..RegionTotals::default() }];
    let ran_it = Report { regions, ..worker(2, 1) };
    assert_eq!(rules_found(vec![in_step(None), ran_it.clone()]), NOTHING);
    assert_eq!(rules_found(vec![in_step(None), worker(2, 1)]), [rules::CONTRACT_BASELINE.id]);
    assert_eq!(rules_found(vec![in_step(Some(1)), ran_it]), [rules::CONTRACT_BASELINE.id]);
}

#[test]
fn the_same_finding_in_many_processes_is_folded_and_names_them() {
    let reports = (0..6).map(|n| with(rank(n, 6, 1), Finding::new(rules::LAUNCH_LOST, "lost").times(2)));
    let summary = merge(reports.rev().collect(), Vec::new());
    let [finding] = &summary.findings[..] else { panic!("{summary:?}") };
    assert_eq!((finding.count, finding.place.source.as_deref()), (12, Some("rank 0 (pid 100 on node)")));
    assert!(
        finding.details[0].starts_with("also in rank 1 ") && finding.details[0].ends_with("and 2 others")
    );
}

#[test]
fn missing_ranks_and_idle_ranks_are_named() {
    let helper = Report { did_work: false, ..rank(1, 8, 0) };
    let summary = merge(vec![rank(0, 8, 1), helper, rank(5, 8, 1), rank(6, 8, 1)], Vec::new());
    assert_eq!(summary.verdict, Verdict::Inconclusive);
    assert_eq!(summary.findings[0].message, "no report from ranks 2-4, 7 of 8");
    assert_eq!(summary.findings[0].count, 4);
    assert_eq!(summary.findings[1].message, "no GPU work from rank 1 of 8");
    assert_eq!(merge(vec![rank(0, u32::MAX, 1)], Vec::new()).findings[0].count, u64::from(u32::MAX) - 1);
}

#[test]
fn the_rank_that_differs_from_the_rest_is_named() {
    let job = |counts: [u64; 4]| (0..4).map(|n| rank(n, 4, counts[n as usize])).collect::<Vec<_>>();
    let summary = merge(job([9, 10, 10, 10]), Vec::new());
    assert_eq!(summary.findings[0].message, "the launch counts of rank 0 differ from those of ranks 1-3");
    assert_eq!(summary.findings[0].details, ["add: 9 launches against 10"]);
    assert_eq!(rules_found(job([1, 2, 3, 4])), NOTHING);

    let mut with_copies = job([7; 4]);
    with_copies[2].kernels.push(KernelTotals {
        name: "__amd_rocclr_copyBuffer".into(),
        launches: 1,
        time_ns: 0,
    });
    assert_eq!(rules_found(with_copies), NOTHING);
}

#[test]
fn users_can_change_the_weight_of_a_jobs_findings() {
    let verdict = |toml| {
        let mut summary = merge(vec![rank(0, 3, 1), rank(1, 3, 2)], Vec::new());
        let rules = Rules { severities: BTreeMap::from_iter(toml), ..Rules::default() };
        summary.adjust(&rules);
        summary.verdict
    };
    assert_eq!(verdict(None), Verdict::Inconclusive);
    assert_eq!(verdict(Some((rules::RANK_MISSING.id, Severity::Off))), Verdict::Pass);
    assert_eq!(verdict(Some((rules::RANK_DIFFERS.id, Severity::Error))), Verdict::Fail);
}

#[test]
fn baselines_are_united_in_a_fixed_order() {
    let of = |counts: &[u64]| -> Baseline {
        let shapes = counts.iter().map(|&count| [("add".to_owned(), count)].into()).collect();
        [("gfx90a".to_owned(), [("step".to_owned(), shapes)].into())].into()
    };
    assert_eq!(merge_baselines([of(&[3, 1]), of(&[2, 3])]), of(&[1, 2, 3]));
}

#[test]
fn a_folder_gives_its_reports_and_names_those_it_cannot_read() {
    let dir = tempfile::tempdir().unwrap();
    for (folder, pids) in [("", 0..150), ("task-1", 150..151), ("attempt-1", 151..152)] {
        fs::create_dir_all(dir.path().join(folder)).unwrap();
        pids.for_each(|pid| drop(write_report(&dir.path().join(folder), &worker(pid, 1)).unwrap()));
    }
    fs::write(dir.path().join("node-999.guard.json"), "{\"format\": 1, \"verd").unwrap();
    fs::write(dir.path().join("notes.json"), "mine").unwrap();

    let Folder { reports, problems } = read_folder(dir.path()).unwrap();
    let summary = merge(reports, problems);
    assert_eq!((summary.totals.enqueued, summary.broken_rules()), (151, vec![rules::BAD_INPUT.id]));
    assert!(summary.findings[0].message.contains("node-999.guard.json"));
    summary.write(dir.path()).unwrap();
    assert_eq!(Summary::read(dir.path()).unwrap(), summary);
}

#[test]
fn junit_has_a_case_for_each_rule_and_keeps_names_as_text() {
    let name = "k<\"a\" & ]]>\u{1b}\u{ffff}";
    let failed = with(worker(1, 2), Finding::new(rules::HANG, name).detail(name));
    let xml = junit(&merge(vec![failed], vec![Finding::new(rules::BAD_INPUT, "cut short")]), name);
    let document = roxmltree::Document::parse(&xml).unwrap();
    let cases = document.descendants().filter(|node| node.has_tag_name("testcase"));
    let outcomes: Vec<_> = cases
        .map(|it| (it.attribute("name").unwrap(), it.first_element_child().unwrap().tag_name().name()))
        .collect();
    let expected = [
        ("verdict", "failure"),
        ("bad-input", "error"),
        ("counter-zero", "skipped"),
        ("dispatch-unfinished", "system-out"),
        ("hang", "failure"),
    ];
    assert_eq!(outcomes, expected);
    let counts = |node: roxmltree::Node| {
        ["tests", "failures", "errors", "skipped"].map(|it| node.attribute(it).unwrap_or("none").to_owned())
    };
    assert_eq!(counts(document.root_element()), ["5", "2", "1", "none"]);
    assert_eq!(counts(document.root_element().first_element_child().unwrap()), ["5", "2", "1", "1"]);
    assert!(
        document
            .descendants()
            .any(|it| it.attribute("message").is_some_and(|it| it.starts_with("k<\"a\" & ]]>")))
    );
}

#[test]
fn a_process_with_no_sdk_explains_why_no_work_was_seen() {
    let summary = merge(vec![with(idle(1), Finding::new(rules::NOT_LOADED, "no SDK"))], Vec::new());
    let found: Vec<_> = summary.findings.iter().map(|finding| finding.rule).collect();
    assert_eq!((summary.verdict, found), (Verdict::Inconclusive, vec![rules::NOT_LOADED.id]));
}

#[test]
fn a_warning_about_a_call_counts_in_a_process_with_no_gpu_work() {
    let place = Place { call: Some("hipMalloc".into()), ..Place::default() };
    let warned = with(idle(2), Finding::new(rules::CAPTURE_BROKEN, "broken").at(place));
    let summary = merge(vec![worker(1, 3), warned], Vec::new());
    let found: Vec<_> = summary.findings.iter().map(|finding| finding.rule).collect();
    assert_eq!((summary.verdict, found), (Verdict::Pass, vec![rules::CAPTURE_BROKEN.id]));
}
