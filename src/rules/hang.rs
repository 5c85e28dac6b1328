//! `hang`: a busy GPU completes something, and a launch call returns, within the timeout.

use std::time::Duration;

use rustc_hash::FxHashMap;

use super::in_flight::{LINES_SHOWN, with_work_in_flight};
use super::{Check, Findings, Moment, OpenCall, Tick};
use crate::config::Rules;
use crate::event::{AgentId, Evidence, ThreadId};
use crate::report::words::duration;
use crate::report::{Finding, History, Rule, RuleId, Severity};
use crate::state::State;

pub const HANG: Rule = Rule {
    id: RuleId("hang"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[Evidence::Process],
    history: History::NoLoss,
    text: "\
A GPU has work in flight and has completed nothing for `hang_timeout`, or a launch call has been stuck for that long.
The finding names the GPU, each queue's oldest dispatch and the HIP call that each thread is blocked in.

The clock starts at the later of the GPU's last completion and its becoming busy, so a deep backlog that moves is no hang.

| `hang_timeout` | reported after | then |
|---|---|---|
| set | that time | the guard raises any `hang_signal` and ends the process with 86 |
| not set | 10 minutes | the process goes on, unless it is exiting; the finding becomes a warning if progress resumes |

At any lower severity the guard leaves the process running. Persistent kernels and collectives that wait for a peer
look like hangs, so set the timeout above their longest wait.",
};

/// Long, because persistent kernels and collectives that wait for a peer are legal.
pub const DEFAULT_HANG_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Subject {
    Gpu(AgentId),
    Call(ThreadId),
}

/// How long something has been in one state: a GPU at one count of completions, a thread in one call.
#[derive(Clone, Copy)]
struct Stall {
    progress: u64,
    since: Duration,
    reported: Option<Severity>,
}

#[derive(Default)]
pub struct Hangs {
    timeout: Option<Duration>,
    stalls: FxHashMap<Subject, Stall>,
}

/// What one tick sees.
struct View<'a> {
    now: Duration,
    calls: &'a [OpenCall],
    state: &'a State,
}

impl Check for Hangs {
    fn examined(&self, _: RuleId, state: &State) -> Option<u64> {
        Some(state.totals.enqueued.max(state.launches.calls))
    }

    fn configure(&mut self, rules: &Rules) {
        self.timeout = rules.settings.hang_timeout.or(self.timeout);
    }

    fn on_tick(&mut self, Tick { now, calls }: Tick<'_>, state: &State, findings: &mut Findings) -> bool {
        let view = View { now, calls, state };
        self.follow(&view, findings);

        let timeout = self.timeout.unwrap_or(DEFAULT_HANG_TIMEOUT);
        let is_overdue = |subject: &Subject| now.saturating_sub(self.stalls[subject].since) >= timeout;
        let gpus = state.gpus.iter().filter(|gpu| gpu.is_busy()).map(|gpu| Subject::Gpu(gpu.id));
        let mut overdue: Vec<_> = gpus.filter(is_overdue).collect();
        // A launch behind a hung GPU is a symptom, and that GPU's finding names it.
        if overdue.is_empty() {
            let launches = calls.iter().filter(|call| call.is_launch).map(|call| Subject::Call(call.thread));
            overdue.extend(launches.filter(is_overdue));
        }
        let is_blocked = calls.iter().any(|call| is_overdue(&Subject::Call(call.thread)));
        let worst = overdue.into_iter().map(|subject| self.report(subject, &view, findings)).max();
        match worst {
            Some(Severity::Error) => self.timeout.is_some() || state.is_exiting(),
            // A lost completion looks the same, but keeps neither a thread nor the SDK waiting.
            Some(Severity::Inconclusive) if state.totals.dropped_events > 0 => {
                state.is_exiting() || (self.timeout.is_some() && is_blocked)
            }
            _ => false,
        }
    }

    /// Softens the hangs that ended after the last tick.
    fn conclude(&self, _: Moment, state: &State, findings: &mut Findings) {
        for gpu in &state.gpus {
            let subject = Subject::Gpu(gpu.id);
            if let Some(stall) = self.stalls.get(&subject).filter(|stall| stall.progress != gpu.completed) {
                stall.ended(subject, stall.since + self.timeout.unwrap_or(DEFAULT_HANG_TIMEOUT), findings);
            }
        }
    }
}

impl Hangs {
    pub const RULES: &[Rule] = &[HANG];

    /// Restarts the clock of all that has moved. A clock starts at a tick, so late and never early.
    fn follow(&mut self, view: &View<'_>, findings: &mut Findings) {
        let busy = view.state.gpus.iter().filter(|gpu| gpu.is_busy());
        let gpus = busy.map(|gpu| (Subject::Gpu(gpu.id), gpu.completed));
        let calls = view.calls.iter().map(|call| (Subject::Call(call.thread), call.serial));
        let states: FxHashMap<_, _> = gpus.chain(calls).collect();
        self.stalls.retain(|subject, stall| {
            let goes_on = states.get(subject) == Some(&stall.progress);
            if !goes_on {
                stall.ended(*subject, view.now, findings);
            }
            goes_on
        });
        for (subject, progress) in states {
            self.stalls.entry(subject).or_insert(Stall { progress, since: view.now, reported: None });
        }
    }

    fn report(&mut self, subject: Subject, view: &View<'_>, findings: &mut Findings) -> Severity {
        let stall = self.stalls[&subject];
        let severity = stall.reported.unwrap_or_else(|| match view.state.faulted {
            true => Severity::Error,
            false => findings.raise(HANG, (subject, stall.progress), || self.describe(subject, view)),
        });
        self.stalls.insert(subject, Stall { reported: Some(severity), ..stall });
        severity
    }

    fn describe(&self, subject: Subject, view: &View<'_>) -> Finding {
        let View { now, calls, state } = *view;
        let waited = |subject| duration(now.saturating_sub(self.stalls[&subject].since));
        let (message, flights, blocked) = match subject {
            Subject::Gpu(agent) => (
                format!("no kernel has completed for {}", waited(subject)),
                state.flights(|dispatch| dispatch.agent == agent),
                calls.iter().min_by_key(|call| self.stalls[&Subject::Call(call.thread)].since),
            ),
            Subject::Call(thread) => (
                format!("a launch call has not returned for {}", waited(subject)),
                state.flights(|_| true),
                calls.iter().find(|call| call.thread == thread),
            ),
        };
        let mut finding = with_work_in_flight(Finding::new(HANG, message), &flights, state);
        if let Some(blocked) = blocked {
            (finding.place.call, finding.place.thread) =
                (Some(blocked.call.to_owned()), Some(blocked.thread.0));
        }
        finding.details.extend(calls.iter().take(LINES_SHOWN).map(|&OpenCall { thread, call, .. }| {
            format!(
                "{} has been in {call} for {}",
                state.threads.describe(thread),
                waited(Subject::Call(thread))
            )
        }));
        if state.is_exiting() {
            finding = finding.detail("the program is exiting, and the SDK is waiting for this work");
        }
        if calls.is_empty() && !state.is_exiting() {
            finding = finding
                .detail("no thread is waiting for it, so it may only be its completion record that was lost");
        }
        finding.help(match self.timeout {
            Some(_) => "if this kernel is meant to run so long, raise hang_timeout",
            None => {
                "set hang_timeout to end a hung process, or raise it if this kernel is meant to run so long"
            }
        })
    }
}

impl Stall {
    fn ended(&self, subject: Subject, now: Duration, findings: &mut Findings) {
        if self.reported.is_some() {
            findings.amend(HANG, (subject, self.progress), |finding| {
                finding.severity = Severity::Warning;
                finding
                    .details
                    .push(format!("it moved again after {}", duration(now.saturating_sub(self.since))));
            });
        }
    }
}
