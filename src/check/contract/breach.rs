//! The clauses that one event can break. Each is reported at that event, with its call site.

use std::hash::Hash;
use std::time::Duration;

use super::plan::{self, Plan, Tally};
use super::{Act, Court, Watch};
use crate::check::ledger::{KernelIndex, Ledger};
use crate::check::words::{duration, list};
use crate::config::Contract;
use crate::event::{Dispatch, Effect, Nanos, ThreadId, Window};
use crate::report::text::quantity;
use crate::report::{Finding, Place, Rule, Severity};
use crate::rules;

/// The subject of a broken `max_launches`, whose total is added when the entry ends.
pub const TOO_MANY_LAUNCHES: &str = "max_launches";

impl Watch {
    /// How a finding's sentence begins: `entry 5 of region "step"`, or `while paused, the process`.
    pub(super) fn who(&self, contract: &Contract) -> String {
        let when = match contract.when {
            Some(Window::Paused) => "while paused, ",
            Some(Window::Resumed) => "while resumed, ",
            None => "",
        };
        match (&self.region, &contract.region) {
            (None, _) => format!("{when}the process"),
            (Some(scope), None) => format!("{when}\"{scope}\""),
            (Some(region), Some(_)) => format!("{when}entry {} of region \"{region}\"", self.entry),
        }
    }

    /// What tells this contract's findings on this region from all others.
    pub(super) fn subject<'a, T: Hash>(&'a self, contract: &'a Contract, rest: T) -> impl Hash + use<'a, T> {
        (std::ptr::from_ref(contract) as usize, &self.region, rest)
    }

    /// Adds the contract, region and entry to a finding.
    pub(super) fn locate(&self, contract: &Contract, mut finding: Finding) -> Finding {
        finding.place.region = self.region.as_ref().map(ToString::to_string);
        finding.place.entry = self.region.as_ref().map(|_| self.entry);
        finding.place.contract = Some(contract.location.clone());
        finding
    }
}

pub struct Breach<'a, 'b> {
    plan: &'a mut Plan,
    watch: &'a Watch,
    court: &'a mut Court<'b>,
}

impl<'a, 'b> Breach<'a, 'b> {
    pub fn new(plan: &'a mut Plan, watch: &'a Watch, court: &'a mut Court<'b>) -> Self {
        Self { plan, watch, court }
    }

    /// The contracts that are past their warm-up, by their place in the plan.
    fn each(&mut self, mut judge: impl FnMut(&mut Self, usize, &Contract)) {
        let contracts = std::mem::take(&mut self.plan.contracts);
        let turn = self.watch.turn;
        for (index, contract) in contracts.iter().enumerate().filter(|(_, contract)| turn > contract.warmup) {
            judge(self, index, contract);
        }
        self.plan.contracts = contracts;
    }

    /// `describe` is given the start of the sentence. `caller` is the thread, if it is still in the offending call.
    fn raise(
        &mut self,
        rule: Rule,
        contract: &Contract,
        subject: impl Hash,
        caller: Option<ThreadId>,
        describe: impl FnOnce(String, &Ledger) -> Finding,
    ) {
        let Court { ledger, findings, sites } = self.court;
        let findings = self.plan.own_findings.as_mut().unwrap_or(findings);
        findings.raise(rule, self.watch.subject(contract, subject), || {
            let mut finding = self.watch.locate(contract, describe(self.watch.who(contract), ledger));
            finding.backtrace = caller.map(|thread| sites.backtrace(thread)).unwrap_or_default();
            finding
        });
        if caller.is_some() {
            sites.spend();
        }
    }

    pub fn effect(&mut self, effect: Effect, count: u64, act: &Act<'_>) {
        self.each(|breach, _, contract| {
            let Some(&budget) = contract.budgets.get(&effect).filter(|&&budget| count > budget) else {
                return;
            };
            breach.raise(
                rules::CONTRACT_FORBIDDEN,
                contract,
                (effect, act.call),
                Some(act.thread),
                |who, ledger| {
                    let kind = effect.name();
                    let deed = act
                        .call
                        .map_or_else(|| "loaded a code object".to_owned(), |call| format!("called {call}"));
                    let limit = match budget {
                        0 => format!("{kind} is forbidden"),
                        _ => format!("that is {kind} number {count} of at most {budget}"),
                    };
                    let mut finding =
                        Finding::new(rules::CONTRACT_FORBIDDEN, format!("{who} {deed}, and {limit}"))
                            .detail(format!("on {}", ledger.threads.describe(act.thread)))
                            .help(advice(effect, contract))
                            .at(Place {
                                kind: Some(kind.to_owned()),
                                ..place_of_call(act.thread, act.call, ledger)
                            });
                    finding.details.extend(act.detail.map(|uri| format!("from {uri}")));
                    finding
                },
            );
        });
    }

    pub fn launch_call(&mut self, thread: ThreadId, call: &'static str, tally: &Tally) {
        self.each(|breach, _, contract| {
            breach.launch_count(contract, thread, tally, |ledger| {
                (call.to_owned(), place_of_call(thread, Some(call), ledger))
            });
        });
    }

    pub fn uncounted_graph(&mut self, thread: ThreadId) {
        self.each(|breach, _, contract| {
            if !contract.total_launches.is_unbounded() {
                breach.raise(rules::CONTRACT_UNEXAMINED, contract, "graph", None, |who, ledger| {
                    Finding::new(
                        rules::CONTRACT_UNEXAMINED,
                        format!("{who} launched a graph, whose kernels were not counted"),
                    )
                    .help("a graph's kernels show only as dispatches: set trace_dispatches = true")
                    .at(place_of_call(thread, Some("hipGraphLaunch"), ledger))
                });
            }
        });
    }

    /// True if a contract needed to know whose each dispatch is.
    pub fn displaced(&mut self, thread: ThreadId) -> bool {
        let mut matters = false;
        self.each(|breach, _, contract| {
            if contract.counts_launches() || contract.judges_each_kernel() || contract.baseline {
                matters = true;
                breach.raise(rules::CONTRACT_UNEXAMINED, contract, "displaced", None, |who, ledger| {
                    let message = format!("{who} was not judged: a dispatch did not show in the call that made it");
                    Finding::new(rules::CONTRACT_UNEXAMINED, message)
                        .detail("that happens when threads share a hardware queue, or a queue is full")
                        .help("raise GPU_MAX_HW_QUEUES, synchronise more often, or count calls with trace_dispatches = false")
                        .at(place_of_call(thread, None, ledger))
                });
            }
        });
        matters
    }

    /// Reports the first launch past `max_launches`.
    fn launch_count(
        &mut self,
        contract: &Contract,
        thread: ThreadId,
        tally: &Tally,
        launch: impl FnOnce(&Ledger) -> (String, Place),
    ) {
        let count = tally.launches_for(contract);
        let Some(max) = contract.total_launches.max.filter(|&max| count.checked_sub(1) == Some(max)) else {
            return;
        };
        self.raise(rules::CONTRACT_LAUNCHES, contract, TOO_MANY_LAUNCHES, Some(thread), |who, ledger| {
            let (launch, place) = launch(ledger);
            Finding::new(
                rules::CONTRACT_LAUNCHES,
                format!("{who} launched more than {}", quantity(max, "kernel")),
            )
            .detail(format!("launch {count} is {launch}"))
            .help(format!("if the new launches are meant, raise {}", total_key(contract, "max_launches")))
            .at(place)
        });
    }

    pub fn dispatch(&mut self, dispatch: &Dispatch, index: KernelIndex, tally: &Tally) {
        let ledger = self.court.ledger;
        let kernel = &ledger.kernels[index];
        self.each(|breach, _, contract| {
            let mut broken = |clause: &str, describe: &dyn Fn() -> String| {
                breach.kernel(contract, clause, dispatch, index, Some(dispatch.thread), describe);
            };
            if let Some(pattern) = plan::ban_on(contract, kernel) {
                broken("never_kernels", &|| {
                    format!("which never_kernels forbids as \"{}\"", pattern.as_str())
                });
            } else if plan::may_be_banned(contract, index) {
                broken("never_kernels", &|| "which may be one that never_kernels forbids".to_owned());
            }
            if plan::is_unlisted(contract, kernel) {
                let only = || {
                    contract.only_kernels.iter().flatten().map(|pattern| format!("\"{}\"", pattern.as_str()))
                };
                broken("only_kernels", &|| format!("which is not in only_kernels = [{}]", list(only())));
            }
            if !plan::judges(contract, kernel) {
                return;
            }
            let scratch = u64::from(dispatch.scratch_bytes);
            if let Some(max) = contract.max_scratch_bytes.filter(|&max| scratch > max) {
                broken("max_scratch_bytes", &|| {
                    format!("which uses {scratch} bytes of scratch per work-item, of at most {max}")
                });
            }
            breach.launch_count(contract, dispatch.thread, tally, |ledger| {
                (ledger.describe(dispatch, index), ledger.place_of(dispatch, index))
            });
        });
    }

    pub fn kernel_time(&mut self, dispatch: &Dispatch, index: KernelIndex, time: Nanos) {
        let kernel = &self.court.ledger.kernels[index];
        self.each(|breach, _, contract| {
            if let Some(max) =
                plan::max_kernel_time(contract).filter(|&max| time > max && plan::judges(contract, kernel))
            {
                let show = |time| duration(Duration::from_nanos(time));
                let describe = || format!("which ran for {}, of at most {}", show(time), show(max));
                breach.kernel(contract, "max_kernel_time", dispatch, index, None, &describe);
            }
        });
    }

    pub fn counter(&mut self, dispatch: &Dispatch, index: KernelIndex, counter: &str, value: f64) {
        let kernel = &self.court.ledger.kernels[index];
        self.each(|breach, place, contract| {
            for (clause, bound) in
                contract.counters.iter().enumerate().filter(|(_, bound)| bound.counter == counter)
            {
                let applies = match &bound.kernel {
                    Some(pattern) => plan::means(contract, pattern, kernel),
                    None => plan::judges(contract, kernel),
                };
                if !applies {
                    continue;
                }
                breach.plan.bounds_met.insert((place, clause));
                if !bound.bounds.contains(value) {
                    breach.raise(
                        rules::CONTRACT_KERNEL,
                        contract,
                        (clause, index, dispatch.agent),
                        None,
                        |who, ledger| {
                            let fault = format!("whose {counter} is {value}, and should be {}", bound.bounds);
                            let mut finding =
                                launched(contract, &who, &fault, "counters", dispatch, index, ledger);
                            finding.place.counter = Some(counter.to_owned());
                            finding
                        },
                    );
                }
            }
        });
    }

    fn kernel(
        &mut self,
        contract: &Contract,
        clause: &str,
        dispatch: &Dispatch,
        index: KernelIndex,
        caller: Option<ThreadId>,
        fault: &dyn Fn() -> String,
    ) {
        self.raise(
            rules::CONTRACT_KERNEL,
            contract,
            (clause, index, dispatch.agent),
            caller,
            |who, ledger| {
                let finding = launched(contract, &who, &fault(), clause, dispatch, index, ledger);
                // A kernel without a name may be a listed one.
                let is_unproven = index == KernelIndex::UNKNOWN && clause.ends_with("_kernels");
                if is_unproven { finding.severity(Severity::Inconclusive) } else { finding }
            },
        );
    }
}

/// The key that set one end of the bound on all launches.
pub fn total_key(contract: &Contract, end: &'static str) -> &'static str {
    if contract.total_launches.min == contract.total_launches.max { "launches" } else { end }
}

/// Only a contract on a region can have a warm-up.
fn or_warm_up(contract: &Contract, advice: &str) -> String {
    match contract.region {
        Some(_) => format!("{advice}; if it happens only at first, set warmup"),
        None => advice.to_owned(),
    }
}

fn launched(
    contract: &Contract,
    who: &str,
    fault: &str,
    clause: &str,
    dispatch: &Dispatch,
    kernel: KernelIndex,
    ledger: &Ledger,
) -> Finding {
    let (gpu, thread) = (ledger.describe_agent(dispatch.agent), ledger.threads.describe(dispatch.thread));
    Finding::new(rules::CONTRACT_KERNEL, format!("{who} launched {}, {fault}", ledger.kernels[kernel].name))
        .detail(format!("dispatch {} on {gpu} queue {}, from {thread}", dispatch.id, dispatch.queue))
        .help(or_warm_up(contract, &format!("if this is meant, change {clause}")))
        .at(ledger.place_of(dispatch, kernel))
}

fn place_of_call(thread: ThreadId, call: Option<&str>, ledger: &Ledger) -> Place {
    // A call names no GPU, but a suppression by architecture should still reach it.
    let arch = ledger.busiest_gpu().and_then(|gpu| ledger.place_on(gpu).arch);
    Place { thread: Some(thread.0), call: call.map(str::to_owned), arch, ..ledger.here() }
}

fn advice(effect: Effect, contract: &Contract) -> String {
    match effect {
        Effect::HostSync => {
            "move the wait, or allow it in an inner region; frees and pageable copies wait too".into()
        }
        Effect::Allocation => or_warm_up(contract, "allocate beforehand"),
        Effect::DeviceToHost => "keep the value on the device, or budget the copy with at_most".into(),
        Effect::HostToDevice => "upload beforehand, or budget the copy with at_most".into(),
        Effect::CodeLoad => {
            or_warm_up(contract, "a kernel was compiled or loaded late: run it once beforehand")
        }
    }
}
