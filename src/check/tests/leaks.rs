//! `leak`, and the `no_leaks` clause.

use super::*;

fn address(index: u64) -> u64 {
    (index + 1) << 32
}

fn make(story: &mut Story, index: u64) {
    story.allocate(address(index), 4096, MemoryKind::Device);
}

/// 200 steps, each with a launch.
fn steps(mut step: impl FnMut(&mut Story, u64)) -> Story {
    let mut story = Story::new("");
    for index in 0..200 {
        step(story.at(7), index);
        story.at(8).run(ADD);
    }
    story
}

#[test]
fn steady_growth_of_any_kind_is_a_leak() {
    let found = steps(make).gives(&["warning leak"]);
    assert_eq!(
        found[0].message,
        "what one call of hipMalloc holds grew steadily, to 200 allocations (800 KiB)"
    );
    assert_eq!(found[0].backtrace, ["line 7"]);
    steps(|story, index| story.new_event(address(index))).gives(&["warning leak"]);
    steps(|story, index| story.create_stream(address(index))).gives(&["warning leak"]);
    steps(|story, index| story.call("hipGraphCreate", Op::Graph(GraphOp::Create { graph: address(index) })))
        .gives(&["warning leak"]);

    let mut in_bytes = steps(|story, index| {
        story.allocate(address(index), 4096 * (index + 1), MemoryKind::Device);
        (index.saturating_sub(1)..index).for_each(|old| story.free(address(old)));
    });
    assert_eq!(named(&in_bytes.checker.checkpoint(in_bytes.checker.mark()).findings), ["warning leak"]);
}

#[test]
fn warm_up_caches_weights_and_what_is_freed_at_the_end_are_no_leak() {
    steps(|story, index| (index..100).take(1).for_each(|index| make(story, index))).gives(&[]);
    steps(|story, index| {
        make(story, index);
        index.checked_sub(120).into_iter().for_each(|old| story.free(address(old)));
    })
    .gives(&[]);

    let mut results = steps(make);
    (0..200).for_each(|index| results.free(address(index)));
    results.gives(&[]);

    let mut weights = Story::new("");
    for index in 0..500 {
        make(&mut weights, index);
        weights.call("hipMemcpyAsync", Op::Copy(copy_of(address(index), 64, 4096)));
    }
    weights.run(ADD);
    weights.gives(&[]);
}

#[test]
fn timing_events_that_are_read_at_the_end_are_no_leak() {
    let mut story = steps(|story, index| story.new_event(address(index)));
    (0..200).for_each(|index| story.call("hipEventElapsedTime", Op::Query(Awaited::Event(address(index)))));
    (0..200).for_each(|index| story.drop_event(address(index)));
    story.gives(&[]);
}

#[test]
fn a_free_that_arrives_after_its_address_is_reused_is_no_leak() {
    steps(|story, index| {
        make(story, index);
        let late =
            story.draft_call("hipFree", Op::Free { address: address(index), bytes: 0, how: Release::Free });
        story.on_other_thread("worker", |story| {
            story.allocate(address(index) - 4096, 8192, MemoryKind::Device)
        });
        story.feed(Event::Call(late));
        story.free(address(index) - 4096);
    })
    .gives(&[]);
}

#[test]
fn a_region_with_no_leaks_must_release_what_it_makes() {
    let mut story = Story::new("[[contract]]\nregion = 'step'\nwarmup = 1\nno_leaks = true");
    story.run(ADD);
    story.region("step", |story| make(story, 0));
    make(&mut story, 1);
    story.region("step", |story| {
        make(story, 2);
        story.free(address(2));
    });
    story.gives(&[]);

    story.region("step", |story| story.at(5).new_event(0x60));
    let found = story.gives(&["error contract-leak"]);
    assert_eq!(found[0].message, "entry 3 of region \"step\" left behind 1 event from hipEventCreate");
    assert_eq!(found[0].backtrace, ["line 5"]);

    story.region("step", |story| story.on_other_thread("worker", |story| make(story, 3)));
    story.gives(&["error contract-leak", "inconclusive contract-unexamined"]);
}

#[test]
fn a_scope_and_each_interval_are_judged_on_their_own() {
    let mut story = Story::new("");
    make(&mut story, 0);
    story.checker.add_rules(&rules("[[contract]]\nno_leaks = true"));
    let mut interval = |body: fn(&mut Story)| {
        story.run(ADD);
        body(&mut story);
        named(&story.checker.checkpoint(story.checker.mark()).findings)
    };
    assert!(interval(|_| {}).is_empty());
    assert_eq!(interval(|story| make(story, 1)), ["error contract-leak"]);
    assert!(interval(|_| {}).is_empty());

    let contract = crate::config::Contract::parse("no_leaks = true", "scope").unwrap();
    let scope = story.checker.open_scope(MAIN, "scope", vec![contract]);
    make(&mut story, 2);
    let found = story.checker.take_scope(scope, false).findings;
    assert_eq!(found[0].message, "\"scope\" left behind 1 allocation (4 KiB) from hipMalloc");
}
