//! `stream-race` against a slow model: a graph of all calls, searched for paths, and each access as its set of bytes.

use std::collections::BTreeSet;

use super::*;

const BYTES: u64 = 96;
/// Two in device memory, and one pinned.
const BUFFERS: [u64; 3] = [0x10_0000, 0x20_0000, 0x30_0000];
/// The null stream, two blocking ones and two that are not.
const STREAMS: [u64; 5] = [0, 0x10, 0x20, 0x30, 0x40];
const EVENTS: [u64; 3] = [0x100, 0x200, 0x300];

fn is_blocking(stream: u64) -> bool {
    stream <= 0x20
}

/// A call. The host's waits have no stream.
#[derive(Default)]
struct Step {
    stream: Option<u64>,
    recorded: Option<u64>,
    /// All steps from which a path leads here.
    after: BTreeSet<usize>,
    reads: BTreeSet<u64>,
    writes: BTreeSet<u64>,
}

#[derive(Default)]
struct Model(Vec<Step>);

impl Model {
    /// Each step follows the host's waits so far, and those that `follows` picks.
    fn add(&mut self, mut step: Step, follows: impl Fn(usize, &Step) -> bool) {
        for (index, earlier) in self.0.iter().enumerate() {
            let is_in_line = step.stream.zip(earlier.stream).is_some_and(|(own, other)| {
                own == other || (own.min(other) == 0 && is_blocking(own.max(other)))
            });
            if earlier.stream.is_none() || is_in_line || follows(index, earlier) {
                step.after.extend(earlier.after.iter().chain([&index]));
            }
        }
        self.0.push(step);
    }

    fn last_record(&self, event: u64) -> Option<usize> {
        self.0.iter().rposition(|step| step.recorded == Some(event))
    }

    fn race(&self, first: usize, second: usize) -> bool {
        let (a, b) = (&self.0[first], &self.0[second]);
        let clash = |a: &Step, b: &Step| !a.writes.is_disjoint(&b.reads) || !a.writes.is_disjoint(&b.writes);
        first < second && !b.after.contains(&first) && (clash(a, b) || clash(b, a))
    }
}

/// A place for `depth` slices of `height` rows of `width` bytes.
fn place(
    random: &mut fastrand::Rng,
    buffer: u64,
    [width, height, depth]: [u64; 3],
) -> (u64, Pitch, BTreeSet<u64>) {
    let row = width + random.u64(0..4);
    let slice = row * (height + random.u64(0..2));
    let start = buffer + random.u64(0..=BYTES - slice * depth);
    let rows = (0..depth).flat_map(|z| (0..height).map(move |y| start + z * slice + y * row));
    (start, Pitch { row, slice }, rows.flat_map(|first| first..first + width).collect())
}

/// Makes one random call, and adds it to the model.
fn step(random: &mut fastrand::Rng, story: &mut Story, model: &mut Model) {
    let (stream, event) = (random.choice(STREAMS).unwrap(), random.choice(EVENTS).unwrap());
    let (on_stream, record) = (Step { stream: Some(stream), ..Step::default() }, model.last_record(event));
    story.on_stream(stream).at(model.0.len() as u32 + 1).thread = random.choice([MAIN, OTHER]).unwrap();
    match random.u32(0..40) {
        0..20 => {
            let sizes @ [width, height, depth] = match random.u32(0..3) {
                0 => [random.u64(1..40), 1, 1],
                _ => [random.u64(1..6), random.u64(1..5), random.u64(1..3)],
            };
            let (destination, step) = (random.usize(0..3), random.usize(1..3));
            let (to, to_pitch, writes) = place(random, BUFFERS[destination], sizes);
            let (from, from_pitch, reads) = place(random, BUFFERS[(destination + step) % 3], sizes);
            let rows = (height * depth > 1)
                .then(|| Box::new(Rows { height, depth, to: to_pitch, from: from_pitch }));
            let extent = Extent { width, rows };
            if random.bool() {
                story.call("hipMemsetAsync", Op::Fill { address: to, extent, is_async: true });
                model.add(Step { writes, ..on_stream }, |_, _| false);
            } else {
                story.call("hipMemcpyAsync", Op::Copy(Transfer { extent, ..copy_of(to, from, 0) }));
                model.add(Step { reads, writes, ..on_stream }, |_, _| false);
            }
        }
        20..28 => {
            story.call("hipEventRecord", Op::Record { event });
            model.add(Step { recorded: Some(event), ..on_stream }, |_, _| false);
        }
        28..36 => {
            story.call("hipStreamWaitEvent", Op::WaitEvent { event });
            model.add(on_stream, |index, _| Some(index) == record);
        }
        36 => {
            story.call("hipEventSynchronize", Op::Wait(Awaited::Event(event)));
            model.add(Step::default(), |index, _| Some(index) == record);
        }
        37 | 38 => {
            story.call("hipStreamSynchronize", Op::Wait(Awaited::Stream));
            let is_awaited = |other| other == stream || (stream == 0 && is_blocking(other));
            model.add(Step::default(), |_, earlier| earlier.stream.is_some_and(is_awaited));
        }
        _ => {
            story.call("hipDeviceSynchronize", Op::Wait(Awaited::Device));
            model.add(Step::default(), |_, _| true);
        }
    }
}

/// The rule names one partner for each call that races with any before it.
#[test]
fn the_rule_and_the_model_agree_on_every_call_of_random_programs() {
    let (mut racing, mut clean) = (0, 0);
    for seed in 0..600 {
        let (mut random, mut story, mut model) =
            (fastrand::Rng::with_seed(seed), Story::new(""), Model::default());
        for (buffer, kind) in
            BUFFERS.into_iter().zip([MemoryKind::Device, MemoryKind::Device, MemoryKind::Pinned])
        {
            story.allocate(buffer, BYTES, kind);
        }
        for stream in STREAMS.into_iter().skip(1) {
            let is_non_blocking = !is_blocking(stream);
            story.call("hipStreamCreate", Op::CreateStream { stream: StreamHandle(stream), is_non_blocking });
        }
        (0..60).for_each(|_| step(&mut random, &mut story, &mut model));

        let index = |lines: &[String]| lines[0]["line ".len()..].parse::<usize>().unwrap() - 1;
        let races = story.report().findings.into_iter().filter(|finding| finding.rule.0 == "stream-race");
        let found: Vec<_> =
            races.map(|race| (index(&race.related[0].backtrace), index(&race.backtrace))).collect();
        let expected: Vec<_> =
            (0..60).filter(|&second| (0..second).any(|first| model.race(first, second))).collect();
        assert_eq!(
            found.iter().map(|&(_, second)| second).collect::<BTreeSet<_>>(),
            expected.iter().copied().collect(),
            "seed {seed}"
        );
        assert!(found.iter().all(|&(first, second)| model.race(first, second)), "seed {seed}: {found:?}");
        racing += expected.len();
        clean += model.0.iter().filter(|step| !step.writes.is_empty()).count() - expected.len();
    }
    println!("{racing} calls race, and {clean} do not");
    assert!(racing > 2000 && clean > 2000, "{racing} and {clean}");
}
