//! DMA copies and hardware queues, which the guard finds by wrapping HSA's function table.
//!
//! The SDK's copy tracing swaps each copy's signal for its own, and stalls the exit after a copy that the engine
//! refused. These wrappers pass every call on as it is. They only note which words of memory show progress, and when
//! those stop being valid.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use super::tracer::SDK;
use super::wrap::{Handler, Invocation, Table};
use super::{ring_wrap, runtimes};
use crate::event::{Event, Task, TaskKind};
use crate::live::{self, GpuWord, Guard, HardwareQueue, ffi};

/// Of `value` in `amd_signal_t`, to which a signal's handle points.
const SIGNAL_VALUE_OFFSET: u64 = 8;
/// Of `write_dispatch_id` and `read_dispatch_id` in `amd_queue_t`, which begins with the `hsa_queue_t`.
const WRITE_INDEX_OFFSET: u64 = 56;
const READ_INDEX_OFFSET: u64 = 128;
/// `HSA_QUEUE_TYPE_COOPERATIVE`.
const COOPERATIVE: u32 = 2;
/// Enough for each of these functions.
const WORDS: usize = 10;

/// The inner tables of `HsaApiTable`, by the word that points to each.
#[derive(Clone, Copy)]
pub enum Api {
    Core = 2,
    Amd = 3,
}

/// At most the number of references to HSA. The `hsa_init` that hands the table over holds the first.
static REFERENCES: AtomicU32 = AtomicU32::new(1);

enum Hook {
    /// Each field is the place of an argument.
    Copy {
        size: usize,
        signal: usize,
    },
    CopyRectangle,
    /// The function sets or destroys the signal in its first argument.
    ReuseSignal,
    CreateQueue,
    DestroyQueue,
    Init,
    ShutDown,
}

/// The slots count from a table's second word. The hooks that forget a word come before those that watch one.
static HOOKS: [(Api, u16, Hook); 12] = [
    (Api::Core, 2, Hook::ShutDown),                    // hsa_shut_down
    (Api::Core, 10, Hook::DestroyQueue),               // hsa_queue_destroy
    (Api::Core, 39, Hook::ReuseSignal),                // hsa_signal_destroy
    (Api::Core, 42, Hook::ReuseSignal),                // hsa_signal_store_relaxed
    (Api::Core, 43, Hook::ReuseSignal),                // hsa_signal_store_screlease
    (Api::Core, 103, Hook::ReuseSignal),               // hsa_signal_silent_store_relaxed
    (Api::Core, 104, Hook::ReuseSignal),               // hsa_signal_silent_store_screlease
    (Api::Core, 1, Hook::Init),                        // hsa_init
    (Api::Core, 8, Hook::CreateQueue),                 // hsa_queue_create
    (Api::Amd, 16, Hook::Copy { size: 4, signal: 7 }), // hsa_amd_memory_async_copy
    (Api::Amd, 17, Hook::Copy { size: 4, signal: 7 }), // hsa_amd_memory_async_copy_on_engine
    (Api::Amd, 41, Hook::CopyRectangle),               // hsa_amd_memory_async_copy_rect
];

/// # Safety
/// `table` is HSA's `HsaApiTable`.
pub(super) unsafe fn wrap(table: *mut *mut usize) -> Result<(), &'static str> {
    // SAFETY: each row names the function in its slot, where it has been since before ROCm 7.
    unsafe { wrap_slots(table, &HOOKS).and_then(|()| wrap_slots(table, &super::hsa_memory::HOOKS)) }
}

/// # Safety
/// `table` is HSA's `HsaApiTable`, and each slot has the function that its handler is for.
unsafe fn wrap_slots(
    table: *mut *mut usize,
    hooks: &'static [(Api, u16, impl Handler)],
) -> Result<(), &'static str> {
    // SAFETY: the inner tables are never null. The upper half of their first word is their size, so `Table` takes
    // them for longer than they are, and refuses no slot.
    hooks.iter().try_for_each(|(api, slot, hook)| unsafe {
        Table::new(table.add(*api as usize).read()).wrap(*slot, hook)
    })
}

impl Handler for Hook {
    fn words(&self) -> usize {
        if matches!(self, Self::ReuseSignal) { 2 } else { WORDS }
    }

    fn handle(&'static self, invocation: &Invocation) -> u64 {
        let is_last_reference = matches!(self, Self::ShutDown)
            && REFERENCES.fetch_update(SeqCst, SeqCst, |count| count.checked_sub(1)).unwrap_or(0) <= 1;
        let words = invocation.words();
        let forward = || match self {
            Self::CreateQueue => create_queue(invocation),
            _ => invocation.forward(),
        };
        let Some(guard) = live::guard() else { return forward() };
        if is_last_reference {
            ffi::shield((), || guard.tasks.forget_all());
        }
        let copy_signal = ffi::shield(None, || self.before(guard, invocation));
        let status = forward();
        let has_succeeded = status as u32 == 0;
        ffi::shield((), || match (self, copy_signal) {
            // HIP does a copy that the engine refuses with a kernel.
            (_, Some(signal)) if !has_succeeded => guard.tasks.forget_signal(signal),
            // A traced queue is the SDK's, and its indices say nothing about the GPU.
            (Self::CreateQueue, _) if has_succeeded && !guard.settings().trace_dispatches => {
                // SAFETY: HSA has just written the queue's address there, and each way to free a queue is hooked.
                unsafe { guard.tasks.watch_queue(indices_of((words[7] as *const u64).read())) };
            }
            (Self::Init, _) if has_succeeded => _ = REFERENCES.fetch_add(1, SeqCst),
            _ => {}
        });
        status
    }
}

impl Hook {
    /// Gives the signal of a copy that is now watched.
    #[inline(always)]
    fn before(&self, guard: &'static Guard, invocation: &Invocation) -> Option<GpuWord> {
        let words = invocation.words();
        let (signal, bytes) = match *self {
            Self::Copy { size, signal } => (words[signal], words[size]),
            Self::CopyRectangle => {
                // SAFETY: the argument is null, which HSA refuses, or points to the three sizes that HSA will read.
                let sizes = unsafe { (words[4] as *const [u32; 3]).as_ref() }?;
                (words[9], sizes.iter().fold(1, |all, &size| u64::saturating_mul(all, size.into())))
            }
            Self::ReuseSignal => {
                guard.tasks.forget_signal(value_of(words[0]));
                return None;
            }
            Self::DestroyQueue => {
                guard.tasks.forget_queue(indices_of(words[0]));
                return None;
            }
            Self::CreateQueue | Self::Init | Self::ShutDown => return None,
        };
        // HSA returns from an empty copy without touching its signal.
        if signal == 0 || bytes == 0 {
            return None;
        }
        guard.on_thread(|caller| {
            let (call, stack) =
                caller.open_call().unwrap_or(("hsa_amd_memory_async_copy", Default::default()));
            let thread = caller.thread();
            let task = |id| Task { id, kind: TaskKind::Copy { bytes }, call, thread, stack };
            // SAFETY: HSA is about to use the signal itself, and each way to free one is hooked.
            let id = unsafe { guard.tasks.watch_copy(value_of(signal), task) };
            guard.send(Event::CopyQueued { id, thread });
        });
        Some(value_of(signal))
    }
}

/// Steers round two faults of ROCm, whether or not a guard is running.
fn create_queue(invocation: &Invocation) -> u64 {
    let words = invocation.words();
    let (packets, kind) = (words[1] as u32, words[2] as u32);
    let status = ring_wrap::with_room_for(packets, || invocation.forward());
    if let (0, COOPERATIVE, Some(sdk)) = (status as u32, kind, SDK.get()) {
        runtimes::keep_hsa_up(sdk);
    }
    status
}

fn value_of(signal: u64) -> GpuWord {
    GpuWord(signal.wrapping_add(SIGNAL_VALUE_OFFSET))
}

fn indices_of(queue: u64) -> HardwareQueue {
    let word = |offset| GpuWord(queue.wrapping_add(offset));
    HardwareQueue { write_index: word(WRITE_INDEX_OFFSET), read_index: word(READ_INDEX_OFFSET) }
}
