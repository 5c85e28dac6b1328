//! `jitter`: holds streams up, so that a missing wait changes the program's results.
//!
//! A delay is a host function that sleeps, queued just before a launch, copy or fill on the same stream. It adds no
//! order that the work itself lacks. It goes straight to HIP, so the checker never hears of it.

use std::ffi::c_void;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use super::process::Memory;
use crate::event::{HipStatus, Op, Role, StreamHandle};
use crate::hip::{self, Function, MAX_WORDS};
use crate::live::{self, ffi};
use crate::sdk::wrap::{self, Invocation, Table};

/// A delay is from a half to the whole of one of these. The long ones outlast the host's own work between two calls.
const MICROS: [u64; 4] = [200, 2_000, 16_000, 32_000];
/// Of each kind of call, half of the first so many are delayed, and then ever fewer.
const EAGER_CALLS: u64 = 64;
/// In the end one call in this many is.
const RAREST: u64 = 128;
/// How long a call waits for delays to get out of its way.
const PATIENCE: Duration = Duration::from_millis(250);

struct Originals {
    launch_host_function: usize,
    is_capturing: usize,
}

static ORIGINALS: OnceLock<Originals> = OnceLock::new();
/// The launches, replays, copies and fills so far.
static CALLS: [AtomicU64; 4] = [const { AtomicU64::new(0) }; 4];
/// Open captures. During one, even asking about the null stream is an error, so no stream is delayed.
static CAPTURES: AtomicU64 = AtomicU64::new(0);
/// Threads that are queueing a host function of the guard's.
static QUEUEING: AtomicU64 = AtomicU64::new(0);
/// Delays that have not ended.
static DELAYS: AtomicU64 = AtomicU64::new(0);
/// The program's host functions that have not ended. HIP runs all on one thread, so one that blocks would hold up a
/// delay, and with it the work that it may be waiting for.
static HOST_FUNCTIONS: AtomicU64 = AtomicU64::new(0);
/// Any replay may run a host function.
static HAS_HOST_NODES: AtomicBool = AtomicBool::new(false);

/// Call it before the table is wrapped.
pub fn find_originals(table: &Table) {
    let original = |name| table.function(hip::function(name)?.slot);
    if let Some((launch_host_function, is_capturing)) =
        original("hipLaunchHostFunc").zip(original("hipStreamIsCapturing"))
    {
        ORIGINALS.get_or_init(|| Originals { launch_host_function, is_capturing });
    }
}

/// Makes the program's call through `forward`, after any delay.
#[cold]
pub fn around(function: &Function, seed: u64, invocation: &Invocation, forward: impl FnOnce() -> u64) -> u64 {
    let host_function_on = ffi::shield(None, || before(function, seed, invocation));
    let result = forward();
    ffi::shield((), || after(function.call.role, HipStatus(result as i32), host_function_on));
    result
}

/// Gives the stream on which the call may queue a host function.
fn before(function: &Function, seed: u64, invocation: &Invocation) -> Option<StreamHandle> {
    let role = function.call.role;
    let stream = || match function.decode(invocation.words(), &Memory::CHECKED) {
        (stream, Op::Several { parts, .. }) => parts.first().map_or(stream, |&(stream, _)| stream),
        (stream, _) => stream,
    };
    if role == Role::BeginCapture {
        CAPTURES.fetch_add(1, SeqCst);
        wait_for_none(&QUEUEING);
    }
    let is_host_function = function.host_function_word().is_some();
    if (is_host_function && CAPTURES.load(SeqCst) > 0) || function.call.name == "hipGraphAddHostNode" {
        HAS_HOST_NODES.store(true, SeqCst);
    }
    if is_host_function || (role == Role::GraphLaunch && HAS_HOST_NODES.load(SeqCst)) {
        HOST_FUNCTIONS.fetch_add(1, SeqCst);
        wait_for_none(&DELAYS);
        return Some(stream());
    }
    let kind =
        [Role::Launch, Role::GraphLaunch, Role::Copy, Role::Fill].iter().position(|&own| own == role)?;
    let micros = delay(seed, kind, CALLS[kind].fetch_add(1, SeqCst))?;
    DELAYS.fetch_add(1, SeqCst);
    if HOST_FUNCTIONS.load(SeqCst) > 0 || !queue(stream(), sleep, micros) {
        DELAYS.fetch_sub(1, SeqCst);
    }
    None
}

fn after(role: Role, status: HipStatus, host_function_on: Option<StreamHandle>) {
    let is_capture_over = match role {
        Role::BeginCapture => !status.is_success(),
        // It also ends if it was invalidated, or if a stream had not rejoined it.
        Role::EndCapture => matches!(status.0, 0 | 901 | 904),
        _ => false,
    };
    if is_capture_over {
        _ = CAPTURES.fetch_update(SeqCst, SeqCst, |open| open.checked_sub(1));
    }
    if host_function_on.is_some_and(|stream| !status.is_success() || !queue(stream, end_host_function, 0)) {
        HOST_FUNCTIONS.fetch_sub(1, SeqCst);
    }
}

/// The microseconds by which the call with this number is delayed, if it is.
fn delay(seed: u64, kind: usize, number: u64) -> Option<u64> {
    let mut hasher = DefaultHasher::new();
    (seed, kind, number).hash(&mut hasher);
    let (random, one_in) = (hasher.finish(), (2 * number / EAGER_CALLS).clamp(2, RAREST));
    let half = MICROS[(random >> 32) as usize % MICROS.len()] / 2;
    u64::from(random as u32).is_multiple_of(one_in).then_some(half + (random >> 40) % half)
}

/// False if the stream cannot take a host function now.
fn queue(stream: StreamHandle, function: extern "C" fn(*mut c_void), data: u64) -> bool {
    let Some(originals) = ORIGINALS.get() else { return false };
    let succeeds = |original: usize, arguments: [u64; 3]| {
        let mut words = [0; MAX_WORDS];
        words[..3].copy_from_slice(&arguments);
        // SAFETY: each use below passes the arguments that HIP's header gives that function.
        unsafe { wrap::call(original, &words) as u32 == 0 }
    };
    let mut capture_status = 0_u32;
    QUEUEING.fetch_add(1, SeqCst);
    // The question also refuses a destroyed stream, on which the program's own call is about to fail.
    let is_queued = CAPTURES.load(SeqCst) == 0
        && succeeds(originals.is_capturing, [stream.0, (&raw mut capture_status) as u64, 0])
        && capture_status == 0
        && succeeds(originals.launch_host_function, [stream.0, function as usize as u64, data]);
    QUEUEING.fetch_sub(1, SeqCst);
    is_queued
}

extern "C" fn sleep(micros: *mut c_void) {
    ffi::shield((), || hold_up(Duration::from_micros(micros as u64), || true));
    DELAYS.fetch_sub(1, SeqCst);
}

extern "C" fn end_host_function(_: *mut c_void) {
    HOST_FUNCTIONS.fetch_sub(1, SeqCst);
}

fn wait_for_none(count: &AtomicU64) {
    hold_up(PATIENCE, || count.load(SeqCst) > 0);
}

/// Sleeps in short naps, each of which the watchdog leaves out of its time.
fn hold_up(limit: Duration, goes_on: impl Fn() -> bool) {
    const NAP: Duration = Duration::from_millis(1);
    let began = Instant::now();
    while let Some(left) = limit.checked_sub(began.elapsed()).filter(|_| goes_on()) {
        let nap = Instant::now();
        thread::sleep(left.min(NAP));
        live::excuse(nap.elapsed());
    }
}

#[cfg(test)]
mod tests {
    use super::delay;

    #[test]
    fn delays_follow_the_seed_and_thin_out() {
        let delays = |seed, calls: std::ops::Range<u64>| {
            calls.map(|number| delay(seed, 0, number)).collect::<Vec<_>>()
        };
        assert_eq!(delays(1, 0..64), delays(1, 0..64));
        assert_ne!(delays(1, 0..64), delays(2, 0..64));
        assert!((20..44).contains(&delays(1, 0..64).iter().flatten().count()));
        let late: u64 = delays(1, 10_000..110_000).iter().flatten().sum();
        assert!((50..100).contains(&(late / 100_000)), "{late} us over 100,000 calls");
    }
}
