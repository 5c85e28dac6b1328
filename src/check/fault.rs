//! `gpu-fault`: a memory fault or queue error.

use super::findings::Findings;
use super::hang::with_work_in_flight;
use super::ledger::Ledger;
use super::regions::Regions;
use crate::event::AgentId;
use crate::report::Finding;
use crate::rules;

pub fn report(
    agent: Option<AgentId>,
    address: Option<u64>,
    reason: &str,
    ledger: &Ledger,
    regions: &Regions,
    findings: &mut Findings,
) {
    findings.raise(rules::GPU_FAULT, (agent, reason), || {
        let gpu = agent.map_or_else(|| "a GPU".to_owned(), |agent| ledger.describe_agent(agent));
        let address = address.map(|address| format!(" at address {address:#x}")).unwrap_or_default();
        let finding = Finding::new(rules::GPU_FAULT, format!("{gpu} faulted{address}: {reason}"))
            .help("one of the kernels in flight caused it; with AMD_SERIALIZE_KERNEL=3 there is only one");
        let flights = ledger.flights(|dispatch| agent.is_none_or(|agent| agent == dispatch.agent));
        match agent.filter(|_| flights.is_empty()) {
            Some(agent) => finding.at(ledger.place_on(agent)),
            None => with_work_in_flight(finding, &flights, ledger, regions),
        }
    });
}
