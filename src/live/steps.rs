//! The queue's lane for Python calls, which come far faster than any GPU event.
//!
//! The GIL lets one thread write at a time, so a step costs two plain stores and no atomic exchange. Each event in
//! the queue carries the number of steps that came before it, which keeps the two in one order.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crossbeam::utils::CachePadded;

use crate::event::{Event, FunctionId, ThreadId};

/// A model in tests/loom must be able to fill it.
pub const CAPACITY: usize = if cfg!(loom) { 4 } else { 1 << 16 };
const BATCH: u64 = 1 << 10;
const LEFT: u32 = u32::MAX;

/// A thread enters a function, or with `None` leaves its innermost.
#[derive(Clone, Copy)]
pub struct Step(pub ThreadId, pub Option<FunctionId>);

impl Step {
    #[inline]
    pub fn event(self) -> Event {
        match self {
            Self(thread, Some(function)) => {
                Event::FunctionEntered { thread, function, line: 0, offset: 0, at: 0 }
            }
            Self(thread, None) => Event::FunctionLeft { thread, at: 0 },
        }
    }

    #[inline]
    fn pack(self) -> u64 {
        u64::from(self.0.0) << 32 | u64::from(self.1.map_or(LEFT, |function| function.0))
    }

    #[inline]
    fn unpack(bits: u64) -> Self {
        Self(
            ThreadId((bits >> 32) as u32),
            Some(FunctionId(bits as u32)).filter(|function| function.0 != LEFT),
        )
    }
}

#[derive(Default)]
pub struct Steps {
    /// A process with no Python never has it.
    ring: OnceLock<Box<[AtomicU64]>>,
    written: CachePadded<AtomicU64>,
    read: CachePadded<AtomicU64>,
}

impl Steps {
    /// False if the lane is full. One thread pushes at a time.
    #[inline(always)]
    pub fn push(&self, step: Step) -> bool {
        let ring = self.ring.get_or_init(|| (0..CAPACITY).map(|_| AtomicU64::new(0)).collect());
        let written = self.written.load(Relaxed);
        let has_room = written - self.read.load(Acquire) < CAPACITY as u64;
        if has_room {
            ring[written as usize % CAPACITY].store(step.pack(), Relaxed);
            self.written.store(written + 1, Release);
        }
        has_room
    }

    #[inline(always)]
    pub fn written(&self) -> u64 {
        self.written.load(Acquire)
    }

    /// Hands over the next few of the first `end` steps, and counts them. One thread reads at a time.
    #[inline]
    pub fn replay_batch(&self, end: u64, take: &mut impl FnMut(&Event)) -> usize {
        let start = self.read.load(Relaxed);
        let Some(ring) = self.ring.get().filter(|_| start < end) else { return 0 };
        let end = end.min(start + BATCH);
        for index in start..end {
            // It owns nothing, and its drop would be a call for each step.
            let step = Step::unpack(ring[index as usize % CAPACITY].load(Relaxed));
            take(&std::mem::ManuallyDrop::new(step.event()));
        }
        self.read.store(end, Release);
        (end - start) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::super::queue::Queue;
    use super::*;

    #[test]
    fn steps_and_events_keep_one_order_even_when_the_lane_overflows() {
        let (queue, mut random) = (Queue::new(), fastrand::Rng::with_seed(1));
        let mut next = 0;
        for count in [10, CAPACITY as u32 + 5000, 1000] {
            for thread in (next..next + count).map(ThreadId) {
                match random.u8(..50) {
                    0 => queue.send(Event::ThreadEnded { thread }),
                    _ => queue.send_step(Step(thread, None)),
                }
            }
            let end = next + count;
            queue.drain(|event| {
                let (Event::ThreadEnded { thread } | Event::FunctionLeft { thread, .. }) = event else {
                    panic!()
                };
                assert_eq!(thread.0, next);
                next += 1;
            });
            assert_eq!(next, end);
        }
    }
}
