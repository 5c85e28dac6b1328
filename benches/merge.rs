//! Times `rocprof-guard merge` on 4,096 reports: `cargo bench --bench merge`.
//!
//! Each report is what a training rank would leave: 100 kernels with long names, 20 regions and a full timeline.

use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rocprof_guard::job::Summary;
use rocprof_guard::report::store::write_report;
use rocprof_guard::report::*;

const RANKS: u32 = 4096;
const ODD_RANK: u32 = 2718;
const RUNS: usize = 5;
const TARGET: Duration = Duration::from_secs(2);

fn main() {
    let dir = tempfile::tempdir().unwrap();
    let write = |rank| fs::metadata(write_report(dir.path(), &report(rank)).unwrap()).unwrap().len();
    let bytes: u64 = (0..RANKS).map(write).sum();

    let mut times: Vec<Duration> = (0..RUNS)
        .map(|_| {
            let start = Instant::now();
            let mut merge = Command::new(env!("CARGO_BIN_EXE_rocprof-guard"));
            assert!(merge.arg("merge").arg(dir.path()).stderr(Stdio::null()).status().unwrap().success());
            start.elapsed()
        })
        .collect();
    let summary = Summary::read(dir.path()).unwrap();
    assert_eq!(summary.processes.len(), RANKS as usize);
    assert_eq!(summary.findings[0].place.source, Some(format!("rank {ODD_RANK}")));

    times.sort();
    let median = times[RUNS / 2];
    println!(
        "merge of {RANKS} reports ({} MB): median {median:.2?} of {RUNS} runs, from {:.2?} to {:.2?}; target {TARGET:?}: {}",
        bytes / 1_000_000,
        times[0],
        times[RUNS - 1],
        if median < TARGET { "met" } else { "missed" },
    );
}

fn report(rank: u32) -> Report {
    let kernel = |number: u64| KernelTotals {
        name: format!(
            "void at::native::vectorized_elementwise_kernel<4, Functor{number}<float>, std::array<char*, 3ul> >(int, Functor{number}<float>, std::array<char*, 3ul>)"
        ),
        launches: 1000 - u64::from(rank == ODD_RANK && number == 99),
        time_ns: 1_234_567_890 + u64::from(rank),
    };
    let kernels: Vec<KernelTotals> = (0..100).map(kernel).collect();
    let launches = kernels.iter().map(|kernel| kernel.launches).sum();
    let region = |number| RegionTotals {
        name: format!("layer {number}"),
        entries: 1000,
        launches: 5000,
        other_thread_launches: 0,
    };
    let sample = |number: u32| Sample {
        ms: f64::from(number) * 131.072,
        in_flight: 37,
        completed: (number * 390).into(),
    };
    Report {
        format: FORMAT,
        verdict: Verdict::Pass,
        totals: Totals { enqueued: launches, completed: launches, ..Totals::default() },
        ending: Ending::Finalized,
        did_work: true,
        process: Process {
            host: format!("node{}", rank / 8),
            pid: 10_000 + rank,
            program: "python3".into(),
            rank: Some(rank),
            world_size: Some(RANKS),
            ..Process::default()
        },
        examined: rocprof_guard::rules::all().map(|rule| (rule.id, Some(launches))).collect(),
        kernels,
        regions: (0..20).map(region).collect(),
        timeline: (0..256).map(sample).collect(),
        ..Report::default()
    }
}
