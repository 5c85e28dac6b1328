//! The rules about memory, each with its legal twins.

use super::*;
use crate::state::{Backing, Mapped};
use MemoryKind::{Device, Imported, Pinned, Registered, StreamOrdered, Virtual};

pub const A: u64 = 0x7f00_0000_0000;
const B: u64 = A + (1 << 30);
const HOST: u64 = 0x5500_0000_0000;
const KIB: u64 = 1024;
const EXEC: GraphId = GraphId(0x200);

pub fn launch_with(kind: PointerKind, addresses: &[u64]) -> Op {
    let pointer = |(place, &address)| Pointer::new(address, place, kind, Access::Unknown);
    let arguments = KernelArguments::Pointers(addresses.iter().enumerate().map(pointer).collect());
    Op::Launch(Launch { kernel: in_calls(ADD), arguments })
}

/// A story without dispatches, in a process that has `backing` at every address.
pub fn story_with(backing: Backing) -> Story {
    let coverage = Evidence::LaunchCalls | Evidence::Calls | Evidence::Effects | Evidence::Faults;
    let mut story = Story::on("gfx90a", &rules(""), Source::Live, coverage);
    story.checker.set_prober(Box::new(move |at| Some(Mapped { addresses: at..at + 1, backing })));
    story.launch(ADD);
    story
}

/// 4 KiB at `A`, from line 1.
fn allocated(backing: Backing, kind: MemoryKind) -> Story {
    let mut story = story_with(backing);
    story.at(1).allocate(A, 4 * KIB, kind);
    story.at(3);
    story
}

/// The same, freed at line 2.
fn freed(backing: Backing, kind: MemoryKind) -> Story {
    let mut story = allocated(backing, kind);
    story.at(2).free(A);
    story.at(3);
    story
}

impl Story {
    fn pass_pointers(&mut self, addresses: &[u64]) -> &mut Self {
        self.call("hipLaunchKernel", launch_with(PointerKind::Parameter, addresses));
        self
    }

    /// The call fails, and the program reads its error.
    pub(super) fn call_refused(&mut self, function: &str, op: Op) {
        self.failing(1, |story| {
            story.call(function, op);
            story.call("hipGetLastError", Op::ReadLastError { clears: true });
        });
    }

    pub(super) fn build_graph(&mut self, exec: GraphId, nodes: impl IntoIterator<Item = Op>) {
        let graph = exec.0 + 1;
        self.call("hipGraphCreate", Op::Graph(GraphOp::Create { graph }));
        for (node, work) in (graph + 1..).zip(nodes) {
            self.call("hipGraphAddNode", Op::Graph(GraphOp::AddNode { graph, node, work: Box::new(work) }));
        }
        self.call("hipGraphInstantiate", Op::Graph(GraphOp::Instantiate { exec, graph }));
        self.call("hipGraphDestroy", Op::Destroy(Handle::Graph(graph)));
    }

    pub(super) fn launch_graph(&mut self, exec: GraphId) {
        self.call("hipGraphLaunch", Op::Graph(GraphOp::Replay { exec }));
    }

    fn fault_at(&mut self, address: u64) -> Finding {
        self.feed(Event::Fault {
            agent: Some(GPU),
            address: Some(address),
            reason: "page not present".into(),
        });
        self.report().findings.into_iter().find(|finding| finding.rule == crate::rules::GPU_FAULT).unwrap()
    }
}

pub fn free_of(address: u64) -> Op {
    Op::Free { address, bytes: 0, how: Release::Free }
}

pub fn fill_of(address: u64, width: u64) -> Op {
    Op::Fill { address, extent: Extent { width, rows: None }, is_async: true }
}

/// The lines of the call, and of the related ones.
fn lines(finding: &Finding) -> Vec<&str> {
    let related = finding.related.iter().map(|related| &related.backtrace);
    [&finding.backtrace].into_iter().chain(related).map(|stack| stack[0].as_str()).collect()
}

#[test]
fn each_kind_of_bad_free_is_found_with_its_lines() {
    let mut story = freed(Backing::Device, Device);
    story.call_refused("hipFree", free_of(A));
    assert_eq!(lines(&story.gives(&["error invalid-free"])[0]), ["line 3", "line 2", "line 1"]);

    let mut story = allocated(Backing::Device, Device);
    story.free(A + 16);
    assert!(story.gives(&["error invalid-free"])[0].details[0].contains("16 bytes into 4 KiB"));
    story.pass_pointers(&[A]).gives(&["error invalid-free", "error use-after-free"]);

    let mut story = story_with(Backing::Host);
    story.free(0);
    story.free(B);
    story.gives(&[]);
    story.call_refused("hipFree", free_of(HOST));
    story.gives(&["error invalid-free"]);
}

#[test]
fn an_address_can_be_given_out_and_freed_again_before_its_first_free_arrives() {
    let mut story = story_with(Backing::Device);
    story.allocate(A + 4 * KIB, 4 * KIB, Device);
    let late = story.draft_call("hipFree", free_of(A + 4 * KIB));
    story.on_other_thread("other", |story| story.allocate(A, 8 * KIB, Device));
    story.feed(Event::Call(late));
    story.pass_pointers(&[A]).free(A);
    story.gives(&[]);
}

#[test]
fn a_kernel_on_freed_memory_is_judged_by_how_sure_the_pointer_is() {
    use PointerKind::*;
    let (error, warning) = (&["error use-after-free"][..], &["warning use-after-free"][..]);
    for (kind, expected) in [(Parameter, error), (Member, error), (Hint, warning), (WeakHint, &[])] {
        let mut story = freed(Backing::Device, Device);
        story.call("hipLaunchKernel", launch_with(kind, &[A + 8]));
        for finding in story.gives(expected) {
            assert_eq!(lines(&finding), ["line 3", "line 2", "line 1"]);
        }
    }
}

#[test]
fn a_freed_address_can_come_back_as_the_hosts_or_through_hsa() {
    for (backing, expected) in
        [(Backing::Device, &["error use-after-free"][..]), (Backing::Host, &[]), (Backing::Unmapped, &[])]
    {
        let mut story = freed(backing, Pinned);
        story.call("hipMemcpyAsync", Op::Copy(copy_of(HOST, A, 8)));
        story.gives(expected);
    }
    let mut story = freed(Backing::Device, Device);
    story.feed(Event::MappedBelowHip { address: A, bytes: KIB, epoch: story.epoch });
    story.pass_pointers(&[A]).gives(&[]);
}

#[test]
fn pointers_at_a_buffers_edges_are_legal_beside_freed_memory() {
    let mut story = story_with(Backing::Device);
    (0..3).for_each(|page| story.allocate(A + page * 4 * KIB, 4 * KIB, Device));
    story.free(A + 4 * KIB);
    story.pass_pointers(&[A, A + 4 * KIB]).pass_pointers(&[A + 8 * KIB - 4]).gives(&[]);
    story.pass_pointers(&[A + 4 * KIB]).gives(&["error use-after-free"]);
}

#[test]
fn a_graph_holds_allocations_and_not_addresses() {
    for (kind, expected) in [(Device, &["error use-after-free"][..]), (Virtual, &[])] {
        let mut story = allocated(Backing::Device, kind);
        story.at(4).build_graph(EXEC, [launch_with(PointerKind::Parameter, &[A])]);
        story.launch_graph(EXEC);
        story.at(2).free(A);
        story.at(5).allocate(A, 4 * KIB, kind);
        story.at(3).launch_graph(EXEC);
        for finding in story.gives(expected) {
            assert_eq!(lines(&finding), ["line 3", "line 4", "line 2", "line 1"]);
        }
    }
}

#[test]
fn a_graphs_own_memory_is_legal_in_every_replay() {
    let allocate = || Op::Allocate { address: A, bytes: KIB, kind: StreamOrdered };
    let mut story = story_with(Backing::Device);
    story.build_graph(EXEC, [allocate(), fill_of(A, KIB), free_of(A), allocate(), fill_of(A, KIB)]);
    for _ in 0..3 {
        story.launch_graph(EXEC);
        story.pass_pointers(&[A]).free(A);
    }
    story.gives(&[]);
}

#[test]
fn a_copy_or_fill_may_reach_the_last_byte_and_no_further() {
    let pitched = |row| {
        let (to, from) = (Pitch { row, slice: 0 }, Pitch { row: 16, slice: 0 });
        let rows = Some(Box::new(Rows { height: 3, depth: 1, to, from }));
        Op::Copy(Transfer { extent: Extent { width: 16, rows }, ..copy_of(A, HOST, 0) })
    };
    let pairs = [
        (fill_of(A + 4, 4 * KIB - 4), fill_of(A + 4, 4 * KIB - 3)),
        (fill_of(A + 4 * KIB, 0), fill_of(A + 4 * KIB, 1)),
        (Op::Copy(copy_of(HOST, A, 4 * KIB)), Op::Copy(copy_of(HOST, A, u64::MAX))),
        (pitched(2040), pitched(2041)),
    ];
    for (right, wrong) in pairs {
        let mut story = allocated(Backing::Device, Device);
        story.call("hipMemcpy2D", right);
        story.gives(&[]);
        story.call_refused("hipMemcpy2D", wrong);
        assert_eq!(lines(&story.gives(&["error out-of-bounds"])[0]), ["line 3", "line 1"]);
    }
    let mut story = allocated(Backing::Device, Virtual);
    story.allocate(A + 4 * KIB, 4 * KIB, Virtual);
    story.call("hipMemsetAsync", fill_of(A, 8 * KIB));
    story.gives(&[]);
}

#[test]
fn host_memory_is_a_bad_pointer_unless_the_gpu_reaches_it() {
    story_with(Backing::Host).pass_pointers(&[HOST]).gives(&["warning bad-pointer"]);
    allocated(Backing::Host, Registered).pass_pointers(&[A]).gives(&["warning bad-pointer"]);
    story_with(Backing::Unmapped).pass_pointers(&[0, 8, u64::MAX]).gives(&[]);
    allocated(Backing::Host, Pinned).pass_pointers(&[A, A - 4, A + 4 * KIB]).gives(&[]);

    let mut story = allocated(Backing::Host, Registered);
    story.call("hipHostGetDevicePointer", Op::Alias { address: B, host: A });
    story.pass_pointers(&[B]).gives(&[]);
    story.feed(Event::HostMemoryReachable);
    story.pass_pointers(&[A, HOST]).gives(&[]);

    let mut story = story_with(Backing::Host);
    story.allocate(A, 0, Imported);
    story.pass_pointers(&[A + (1 << 20)]).gives(&[]);
}

#[test]
fn a_texture_or_surface_object_is_reachable() {
    for name in ["hipCreateTextureObject", "hipTexObjectCreate", "hipCreateSurfaceObject"] {
        let mut story = story_with(Backing::Host);
        story.call(name, crate::hip::tests::op_with_result(name, HOST));
        story.pass_pointers(&[HOST]).gives(&[]);
        story.pass_pointers(&[HOST + 4096]).gives(&["warning bad-pointer"]);
    }
}

#[test]
fn another_gpus_memory_needs_peer_access() {
    let cases = [
        (Op::PeerAccess { device: 2, is_enabled: true }, &["warning bad-pointer"][..]),
        (Op::PeerAccess { device: 0, is_enabled: true }, &[]),
        (Op::SetContext, &[]),
    ];
    for (op, expected) in cases {
        let mut story = allocated(Backing::Device, Device);
        story.call("hipSetDevice", Op::SetDevice(1));
        story.call("hipDeviceEnablePeerAccess", op);
        story.pass_pointers(&[A]).gives(expected);
    }
}

#[test]
fn after_a_loss_the_rules_stand_down_and_the_verdict_says_so() {
    let mut story = freed(Backing::Device, Device);
    story.feed(Event::Dropped(1));
    story.pass_pointers(&[A]).gives(&["inconclusive events-dropped"]);
    let line =
        crate::job::merge(vec![story.report()], Vec::new()).verdict_line(crate::report::text::Style::PLAIN);
    assert!(line.contains("use-after-free stood down, because events were dropped"), "{line}");
}

#[test]
fn a_fault_says_whose_page_it_was() {
    let says = |finding: Finding, text: &str| {
        assert!(finding.details.iter().any(|line| line.contains(text)), "{finding:#?}");
        finding
    };
    let fault = freed(Backing::Unmapped, Device).pass_pointers(&[A]).fault_at(A);
    assert_eq!(lines(&says(fault, "which was freed")), ["line 3", "line 2", "line 1"]);

    let fault = allocated(Backing::Unmapped, Device).pass_pointers(&[0, A]).fault_at(A + 12 * KIB);
    let fault = says(says(fault, "8 KiB past the end of 4 KiB from hipMalloc"), "argument 2 of add");
    assert!(!fault.details.concat().contains("32-bit"));

    says(
        allocated(Backing::Unmapped, Device).pass_pointers(&[A, 0]).fault_at(4 * KIB),
        "2 of add(int, float*) is null",
    );
    says(story_with(Backing::Host).pass_pointers(&[HOST + 16]).fault_at(HOST), "the host's own memory");

    let mut story = story_with(Backing::Unmapped);
    story.allocate(A, 9 << 30, Device);
    says(
        story.pass_pointers(&[A]).fault_at(A - (8 << 30)),
        "signed 32-bit integer, with elements of 4 bytes",
    );
    let fault = allocated(Backing::Unmapped, Device).pass_pointers(&[A]).fault_at(A + (16 << 30) - 4 * KIB);
    says(fault, "a negative index");
}
