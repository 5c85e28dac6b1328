//! The functions of the very SDK copy that called the guard. A process can hold two, with separate state.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::PathBuf;
use std::{fs, mem, ptr};

use libloading::os::unix::{Library as Handle, RTLD_LAZY};

use super::bindings::*;
use crate::live::{self, Identity, ffi};

/// The function type inside one of the bindings' nullable pointers.
pub trait Nullable {
    type Function;
}

impl<F> Nullable for Option<F> {
    type Function = F;
}

macro_rules! functions {
    ($($name:ident: $type:ty,)*) => {
        pub struct Library {
            handle: Handle,
            /// 10000 * major + 100 * minor + patch.
            pub version: u32,
            pub identity: Identity,
            /// The name that the loader has for it, which may be a link.
            pub loaded_from: PathBuf,
            $(pub $name: <$type as Nullable>::Function,)*
        }

        impl Library {
            fn look_up(handle: Handle, version: u32, identity: Identity, loaded_from: PathBuf) -> Result<Self, String> {
                $(
                    let symbol = concat!("rocprofiler_", stringify!($name));
                    // SAFETY: the type is that of the symbol in every SDK 1.x, and the handle is kept.
                    let found = unsafe { handle.get(symbol) };
                    let $name = *found.map_err(|_| format!("{} has no {symbol}", identity.path))?;
                )*
                Ok(Self { handle, version, identity, loaded_from, $($name,)* })
            }
        }
    };
}

functions! {
    is_finalized: sdk_is_finalized_fn,
    get_status_string: sdk_get_status_string_fn,
    create_context: sdk_create_context_fn,
    start_context: sdk_start_context_fn,
    stop_context: sdk_stop_context_fn,
    context_is_active: sdk_context_is_active_fn,
    configure_callback_tracing_service: sdk_configure_callback_tracing_service_fn,
    query_callback_tracing_kind_operation_name: sdk_query_callback_tracing_kind_operation_name_fn,
    iterate_callback_tracing_kind_operations: sdk_iterate_callback_tracing_kind_operations_fn,
    at_intercept_table_registration: sdk_at_intercept_table_registration_fn,
    query_available_agents: sdk_query_available_agents_fn,
    iterate_agent_supported_counters: sdk_iterate_agent_supported_counters_fn,
    query_counter_info: sdk_query_counter_info_fn,
    query_record_counter_id: sdk_query_record_counter_id_fn,
    create_counter_config: sdk_create_counter_config_fn,
    configure_callback_dispatch_counting_service: sdk_configure_callback_dispatch_counting_service_fn,
}

pub fn version_name(version: u32) -> String {
    format!("{}.{}.{}", version / 10_000, version / 100 % 100, version % 100)
}

/// Opens a library only if it is loaded already.
fn reopen(path: &str) -> Option<Handle> {
    // SAFETY: nothing is loaded, so no constructor runs.
    unsafe { Handle::open(Some(path), RTLD_LAZY | libc::RTLD_NOLOAD) }.ok()
}

impl Library {
    /// Binds to the library that holds `address`.
    pub fn containing(address: *const c_char, version: u32) -> Result<Self, String> {
        // SAFETY: `dladdr` does not follow the address, and fills `found` with null or a C string.
        let name = unsafe {
            let mut found: libc::Dl_info = mem::zeroed();
            libc::dladdr(address.cast(), &mut found);
            ffi::string(found.dli_fname)
        };
        let handle = reopen(&name).ok_or("the library that called the guard cannot be found")?;
        // SAFETY: the symbol is only looked for.
        let is_simulated = unsafe { handle.get::<*const c_void>(c"rocprof_guard_simulator") }.is_ok();
        let loaded_from = PathBuf::from(&name);
        let path = fs::canonicalize(&name).map_or(name, |path| path.to_string_lossy().into_owned());
        Self::look_up(
            handle,
            version,
            Identity { path, version: version_name(version), is_simulated },
            loaded_from,
        )
    }

    /// Finds a function of the HSA runtime that is loaded already.
    ///
    /// # Safety
    /// `F` is the function's type.
    pub unsafe fn hsa_function<F: Copy>(&self, name: &CStr) -> Option<F> {
        // SAFETY: the caller's promise. No handle is closed, so the function lasts.
        let find_in = |library: &Handle| unsafe { library.get::<F>(name) }.ok().map(|function| *function);
        find_in(&self.handle).or_else(|| {
            let hsa =
                live::mapped_files().into_iter().find(|file| file.name().starts_with("libhsa-runtime64"))?;
            find_in(&mem::ManuallyDrop::new(reopen(&hsa.path)?))
        })
    }

    /// An error is the SDK's own sentence.
    pub fn check(&self, status: sdk_status_t) -> Result<(), String> {
        if status == SDK_STATUS_SUCCESS {
            return Ok(());
        }
        // SAFETY: it returns null or a static string.
        let text = unsafe { ffi::string((self.get_status_string)(status)) };
        Err(format!("{text} (status {status})"))
    }

    pub fn is_finalizing(&self) -> bool {
        let mut state = 0;
        // SAFETY: it writes one int.
        unsafe { (self.is_finalized)(&mut state) };
        state != 0
    }

    /// The functions of one API, by the numbers that this SDK gives them.
    pub fn operations(&self, kind: sdk_kind_t) -> Vec<(sdk_operation_t, &'static str)> {
        unsafe extern "C" fn collect(_: sdk_kind_t, operation: sdk_operation_t, all: *mut c_void) -> c_int {
            // SAFETY: `all` is the vector below.
            unsafe { &mut *all.cast::<Vec<sdk_operation_t>>() }.push(operation);
            0
        }
        let mut all = Vec::<sdk_operation_t>::new();
        // SAFETY: the visitor runs only during the call.
        unsafe {
            (self.iterate_callback_tracing_kind_operations)(kind, Some(collect), (&raw mut all).cast())
        };
        let name_of = |operation| {
            let mut name = ptr::null();
            // SAFETY: it leaves `name` null, or sets it to a C string that lasts as long as the SDK.
            unsafe {
                (self.query_callback_tracing_kind_operation_name)(
                    kind,
                    operation,
                    &mut name,
                    ptr::null_mut(),
                );
                CStr::from_ptr(name.as_ref()?).to_str().ok()
            }
        };
        all.into_iter()
            .filter(|&operation| operation >= 0)
            .filter_map(|op| Some((op, name_of(op)?)))
            .collect()
    }
}

/// Makes a table that is indexed by operation.
pub fn by_operation<T>(entries: impl IntoIterator<Item = (sdk_operation_t, T)>) -> Vec<Option<T>> {
    let mut table = Vec::new();
    for (operation, entry) in entries {
        table.resize_with(table.len().max(operation as usize + 1), || None);
        table[operation as usize] = Some(entry);
    }
    table
}
