//! `contract-baseline`: each entry of a region launches what some entry of it launched in the recorded run.

use rustc_hash::FxHashSet;

use super::declarations::CONTRACT_BASELINE;
use crate::config::{Rules, WHOLE_PROCESS};
use crate::report::{Baseline, Finding, LaunchSet, Place, Severity};
use crate::rules::Findings;
use crate::sorted::sorted_by;
use crate::state::State;

/// A file with more than this would be no use in a review.
const MAX_SETS: usize = 16;
const MAX_REGIONS: usize = 1024;
const RECORD_HELP: &str = "if the change is meant, run again with ROCPROF_GUARD_RECORD_BASELINE=1";

#[derive(Clone, Default)]
pub struct Baselines {
    /// What is checked against, or what is being recorded.
    baseline: Baseline,
    is_recording: bool,
    /// The architectures and regions that were compared.
    seen: FxHashSet<(String, String)>,
}

impl Baselines {
    pub fn add_rules(&mut self, rules: &Rules) {
        if rules.settings.baseline.is_some() {
            self.is_recording = rules.settings.record_baseline;
            self.baseline = rules.baseline.clone().filter(|_| !self.is_recording).unwrap_or_default();
        }
    }

    pub fn is_recording(&self) -> bool {
        self.is_recording
    }

    /// Records or compares one entry. The message of a difference goes on from the entry's name.
    pub fn observe(&mut self, arch: &str, region: Option<&str>, set: LaunchSet) -> Option<Finding> {
        let arch = if arch.is_empty() { "unknown" } else { arch };
        let region = region.unwrap_or(WHOLE_PROCESS);
        if self.is_recording { self.record(arch, region, set) } else { self.compare(arch, region, &set) }
    }

    fn record(&mut self, arch: &str, region: &str, set: LaunchSet) -> Option<Finding> {
        let unfit = |fault: String| {
            let help = "set baseline = true in a contract on each region that is steady, with a warmup if it needs one";
            Some(Finding::new(CONTRACT_BASELINE, fault).severity(Severity::Inconclusive).help(help))
        };
        let regions = self.baseline.entry(arch.to_owned()).or_default();
        if regions.len() >= MAX_REGIONS && !regions.contains_key(region) {
            return unfit(format!("was not recorded: a baseline holds {MAX_REGIONS} regions"));
        }
        let sets = regions.entry(region.to_owned()).or_default();
        if let Err(place) = sets.binary_search(&set) {
            if sets.len() >= MAX_SETS {
                return unfit(format!(
                    "was not recorded: its region has had {MAX_SETS} different sets of launches"
                ));
            }
            sets.insert(place, set);
        }
        None
    }

    fn compare(&mut self, arch: &str, region: &str, set: &LaunchSet) -> Option<Finding> {
        let finding = |message: String| Finding::new(CONTRACT_BASELINE, message).help(RECORD_HELP);
        let Some(regions) = self.baseline.get(arch) else {
            return Some(
                finding(format!("ran on {arch}, for which no baseline is recorded"))
                    .severity(Severity::Inconclusive),
            );
        };
        let Some(sets) = regions.get(region) else {
            return Some(Finding {
                details: diff(&LaunchSet::new(), set),
                ..finding(format!("is not in the baseline for {arch}"))
            });
        };
        self.seen.insert((arch.to_owned(), region.to_owned()));
        let nearest = sets.iter().map(|recorded| diff(recorded, set)).min_by_key(Vec::len);
        let details = nearest.unwrap_or_else(|| diff(&LaunchSet::new(), set));
        (!details.is_empty())
            .then(|| Finding { details, ..finding(format!("differs from the baseline for {arch}")) })
    }

    /// Reports the recorded regions that never ran.
    pub fn conclude(&self, state: &State, findings: &mut Findings) {
        let ran = self.baseline.iter().filter(|(arch, _)| self.seen.iter().any(|(seen, _)| seen == *arch));
        for (arch, region) in ran.flat_map(|(arch, regions)| regions.keys().map(move |region| (arch, region)))
        {
            if !self.seen.contains(&(arch.clone(), region.clone())) {
                findings.raise(CONTRACT_BASELINE, (arch, region), || {
                    Finding::new(
                        CONTRACT_BASELINE,
                        format!("region \"{region}\" is in the baseline for {arch}, and never ran"),
                    )
                    .help(RECORD_HELP)
                    .at(Place {
                        region: Some(region.clone()),
                        arch: Some(arch.clone()),
                        ..state.here()
                    })
                });
            }
        }
    }

    pub fn into_recorded(self) -> Option<Baseline> {
        (self.is_recording && !self.baseline.is_empty()).then_some(self.baseline)
    }
}

/// Lines in the manner of `diff`: `- 2 add(float*)`, then `+ 3 add(float*)`.
fn diff(recorded: &LaunchSet, seen: &LaunchSet) -> Vec<String> {
    let mut kernels = sorted_by(recorded.keys().chain(seen.keys()), Ord::cmp);
    kernels.dedup();
    let changed = kernels.into_iter().filter(|&kernel| recorded.get(kernel) != seen.get(kernel));
    let lines = changed.flat_map(|kernel| {
        [('-', recorded), ('+', seen)]
            .map(|(sign, set)| set.get(kernel).map(|count| format!("{sign} {count} {kernel}")))
    });
    lines.flatten().collect()
}
