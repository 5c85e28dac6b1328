//! The DMA copies and host functions in flight, and the hardware queues, for the watchdog to look at.
//!
//! A copy ends when the GPU lowers its completion signal. The watchdog reads that word, and so asks nothing of HIP
//! or HSA, and changes nothing in the copy.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};

use super::polling;
use crate::event::{Activity, Task};
use crate::sorted::sorted_by_key;

const BUCKETS: usize = 1024;
/// A copy allocates nothing unless more signals than this are watched.
const USUAL_COPIES: usize = 1024;
/// A thread can be interrupted by SIGTERM while it holds the lock.
const PATIENCE: Duration = Duration::from_millis(100);

/// The address of a 64-bit word that the GPU writes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct GpuWord(pub u64);

impl GpuWord {
    /// # Safety
    /// The word is mapped and aligned.
    unsafe fn read(self) -> i64 {
        // SAFETY: the word is mapped, and an aligned load is never torn, though the GPU writes it meanwhile.
        unsafe { (self.0 as *const i64).read_volatile() }
    }

    /// Signals are 64 bytes long.
    fn bucket(self) -> usize {
        (self.0 / 64) as usize % BUCKETS
    }
}

/// The counts of the packets that a hardware queue has been given, and that the GPU has taken from it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct HardwareQueue {
    pub write_index: GpuWord,
    pub read_index: GpuWord,
}

struct WatchedCopy {
    task: Task,
    /// Its signal's value before it began.
    before: i64,
}

#[derive(Default)]
struct Watched {
    last_id: u64,
    copies: FxHashMap<GpuWord, WatchedCopy>,
    host_functions: FxHashMap<u64, Task>,
    queues: FxHashSet<HardwareQueue>,
    copies_ended: u64,
    host_functions_ended: u64,
}

pub struct Tasks {
    /// Not parking_lot's, which allocates when a thread first waits for it.
    watched: Mutex<Watched>,
    /// How many watched signals fall in each bucket. A launch writes other signals, and passes by without the lock.
    buckets: Box<[AtomicU32]>,
}

impl Tasks {
    pub(super) fn new() -> Self {
        let mut watched = Watched::default();
        watched.copies.reserve(USUAL_COPIES);
        Self { watched: Mutex::new(watched), buckets: (0..BUCKETS).map(|_| AtomicU32::new(0)).collect() }
    }

    fn lock(&self) -> MutexGuard<'_, Watched> {
        self.watched.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives up after [`PATIENCE`].
    fn try_lock(&self) -> Option<MutexGuard<'_, Watched>> {
        let mut watched = None;
        polling::wait_while(PATIENCE, || {
            watched = match self.watched.try_lock() {
                Ok(watched) => Some(watched),
                Err(TryLockError::Poisoned(error)) => Some(error.into_inner()),
                Err(TryLockError::WouldBlock) => None,
            };
            watched.is_none()
        });
        watched
    }

    /// Watches a copy that is about to begin. `task` is given its id, which is also returned.
    ///
    /// # Safety
    /// `signal` stays mapped until [`Self::forget_signal`] is called for it, or [`Self::forget_all`].
    pub unsafe fn watch_copy(&self, signal: GpuWord, task: impl FnOnce(u64) -> Task) -> u64 {
        let mut watched = self.lock();
        watched.last_id += 1;
        // SAFETY: nothing can have forgotten the signal yet.
        let copy = WatchedCopy { task: task(watched.last_id), before: unsafe { signal.read() } };
        match watched.copies.insert(signal, copy) {
            Some(_) => watched.copies_ended += 1,
            None => _ = self.buckets[signal.bucket()].fetch_add(1, SeqCst),
        }
        watched.last_id
    }

    /// For a signal that is about to be used for something else, or destroyed. Its copy has ended.
    #[inline]
    pub fn forget_signal(&self, signal: GpuWord) {
        let bucket = &self.buckets[signal.bucket()];
        if bucket.load(SeqCst) > 0 {
            let mut watched = self.lock();
            if watched.copies.remove(&signal).is_some() {
                watched.copies_ended += 1;
                bucket.fetch_sub(1, SeqCst);
            }
        }
    }

    /// # Safety
    /// Both indices stay mapped until [`Self::forget_queue`] is called for the queue, or [`Self::forget_all`].
    pub unsafe fn watch_queue(&self, queue: HardwareQueue) {
        self.lock().queues.insert(queue);
    }

    pub fn forget_queue(&self, queue: HardwareQueue) {
        self.lock().queues.remove(&queue);
    }

    /// Forgets every signal and queue.
    pub fn forget_all(&self) {
        let mut watched = self.lock();
        watched.copies.clear();
        watched.queues.clear();
        self.buckets.iter().for_each(|bucket| bucket.store(0, SeqCst));
    }

    /// `task` is given its id, which is also returned.
    pub fn begin_host_function(&self, task: impl FnOnce(u64) -> Task) -> u64 {
        let mut watched = self.lock();
        watched.last_id += 1;
        let id = watched.last_id;
        watched.host_functions.insert(id, task(id));
        id
    }

    pub fn end_host_function(&self, id: u64) {
        let mut watched = self.lock();
        watched.host_functions.remove(&id);
        watched.host_functions_ended += 1;
    }

    pub(super) fn has_unread_packets(&self) -> bool {
        // SAFETY: the queue is still watched, and the lock keeps it from being forgotten meanwhile.
        let is_behind = |queue: &HardwareQueue| unsafe { queue.read_index.read() < queue.write_index.read() };
        self.try_lock().is_some_and(|watched| watched.queues.iter().any(is_behind))
    }

    pub(super) fn look(&self) -> Option<Activity> {
        let mut watched = self.try_lock()?;
        let Watched { copies, host_functions, queues, copies_ended, host_functions_ended, .. } =
            &mut *watched;
        copies.retain(|signal, copy| {
            // SAFETY: it is still watched, and the lock keeps it from being forgotten meanwhile.
            let has_ended = unsafe { signal.read() } < copy.before;
            *copies_ended += u64::from(has_ended);
            self.buckets[signal.bucket()].fetch_sub(has_ended.into(), SeqCst);
            !has_ended
        });
        // SAFETY: the same holds for each queue.
        let packets = queues.iter().map(|queue| unsafe { queue.read_index.read() } as u64);
        let tasks = copies.values().map(|copy| copy.task).chain(host_functions.values().copied());
        Some(Activity {
            tasks: sorted_by_key(tasks, |task| task.id),
            copies_ended: *copies_ended,
            host_functions_ended: *host_functions_ended,
            packets_read: packets.fold(0, u64::wrapping_add),
        })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicI64;

    use super::*;
    use crate::event::TaskKind;

    #[test]
    fn a_copy_ends_when_its_signal_falls_or_is_used_again() {
        let (tasks, signals) = (Tasks::new(), [1, 1, 1].map(AtomicI64::new));
        let word = |index: usize| GpuWord(signals[index].as_ptr() as u64);
        let (kind, (thread, stack)) = (TaskKind::Copy { bytes: 8 }, Default::default());
        for index in 0..3 {
            // SAFETY: the signals last until after the look below.
            unsafe { tasks.watch_copy(word(index), |id| Task { id, kind, call: "", thread, stack }) };
        }
        signals[0].store(0, SeqCst);
        tasks.forget_signal(word(1));
        let seen = tasks.look().unwrap();
        assert_eq!((seen.tasks.iter().map(|task| task.id).collect(), seen.copies_ended), (vec![3], 2));
    }
}
