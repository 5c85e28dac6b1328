//! Calls as rows of rocprofv3's API tables. Only exports need them.

use rustc_hash::FxHashMap;

use super::bindings::*;
use super::callback;
use super::library::Library;
use super::tracer::Sdk;
use crate::event::{ApiCall, Domain, Event, Name, Nanos, Role, Span};
use crate::hip;
use crate::live::{self, Caller};

pub const HSA_KINDS: [(sdk_kind_t, Domain); 4] = [
    (SDK_KIND_HSA_CORE_API, Domain::HsaCore),
    (SDK_KIND_HSA_AMD_EXT_API, Domain::HsaAmd),
    (SDK_KIND_HSA_IMAGE_EXT_API, Domain::HsaImage),
    (SDK_KIND_HSA_FINALIZE_EXT_API, Domain::HsaFinalize),
];

/// The functions of HIP and HSA, by the numbers that this SDK gives them.
#[derive(Default)]
pub struct Names(FxHashMap<(sdk_kind_t, sdk_operation_t), (Domain, &'static str)>);

impl Names {
    pub fn new(library: &Library) -> Self {
        let kinds = [(SDK_KIND_HIP_RUNTIME_API, Domain::HipRuntime)].into_iter().chain(HSA_KINDS);
        let functions = |(kind, domain)| {
            library
                .operations(kind)
                .into_iter()
                .map(move |(operation, name)| ((kind, operation), (domain, name)))
        };
        Self(kinds.flat_map(functions).collect())
    }

    /// The HIP functions that every export has rows for, and those that it has with `trace_hip`.
    pub fn hip_operations(&self) -> (Vec<sdk_operation_t>, Vec<sdk_operation_t>) {
        let (mut main, mut other) = (Vec::new(), Vec::new());
        for (&(_, operation), (_, name)) in
            self.0.iter().filter(|(_, (domain, _))| *domain == Domain::HipRuntime)
        {
            match hip::function(name).map(|function| function.call.role) {
                None | Some(Role::Other | Role::Tracked | Role::Query | Role::Create) => {
                    other.push(operation)
                }
                Some(_) => main.push(operation),
            }
        }
        (main, other)
    }
}

/// Sends a call that ends now. A `start` of 0 means that it took no time.
pub fn send(
    caller: &Caller<'_>,
    record: &sdk_record_t,
    domain: Domain,
    function: &'static str,
    start: Nanos,
) {
    let (operation, correlation) = (record.operation as u32, record.correlation_id.internal);
    let (thread, end) = (caller.thread(), live::now());
    let span = Span { start: if start == 0 { end } else { start }, end };
    caller.guard.send(Event::Api(ApiCall {
        domain,
        operation,
        function,
        text: None,
        thread,
        correlation,
        span,
    }));
}

pub fn send_mark(caller: &Caller<'_>, text: &[u8]) {
    let now = live::now();
    caller.guard.send(Event::Api(ApiCall {
        domain: Domain::MarkerCore,
        operation: SDK_OP_MARKER_MARK as u32,
        function: "roctxMarkA",
        text: Some(Name::new(&String::from_utf8_lossy(text))),
        thread: caller.thread(),
        correlation: 0,
        span: Span { start: now, end: now },
    }));
}

callback!(on_call, call);

fn call(sdk: &Sdk, record: &sdk_record_t, start: &mut u64) {
    if record.phase == SDK_PHASE_ENTER {
        *start = live::now();
    } else if let (Some(guard), Some(&(domain, function))) =
        (live::guard(), sdk.names.0.get(&(record.kind, record.operation)))
    {
        guard.on_thread(|caller| send(caller, record, domain, function, *start));
    }
}
