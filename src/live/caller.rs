//! The guard as one of the program's threads uses it.
//!
//! The state is in a thread-local with no destructor, because the SDK still calls back after glibc has run those.
//! A pthread key cleans up when a thread ends.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_void};
use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::OnceLock;

use super::plan::Plan;
use super::regions::Regions;
use super::slot::{Call, Slot};
use super::tripwire::{Key, Tripwire};
use super::{Guard, call_site, ffi};
use crate::check::ScopeId;
use crate::config::Contract;
use crate::event::{
    AUTOGRAD_PREFIX, Dispatch, Effect, Effects, Event, Function, Name, Nanos, Origin, RangeId, ThreadId,
};

/// After this many stacks a thread takes few more: its guesses are wrong, or the findings are suppressed.
const EAGER_STACKS: u32 = 1024;
const LAZY_STACK_INTERVAL: u32 = 64;

struct Local {
    /// Each guard has plans of its own, so one comparison notices both a new guard and new rules.
    plan: Cell<*const Plan>,
    member: Cell<Option<(&'static Guard, &'static Slot)>>,
    thread: Cell<ThreadId>,
    calls: Cell<u64>,
    system_name: Cell<[u8; 16]>,
    is_autograd: Cell<bool>,
    depth: Cell<u32>,
    has_frames: Cell<bool>,
    has_launched: Cell<bool>,
    suspicions: Cell<u32>,
    regions: ManuallyDrop<RefCell<Option<Box<Regions>>>>,
}

thread_local! {
    static LOCAL: Local = const {
        Local {
            plan: Cell::new(ptr::null()),
            member: Cell::new(None),
            thread: Cell::new(ThreadId(0)),
            calls: Cell::new(0),
            system_name: Cell::new([0; 16]),
            is_autograd: Cell::new(false),
            depth: Cell::new(0),
            has_frames: Cell::new(false),
            has_launched: Cell::new(false),
            suspicions: Cell::new(0),
            regions: ManuallyDrop::new(RefCell::new(None)),
        }
    };
}

/// Sends the calling thread's events, each after its call site if it may break a contract.
pub struct Caller<'a> {
    pub guard: &'static Guard,
    plan: &'static Plan,
    slot: &'static Slot,
    local: &'a Local,
}

impl Guard {
    /// The first use on a thread allocates, and tells the checker its name.
    #[inline(always)]
    pub fn on_thread<R>(&'static self, body: impl FnOnce(&Caller<'_>) -> R) -> R {
        // SAFETY: the thread-local has no destructor, so it lasts as long as this thread, and `body` ends sooner.
        let local = unsafe { &*LOCAL.with(ptr::from_ref) };
        let plan = self.plan();
        let slot = match local.member.get() {
            Some((_, slot)) if ptr::eq(local.plan.get(), plan) => slot,
            _ => adopt(self, plan, local),
        };
        body(&Caller { guard: self, plan, slot, local })
    }
}

#[cold]
#[inline(never)]
fn adopt(guard: &'static Guard, plan: &'static Plan, local: &Local) -> &'static Slot {
    let known = local.member.get().filter(|(member_of, _)| ptr::eq(*member_of, guard));
    let slot = known.map_or_else(|| join(guard, plan, local), |(_, slot)| slot);
    local.plan.set(plan);
    let caller = Caller { guard, plan, slot, local };
    caller.change_frames(|regions| regions.extend(plan));
    caller.read_name();
    slot
}

fn join(guard: &'static Guard, plan: &'static Plan, local: &Local) -> &'static Slot {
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
    local.depth.take();
    local.has_launched.take();
    local.regions.replace(Some(Box::new(Regions::new(plan))));
    slot
}

extern "C" fn thread_ended(_: *mut c_void) {
    ffi::shield((), || {
        LOCAL.with(|local| {
            local.regions.take();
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
        self.plan.exports()
    }

    /// The time, if exports need it, or 0.
    #[inline]
    pub fn stamp(&self) -> Nanos {
        if self.exports() { super::now() } else { 0 }
    }

    /// Shows the watchdog where this thread is, until [`Self::leave_call`].
    #[inline]
    pub fn enter_call(&self, call: &'static Call) {
        self.slot.enter(call);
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
        self.local.is_autograd.set(name.starts_with(AUTOGRAD_PREFIX));
        self.guard.send(Event::ThreadNamed { thread: self.thread(), name: Name::new(name) });
    }

    /// Sends an [`Event::Enqueued`] or an [`Event::LaunchReturned`].
    #[inline(always)]
    pub fn launch(&self, event: Event) {
        if self.local.has_frames.get() {
            self.launch_in_frames(event)
        } else {
            self.guard.send(event)
        }
        // So that the stored report shows work at once.
        if !self.local.has_launched.replace(true) {
            self.guard.queue.wake_reader();
        }
    }

    #[inline(never)]
    fn launch_in_frames(&self, event: Event) {
        let count =
            |dispatch: Option<&Dispatch>| self.with_regions(|regions| regions.frames.launch(dispatch));
        let is_suspect = match &event {
            // HIP's helper kernels come from calls that are not launches.
            Event::Enqueued { dispatch, origin, .. } => *origin != Origin::Other && count(Some(dispatch)),
            _ => !self.plan.settings.trace_dispatches && count(None),
        };
        self.send_watched(event, is_suspect);
    }

    /// Sends an [`Event::Effects`] or an [`Event::CodeLoaded`].
    pub fn act(&self, event: Event) {
        let effects = match event {
            Event::Effects { effects, .. } => effects,
            _ => Effects::NONE.with(Effect::CodeLoad),
        };
        let is_autograd = self.local.is_autograd.get();
        let is_shared = (is_autograd || self.guard.watches_all_threads())
            && effects.0 & self.guard.slots.shared_with(self.slot, is_autograd).0 != 0;
        if is_shared || self.local.has_frames.get() {
            self.send_watched(event, self.with_regions(|regions| regions.frames.act(effects)) || is_shared);
        } else {
            self.guard.send(event);
        }
    }

    /// Sends an event that a contract applies to.
    #[inline]
    fn send_watched(&self, event: Event, is_suspect: bool) {
        if is_suspect && self.guard.wants_call_sites() {
            self.send_call_site();
        }
        if self.plan.settings.halt_on_error { self.guard.judge_now(&event) } else { self.guard.send(event) }
    }

    #[cold]
    fn send_call_site(&self) {
        let earlier = self.local.suspicions.get();
        self.local.suspicions.set(earlier.wrapping_add(1));
        if earlier < EAGER_STACKS || earlier.is_multiple_of(LAZY_STACK_INTERVAL) {
            self.guard.send(Event::CallSite { thread: self.thread(), site: Box::new(call_site::take()) });
        }
    }

    #[inline]
    pub fn push_range(&self, text: &[u8]) {
        let depth = self.local.depth.get();
        self.local.depth.set(depth.saturating_add(1));
        let name = self.enter_range(Key::Pushed(depth), text);
        self.guard.send(Event::RangePushed { thread: self.thread(), name, at: self.stamp() });
    }

    #[inline]
    pub fn pop_range(&self) {
        let depth = self.local.depth.get().saturating_sub(1);
        self.local.depth.set(depth);
        self.leave(Key::Pushed(depth), Event::RangePopped { thread: self.thread(), at: self.stamp() });
    }

    pub fn start_range(&self, range: RangeId, text: &[u8]) {
        let name = self.enter_range(Key::Started(range), text);
        self.guard.send(Event::RangeStarted { thread: self.thread(), range, name, at: self.stamp() });
    }

    pub fn stop_range(&self, range: RangeId) {
        self.leave(
            Key::Started(range),
            Event::RangeStopped { thread: self.thread(), range, at: self.stamp() },
        );
    }

    /// Says whether a contract applies to the function. If so, its violations get call sites until
    /// [`Self::unwatch_function`]. A no holds until [`Guard::rules_version`] changes.
    pub fn watch_function(&self, function: &Function) -> bool {
        self.change_frames(|regions| {
            let wire = regions.wire_for(&[&function.name, &function.qualified_name, &function.label]);
            wire.map(|wire| regions.frames.open(Key::Function, wire)).is_some()
        })
    }

    pub fn unwatch_function(&self) {
        self.change_frames(|regions| regions.frames.close(Key::Function));
    }

    pub(super) fn watch_scope(&self, scope: ScopeId, contracts: &[Contract]) {
        self.local.suspicions.take();
        let wire = Tripwire::new(&contracts.iter().collect::<Vec<_>>(), None);
        self.change_frames(|regions| regions.frames.open(Key::Scope(scope), wire));
    }

    pub(super) fn unwatch_scope(&self, scope: ScopeId) {
        self.change_frames(|regions| regions.frames.close(Key::Scope(scope)));
    }

    #[inline]
    fn enter_range(&self, key: Key, text: &[u8]) -> Name {
        self.with_regions(|regions| {
            let (name, is_watched) = regions.enter(key, text);
            if is_watched {
                self.publish(regions);
            }
            name
        })
    }

    #[inline]
    fn leave(&self, key: Key, event: Event) {
        if self.local.has_frames.get() && self.change_frames(|regions| regions.frames.close(key)) {
            self.send_watched(event, false);
        } else {
            self.guard.send(event);
        }
    }

    #[inline]
    fn change_frames<R>(&self, change: impl FnOnce(&mut Regions) -> R) -> R {
        self.with_regions(|regions| {
            let result = change(regions);
            self.publish(regions);
            result
        })
    }

    #[inline]
    fn publish(&self, regions: &Regions) {
        self.local.has_frames.set(!regions.frames.is_empty());
        let (for_autograd, for_all) = regions.frames.shared();
        self.slot.share(for_autograd, for_all);
    }

    #[inline]
    fn with_regions<R>(&self, body: impl FnOnce(&mut Regions) -> R) -> R {
        body(self.local.regions.borrow_mut().get_or_insert_with(|| Box::new(Regions::new(self.plan))))
    }
}
