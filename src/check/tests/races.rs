//! Races between streams. Most stories are told twice: as they stand, and with their cure.

use super::*;
use crate::event::Access::{Read, Unknown, Write};

const A: u64 = 0x10;
const B: u64 = 0x20;
const BLOCKING: u64 = 0x30;
const EVENT: u64 = 0x40;
const BYTES: u64 = 4096;
const X: u64 = 0x10_0000;
const Y: u64 = 0x20_0000;
const HOST: u64 = 0x30_0000;
const POOLED: u64 = 0x40_0000;
const PAGEABLE: u64 = 0x50_0000;
const ERROR: &[&str] = &["error stream-race"];
const WARNING: &[&str] = &["warning stream-race"];
/// It has no parameter but pointers.
const TWICE: KernelId = KernelId(9);

/// A program with three streams and three allocations.
struct Program(Story);

impl Program {
    fn new() -> Self {
        let mut story = Story::new("[severity]\nlaunch-lost = 'off'");
        story.feed(Event::KernelNamed { id: in_calls(TWICE), name: "_Z5twicePKiPi" });
        story.at(1).allocate(X, BYTES, MemoryKind::Device);
        story.allocate(Y, BYTES, MemoryKind::Device);
        story.allocate(HOST, BYTES, MemoryKind::Pinned);
        [A, B].into_iter().for_each(|stream| story.create_stream(stream));
        story.call(
            "hipStreamCreate",
            Op::CreateStream { stream: StreamHandle(BLOCKING), is_non_blocking: false },
        );
        Self(story)
    }

    fn call(&mut self, stream: u64, function: &str, op: Op) -> &mut Self {
        self.0.on_stream(stream).call(function, op);
        self
    }

    fn at(&mut self, line: u32) -> &mut Self {
        self.0.at(line);
        self
    }

    fn copy(&mut self, stream: u64, to: u64, from: u64, bytes: u64) -> &mut Self {
        self.call(stream, "hipMemcpyAsync", Op::Copy(copy_of(to, from, bytes)))
    }

    fn fill(&mut self, stream: u64, address: u64, width: u64) -> &mut Self {
        self.call(
            stream,
            "hipMemsetAsync",
            Op::Fill { address, extent: Extent { width, rows: None }, is_async: true },
        )
    }

    fn launch_with(
        &mut self,
        stream: u64,
        kernel: KernelId,
        kind: PointerKind,
        given: &[(u64, Access)],
    ) -> &mut Self {
        let pointers =
            given.iter().enumerate().map(|(at, &(address, access))| Pointer::new(address, at, kind, access));
        let arguments = KernelArguments::Pointers(pointers.collect());
        self.call(stream, "hipLaunchKernel", Op::Launch(Launch { kernel: in_calls(kernel), arguments }))
    }

    fn launch(&mut self, stream: u64, kernel: KernelId, given: &[(u64, Access)]) -> &mut Self {
        self.launch_with(stream, kernel, PointerKind::Parameter, given)
    }

    fn record(&mut self, stream: u64) -> &mut Self {
        self.call(stream, "hipEventRecord", Op::Record { event: EVENT })
    }

    fn wait(&mut self, stream: u64) -> &mut Self {
        self.call(stream, "hipStreamWaitEvent", Op::WaitEvent { event: EVENT })
    }

    fn order(&mut self, first: u64, then: u64) -> &mut Self {
        self.record(first).wait(then)
    }

    fn order_if(&mut self, is_cured: bool, first: u64, then: u64) -> &mut Self {
        if is_cured { self.order(first, then) } else { self }
    }

    fn sync(&mut self, stream: u64) -> &mut Self {
        self.call(stream, "hipStreamSynchronize", Op::Wait(Awaited::Stream))
    }

    fn graph(&mut self, stream: u64, function: &str, op: GraphOp) -> &mut Self {
        self.call(stream, function, Op::Graph(op))
    }

    /// Captures `body` from stream A.
    fn capture(&mut self, body: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        body(self.graph(A, "hipStreamBeginCapture", GraphOp::BeginCapture { into: 0 }))
            .graph(A, "hipStreamEndCapture", GraphOp::EndCapture { graph: 0x50 })
            .graph(0, "hipGraphInstantiate", GraphOp::Instantiate { exec: GraphId(0x60), graph: 0x50 })
    }

    fn replay(&mut self, stream: u64) -> &mut Self {
        self.graph(stream, "hipGraphLaunch", GraphOp::Replay { exec: GraphId(0x60) })
    }

    fn races(&self) -> Vec<Finding> {
        self.0.report().findings.into_iter().filter(|finding| finding.rule.0 == "stream-race").collect()
    }

    #[track_caller]
    fn gives(&self, expected: &[&str]) {
        assert_eq!(named(&self.races()), expected, "{:#?}", self.races());
    }
}

#[track_caller]
fn twins(expected: &[&str], tell: impl Fn(&mut Program, bool) -> &mut Program) {
    tell(&mut Program::new(), false).gives(expected);
    tell(&mut Program::new(), true).gives(&[]);
}

#[test]
fn a_finding_shows_both_accesses_the_allocation_and_the_cure() {
    let mut program = Program::new();
    program.at(58).copy(A, X, HOST, BYTES).at(61).launch(B, ADD, &[(X, Unknown)]).gives(ERROR);
    let race = &program.races()[0];
    assert_eq!(
        race.details,
        [
            "the memory is 4096 bytes at 0x100000, from hipMalloc",
            "first: hipMemcpyAsync writes 4096 bytes at offset 0, on stream 1, from thread 100",
            "then: add(int, float*) is given offset 0 through argument 1, on stream 2, from thread 100",
        ]
    );
    let lines = [&race.backtrace, &race.related[0].backtrace, &race.related[1].backtrace];
    assert_eq!(lines.map(|lines| lines[0].as_str()), ["line 61", "line 58", "line 1"]);
    assert!(race.help.as_ref().unwrap().contains("on stream 1 after hipMemcpyAsync, and make stream 2 wait"));
}

#[test]
fn each_way_to_wait_cures_a_race() {
    let cures: [fn(&mut Program) -> &mut Program; 9] = [
        |program| program.order(A, B),
        |program| program.order(A, BLOCKING).order(0, B),
        |program| program.sync(A),
        |program| program.record(A).call(0, "hipEventQuery", Op::Query(Awaited::Event(EVENT))),
        |program| program.call(A, "hipLaunchHostFunc", Op::HostFunction),
        |program| program.call(0, "hipFree", Op::Free { address: Y, bytes: 0, how: Release::Free }),
        |program| program.call(A, "hipStreamDestroy", Op::Destroy(Handle::Stream(StreamHandle(A)))),
        |program| program.copy(A, PAGEABLE, Y, 4),
        |program| program.order(A, BLOCKING).sync(0),
    ];
    for cure in cures {
        twins(ERROR, |program, is_cured| {
            program.fill(A, X, 8);
            if is_cured { cure(program) } else { program }.copy(B, HOST, X + 4, 8)
        });
    }
}

#[test]
fn waits_that_do_not_cover_the_work_are_no_cure() {
    Program::new().record(A).fill(A, X, 8).wait(B).fill(B, X, 8).gives(ERROR);
    Program::new().fill(A, X, 8).sync(0).fill(0, X, 8).gives(ERROR);
    let mut program = Program::new();
    program.fill(A, X, 8).0.failing(600, |story| story.call("hipStreamQuery", Op::Query(Awaited::Stream)));
    program.fill(B, X, 8).gives(ERROR);
}

#[test]
fn each_device_has_its_own_null_stream_and_each_thread_its_own_stream() {
    twins(ERROR, |program, is_cured| {
        program.fill(0, X, 8).call(0, "hipSetDevice", Op::SetDevice(u32::from(!is_cured))).fill(0, X, 8)
    });
    twins(ERROR, |program, has_ended| {
        program.0.thread = OTHER;
        program.fill(StreamHandle::PER_THREAD.0, X, 8).0.thread = MAIN;
        if has_ended {
            program.0.feed(Event::ThreadEnded { thread: OTHER });
        }
        program.fill(StreamHandle::PER_THREAD.0, X, 8)
    });
}

#[test]
fn a_kernel_writes_only_if_its_metadata_says_so() {
    twins(ERROR, |program, is_cured| {
        program.launch(A, ADD, &[(X, if is_cured { Unknown } else { Write })]).copy(B, HOST, X, BYTES)
    });
    twins(WARNING, |program, is_cured| {
        program.launch(A, TWICE, &[(X, Read), (Y, Write)]).order_if(is_cured, A, B).launch(
            B,
            TWICE,
            &[(Y, Read)],
        )
    });
    Program::new().launch(A, ADD, &[(X, Unknown)]).launch(B, GEMM, &[(X, Unknown)]).gives(&[]);
}

#[test]
fn a_launch_is_remembered_through_a_long_stretch_on_one_stream() {
    let mut program = Program::new();
    program.0.allocate(POOLED, 1 << 20, MemoryKind::Device);
    program.launch(A, ADD, &[(X, Unknown)]);
    (0..20_000).for_each(|offset| _ = program.launch(A, GEMM, &[(POOLED + offset, Unknown)]));
    program.fill(B, X, BYTES).gives(ERROR);
}

#[test]
fn a_pointer_into_a_part_of_a_pool_is_a_warning() {
    twins(WARNING, |program, is_cured| {
        program.copy(A, X + 512, HOST, 512).order_if(is_cured, A, B).launch(B, ADD, &[(X + 512, Unknown)])
    });
    Program::new().copy(A, X + 512, HOST, 512).launch(B, ADD, &[(X + 1024, Unknown)]).gives(&[]);
    // It is told as soon as no later call can explain it.
    let mut program = Program::new();
    program.copy(A, X, HOST, 512).launch(B, ADD, &[(X, Unknown)]).sync(A);
    assert_eq!(named(&program.0.checker.take_news()), [""; 0]);
    assert_eq!(named(&program.sync(B).0.checker.take_news()), WARNING);
}

#[test]
fn streams_may_each_work_on_a_part_of_one_allocation() {
    const HALF: u64 = BYTES / 2;
    let halves = [(A, 0), (B, HALF)];
    for access in [Unknown, Write] {
        type Stage<'a> = &'a dyn Fn(&mut Program, u64, u64);
        let stages: [Stage<'_>; 4] = [
            &|program, stream, at| _ = program.copy(stream, X + at, HOST + at, HALF),
            &|program, stream, _| _ = program.launch(stream, ADD, &[(X, access)]),
            &|program, stream, _| _ = program.launch(stream, GEMM, &[(X, access)]),
            &|program, stream, at| _ = program.copy(stream, HOST + at, X + at, HALF),
        ];
        for stages in [&stages[..], &stages[1..], &stages[..3], &stages[1..3]] {
            let (mut by_stream, mut by_stage) = (Program::new(), Program::new());
            for _ in 0..2 {
                halves
                    .iter()
                    .for_each(|&(on, at)| stages.iter().for_each(|stage| stage(&mut by_stream, on, at)));
                stages
                    .iter()
                    .for_each(|stage| halves.iter().for_each(|&(on, at)| stage(&mut by_stage, on, at)));
            }
            by_stream.gives(&[]);
            by_stage.gives(&[]);
        }
        // One stream for each stage.
        let mut program = Program::new();
        for at in [0, HALF, 0, HALF] {
            program.launch(A, ADD, &[(X, access)]).order(A, B).launch(B, GEMM, &[(X, Read)]);
            program.order(B, BLOCKING).copy(BLOCKING, HOST + at, X + at, HALF);
        }
        program.gives(&[]);
    }
    let bounds = [(X, Unknown), (X + HALF, Unknown)];
    Program::new().copy(A, X + HALF, HOST, HALF).launch(B, ADD, &bounds).gives(&[]);
}

#[test]
fn stream_ordered_memory_is_used_after_its_allocation_and_before_its_free() {
    let allocate = || Op::Allocate { address: POOLED, bytes: BYTES, kind: MemoryKind::StreamOrdered };
    let free = || Op::Free { address: POOLED, bytes: 0, how: Release::FreeAsync };
    twins(ERROR, |program, is_cured| {
        program.call(A, "hipMallocAsync", allocate()).order_if(is_cured, A, B).launch(
            B,
            ADD,
            &[(POOLED, Read)],
        )
    });
    twins(ERROR, |program, is_cured| {
        program.call(B, "hipMallocAsync", allocate()).launch(B, ADD, &[(POOLED + 8, Read)]);
        program.order_if(is_cured, B, A).call(A, "hipFreeAsync", free())
    });
    let mut program = Program::new();
    for stream in [A, B] {
        program.call(stream, "hipMallocAsync", allocate()).fill(stream, POOLED, 8).call(
            stream,
            "hipFreeAsync",
            free(),
        );
    }
    program.gives(&[]);
}

#[test]
fn a_replay_races_as_its_nodes_do_and_so_do_the_branches_of_a_capture() {
    twins(ERROR, |program, is_cured| {
        program.capture(|program| program.launch(A, ADD, &[(X, Unknown)]));
        program.copy(A, X, HOST, BYTES).order_if(is_cured, A, B).replay(B)
    });
    twins(ERROR, |program, is_cured| {
        program.capture(|program| {
            program.order(A, B).fill(A, X, 8).order_if(is_cured, A, B).fill(B, X, 8).order(B, A)
        });
        program.replay(A).replay(A)
    });
    // Captured work does not run.
    Program::new().fill(B, X, 8).capture(|program| program.fill(A, X, 8)).gives(&[]);
    // A replay waits for an event from outside the capture.
    let mut program = Program::new();
    program
        .record(B)
        .capture(|program| program.wait(A).fill(A, X, 8))
        .fill(B, X, 8)
        .record(B)
        .replay(A)
        .gives(&[]);
}

#[test]
fn the_rule_stands_down_behind_a_wait_that_it_cannot_see_and_counts_that() {
    let mut program = Program::new();
    program.call(B, "hipStreamWaitValue32", Op::Flag).copy(B, HOST, X, 8);
    program.fill(A, X, 8).call(A, "hipStreamWriteValue32", Op::Flag).fill(A, Y, 8).gives(&[]);
    let examined = program.0.report().examined;
    let count = |name| examined[&crate::report::RuleId(name)];
    assert_eq!((count("stream-race"), count("stream-race-unjudged")), (Some(1), Some(2)));
    // Other streams are judged meanwhile, and this one again once the host has waited for it.
    program.at(2).fill(BLOCKING, Y, 8).gives(ERROR);
    program.sync(B).at(3).fill(A, X, 8).fill(B, X, 8).gives(&[ERROR[0]; 2]);

    twins(ERROR, |program, is_interprocess| {
        program.call(0, "hipEventCreate", Op::CreateEvent { event: EVENT, is_interprocess });
        program.fill(A, X, 8).record(A).fill(B, X, 8)
    });
    twins(ERROR, |program, is_flag| {
        program.0.allocate(POOLED, if is_flag { 4 } else { BYTES }, MemoryKind::Pinned);
        program.fill(A, X, 8).launch(A, ADD, &[(POOLED, Unknown)]).fill(B, X, 8)
    });
}

#[test]
fn registered_memory_is_the_same_at_the_gpus_address() {
    twins(ERROR, |program, is_cured| {
        program.0.allocate(PAGEABLE, BYTES, MemoryKind::Registered);
        program.call(0, "hipHostGetDevicePointer", Op::Alias { address: POOLED, host: PAGEABLE });
        program.copy(A, PAGEABLE, X, BYTES).order_if(is_cured, A, B).launch(B, ADD, &[(POOLED + 8, Read)])
    });
}
