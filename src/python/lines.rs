//! The Python frames of a thread that is inside a HIP call.
//!
//! Reading frames needs the GIL, which CuPy and PyTorch release around HIP calls. Taking it back there can
//! deadlock, since its holder may be waiting for a lock that this thread holds. So such a thread leaves a request
//! for a reader thread, which does wait for the GIL, and goes on without its frames if no answer comes soon.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::sync::{Condvar, Mutex, OnceLock};
use std::time::Duration;

use super::interpreter::{self, Borrowed, Gil, Raised, ThreadState};
use crate::event::SourceLine;

const MAX_FRAMES: usize = 8;
/// A hundred of Python's switch intervals.
const PATIENCE: Duration = Duration::from_millis(500);
/// After this many waits in vain, the program's frames are not worth another.
const MAX_TIMEOUTS: u32 = 3;

/// Frames of these say nothing of the program: they are what runs it.
static RUNNERS: OnceLock<Vec<String>> = OnceLock::new();
static IS_CLOSED: AtomicBool = AtomicBool::new(false);
/// A forked child gets a new one, since the old one's lock may be held for good.
static DESK: AtomicPtr<Desk> = AtomicPtr::new(std::ptr::null_mut());

struct Request {
    thread: usize,
    answer: Option<Vec<SourceLine>>,
}

#[derive(Default)]
struct Queue {
    requests: Vec<Request>,
    timeouts: u32,
}

struct Desk {
    process: u32,
    queue: Mutex<Queue>,
    asked: Condvar,
    answered: Condvar,
}

fn desk() -> Option<&'static Desk> {
    // SAFETY: a desk is never freed.
    unsafe { DESK.load(Acquire).as_ref() }.filter(|desk| desk.process == std::process::id())
}

/// Accepts requests in this process. A frame is left out if its file name holds one of `runners`.
pub fn open(runners: Vec<String>) {
    _ = RUNNERS.set(runners);
    let (queue, asked, answered) = Default::default();
    DESK.store(
        Box::into_raw(Box::new(Desk { process: std::process::id(), queue, asked, answered })),
        Release,
    );
}

/// The interpreter is about to shut down.
pub fn close() {
    IS_CLOSED.store(true, Relaxed);
}

/// The calling thread's innermost frames. It may hold the GIL or not, or be no Python thread at all.
pub fn of_this_thread() -> Vec<SourceLine> {
    let Some(api) = interpreter::api().filter(|_| !IS_CLOSED.load(Relaxed)) else { return Vec::new() };
    // SAFETY: neither needs the GIL.
    let (own, running) = unsafe { ((api.own_thread)(), (api.running_thread)()) };
    if own.is_null() {
        Vec::new()
    } else if own == running {
        // SAFETY: the running thread is the one that holds the GIL.
        unsafe { Gil::assume().map(|gil| read(gil, own)) }.unwrap_or_default()
    } else {
        desk().and_then(|desk| desk.ask(own.expose_provenance())).unwrap_or_default()
    }
}

impl Desk {
    fn ask(&self, thread: usize) -> Option<Vec<SourceLine>> {
        let mut queue = self.queue.lock().ok()?;
        if queue.timeouts >= MAX_TIMEOUTS {
            return None;
        }
        queue.requests.push(Request { thread, answer: None });
        self.asked.notify_one();
        let is_waiting = |queue: &mut Queue| {
            queue.requests.iter().any(|each| each.thread == thread && each.answer.is_none())
        };
        let (mut queue, _) = self.answered.wait_timeout_while(queue, PATIENCE, is_waiting).ok()?;
        let index = queue.requests.iter().position(|request| request.thread == thread)?;
        let answer = queue.requests.swap_remove(index).answer;
        queue.timeouts += u32::from(answer.is_none());
        answer
    }
}

/// For the reader thread, without the GIL. False if there can be no request.
pub fn await_request() -> bool {
    let Some(desk) = desk() else { return false };
    let is_idle = |queue: &mut Queue| queue.requests.iter().all(|request| request.answer.is_some());
    desk.queue.lock().is_ok_and(|queue| desk.asked.wait_while(queue, is_idle).is_ok())
}

/// For the reader thread.
pub fn answer_requests(gil: Gil) -> Option<()> {
    let desk = desk()?;
    for request in desk.queue.lock().ok()?.requests.iter_mut().filter(|request| request.answer.is_none()) {
        // SAFETY: that thread is in `ask`, and cannot leave while the queue is locked.
        request.answer = Some(unsafe { read(gil, std::ptr::with_exposed_provenance_mut(request.thread)) });
    }
    desk.answered.notify_all();
    Some(())
}

/// Runs no Python code, so the GIL stays with this thread throughout.
///
/// # Safety
/// `thread` is the state of a thread that lives until this returns.
unsafe fn read(gil: Gil, thread: ThreadState) -> Vec<SourceLine> {
    let (api, mut lines) = (gil.api, Vec::new());
    // SAFETY: the GIL is held, and each frame is a new reference. A collection would run finalizers.
    unsafe {
        let enable = api.collector.filter(|(disable, _)| disable() != 0).map(|(_, enable)| enable);
        let mut next = gil.own((api.thread_frame)(thread));
        while let Some(frame) = next.filter(|_| lines.len() < MAX_FRAMES) {
            match line_of(*frame) {
                Ok(line) if is_runner(&line.file) => {}
                Ok(line) => lines.push(line),
                Err(Raised) => gil.clear_error(),
            }
            next = gil.own((api.frame_caller)(frame.raw()));
        }
        if let Some(enable) = enable {
            enable();
        }
    }
    lines
}

fn is_runner(file: &str) -> bool {
    RUNNERS.get().is_some_and(|runners| runners.iter().any(|runner| file.contains(runner)))
}

fn line_of(frame: Borrowed) -> Result<SourceLine, Raised> {
    let gil = frame.gil;
    // SAFETY: the GIL is held, this is a frame, and its code is a new reference.
    let (code, line) =
        unsafe { (gil.own((gil.api.frame_code)(frame.raw())), (gil.api.frame_line)(frame.raw())) };
    let code = code.ok_or(Raised)?;
    Ok(SourceLine {
        function: code.attribute(c"co_name")?.text()?,
        file: code.attribute(c"co_filename")?.text()?,
        line: line.max(0) as u32,
    })
}
