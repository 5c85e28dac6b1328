//! The rules by id, and how much a finding under each weighs.

use serde::{Deserialize, Serialize};

/// What a finding does to the verdict. The order is by weight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// The rule is not applied. No finding has this severity.
    Off,
    Warning,
    Inconclusive,
    Error,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Off => "off",
            Self::Warning => "warning",
            Self::Inconclusive => "inconclusive",
            Self::Error => "error",
        }
    }
}

macro_rules! rules {
    ($($name:ident $id:literal $severity:ident,)*) => {
        /// A rule. Its id is kept in every later release; `docs/rules.md` says when each fires.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Rule {
            $(#[serde(rename = $id)] $name,)*
        }

        impl Rule {
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            pub fn id(self) -> &'static str {
                match self {
                    $(Self::$name => $id,)*
                }
            }

            pub fn default_severity(self) -> Severity {
                match self {
                    $(Self::$name => Severity::$severity,)*
                }
            }
        }
    };
}

rules! {
    DispatchUnfinished "dispatch-unfinished" Error,
    DispatchDuplicate "dispatch-duplicate" Error,
    DispatchOrphan "dispatch-orphan" Error,
    DispatchGap "dispatch-gap" Error,
    DispatchInvalid "dispatch-invalid" Error,
    LaunchLost "launch-lost" Error,
    LaunchFailed "launch-failed" Warning,
    GraphReplay "graph-replay" Error,
    CounterMissing "counter-missing" Error,
    CounterInvalid "counter-invalid" Error,
    CounterZero "counter-zero" Error,
    CounterAlwaysZero "counter-always-zero" Warning,
    CounterWaves "counter-waves" Warning,
    CounterUnavailable "counter-unavailable" Inconclusive,
    GatingLeak "gating-leak" Error,
    RegionUnbalanced "region-unbalanced" Warning,
    CopyUnfinished "copy-unfinished" Warning,
    Hang "hang" Error,
    GpuFault "gpu-fault" Error,
    ContractLaunches "contract-launches" Error,
    ContractKernel "contract-kernel" Error,
    ContractForbidden "contract-forbidden" Error,
    ContractCalls "contract-calls" Error,
    ContractBaseline "contract-baseline" Error,
    ContractUnused "contract-unused" Inconclusive,
    ContractUnexamined "contract-unexamined" Inconclusive,
    SqlRule "sql-rule" Error,
    RankMissing "rank-missing" Inconclusive,
    RankDiffers "rank-differs" Warning,
    Flaky "flaky" Warning,
    Timeout "timeout" Error,
    CommandFailed "command-failed" Error,
    NoGpuWork "no-gpu-work" Inconclusive,
    NotLoaded "not-loaded" Inconclusive,
    Incomplete "incomplete" Inconclusive,
    EventsDropped "events-dropped" Inconclusive,
    BadInput "bad-input" Inconclusive,
    GuardFailed "guard-failed" Inconclusive,
}

impl Rule {
    pub fn from_id(id: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|rule| rule.id() == id)
    }

    /// Whether users may suppress it or change its severity. The others say that the run itself went wrong
    /// or left no evidence, and turning them off would make a pass mean nothing.
    pub fn is_adjustable(self) -> bool {
        use Rule::*;
        !matches!(
            self,
            Timeout
                | CommandFailed
                | NoGpuWork
                | NotLoaded
                | Incomplete
                | EventsDropped
                | BadInput
                | GuardFailed
        )
    }
}

impl std::fmt::Display for Rule {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.pad(self.id())
    }
}
