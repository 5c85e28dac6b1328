//! The entry points that rocprofiler-sdk looks for, and the life of the tool between them.

use std::ffi::{c_char, c_int, c_void};
use std::sync::OnceLock;
use std::{env, ptr};

use super::bindings::*;
use super::library::{Library, version_name};
use super::tracer::{Mode, SDK, Sdk};
use super::{agents, counters, installation, profilers};
use crate::config::Rules;
use crate::event::Source;
use crate::live::{self, ffi, say};
use crate::report::{Ending, Finding};
use crate::rules;

const SUPPORTED_MAJOR: u32 = 1;

/// The SDK that was accepted, and its name for this tool.
struct Client {
    library: Library,
    handle: u32,
}

static CLIENT: OnceLock<Client> = OnceLock::new();
static REFUSAL: OnceLock<String> = OnceLock::new();

// These are `mut` only because the SDK takes them so. It copies them.
static mut TOOL: sdk_configure_result_t = sdk_configure_result_t {
    size: size_of::<sdk_configure_result_t>(),
    initialize: Some(initialize),
    finalize: Some(finalize),
    tool_data: ptr::null_mut(),
};
static mut ATTACHABLE_TOOL: sdk_configure_attach_result_t = sdk_configure_attach_result_t {
    size: size_of::<sdk_configure_attach_result_t>(),
    attach: Some(attach),
    detach: Some(detach),
    tool_data: ptr::null_mut(),
};

/// Why the guard declined the SDK that called it, or why none could be loaded, if it has accepted none.
pub fn refusal() -> Option<&'static str> {
    REFUSAL.get().filter(|_| CLIENT.get().is_none()).map(String::as_str)
}

/// rocprofiler-register sets this when a tool is injected. Nothing else tells an attach from a normal start before
/// `initialize`, and by then bad rules would have ended the program.
fn mode() -> Mode {
    let is_injected = env::var_os("ROCPROFILER_REGISTER_TOOL_ATTACHED").is_some_and(|value| value == "1");
    if is_injected && live::guard().is_none() { Mode::Attach } else { Mode::FromStart }
}

/// Called by rocprofiler-sdk when it starts. Returns null to decline.
///
/// # Safety
/// `version_text` points into the calling SDK, and `client` is null or its client id.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rocprofiler_configure(
    version: u32,
    version_text: *const c_char,
    priority: u32,
    client: *mut sdk_client_id_t,
) -> *mut sdk_configure_result_t {
    // SAFETY: the two functions make the same demands of their arguments.
    unsafe { configure(version, version_text, priority, client) }
}

/// The same under a name that no other tool's symbol can take over.
///
/// # Safety
/// As for [`rocprofiler_configure`].
pub(crate) unsafe extern "C" fn configure(
    version: u32,
    version_text: *const c_char,
    priority: u32,
    client: *mut sdk_client_id_t,
) -> *mut sdk_configure_result_t {
    ffi::shield(ptr::null_mut(), || {
        if !live::election::is_elected() {
            return ptr::null_mut();
        }
        let library = match bind(version, version_text) {
            Ok(library) => library,
            Err(reason) => {
                say(format_args!("not running: {reason}"));
                REFUSAL.get_or_init(|| reason);
                return ptr::null_mut();
            }
        };
        // SAFETY: `client` is null or the SDK's id for this tool, whose layout is ours in every SDK 1.x.
        let handle = unsafe { client.as_mut() }.map_or(0, |client| {
            client.name = c"rocprof-guard".as_ptr();
            client.handle
        });
        if CLIENT.set(Client { library, handle }).is_err() {
            return ptr::null_mut();
        }
        if mode() == Mode::FromStart {
            profilers::note_start(version, priority);
        }
        &raw mut TOOL
    })
}

fn bind(version: u32, version_text: *const c_char) -> Result<Library, String> {
    if version / 10_000 != SUPPORTED_MAJOR {
        let name = version_name(version);
        return Err(format!("this is rocprofiler-sdk {name}, and the guard needs 1.x (ROCm 7.0 or later)"));
    }
    let library = Library::containing(version_text, version)?;
    match CLIENT.get().map(|client| &client.library.identity.path) {
        Some(first) if *first != library.identity.path => {
            let reason =
                format!("a second copy of the SDK, {}, is loaded beside {first}", library.identity.path);
            let finding = Finding::new(rules::INCOMPLETE, format!("{reason}, and its GPU work is not seen"));
            if let Some(guard) = live::guard() {
                guard.with_checker(|checker| checker.add(finding));
            }
            Err(reason)
        }
        _ => Ok(library),
    }
}

/// Called by the shim when the program starts to use a GPU, and there is no SDK to load.
///
/// # Safety
/// `reason` is a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn rocprof_guard_shim_no_sdk(reason: *const c_char) {
    ffi::shield((), || {
        // SAFETY: the shim passes its own buffer.
        let reason = REFUSAL.get_or_init(|| unsafe { ffi::string(reason) });
        let finding = Finding::new(
            rules::NOT_LOADED,
            "the process used a GPU, and none of that work was seen",
        )
        .detail(reason)
        .help("install the rocprofiler-sdk of the program's ROCm; `rocprof-guard doctor` checks a machine");
        let guard = live::start_without_sdk().unwrap_or_else(|error| live::refuse(error));
        guard.with_checker(|checker| checker.add(finding));
        guard.flush();
    });
}

/// Called by rocprofiler-sdk 1.1 and later, after `rocprofiler_configure`.
#[unsafe(no_mangle)]
pub extern "C" fn rocprofiler_configure_attach(
    _version: u32,
    _version_text: *const c_char,
    _priority: u32,
    _client: *mut sdk_client_id_t,
) -> *mut sdk_configure_attach_result_t {
    if CLIENT.get().is_some() { &raw mut ATTACHABLE_TOOL } else { ptr::null_mut() }
}

extern "C" fn initialize(end_client: sdk_client_finalize_fn, _: *mut c_void) -> c_int {
    ffi::shield(-1, || {
        let Some(Client { library, handle }) = CLIENT.get() else { return -1 };
        let mode = mode();
        let settings = match mode {
            Mode::FromStart => {
                live::start_without_sdk().unwrap_or_else(|error| live::refuse(error)).settings().clone()
            }
            // If the rules are bad, `attach` says so.
            Mode::Attach => Rules::load(None, &[]).unwrap_or_default().settings,
        };
        let agents = agents::announce(library);
        installation::size_waiting_threads(library, agents.len());
        let configs = match installation::require_counter_definitions(library) {
            Ok(()) => counters::configure(library, &agents, &settings),
            Err(reason) => Ok(agents.iter().map(|gpu| (gpu.id, Err(reason.clone()))).collect()),
        };
        if let (Err(mistake), Mode::FromStart) = (&configs, mode) {
            live::refuse(mistake);
        }
        let handle = *handle;
        let end_client = Box::new(move || {
            let client = sdk_client_id_t { size: size_of::<sdk_client_id_t>(), name: ptr::null(), handle };
            if let Some(end) = end_client {
                // SAFETY: it is the SDK's function for this, and is called outside any callback.
                unsafe { end(client) };
            }
        });
        let sdk = SDK.get_or_init(|| Sdk::new(library, mode, &settings, configs, end_client));
        live::set_tracer(sdk);
        sdk.start_catalog();
        if let Some(guard) = live::guard() {
            sdk.begin(guard);
            crate::python::join(guard);
        }
        0
    })
}

extern "C" fn finalize(_: *mut c_void) {
    ffi::shield((), || {
        if let Some(sdk) = SDK.get() {
            sdk.set_finalized();
        }
        profilers::warn_of_refused();
        if let Some(guard) = live::guard() {
            guard.finish(Ending::Finalized);
        }
    });
}

extern "C" fn attach(_: sdk_client_finalize_fn, _: *mut sdk_context_id_t, _: u64, _: *mut c_void) -> c_int {
    ffi::shield(-1, || {
        let Some(sdk) = SDK.get() else { return -1 };
        if live::guard().is_some_and(|guard| guard.source() != Source::Attached) {
            say("not attaching: the guard has watched this process from its start");
            return -1;
        }
        match Rules::load(None, &[]) {
            Ok(rules) => sdk.begin(live::attach(rules)),
            Err(error) => {
                say(format_args!("not attaching: {error}"));
                return -1;
            }
        }
        0
    })
}

/// The SDK has stopped the contexts, and waited for the queues.
extern "C" fn detach(_: *mut c_void) {
    ffi::shield((), || {
        match live::guard() {
            Some(guard) if guard.source() != Source::Attached => guard.finish(Ending::Detached),
            _ => live::detach(),
        }
        if let Some(sdk) = SDK.get() {
            sdk.note_detach();
        }
    });
}
