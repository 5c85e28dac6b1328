//! Stream order: which work is certain to end before other work starts, as vector clocks.
//!
//! Each stream numbers its work, and its clock has the last number of each other stream that it has waited for. The
//! host's clock is kept apart and never copied into a stream's, so work that waits for nothing costs the same with any
//! number of streams. The host has one clock for all threads, since their locks and joins are not seen.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Stream, StreamId};

/// A piece of work, by its place in its stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub stream: StreamId,
    pub tick: u64,
}

/// The last tick of each other stream that a stream follows.
/// It may leave out what the host has waited for. A stream shares it with its events until it next waits.
type VectorClock = Arc<FxHashMap<StreamId, u64>>;

/// A point in a stream, with all that comes before it.
#[derive(Clone)]
struct Point {
    stamp: Stamp,
    clock: VectorClock,
    is_gated: bool,
}

/// The work of one stream. A later stream with the same id goes on with the same numbers.
#[derive(Default)]
pub struct Lane {
    tick: u64,
    /// Its entry in the host's clock.
    awaited: u64,
    clock: VectorClock,
    /// The value of [`Order::host_waits`] when the clock was last pruned.
    pruned_at: u64,
    /// Its last wait for something unseen, until the host has waited for that.
    gate: Option<u64>,
    device: u32,
    /// The null stream's last work that it follows.
    null_tick: u64,
    /// It is in its device's `ahead`.
    is_ahead: bool,
}

struct Device {
    number: u32,
    null: Option<StreamId>,
    /// The blocking streams with work that the null stream does not follow yet.
    ahead: Vec<StreamId>,
}

#[derive(Default)]
pub struct Order {
    lanes: Vec<Lane>,
    devices: Vec<Device>,
    /// Each event's last record, or None if that was not seen.
    events: FxHashMap<u64, Option<Point>>,
    /// How many streams have work that the host has not waited for.
    busy: usize,
    host_waits: u64,
}

impl Order {
    /// The stream's latest work.
    #[inline]
    pub fn stamp(&self, stream: StreamId) -> Stamp {
        Stamp { stream, tick: self[stream].tick }
    }

    #[inline]
    pub fn host_has_awaited(&self, work: Stamp) -> bool {
        work.tick <= self[work.stream].awaited
    }

    /// Whether `work` ends before the work that `stream` has just been given starts.
    #[inline]
    pub fn precedes(&self, work: Stamp, stream: StreamId) -> bool {
        work.stream == stream
            || self.host_has_awaited(work)
            || self[stream].clock.get(&work.stream).is_some_and(|&tick| work.tick <= tick)
    }

    /// Whether the host has waited for all other streams than the one that has just been given work.
    #[inline]
    pub fn has_one_busy_stream(&self) -> bool {
        self.busy <= 1
    }

    pub fn has_unawaited_work(&self) -> bool {
        self.busy > 0
    }

    /// Whether the stream waits for something unseen, which any work of any stream may set off.
    #[inline]
    pub fn is_gated(&self, stream: StreamId) -> bool {
        self[stream].gate.is_some()
    }

    /// Gives a stream work, which follows the null stream or the blocking streams as HIP has it.
    #[inline]
    pub(super) fn submit(&mut self, id: StreamId, stream: &Stream) {
        self.advance(id).device = stream.device;
        if stream.is_non_blocking {
            return;
        }
        let device = self.devices.iter().position(|device| device.number == stream.device);
        let device = device.unwrap_or_else(|| {
            self.devices.push(Device { number: stream.device, null: None, ahead: Vec::new() });
            self.devices.len() - 1
        });
        if stream.is_null() {
            self.devices[device].null = Some(id);
            while let Some(blocking) = self.devices[device].ahead.pop() {
                self[blocking].is_ahead = false;
                self.follow_stream(id, blocking);
            }
            return;
        }
        let null = self.devices[device].null.map(|null| self.stamp(null));
        let null_tick = null.map_or(0, |null| null.tick);
        if std::mem::replace(&mut self[id].null_tick, null_tick) != null_tick
            && let Some(null) = null
        {
            self.follow_stream(id, null.stream);
        }
        if !std::mem::replace(&mut self[id].is_ahead, true) {
            self.devices[device].ahead.push(id);
        }
    }

    /// Gives a stream work that follows only the stream's own.
    #[inline]
    pub(super) fn advance(&mut self, id: StreamId) -> &mut Lane {
        if self.lanes.len() <= id.0 as usize {
            self.lanes.resize_with(id.0 as usize + 1, Lane::default);
        }
        let lane = &mut self.lanes[id.0 as usize];
        self.busy += usize::from(lane.tick == lane.awaited);
        lane.tick += 1;
        lane
    }

    fn now(&mut self, id: StreamId) -> Point {
        let host_waits = self.host_waits;
        if std::mem::replace(&mut self[id].pruned_at, host_waits) != host_waits {
            let is_needed = |&(&stream, &tick): &(&StreamId, &u64)| tick > self[stream].awaited;
            if !self[id].clock.iter().all(|entry| is_needed(&entry)) {
                let needed = self[id].clock.iter().filter(is_needed).map(|(&stream, &tick)| (stream, tick));
                self[id].clock = Arc::new(needed.collect());
            }
        }
        Point { stamp: self.stamp(id), clock: self[id].clock.clone(), is_gated: self.is_gated(id) }
    }

    fn follow_stream(&mut self, id: StreamId, other: StreamId) {
        let point = self.now(other);
        self.follow(id, &point);
    }

    fn follow(&mut self, id: StreamId, point: &Point) {
        if point.is_gated {
            self.gate(id);
        }
        if self.precedes(point.stamp, id) {
            return;
        }
        for stamp in point.stamps() {
            if !self.precedes(stamp, id) {
                Arc::make_mut(&mut self[id].clock).insert(stamp.stream, stamp.tick);
            }
        }
    }

    /// The stream's latest work is the record of this event.
    pub(super) fn record(&mut self, event: u64, id: StreamId) {
        let point = self.now(id);
        self.events.insert(event, Some(point));
    }

    /// The event may be recorded where that is not seen: by a graph, or by another process.
    pub(super) fn lose_sight_of(&mut self, event: u64) {
        self.events.insert(event, None);
    }

    pub(super) fn forget_event(&mut self, event: u64) {
        self.events.remove(&event);
    }

    /// The stream's latest work is a wait for this event.
    pub(super) fn wait_for_event(&mut self, id: StreamId, event: u64) {
        match self.events.get(&event).cloned() {
            Some(Some(point)) => self.follow(id, &point),
            Some(None) => self.gate(id),
            None => {}
        }
    }

    /// The stream's latest work waits for something unseen.
    pub(super) fn gate(&mut self, id: StreamId) {
        self[id].gate = Some(self[id].tick);
    }

    pub(super) fn host_awaits_event(&mut self, event: u64) {
        match self.events.get(&event).cloned() {
            Some(Some(point)) => self.host_awaits(&point),
            Some(None) => self.host_may_know_all(),
            None => {}
        }
    }

    pub(super) fn host_awaits_stream(&mut self, id: StreamId) {
        if self.lanes.get(id.0 as usize).is_some_and(|lane| lane.tick > lane.awaited || lane.gate.is_some()) {
            let (clock, is_gated) = (self[id].clock.clone(), self.is_gated(id));
            self.host_awaits(&Point { stamp: self.stamp(id), clock, is_gated });
        }
    }

    /// The null stream of a device, and its blocking streams.
    pub(super) fn host_awaits_null_stream(&mut self, device: u32) {
        let Some(device) = self.devices.iter().find(|known| known.number == device) else { return };
        let streams: SmallVec<[_; 8]> = device.ahead.iter().copied().chain(device.null).collect();
        for id in streams {
            self.host_awaits_stream(id);
        }
    }

    pub(super) fn host_awaits_device(&mut self, device: u32) {
        for id in (0..self.lanes.len() as u32).map(StreamId) {
            if self[id].device == device {
                self.host_awaits_stream(id);
            }
        }
    }

    /// The stream's work so far may signal the host, which then knows that it has ended.
    pub(super) fn host_may_know(&mut self, id: StreamId) {
        let gate = self[id].gate;
        self.host_awaits_stream(id);
        self[id].gate = gate;
    }

    pub(super) fn host_may_know_all(&mut self) {
        self.lanes.iter_mut().for_each(|lane| lane.awaited = lane.tick);
        self.busy = 0;
        self.host_waits += 1;
    }

    fn host_awaits(&mut self, point: &Point) {
        if point.is_gated {
            self[point.stamp.stream].gate.take_if(|gate| *gate <= point.stamp.tick);
            return self.host_may_know_all();
        }
        if self.host_has_awaited(point.stamp) {
            return;
        }
        self.host_waits += 1;
        for Stamp { stream, tick } in point.stamps() {
            let lane = &mut self.lanes[stream.0 as usize];
            if tick > lane.awaited {
                lane.awaited = tick;
                self.busy -= usize::from(tick == lane.tick);
            }
        }
    }

    /// The host has waited for the stream and destroyed it.
    pub(super) fn destroy(&mut self, id: StreamId) {
        self.host_awaits_stream(id);
        if let Some(lane) = self.lanes.get_mut(id.0 as usize) {
            *lane = Lane { tick: lane.tick, awaited: lane.tick, ..Lane::default() };
            self.devices.iter_mut().for_each(|device| device.ahead.retain(|&ahead| ahead != id));
        }
    }
}

impl Point {
    fn stamps(&self) -> impl Iterator<Item = Stamp> {
        self.clock.iter().map(|(&stream, &tick)| Stamp { stream, tick }).chain([self.stamp])
    }
}

impl std::ops::Index<StreamId> for Order {
    type Output = Lane;

    #[inline]
    fn index(&self, id: StreamId) -> &Lane {
        &self.lanes[id.0 as usize]
    }
}

impl std::ops::IndexMut<StreamId> for Order {
    #[inline]
    fn index_mut(&mut self, id: StreamId) -> &mut Lane {
        &mut self.lanes[id.0 as usize]
    }
}
