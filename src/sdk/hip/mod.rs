//! HIP calls: launches, graphs, and what each call syncs, allocates or copies.
//!
//! Functions are found by name, because their numbers differ between SDKs. The guard does not subscribe to stream
//! callbacks: on SDK 1.0.0 they kill programs that use `hipStreamPerThread`.

mod capture;
mod copy;
mod memory;
mod nesting;
pub mod table;

use super::bindings::*;
use super::library::{Library, by_operation};
use super::tracer::{Context, Sdk};
use super::{api_rows, callback, runtimes};
use crate::event::{Domain, Effect, Effects, Event, GraphId, GraphStep, Origin};
use crate::live::{self, Call, Caller};
use capture::Captures;
use memory::Kind;
use memory::Memory;
pub(super) use nesting::note_dispatch;
use table::{Arguments, Role, word_at};

/// Beyond this many live allocations, copies are judged by their `kind` argument.
const MAX_BLOCKS: usize = 1 << 17;
const STREAM_PER_THREAD: u64 = 2;

static MEMORY: Memory<MAX_BLOCKS> = Memory::new();
static CAPTURES: Captures = Captures::new();

/// The functions that are subscribed to together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Group {
    Memory,
    Calls,
    Effects,
    Other,
}

struct Function {
    call: Call,
    role: Role,
    layout: &'static str,
    is_per_thread: bool,
    /// See [`runtimes::keep_hsa_up`].
    breaks_shutdown: bool,
}

impl Function {
    fn group(&self) -> Group {
        match self.role {
            Role::Allocate(_) | Role::Map(_) | Role::Alias | Role::Free | Role::Unmap => Group::Memory,
            Role::Copy(_) if self.layout.contains('q') => Group::Effects,
            Role::Fill | Role::RecordEvent | Role::WaitForEvent => Group::Effects,
            Role::Other => Group::Other,
            _ => Group::Calls,
        }
    }

    /// A number for the call's stream that is not 0, and differs between the streams of different threads.
    fn stream(&self, caller: &Caller<'_>, arguments: Arguments<'_>) -> Option<u64> {
        Some(match arguments.get(b'q')? {
            0 if !self.is_per_thread => 1,
            0 | STREAM_PER_THREAD => !u64::from(caller.thread().0),
            stream => stream,
        })
    }
}

/// This SDK's HIP functions, by operation.
pub(super) struct Hip(&'static [Option<Function>]);

impl Hip {
    pub fn new(library: &Library) -> Self {
        let functions = library.operations(SDK_KIND_HIP_RUNTIME_API).into_iter().map(|(operation, name)| {
            let (role, layout) = table::look_up(name);
            let call = Call { name, is_launch: matches!(role, Role::Launch | Role::GraphLaunch) };
            let is_per_thread = name.ends_with("_spt");
            let breaks_shutdown =
                ["Cooperative", "MemcpyPeer", "Memcpy3DPeer"].iter().any(|part| name.contains(part));
            (operation, Function { call, role, layout, is_per_thread, breaks_shutdown })
        });
        Self(by_operation(functions).leak())
    }

    pub fn operations(&self, group: Group) -> Vec<sdk_operation_t> {
        let is_member = |function: &Option<Function>| function.as_ref().is_some_and(|f| f.group() == group);
        (0..)
            .zip(self.0)
            .filter(|(_, function)| is_member(function))
            .map(|(operation, _)| operation)
            .collect()
    }
}

/// A code object holds the program's device variables.
pub(super) fn map_code(base: u64, size: u64) {
    MEMORY.insert(base, size, Kind::Device);
}

pub(super) fn unmap_code(base: u64) {
    MEMORY.remove(base);
}

/// For an attach: calls have gone unseen.
pub(super) fn forget() {
    MEMORY.forget();
    CAPTURES.forget();
}

callback!(on_call, called);

#[inline(always)]
fn called(sdk: &Sdk, record: &sdk_record_t, start: &mut u64) {
    let Some(Some(function)) = sdk.hip.0.get(record.operation as usize) else { return };
    // SAFETY: this kind's payload.
    let Some(data) = (unsafe { record.payload::<sdk_hip_data_t>() }) else { return };
    let arguments = Arguments { layout: function.layout, words: &data.args };
    if record.phase == SDK_PHASE_ENTER {
        return enter(sdk, function, arguments, start);
    }
    // SAFETY: the payload is `size` bytes long, and ends in the result.
    let status = unsafe {
        record.payload.byte_add(data.size as usize - SDK_HIP_RETVAL_SIZE as usize).cast::<i32>().read()
    };
    let launch = nesting::leave();
    if status == 0 && !function.call.is_launch {
        track_memory(function.role, arguments);
    }
    if function.breaks_shutdown {
        runtimes::keep_hsa_up(sdk);
    }
    let Some(guard) = live::guard() else { return };
    guard.on_thread(
        #[inline(always)]
        |caller| {
            if let Some(launch) = launch {
                caller.leave_call();
                match launch {
                    // The dispatch has said it all.
                    (Origin::Launch, 1..) if status == 0 => {}
                    (Origin::Other, _) => track_graphs(caller, function, arguments, status),
                    (_, dispatches) => launch_returned(sdk, caller, function, arguments, status, dispatches),
                }
            }
            if caller.exports() {
                api_rows::send(caller, record, Domain::HipRuntime, function.call.name, None, *start);
            }
        },
    );
}

#[inline(always)]
fn enter(sdk: &Sdk, function: &'static Function, arguments: Arguments<'_>, start: &mut u64) {
    if !sdk.runtimes.is_hip_up() {
        runtimes::hip_started(sdk);
    }
    if matches!(function.role, Role::Free | Role::Unmap) {
        // Now, since another thread may get the same address before this call returns.
        arguments.get(b'p').filter(|&pointer| pointer != 0).inspect(|&pointer| MEMORY.remove(pointer));
    }
    let (speaks, is_launch) = (nesting::enter(function.role), function.call.is_launch);
    let Some(guard) = (if is_launch { live::guard_for_work() } else { live::guard() }) else { return };
    guard.on_thread(
        #[inline(always)]
        |caller| {
            *start = caller.stamp();
            if speaks {
                caller.enter_call(&function.call);
                if !is_launch && sdk.effects.is_on() {
                    send_effects(caller, function, arguments);
                }
            }
        },
    );
}

#[inline(never)]
fn launch_returned(
    sdk: &Sdk,
    caller: &Caller<'_>,
    function: &Function,
    arguments: Arguments<'_>,
    status: i32,
    kernels: u32,
) {
    let thread = caller.thread();
    if status == 0 && sdk.traces_dispatches() {
        // At a detach or at exit, the SDK stops dispatch tracing while launches go on.
        if !sdk.dispatches.as_ref().is_some_and(Context::is_running) {
            return;
        }
        if let Some(graph) = arguments.get(b'g') {
            return caller
                .guard
                .send(Event::Graph { thread, step: GraphStep::Replayed { graph: GraphId(graph), kernels } });
        }
    }
    caller.launch(Event::LaunchReturned { thread, call: function.call.name, status });
}

#[inline(never)]
fn send_effects(caller: &Caller<'_>, function: &Function, arguments: Arguments<'_>) {
    let only = |effect| Effects::NONE.with(effect);
    let is_shared_with_host = |pointer| matches!(MEMORY.kind_of(pointer), Some(Kind::Pinned | Kind::Managed));
    let effects = match function.role {
        Role::Synchronize => only(Effect::HostSync),
        Role::Free if arguments.get(b'p') != Some(0) => only(Effect::HostSync),
        Role::Fill if arguments.get(b'p').is_some_and(is_shared_with_host) => only(Effect::HostSync),
        Role::Allocate(_) if arguments.size() > 0 => only(Effect::Allocation),
        // SAFETY: these are the call's own arguments, and it has not begun.
        Role::Copy(shape) => unsafe { copy::effects(shape, arguments, &MEMORY) },
        _ => return,
    };
    let is_captured = function.stream(caller, arguments).is_some_and(|stream| CAPTURES.contains(stream));
    if !effects.is_empty() && !is_captured {
        caller.act(Event::Effects {
            thread: caller.thread(),
            call: function.call.name,
            effects,
            at: caller.stamp(),
        });
    }
}

/// For a call that has succeeded.
#[inline(never)]
fn track_memory(role: Role, arguments: Arguments<'_>) {
    // SAFETY: HIP has just stored its results there.
    let result = |letter, index| unsafe { word_at(arguments.get(letter)?, index) };
    let pointer = || result(b'o', 0).or_else(|| result(b'O', 0)).or_else(|| arguments.get(b'p'));
    match role {
        Role::Allocate(kind) | Role::Map(kind) => {
            let pitch = result(b'w', 0).or_else(|| result(b'O', 1)).unwrap_or(1);
            pointer().inspect(|&start| MEMORY.insert(start, pitch.saturating_mul(arguments.size()), kind));
        }
        Role::Alias if pointer().and_then(|pointer| MEMORY.kind_of(pointer)).is_none() => MEMORY.note_gap(),
        _ => {}
    }
}

#[inline(never)]
fn track_graphs(caller: &Caller<'_>, function: &Function, arguments: Arguments<'_>, status: i32) {
    /// A capture that ends with one of these is over: it was invalidated, or a stream had not rejoined it.
    const ENDS_CAPTURE: [i32; 3] = [0, 901, 904];
    let send = |step| caller.guard.send(Event::Graph { thread: caller.thread(), step });
    match (function.role, function.stream(caller, arguments), arguments.get(b'e')) {
        (Role::GraphChange, ..) => send(GraphStep::Changed(arguments.get(b'g').map(GraphId))),
        (Role::BeginCapture, Some(stream), _) if status == 0 => {
            CAPTURES.begin(stream);
            send(GraphStep::CaptureBegan);
        }
        // One that began before an attach is unknown here, and news to the checker.
        (Role::EndCapture, Some(stream), _)
            if ENDS_CAPTURE.contains(&status) && (CAPTURES.end(stream) || status == 0) =>
        {
            send(GraphStep::CaptureEnded);
        }
        (Role::RecordEvent, Some(stream), Some(event)) if status == 0 => CAPTURES.record(event, stream),
        (Role::WaitForEvent, Some(stream), Some(event)) if status == 0 => CAPTURES.wait(stream, event),
        _ => {}
    }
}
