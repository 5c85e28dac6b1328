//! The checker thread: it drains the queue, runs the watchdog and keeps the stored report fresh.
//!
//! Senders wake it only when the queue is full. Otherwise it naps for as long as the queue takes to fill in part,
//! so that launches pay for no system call.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use crossbeam::sync::Parker;
use rustc_hash::FxHashMap;

use super::queue::CAPACITY;
use super::session::Session;
use super::{Guard, exit, ffi, sigterm};
use crate::check::Action;
use crate::event::{OpenCall, Source, ThreadId};

const SHORTEST_NAP: Duration = Duration::from_micros(100);
const LONGEST_NAP: Duration = Duration::from_millis(100);
/// With no events at all. Each wake-up can cost 100 µs on a virtual machine.
const IDLE_NAP: Duration = Duration::from_millis(250);
const EVENTS_PER_TURN: usize = CAPACITY / 4;
const TICK_INTERVAL: Duration = Duration::from_millis(5);
/// A turn that is later than this means that the process was stopped, by a debugger or SIGSTOP.
const LATEST_TURN: Duration = Duration::from_millis(100);
/// After this long in one call, with no other work, a thread's stack goes in the stored report, in case the process
/// is killed.
const LONG_CALL: Duration = Duration::from_secs(5);

/// The nanoseconds for which the guard itself has held the program up since the last turn.
static EXCUSED: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static IS_CHECKER_THREAD: Cell<bool> = const { Cell::new(false) };
}

/// Signals must be blocked: the thread inherits that.
pub fn spawn(guard: &'static Guard) -> io::Result<()> {
    let parker = Parker::new();
    guard.queue.set_reader(parker.unparker().clone());
    let run = move || ffi::shield((), || Worker::new(guard).run(&parker));
    thread::Builder::new().name("rocprof-guard".to_owned()).spawn(run).map(drop)
}

/// Keeps a delay that the guard has caused out of the watchdog's time.
pub fn excuse(delay: Duration) {
    EXCUSED.fetch_add(delay.as_nanos() as u64, Relaxed);
}

pub fn is_this_thread() -> bool {
    IS_CHECKER_THREAD.get()
}

struct Worker {
    guard: &'static Guard,
    /// The time that the process was seen to run.
    seen: Duration,
    ticked_at: Duration,
    nap: Duration,
    /// The measure of GPU work, and when it last grew.
    work: (u64, Duration),
    /// When each open call was first seen, by its thread and serial.
    calls: FxHashMap<(ThreadId, u64), Duration>,
}

impl Worker {
    fn new(guard: &'static Guard) -> Self {
        Self {
            guard,
            seen: Duration::ZERO,
            ticked_at: Duration::ZERO,
            nap: TICK_INTERVAL,
            work: Default::default(),
            calls: FxHashMap::default(),
        }
    }

    fn run(mut self, parker: &Parker) {
        IS_CHECKER_THREAD.set(true);
        let (guard, mut last_turn, mut drained) = (self.guard, Instant::now(), 0);
        loop {
            if drained < 2 * EVENTS_PER_TURN {
                parker.park_timeout(self.nap);
            }
            if guard.exit_state.is_leaving() {
                sigterm::report_if_cut_short(guard);
                return exit::leave(guard);
            }
            let gap = std::mem::replace(&mut last_turn, Instant::now()).elapsed();
            let excused = Duration::from_nanos(EXCUSED.swap(0, Relaxed));
            self.seen += if gap > self.nap + LATEST_TURN { self.nap } else { gap }.saturating_sub(excused);
            let turn = guard.take_turn(|session, drained| {
                session.is_watched().then(|| {
                    self.watch(session);
                    (drained, session.refresh(guard.setup()))
                })
            });
            guard.inform_listener();
            let turn = turn.flatten();
            if turn.is_none() && guard.exit_state.is_decided() {
                return;
            }
            let refresh_in;
            (drained, refresh_in) = turn.unwrap_or((0, LONGEST_NAP));
            self.nap = self.next_nap(gap, drained).min(refresh_in);
        }
    }

    fn watch(&mut self, session: &mut Session) {
        if self.seen < self.ticked_at + TICK_INTERVAL {
            return;
        }
        self.ticked_at = self.seen;
        let calls = self.open_calls();
        if let Some(work) =
            session.with_checker(|checker| checker.work_seen()).filter(|&work| work != self.work.0)
        {
            self.work = (work, self.seen);
        }
        session
            .set_blocked(self.calls.values().any(|&since| self.seen >= since.max(self.work.1) + LONG_CALL));
        session.observe(self.guard);
        let watch = session.with_checker(|checker| checker.tick(self.seen, &calls));
        if watch == Some(Action::Stop) && self.guard.source() != Source::Attached {
            exit::stop(self.guard, session);
        }
    }

    fn open_calls(&mut self) -> Vec<OpenCall> {
        let earlier = std::mem::take(&mut self.calls);
        let follow = |call: OpenCall| {
            let since = earlier.get(&(call.thread, call.serial));
            self.calls.insert((call.thread, call.serial), since.copied().unwrap_or(self.seen));
            OpenCall { page_faults: since.and_then(|_| page_faults(call.thread)).unwrap_or(0), ..call }
        };
        self.guard.slots.open_calls().chain(exit::as_blocked_call(self.guard)).map(follow).collect()
    }

    /// Shortens at once when events speed up, and lengthens by steps.
    fn next_nap(&self, gap: Duration, drained: usize) -> Duration {
        let to_fill = gap.mul_f64(EVENTS_PER_TURN as f64 / drained.max(1) as f64);
        let for_watchdog = self.guard.settings().hang_timeout.map_or(IDLE_NAP, |timeout| timeout / 8);
        let longest = if drained == 0 { IDLE_NAP } else { LONGEST_NAP };
        to_fill.min(2 * self.nap).min(for_watchdog.max(TICK_INTERVAL)).clamp(SHORTEST_NAP, longest)
    }
}

/// Minor and major, which are the eighth and tenth fields after the thread's name.
fn page_faults(thread: ThreadId) -> Option<u64> {
    let stat = fs::read(format!("/proc/self/task/{thread}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let fields = stat.rsplit_once(") ")?.1.split(' ');
    fields.skip(7).step_by(2).take(2).map(|count| count.parse::<u64>().ok()).sum()
}
