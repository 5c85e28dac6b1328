//! What stream order costs the checker, which is fed calls directly: `cargo bench --bench streams`.
//!
//! Times are this thread's CPU time. It exits with 1 if a target is missed.

use std::process::ExitCode;

use rocprof_guard::check::Checker;
use rocprof_guard::config::Rules;
use rocprof_guard::event::*;
use rocprof_guard::report::{Ending, RuleId};

const KERNEL: KernelId = KernelId(1);
const INPUT: u64 = 1 << 32;
const POOL: u64 = 1 << 40;
/// Each stream's part of the pool.
const PART: u64 = 1 << 30;
const LAUNCHES: u64 = 400_000;
const SOAK_LAUNCHES: u64 = 100_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Pattern {
    /// Streams take turns, and nothing ever waits.
    Independent,
    /// In each step all streams wait for the first, launch four times and rejoin it. The host then waits.
    ForkJoin,
    /// Each launch waits for the one before, on the stream before. The host never waits.
    Chain,
    /// As `Independent`, with a pointer that no launch has had before.
    NewPointers,
}

struct Program {
    checker: Checker,
    streams: u64,
    launches: u64,
    functions: [&'static HipFunction; 4],
}

fn function(name: &str) -> &'static HipFunction {
    &rocprof_guard::hip::function(name).expect("a HIP function").call
}

impl Program {
    fn new(streams: u64, rules: &str) -> Self {
        let rules = Rules::parse(rules, "bench").expect("valid rules");
        let mut checker = Checker::new(&rules, Source::Live, Evidence::Calls | Evidence::LaunchCalls);
        checker.feed(&Event::KernelNamed { id: KERNEL, name: "_Z3addPKfS0_Pfi" });
        let functions =
            ["hipLaunchKernel", "hipEventRecord", "hipStreamWaitEvent", "hipStreamSynchronize"].map(function);
        let mut program = Self { checker, streams, launches: 0, functions };
        for (address, bytes) in [(INPUT, 1 << 20), (POOL, streams * PART)] {
            program.call(function("hipMalloc"), 0, Op::Allocate { address, bytes, kind: MemoryKind::Device });
        }
        for stream in (0..streams).map(handle) {
            program.call(function("hipStreamCreate"), 0, Op::CreateStream { stream, is_non_blocking: true });
        }
        program
    }

    fn call(&mut self, function: &'static HipFunction, stream: u64, op: Op) {
        self.checker.feed(&Event::Call(HipCall {
            stream: handle(stream),
            ..HipCall::new(function, ThreadId(1), op)
        }));
    }

    /// It reads an input that all streams share, and reads and writes the stream's own part of a pool.
    fn launch(&mut self, stream: u64, offset: u64) {
        let own = POOL + stream * PART + offset;
        let given =
            [(INPUT, Access::Read), (own, Access::Unknown), (own + 8, Access::Write)].into_iter().enumerate();
        let pointers =
            given.map(|(at, (address, access))| Pointer::new(address, at, PointerKind::Parameter, access));
        let arguments = KernelArguments::Pointers(pointers.collect());
        self.call(self.functions[0], stream, Op::Launch(Launch { kernel: KERNEL, arguments }));
        self.launches += 1;
    }

    fn order(&mut self, first: u64, then: u64) {
        self.call(self.functions[1], first, Op::Record { event: 1 });
        self.call(self.functions[2], then, Op::WaitEvent { event: 1 });
    }

    /// Gives the nanoseconds for each launch, with the calls around it.
    fn run(&mut self, pattern: Pattern, launches: u64) -> f64 {
        let (start, before, streams) = (cpu_seconds(), self.launches, self.streams);
        while self.launches < before + launches {
            for stream in 0..streams {
                match pattern {
                    Pattern::Independent => self.launch(stream, 0),
                    Pattern::NewPointers => self.launch(stream, self.launches / streams * 16 % PART),
                    Pattern::Chain => {
                        self.order((stream + streams - 1) % streams, stream);
                        self.launch(stream, 0);
                    }
                    Pattern::ForkJoin => {
                        self.order(0, stream);
                        (0..4).for_each(|_| self.launch(stream, 0));
                    }
                }
            }
            if pattern == Pattern::ForkJoin {
                (0..streams).for_each(|stream| self.order(stream, 0));
                self.call(self.functions[3], 0, Op::Wait(Awaited::Stream));
            }
        }
        (cpu_seconds() - start) * 1e9 / (self.launches - before) as f64
    }

    fn assert_all_judged(&self) {
        let report = self.checker.report(Ending::Finalized);
        assert_eq!(report.examined[&RuleId("stream-race")], Some(self.launches));
        assert!(
            report.findings.iter().all(|finding| finding.rule.0 != "stream-race"),
            "{:#?}",
            report.findings
        );
    }
}

fn handle(stream: u64) -> StreamHandle {
    StreamHandle(0x1000 + 0x100 * stream)
}

fn cpu_seconds() -> f64 {
    let stat = std::fs::read_to_string("/proc/thread-self/schedstat").expect("schedstat");
    stat.split(' ').next().and_then(|nanos| nanos.parse::<f64>().ok()).expect("a time") / 1e9
}

fn resident_kib() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").expect("status");
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).expect("VmHWM");
    peak.trim_end_matches("kB").trim().parse().expect("a size")
}

/// The least of three runs.
fn cost(pattern: Pattern, streams: u64, rules: &str) -> f64 {
    let mut program = Program::new(streams, rules);
    let launches = if pattern == Pattern::Chain && streams > 8 { LAUNCHES / 20 } else { LAUNCHES };
    let least = (0..3).map(|_| program.run(pattern, launches)).fold(f64::INFINITY, f64::min);
    if rules.is_empty() {
        program.assert_all_judged();
    }
    least
}

fn main() -> ExitCode {
    let mut holds = true;
    // It comes first, while the peak is its own. The host never waits.
    let (mut program, mut peaks) = (Program::new(8, ""), Vec::new());
    let soak = std::env::args().find_map(|count| count.parse().ok()).unwrap_or(SOAK_LAUNCHES);
    for _ in 0..10 {
        program.run(Pattern::NewPointers, soak / 1000 * 2);
        program.run(Pattern::Independent, soak / 1000 * 98);
        peaks.push(resident_kib());
    }
    program.assert_all_judged();
    println!("peak KiB after each tenth of {} launches on 8 streams: {peaks:?}", program.launches);
    // The history of accesses is full by then, and the allocator has settled.
    holds &= peaks[9] as f64 <= 1.02 * peaks[4] as f64;

    let off = cost(Pattern::Independent, 1, "[severity]\nstream-race = 'off'");
    println!(
        "ns a launch, 1 stream: {:.0}, and {off:.0} with the rule off",
        cost(Pattern::Independent, 1, "")
    );
    for pattern in [Pattern::Independent, Pattern::ForkJoin, Pattern::Chain] {
        let [few, many, most] = [8, 100, 1000].map(|streams| cost(pattern, streams, ""));
        println!(
            "{pattern:?}: {few:.0} ns at 8 streams, {many:.0} at 100, {most:.0} at 1,000 ({:.2}x)",
            most / many
        );
        // A wait costs as much as the streams that it tells of, which in a chain is all of them.
        holds &= pattern == Pattern::Chain || (few <= 500.0 && most <= 3.0 * many);
    }
    println!("NewPointers: {:.0} ns at 8 streams", cost(Pattern::NewPointers, 8, ""));
    if holds { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
