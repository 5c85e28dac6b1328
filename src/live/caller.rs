//! The guard as one of the program's threads uses it.
//!
//! The state is in a thread-local with no destructor, because the SDK still calls back after glibc has run those.
//! A pthread key cleans up when a thread ends.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_void};
use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::OnceLock;

use super::range_names::RangeNames;
use super::setup::Setup;
use super::slot::Slot;
use super::stacks::{self, ReturnSlot};
use super::{Guard, ffi};
use crate::event::{Event, HipFunction, Name, Nanos, RangeId, StackId, ThreadId};

#[derive(Default)]
struct Caches {
    names: RangeNames,
    stacks: stacks::Cache,
}

struct Local {
    member: Cell<Option<(&'static Guard, &'static Slot)>>,
    thread: Cell<ThreadId>,
    calls: Cell<u64>,
    system_name: Cell<[u8; 16]>,
    has_worked: Cell<bool>,
    caches: ManuallyDrop<RefCell<Option<Box<Caches>>>>,
}

thread_local! {
    static LOCAL: Local = const {
        Local {
            member: Cell::new(None),
            thread: Cell::new(ThreadId(0)),
            calls: Cell::new(0),
            system_name: Cell::new([0; 16]),
            has_worked: Cell::new(false),
            caches: ManuallyDrop::new(RefCell::new(None)),
        }
    };
}

/// Sends the calling thread's events.
pub struct Caller<'a> {
    pub guard: &'static Guard,
    setup: &'static Setup,
    slot: &'static Slot,
    local: &'a Local,
}

impl Guard {
    /// The first use on a thread allocates, and tells the checker its name.
    #[inline(always)]
    pub fn on_thread<R>(&'static self, body: impl FnOnce(&Caller<'_>) -> R) -> R {
        // SAFETY: the thread-local has no destructor, so it lasts as long as this thread, and `body` ends sooner.
        let local = unsafe { &*LOCAL.with(ptr::from_ref) };
        let slot = match local.member.get() {
            Some((guard, slot)) if ptr::eq(guard, self) => slot,
            _ => join(self, local),
        };
        body(&Caller { guard: self, setup: self.setup(), slot, local })
    }
}

#[cold]
#[inline(never)]
fn join(guard: &'static Guard, local: &Local) -> &'static Slot {
    static END_OF_THREAD: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
    // SAFETY: these calls take no pointer but the key's own. The key's value is never followed.
    let thread = unsafe {
        let mut key = 0;
        let create = || (libc::pthread_key_create(&mut key, Some(thread_ended)) == 0).then_some(key);
        if let Some(key) = *END_OF_THREAD.get_or_init(create) {
            libc::pthread_setspecific(key, ptr::dangling());
        }
        ThreadId(libc::syscall(libc::SYS_gettid) as u32)
    };
    let slot = guard.slots.claim(thread);
    local.member.set(Some((guard, slot)));
    local.thread.set(thread);
    local.system_name.take();
    local.has_worked.take();
    Caller { guard, setup: guard.setup(), slot, local }.read_name();
    slot
}

extern "C" fn thread_ended(_: *mut c_void) {
    ffi::shield((), || {
        LOCAL.with(|local| {
            local.caches.take();
            let Some((guard, slot)) = local.member.take() else { return };
            slot.free();
            if super::guard().is_some_and(|current| ptr::eq(current, guard)) {
                guard.send(Event::ThreadEnded { thread: local.thread.get() });
            }
        });
    });
}

impl Caller<'_> {
    /// The SDK's own record of it is stale in a forked child.
    #[inline]
    pub fn thread(&self) -> ThreadId {
        self.local.thread.get()
    }

    #[inline]
    pub fn exports(&self) -> bool {
        self.setup.exports()
    }

    /// The time, if exports need it, or 0.
    #[inline]
    pub fn stamp(&self) -> Nanos {
        if self.exports() { super::now() } else { 0 }
    }

    /// Shows the watchdog where this thread is, until [`Self::leave_call`].
    #[inline]
    pub fn enter_call(&self, call: &'static HipFunction, stack: StackId) {
        self.slot.enter(call, stack);
        let calls = self.local.calls.get() + 1;
        self.local.calls.set(calls);
        // Nothing tells of a new name, and threads mostly get theirs early, so look ever more rarely.
        if calls.is_power_of_two() {
            self.read_name();
        }
    }

    #[inline]
    pub fn leave_call(&self) {
        self.slot.leave();
    }

    /// The name and stack of the HIP call that this thread is in.
    pub fn open_call(&self) -> Option<(&'static str, StackId)> {
        self.slot.open_call().map(|call| (call.function.name, call.stack))
    }

    #[cold]
    fn read_name(&self) {
        let mut name = [0; 16];
        // SAFETY: the kernel writes at most 16 bytes.
        unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
        if self.local.system_name.replace(name) != name {
            self.set_name(&CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy());
        }
    }

    pub fn set_name(&self, name: &str) {
        self.guard.send(Event::ThreadNamed { thread: self.thread(), name: Name::new(name) });
    }

    /// With `halt_on_error` the event is checked here and now, so that the process stops on the offending call.
    #[inline(always)]
    pub fn send(&self, event: Event) {
        if self.setup.settings.halt_on_error { self.guard.judge_now(&event) } else { self.guard.send(event) }
    }

    /// Wakes the checker at the thread's first launch, so that the stored report shows work at once.
    #[inline(always)]
    pub fn note_work(&self) {
        if !self.local.has_worked.replace(true) {
            self.guard.queue.wake_reader();
        }
    }

    /// The stack of a call that this thread is in.
    #[inline(always)]
    pub fn stack(&self, caller: ReturnSlot) -> StackId {
        self.with_caches(|caches| caches.stacks.stack(caller))
    }

    pub fn whole_stack(&self) -> StackId {
        stacks::unwind_all()
    }

    #[inline]
    pub fn push_range(&self, text: &[u8]) {
        let name = self.with_caches(|caches| caches.names.get(text));
        self.guard.send(Event::RangePushed { thread: self.thread(), name, at: self.stamp() });
    }

    #[inline]
    pub fn pop_range(&self) {
        self.send(Event::RangePopped { thread: self.thread(), at: self.stamp() });
    }

    pub fn start_range(&self, range: RangeId, text: &[u8]) {
        let name = self.with_caches(|caches| caches.names.get(text));
        self.guard.send(Event::RangeStarted { thread: self.thread(), range, name, at: self.stamp() });
    }

    pub fn stop_range(&self, range: RangeId) {
        self.send(Event::RangeStopped { thread: self.thread(), range, at: self.stamp() });
    }

    #[inline(always)]
    fn with_caches<R>(&self, body: impl FnOnce(&mut Caches) -> R) -> R {
        body(self.local.caches.borrow_mut().get_or_insert_default())
    }
}
