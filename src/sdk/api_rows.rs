//! Calls as rows of rocprofv3's API tables. Only exports need them.

use super::bindings::*;
use super::callback;
use super::library::{Library, by_operation};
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

/// The names of each API's functions, by operation. HIP's come first.
pub struct Names(Vec<(sdk_kind_t, Domain, Vec<Option<&'static str>>)>);

impl Names {
    pub fn new(library: &Library, are_needed: bool) -> Self {
        let kinds = [(SDK_KIND_HIP_RUNTIME_API, Domain::HipRuntime)].into_iter().chain(HSA_KINDS);
        let named = |(kind, domain)| (kind, domain, by_operation(library.operations(kind)));
        Self(kinds.filter(|_| are_needed).map(named).collect())
    }

    /// The HIP functions that every export has rows for, and those that it has with `trace_hip`.
    pub fn hip_operations(&self) -> (Vec<sdk_operation_t>, Vec<sdk_operation_t>) {
        let names = self.0.first().map_or(&[][..], |(.., names)| names);
        let is_main = |operation: &sdk_operation_t| {
            let role = names[*operation as usize].and_then(hip::function).map(|function| function.call.role);
            !matches!(role, None | Some(Role::Other | Role::Tracked | Role::Query | Role::Create))
        };
        (0..).zip(names).filter_map(|(operation, name)| name.and(Some(operation))).partition(is_main)
    }

    fn of(&self, record: &sdk_record_t) -> Option<(Domain, &'static str)> {
        let (_, domain, names) = self.0.iter().find(|(kind, ..)| *kind == record.kind)?;
        Some((*domain, (*names.get(record.operation as usize)?)?))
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
    } else if let (Some(guard), Some((domain, function))) = (live::guard(), sdk.names.of(record)) {
        guard.on_thread(|caller| send(caller, record, domain, function, *start));
    }
}
