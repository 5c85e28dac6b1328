//! Lets HSA's handler thread catch up at exit.
//!
//! HIP frees a finished command on that thread, and HIP 7.2 does not wait for it before its static objects are
//! destroyed. Dispatch tracing gives the thread the SDK's work too, so on a busy machine it can lose the race, and crash.

use std::ffi::c_void;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use super::tracer::SDK;
use crate::live::{self, ffi};

/// The thread may be in a host function that never returns.
const PATIENCE: Duration = Duration::from_secs(1);

/// `hsa_amd_async_function`, which has the thread call a function.
type Schedule = unsafe extern "C" fn(unsafe extern "C" fn(*mut c_void), *mut c_void) -> u32;

/// An exit handler. The thread takes in new handlers as it answers the first call, and runs them before the second.
pub extern "C" fn catch_up() {
    ffi::shield(None, || {
        // A forked child has no such thread.
        live::guard()?;
        // SAFETY: the type is the function's.
        let schedule = unsafe { SDK.get()?.library.hsa_function(c"hsa_amd_async_function") }?;
        round_trip(schedule).and_then(|()| round_trip(schedule))
    });
}

fn round_trip(schedule: Schedule) -> Option<()> {
    unsafe extern "C" fn answer(sender: *mut c_void) {
        // SAFETY: it is the box below, and HSA makes the call once.
        _ = unsafe { Box::from_raw(sender.cast::<Sender<()>>()) }.send(());
    }
    let (sender, receiver) = mpsc::channel::<()>();
    // SAFETY: `answer` takes the box over. HSA refuses the call if it has shut down.
    let status = unsafe { schedule(answer, Box::into_raw(Box::new(sender)).cast()) };
    (status == 0).then(|| receiver.recv_timeout(PATIENCE).ok())?
}
