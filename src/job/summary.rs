//! The verdict on a job, as it is stored in `summary.json`.
//!
//! Stored summaries must open in every later release: add fields with defaults, and never rename one.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::config::Rules;
use crate::report::account::Account;
use crate::report::store::{SUMMARY_FILE, read_versioned, write_atomically};
use crate::report::{
    ContractUse, CounterTotals, Ending, FORMAT, Finding, InFlight, KernelTotals, Process, RegionTotals,
    Report, RuleId, Severity, SuppressionUse, Totals, Verdict,
};
use crate::rules;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub format: u32,
    pub verdict: Verdict,
    pub totals: Totals,
    /// Most severe first.
    pub findings: Vec<Finding>,
    pub simulated: bool,
    /// Those that count towards the verdict, by rank, host and pid.
    pub processes: Vec<ProcessRow>,
    /// Processes that ended in good order without any GPU work.
    pub idle_processes: u64,
    /// How many things each rule looked at; null if no process applied it.
    pub examined: BTreeMap<RuleId, Option<u64>>,
    /// The rules that some process did not apply because the guard did not see its whole run, and why not.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub stood_down: BTreeMap<RuleId, String>,
    pub contracts: Vec<ContractUse>,
    pub suppressions: Vec<SuppressionUse>,
    /// Most launched first.
    pub kernels: Vec<KernelTotals>,
    /// Most entered first.
    pub regions: Vec<RegionTotals>,
    pub counters: Vec<CounterTotals>,
    /// The processes together, then their regions.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub account: Vec<Account>,
    /// From `run` and `attach`: the name of the program that was supervised.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// From `run`: a pass that followed a failed attempt.
    pub flaky: bool,
    /// From `run`: each time that the command was run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<Attempt>,
    /// From `run --repeat` and `run --for`, most frequent first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failure_rates: Vec<FailureRate>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProcessRow {
    #[serde(flatten)]
    pub process: Process,
    /// Of the findings that count for the job.
    pub verdict: Verdict,
    pub ending: Ending,
    pub totals: Totals,
    /// The oldest dispatches that were in flight at its last report.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub in_flight: Vec<InFlight>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Attempt {
    /// From 1.
    pub number: u64,
    pub verdict: Verdict,
    /// The command's own, as a shell gives it: 128 + N after signal N.
    pub exit_status: i32,
    pub seconds: f64,
    /// The rules that kept it from passing.
    pub rules: Vec<RuleId>,
    /// Where its reports were kept, relative to the summary.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailureRate {
    pub rule: RuleId,
    /// How many attempts it kept from passing.
    pub attempts: u64,
    /// The same, as a share of all attempts.
    pub rate: f64,
    pub first_attempt: u64,
}

impl Summary {
    /// What stands in a folder while its job runs, and stays there if the supervisor is killed.
    pub fn pending(command: &str) -> Self {
        let mut summary = Self { format: FORMAT, command: Some(command.to_owned()), ..Self::default() };
        let message = "the job is still running, or rocprof-guard was stopped before its verdict";
        summary.add(Finding::new(rules::INCOMPLETE, message));
        summary
    }

    /// The findings that a supervisor made and that the reports beside its summary do not show.
    pub fn supervisor_findings(&self) -> impl Iterator<Item = &Finding> {
        // A process that was still running may have written its final report since.
        let have_all_ended = self.processes.iter().all(|row| row.ending != Ending::Running);
        self.findings.iter().filter(move |finding| {
            self.command.is_some()
                && ([rules::TIMEOUT, rules::COMMAND_FAILED, rules::FLAKY, rules::LEFT_RUNNING]
                    .iter()
                    .any(|rule| finding.rule == *rule)
                    || finding.rule == rules::INCOMPLETE && have_all_ended
                    || self.failure_rates.iter().any(|row| row.rule == finding.rule))
        })
    }

    /// For a summary that is known to cover only some of a job's ranks.
    pub fn leave_out_other_ranks(&mut self) {
        self.findings.retain(|finding| finding.rule != rules::RANK_MISSING);
        self.examined.remove(&rules::RANK_MISSING.id);
        self.judge();
    }

    /// Adds a finding about the job as a whole.
    pub fn add(&mut self, finding: Finding) {
        self.findings.push(finding);
        self.judge();
    }

    /// Applies the user's severities and suppressions to the findings that only a job can have. Each process
    /// has already applied them to its own.
    pub fn adjust(&mut self, rules: &Rules) {
        for rule in [rules::RANK_MISSING, rules::RANK_DIFFERS, rules::LEFT_RUNNING, rules::FLAKY] {
            let (mut own, others): (Vec<_>, _) =
                self.findings.drain(..).partition(|found| found.rule == rule);
            self.findings = others;
            own.iter_mut().for_each(|finding| finding.severity = rules.weigh(finding));
            own.retain(|finding| finding.severity != Severity::Off && !self.suppress(rules, finding));
            self.findings.append(&mut own);
        }
        self.judge();
    }

    /// Counts a hit if one of the user's suppressions matches the finding.
    fn suppress(&mut self, rules: &Rules, finding: &Finding) -> bool {
        let Some(found) = rules.suppressions.iter().find(|it| it.matches(finding)) else { return false };
        match self.suppressions.iter_mut().find(|used| used.suppression == found.location) {
            Some(used) => used.hits += finding.count,
            None => self.suppressions.push(SuppressionUse {
                suppression: found.location.clone(),
                rule: found.rule,
                reason: found.reason.clone(),
                hits: finding.count,
            }),
        }
        true
    }

    /// Brings the findings and the verdict up to date.
    pub fn judge(&mut self) {
        self.drop_stacks_that_a_timeout_has();
        self.findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        self.verdict = Verdict::of(&self.findings);
    }

    /// A `timeout` has the stacks of the processes that it ended, so their own findings need not repeat them.
    fn drop_stacks_that_a_timeout_has(&mut self) {
        let timeouts = self.findings.iter().filter(|finding| finding.rule == rules::TIMEOUT);
        let known: Vec<_> = timeouts.flat_map(|finding| finding.related.clone()).collect();
        for finding in self.findings.iter_mut().filter(|finding| finding.rule == rules::INCOMPLETE) {
            finding.related.retain(|own| {
                !known.iter().any(|it| (it.thread, &it.backtrace) == (own.thread, &own.backtrace))
            });
        }
    }

    /// The rules that keep the job from passing.
    pub fn broken_rules(&self) -> Vec<RuleId> {
        let severe = self.findings.iter().filter(|finding| finding.severity > Severity::Warning);
        let mut rules: Vec<RuleId> = severe.map(|finding| finding.rule).collect();
        rules.sort();
        rules.dedup();
        rules
    }

    /// The job as if it were one process.
    pub fn into_report(self) -> Report {
        Report {
            format: self.format,
            verdict: self.verdict,
            totals: self.totals,
            findings: self.findings,
            simulated: self.simulated,
            examined: self.examined,
            stood_down: self.stood_down,
            contracts: self.contracts,
            suppressions: self.suppressions,
            kernels: self.kernels,
            regions: self.regions,
            counters: self.counters,
            account: self.account,
            ..Report::default()
        }
    }

    /// Writes `summary.json` atomically, making the folder if need be.
    pub fn write(&self, dir: &Path) -> io::Result<PathBuf> {
        let mut json = serde_json::to_vec_pretty(self)?;
        json.push(b'\n');
        let path = dir.join(SUMMARY_FILE);
        write_atomically(&path, &json)?;
        Ok(path)
    }

    /// Reads `summary.json` from a folder.
    pub fn read(dir: &Path) -> io::Result<Self> {
        /// Another program's file of that name can have a `format` too.
        #[derive(Deserialize)]
        struct Required {
            #[serde(rename = "verdict")]
            _verdict: Verdict,
        }
        let path = dir.join(SUMMARY_FILE);
        read_versioned::<Required>(&path).and_then(|_| read_versioned(&path))
    }
}

/// How findings name the process, or the files, that they came from.
pub fn label(process: &Process) -> String {
    let Process { host, pid, program, .. } = process;
    match (process.files.first(), process.rank) {
        (Some(file), _) => file.clone(),
        (None, Some(rank)) => format!("rank {rank} (pid {pid} on {host})"),
        (None, None) => format!("{program} (pid {pid} on {host})"),
    }
}
