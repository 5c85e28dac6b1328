//! Rules over the ranks of a parallel job: all are there, and all did the same work.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::RangeInclusive;

use crate::event::is_helper;
use crate::report::text::{quantity, short_name};
use crate::report::{Ending, Finding, Place, Report, RuleId};
use crate::rules;

/// How many ranges of ranks, groups of ranks or kernels a finding names.
const NAMED: usize = 8;

/// Launches by kernel name.
type Launches<'a> = BTreeMap<&'a str, u64>;

/// The ranks of each `mpirun` or `srun` are judged apart, so that a rank of one never stands in for that of another.
pub(super) fn check(reports: &[Report], examined: &mut BTreeMap<RuleId, Option<u64>>) -> Vec<Finding> {
    let mut worlds: BTreeMap<_, Vec<&Report>> = BTreeMap::new();
    for report in reports.iter().filter(|report| report.process.rank.is_some()) {
        worlds.entry((report.process.launch.as_deref(), report.process.world_size)).or_default().push(report);
    }
    let mut findings = Vec::new();
    for (&(launch, world_size), reports) in &worlds {
        let highest = reports.iter().filter_map(|report| report.process.rank).max().unwrap_or(0);
        let world_size = world_size.unwrap_or(highest.saturating_add(1));
        let by_rank = launches_by_rank(reports);
        for (rule, count) in
            [(rules::RANK_MISSING, world_size.into()), (rules::RANK_DIFFERS, by_rank.len() as u64)]
        {
            *examined.entry(rule.id).or_default().get_or_insert(0) += count;
        }
        let absent = [missing(reports, world_size), idle(reports, world_size)];
        for mut finding in absent.into_iter().flatten().chain(differing(&by_rank)) {
            if let Some(launch) = launch.filter(|_| worlds.len() > 1) {
                finding
                    .details
                    .push(format!("in launch {launch}, one of {} that left reports", worlds.len()));
            }
            findings.push(finding);
        }
    }
    findings
}

fn missing(reports: &[&Report], world_size: u32) -> Option<Finding> {
    let ranks = reports.iter().filter_map(|report| report.process.rank);
    let present: BTreeSet<u32> = ranks.filter(|&rank| rank < world_size).collect();
    let mut gaps = Vec::new();
    let mut next = 0;
    for &rank in present.iter().chain([&world_size]) {
        if rank > next {
            gaps.push(next..=rank - 1);
        }
        next = rank.saturating_add(1);
    }
    (!gaps.is_empty()).then(|| {
        Finding::new(rules::RANK_MISSING, format!("no report from {} of {world_size}", name_ranks(&gaps)))
            .times(u64::from(world_size) - present.len() as u64)
            .help(
                "every machine needs the guard's variables and one shared output folder; \
                 a rank that never starts the GPU runtime leaves no report; \
                 a `run` that has only some of the ranks needs --task",
            )
    })
}

/// Ranks that ended with no GPU work, while others did some. One that was killed is `incomplete` already.
fn idle(reports: &[&Report], world_size: u32) -> Option<Finding> {
    let ranks = |wanted: fn(&Report) -> bool| -> BTreeSet<u32> {
        reports.iter().filter(|report| wanted(report)).filter_map(|report| report.process.rank).collect()
    };
    let busy = ranks(|report| report.did_work || report.ending == Ending::Running);
    let idle: Vec<u32> = ranks(|_| true).difference(&busy).copied().collect();
    (!idle.is_empty() && reports.iter().any(|report| report.did_work)).then(|| {
        Finding::new(
            rules::RANK_MISSING,
            format!("no GPU work from {} of {world_size}", name_ranks(&ranges(&idle))),
        )
        .times(idle.len() as u64)
        .help("check that it found its GPU; if it is meant to have none, lower the severity of rank-missing")
    })
}

/// Leaves out ranks that did no work, and those whose counts stop short because they were killed.
/// HIP runs small copies as kernels or on the CPU as it sees fit, so its helper kernels are left out too.
fn launches_by_rank<'a>(reports: &[&'a Report]) -> BTreeMap<u32, Launches<'a>> {
    let mut ranks: BTreeMap<u32, Launches> = BTreeMap::new();
    for report in reports.iter().filter(|report| report.did_work && report.ending != Ending::Running) {
        let Some(rank) = report.process.rank else { continue };
        let launches = ranks.entry(rank).or_default();
        for kernel in report.kernels.iter().filter(|it| it.launches > 0 && !is_helper(&it.name)) {
            let count = launches.entry(&kernel.name).or_default();
            *count = count.saturating_add(kernel.launches);
        }
    }
    ranks
}

/// Where fewer than half of the ranks agree there is no "rest" to differ from, as in a pipeline.
fn differing(by_rank: &BTreeMap<u32, Launches>) -> Vec<Finding> {
    let mut groups: HashMap<&Launches, Vec<u32>> = HashMap::new();
    for (&rank, launches) in by_rank {
        groups.entry(launches).or_default().push(rank);
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(_, ranks)| (Reverse(ranks.len()), ranks[0]));
    let Some(((usual, rest), odd)) = groups.split_first() else { return Vec::new() };
    if rest.len() * 2 < by_rank.len() {
        return Vec::new();
    }
    let mut findings: Vec<_> =
        odd.iter().take(NAMED).map(|(launches, ranks)| difference(ranks, launches, rest, usual)).collect();
    let unnamed: usize = odd.iter().skip(NAMED).map(|(_, ranks)| ranks.len()).sum();
    if let Some(last) = findings.last_mut().filter(|_| unnamed > 0) {
        last.details.push(format!("there are differences in {} too", quantity(unnamed as u64, "more rank")));
    }
    findings
}

fn difference(ranks: &[u32], launches: &Launches, rest: &[u32], usual: &Launches) -> Finding {
    let count = |launches: &Launches, kernel: &str| launches.get(kernel).copied().unwrap_or(0);
    let kernels: BTreeSet<&str> = launches.keys().chain(usual.keys()).copied().collect();
    let changed: Vec<&str> =
        kernels.into_iter().filter(|it| count(launches, it) != count(usual, it)).collect();
    let odd = name_ranks(&ranges(ranks));
    let message = format!("the launch counts of {odd} differ from those of {}", name_ranks(&ranges(rest)));
    let mut finding = Finding::new(rules::RANK_DIFFERS, message)
        .times(ranks.len() as u64)
        .at(Place { kernel: changed.first().map(|&name| name.into()), source: Some(odd), ..Place::default() })
        .help(
            "a rank that skips a collective leaves the others waiting; if this is meant, turn the rule off",
        );
    for kernel in changed.iter().take(NAMED) {
        let (seen, expected) = (count(launches, kernel), count(usual, kernel));
        finding.details.push(format!(
            "{}: {} against {expected}",
            short_name(kernel),
            quantity(seen, "launch")
        ));
    }
    if changed.len() > NAMED {
        let more = (changed.len() - NAMED) as u64;
        finding.details.push(format!("and {}", quantity(more, "more kernel")));
    }
    finding
}

pub(super) fn ranges(sorted: &[u32]) -> Vec<RangeInclusive<u32>> {
    sorted.chunk_by(|a, b| b - a == 1).map(|run| run[0]..=run[run.len() - 1]).collect()
}

/// Such as "rank 3" or "ranks 0-2, 5".
pub(super) fn name_ranks(ranges: &[RangeInclusive<u32>]) -> String {
    let name = |it: &RangeInclusive<u32>| match (it.start(), it.end()) {
        (first, last) if first == last => first.to_string(),
        (first, last) => format!("{first}-{last}"),
    };
    let list = ranges.iter().take(NAMED).map(name).collect::<Vec<_>>().join(", ");
    match ranges {
        [only] if only.start() == only.end() => format!("rank {list}"),
        _ if ranges.len() > NAMED => format!("ranks {list} and more"),
        _ => format!("ranks {list}"),
    }
}
