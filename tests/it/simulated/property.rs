//! Any legal interleaving passes, and any one lost, doubled or corrupted event does not.
//!
//! `PROPERTY_RUNS=10000 cargo test --test it simulated::property` makes a soak of it. A failure prints its
//! command, seed included.

use std::{env, thread};

use fastrand::Rng;

use super::{WAVES, totals};
use crate::support::Run;

/// Each fault of one dispatch, and the rule that must catch it.
const FAULTS: [(&str, &str); 22] = [
    ("lose-enqueue", "dispatch-orphan"),
    ("lose-complete", "dispatch-unfinished"),
    ("double-enqueue", "dispatch-duplicate"),
    ("double-complete", "dispatch-duplicate"),
    ("gap", "dispatch-gap"),
    ("orphan", "dispatch-orphan"),
    ("lose-dispatch", "dispatch-gap"),
    ("corrupt-agent", "dispatch-invalid"),
    ("corrupt-kernel", "dispatch-invalid"),
    ("corrupt-queue", "dispatch-invalid"),
    ("corrupt-time", "dispatch-invalid"),
    ("corrupt-grid", "dispatch-invalid"),
    ("corrupt-id", "dispatch-unfinished"),
    ("lose-record", "counter-missing"),
    ("double-record", "counter-missing"),
    ("wrong-counter", "counter-missing"),
    ("missing-counter", "counter-missing"),
    ("zero-counters", "counter-zero"),
    ("nan-counter", "counter-invalid"),
    ("negative-counter", "counter-invalid"),
    ("wrong-waves", "counter-waves"),
    ("leak-record", "gating-leak"),
];

/// Each fault of a call or of a whole GPU, and the rule that must catch it.
const WIDER_FAULTS: [(&str, &str); 9] = [
    ("lose-launch", "launch-lost"),
    ("fail-launch", "launch-failed"),
    ("stuck-launch", "hang"),
    ("hang", "hang"),
    ("memory-fault", "gpu-fault"),
    ("short-replay", "graph-replay"),
    ("copy-fallback", "copy-unfinished"),
    ("lose-push", "region-unbalanced"),
    ("lose-pop", "region-unbalanced"),
];

/// Several at once, because the guard waits a moment at exit for an event that was lost.
fn for_each_seed(runs_in_ci: u64, check: fn(u64)) {
    const LANES: u64 = 4;
    let runs = env::var("PROPERTY_RUNS").map_or(runs_in_ci, |runs| runs.parse().unwrap());
    thread::scope(|scope| {
        for lane in 1..=LANES {
            scope.spawn(move || (lane..=runs).step_by(LANES as usize).for_each(check));
        }
    });
}

/// A random legal program, and how many dispatches it makes.
fn program(seed: u64, random: &mut Rng) -> (Run, u64) {
    let dispatches = random.u64(2..1500);
    let run = Run::scene(&format!("mixed {dispatches} {}", random.u32(1..=8)))
        .env("SIM_SEED", seed.to_string())
        .env("SIM_GPUS", random.u32(1..=4).to_string())
        .env("SIM_ARCH", random.choice(["gfx90a", "gfx942", "gfx1100"]).unwrap())
        .env("SIM_TRAIL_MS", u8::from(random.u8(..8) == 0).to_string())
        .env("ROCPROF_GUARD_TRACE_COPIES", random.bool().to_string());
    (run, dispatches)
}

#[test]
fn any_legal_interleaving_passes() {
    for_each_seed(40, |seed| {
        let mut random = Rng::with_seed(seed);
        let (run, dispatches) = program(seed, &mut random);
        let counts = random.bool();
        let ran = run.rules(if counts { WAVES } else { "" }).run().passes();
        assert_eq!(totals(&ran), [dispatches, dispatches, if counts { dispatches } else { 0 }], "{ran}");
    });
}

#[test]
fn any_single_fault_fails_under_its_rule_at_its_dispatch() {
    for_each_seed(60, |seed| {
        let (fault, rule) = FAULTS[seed as usize % FAULTS.len()];
        let mut random = Rng::with_seed(seed);
        let (run, dispatches) = program(seed, &mut random);
        // If the very last dispatch vanishes whole there is no gap: `launch-lost` has the test for that.
        let last = dispatches - u64::from(fault == "lose-dispatch");
        let victim = [1, last, random.u64(1..=last), random.u64(1..=last)][random.usize(..4)];
        let is_paused = fault == "leak-record";
        let rules = format!(
            "counters = ['SQ_WAVES', 'TCC_HIT']\nstart_paused = {is_paused}\nseverity.counter-waves = 'error'"
        );
        let ran = run.rules(&rules).fault(&format!("{fault}@{victim}")).run();
        let named = ran.findings(rule).iter().any(|finding| finding.place.dispatch_id == Some(victim));
        assert!(named, "expected {rule} at dispatch {victim}{ran}");
        ran.exits(86);
    });
}

#[test]
fn any_fault_of_a_call_or_a_gpu_is_caught_under_its_rule_alone() {
    for_each_seed(18, |seed| {
        let (fault, rule) = WIDER_FAULTS[seed as usize % WIDER_FAULTS.len()];
        let mut random = Rng::with_seed(seed);
        let (threads, turns, launches) = (random.u64(1..=4), random.u64(2..40), random.u64(1..10));
        let turn = format!("range step {{ launch add {launches} }}; copy pinned device 1048576");
        let worker = format!("spawn worker {{ stream new; repeat {turns} {{ {turn} }} }}; ");
        // A launch that is lost during a capture cannot be seen, so the graph has a program of its own.
        let script = match fault {
            "short-replay" => format!("capture {{ launch add {launches} }}; replay {turns}"),
            _ => format!("{}join", worker.repeat(threads as usize)),
        };
        let timeout = if rule == "hang" { "hang_timeout = '500ms'" } else { "" };
        let run = Run::script(&script).env("SIM_SEED", seed.to_string());
        let run = run.rules(&format!("{timeout}\nseverity.{rule} = 'error'"));
        let ran = run.fault(&format!("{fault}@{}", random.u64(1..=turns))).run();
        let mut rules = ran.rules();
        if matches!(rule, "hang" | "gpu-fault") {
            // These end the program wherever its threads are.
            rules.retain(|other| !["incomplete", "region-unbalanced"].contains(other));
        }
        assert_eq!(rules, [rule], "{ran}");
        assert_ne!(ran.status, 0, "{ran}");
    });
}
