//! The bounded queue between the program's threads and the checker.
//!
//! A sender that finds it full waits for as long as the checker advances, and drops its event only after a second
//! without progress. Every drop is counted, and the checker hears of it before any later event.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam::queue::ArrayQueue;
use crossbeam::sync::Unparker;
use crossbeam::utils::CachePadded;
use parking_lot::Mutex;

use super::steps::{self, Step, Steps};
use crate::event::Event;

/// About 80 ms of the SDK's fastest launches. It is small enough to stay in a core's cache.
/// A model in tests/loom must be able to fill it.
pub const CAPACITY: usize = if cfg!(loom) { 4 } else { 1 << 14 };
const PATIENCE: Duration = Duration::from_secs(1);
/// Reading a large program's debug information is progress too, though no event is taken meanwhile.
const PATIENCE_WHEN_BUSY: Duration = Duration::from_secs(60);
const FIRST_NAP: Duration = Duration::from_micros(100);
/// Many senders that polled faster would starve the checker that they wait for.
const LAST_NAP: Duration = Duration::from_millis(8);
/// A longer nap means that the process was stopped, and the checker with it.
const LONGEST_NAP: Duration = Duration::from_millis(20);

pub struct Queue {
    /// Each with the number of steps that came before it.
    events: ArrayQueue<(Event, u64)>,
    steps: Steps,
    taken: CachePadded<AtomicU64>,
    dropped: AtomicU64,
    /// The value of `taken` when a sender last gave up. Until it moves, senders do not wait again.
    stalled_at: AtomicU64,
    is_busy: AtomicBool,
    is_closed: AtomicBool,
    reader: Mutex<Option<Unparker>>,
}

impl Queue {
    pub fn new() -> &'static Self {
        Box::leak(Box::new(Self {
            events: ArrayQueue::new(CAPACITY),
            steps: Steps::default(),
            taken: CachePadded::default(),
            dropped: AtomicU64::new(0),
            stalled_at: AtomicU64::new(u64::MAX),
            is_busy: AtomicBool::new(false),
            is_closed: AtomicBool::new(false),
            reader: Mutex::new(None),
        }))
    }

    #[inline(always)]
    pub fn send(&self, event: Event) {
        if self.seems_crowded() {
            return self.send_when_full((event, self.steps.written()));
        }
        if let Err(event) = self.events.push((event, self.steps.written())) {
            self.send_when_full(event);
        }
    }

    #[inline(always)]
    pub fn send_step(&self, step: Step) {
        if !self.steps.push(step) {
            self.send_step_as_event(step);
        }
    }

    #[cold]
    fn send_step_as_event(&self, step: Step) {
        self.send(step.event());
    }

    #[cold]
    #[inline(never)]
    fn send_when_full(&self, mut event: (Event, u64)) {
        let at_first = self.taken.load(Relaxed);
        let (mut seen, mut waited, mut nap) = (at_first, Duration::ZERO, FIRST_NAP);
        while !self.is_closed.load(Relaxed) {
            let patience = if self.is_busy.load(Relaxed) { PATIENCE_WHEN_BUSY } else { PATIENCE };
            let gives_up = waited >= patience || self.stalled_at.load(Relaxed) == seen;
            // Taking each place as it comes free would keep the queue full, and every sender polling.
            let has_room = self.events.len() <= CAPACITY / 2 || seen - at_first >= CAPACITY as u64 / 2;
            if gives_up {
                self.stalled_at.store(seen, Relaxed);
            }
            if has_room || gives_up {
                match self.events.push(event) {
                    Ok(()) => return,
                    Err(refused) => event = refused,
                }
            }
            if gives_up {
                self.dropped.fetch_add(1, SeqCst);
                return;
            }
            self.wake_reader();
            let before = Instant::now();
            thread::sleep(nap);
            nap = (2 * nap).min(LAST_NAP);
            let taken = self.taken.load(Relaxed);
            waited = if taken == seen { waited + before.elapsed().min(LONGEST_NAP) } else { Duration::ZERO };
            seen = taken;
        }
    }

    /// Hands over all that was sent before the call, and says how much that was. One thread drains at a time.
    pub fn drain(&self, mut take: impl FnMut(&Event)) -> usize {
        // In this order, every event that came before one of these steps is among those that are waiting.
        let (last_step, waiting, mut steps) = (self.steps.written(), self.events.len(), 0);
        for _ in 0..waiting {
            let Some((event, steps_before)) = self.events.pop() else { break };
            self.taken.store(self.taken.load(Relaxed) + 1, Relaxed);
            self.report_drops(&mut take);
            steps += self.replay(steps_before, &mut take);
            take(&event);
        }
        self.report_drops(&mut take);
        steps += self.replay(last_step, &mut take);
        // Steps count by the share of their lane that they filled.
        waiting + steps.div_ceil(steps::CAPACITY / CAPACITY)
    }

    /// Hands over the steps before `end`, and shows waiting senders the progress.
    #[inline]
    fn replay(&self, end: u64, take: &mut impl FnMut(&Event)) -> usize {
        let mut total = 0;
        while let batch @ 1.. = self.steps.replay_batch(end, take) {
            self.taken.store(self.taken.load(Relaxed) + 1, Relaxed);
            total += batch;
        }
        total
    }

    #[inline]
    fn report_drops(&self, take: &mut impl FnMut(&Event)) {
        if self.dropped.load(SeqCst) > 0 {
            take(&Event::Dropped(self.dropped.swap(0, SeqCst)));
        }
    }

    /// Senders stop short of a full queue. There, crossbeam spins for as long as the reader is preempted within a
    /// pop, and dozens of spinning threads keep it preempted. The length is costly to read, so they look now and then.
    #[inline(always)]
    fn seems_crowded(&self) -> bool {
        /// The last quarter then has room for 256 threads that have just looked.
        const SENDS_PER_LOOK: u8 = 16;
        thread_local!(static SENDS: std::cell::Cell<u8> = const { std::cell::Cell::new(0) });
        let sends = SENDS.with(|sends| sends.replace(sends.get().wrapping_add(1)));
        sends.is_multiple_of(SENDS_PER_LOOK) && self.events.len() > CAPACITY / 4 * 3
    }

    /// Runs slow work of the checker's, which senders wait for.
    pub fn while_busy<R>(&self, work: impl FnOnce() -> R) -> R {
        self.is_busy.store(true, Relaxed);
        let result = work();
        self.taken.fetch_add(1, Relaxed);
        self.is_busy.store(false, Relaxed);
        result
    }

    pub fn set_reader(&self, reader: Unparker) {
        *self.reader.lock() = Some(reader);
    }

    /// Never waits: if the lock is taken, its holder is waking the reader.
    pub fn wake_reader(&self) {
        if let Some(reader) = self.reader.try_lock().as_deref().and_then(Option::as_ref) {
            reader.unpark();
        }
    }

    /// Nobody will read again, so senders must not wait.
    pub fn close(&self) {
        self.is_closed.store(true, Relaxed);
    }

    /// Empties it for a new reader.
    pub fn reopen(&self) {
        self.drain(|_| {});
        self.stalled_at.store(u64::MAX, Relaxed);
        self.is_closed.store(false, Relaxed);
    }
}
