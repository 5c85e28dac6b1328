//! The one checker: it records each event in the state, and shows it to the rules.
//!
//! It does no I/O and reads no clock.

mod account;
mod calls;
mod checkpoint;
mod report;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use checkpoint::Mark;

use crate::config::Rules;
use crate::event::{
    Activity, Counting, Coverage, Dispatch, Effect, Effects, Event, Evidence, OpenCall, Source, Span,
    StackId, ThreadId,
};
use crate::report::{Finding, Place, Totals};
use crate::rules::{Checks, Findings, Tick};
use crate::state::{Act, Completion, Entry, Left, Pairing, State};
pub use crate::state::{Prober, Symbolizer};

pub struct Checker {
    state: State,
    observers: Observers,
    checkpoints: checkpoint::Checkpoints,
}

/// The rules, what they have found and the account, apart from the state so that both can be borrowed at once.
#[derive(Default)]
struct Observers {
    checks: Checks,
    findings: Findings,
    accounts: account::Accounts,
}

/// Calls one hook of each active rule.
macro_rules! notify {
    ($observers:expr, $hook:ident, $what:expr, $state:expr) => {{
        let (what, state, $crate::check::Observers { checks, findings, .. }) =
            ($what, $state, &mut $observers);
        checks.each(
            #[inline(always)]
            |check| check.$hook(what, state, findings),
        );
    }};
}
use notify;

impl Observers {
    fn on_launch(&mut self) -> impl FnMut(Pairing<'_>, &State) {
        |pairing, state| {
            self.accounts.on_launch(&pairing, state);
            notify!(*self, on_launch, &pairing, state);
        }
    }
}

/// What the process should do after a tick.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Continue,
    /// Report and end: it will never end by itself.
    Stop,
}

impl Checker {
    pub fn new(rules: &Rules, source: Source, coverage: Coverage) -> Self {
        let state = State::new(source, coverage, &rules.settings);
        let mut checker = Self { state, observers: Observers::default(), checkpoints: Default::default() };
        checker.add_rules(rules);
        checker
    }

    /// Adds contracts, suppressions, severities and a hang timeout. They apply to what happens from now on.
    pub fn add_rules(&mut self, rules: &Rules) {
        self.state.regions.add_rules(rules);
        self.state.functions.match_again();
        self.observers.findings.add_rules(rules);
        let settings = &rules.settings;
        // `run` always names a folder, and sets `account` if anybody is going to read it.
        self.observers.accounts.has_sites |=
            settings.account || (settings.output.is_some() && !settings.supervised);
        self.observers.checks.configure(rules);
        self.activate();
    }

    /// For a source that starts to send more kinds of event.
    pub fn set_coverage(&mut self, coverage: Coverage) {
        self.state.coverage = coverage;
        self.activate();
    }

    fn activate(&mut self) {
        self.observers.checks.activate(&self.state, &self.observers.findings);
    }

    pub fn set_symbolizer(&mut self, symbolizer: Symbolizer) {
        self.state.symbolizer = Some(symbolizer);
    }

    pub fn set_prober(&mut self, prober: Prober) {
        self.state.memory.prober = Some(prober);
    }

    pub fn feed(&mut self, event: &Event) {
        let state = &mut self.state;
        match *event {
            Event::Call(ref call) => self.call(call),
            Event::Effects { thread, call, effects, at } => {
                state.saw_time(at);
                self.act(&Act::new(thread, Some(call), StackId::default(), effects));
            }
            Event::Enqueued { ref dispatch, origin, window, counting, at } => {
                state.saw_time(at);
                let enqueue = state.record_enqueue(dispatch, counting);
                notify!(self.observers, on_enqueue, &enqueue, &*state);
                if !enqueue.is_duplicate {
                    let listener = &mut self.observers.on_launch();
                    state.pair_dispatch(dispatch, enqueue.kernel, origin, window, listener);
                }
            }
            Event::Completed { ref dispatch, span } => self.complete(dispatch, span),
            Event::CounterValue { dispatch, counter, value } => {
                state.counters.add_value(dispatch, counter, value)
            }
            Event::Counted { ref dispatch, .. } => {
                notify!(self.observers, on_record, &state.end_record(dispatch), &*state)
            }

            Event::RangePushed { thread, ref name, at } => {
                state.saw_time(at);
                let entry = state.enter_range(thread, name, false);
                self.enter(entry, State::push_range);
            }
            Event::RangeStarted { thread, range, ref name, .. } => {
                let entry = state.enter_range(thread, name, range.is_call());
                self.enter(entry, |state, entry| state.start_range(range, entry));
            }
            Event::RangePopped { thread, .. } => self.leave(|state| state.pop_range(thread)),
            Event::RangeStopped { thread, range, .. } => self.leave(|state| state.stop_range(thread, range)),
            Event::FunctionEntered { thread, function, .. } => {
                let Some(call) = state.enter_function(thread, function) else { return };
                self.observers.checks.each(|check| check.on_python_call(&call, state));
                if let Some(entry) = call.is_region.then(|| state.enter_function_region(&call)).flatten() {
                    self.enter(entry, |_, _| None);
                }
            }
            Event::FunctionLeft { thread, .. } => self.leave(|state| state.leave_function(thread)),
            Event::Api(_) => {}
            _ => self.feed_rare(event),
        }
    }

    #[inline(never)]
    fn feed_rare(&mut self, event: &Event) {
        let state = &mut self.state;
        match *event {
            Event::Agent(ref agent) => state.add_agent(agent),
            Event::Kernel(ref symbol) => state.kernels.add(symbol),
            Event::KernelNamed { id, name } => state.kernels.name(id, name),
            Event::DynamicStack(id) => state.kernels.note_dynamic_stack(id),
            Event::CounterSet { agent, ref counters } => state.counters.expect(agent, counters),
            Event::Gate(window) => state.set_window(window),
            Event::CodeLoaded { thread, stack, ref object } => {
                state.record_code_load(thread, object);
                let effects = Effects::only(Effect::CodeLoad);
                self.act(&Act { detail: Some(&object.uri), ..Act::new(thread, None, stack, effects) });
            }
            Event::ManagedVariable { address, bytes } => state.record_managed_variable(address, bytes),
            Event::CodeUnloaded { load_base } => drop(state.memory.take(load_base)),
            Event::MappedBelowHip { address, bytes, epoch } => {
                state.memory.map_below_hip(address, bytes, epoch)
            }
            Event::UnmappedBelowHip { address } => state.memory.unmap_below_hip(address),
            Event::HostMemoryReachable => state.memory.is_host_reachable = true,
            Event::CopyQueued { id, thread } => state.record_queued_copy(id, thread),
            Event::CopyBegan { .. } => state.transfers += 1,
            Event::Function { id, ref function } => state.functions.add(id, function),
            Event::ThreadNamed { thread, ref name } => state.threads.name(thread, name),
            Event::ThreadEnded { thread } => {
                for left in state.close_regions(thread) {
                    self.leave(|_| Some(left));
                }
            }
            Event::WaitsOutsideHip(framework) => state.waits_outside_hip = Some(framework),
            Event::Test(ref test) => self.observers.findings.set_test(test.as_ref().map(ToString::to_string)),
            Event::Fault { .. } => state.faulted = true,
            Event::ExitBegan => state.begin_exit(),
            Event::Dropped(count) => {
                state.totals.dropped_events = state.totals.dropped_events.saturating_add(count);
                self.observers.findings.events_dropped(count);
                self.activate();
            }
            _ => {}
        }
        notify!(self.observers, on_event, event, &self.state);
        if let Event::ThreadEnded { thread } = *event {
            self.observers.accounts.thread_ended(thread);
            self.state.forget_thread(thread);
        }
    }

    fn complete(&mut self, seen: &Dispatch, span: Span) {
        let state = &mut self.state;
        state.saw_time(span.end);
        let Some(flight) = state.record_completion(seen, span) else {
            return notify!(self.observers, on_completion, &state.record_stray_completion(seen), &*state);
        };
        notify!(
            self.observers,
            on_completion,
            &Completion::InFlight { flight: &flight, seen, span },
            &*state
        );
        if flight.counting == Counting::Due {
            for overdue in state.await_record(flight) {
                notify!(self.observers, on_record_overdue, &overdue, &*state);
            }
        }
    }

    /// `keep` stores the entry in the state.
    #[inline]
    fn enter(&mut self, entry: Entry, keep: impl FnOnce(&mut State, Entry) -> Option<Left>) {
        if !entry.is_continued {
            self.observers.accounts.on_region_entered(&entry);
            notify!(self.observers, on_region_entered, &entry, &self.state);
        }
        self.leave(|state| keep(state, entry));
    }

    #[inline(always)]
    fn leave(&mut self, leave: impl FnOnce(&mut State) -> Option<Left>) {
        if let Some(left) = leave(&mut self.state) {
            self.observers.accounts.on_region_left(&left);
            notify!(self.observers, on_region_left, &left, &self.state);
        }
    }

    /// The thread's next `count` Python returns, and as many calls after them, only move calls up the tree.
    pub fn expect_moved_calls(&mut self, thread: ThreadId, count: usize) {
        self.state.functions.expect_moved_calls(thread, count);
    }

    /// Records a finding that was made outside the checker.
    pub fn add(&mut self, finding: Finding) {
        self.observers.findings.add(finding);
    }

    /// Takes what a look at the process shows. `activity` must be newer than every event that was fed.
    pub fn observe(&mut self, calls: Vec<OpenCall>, activity: Option<Activity>) {
        self.state.observed.calls = calls;
        if let Some(activity) = activity {
            self.state.observed.update(activity);
        }
    }

    /// Whether there is work whose end nothing has shown. Without dispatches, only a wait does.
    pub fn has_unseen_work(&self) -> bool {
        !self.state.shows(Evidence::Dispatches) && self.state.orders.running.has_unawaited_work()
    }

    /// Whether the exit has to wait, for a copy to end or to be found hung.
    pub fn holds_exit(&self) -> bool {
        let hang = &self.observers.checks.hang;
        hang.is_active && hang.check.holds_exit(&self.state)
    }

    /// Gives a finding the stacks of the blocked threads, and the place and site of the oldest work in flight.
    pub fn locate(&self, finding: &mut Finding) {
        let located =
            crate::rules::with_work_in_flight(finding.clone(), &self.state.flights(|_| true), &self.state);
        finding.place = Place { test: finding.place.test.take(), ..located.place };
        finding.related = located.related;
    }

    /// Runs the watchdog. Call it with no event waiting; `now` is the time that the process was seen to run.
    pub fn tick(&mut self, now: Duration, calls: &[OpenCall]) -> Action {
        calls.clone_into(&mut self.state.observed.calls);
        let (state, Observers { checks, findings, .. }) = (&mut self.state, &mut self.observers);
        state.sample(now);
        // After a fault the SDK waits at exit for kernels that will never complete.
        let mut must_stop = state.faulted && state.is_exiting() && !state.in_flight.is_empty();
        checks.each(|check| must_stop |= check.on_tick(Tick { now, calls }, state, findings));
        if must_stop { Action::Stop } else { Action::Continue }
    }

    /// The findings first seen since the last call.
    pub fn take_news(&mut self) -> Vec<Finding> {
        self.observers.findings.take_news()
    }

    pub fn has_error(&self) -> bool {
        self.observers.findings.has_error()
    }

    /// A measure of the GPU work seen, which only grows.
    pub fn work_seen(&self) -> u64 {
        self.state.work()
    }

    pub fn totals(&self) -> Totals {
        self.state.totals
    }
}
