//! Seeded programs of allocations, copies, launches, graphs and frees on several threads, with addresses reused. A
//! legal one has no finding, and one with a planted mistake has that one.

use fastrand::Rng;

use super::memory::{A, fill_of, free_of, launch_with, story_with};
use super::*;
use crate::state::{Backing, Mapped};

const PROGRAMS: u64 = 300;
const STEPS: usize = 120;
const PAGE: u64 = 4096;
/// Few, so that addresses are soon used again.
const PAGES: u64 = 24;
const HOST: u64 = 0x5500_0000_0000;

#[derive(Clone, Copy, PartialEq)]
struct Buffer {
    address: u64,
    bytes: u64,
    serial: u32,
}

impl Buffer {
    fn overlaps(&self, other: &Self) -> bool {
        self.address < other.address + other.bytes && other.address < self.address + self.bytes
    }
}

struct Program {
    story: Story,
    random: Rng,
    live: Vec<Buffer>,
    graphs: Vec<(GraphId, Buffer)>,
    /// Frees that HIP has done, and whose calls have not returned.
    returning: Vec<HipCall>,
}

impl Program {
    fn new(seed: u64) -> Self {
        let mut story = story_with(Backing::Device);
        story.checker.set_prober(Box::new(|at| {
            Some(Mapped {
                addresses: at..at + 1,
                backing: if at < A / 4 * 3 { Backing::Host } else { Backing::Device },
            })
        }));
        Self {
            story,
            random: Rng::with_seed(seed),
            live: Vec::new(),
            graphs: Vec::new(),
            returning: Vec::new(),
        }
    }

    /// Goes on as another thread, once its last call has returned.
    fn switch_thread(&mut self) {
        let thread = ThreadId(self.random.u32(100..104));
        for call in self.returning.extract_if(.., |call| call.thread == thread) {
            self.story.feed(Event::Call(call));
        }
        self.story.thread = thread;
        self.story.line += 1;
    }

    fn allocate(&mut self) {
        let bytes = self.random.u64(1..=3) * PAGE - self.random.choice([0, 0, 100]).unwrap();
        let new = Buffer { address: A + self.random.u64(..PAGES) * PAGE, bytes, serial: self.story.line };
        if !self.live.iter().any(|live| live.overlaps(&new)) {
            let kind =
                self.random.choice([MemoryKind::Device, MemoryKind::Pinned, MemoryKind::Managed]).unwrap();
            self.story.allocate(new.address, bytes, kind);
            self.live.push(new);
        }
    }

    fn any_buffer(&mut self) -> Buffer {
        while self.live.is_empty() {
            self.allocate();
        }
        self.live[self.random.usize(..self.live.len())]
    }

    /// `excess` is how many bytes a copy or fill passes the end by.
    fn transfer(&mut self, buffer: Buffer, excess: u64) -> Op {
        let offset = self.random.u64(..buffer.bytes);
        let (address, bytes) = (buffer.address + offset, buffer.bytes - offset + excess);
        match self.random.u8(..3) {
            0 => fill_of(address, bytes),
            1 => Op::Copy(copy_of(address, HOST, bytes)),
            _ => Op::Copy(copy_of(HOST, address, bytes)),
        }
    }

    fn legal_work(&mut self, buffer: Buffer) -> Op {
        let Buffer { address, bytes, .. } = buffer;
        match self.random.u8(..4) {
            0 => launch_with(PointerKind::Parameter, &[0, address + self.random.u64(..bytes)]),
            1 => launch_with(PointerKind::Parameter, &[address, address + bytes]),
            2 => launch_with(PointerKind::Member, &[address, HOST]),
            _ => self.transfer(buffer, 0),
        }
    }

    fn submit(&mut self, op: Op) {
        self.story.call(if matches!(op, Op::Launch(_)) { "hipLaunchKernel" } else { "hipMemcpyAsync" }, op);
    }

    fn step(&mut self) {
        self.switch_thread();
        let buffer = self.any_buffer();
        match self.random.u8(..10) {
            0..=2 => self.allocate(),
            3 | 4 => {
                self.live.retain(|live| *live != buffer);
                for (exec, _) in self.graphs.extract_if(.., |(_, used)| *used == buffer) {
                    self.story.call("hipGraphExecDestroy", Op::Destroy(Handle::Exec(exec)));
                }
                self.returning.push(self.story.draft_call("hipFree", free_of(buffer.address)));
            }
            5 => {
                let (exec, work) = (GraphId(u64::from(self.story.line) << 8), self.legal_work(buffer));
                self.story.build_graph(exec, [work]);
                self.graphs.push((exec, buffer));
            }
            6 if !self.graphs.is_empty() => {
                self.story.launch_graph(self.random.choice(&self.graphs).unwrap().0)
            }
            _ => {
                let work = self.legal_work(buffer);
                self.submit(work);
            }
        }
    }

    fn free_now(&mut self, buffer: Buffer) {
        self.live.retain(|live| *live != buffer);
        self.graphs.retain(|(_, used)| *used != buffer);
        self.story.free(buffer.address);
    }

    /// Gives the finding that is due.
    fn plant_mistake(&mut self) -> &'static str {
        self.switch_thread();
        let buffer = self.any_buffer();
        match self.random.u8(..8) {
            0 => {
                self.free_now(buffer);
                self.story.call_refused("hipFree", free_of(buffer.address));
            }
            1 => self.story.call_refused("hipFree", free_of(HOST)),
            2 => self.free_now_from_middle(buffer),
            3 => {
                let excess = self.random.u64(1..2 * PAGE);
                let transfer = self.transfer(buffer, excess);
                self.story.call_refused("hipMemcpyAsync", transfer);
                return "error out-of-bounds";
            }
            4 => {
                self.submit(launch_with(PointerKind::Parameter, &[HOST]));
                return "warning bad-pointer";
            }
            kind => return self.use_after_free(buffer, kind),
        }
        "error invalid-free"
    }

    fn free_now_from_middle(&mut self, buffer: Buffer) {
        self.live.retain(|live| *live != buffer);
        self.graphs.retain(|(_, used)| *used != buffer);
        self.story.free(buffer.address + self.random.u64(1..buffer.bytes));
    }

    fn use_after_free(&mut self, buffer: Buffer, kind: u8) -> &'static str {
        let launch = launch_with(PointerKind::Parameter, &[buffer.address + 8]);
        let work = if self.random.bool() { launch } else { self.transfer(buffer, 0) };
        if kind == 5 {
            self.free_now(buffer);
            self.submit(work);
        } else {
            self.story.build_graph(GraphId(8), [work]);
            self.free_now(buffer);
            if kind == 7 {
                self.story.allocate(buffer.address, buffer.bytes, MemoryKind::Device);
                self.live.push(buffer);
            }
            self.story.launch_graph(GraphId(8));
        }
        "error use-after-free"
    }
}

#[test]
fn a_legal_program_has_no_finding_and_a_planted_mistake_has_the_right_one() {
    for (seed, has_mistake) in (0..PROGRAMS).flat_map(|seed| [(seed, false), (seed, true)]) {
        let (mut program, mut expected) = (Program::new(seed), Vec::new());
        for step in 0..STEPS {
            if has_mistake && step == seed as usize % STEPS {
                expected.push(program.plant_mistake());
            }
            program.step();
        }
        let findings = program.story.report().findings;
        assert_eq!(named(&findings), expected, "seed {seed}: {findings:#?}");
    }
}
