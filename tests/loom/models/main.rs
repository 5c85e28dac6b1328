//! Runs the guard's lock-free code under loom, which tries the orders of threads and the stale reads that Rust allows.
//!
//! ```sh
//! cargo run --manifest-path tests/loom/Cargo.toml [PART_OF_A_NAME]
//! ```
//!
//! `LOOM_MAX_PREEMPTIONS` searches deeper. The files below are the guard's own: `std` and `crossbeam` are `../facade`.
//! This is a program because, as a test, it would also run those files' unit tests, outside any model.

extern crate std as crossbeam;

/// Loom's macro has no `const` form.
macro_rules! thread_local {
    (static $name:ident: $type:ty = const $value:block $(;)?) => {
        loom::thread_local!(static $name: $type = $value);
    };
}

macro_rules! guard_modules {
    ($($name:ident $path:literal)*) => {$(
        #[allow(dead_code, unused_imports)]
        #[path = $path]
        mod $name;
    )*};
}

guard_modules! {
    config "../../../src/config/settings.rs"
    event "../../../src/event/mod.rs"
    gate "../../../src/sdk/gate.rs"
    append_list "../../../src/live/append_list.rs"
    queue "../../../src/live/queue.rs"
    slot "../../../src/live/slot.rs"
    steps "../../../src/live/steps.rs"
}

mod gating;
mod sending;
mod threads;

/// Each model, after the number of preemptions that keeps it to seconds.
macro_rules! models {
    ($($preemptions:literal $model:path,)*) => { [$((stringify!($model), $preemptions, $model as fn())),*] };
}

fn main() {
    let models = models![
        3 threads::a_list_keeps_every_value_and_shows_only_whole_ones,
        3 threads::a_value_is_in_the_snapshot_or_its_pusher_sees_the_reader,
        3 threads::a_free_slot_goes_to_one_thread_and_is_clean,
        3 threads::the_watchdog_never_gives_a_call_an_earlier_serial_or_stack,
        3 gating::equal_readings_have_no_turn_between_them,
        3 gating::racing_turns_alternate_and_none_is_lost,
        2 sending::senders_wait_for_a_checker_that_drains,
        2 sending::each_drop_is_told_before_the_senders_next_event,
        2 sending::closing_frees_a_waiting_sender,
        2 sending::steps_and_events_keep_their_order,
        2 sending::a_step_never_overwrites_one_that_is_unread,
    ];
    let wanted = std::env::args().nth(1).unwrap_or_default();
    let chosen: Vec<_> = models.into_iter().filter(|(name, ..)| name.contains(&wanted)).collect();
    assert!(!chosen.is_empty(), "no model has `{wanted}` in its name");
    for (name, preemptions, model) in chosen {
        eprint!("{name}: ");
        let runs = std::explore(preemptions, model);
        assert!(runs > 1, "loom found no race to explore; let the main thread write, and the others read");
        eprintln!("holds in {runs} runs");
    }
}

fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}
