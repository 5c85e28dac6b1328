//! The memory and handles that the program has made and not released, by the line that made them.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::growth::{Clock, Growth};
use super::handles::is_after;
use super::{Call, Site, State};
use crate::event::{Awaited, GraphOp, Handle, MemoryKind, Op, StackId, Window};
use crate::report::text::quantity;
use crate::report::words;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Resource {
    Memory,
    Stream,
    Event,
    Graph,
    Exec,
}

impl Resource {
    pub fn of(handle: Handle) -> (Self, u64) {
        match handle {
            Handle::Stream(stream) => (Self::Stream, stream.0),
            Handle::Event(event) => (Self::Event, event),
            Handle::Graph(graph) => (Self::Graph, graph),
            Handle::Exec(exec) => (Self::Exec, exec.0),
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Memory => "allocation",
            Self::Stream => "stream",
            Self::Event => "event",
            Self::Graph => "graph",
            Self::Exec => "instantiated graph",
        }
    }

    /// "3 events", or "3 allocations (12 KiB)".
    pub fn amount(self, count: u64, bytes: u64) -> String {
        let size = if bytes > 0 { format!(" ({})", words::size(bytes)) } else { String::new() };
        quantity(count, self.noun()) + &size
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Held {
    pub resource: Resource,
    pub bytes: u64,
    pub site: Site,
    pub window: Window,
    /// Its thread was in a region when it made it.
    pub is_from_region: bool,
    device: u32,
    epoch: u32,
}

#[derive(Default)]
pub struct Holdings {
    /// How many things have been made, which is the serial number of the last.
    pub made: u64,
    by_serial: BTreeMap<u64, Held>,
    /// For each [`Resource`], by address or handle.
    serials: [BTreeMap<u64, u64>; Resource::Exec as usize + 1],
    sites: FxHashMap<(Resource, StackId), (Site, Growth)>,
    /// Records of events, and queries that found one complete.
    event_uses: u64,
}

impl Holdings {
    /// What was made after the thing with this serial number and is still held, oldest first.
    pub fn after(&self, serial: u64) -> impl Iterator<Item = &Held> {
        self.by_serial.range(serial + 1..).map(|(_, held)| held)
    }

    /// In no particular order.
    pub fn sites(&self) -> impl Iterator<Item = (Resource, Site, &Growth)> {
        self.sites.iter().map(|(&(resource, _), (site, growth))| (resource, *site, growth))
    }

    fn add(&mut self, value: u64, held: Held, now: Clock) {
        self.remove((held.resource, value), now);
        self.made += 1;
        self.serials[held.resource as usize].insert(value, self.made);
        self.by_serial.insert(self.made, held);
        let site = self.sites.entry((held.resource, held.site.stack));
        site.or_insert_with(|| (held.site, Growth::new(now))).1.add(held.bytes, now);
    }

    fn remove(&mut self, (resource, value): (Resource, u64), now: Clock) {
        if let Some(held) =
            self.serials[resource as usize].remove(&value).and_then(|serial| self.by_serial.remove(&serial))
            && let Some((_, growth)) = self.sites.get_mut(&(held.resource, held.site.stack))
        {
            growth.remove(held.bytes, now);
        }
    }

    /// It leaves alone what has been given out again since the call began.
    fn release(&mut self, (resource, value): (Resource, u64), epoch: u32, now: Clock) {
        let serial = self.serials[resource as usize].get(&value);
        if serial.is_some_and(|serial| !is_after(self.by_serial[serial].epoch, epoch)) {
            self.remove((resource, value), now);
        }
    }

    /// Releases the allocation that holds `address`, as HIP does, and those that start in the `bytes` after it.
    fn free(&mut self, address: u64, bytes: u64, epoch: u32, now: Clock) {
        let memory = &self.serials[Resource::Memory as usize];
        let first = memory.range(..=address).next_back();
        let first = first.filter(|&(start, serial)| address - start < self.by_serial[serial].bytes.max(1));
        let later = memory.range(address..address.saturating_add(bytes));
        for start in first.into_iter().chain(later).map(|(&start, _)| start).collect::<Vec<_>>() {
            self.release((Resource::Memory, start), epoch, now);
        }
    }

    fn reset(&mut self, device: u32, now: Clock) {
        let all = self.serials.iter().flatten().map(|(&value, serial)| (value, &self.by_serial[serial]));
        let owned = all.filter(|(_, held)| held.device == device);
        for key in owned.map(|(value, held)| (held.resource, value)).collect::<Vec<_>>() {
            self.remove(key, now);
        }
    }
}

impl State {
    pub fn clock(&self) -> Clock {
        let launches = self.launches.calls + self.launches.replays;
        let work = launches + self.transfers + self.holdings.event_uses;
        Clock { launches, work, ticks: work + self.holdings.made }
    }

    /// For what a call that succeeded asks for.
    pub(super) fn record_holding(&mut self, call: &Call<'_>, op: &Op) {
        let (now, epoch) = (self.clock(), call.hip.epoch);
        let (resource, value, bytes) = match *op {
            // A graph owns what is allocated in its capture.
            _ if call.is_captured && op.is_queued() => return,
            Op::Allocate { address: 0, .. } | Op::Allocate { kind: MemoryKind::Variable, .. } => return,
            Op::Allocate { address, bytes, .. } => (Resource::Memory, address, bytes),
            Op::CreateStream { stream, .. } => (Resource::Stream, stream.0, 0),
            Op::CreateEvent { event, .. } => (Resource::Event, event, 0),
            Op::Graph(
                GraphOp::Create { graph } | GraphOp::Clone { graph, .. } | GraphOp::EndCapture { graph },
            ) if graph != 0 => (Resource::Graph, graph, 0),
            Op::Graph(GraphOp::Instantiate { exec, .. }) => (Resource::Exec, exec.0, 0),
            Op::Free { address, bytes, .. } => return self.holdings.free(address, bytes, epoch, now),
            Op::Destroy(handle) => return self.holdings.release(Resource::of(handle), epoch, now),
            Op::Reset => return self.holdings.reset(call.device, now),
            Op::Record { .. } | Op::Query(Awaited::Event(_)) => return self.holdings.event_uses += 1,
            _ => return,
        };
        let (site, window, is_from_region) = (call.site(), self.window, self.is_in_region(call.hip.thread));
        let held = Held { resource, bytes, site, window, is_from_region, device: call.device, epoch };
        self.holdings.add(value, held, now);
    }
}
