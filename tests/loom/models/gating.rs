//! Pause and resume.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::thread::spawn;

use crate::config::Settings;
use crate::event::Window::{Paused, Resumed};
use crate::gate::Gate;
use crate::leak;

/// A launch reads the gate before and after the SDK looks at its counter context, and trusts equal readings.
pub fn equal_readings_have_no_turn_between_them() {
    let (gate, context_runs) = (leak(Gate::default()), leak(AtomicBool::new(true)));
    let toggler = spawn(|| {
        for towards in [Paused, Resumed] {
            gate.turn(towards, |window| context_runs.store(window == Resumed, Release));
        }
    });
    let (before, is_counted, after) = (gate.read(), context_runs.load(Acquire), gate.read());
    if before == after && !before.is_turning() {
        assert_eq!(is_counted, before.window() == Resumed);
    }
    toggler.join().unwrap();
}

pub fn racing_turns_alternate_and_none_is_lost() {
    let (gate, context_runs) = (leak(Gate::default()), leak(AtomicBool::new(false)));
    gate.reset(&Settings { start_paused: true, nested_pauses: true, ..Settings::default() });
    let togglers = [(); 2].map(|()| {
        spawn(|| {
            let follow =
                |window| assert_ne!(context_runs.swap(window == Resumed, Relaxed), window == Resumed);
            gate.turn(Resumed, follow);
            assert_eq!(gate.window(), Resumed);
            gate.turn(Paused, follow);
        })
    });
    gate.hold(|window| assert_eq!(context_runs.load(Relaxed), window == Resumed));
    togglers.into_iter().for_each(|toggler| toggler.join().unwrap());
    assert_eq!((gate.window(), gate.read().is_turning()), (Paused, false));
}
