//! The streams that are being captured into a graph. A call on one does nothing until the graph is launched.
//!
//! A stream joins a capture by waiting for an event that was recorded in it, so such events are members too.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU64, AtomicUsize};

/// Far more streams and events than a capture has alive at once. A stream beyond that seems not to be capturing.
const MAX_MEMBERS: usize = 4096;

/// Without a lock: HIP's rules keep two threads from changing one capture at once.
pub struct Captures {
    open: AtomicUsize,
    /// No place from here on was ever used.
    used: AtomicUsize,
    /// A stream or event, or 0, and the stream that began its capture.
    members: [[AtomicU64; 2]; MAX_MEMBERS],
}

impl Captures {
    pub const fn new() -> Self {
        let members = [const { [const { AtomicU64::new(0) }; 2] }; MAX_MEMBERS];
        Self { open: AtomicUsize::new(0), used: AtomicUsize::new(0), members }
    }

    #[inline]
    pub fn contains(&self, stream: u64) -> bool {
        self.origin_of(stream).is_some()
    }

    pub fn begin(&self, stream: u64) {
        self.open.fetch_add(1, SeqCst);
        self.add(stream, stream);
    }

    /// Says whether the stream had begun a capture.
    pub fn end(&self, stream: u64) -> bool {
        let is_origin = self.origin_of(stream) == Some(stream);
        if is_origin {
            self.remove(|[_, origin]| origin.load(SeqCst) == stream);
            self.open.fetch_sub(1, SeqCst);
        }
        is_origin
    }

    pub fn record(&self, event: u64, stream: u64) {
        if self.origin_of(event).is_some() {
            self.remove(|[member, _]| member.load(SeqCst) == event);
        }
        self.origin_of(stream).inspect(|&origin| self.add(event, origin));
    }

    pub fn wait(&self, stream: u64, event: u64) {
        self.origin_of(event).filter(|_| !self.contains(stream)).inspect(|&origin| self.add(stream, origin));
    }

    pub fn forget(&self) {
        self.open.store(0, SeqCst);
        self.remove(|_| true);
    }

    #[inline]
    fn origin_of(&self, handle: u64) -> Option<u64> {
        if self.open.load(SeqCst) == 0 {
            return None;
        }
        let mut members = self.members[..self.used.load(SeqCst)].iter();
        members
            .find(|[member, _]| handle != 0 && member.load(SeqCst) == handle)
            .map(|[_, origin]| origin.load(SeqCst))
    }

    fn add(&self, handle: u64, origin: u64) {
        let claim = |[member, _]: &[AtomicU64; 2]| {
            member.load(SeqCst) == 0 && member.compare_exchange(0, handle, SeqCst, SeqCst).is_ok()
        };
        if let Some(place) = self.members.iter().position(claim) {
            self.members[place][1].store(origin, SeqCst);
            self.used.fetch_max(place + 1, SeqCst);
        }
    }

    fn remove(&self, is_gone: impl Fn(&[AtomicU64; 2]) -> bool) {
        for [member, origin] in self.members[..self.used.load(SeqCst)].iter().filter(|place| is_gone(place)) {
            origin.store(0, SeqCst);
            member.store(0, SeqCst);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Captures;

    #[test]
    fn a_stream_joins_a_capture_through_an_event_and_leaves_at_its_end() {
        let (captures, [origin, joined, apart, event]) = (Captures::new(), [10, 20, 30, 40]);
        captures.begin(origin);
        captures.record(event, origin);
        captures.wait(joined, event);
        captures.record(event, apart);
        captures.wait(apart, event);
        assert_eq!([origin, joined, apart].map(|stream| captures.contains(stream)), [true, true, false]);
        assert_eq!([captures.end(joined), captures.end(origin), captures.end(origin)], [false, true, false]);
        assert!(!captures.contains(joined));
    }
}
