//! `bad-pointer`: a kernel is given only memory that its GPU can reach.

use super::addresses::{
    at_call, describe_argument, describe_position, is_for_neighbour, subject_of, with_history,
};
use super::{Check, Findings, Tick};
use crate::event::{Evidence, Launch, MemoryKind, Op, Pointer, PointerKind};
use crate::report::{Finding, History, Rule, RuleId, Severity};
use crate::state::{Address, Allocation, Backing, Call, Mapped, State, Work};

pub const BAD_POINTER: Rule = Rule {
    id: RuleId("bad-pointer"),
    severity: Severity::Warning,
    is_adjustable: true,
    needs: &[Evidence::Calls],
    history: History::Whole,
    text: "\
A kernel's pointer parameter is memory that its GPU cannot reach: pageable host memory, another GPU's memory without
peer access, or the host's address of registered memory. It is a warning, since the kernel may never use the pointer.

```cpp
std::vector<float> v(n); scale<<<g, b>>>(v.data());    // wrong
hipMallocManaged(&p, bytes); scale<<<g, b>>>(p);       // right
```

Host memory is legal with XNACK and on an APU. So is all that was allocated or pinned through HSA, or opened from another
process. Which GPU owns memory is not judged in graphs, or once the program uses HIP's contexts.

It cannot see pointers in structs, or those that a kernel reads from memory. It does not know that `hipMemAdvise` or a
prefetch has opened pageable memory to a GPU.",
};

/// Linux maps memory within this. A value outside it that points to nothing is a marker or an offset.
const MAPPED_AREA: std::ops::Range<u64> = 0x7000_0000_0000..0x8000_0000_0000;
const MAX_CACHED: usize = 256;

#[derive(Default)]
pub struct BadPointers {
    pointers: u64,
    /// What has been probed since the last tick.
    probed: Vec<Mapped>,
    /// HIP has given registered memory's own address as the GPU's.
    shares_addresses: bool,
}

#[derive(Clone, Copy, Hash)]
enum Mistake {
    Pageable,
    Unmapped,
    Registered,
    OtherGpu,
}

impl Check for BadPointers {
    fn examined(&self, _: RuleId, _: &State) -> Option<u64> {
        Some(self.pointers)
    }

    #[inline]
    fn on_call(&mut self, call: &Call<'_>, state: &State, _: &mut Findings) {
        if let Op::Alias { address, host } = call.hip.op {
            let is_registered =
                state.memory.live(host).is_some_and(|live| live.kind == MemoryKind::Registered);
            self.shares_addresses |= is_registered && address == host;
        }
    }

    #[inline]
    fn on_work(&mut self, work: &Work<'_>, state: &State, findings: &mut Findings) {
        let Op::Launch(launch) = work.op else { return };
        let device = state.streams[work.stream].device;
        for &pointer in launch.pointers().iter().filter(|it| it.kind() == PointerKind::Parameter) {
            self.pointers += 1;
            let is_local = |live: &Allocation| live.device == device && live.kind != MemoryKind::Registered;
            if pointer.address() != 0 && !state.memory.live(pointer.address()).is_some_and(is_local) {
                self.judge(pointer, launch, work, state, findings);
            }
        }
    }

    fn on_tick(&mut self, _: Tick<'_>, _: &State, _: &mut Findings) -> bool {
        self.probed.clear();
        false
    }
}

impl BadPointers {
    pub const RULES: &[Rule] = &[BAD_POINTER];

    #[inline(never)]
    fn judge(
        &mut self,
        pointer: Pointer,
        launch: &Launch,
        work: &Work<'_>,
        state: &State,
        findings: &mut Findings,
    ) {
        let (address, call) = (pointer.address(), work.call.hip);
        let within = state.memory.live(address);
        let mistake = match within {
            Some(live) => self.judge_live(live, work, state),
            None => self.judge_unknown(address, state),
        };
        let Some(mistake) = mistake else { return };
        if is_for_neighbour(pointer, within, launch.pointers(), state) {
            return;
        }
        let kernel = state.kernels.index_of(launch.kernel);
        let subject = (mistake, kernel, pointer.parameter(), subject_of(call, work.node, state));
        findings.raise_at(BAD_POINTER, subject, call.stack, state, || {
            let (what, help) = describe(mistake, within, state.streams[work.stream].device);
            let position =
                within.map_or("in no allocation".to_owned(), |live| describe_position(address, live));
            let finding =
                Finding::new(BAD_POINTER, format!("{} is given {what}", state.kernels[kernel].name))
                    .detail(format!("{}, {address:#x}, is {position}", describe_argument(pointer)))
                    .help(help);
            let finding = at_call(finding, call, work.node, Some(kernel), state);
            match within {
                Some(live) => with_history(finding, live, state),
                None => finding,
            }
        });
    }

    fn judge_live(&self, live: &Allocation, work: &Work<'_>, state: &State) -> Option<Mistake> {
        let memory = &state.memory;
        match live.kind {
            MemoryKind::Registered if live.alias_of.is_none() => {
                (!memory.is_host_reachable && !self.shares_addresses).then_some(Mistake::Registered)
            }
            // A graph's node can be for another GPU than its launch's stream.
            MemoryKind::Device if work.node.is_none() && !memory.has_contexts => {
                let pair = (state.streams[work.stream].device, live.device);
                (!memory.peers.contains(&pair)).then_some(Mistake::OtherGpu)
            }
            _ => None,
        }
    }

    fn judge_unknown(&mut self, address: u64, state: &State) -> Option<Mistake> {
        let memory = &state.memory;
        // No call tells the size of memory from another process.
        if memory.is_host_reachable || memory.below(address).is_some_and(|below| below.bytes == 0) {
            return None;
        }
        // Freed memory is another rule's.
        match (memory.find(address), self.backing(address, state)?) {
            (Address::Freed(freed), _) if freed.kind == MemoryKind::StreamOrdered => None,
            (_, Backing::Host) => Some(Mistake::Pageable),
            (Address::Unknown, Backing::Unmapped) if MAPPED_AREA.contains(&address) => {
                Some(Mistake::Unmapped)
            }
            _ => None,
        }
    }

    fn backing(&mut self, address: u64, state: &State) -> Option<Backing> {
        if let Some(known) = self.probed.iter().find(|known| known.addresses.contains(&address)) {
            return Some(known.backing);
        }
        if self.probed.len() == MAX_CACHED {
            self.probed.clear();
        }
        self.probed.push(state.memory.probe(address)?);
        self.probed.last().map(|found| found.backing)
    }
}

fn describe(mistake: Mistake, within: Option<&Allocation>, device: u32) -> (String, &'static str) {
    const ALLOCATE: &str = "copy the data to memory from hipMalloc, or use hipMallocManaged or hipHostMalloc";
    match mistake {
        Mistake::Pageable => ("pageable host memory, which its GPU cannot reach".into(), ALLOCATE),
        Mistake::Unmapped => ("an address that is not the GPU's".into(), ALLOCATE),
        Mistake::Registered => (
            "the host's address of registered memory".into(),
            "pass the address that hipHostGetDevicePointer gives",
        ),
        Mistake::OtherGpu => (
            format!("memory of device {}, and runs on device {device}", within.map_or(0, |live| live.device)),
            "call hipSetDevice before the allocation and the launch, or hipDeviceEnablePeerAccess",
        ),
    }
}
