//! Streams, events and graphs: where each was made, and where the last few thousand were destroyed.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::Site;
use crate::event::Handle;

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

#[derive(Default)]
pub struct Handles {
    known: FxHashMap<Handle, Made>,
    /// With the epoch at which each was made, oldest first.
    destroyed: VecDeque<(Handle, u32)>,
}

impl Handles {
    pub fn get(&self, handle: Handle) -> Option<&Made> {
        self.known.get(&handle)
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
