//! Each test tells a short story in events, and names the findings that it should give.

mod account;
mod calls;
mod contracts;
mod counters;
mod dispatches;
mod embedding;
mod graphs;
mod handles;
mod hangs;
mod launches;
mod leaks;
mod memory;
mod memory_programs;
mod python;
mod race_model;
mod races;

use std::time::Duration;

use super::{Action, Checker};
use crate::config::Rules;
use crate::event::*;
use crate::report::{Backtrace, Ending, Finding, Frame, Report};

const GPU: AgentId = AgentId(7);
const MAIN: ThreadId = ThreadId(100);
const OTHER: ThreadId = ThreadId(101);
const KERNELS: [&str; 4] = ["add(int, float*)", "gemm", "naive_conv", "__amd_rocclr_copyBuffer"];
const ADD: KernelId = KernelId(1);
const GEMM: KernelId = KernelId(2);
const NAIVE: KernelId = KernelId(3);
const HELPER: KernelId = KernelId(4);
const SPAN: Span = Span { start: 1_000, end: 3_000 };

const EVERYTHING: Coverage = Coverage::all();

struct Story {
    checker: Checker,
    last_id: u64,
    thread: ThreadId,
    /// Those of the calls that follow. A stack is shown as `line N`.
    stream: StreamHandle,
    line: u32,
    status: i32,
    epoch: u32,
    window: Window,
    counting: Counting,
}

fn rules(text: &str) -> Rules {
    Rules::parse(text, "guard.toml").unwrap()
}

/// The id by which calls mean a kernel.
fn in_calls(kernel: KernelId) -> KernelId {
    KernelId(kernel.0 + 1000)
}

fn launch_of(kernel: KernelId) -> Op {
    Op::Launch(Launch { kernel: in_calls(kernel), ..Launch::default() })
}

fn copy_of(to: u64, from: u64, bytes: u64) -> Transfer {
    let (extent, side) = (Extent { width: bytes, rows: None }, Side::Unstated);
    Transfer { to, from, extent, to_side: side, from_side: side, is_async: true, is_peer: false }
}

/// Each finding as `severity rule`, with `xN` after a repeated one.
fn named(findings: &[Finding]) -> Vec<String> {
    let name = |finding: &Finding| match finding.count {
        1 => format!("{} {}", finding.severity.name(), finding.rule),
        count => format!("{} {} x{count}", finding.severity.name(), finding.rule),
    };
    findings.iter().map(name).collect()
}

impl Story {
    fn new(text: &str) -> Self {
        Self::on("gfx90a", &rules(text), Source::Live, EVERYTHING)
    }

    fn on(arch: &str, rules: &Rules, source: Source, coverage: Coverage) -> Self {
        let mut checker = Checker::new(rules, source, coverage);
        checker.feed(&Event::Agent(Box::new(Agent {
            id: GPU,
            is_gpu: true,
            name: arch.into(),
            ..Agent::default()
        })));
        for (id, name) in (1..).zip(KERNELS) {
            let symbol = KernelSymbol { id: KernelId(id), name: name.into(), ..KernelSymbol::default() };
            checker.feed(&Event::Kernel(Box::new(symbol)));
            if coverage.contains(Evidence::Calls) && !is_helper(name) {
                checker.feed(&Event::KernelNamed { id: in_calls(KernelId(id)), name });
            }
        }
        checker.set_symbolizer(Box::new(|StackId(line)| {
            let (source, library) =
                (Some(("solver.cpp".into(), line)), Some(("/lib/libsolver.so".into(), 0)));
            let frame = Frame { function: Some(format!("f{line}")), source, library };
            Backtrace { lines: vec![format!("line {}", line % 1000)], frames: vec![frame] }
        }));
        Self {
            checker,
            last_id: 0,
            thread: MAIN,
            stream: StreamHandle::NULL,
            line: 0,
            status: 0,
            epoch: 0,
            window: Window::Resumed,
            counting: Counting::Off,
        }
    }

    fn feed(&mut self, event: Event) {
        self.checker.feed(&event);
    }

    /// The next dispatch, of 1,024 work-items in groups of 256.
    fn draft(&mut self, kernel: KernelId) -> Dispatch {
        self.last_id += 1;
        let (id, thread) = (DispatchId(self.last_id), self.thread);
        Dispatch {
            id,
            kernel,
            agent: GPU,
            queue: QueueId(1),
            thread,
            grid: [1024, 1, 1],
            workgroup: [256, 1, 1],
            ..Dispatch::default()
        }
    }

    /// A dispatch shows on this thread, with no call of its own.
    fn show(&mut self, dispatch: Dispatch, origin: Origin) -> Dispatch {
        self.feed(Event::Enqueued { dispatch, origin, window: self.window, counting: self.counting, at: 0 });
        dispatch
    }

    /// A launch call with its dispatch. One of HIP's helper kernels has no such call.
    fn send(&mut self, dispatch: Dispatch) -> Dispatch {
        self.show(dispatch, if dispatch.kernel == HELPER { Origin::Other } else { Origin::Launch });
        if dispatch.kernel != HELPER {
            self.launch(dispatch.kernel);
        }
        dispatch
    }

    fn draft_call(&mut self, function: &str, op: Op) -> HipCall {
        self.epoch += 1;
        let call = HipCall::new(&crate::hip::function(function).unwrap().call, self.thread, op);
        HipCall {
            stream: self.stream,
            stack: StackId(self.line),
            status: HipStatus(self.status),
            epoch: self.epoch,
            ..call
        }
    }

    fn call(&mut self, function: &str, op: Op) {
        let call = self.draft_call(function, op);
        self.feed(Event::Call(call));
    }

    /// The next calls come from this line.
    fn at(&mut self, line: u32) -> &mut Self {
        self.line = line;
        self
    }

    /// The next calls are on this stream.
    fn on_stream(&mut self, stream: u64) -> &mut Self {
        self.stream = StreamHandle(stream);
        self
    }

    fn failing(&mut self, status: i32, body: impl FnOnce(&mut Self)) {
        self.status = status;
        body(self);
        self.status = 0;
    }

    /// A launch call alone.
    fn launch(&mut self, kernel: KernelId) {
        self.call("hipLaunchKernel", launch_of(kernel));
    }

    fn allocate(&mut self, address: u64, bytes: u64, kind: MemoryKind) {
        self.call("hipMalloc", Op::Allocate { address, bytes, kind });
    }

    fn free(&mut self, address: u64) {
        self.call("hipFree", Op::Free { address, bytes: 0, how: Release::Free });
    }

    fn create_stream(&mut self, stream: u64) {
        let op = Op::CreateStream { stream: StreamHandle(stream), is_non_blocking: true };
        let call = self.draft_call("hipStreamCreate", op);
        self.feed(Event::Call(HipCall { stream: StreamHandle::NULL, ..call }));
    }

    fn enqueue(&mut self, kernel: KernelId) -> Dispatch {
        let dispatch = self.draft(kernel);
        self.send(dispatch)
    }

    fn complete(&mut self, dispatch: Dispatch) -> Dispatch {
        self.feed(Event::Completed { dispatch, span: SPAN });
        dispatch
    }

    fn run(&mut self, kernel: KernelId) -> Dispatch {
        let dispatch = self.enqueue(kernel);
        self.complete(dispatch)
    }

    fn gate(&mut self, window: Window) {
        self.window = window;
        self.feed(Event::Gate(window));
    }

    /// From here on, these counters are due. Their ids count from 1.
    fn count(&mut self, names: &[&str]) {
        let counter = |(id, name): (u64, &&str)| Counter {
            id: CounterId(id),
            name: (*name).into(),
            ..Counter::default()
        };
        self.feed(Event::CounterSet { agent: GPU, counters: (1..).zip(names).map(counter).collect() });
        self.counting = Counting::Due;
    }

    fn record(&mut self, dispatch: Dispatch, instances: &[(u64, f64)]) {
        for &(counter, value) in instances {
            self.feed(Event::CounterValue { dispatch: dispatch.id, counter: CounterId(counter), value });
        }
        self.feed(Event::Counted { dispatch, span: SPAN });
    }

    fn act(&mut self, call: &'static str, effect: Effect) {
        self.feed(Event::Effects { thread: self.thread, call, effects: Effects::only(effect), at: 0 });
    }

    fn sync(&mut self) {
        self.act("hipDeviceSynchronize", Effect::HostSync);
    }

    fn launch_returns(&mut self, status: i32) {
        self.failing(status, |story| story.launch(ADD));
    }

    fn push(&mut self, name: &str) {
        self.feed(Event::RangePushed { thread: self.thread, name: Name::new(name), at: 0 });
    }

    fn pop(&mut self) {
        self.feed(Event::RangePopped { thread: self.thread, at: 0 });
    }

    fn region(&mut self, name: &str, body: impl FnOnce(&mut Self)) {
        self.push(name);
        body(self);
        self.pop();
    }

    fn step(&mut self, kernels: &[KernelId]) {
        self.region("step", |story| kernels.iter().for_each(|&kernel| _ = story.run(kernel)));
    }

    fn on_other_thread(&mut self, name: &str, body: impl FnOnce(&mut Self)) {
        self.feed(Event::ThreadNamed { thread: OTHER, name: Name::new(name) });
        self.thread = OTHER;
        body(self);
        self.thread = MAIN;
    }

    fn tick(&mut self, seconds: u64, calls: &[OpenCall]) -> Action {
        self.checker.tick(Duration::from_secs(seconds), calls)
    }

    fn report(&self) -> Report {
        self.checker.report(Ending::Finalized)
    }

    #[track_caller]
    fn gives(&self, expected: &[&str]) -> Vec<Finding> {
        self.ending_gives(Ending::Finalized, expected)
    }

    #[track_caller]
    fn ending_gives(&self, ending: Ending, expected: &[&str]) -> Vec<Finding> {
        let findings = self.checker.report(ending).findings;
        assert_eq!(named(&findings), expected, "{findings:#?}");
        findings
    }
}
