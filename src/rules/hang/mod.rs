//! `hang`: kernels, copies and host functions end, and HIP calls return, within the timeout.

mod describe;
mod progress;

use std::time::Duration;

use rustc_hash::FxHashMap;

use self::progress::{Progress, Subject};
use super::{Check, Findings, Moment, Tick};
use crate::config::Rules;
use crate::event::{AgentId, Evidence, HipStatus, Op, OpenCall};
use crate::report::words::duration;
use crate::report::{Ending, Finding, History, Rule, RuleId, Severity};
use crate::sorted::sorted_by_key;
use crate::state::{Call, Completion, Query, Site, State, Work};

pub const HANG: Rule = Rule {
    id: RuleId("hang"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[Evidence::Process],
    history: History::NoLoss,
    text: "\
A kernel, a copy, a host function or a HIP call has stood still for `hang_timeout`. The finding names the oldest such
work, with the line that queued it, its region and entry, and the stack of each thread that is blocked in HIP.

| what stands still | error if, for as long, | otherwise |
|---|---|---|
| the oldest kernel of a queue | its GPU has completed no other | a warning |
| a DMA copy, or a host function that has begun | no other work has ended | a warning |
| a HIP call, with no work in flight | no other work has ended | a warning for a launch, and nothing for other calls |

A stream can wait only for work that was queued earlier, so a clock starts again whenever such work ends. A deep backlog
that moves is therefore no hang, nor is a stream that waits for one. A call that keeps touching new memory is at work,
as when a first launch loads its code. Calls that load modules, and those before the first launch or copy, get at least
10 minutes.

| `hang_timeout` | reported after | then, for an error |
|---|---|---|
| set | that time | the guard raises any `hang_signal` and ends the process with 86 |
| not set | 10 minutes | the process goes on, unless it is exiting; the finding becomes a warning if progress resumes |

`exit` waits for the copies in flight, so one that never ends fails even if the program does not wait for it. After
`_exit`, a copy that has not ended within a second is inconclusive.

With `trace_dispatches = false`, a hung kernel shows in the call, the copy, the loop of queries or the `exit` that waits
for it, and the hardware queues' read indices show whether a backlog moves. Persistent kernels, collectives that wait for
a peer and streams that wait for a flag look like hangs, so set the timeout above their longest wait.",
};

/// Long, because persistent kernels and collectives that wait for a peer are legal.
pub const DEFAULT_HANG_TIMEOUT: Duration = Duration::from_secs(600);
/// The work in flight is looked at this many times within the timeout, and at least once in the interval.
const LOOKS_PER_TIMEOUT: u32 = 16;
const LONGEST_INTERVAL: Duration = Duration::from_millis(500);
/// Functions that compile or read files, and can take long with no sign of life.
const LOADERS: [&str; 4] = ["hipInit", "hipModuleLoad", "hipLibraryLoad", "hipLink"];

/// Something that has stood still for the timeout.
#[derive(Clone, Copy)]
struct Stall {
    subject: Subject,
    since: Duration,
    /// Nothing else moves either.
    is_certain: bool,
}

impl Stall {
    fn key(&self) -> (Subject, bool) {
        (self.subject, self.is_certain)
    }

    fn ended(&self, now: Duration, findings: &mut Findings) {
        findings.amend(HANG, self.key(), |finding| {
            finding.severity = Severity::Warning;
            finding
                .details
                .push(format!("it moved again after {}", duration(now.saturating_sub(self.since))));
        });
    }
}

#[derive(Default)]
pub struct Hangs {
    timeout: Option<Duration>,
    progress: Progress,
    next_look: Duration,
    last_look: Duration,
    /// The stalls that were reported and have not ended.
    reported: FxHashMap<(Subject, bool), (Stall, Severity)>,
    last_launch: Option<Site>,
    polling: Option<Polling>,
}

/// Queries that keep finding work not ready. Where dispatches are not traced, they stand for a blocked call.
#[derive(Clone, Copy)]
struct Polling {
    site: Site,
    query: Query,
    since: Option<Duration>,
    /// [`State::work`] at the last query. After new work, a query is no longer part of the same wait.
    work: u64,
    /// There has been one since the last look.
    is_fresh: bool,
}

impl Check for Hangs {
    fn examined(&self, _: RuleId, state: &State) -> Option<u64> {
        let kernels = state.totals.enqueued.max(state.launches.calls);
        Some(kernels + state.observed.activity.copies_ended + self.progress.host_functions_queued)
    }

    fn configure(&mut self, rules: &Rules) {
        self.timeout = rules.settings.hang_timeout.or(self.timeout);
        self.next_look = Duration::ZERO;
    }

    #[inline]
    fn on_work(&mut self, work: &Work<'_>, _: &State, _: &mut Findings) {
        match work.op {
            Op::Launch(_) => self.last_launch = Some(work.call.site()),
            Op::HostFunction => self.progress.host_functions_queued += 1,
            _ => {}
        }
    }

    #[inline]
    fn after_call(&mut self, call: &Call<'_>, state: &State, _: &mut Findings) {
        let Op::Query(awaited) = call.hip.op else { return };
        let query = Query::new(awaited, call);
        if call.hip.status != HipStatus::NOT_READY {
            self.polling.take_if(|polling| polling.query == query);
        } else if !state.shows(Evidence::Dispatches) {
            let work = state.work();
            let since = self.polling.filter(|polling| polling.work == work).and_then(|polling| polling.since);
            self.polling = Some(Polling { site: call.site(), query, since, work, is_fresh: true });
        }
    }

    #[inline]
    fn on_completion(&mut self, completion: &Completion<'_>, _: &State, _: &mut Findings) {
        if let Completion::InFlight { flight, .. } = completion {
            *self.progress.completions.entry((flight.dispatch.agent, flight.dispatch.queue)).or_default() +=
                1;
        }
    }

    fn on_tick(&mut self, Tick { now, calls }: Tick<'_>, state: &State, findings: &mut Findings) -> bool {
        self.progress.follow_calls(now, calls);
        if now < self.next_look {
            return false;
        }
        let timeout = self.timeout();
        (self.last_look, self.next_look) = (now, now + (timeout / LOOKS_PER_TIMEOUT).min(LONGEST_INTERVAL));
        self.progress.follow_work(now, state);
        let (progress, is_polling) = (&self.progress, self.polling.is_some());
        self.reported.retain(|&(subject, _), (stall, _)| {
            let goes_on = progress.heads.contains_key(&subject)
                || progress.began(subject).is_some()
                || (subject == Subject::Polling && is_polling);
            if !goes_on {
                stall.ended(now, findings);
            }
            goes_on
        });

        let mut stalls = self.stalled_work(now);
        // A call behind stalled work is a symptom, and that work's finding names it.
        if stalls.is_empty() {
            stalls.extend(self.stalled_polling(now).or_else(|| self.stalled_call(now, calls, state)));
        }
        let reported = stalls.iter().map(|stall| (self.report(stall, now, state, findings), stall));
        let worst = reported.filter(|(_, stall)| stall.is_certain).map(|(severity, _)| severity).max();
        let is_blocked = calls
            .iter()
            .filter_map(|call| self.progress.began(call.into()))
            .any(|began| began + timeout <= now);
        match worst {
            Some(Severity::Error) => self.timeout.is_some() || state.is_exiting(),
            // A lost completion looks the same, but keeps neither a thread nor the SDK waiting.
            Some(Severity::Inconclusive) if state.totals.dropped_events > 0 => {
                state.is_exiting() || (self.timeout.is_some() && is_blocked)
            }
            _ => false,
        }
    }

    fn conclude(&self, moment: Moment, state: &State, findings: &mut Findings) {
        let observed = &state.observed;
        for (stall, _) in self.reported.values() {
            let goes_on = match stall.subject {
                Subject::Dispatch(id) => state.in_flight.get(id).is_some(),
                Subject::Task(id) => observed.activity.tasks.iter().any(|task| task.id == id),
                Subject::Polling => self.polling.is_some(),
                call => observed.calls.iter().any(|open| call == open.into()),
            };
            if !goes_on {
                stall.ended(self.last_look, findings);
            }
        }
        if let Some(copy) = observed.copy_due_at_exit()
            && moment == Moment::End(Ending::Exited)
            && self.reported.is_empty()
        {
            findings.raise(HANG, (), || {
                let finding =
                    Finding::new(HANG, "the process ended with a copy in flight, which may never have ended");
                describe::at_task(finding.severity(Severity::Inconclusive), copy, state)
                    .help("wait for the copy before the process ends")
            });
        }
    }
}

impl Hangs {
    pub const RULES: &[Rule] = &[HANG];

    /// Whether the exit has to wait, for a copy to end or to be found hung.
    pub fn holds_exit(&self, state: &State) -> bool {
        let has_verdict = self.reported.values().any(|(stall, _)| stall.is_certain);
        state.observed.copy_due_at_exit().is_some() && !has_verdict && !state.faulted
    }

    fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(DEFAULT_HANG_TIMEOUT)
    }

    /// The oldest stalled work. What else has stalled may be behind it. Behind a kernel, each other GPU that has
    /// stopped altogether is given too.
    fn stalled_work(&self, now: Duration) -> Vec<Stall> {
        let is_overdue = |since: Duration| since + self.timeout() <= now;
        let heads = sorted_by_key(&self.progress.heads, |(_, head)| (head.order, head.since));
        // A host function that began a moment later than a kernel was queued is still what holds that up.
        let is_behind_host_function = |since: Duration| {
            heads.iter().any(|(_, head)| {
                head.is_running() && !is_overdue(head.since) && head.since <= since + self.timeout() / 2
            })
        };
        let (mut stalls, mut gpus) = (Vec::new(), Vec::<AgentId>::new());
        for &(&subject, head) in heads.iter().filter(|(_, head)| is_overdue(head.since)) {
            let is_certain = is_overdue(self.progress.others_moved_at(head));
            let gpu = head.queue.map(|(gpu, _)| gpu);
            let is_first = stalls.is_empty() && (head.is_running() || !is_behind_host_function(head.since));
            let is_other_gpu = is_certain && !gpus.is_empty() && gpu.is_some_and(|gpu| !gpus.contains(&gpu));
            if is_first || is_other_gpu {
                stalls.push(Stall { subject, since: head.since, is_certain });
                gpus.extend(gpu);
            }
        }
        stalls
    }

    fn stalled_polling(&mut self, now: Duration) -> Option<Stall> {
        let (timeout, polling) = (self.timeout(), self.polling.as_mut()?);
        let since = (*polling.since.get_or_insert(now)).max(self.progress.moved_at);
        let is_stalled = std::mem::take(&mut polling.is_fresh) && since + timeout <= now;
        (is_stalled && self.progress.heads.is_empty()).then_some(Stall {
            subject: Subject::Polling,
            since,
            is_certain: true,
        })
    }

    /// The call that has been blocked for longest with no work in flight to explain it.
    fn stalled_call(&self, now: Duration, calls: &[OpenCall], state: &State) -> Option<Stall> {
        let progress = &self.progress;
        // The other threads may be waiting for the one that starts HIP or loads code.
        let is_loading =
            calls.iter().any(|call| LOADERS.iter().any(|name| call.function.name.starts_with(name)));
        let is_starting = state.work() == 0 && !calls.iter().any(|call| call.function.role.is_launch());
        let timeout =
            self.timeout().max(if is_loading || is_starting { DEFAULT_HANG_TIMEOUT } else { Duration::ZERO });
        let is_overdue = |since: Duration| since + timeout <= now;

        let is_certain = progress.heads.is_empty() && is_overdue(progress.moved_at);
        // A launch waits for nothing but room in its queue, and no queue is standing still.
        let have_queues_room = state.shows(Evidence::Dispatches)
            && !is_overdue(progress.moved_at)
            && progress.heads.values().all(|head| head.still_since + timeout / 2 > now);
        let suspects =
            calls.iter().filter(|call| is_certain || (have_queues_room && call.function.role.is_launch()));
        let stalls = suspects.filter_map(|call| {
            let since = progress.began(call.into())?.max(progress.loaded_at);
            is_overdue(since).then_some(Stall { subject: call.into(), since, is_certain })
        });
        stalls.min_by_key(|stall| stall.since)
    }

    fn report(&mut self, stall: &Stall, now: Duration, state: &State, findings: &mut Findings) -> Severity {
        let severity = match self.reported.get(&stall.key()) {
            Some(&(_, severity)) => severity,
            None if state.faulted => Severity::Error,
            None => findings.raise(HANG, stall.key(), || self.describe(stall, now, state)),
        };
        self.reported.entry(stall.key()).or_insert((*stall, severity));
        severity
    }
}
