//! The queue, and its lane for Python's steps. Each event carries a number in place of its thread.

use std::ops::Range;
use std::thread::spawn;

use crate::event::{Event, ThreadId};
use crate::queue::{self, Queue};
use crate::steps::{self, Step};

const FULL: u32 = queue::CAPACITY as u32;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Heard {
    Number(u32),
    Dropped(u64),
}

fn send(queue: &Queue, numbers: Range<u32>) {
    numbers.for_each(|number| queue.send(Event::ThreadEnded { thread: ThreadId(number) }));
}

fn step(queue: &Queue, numbers: Range<u32>) {
    numbers.for_each(|number| queue.send_step(Step(ThreadId(number), None)));
}

fn drain(queue: &Queue) -> Vec<Heard> {
    let mut heard = Vec::new();
    queue.drain(|event| {
        heard.push(match event {
            Event::ThreadEnded { thread } | Event::FunctionLeft { thread, .. } => Heard::Number(thread.0),
            Event::Dropped(count) => Heard::Dropped(*count),
            other => panic!("nobody sent {other:?}"),
        });
    });
    heard
}

/// What the checker hears if it drains once while `sender` runs, and once after.
fn hear(queue: &'static Queue, sender: fn(&Queue)) -> Vec<Heard> {
    let sender = spawn(move || sender(queue));
    let meanwhile = drain(queue);
    sender.join().unwrap();
    [meanwhile, drain(queue)].concat()
}

fn in_order(numbers: Range<u32>) -> Vec<Heard> {
    numbers.map(Heard::Number).collect()
}

pub fn senders_wait_for_a_checker_that_drains() {
    let queue = Queue::new();
    send(queue, 0..FULL);
    assert_eq!(hear(queue, |queue| send(queue, FULL..FULL + 2)), in_order(0..FULL + 2));
}

pub fn each_drop_is_told_before_the_senders_next_event() {
    let queue = Queue::new();
    // Nobody drains, so the last of these is dropped, and the next sender does not wait.
    send(queue, 0..FULL + 1);
    let heard = hear(queue, |queue| send(queue, FULL + 1..FULL + 3));
    let (mut numbers, mut dropped) = (0, 0);
    for each in &heard {
        match *each {
            Heard::Dropped(count) => dropped += count,
            Heard::Number(number) => {
                assert!(numbers + dropped >= u64::from(number), "a gap with no warning: {heard:?}");
                numbers += 1;
            }
        }
    }
    assert!(dropped > 0 && numbers + dropped == u64::from(FULL + 3), "{heard:?}");
}

pub fn closing_frees_a_waiting_sender() {
    let queue = Queue::new();
    send(queue, 0..FULL);
    let sender = spawn(|| send(queue, FULL..FULL + 1));
    queue.close();
    sender.join().unwrap();
    // One that had waited to the end would have counted a drop.
    assert_eq!(drain(queue), in_order(0..FULL));
}

pub fn steps_and_events_keep_their_order() {
    let sender = |queue: &Queue| {
        step(queue, 0..1);
        send(queue, 1..2);
        step(queue, 2..3);
    };
    assert_eq!(hear(Queue::new(), sender), in_order(0..3));
}

pub fn a_step_never_overwrites_one_that_is_unread() {
    const LANE: u32 = steps::CAPACITY as u32;
    let queue = Queue::new();
    step(queue, 0..LANE);
    assert_eq!(hear(queue, |queue| step(queue, LANE..LANE + 2)), in_order(0..LANE + 2));
}
