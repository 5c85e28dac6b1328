use super::*;

fn in_call(call: &'static str, serial: u64) -> [OpenCall; 1] {
    [OpenCall { thread: MAIN, call, serial, is_launch: call.contains("Launch") }]
}

#[test]
fn a_hang_names_the_oldest_dispatch_its_region_and_the_blocked_call() {
    let mut story = Story::new("hang_timeout = 60");
    story.run(ADD);
    story.region("step", |story| _ = (story.enqueue(GEMM), story.enqueue(ADD)));
    let blocked = in_call("hipDeviceSynchronize", 1);
    assert_eq!(
        [100, 159, 160].map(|now| story.tick(now, &blocked)),
        [Action::Continue, Action::Continue, Action::Stop]
    );
    let hang = &story.ending_gives(Ending::Stopped, &["error hang"])[0];
    assert_eq!(hang.message, "no kernel has completed for 60 s");
    assert_eq!(
        hang.details,
        [
            "GPU 0 (gfx90a) queue 1: 2 in flight, oldest is dispatch 2 gemm, launched in region \"step\"",
            "thread 100 has been in hipDeviceSynchronize for 60 s"
        ]
    );
    assert_eq!((hang.place.dispatch_id, &hang.place.in_flight[..]), (Some(2), &[2, 3][..]));
}

#[test]
fn a_backlog_that_moves_and_an_idle_gpu_are_no_hang() {
    let mut story = Story::new("hang_timeout = 60");
    story.tick(0, &[]);
    let backlog = [ADD; 5].map(|kernel| story.enqueue(kernel));
    for (now, dispatch) in (1_000..).step_by(100).zip(backlog) {
        assert_eq!(
            [now, now + 59].map(|now| story.tick(now, &in_call("hipDeviceSynchronize", 1))),
            [Action::Continue; 2]
        );
        story.complete(dispatch);
    }
    assert_eq!([5_000, 9_000].map(|now| story.tick(now, &[])), [Action::Continue; 2]);
    story.gives(&[]);
}

#[test]
fn without_a_timeout_a_hang_is_reported_and_becomes_a_warning_if_it_ends() {
    let mut story = Story::new("");
    let slow = story.enqueue(ADD);
    assert_eq!([0, 600, 900].map(|now| story.tick(now, &[])), [Action::Continue; 3]);
    assert_eq!(named(&story.checker.take_news()), ["error hang"]);
    story.complete(slow);
    story.gives(&["warning hang"]);
    story.tick(901, &[]);
    assert_eq!(story.gives(&["warning hang"])[0].details.last().unwrap(), "it moved again after 901 s");
}

#[test]
fn a_hang_at_exit_ends_the_process() {
    let mut story = Story::new("");
    story.enqueue(ADD);
    story.feed(Event::ExitBegan);
    assert_eq!(
        [0, 599, 600].map(|now| story.tick(now, &[])),
        [Action::Continue, Action::Continue, Action::Stop]
    );
}

#[test]
fn a_hang_that_is_off_or_a_warning_ends_nothing() {
    for severity in ["off", "warning"] {
        let mut story = Story::new(&format!("hang_timeout = 1\n[severity]\nhang = '{severity}'"));
        story.enqueue(ADD);
        assert_eq!([0, 10].map(|now| story.tick(now, &[])), [Action::Continue; 2]);
    }
}

#[test]
fn one_launch_call_that_is_stuck_is_a_hang_and_many_quick_ones_are_not() {
    let mut story = Story::new("hang_timeout = 60");
    assert_eq!(
        [0, 100, 200].map(|now| story.tick(now, &in_call("hipLaunchKernel", now))),
        [Action::Continue; 3]
    );
    assert_eq!(story.tick(260, &in_call("hipLaunchKernel", 200)), Action::Stop);
    assert_eq!(
        story.ending_gives(Ending::Stopped, &["error hang"])[0].place.call.as_deref(),
        Some("hipLaunchKernel")
    );
}

#[test]
fn a_fault_lists_the_work_in_flight_and_cuts_the_wait_at_exit_short() {
    let mut story = Story::new("");
    story.run(ADD);
    story.enqueue(GEMM);
    story.feed(Event::Fault { agent: Some(GPU), address: Some(0x1000), reason: "page not present".into() });
    assert_eq!(story.tick(0, &[]), Action::Continue);
    story.feed(Event::ExitBegan);
    assert_eq!(story.tick(0, &[]), Action::Stop);
    let fault = &story.ending_gives(Ending::Stopped, &["error gpu-fault"])[0];
    assert_eq!(fault.message, "GPU 0 (gfx90a) faulted at address 0x1000: page not present");
    assert_eq!(fault.place.in_flight, [2]);
}

#[test]
fn after_a_drop_only_a_blocked_thread_shows_that_a_hang_is_real() {
    let mut story = Story::new("hang_timeout = 60");
    story.enqueue(ADD);
    story.feed(Event::Dropped(1));
    assert_eq!([0, 100].map(|now| story.tick(now, &[])), [Action::Continue; 2]);
    assert_eq!(
        [101, 161].map(|now| story.tick(now, &in_call("hipDeviceSynchronize", 1))),
        [Action::Continue, Action::Stop]
    );
    story.ending_gives(Ending::Stopped, &["inconclusive events-dropped", "inconclusive hang"]);
}
