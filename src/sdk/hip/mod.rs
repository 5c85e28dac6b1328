//! HIP calls, which the guard sees by wrapping HIP's function table. Each is decoded and sent when it returns.
//!
//! The guard does not subscribe to stream callbacks: on SDK 1.0.0 they kill programs that use `hipStreamPerThread`.

mod code;
mod compiler;
mod kernels;
mod nesting;
mod process;

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Instant;

pub(super) use code::{InMemory, add_code, remove_code};
pub(super) use compiler::wrap_compiler;
pub(super) use kernels::forget_modules;
use nesting::Outermost;
pub(super) use nesting::{note_dispatch, stack_of_call};
use process::Returned;

use super::runtimes;
use super::tracer::{Context, SDK};
use super::wrap::{Handler, Invocation, Table};
use crate::event::{Event, HipCall, HipStatus, Op, Role};
use crate::hip::{self, Function};
use crate::live::{self, Caller, Guard, ffi};

/// See [`HipCall::epoch`].
static EPOCH: AtomicU32 = AtomicU32::new(0);

struct Wrapper {
    function: &'static Function,
    /// See [`runtimes::keep_hsa_up`].
    breaks_shutdown: bool,
}

/// # Safety
/// `table` is HIP's dispatch table.
pub(super) unsafe fn wrap_runtime(table: &Table) -> Result<(), &'static str> {
    let wrapper = |function: &'static Function| Wrapper {
        function,
        breaks_shutdown: function.call.role != Role::Other
            && ["Cooperative", "MemcpyPeer", "Memcpy3DPeer"]
                .iter()
                .any(|part| function.call.name.contains(part)),
    };
    let wrappers = hip::functions().map(wrapper).collect::<Vec<_>>().leak();
    // SAFETY: each row of the table of functions has its own slot, and HIP never moves one.
    wrappers.iter().try_for_each(|wrapper| unsafe { table.wrap(wrapper.function.slot, wrapper) })
}

/// What is noted before a call.
#[derive(Clone, Copy)]
struct Began {
    epoch: u32,
    at: Option<Instant>,
}

impl Handler for Wrapper {
    fn words(&self) -> usize {
        self.function.words()
    }

    fn handle(&'static self, invocation: &mut Invocation) -> u64 {
        let Some(outermost) = Outermost::enter(self.function.call.role, invocation.caller()) else {
            return invocation.forward();
        };
        let began = ffi::shield(None, || self.begin(invocation));
        let result = invocation.forward();
        if let Some((guard, began)) = began {
            ffi::shield((), || self.end(guard, began, HipStatus(result as i32), invocation, &outermost));
        }
        result
    }
}

impl Wrapper {
    #[inline(always)]
    fn begin(&'static self, invocation: &Invocation) -> Option<(&'static Guard, Began)> {
        let role = self.function.call.role;
        let guard = if role.is_launch() { live::guard_for_work() } else { live::guard() }?;
        let at = (!matches!(role, Role::Launch | Role::Tracked | Role::Other)).then(Instant::now);
        let began = Began { epoch: EPOCH.load(SeqCst), at };
        guard.on_thread(
            #[inline(always)]
            |caller| {
                caller.enter_call(&self.function.call);
                // The checker must know the kernel by the time that its dispatch shows.
                if let Some(kernel) = self.function.kernel(invocation.words()) {
                    kernels::find(kernel);
                }
                if self.function.host_function_word().is_some() {
                    self.send(caller, began, HipStatus::SUCCESS, invocation, false);
                }
            },
        );
        Some((guard, began))
    }

    #[inline(always)]
    fn end(
        &'static self,
        guard: &'static Guard,
        began: Began,
        status: HipStatus,
        invocation: &Invocation,
        call: &Outermost,
    ) {
        if let Some(sdk) = self.breaks_shutdown.then(|| SDK.get()).flatten() {
            runtimes::keep_hsa_up(sdk);
        }
        let role = self.function.call.role;
        let is_silent = status.is_success()
            && (role == Role::Other
                || self.function.host_function_word().is_some()
                || (role.is_launch() && !call.has_dispatched() && has_stopped_tracing()));
        guard.on_thread(
            #[inline(always)]
            |caller| {
                caller.leave_call();
                if !is_silent {
                    self.send(caller, began, status, invocation, call.hides_status());
                }
            },
        );
    }

    #[inline]
    fn send(
        &'static self,
        caller: &Caller<'_>,
        began: Began,
        status: HipStatus,
        invocation: &Invocation,
        hides_status: bool,
    ) {
        let micros = began.at.map_or(0, |at| at.elapsed().as_micros().try_into().unwrap_or(u32::MAX));
        // SAFETY: the words are this call's, and so is the status. A host function's call has nothing to read.
        let process = unsafe { Returned::with(status) };
        let (stream, op) = self.function.decode(invocation.words(), &process);
        let epoch = match op {
            Op::Other | Op::ReadLastError { .. } if status.is_success() => return,
            Op::Allocate { .. } | Op::Alias { .. } | Op::CreateStream { .. } | Op::CreateEvent { .. } => {
                next_epoch()
            }
            Op::Graph(_) if self.function.call.role != Role::GraphLaunch => next_epoch(),
            _ => began.epoch,
        };
        let (function, thread, stack) =
            (&self.function.call, caller.thread(), caller.stack(invocation.caller()));
        caller.send(Event::Call(HipCall {
            function,
            thread,
            stack,
            status,
            stream,
            micros,
            epoch,
            hides_status,
            op,
        }));
        if function.role.is_launch() {
            caller.note_work();
        }
    }
}

fn next_epoch() -> u32 {
    EPOCH.fetch_add(1, SeqCst).wrapping_add(1)
}

/// At a detach or at exit, the SDK stops dispatch tracing while launches go on.
#[inline]
fn has_stopped_tracing() -> bool {
    SDK.get().is_some_and(|sdk| {
        sdk.traces_dispatches() && !sdk.dispatches.as_ref().is_some_and(Context::is_running)
    })
}
