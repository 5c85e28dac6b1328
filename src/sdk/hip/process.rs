//! This process, as the table of HIP functions reads it.

use std::cell::RefCell;
use std::ffi::c_char;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use super::code;
use super::kernels::{self, Kernel};
use crate::event::{Event, Geometry, HipStatus, KernelArguments, Launch};
use crate::hip::{Layout, Naming, Process};
use crate::live::{self, ffi};

thread_local! {
    /// What `hipSetupArgument` has gathered.
    static SET_UP: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// The memory behind a call's arguments.
pub struct Memory {
    has_succeeded: bool,
}

impl Memory {
    /// For a call that HIP has yet to accept: the kernel checks each address.
    pub const CHECKED: Self = Self { has_succeeded: false };

    /// # Safety
    /// It is given only to the decoder of a call that this thread has just made, and that returned `status`. After
    /// a success the decoder reads only what HIP read or wrote, so those addresses are valid.
    #[inline(always)]
    pub unsafe fn after_call(status: HipStatus) -> Self {
        Self { has_succeeded: status.is_success() }
    }

    #[inline(always)]
    fn read<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        if address == 0 {
            None
        } else if self.has_succeeded {
            // SAFETY: HIP has just used these bytes; see `after_call`.
            Some(unsafe { (address as *const [u8; N]).read() })
        } else {
            let mut bytes = [0; N];
            ffi::read_checked(address, &mut bytes).then_some(bytes)
        }
    }

    /// HIP has copied each argument by the same layout, from a list of their addresses or from one buffer.
    #[inline(always)]
    fn arguments(&self, layout: &Layout, list: u64, extra: u64) -> Option<KernelArguments> {
        let word = |address| self.read(address).map_or(0, u64::from_ne_bytes);
        let pointers = if list != 0 || layout.parameters().is_empty() {
            layout.pointers(|of, offset| word(word(list + 8 * u64::from(of.position)) + u64::from(offset)))
        } else if extra == 0 {
            let bytes = SET_UP.try_with(RefCell::take).ok().filter(|bytes| !bytes.is_empty())?;
            let word = |at: u32| bytes.get(at as usize..)?.first_chunk().copied().map(u64::from_ne_bytes);
            layout.pointers(|of, offset| word(of.offset + offset).unwrap_or(0))
        } else {
            let (buffer, size) = self.argument_buffer(extra)?;
            layout.pointers(|of, offset| match of.offset + offset {
                offset if offset + 8 <= size => word(buffer + u64::from(offset)),
                _ => 0,
            })
        };
        Some(KernelArguments::Pointers(pointers))
    }

    /// HIP takes `extra` in one form: a mark, the buffer, a mark, and the address of the buffer's size.
    fn argument_buffer(&self, extra: u64) -> Option<(u64, u32)> {
        const BUFFER_POINTER: u64 = 1;
        const BUFFER_SIZE: u64 = 2;
        if self.word(extra)? != BUFFER_POINTER || self.word(extra + 16)? != BUFFER_SIZE {
            return None;
        }
        // Some programs give the address of an `int`.
        Some((self.word(extra + 8).filter(|&buffer| buffer != 0)?, self.half_word(self.word(extra + 24)?)?))
    }
}

impl Process for Memory {
    fn word(&self, address: u64) -> Option<u64> {
        self.read(address).map(u64::from_ne_bytes)
    }

    fn half_word(&self, address: u64) -> Option<u32> {
        self.read(address).map(u32::from_ne_bytes)
    }

    fn has_succeeded(&self) -> bool {
        self.has_succeeded
    }

    fn launch(&self, kernel: u64, parameters: u64, extra: u64, geometry: Geometry) -> Launch {
        let kernel = kernels::find(kernel);
        let arguments = if self.has_succeeded {
            let layout = kernel.and_then(Kernel::layout);
            layout.and_then(|layout| self.arguments(layout, parameters, extra)).unwrap_or_default()
        } else {
            KernelArguments::Refused(geometry)
        };
        Launch { kernel: kernel.map(|kernel| kernel.id).unwrap_or_default(), arguments }
    }

    fn note(&self, naming: Naming) {
        match naming {
            _ if !self.has_succeeded => {}
            Naming::ModuleLoaded { module } => {
                code::give_to_module(module);
                look_for_frameworks();
            }
            Naming::ModuleUnloaded { module } => kernels::unload(module),
            Naming::Function { function, module, name } => {
                // A library's code is loaded when its first kernel is asked for.
                code::give_to_module(module);
                // SAFETY: HIP has just found a function by this C string; see `after_call`.
                kernels::register(function, module, unsafe { ffi::string(name as *const c_char) });
            }
            Naming::SameKernel { function, other } => kernels::register_alias(function, other),
            Naming::Argument { address, bytes, offset } => {
                let (start, end) = (offset as usize, offset.saturating_add(bytes) as usize);
                let _ = SET_UP.try_with(|all| {
                    let mut all = all.borrow_mut();
                    let length = all.len().max(end);
                    all.resize(length, 0);
                    ffi::read_checked(address, &mut all[start..end])
                });
            }
        }
    }
}

/// JAX's host threads wait for a signal from a host function, so no HIP call shows their waits. It loads its kernels
/// as modules. Reading the process's mappings is slow, so that is done ever more rarely.
fn look_for_frameworks() {
    static MODULES: AtomicU64 = AtomicU64::new(0);
    if (MODULES.fetch_add(1, SeqCst) + 1).is_power_of_two()
        && live::mapped_files().iter().any(|file| file.name().contains("xla_rocm_plugin"))
    {
        live::announce(Event::WaitsOutsideHip("JAX"));
    }
}
