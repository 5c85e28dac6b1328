//! Declares tracks as they are first used, and puts events on them.

use std::fs::File;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io::{self, BufWriter, Write};

use prost::Message;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::super::catalog::Catalog;
use super::proto::{
    CounterDescriptor, EventType, Packet, ProcessDescriptor, ThreadDescriptor, Trace, TrackDescriptor,
    TrackEvent,
};
use crate::event::{AgentId, CounterId, Nanos, QueueId, Span, ThreadId};

/// Past this many, a lane is replaced instead of kept.
const MAX_LANES: usize = 64;
/// A program can start threads for ever. Past this many tracks they are forgotten, and declared again if used.
const MAX_TRACKS: usize = 16_384;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Track {
    Process,
    /// Holds Python calls alone, so that a slice's depth is its depth in the call tree.
    Thread(ThreadId),
    OfThread(ThreadId, &'static str),
    Queue(AgentId, QueueId),
    Unfinished(AgentId, QueueId),
    Copies(AgentId),
    Counter(AgentId, CounterId),
    Findings,
}

/// Slices on one track must nest, but kernels on a queue overlap and are reported out of order. A lane is a
/// further track of the same name, which Perfetto's viewer merges with the first.
struct Lane {
    uuid: u64,
    busy_until: Nanos,
}

pub struct Tracks {
    file: BufWriter<File>,
    buffer: Vec<u8>,
    /// Makes ids differ between processes, so that their traces can be concatenated.
    salt: u64,
    lanes: FxHashMap<Track, Vec<Lane>>,
    extra_lanes: u64,
}

impl Tracks {
    pub fn new(file: BufWriter<File>, catalog: &Catalog) -> Self {
        let salt = FxBuildHasher.hash_one((&catalog.process.host, catalog.process.pid));
        Self { file, buffer: Vec::new(), salt, lanes: FxHashMap::default(), extra_lanes: 0 }
    }

    /// An id for a flow, or for a track.
    pub fn unique(&self, key: impl Hash) -> u64 {
        BuildHasherDefault::<DefaultHasher>::default().hash_one((self.salt, key))
    }

    /// A beginning, an end, an instant or a counter's value, on the track's first lane.
    pub fn put(
        &mut self,
        track: Track,
        kind: EventType,
        at: Nanos,
        event: TrackEvent,
        catalog: &Catalog,
    ) -> io::Result<()> {
        let uuid = self.declare(track, catalog)?;
        self.event(uuid, kind, at, event)
    }

    /// A whole slice, on a lane that is free for it.
    pub fn slice(
        &mut self,
        track: Track,
        span: Span,
        event: TrackEvent,
        catalog: &Catalog,
    ) -> io::Result<()> {
        self.declare(track, catalog)?;
        let end = span.end.max(span.start);
        let lanes = self.lanes.entry(track).or_default();
        let uuid = match lanes.iter_mut().find(|lane| lane.busy_until <= span.start) {
            Some(lane) => {
                lane.busy_until = end;
                lane.uuid
            }
            None => self.add_lane(track, end, catalog)?,
        };
        self.event(uuid, EventType::SliceBegin, span.start, event)?;
        self.event(uuid, EventType::SliceEnd, end, TrackEvent::default())
    }

    /// Whether a run was simulated is known only at its end, and the last name given is the one shown.
    pub fn finish(mut self, process_name: String, catalog: &Catalog) -> io::Result<()> {
        let process = Some(ProcessDescriptor { pid: catalog.process.pid, process_name });
        self.descriptor(TrackDescriptor {
            uuid: self.unique(Track::Process),
            process,
            ..Default::default()
        })?;
        self.file.flush()
    }

    fn add_lane(&mut self, track: Track, busy_until: Nanos, catalog: &Catalog) -> io::Result<u64> {
        self.extra_lanes += 1;
        let uuid = self.unique((track, self.extra_lanes));
        self.describe(track, uuid, catalog)?;
        let lanes = self.lanes.entry(track).or_default();
        lanes.truncate(MAX_LANES - 1);
        lanes.push(Lane { uuid, busy_until });
        Ok(uuid)
    }

    /// The id of the track's first lane.
    fn declare(&mut self, track: Track, catalog: &Catalog) -> io::Result<u64> {
        if let Some(first) = self.lanes.get(&track).and_then(|lanes| lanes.first()) {
            return Ok(first.uuid);
        }
        if self.lanes.len() >= MAX_TRACKS {
            self.lanes.clear();
        }
        let uuid = self.unique(track);
        self.describe(track, uuid, catalog)?;
        self.lanes.insert(track, vec![Lane { uuid, busy_until: 0 }]);
        Ok(uuid)
    }

    fn describe(&mut self, track: Track, uuid: u64, catalog: &Catalog) -> io::Result<()> {
        let pid = catalog.process.pid;
        let mut descriptor = TrackDescriptor { uuid, name: name(track, catalog), ..Default::default() };
        match track {
            Track::Process => {
                descriptor.process = Some(ProcessDescriptor { pid, process_name: String::new() })
            }
            Track::Thread(thread) => {
                let thread_name =
                    catalog.thread_names.get(&thread).map(ToString::to_string).unwrap_or_default();
                descriptor.thread = Some(ThreadDescriptor { pid, tid: thread.0, thread_name });
            }
            Track::OfThread(thread, _) => {
                descriptor.parent_uuid = Some(self.declare(Track::Thread(thread), catalog)?)
            }
            _ => descriptor.parent_uuid = Some(self.declare(Track::Process, catalog)?),
        }
        descriptor.counter = matches!(track, Track::Counter(..)).then_some(CounterDescriptor {});
        self.descriptor(descriptor)
    }

    fn descriptor(&mut self, descriptor: TrackDescriptor) -> io::Result<()> {
        self.packet(Packet { track_descriptor: Some(descriptor), ..Default::default() })
    }

    fn event(&mut self, track_uuid: u64, kind: EventType, at: Nanos, event: TrackEvent) -> io::Result<()> {
        let track_event = Some(TrackEvent { track_uuid, r#type: kind.into(), ..event });
        self.packet(Packet { timestamp: Some(at), track_event, ..Default::default() })
    }

    fn packet(&mut self, packet: Packet) -> io::Result<()> {
        self.buffer.clear();
        Trace { packet: Some(Packet { trusted_packet_sequence_id: 1, ..packet }) }
            .encode(&mut self.buffer)?;
        self.file.write_all(&self.buffer)
    }
}

fn name(track: Track, catalog: &Catalog) -> Option<String> {
    let agent = |id| match catalog.agent(id) {
        Some(agent) => format!("{} {}", if agent.is_gpu { "GPU" } else { "CPU" }, agent.index),
        None => "Unknown GPU".to_owned(),
    };
    Some(match track {
        Track::Process | Track::Thread(_) => return None,
        Track::OfThread(_, name) => name.to_owned(),
        Track::Queue(gpu, queue) => format!("{} queue {queue}", agent(gpu)),
        Track::Unfinished(gpu, queue) => format!("{} queue {queue}, never completed", agent(gpu)),
        Track::Copies(to) => format!("Copies to {}", agent(to)),
        Track::Counter(gpu, counter) => format!("{} {}", agent(gpu), catalog.counter_name(counter)),
        Track::Findings => "Findings".to_owned(),
    })
}
