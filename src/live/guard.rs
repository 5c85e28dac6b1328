//! The guard: what the program's threads, the checker thread and the embedding APIs share.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use crossbeam::atomic::AtomicCell;
use crossbeam::queue::SegQueue;
use parking_lot::{Mutex, ReentrantMutex};

use super::append_list::AppendList;
use super::exit::{self, ExitState};
use super::queue::Queue;
use super::session::{Session, failure};
use super::setup::Setup;
use super::slot::Slots;
use super::steps::Step;
use super::tasks::Tasks;
use super::{CATALOG, CURRENT, ffi, polling, tracer, worker};
use crate::check::{Checker, Mark};
use crate::config::{Contract, Rules, Settings};
use crate::event::{Coverage, Event, Evidence, Source, coverage_of};
use crate::report::{Ending, Finding};
use crate::rules::ScopeId;

/// The checker can be stuck in a write, to a full pipe for one. The program must outlive that.
const LOCK_PATIENCE: Duration = Duration::from_secs(60);
const LISTENER_PATIENCE: Duration = Duration::from_secs(1);

/// Plans that were replaced. Threads may still hold them, and valgrind must not call them lost.
static RETIRED: AppendList<&'static Setup> = AppendList::new();

/// Hears of each finding once, when it is first seen: on the checker thread, or on a thread that is in
/// [`Guard::with_checker`]. Calls never overlap, and it may use the guard.
pub type Listener = Arc<dyn Fn(&Finding) + Send + Sync>;

pub struct Guard {
    pub(super) queue: &'static Queue,
    pub(super) slots: Slots,
    pub(crate) tasks: Tasks,
    pub(super) exit_state: ExitState,
    setup: AtomicCell<&'static Setup>,
    source: Source,
    watches_functions: AtomicBool,
    /// Whoever holds the lock drains the queue. Mostly that is the checker thread, but a thread that needs an answer
    /// takes its turn, and so does not depend on another being scheduled.
    session: Mutex<Option<Session>>,
    failures: SegQueue<String>,
    unheard: SegQueue<Finding>,
    listener: ReentrantMutex<RefCell<Option<Listener>>>,
}

impl Guard {
    /// Makes a new guard the process's own.
    pub(super) fn start(setup: Setup, source: Source, queue: &'static Queue) -> &'static Self {
        let setup = &*Box::leak(Box::new(setup));
        let guard = &*Box::leak(Box::new(Self {
            queue,
            slots: Slots::new(),
            tasks: Tasks::new(),
            exit_state: ExitState::new(),
            setup: AtomicCell::new(setup),
            source,
            watches_functions: AtomicBool::new(false),
            session: Mutex::new(None),
            failures: SegQueue::new(),
            unheard: SegQueue::new(),
            listener: ReentrantMutex::default(),
        }));
        ffi::without_signals(|| {
            let mut locked = guard.session.lock();
            let session = locked.insert(Session::new(setup, source, guard.coverage(), queue));
            // In this order, all that is announced is either in the catalog now or sent later.
            CURRENT.store(Some(guard));
            CATALOG.snapshot().into_iter().for_each(|event| session.feed(event));
            session.feed(&super::running_test::event());
            if setup.settings.supervised {
                session.store(setup);
            }
            if let Err(error) = worker::spawn(guard) {
                guard.fail(format!("the checker thread could not start: {error}"));
            }
        });
        guard
    }

    #[inline(always)]
    pub fn send(&self, event: Event) {
        self.queue.send(event);
    }

    /// A cheaper way to send a Python call that has no time. Only one thread at a time may use it, as under the GIL.
    #[inline(always)]
    pub fn send_step(&self, step: Step) {
        self.queue.send_step(step);
    }

    /// Runs `work` on this thread, after all events sent so far. It must not use the guard, or call HIP.
    /// None means that the checker has failed or was detached.
    pub fn with_checker<R>(&self, work: impl FnOnce(&mut Checker) -> R) -> Option<R> {
        self.visit(|session| session.with_checker(work)).flatten()
    }

    /// Waits up to `limit` for the completions and counter records of all that was launched so far.
    pub fn settle(&self, limit: Duration) -> Option<Mark> {
        let mark = self.with_checker(|checker| checker.mark())?;
        let mut has_settled = None;
        polling::wait_while(limit, || {
            has_settled = self.with_checker(|checker| checker.has_settled(mark));
            has_settled == Some(false)
        });
        has_settled.map(|_| mark)
    }

    /// Shows the checker where the threads are, and the copies and host functions in flight.
    pub(crate) fn observe(&self) {
        self.visit(|session| session.observe(self));
    }

    /// Waits up to `limit` for the copies in flight. The watchdog ends the process if one of them hangs.
    pub(super) fn await_copies(&self, limit: Duration) {
        let must_wait = |session: &mut Session| {
            session.observe(self);
            !session.is_over() && session.with_checker(|checker| checker.holds_exit()) == Some(true)
        };
        polling::wait_while(limit, || self.visit(must_wait) == Some(true));
    }

    /// Checks the red zones, if there are any, once the work so far has ended or `limit` has passed.
    pub fn check_red_zones(&self, limit: Duration) {
        if let Some(tracer) = tracer().filter(|_| self.settings().red_zones) {
            let settled =
                self.settle(limit).and_then(|mark| self.with_checker(|checker| checker.has_settled(mark)));
            tracer.check_red_zones(settled == Some(true));
        }
    }

    /// Opens a region on this thread, as `roctxRangePush` does.
    pub fn open_region(&'static self, name: &str) {
        self.on_thread(|caller| caller.push_range(name.as_bytes()));
    }

    pub fn close_region(&'static self) {
        self.on_thread(|caller| caller.pop_range());
    }

    /// [`Checker::open_scope`] for this thread.
    pub fn open_scope(&'static self, name: &str, contracts: Vec<Contract>) -> Option<ScopeId> {
        let thread = self.on_thread(|caller| caller.thread());
        self.with_checker(|checker| checker.open_scope(thread, name, contracts))
    }

    /// Take the scope's outcome from the checker afterwards.
    pub fn end_scope(&self, scope: ScopeId) {
        self.with_checker(|checker| checker.end_scope(scope));
    }

    /// Adds rules for what happens from now on. Of the settings, only
    /// `hang_timeout`, `hang_signal`, `halt_on_error`, `strict`, `require_gpu_work` and `output` can still change.
    pub fn add_rules(&self, rules: Rules) -> Result<(), String> {
        let added = self.with_checker(|checker| {
            let setup = &*Box::leak(Box::new(self.setup().extended(rules)?));
            if let Some(rules) = setup.layers.last() {
                checker.add_rules(rules);
            }
            RETIRED.push(self.setup.swap(setup));
            Ok(())
        });
        added.unwrap_or_else(|| Err("the guard has stopped".to_owned()))
    }

    /// Declares that Python calls are being sent.
    pub fn watch_functions(&self) {
        self.watches_functions.store(true, SeqCst);
        self.update_coverage();
    }

    /// When it returns, the earlier listener is not running on another thread.
    pub fn set_listener(&self, listener: Option<Listener>) {
        // It is not told of what happened before.
        self.visit(|_| ());
        self.listener.lock().replace(listener);
    }

    pub fn settings(&self) -> &'static Settings {
        &self.setup().settings
    }

    pub fn source(&self) -> Source {
        self.source
    }

    /// Whether rocprofiler-sdk has loaded the guard. Until it does, no GPU work is seen.
    pub fn has_sdk(&self) -> bool {
        tracer().is_some()
    }

    /// Whether HIP or HSA has shown itself to the SDK.
    pub fn sees_runtime(&self) -> bool {
        tracer().is_some_and(|tracer| tracer.sees_runtime())
    }

    /// Whether the verdict has been given.
    pub fn is_finished(&self) -> bool {
        self.exit_state.is_decided()
    }

    pub fn coverage(&self) -> Coverage {
        let traced = tracer().map_or(Evidence::Ranges.into(), |tracer| tracer.coverage());
        traced
            | coverage_of([
                (Evidence::Process, true),
                (Evidence::Functions, self.watches_functions.load(SeqCst)),
            ])
    }

    pub(crate) fn update_coverage(&self) {
        self.with_checker(|checker| checker.set_coverage(self.coverage()));
    }

    /// Gives the launch calls in progress a moment to return, so that the checker knows their arguments.
    pub(crate) fn await_launches(&self) {
        const LIMIT: Duration = Duration::from_millis(200);
        let open: Vec<_> = self.slots.open_calls().filter(|call| call.function.role.is_launch()).collect();
        polling::wait_while(LIMIT, || {
            self.slots
                .open_calls()
                .any(|call| open.iter().any(|old| (old.thread, old.serial) == (call.thread, call.serial)))
        });
    }

    /// Checks, prints and stores now, because the process may be about to die.
    pub(crate) fn flush(&self) {
        self.visit(|session| session.store(self.setup()));
    }

    /// Gives the verdict, once.
    pub(crate) fn finish(&self, ending: Ending) {
        self.visit(|session| {
            if !session.is_over() {
                session.observe(self);
                self.queue.close();
                self.exit_state.decide(session.finish(ending, self.setup()).1);
            }
        });
        self.queue.wake_reader();
    }

    /// Records a fault of the guard's own. It takes no lock.
    pub(crate) fn fail(&self, message: String) {
        if self.failures.is_empty() {
            self.failures.push(message);
        }
    }

    /// Frees the checker of a guard that has finished.
    pub(super) fn release(&self) {
        self.session.try_lock_for(LOCK_PATIENCE).map(|mut session| session.take());
    }

    #[inline]
    pub(super) fn setup(&self) -> &'static Setup {
        self.setup.load()
    }

    /// Checks an event on the thread that caused it, so that `halt_on_error` stops there.
    #[cold]
    pub(super) fn judge_now(&self, event: &Event) {
        self.visit(|session| session.feed(event));
    }

    /// A turn for one of the program's threads.
    pub(super) fn visit<R>(&self, work: impl FnOnce(&mut Session) -> R) -> Option<R> {
        let result = ffi::without_signals(|| self.take_turn(|session, _| work(session)));
        self.inform_listener();
        result
    }

    /// Drains the queue, and runs `work` with the number of events that were in it. Signals must be blocked.
    pub(super) fn take_turn<R>(&self, work: impl FnOnce(&mut Session, usize) -> R) -> Option<R> {
        let mut locked = self.session.try_lock_for(LOCK_PATIENCE)?;
        let session = locked.as_mut()?;
        let drained = session.drain(self.queue);
        while let Some(message) = self.failures.pop() {
            session.with_checker(|checker| checker.add(failure(message)));
        }
        self.follow_up(session);
        let result = work(session, drained);
        self.follow_up(session);
        Some(result)
    }

    fn follow_up(&self, session: &mut Session) {
        if session.is_over() {
            return;
        }
        session.tell_news(self.setup()).into_iter().for_each(|finding| self.unheard.push(finding));
        if self.settings().halt_on_error
            && self.source != Source::Attached
            && session.with_checker(|checker| checker.has_error()) == Some(true)
        {
            exit::halt(self, session);
        }
    }

    pub(super) fn inform_listener(&self) {
        // If the listener is stuck on another thread, that thread goes on with the rest.
        let Some(locked) = self.listener.try_lock_for(LISTENER_PATIENCE) else { return };
        while let Some(finding) = self.unheard.pop() {
            let listener = locked.borrow().clone();
            if let Some(listener) = listener {
                ffi::shield((), || listener(&finding));
            }
        }
    }
}
