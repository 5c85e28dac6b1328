//! The one checker: it remembers what is in flight, and applies the rules to each event.
//!
//! It does no I/O and reads no clock. Its memory follows the work in flight and the number of distinct kernels,
//! never the length of the run.

mod call_tree;
mod checkpoint;
mod conclude;
mod contract;
mod copy;
mod counter;
mod dispatch;
mod fault;
mod findings;
mod functions;
mod hang;
mod launch;
mod ledger;
mod regions;
mod replays;
mod sites;
#[cfg(test)]
mod tests;
mod words;

use std::time::Duration;

pub use checkpoint::Mark;
pub use contract::ScopeId;
pub use hang::{DEFAULT_HANG_TIMEOUT, OpenCall, Watch};
pub use sites::Symbolizer;

use crate::config::{Contract, Rules};
use crate::event::{
    Counting, Coverage, Dispatch, Effect, Effects, Event, GraphStep, Nanos, Origin, Source, Span, ThreadId,
    Window,
};
use crate::report::{Finding, Outcome, Totals};
use contract::{Act, Contracts, Court};
use findings::Findings;
use launch::Sequel;
use ledger::{Flight, Ledger};

pub struct Checker {
    ledger: Ledger,
    findings: Findings,
    sites: sites::Sites,
    launches: launch::Launches,
    counters: counter::Counters,
    copies: copy::Copies,
    watchdog: hang::Watchdog,
    regions: regions::Regions,
    functions: functions::Functions,
    contracts: Contracts,
    checkpoints: checkpoint::Checkpoints,
}

/// Lends a contract what it needs to judge, and leaves the checker's other fields free.
macro_rules! court {
    ($checker:ident) => {
        &mut Court { ledger: &$checker.ledger, findings: &mut $checker.findings, sites: &mut $checker.sites }
    };
}

impl Checker {
    pub fn new(rules: &Rules, source: Source, coverage: Coverage) -> Self {
        let mut checker = Self {
            ledger: Ledger::new(source, coverage, &rules.settings),
            findings: Findings::default(),
            sites: sites::Sites::default(),
            launches: launch::Launches::default(),
            counters: counter::Counters::new(&rules.settings),
            copies: copy::Copies::default(),
            watchdog: hang::Watchdog::default(),
            regions: regions::Regions::default(),
            functions: functions::Functions::default(),
            contracts: Contracts::default(),
            checkpoints: checkpoint::Checkpoints::default(),
        };
        checker.add_rules(rules);
        checker
    }

    /// Adds contracts, suppressions, severities and a hang timeout. They apply to what happens from now on.
    pub fn add_rules(&mut self, rules: &Rules) {
        self.findings.add_rules(rules);
        self.watchdog.add_rules(rules);
        self.contracts.add_rules(rules);
        self.regions.match_again(&mut self.contracts);
        self.functions.match_again();
    }

    /// For a source that starts to send more kinds of event.
    pub fn set_coverage(&mut self, coverage: Coverage) {
        self.ledger.coverage = coverage;
    }

    pub fn set_symbolizer(&mut self, symbolizer: Symbolizer) {
        self.sites.symbolizer = Some(symbolizer);
    }

    pub fn feed(&mut self, event: &Event) {
        match *event {
            Event::Enqueued { ref dispatch, origin, window, counting, at } => {
                self.enqueued(dispatch, origin, window, counting, at);
            }
            Event::Completed { ref dispatch, span } => self.completed(dispatch, span),
            Event::CounterValue { dispatch, counter, value } => self.counters.value(dispatch, counter, value),
            Event::Counted { ref dispatch, .. } => self.counted(dispatch),
            Event::Agent(ref agent) => self.ledger.add_agent(agent),
            Event::Kernel(ref symbol) => self.ledger.kernels.add(symbol),
            Event::CounterSet { agent, ref counters } => {
                self.launches.are_counted = true;
                self.counters.expect(agent, counters);
            }
            Event::CountersUnavailable { agent, ref reason } => {
                self.counters.unavailable(agent, reason, &mut self.findings);
            }
            Event::Gate(window) => {
                self.ledger.set_window(window);
                self.contracts.gated(window);
            }

            Event::LaunchReturned { thread, call, status } => self.launch_returned(thread, call, status),
            Event::Graph { thread, step } => self.graph(thread, step),
            Event::Effects { thread, call, effects, at } => {
                self.ledger.saw_time(at);
                self.acted(&Act { thread, call: Some(call), effects, detail: None });
            }
            Event::CodeLoaded { thread, ref object } => {
                let effects = Effects::NONE.with(Effect::CodeLoad);
                self.acted(&Act { thread, call: None, effects, detail: Some(&object.uri) });
            }
            Event::CopyBegan { thread, copy } => {
                self.copies.began(thread, copy, &self.ledger, &mut self.findings)
            }
            Event::CopyEnded { copy, .. } => self.copies.ended(copy.id),
            Event::CallSite { thread, ref site } => self.sites.offer(thread, site),

            Event::RangePushed { thread, ref name, at } => {
                self.ledger.saw_time(at);
                self.regions.push(thread, name, &mut self.contracts, court!(self));
            }
            Event::RangePopped { thread, .. } => self.regions.pop(thread, &mut self.contracts, court!(self)),
            Event::RangeStarted { thread, range, ref name, .. } => {
                self.regions.start(thread, range, name, &mut self.contracts, court!(self));
            }
            Event::RangeStopped { thread, range, .. } => {
                self.regions.stop(thread, range, &mut self.contracts, court!(self));
            }

            Event::Function { id, ref function } => self.functions.add(id, function),
            Event::FunctionEntered { thread, function, .. } => {
                self.functions.enter(thread, function, &mut self.regions, &mut self.contracts, court!(self));
            }
            Event::FunctionLeft { thread, .. } => {
                self.functions.leave(thread, &mut self.regions, &mut self.contracts, court!(self));
            }

            Event::ThreadNamed { thread, ref name } => self.ledger.threads.name(thread, name),
            Event::ThreadEnded { thread } => self.thread_ended(thread),
            Event::Fault { agent, address, ref reason } => {
                self.ledger.faulted = true;
                fault::report(agent, address, reason, &self.ledger, &self.regions, &mut self.findings);
            }
            Event::ExitBegan => self.ledger.begin_exit(),
            Event::Dropped(count) => self.dropped(count),
            Event::Api(_) | Event::Call(_) => {}
        }
    }

    fn enqueued(
        &mut self,
        dispatch: &Dispatch,
        origin: Origin,
        window: Window,
        counting: Counting,
        at: Nanos,
    ) {
        self.ledger.saw_time(at);
        let kernel = self.ledger.kernels.resolve(dispatch.kernel);
        if !self.ledger.ids.insert(dispatch.id.0) {
            return dispatch::enqueued_twice(dispatch, kernel, &self.ledger, &mut self.findings);
        }
        dispatch::check_enqueue(dispatch, kernel, &self.ledger, &mut self.findings);
        let is_helper = self.ledger.kernels[kernel].is_helper;
        let thread = self.ledger.threads.launched(dispatch.thread);
        let is_displaced = self.launches.dispatched(dispatch, origin, is_helper, thread);
        let is_autograd = thread.is_autograd;
        if is_displaced {
            self.contracts.displaced(dispatch.thread, court!(self));
        }

        self.functions.tree.launched(dispatch.thread, is_autograd);
        let watches = self.contracts.dispatched(dispatch, kernel, window, is_autograd, court!(self));
        self.sites.discard(dispatch.thread);
        let region =
            self.regions.innermost(dispatch.thread).or_else(|| self.functions.innermost(dispatch.thread));
        self.counters.enqueued(dispatch, counting, &self.ledger, &mut self.findings);
        self.ledger.take_off(Flight { dispatch: *dispatch, kernel, counting, region, watches });
    }

    fn completed(&mut self, dispatch: &Dispatch, span: Span) {
        self.ledger.saw_time(span.end);
        let Some(flight) = self.ledger.land(dispatch.id, span) else {
            let kernel = self.ledger.kernels.resolve(dispatch.kernel);
            let is_orphan = self.ledger.adopt(dispatch);
            return dispatch::completed_unasked(
                dispatch,
                kernel,
                is_orphan,
                &self.ledger,
                &mut self.findings,
            );
        };
        dispatch::check_completion(&flight, dispatch, span, &self.ledger, &mut self.findings);
        if !flight.watches.is_empty() {
            self.contracts.timed(&flight, span, court!(self));
        }
        if flight.counting == Counting::Due {
            self.counters.await_record(flight, &self.ledger, &mut self.findings);
        }
    }

    fn counted(&mut self, dispatch: &Dispatch) {
        let Some(record) = self.counters.counted(dispatch, &mut self.ledger, &mut self.findings) else {
            return;
        };
        let values = self.counters.named(dispatch.agent, &record);
        self.contracts.counted(dispatch, (record.kernel, &record.watches), values, court!(self));
    }

    fn launch_returned(&mut self, thread: ThreadId, call: &'static str, status: i32) {
        match self.launches.returned(thread, call, status, &mut self.ledger, &mut self.findings) {
            Sequel::Nothing => {}
            Sequel::Untraced => {
                let is_autograd = self.ledger.threads.launched(thread).is_autograd;
                self.functions.tree.launched(thread, is_autograd);
                self.contracts.launched_unseen(thread, call, is_autograd, court!(self));
            }
            Sequel::Displaced => self.contracts.displaced(thread, court!(self)),
        }
        self.sites.discard(thread);
    }

    fn graph(&mut self, thread: ThreadId, step: GraphStep) {
        match self.launches.graph(thread, step, &mut self.ledger) {
            Sequel::Nothing => {}
            Sequel::Untraced => {
                self.contracts.replayed_unseen(thread, self.ledger.threads.is_autograd(thread), court!(self));
            }
            Sequel::Displaced => self.contracts.displaced(thread, court!(self)),
        }
    }

    fn acted(&mut self, act: &Act<'_>) {
        let is_autograd = self.ledger.threads.is_autograd(act.thread);
        self.functions.tree.acted(act.thread, is_autograd, act.effects);
        self.contracts.acted(act, is_autograd, court!(self));
        self.sites.discard(act.thread);
    }

    fn thread_ended(&mut self, thread: ThreadId) {
        self.functions.thread_ended(thread, &mut self.regions, &mut self.contracts, court!(self));
        self.regions.thread_ended(thread, &mut self.contracts, court!(self));
        self.ledger.threads.remove(thread);
        self.sites.discard(thread);
    }

    fn dropped(&mut self, count: u64) {
        self.ledger.totals.dropped_events += count;
        self.findings.events_dropped(count);
        // The end of any open region may be among the lost events.
        self.contracts.abandon_regions();
    }

    /// Records a finding that was made outside the checker.
    pub fn add(&mut self, finding: Finding) {
        self.findings.add(finding);
    }

    /// Runs the watchdog. Call it with no event waiting; `now` is the time that the process was seen to run.
    pub fn tick(&mut self, now: Duration, calls: &[OpenCall]) -> Watch {
        self.ledger.sample(now);
        self.launches.tick(now, &self.ledger, &mut self.findings);
        self.watchdog.tick(now, calls, &self.ledger, &self.regions, &mut self.findings)
    }

    /// The findings first seen since the last call.
    pub fn take_news(&mut self) -> Vec<Finding> {
        self.findings.take_news()
    }

    pub fn has_error(&self) -> bool {
        self.findings.has_error()
    }

    /// False once the first few violations have their stacks. A checkpoint or a new scope renews it.
    pub fn wants_call_sites(&self) -> bool {
        self.sites.are_wanted()
    }

    pub fn totals(&self) -> Totals {
        self.ledger.totals
    }

    /// Opens a region on `thread` that has contracts of its own, and keeps their findings apart.
    pub fn open_scope(&mut self, thread: ThreadId, name: &str, contracts: Vec<Contract>) -> ScopeId {
        self.sites.renew();
        self.contracts.open_scope(thread, name, contracts, self.findings.with_same_rules())
    }

    /// Closes a scope to further work. Its dispatches can still be timed and counted until it is taken.
    pub fn end_scope(&mut self, scope: ScopeId) {
        self.contracts.end_scope(scope, court!(self));
    }

    /// Gives a scope's verdict and forgets it. With `keep`, its findings also go in the process's report.
    pub fn take_scope(&mut self, scope: ScopeId, keep: bool) -> Outcome {
        self.end_scope(scope);
        let outcome = Outcome::from(self.contracts.take_scope(scope, &self.ledger, &mut self.findings));
        if keep {
            outcome.findings.iter().cloned().for_each(|finding| self.add(finding));
        }
        outcome
    }
}
