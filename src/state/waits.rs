//! What a call does that a contract can forbid: whether it waits, allocates, or copies between host and device.
//!
//! HIP goes by the memory that a pointer is in, and not by a copy's `kind`. The figures are HIP 7.2's.

use super::{Allocation, Call, State, Work};
use crate::event::{
    Awaited, Effect, Effects, Handle, HipStatus, MemoryKind, Op, Release, Side, StackId, ThreadId, Transfer,
};

/// HIP stages a copy from pageable memory up to this size and returns. A larger one waits for the stream.
const STAGED_BYTES: u64 = 1 << 20;
/// A query that succeeds after this many that did not, all from one line with no work between, ends a wait.
const POLLS: u32 = 2;

/// A call with effects, or a code load.
#[derive(Clone, Copy)]
pub struct Act<'a> {
    pub thread: ThreadId,
    /// None for a code load.
    pub call: Option<&'static str>,
    pub stack: StackId,
    pub effects: Effects,
    /// What it may also have done, with a pointer or a graph that is not known.
    pub possible: Effects,
    /// How long the call took.
    pub micros: u32,
    /// What the host has waited for, if the call is known whole. A stream is the call's, or its work's.
    pub awaited: Option<Awaited>,
    /// The wait was a loop of queries.
    pub is_poll: bool,
    /// The wait was for work that the thread had just drained. Where the first counted, it is no second sync.
    pub is_repeat: bool,
    /// A code object's URI.
    pub detail: Option<&'a str>,
}

impl Act<'_> {
    pub fn new(thread: ThreadId, call: Option<&'static str>, stack: StackId, effects: Effects) -> Self {
        Self {
            thread,
            call,
            stack,
            effects,
            possible: Effects::NONE,
            micros: 0,
            awaited: None,
            is_poll: false,
            is_repeat: false,
            detail: None,
        }
    }
}

/// One thread's recent waits.
#[derive(Default)]
pub struct Waits {
    /// It has waited since it last gave a stream work.
    has_waited: bool,
    /// The line whose queries have found work not ready, and how many times in a row.
    unready: Option<(StackId, u32)>,
    /// Lines that went on to other work after such an answer, as allocators do. They do not poll.
    go_on: Vec<StackId>,
}

impl Waits {
    #[inline]
    pub fn submitted(&mut self) {
        const REMEMBERED: usize = 256;
        self.has_waited = false;
        if let Some((stack, _)) = self.unready.take()
            && self.go_on.len() < REMEMBERED
            && !self.go_on.contains(&stack)
        {
            self.go_on.push(stack);
        }
    }

    /// Whether this query ends a loop of them.
    fn ends_poll(&mut self, stack: StackId, status: HipStatus) -> bool {
        let before =
            self.unready.take().filter(|(earlier, _)| *earlier == stack).map_or(0, |(_, count)| count);
        if status == HipStatus::NOT_READY {
            self.unready = Some((stack, before.saturating_add(1)));
        }
        status.is_success() && before >= POLLS && !self.go_on.contains(&stack)
    }
}

/// Where one end of a copy is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Location {
    Device(u32),
    Pinned,
    Managed,
    Pageable,
}

impl State {
    /// The effects of a call that gives no stream work.
    pub fn act_of_call(&mut self, call: &Call<'_>) -> Act<'static> {
        let hip = call.hip;
        let (awaited, is_poll) = match hip.op {
            Op::Query(awaited) => {
                let is_poll = self.threads.get(hip.thread).waits.ends_poll(hip.stack, hip.status);
                (is_poll.then_some(awaited), is_poll)
            }
            _ if !hip.status.is_success() => (None, false),
            Op::Wait(awaited) => (Some(awaited), false),
            Op::Reset | Op::Several { waits: true, .. } => (Some(Awaited::Device), false),
            Op::Destroy(Handle::Stream(_)) => (Some(Awaited::Stream), false),
            _ => (None, false),
        };
        Act { is_poll, ..self.wait(call, awaited) }
    }

    /// The act of a call that waits for this, or for nothing.
    fn wait(&mut self, call: &Call<'_>, awaited: Option<Awaited>) -> Act<'static> {
        let Some(awaited) = awaited else { return call.act(Effects::NONE) };
        let had_work = self.streams.drain(awaited, call.stream);
        let has_waited = std::mem::replace(&mut self.threads.get(call.hip.thread).waits.has_waited, true);
        Act {
            is_repeat: has_waited && !had_work,
            awaited: Some(awaited),
            ..call.act(only(Effect::HostSync, true))
        }
    }

    /// The effects of work other than a launch. Call it after [`Self::record_work`].
    pub fn act_of_work(&mut self, work: &Work<'_>) -> Act<'static> {
        let (call, is_node) = (&Call { stream: work.stream, ..work.call }, work.node.is_some());
        let awaited = match *work.op {
            Op::Copy(ref copy) => return self.act_of_copy(call, copy, is_node),
            Op::Allocate { kind: MemoryKind::Registered | MemoryKind::Imported, .. } => None,
            Op::Allocate { kind: MemoryKind::Virtual, .. } => Some(Awaited::Stream),
            Op::Allocate { address, .. } => return call.act(only(Effect::Allocation, address != 0)),
            Op::Free { address, how, .. } if address != 0 && !is_node => {
                let is_pooled =
                    self.memory.starting_at(address).map(|freed| freed.kind == MemoryKind::StreamOrdered);
                match how {
                    Release::Free => (is_pooled != Some(true)).then_some(Awaited::Device),
                    Release::FreeAsync => (is_pooled == Some(false)).then_some(Awaited::Device),
                    Release::Unregister | Release::CloseImport => Some(Awaited::Device),
                    Release::Unmap => Some(Awaited::Stream),
                    Release::ReleaseHandle => None,
                }
            }
            Op::Fill { address, is_async: false, ref extent } if extent.bytes() > 0 && !is_node => {
                let is_quick =
                    |filled: &Allocation| filled.address == address && is_coarse_device_memory(filled.kind);
                self.memory.live(address).is_some_and(|filled| !is_quick(filled)).then_some(Awaited::Stream)
            }
            _ => None,
        };
        self.wait(call, awaited)
    }

    fn act_of_copy(&mut self, call: &Call<'_>, copy: &Transfer, is_node: bool) -> Act<'static> {
        let (mut certain, mut possible) = (Effects(u8::MAX), Effects::NONE);
        let (from, to) = ((copy.from, copy.from_side), (copy.to, copy.to_side));
        let (sources, destinations) = (self.locations(call, from, to), self.locations(call, to, from));
        for from in sources.into_iter().flatten() {
            for to in destinations.into_iter().flatten() {
                let effects = effects_between(from, to, copy, is_node);
                (certain, possible) = (Effects(certain.0 & effects.0), possible.union(effects));
            }
        }
        let act = self.wait(call, certain.contains(Effect::HostSync).then_some(Awaited::Stream));
        Act { effects: certain, possible: possible.without(certain), ..act }
    }

    /// Where one end of a copy may be.
    fn locations(
        &self,
        call: &Call<'_>,
        (address, side): (u64, Side),
        other: (u64, Side),
    ) -> [Option<Location>; 3] {
        let device = Location::Device(call.device);
        let live = self.memory.live(address).filter(|_| side != Side::Opaque);
        let certain = match live.map(|live| (live.kind, live.device)) {
            Some((MemoryKind::Pinned | MemoryKind::Registered, _)) => Location::Pinned,
            Some((MemoryKind::Managed, _)) => Location::Managed,
            Some((_, owner)) => Location::Device(owner),
            None if side == Side::Opaque => device,
            None => {
                let has_gaps = self.break_in_history().is_some();
                let may_be_imported = self.memory.below(address).is_some_and(|below| below.bytes == 0);
                // The program has swapped the ends in `kind`, which HIP ignores.
                let is_swapped = other.1 == Side::Host
                    && self.memory.live(other.0).is_some_and(|other| is_coarse_device_memory(other.kind));
                match side {
                    Side::Device if !is_swapped => device,
                    Side::Host if has_gaps => {
                        return [Some(Location::Pageable), Some(Location::Pinned), None];
                    }
                    Side::Unstated if has_gaps || may_be_imported => {
                        return [
                            Some(Location::Pageable),
                            Some(device),
                            has_gaps.then_some(Location::Pinned),
                        ];
                    }
                    _ => Location::Pageable,
                }
            }
        };
        [Some(certain), None, None]
    }
}

fn is_coarse_device_memory(kind: MemoryKind) -> bool {
    !matches!(
        kind,
        MemoryKind::FineGrained | MemoryKind::Pinned | MemoryKind::Registered | MemoryKind::Managed
    )
}

fn only(effect: Effect, is_so: bool) -> Effects {
    if is_so { Effects::NONE.with(effect) } else { Effects::NONE }
}

fn effects_between(from: Location, to: Location, copy: &Transfer, is_node: bool) -> Effects {
    use Location::{Device, Managed, Pageable, Pinned};
    if copy.extent.bytes() == 0 {
        return Effects::NONE;
    }
    let waits = match (from, to) {
        _ if is_node => to == Pageable,
        (Device(from), Device(to)) => from != to && (copy.is_peer || !copy.is_async),
        _ if !copy.is_async => true,
        (Pageable, Device(_) | Managed) => copy.extent.bytes() > STAGED_BYTES,
        (Device(_), Pinned | Managed) | (_, Device(_)) => false,
        _ => true,
    };
    // Managed memory is on the side that the call says.
    let is_device =
        |location, side| matches!(location, Device(_)) || (location == Managed && side != Side::Host);
    let (from_device, to_device) = (is_device(from, copy.from_side), is_device(to, copy.to_side));
    only(Effect::HostSync, waits)
        .union(only(Effect::DeviceToHost, from_device && !to_device))
        .union(only(Effect::HostToDevice, to_device && !from_device))
}
