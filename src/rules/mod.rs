//! The rules. Each judges the state, and changes none of it.
//!
//! A rule is one file, which declares it and implements [`Check`], and one line in the registry below.

mod addresses;
mod bad_pointer;
mod capture_broken;
mod check;
mod contract;
mod copy_unfinished;
mod counter_records;
mod counter_values;
mod dispatch;
mod error_left_set;
mod findings;
mod gpu_fault;
mod hang;
mod in_flight;
mod invalid_free;
mod invalid_handle;
mod job;
mod launch_failed;
mod launch_lost;
mod leak;
mod no_evidence;
mod out_of_bounds;
mod red_zones;
mod reference;
mod region_unbalanced;
mod registry;
mod stream_race;
mod use_after_free;

pub use check::{Check, Moment, Tick};
pub use findings::{Counts, Findings};
pub use in_flight::{IN_FLIGHT_LISTED, with_work_in_flight};
pub use reference::reference;
use registry::registry;

// Each line has the heading under which docs/rules.md shows the rules.
registry! {
    checks {
        "Memory": invalid_free::InvalidFrees,
        "Memory": use_after_free::UsesAfterFree,
        "Memory": out_of_bounds::OutOfBounds,
        "Memory": red_zones::RedZones,
        "Memory": bad_pointer::BadPointers,
        "Dispatches": dispatch::Dispatches,
        "Launches": launch_lost::LostLaunches,
        "Launches": launch_failed::FailedLaunches,
        "Streams": stream_race::StreamRaces,
        "Handles, errors and leaks": invalid_handle::InvalidHandles,
        "Handles, errors and leaks": error_left_set::ErrorsLeftSet,
        "Handles, errors and leaks": capture_broken::BrokenCaptures,
        "Handles, errors and leaks": leak::Leaks,
        "Counters": counter_records::CounterRecords,
        "Counters": counter_values::CounterValues,
        "Ranges and copies": region_unbalanced::UnbalancedRegions,
        "Ranges and copies": copy_unfinished::UnfinishedCopies,
        "Hangs and faults": hang::Hangs,
        "Hangs and faults": gpu_fault::Faults,
        "Contracts": contract::Contracts,
    }
    raised outside the checker {
        "Jobs": job,
        "Missing evidence": no_evidence,
    }
}
