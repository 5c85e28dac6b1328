//! Calls as rows of rocprofv3's API tables. Only exports need them.

use super::bindings::*;
use super::callback;
use super::library::{Library, by_operation};
use super::tracer::Sdk;
use crate::event::{ApiCall, Domain, Event, Name, Nanos, Span};
use crate::live::{self, Caller};

pub const HSA_KINDS: [(sdk_kind_t, Domain); 4] = [
    (SDK_KIND_HSA_CORE_API, Domain::HsaCore),
    (SDK_KIND_HSA_AMD_EXT_API, Domain::HsaAmd),
    (SDK_KIND_HSA_IMAGE_EXT_API, Domain::HsaImage),
    (SDK_KIND_HSA_FINALIZE_EXT_API, Domain::HsaFinalize),
];

/// The names of HSA's functions, in the order of [`HSA_KINDS`] and then by operation.
pub struct HsaNames([Vec<Option<&'static str>>; HSA_KINDS.len()]);

impl HsaNames {
    pub fn new(library: &Library, are_needed: bool) -> Self {
        Self(
            HSA_KINDS.map(
                |(kind, _)| if are_needed { by_operation(library.operations(kind)) } else { Vec::new() },
            ),
        )
    }

    fn of(&self, record: &sdk_record_t) -> Option<(Domain, &'static str)> {
        let place = HSA_KINDS.iter().position(|(kind, _)| *kind == record.kind)?;
        Some((HSA_KINDS[place].1, (*self.0[place].get(record.operation as usize)?)?))
    }
}

/// Sends a call that ends now. A `start` of 0 means that it took no time.
#[inline(never)]
pub fn send(
    caller: &Caller<'_>,
    record: &sdk_record_t,
    domain: Domain,
    function: &'static str,
    text: Option<Name>,
    start: Nanos,
) {
    let end = live::now();
    caller.guard.send(Event::Api(ApiCall {
        domain,
        operation: record.operation as u32,
        function,
        text,
        thread: caller.thread(),
        correlation: record.correlation_id.internal,
        span: Span { start: if start == 0 { end } else { start }, end },
    }));
}

callback!(on_hsa_call, hsa_call);

fn hsa_call(sdk: &Sdk, record: &sdk_record_t, start: &mut u64) {
    if record.phase == SDK_PHASE_ENTER {
        *start = live::now();
    } else if let (Some(guard), Some((domain, function))) = (live::guard(), sdk.hsa_names.of(record)) {
        guard.on_thread(|caller| send(caller, record, domain, function, None, *start));
    }
}
