//! The guard's contexts in the SDK: which there are, and when each runs.
//!
//! A service can be configured only in `initialize`, and merely configuring one can cost the program time.

use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed, Ordering::SeqCst};

use super::api_rows::{self, Names};
use super::bindings::*;
use super::counters::{Configs, Counters};
use super::gate::Gate;
use super::library::{Library, Nullable};
use super::runtimes::Runtimes;
use super::{code_objects, copies, dispatches, hip, markers, runtimes, tables};
use crate::config::Settings;
use crate::event::{Coverage, Event, Evidence, Source, Window, coverage_of};
use crate::live::{self, Guard, Identity, Tracer};

pub static SDK: OnceLock<Sdk> = OnceLock::new();

type Callback = <sdk_tracing_callback_fn as Nullable>::Function;

/// A kind of record, the operations wanted (None is all), and their callback.
type Service<'a> = (sdk_kind_t, Option<&'a [sdk_operation_t]>, Callback);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    FromStart,
    Attach,
}

/// Each has the SDK's sentence.
pub enum StartError {
    /// Another tool's context has a service that only one can have.
    Conflict(String),
    Other(String),
}

pub struct Context {
    library: &'static Library,
    /// An error says why the context could not be set up.
    id: Result<sdk_context_id_t, String>,
    is_on: AtomicBool,
}

impl Context {
    pub fn new(
        library: &'static Library,
        configure: impl FnOnce(sdk_context_id_t) -> Result<(), String>,
    ) -> Self {
        let mut id = 0;
        // SAFETY: it writes one id.
        let created = library.check(unsafe { (library.create_context)(&mut id) });
        Self { library, id: created.and_then(|()| configure(id)).map(|()| id), is_on: AtomicBool::new(false) }
    }

    fn tracing(library: &'static Library, services: &[Service<'_>]) -> Self {
        Self::new(library, |id| {
            // To the SDK, an empty list means all operations.
            let mut services =
                services.iter().filter(|(_, operations, _)| operations.is_none_or(|list| !list.is_empty()));
            services.try_for_each(|&(kind, operations, callback)| {
                let (list, count) = operations.map_or((ptr::null(), 0), |list| (list.as_ptr(), list.len()));
                let configure = library.configure_callback_tracing_service;
                // SAFETY: the SDK copies the list, and the callback is the one for this kind.
                library.check(unsafe { configure(id, kind, list, count, Some(callback), ptr::null_mut()) })
            })
        })
    }

    pub fn start(&self) -> Result<(), StartError> {
        let id = self.id.clone().map_err(StartError::Other)?;
        // SAFETY: it takes no pointer.
        let status = unsafe { (self.library.start_context)(id) };
        self.library.check(status).map_err(|reason| match status {
            SDK_STATUS_CONTEXT_CONFLICT => StartError::Conflict(reason),
            _ => StartError::Other(reason),
        })?;
        self.is_on.store(true, SeqCst);
        Ok(())
    }

    pub fn stop(&self) {
        if self.is_on.swap(false, SeqCst)
            && let Ok(id) = self.id
        {
            // SAFETY: it takes no pointer.
            unsafe { (self.library.stop_context)(id) };
        }
    }

    /// Whether the guard has started it.
    #[inline]
    pub fn is_on(&self) -> bool {
        self.is_on.load(Relaxed)
    }

    /// Whether it really runs: the SDK stops contexts by itself, at detach and at exit.
    pub fn is_running(&self) -> bool {
        let mut is_active = 0;
        // The SDK destroys its contexts once it has finalised, and the program's destructors can still launch then.
        if let Ok(id) = self.id
            && !self.library.is_finalizing()
        {
            // SAFETY: it writes one int.
            unsafe { (self.library.context_is_active)(id, &mut is_active) };
        }
        is_active != 0
    }

    /// Starts a context that the verdict depends on.
    fn require(&self) {
        if !self.is_on()
            && let Err(StartError::Conflict(reason) | StartError::Other(reason)) = self.start()
            && let Some(guard) = live::guard()
            && !self.library.is_finalizing()
        {
            guard.fail(format!("rocprofiler-sdk refused a subscription: {reason}"));
        }
    }
}

pub struct Sdk {
    pub library: &'static Library,
    pub names: Names,
    /// Why the SDK will not hand over the function tables.
    refusal: Option<String>,
    pub gate: Gate,
    pub counters: Counters,
    pub runtimes: Runtimes,
    /// Code objects and the runtimes' start. The SDK tells of each once, so only a detach stops this.
    catalog: Context,
    /// Pause and resume, and thread names.
    basics: Context,
    /// Merely configuring this makes the SDK intercept the queues.
    pub dispatches: Option<Context>,
    copies: Option<Context>,
    /// These three give exports their rows, with the SDK's correlation ids.
    main_hip: Option<Context>,
    other_hip: Option<Context>,
    hsa: Option<Context>,
    end_client: Box<dyn Fn() + Send + Sync>,
    is_finalized: AtomicBool,
}

impl Sdk {
    pub fn new(
        library: &'static Library,
        mode: Mode,
        settings: &Settings,
        configs: Result<Configs, String>,
        end_client: Box<dyn Fn() + Send + Sync>,
    ) -> Self {
        let may_export = !settings.export.is_empty() || mode == Mode::Attach;
        let names = if may_export { Names::new(library) } else { Names::default() };
        let context = |services: &[Service<'_>]| Context::tracing(library, services);
        // A later attach may come with other settings.
        let optional = |is_wanted: bool, services: &[Service<'_>]| {
            (is_wanted || mode == Mode::Attach).then(|| context(services))
        };
        let (main, other) = names.hip_operations();
        let hip_calls =
            |operations| (SDK_KIND_HIP_RUNTIME_API, Some(operations), api_rows::on_call as Callback);
        let loads = [SDK_OP_CODE_OBJECT_LOAD, SDK_OP_CODE_OBJECT_KERNEL_SYMBOL];
        let hsa_calls = api_rows::HSA_KINDS.map(|(kind, _)| (kind, None, api_rows::on_call as Callback));
        Self {
            catalog: context(&[
                (SDK_KIND_CODE_OBJECT, Some(&loads), code_objects::on_load),
                (SDK_KIND_RUNTIME_INITIALIZATION, None, runtimes::on_start),
            ]),
            basics: context(&[
                (SDK_KIND_MARKER_CONTROL_API, None, markers::on_control),
                (SDK_KIND_MARKER_NAME_API, Some(&[SDK_OP_NAME_OS_THREAD]), markers::on_thread_name),
            ]),
            dispatches: optional(
                settings.trace_dispatches,
                &[(SDK_KIND_KERNEL_DISPATCH, None, dispatches::on_dispatch)],
            ),
            copies: optional(settings.trace_copies, &[(SDK_KIND_MEMORY_COPY, None, copies::on_copy)]),
            main_hip: optional(may_export, &[hip_calls(&main[..])]),
            other_hip: optional(may_export && settings.trace_hip, &[hip_calls(&other[..])]),
            hsa: optional(settings.trace_hsa, &hsa_calls),
            refusal: tables::request(library).err(),
            counters: Counters::new(library, settings, configs),
            gate: Gate::default(),
            runtimes: Runtimes::default(),
            is_finalized: AtomicBool::new(false),
            library,
            names,
            end_client,
        }
    }

    /// At an attach the SDK replays the loaded code objects before it calls `attach`.
    pub fn start_catalog(&self) {
        self.catalog.require();
    }

    /// Starts what a new guard's settings and rules ask for.
    pub fn begin(&self, guard: &Guard) {
        let settings = guard.settings();
        let is_attached = guard.source() == Source::Attached;
        let exports = !settings.export.is_empty();
        if is_attached {
            hip::forget_modules();
            live::expect_exit();
        }
        self.gate.reset(settings);
        guard.send(Event::Gate(self.gate.window()));
        self.catalog.require();
        self.basics.require();
        if self.runtimes.is_hsa_up() {
            self.counters.start(guard, &self.gate);
        }
        let optional = [
            (&self.dispatches, settings.trace_dispatches),
            (&self.copies, settings.trace_copies || (is_attached && exports)),
            (&self.hsa, exports && (settings.trace_hsa || is_attached)),
            (&self.main_hip, exports),
            (&self.other_hip, exports && settings.trace_hip),
        ];
        let wanted =
            optional.into_iter().filter_map(|(context, is_wanted)| context.as_ref().filter(|_| is_wanted));
        wanted.for_each(Context::require);
        if let Some(reason) = &self.refusal {
            guard.fail(format!("rocprofiler-sdk refused to hand over HIP's function table: {reason}"));
        }
        guard.update_coverage();
    }

    /// Notes that the SDK has stopped every context for a detach. It lets none start before the next attach, so kernels
    /// that are loaded in between have no names.
    pub fn note_detach(&self) {
        let optional = [&self.dispatches, &self.copies, &self.main_hip, &self.other_hip, &self.hsa]
            .into_iter()
            .flatten();
        let all = [&self.catalog, &self.basics].into_iter().chain(optional);
        all.for_each(Context::stop);
        self.counters.stop();
    }

    pub fn set_finalized(&self) {
        self.is_finalized.store(true, SeqCst);
    }

    #[inline]
    pub fn traces_dispatches(&self) -> bool {
        self.dispatches.as_ref().is_some_and(Context::is_on)
    }
}

impl Tracer for Sdk {
    fn coverage(&self) -> Coverage {
        let dispatches = self.traces_dispatches();
        // A HIP that was built without profiler support never shows itself, though its kernels are seen through HSA.
        let has_calls = self.runtimes.is_hip_up();
        coverage_of([
            (Evidence::Dispatches, dispatches),
            (Evidence::DispatchIds, dispatches),
            (Evidence::Times, dispatches),
            (Evidence::LaunchCalls, has_calls),
            (Evidence::Calls, has_calls),
            (Evidence::Effects, has_calls),
            (Evidence::CodeLoads, self.catalog.is_on()),
            (Evidence::Ranges, true),
            (Evidence::Gate, self.basics.is_on()),
            (Evidence::Copies, self.copies.as_ref().is_some_and(Context::is_on)),
            (Evidence::Faults, self.runtimes.has_fault_handler()),
        ])
    }

    fn sees_runtime(&self) -> bool {
        self.runtimes.is_hip_up() || self.runtimes.is_hsa_up()
    }

    fn window(&self) -> Window {
        self.gate.window()
    }

    fn finalize(&self) {
        if !self.is_finalized.load(SeqCst) && !self.library.is_finalizing() {
            (self.end_client)();
        }
    }

    fn check_red_zones(&self, may_wait: bool) {
        if let Some(zones) = hip::red_zones::get() {
            zones.check_all(may_wait);
        }
    }

    fn identity(&self) -> &Identity {
        &self.library.identity
    }
}
