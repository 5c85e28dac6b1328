//! The functions of the very SDK copy that called the guard. A process can hold two, with separate state.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::PathBuf;
use std::ptr::NonNull;
use std::{fs, ptr};

use super::bindings::*;
use crate::live::loader::{Object, Origin};
use crate::live::{Identity, ffi};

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
            object: Object,
            /// 10000 * major + 100 * minor + patch.
            pub version: u32,
            pub identity: Identity,
            /// The name that the loader has for it, which may be a link.
            pub loaded_from: PathBuf,
            $(pub $name: <$type as Nullable>::Function,)*
        }

        impl Library {
            fn look_up(object: Object, version: u32, identity: Identity, loaded_from: PathBuf) -> Result<Self, String> {
                $(
                    let symbol = concat!("rocprofiler_", stringify!($name));
                    // SAFETY: the type is that of the symbol in every SDK 1.x.
                    let found = unsafe { object.function(symbol) };
                    let $name = found.ok_or_else(|| format!("{} has no {symbol}", identity.path))?;
                )*
                Ok(Self { object, version, identity, loaded_from, $($name,)* })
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

impl Library {
    /// Binds to the library that holds `address`.
    pub fn containing(address: *const c_char, version: u32) -> Result<Self, String> {
        let origin = NonNull::new(address.cast_mut().cast()).and_then(Origin::of);
        let found = origin.and_then(|origin| Some((Object::loaded(&origin.path)?, origin.path)));
        let (object, loaded_from) = found.ok_or("the library that called the guard cannot be found")?;
        let identity = Identity {
            path: fs::canonicalize(&loaded_from).as_ref().unwrap_or(&loaded_from).display().to_string(),
            version: version_name(version),
            is_simulated: object.symbol("rocprof_guard_simulator").is_some(),
        };
        Self::look_up(object, version, identity, loaded_from)
    }

    /// Finds a function of the HSA runtime that is loaded already.
    ///
    /// # Safety
    /// `F` is the function's type.
    pub unsafe fn hsa_function<F: Copy>(&self, name: &CStr) -> Option<F> {
        let hsa = || Object::loaded_by_prefix("libhsa-runtime64");
        // SAFETY: both look the same name up, whose type is `F`.
        unsafe { self.object.function(name).or_else(|| hsa()?.function(name)) }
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
