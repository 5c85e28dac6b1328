use super::*;

const RUN: FunctionId = FunctionId(0);
const FIB: FunctionId = FunctionId(1);

impl Story {
    fn call_function(&mut self, function: FunctionId, body: impl FnOnce(&mut Self)) {
        self.feed(Event::FunctionEntered { thread: self.thread, function, line: 0, offset: 0, at: 0 });
        body(self);
        self.feed(Event::FunctionLeft { thread: self.thread, at: 0 });
    }

    fn fib(&mut self, n: u32) {
        self.call_function(FIB, |story| (1..=2).filter(|_| n >= 2).for_each(|back| story.fib(n - back)));
    }
}

fn script(text: &str) -> Story {
    let mut story = Story::new(text);
    for (id, name) in [(RUN, "run"), (FIB, "fib")] {
        let function = Function { name: name.into(), label: name.into(), ..Function::default() };
        story.feed(Event::Function { id, function: Box::new(function) });
    }
    story
}

#[test]
fn the_tree_merges_calls_and_sums_gpu_work_upwards() {
    let mut story = script("");
    for _ in 0..2 {
        story.call_function(RUN, |story| {
            story.call_function(FIB, |story| {
                story.on_other_thread("pt_autograd_0", |story| _ = story.run(ADD))
            });
            story.fib(2);
            story.sync();
        });
    }
    let tree = story.report().call_tree;
    let rows: Vec<_> =
        tree.iter().map(|node| (&*node.label, node.depth, node.count, node.launches, node.syncs)).collect();
    assert_eq!(rows, [("run", 0, 2, 2, 2), ("fib", 1, 4, 2, 0), ("fib", 2, 4, 0, 0)]);
}

#[test]
fn calls_contracts_can_pass_and_fail_without_a_gpu() {
    for (calls, expected) in [
        ("{ run = 1, fib = { count = 5, depth = { max = 3 }, at_depth = { 2 = 2 } } }", &[][..]),
        ("{ fib = 4 }", &["error contract-calls"]),
        ("{ fbi = { depth = { max = 9 } } }", &["inconclusive contract-unexamined"]),
        ("{ fib = { depth = { max = 2 } } }", &["error contract-calls"]),
        ("{ fib = { at_depth = { 3 = 1 } } }", &["error contract-calls"]),
    ] {
        let mut story = script(&format!("[[contract]]\ncalls = {calls}"));
        story.call_function(RUN, |story| story.fib(3));
        story.gives(expected);
    }
}

#[test]
fn a_function_is_a_region() {
    let mut story = script("[[contract]]\nregion = 'run'\nforbid = ['host-sync']");
    story.run(ADD);
    story.call_function(RUN, |story| story.fib(3));
    story.call_function(FIB, Story::sync);
    story.gives(&[]);
    story.call_function(RUN, |story| story.call_function(FIB, Story::sync));
    assert_eq!(story.gives(&["error contract-forbidden"])[0].place.entry, Some(2));
}
