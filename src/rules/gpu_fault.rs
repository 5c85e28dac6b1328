//! `gpu-fault`: a memory fault or queue error.

use super::in_flight::with_work_in_flight;
use super::{Check, Findings};
use crate::event::{Event, Evidence};
use crate::report::{Finding, History, Rule, RuleId, Severity};
use crate::state::State;

pub const GPU_FAULT: Rule = Rule {
    id: RuleId("gpu-fault"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[Evidence::Faults],
    history: History::Any,
    text: "\
The GPU reported a memory fault or a queue error. The finding gives the address, the reason, the GPU and the dispatches
in flight, one of which caused it. With `AMD_SERIALIZE_KERNEL=3` only one is in flight at a time.

HIP handles the fault as it would without the guard. If the program then exits, the SDK would wait for ever, so the guard
ends the process.",
};

#[derive(Default)]
pub struct Faults;

impl Faults {
    pub const RULES: &[Rule] = &[GPU_FAULT];
}

impl Check for Faults {
    fn examined(&self, _: RuleId, state: &State) -> Option<u64> {
        Some(state.totals.enqueued.max(state.launches.own))
    }

    fn on_event(&mut self, event: &Event, state: &State, findings: &mut Findings) {
        let &Event::Fault { agent, address, ref reason } = event else { return };
        findings.raise(GPU_FAULT, (agent, reason), || {
            let gpu = agent.map_or_else(|| "a GPU".to_owned(), |agent| state.describe_agent(agent));
            let address = address.map(|address| format!(" at address {address:#x}")).unwrap_or_default();
            let finding = Finding::new(GPU_FAULT, format!("{gpu} faulted{address}: {reason}")).help(
                "one of the kernels in flight caused it; with AMD_SERIALIZE_KERNEL=3 there is only one",
            );
            let flights = state.flights(|dispatch| agent.is_none_or(|agent| agent == dispatch.agent));
            match agent.filter(|_| flights.is_empty()) {
                Some(agent) => finding.at(state.place_on(agent)),
                None => with_work_in_flight(finding, &flights, state),
            }
        });
    }
}
