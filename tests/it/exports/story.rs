//! Makes up a run's events, and gives them to a checker and an exporter as the live guard does.

use std::path::{Path, PathBuf};

use rocprof_guard::check::Checker;
use rocprof_guard::config::{Export, Rules, Settings};
use rocprof_guard::event::*;
use rocprof_guard::formats::export::Exporter;
use rocprof_guard::report::{Ending, Process, Report};
use tempfile::TempDir;

pub const ALL_FORMATS: [Export; 5] =
    [Export::Csv, Export::Json, Export::Rocpd, Export::Perfetto, Export::Timemory];
pub const PID: u32 = 4100;
pub const MAIN: ThreadId = ThreadId(PID);
pub const CPU: AgentId = AgentId(700);
pub const GPUS: [AgentId; 2] = [AgentId(701), AgentId(702)];
pub const ADD: KernelId = KernelId(2);
pub const SCALE: KernelId = KernelId(5);
pub const COUNTERS: [(CounterId, &str); 2] = [(CounterId(31), "SQ_WAVES"), (CounterId(17), "GRBM_COUNT")];

pub struct Story {
    pub events: Vec<Event>,
    pub source: Source,
    now: Nanos,
    launches: u64,
}

impl Story {
    /// A process with no GPU.
    pub fn bare() -> Self {
        Self { events: Vec::new(), source: Source::Live, now: 1_000_000, launches: 0 }
    }

    /// A process with two GPUs and two kernels.
    pub fn new() -> Self {
        let mut story = Self::bare();
        for (node, id) in (0..).zip([CPU, GPUS[0], GPUS[1]]) {
            let is_gpu = id != CPU;
            story.tell(Event::Agent(Box::new(Agent {
                id,
                is_gpu,
                index: node - u32::from(is_gpu),
                node,
                logical_node: node,
                name: if is_gpu { "gfx90a" } else { "a CPU" }.into(),
                properties: vec![(if is_gpu { "simd_count" } else { "cpu_cores_count" }, 16)],
                ..Agent::default()
            })));
        }
        story.load(ADD, "_Z3addiPfS_.kd");
        story.load(SCALE, "_ZN3ops5scaleIfLi2EEEvPT_.kd");
        story
    }

    pub fn counting() -> Self {
        let mut story = Self::new();
        for agent in GPUS {
            let counters = COUNTERS.map(|(id, name)| Counter { id, name: name.into(), ..Counter::default() });
            story.tell(Event::CounterSet { agent, counters: counters.into() });
        }
        story
    }

    pub fn tell(&mut self, event: Event) {
        self.events.push(event);
    }

    pub fn tick(&mut self) -> Nanos {
        self.now += 1000;
        self.now
    }

    pub fn span(&mut self) -> Span {
        Span { start: self.tick(), end: self.tick() }
    }

    pub fn load(&mut self, id: KernelId, name: &str) {
        let symbol =
            KernelSymbol { id, name: name.into(), lds_bytes: 100, vgprs: 8, sgprs: 16, ..Default::default() };
        self.tell(Event::Kernel(Box::new(symbol)));
    }

    /// The next dispatch, of four waves, which nothing has been told of yet.
    pub fn dispatch(&mut self, kernel: KernelId) -> Dispatch {
        self.launches += 1;
        Dispatch {
            id: DispatchId(self.launches),
            kernel,
            agent: GPUS[0],
            queue: QueueId(1),
            correlation: 1000 + self.launches,
            thread: MAIN,
            grid: [128, 2, 1],
            workgroup: [64, 1, 1],
            ..Dispatch::default()
        }
    }

    pub fn enqueue(&mut self, dispatch: Dispatch, counting: Counting) {
        let window = if counting == Counting::Declined { Window::Paused } else { Window::Resumed };
        let at = self.tick();
        self.tell(Event::Enqueued { dispatch, origin: Origin::Launch, window, counting, at });
    }

    pub fn count(&mut self, dispatch: Dispatch, span: Span, values: &[(CounterId, f64)]) {
        for &(counter, value) in values {
            self.tell(Event::CounterValue { dispatch: dispatch.id, counter, value });
        }
        self.tell(Event::Counted { dispatch, span });
    }

    /// A dispatch from start to end.
    pub fn run(&mut self, kernel: KernelId, counting: Counting) {
        let dispatch = self.dispatch(kernel);
        self.enqueue(dispatch, counting);
        let span = self.span();
        self.tell(Event::Completed { dispatch, span });
        if counting == Counting::Due {
            self.count(dispatch, span, &[(COUNTERS[0].0, 3.0), (COUNTERS[1].0, 0.5), (COUNTERS[0].0, 1.0)]);
        }
    }

    pub fn push(&mut self, name: &str) {
        let at = self.tick();
        self.tell(Event::RangePushed { thread: MAIN, name: Name::new(name), at });
    }

    pub fn pop(&mut self) {
        let at = self.tick();
        self.tell(Event::RangePopped { thread: MAIN, at });
    }

    pub fn call(&mut self, domain: Domain, function: &'static str, text: Option<&str>) {
        let (span, text) = (self.span(), text.map(Name::new));
        let correlation = self.events.len() as u64;
        self.tell(Event::Api(ApiCall {
            domain,
            operation: 7,
            function,
            text,
            thread: MAIN,
            correlation,
            span,
        }));
    }

    pub fn copy_to_gpu(&mut self) {
        let direction = Direction::HostToDevice;
        let copy =
            Copy { id: CopyId(self.now), direction, from: CPU, to: GPUS[0], bytes: 4096, correlation: 9 };
        let span = self.span();
        self.tell(Event::CopyBegan { thread: MAIN, copy });
        self.tell(Event::CopyEnded { thread: MAIN, copy, span });
    }

    pub fn checker(&self) -> Checker {
        let coverage = Coverage::all()
            - (Evidence::LaunchCalls
                | Evidence::Effects
                | Evidence::Calls
                | Evidence::CodeLoads
                | Evidence::Faults);
        let mut checker = Checker::new(&Rules::default(), self.source, coverage);
        self.events.iter().for_each(|event| checker.feed(event));
        checker
    }

    pub fn report(&self) -> Report {
        Report { process: process(), ..self.checker().report(Ending::Finalized) }
    }

    /// An exporter that has been given the whole story.
    pub fn exporter(&self, folder: &Path, formats: &[Export]) -> Exporter {
        let settings =
            Settings { output: Some(folder.into()), export: formats.into(), ..Settings::default() };
        let mut exporter = Exporter::new(&settings, &process()).unwrap();
        exporter.set_source(self.source);
        self.events.iter().for_each(|event| exporter.feed(event));
        exporter
    }

    pub fn export(&self, formats: &[Export]) -> Exported {
        let folder = tempfile::tempdir().unwrap();
        self.exporter(folder.path(), formats).finish(&self.report()).unwrap();
        Exported(folder)
    }
}

pub fn process() -> Process {
    Process { host: "node7".into(), pid: PID, program: "train".into(), ..Process::default() }
}

pub struct Exported(pub TempDir);

impl Exported {
    /// Such as `file("results.json")`.
    pub fn file(&self, name: &str) -> PathBuf {
        self.0.path().join(format!("{PID}_{name}"))
    }
}

/// One of each thing that an export holds.
pub fn one_of_each() -> Story {
    let mut story = Story::counting();
    story.push("step");
    story.span();
    story.call(Domain::HipRuntime, "hipMalloc", None);
    story.call(Domain::HsaAmd, "hsa_amd_memory_pool_allocate", None);
    story.copy_to_gpu();
    story.run(ADD, Counting::Due);
    story.run(SCALE, Counting::Due);
    story.call(Domain::MarkerCore, "roctxMarkA", Some("stepped"));
    story.pop();
    story
}
