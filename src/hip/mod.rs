//! The one table of HIP functions: where each is in HIP's dispatch table, its arguments by name, and what it does.
//!
//! The live guard decodes calls with it, and the file readers look names up in it. It reads the program's memory
//! only through [`Process`].

mod argument;
mod copies;
mod graphs;
mod launches;
mod layout;
mod memory;
mod metadata;
mod modules;
mod others;
mod row;
mod status;
mod streams;
#[cfg(test)]
pub(crate) mod tests;
mod transfer;

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

pub use self::layout::{Layout, Parameter};
pub use self::metadata::{Image, Layouts};
pub use self::row::Function;
use crate::event::{Geometry, Launch};

/// No function is passed more words than this.
pub const MAX_WORDS: usize = 16;

/// The slot of `__hipRegisterFunction` in the compiler's table.
pub const REGISTER_FUNCTION_SLOT: u16 = 3;
/// The slot of `__hipRegisterManagedVar` in the compiler's table.
pub const REGISTER_MANAGED_VAR_SLOT: u16 = 4;
/// The slot of `__hipRegisterVar` in the compiler's table.
pub const REGISTER_VAR_SLOT: u16 = 7;

/// The process in which a call has just returned.
pub trait Process {
    /// Memory that an argument points to, or `None` if the address is null. After a success, the table asks only for
    /// what HIP itself has read or written. After a failure the address can be wild, and the read must be checked.
    fn word(&self, address: u64) -> Option<u64>;
    fn half_word(&self, address: u64) -> Option<u32>;
    fn has_succeeded(&self) -> bool;
    /// Names the kernel and reads its arguments. `kernel` is a host function's address or a `hipFunction_t`.
    /// `parameters` and `extra` can be 0.
    fn launch(&self, kernel: u64, parameters: u64, extra: u64, geometry: Geometry) -> Launch;
    /// Told by the successful calls that give a kernel a handle or an argument.
    fn note(&self, naming: Naming);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Naming {
    /// A module or a library.
    ModuleLoaded {
        module: u64,
    },
    ModuleUnloaded {
        module: u64,
    },
    /// `name` is the address of a C string.
    Function {
        function: u64,
        module: u64,
        name: u64,
    },
    /// `function` is a new handle of the kernel that `other` stands for.
    SameKernel {
        function: u64,
        other: u64,
    },
    /// An argument for the thread's next `hipLaunchByPtr`.
    Argument {
        address: u64,
        bytes: u64,
        offset: u64,
    },
}

/// Every function of HIP 7.2's dispatch table that returns a `hipError_t` and takes no `float` by value, and the later
/// ones that matter. An older HIP has fewer slots, and a slot can be null.
pub fn functions() -> impl Iterator<Item = &'static Function> {
    let topics = [launches::ROWS, copies::ROWS, memory::ROWS, streams::ROWS, graphs::ROWS, modules::ROWS];
    topics.into_iter().flatten().copied().flatten().chain(others::FUNCTIONS)
}

pub fn function(name: &str) -> Option<&'static Function> {
    static BY_NAME: LazyLock<FxHashMap<&str, &Function>> =
        LazyLock::new(|| functions().map(|function| (function.call.name, function)).collect());
    BY_NAME.get(name).copied()
}
