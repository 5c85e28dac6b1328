//! `invalid-free`: each free is given the start of a live allocation.

use super::addresses::{at_call, describe_allocation, describe_position, subject_of, with_history};
use super::{Check, Findings};
use crate::event::{Evidence, HipStatus, MemoryKind, Op, Release};
use crate::report::{Finding, History, Rule, RuleId, Severity};
use crate::state::{Address, Allocation, Call, State};

pub const INVALID_FREE: Rule = Rule {
    id: RuleId("invalid-free"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[Evidence::Calls],
    history: History::Whole,
    text: "\
`hipFree`, `hipFreeAsync`, `hipHostFree` or the like was given memory that was freed already, that HIP never allocated,
or the middle of an allocation. HIP only returns an error for the first two. For the third it frees the whole allocation
and returns success. The finding gives the lines of the call, the allocation and the first free.

```cpp
hipFree(p); hipFree(p);                 // wrong
hipFree(p); p = nullptr; hipFree(p);    // right
```

It cannot see a second free after HIP has given the same address out again, which frees the new allocation. Nor does it
see frees into a framework's own pool.",
};

const INVALID_VALUE: HipStatus = HipStatus(1);

#[derive(Default)]
pub struct InvalidFrees {
    frees: u64,
}

#[derive(Clone, Copy, Hash)]
enum Mistake {
    Twice,
    Middle,
    Foreign,
}

impl Check for InvalidFrees {
    fn examined(&self, _: RuleId, _: &State) -> Option<u64> {
        Some(self.frees)
    }

    #[inline]
    fn on_call(&mut self, call: &Call<'_>, state: &State, findings: &mut Findings) {
        if let Op::Free { address: address @ 1.., how: Release::Free | Release::FreeAsync, .. } = call.hip.op
        {
            self.frees += 1;
            if let Some((mistake, allocation)) = judge(address, call, state) {
                let subject = (mistake, subject_of(call.hip, None, state));
                findings.raise_at(INVALID_FREE, subject, call.hip.stack, state, || {
                    let finding = describe(mistake, address, allocation, call, state);
                    at_call(finding, call.hip, None, None, state)
                });
            }
        }
    }
}

impl InvalidFrees {
    pub const RULES: &[Rule] = &[INVALID_FREE];
}

fn judge<'a>(address: u64, call: &Call<'_>, state: &'a State) -> Option<(Mistake, Option<&'a Allocation>)> {
    let (status, epoch) = (call.hip.status, call.hip.epoch);
    match state.memory.find(address) {
        // Another thread was given the address before this call reached the checker.
        Address::Live(found) | Address::Freed(found) if status.is_success() && found.is_newer_than(epoch) => {
            None
        }
        Address::Live(live) => match live.kind {
            MemoryKind::Registered | MemoryKind::Variable => Some((Mistake::Foreign, Some(live))),
            MemoryKind::Imported | MemoryKind::Virtual => None,
            _ => (live.address != address).then_some((Mistake::Middle, Some(live))),
        },
        // Not every release of HIP frees memory in a reset.
        Address::Freed(freed) if status.is_success() && freed.was_reset() => None,
        Address::Freed(freed) => Some((Mistake::Twice, Some(freed))),
        // If HIP takes it, it came from a call that the guard does not know.
        Address::Unknown => (status == INVALID_VALUE && state.memory.starting_at(address).is_none())
            .then_some((Mistake::Foreign, None)),
    }
}

fn describe(
    mistake: Mistake,
    address: u64,
    within: Option<&Allocation>,
    call: &Call<'_>,
    state: &State,
) -> Finding {
    let (what, help) = match mistake {
        Mistake::Twice => {
            ("memory that was freed already", "give the memory one owner, or set the pointer to null")
        }
        Mistake::Middle => ("the middle of an allocation", "keep the pointer that the allocation returned"),
        Mistake::Foreign if within.is_some() => (
            "memory that it cannot free",
            "registered memory takes hipHostUnregister, and a variable needs no free",
        ),
        Mistake::Foreign => (
            "an address that is in no live allocation of HIP's",
            "free host memory with the function that matches its allocation, and set unused pointers to null",
        ),
    };
    let finding =
        Finding::new(INVALID_FREE, format!("{} was given {what}", call.hip.function.name)).help(help);
    let Some(within) = within else { return finding.detail(format!("the address is {address:#x}")) };
    let mut finding = finding.detail(format!("{address:#x} is {}", describe_position(address, within)));
    if matches!(mistake, Mistake::Middle) && call.hip.status.is_success() {
        finding = finding.detail(format!("HIP freed all {}", describe_allocation(within)));
    }
    with_history(finding, within, state)
}
