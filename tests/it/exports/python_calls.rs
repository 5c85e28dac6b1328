//! Python calls in the three formats of rocprofiler-systems, with the counts that its own tests expect.

use std::fs;

use rocprof_guard::config::Export;
use rocprof_guard::event::{Event, Function, FunctionId};

use super::story::{MAIN, Story};
use super::tools::{file_names, query, read_json};
use super::trace::slices;

const LABELS: [&str; 3] = ["[run][main.py:31]", "[fib][main.py:13]", "[inefficient][main.py:17]"];
const FIB_CALLS: [u64; 10] = [5, 10, 20, 40, 80, 160, 260, 220, 80, 10];
const ANNOTATIONS: [&str; 6] = ["argcount", "file", "lasti", "line", "nlocals", "stacksize"];

fn call(story: &mut Story, function: u32, body: impl FnOnce(&mut Story)) {
    let at = story.tick();
    story.tell(Event::FunctionEntered {
        thread: MAIN,
        function: FunctionId(function),
        line: 13,
        offset: 0,
        at,
    });
    body(story);
    let at = story.tick();
    story.tell(Event::FunctionLeft { thread: MAIN, at });
}

fn fib(story: &mut Story, n: u32) {
    call(story, 1, |story| (1..=2).filter(|_| n >= 2).for_each(|back| fib(story, n - back)));
}

/// Five runs of `fib(10)` and `inefficient`, inside a ROCTx range that must not add to their depth.
fn five_runs(annotations: Option<[u32; 3]>) -> Story {
    let mut story = Story::bare();
    for (id, label) in (0..).zip(LABELS) {
        let function =
            Function { label: label.into(), file: "/app/main.py".into(), annotations, ..Function::default() };
        story.tell(Event::Function { id: FunctionId(id), function: Box::new(function) });
    }
    story.push("all");
    for _ in 0..5 {
        call(&mut story, 0, |story| {
            fib(story, 10);
            call(story, 2, |_| {});
        });
    }
    story.pop();
    story
}

/// Label, depth and count, in pre-order.
fn expected() -> Vec<(&'static str, u64, u64)> {
    let fib = (1..).zip(FIB_CALLS).map(|(depth, count)| (LABELS[1], depth, count));
    [(LABELS[0], 0, 5)].into_iter().chain(fib).chain([(LABELS[2], 1, 5)]).collect()
}

#[test]
fn timemory_has_the_tree_in_pre_order() {
    let exported = five_runs(None).export(&[Export::Timemory]);
    assert_eq!(file_names(exported.0.path()), ["4100_trip_count.json", "4100_trip_count.txt"]);
    let json = read_json(&exported.file("trip_count.json"));
    let graph = json["timemory"]["trip_count"]["ranks"][0]["graph"].as_array().unwrap();
    let text = fs::read_to_string(exported.file("trip_count.txt")).unwrap();
    let lines: Vec<_> = text.lines().filter(|line| line.contains(">>>")).collect();
    assert_eq!((graph.len(), lines.len()), (12, 12));
    for ((node, line), (label, depth, count)) in graph.iter().zip(lines).zip(expected()) {
        let branch = if depth == 0 { String::new() } else { "  ".repeat(depth as usize - 1) + "|_" };
        let prefix = format!("|0>>> {branch}{label}");
        assert!(
            node["prefix"] == prefix && node["depth"] == depth && node["entry"]["laps"] == count,
            "{node}"
        );
        let cells = line.strip_prefix(&format!("| {prefix}")).unwrap().replace(' ', "");
        assert_eq!(cells, format!("|{count}|{depth}|trip_count|{count}|"));
    }
}

#[test]
fn rocpd_has_a_region_for_each_call_and_annotations_if_asked() {
    let [plain, annotated] = [None, Some([1, 2, 3])].map(|it| five_runs(it).export(&[Export::Rocpd]));
    let rows = |sql| query(&annotated.file("results.db"), sql);
    let counts = [format!("{}|885", LABELS[1]), format!("{}|5", LABELS[2]), format!("{}|5", LABELS[0])];
    assert_eq!(rows("SELECT name, total_calls FROM top WHERE name LIKE '[%' ORDER BY 1"), counts);
    assert_eq!(rows("SELECT name, COUNT(*) FROM regions WHERE category = 'python' GROUP BY 1"), counts);
    assert_eq!(rows("SELECT ROUND(SUM(percentage), 1) FROM top"), ["100"]);
    assert_eq!(
        rows("SELECT name, COUNT(*) FROM region_args GROUP BY 1"),
        ANNOTATIONS.map(|it| format!("{it}|895"))
    );
    assert_eq!(
        rows("SELECT DISTINCT type, value FROM region_args WHERE name = 'file'"),
        ["string|/app/main.py"]
    );
    assert_eq!(query(&plain.file("results.db"), "SELECT COUNT(*) FROM region_args"), ["0"]);
}

#[test]
fn perfetto_has_a_slice_for_each_call_and_annotations_if_asked() {
    for (annotations, keys) in [(None, &[][..]), (Some([1, 2, 3]), &ANNOTATIONS[..])] {
        let Some(slices) = slices(&five_runs(annotations)) else { return };
        let mut counts: Vec<(&str, u64, u64)> = Vec::new();
        for slice in slices.iter().filter(|slice| slice.category == "python") {
            assert_eq!(
                (&*slice.track, slice.args.keys().collect::<Vec<_>>().len()),
                ("thread 4100", keys.len())
            );
            assert!(keys.iter().all(|key| slice.args.contains_key(*key)));
            match counts.iter_mut().find(|it| (it.0, it.1) == (&slice.name, slice.depth.into())) {
                Some(known) => known.2 += 1,
                None => counts.push((&slice.name, slice.depth.into(), 1)),
            }
        }
        assert_eq!(counts, expected());
    }
}
