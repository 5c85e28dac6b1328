use super::*;

/// One counted dispatch, whose grid gives 16 or 32 waves.
fn counted_on(arch: &str, text: &str, instances: &[(u64, f64)]) -> Story {
    let mut story = Story::on(arch, &rules(text), Source::Live, EVERYTHING);
    story.count(&["SQ_WAVES", "TCC_HIT"]);
    let dispatch = story.run(ADD);
    story.record(dispatch, instances);
    story
}

fn counted(instances: &[(u64, f64)]) -> Story {
    counted_on("gfx90a", "", instances)
}

#[test]
fn instances_are_summed_and_most_counters_may_be_zero() {
    counted(&[(1, 16.0), (1, 0.0), (2, 0.0)]).gives(&[]);
    counted(&[(1, 16.0), (2, 0.0), (1, 16.0)]).gives(&[]);
    counted(&[(1, 17.0), (2, 0.0)]).gives(&["warning counter-waves"]);
}

#[test]
fn a_sum_hides_no_bad_instance() {
    for bad in [-1.0, f64::NAN, f64::INFINITY] {
        counted(&[(1, 17.0), (1, bad), (2, 0.0)]).gives(&["error counter-invalid"]);
    }
}

#[test]
fn a_record_has_exactly_the_counters_asked_for() {
    assert_eq!(
        counted(&[(1, 16.0)]).gives(&["error counter-missing"])[0].place.counter.as_deref(),
        Some("TCC_HIT")
    );
    counted(&[(1, 16.0), (2, 0.0), (3, 0.0)]).gives(&["error counter-missing"]);
}

#[test]
fn a_dispatch_has_one_record() {
    let mut story = counted(&[(1, 16.0), (2, 0.0)]);
    let second = story.run(ADD);
    assert!(!story.checker.has_settled(story.checker.mark()));
    story.gives(&["error counter-missing"]);
    story.record(second, &[(1, 16.0), (2, 0.0)]);
    assert!(story.checker.has_settled(story.checker.mark()));
    story.record(second, &[(1, 16.0), (2, 0.0)]);
    story.gives(&["error counter-missing"]);
    assert_eq!(story.report().totals.counted, 2);
}

#[test]
fn zero_waves_weigh_by_architecture() {
    let zero = [(1, 0.0), (2, 1.0)];
    counted(&zero).gives(&["error counter-zero"]);
    counted_on("gfx1151", "", &zero).gives(&["warning counter-zero", "warning counter-always-zero"]);
    counted_on("gfx1201", "", &[(1, 32.0), (2, 0.0)]).gives(&["warning counter-always-zero"]);
}

#[test]
fn a_counter_of_the_same_block_rules_out_the_power_level_unless_it_counts_waves() {
    for (other, findings) in [("SQ_WAVES", &["warning counter-always-zero"][..]), ("SQ_INSTS_SALU", &[])] {
        let mut story = Story::on("gfx1201", &rules(""), Source::Live, EVERYTHING);
        story.count(&[other, "SQ_INSTS_VALU"]);
        let dispatch = story.run(ADD);
        story.record(dispatch, &[(1, 32.0), (2, 0.0)]);
        story.gives(findings);
    }
}

#[test]
fn a_suppression_takes_only_what_it_names_and_counts_its_hits() {
    let text = "[[suppress]]\nrule = 'counter-zero'\narch = 'gfx942'\nreason = 'known'";
    let zero = [(1, 0.0), (2, 1.0)];
    counted_on("gfx90a", text, &zero).gives(&["error counter-zero"]);
    let story = counted_on("gfx942", text, &zero);
    story.gives(&[]);
    assert_eq!(story.report().suppressions[0].hits, 1);
}

#[test]
fn the_state_at_launch_decides_a_leak() {
    let mut story = Story::new("");
    story.count(&["SQ_WAVES"]);
    let resumed = story.enqueue(ADD);
    story.gate(Window::Paused);
    story.complete(resumed);
    story.record(resumed, &[(1, 16.0)]);
    story.counting = Counting::Optional;
    let racing = story.run(ADD);
    story.record(racing, &[(1, 16.0)]);
    story.counting = Counting::Declined;
    let paused = story.run(ADD);
    story.gives(&[]);
    story.record(paused, &[(1, 16.0)]);
    story.gives(&["error gating-leak"]);
}

#[test]
fn a_gpu_that_cannot_count_matters_once_it_is_used() {
    let mut story = Story::new("");
    story.feed(Event::CountersUnavailable { agent: Some(AgentId(8)), reason: "no such counter".into() });
    story.run(ADD);
    story.gives(&[]);
    story.feed(Event::CountersUnavailable { agent: Some(GPU), reason: "no such counter".into() });
    story.run(ADD);
    story.gives(&["inconclusive counter-unavailable"]);
}

#[test]
fn a_run_that_never_resumes_says_that_it_counted_nothing() {
    let mut story = Story::new("start_paused = true");
    story.count(&["SQ_WAVES"]);
    story.counting = Counting::Declined;
    story.run(ADD);
    story.gives(&["warning counter-unavailable"]);
    story.counting = Counting::Due;
    let dispatch = story.run(ADD);
    story.record(dispatch, &[(1, 16.0)]);
    story.gives(&[]);
}
