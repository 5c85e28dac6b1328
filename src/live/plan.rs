//! The rules in force, in the form that callbacks read without a lock.

use std::sync::atomic::AtomicU64;

use crate::config::{Contract, Rules, Settings, variable_name};
use crate::event::Effect;
use crate::report::Rule;

/// The subscriptions that are started only on demand, because each costs the program time in the SDK.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    /// Launches, graphs, and the calls that a hung thread can be in.
    pub calls: bool,
    /// What each call syncs, allocates or copies.
    pub effects: bool,
    pub ranges: bool,
}

/// A contract, and how many entries of its region are still warm-up.
pub struct Term {
    pub contract: &'static Contract,
    pub warmup_left: AtomicU64,
}

/// A plan is never changed or freed: adding rules makes a new one, which threads know by its address.
#[derive(Clone)]
pub struct Plan {
    pub settings: Settings,
    /// The rules that the guard started with, then each addition.
    pub layers: Vec<&'static Rules>,
    pub terms: Vec<&'static Term>,
    pub needs: Needs,
}

impl Plan {
    pub fn new(rules: Rules) -> Self {
        let settings = rules.settings.clone();
        Self { settings, layers: Vec::new(), terms: Vec::new(), needs: Needs::default() }.with_layer(rules)
    }

    /// Fails if `rules` has a setting that is too late to change.
    pub fn extended(&self, rules: Rules) -> Result<Self, String> {
        let (now, new, default) = (&self.settings, &rules.settings, Settings::default());
        macro_rules! first_changed {
            ($($key:ident)*) => {
                None$(.or((new.$key != default.$key && new.$key != now.$key).then_some(stringify!($key))))*
            };
        }
        let fixed = first_changed!(counters positive_counters start_paused gate nested_pauses export trace_dispatches
            trace_copies trace_hip trace_hsa kernel_replay baseline record_baseline supervised);
        if let Some(key) = fixed {
            return Err(format!(
                "`{key}` cannot change once the guard has started: set {}",
                variable_name(key)
            ));
        }
        let settings = Settings {
            hang_timeout: new.hang_timeout.or(now.hang_timeout),
            hang_signal: new.hang_signal.or(now.hang_signal),
            halt_on_error: new.halt_on_error || now.halt_on_error,
            require_gpu_work: new.require_gpu_work || now.require_gpu_work,
            // Whoever set the first folder is going to look there.
            output: now.output.clone().or_else(|| new.output.clone()),
            ..now.clone()
        };
        Ok(Self { settings, ..self.clone() }.with_layer(rules))
    }

    fn with_layer(mut self, rules: Rules) -> Self {
        let rules = &*Box::leak(Box::new(rules));
        let term = |contract: &'static Contract| Term { contract, warmup_left: contract.warmup.into() };
        self.terms.extend(rules.contracts.iter().map(|contract| &*Box::leak(Box::new(term(contract)))));
        self.layers.push(rules);
        Self { needs: self.work_out_needs(), ..self }
    }

    fn work_out_needs(&self) -> Needs {
        let severity =
            |rule: &Rule| self.layers.iter().rev().find(|rules| rules.severities.contains_key(rule));
        let any_on =
            |rules: &[Rule]| rules.iter().any(|rule| severity(rule).is_none_or(|set| set.is_on(*rule)));
        let is_asked = !self.terms.is_empty() || self.exports() || self.settings.baseline.is_some();
        let budgets = || self.terms.iter().flat_map(|term| term.contract.budgets.keys());
        Needs {
            calls: is_asked
                || !self.settings.trace_dispatches
                || any_on(&[Rule::LaunchLost, Rule::LaunchFailed, Rule::GraphReplay, Rule::Hang]),
            effects: budgets().any(|&effect| effect != Effect::CodeLoad),
            ranges: is_asked || any_on(&[Rule::RegionUnbalanced, Rule::Hang]),
        }
    }

    #[inline]
    pub fn exports(&self) -> bool {
        !self.settings.export.is_empty()
    }

    /// Whether a process with no GPU work has broken a promise.
    pub fn asks_for_launches(&self) -> bool {
        self.terms.iter().any(|Term { contract, .. }| {
            let mut bounds =
                contract.launches.iter().map(|(_, bounds)| bounds).chain([&contract.total_launches]);
            bounds.any(|bounds| !bounds.contains(0))
        })
    }
}
