//! Waits whose limit a stopped process does not use up.

use std::thread;
use std::time::{Duration, Instant};

const FIRST_NAP: Duration = Duration::from_micros(20);
const LAST_NAP: Duration = Duration::from_millis(2);
/// A longer turn means that the process was stopped, and with it the threads that are waited for.
const LONGEST_TURN: Duration = Duration::from_millis(100);

/// Asks at least once, and for up to `limit`.
pub fn wait_while(limit: Duration, mut must_wait: impl FnMut() -> bool) {
    let (mut waited, mut nap, mut turn) = (Duration::ZERO, FIRST_NAP, Instant::now());
    while must_wait() && waited < limit {
        thread::sleep(nap);
        nap = (2 * nap).min(LAST_NAP);
        waited += std::mem::replace(&mut turn, Instant::now()).elapsed().min(LONGEST_TURN);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stop_does_not_use_up_the_limit_but_waiting_does() {
        let (limit, mut turns) = (3 * LONGEST_TURN, 0);
        wait_while(limit, || {
            if turns == 0 {
                thread::sleep(limit);
            }
            turns += 1;
            true
        });
        assert!(turns > 3, "{turns}");
    }
}
