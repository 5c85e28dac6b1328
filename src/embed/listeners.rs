//! Calls the program's callbacks, on a thread that does nothing else.
//!
//! The checker thread will not do: a callback may be slow, wait for a lock of the program's, or take a checkpoint.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;
use std::{process, ptr, thread};

use crossbeam::atomic::AtomicCell;
use crossbeam::channel::{self, Receiver, Sender};

use super::problem::{Problem, Result};
use super::session;
use crate::live::{Guard, ffi};
use crate::report::Finding;

/// How long exit waits for callbacks.
const PATIENCE_AT_EXIT: Duration = Duration::from_secs(1);

static NOTIFIER: AtomicCell<Option<&'static Notifier>> = AtomicCell::new(None);

thread_local! {
    static IS_NOTIFIER: Cell<bool> = const { Cell::new(false) };
}

struct Subscriber {
    callback: Box<dyn Fn(&Finding) + Send>,
    is_removed: Arc<AtomicBool>,
}

enum Message {
    Add(Subscriber),
    Found(Box<Finding>),
    /// Dropped when all before it is done.
    Flush(#[expect(dead_code, reason = "its drop is the answer")] Sender<()>),
    Stop,
}

/// The thread's channel. A forked child has the channel without the thread, so it makes its own.
struct Notifier {
    guard: &'static Guard,
    pid: u32,
    sender: Sender<Message>,
}

impl Notifier {
    fn current() -> Option<&'static Self> {
        NOTIFIER.load().filter(|notifier| notifier.is_in_this_process())
    }

    fn is_in_this_process(&self) -> bool {
        self.pid == process::id()
    }

    fn get_or_start(guard: &'static Guard) -> Result<&'static Self> {
        static STARTING: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
        let _alone = STARTING.lock();
        if let Some(notifier) = Self::current().filter(|notifier| ptr::eq(notifier.guard, guard)) {
            return Ok(notifier);
        }
        let (sender, messages) = channel::unbounded();
        let builder = thread::Builder::new().name("rocprof-listen".to_owned());
        ffi::without_signals(|| builder.spawn(|| deliver(messages))).map_err(|error| {
            Problem::Internal(format!("the thread for callbacks could not start: {error}"))
        })?;
        let notifier = &*Box::leak(Box::new(Self { guard, pid: process::id(), sender }));
        guard
            .set_listener(Some(Arc::new(|finding| notifier.send(Message::Found(Box::new(finding.clone()))))));
        NOTIFIER.store(Some(notifier));
        // SAFETY: this code is never unloaded, so the handler lasts.
        unsafe { libc::atexit(stop_at_exit) };
        Ok(notifier)
    }

    fn send(&self, message: Message) {
        // After exit has begun nobody reads it, and nothing is due.
        let _ = self.sender.send(message);
    }

    /// Has the checker take in all that has happened, which sends what it finds.
    fn collect(&self) {
        self.guard.with_checker(|_| ());
    }

    /// Waits for the messages sent so far, unless this thread is the one that must act on them.
    fn wait(&self, limit: Duration) {
        if !IS_NOTIFIER.get() {
            let (flushed, done) = channel::bounded(0);
            self.send(Message::Flush(flushed));
            let _ = done.recv_timeout(limit);
        }
    }
}

fn deliver(messages: Receiver<Message>) {
    IS_NOTIFIER.set(true);
    let mut subscribers = Vec::<Subscriber>::new();
    for message in messages {
        let is_listening = |subscriber: &Subscriber| !subscriber.is_removed.load(SeqCst);
        subscribers.retain(is_listening);
        match message {
            Message::Add(subscriber) => subscribers.push(subscriber),
            Message::Found(finding) => {
                for subscriber in subscribers.iter().filter(|subscriber| is_listening(subscriber)) {
                    ffi::shield((), || (subscriber.callback)(&finding));
                }
            }
            Message::Flush(_) => {}
            Message::Stop => return,
        }
    }
}

/// Delivers what is due, and no more after that: what callbacks use is about to be destroyed.
extern "C" fn stop_at_exit() {
    ffi::shield((), || {
        if let Some(notifier) = Notifier::current() {
            notifier.collect();
            notifier.send(Message::Stop);
            notifier.wait(PATIENCE_AT_EXIT);
        }
    });
}

/// Waits until the callbacks have heard of all that the checker has found.
pub fn catch_up(limit: Duration) {
    if let Some(notifier) = Notifier::current() {
        notifier.wait(limit);
    }
}

pub struct Listener {
    notifier: &'static Notifier,
    is_removed: Arc<AtomicBool>,
}

impl Listener {
    /// `callback` hears of what is found from now on.
    pub fn add(callback: impl Fn(&Finding) + Send + 'static) -> Result<Self> {
        let notifier = Notifier::get_or_start(session::guard_for_setup()?)?;
        let is_removed = Arc::<AtomicBool>::default();
        notifier.collect();
        notifier
            .send(Message::Add(Subscriber { callback: Box::new(callback), is_removed: is_removed.clone() }));
        Ok(Self { notifier, is_removed })
    }

    pub fn remove(self) {
        if self.notifier.is_in_this_process() {
            self.notifier.collect();
            self.notifier.wait(Duration::MAX);
            self.is_removed.store(true, SeqCst);
            // The callback may have been called again in between.
            self.notifier.wait(Duration::MAX);
        }
    }
}
