//! One measurement, in a process of its own, because a process has one guard.

use std::io::Write;
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde::{Deserialize, Serialize};

use crate::runtime::Runtime;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Tool {
    Empty,
    /// Each callback appends its record to one vector, under one lock.
    Mutex,
    Guard,
}

/// Each of `threads` threads takes `turns` turns, each in a range if there is one: it makes its allocations,
/// then its launches, and frees the allocations.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Case {
    pub tool: Tool,
    pub threads: u64,
    pub turns: u64,
    pub launches: u64,
    pub allocations: u64,
    pub order: Order,
    pub range: Option<Range>,
    pub then_idle: Duration,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Range {
    Same,
    Numbered,
}

/// Of the addresses that are allocated. They are freed in rising order, unless shuffled.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Order {
    Rising,
    Falling,
    Shuffled,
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

pub fn measure(case: Case, tap: &str) -> Figures {
    let runtime = Runtime::load(case.tool, tap);
    let process_cpu = || cpu(libc::CLOCK_PROCESS_CPUTIME_ID);
    let (began, cpu_before) = (Instant::now(), process_cpu());
    let callers: Vec<_> = (0..case.threads).map(|_| thread::spawn(move || drive(case, runtime))).collect();
    let callers_cpu: f64 = callers.into_iter().map(|caller| caller.join().unwrap()).sum();
    let (wall, checker_cpu) = (began.elapsed().as_nanos() as f64, process_cpu() - cpu_before - callers_cpu);

    // The first part lets the checker finish, and lengthen its naps.
    thread::sleep(case.then_idle / 4);
    let cpu_before = process_cpu();
    thread::sleep(case.then_idle);
    let idle_cpu = process_cpu() - cpu_before;

    let began = Instant::now();
    if case.tool == Tool::Guard {
        (runtime.finalize)();
    }
    let finalize = began.elapsed().as_nanos() as f64;
    Figures { wall, callers_cpu, checker_cpu, idle_cpu, finalize, peak_bytes: peak_bytes() }
}

/// Returns this thread's CPU time.
fn drive(case: Case, runtime: Runtime) -> f64 {
    const BYTES: u64 = 4096;
    let mut made: Vec<_> = (0..case.allocations).map(|index| 0x2000_0000_0000 + index * BYTES).collect();
    let mut freed = made.clone();
    match case.order {
        Order::Rising => {}
        Order::Falling => made.reverse(),
        Order::Shuffled => {
            let mut random = fastrand::Rng::with_seed(1);
            random.shuffle(&mut made);
            random.shuffle(&mut freed);
        }
    }
    let mut name = *b"step\0...........................";
    let before = cpu(libc::CLOCK_THREAD_CPUTIME_ID);
    for turn in 0..case.turns {
        if let Some(Range::Numbered) = case.range {
            write!(&mut name[4..], " {turn}\0").unwrap();
        }
        if case.range.is_some() {
            (runtime.push)(name.as_ptr());
        }
        for &address in &made {
            runtime.allocate(address, BYTES);
        }
        for _ in 0..case.launches {
            runtime.launch();
        }
        for &address in &freed {
            (runtime.free)(address);
        }
        if case.range.is_some() {
            (runtime.pop)();
        }
    }
    cpu(libc::CLOCK_THREAD_CPUTIME_ID) - before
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
