//! HIP calls, which the guard sees by wrapping HIP's function table. Each is decoded and sent when it returns.
//!
//! The guard does not subscribe to stream callbacks: on SDK 1.0.0 they kill programs that use `hipStreamPerThread`.

mod code;
mod compiler;
mod destroyed;
mod freed;
mod host_functions;
mod jitter;
mod kernels;
mod nesting;
mod process;
pub(super) mod red_zones;

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Instant;

pub(super) use code::{InMemory, add_code, remove_code};
pub(super) use compiler::wrap_compiler;
pub(super) use kernels::forget_modules;
use nesting::Outermost;
pub(super) use nesting::{call_id, note_dispatch, stack_of_call};
use process::Memory;
use red_zones::RedZones;

use super::bindings::SDK_KIND_HIP_RUNTIME_API;
use super::library::Library;
use super::tracer::{Context, SDK};
use super::wrap::{Handler, Invocation, Table};
use crate::event::{Event, HipCall, HipStatus, Op, Role, StackId};
use crate::hip::{self, Function};
use crate::live::{self, Caller, Guard, ffi};

/// See [`HipCall::epoch`].
static EPOCH: AtomicU32 = AtomicU32::new(0);

thread_local! {
    /// A call has failed since `hipGetLastError` last found no error.
    static HAS_FAILED: Cell<bool> = const { Cell::new(false) };
}

struct Wrapper {
    function: &'static Function,
    /// Its stack is taken before the call, for the watchdog. Calls that programs make all the time do without.
    shows_stack: bool,
    host_function: Option<host_functions::Passed>,
}

/// # Safety
/// `table` is HIP's dispatch table.
pub(super) unsafe fn wrap_runtime(table: &Table, sdk: &Library) -> Result<(), &'static str> {
    // SAFETY: it is HIP's table, and is wrapped only afterwards.
    let padding = unsafe { red_zones::start(table) };
    let wrapper = |function: &'static Function| Wrapper {
        function,
        shows_stack: function.call.role != Role::Other && !function.call.name.ends_with("LastError"),
        host_function: host_functions::Passed::by(function),
    };
    jitter::find_originals(table);
    let wrappers = hip::functions().map(wrapper).collect::<Vec<_>>().leak();
    // The SDK numbers HIP's operations by their slots.
    let operations = sdk.operations(SDK_KIND_HIP_RUNTIME_API);
    let slot_of = |function: &Function| match function.slot {
        Function::UNKNOWN_SLOT => {
            operations.iter().find(|(_, name)| *name == function.call.name)?.0.try_into().ok()
        }
        slot => Some(slot),
    };
    let mut slots = wrappers.iter().filter_map(|wrapper| Some((slot_of(wrapper.function)?, wrapper)));
    // SAFETY: each row of the table of functions has its own slot, and HIP never moves one.
    slots.try_for_each(|(slot, wrapper)| unsafe { table.wrap(slot, wrapper) }).and(padding)
}

/// What is noted before a call.
#[derive(Clone, Copy)]
struct Began {
    epoch: u32,
    at: Option<Instant>,
    stack: StackId,
    hides_status: bool,
}

impl Handler for Wrapper {
    fn words(&self) -> usize {
        // A function that no release has yet may gain arguments.
        if self.function.slot == Function::UNKNOWN_SLOT { hip::MAX_WORDS } else { self.function.words() }
    }

    fn handle(&'static self, invocation: &Invocation) -> u64 {
        let Some(outermost) = Outermost::enter(self.function.call.role, invocation.caller()) else {
            return invocation.forward();
        };
        match red_zones::get() {
            None => self.observe(invocation, &outermost, || invocation.forward()),
            Some(zones) => self.observe_with(zones, invocation, &outermost),
        }
    }
}

impl Wrapper {
    #[cold]
    #[inline(never)]
    fn observe_with(&'static self, zones: &RedZones, invocation: &Invocation, outermost: &Outermost) -> u64 {
        let result = self.observe(invocation, outermost, || zones.forward(self.function, invocation));
        zones.after_call(&self.function.call, invocation, result);
        result
    }

    /// `forward` makes the call.
    #[inline(always)]
    fn observe(
        &'static self,
        invocation: &Invocation,
        outermost: &Outermost,
        forward: impl FnOnce() -> u64,
    ) -> u64 {
        let began = ffi::shield(None, || self.begin(invocation, outermost));
        let forward = || match self.host_function {
            Some(passed) => passed.forward(self.function.call.name, invocation),
            None => forward(),
        };
        let result = match began.map(|(guard, _)| guard.settings()) {
            Some(settings) if settings.jitter => {
                jitter::around(self.function, settings.jitter_seed.unwrap_or(0), invocation, forward)
            }
            _ => forward(),
        };
        if let Some((guard, began)) = began {
            ffi::shield((), || self.end(guard, began, HipStatus(result as i32), invocation, outermost));
        }
        result
    }

    #[inline(always)]
    fn begin(&'static self, invocation: &Invocation, call: &Outermost) -> Option<(&'static Guard, Began)> {
        let role = self.function.call.role;
        let guard = if role.is_launch() { live::guard_for_work() } else { live::guard() }?;
        let at = (!matches!(role, Role::Launch | Role::Tracked | Role::Other)).then(Instant::now);
        let mut began = Began {
            epoch: EPOCH.load(SeqCst),
            at,
            stack: StackId::default(),
            hides_status: call.hides_status(),
        };
        guard.on_thread(
            #[inline(always)]
            |caller| {
                if self.shows_stack {
                    began.stack = caller.stack(invocation.caller());
                }
                caller.enter_call(&self.function.call, began.stack);
                destroyed::before_call(self.function, invocation, caller);
                // The checker must know the kernel by the time that its dispatch shows.
                if let Some(kernel) = self.function.kernel(invocation.words()) {
                    kernels::find(kernel);
                }
                if self.function.host_function_word().is_some() {
                    self.send(caller, began, HipStatus::SUCCESS, invocation);
                }
            },
        );
        if role == Role::Copy
            && let Some(address) = freed::find_unreadable(&invocation.words()[..self.function.words()])
        {
            self.send_risky_copy(guard, address, invocation);
        }
        Some((guard, began))
    }

    #[cold]
    fn send_risky_copy(&'static self, guard: &'static Guard, address: u64, invocation: &Invocation) {
        let (_, op) = self.function.decode(invocation.words(), &Memory::CHECKED);
        guard.on_thread(|caller| {
            let stack = caller.stack(invocation.caller());
            let call = Box::new(HipCall { stack, ..HipCall::new(&self.function.call, caller.thread(), op) });
            caller.send(Event::RiskyCopy { call, address });
        });
        guard.flush();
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
        let role = self.function.call.role;
        let is_silent = status.is_success()
            && (role == Role::Other
                || self.function.host_function_word().is_some()
                || (role.is_launch() && !call.has_dispatched() && has_stopped_tracing()));
        guard.on_thread(
            #[inline(always)]
            |caller| {
                if !is_silent {
                    self.send(caller, began, status, invocation);
                }
                caller.leave_call();
            },
        );
    }

    #[inline]
    fn send(&'static self, caller: &Caller<'_>, began: Began, status: HipStatus, invocation: &Invocation) {
        let micros = began.at.map_or(0, |at| at.elapsed().as_micros().try_into().unwrap_or(u32::MAX));
        // SAFETY: the words are this call's, and so is the status. A host function's call has nothing to read.
        let process = unsafe { Memory::after_call(status) };
        let (stream, op) = self.function.decode(invocation.words(), &process);
        if status.is_success() {
            freed::note(&op);
        }
        let epoch = match op {
            Op::Other if status.is_success() => return,
            // Some calls fail and set no error, so a read that finds none still tells that the thread has looked.
            Op::ReadLastError { clears } if status.is_success() && !(clears && HAS_FAILED.take()) => return,
            Op::Allocate { .. } | Op::Alias { .. } | Op::CreateStream { .. } | Op::CreateEvent { .. } => {
                next_epoch()
            }
            Op::Graph(_) if self.function.call.role != Role::GraphLaunch => next_epoch(),
            _ => began.epoch,
        };
        destroyed::after_call(&op);
        if status.is_failure() {
            HAS_FAILED.set(true);
        }
        let stack = if self.shows_stack { began.stack } else { caller.stack(invocation.caller()) };
        let (function, thread) = (&self.function.call, caller.thread());
        caller.send(Event::Call(HipCall {
            function,
            thread,
            stack,
            status,
            stream,
            micros,
            epoch,
            hides_status: began.hides_status,
            op,
        }));
        if function.role.is_launch() {
            caller.note_work();
        }
    }
}

pub(super) fn next_epoch() -> u32 {
    EPOCH.fetch_add(1, SeqCst).wrapping_add(1)
}

/// At a detach or at exit, the SDK stops dispatch tracing while launches go on.
#[inline]
fn has_stopped_tracing() -> bool {
    SDK.get().is_some_and(|sdk| {
        sdk.traces_dispatches() && !sdk.dispatches.as_ref().is_some_and(Context::is_running)
    })
}

/// The one entry of a table that a handle or address can have. `N` is a power of two.
#[inline(always)]
fn entry_for<T, const N: usize>(table: &[T; N], key: u64) -> &T {
    &table[(key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - N.ilog2())) as usize]
}
