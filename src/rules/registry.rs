//! All that follows from the list of rules.

use super::Findings;
use crate::report::{History, Rule};
use crate::state::State;

/// A rule's code, and whether it is to be called.
#[derive(Default)]
pub struct Registered<C> {
    pub check: C,
    pub is_active: bool,
}

impl Rule {
    /// Whether it is on, and the source shows what it needs.
    pub(super) fn has_evidence(&self, state: &State, findings: &Findings) -> bool {
        findings.is_on(self.id) && self.needs.iter().all(|&kind| state.shows(kind))
    }

    pub(super) fn stands_down(&self, state: &State) -> bool {
        self.history == History::Whole && state.break_in_history().is_some()
    }

    pub(super) fn applies(&self, state: &State, findings: &Findings) -> bool {
        self.has_evidence(state, findings) && !self.stands_down(state)
    }
}

macro_rules! registry {
    (
        checks { $($heading:literal: $module:ident::$check:ident,)* }
        raised outside the checker { $($other_heading:literal: $other:ident,)* }
    ) => {
        $(pub use $module::*;)*
        $(pub use $other::*;)*

        const SECTIONS: &[(&str, &[$crate::report::Rule])] =
            &[$(($heading, $check::RULES),)* $(($other_heading, $other::RULES),)*];

        pub fn all() -> impl Iterator<Item = $crate::report::Rule> {
            SECTIONS.iter().flat_map(|(_, rules)| *rules).copied()
        }

        /// None for a rule of a later release.
        pub fn find(id: $crate::report::RuleId) -> Option<$crate::report::Rule> {
            all().find(|rule| id == *rule)
        }

        #[derive(Default)]
        pub(crate) struct Checks {
            $(pub $module: registry::Registered<$check>,)*
        }

        impl Checks {
            /// Visits the active checks. Once this is inlined, a hook that a check lacks costs nothing.
            #[inline(always)]
            pub fn each(&mut self, mut visit: impl FnMut(&mut dyn Check)) {
                $(if self.$module.is_active { visit(&mut self.$module.check) })*
            }

            pub fn active(&self) -> impl Iterator<Item = &dyn Check> {
                [$(self.$module.is_active.then_some(&self.$module.check as &dyn Check),)*].into_iter().flatten()
            }

            pub fn configure(&mut self, rules: &$crate::config::Rules) {
                $(self.$module.check.configure(rules);)*
            }

            /// For when the rules, the coverage or the history have changed. A check that only adds to another's
            /// rule is always active.
            pub fn activate(&mut self, state: &$crate::state::State, findings: &Findings) {
                $(self.$module.is_active =
                    $check::RULES.is_empty() || $check::RULES.iter().any(|rule| rule.applies(state, findings));)*
            }

            /// How many things each rule has looked at.
            pub fn examined(
                &self,
                state: &$crate::state::State,
                findings: &Findings,
            ) -> Vec<($crate::report::RuleId, Option<u64>)> {
                let checks = [$(($check::RULES, &self.$module.check as &dyn Check),)*].into_iter();
                let rules = checks.flat_map(|(rules, check)| rules.iter().map(move |rule| (rule, check)));
                let count = |rule: &$crate::report::Rule, check: &dyn Check| {
                    check.examined(rule.id, state).filter(|_| rule.applies(state, findings))
                };
                rules.map(|(rule, check)| (rule.id, count(rule, check))).collect()
            }

            /// The rules that would apply, had the guard seen the whole run.
            pub fn stood_down(state: &$crate::state::State, findings: &Findings) -> Vec<$crate::report::RuleId> {
                let stands_down = |rule: &$crate::report::Rule| rule.has_evidence(state, findings) && rule.stands_down(state);
                all().filter(stands_down).map(|rule| rule.id).collect()
            }
        }
    };
}
pub(super) use registry;
