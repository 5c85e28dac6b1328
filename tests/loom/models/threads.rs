//! The append-only list, and the slots that it holds.

use std::ptr;
use std::thread::spawn;

use crossbeam::atomic::AtomicCell;
use loom::cell::Cell;

use crate::append_list::AppendList;
use crate::event::{HipFunction, Role, StackId, ThreadId};
use crate::leak;
use crate::slot::Slots;

static LAUNCH: HipFunction = HipFunction { name: "launch", role: Role::Launch };
static SYNC: HipFunction = HipFunction { name: "sync", role: Role::Wait };

/// Loom fails a read of it that is not ordered after its making.
struct Plain(Cell<u32>);

// SAFETY: it is never written after it is made, and loom checks the rest.
unsafe impl Sync for Plain {}

pub fn a_list_keeps_every_value_and_shows_only_whole_ones() {
    let append_list = leak(AppendList::new());
    let read = || append_list.iter().map(|value: &Plain| value.0.get()).collect::<Vec<_>>();
    let pushers = [1, 2].map(|value| spawn(move || _ = append_list.push(Plain(Cell::new(value)))));
    let meanwhile = read();
    pushers.into_iter().for_each(|pusher| pusher.join().unwrap());
    let at_last = read();
    assert!(at_last == [1, 2] || at_last == [2, 1], "{at_last:?}");
    assert!(at_last.ends_with(&meanwhile), "{meanwhile:?}, then {at_last:?}");
}

/// A new guard publishes itself and takes the catalog, while the SDK adds a kernel and looks for a guard to tell.
pub fn a_value_is_in_the_snapshot_or_its_pusher_sees_the_reader() {
    let (catalog, has_started) = (leak(AppendList::new()), leak(AtomicCell::default()));
    let announcer = spawn(|| {
        catalog.push(7);
        has_started.load()
    });
    has_started.store(true);
    let known = catalog.snapshot();
    let was_sent: bool = announcer.join().unwrap();
    assert!(was_sent || known == [&7]);
}

pub fn a_free_slot_goes_to_one_thread_and_is_clean() {
    let slots = leak(Slots::new());
    let first = slots.claim(ThreadId(1));
    let claimers = [2, 3].map(|thread| {
        spawn(move || {
            let slot = slots.claim(ThreadId(thread));
            if ptr::eq(slot, first) {
                assert_eq!(slots.open_calls().count(), 0);
            }
            slot
        })
    });
    first.enter(&LAUNCH, StackId(1));
    first.free();
    let [second, third] = claimers.map(|claimer| claimer.join().unwrap());
    assert!(!ptr::eq(second, third));
}

/// Else a thread that moves from call to call could seem stuck in one.
pub fn the_watchdog_never_gives_a_call_an_earlier_serial_or_stack() {
    let slots = leak(Slots::new());
    let watchdog = spawn(|| {
        for seen in slots.open_calls().chain(slots.open_calls()) {
            let number = if seen.function.role.is_launch() { 1 } else { 2 };
            assert_eq!(seen.thread, ThreadId(7));
            assert!(seen.serial >= number && u64::from(seen.stack.0) >= number);
        }
    });
    let slot = slots.claim(ThreadId(7));
    slot.enter(&LAUNCH, StackId(1));
    slot.leave();
    slot.enter(&SYNC, StackId(2));
    watchdog.join().unwrap();
    let at_last: Vec<_> =
        slots.open_calls().map(|seen| (seen.function.name, seen.serial, seen.stack)).collect();
    assert_eq!(at_last, [("sync", 2, StackId(2))]);
}
