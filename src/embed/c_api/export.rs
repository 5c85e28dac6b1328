//! What every export does before its own work.

use std::ffi::c_char;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicPtr, Ordering};

use super::{CFinding, Status};
use crate::live::loader::Object;

/// The body of the export `$name`. It stops panics, and leaves the call to the elected copy if that is another.
macro_rules! export {
    ($name:ident($($argument:ident),*), $body:expr) => {{
        use $crate::embed::c_api::export::{Fallback, Forwarded};
        static FORWARDED: Forwarded = Forwarded::new(stringify!($name));
        let own: unsafe extern "C" fn($(export!(@inferred $argument)),*) -> _ = $name;
        let call = || match $crate::live::election::elected_other() {
            None => $body,
            // SAFETY: an export has the same signature and the same demands in every release.
            Some(copy) => unsafe { FORWARDED.find(copy, own)($($argument),*) },
        };
        $crate::live::ffi::shield(None, || Some(call())).unwrap_or_else(Fallback::fallback)
    }};
    (@inferred $argument:ident) => { _ };
}

pub(super) use export;

/// The export of the same name in another copy of the library.
pub struct Forwarded {
    name: &'static str,
    address: AtomicPtr<std::ffi::c_void>,
}

impl Forwarded {
    pub const fn new(name: &'static str) -> Self {
        Self { name, address: AtomicPtr::new(ptr::null_mut()) }
    }

    /// # Safety
    /// `F` is the type of a pointer to the export, and `copy` is the same at each call.
    pub unsafe fn find<F>(&self, copy: &Object, _like: F) -> F {
        let address = NonNull::new(self.address.load(Ordering::Acquire)).unwrap_or_else(|| {
            let found = copy.symbol(self.name).expect("every copy has the whole C API");
            self.address.store(found.as_ptr(), Ordering::Release);
            found
        });
        // SAFETY: the address is that of the export, and `F` is a pointer to it.
        unsafe { std::mem::transmute_copy(&address) }
    }
}

/// What an export returns after a panic.
pub trait Fallback {
    fn fallback() -> Self;
}

impl Fallback for Status {
    fn fallback() -> Self {
        Self::INTERNAL_ERROR.because("the guard panicked")
    }
}

impl Fallback for *const c_char {
    fn fallback() -> Self {
        c"".as_ptr()
    }
}

impl Fallback for *const CFinding {
    fn fallback() -> Self {
        ptr::null()
    }
}

impl Fallback for () {
    fn fallback() {}
}
