//! `invalid-handle`, `error-left-set`, `capture-broken` and `strict`.

use super::*;

const STREAM: u64 = 0x50;
const EVENT: u64 = 0x60;

impl Story {
    pub(super) fn new_event(&mut self, event: u64) {
        self.call("hipEventCreate", Op::CreateEvent { event, is_interprocess: false });
    }

    pub(super) fn drop_event(&mut self, event: u64) {
        self.call("hipEventDestroy", Op::Destroy(Handle::Event(event)));
    }

    fn fails(&mut self, function: &str, status: i32) {
        self.failing(status, |story| story.call(function, Op::Other));
    }

    fn reads_error(&mut self, status: i32) {
        self.failing(status, |story| story.call("hipGetLastError", Op::ReadLastError { clears: true }));
    }
}

/// One that has launched a kernel, so that it has a verdict.
fn working(text: &str) -> Story {
    let mut story = Story::new(text);
    story.run(ADD);
    story
}

fn related(finding: &Finding) -> Vec<String> {
    finding.related.iter().map(|related| format!("{} at {}", related.label, related.backtrace[0])).collect()
}

#[test]
fn a_destroyed_handle_of_any_kind_is_reported_with_its_three_lines() {
    let (stream, exec) = (StreamHandle(STREAM), GraphId(0x70));
    let kinds = [
        (
            Op::CreateStream { stream, is_non_blocking: true },
            Handle::Stream(stream),
            Op::Wait(Awaited::Stream),
        ),
        (
            Op::CreateEvent { event: EVENT, is_interprocess: false },
            Handle::Event(EVENT),
            Op::Record { event: EVENT },
        ),
        (
            Op::Graph(GraphOp::Create { graph: 8 }),
            Handle::Graph(8),
            Op::Graph(GraphOp::Instantiate { exec, graph: 8 }),
        ),
        (
            Op::Graph(GraphOp::Instantiate { exec, graph: 8 }),
            Handle::Exec(exec),
            Op::Destroy(Handle::Exec(exec)),
        ),
    ];
    for (create, handle, used) in kinds {
        let mut story = working("");
        story.at(1).call("hipEventCreate", create.clone());
        story.at(2).call("hipEventDestroy", Op::Destroy(handle));
        story.call("hipEventCreate", create.clone());
        story.on_stream(STREAM).call("hipEventRecord", used.clone());
        story.gives(&[]);

        let mut story = working("");
        story.at(1).call("hipEventCreate", create);
        story.at(2).call("hipEventDestroy", Op::Destroy(handle));
        story.at(3).on_stream(STREAM).failing(709, |story| story.call("hipEventRecord", used));
        let found = story.gives(&["error invalid-handle"]);
        assert_eq!(found[0].backtrace, ["line 3"]);
        assert_eq!(
            related(&found[0]),
            ["destroyed by hipEventDestroy at line 2", "created by hipEventCreate at line 1"]
        );
    }
}

#[test]
fn a_use_that_is_announced_is_reported_at_once_and_only_once() {
    let mut story = working("");
    story.new_event(EVENT);
    story.drop_event(EVENT);
    let function = &crate::hip::function("hipEventRecord").unwrap().call;
    story.feed(Event::AboutToUse { function, thread: MAIN, stack: StackId(0), handle: EVENT });
    story.gives(&["error invalid-handle"]);
    story.failing(400, |story| story.call("hipEventRecord", Op::Record { event: EVENT }));
    story.gives(&["error invalid-handle"]);
}

#[test]
fn a_value_that_is_given_out_again_is_valid() {
    let mut story = working("");
    story.new_event(EVENT);
    let late = story.draft_call("hipEventDestroy", Op::Destroy(Handle::Event(EVENT)));
    story.on_other_thread("worker", |story| {
        story.new_event(EVENT);
        story.drop_event(EVENT);
    });
    story.feed(Event::Call(late));

    story.call("hipGraphCreate", Op::Graph(GraphOp::Create { graph: 8 }));
    story.call("hipGraphDestroy", Op::Destroy(Handle::Graph(8)));
    story.call("hipGraphChildGraphNodeGetGraph", Op::Graph(GraphOp::NameChild { node: 9, graph: 8 }));
    story.call("hipGraphGetNodes", Op::Graph(GraphOp::NameNodes { graph: 8, nodes: [].into() }));
    story.gives(&[]);
}

#[test]
fn an_error_that_surfaces_after_a_launch_names_the_call_that_failed() {
    let mut story = working("");
    story.at(1).fails("hipSetDevice", 101);
    story.reads_error(101);
    story.run(ADD);
    story.gives(&[]);

    story.at(2).fails("hipSetDevice", 101);
    story.at(3).run(ADD);
    story.at(4).reads_error(101);
    let found = story.gives(&["warning error-left-set"]);
    assert_eq!(found[0].backtrace, ["line 2"]);
    assert_eq!(
        related(&found[0]),
        ["later work by hipLaunchKernel at line 3", "read by hipGetLastError at line 4"]
    );
}

#[test]
fn of_errors_that_are_never_cleared_the_first_is_reported() {
    let mut story = working("");
    story.fails("hipMalloc", 2);
    story.fails("hipMemcpy", 1);
    story.on_other_thread("worker", |story| story.reads_error(0));
    story.ending_gives(Ending::Running, &["inconclusive incomplete"]);
    assert!(story.gives(&["warning error-left-set"])[0].message.starts_with("hipMalloc returned error 2"));
    story.reads_error(1);
    story.gives(&[]);
}

#[test]
fn probes_and_failures_that_another_rule_explains_are_not_left_set() {
    let mut story = working("");
    story.fails("hipEventQuery", 600);
    story.fails("hipModuleGetFunction", 500);
    story.run(ADD);
    story.reads_error(500);
    story.fails("hipPointerGetAttribute", 1);
    story.run(ADD);
    story.gives(&[]);
    story.launch_returns(9);
    story.run(ADD);
    story.reads_error(9);
    story.gives(&["warning launch-failed"]);
}

#[test]
fn an_error_counts_in_its_own_scope_and_interval() {
    let mut story = working("");
    let contract = || vec![crate::config::Contract::parse("max_launches = 9", "scope").unwrap()];
    let scope = story.checker.open_scope(MAIN, "first", contract());
    story.fails("hipMalloc", 2);
    assert_eq!(named(&story.checker.take_scope(scope, false).findings), ["warning error-left-set"]);
    assert_eq!(named(&story.checker.checkpoint(story.checker.mark()).findings), ["warning error-left-set"]);

    story.fails("hipMalloc", 2);
    let scope = story.checker.open_scope(MAIN, "second", contract());
    story.run(ADD);
    assert_eq!(story.checker.take_scope(scope, false).findings, []);
    assert_eq!(named(&story.checker.checkpoint(story.checker.mark()).findings), ["warning error-left-set"]);
    story.run(ADD);
    assert_eq!(story.checker.checkpoint(story.checker.mark()).findings, []);
}

#[test]
fn a_scopes_end_leaves_other_threads_time_to_clear_their_errors() {
    let mut story = working("");
    let contract = crate::config::Contract::parse("max_launches = 9", "scope").unwrap();
    let scope = story.checker.open_scope(MAIN, "scope", vec![contract]);
    story.on_other_thread("other", |story| story.fails("hipMalloc", 2));
    assert_eq!(story.checker.take_scope(scope, false).findings, []);
    story.ending_gives(Ending::Detached, &[]);
    story.gives(&["warning error-left-set"]);
}

fn capture(during: impl FnOnce(&mut Story), ends_with: i32) -> Story {
    let mut story = working("");
    story.create_stream(STREAM);
    story.at(1).on_stream(STREAM).call("hipStreamBeginCapture", Op::Graph(GraphOp::BeginCapture { into: 0 }));
    during(story.at(2).on_stream(0));
    story.at(3).on_stream(STREAM).failing(ends_with, |story| {
        story.call("hipStreamEndCapture", Op::Graph(GraphOp::EndCapture { graph: 8 }));
    });
    story
}

#[test]
fn the_first_call_that_breaks_a_capture_is_named() {
    capture(|story| story.fails("hipStreamIsCapturing", 906), 0).gives(&[]);
    let on_other_thread = |story: &mut Story| {
        story.on_other_thread("loader", |story| story.fails("hipHostMalloc", 900));
        story.fails("hipMemcpy", 906);
    };
    let found = capture(on_other_thread, 901).gives(&["warning capture-broken"]);
    assert_eq!(found[0].message, "hipHostMalloc broke the capture of stream 1");
    assert_eq!(related(&found[0]), ["capture begun by hipStreamBeginCapture at line 1"]);

    let found = capture(|_| {}, 904).gives(&["warning capture-broken"]);
    assert_eq!(found[0].message, "hipStreamEndCapture could not end the capture of stream 1");
}

#[test]
fn strict_makes_warnings_errors_unless_the_user_chose() {
    for (text, expected) in [
        ("strict = true", "error error-left-set"),
        ("strict = true\n[severity]\nerror-left-set = 'warning'", "warning error-left-set"),
    ] {
        let mut story = working(text);
        let contract = crate::config::Contract::parse("max_launches = 9", "scope").unwrap();
        let scope = story.checker.open_scope(MAIN, "scope", vec![contract]);
        story.fails("hipMalloc", 2);
        assert_eq!(named(&story.checker.take_scope(scope, false).findings), [expected]);
        story.gives(&[expected]);
    }
}
