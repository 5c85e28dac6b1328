//! Whether a copy waits, and whether it crosses between host and device.
//!
//! HIP goes by the memory that a pointer is in, and not by a copy's `kind`.

use super::waits::only;
use super::{Act, Call, RegionEntry, State, StreamId};
use crate::event::{Awaited, Effect, Effects, MemoryKind, Side, Transfer};

/// An async upload from pageable memory goes through a buffer of this size. A larger one waits for its stream.
const STAGING_BYTES: u64 = 1 << 20;
/// Each stream has this many such buffers, and waits when it comes round to one that is still in use.
const STAGING_BUFFERS: u32 = 4;

/// A thread's pageable uploads since it last waited, within one entry of a region. The GPU is taken to have finished
/// those of earlier entries.
#[derive(Default)]
pub struct Staging {
    entry: Option<RegionEntry>,
    rings: Vec<Ring>,
}

struct Ring {
    stream: StreamId,
    /// The bytes used in the current buffer.
    used: u64,
    filled_buffers: u32,
}

impl Staging {
    pub fn clear(&mut self) {
        self.rings.clear();
    }

    /// Whether the upload finds no buffer free.
    fn add(&mut self, entry: Option<RegionEntry>, stream: StreamId, bytes: u64) -> bool {
        if std::mem::replace(&mut self.entry, entry) != entry {
            self.clear();
        }
        let place = self.rings.iter().position(|ring| ring.stream == stream).unwrap_or_else(|| {
            // Earlier uploads have left something in the first buffer.
            self.rings.push(Ring { stream, used: 1, filled_buffers: 0 });
            self.rings.len() - 1
        });
        let ring = &mut self.rings[place];
        let is_next = ring.used + bytes > STAGING_BYTES;
        if is_next {
            (ring.used, ring.filled_buffers) = (0, ring.filled_buffers.saturating_add(1));
        }
        ring.used += bytes;
        is_next && ring.filled_buffers >= STAGING_BUFFERS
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

/// What decides whether a copy waits, apart from where its ends are.
#[derive(Clone, Copy)]
struct CopyTraits {
    is_async: bool,
    is_node: bool,
    has_array: bool,
    /// It is a 2D or 3D copy or has an array. For those HIP pins pageable memory, and stages nothing.
    pins: bool,
    is_large: bool,
    has_peer_links: bool,
}

impl CopyTraits {
    fn waits(self, from: Location, to: Location) -> bool {
        use Location::{Device, Managed, Pageable, Pinned};
        match (from, to) {
            (Device(from), Device(to)) if from == to => self.has_array && !self.is_async,
            _ if !self.is_async => true,
            // With no link between the GPUs, the host carries the bytes.
            (Device(_), Device(_)) => !self.has_peer_links,
            (Pageable, Device(_)) => self.is_large && !self.pins,
            (Pageable, _) | (_, Pageable) => true,
            (Pinned | Managed, Pinned | Managed) => !self.is_node,
            (Device(_), _) | (_, Device(_)) => false,
        }
    }
}

impl State {
    pub(super) fn act_of_copy(&mut self, call: &Call<'_>, copy: &Transfer, is_node: bool) -> Act<'static> {
        let bytes = copy.extent.bytes();
        if bytes == 0 {
            return call.act(Effects::empty());
        }
        let (from, to) = ((copy.from, copy.from_side), (copy.to, copy.to_side));
        let (sources, destinations) = (self.locations(call, from, to), self.locations(call, to, from));
        let is_array = |(handle, side)| {
            side == Side::Opaque
                && self.memory.starting_at(handle).is_some_and(|array| array.kind == MemoryKind::Opaque)
        };
        let (has_array, name) = (is_array(from) || is_array(to), call.hip.function.name);
        let is_pageable = sources[0] == Some(Location::Pageable);
        let traits = CopyTraits {
            is_async: copy.is_async,
            is_node,
            has_array,
            pins: is_pageable
                && (has_array || copy.extent.rows.is_some() || name.contains("2D") || name.contains("3D")),
            is_large: bytes > STAGING_BYTES,
            has_peer_links: self.has_peer_links,
        };
        let (mut certain, mut possible) = (Effects::all(), Effects::empty());
        for from in sources.into_iter().flatten() {
            for to in destinations.into_iter().flatten() {
                let effects = crossing(from, to, copy) | only(Effect::HostSync, traits.waits(from, to));
                (certain, possible) = (certain & effects, possible | effects);
            }
        }
        let mut act = call.act(Effects::empty());
        if certain.contains(Effect::HostSync) {
            act = self.wait(call, Awaited::Stream);
        } else if is_pageable && !traits.pins && !possible.contains(Effect::HostSync) {
            let entry = self.innermost_region(call.hip.thread);
            // This wait is only for the oldest of the uploads, so it does not drain the stream.
            let is_full = self.threads.get(call.hip.thread).waits.staging.add(entry, call.stream, bytes);
            certain |= only(Effect::HostSync, is_full);
        }
        Act { effects: certain, possible: possible - certain, ..act }
    }

    /// Where one end of a copy may be.
    fn locations(
        &self,
        call: &Call<'_>,
        (address, side): (u64, Side),
        other: (u64, Side),
    ) -> [Option<Location>; 3] {
        let device = Location::Device(call.device);
        // Of all symbols, only that of a `__managed__` variable is its address.
        let live =
            self.memory.live(address).filter(|live| side != Side::Opaque || live.kind == MemoryKind::Managed);
        let certain = match live.map(|live| (live.kind, live.device)) {
            Some((MemoryKind::Pinned | MemoryKind::Registered, _)) => Location::Pinned,
            Some((MemoryKind::Managed, _)) => Location::Managed,
            Some((_, owner)) => Location::Device(owner),
            None if side == Side::Opaque => device,
            None => {
                let has_gaps = self.break_in_history().is_some();
                let may_be_imported = self.memory.below(address).is_some_and(|below| below.bytes == 0);
                // HIP ignores a wrong `kind` if it knows the other end, and takes this one for pageable.
                let is_misnamed = self.memory.live(other.0).is_some_and(|known| match other.1 {
                    Side::Host => is_coarse_device_memory(known.kind),
                    _ => !has_gaps && !may_be_imported,
                });
                match side {
                    Side::Device if !is_misnamed => device,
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

pub(super) fn is_coarse_device_memory(kind: MemoryKind) -> bool {
    !matches!(
        kind,
        MemoryKind::FineGrained | MemoryKind::Pinned | MemoryKind::Registered | MemoryKind::Managed
    )
}

/// Managed memory is on the side that the call says.
fn crossing(from: Location, to: Location, copy: &Transfer) -> Effects {
    let is_device = |location, side| {
        matches!(location, Location::Device(_)) || (location == Location::Managed && side != Side::Host)
    };
    let (from_device, to_device) = (is_device(from, copy.from_side), is_device(to, copy.to_side));
    only(Effect::DeviceToHost, from_device && !to_device)
        | only(Effect::HostToDevice, to_device && !from_device)
}
