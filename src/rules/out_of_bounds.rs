//! `out-of-bounds`: a copy or fill stays within its allocation.

use super::addresses::{
    Span, at_call, describe_allocation, describe_caller, describe_position, subject_of, with_history,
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
    spans: u64,
}

impl Check for OutOfBounds {
    fn examined(&self, _: RuleId, _: &State) -> Option<u64> {
        Some(self.spans)
    }

    #[inline]
    fn on_call(&mut self, call: &Call<'_>, state: &State, findings: &mut Findings) {
        if call.hip.status.is_failure() {
            for span in Span::asked_by(&call.hip.op) {
                self.judge(span, call, None, state, findings);
            }
        }
    }

    #[inline]
    fn on_work(&mut self, work: &Work<'_>, state: &State, findings: &mut Findings) {
        if !matches!(work.op, Op::Launch(_)) {
            Span::of(work.op).for_each(|span| self.judge(span, &work.call, work.node, state, findings));
        }
    }
}

impl OutOfBounds {
    pub const RULES: &[Rule] = &[OUT_OF_BOUNDS];

    fn judge(
        &mut self,
        span: Span,
        call: &Call<'_>,
        node: Option<&Node>,
        state: &State,
        findings: &mut Findings,
    ) {
        self.spans += 1;
        let Some(allocation) = allocation_of(span, state) else { return };
        let end = span.address.saturating_add(span.bytes);
        if end <= allocation.end()
            || !has_firm_end(allocation, end, call, state)
            || node.is_some_and(|node| allocation.id > node.last_allocation)
        {
            return;
        }
        findings.raise_at(
            OUT_OF_BOUNDS,
            (span.verb, subject_of(call.hip, node, state)),
            call.hip.stack,
            state,
            || {
                let Span { address, verb, .. } = span;
                let (excess, whole) = (size(end - allocation.end()), describe_allocation(allocation));
                let pitch = span.pitch.map(|pitch| format!(", with rows {} apart", size(pitch.row)));
                let message =
                    format!("{} {verb} {excess} past the end of {whole}", describe_caller(call.hip, node));
                let mut finding = Finding::new(OUT_OF_BOUNDS, message)
                    .detail(format!("it spans {} bytes{}", span.bytes, pitch.unwrap_or_default()))
                    .detail(format!(
                        "its first byte, {address:#x}, is {}",
                        describe_position(address, allocation)
                    ))
                    .help(
                        "check that sizes and pitches are in bytes, and that an offset is taken off the size",
                    );
                if call.hip.status.is_failure() {
                    finding = finding.detail(format!("HIP returned {}", call.hip.status));
                }
                with_history(at_call(finding, call.hip, node, None, state), allocation, state)
            },
        );
    }
}

/// The allocation in which a span starts, or the one that it has just missed.
fn allocation_of(span: Span, state: &State) -> Option<&Allocation> {
    match state.memory.find(span.address) {
        Address::Live(live) => Some(live),
        Address::Unknown if span.side == Side::Device => state.memory.below(span.address).filter(|below| {
            below.kind == MemoryKind::Device && span.address <= below.end().next_multiple_of(PAGE)
        }),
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
