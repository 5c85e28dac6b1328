//! The function tables of HIP, HSA and ROCTx, which the SDK offers as each library starts.
//!
//! Wrapping them costs less than the SDK's callback tracing, which on SDK 1.0 also keeps memory for every call.

use std::ffi::c_void;
use std::ptr;

use super::bindings::*;
use super::library::Library;
use super::tracer::SDK;
use super::wrap::Table;
use super::{hip, hsa, markers, ring_wrap, runtimes};
use crate::live::{self, ffi};

/// The SDK accepts this only until the tool is initialised.
pub fn request(library: &Library) -> Result<(), String> {
    let tables = SDK_TABLE_HSA | SDK_TABLE_HIP_RUNTIME | SDK_TABLE_HIP_COMPILER | SDK_TABLE_MARKER_CORE;
    // SAFETY: the callback lasts as long as the process, and needs no data.
    library.check(unsafe {
        (library.at_intercept_table_registration)(Some(on_table), tables as i32, ptr::null_mut())
    })
}

unsafe extern "C" fn on_table(
    kind: sdk_table_t,
    _: u64,
    _: u64,
    tables: *mut *mut c_void,
    count: u64,
    _: *mut c_void,
) {
    ffi::shield((), || {
        let Some(sdk) = SDK.get().filter(|_| count > 0) else { return };
        // SAFETY: the SDK passes `count` tables of this kind, and each of these functions knows that kind's slots.
        let wrapped = unsafe {
            let table = Table::new(tables.read().cast());
            match kind {
                SDK_TABLE_HIP_RUNTIME => {
                    hip::wrap_runtime(&table, sdk.library).map(|()| runtimes::hip_started(sdk))
                }
                SDK_TABLE_HSA => {
                    ring_wrap::install(sdk.library);
                    hsa::wrap(tables.read().cast())
                }
                SDK_TABLE_HIP_COMPILER => hip::wrap_compiler(&table),
                SDK_TABLE_MARKER_CORE => markers::wrap(&table),
                _ => Ok(()),
            }
        };
        if let (Err(reason), Some(guard)) = (wrapped, live::guard()) {
            guard.fail(reason.to_owned());
        }
    });
}
