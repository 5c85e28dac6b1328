//! A stopped, starved or panicking checker, and exits at the wrong time.

use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;
use std::{env, thread};

use rocprof_guard::event::{Event, ThreadId};
use rocprof_guard::live::{self, Guard};
use rocprof_guard::report::Verdict;
use rocprof_guard::rules;

use super::{preloaded, stored_report, supervised};
use crate::support::{Ran, Run, compile};

/// Runs `body` under a guard, in a new process that runs only the calling test. That process gets None.
fn in_own_process(body: impl FnOnce(&'static Guard)) -> Option<Ran> {
    if env::var_os("IS_OWN_PROCESS").is_some() {
        body(live::start_without_sdk().unwrap());
        println!("the program lives");
        return None;
    }
    let test = Run::bare(env::current_exe().unwrap()).args([
        thread::current().name().unwrap(),
        "--exact",
        "--nocapture",
    ]);
    let ran = test.env("IS_OWN_PROCESS", "1").env("ROCPROF_GUARD_OUTPUT", "out").run();
    assert!(ran.stdout.contains("the program lives"), "{ran}");
    Some(ran)
}

fn enter_regions(guard: &'static Guard, count: u64) {
    for _ in 0..count {
        guard.open_region("step");
        guard.close_region();
    }
}

#[test]
fn a_panic_in_the_checker_is_inconclusive_and_the_program_lives() {
    let ran = in_own_process(|guard| {
        assert_eq!(guard.with_checker(|_| -> u8 { panic!("on purpose") }), None);
        enter_regions(guard, 50_000);
        assert_eq!(guard.with_checker(|checker| checker.totals()), None);
    });
    ran.map(|ran| ran.ends(Verdict::Inconclusive, &["guard-failed"]).says("the guard panicked: on purpose"));
}

#[test]
fn a_starved_checker_drops_events_and_owns_up_to_each() {
    const ENTRIES: u64 = 20_000;
    let ran = in_own_process(|guard| {
        let ((is_stuck, when_stuck), (release, when_released)) = (mpsc::channel(), mpsc::channel::<()>());
        let when_released = Mutex::new(when_released);
        guard.set_listener(Some(Arc::new(move |_| {
            let _ = is_stuck.send(());
            let _ = when_released.lock().unwrap().recv();
        })));
        guard.close_region();
        when_stuck.recv().unwrap();
        enter_regions(guard, ENTRIES);
        drop(release);
        // Or the end of this thread may be dropped too.
        guard.with_checker(|_| ());
    });
    let Some(report) = ran.map(|ran| ran.exits(87).report()) else { return };
    assert!(report.findings.iter().any(|finding| finding.rule == rules::EVENTS_DROPPED));
    assert_eq!(2 * report.regions[0].entries + report.totals.dropped_events, 2 * ENTRIES);
}

#[test]
fn a_slow_checker_loses_nothing() {
    in_own_process(|guard| {
        thread::scope(|threads| {
            let senders = [1, 2].map(|id| {
                threads.spawn(move || {
                    (0..60_000).for_each(|_| guard.send(Event::ThreadEnded { thread: ThreadId(id) }))
                })
            });
            while !senders.iter().all(|sender| sender.is_finished()) {
                guard.with_checker(|_| thread::sleep(Duration::from_millis(30)));
            }
        });
        assert_eq!(guard.with_checker(|checker| checker.totals().dropped_events), Some(0));
    });
}

#[test]
fn a_stopped_process_is_no_hang() {
    // The kernel is in flight all along. The process runs for a moment, and is stopped for longer than the timeout.
    let run = supervised(Run::script("launch add; sync")).rules("hang_timeout = '3s'");
    let mut running = run.fault("stall@1").env("SIM_STALL_MS", "4500").spawn();
    running.wait_until("the launch", |running| {
        stored_report(running).is_some_and(|report| report.totals.enqueued == 1)
    });
    // The simulated GPU must have begun its stall, or all of it would come after the stop.
    thread::sleep(Duration::from_millis(500));
    running.signal(libc::SIGSTOP);
    thread::sleep(Duration::from_millis(3300));
    running.signal(libc::SIGCONT);
    running.wait().passes();
}

#[test]
fn one_thread_can_exit_while_others_launch() {
    let others = "spawn worker { repeat 1000000 { range step { launch add; sync } } }; ".repeat(3);
    for (seed, ending) in (1..=6).zip(["exit", "_exit"].into_iter().cycle()) {
        let script = format!("launch add; {others}sleep {}; {ending} 0", 5 * seed);
        let run = preloaded(Run::script(&script))
            .rules("counters = ['SQ_WAVES']")
            .env("SIM_SEED", seed.to_string());
        let ran = run.run().exits(0);
        assert!(ran.rules().iter().all(|&rule| rule == "region-unbalanced"), "{ran}");
    }
}

#[test]
fn calls_from_exit_handlers_before_and_after_finalize_are_harmless() {
    let source = r#"
        #include <hip/hip_runtime.h>
        #include <rocprofiler-sdk-roctx/roctx.h>
        #include <stdlib.h>
        static void late(void) {
            for (int i = 0; i < 20000; i++) roctxRangePushA("late"), roctxRangePop();
            sim_launch("late");
            hipDeviceSynchronize();
        }
        __attribute__((constructor(101))) static void before_the_sdk(void) { atexit(late); }
        int main(void) {
            atexit(late);
            return sim_launch("kernel");
        }"#;
    let program = compile("late.c", source, &[]);
    assert_eq!(Run::guarded(&program).run().passes().report().totals.completed, 2);
}
