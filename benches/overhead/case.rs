//! One measurement, in a process of its own, because a process has one guard.

use std::ffi::{c_char, c_void};
use std::io::Write;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{fs, mem, ptr, thread};

use libloading::Library;
use rocprof_guard::sdk::bindings::*;
use serde::{Deserialize, Serialize};

const HIP_LAUNCH_KERNEL: sdk_operation_t = 214;

type Callback = unsafe extern "C" fn(sdk_record_t, *mut u64, *mut c_void);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Tool {
    Empty,
    /// Each callback appends its record to one vector, under one lock.
    Mutex,
    Guard,
}

/// Each of `threads` threads takes `turns` turns: `launches` launches, in a range if there is one.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Case {
    pub tool: Tool,
    pub threads: u64,
    pub turns: u64,
    pub launches: u64,
    pub range: Option<Range>,
    pub then_idle: Duration,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Range {
    Same,
    Numbered,
}

/// Times are in nanoseconds.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Figures {
    pub wall: f64,
    pub callers_cpu: f64,
    pub checker_cpu: f64,
    pub idle_cpu: f64,
    pub finalize: f64,
    pub peak_bytes: f64,
}

extern "C" fn empty(_: sdk_record_t, _: *mut u64, _: *mut c_void) {}

extern "C" fn locked(record: sdk_record_t, _: *mut u64, _: *mut c_void) {
    static RECORDS: Mutex<Vec<[u64; 4]>> = Mutex::new(Vec::new());
    let kept =
        [record.thread_id, record.correlation_id.internal, record.operation as u64, record.phase.into()];
    RECORDS.lock().unwrap().push(kept);
}

#[derive(Clone, Copy)]
struct Callbacks {
    launch: Callback,
    dispatch: Callback,
    marker: Callback,
}

pub fn measure(case: Case, tap: &str) -> Figures {
    // SAFETY: the types are those in tap.c and the simulator, and the library is never closed.
    let (callbacks, model, finalize) = unsafe {
        let tap = Box::leak(Box::new(Library::new(tap).unwrap()));
        // One real launch loads the guard, and gives a dispatch with a known GPU and kernel to copy.
        tap.get::<unsafe extern "C" fn(*const c_char)>("sim_launch").unwrap()(c"kernel".as_ptr());
        let find =
            *tap.get::<unsafe extern "C" fn(sdk_kind_t, i32) -> Option<Callback>>("tap_callback").unwrap();
        let callback = |kind, operation| match case.tool {
            Tool::Empty => empty as Callback,
            Tool::Mutex => locked,
            Tool::Guard => find(kind, operation).unwrap(),
        };
        let callbacks = Callbacks {
            launch: callback(SDK_KIND_HIP_RUNTIME_API, HIP_LAUNCH_KERNEL),
            dispatch: callback(SDK_KIND_KERNEL_DISPATCH, SDK_OP_DISPATCH_ENQUEUE),
            marker: callback(SDK_KIND_MARKER_CORE_API, SDK_OP_MARKER_PUSH),
        };
        let model =
            *tap.get::<unsafe extern "C" fn() -> *const sdk_dispatch_data_t>("tap_last_dispatch").unwrap()();
        (std::hint::black_box(callbacks), model, *tap.get::<extern "C" fn()>("tap_finalize").unwrap())
    };

    let process_cpu = || cpu(libc::CLOCK_PROCESS_CPUTIME_ID);
    let (began, cpu_before) = (Instant::now(), process_cpu());
    let callers: Vec<_> =
        (0..case.threads).map(|_| thread::spawn(move || drive(case, callbacks, model))).collect();
    let callers_cpu: f64 = callers.into_iter().map(|caller| caller.join().unwrap()).sum();
    let (wall, checker_cpu) = (began.elapsed().as_nanos() as f64, process_cpu() - cpu_before - callers_cpu);

    // The first part lets the checker finish, and lengthen its naps.
    thread::sleep(case.then_idle / 4);
    let cpu_before = process_cpu();
    thread::sleep(case.then_idle);
    let idle_cpu = process_cpu() - cpu_before;

    let began = Instant::now();
    if case.tool == Tool::Guard {
        finalize();
    }
    let finalize = began.elapsed().as_nanos() as f64;
    Figures { wall, callers_cpu, checker_cpu, idle_cpu, finalize, peak_bytes: peak_bytes() }
}

/// Makes the calls that the SDK would, the completions' too, and returns this thread's CPU time.
fn drive(case: Case, callbacks: Callbacks, mut dispatch: sdk_dispatch_data_t) -> f64 {
    static LAST_ID: AtomicU64 = AtomicU64::new(1);
    let mut call = sdk_hip_data_t { size: size_of::<sdk_hip_data_t>() as u64, args: [0; 11], retval: [0; 3] };
    let mut name = *b"step\0...........................";
    let mut marker =
        sdk_marker_data_t { size: size_of::<sdk_marker_data_t>() as u64, args: [0; 2], retval: 0 };
    let (mut of_call, mut of_dispatch) = (0, 0);
    let both = [SDK_PHASE_ENTER, SDK_PHASE_EXIT];
    let before = cpu(libc::CLOCK_THREAD_CPUTIME_ID);
    for turn in 0..case.turns {
        if let Some(Range::Numbered) = case.range {
            write!(&mut name[4..], " {turn}\0").unwrap();
        }
        marker.args[0] = name.as_ptr() as u64;
        let mut range = |operation| {
            for phase in both.into_iter().filter(|_| case.range.is_some()) {
                invoke(callbacks.marker, (SDK_KIND_MARKER_CORE_API, operation, phase), &mut marker, &mut 0);
            }
        };
        range(SDK_OP_MARKER_PUSH);
        for _ in 0..case.launches {
            dispatch.dispatch_info.dispatch_id = LAST_ID.fetch_add(1, Relaxed) + 1;
            let mut launch = |phase| {
                invoke(
                    callbacks.launch,
                    (SDK_KIND_HIP_RUNTIME_API, HIP_LAUNCH_KERNEL, phase),
                    &mut call,
                    &mut of_call,
                );
            };
            let mut stage = |operation, phase| {
                invoke(
                    callbacks.dispatch,
                    (SDK_KIND_KERNEL_DISPATCH, operation, phase),
                    &mut dispatch,
                    &mut of_dispatch,
                );
            };
            launch(SDK_PHASE_ENTER);
            stage(SDK_OP_DISPATCH_ENQUEUE, SDK_PHASE_ENTER);
            stage(SDK_OP_DISPATCH_ENQUEUE, SDK_PHASE_EXIT);
            launch(SDK_PHASE_EXIT);
            stage(SDK_OP_DISPATCH_COMPLETE, SDK_PHASE_NONE);
        }
        range(SDK_OP_MARKER_POP);
    }
    cpu(libc::CLOCK_THREAD_CPUTIME_ID) - before
}

#[inline(always)]
fn invoke<T>(callback: Callback, what: (sdk_kind_t, i32, sdk_phase_t), payload: &mut T, user_data: &mut u64) {
    let ((kind, operation, phase), payload) = (what, ptr::from_mut(payload).cast());
    // SAFETY: the payload is of the record's kind, and zeros are valid for the rest.
    unsafe {
        callback(
            sdk_record_t { kind, operation, phase, payload, ..mem::zeroed() },
            user_data,
            ptr::null_mut(),
        )
    }
}

fn cpu(clock: libc::clockid_t) -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes one `timespec`.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as f64 * 1e9 + time.tv_nsec as f64
}

fn peak_bytes() -> f64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    kilobytes.trim_end_matches("kB").trim().parse::<f64>().unwrap() * 1024.0
}
