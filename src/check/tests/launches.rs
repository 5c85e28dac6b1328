//! Launches belong to their calls, wherever the dispatches show.

use super::*;

#[test]
fn a_launch_without_a_dispatch_is_lost_with_its_kernel_and_line() {
    let mut story = Story::new("");
    story.run(ADD);
    story.at(7).launch(GEMM);
    let lost = &story.gives(&["error launch-lost"])[0];
    assert_eq!((lost.place.kernel.as_deref(), &*lost.backtrace[0]), (Some("gemm"), "line 7"));

    story.tick(0, &[]);
    assert_eq!(story.checker.take_news(), []);
    story.tick(1, &[]);
    assert_eq!(named(&story.checker.take_news()), ["error launch-lost"]);
    [2, 3, 4].into_iter().for_each(|now| _ = story.tick(now, &[]));
    story.gives(&["error launch-lost"]);
}

#[test]
fn a_dispatch_that_a_slow_call_of_another_thread_holds_up_is_not_lost() {
    let function = &crate::hip::function("hipLaunchKernel").unwrap().call;
    let slow = [OpenCall { thread: OTHER, function, serial: 1, stack: StackId::default(), page_faults: 0 }];
    for (still_open, expected) in [(&slow[..], &[][..]), (&[], &["error launch-lost"])] {
        let mut story = Story::new("");
        story.run(ADD);
        story.launch(ADD);
        story.tick(0, &slow);
        story.tick(5, still_open);
        assert_eq!(named(&story.checker.take_news()), expected);
    }
}

#[test]
fn once_a_call_has_shown_anothers_dispatch_a_loss_is_judged_only_at_the_end() {
    let mut story = Story::new("");
    story.launch(ADD);
    let earlier = story.draft(ADD);
    story.show(earlier, Origin::Launch);
    story.run(ADD);
    story.complete(earlier);
    story.launch(ADD);
    [0, 5].into_iter().for_each(|now| _ = story.tick(now, &[]));
    assert_eq!(story.checker.take_news(), []);
    story.gives(&["error launch-lost"]);
}

#[test]
fn a_dispatch_of_another_kernel_hides_no_loss() {
    let mut story = Story::new("");
    story.launch(ADD);
    let through_hsa = story.draft(HELPER);
    story.show(through_hsa, Origin::Other);
    story.complete(through_hsa);
    story.gives(&["error launch-lost"]);
}

#[test]
fn a_launch_is_judged_in_its_own_region_wherever_and_whenever_its_dispatch_shows() {
    let rules = "[[contract]]\nregion = 'step'\nlaunches = { add = 1 }\nonly_kernels = ['add']\nmax_kernel_time = '1us'";
    for (origin, is_early) in
        [Origin::Launch, Origin::Other].into_iter().flat_map(|origin| [(origin, true), (origin, false)])
    {
        let mut story = Story::new(rules);
        let elsewhere = |story: &mut Story| {
            story.on_other_thread("worker", |story| {
                story.region("load", |story| {
                    let dispatch = story.draft(ADD);
                    story.show(dispatch, origin);
                    story.complete(dispatch);
                    story.run(GEMM);
                });
            });
        };
        story.region("step", |story| {
            if is_early {
                elsewhere(story);
            }
            story.at(5).launch(ADD);
        });
        if !is_early {
            elsewhere(&mut story);
        }
        let slow = &story.gives(&["error contract-kernel"])[0];
        assert!(slow.message.contains("ran for 2 us"), "{}", slow.message);
        assert_eq!((slow.place.thread, &*slow.backtrace[0]), (Some(MAIN.0), "line 5"));
    }
}

#[test]
fn kernel_clauses_need_no_dispatches() {
    let rules = rules("[[contract]]\nlaunches = { add = 2 }\nnever_kernels = ['naive']");
    let mut story = Story::on("gfx90a", &rules, Source::Live, Evidence::LaunchCalls | Evidence::Calls);
    [ADD, GEMM, ADD].into_iter().for_each(|kernel| story.launch(kernel));
    story.gives(&[]);
    story.launch(NAIVE);
    story.gives(&["error contract-kernel"]);
}

#[test]
fn a_dispatch_that_no_call_accounts_for_leaves_a_count_in_doubt() {
    let mut story = Story::new("[[contract]]\nmax_launches = 1");
    story.run(ADD);
    let extra = story.draft(ADD);
    story.show(extra, Origin::Other);
    story.complete(extra);
    story.feed(Event::ExitBegan);
    story.gives(&["inconclusive contract-unexamined"]);
}

impl Story {
    fn fail_chevron_launch(&mut self, status: i32) {
        let geometry = Geometry { grid: [1, 1, 1], block: [4096, 1, 1], shared_bytes: 0 };
        let launch = Launch { kernel: in_calls(GEMM), arguments: KernelArguments::Refused(geometry) };
        let call = self.draft_call("hipLaunchKernel", Op::Launch(launch));
        self.feed(Event::Call(HipCall { status: HipStatus(status), hides_status: true, ..call }));
    }

    fn read_error(&mut self, status: i32) {
        self.failing(status, |story| story.call("hipGetLastError", Op::ReadLastError { clears: true }));
    }
}

#[test]
fn a_chevron_launch_that_fails_is_an_error_unless_its_error_is_read() {
    let mut story = Story::new("");
    story.run(ADD);
    story.at(3).fail_chevron_launch(9);
    let unread = &story.gives(&["error launch-failed"])[0];
    assert!(
        unread.message.contains("gemm") && unread.details[0].contains("block (4096, 1, 1)"),
        "{unread:?}"
    );
    story.on_other_thread("other", |story| story.read_error(9));
    story.gives(&["error launch-failed"]);
    story.read_error(9);
    story.gives(&["warning launch-failed"]);
}

#[test]
fn an_error_may_have_been_read_after_a_detach_or_among_lost_events() {
    let mut story = Story::new("");
    story.run(ADD);
    story.fail_chevron_launch(9);
    story.ending_gives(Ending::Detached, &["warning launch-failed"]);
    story.feed(Event::Dropped(1));
    story.gives(&["inconclusive events-dropped", "warning launch-failed"]);
}

#[test]
fn an_error_that_another_replaced_was_never_read() {
    let mut story = Story::new("");
    story.run(ADD);
    story.fail_chevron_launch(9);
    story.failing(101, |story| story.call("hipSetDevice", Op::SetDevice(99)));
    story.read_error(101);
    story.gives(&["error launch-failed"]);
}

#[test]
fn a_run_in_which_only_hips_own_kernels_ran_is_no_pass() {
    let mut story = Story::new("");
    story.run(HELPER);
    story.fail_chevron_launch(9);
    story.read_error(9);
    story.gives(&["inconclusive launch-failed", "warning launch-failed"]);
}

#[test]
fn work_on_a_thread_with_no_region_leaves_an_entry_in_doubt_only_if_it_would_break_it() {
    let story_with = |clauses: &str, region: Option<&str>| {
        let mut story = Story::new(&format!("[[contract]]\nregion = 'step'\n{clauses}"));
        let work = |story: &mut Story| _ = (story.run(GEMM), story.sync());
        story.region("step", |story| {
            story.run(ADD);
            story.on_other_thread("worker", |story| match region {
                Some(name) => story.region(name, work),
                None => work(story),
            });
        });
        story
    };
    for clause in
        ["forbid = ['host-sync']", "max_launches = 1", "only_kernels = ['add']", "launches = { gemm = 0 }"]
    {
        let doubt = &story_with(clause, None).gives(&["inconclusive contract-unexamined"])[0];
        assert!(doubt.message.contains("thread 101 (worker)"), "{}", doubt.message);
        story_with(clause, Some("load")).gives(&[]);
        story_with(&format!("{clause}\nthreads = 'own'"), None).gives(&[]);
    }
    story_with("max_launches = 2\nat_most = { host-sync = 1 }\nlaunches = { add = 1 }", None).gives(&[]);
}

#[test]
fn a_kernel_with_no_name_may_be_a_banned_one() {
    let rules = rules("[[contract]]\nnever_kernels = ['gemm']");
    let mut story = Story::on("gfx90a", &rules, Source::Attached, EVERYTHING);
    story.run(KernelId(99));
    story.ending_gives(Ending::Detached, &["inconclusive contract-kernel"]);
}
