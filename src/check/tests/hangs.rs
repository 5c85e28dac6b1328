use super::*;

fn in_call(call: &'static str, serial: u64) -> [OpenCall; 1] {
    let function = &crate::hip::function(call).unwrap().call;
    [OpenCall { thread: MAIN, function, serial, stack: StackId(9), page_faults: 0 }]
}

fn task(id: u64, kind: TaskKind, call: &'static str) -> Task {
    Task { id, kind, call, thread: MAIN, stack: StackId(5) }
}

fn host_function(id: u64) -> Task {
    task(id, TaskKind::HostFunction { runs_on: OTHER }, "hipLaunchHostFunc")
}

impl Story {
    fn queue_copy(&mut self, id: u64) -> Task {
        self.feed(Event::CopyQueued { id, thread: MAIN });
        task(id, TaskKind::Copy { bytes: 4096 }, "hipMemcpyAsync")
    }

    fn see(&mut self, activity: Activity) {
        self.checker.observe(Vec::new(), Some(activity));
    }

    fn see_tasks(&mut self, tasks: &[Task]) {
        self.see(Activity { tasks: tasks.to_vec(), ..Activity::default() });
    }

    fn enqueue_on(&mut self, queue: u64) -> Dispatch {
        let dispatch = Dispatch { queue: QueueId(queue), ..self.draft(GEMM) };
        self.send(dispatch)
    }
}

fn stacks(finding: &Finding) -> Vec<String> {
    finding
        .related
        .iter()
        .map(|related| format!("{} at {}", related.label, related.backtrace.concat()))
        .collect()
}

fn untraced(text: &str) -> Story {
    Story::on(
        "gfx90a",
        &rules(text),
        Source::Live,
        Evidence::Process | Evidence::Calls | Evidence::LaunchCalls,
    )
}

#[test]
fn a_hang_names_the_oldest_dispatch_its_region_and_the_blocked_call() {
    let mut story = Story::new("hang_timeout = 60");
    story.run(ADD);
    story.region("step", |_| ());
    story.at(3).region("step", |story| _ = (story.enqueue(GEMM), story.enqueue(ADD)));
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
            "GPU 0 (gfx90a) queue 1: 2 in flight, oldest is dispatch 2 gemm, launched in region \"step\", entry 2",
            "thread 100 has been in hipDeviceSynchronize for 60 s"
        ]
    );
    assert_eq!((hang.place.dispatch_id, &hang.place.in_flight[..]), (Some(2), &[2, 3][..]));
    assert_eq!(hang.place.entry, Some(2));
    assert_eq!(
        stacks(hang),
        ["dispatch 2 was launched by hipLaunchKernel at line 3", "blocked in hipDeviceSynchronize at line 9"]
    );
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

#[test]
fn a_copy_that_never_ends_is_named_before_the_kernel_behind_it() {
    let mut story = Story::new("hang_timeout = 60");
    story.push("upload");
    let copy = story.queue_copy(1);
    story.pop();
    story.enqueue(ADD);
    story.see_tasks(&[copy]);
    assert_eq!([0, 60].map(|now| story.tick(now, &[])), [Action::Continue, Action::Stop]);
    let hang = &story.ending_gives(Ending::Stopped, &["error hang"])[0];
    assert_eq!(hang.message, "a copy of 4096 bytes has not ended for 60 s");
    assert_eq!(hang.backtrace, ["line 5"]);
    assert_eq!((hang.place.region.as_deref(), hang.place.entry), (Some("upload"), Some(1)));
}

#[test]
fn a_kernel_that_never_ends_is_named_before_the_copy_behind_it() {
    let mut story = Story::new("hang_timeout = 60");
    story.enqueue(ADD);
    let copy = story.queue_copy(1);
    story.see_tasks(&[copy]);
    assert_eq!([0, 60].map(|now| story.tick(now, &[])), [Action::Continue, Action::Stop]);
    assert_eq!(story.ending_gives(Ending::Stopped, &["error hang"])[0].place.dispatch_id, Some(1));
}

#[test]
fn a_host_function_is_named_though_it_began_after_the_launch_behind_it() {
    let mut story = Story::new("hang_timeout = 60");
    story.call("hipLaunchHostFunc", Op::HostFunction);
    story.enqueue(ADD);
    story.tick(0, &[]);
    story.see_tasks(&[host_function(1)]);
    assert_eq!(
        [1, 60, 61].map(|now| story.tick(now, &[])),
        [Action::Continue, Action::Continue, Action::Stop]
    );
    let hang = &story.ending_gives(Ending::Stopped, &["error hang"])[0];
    assert_eq!(hang.message, "a host function has not returned for 60 s");
}

#[test]
fn a_kernel_behind_copies_or_host_functions_that_move_is_no_hang() {
    for are_copies in [true, false] {
        let mut story = Story::new("hang_timeout = 60");
        let mut queue = |id| match are_copies {
            true => story.queue_copy(id),
            false => (story.call("hipLaunchHostFunc", Op::HostFunction), host_function(id)).1,
        };
        let backlog = [1, 2, 3, 4, 5].map(&mut queue);
        let kernel = story.enqueue(ADD);
        for ended in 0..5 {
            let (left, count) = (&backlog[ended..], ended as u64);
            story.see(match are_copies {
                true => Activity { tasks: left.to_vec(), copies_ended: count, ..Activity::default() },
                false => {
                    Activity { tasks: vec![left[0]], host_functions_ended: count, ..Activity::default() }
                }
            });
            assert_eq!([0, 50].map(|now| story.tick(51 * count + now, &[])), [Action::Continue; 2]);
        }
        story.complete(kernel);
        story.gives(&[]);
    }
}

#[test]
fn one_stuck_queue_is_a_warning_while_others_go_on_and_an_error_once_they_stop() {
    let mut story = Story::new("hang_timeout = 60");
    story.enqueue_on(2);
    for now in [0, 30, 60] {
        story.run(ADD);
        assert_eq!(story.tick(now, &[]), Action::Continue);
    }
    let news = story.checker.take_news();
    assert_eq!((named(&news), news[0].place.queue), (vec!["warning hang".to_owned()], Some(2)));
    assert_eq!(story.tick(120, &[]), Action::Stop);
    assert_eq!(named(&story.checker.take_news()), ["error hang"]);
}

#[test]
fn a_queue_that_waits_for_an_older_backlog_is_no_hang() {
    let mut story = Story::new("hang_timeout = 60");
    let backlog = [ADD; 5].map(|kernel| story.enqueue(kernel));
    let waiting = story.enqueue_on(2);
    for (now, dispatch) in (0..).step_by(50).zip(backlog.into_iter().chain([waiting])) {
        assert_eq!([now, now + 49].map(|now| story.tick(now, &[])), [Action::Continue; 2]);
        story.complete(dispatch);
    }
    story.gives(&[]);
}

#[test]
fn with_no_dispatches_a_blocked_call_is_a_hang_once_the_queues_stop() {
    let mut story = untraced("hang_timeout = 60");
    story.at(3).launch(ADD);
    let blocked = in_call("hipStreamSynchronize", 1);
    for packets_read in 0..5 {
        story.see(Activity { packets_read, ..Activity::default() });
        assert_eq!(story.tick(50 * packets_read, &blocked), Action::Continue);
    }
    assert_eq!(story.tick(260, &blocked), Action::Stop);
    let hang = &story.ending_gives(Ending::Stopped, &["error hang"])[0];
    assert_eq!(hang.message, "hipStreamSynchronize has not returned for 260 s");
    assert_eq!(
        stacks(hang),
        [
            "blocked in hipStreamSynchronize at line 9",
            "the last kernel was launched by hipLaunchKernel at line 3"
        ]
    );
}

#[test]
fn the_start_and_a_module_load_get_ten_minutes() {
    for (call, has_worked, limit) in
        [("hipMalloc", false, 600), ("hipModuleLoad", true, 600), ("hipMalloc", true, 60)]
    {
        let mut story = untraced("hang_timeout = 60");
        if has_worked {
            story.launch(ADD);
        }
        let actions = [0, limit - 1, limit].map(|now| story.tick(now, &in_call(call, 1)));
        assert_eq!(actions, [Action::Continue, Action::Continue, Action::Stop], "{call}");
    }
}

#[test]
fn a_launch_that_is_loading_its_code_is_no_hang() {
    let mut story = Story::new("hang_timeout = 60");
    let [launch] = in_call("hipLaunchKernel", 1);
    let mut tick = |now, page_faults| story.tick(now, &[OpenCall { page_faults, ..launch }]);
    assert_eq!([1, 2, 3, 4].map(|turn| tick(50 * turn, 100 * turn)), [Action::Continue; 4]);
    assert_eq!(tick(260, 401), Action::Stop);
}

#[test]
fn a_stuck_launch_is_a_warning_while_other_work_goes_on() {
    for (call, expected) in [("hipLaunchKernel", &["warning hang"][..]), ("hipStreamSynchronize", &[])] {
        let mut story = Story::new("hang_timeout = 60");
        for now in [0, 30, 60] {
            story.run(ADD);
            assert_eq!(story.tick(now, &in_call(call, 1)), Action::Continue);
        }
        story.gives(expected);
    }
}

#[test]
fn a_copy_in_flight_holds_the_exit_and_makes_an_abrupt_one_inconclusive() {
    let mut story = Story::new("");
    story.run(ADD);
    let copy = story.queue_copy(1);
    story.feed(Event::ExitBegan);
    story.see_tasks(&[copy]);
    assert!(story.checker.holds_exit());
    story.ending_gives(Ending::Exited, &["inconclusive hang"]);

    let during_exit = story.queue_copy(2);
    story.see_tasks(&[during_exit]);
    assert!(!story.checker.holds_exit());
    story.ending_gives(Ending::Exited, &[]);
}

#[test]
fn without_dispatches_a_loop_of_queries_is_a_blocked_call() {
    let poll = |story: &mut Story| {
        story.failing(600, |story| story.call("hipStreamQuery", Op::Query(Awaited::Stream)))
    };
    let polling = |ends_with: &dyn Fn(&mut Story)| {
        let mut story = untraced("hang_timeout = 60");
        _ = (story.launch(ADD), poll(&mut story), story.tick(1, &[]), poll(&mut story), story.tick(30, &[]));
        ends_with(&mut story);
        (story.tick(62, &[]), story)
    };
    let (action, story) = polling(&poll);
    assert_eq!(action, Action::Stop);
    assert!(
        story.gives(&["error hang"])[0].message.starts_with("hipStreamQuery has found the work not ready")
    );

    let gives_up = |_: &mut Story| {};
    let moves =
        |story: &mut Story| _ = (story.see(Activity { packets_read: 1, ..Activity::default() }), poll(story));
    let succeeds =
        |story: &mut Story| _ = (story.call("hipStreamQuery", Op::Query(Awaited::Stream)), poll(story));
    let asks_about_new_work = |story: &mut Story| _ = (story.launch(ADD), poll(story));
    for legal in [&gives_up as &dyn Fn(&mut Story), &moves, &succeeds, &asks_about_new_work] {
        assert_eq!(polling(legal).0, Action::Continue);
    }
}

#[test]
fn a_stall_that_ends_is_a_warning_and_so_an_error_under_strict() {
    for (settings, expected) in [("", "warning hang"), ("strict = true", "error hang")] {
        let mut story = Story::new(settings);
        let slow = story.enqueue(GEMM);
        _ = (story.tick(1, &[]), story.tick(700, &[]), story.complete(slow), story.tick(701, &[]));
        story.gives(&[expected]);
    }
}
