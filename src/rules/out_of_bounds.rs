//! `out-of-bounds`: a copy or fill stays within its allocation.

use super::addresses::{
    Operand, at_call, describe_allocation, describe_caller, describe_position, subject_of, with_history,
};
use super::{Check, Findings};
use crate::event::{Evidence, MemoryKind, Op, Side};
use crate::report::words::size;
use crate::report::{Finding, History, Rule, RuleId, Severity};
use crate::state::{Address, Allocation, Call, Node, PAGE, State, Work};

pub const OUT_OF_BOUNDS: Rule = Rule {
    id: RuleId("out-of-bounds"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[Evidence::Calls],
    history: History::NoLoss,
    text: "\
A copy or fill passes the end of its allocation, with the pitches of a 2D or 3D one counted. HIP mostly refuses it with
an error code alone, so the data never arrives. The finding gives the lines of the call and the allocation.

```cpp
hipMalloc(&p, n); hipMemset(p, 0, n * sizeof(float));                    // wrong
hipMalloc(&p, n * sizeof(float)); hipMemset(p, 0, n * sizeof(float));    // right
```

With `--red-zones` it also finds a kernel's writes to the 4 KiB on either side of a device allocation, and names the
kernels that were given the allocation.

It cannot see reads in kernels, or the ends of tensors inside a framework's pool. It does not know the size of pageable
memory, arrays, symbols or memory from another process.",
};

#[derive(Default)]
pub struct OutOfBounds {
    operands: u64,
}

impl Check for OutOfBounds {
    fn examined(&self, _: RuleId, _: &State) -> Option<u64> {
        Some(self.operands)
    }

    #[cold]
    fn on_failure(&mut self, call: &Call<'_>, state: &State, findings: &mut Findings) {
        for operand in Operand::asked_by(&call.hip.op) {
            self.judge(operand, call, None, state, findings);
        }
    }

    #[inline]
    fn on_work(&mut self, work: &Work<'_>, state: &State, findings: &mut Findings) {
        if !matches!(work.op, Op::Launch(_)) {
            Operand::of(work.op)
                .for_each(|operand| self.judge(operand, &work.call, work.node, state, findings));
        }
    }
}

impl OutOfBounds {
    pub const RULES: &[Rule] = &[OUT_OF_BOUNDS];

    fn judge(
        &mut self,
        operand: Operand,
        call: &Call<'_>,
        node: Option<&Node>,
        state: &State,
        findings: &mut Findings,
    ) {
        self.operands += 1;
        let Some(allocation) = allocation_of(operand, state) else { return };
        let end = operand.address.saturating_add(operand.bytes);
        if end <= allocation.end()
            || !has_firm_end(allocation, end, call, state)
            || node.is_some_and(|node| allocation.id > node.last_allocation)
        {
            return;
        }
        let subject = (operand.verb, subject_of(call.hip, node, state));
        findings.raise_at(OUT_OF_BOUNDS, subject, call.hip.stack, state, || {
            let Operand { address, verb, .. } = operand;
            let (excess, whole) = (size(end - allocation.end()), describe_allocation(allocation));
            let pitch = operand.pitch.map(|pitch| format!(", with rows {} apart", size(pitch.row)));
            let message =
                format!("{} {verb} {excess} past the end of {whole}", describe_caller(call.hip, node));
            let mut finding = Finding::new(OUT_OF_BOUNDS, message)
                .detail(format!("it spans {} bytes{}", operand.bytes, pitch.unwrap_or_default()))
                .detail(format!(
                    "its first byte, {address:#x}, is {}",
                    describe_position(address, allocation)
                ))
                .help("check that sizes and pitches are in bytes, and that an offset is taken off the size");
            if call.hip.status.is_failure() {
                finding = finding.detail(format!("HIP returned {}", call.hip.status));
            }
            with_history(at_call(finding, call.hip, node, None, state), allocation, state)
        });
    }
}

/// The allocation in which an operand starts, or the one that it has just missed.
fn allocation_of(operand: Operand, state: &State) -> Option<&Allocation> {
    match state.memory.find(operand.address) {
        Address::Live(live) => Some(live),
        Address::Unknown if operand.side == Side::Device => {
            state.memory.below(operand.address).filter(|below| {
                below.kind == MemoryKind::Device && operand.address <= below.end().next_multiple_of(PAGE)
            })
        }
        Address::Unknown | Address::Freed(_) => None,
    }
}

/// Some kinds are part of something larger, which a copy may span if HIP lets it.
fn has_firm_end(allocation: &Allocation, end: u64, call: &Call<'_>, state: &State) -> bool {
    let is_refused = call.hip.status.is_failure();
    match allocation.kind {
        _ if allocation.bytes == 0 => false,
        MemoryKind::Virtual => is_refused && state.memory.live(end - 1).is_none(),
        MemoryKind::Registered | MemoryKind::Imported | MemoryKind::Variable => is_refused,
        _ => true,
    }
}
