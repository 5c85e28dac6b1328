//! The rules file and the environment, validated once.

mod baseline;
mod contract;
mod duration;
mod environment;
mod error;
mod file;
mod load;
mod pattern;
mod read_contract;
mod read_settings;
mod settings;
mod spelling;
mod value;

use std::collections::BTreeMap;

pub use baseline::save_baseline;
pub use contract::{Bounds, CallBound, Contract, CounterBound, Suppression, Threads};
pub use duration::parse_duration;
pub use environment::variable_name;
pub use error::{ConfigError, nearest};
pub(crate) use file::read_text;
pub use pattern::Pattern;
pub use settings::{Export, Gate, Settings};

use crate::report::{Baseline, Rule, Severity};

/// All that the user asked for. The default is the built-in rules.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub settings: Settings,
    pub contracts: Vec<Contract>,
    pub suppressions: Vec<Suppression>,
    /// Only those that the user set.
    pub severities: BTreeMap<Rule, Severity>,
    /// The content of `settings.baseline`, unless it is being recorded.
    pub baseline: Option<Baseline>,
}

impl Rules {
    pub fn is_on(&self, rule: Rule) -> bool {
        self.severities.get(&rule) != Some(&Severity::Off)
    }
}
