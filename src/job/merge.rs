//! Adds the reports of a job's processes up to one summary.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::mem;

use super::{ProcessRow, Summary, label, ranks};
use crate::report::account::Account;
use crate::report::text::quantity;
use crate::report::{Baseline, Ending, FORMAT, Finding, Place, Report, Rule, RuleId, Verdict};
use crate::rules;

/// How many other sources of a folded finding are named.
const SOURCES_NAMED: usize = 3;

/// The verdict on a job. `extra` holds findings made outside its processes.
pub fn merge(reports: Vec<Report>, extra: Vec<Finding>) -> Summary {
    let reports = latest_of_each_process(reports);
    let mut summary = Summary { format: FORMAT, ..Summary::default() };
    summary.simulated = reports.iter().any(|report| report.simulated);
    let of_ranks = ranks::check(&reports, &mut summary.examined);
    let used = Used::by(&reports);
    // With a report lost or cut short, nobody can say that there was no work.
    let is_explained = extra.iter().any(|finding| {
        [rules::NOT_LOADED.id, rules::BAD_INPUT.id, rules::INCOMPLETE.id].contains(&finding.rule)
    }) || reports.iter().any(|report| {
        report.ending == Ending::Running || report.findings.iter().any(|it| it.rule == rules::NOT_LOADED)
    });
    let no_work = (!is_explained && !reports.iter().any(|report| report.did_work)).then(|| no_work(&reports));

    let has_many = reports.len() > 1;
    let mut findings = Vec::new();
    for mut report in reports {
        let mut own = findings_that_count(&mut report, &used);
        if !report.did_work && own.is_empty() {
            summary.idle_processes += 1;
            continue;
        }
        for finding in own.iter_mut().filter(|_| has_many) {
            finding.place.source.get_or_insert_with(|| label(&report.process));
        }
        summary.absorb(report, Verdict::of(&own));
        findings.append(&mut own);
    }
    summary.fold_tables();
    summary.findings = fold_findings(findings);
    summary.findings.extend(of_ranks.into_iter().chain(no_work).chain(extra));
    summary.judge();
    summary
}

/// In order of rank, host and pid. A process can have two reports: the same folder was given twice, or it sent one
/// and wrote a later one.
pub fn latest_of_each_process(mut reports: Vec<Report>) -> Vec<Report> {
    reports.sort_by_cached_key(|it| {
        let has_ended = [it.ending != Ending::Running, it.ending != Ending::Exited];
        let progress = (it.verdict == Verdict::Fail, has_ended, it.totals.enqueued);
        (it.process.rank, it.process.host.clone(), it.process.pid, it.process.started_ns, Reverse(progress))
    });
    reports.dedup_by(|a, b| {
        let (one, other) = (&a.process, &b.process);
        one.files.is_empty()
            && (&one.host, one.pid, one.started_ns) == (&other.host, other.pid, other.started_ns)
            && (one.started_ns.is_some() || a == b)
    });
    reports
}

/// What any process of the job ran. Processes share one rules file, but not their work.
struct Used {
    contracts: HashSet<String>,
    regions: HashSet<String>,
}

impl Used {
    fn by(reports: &[Report]) -> Self {
        let working = || reports.iter().filter(|report| report.did_work);
        let judged = working().flat_map(|report| &report.contracts).filter(|used| used.judged > 0);
        let entered = working().flat_map(|report| &report.regions).filter(|region| region.entries > 0);
        Self {
            contracts: judged.map(|used| used.contract.clone()).collect(),
            regions: entered.map(|region| region.name.clone()).collect(),
        }
    }

    /// Whether the finding says only that one process never ran what another did.
    fn refutes(&self, finding: &Finding) -> bool {
        let Place { contract, region, entry, .. } = &finding.place;
        match finding.rule {
            rule if rule == rules::CONTRACT_UNUSED => {
                contract.as_ref().is_some_and(|it| self.contracts.contains(it))
            }
            rule if rule == rules::CONTRACT_BASELINE => {
                entry.is_none() && region.as_ref().is_some_and(|it| self.regions.contains(it))
            }
            _ => false,
        }
    }
}

/// Takes the findings of one process that hold for the whole job.
fn findings_that_count(report: &mut Report, used: &Used) -> Vec<Finding> {
    /// These do not depend on GPU work, or they put it in doubt that there was none.
    const WITHOUT_WORK: [Rule; 6] = [
        rules::BAD_INPUT,
        rules::NOT_LOADED,
        rules::GUARD_FAILED,
        rules::EVENTS_DROPPED,
        rules::GPU_FAULT,
        rules::HANG,
    ];
    let mut findings = mem::take(&mut report.findings);
    findings.retain(|finding| match finding.rule {
        rule if rule == rules::NO_GPU_WORK => false,
        rule if WITHOUT_WORK.iter().any(|&own| rule == own) => true,
        rule if rule == rules::INCOMPLETE => report.did_work || report.ending == Ending::Running,
        // A mistake in a call needs no GPU work to show.
        _ if finding.place.call.is_some() && finding.place.contract.is_none() => true,
        _ => report.did_work && !used.refutes(finding),
    });
    // A snapshot lags its process, so one that shows no work proves nothing either.
    if report.ending == Ending::Running && !findings.iter().any(|finding| finding.rule == rules::INCOMPLETE) {
        findings.push(
            Finding::new(rules::INCOMPLETE, "the process left no final report")
                .help("it was killed, crashed or is still running"),
        );
    }
    findings
}

fn no_work(reports: &[Report]) -> Finding {
    match reports {
        [] => Finding::new(rules::NOT_LOADED, "no process left a report").help(
            "a process writes its report only if `output` is set; `rocprof-guard doctor` checks the rest",
        ),
        [only] => {
            let own = only.findings.iter().find(|finding| finding.rule == rules::NO_GPU_WORK).cloned();
            own.unwrap_or_else(|| {
                Finding::new(rules::NO_GPU_WORK, format!("{} did no GPU work", label(&only.process)))
            })
        }
        _ => {
            Finding::new(rules::NO_GPU_WORK, format!("none of {} processes did any GPU work", reports.len()))
                .help("check that the job found a GPU, and did not skip its tests or fall back to the CPU")
        }
    }
}

/// Folds findings that say the same thing in different sources into the first of them.
pub fn fold_findings(findings: Vec<Finding>) -> Vec<Finding> {
    let rows = findings.into_iter().map(|finding| (finding, Vec::new())).collect();
    let folded = fold(
        rows,
        |(it, _): &(Finding, Vec<String>)| {
            let place =
                [&it.place.kernel, &it.place.region, &it.place.contract, &it.place.test].map(Clone::clone);
            (
                it.rule,
                it.severity,
                (it.message.clone(), distinguishing_details(it).to_vec(), it.backtrace.clone()),
                it.place.dispatch_id,
                place,
            )
        },
        |(first, others), (next, _)| {
            first.count = first.count.saturating_add(next.count);
            others.extend(next.place.source.filter(|source| Some(source) != first.place.source.as_ref()));
        },
    );
    folded.into_iter().map(|(finding, others)| name_other_sources(finding, others)).collect()
}

/// The details that tell a finding from a like one. With a call site, they only add its process's threads and addresses.
pub(super) fn distinguishing_details(finding: &Finding) -> &[String] {
    if finding.backtrace.is_empty() { &finding.details } else { &[] }
}

fn name_other_sources(finding: Finding, mut others: Vec<String>) -> Finding {
    others.dedup();
    if others.is_empty() {
        return finding;
    }
    let mut line = format!("also in {}", others[..others.len().min(SOURCES_NAMED)].join(", "));
    if others.len() > SOURCES_NAMED {
        line += &format!(" and {}", quantity((others.len() - SOURCES_NAMED) as u64, "other"));
    }
    finding.detail(line)
}

/// What each process recorded. One that did no work has nothing to say about any region.
pub fn take_baselines(reports: &mut [Report]) -> Vec<Baseline> {
    reports.iter_mut().filter(|report| report.did_work).filter_map(|report| report.baseline.take()).collect()
}

/// Every shape that any of the baselines holds, in an order that does not depend on theirs.
pub fn merge_baselines(baselines: impl IntoIterator<Item = Baseline>) -> Baseline {
    let mut merged = Baseline::new();
    for (arch, regions) in baselines.into_iter().flatten() {
        let known = merged.entry(arch).or_default();
        for (region, shapes) in regions {
            let known = known.entry(region).or_default();
            known.extend(shapes);
            known.sort();
            known.dedup();
        }
    }
    merged
}

impl Summary {
    fn absorb(&mut self, report: Report, verdict: Verdict) {
        let Report { process, ending, totals, in_flight, .. } = report;
        self.totals += totals;
        for (rule, count) in report.examined {
            self.add_examined(rule, count);
        }
        self.stood_down.extend(report.stood_down);
        self.contracts.extend(report.contracts);
        self.suppressions.extend(report.suppressions);
        self.kernels.extend(report.kernels);
        self.regions.extend(report.regions);
        self.counters.extend(report.counters);
        self.account.extend(report.account);
        self.processes.push(ProcessRow { process, verdict, ending, totals, in_flight });
    }

    /// Adds the totals of another run of the same job. Its findings and processes are not taken.
    pub fn add_totals(&mut self, other: &Self) {
        self.simulated |= other.simulated;
        self.totals += other.totals;
        for (&rule, &count) in &other.examined {
            self.add_examined(rule, count);
        }
        self.stood_down.extend(other.stood_down.clone());
        self.contracts.extend_from_slice(&other.contracts);
        self.suppressions.extend_from_slice(&other.suppressions);
        self.kernels.extend_from_slice(&other.kernels);
        self.regions.extend_from_slice(&other.regions);
        self.counters.extend_from_slice(&other.counters);
        self.account.extend_from_slice(&other.account);
        self.fold_tables();
    }

    fn add_examined(&mut self, rule: RuleId, count: Option<u64>) {
        let sum = self.examined.entry(rule).or_default();
        if let Some(count) = count {
            add(sum.get_or_insert(0), count);
        }
    }

    /// Leaves one row for each contract, suppression, kernel, region and counter.
    fn fold_tables(&mut self) {
        self.contracts = fold(
            mem::take(&mut self.contracts),
            |row| row.contract.clone(),
            |sum, row| {
                add(&mut sum.entries, row.entries);
                add(&mut sum.judged, row.judged);
                sum.unmatched.retain(|pattern, _| row.unmatched.contains_key(pattern));
            },
        );
        self.suppressions = fold(
            mem::take(&mut self.suppressions),
            |row| row.suppression.clone(),
            |sum, row| add(&mut sum.hits, row.hits),
        );
        self.kernels = fold(
            mem::take(&mut self.kernels),
            |row| row.name.clone(),
            |sum, row| {
                add(&mut sum.launches, row.launches);
                add(&mut sum.time_ns, row.time_ns);
            },
        );
        self.regions = fold(
            mem::take(&mut self.regions),
            |row| row.name.clone(),
            |sum, row| {
                add(&mut sum.entries, row.entries);
                add(&mut sum.launches, row.launches);
                add(&mut sum.other_thread_launches, row.other_thread_launches);
            },
        );
        self.counters = fold(
            mem::take(&mut self.counters),
            |row| (row.name.clone(), row.gpu),
            |sum, row| {
                add(&mut sum.dispatches, row.dispatches);
                // JSON has no infinity.
                sum.sum = (sum.sum + row.sum).min(f64::MAX);
            },
        );
        self.account = fold(mem::take(&mut self.account), |row| row.region.clone(), Account::add);
        self.kernels.sort_by_key(|row| Reverse(row.launches));
        self.regions.sort_by_key(|row| Reverse(row.entries));
    }
}

fn add(sum: &mut u64, more: u64) {
    *sum = sum.saturating_add(more);
}

/// Joins the rows that share a key, in the order of their first appearance.
fn fold<T, K: Hash + Eq>(rows: Vec<T>, key: impl Fn(&T) -> K, join: impl Fn(&mut T, T)) -> Vec<T> {
    let mut places = HashMap::new();
    let mut folded: Vec<T> = Vec::new();
    for row in rows {
        match places.entry(key(&row)) {
            Entry::Occupied(place) => join(&mut folded[*place.get()], row),
            Entry::Vacant(place) => {
                place.insert(folded.len());
                folded.push(row);
            }
        }
    }
    folded
}
