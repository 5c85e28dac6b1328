//! Calls on the host: into HIP, HSA and ROCTx, and between Python functions.

use enumset::{EnumSet, EnumSetType};

use super::{Name, Span, ThreadId};

/// Something a call does that a contract can forbid or budget.
#[derive(Debug, PartialOrd, Ord, Hash, EnumSetType)]
pub enum Effect {
    HostSync,
    Allocation,
    DeviceToHost,
    HostToDevice,
    CodeLoad,
}

impl Effect {
    pub const ALL: [Self; 5] =
        [Self::HostSync, Self::Allocation, Self::DeviceToHost, Self::HostToDevice, Self::CodeLoad];

    /// Its name in a rules file.
    pub fn name(self) -> &'static str {
        match self {
            Self::HostSync => "host-sync",
            Self::Allocation => "allocation",
            Self::DeviceToHost => "device-to-host",
            Self::HostToDevice => "host-to-device",
            Self::CodeLoad => "code-load",
        }
    }
}

pub type Effects = EnumSet<Effect>;

/// A row of rocprofv3's API tables.
#[derive(Clone, Debug)]
pub struct ApiCall {
    pub domain: Domain,
    /// The SDK's number and name of the function.
    pub operation: u32,
    pub function: &'static str,
    /// The user's text, for a mark.
    pub text: Option<Name>,
    pub thread: ThreadId,
    pub correlation: u64,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Domain {
    HsaCore,
    HsaAmd,
    HsaImage,
    HsaFinalize,
    HipRuntime,
    HipCompiler,
    MarkerCore,
    MarkerControl,
    MarkerName,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SourceLine {
    pub function: String,
    pub file: String,
    pub line: u32,
    /// Whether native code called the function.
    pub is_entry: bool,
}

/// A Python function, or a region that Python code opened by name.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// Contracts match `name`, `qualified_name` or `label`.
    pub name: String,
    pub qualified_name: String,
    /// How the call tree shows it, such as `[fib][main.py:13]`.
    pub label: String,
    pub is_user_region: bool,
    pub file: String,
    pub line: u32,
    /// The code object's `argcount`, `nlocals` and `stacksize`, if calls are to be annotated.
    pub annotations: Option<[u32; 3]>,
}
