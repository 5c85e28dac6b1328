//! The report of one process, as it is stored.
//!
//! Stored reports must open in every later release: add fields with defaults, and never rename one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::account::Account;
use super::{Finding, RuleId, Severity, Verdict};

/// The version of reports and summaries.
pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub format: u32,
    pub verdict: Verdict,
    pub totals: Totals,
    pub findings: Vec<Finding>,
    #[serde(default)]
    pub ending: Ending,
    /// False for a process that gave the guard nothing to judge, such as `app --help`.
    #[serde(default)]
    pub did_work: bool,
    #[serde(default)]
    pub simulated: bool,
    #[serde(default)]
    pub process: Process,
    /// How many things each rule looked at; null if it was off or the source lacks its data.
    #[serde(default)]
    pub examined: BTreeMap<RuleId, Option<u64>>,
    /// The rules that were not applied because the guard did not see the whole run, and why not.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub stood_down: BTreeMap<RuleId, String>,
    #[serde(default)]
    pub contracts: Vec<ContractUse>,
    #[serde(default)]
    pub suppressions: Vec<SuppressionUse>,
    #[serde(default)]
    pub gpus: Vec<GpuTotals>,
    /// Most launched first.
    #[serde(default)]
    pub kernels: Vec<KernelTotals>,
    #[serde(default)]
    pub regions: Vec<RegionTotals>,
    /// The process, then its regions.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub account: Vec<Account>,
    #[serde(default)]
    pub counters: Vec<CounterTotals>,
    /// The oldest dispatches that were in flight when the report was made.
    #[serde(default)]
    pub in_flight: Vec<InFlight>,
    #[serde(default)]
    pub peak_in_flight: u64,
    #[serde(default)]
    pub timeline: Vec<Sample>,
    /// Python calls, in pre-order, one thread after another.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub call_tree: Vec<CallNode>,
    /// What `record_baseline` saw.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Baseline>,
}

/// Distinct dispatches, helper kernels included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    pub enqueued: u64,
    pub completed: u64,
    pub counted: u64,
    pub dropped_events: u64,
}

impl std::ops::AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.enqueued = self.enqueued.saturating_add(other.enqueued);
        self.completed = self.completed.saturating_add(other.completed);
        self.counted = self.counted.saturating_add(other.counted);
        self.dropped_events = self.dropped_events.saturating_add(other.dropped_events);
    }
}

/// How far the process had got when its report was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    /// A snapshot. If no report follows it, the process was killed or crashed, and it is never a pass.
    #[default]
    Running,
    /// It left without the SDK's wait for the GPU: by `_exit`, or this report was made ahead of a shutdown
    /// that may crash. Work still in flight is inconclusive.
    Exited,
    /// The SDK finalised, or a file ended. Work still in flight is lost.
    Finalized,
    /// The guard left a process that goes on.
    Detached,
    /// The guard ended it after a hang or a fault, whose finding covers the work in flight.
    Stopped,
}

impl Ending {
    /// The severity of a missing completion or record. None can still come once the SDK has finalised.
    pub fn weight_of_absence(self) -> Severity {
        if self == Self::Finalized { Severity::Error } else { Severity::Inconclusive }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Process {
    pub host: String,
    pub pid: u32,
    /// When its guard started, since 1970. Containers and `exec` can give two processes the same host and pid.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_ns: Option<u64>,
    /// The program's name alone: arguments can hold secrets.
    pub program: String,
    pub rank: Option<u32>,
    pub world_size: Option<u32>,
    /// The scheduler's and the launcher's ids for the launch that it is a rank of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launch: Option<String>,
    /// The id of the attempt of `run` that it is part of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
    pub sdk_version: Option<String>,
    /// The ROCm libraries that were really mapped.
    pub libraries: Vec<String>,
    /// The files that `check` read for this run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ContractUse {
    /// Where it was written; the same text as a finding's `contract`.
    pub contract: String,
    pub region: Option<String>,
    pub entries: u64,
    /// Entries past the warm-up.
    pub judged: u64,
    /// Its kernel patterns that matched no launch, each with the nearest kernel's name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub unmatched: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SuppressionUse {
    /// Where it was written.
    pub suppression: String,
    pub rule: RuleId,
    pub reason: String,
    pub hits: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct GpuTotals {
    pub gpu: u32,
    pub arch: String,
    pub enqueued: u64,
    pub completed: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct KernelTotals {
    pub name: String,
    pub launches: u64,
    pub time_ns: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RegionTotals {
    pub name: String,
    pub entries: u64,
    /// Dispatches of its own thread and of autograd threads while it was open, helper kernels included.
    pub launches: u64,
    /// Dispatches of all other threads while it was open.
    pub other_thread_launches: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CounterTotals {
    pub name: String,
    pub gpu: u32,
    pub dispatches: u64,
    /// Of the valid values.
    pub sum: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct InFlight {
    pub dispatch_id: u64,
    pub kernel: String,
    pub gpu: Option<u32>,
    pub queue: u64,
    pub region: Option<String>,
}

/// One stretch of the run, which ends at `ms` after its start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sample {
    pub ms: f64,
    /// The most dispatches in flight at once in the stretch.
    pub in_flight: u64,
    /// Completions from the start of the run. It stays level in a hang.
    pub completed: u64,
}

/// The calls of one function under one parent. GPU work includes that of its children.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CallNode {
    pub label: String,
    /// Threads count from 0, in the order of their first calls.
    pub thread: u32,
    pub depth: u32,
    pub count: u64,
    pub launches: u64,
    pub copies: u64,
    pub syncs: u64,
}

/// Launches by kernel name, in one entry of a region.
pub type LaunchSet = BTreeMap<String, u64>;

/// By GPU architecture, then by region: each distinct set of launches that its entries had.
pub type Baseline = BTreeMap<String, BTreeMap<String, Vec<LaunchSet>>>;
