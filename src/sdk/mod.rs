//! All that knows rocprofiler-sdk: its ABI, registration, and the callbacks that turn its records into events.
//!
//! A callback that runs per dispatch or per call takes no lock, allocates nothing, and reads the clock only for
//! exports.

mod agents;
mod api_rows;
pub mod bindings;
mod code_objects;
mod copies;
mod counters;
mod dispatches;
mod exit_wait;
mod faults;
mod gate;
mod handler_thread;
mod hip;
mod hsa;
mod hsa_memory;
mod installation;
mod library;
mod markers;
mod profilers;
pub(crate) mod register;
mod ring_wrap;
mod runtimes;
mod tables;
mod tracer;
mod wrap;

pub use register::{refusal, rocprofiler_configure, rocprofiler_configure_attach};

use bindings::sdk_record_t;

/// Defines a tracing callback, whose body gets the SDK, the record and the record's user data.
macro_rules! callback {
    ($name:ident, $body:path) => {
        pub unsafe extern "C" fn $name(
            record: $crate::sdk::bindings::sdk_record_t,
            user_data: *mut u64,
            _: *mut std::ffi::c_void,
        ) {
            $crate::live::ffi::shield((), || {
                let mut spare = 0;
                // SAFETY: the SDK passes null, or a slot that is this tool's alone during the call.
                let user_data = unsafe { user_data.as_mut() }.unwrap_or(&mut spare);
                if let Some(sdk) = $crate::sdk::tracer::SDK.get() {
                    $body(sdk, &record, user_data);
                }
            });
        }
    };
}
use callback;

impl sdk_record_t {
    /// # Safety
    /// `T` is the payload type of the record's kind and operation, and the callback is still running.
    #[inline]
    unsafe fn payload<T>(&self) -> Option<&T> {
        // SAFETY: the SDK keeps the payload, a `T` or null, until the callback returns, and `self` ends sooner.
        unsafe { self.payload.cast::<T>().as_ref() }
    }
}
