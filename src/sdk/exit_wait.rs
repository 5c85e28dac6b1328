//! The wait for the GPU at exit, for SDKs that no longer do it.
//!
//! SDK 1.0 waits for every kernel. From 1.3, unless counters are on, it stops waiting as soon as it begins to finalise,
//! and reports the kernels that still run as complete. A kernel that hangs at exit would then pass.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use super::handler_thread;
use super::tracer::Sdk;
use crate::event::Source;
use crate::live::{self, ffi};
use crate::report::Ending;
use crate::rules;

const FIRST_SDK_THAT_GIVES_UP: u32 = 10_300;
/// What those SDKs allow a queue where they do wait.
const PATIENCE: Duration = Duration::from_secs(5);

/// [`live::expect_exit`], followed by the waits that dispatch tracing needs.
pub fn expect_exit(sdk: &Sdk) {
    if sdk.dispatches.is_some() {
        // SAFETY: the library is never unloaded, so the handlers last. They run in reverse order.
        unsafe {
            libc::atexit(handler_thread::catch_up);
            if sdk.library.version >= FIRST_SDK_THAT_GIVES_UP {
                libc::atexit(wait);
            }
        }
    }
    live::expect_exit();
}

extern "C" fn wait() {
    static HAS_WAITED: AtomicBool = AtomicBool::new(false);
    ffi::shield((), || {
        // The SDK keeps its old ways in a process that can be attached to.
        let guard = live::guard().filter(|guard| guard.source() != Source::Attached && !guard.is_finished());
        let Some(guard) = guard.filter(|_| !HAS_WAITED.swap(true, SeqCst)) else { return };
        let Some(mark) = guard.settle(PATIENCE) else { return };
        guard.with_checker(|checker| {
            if !checker.has_settled(mark) {
                let findings = checker.report(Ending::Exited).findings.into_iter();
                findings.filter(|it| it.rule == rules::DISPATCH_UNFINISHED).for_each(|it| checker.add(it));
            }
        });
    });
}
