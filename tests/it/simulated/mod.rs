//! The built library on the simulator: each rule with a run that trips it, and a legal twin that must not.

mod abi;
mod contracts;
mod counters;
mod demo;
mod dispatches;
mod displaced;
mod effects;
mod handles;
mod hangs;
mod jitter;
mod memory;
mod newer_sdks;
mod property;
mod public_reports;
mod recordings;
mod red_zones;
mod regions;
mod simulator;
mod soak;

use crate::support::{Ran, Run};

const WAVES: &str = "counters = ['SQ_WAVES']";

/// Enqueued, completed and counted.
#[track_caller]
fn totals(ran: &Ran) -> [u64; 3] {
    let totals = ran.report().totals;
    assert_eq!(totals.dropped_events, 0, "{ran}");
    [totals.enqueued, totals.completed, totals.counted]
}

/// The dispatch that the first finding under `rule` names.
#[track_caller]
fn culprit(ran: &Ran, rule: &str) -> Option<u64> {
    ran.finding(rule).place.dispatch_id
}

/// Runs a script under one contract on the region "step".
#[track_caller]
fn under_step_contract(clauses: &str, script: &str) -> Ran {
    Run::script(script).rules(&format!("[[contract]]\nregion = 'step'\n{clauses}")).run()
}
