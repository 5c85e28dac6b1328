//! The test that the process is running. It can be named before a guard starts, and a forked child inherits it.

use std::time::Duration;

use parking_lot::Mutex;

use crate::event::{Event, Name};

/// A forked child can inherit the lock as taken.
const PATIENCE: Duration = Duration::from_millis(100);

static TEST: Mutex<Option<Name>> = Mutex::new(None);

pub fn set_test(name: Option<&str>) {
    let name = name.map(Name::new);
    let is_same = TEST
        .try_lock_for(PATIENCE)
        .is_some_and(|mut test| std::mem::replace(&mut *test, name.clone()) == name);
    if let Some(guard) = super::guard().filter(|_| !is_same) {
        guard.send(Event::Test(name));
    }
}

/// For a guard that starts.
pub fn event() -> Event {
    Event::Test(TEST.try_lock_for(PATIENCE).and_then(|test| test.clone()))
}
