//! The guard inside a process: its queue, checker thread, watchdog, exit and fork.
//!
//! Sending an event takes no lock and allocates nothing. A [`Guard`] judges one stretch of one process and is never
//! freed, because a callback may still hold it: a forked child, and each attach, gets a new one.

mod address_space;
mod append_list;
mod caller;
pub(crate) mod election;
mod exit;
mod exit_handlers;
pub(crate) mod ffi;
mod fork;
mod function_names;
mod guard;
pub(crate) mod image;
pub(crate) mod loader;
mod output;
mod polling;
mod process;
mod queue;
mod range_names;
mod running_test;
mod session;
mod setup;
mod sigterm;
mod slot;
mod stacks;
mod stderr;
mod steps;
mod symbols;
mod tasks;
mod user_frames;
mod worker;

use std::sync::{Mutex, OnceLock, PoisonError};

use crossbeam::atomic::AtomicCell;

pub use caller::Caller;
pub(crate) use exit::{expect_exit, refuse};
pub(crate) use fork::{guard_for_work, protect_children};
pub(crate) use function_names::{FunctionName, function_names, note_range};
pub use guard::{Guard, Listener};
pub(crate) use process::mapped_files;
pub use process::now;
pub(crate) use running_test::set_test;
pub(crate) use stacks::ReturnSlot;
pub(crate) use stderr::say;
pub use steps::Step;
pub(crate) use tasks::{GpuWord, HardwareQueue};
pub(crate) use worker::excuse;

use crate::config::{ConfigError, Rules};
use crate::event::{Coverage, Event, Source, Window};
use crate::report::Ending;
use append_list::AppendList;
use queue::Queue;
use setup::Setup;

/// What turns the program's GPU work into events: rocprofiler-sdk.
pub(crate) trait Tracer: Sync {
    /// What is really being sent.
    fn coverage(&self) -> Coverage;
    /// Whether HIP or HSA has shown itself.
    fn sees_runtime(&self) -> bool;
    fn window(&self) -> Window;
    /// Waits for the GPU and ends in [`Guard::finish`].
    fn finalize(&self);
    /// It calls HIP. Without `may_wait` it does not wait for the program's work.
    fn check_red_zones(&self, may_wait: bool);
    fn identity(&self) -> &Identity;
}

/// The SDK copy that the guard is bound to.
pub(crate) struct Identity {
    pub path: String,
    pub version: String,
    pub is_simulated: bool,
}

static CURRENT: AtomicCell<Option<&'static Guard>> = AtomicCell::new(None);
static TRACER: OnceLock<&'static dyn Tracer> = OnceLock::new();
/// Agents, kernels and counters. The SDK tells of each once, and every later guard needs them too.
static CATALOG: AppendList<Event> = AppendList::new();

const _: () = assert!(AtomicCell::<Option<&Guard>>::is_lock_free());

/// None before the guard starts, between attaches, and in a forked child that has done no GPU work.
#[inline]
pub fn guard() -> Option<&'static Guard> {
    CURRENT.load()
}

/// Starts the guard with the environment's rules, unless it is running. The SDK joins it if that comes later.
pub fn start_without_sdk() -> Result<&'static Guard, ConfigError> {
    start(&mut None)
}

/// Adds `rules` to the guard. If this starts it, they can hold any setting that the environment leaves alone.
pub fn start_with_rules(rules: Rules) -> Result<&'static Guard, String> {
    let mut rules = Some(rules);
    let guard = start(&mut rules).map_err(|error| error.to_string())?;
    rules.map_or(Ok(()), |rules| guard.add_rules(rules)).map(|()| guard)
}

/// Takes `extra` if it starts a guard.
fn start(extra: &mut Option<Rules>) -> Result<&'static Guard, ConfigError> {
    static STARTING: Mutex<()> = Mutex::new(());
    if let Some(guard) = guard_for_work() {
        return Ok(guard);
    }
    let _alone = STARTING.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(guard) = guard() {
        return Ok(guard);
    }
    let rules = Rules::load(None, &[])?;
    let setup = match extra.take() {
        Some(extra) => Setup::of_both(rules, extra),
        None => Setup::new(rules),
    };
    exit::install();
    fork::install();
    Ok(Guard::start(setup, Source::Live, Queue::new()))
}

pub(crate) fn set_tracer(tracer: &'static dyn Tracer) {
    TRACER.get_or_init(|| tracer);
}

fn tracer() -> Option<&'static dyn Tracer> {
    TRACER.get().copied()
}

/// Sends an event that later guards of this process, and of its children, must also be given.
pub(crate) fn announce(event: Event) {
    let event = CATALOG.push(event);
    if let Some(guard) = guard() {
        guard.send(event.clone());
    }
}

/// Starts a guard in a program that is already running.
pub(crate) fn attach(rules: Rules) -> &'static Guard {
    static QUEUE: OnceLock<&'static Queue> = OnceLock::new();
    detach();
    fork::install();
    let queue = *QUEUE.get_or_init(Queue::new);
    queue.reopen();
    Guard::start(Setup::new(rules), Source::Attached, queue)
}

/// Reports, and leaves the program as it was.
pub(crate) fn detach() {
    if let Some(guard) = guard().filter(|guard| guard.source() == Source::Attached) {
        guard.finish(Ending::Detached);
        CURRENT.store(None);
        guard.release();
    }
}
