//! `out-of-bounds` from red zones: which kernels may have written just outside an allocation.

use rustc_hash::FxHashMap;

use super::{Check, Findings, Moment, OUT_OF_BOUNDS};
use crate::config::Rules;
use crate::event::{Damage, Event, HipFunction, Op, PointerKind, RED_ZONE_BYTES, Source};
use crate::report::words::{list, size};
use crate::report::{Finding, Place, Rule, RuleId, Severity};
use crate::state::{Allocation, Call, KernelIndex, Site, State, Work};

/// The kernels that are remembered for one allocation, and those of them whose launch is shown.
const MAX_KERNELS: usize = 12;
const SHOWN_LAUNCHES: usize = 3;

#[derive(Default)]
pub struct RedZones {
    is_on: bool,
    /// The kernels that were given each allocation since the last check, by its address. The latest is last.
    given: FxHashMap<u64, Vec<(KernelIndex, Site)>>,
    last_launch: Option<KernelIndex>,
}

impl RedZones {
    /// It adds to another check's rule.
    pub const RULES: &[Rule] = &[];

    #[cold]
    fn note_work(&mut self, work: &Work<'_>, state: &State) {
        let Op::Launch(launch) = work.op else { return };
        let kernel = state.kernels.index_of(launch.kernel);
        self.last_launch = work.node.is_none().then_some(kernel);
        for pointer in launch.pointers() {
            // A pointer to the end, or to just before the start, counts too.
            let near = || {
                let below = state.memory.below(pointer.address() + RED_ZONE_BYTES)?;
                (pointer.kind() != PointerKind::WeakHint && pointer.address() < below.end() + RED_ZONE_BYTES)
                    .then_some(below)
            };
            let Some(allocation) = state.memory.live(pointer.address()).or_else(near) else { continue };
            let kernels = self.given.entry(allocation.address).or_default();
            kernels.retain(|&(other, _)| other != kernel);
            if kernels.len() == MAX_KERNELS {
                kernels.remove(0);
            }
            kernels.push((kernel, work.call.site()));
        }
    }

    /// `found_in` is the call at which the zones were checked, if any.
    fn describe(
        &self,
        damage: &Damage,
        allocation: Option<&Allocation>,
        found_in: Option<&HipFunction>,
        state: &State,
    ) -> Finding {
        let Damage { address, bytes, ref written } = *damage;
        let side = match written.start.checked_sub(address + bytes) {
            Some(0) => "just past the end".to_owned(),
            Some(gap) => format!("at {} past the end", size(gap)),
            None if written.end == address => "just before the start".to_owned(),
            None => format!("at {} before the start", size(address - written.end)),
        };
        let name = |kernel: KernelIndex| state.kernels[kernel].name.to_string();
        let given = self.given.get(&address).map_or(&[][..], Vec::as_slice);
        let just_ran =
            self.last_launch.filter(|_| found_in.is_some_and(|function| function.role.is_launch()));
        let only_suspect = just_ran.or(given.first().filter(|_| given.len() == 1).map(|&(kernel, _)| kernel));
        let deed =
            format!("{} {side} of an allocation of {}", size(written.end - written.start), size(bytes));
        let mut finding = match just_ran {
            Some(kernel) => Finding::new(OUT_OF_BOUNDS, format!("{} wrote {deed}", name(kernel)))
                .help("check the kernel's bounds test, and the size of the allocation"),
            None => Finding::new(OUT_OF_BOUNDS, format!("something wrote {deed}"))
                .detail(match given {
                    [] => "no kernel was given it as an argument since the last check".to_owned(),
                    _ => format!(
                        "since the last check it was given to {}",
                        list(given.iter().rev().map(|it| name(it.0)))
                    ),
                })
                .help("add --set halt_on_error=true to check after each kernel, and stop at the one"),
        };
        let moment = found_in.map_or("a checkpoint, a scope's end or the exit", |function| function.name);
        finding = finding
            .detail(format!("the allocation is at {address:#x}; its red zones were checked at {moment}"));
        finding
            .related
            .extend(allocation.and_then(|it| it.made).map(|site| state.related("allocated", site)));
        for &(kernel, site) in given.iter().rev().take(if just_ran.is_some() { 0 } else { SHOWN_LAUNCHES }) {
            finding = finding.related(state.related(&format!("{} launched", name(kernel)), site));
        }
        finding.at(Place { kernel: only_suspect.map(name), ..Place::default() })
    }
}

impl Check for RedZones {
    fn examined(&self, _: RuleId, _: &State) -> Option<u64> {
        None
    }

    fn configure(&mut self, rules: &Rules) {
        self.is_on |= rules.settings.red_zones;
    }

    #[inline]
    fn on_work(&mut self, work: &Work<'_>, state: &State, _: &mut Findings) {
        if self.is_on {
            self.note_work(work, state);
        }
    }

    #[inline]
    fn after_call(&mut self, call: &Call<'_>, _: &State, _: &mut Findings) {
        if let (true, Op::Allocate { address, .. } | Op::Free { address, .. }) = (self.is_on, &call.hip.op) {
            self.given.remove(address);
        }
    }

    fn on_event(&mut self, event: &Event, state: &State, findings: &mut Findings) {
        match *event {
            Event::RedZonesChecked => self.given.clear(),
            Event::RedZoneWritten { ref damage, function, thread, stack } => {
                let allocation = state.memory.starting_at(damage.address);
                let made = allocation.and_then(|it| it.made).map(|site| site.stack).unwrap_or_default();
                let latest = self.given.get(&damage.address).and_then(|given| given.last());
                // Outside any call, the latest launch is the likeliest line.
                let stack =
                    if function.is_some() { stack } else { latest.map_or(made, |(_, site)| site.stack) };
                let subject =
                    (made, damage.written.start < damage.address, latest.map(|&(kernel, _)| kernel));
                findings.raise_at(OUT_OF_BOUNDS, subject, stack, state, || {
                    let finding = self.describe(damage, allocation, function, state);
                    let place = state.place_of_call(thread, function.map(|function| function.name));
                    let kernel = finding.place.kernel.clone();
                    finding.at(Place { kernel, ..place })
                });
            }
            _ => {}
        }
    }

    fn conclude(&self, _: Moment, state: &State, findings: &mut Findings) {
        if self.is_on && state.source == Source::Attached {
            findings.raise(OUT_OF_BOUNDS, "attached", || {
                Finding::new(OUT_OF_BOUNDS, "red zones cannot be added to a program that is already running")
                    .severity(Severity::Inconclusive)
                    .help("start the program with `rocprof-guard run --red-zones`")
            });
        }
    }
}
