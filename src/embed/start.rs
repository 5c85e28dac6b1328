//! Registers the guard on request, for a program in which ROCm would not find it.
//!
//! ROCm looks for `rocprofiler_configure` in the global scope. A Rust executable does not export it, and a library
//! that was opened with `RTLD_LOCAL` is not in that scope.

use std::env;
use std::path::PathBuf;

use super::problem::{Problem, Result};
use super::session;
use crate::live::loader::{Object, Origin};
use crate::sdk::bindings::{SDK_STATUS_SUCCESS, sdk_configure_fn, sdk_status_t};

type ForceConfigure = unsafe extern "C" fn(sdk_configure_fn) -> sdk_status_t;

const SDK: &str = "librocprofiler-sdk.so.1";

const TOO_LATE: &str = "rocprofiler-sdk has started without it. Start the guard before HIP's first call. If a library \
    starts HIP before `main`, link the program with -Wl,--export-dynamic-symbol=rocprofiler_configure";

const HIP_IS_UP: &str =
    "HIP is running already, so its earlier work cannot be seen. Start the guard before HIP's first call";

pub fn start() -> Result {
    // Two threads that start at once must not take each other's registration for a stranger's.
    static STARTING: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
    let _alone = STARTING.lock();
    if session::awaits_sdk() {
        // From 1.3 the SDK would accept the guard, which would then take a part of the run for the whole.
        if is_hsa_running() {
            return Err(Problem::not_active(HIP_IS_UP));
        }
        let force = find_force_configure()?;
        // SAFETY: the callback stays valid, since this code is never unloaded.
        if unsafe { force(Some(crate::sdk::register::configure)) } != SDK_STATUS_SUCCESS
            && session::awaits_sdk()
        {
            return Err(Problem::not_active(TOO_LATE));
        }
    }
    session::require_active()
}

fn is_hsa_running() -> bool {
    type GetInfo = unsafe extern "C" fn(u32, *mut u16) -> u32;
    const MAJOR_VERSION: u32 = 0;
    // SAFETY: this is the function's signature for that attribute. Before HSA starts, it only returns an error.
    unsafe {
        let found =
            Object::all_libraries().iter().find_map(|it| it.function::<GetInfo>("hsa_system_get_info"));
        found.is_some_and(|get| get(MAJOR_VERSION, &mut 0) == 0)
    }
}

/// A process must not get a second SDK, so one is loaded only when it has none, and only once its HIP is known.
fn find_force_configure() -> Result<ForceConfigure> {
    // SAFETY: this is the function's signature in every SDK.
    let find_in = |library: &Object| unsafe { library.function("rocprofiler_force_configure") };
    let loaded = Object::all_libraries();
    if let Some(found) = loaded.iter().find_map(find_in) {
        return Ok(found);
    }
    let hip = loaded.iter().find_map(|library| library.symbol("hipInit")).and_then(Origin::of);
    let hip =
        hip.ok_or_else(|| Problem::not_active("HIP is not loaded. Load it first, then start the guard"))?;
    let of_rocm_path = env::var_os("ROCM_PATH").map(|root| PathBuf::from(root).join("lib").join(SDK));
    let mut places =
        [Some(hip.path.with_file_name(SDK)), of_rocm_path, Some(SDK.into())].into_iter().flatten();
    places.find_map(|place| find_in(&Object::load_globally(&place)?)).ok_or_else(|| {
        let hip = hip.path.display();
        Problem::not_active(&format!("{SDK} is not beside {hip}, under ROCM_PATH or on the loader's path"))
    })
}
