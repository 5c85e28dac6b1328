//! The rules in force, in the form that callbacks read without a lock.

use crate::config::{Rules, Settings, variable_name};

/// A setup is never changed or freed: adding rules makes a new one, which threads know by its address.
#[derive(Clone)]
pub struct Setup {
    pub settings: Settings,
    /// The rules that the guard started with, then each addition.
    pub layers: Vec<&'static Rules>,
}

impl Setup {
    pub fn new(rules: Rules) -> Self {
        let settings = rules.settings.clone();
        Self { settings, layers: Vec::new() }.with_layer(rules)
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
        self.layers.push(Box::leak(Box::new(rules)));
        self
    }

    #[inline]
    pub fn exports(&self) -> bool {
        !self.settings.export.is_empty()
    }

    /// Whether a process with no GPU work has broken a promise.
    pub fn asks_for_launches(&self) -> bool {
        self.layers.iter().flat_map(|rules| &rules.contracts).any(|contract| contract.asks_for_launches())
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
        trace_hsa red_zones kernel_replay jitter jitter_seed account baseline record_baseline supervised);
    first
}

/// `rest`, with the settings that can change at any time from `strong`, or else from `weak`.
fn with_changeable(weak: &Settings, strong: &Settings, rest: &Settings) -> Settings {
    Settings {
        hang_timeout: strong.hang_timeout.or(weak.hang_timeout),
        hang_signal: strong.hang_signal.or(weak.hang_signal),
        halt_on_error: strong.halt_on_error || weak.halt_on_error,
        strict: strong.strict || weak.strict,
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
    fn counters_can_be_set_at_the_start_and_not_later() {
        let own = || rules("counters = ['SQ_WAVES']\nhang_timeout = 9");
        let refusal = Setup::new(rules("")).extended(own()).err().unwrap();
        assert!(refusal.contains("ROCPROF_GUARD_COUNTERS"), "{refusal}");

        let setup = Setup::of_both(rules("hang_timeout = 5"), own());
        assert_eq!(
            (setup.settings.counters.len(), setup.settings.hang_timeout),
            (1, Some(Duration::from_secs(5)))
        );
        assert_eq!(setup.extended(own()).unwrap().settings.hang_timeout, Some(Duration::from_secs(9)));
    }
}
