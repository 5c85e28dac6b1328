//! The guard on the real HIP, HSA and rocprofiler-sdk, watching the programs in `examples/scenes`.
//!
//! These tests run wherever `ROCM_PATH` has an SDK, and count as ignored elsewhere.
//! `docs/contributing.md` lists the variables that steer them.

/// Ends the test, saying why, unless the machine has what it needs.
macro_rules! needs {
    ($what:ident) => {
        if !super::rig::has(super::rig::Need::$what) {
            return;
        }
    };
}

mod baselines;
mod calls;
mod command;
mod counters;
mod dispatches;
mod endings;
mod red_zones;
mod regions;
pub mod rig;
