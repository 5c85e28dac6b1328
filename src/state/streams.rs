//! Streams and events: whose they are, which are being captured, and which hold work that nobody has waited for.

use std::fmt;
use std::ops::Index;

use rustc_hash::FxHashMap;

use super::graphs::CaptureId;
use crate::event::{Awaited, StreamHandle, ThreadId};

/// A place among the live streams. A destroyed stream's is given out again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StreamId(pub u32);

/// The null stream is each device's own, and the per-thread stream each thread's too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Key {
    Null { device: u32 },
    PerThread { device: u32, thread: ThreadId },
    Created(StreamHandle),
}

#[derive(Clone, Debug)]
pub struct Stream {
    key: Key,
    /// Counts created streams from 1.
    number: u64,
    pub device: u32,
    /// It is not ordered with the null stream.
    pub is_non_blocking: bool,
    pub(super) capture: Option<CaptureId>,
    /// How much work it has been given.
    submitted: u64,
    is_busy: bool,
}

impl Stream {
    pub fn is_null(&self) -> bool {
        matches!(self.key, Key::Null { .. })
    }

    pub fn capture(&self) -> Option<CaptureId> {
        self.capture
    }

    pub fn is_captured(&self) -> bool {
        self.capture.is_some()
    }
}

impl fmt::Display for Stream {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.key {
            Key::Null { device: 0 } => write!(out, "the null stream"),
            Key::Null { device } => write!(out, "the null stream of device {device}"),
            Key::PerThread { thread, .. } => write!(out, "the per-thread stream of thread {thread}"),
            Key::Created(_) => write!(out, "stream {}", self.number),
        }
    }
}

/// An event's last record.
#[derive(Clone, Copy)]
struct Recorded {
    stream: StreamId,
    submitted: u64,
    capture: Option<CaptureId>,
}

#[derive(Default)]
pub struct Streams {
    ids: FxHashMap<Key, StreamId>,
    all: Vec<Stream>,
    spare: Vec<StreamId>,
    created: u64,
    busy: Vec<StreamId>,
    events: FxHashMap<u64, Recorded>,
}

impl Streams {
    /// The stream that a thread means by a handle. One that was made unseen is taken to hold work.
    #[inline]
    pub(super) fn resolve(&mut self, handle: StreamHandle, thread: ThreadId, device: u32) -> StreamId {
        let key = match handle {
            StreamHandle::NULL => Key::Null { device },
            StreamHandle::PER_THREAD => Key::PerThread { device, thread },
            created => Key::Created(created),
        };
        self.ids.get(&key).copied().unwrap_or_else(|| {
            let id = self.add(key, device, false);
            if let Key::Created(_) = key {
                self.submit(id);
            }
            id
        })
    }

    pub(super) fn create(&mut self, handle: StreamHandle, device: u32, is_non_blocking: bool) {
        self.remove(Key::Created(handle));
        self.add(Key::Created(handle), device, is_non_blocking);
    }

    #[cold]
    fn add(&mut self, key: Key, device: u32, is_non_blocking: bool) -> StreamId {
        self.created += u64::from(matches!(key, Key::Created(_)));
        let stream = Stream {
            key,
            number: self.created,
            device,
            is_non_blocking,
            capture: None,
            submitted: 0,
            is_busy: false,
        };
        let id = self.spare.pop().unwrap_or(StreamId(self.all.len() as u32));
        match self.all.get_mut(id.0 as usize) {
            Some(place) => *place = stream,
            None => self.all.push(stream),
        }
        self.ids.insert(key, id);
        id
    }

    pub fn find(&self, handle: StreamHandle) -> Option<StreamId> {
        self.ids.get(&Key::Created(handle)).copied()
    }

    pub(super) fn destroy(&mut self, handle: StreamHandle) {
        self.remove(Key::Created(handle));
    }

    /// A thread's per-thread streams.
    pub(super) fn of_thread(&self, thread: ThreadId, devices: u32) -> impl Iterator<Item = StreamId> {
        (0..devices).filter_map(move |device| self.ids.get(&Key::PerThread { device, thread }).copied())
    }

    pub(super) fn thread_ended(&mut self, thread: ThreadId, devices: u32) {
        (0..devices).for_each(|device| self.remove(Key::PerThread { device, thread }));
    }

    fn remove(&mut self, key: Key) {
        if let Some(id) = self.ids.remove(&key) {
            self.busy.retain(|&busy| busy != id);
            (self.all[id.0 as usize].capture, self.all[id.0 as usize].is_busy) = (None, false);
            self.spare.push(id);
        }
    }

    #[inline]
    pub(super) fn submit(&mut self, id: StreamId) {
        let stream = &mut self.all[id.0 as usize];
        stream.submitted += 1;
        if !std::mem::replace(&mut stream.is_busy, true) {
            self.busy.push(id);
        }
    }

    /// Notes that the host has waited. Returns false if it had waited for all of that work before.
    pub(super) fn drain(&mut self, awaited: Awaited, id: StreamId) -> bool {
        let own = self[id].clone();
        let recorded = match awaited {
            Awaited::Event(event) => self.events.get(&event).copied(),
            Awaited::Device | Awaited::Stream => None,
        };
        let (all, before, mut is_partly_drained) = (&mut self.all, self.busy.len(), false);
        self.busy.retain(|&busy| {
            let stream = &mut all[busy.0 as usize];
            stream.is_busy = !match (awaited, recorded) {
                (Awaited::Device, _) => stream.device == own.device,
                (Awaited::Stream, _) => {
                    busy == id || (own.is_null() && stream.device == own.device && !stream.is_non_blocking)
                }
                (_, Some(recorded)) if recorded.stream == busy => {
                    is_partly_drained = true;
                    recorded.submitted == stream.submitted
                }
                _ => false,
            };
            stream.is_busy
        });
        let is_unknown_event = matches!(awaited, Awaited::Event(_)) && recorded.is_none();
        self.busy.len() < before || is_partly_drained || is_unknown_event
    }

    pub(super) fn record(&mut self, event: u64, id: StreamId) {
        let Stream { submitted, capture, .. } = self[id];
        self.events.insert(event, Recorded { stream: id, submitted, capture });
    }

    /// The capture in which an event was last recorded. That capture may have ended.
    pub(super) fn capture_of(&self, event: u64) -> Option<CaptureId> {
        self.events.get(&event)?.capture
    }

    pub(super) fn forget_event(&mut self, event: u64) {
        self.events.remove(&event);
    }

    pub(super) fn join_capture(&mut self, id: StreamId, capture: CaptureId) {
        self.all[id.0 as usize].capture.get_or_insert(capture);
    }

    pub(super) fn end_capture(&mut self, capture: CaptureId) {
        for stream in &mut self.all {
            stream.capture.take_if(|own| *own == capture);
        }
    }
}

impl Index<StreamId> for Streams {
    type Output = Stream;

    #[inline]
    fn index(&self, id: StreamId) -> &Stream {
        &self.all[id.0 as usize]
    }
}
