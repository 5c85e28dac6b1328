//! A graph is its nodes.

use super::*;

const GRAPH: u64 = 0x100;
const EXEC: GraphId = GraphId(0x200);
const NODE: u64 = 0x300;
const CALLS_ALONE: Coverage =
    enumset::enum_set!(Evidence::LaunchCalls | Evidence::Calls | Evidence::Effects | Evidence::Ranges);

impl Story {
    fn graph_call(&mut self, op: GraphOp) {
        self.call("hipGraphCreate", Op::Graph(op));
    }

    fn capture(&mut self, graph: u64, body: impl FnOnce(&mut Self)) {
        self.create_stream(0x10);
        self.on_stream(0x10).graph_call(GraphOp::BeginCapture { into: 0 });
        body(self);
        self.on_stream(0x10).graph_call(GraphOp::EndCapture { graph });
    }

    fn instantiate(&mut self) {
        self.graph_call(GraphOp::Instantiate { exec: EXEC, graph: GRAPH });
    }

    fn replay(&mut self) {
        self.call("hipGraphLaunch", Op::Graph(GraphOp::Replay { exec: EXEC }));
    }

    /// Replays the graph, and gives the launches of the whole run so far.
    fn launches_after_replay(&mut self) -> String {
        self.replay();
        let mut kernels: Vec<_> =
            self.report().kernels.iter().map(|it| format!("{} {}", it.launches, &it.name[..3])).collect();
        kernels.sort_by(|one, other| one[2..].cmp(&other[2..]));
        kernels.join(", ")
    }
}

fn without_dispatches(text: &str) -> Story {
    Story::on("gfx90a", &rules(text), Source::Live, CALLS_ALONE)
}

#[test]
fn a_capture_takes_the_streams_that_join_it_and_no_other() {
    let mut story = without_dispatches("");
    [0x20, 0x30].into_iter().for_each(|stream| story.create_stream(stream));
    story.capture(GRAPH, |story| {
        story.launch(ADD);
        story.call("hipEventRecord", Op::Record { event: 1 });
        story.on_stream(0x20).call("hipStreamWaitEvent", Op::WaitEvent { event: 1 });
        story.launch(GEMM);
        story.on_stream(0x30).launch(NAIVE);
    });
    story.instantiate();
    story.replay();
    assert_eq!(story.launches_after_replay(), "2 add, 2 gem, 1 nai");
}

#[test]
fn a_launch_is_lost_even_while_another_stream_is_captured() {
    let mut story = Story::new("");
    story.capture(GRAPH, |story| {
        story.launch(ADD);
        story.on_stream(0).launch(GEMM);
    });
    assert_eq!(story.gives(&["error launch-lost"])[0].place.kernel.as_deref(), Some("gemm"));
}

#[test]
fn destroying_a_stream_ends_its_capture() {
    let mut story = without_dispatches("[[contract]]\nlaunches = 1");
    story.create_stream(0x10);
    story.on_stream(0x10).graph_call(GraphOp::BeginCapture { into: 0 });
    story.call("hipStreamDestroy", Op::Destroy(Handle::Stream(StreamHandle(0x10))));
    story.create_stream(0x10);
    story.launch(ADD);
    story.gives(&[]);
}

#[test]
fn replays_follow_explicit_nodes_child_graphs_and_updates() {
    let mut story = without_dispatches("");
    story.capture(0x101, |story| story.launch(GEMM));
    story.graph_call(GraphOp::Create { graph: GRAPH });
    for (node, work) in [(NODE, launch_of(ADD)), (NODE + 1, Op::Graph(GraphOp::Child { graph: 0x101 }))] {
        story.graph_call(GraphOp::AddNode { graph: GRAPH, node, work: Box::new(work) });
    }
    story.instantiate();
    assert_eq!(story.launches_after_replay(), "1 add, 1 gem");

    let set = |exec| GraphOp::SetNode { exec, node: NODE, work: Box::new(launch_of(NAIVE)) };
    story.graph_call(set(None));
    assert_eq!(story.launches_after_replay(), "2 add, 2 gem");
    story.graph_call(GraphOp::Update { exec: EXEC, graph: GRAPH });
    assert_eq!(story.launches_after_replay(), "2 add, 3 gem, 1 nai");
    story.graph_call(GraphOp::EnableNode { exec: EXEC, node: NODE, is_enabled: false });
    story.graph_call(set(Some(EXEC)));
    assert_eq!(story.launches_after_replay(), "2 add, 4 gem, 1 nai");
}

#[test]
fn the_only_replay_of_a_graph_must_dispatch_each_of_its_kernels() {
    for (dispatched, expected) in
        [(&[ADD, HELPER, GEMM][..], &[][..]), (&[ADD, HELPER], &["error graph-replay"])]
    {
        let mut story = Story::new("");
        story.capture(GRAPH, |story| [ADD, GEMM].into_iter().for_each(|kernel| story.launch(kernel)));
        story.instantiate();
        for &kernel in dispatched {
            let dispatch = story.draft(kernel);
            story.show(dispatch, Origin::Launch);
            story.complete(dispatch);
        }
        story.replay();
        story.gives(expected);
    }
}

#[test]
fn a_replay_copies_what_its_nodes_do_and_the_capture_does_not() {
    let mut story = without_dispatches("[[contract]]\nforbid = ['device-to-host']");
    story.allocate(0x1000, 64, MemoryKind::Device);
    story.allocate(0x2000, 64, MemoryKind::Pinned);
    story.launch(ADD);
    story.capture(GRAPH, |story| story.call("hipMemcpyAsync", Op::Copy(copy_of(0x2000, 0x1000, 64))));
    story.instantiate();
    story.gives(&[]);
    story.replay();
    assert_eq!(story.gives(&["error contract-forbidden"])[0].place.call.as_deref(), Some("hipGraphLaunch"));
}

#[test]
fn a_change_to_a_captured_node_leaves_the_kernels_to_the_dispatches() {
    let rules = "[[contract]]\nlaunches = { gemm = 1, add = 0 }";
    for (mut story, expected) in
        [(Story::new(rules), &[][..]), (without_dispatches(rules), &["inconclusive contract-unexamined"])]
    {
        story.capture(GRAPH, |story| story.launch(ADD));
        story.graph_call(GraphOp::NameNodes { graph: GRAPH, nodes: [NODE].into() });
        story.graph_call(GraphOp::SetNode { exec: None, node: NODE, work: Box::new(launch_of(GEMM)) });
        story.instantiate();
        if expected.is_empty() {
            let dispatch = story.draft(GEMM);
            story.show(dispatch, Origin::Launch);
            story.complete(dispatch);
        }
        story.replay();
        story.gives(expected);
    }
}

#[test]
fn a_change_deep_in_nested_graphs_leaves_the_kernels_to_the_dispatches() {
    let [middle, inner, middle_copy, inner_copy] = [0x110, 0x120, 0x130, 0x140];
    let child = |graph| Box::new(Op::Graph(GraphOp::Child { graph }));
    let mut story = Story::new("");
    [GRAPH, middle, inner].into_iter().for_each(|graph| story.graph_call(GraphOp::Create { graph }));
    story.graph_call(GraphOp::AddNode { graph: inner, node: 1, work: Box::new(launch_of(ADD)) });
    story.graph_call(GraphOp::AddNode { graph: middle, node: 2, work: child(inner) });
    story.graph_call(GraphOp::AddNode { graph: GRAPH, node: 3, work: child(middle) });
    // HIP copies a child graph, and the copy's nodes have handles of their own.
    story.graph_call(GraphOp::NameChild { node: 3, graph: middle_copy });
    story.graph_call(GraphOp::NameNodes { graph: middle_copy, nodes: [4].into() });
    story.graph_call(GraphOp::NameChild { node: 4, graph: inner_copy });
    story.graph_call(GraphOp::NameNodes { graph: inner_copy, nodes: [5].into() });
    story.graph_call(GraphOp::RemoveNode { node: 5 });
    story.instantiate();
    story.replay();
    story.run(GEMM);
    story.gives(&[]);
}
