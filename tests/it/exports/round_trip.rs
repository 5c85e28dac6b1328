//! `check` finds in an export what the guard found in the run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use fastrand::Rng;
use rocprof_guard::config::{Export, Rules};
use rocprof_guard::event::{
    AgentId, CounterId, Counting, Dispatch, Event, KernelId, QueueId, Span, ThreadId,
};
use rocprof_guard::formats::read::check_paths;
use rocprof_guard::report::{Report, RuleId, Severity, Totals, Verdict};
use rocprof_guard::rules;

use super::story::{ADD, COUNTERS, GPUS, SCALE, Story};
use crate::support::Run;

const FORMATS: [Export; 3] = [Export::Csv, Export::Json, Export::Rocpd];
const AWKWARD: KernelId = KernelId(7);
const SEEDS: u64 = 100;

/// What must come back: the verdict, the totals, launches by kernel, and how often each rule fired.
#[derive(Debug, PartialEq)]
struct Result {
    verdict: Verdict,
    totals: Totals,
    launches: BTreeMap<String, u64>,
    findings: BTreeMap<(RuleId, Severity), u64>,
}

fn result(report: &Report) -> Result {
    let mut findings = BTreeMap::new();
    for finding in &report.findings {
        *findings.entry((finding.rule, finding.severity)).or_default() += finding.count;
    }
    let launches = report.kernels.iter().map(|kernel| (kernel.name.clone(), kernel.launches)).collect();
    Result { verdict: report.verdict, totals: report.totals, launches, findings }
}

/// What the page plots.
fn course(report: &Report) -> Vec<(u64, u64, u64)> {
    report
        .timeline
        .iter()
        .map(|sample| (sample.ms.round() as u64, sample.in_flight, sample.completed))
        .collect()
}

#[track_caller]
fn check(paths: &[PathBuf]) -> Report {
    let mut checked = check_paths(paths, &Rules::default()).unwrap();
    assert_eq!((checked.reports.len(), &checked.problems[..]), (1, &[][..]), "{paths:?}");
    checked.reports.remove(0)
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    NoEnqueue,
    NoCompletion,
    OnlyEnqueue,
    Unseen,
    TwoEnqueues,
    TwoCompletions,
    UnknownAgent,
    UnknownKernel,
    QueueZero,
    EndsEarly,
    OtherGrid,
    NoRecord,
    TwoRecords,
    EmptyRecord,
    Leak,
    Value(f64),
    OtherCounter,
    FewerCounters,
}

#[rustfmt::skip]
const FAULTS: [Fault; 22] = {
    use Fault::*;
    [
        NoEnqueue, NoCompletion, OnlyEnqueue, Unseen, TwoEnqueues, TwoCompletions, UnknownAgent, UnknownKernel,
        QueueZero, EndsEarly, OtherGrid, NoRecord, TwoRecords, EmptyRecord, Leak, OtherCounter, FewerCounters,
        Value(0.0), Value(f64::NAN), Value(f64::INFINITY), Value(-1.0), Value(999.0),
    ]
};

/// Batches of launches on two GPUs, whose completions and records come in any order. Up to three go wrong.
fn random_story(random: &mut Rng) -> (Story, BTreeMap<u64, Fault>) {
    let is_counting = random.u8(..4) > 0;
    let mut story = if is_counting { Story::counting() } else { Story::new() };
    story.load(AWKWARD, "=kernel<\"a,b\">\n(ü)");
    let batches: Vec<u64> = (0..random.u8(1..6)).map(|_| random.u64(1..6)).collect();
    let fault = |_| (random.u64(1..=batches.iter().sum()), FAULTS[random.usize(..FAULTS.len())]);
    let faults: BTreeMap<_, _> = (0..batches.len().min(4) - 1).map(fault).collect();
    for size in batches {
        let counting = if is_counting {
            [Counting::Due, Counting::Due, Counting::Declined, Counting::Optional][random.usize(..4)]
        } else {
            Counting::Off
        };
        let mut later = Vec::new();
        for _ in 0..size {
            let dispatch = Dispatch {
                agent: GPUS[random.usize(..2)],
                queue: QueueId(random.u64(1..4)),
                thread: ThreadId(random.u32(4100..4103)),
                ..story.dispatch([ADD, SCALE, AWKWARD][random.usize(..3)])
            };
            let is_counted = counting == Counting::Due || (counting == Counting::Optional && random.bool());
            later.extend(launch(
                &mut story,
                dispatch,
                (counting, is_counted),
                faults.get(&dispatch.id.0).copied(),
            ));
        }
        random.shuffle(&mut later);
        story.events.extend(later.into_iter().flatten());
    }
    (story, faults)
}

/// Tells of the launch, and returns what follows it: groups of events that each stay together.
fn launch(
    story: &mut Story,
    mut dispatch: Dispatch,
    (counting, is_counted): (Counting, bool),
    fault: Option<Fault>,
) -> Vec<Vec<Event>> {
    use Fault::*;
    let mut values = vec![(COUNTERS[0].0, 4.0), (COUNTERS[1].0, 0.125)];
    let (mut enqueues, mut completions, mut records) = (1, 1, usize::from(is_counted));
    match fault {
        Some(NoEnqueue) => enqueues = 0,
        Some(NoCompletion) => completions = 0,
        Some(OnlyEnqueue) => (completions, records) = (0, 0),
        Some(Unseen) => (enqueues, completions, records) = (0, 0, 0),
        Some(TwoEnqueues) => enqueues = 2,
        Some(TwoCompletions) => completions = 2,
        Some(UnknownAgent) => dispatch.agent = AgentId(999),
        Some(UnknownKernel) => dispatch.kernel = KernelId(999),
        Some(QueueZero) => dispatch.queue = QueueId(0),
        Some(NoRecord) => records = 0,
        Some(TwoRecords) => records *= 2,
        Some(EmptyRecord) => values.clear(),
        Some(Leak) => records = usize::from(counting != Counting::Off),
        Some(Value(value)) => values[0].1 = value,
        Some(OtherCounter) => values[0].0 = CounterId(999),
        Some(FewerCounters) => values.truncate(1),
        Some(EndsEarly | OtherGrid) | None => {}
    }
    let is_leak = fault == Some(Leak) && records > 0;
    let counting = if is_leak { Counting::Declined } else { counting };
    (0..enqueues).for_each(|_| story.enqueue(dispatch, counting));
    let span = story.span();
    let completed = Event::Completed {
        dispatch: if fault == Some(OtherGrid) {
            Dispatch { grid: [2, 128, 1], ..dispatch }
        } else {
            dispatch
        },
        span: if fault == Some(EndsEarly) { Span { start: span.end, end: span.start } } else { span },
    };
    let mut record = Story::bare();
    record.count(dispatch, span, &values);
    [vec![vec![completed]; completions], vec![record.events; records]].concat()
}

#[test]
fn any_run_checks_the_same_from_each_format() {
    let mut fired = BTreeSet::new();
    let mut differences = Vec::new();
    for seed in 0..SEEDS {
        let (story, faults) = random_story(&mut Rng::with_seed(seed));
        let expected = result(&story.report());
        fired.extend(expected.findings.keys().map(|(rule, _)| rule.as_str()));
        for format in FORMATS {
            let found = result(&check(&[story.export(&[format]).0.path().into()]));
            if found != expected {
                differences.push(format!(
                    "seed {seed}, {format:?}, {faults:?}\n  live {expected:?}\n  file {found:?}"
                ));
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    let all = "counter-invalid counter-missing counter-unavailable counter-waves counter-zero \
        dispatch-duplicate dispatch-gap dispatch-invalid dispatch-orphan dispatch-unfinished gating-leak";
    assert_eq!(fired, all.split(' ').collect());
}

#[test]
fn a_simulated_run_checks_the_same_from_each_format() {
    let faults = "lose-complete lose-enqueue double-complete corrupt-id corrupt-kernel corrupt-agent lose-record \
        double-record nan-counter wrong-counter lose-launch hang memory-fault";
    for (seed, fault) in (1..).zip([""].into_iter().chain(faults.split(' '))) {
        let hang_timeout = if fault == "hang" { "hang_timeout = '300ms'" } else { "" };
        let rules = format!(
            "counters = ['SQ_WAVES', 'GRBM_COUNT']\nexport = ['csv', 'json', 'rocpd']\n{hang_timeout}"
        );
        // Another thread's graph capture would excuse a lost launch, and a failed sync would end the program.
        let scene = if matches!(fault, "lose-launch" | "memory-fault") { "no-wait 60" } else { "mixed 60" };
        let run = Run::scene(scene).rules(&rules).env("SIM_SEED", seed.to_string()).env("SIM_GPUS", "2");
        let ran = if fault.is_empty() { run } else { run.fault(&format!("{fault}@{}", 3 * seed)) }.run();
        let live = ran.report();
        assert_eq!(live.verdict == Verdict::Pass, fault.is_empty(), "{fault}{ran}");
        for suffix in [".csv", "_results.json", "_results.db"] {
            let checked = check(&ran.outputs(suffix));
            assert_eq!(result(&checked), result(&live), "{fault}, {suffix}");
            assert!(checked.simulated);
            assert_eq!(course(&checked), course(&live), "{fault}, {suffix}");
        }
    }
}

#[test]
fn a_row_that_is_removed_from_an_export_is_missed() {
    let mut story = Story::counting();
    (0..3).for_each(|_| story.run(ADD, Counting::Due));
    let exported = story.export(&[Export::Csv]);
    let path = exported.file("counter_collection.csv");
    let text = std::fs::read_to_string(&path).unwrap();
    std::fs::write(
        &path,
        text.split_inclusive('\n').filter(|row| !row.starts_with("1002,")).collect::<String>(),
    )
    .unwrap();
    let [finding] = &check(&[exported.0.path().into()]).findings[..] else { panic!("not one finding") };
    assert_eq!((finding.rule, finding.place.dispatch_id), (rules::COUNTER_MISSING.id, Some(2)));
}

#[test]
fn an_export_that_lost_its_last_rows_is_no_pass() {
    let mut story = Story::new();
    (0..3).for_each(|_| story.run(ADD, Counting::Off));
    let exported = story.export(&[Export::Csv]);
    let path = exported.file("kernel_trace.csv");
    let text = std::fs::read_to_string(&path).unwrap();
    std::fs::write(&path, text.split_inclusive('\n').take(3).collect::<String>()).unwrap();
    let report = check(&[path]);
    assert_eq!(report.verdict, Verdict::Inconclusive);
    assert_eq!(report.findings[0].message, "the export had 3 dispatches, and its files now hold 2");
}
