//! The moments when HSA and HIP start, which are the first at which some things can be done.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::bindings::*;
use super::tracer::Sdk;
use super::{callback, exit_wait, faults, hsa_memory};
use crate::live;

#[derive(Default)]
pub struct Runtimes {
    is_hsa_up: AtomicBool,
    is_hip_up: AtomicBool,
    has_loaded_code: AtomicBool,
    has_fault_handler: AtomicBool,
    is_hsa_held: AtomicBool,
}

impl Runtimes {
    pub fn is_hsa_up(&self) -> bool {
        self.is_hsa_up.load(SeqCst)
    }

    #[inline]
    pub fn is_hip_up(&self) -> bool {
        self.is_hip_up.load(SeqCst)
    }

    pub fn has_fault_handler(&self) -> bool {
        self.has_fault_handler.load(SeqCst)
    }
}

callback!(on_start, started);

fn started(sdk: &Sdk, record: &sdk_record_t, _: &mut u64) {
    if record.operation == SDK_OP_RUNTIME_HSA {
        hsa_started(sdk);
    }
}

/// HIP's function table has been wrapped.
pub fn hip_started(sdk: &Sdk) {
    sdk.runtimes.is_hip_up.store(true, SeqCst);
    if let Some(guard) = live::guard() {
        guard.update_coverage();
    }
}

fn hsa_started(sdk: &Sdk) {
    if sdk.runtimes.is_hsa_up.swap(true, SeqCst) {
        return;
    }
    exit_wait::expect_exit(sdk);
    if sdk.dispatches.is_some() {
        live::protect_children(sdk.library.is_finalized as usize);
    }
    // HSA refuses a handler any earlier.
    sdk.runtimes.has_fault_handler.store(faults::listen(sdk.library), SeqCst);
    // A forked child that starts HSA has GPU work of its own.
    if let Some(guard) = live::guard_for_work() {
        // Any earlier, and it is `rocprofv3 --pmc` that gets the conflict, of which it dies.
        sdk.counters.start(guard, &sdk.gate);
        guard.update_coverage();
    }
}

/// By now HIP has registered its own exit handlers, and the guard's must run before them.
pub fn code_loaded(sdk: &Sdk) {
    if !sdk.runtimes.has_loaded_code.swap(true, SeqCst) {
        hsa_started(sdk);
        hsa_memory::announce_reach(sdk.library);
        exit_wait::expect_exit(sdk);
    }
}

/// HIP makes a cooperative queue for a cooperative launch or a copy between GPUs. Under dispatch tracing SDK 1.0 never
/// destroys it, and HSA 7.2 then crashes in its shutdown. One more reference keeps HSA from shutting down, and the
/// program's own destructors still run.
pub fn keep_hsa_up(sdk: &Sdk) {
    if sdk.dispatches.is_some() && !sdk.runtimes.is_hsa_held.swap(true, SeqCst) {
        // SAFETY: the type is the function's. HSA has just made a queue, so the call only counts a reference.
        unsafe {
            if let Some(init) = sdk.library.hsa_function::<unsafe extern "C" fn() -> u32>(c"hsa_init") {
                init();
            }
        }
    }
}
