//! The rules in force, in the form that callbacks read without a lock.

use std::sync::atomic::AtomicU64;

use crate::config::{Contract, Rules, Settings, variable_name};
use crate::event::Effect;
use crate::report::Rule;
use crate::rules;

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

    /// Where both have a setting, `first` wins.
    pub fn of_both(mut first: Rules, mut second: Rules) -> Self {
        fill_fixed(&mut first.settings, &second.settings);
        first.settings = with_changeable(&second.settings, &first.settings, &first.settings);
        first.settings.output = first.settings.output.or(second.settings.output);
        first.baseline = first.baseline.or(second.baseline.take());
        second.settings = first.settings.clone();
        Self::new(first).with_layer(second)
    }

    /// Fails if `rules` has a setting that is too late to change.
    pub fn extended(&self, rules: Rules) -> Result<Self, String> {
        let (now, new) = (&self.settings, &rules.settings);
        let fixed = fill_fixed(&mut now.clone(), new);
        if let Some(key) = fixed {
            return Err(format!(
                "`{key}` cannot change once the guard has started: set {}",
                variable_name(key)
            ));
        }
        // Whoever set the first folder is going to look there.
        let output = now.output.clone().or_else(|| new.output.clone());
        let settings = Settings { output, ..with_changeable(now, new, now) };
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
            |rule: &Rule| self.layers.iter().rev().find(|rules| rules.severities.contains_key(&rule.id));
        let any_on =
            |rules: &[Rule]| rules.iter().any(|rule| severity(rule).is_none_or(|set| set.is_on(rule.id)));
        let is_asked = !self.terms.is_empty() || self.exports() || self.settings.baseline.is_some();
        let budgets = || self.terms.iter().flat_map(|term| term.contract.budgets.keys());
        Needs {
            calls: is_asked
                || !self.settings.trace_dispatches
                || any_on(&[rules::LAUNCH_LOST, rules::LAUNCH_FAILED, rules::GRAPH_REPLAY, rules::HANG]),
            effects: budgets().any(|&effect| effect != Effect::CodeLoad),
            ranges: is_asked || any_on(&[rules::REGION_UNBALANCED, rules::HANG]),
        }
    }

    #[inline]
    pub fn exports(&self) -> bool {
        !self.settings.export.is_empty()
    }

    /// Whether a process with no GPU work has broken a promise.
    pub fn asks_for_launches(&self) -> bool {
        self.terms.iter().any(|term| term.contract.asks_for_launches())
    }
}

/// Copies the settings that are fixed at the start from `new`, where `own` has the default. Returns the first key for
/// which `new` asks for something else than `own` had.
fn fill_fixed(own: &mut Settings, new: &Settings) -> Option<&'static str> {
    let (default, mut first) = (Settings::default(), None);
    macro_rules! fill {
        ($($key:ident)*) => {$(
            if new.$key != default.$key && new.$key != own.$key {
                first = first.or(Some(stringify!($key)));
                if own.$key == default.$key {
                    own.$key.clone_from(&new.$key);
                }
            }
        )*};
    }
    fill!(counters positive_counters start_paused gate nested_pauses export trace_dispatches trace_copies trace_hip
        trace_hsa kernel_replay baseline record_baseline supervised);
    first
}

/// `rest`, with the settings that can change at any time from `strong`, or else from `weak`.
fn with_changeable(weak: &Settings, strong: &Settings, rest: &Settings) -> Settings {
    Settings {
        hang_timeout: strong.hang_timeout.or(weak.hang_timeout),
        hang_signal: strong.hang_signal.or(weak.hang_signal),
        halt_on_error: strong.halt_on_error || weak.halt_on_error,
        require_gpu_work: strong.require_gpu_work || weak.require_gpu_work,
        ..rest.clone()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn rules(text: &str) -> Rules {
        Rules::parse(text, "test").unwrap()
    }

    #[test]
    fn only_what_the_rules_need_is_subscribed_to() {
        let off =
            "[severity]\nhang = 'off'\nlaunch-lost = 'off'\nlaunch-failed = 'off'\ngraph-replay = 'off'";
        let plan = Plan::new(rules(off));
        assert_eq!(plan.needs, Needs { calls: false, effects: false, ranges: true });
        let plan = plan.extended(rules("[[contract]]\nforbid = ['host-sync']")).unwrap();
        assert_eq!(plan.needs, Needs { calls: true, effects: true, ranges: true });
    }

    #[test]
    fn counters_can_be_set_at_the_start_and_not_later() {
        let own = || rules("counters = ['SQ_WAVES']\nhang_timeout = 9");
        let refusal = Plan::new(rules("")).extended(own()).err().unwrap();
        assert!(refusal.contains("ROCPROF_GUARD_COUNTERS"), "{refusal}");

        let plan = Plan::of_both(rules("hang_timeout = 5"), own());
        assert_eq!(
            (plan.settings.counters.len(), plan.settings.hang_timeout),
            (1, Some(Duration::from_secs(5)))
        );
        assert_eq!(plan.extended(own()).unwrap().settings.hang_timeout, Some(Duration::from_secs(9)));
    }
}
