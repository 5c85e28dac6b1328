use super::*;

fn on_step(clauses: &str) -> Story {
    Story::new(&format!("[[contract]]\nregion = 'step'\n{clauses}"))
}

#[test]
fn launches_are_counted_anew_in_each_entry_after_the_warm_up() {
    let mut story = on_step("warmup = 1\nlaunches = { add = 2 }");
    for kernels in [&[ADD][..], &[ADD, ADD], &[ADD, ADD]] {
        story.step(kernels);
    }
    story.gives(&[]);
    story.step(&[ADD, GEMM]);
    story.step(&[ADD, GEMM]);
    let broken = &story.gives(&["error contract-launches x2"])[0];
    assert_eq!(broken.message, "entry 4 of region \"step\" launched \"add\" 1 time; expected 2");
    assert_eq!((story.report().contracts[0].entries, story.report().contracts[0].judged), (5, 4));
}

#[test]
fn an_entry_that_was_good_under_one_contract_is_judged_again_when_another_arms() {
    let mut story =
        on_step("launches = { add = 1 }\n[[contract]]\nregion = 'step'\nwarmup = 2\nlaunches = { gemm = 1 }");
    (0..3).for_each(|_| story.step(&[ADD]));
    assert_eq!(story.gives(&["error contract-launches"])[0].place.entry, Some(3));
}

#[test]
fn helpers_count_only_when_named() {
    let story_with = |clauses| {
        let mut story = on_step(clauses);
        story.step(&[ADD, HELPER]);
        story
    };
    story_with("max_launches = 1\nonly_kernels = ['add']\nnever_kernels = ['copy']").gives(&[]);
    story_with("never_kernels = ['__amd_rocclr_copy']").gives(&["error contract-kernel"]);
    story_with("never_kernels = ['copyBuffer']").gives(&["error contract-kernel"]);
    story_with("max_launches = 1\nhelpers = true").gives(&["error contract-launches"]);
}

#[test]
fn too_many_launches_name_the_first_excess_and_the_total() {
    let mut story = on_step("max_launches = 1");
    story.step(&[ADD, GEMM, HELPER, ADD]);
    let broken = &story.gives(&["error contract-launches"])[0];
    assert_eq!((broken.place.kernel.as_deref(), &*broken.details[0]), (Some("gemm"), "it launched 3 in all"));
}

#[test]
fn each_kernel_clause_has_its_limit() {
    let clauses = [
        ("only_kernels = ['naive']", "only_kernels = ['add']"),
        ("never_kernels = ['re:^conv']", "never_kernels = ['re:conv$']"),
        ("max_scratch_bytes = 64", "max_scratch_bytes = 63"),
        ("max_kernel_time = '2us'", "max_kernel_time = '1us'"),
        ("counters = { SQ_WAVES = { max = 16 } }", "counters = { SQ_WAVES = { max = 15 } }"),
    ];
    for (clause, expected) in
        clauses.into_iter().flat_map(|(kept, broken)| [(kept, &[][..]), (broken, &["error contract-kernel"])])
    {
        let mut story =
            Story::new(&format!("counters = ['SQ_WAVES']\n[[contract]]\nregion = 'step'\n{clause}"));
        story.count(&["SQ_WAVES"]);
        let dispatch = Dispatch { scratch_bytes: 64, ..story.draft(NAIVE) };
        story.region("step", |story| _ = story.send(dispatch));
        story.complete(dispatch);
        story.record(dispatch, &[(1, 16.0)]);
        story.gives(expected);
    }
}

#[test]
fn a_budget_is_per_entry() {
    let mut story = on_step("at_most = { host-sync = 1 }");
    story.run(ADD);
    (0..2).for_each(|_| story.region("step", Story::sync));
    story.sync();
    story.gives(&[]);
    story.region("step", |story| (0..3).for_each(|_| story.sync()));
    assert_eq!(story.gives(&["error contract-forbidden x2"])[0].place.kind.as_deref(), Some("host-sync"));
}

#[test]
fn an_inner_region_can_allow_what_an_outer_one_forbids_but_not_the_reverse() {
    let mut story =
        on_step("forbid = ['host-sync', 'allocation']\n[[contract]]\nregion = 'log'\nallow = ['host-sync']");
    story.step(&[ADD]);
    story.gives(&[]);
    story.region("step", |story| story.region("log", Story::sync));
    story.gives(&[]);
    story.region("step", |story| story.region("log", |story| story.act("hipMalloc", Effect::Allocation)));
    story.region("log", |story| story.region("step", Story::sync));
    story.gives(&["error contract-forbidden", "error contract-forbidden"]);
}

#[test]
fn a_region_covers_the_threads_that_it_asks_for() {
    for (threads, launches) in [("own", 1), ("autograd", 2), ("all", 3)] {
        let mut story = on_step(&format!("threads = '{threads}'\nlaunches = {{ add = {launches} }}"));
        story.region("step", |story| {
            story.run(ADD);
            story.on_other_thread("pt_autograd_0", |story| _ = story.run(ADD));
            story.on_other_thread("loader", |story| _ = story.run(ADD));
        });
        story.gives(&[]);
        let step = &story.report().regions[0];
        assert_eq!((step.launches, step.other_thread_launches), (2, 1));
    }
}

#[test]
fn when_splits_the_process_by_the_state_at_launch() {
    let mut story =
        Story::new("[[contract]]\nwhen = 'paused'\nonly_kernels = ['gemm']\nlaunches = { gemm = 1 }");
    story.run(ADD);
    story.gives(&["error contract-launches", "inconclusive contract-unused"]);
    story.gate(Window::Paused);
    story.run(GEMM);
    story.gives(&[]);
    story.run(ADD);
    story.gives(&["error contract-kernel"]);
}

#[test]
fn a_region_that_never_ran_lists_those_that_did() {
    let mut story = Story::new("[[contract]]\nregion = 'stpe'\nmax_launches = 5");
    story.step(&[ADD]);
    let unused = &story.gives(&["inconclusive contract-unused"])[0];
    assert_eq!(
        (&*unused.details[0], unused.help.as_deref()),
        ("regions seen: \"step\"", Some("did you mean \"step\"?"))
    );
}

#[test]
fn a_region_that_never_left_its_warm_up_is_unused() {
    let mut story = on_step("warmup = 1\nmax_launches = 0");
    story.step(&[ADD]);
    story.gives(&["inconclusive contract-unused"]);
}

#[test]
fn what_the_source_cannot_show_is_neither_a_pass_nor_a_failure() {
    let calls_alone = Evidence::LaunchCalls | Evidence::Ranges;
    for (clause, expected) in [
        ("launches = { add = 1 }", "inconclusive contract-unexamined"),
        ("forbid = ['host-sync']", "inconclusive contract-unexamined"),
        ("max_launches = 0", "error contract-launches"),
    ] {
        let rules = rules(&format!("[[contract]]\nregion = 'step'\n{clause}"));
        let mut story = Story::on("gfx90a", &rules, Source::Live, calls_alone);
        story.region("step", |story| story.launch_returns(0));
        story.gives(&[expected]);
    }
}

#[test]
fn a_region_whose_end_may_be_lost_blames_nothing() {
    let mut story = on_step("forbid = ['host-sync']");
    story.run(ADD);
    story.push("step");
    story.feed(Event::Dropped(1));
    story.sync();
    story.gives(&["inconclusive events-dropped", "warning region-unbalanced"]);
}

#[test]
fn a_flood_of_names_leaves_room_for_the_one_under_contract() {
    let mut story = on_step("warmup = 1\nmax_launches = 0");
    (0..20_000).for_each(|number| story.region(&format!("batch {number}"), |_| {}));
    (0..2).for_each(|_| story.step(&[ADD]));
    assert_eq!(story.gives(&["error contract-launches"])[0].place.entry, Some(2));
    assert!(story.report().regions.len() < 2_000);
}

#[test]
fn ranges_must_balance_unless_the_guard_came_late() {
    let mut story = Story::new("");
    story.step(&[ADD]);
    story.pop();
    story.feed(Event::RangeStarted { thread: MAIN, range: RangeId(1), name: Name::new("run"), at: 0 });
    story.gives(&["warning region-unbalanced", "warning region-unbalanced"]);
    story.feed(Event::RangeStopped { thread: OTHER, range: RangeId(1), at: 0 });
    story.gives(&["warning region-unbalanced"]);

    let mut late = Story::on("gfx90a", &rules(""), Source::Attached, EVERYTHING);
    late.pop();
    late.push("step");
    late.run(ADD);
    late.ending_gives(Ending::Detached, &[]);
}

#[test]
fn a_baseline_holds_each_shape_and_a_change_is_a_diff() {
    let mut rules = rules("");
    (rules.settings.baseline, rules.settings.record_baseline) = (Some("base.toml".into()), true);
    let run = |arch, rules: &Rules, last: &[KernelId]| {
        let mut story = Story::on(arch, rules, Source::Live, EVERYTHING);
        [&[NAIVE][..], &[ADD, GEMM], last].into_iter().for_each(|kernels| story.step(kernels));
        story
    };
    rules.baseline = run("gfx90a", &rules, &[GEMM, ADD]).report().baseline;
    rules.settings.record_baseline = false;
    assert_eq!(rules.baseline.as_ref().unwrap()["gfx90a"]["step"].len(), 2);

    run("gfx90a", &rules, &[ADD, HELPER, GEMM]).gives(&[]);
    let changed = run("gfx90a", &rules, &[ADD, GEMM, GEMM]).gives(&["error contract-baseline"]);
    assert_eq!(changed[0].details, ["- 1 gemm", "+ 2 gemm"]);
    run("gfx942", &rules, &[ADD, GEMM]).gives(&["inconclusive contract-baseline x3"]);
}

#[test]
fn a_graph_whose_kernels_are_unseen_leaves_a_launch_bound_unexamined() {
    let calls_alone = Evidence::LaunchCalls | Evidence::Calls;
    let rules = rules("[[contract]]\nmin_launches = 1\nmax_launches = 5");
    let mut story = Story::on("gfx90a", &rules, Source::Live, calls_alone);
    story.call("hipGraphLaunch", Op::Graph(GraphOp::Replay { exec: GraphId(1) }));
    story.gives(&["inconclusive contract-unexamined"]);
}

#[test]
fn an_allow_that_may_have_been_lost_blames_nothing() {
    let mut story = Story::new(
        "[[contract]]\nforbid = ['host-sync']\n[[contract]]\nregion = 'log'\nallow = ['host-sync']",
    );
    story.run(ADD);
    story.feed(Event::Dropped(1));
    story.sync();
    story.gives(&["inconclusive events-dropped"]);
}

#[test]
fn numbered_names_share_a_warm_up_and_other_names_do_not() {
    let story_of = |pattern: &str, names: &[&str]| {
        let mut story =
            Story::new(&format!("[[contract]]\nregion = '{pattern}'\nwarmup = 2\nmax_launches = 0"));
        names.iter().for_each(|name| story.region(name, |story| _ = story.run(ADD)));
        story
    };
    let steps = story_of(r"re:step \d+", &["step 8", "step 9", "step 10"]);
    assert_eq!(steps.gives(&["error contract-launches"])[0].place.region.as_deref(), Some("step 10"));
    let passes = story_of("re:forward|backward", &["forward", "backward", "forward", "backward", "forward"]);
    assert_eq!(passes.gives(&["error contract-launches"])[0].place.entry, Some(3));
    story_of("layer2", &["layer0", "layer1", "layer2", "layer2"]).gives(&["inconclusive contract-unused"]);
}

#[test]
fn a_warm_up_is_not_prolonged_by_another_contract_on_some_of_its_names() {
    let mut story = Story::new(
        "[[contract]]\nregion = 're:step .'\nwarmup = 1\nmax_launches = 0\n\
         [[contract]]\nregion = 'step 2'\nmax_launches = 5",
    );
    ["step 1", "step 2"].iter().for_each(|name| story.region(name, |story| _ = story.run(ADD)));
    story.gives(&["error contract-launches"]);
}

#[test]
fn an_entry_is_judged_only_if_profiling_was_in_the_state_during_it() {
    let mut story = on_step("when = 'resumed'\nlaunches = { add = 1 }");
    story.gate(Window::Paused);
    story.step(&[ADD]);
    let unused = &story.gives(&["inconclusive contract-unused"])[0];
    assert!(unused.message.ends_with("never resumed in region \"step\""), "{}", unused.message);
    story.gate(Window::Resumed);
    story.step(&[ADD]);
    story.gate(Window::Paused);
    story.gives(&[]);
    story.region("step", |story| story.gate(Window::Resumed));
    assert_eq!(story.gives(&["error contract-launches"])[0].place.entry, Some(3));
}

#[test]
fn advice_names_only_keys_that_the_contract_can_take() {
    for (clause, advice) in [
        ("launches = 0", "raise launches"),
        ("launches = 2", "lower launches"),
        ("max_launches = 0", "raise max_launches"),
        ("never_kernels = ['add']", "change never_kernels"),
        ("region = 'step'\nnever_kernels = ['add']", "set warmup"),
    ] {
        let mut story = Story::new(&format!("[[contract]]\n{clause}"));
        story.step(&[ADD]);
        let help = story.report().findings.remove(0).help.unwrap();
        assert!(help.ends_with(advice), "{help}");
    }
}

#[test]
fn a_kernel_on_an_uncovered_thread_is_named_for_times_and_lower_bounds() {
    let with_worker = |clauses: &str| {
        let mut story = Story::new(&format!("[[contract]]\nregion = 'step'\n{clauses}"));
        story.region("step", |story| story.on_other_thread("worker", |story| _ = story.run(ADD)));
        story
    };
    with_worker("max_kernel_time = '1s'").gives(&["inconclusive contract-unexamined"]);
    with_worker("max_kernel_time = '1s'\nthreads = 'all'").gives(&[]);
    with_worker("min_launches = 1").gives(&["error contract-launches", "inconclusive contract-unexamined"]);
}
