//! What a call does that a contract can forbid: whether it waits, allocates, or copies between host and device.
//!
//! It follows HIP 7.2, as `tests/it/hip/waits.rs` times it.

use super::copies::{Staging, is_coarse_device_memory};
use super::{Call, State, StreamId, Work};
use crate::event::{
    Awaited, Effect, Effects, Handle, HipStatus, MemoryKind, Op, Release, StackId, StreamHandle, ThreadId,
};

/// A query that succeeds after this many that did not ends a wait, if all came from one line, asked about the same
/// thing, and had no work between them.
const POLLS: u32 = 2;
/// Of one thread: the lines that do not poll, and the things that it is polling.
const REMEMBERED: usize = 256;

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
            possible: Effects::empty(),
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
    /// The queries that have found work not ready, and how many times.
    unready: Vec<(Query, u32)>,
    /// Lines that went on to other work after such an answer, as allocators do. They do not poll.
    non_polling_lines: Vec<StackId>,
    pub(super) staging: Staging,
}

/// What a query asks about, and from which line.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Query {
    awaited: Awaited,
    stream: StreamId,
    stack: StackId,
}

impl Query {
    pub fn new(awaited: Awaited, call: &Call<'_>) -> Self {
        Self { awaited, stream: call.stream, stack: call.hip.stack }
    }
}

impl Waits {
    #[inline]
    pub fn submitted(&mut self) {
        self.has_waited = false;
        while let Some((Query { stack, .. }, _)) = self.unready.pop() {
            if self.non_polling_lines.len() < REMEMBERED && !self.non_polling_lines.contains(&stack) {
                self.non_polling_lines.push(stack);
            }
        }
    }

    /// Whether this query ends a loop of them.
    fn ends_poll(&mut self, query: Query, status: HipStatus) -> bool {
        let place = self.unready.iter().position(|(earlier, _)| *earlier == query);
        let before = place.map_or(0, |place| self.unready.remove(place).1);
        if status == HipStatus::NOT_READY {
            if self.unready.len() == REMEMBERED {
                self.unready.remove(0);
            }
            self.unready.push((query, before.saturating_add(1)));
        }
        status.is_success() && before >= POLLS && !self.non_polling_lines.contains(&query.stack)
    }
}

impl State {
    /// The effects of a call that gives no stream work.
    pub fn act_of_call(&mut self, call: &Call<'_>) -> Act<'static> {
        let hip = call.hip;
        match hip.op {
            Op::Query(awaited) => {
                let waits = &mut self.threads.get(hip.thread).waits;
                if hip.status.is_success() {
                    waits.staging.clear();
                }
                if waits.ends_poll(Query::new(awaited, call), hip.status) {
                    return Act { is_poll: true, ..self.wait(call, awaited) };
                }
            }
            _ if !hip.status.is_success() => {}
            Op::Wait(awaited) => {
                match awaited {
                    Awaited::Device => self.pools.synchronized(None),
                    Awaited::Stream => self.pools.synchronized(Some(call.stream)),
                    Awaited::Event(_) => {}
                }
                return self.wait(call, awaited);
            }
            Op::Reset | Op::Several { waits: true, .. } => return self.wait(call, Awaited::Device),
            Op::Destroy(Handle::Stream(_)) => return self.wait(call, Awaited::Stream),
            Op::Pool(op) if self.pools.apply(op) => return self.wait_to_map(call),
            // HIP refuses it where there is no link.
            Op::PeerAccess { .. } => self.has_peer_links = true,
            _ => {}
        }
        call.act(Effects::empty())
    }

    /// The act of a call that waits for this.
    pub(super) fn wait(&mut self, call: &Call<'_>, awaited: Awaited) -> Act<'static> {
        let had_work = self.streams.drain(awaited, call.stream);
        let waits = &mut self.threads.get(call.hip.thread).waits;
        waits.staging.clear();
        let has_waited = std::mem::replace(&mut waits.has_waited, true);
        Act { is_repeat: has_waited && !had_work, awaited: Some(awaited), ..call.act(SYNC) }
    }

    /// HIP maps and unmaps memory on the null stream. That holds up no program whose work is on non-blocking streams.
    fn wait_to_map(&mut self, call: &Call<'_>) -> Act<'static> {
        let device = self.streams[call.stream].device;
        let null = self.streams.resolve(StreamHandle::NULL, call.hip.thread, device);
        let had_work = self.streams.drain(Awaited::Stream, null);
        self.threads.get(call.hip.thread).waits.has_waited |= had_work;
        let awaited = (call.stream == null).then_some(Awaited::Stream);
        Act { awaited, ..call.act(only(Effect::HostSync, had_work)) }
    }

    /// The effects of work other than a launch. Call it after [`Self::record_work`].
    pub fn act_of_work(&mut self, work: &Work<'_>) -> Act<'static> {
        let (call, is_node) = (&Call { stream: work.stream, ..work.call }, work.node.is_some());
        let nothing = call.act(Effects::empty());
        match *work.op {
            Op::Copy(ref copy) => self.act_of_copy(call, copy, is_node),
            Op::Allocate { address: 0, .. } | Op::Free { address: 0, .. } => nothing,
            Op::Allocate { address, bytes, kind } => {
                let act = match kind {
                    MemoryKind::Registered | MemoryKind::Imported | MemoryKind::Variable => return nothing,
                    MemoryKind::Virtual => return self.wait_to_map(call),
                    // A graph maps its memory anew in each replay, on the replay's stream.
                    MemoryKind::StreamOrdered if is_node => self.wait(call, Awaited::Stream),
                    MemoryKind::StreamOrdered if self.pools.allocate(address, bytes) => {
                        match self.break_in_history() {
                            Some(_) => Act { possible: SYNC, ..nothing },
                            None => self.wait_to_map(call),
                        }
                    }
                    _ => nothing,
                };
                Act { effects: act.effects | Effect::Allocation, is_repeat: false, ..act }
            }
            Op::Free { address, how, .. } if !is_node => self.act_of_free(call, address, how),
            Op::Fill { address, is_async: false, ref extent } if extent.bytes() > 0 => {
                match self.is_quick_to_fill(address) {
                    Some(true) => nothing,
                    Some(false) => self.wait(call, Awaited::Stream),
                    None => Act { possible: SYNC, ..nothing },
                }
            }
            _ => nothing,
        }
    }

    fn act_of_free(&mut self, call: &Call<'_>, address: u64, how: Release) -> Act<'static> {
        match (how, self.memory.starting_at(address).map(|freed| (freed.kind, freed.bytes))) {
            (Release::Free | Release::FreeAsync, Some((MemoryKind::StreamOrdered, bytes))) => {
                self.pools.free(address, bytes, call.stream);
                call.act(Effects::empty())
            }
            (Release::FreeAsync, None) | (Release::ReleaseHandle, _) => call.act(Effects::empty()),
            (Release::Unmap, _) => self.wait_to_map(call),
            (Release::Free | Release::FreeAsync | Release::Unregister | Release::CloseImport, _) => {
                self.wait(call, Awaited::Device)
            }
        }
    }

    /// A blocking fill returns at once only from the first byte of device memory. `None` if that is not known.
    fn is_quick_to_fill(&self, address: u64) -> Option<bool> {
        let filled = self.memory.live(address)?;
        Some(
            (filled.address == address || self.variables.contains(&address))
                && is_coarse_device_memory(filled.kind),
        )
    }
}

const SYNC: Effects = enumset::enum_set!(Effect::HostSync);

pub(super) fn only(effect: Effect, is_so: bool) -> Effects {
    if is_so { Effects::only(effect) } else { Effects::empty() }
}
