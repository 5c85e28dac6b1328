//! Memory that a library gives the GPU through HSA, below HIP. Kernels may use it, and it can take a freed address.

use super::hip;
use super::hsa::Api;
use super::library::Library;
use super::wrap::{Handler, Invocation};
use crate::event::Event;
use crate::live::{self, ffi};

/// Where a call has a value: each is the place of an argument.
#[derive(Clone, Copy)]
pub enum Value {
    In(usize),
    /// The call writes it through this argument.
    Out(usize),
}

pub enum Hook {
    Map {
        address: Value,
        bytes: Value,
    },
    /// The address is the first argument.
    Unmap,
}

use Hook::{Map, Unmap};
use Value::{In, Out};

pub static HOOKS: [(Api, u16, Hook); 12] = [
    (Api::Core, 34, Map { address: Out(2), bytes: In(1) }), // hsa_memory_allocate
    (Api::Core, 35, Unmap),                                 // hsa_memory_free
    (Api::Amd, 14, Map { address: Out(3), bytes: In(1) }),  // hsa_amd_memory_pool_allocate
    (Api::Amd, 15, Unmap),                                  // hsa_amd_memory_pool_free
    (Api::Amd, 23, Map { address: Out(4), bytes: In(1) }),  // hsa_amd_memory_lock
    (Api::Amd, 26, Map { address: Out(5), bytes: Out(4) }), // hsa_amd_interop_map_buffer
    (Api::Amd, 27, Unmap),                                  // hsa_amd_interop_unmap_buffer
    (Api::Amd, 32, Map { address: Out(4), bytes: In(1) }),  // hsa_amd_ipc_memory_attach
    (Api::Amd, 33, Unmap),                                  // hsa_amd_ipc_memory_detach
    (Api::Amd, 43, Map { address: Out(6), bytes: In(1) }),  // hsa_amd_memory_lock_to_pool
    (Api::Amd, 60, Map { address: In(0), bytes: In(1) }),   // hsa_amd_vmem_map
    (Api::Amd, 61, Unmap),                                  // hsa_amd_vmem_unmap
];

impl Handler for Hook {
    fn words(&self) -> usize {
        8
    }

    fn handle(&'static self, invocation: &Invocation) -> u64 {
        let Some(guard) = live::guard().filter(|_| hip::call_id().is_none()) else {
            return invocation.forward();
        };
        let words = invocation.words();
        let Map { address, bytes } = *self else {
            // Before the call, after which another thread can be given the address.
            ffi::shield((), || guard.send(Event::UnmappedBelowHip { address: words[0] }));
            return invocation.forward();
        };
        let status = invocation.forward();
        if status as u32 == 0 {
            let read = |value| match value {
                In(place) => words[place],
                // SAFETY: the call succeeded, so HSA has just written a word there, unless the pointer is null.
                Out(place) => unsafe { (words[place] as *const u64).as_ref() }.copied().unwrap_or(0),
            };
            let (address, bytes, epoch) = (read(address), read(bytes), hip::next_epoch());
            ffi::shield((), || guard.send(Event::MappedBelowHip { address, bytes, epoch }));
        }
        status
    }
}

/// Tells the checker if kernels can use any host memory, as with XNACK. HSA must be up.
pub(super) fn announce_reach(library: &Library) {
    const SVM_ACCESSIBLE_BY_DEFAULT: u32 = 0x202;
    type SystemInfo = unsafe extern "C" fn(u32, *mut u64) -> u32;
    let mut answer = 0;
    // SAFETY: the type is the function's, and this attribute is a `bool`, which fits the word.
    unsafe {
        if let Some(ask) = library.hsa_function::<SystemInfo>(c"hsa_system_get_info") {
            ask(SVM_ACCESSIBLE_BY_DEFAULT, &raw mut answer);
        }
    }
    if answer != 0 || std::env::var_os("HSA_XNACK").is_some_and(|value| value == "1") {
        live::announce(Event::HostMemoryReachable);
    }
}
