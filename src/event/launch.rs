//! A kernel launch, and the addresses among its arguments.

use smallvec::SmallVec;

use super::KernelId;

#[derive(Clone, Debug, Default)]
pub struct Launch {
    /// 0 if the kernel's name is not known.
    pub kernel: KernelId,
    pub arguments: KernelArguments,
}

#[derive(Debug, Default)]
pub enum KernelArguments {
    /// The kernel's layout is not known.
    #[default]
    Unread,
    Pointers(SmallVec<[Pointer; 3]>),
    /// HIP refused the launch, so its arguments were not read.
    Refused(Geometry),
}

// Each launch is cloned, and `SmallVec::clone` copies item by item.
impl Clone for KernelArguments {
    #[inline]
    fn clone(&self) -> Self {
        match *self {
            Self::Unread => Self::Unread,
            Self::Pointers(ref pointers) => Self::Pointers(SmallVec::from_slice(pointers)),
            Self::Refused(geometry) => Self::Refused(geometry),
        }
    }
}

/// A launch's sizes, as the call gave them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Geometry {
    /// In blocks.
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
}

/// A word of a kernel's arguments that is, or may be, an address. It is packed, so that a launch fits an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pointer(u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PointerKind {
    /// A parameter that is declared as a pointer.
    Parameter,
    /// A word of a struct that holds nothing but addresses.
    Member,
    /// Any other word that looks like an address, in an argument of at most 256 bytes.
    Hint,
    /// The same in a larger struct, where words are often stale.
    WeakHint,
}

/// What the kernel's metadata says that it does through a pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    Unknown,
    Read,
    Write,
}

impl Pointer {
    const ADDRESS_BITS: u32 = 52;
    const MAX_ADDRESS: u64 = (1 << Self::ADDRESS_BITS) - 1;

    /// `parameter` counts from 0. No address is as high as 2^52, and one that claims to be is cut down to that.
    pub fn new(address: u64, parameter: usize, kind: PointerKind, access: Access) -> Self {
        let tags = (parameter.min(0xff) as u64) << 4 | (kind as u64) << 2 | access as u64;
        Self(address.min(Self::MAX_ADDRESS) | tags << Self::ADDRESS_BITS)
    }

    pub fn address(self) -> u64 {
        self.0 & Self::MAX_ADDRESS
    }

    pub fn parameter(self) -> usize {
        (self.0 >> (Self::ADDRESS_BITS + 4)) as usize
    }

    pub fn kind(self) -> PointerKind {
        use PointerKind::*;
        [Parameter, Member, Hint, WeakHint][(self.0 >> (Self::ADDRESS_BITS + 2) & 3) as usize]
    }

    pub fn access(self) -> Access {
        [Access::Unknown, Access::Read, Access::Write][(self.0 >> Self::ADDRESS_BITS & 3) as usize]
    }
}

impl KernelArguments {
    pub fn pointers(&self) -> &[Pointer] {
        match self {
            Self::Pointers(pointers) => pointers,
            Self::Unread | Self::Refused(_) => &[],
        }
    }
}

impl Launch {
    pub fn pointers(&self) -> &[Pointer] {
        self.arguments.pointers()
    }
}
