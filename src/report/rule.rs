//! What a rule declares, and how much a finding under it weighs.

use std::fmt;

use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashSet};
use serde::{Deserialize, Deserializer, Serialize};

use crate::event::Evidence;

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
    /// Under `strict`, a warning is an error.
    pub fn when_strict(self, is_strict: bool) -> Self {
        if is_strict && self == Self::Warning { Self::Error } else { self }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Off => "off",
            Self::Warning => "warning",
            Self::Inconclusive => "inconclusive",
            Self::Error => "error",
        }
    }
}

/// A rule's declaration. No field has a default, so that leaving one out does not compile.
#[derive(Clone, Copy, Debug)]
pub struct Rule {
    /// It is kept in every later release.
    pub id: RuleId,
    pub severity: Severity,
    /// Whether users may suppress it or change its severity. The others say that the run itself went wrong or left
    /// no evidence, and turning them off would make a pass mean nothing.
    pub is_adjustable: bool,
    /// The guard subscribes to these while the rule is on. Where a source lacks one, the rule is not examined.
    pub needs: &'static [Evidence],
    pub history: History,
    /// Markdown, for `explain` and docs/rules.md.
    pub text: &'static str,
}

/// How much of a run a rule must have seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum History {
    /// What it sees is proof enough.
    Any,
    /// A lost event could make it fire on a correct program, so after one its findings are inconclusive at most.
    NoLoss,
    /// All since the program's start. It stands down after an attach, a fork or a lost event.
    Whole,
}

/// The name of a rule, which may be one of a later release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct RuleId(pub &'static str);

impl RuleId {
    pub fn as_str(self) -> &'static str {
        self.0
    }
}

impl PartialEq<Rule> for RuleId {
    fn eq(&self, rule: &Rule) -> bool {
        *self == rule.id
    }
}

impl<'de> Deserialize<'de> for RuleId {
    /// Each distinct id is stored once, for the life of the process.
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        static SEEN: Mutex<FxHashSet<&'static str>> = Mutex::new(FxHashSet::with_hasher(FxBuildHasher));
        let id = String::deserialize(input)?;
        let mut seen = SEEN.lock();
        let id = seen.get(id.as_str()).copied().unwrap_or_else(|| id.leak());
        seen.insert(id);
        Ok(Self(id))
    }
}

impl fmt::Display for RuleId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.0)
    }
}
