//! The clauses that one event can break. Each is reported at that event, with its call site.

use std::hash::Hash;
use std::time::Duration;

use super::declarations::{CONTRACT_FORBIDDEN, CONTRACT_KERNEL, CONTRACT_LAUNCHES, CONTRACT_UNEXAMINED};
use super::entry_info::EntryInfo;
use super::plan::{self, Plan, Tally};
use crate::config::Contract;
use crate::event::{Dispatch, Effect, Evidence, Nanos, StackId, ThreadId};
use crate::report::text::{quantity, short_name};
use crate::report::words::{duration, list};
use crate::report::{Finding, Place, Rule, Severity};
use crate::rules::Findings;
use crate::state::{Act, KernelIndex, KernelLaunch, State};

/// The subject of a broken `max_launches`, whose total is added when the entry ends.
pub const TOO_MANY_LAUNCHES: &str = "max_launches";

/// A launch, and its dispatch if that has shown.
pub struct Launched<'a> {
    launch: &'a KernelLaunch,
    pub kernel: KernelIndex,
    pub dispatch: Option<&'a Dispatch>,
}

impl<'a> Launched<'a> {
    pub fn new(launch: &'a KernelLaunch, dispatch: Option<&'a Dispatch>) -> Self {
        Self { launch, kernel: launch.kernel, dispatch }
    }

    pub fn scratch_bytes(&self, state: &State) -> u64 {
        let bytes =
            self.dispatch.map(|dispatch| dispatch.scratch_bytes).or(state.kernels[self.kernel].scratch_bytes);
        bytes.unwrap_or(0).into()
    }

    /// Whether it can take more scratch than [`Self::scratch_bytes`], and no dispatch will tell.
    pub fn is_scratch_in_doubt(&self, state: &State) -> bool {
        !state.shows(Evidence::Dispatches) && state.kernels[self.kernel].is_scratch_in_doubt()
    }

    fn stack(&self) -> StackId {
        self.launch.site.map(|site| site.stack).unwrap_or_default()
    }

    fn place(&self, state: &State) -> Place {
        let (thread, call) = (self.launch.thread, self.launch.site.map(|site| site.function.name));
        let of_call = state.place_of_call(thread, call);
        match self.dispatch {
            Some(dispatch) => Place {
                call: of_call.call,
                thread: (thread.0 != 0).then_some(thread.0),
                ..state.place_of(dispatch, self.kernel)
            },
            None => Place { kernel: Some(state.kernels[self.kernel].name.to_string()), ..of_call },
        }
    }
}

pub struct Violations<'a> {
    plan: &'a mut Plan,
    info: &'a EntryInfo,
    state: &'a State,
    findings: &'a mut Findings,
}

impl<'a> Violations<'a> {
    pub fn new(
        plan: &'a mut Plan,
        info: &'a EntryInfo,
        state: &'a State,
        findings: &'a mut Findings,
    ) -> Self {
        Self { plan, info, state, findings }
    }

    /// The contracts that are past their warm-up, by their place in the plan.
    fn each(&mut self, mut judge: impl FnMut(&mut Self, usize, &Contract)) {
        let contracts = std::mem::take(&mut self.plan.contracts);
        let turn = self.info.turn;
        for (index, contract) in contracts.iter().enumerate().filter(|(_, contract)| turn > contract.warmup) {
            judge(self, index, contract);
        }
        self.plan.contracts = contracts;
    }

    /// `describe` is given the start of the sentence.
    fn raise(
        &mut self,
        rule: Rule,
        contract: &Contract,
        subject: impl Hash,
        stack: StackId,
        describe: impl FnOnce(String) -> Finding,
    ) {
        let (info, findings) = (self.info, self.plan.own_findings.as_mut().unwrap_or(self.findings));
        let describe = || info.locate(contract, describe(info.who(contract)));
        findings.raise_at(rule, info.subject(contract, subject), stack, self.state, describe);
    }

    pub fn effect(&mut self, effect: Effect, tally: &Tally, act: &Act<'_>) {
        let (state, kind) = (self.state, effect.name());
        let (count, possible) = (tally.effects[effect as usize], tally.possible[effect as usize]);
        let action = || match act.call {
            Some(call) if act.is_poll => format!("called {call} until it succeeded"),
            Some(call) => format!("called {call}"),
            None => "loaded a code object".to_owned(),
        };
        let place = || Place { kind: Some(kind.to_owned()), ..state.place_of_call(act.thread, act.call) };
        self.each(|violations, _, contract| match contract.budgets.get(&effect) {
            Some(&budget) if count > budget && act.effects.contains(effect) => {
                violations.raise(CONTRACT_FORBIDDEN, contract, (effect, act.call), act.stack, |who| {
                    let limit = match budget {
                        0 => format!("{kind} is forbidden"),
                        _ => format!("that is {kind} number {count} of at most {budget}"),
                    };
                    let mut finding = Finding::new(CONTRACT_FORBIDDEN, format!("{who} {}, and {limit}", action()))
                        .detail(format!("on {}", state.threads.describe(act.thread)))
                        .help(advice(effect, contract))
                        .at(place());
                    finding.details.extend(act.detail.map(|uri| format!("from {uri}")));
                    finding
                });
            }
            Some(&budget) if count <= budget && possible > budget => {
                violations.raise(CONTRACT_UNEXAMINED, contract, (effect, act.call), act.stack, |who| {
                    Finding::new(CONTRACT_UNEXAMINED, format!("{who} {}, which may have broken its bound on {kind}", action()))
                        .detail("it used memory or graph nodes whose making the guard did not see")
                        .help("give copies their direction in place of hipMemcpyDefault, and run under the guard from the start")
                        .at(place())
                });
            }
            _ => {}
        });
    }

    /// The thread has launched something, and it is not known what.
    pub fn unknown_launch(&mut self, thread: ThreadId) {
        let state = self.state;
        self.each(|violations, _, contract| {
            if contract.looks_at_launches() {
                violations.raise(CONTRACT_UNEXAMINED, contract, "unknown", StackId::default(), |who| {
                    let (cause, help) = match state.shows(Evidence::Dispatches) {
                        true => (
                            "a launch call has neither its kernel's name nor its dispatch",
                            "run the program under the guard from its start, or raise GPU_MAX_HW_QUEUES",
                        ),
                        false => {
                            ("it launched a graph whose kernels are not known", "set trace_dispatches = true")
                        }
                    };
                    Finding::new(CONTRACT_UNEXAMINED, format!("{who} was not judged: {cause}"))
                        .help(help)
                        .at(state.place_of_call(thread, None))
                });
            }
        });
    }

    /// Reports the first launch past `max_launches`.
    fn launch_count(&mut self, contract: &Contract, launched: &Launched<'_>, tally: &Tally) {
        let (state, count) = (self.state, tally.launches_for(contract));
        let Some(max) = contract.total_launches.max.filter(|&max| count.checked_sub(1) == Some(max)) else {
            return;
        };
        self.raise(CONTRACT_LAUNCHES, contract, TOO_MANY_LAUNCHES, launched.stack(), |who| {
            let launch = match launched.dispatch {
                Some(dispatch) => state.describe(dispatch, launched.kernel),
                None => state.kernels[launched.kernel].name.to_string(),
            };
            Finding::new(CONTRACT_LAUNCHES, format!("{who} launched more than {}", quantity(max, "kernel")))
                .detail(format!("launch {count} is {launch}"))
                .help(format!("if the new launches are meant, raise {}", total_key(contract, "max_launches")))
                .at(launched.place(state))
        });
    }

    pub fn launch(&mut self, launched: &Launched<'_>, tally: &Tally) {
        let (kernel, scratch) = (&self.state.kernels[launched.kernel], launched.scratch_bytes(self.state));
        self.each(|violations, _, contract| {
            let mut broken = |clause, describe: &dyn Fn() -> String| {
                violations.kernel(contract, clause, launched, describe)
            };
            if let Some(pattern) = plan::ban_on(contract, kernel) {
                broken("never_kernels", &|| {
                    format!("which never_kernels forbids as \"{}\"", pattern.as_str())
                });
            } else if plan::may_be_banned(contract, launched.kernel) {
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
            if let Some(max) = contract.max_scratch_bytes.filter(|&max| scratch > max) {
                broken("max_scratch_bytes", &|| {
                    format!("which uses {scratch} bytes of scratch per work-item, of at most {max}")
                });
            } else if contract.max_scratch_bytes.is_some() && launched.is_scratch_in_doubt(violations.state) {
                violations.unknown_scratch(contract, launched);
            }
            violations.launch_count(contract, launched, tally);
        });
    }

    fn unknown_scratch(&mut self, contract: &Contract, launched: &Launched<'_>) {
        let state = self.state;
        self.raise(CONTRACT_UNEXAMINED, contract, launched.kernel, launched.stack(), |who| {
            let name = short_name(&state.kernels[launched.kernel].name);
            let message = format!("{who} launched {name}, whose use of scratch only its dispatch would show");
            Finding::new(CONTRACT_UNEXAMINED, message)
                .help("trace dispatches to judge max_scratch_bytes")
                .at(launched.place(state))
        });
    }

    pub fn kernel_time(&mut self, launched: &Launched<'_>, time: Nanos) {
        let kernel = &self.state.kernels[launched.kernel];
        self.each(|violations, _, contract| {
            if let Some(max) =
                plan::max_kernel_time(contract).filter(|&max| time > max && plan::judges(contract, kernel))
            {
                let show = |time| duration(Duration::from_nanos(time));
                let describe = || format!("which ran for {}, of at most {}", show(time), show(max));
                violations.kernel(contract, "max_kernel_time", launched, &describe);
            }
        });
    }

    pub fn counter(&mut self, launched: &Launched<'_>, counter: &str, value: f64) {
        let (state, agent) = (self.state, launched.dispatch.map(|dispatch| dispatch.agent));
        let kernel = &state.kernels[launched.kernel];
        self.each(|violations, place, contract| {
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
                violations.plan.bounds_met.insert((place, clause));
                if !bound.bounds.contains(value) {
                    let subject = (clause, launched.kernel, agent);
                    violations.raise(CONTRACT_KERNEL, contract, subject, launched.stack(), |who| {
                        let fault = format!("whose {counter} is {value}, and should be {}", bound.bounds);
                        let mut finding = about_kernel(contract, &who, &fault, "counters", launched, state);
                        finding.place.counter = Some(counter.to_owned());
                        finding
                    });
                }
            }
        });
    }

    fn kernel(
        &mut self,
        contract: &Contract,
        clause: &str,
        launched: &Launched<'_>,
        fault: &dyn Fn() -> String,
    ) {
        let (state, agent) = (self.state, launched.dispatch.map(|dispatch| dispatch.agent));
        self.raise(CONTRACT_KERNEL, contract, (clause, launched.kernel, agent), launched.stack(), |who| {
            let finding = about_kernel(contract, &who, &fault(), clause, launched, state);
            // A kernel without a name may be a listed one.
            let is_unproven = launched.kernel == KernelIndex::UNKNOWN && clause.ends_with("_kernels");
            if is_unproven { finding.severity(Severity::Inconclusive) } else { finding }
        });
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

fn about_kernel(
    contract: &Contract,
    who: &str,
    fault: &str,
    clause: &str,
    launched: &Launched<'_>,
    state: &State,
) -> Finding {
    let on_gpu = |dispatch: &Dispatch| {
        format!(
            "dispatch {} on {} queue {}, ",
            dispatch.id,
            state.describe_agent(dispatch.agent),
            dispatch.queue
        )
    };
    let (dispatch, thread) =
        (launched.dispatch.map(on_gpu).unwrap_or_default(), state.threads.describe(launched.launch.thread));
    Finding::new(CONTRACT_KERNEL, format!("{who} launched {}, {fault}", state.kernels[launched.kernel].name))
        .detail(format!("{dispatch}from {thread}"))
        .help(or_warm_up(contract, &format!("if this is meant, change {clause}")))
        .at(launched.place(state))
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
