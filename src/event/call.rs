//! Calls on the host: into HIP, HSA and ROCTx, and between Python functions.

use super::{Name, Span, ThreadId};

/// Something a call does that a contract can forbid or budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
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

/// A set of [`Effect`]s, as bits so that it fits an atomic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Effects(pub u8);

impl Effects {
    pub const NONE: Self = Self(0);

    pub const fn with(self, effect: Effect) -> Self {
        Self(self.0 | 1 << effect as u8)
    }

    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub const fn contains(self, effect: Effect) -> bool {
        self.0 & 1 << effect as u8 != 0
    }

    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn iter(self) -> impl Iterator<Item = Effect> {
        Effect::ALL.into_iter().filter(move |&effect| self.contains(effect))
    }
}

impl FromIterator<Effect> for Effects {
    fn from_iter<I: IntoIterator<Item = Effect>>(effects: I) -> Self {
        effects.into_iter().fold(Self::NONE, Self::with)
    }
}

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
