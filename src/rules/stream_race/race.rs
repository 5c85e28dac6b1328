//! Whether a conflict is a race, how certain that is, and the finding for it.

use super::STREAM_RACE;
use super::accesses::Conflict;
use super::history::{AccessHistory, AccessKind, Argument, Exact, Use};
use super::shape::Shape;
use crate::event::{Access, MemoryKind, PointerKind, Role};
use crate::report::text::{quantity, short_name};
use crate::report::{Finding, Place, Related, Severity, Unordered};
use crate::rules::Findings;
use crate::state::{Allocation, State, Stream};

/// The order is by weight.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Certainty {
    /// The kernel is taken to use the byte that its pointer points to. Later work can show that it has an offset.
    Guessed,
    /// The pointer may only mark the end of the allocation before.
    Likely,
    Proven,
}

impl Conflict<'_> {
    /// None if correct programs do this.
    pub fn certainty(&self, state: &State) -> Option<Certainty> {
        let certainty = match (self.earlier, self.later) {
            (Use::Exact(_), Use::Exact(_)) => Certainty::Proven,
            (Use::Argument(first), Use::Argument(second)) => {
                let is_sure = |user: &Argument| !user.is_hint() && !self.may_end_a_part(user);
                (is_sure(first) && is_sure(second)).then_some(Certainty::Guessed)?
            }
            (Use::Argument(argument), Use::Exact(exact)) | (Use::Exact(exact), Use::Argument(argument)) => {
                self.certainty_with_kernel(argument, exact, state)?
            }
        };
        let is_divided = || is_divided([self.earlier, self.later], self.history, self.allocation);
        (certainty != Certainty::Guessed || !is_divided()).then_some(certainty)
    }

    fn certainty_with_kernel(&self, argument: &Argument, exact: &Exact, state: &State) -> Option<Certainty> {
        let (address, allocation) = (argument.pointer.address(), self.allocation);
        // Mappings lie side by side, and a kernel can reach from one into the next.
        let is_whole =
            !matches!(allocation.kind, MemoryKind::Virtual | MemoryKind::Variable | MemoryKind::Imported)
                && exact.shape.covers(&Shape::run(allocation.address, allocation.bytes.max(1)));
        if argument.is_hint() {
            // Libraries clear scratch memory on streams of their own, and pass it to kernels that do not use it.
            let is_copied_to = exact.origin.site.function.role == Role::Copy && exact.shape.start == address;
            is_copied_to.then_some(Certainty::Guessed)
        } else if is_whole {
            let may_be_end = argument.pointer.access() == Access::Unknown
                && state.memory.live(argument.previous).is_some_and(|before| before.end() == address);
            Some(if may_be_end { Certainty::Likely } else { Certainty::Proven })
        } else {
            (address != exact.shape.start || !self.may_end_a_part(argument)).then_some(Certainty::Guessed)
        }
    }

    /// Whether it may be the second of two parameters that give the start and the end of a part.
    fn may_end_a_part(&self, Argument { pointer, previous, .. }: &Argument) -> bool {
        (pointer.kind(), pointer.access()) == (PointerKind::Parameter, Access::Unknown)
            && (self.allocation.address..pointer.address()).contains(previous)
    }
}

fn is_divided([first, second]: [&Use; 2], history: &AccessHistory, allocation: &Allocation) -> bool {
    match (first, second) {
        (Use::Argument(argument), other) | (other, Use::Argument(argument)) => {
            history.is_divided(argument, other, allocation.address)
        }
        _ => false,
    }
}

/// A race, with all that its finding needs even after its streams and its memory are gone.
pub struct Race {
    pub certainty: Certainty,
    /// In the order of their calls.
    pub uses: [Use; 2],
    pub allocation: Allocation,
    streams: [Stream; 2],
    place: Place,
}

impl Race {
    pub fn new(conflict: &Conflict<'_>, certainty: Certainty, state: &State) -> Self {
        let (uses, site) = ([*conflict.earlier, *conflict.later], conflict.later.origin().site);
        let streams = uses.map(|access| state.streams[access.origin().stamp.stream].clone());
        let place = state.place_of_site(site);
        Self { certainty, uses, allocation: conflict.allocation.clone(), streams, place }
    }

    pub fn is_divided(&self, history: &AccessHistory) -> bool {
        is_divided(self.uses.each_ref(), history, &self.allocation)
    }

    /// Races with the same subject are repeats.
    pub fn subject(&self) -> impl std::hash::Hash + PartialEq {
        let source = |access: &Use| {
            let site = access.origin().site;
            let kernel = if let Use::Argument(user) = access { Some(user.kernel) } else { None };
            (site.function.name, site.stack, kernel)
        };
        (self.uses.each_ref().map(source), self.certainty, &self.place.region)
    }

    pub fn raise(&self, state: &State, findings: &mut Findings) {
        findings.raise_at(STREAM_RACE, self.subject(), self.uses[1].origin().site.stack, state, || {
            self.describe(state)
        });
    }

    fn describe(&self, state: &State) -> Finding {
        let kernel = |access: &Use| match access {
            Use::Argument(user) => Some(state.kernels[state.kernels.index_of(user.kernel)].name.to_string()),
            Use::Exact(_) => None,
        };
        let [first, second] = [0, 1].map(|index| {
            let (access, site) = (&self.uses[index], self.uses[index].origin().site);
            let work = match (kernel(access), site.function.role) {
                (Some(kernel), Role::GraphLaunch) => {
                    format!("{} in {}", short_name(&kernel), site.function.name)
                }
                (Some(kernel), _) => short_name(&kernel),
                (None, _) => site.function.name.to_owned(),
            };
            Unordered { stream: self.streams[index].to_string(), work, access: self.describe_access(access) }
        });
        let sites = self.uses.map(|access| access.origin().site);
        let line = |side: &Unordered, index: usize| {
            let thread = state.threads.describe(sites[index].thread);
            format!("{} {}, on {}, from {thread}", side.work, side.access, side.stream)
        };
        let message = format!(
            "{} on {} can run before {} on {} ends, and both use the same memory",
            second.work, second.stream, first.work, first.stream
        );
        let size = quantity(self.allocation.bytes, "byte");
        let source = self.allocation.made.map_or("a code object", |site| site.function.name);
        let mut finding = Finding::new(STREAM_RACE, message)
            .detail(format!("the memory is {size} at {:#x}, from {source}", self.allocation.address))
            .detail(format!("first: {}", line(&first, 0)))
            .detail(format!("then: {}", line(&second, 1)))
            .help(format!(
                "record an event on {} after {}, and make {} wait for it with hipStreamWaitEvent",
                first.stream, first.work, second.stream
            ))
            .related(Related {
                label: format!("first access by {} on {}", sites[0].function.name, first.stream),
                ..state.related("", sites[0])
            })
            .at(Place {
                kernel: kernel(&self.uses[1]).or_else(|| kernel(&self.uses[0])),
                ..self.place.clone()
            });
        finding.related.extend(self.allocation.made.map(|site| state.related("allocated", site)));
        if self.streams.iter().any(Stream::is_null) && self.streams[0].device == self.streams[1].device {
            finding = finding.detail("a non-blocking stream is not ordered with the null stream");
        }
        if self.streams[1].is_captured() {
            finding = finding.detail("both are captured, as branches of one graph");
        }
        finding = match self.certainty {
            Certainty::Proven => finding,
            Certainty::Likely => finding
                .detail("the pointer is also the end of the allocation before, and may be meant as that"),
            Certainty::Guessed => {
                finding.detail("a kernel is taken to use the memory that its pointer points to")
            }
        };
        let severity = if self.certainty == Certainty::Proven { Severity::Error } else { Severity::Warning };
        Finding { unordered: vec![first, second], ..finding.severity(severity) }
    }

    fn describe_access(&self, access: &Use) -> String {
        let offset = |address: u64| address - self.allocation.address;
        match *access {
            Use::Argument(Argument { pointer, .. }) => {
                let verb = match pointer.access() {
                    Access::Read => "reads",
                    Access::Write => "writes",
                    Access::Unknown => "is given",
                };
                format!(
                    "{verb} offset {} through argument {}",
                    offset(pointer.address()),
                    pointer.parameter() + 1
                )
            }
            Use::Exact(Exact { kind: AccessKind::Allocates, .. }) => "allocates it".into(),
            Use::Exact(Exact { kind: AccessKind::Frees, .. }) => "frees it".into(),
            Use::Exact(Exact { kind, shape, .. }) => {
                let verb = if kind == AccessKind::Reads { "reads" } else { "writes" };
                let rows =
                    if shape.rows() > 1 { format!("{} rows of ", shape.rows()) } else { String::new() };
                format!("{verb} {rows}{} at offset {}", quantity(shape.width(), "byte"), offset(shape.start))
            }
        }
    }
}
