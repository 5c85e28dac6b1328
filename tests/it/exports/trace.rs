//! The Perfetto trace, as the protos of the `perfetto` Python package read it.

use rocprof_guard::config::Export;
use rocprof_guard::event::{Counting, Event, Span};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::story::{ADD, COUNTERS, SCALE, Story, one_of_each};
use super::tools::{has_python_packages, python, succeeds};
use crate::support::project;

#[derive(Debug, Deserialize)]
pub struct Slice {
    pub track: String,
    pub category: String,
    pub name: String,
    pub start: u64,
    pub end: u64,
    pub depth: u32,
    pub value: f64,
    pub flows_out: Vec<u64>,
    pub flows_in: Vec<u64>,
    pub args: Map<String, Value>,
}

/// None if the test is to be skipped.
pub fn slices(story: &Story) -> Option<Vec<Slice>> {
    has_python_packages(&["perfetto"]).then(|| {
        let exported = story.export(&[Export::Perfetto]);
        let script = project("tests/it/exports/read_trace.py");
        serde_json::from_slice(&succeeds(python().arg(script).arg(exported.file("results.pftrace"))).stdout)
            .unwrap()
    })
}

fn of<'a>(slices: &'a [Slice], category: &str) -> Vec<&'a Slice> {
    slices.iter().filter(|slice| slice.category == category).collect()
}

#[test]
fn each_record_is_on_its_track_and_launches_flow_to_kernels() {
    let Some(slices) = slices(&one_of_each()) else { return };
    let named: Vec<_> =
        slices.iter().filter(|it| !it.name.is_empty()).map(|it| (&*it.track, &*it.name)).collect();
    assert_eq!(
        named,
        [
            ("ROCTx ranges", "step"),
            ("HIP calls", "hipMalloc"),
            ("HSA calls", "hsa_amd_memory_pool_allocate"),
            ("Copies to GPU 0", "MEMORY_COPY_HOST_TO_DEVICE"),
            ("Launches", "add"),
            ("GPU 0 queue 1", "add(int, float*, float*)"),
            ("Launches", "scale"),
            ("GPU 0 queue 1", "void ops::scale<float, 2>(float*)"),
            ("ROCTx", "stepped"),
        ]
    );
    let out: Vec<_> = of(&slices, "launch").iter().map(|launch| launch.flows_out[0]).collect();
    let into: Vec<_> = of(&slices, "kernel_dispatch").iter().map(|kernel| kernel.flows_in[0]).collect();
    assert!(out == into && out[0] != out[1]);
    let waves: Vec<_> = slices.iter().filter(|it| it.track == "GPU 0 SQ_WAVES").map(|it| it.value).collect();
    assert_eq!(waves, [4.0, 0.0, 4.0, 0.0]);
}

#[test]
fn kernels_that_overlap_or_are_reported_late_keep_their_times() {
    let (mut story, mut random) = (Story::new(), fastrand::Rng::with_seed(3));
    let mut spans = Vec::new();
    for _ in 0..400 {
        let (dispatch, start) = (story.dispatch(ADD), 2_000_000 + random.u64(..200));
        let span = Span { start, end: start + random.u64(..100) };
        story.enqueue(dispatch, Counting::Off);
        story.tell(Event::Completed { dispatch, span });
        spans.push(span);
    }
    let Some(slices) = slices(&story) else { return };
    let mut kernels = of(&slices, "kernel_dispatch");
    kernels.sort_by_key(|kernel| kernel.args["dispatch_id"].as_u64());
    assert_eq!(kernels.iter().map(|it| Span { start: it.start, end: it.end }).collect::<Vec<_>>(), spans);
}

#[test]
fn findings_are_marked_at_their_dispatches() {
    let mut story = Story::counting();
    let [zero, stuck] = [story.dispatch(ADD), story.dispatch(SCALE)];
    story.enqueue(zero, Counting::Due);
    let span = story.span();
    story.tell(Event::Completed { dispatch: zero, span });
    story.count(zero, span, &COUNTERS.map(|(id, _)| (id, 0.0)));
    story.enqueue(stuck, Counting::Due);
    story.run(ADD, Counting::Due);
    let Some(slices) = slices(&story) else { return };
    let [unfinished] = of(&slices, "unfinished")[..] else { panic!("{slices:?}") };
    assert_eq!((unfinished.start, unfinished.end), (span.end + 1000, of(&slices, "kernel_dispatch")[1].end));
    let marks: Vec<_> = of(&slices, "finding").iter().map(|it| (&*it.name, &*it.track, it.start)).collect();
    assert_eq!(
        marks,
        [
            ("error[counter-zero]", "Findings", span.start),
            ("error[counter-zero]", "GPU 0 queue 1", span.start),
            ("error[dispatch-unfinished]", "Findings", unfinished.start),
            ("error[dispatch-unfinished]", "GPU 0 queue 1", unfinished.start),
        ]
    );
}
