//! The calls that the HIP compiler writes into a program: they name its kernels and `__managed__` variables, and begin
//! each `<<<>>>` launch.

use std::ffi::c_char;

use super::{kernels, nesting};
use crate::event::Event;
use crate::hip::{REGISTER_FUNCTION_SLOT, REGISTER_MANAGED_VAR_SLOT};
use crate::live::{self, ffi};
use crate::sdk::wrap::{Handler, Invocation, Table};

const POP_CALL_CONFIGURATION_SLOT: u16 = 0;
const UNREGISTER_FAT_BINARY_SLOT: u16 = 8;

enum Call {
    PopCallConfiguration,
    RegisterFunction,
    RegisterManagedVar,
    UnregisterFatBinary,
}

/// # Safety
/// `table` is the dispatch table of HIP's compiler support.
pub unsafe fn wrap_compiler(table: &Table) -> Result<(), &'static str> {
    // SAFETY: each handler is given the slot of its own function.
    unsafe {
        table.wrap(POP_CALL_CONFIGURATION_SLOT, &Call::PopCallConfiguration)?;
        table.wrap(REGISTER_FUNCTION_SLOT, &Call::RegisterFunction)?;
        table.wrap(REGISTER_MANAGED_VAR_SLOT, &Call::RegisterManagedVar)?;
        table.wrap(UNREGISTER_FAT_BINARY_SLOT, &Call::UnregisterFatBinary)
    }
}

impl Handler for Call {
    fn words(&self) -> usize {
        match self {
            Self::PopCallConfiguration => 4,
            Self::RegisterFunction => 10,
            Self::RegisterManagedVar => 6,
            Self::UnregisterFatBinary => 1,
        }
    }

    fn handle(&'static self, invocation: &Invocation) -> u64 {
        let &[module, host_function, _, name, ..] = invocation.words();
        ffi::shield((), || match self {
            Self::PopCallConfiguration => nesting::expect_chevron_launch(),
            // SAFETY: the name is a constant in the program, which stays loaded until its fat binary is unregistered.
            Self::RegisterFunction => unsafe {
                kernels::register_constant(host_function, module, name as *const c_char)
            },
            Self::RegisterManagedVar => {}
            Self::UnregisterFatBinary => kernels::unload(module),
        });
        let result = invocation.forward();
        if let (Self::RegisterManagedVar, &[_, pointer @ (1..), _, _, bytes, ..]) = (self, invocation.words())
        {
            // SAFETY: HIP has just stored the variable's address there.
            let address = unsafe { (pointer as *const u64).read() };
            ffi::shield((), || live::announce(Event::ManagedVariable { address, bytes }));
        }
        result
    }
}
