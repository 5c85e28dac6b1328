//! Memory faults and hardware exceptions, which come from HSA and not from the SDK.

use std::ffi::c_void;
use std::ptr;

use super::bindings::*;
use super::code_objects::agent_of;
use super::library::{Library, Nullable};
use crate::event::Event;
use crate::live::{self, ffi};

type Register = <sdk_hsa_register_system_event_handler_fn as Nullable>::Function;

const REASONS: [(sdk_hsa_fault_reason_t, &str); 8] = [
    (SDK_HSA_FAULT_PAGE_NOT_PRESENT, "page not present"),
    (SDK_HSA_FAULT_READ_ONLY, "write to a read-only page"),
    (SDK_HSA_FAULT_NO_EXECUTE, "page not executable"),
    (SDK_HSA_FAULT_HOST_ONLY, "host-only memory"),
    (SDK_HSA_FAULT_DRAM_ECC, "DRAM ECC failure"),
    (SDK_HSA_FAULT_IMPRECISE, "the address is not exact"),
    (SDK_HSA_FAULT_SRAM_ECC, "SRAM ECC failure"),
    (SDK_HSA_FAULT_HANG, "GPU reset after a hang"),
];

/// Says whether HSA took the handler.
pub fn listen(sdk: &Library) -> bool {
    // SAFETY: the type is the function's, and the handler lasts as long as the process.
    unsafe {
        let register = sdk.hsa_function::<Register>(c"hsa_amd_register_system_event_handler");
        register.is_some_and(|register| register(Some(on_event), ptr::null_mut()) == SDK_HSA_SUCCESS)
    }
}

unsafe extern "C" fn on_event(event: *const sdk_hsa_event_t, _: *mut c_void) -> sdk_hsa_status_t {
    ffi::shield((), || {
        // SAFETY: HSA passes an event that lasts for the call.
        if let (Some(fault), Some(guard)) = (unsafe { event.as_ref() }.and_then(describe), live::guard()) {
            guard.await_launches();
            guard.observe();
            guard.send(fault);
            // HIP or HSA may abort as soon as this returns.
            guard.flush();
        }
    });
    // Success would claim the event, and turn the runtime's abort into a hang.
    SDK_HSA_ERROR
}

fn describe(event: &sdk_hsa_event_t) -> Option<Event> {
    let (address, reason) = match event.event_type {
        SDK_HSA_EVENT_MEMORY_FAULT => {
            let reasons: Vec<_> =
                REASONS.iter().filter(|(bit, _)| event.reason & bit != 0).map(|r| r.1).collect();
            let reason = if reasons.is_empty() { "no reason given".to_owned() } else { reasons.join(", ") };
            (Some(event.virtual_address), reason)
        }
        SDK_HSA_EVENT_HW_EXCEPTION => match event.virtual_address >> 32 {
            1 => (None, "hardware exception: the GPU hung".to_owned()),
            2 => (None, "hardware exception: ECC failure".to_owned()),
            _ => (None, "hardware exception".to_owned()),
        },
        SDK_HSA_EVENT_MEMORY_ERROR => {
            (Some(event.virtual_address), "memory was freed while in use".to_owned())
        }
        _ => return None,
    };
    Some(Event::Fault { agent: agent_of(event.hsa_agent), address, reason })
}
