//! An entry under contract, as findings name it.

use std::hash::Hash;

use super::plan::PlanId;
use crate::config::Contract;
use crate::event::{Name, Window};
use crate::report::Finding;

/// One entry of a region under one plan. The whole process is an entry without a name.
#[derive(Clone)]
pub struct EntryInfo {
    pub plan: PlanId,
    pub region: Option<Name>,
    /// Counts the entries of its name from 1.
    pub number: u64,
    /// Its place among the entries that share a warm-up.
    pub turn: u64,
}

impl EntryInfo {
    /// How a finding's sentence begins: `entry 5 of region "step"`, or `while paused, the process`.
    pub fn who(&self, contract: &Contract) -> String {
        let when = match contract.when {
            Some(Window::Paused) => "while paused, ",
            Some(Window::Resumed) => "while resumed, ",
            None => "",
        };
        match (&self.region, &contract.region) {
            (None, _) => format!("{when}the process"),
            (Some(scope), None) => format!("{when}\"{scope}\""),
            (Some(region), Some(_)) => format!("{when}entry {} of region \"{region}\"", self.number),
        }
    }

    /// What tells this contract's findings on this region from all others.
    pub fn subject<'a, T: Hash>(&'a self, contract: &'a Contract, rest: T) -> impl Hash + use<'a, T> {
        (std::ptr::from_ref(contract) as usize, &self.region, rest)
    }

    /// Adds the contract, region and entry to a finding.
    pub fn locate(&self, contract: &Contract, mut finding: Finding) -> Finding {
        finding.place.region = self.region.as_ref().map(ToString::to_string);
        finding.place.entry = self.region.as_ref().map(|_| self.number);
        finding.place.contract = Some(contract.location.clone());
        finding
    }
}
