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

use super::problem::{Done, Problem};
use super::session;
use crate::live::{Guard, ffi};
use crate::report::Finding;

/// How long exit waits for callbacks.
const PATIENCE_AT_EXIT: Duration = Duration::from_secs(1);

static COURIER: AtomicCell<Option<&'static Courier>> = AtomicCell::new(None);

thread_local! {
    static IS_COURIER: Cell<bool> = const { Cell::new(false) };
}

struct Recipient {
    callback: Box<dyn Fn(&Finding) + Send>,
    is_removed: Arc<AtomicBool>,
}

enum Message {
    Add(Recipient),
    Found(Box<Finding>),
    /// Dropped when all before it is done.
    Receipt(#[expect(dead_code, reason = "its drop is the answer")] Sender<()>),
    Stop,
}

/// The thread's mailbox. A forked child has the mailbox without the thread, so it makes its own.
struct Courier {
    guard: &'static Guard,
    pid: u32,
    mailbox: Sender<Message>,
}

impl Courier {
    fn current() -> Option<&'static Self> {
        COURIER.load().filter(|courier| courier.is_in_this_process())
    }

    fn is_in_this_process(&self) -> bool {
        self.pid == process::id()
    }

    fn get_or_start(guard: &'static Guard) -> Done<&'static Self> {
        static STARTING: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
        let _alone = STARTING.lock();
        if let Some(courier) = Self::current().filter(|courier| ptr::eq(courier.guard, guard)) {
            return Ok(courier);
        }
        let (mailbox, messages) = channel::unbounded();
        let builder = thread::Builder::new().name("rocprof-listen".to_owned());
        ffi::without_signals(|| builder.spawn(|| deliver(messages))).map_err(|error| {
            Problem::Internal(format!("the thread for callbacks could not start: {error}"))
        })?;
        let courier = &*Box::leak(Box::new(Self { guard, pid: process::id(), mailbox }));
        guard.set_listener(Some(Arc::new(|finding| courier.post(Message::Found(Box::new(finding.clone()))))));
        COURIER.store(Some(courier));
        // SAFETY: this code is never unloaded, so the handler lasts.
        unsafe { libc::atexit(stop_at_exit) };
        Ok(courier)
    }

    fn post(&self, message: Message) {
        // After exit has begun nobody reads it, and nothing is due.
        let _ = self.mailbox.send(message);
    }

    /// Has the checker take in all that has happened, which posts what it finds.
    fn collect(&self) {
        self.guard.with_checker(|_| ());
    }

    /// Waits for the messages posted so far, unless this thread is the one that must act on them.
    fn wait(&self, limit: Duration) {
        if !IS_COURIER.get() {
            let (receipt, done) = channel::bounded(0);
            self.post(Message::Receipt(receipt));
            let _ = done.recv_timeout(limit);
        }
    }
}

fn deliver(messages: Receiver<Message>) {
    IS_COURIER.set(true);
    let mut recipients = Vec::<Recipient>::new();
    for message in messages {
        let is_listening = |recipient: &Recipient| !recipient.is_removed.load(SeqCst);
        recipients.retain(is_listening);
        match message {
            Message::Add(recipient) => recipients.push(recipient),
            Message::Found(finding) => {
                for recipient in recipients.iter().filter(|recipient| is_listening(recipient)) {
                    ffi::shield((), || (recipient.callback)(&finding));
                }
            }
            Message::Receipt(_) => {}
            Message::Stop => return,
        }
    }
}

/// Delivers what is due, and no more after that: what callbacks use is about to be destroyed.
extern "C" fn stop_at_exit() {
    ffi::shield((), || {
        if let Some(courier) = Courier::current() {
            courier.collect();
            courier.post(Message::Stop);
            courier.wait(PATIENCE_AT_EXIT);
        }
    });
}

/// Waits until the callbacks have heard of all that the checker has found.
pub fn catch_up(limit: Duration) {
    if let Some(courier) = Courier::current() {
        courier.wait(limit);
    }
}

pub struct Listener {
    courier: &'static Courier,
    is_removed: Arc<AtomicBool>,
}

impl Listener {
    /// `callback` hears of what is found from now on.
    pub fn add(callback: impl Fn(&Finding) + Send + 'static) -> Done<Self> {
        let courier = Courier::get_or_start(session::guard_for_setup()?)?;
        let is_removed = Arc::<AtomicBool>::default();
        courier.collect();
        courier
            .post(Message::Add(Recipient { callback: Box::new(callback), is_removed: is_removed.clone() }));
        Ok(Self { courier, is_removed })
    }

    pub fn remove(self) {
        if self.courier.is_in_this_process() {
            self.courier.collect();
            self.courier.wait(Duration::MAX);
            self.is_removed.store(true, SeqCst);
            // The callback may have been called again in between.
            self.courier.wait(Duration::MAX);
        }
    }
}
