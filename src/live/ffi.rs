//! The edge between the guard and the program that it runs in.

use std::any::Any;
use std::ffi::{CStr, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{mem, ptr};

/// Runs the body of a function that C calls. A panic gives `fallback`, and makes the verdict inconclusive.
#[inline(always)]
pub fn shield<R>(fallback: R, body: impl FnOnce() -> R) -> R {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        record(panic);
        fallback
    })
}

#[cold]
fn record(panic: Box<dyn Any + Send>) {
    if let Some(guard) = super::guard() {
        guard.fail(panic_text(&*panic));
    }
}

pub(super) fn panic_text(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
    format!("the guard panicked: {}", text.unwrap_or("no message"))
}

/// The bytes of a C string. Null is empty.
///
/// # Safety
/// `text` is null, or a C string that lasts for `'a`.
pub unsafe fn bytes<'a>(text: *const c_char) -> &'a [u8] {
    // SAFETY: it is not null, so it is a C string that lasts for `'a`.
    if text.is_null() { &[] } else { unsafe { CStr::from_ptr(text) }.to_bytes() }
}

/// A copy of a C string. Null is empty.
///
/// # Safety
/// `text` is null or a C string.
pub unsafe fn string(text: *const c_char) -> String {
    // SAFETY: the bytes are copied before this returns, so they need last no longer.
    String::from_utf8_lossy(unsafe { bytes(text) }).into_owned()
}

/// Runs `body` with signals blocked, so that no handler finds the guard's lock taken, and a thread that it spawns
/// never takes the program's signals. A signal that one of its writes raises is discarded: it would kill the program.
pub fn without_signals<R>(body: impl FnOnce() -> R) -> R {
    struct Restore {
        mask: libc::sigset_t,
    }
    impl Drop for Restore {
        fn drop(&mut self) {
            // SAFETY: each call gets valid sets, and changes only this thread's signal state.
            unsafe {
                let mut ours = mem::zeroed();
                libc::sigemptyset(&mut ours);
                // One that the program blocks harms nobody, and may be its own.
                for signal in [libc::SIGPIPE, libc::SIGXFSZ] {
                    if libc::sigismember(&self.mask, signal) == 0 {
                        libc::sigaddset(&mut ours, signal);
                    }
                }
                let at_once = libc::timespec { tv_sec: 0, tv_nsec: 0 };
                while libc::sigtimedwait(&ours, ptr::null_mut(), &at_once) > 0 {}
                libc::pthread_sigmask(libc::SIG_SETMASK, &self.mask, ptr::null_mut());
            }
        }
    }
    // SAFETY: as above; a zeroed set is valid.
    let _restore = unsafe {
        let (mut all, mut mask) = mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut mask);
        Restore { mask }
    };
    body()
}

/// Fills `bytes` from an address of this process that may be wild. False if they cannot all be read.
pub fn read_checked(address: u64, bytes: &mut [u8]) -> bool {
    let to = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
    let from = libc::iovec { iov_base: address as *mut _, iov_len: bytes.len() };
    // SAFETY: the kernel writes only within `bytes`, and checks the address that it reads.
    unsafe { libc::process_vm_readv(libc::getpid(), &to, 1, &from, 1, 0) == bytes.len() as isize }
}

/// False also where the system forbids the check.
pub fn is_unreadable(address: u64) -> bool {
    !read_checked(address, &mut [0]) && nix::errno::Errno::last() == nix::errno::Errno::EFAULT
}
