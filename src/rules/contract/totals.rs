//! The clauses that are judged on an entry's totals.

use std::hash::Hash;

use super::baseline::Baselines;
use super::declarations::{CONTRACT_BASELINE, CONTRACT_CALLS, CONTRACT_LAUNCHES, CONTRACT_UNEXAMINED};
use super::entry_info::EntryInfo;
use super::plan::{self, Plan, Tally};
use super::uncovered::Uncovered;
use super::violation::{TOO_MANY_LAUNCHES, total_key};
use crate::config::{Bounds, CallBound, Contract};
use crate::event::{AgentId, Evidence};
use crate::report::text::quantity;
use crate::report::words::list;
use crate::report::{Finding, LaunchSet, Place, Rule, Severity};
use crate::rules::Findings;
use crate::sorted::sorted_by;
use crate::state::{Kernel, KernelIndex, State};

/// How much of an entry has been seen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Portion {
    Whole,
    /// It goes on, or was cut short, so it can have too much of a thing but not too little.
    SoFar,
}

pub struct EntryTotals<'a> {
    pub plan: &'a Plan,
    pub info: &'a EntryInfo,
    pub tally: &'a Tally,
    pub state: &'a State,
    pub portion: Portion,
}

/// One contract's view of an entry.
struct Clauses<'a> {
    entry: &'a EntryTotals<'a>,
    contract: &'a Contract,
    findings: &'a mut Findings,
    is_good: bool,
}

impl EntryTotals<'_> {
    /// True if no clause was broken.
    pub fn judge(
        &self,
        uncovered: Option<&Uncovered>,
        baselines: &mut Baselines,
        findings: &mut Findings,
    ) -> bool {
        let coverage = self.state.coverage;
        let has_kernels =
            !coverage.is_disjoint(Evidence::Dispatches | Evidence::Calls) && !self.tally.may_have_strays;
        let mut is_good = true;
        for contract in self.plan.contracts.iter().filter(|contract| self.info.turn > contract.warmup) {
            // What the source cannot show is not judged here, and is reported as unexamined at the end.
            if contract.when.is_some() && !coverage.contains(Evidence::Gate) {
                continue;
            }
            let mut clauses = Clauses { entry: self, contract, findings, is_good: true };
            if has_kernels || (coverage.contains(Evidence::LaunchCalls) && !self.tally.may_have_strays) {
                clauses.total_launches();
            }
            if has_kernels {
                clauses.launches();
                clauses.baseline(baselines);
            }
            if coverage.contains(Evidence::Functions) {
                contract.calls.iter().for_each(|bound| clauses.calls(bound));
            }
            if let Some(uncovered) = uncovered {
                clauses.uncovered(uncovered);
            }
            is_good &= clauses.is_good;
        }
        is_good
    }

    fn kernels(&self) -> impl Iterator<Item = (&Kernel, u64)> {
        self.tally.kernels.iter().map(|(&index, &count)| (&self.state.kernels[index], count))
    }

    fn launch_set(&self, contract: &Contract) -> LaunchSet {
        let judged = self.kernels().filter(|(kernel, _)| plan::judges(contract, kernel));
        let mut set = LaunchSet::new();
        set.extend(judged.map(|(kernel, count)| (kernel.name.to_string(), count)));
        set
    }

    fn is_whole(&self) -> bool {
        self.portion == Portion::Whole && !self.tally.may_lack_launches
    }

    /// An entry that is still open can only have too many.
    fn breaks(&self, bounds: Bounds<u64>, count: u64) -> bool {
        !Bounds { min: bounds.min.filter(|_| self.is_whole()), ..bounds }.contains(count)
    }

    fn gpu(&self) -> Option<AgentId> {
        self.tally.gpu.or(self.state.busiest_gpu())
    }

    fn place(&self) -> Place {
        self.gpu().map_or_else(|| self.state.here(), |gpu| self.state.place_on(gpu))
    }
}

impl Clauses<'_> {
    fn raise(&mut self, rule: Rule, subject: impl Hash, describe: impl FnOnce(String) -> Finding) {
        let Self { entry, contract, .. } = *self;
        self.is_good = false;
        self.findings.raise(rule, entry.info.subject(contract, (subject, entry.gpu())), || {
            let mut finding = describe(entry.info.who(contract));
            finding.place = Place { kernel: finding.place.kernel, ..entry.place() };
            entry.info.locate(contract, finding)
        });
    }

    fn uncovered(&mut self, uncovered: &Uncovered) {
        let Self { entry: &EntryTotals { info, tally, state, .. }, contract, .. } = *self;
        let Some((seen, action)) = uncovered.decisive_work(contract, tally, state) else { return };
        self.findings.raise_at(CONTRACT_UNEXAMINED, info.subject(contract, "uncovered"), seen.stack, state, || {
            let (who, thread) = (info.who(contract), &seen.thread_name);
            let finding = Finding::new(CONTRACT_UNEXAMINED, format!("{who} does not cover {thread}, where {action} could change its verdict"))
                .help("if that thread works for the region, set threads = \"all\"; if not, set threads = \"own\" or \"autograd\"")
                .at(state.place_of_call(seen.thread, None));
            info.locate(contract, finding)
        });
    }

    fn total_launches(&mut self) {
        let Self { entry, contract, .. } = *self;
        let (bounds, count) = (contract.total_launches, entry.tally.launches_for(contract));
        if bounds.max.is_some_and(|max| count > max) {
            self.is_good = false;
            let subject = entry.info.subject(contract, TOO_MANY_LAUNCHES);
            self.findings.amend(CONTRACT_LAUNCHES, subject, |finding| {
                if finding.place.entry.is_none_or(|first| first == entry.info.number) {
                    finding.details.insert(0, format!("it launched {count} in all"));
                }
            });
        } else if entry.breaks(bounds, count) {
            self.raise(CONTRACT_LAUNCHES, "min_launches", |who| {
                let message = format!("{who} launched {}; expected {bounds}", quantity(count, "kernel"));
                Finding::new(CONTRACT_LAUNCHES, message).help(format!(
                    "if fewer launches are meant, lower {}",
                    total_key(contract, "min_launches")
                ))
            });
        }
    }

    fn launches(&mut self) {
        let Self { entry, contract, .. } = *self;
        for (pattern, bounds) in &contract.launches {
            let matches = || entry.kernels().filter(|(kernel, _)| plan::means(contract, pattern, kernel));
            let count = matches().map(|(_, count)| count).sum();
            if !entry.breaks(*bounds, count) {
                continue;
            }
            self.raise(CONTRACT_LAUNCHES, ("launches", pattern.as_str()), |who| {
                let text = pattern.as_str();
                let message =
                    format!("{who} launched \"{text}\" {}; expected {bounds}", quantity(count, "time"));
                let shown = entry
                    .kernels()
                    .filter(|(kernel, _)| count == 0 || plan::means(contract, pattern, kernel));
                let seen =
                    sorted_by(shown.map(|(kernel, count)| format!("{} ({count})", kernel.name)), Ord::cmp);
                let detail = match count {
                    _ if seen.is_empty() => "it launched nothing".to_owned(),
                    0 => format!("it launched {}", list(seen)),
                    _ => format!("the pattern matched {}", list(seen)),
                };
                let kernel = matches().map(|(kernel, _)| &*kernel.name).min().unwrap_or(text);
                // A kernel without a name may be the missing one.
                let is_unproven = entry.tally.kernels.contains_key(&KernelIndex::UNKNOWN);
                Finding::new(CONTRACT_LAUNCHES, message).detail(detail)
.severity(if is_unproven { Severity::Inconclusive } else { Severity::Error })
.help("a pattern matches any part of a demangled name; if the count is meant, change launches")
                    .at(Place { kernel: Some(kernel.to_owned()), ..Place::default() })
            });
        }
    }

    fn baseline(&mut self, baselines: &mut Baselines) {
        let Self { entry, contract, .. } = *self;
        let is_left_to_ranges =
            contract.is_implied && contract.region.is_none() && entry.state.regions.has_any();
        if !contract.baseline || !entry.is_whole() || is_left_to_ranges {
            return;
        }
        let region = entry.info.region.as_ref().map(|name| name.as_str());
        let arch = entry.place().arch.unwrap_or_default();
        if let Some(difference) = baselines.observe(&arch, region, entry.launch_set(contract)) {
            let subject = ("baseline", difference.details.clone());
            self.raise(CONTRACT_BASELINE, subject, |who| Finding {
                message: format!("{who} {}", difference.message),
                ..difference
            });
        }
    }

    fn calls(&mut self, bound: &CallBound) {
        let entry = self.entry;
        let is_meant = |id| match entry.plan.functions.get(id) {
            Some(Some(names)) => names.iter().any(|name| bound.function.matches(name)),
            _ => false,
        };
        let calls: Vec<_> = entry.tally.calls.iter().filter(|((id, _), _)| is_meant(id)).collect();
        let count_at = |depth: Option<u64>| -> u64 {
            calls
                .iter()
                .filter(|((_, at), _)| depth.is_none_or(|depth| depth == *at))
                .map(|(_, count)| **count)
                .sum()
        };
        let function = bound.function.as_str();
        let mut broken = |clause: Option<u64>, fault: String| {
            self.raise(CONTRACT_CALLS, (function, clause), |who| {
                Finding::new(CONTRACT_CALLS, format!("{who} called {function} {fault}"))
                    .help("depth counts from 0, as in the report's call_tree; a function that is not profiled has no calls")
            });
        };
        let at_depths = bound.at_depth.iter().map(|&(depth, bounds)| (Some(depth), bounds));
        for (depth, bounds) in at_depths.chain([(None, bound.count)]) {
            if entry.breaks(bounds, count_at(depth)) {
                let place = depth.map(|depth| format!(" at depth {depth}")).unwrap_or_default();
                broken(depth, format!("{}{place}; expected {bounds}", quantity(count_at(depth), "time")));
            }
        }
        if let Some(depth) =
            calls.iter().map(|((_, depth), _)| *depth).filter(|&depth| !bound.depth.contains(depth)).max()
        {
            broken(Some(u64::MAX), format!("at depth {depth}, and its depth should be {}", bound.depth));
        }
    }
}
