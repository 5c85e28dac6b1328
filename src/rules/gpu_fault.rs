//! `gpu-fault`: a memory fault or queue error, and whose memory it touched.

use std::collections::VecDeque;

use super::addresses::{describe_allocation, describe_argument, describe_position, with_history};
use super::in_flight::with_work_in_flight;
use super::{Check, Findings};
use crate::event::{Event, Evidence, Pointer, PointerKind};
use crate::report::words::size;
use crate::report::{Finding, History, Rule, RuleId, Severity};
use crate::state::{Address, Allocation, Backing, KernelLaunch, PAGE, Pairing, State};

pub const GPU_FAULT: Rule = Rule {
    id: RuleId("gpu-fault"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[Evidence::Faults],
    history: History::Any,
    text: "\
The GPU reported a memory fault or a queue error. The driver gives only the page and the reason. The finding adds whose
page it is: freed memory, the host's, or so far from which allocation, with the lines that made and freed that. It names
the argument of a kernel in flight that points nearest, and the line of that launch. It recognises a null argument, and
an offset that wrapped as a 32-bit integer.

```cpp
int i = row * columns; out[i] = 0;                // wrong past 2^31 elements
size_t i = size_t(row) * columns; out[i] = 0;     // right
```

The kernel that it names is the likeliest, and no proof. With `AMD_SERIALIZE_KERNEL=3` only one is in flight at a time.
With `trace_dispatches = false` it chooses among the last 16 launches. It cannot see a stray access to a page that is
mapped, pointers that a kernel reads from memory, or tensors inside a framework's pool.

HIP handles the fault as it would without the guard. If the program then exits, the SDK would wait for ever, so the guard
ends the process.",
};

const RECENT_LAUNCHES: usize = 16;
/// No GPU memory lies this low, so such an address is an offset from a null pointer.
const NEAR_NULL: u64 = 1 << 32;

#[derive(Default)]
pub struct Faults {
    /// Kept only where no dispatch tells what is in flight. The newest is first.
    recent: VecDeque<KernelLaunch>,
}

impl Faults {
    pub const RULES: &[Rule] = &[GPU_FAULT];
}

impl Check for Faults {
    fn examined(&self, _: RuleId, state: &State) -> Option<u64> {
        Some(state.totals.enqueued.max(state.launches.own))
    }

    #[inline]
    fn on_launch(&mut self, pairing: &Pairing<'_>, state: &State, _: &mut Findings) {
        if let Pairing::Launch(launch, None) = *pairing
            && !state.shows(Evidence::Dispatches)
        {
            self.recent.truncate(RECENT_LAUNCHES - 1);
            self.recent.push_front(launch.clone());
        }
    }

    fn on_event(&mut self, event: &Event, state: &State, findings: &mut Findings) {
        let &Event::Fault { agent, address, ref reason } = event else { return };
        findings.raise(GPU_FAULT, (agent, reason), || {
            let gpu = agent.map_or_else(|| "a GPU".to_owned(), |agent| state.describe_agent(agent));
            let at = address.map(|address| format!(" at address {address:#x}")).unwrap_or_default();
            let mut finding = Finding::new(GPU_FAULT, format!("{gpu} faulted{at}: {reason}")).help(
                "one of the kernels in flight caused it; with AMD_SERIALIZE_KERNEL=3 there is only one",
            );
            let flights = state.flights(|dispatch| agent.is_none_or(|agent| agent == dispatch.agent));
            let launches = flights.iter().filter_map(|flight| flight.launch.as_ref()).chain(&self.recent);
            let mut suspect = None;
            if let Some(page) = address.map(|address| address / PAGE * PAGE) {
                suspect = Suspect::likeliest(page, launches, state);
                finding = explain(finding, page, suspect.as_ref(), state);
            }
            let mut finding = match agent.filter(|_| flights.is_empty()) {
                Some(agent) => finding.at(state.place_on(agent)),
                None => with_work_in_flight(finding, &flights, state),
            };
            if let Some(Suspect { launch, .. }) = suspect {
                finding.place.kernel.get_or_insert_with(|| state.kernels[launch.kernel].name.to_string());
            }
            finding
        });
    }
}

/// An argument through which a kernel may have reached the page.
struct Suspect<'a> {
    launch: &'a KernelLaunch,
    pointer: Pointer,
    /// What it points into.
    allocation: Option<&'a Allocation>,
    wrap: Option<Wrap>,
}

/// The access would have been within its allocation, had its index not been cut to 32 bits.
#[derive(Clone, Copy)]
struct Wrap {
    element_bytes: u64,
    was_negative: bool,
}

impl Wrap {
    fn find(page: u64, pointer: u64, allocation: &Allocation) -> Option<Self> {
        let touches = |page: u64| page < allocation.end() && page + PAGE > allocation.address;
        [1, 2, 4, 8, 16].into_iter().find_map(|element_bytes: u64| {
            let turn = element_bytes << 32;
            let fits = match pointer.checked_sub(page) {
                Some(back) => back <= turn / 2 + PAGE && touches(page + turn),
                None => {
                    let ahead = page - pointer;
                    (turn / 2..turn).contains(&ahead)
                        && page.checked_sub(turn).is_some_and(|meant| touches(meant + PAGE - 1))
                }
            };
            (fits && !touches(page)).then_some(Self { element_bytes, was_negative: page > pointer })
        })
    }
}

impl<'a> Suspect<'a> {
    fn likeliest(
        page: u64,
        launches: impl Iterator<Item = &'a KernelLaunch>,
        state: &'a State,
    ) -> Option<Self> {
        let arguments = launches.flat_map(|launch| {
            launch.arguments.pointers().iter().map(move |&pointer| {
                let allocation = state.memory.find(pointer.address()).allocation();
                let wrap = allocation.and_then(|within| Wrap::find(page, pointer.address(), within));
                Self { launch, pointer, allocation, wrap }
            })
        });
        arguments.filter(|suspect| suspect.is_plausible(page)).min_by_key(|suspect| {
            let distance = suspect.distance(page);
            // A pointer into the page's own allocation beats a wrapped offset, which beats one that is only near.
            let rank = if distance == 0 { 0 } else { 1 + u8::from(suspect.wrap.is_none()) };
            (rank, distance, suspect.pointer.address().abs_diff(page), suspect.pointer.kind() as u8)
        })
    }

    fn is_plausible(&self, page: u64) -> bool {
        let address = self.pointer.address();
        (address < NEAR_NULL) == (page < NEAR_NULL)
            && (self.pointer.kind() == PointerKind::Parameter
                || self.allocation.is_some()
                || self.distance(page) == 0)
    }

    fn distance(&self, page: u64) -> u64 {
        let address = self.pointer.address();
        match self.allocation {
            Some(allocation) => distance(page, allocation),
            None => (address / PAGE * PAGE).abs_diff(page),
        }
    }
}

/// 0 if any of the page is in the allocation.
fn distance(page: u64, allocation: &Allocation) -> u64 {
    allocation
        .address
        .saturating_sub(page.saturating_add(PAGE - 1))
        .max(page.saturating_sub(allocation.end() - 1))
}

fn explain(mut finding: Finding, page: u64, suspect: Option<&Suspect<'_>>, state: &State) -> Finding {
    let memory = &state.memory;
    let suspected = suspect.and_then(|suspect| suspect.allocation);
    let inside = suspected.filter(|it| distance(page, it) == 0).or_else(|| memory.find(page).allocation());
    let is_hosts = !matches!(memory.find(page), Address::Live(_))
        && inside.is_none()
        && memory.probe(page).is_some_and(|found| found.backing == Backing::Host);
    let nearest =
        || memory.below(page).into_iter().chain(memory.above(page)).min_by_key(|it| distance(page, it));
    let owner = inside.or(suspected).or_else(nearest).filter(|_| page >= NEAR_NULL);

    if page < NEAR_NULL && !is_hosts {
        finding = finding.detail("an address this low is an offset from a null pointer");
    } else if is_hosts && suspect.is_none_or(|suspect| suspect.allocation.is_none()) {
        finding = finding
            .detail("the page is the host's own memory, which the GPU cannot reach")
            .help("copy the data to memory from hipMalloc, or use hipMallocManaged or hipHostMalloc");
    } else if let Some(owner) = owner {
        let first = if inside.is_some() { page.max(owner.address) } else { page };
        let freed = if owner.freed.is_some() { ", which was freed" } else { "" };
        finding = finding.detail(format!("the page is {}{freed}", describe_position(first, owner)));
        finding = with_history(finding, owner, state);
    }
    match suspect {
        Some(suspect) => describe_suspect(finding, page, suspect, state),
        None => finding,
    }
}

fn describe_suspect(mut finding: Finding, page: u64, suspect: &Suspect<'_>, state: &State) -> Finding {
    let (address, kernel) = (suspect.pointer.address(), &state.kernels[suspect.launch.kernel].name);
    let argument = format!("{} of {kernel}", describe_argument(suspect.pointer));
    let gap = match address {
        _ if address / PAGE == page / PAGE => "in the page".to_owned(),
        _ if address < page => format!("{} before the page", size(page - address)),
        _ => format!("{} after the page", size(address - page)),
    };
    finding = match (address, suspect.allocation) {
        (0, _) => {
            finding.detail(format!("{argument} is null")).help("check the call that should have allocated it")
        }
        (_, None) => finding.detail(format!("{argument} points nearest, {gap}, into no allocation")),
        (_, Some(within)) => {
            finding.detail(format!("{argument} points nearest, {gap}, into {}", describe_allocation(within)))
        }
    };
    if let Some(Wrap { element_bytes, was_negative }) = suspect.wrap {
        let cause = match was_negative {
            true => "a negative index taken as an unsigned 32-bit integer",
            false => "an index past 2^31 that wrapped as a signed 32-bit integer",
        };
        finding = finding
            .detail(format!("this fits {cause}, with elements of {}", size(element_bytes)))
            .help("compute indices and offsets in 64 bits");
    }
    match suspect.launch.site {
        Some(site) => finding.called_from(state.backtrace(site.stack)),
        None => finding,
    }
}
