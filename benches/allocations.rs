//! The checker's memory over 10 million allocations and frees: `cargo bench --bench allocations`.
//!
//! No address or event is used twice, 256 lines allocate, and a contract has `no_leaks`, so every table is in use.

use std::fs;
use std::time::Instant;

use rocprof_guard::check::Checker;
use rocprof_guard::config::Rules;
use rocprof_guard::event::*;
use rocprof_guard::hip;
use rocprof_guard::report::Ending;

const ALLOCATIONS: u64 = 10_000_000;
const LIVE: u64 = 1000;
/// The most that the last reading may be above the first.
const TARGET: f64 = 1.05;

fn main() {
    let rules = Rules::parse("[[contract]]\nno_leaks = true", "bench").unwrap();
    let mut checker =
        Checker::new(&rules, Source::Live, Evidence::Calls | Evidence::Effects | Evidence::LaunchCalls);
    let [malloc, memset, free, create, destroy] =
        ["hipMalloc", "hipMemsetAsync", "hipFree", "hipEventCreate", "hipEventDestroy"]
            .map(|name| &hip::function(name).unwrap().call);
    let (began, mut readings) = (Instant::now(), Vec::new());
    for turn in 1..=ALLOCATIONS + LIVE {
        let mut call = |function, op| {
            let (stack, epoch) = (StackId(1 + turn as u32 % 256), turn as u32);
            checker.feed(&Event::Call(HipCall { stack, epoch, ..HipCall::new(function, ThreadId(1), op) }));
        };
        let address = turn << 16;
        if turn <= ALLOCATIONS {
            call(malloc, Op::Allocate { address, bytes: 4096, kind: MemoryKind::Device });
        }
        if turn <= ALLOCATIONS && turn % 16 == 0 {
            call(memset, Op::Fill { address, extent: Extent { width: 4096, rows: None }, is_async: true });
            call(create, Op::CreateEvent { event: address + 8, is_interprocess: false });
            call(destroy, Op::Destroy(Handle::Event(address + 8)));
        }
        if turn > LIVE {
            call(free, Op::Free { address: (turn - LIVE) << 16, bytes: 0, how: Release::Free });
        }
        if turn % (ALLOCATIONS / 10) == 0 {
            readings.push(resident_megabytes());
        }
    }
    let each = began.elapsed() / ALLOCATIONS as u32;
    assert_eq!(checker.report(Ending::Finalized).findings, []);
    let ratio = readings[readings.len() - 1] / readings[0];
    println!("resident MB after each million allocations: {readings:.1?}");
    println!(
        "last over first: {ratio:.2}x; target {TARGET}x: {}",
        if ratio <= TARGET { "met" } else { "missed" }
    );
    println!("an allocation and its free take the checker {each:.2?}");
}

fn resident_megabytes() -> f64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<f64>().unwrap() * 1024.0 / 1e6
}
