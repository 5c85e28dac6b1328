//! `use-after-free`: no copy, fill, kernel or graph is given memory that was freed.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::addresses::{
    Operand, at_call, describe_argument, describe_caller, describe_position, is_for_neighbour, subject_of,
    with_history,
};
use super::{Check, Findings};
use crate::event::{
    Event, Evidence, HipCall, Launch, MemoryKind, Op, Pointer, PointerKind, Role, Side, ThreadId,
};
use crate::report::{Finding, History, Rule, RuleId, Severity};
use crate::state::{Address, Allocation, Backing, Call, Node, State, Work};

pub const USE_AFTER_FREE: Rule = Rule {
    id: RuleId("use-after-free"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[Evidence::Calls],
    history: History::Whole,
    text: "\
A copy, a fill, a kernel's argument or a node of a replayed graph points into memory that was freed. HSA keeps small
blocks mapped, so this seldom faults. The finding gives the lines of the use, the free and the allocation.

```cpp
hipFreeAsync(p, s); scale<<<g, b, 0, s>>>(p);    // wrong
scale<<<g, b, 0, s>>>(p); hipFreeAsync(p, s);    // right
```

A graph holds the allocations that it was built with, so it is wrong even if a new one has the same address. A kernel's
pointer is a parameter that is declared as one, or a word of a struct that holds only addresses. Any other word of an
argument of at most 256 bytes gives a warning, since it may be stale or no address at all.

It cannot see pointers that a kernel reads from memory, tensors inside a framework's pool, or a use after the address
has been given out again. A pointer that is also a live buffer's end is taken for that, if the kernel is given that
buffer too.",
};

/// Of each of the caches.
const MAX_CACHED: usize = 1 << 12;

#[derive(Default)]
pub struct UsesAfterFree {
    uses: u64,
    /// What the graph that is being replayed has allocated.
    graph_memory: Vec<Range<u64>>,
    /// The freed allocation that a node's pointer was made for, by its address and [`Node::last_allocation`].
    originals: FxHashMap<(u64, u64), Option<Allocation>>,
    /// What is now at the address of a freed allocation, by its id.
    backings: FxHashMap<u64, Backing>,
    /// The thread whose call was reported before it was made.
    reported_early: Option<ThreadId>,
}

impl Check for UsesAfterFree {
    fn examined(&self, _: RuleId, _: &State) -> Option<u64> {
        Some(self.uses)
    }

    #[cold]
    fn on_failure(&mut self, call: &Call<'_>, state: &State, findings: &mut Findings) {
        for operand in Operand::asked_by(&call.hip.op) {
            self.judge_operand(operand, call, None, state, findings);
        }
    }

    #[inline]
    fn on_work(&mut self, work: &Work<'_>, state: &State, findings: &mut Findings) {
        match *work.op {
            Op::Launch(ref launch) => {
                let pointers = launch.pointers();
                for (place, &pointer) in pointers.iter().enumerate() {
                    if pointer.kind() == PointerKind::WeakHint {
                        continue;
                    }
                    self.uses += 1;
                    if work.node.is_none() && state.memory.live(pointer.address()).is_some() {
                        continue;
                    }
                    // Several arguments with one address are one mistake.
                    let is_same = |other: &Pointer| {
                        (other.address(), other.kind()) == (pointer.address(), pointer.kind())
                    };
                    if let Some(freed) = self.freed_at(pointer.address(), work.node, state)
                        && !pointers[..place].iter().any(is_same)
                    {
                        self.judge_pointer(pointer, &freed, launch, work, state, findings);
                    }
                }
            }
            Op::Allocate { address, bytes, .. } if work.node.is_some() => {
                self.graph_memory.push(address..address.saturating_add(bytes));
            }
            ref op => Operand::of(op)
                .for_each(|operand| self.judge_operand(operand, &work.call, work.node, state, findings)),
        }
    }

    #[inline]
    fn after_call(&mut self, call: &Call<'_>, _: &State, _: &mut Findings) {
        self.graph_memory.clear();
        self.reported_early.take_if(|thread| *thread == call.hip.thread);
    }

    fn on_event(&mut self, event: &Event, state: &State, findings: &mut Findings) {
        let Event::RiskyCopy { call: hip, address } = event else { return };
        if let Address::Freed(freed) = state.memory.find(*address)
            && let Some(operand) = Operand::of(&hip.op).find(|operand| operand.address == *address)
        {
            raise_on_operand(operand, freed, hip, None, state, findings);
            self.reported_early = Some(hip.thread);
        }
    }
}

impl UsesAfterFree {
    pub const RULES: &[Rule] = &[USE_AFTER_FREE];

    /// The freed allocation that this address stands for.
    #[inline]
    fn freed_at(&mut self, address: u64, node: Option<&Node>, state: &State) -> Option<Allocation> {
        let last = node.map_or(u64::MAX, |node| node.last_allocation);
        match state.memory.find(address) {
            Address::Unknown => None,
            Address::Live(live) if live.id <= last => None,
            _ if self.graph_memory.iter().any(|own| own.contains(&address)) => None,
            Address::Freed(freed) if freed.id <= last => Some(freed.clone()),
            Address::Live(live) if comes_back(live) => None,
            Address::Live(_) | Address::Freed(_) => {
                let original = || state.memory.freed_since(last, address).cloned();
                cached(&mut self.originals, (address, last), original)
            }
        }
    }

    fn backing(&mut self, address: u64, freed: &Allocation, state: &State) -> Backing {
        if state.memory.live(address).is_some() {
            return Backing::Device;
        }
        let probe = || state.memory.probe(address).map_or(Backing::Device, |found| found.backing);
        cached(&mut self.backings, freed.id, probe)
    }

    fn judge_operand(
        &mut self,
        operand: Operand,
        call: &Call<'_>,
        node: Option<&Node>,
        state: &State,
        findings: &mut Findings,
    ) {
        self.uses += 1;
        let Some(freed) = self.freed_at(operand.address, node, state) else { return };
        let was_host_memory = matches!(freed.kind, MemoryKind::Pinned | MemoryKind::Managed);
        // The address may have come back as the host's own memory.
        let is_still_freed = match operand.side {
            Side::Device => true,
            Side::Host if !was_host_memory => false,
            _ => match self.backing(operand.address, &freed, state) {
                Backing::Device => true,
                Backing::Host => false,
                // A copy that worked had memory there, which has been unmapped since.
                Backing::Reserved | Backing::Unmapped => call.hip.status.is_failure() || node.is_some(),
            },
        };
        if is_still_freed && self.reported_early != Some(call.hip.thread) {
            raise_on_operand(operand, &freed, call.hip, node, state, findings);
        }
    }

    #[cold]
    fn judge_pointer(
        &mut self,
        pointer: Pointer,
        freed: &Allocation,
        launch: &Launch,
        &Work { ref call, node, .. }: &Work<'_>,
        state: &State,
        findings: &mut Findings,
    ) {
        let (address, is_hint) = (pointer.address(), pointer.kind() == PointerKind::Hint);
        if is_for_neighbour(pointer, Some(freed), launch.pointers(), state) {
            return;
        }
        // A pool keeps its addresses.
        let is_still_freed = freed.kind == MemoryKind::StreamOrdered
            || match self.backing(address, freed, state) {
                Backing::Device | Backing::Reserved => true,
                Backing::Host => false,
                // The host may have used the address in between, which is legal where kernels reach its memory.
                Backing::Unmapped => !state.memory.is_host_reachable || address == freed.address,
            };
        if !is_still_freed {
            return;
        }
        let kernel = state.kernels.index_of(launch.kernel);
        let subject = (kernel, pointer.parameter(), is_hint, subject_of(call.hip, node, state));
        findings.raise_at(USE_AFTER_FREE, subject, call.hip.stack, state, || {
            let replayed =
                node.map(|_| format!(", replayed by {},", call.hip.function.name)).unwrap_or_default();
            let verb = if is_hint { "seems to be" } else { "is" };
            let message = format!("{}{replayed} {verb} given freed memory", state.kernels[kernel].name);
            let position = describe_position(address, freed);
            let finding = Finding::new(USE_AFTER_FREE, message)
                .severity(if is_hint { Severity::Warning } else { Severity::Error })
                .detail(format!("{}, {address:#x}, is {position}", describe_argument(pointer)));
            finish(at_call(finding, call.hip, node, Some(kernel), state), address, freed, node, state)
        });
    }
}

/// A graph's allocation has the same address in each replay, and a reserved address can be mapped again.
fn comes_back(live: &Allocation) -> bool {
    live.kind == MemoryKind::Virtual || live.made.is_some_and(|site| site.function.role == Role::GraphLaunch)
}

fn cached<K: std::hash::Hash + Eq, V: Clone>(
    cache: &mut FxHashMap<K, V>,
    key: K,
    make: impl FnOnce() -> V,
) -> V {
    if cache.len() >= MAX_CACHED {
        cache.clear();
    }
    cache.entry(key).or_insert_with(make).clone()
}

fn raise_on_operand(
    Operand { address, verb, .. }: Operand,
    freed: &Allocation,
    call: &HipCall,
    node: Option<&Node>,
    state: &State,
    findings: &mut Findings,
) {
    findings.raise_at(USE_AFTER_FREE, (verb, subject_of(call, node, state)), call.stack, state, || {
        let finding =
            Finding::new(USE_AFTER_FREE, format!("{} {verb} freed memory", describe_caller(call, node)))
                .detail(format!("{address:#x} is {}", describe_position(address, freed)));
        finish(at_call(finding, call, node, None, state), address, freed, node, state)
    });
}

fn finish(
    mut finding: Finding,
    address: u64,
    freed: &Allocation,
    node: Option<&Node>,
    state: &State,
) -> Finding {
    if state.memory.live(address).is_some() {
        finding = finding.detail("the address now belongs to a later allocation");
    }
    with_history(finding, freed, state).help(match node {
        Some(_) => "keep the memory for as long as the graph is replayed, or update the graph",
        None => "free the memory after its last use",
    })
}
