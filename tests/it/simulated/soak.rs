//! Many threads over many GPUs, for as long as `SOAK_DISPATCHES` says. Each step has one mistake, which must be counted.

use std::env;
use std::time::Duration;

use rocprof_guard::rules::{BAD_POINTER, STREAM_RACE, USE_AFTER_FREE};

use super::totals;
use crate::support::Run;

const LAUNCHES_PER_STEP: u64 = 1000;
/// Enough to fill every simulated GPU's queue, so that a longer run has no more in flight.
const SHORT_RUN: u64 = 200_000;
/// How much the peak can vary with the number in flight.
const SLACK_KB: u64 = 32 * 1024;

fn peak_kb_of(dispatches: u64) -> u64 {
    let steps = dispatches / LAUNCHES_PER_STEP;
    let run = Run::scene(&format!("soak {steps} 64")).env("SIM_GPUS", "8");
    let ran = run.timeout(Duration::from_secs(120 + dispatches / 20_000)).run().fails(&["out-of-bounds"]);
    assert_eq!(totals(&ran), [dispatches, dispatches, 0]);
    assert_eq!(ran.finding("out-of-bounds").count, steps);
    let examined = ran.report().examined;
    for rule in [BAD_POINTER, STREAM_RACE, USE_AFTER_FREE] {
        assert!(examined[&rule.id] >= Some(dispatches), "{examined:?}");
    }
    ran.stdout.trim().trim_start_matches("peak memory: ").trim_end_matches(" kB").parse().unwrap()
}

#[test]
fn sixty_four_threads_over_eight_gpus_lose_nothing_in_flat_memory() {
    let long_run = env::var("SOAK_DISPATCHES").map_or(3 * SHORT_RUN, |count| count.parse().unwrap());
    let (short, long) = (peak_kb_of(SHORT_RUN), peak_kb_of(long_run));
    println!("peak memory: {short} kB at {SHORT_RUN} dispatches, {long} kB at {long_run}");
    assert!(long <= short + SLACK_KB, "the peak grew from {short} kB to {long} kB");
}
