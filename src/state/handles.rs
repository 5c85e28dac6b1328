//! Streams, events and graphs: where each was made, and where the last few thousand were destroyed.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::Site;
use crate::event::{GraphId, Handle, StreamHandle};

const MAX_DESTROYED: usize = 1 << 14;

/// Compares the epochs of two calls, which wrap.
pub(super) fn is_after(epoch: u32, other: u32) -> bool {
    (epoch.wrapping_sub(other) as i32) > 0
}

#[derive(Clone, Copy, Debug)]
pub struct Made {
    pub site: Site,
    /// None while it lives.
    pub destroyed: Option<Site>,
    epoch: u32,
}

impl Made {
    /// Whether it was made after a call with this epoch began.
    pub fn is_after(&self, epoch: u32) -> bool {
        is_after(self.epoch, epoch)
    }
}

#[derive(Default)]
pub struct Handles {
    known: FxHashMap<Handle, Made>,
    /// With the epoch at which each was made, oldest first.
    destroyed: VecDeque<(Handle, u32)>,
}

impl Handles {
    #[inline]
    pub fn get(&self, handle: Handle) -> Option<&Made> {
        self.known.get(&handle)
    }

    /// The last handle, of any kind, that had this value.
    pub fn latest(&self, value: u64) -> Option<(Handle, &Made)> {
        use Handle::{Event, Exec, Graph, Stream};
        let kinds = [Stream(StreamHandle(value)), Event(value), Graph(value), Exec(GraphId(value))];
        let known = kinds.into_iter().filter_map(|handle| Some((handle, self.get(handle)?)));
        known.reduce(|latest, other| if other.1.is_after(latest.1.epoch) { other } else { latest })
    }

    /// HIP has shown a graph that it owns, which may have the value of a destroyed handle.
    pub(super) fn create_if_reused(&mut self, graph: u64, site: Site, epoch: u32) {
        if self.latest(graph).is_some_and(|(_, made)| made.destroyed.is_some()) {
            self.create(Handle::Graph(graph), site, epoch);
        }
    }

    pub(super) fn create(&mut self, handle: Handle, site: Site, epoch: u32) {
        self.known.insert(handle, Made { site, destroyed: None, epoch });
    }

    /// False if the handle has been given out again since the call began.
    pub(super) fn destroy(&mut self, handle: Handle, site: Site, epoch: u32) -> bool {
        let Some(made) = self.known.get_mut(&handle) else { return true };
        if is_after(made.epoch, epoch) {
            return false;
        }
        if made.destroyed.is_some() {
            return true;
        }
        made.destroyed = Some(site);
        self.destroyed.push_back((handle, made.epoch));
        if self.destroyed.len() > MAX_DESTROYED
            && let Some((oldest, epoch)) = self.destroyed.pop_front()
            && self.known.get(&oldest).is_some_and(|made| made.epoch == epoch)
        {
            self.known.remove(&oldest);
        }
        true
    }
}
