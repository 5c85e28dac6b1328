//! Each test tells a short story in events, and names the findings that it should give.

mod contracts;
mod counters;
mod dispatches;
mod embedding;
mod hangs;
mod python;

use std::time::Duration;

use super::{Checker, OpenCall, Watch};
use crate::config::Rules;
use crate::event::*;
use crate::report::{Ending, Finding, Report};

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
    origin: Origin,
    window: Window,
    counting: Counting,
}

fn rules(text: &str) -> Rules {
    Rules::parse(text, "guard.toml").unwrap()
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
        }
        Self {
            checker,
            last_id: 0,
            thread: MAIN,
            origin: Origin::Launch,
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

    fn send(&mut self, dispatch: Dispatch) -> Dispatch {
        self.feed(Event::Enqueued {
            dispatch,
            origin: self.origin,
            window: self.window,
            counting: self.counting,
            at: 0,
        });
        dispatch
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
        self.feed(Event::Effects { thread: self.thread, call, effects: Effects::NONE.with(effect), at: 0 });
    }

    fn sync(&mut self) {
        self.act("hipDeviceSynchronize", Effect::HostSync);
    }

    fn launch_returns(&mut self, status: i32) {
        self.feed(Event::LaunchReturned { thread: self.thread, call: "hipLaunchKernel", status });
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

    fn tick(&mut self, seconds: u64, calls: &[OpenCall]) -> Watch {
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
