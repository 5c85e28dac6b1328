//! Rules, regions, checkpoints and totals, on this process's guard.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::listeners;
use super::problem::{Problem, Result};
use crate::config::Rules;
use crate::live::{self, Guard};
use crate::report::{Outcome, Totals};
use crate::sdk;

const NO_SDK: &str = "rocprofiler-sdk has not started it in this process. HIP has not been used yet, or started \
    before this library was loaded, or has no usable SDK; `rocprof-guard doctor` checks the installation";
const NO_RUNTIME: &str = "it has not seen HIP start. HIP has not been used yet, or was used before the guard started, or \
    was built without profiler support";

/// Whether it is not too late to register with the SDK, as far as the guard knows.
pub fn awaits_sdk() -> bool {
    sdk::refusal().is_none() && !live::guard_for_work().is_some_and(Guard::has_sdk)
}

/// The guard, for a call whose effect must be kept until HIP starts.
#[inline]
pub fn guard_for_setup() -> Result<&'static Guard> {
    Ok(live::start_without_sdk()?)
}

pub fn require_active() -> Result {
    active_guard().map(drop)
}

#[inline]
fn active_guard() -> Result<&'static Guard> {
    match live::guard() {
        Some(guard) if guard.is_finished() => Err(Problem::not_active("it has given its final verdict")),
        Some(guard) if guard.has_sdk() => Ok(guard),
        _ => Err(Problem::not_active(sdk::refusal().unwrap_or(NO_SDK))),
    }
}

/// The guard, if it would have seen any GPU work. An SDK that comes after HIP has started accepts it, and shows it nothing.
pub fn observing_guard() -> Result<&'static Guard> {
    let guard = active_guard()?;
    if guard.sees_runtime() { Ok(guard) } else { Err(Problem::not_active(NO_RUNTIME)) }
}

/// For a guard that gave no answer.
pub fn checker_is_gone() -> Problem {
    require_active()
        .err()
        .unwrap_or_else(|| Problem::Internal("the checker has failed; stderr says why".to_owned()))
}

pub fn load_rules(text: &str, origin: Option<&str>) -> Result {
    // A report tells contracts apart by where they were written.
    static UNNAMED: AtomicU64 = AtomicU64::new(0);
    let origin = origin.map_or_else(|| format!("rules-{}", UNNAMED.fetch_add(1, Relaxed) + 1), str::to_owned);
    let rules = Rules::parse(text, &origin)?;
    live::start_with_rules(rules).map_err(|reason| Problem::Invalid(format!("{origin}: {reason}")))?;
    require_active()
}

#[inline]
pub fn open_region(name: &str) -> Result {
    guard_for_setup()?.open_region(name);
    require_active()
}

#[inline]
pub fn close_region() -> Result {
    guard_for_setup()?.close_region();
    require_active()
}

pub fn checkpoint(wait: Duration) -> Result<Outcome> {
    let (guard, began) = (observing_guard()?, Instant::now());
    guard.check_red_zones(wait);
    let outcome = guard
        .settle(wait.saturating_sub(began.elapsed()))
        .and_then(|mark| guard.with_checker(|checker| checker.checkpoint(mark)));
    listeners::catch_up(wait.saturating_sub(began.elapsed()));
    outcome.ok_or_else(checker_is_gone)
}

pub fn totals() -> Result<Totals> {
    active_guard()?.with_checker(|checker| checker.totals()).ok_or_else(checker_is_gone)
}
