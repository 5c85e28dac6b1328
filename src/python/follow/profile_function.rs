//! The hook before Python 3.12: each thread's profile function. It gives way to any other profiler.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::calls::{self, Call};
use crate::cpython::{self, symbol};
use crate::live::ffi::shield;
use crate::python::interpreter::{C_RETURN, CALL, Gil, Object, ProfileFunction, RETURN, ThreadState};

type AuditHook = unsafe extern "C" fn(*const c_char, Object, *mut c_void) -> c_int;

const DISPLACED: &str = "another profiler was active";

struct Threads {
    interpreter: unsafe extern "C" fn() -> *mut c_void,
    /// The newest.
    first: unsafe extern "C" fn(*mut c_void) -> ThreadState,
    next: unsafe extern "C" fn(ThreadState) -> ThreadState,
    set_profile: unsafe extern "C" fn(ThreadState, Option<ProfileFunction>, Object) -> c_int,
    /// The offset of the profile function in a thread's state.
    profile_function: usize,
}

static THREADS: OnceLock<Threads> = OnceLock::new();
/// The package's profile function, which passes each event on to [`follow`].
pub static PACKAGE_HOOK: OnceLock<ProfileFunction> = OnceLock::new();
/// Set, under the GIL, while the guard itself changes a profile function.
static IS_OWN_CHANGE: AtomicBool = AtomicBool::new(false);

pub fn install(gil: Gil) -> bool {
    // SAFETY: each type is that of the symbol in Python's headers. The GIL is held.
    let install = || unsafe {
        let threads = Threads {
            interpreter: symbol(&[c"PyInterpreterState_Main"])?,
            first: symbol(&[c"PyInterpreterState_ThreadHead"])?,
            next: symbol(&[c"PyThreadState_Next"])?,
            set_profile: symbol(&[c"_PyEval_SetProfile"])?,
            profile_function: cpython::profile_function_offset()?,
        };
        let audit: unsafe extern "C" fn(AuditHook, *mut c_void) -> c_int = symbol(&[c"PySys_AddAuditHook"])?;
        if audit(on_audit_event, ptr::null_mut()) != 0 {
            gil.clear_error();
            return None;
        }
        THREADS.get_or_init(|| threads).hook_all(gil);
        Some(())
    };
    install().is_some()
}

/// Makes a change of profile function that leaves calls followed.
pub fn own_change(change: impl FnOnce()) {
    IS_OWN_CHANGE.store(true, Relaxed);
    change();
    IS_OWN_CHANGE.store(false, Relaxed);
}

/// The profile function for a thread that the package is done with.
pub fn replacement() -> Option<ProfileFunction> {
    THREADS.get().map(|_| on_event as ProfileFunction)
}

impl Threads {
    /// # Safety
    /// The GIL is held, without which no thread's state is freed, and `thread` is in the interpreter's list.
    unsafe fn hook_of(&self, thread: ThreadState) -> usize {
        // SAFETY: the field is a function pointer or null.
        unsafe { thread.byte_add(self.profile_function).cast::<usize>().read() }
    }

    fn hook_all(&self, gil: Gil) {
        let ours = [Some(on_event as ProfileFunction), PACKAGE_HOOK.get().copied()];
        // SAFETY: the GIL is held, so the list loses no thread meanwhile.
        own_change(|| unsafe {
            let mut thread = (self.first)((self.interpreter)());
            while !thread.is_null() {
                match self.hook_of(thread) {
                    0 if (self.set_profile)(thread, Some(on_event), ptr::null_mut()) == 0 => {}
                    0 => gil.clear_error(),
                    hook if ours.into_iter().flatten().any(|own| own as usize == hook) => {}
                    _ => calls::note_gap(DISPLACED),
                }
                thread = (self.next)(thread);
            }
        });
    }
}

/// # Safety
/// The arguments are those that Python gave a profile function.
#[inline]
pub unsafe fn follow(frame: Object, event: c_int) {
    // SAFETY: a profile function holds the GIL, and its frame is live. The code is a new reference.
    shield(None, || unsafe {
        let (threads, gil) = (THREADS.get()?, Gil::assume()?);
        if event == CALL || event == RETURN {
            let call = Call::of(gil.own((gil.api.frame_code)(frame))?.borrow())?;
            if event == CALL { calls::open(call) } else { calls::close(call) }
        // A built-in function may have started a thread, which cannot have had the GIL yet.
        } else if event == C_RETURN && threads.hook_of((threads.first)((threads.interpreter)())) == 0 {
            threads.hook_all(gil);
        }
        Some(())
    });
}

unsafe extern "C" fn on_event(_: Object, frame: Object, event: c_int, _: Object) -> c_int {
    // SAFETY: Python calls this as a profile function, with the GIL held.
    unsafe {
        match Gil::assume().filter(|_| calls::are_all_ranges()) {
            Some(gil) => own_change(|| (gil.api.set_profile)(None, ptr::null_mut())),
            None => follow(frame, event),
        }
    }
    0
}

unsafe extern "C" fn on_audit_event(event: *const c_char, _: Object, _: *mut c_void) -> c_int {
    // SAFETY: Python names the event with a C string.
    if unsafe { CStr::from_ptr(event) } == c"sys.setprofile" && !IS_OWN_CHANGE.load(Relaxed) {
        shield((), || {
            if !calls::are_all_ranges() {
                calls::note_gap(DISPLACED);
            }
        });
    }
    0
}
