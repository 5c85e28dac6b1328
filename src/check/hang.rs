//! `hang`: a busy GPU completes something, and a launch call returns, within the timeout.
//!
//! It times the lack of progress, not the age of a dispatch: a deep backlog that moves is no hang.

use std::collections::BTreeMap;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::dispatch::oldest_ids;
use super::findings::Findings;
use super::ledger::{Flight, Ledger};
use super::regions::Regions;
use super::words::duration;
use crate::config::Rules;
use crate::event::{AgentId, ThreadId};
use crate::report::{Finding, Place, Severity};
use crate::rules;

/// Long, because persistent kernels and collectives that wait for a peer are legal.
pub const DEFAULT_HANG_TIMEOUT: Duration = Duration::from_secs(600);
const LINES_SHOWN: usize = 8;

/// A HIP call that a thread is in. The same serial at two ticks is the same call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OpenCall {
    pub thread: ThreadId,
    pub call: &'static str,
    pub serial: u64,
    pub is_launch: bool,
}

/// What the process should do after a tick.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Watch {
    Carry,
    /// Report and end: it will never end by itself.
    Stop,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Subject {
    Gpu(AgentId),
    Call(ThreadId),
}

/// How long something has been in one state: a GPU at one count of completions, a thread in one call.
#[derive(Clone, Copy)]
struct Stall {
    state: u64,
    since: Duration,
    reported: Option<Severity>,
}

#[derive(Default)]
pub struct Watchdog {
    timeout: Option<Duration>,
    stalls: FxHashMap<Subject, Stall>,
}

/// What one tick sees.
struct Scene<'a> {
    now: Duration,
    calls: &'a [OpenCall],
    ledger: &'a Ledger,
    regions: &'a Regions,
}

impl Watchdog {
    pub fn add_rules(&mut self, rules: &Rules) {
        self.timeout = rules.settings.hang_timeout.or(self.timeout);
    }

    pub fn tick(
        &mut self,
        now: Duration,
        calls: &[OpenCall],
        ledger: &Ledger,
        regions: &Regions,
        findings: &mut Findings,
    ) -> Watch {
        // After a fault the SDK waits at exit for kernels that will never complete.
        if ledger.faulted && ledger.is_exiting() && !ledger.in_flight.is_empty() {
            return Watch::Stop;
        }
        let scene = Scene { now, calls, ledger, regions };
        self.follow(&scene, findings);

        let timeout = self.timeout.unwrap_or(DEFAULT_HANG_TIMEOUT);
        let is_overdue = |subject: &Subject| now.saturating_sub(self.stalls[subject].since) >= timeout;
        let gpus = ledger.gpus.iter().filter(|gpu| gpu.is_busy()).map(|gpu| Subject::Gpu(gpu.id));
        let mut overdue: Vec<_> = gpus.filter(is_overdue).collect();
        // A launch behind a hung GPU is a symptom, and that GPU's finding names it.
        if overdue.is_empty() {
            let launches = calls.iter().filter(|call| call.is_launch).map(|call| Subject::Call(call.thread));
            overdue.extend(launches.filter(is_overdue));
        }
        let is_blocked = calls.iter().any(|call| is_overdue(&Subject::Call(call.thread)));
        let worst = overdue.into_iter().map(|subject| self.report(subject, &scene, findings)).max();
        let must_stop = match worst {
            Some(Severity::Error) => self.timeout.is_some() || ledger.is_exiting(),
            // A lost completion looks the same, but keeps neither a thread nor the SDK waiting.
            Some(Severity::Inconclusive) if ledger.totals.dropped_events > 0 => {
                ledger.is_exiting() || (self.timeout.is_some() && is_blocked)
            }
            _ => false,
        };
        if must_stop { Watch::Stop } else { Watch::Carry }
    }

    /// Restarts the clock of all that has moved. A clock starts at a tick, so late and never early.
    fn follow(&mut self, scene: &Scene<'_>, findings: &mut Findings) {
        let busy = scene.ledger.gpus.iter().filter(|gpu| gpu.is_busy());
        let gpus = busy.map(|gpu| (Subject::Gpu(gpu.id), gpu.completed));
        let calls = scene.calls.iter().map(|call| (Subject::Call(call.thread), call.serial));
        let states: FxHashMap<_, _> = gpus.chain(calls).collect();
        self.stalls.retain(|subject, stall| {
            let goes_on = states.get(subject) == Some(&stall.state);
            if !goes_on {
                stall.ended(*subject, scene.now, findings);
            }
            goes_on
        });
        for (subject, state) in states {
            self.stalls.entry(subject).or_insert(Stall { state, since: scene.now, reported: None });
        }
    }

    /// Softens the hangs that ended after the last tick.
    pub fn conclude(&self, ledger: &Ledger, findings: &mut Findings) {
        for gpu in &ledger.gpus {
            let subject = Subject::Gpu(gpu.id);
            if let Some(stall) = self.stalls.get(&subject).filter(|stall| stall.state != gpu.completed) {
                stall.ended(subject, stall.since + self.timeout.unwrap_or(DEFAULT_HANG_TIMEOUT), findings);
            }
        }
    }

    fn report(&mut self, subject: Subject, scene: &Scene<'_>, findings: &mut Findings) -> Severity {
        let stall = self.stalls[&subject];
        let severity = stall.reported.unwrap_or_else(|| match scene.ledger.faulted {
            true => Severity::Error,
            false => findings.raise(rules::HANG, (subject, stall.state), || self.describe(subject, scene)),
        });
        self.stalls.insert(subject, Stall { reported: Some(severity), ..stall });
        severity
    }

    fn describe(&self, subject: Subject, scene: &Scene<'_>) -> Finding {
        let Scene { now, calls, ledger, regions } = *scene;
        let waited = |subject| duration(now.saturating_sub(self.stalls[&subject].since));
        let (message, flights, blocked) = match subject {
            Subject::Gpu(agent) => (
                format!("no kernel has completed for {}", waited(subject)),
                ledger.flights(|dispatch| dispatch.agent == agent),
                calls.iter().min_by_key(|call| self.stalls[&Subject::Call(call.thread)].since),
            ),
            Subject::Call(thread) => (
                format!("a launch call has not returned for {}", waited(subject)),
                ledger.flights(|_| true),
                calls.iter().find(|call| call.thread == thread),
            ),
        };
        let mut finding = with_work_in_flight(Finding::new(rules::HANG, message), &flights, ledger, regions);
        if let Some(blocked) = blocked {
            (finding.place.call, finding.place.thread) =
                (Some(blocked.call.to_owned()), Some(blocked.thread.0));
        }
        finding.details.extend(calls.iter().take(LINES_SHOWN).map(|&OpenCall { thread, call, .. }| {
            format!(
                "{} has been in {call} for {}",
                ledger.threads.describe(thread),
                waited(Subject::Call(thread))
            )
        }));
        if ledger.is_exiting() {
            finding = finding.detail("the program is exiting, and the SDK is waiting for this work");
        }
        if calls.is_empty() && !ledger.is_exiting() {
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
            findings.amend(rules::HANG, (subject, self.state), |finding| {
                finding.severity = Severity::Warning;
                finding
                    .details
                    .push(format!("it moved again after {}", duration(now.saturating_sub(self.since))));
            });
        }
    }
}

/// Places a finding at the oldest of `flights`, and adds a line for each of their queues.
pub fn with_work_in_flight(
    finding: Finding,
    flights: &[&Flight],
    ledger: &Ledger,
    regions: &Regions,
) -> Finding {
    let Some(oldest) = flights.first() else { return finding.at(ledger.here()) };
    let mut finding = finding.at(Place {
        region: oldest.region.map(|region| regions.name(region).to_string()),
        in_flight: oldest_ids(flights),
        ..ledger.place_of(&oldest.dispatch, oldest.kernel)
    });
    let mut queues = BTreeMap::new();
    for flight in flights {
        queues.entry((flight.dispatch.agent, flight.dispatch.queue)).or_insert((*flight, 0)).1 += 1;
    }
    let mut queues: Vec<_> = queues.into_values().collect();
    queues.sort_unstable_by_key(|(oldest, _)| oldest.dispatch.id);
    for (Flight { dispatch, kernel, region, .. }, depth) in queues.iter().take(LINES_SHOWN) {
        let region = region.map(|region| format!(", launched in region \"{}\"", regions.name(region)));
        finding.details.push(format!(
            "{} queue {}: {depth} in flight, oldest is dispatch {} {}{}",
            ledger.describe_agent(dispatch.agent),
            dispatch.queue,
            dispatch.id,
            ledger.kernels[*kernel].name,
            region.unwrap_or_default()
        ));
    }
    if queues.len() > LINES_SHOWN {
        finding.details.push(format!("and {} more queues", queues.len() - LINES_SHOWN));
    }
    finding
}
