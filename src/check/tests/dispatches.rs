use super::*;
use crate::report::Verdict;
use crate::rules;

#[test]
fn completions_may_come_in_any_order() {
    let mut story = Story::new("");
    let (first, second) = (story.draft(ADD), story.draft(ADD));
    [second, first]
        .map(|dispatch| story.send(dispatch))
        .into_iter()
        .for_each(|dispatch| _ = story.complete(dispatch));
    story.gives(&[]);
    assert_eq!(story.report().examined[&rules::DISPATCH_UNFINISHED.id], Some(2));
    assert_eq!(story.report().examined[&rules::COUNTER_ZERO.id], None);
}

#[test]
fn no_work_is_no_pass() {
    let story = Story::new("[[contract]]\nlaunches = { add = 1 }");
    story.gives(&["inconclusive no-gpu-work"]);
    assert!(!story.report().did_work);
}

#[test]
fn work_in_flight_weighs_by_how_the_run_ended() {
    let mut story = Story::new("");
    story.run(ADD);
    story.enqueue(ADD);
    story.enqueue(ADD);
    assert_eq!(story.gives(&["error dispatch-unfinished x2"])[0].place.in_flight, [2, 3]);
    story.ending_gives(Ending::Exited, &["inconclusive dispatch-unfinished x2"]);
    story.ending_gives(Ending::Running, &["inconclusive incomplete"]);
    story.ending_gives(Ending::Stopped, &["inconclusive incomplete"]);
    story.ending_gives(Ending::Detached, &[]);
}

#[test]
fn launches_that_race_the_exit_need_not_finish() {
    let mut story = Story::new("");
    story.run(ADD);
    story.feed(Event::ExitBegan);
    story.draft(ADD);
    story.enqueue(ADD);
    story.launch_returns(0);
    story.gives(&[]);
}

#[test]
fn doubles_orphans_and_gaps_are_told_apart() {
    let mut story = Story::new("");
    let first = story.run(ADD);
    story.complete(first);
    let orphan = story.draft(ADD);
    story.complete(orphan);
    story.draft(ADD);
    story.run(ADD);
    let findings = story.gives(&["error dispatch-duplicate", "error dispatch-orphan", "error dispatch-gap"]);
    assert_eq!(
        findings.iter().map(|finding| finding.place.dispatch_id.unwrap()).collect::<Vec<_>>(),
        [1, 2, 3]
    );
    assert_eq!((story.report().totals.enqueued, story.report().totals.completed), (2, 3));
}

#[test]
fn a_gap_depends_on_the_source_unless_the_user_says() {
    let gapped = |text, source| {
        let mut story = Story::on("gfx90a", &rules(text), source, EVERYTHING);
        story.draft(ADD);
        story.run(ADD);
        story
    };
    gapped("", Source::Files).gives(&["warning dispatch-gap"]);
    gapped("[severity]\ndispatch-gap = 'error'", Source::Files).gives(&["error dispatch-gap"]);
    gapped("[severity]\ndispatch-gap = 'off'", Source::Live).gives(&[]);
    gapped("", Source::Forked).gives(&[]);
    gapped("", Source::Attached).gives(&[]);
}

#[test]
fn kernel_replay_allows_an_id_to_come_again() {
    let mut story = Story::new("kernel_replay = true");
    let dispatch = story.run(ADD);
    story.show(dispatch, Origin::Other);
    story.complete(dispatch);
    story.gives(&[]);
}

#[test]
fn each_corrupt_field_is_invalid() {
    let corruptions: [fn(&mut Dispatch); 6] = [
        |dispatch| dispatch.agent = AgentId(99),
        |dispatch| dispatch.queue = QueueId(2),
        |dispatch| dispatch.kernel = GEMM,
        |dispatch| dispatch.grid[2] = 2,
        |dispatch| dispatch.workgroup[0] = 64,
        |dispatch| dispatch.lds_bytes = 8,
    ];
    for corrupt in corruptions {
        let mut story = Story::new("");
        let mut dispatch = story.enqueue(ADD);
        corrupt(&mut dispatch);
        story.complete(dispatch);
        story.gives(&["error dispatch-invalid"]);
    }
}

#[test]
fn after_a_drop_absence_proves_nothing_but_a_double_still_fails() {
    let mut story = Story::new("");
    let first = story.run(ADD);
    story.feed(Event::Dropped(3));
    story.enqueue(ADD);
    story.gives(&["inconclusive events-dropped x3", "inconclusive dispatch-unfinished"]);
    story.complete(first);
    assert_eq!(story.report().verdict, Verdict::Fail);
}

#[test]
fn findings_stay_bounded_and_lose_no_count() {
    let mut story = Story::new("");
    story.run(ADD);
    (0..1_000).for_each(|status| story.launch_returns(status + 1001));
    let findings = story.report().findings;
    assert_eq!((findings.len(), findings.iter().map(|finding| finding.count).sum()), (101, 1_000u64));
}

#[test]
fn copies_that_never_end_are_reported_before_they_pile_up() {
    let mut story = Story::new("");
    let direction = Direction::HostToDevice;
    for id in (0..40_000).map(CopyId) {
        let copy = Copy { id, direction, from: AgentId(1), to: GPU, bytes: 8, correlation: 0 };
        story.feed(Event::CopyBegan { thread: MAIN, copy });
    }
    assert_eq!(story.checker.take_news().len(), 1);
    story.gives(&["warning copy-unfinished x40000"]);
}
