//! Keeps findings: folds repeats, and applies the user's severities and suppressions.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use rustc_hash::FxHashMap;

use crate::config::{Rules, Suppression};
use crate::event::StackId;
use crate::report::text::quantity;
use crate::report::{Finding, History, Rule, RuleId, Severity, SuppressionUse};
use crate::state::State;

/// Past this many, further findings of a rule fold into one, whatever their subject.
const DISTINCT_PER_RULE: usize = 100;
/// Past this many subjects, a new one is looked at afresh on each occurrence.
const REMEMBERED_SUBJECTS: usize = 1 << 14;

/// A rule and what it fired on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key(RuleId, u64);

impl Key {
    fn new(rule: RuleId, subject: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        subject.hash(&mut hasher);
        Self(rule, hasher.finish())
    }
}

/// How often each finding had occurred at some moment.
#[derive(Clone, Default)]
pub struct Counts(FxHashMap<Key, u64>);

#[derive(Clone, Copy)]
enum Fold {
    Kept(usize),
    Suppressed(usize),
}

#[derive(Clone)]
struct Kept {
    subject: Key,
    /// Its subject and its call site's lines. Findings with the same key are repeats.
    key: Key,
    finding: Finding,
    /// Its first occurrence since the last checkpoint, if there was one before that too.
    again: Option<Finding>,
    /// It has not occurred since the last checkpoint.
    is_stale: bool,
}

impl Kept {
    fn repeat(&mut self, finding: Finding) {
        if std::mem::take(&mut self.is_stale) {
            self.again = Some(Finding { frames: Vec::new(), ..finding });
        }
    }
}

#[derive(Clone, Default)]
pub struct Findings {
    severities: BTreeMap<RuleId, Severity>,
    suppressions: Vec<(Suppression, u64)>,
    kept: Vec<Kept>,
    folds: FxHashMap<(Key, StackId), Fold>,
    /// How many of them [`Self::take_news`] has given.
    taken: usize,
    are_events_lost: bool,
    is_strict: bool,
    /// A rule has fired since the checker began on the present call.
    pub is_call_reported: bool,
    /// The running test, which new findings carry.
    test: Option<String>,
}

impl Findings {
    pub fn add_rules(&mut self, rules: &Rules) {
        self.severities.extend(&rules.severities);
        self.is_strict |= rules.settings.strict;
        self.suppressions.extend(rules.suppressions.iter().map(|suppression| (suppression.clone(), 0)));
        // Repeats of earlier findings must be weighed anew.
        self.folds.clear();
    }

    /// An empty store that weighs findings as this one does.
    pub fn with_same_rules(&self) -> Self {
        let suppressions =
            self.suppressions.iter().map(|(suppression, _)| (suppression.clone(), 0)).collect();
        let Self { are_events_lost, is_strict, .. } = *self;
        Self {
            severities: self.severities.clone(),
            suppressions,
            are_events_lost,
            is_strict,
            test: self.test.clone(),
            ..Self::default()
        }
    }

    /// A copy for the rules that conclude. They judge the whole run, so their findings belong to no test.
    pub fn for_conclusions(&self) -> Self {
        Self { test: None, ..self.clone() }
    }

    pub fn test(&self) -> Option<&str> {
        self.test.as_deref()
    }

    pub fn set_test(&mut self, test: Option<String>) {
        self.test = test;
        // The same error in another test is another finding.
        self.folds.clear();
    }

    fn in_test(&self, mut finding: Finding) -> Finding {
        finding.place.test = finding.place.test.or_else(|| self.test.clone());
        finding
    }

    /// Adds the suppression hits of a store that [`Self::with_same_rules`] made.
    pub fn add_hits(&mut self, other: &Self) {
        self.suppressions.iter_mut().zip(&other.suppressions).for_each(|(mine, theirs)| mine.1 += theirs.1);
    }

    pub fn is_on(&self, rule: RuleId) -> bool {
        self.severities.get(&rule) != Some(&Severity::Off)
    }

    /// Records one occurrence, and gives the severity that it has. `describe` is not run for most repeats.
    ///
    /// `subject` must hold all that a suppression could match on: GPU, kernel, region, counter and call.
    pub fn raise(&mut self, rule: Rule, subject: impl Hash, describe: impl FnOnce() -> Finding) -> Severity {
        self.raise_times(rule, subject, 1, describe)
    }

    /// The same for a finding about a call, which gets the call's stack. Each call site has a finding of its own.
    #[cold]
    pub fn raise_at(
        &mut self,
        rule: Rule,
        subject: impl Hash,
        stack: StackId,
        state: &State,
        describe: impl FnOnce() -> Finding,
    ) -> Severity {
        self.record(
            Key::new(rule.id, subject),
            stack,
            1,
            Box::new(|| describe().called_from(state.backtrace(stack))),
        )
    }

    /// Records a finding that has its message and its count already.
    pub fn add(&mut self, finding: Finding) {
        let subject = Key::new(finding.rule, (&finding.message, &finding.backtrace));
        self.record(subject, StackId::default(), finding.count, Box::new(|| finding));
    }

    #[cold]
    pub fn raise_times(
        &mut self,
        rule: Rule,
        subject: impl Hash,
        times: u64,
        describe: impl FnOnce() -> Finding,
    ) -> Severity {
        self.record(Key::new(rule.id, subject), StackId::default(), times, Box::new(describe))
    }

    /// `describe` is boxed so that the library holds this code once, and not once for each rule's message.
    #[inline(never)]
    fn record(
        &mut self,
        subject: Key,
        stack: StackId,
        times: u64,
        describe: Box<dyn FnOnce() -> Finding + '_>,
    ) -> Severity {
        self.is_call_reported = true;
        if !self.is_on(subject.0) {
            return Severity::Off;
        }
        let fold = match self.folds.get(&(subject, stack)).copied() {
            Some(Fold::Kept(index)) if self.kept[index].is_stale => {
                let finding = self.in_test(describe());
                self.kept[index].repeat(finding);
                Fold::Kept(index)
            }
            Some(fold) => fold,
            None => self.keep_or_suppress(subject, stack, self.in_test(describe())),
        };
        match fold {
            Fold::Kept(index) => {
                let finding = &mut self.kept[index].finding;
                finding.count = finding.count.saturating_add(times);
                finding.severity
            }
            Fold::Suppressed(index) => {
                let hits = &mut self.suppressions[index].1;
                *hits = hits.saturating_add(times);
                Severity::Off
            }
        }
    }

    fn keep_or_suppress(&mut self, subject: Key, stack: StackId, finding: Finding) -> Fold {
        let fold = match self.suppressions.iter().position(|(suppression, _)| suppression.matches(&finding)) {
            Some(index) => Fold::Suppressed(index),
            None => Fold::Kept(self.keep(subject, finding)),
        };
        if self.folds.len() < REMEMBERED_SUBJECTS {
            self.folds.insert((subject, stack), fold);
        }
        fold
    }

    fn keep(&mut self, subject: Key, mut finding: Finding) -> usize {
        let (rule, severity) = (finding.rule, self.weigh(&finding));
        let test = finding.place.test.as_ref().filter(|_| severity == Severity::Error);
        // Two stacks can differ in their addresses alone, as in an unrolled loop.
        let mut key = Key::new(subject.0, (subject, &finding.backtrace, test));
        let is_full = self.kept.iter().filter(|kept| kept.key.0 == rule).count() >= DISTINCT_PER_RULE;
        if is_full && self.kept.iter().all(|kept| kept.key != key) {
            key = Key::new(rule, ("the rest", severity));
            finding
                .details
                .push(format!("the count includes all findings past the first {DISTINCT_PER_RULE}"));
        }
        if let Some(index) = self.kept.iter().position(|kept| kept.key == key) {
            let kept = &mut self.kept[index];
            kept.finding.severity = kept.finding.severity.max(severity);
            kept.repeat(finding);
            return index;
        }
        let finding = Finding { frames: Vec::new(), ..finding.severity(severity).times(0) };
        self.kept.push(Kept { subject, key, finding, again: None, is_stale: false });
        self.kept.len() - 1
    }

    fn weigh(&self, finding: &Finding) -> Severity {
        let rule = finding.rule;
        let chosen =
            self.severities.get(&rule).copied().unwrap_or(finding.severity.when_strict(self.is_strict));
        let is_unproven = finding.severity == Severity::Inconclusive
            && super::find(rule).is_some_and(|rule| rule.severity != finding.severity);
        if is_unproven
            || (self.are_events_lost && super::find(rule).is_some_and(|rule| rule.history != History::Any))
        {
            chosen.min(Severity::Inconclusive)
        } else {
            chosen
        }
    }

    /// Changes the findings that were raised on a subject, if any were kept.
    pub fn amend(&mut self, rule: Rule, subject: impl Hash, mut change: impl FnMut(&mut Finding)) {
        let subject = Key::new(rule.id, subject);
        let is_strict = self.is_strict && !self.severities.contains_key(&rule.id);
        for Kept { finding, .. } in self.kept.iter_mut().filter(|kept| kept.subject == subject) {
            change(finding);
            finding.severity = finding.severity.when_strict(is_strict);
        }
    }

    pub fn events_dropped(&mut self, count: u64) {
        self.are_events_lost = true;
        self.raise_times(super::EVENTS_DROPPED, (), count, || {
            Finding::new(super::EVENTS_DROPPED, "events were lost: the guard's thread made no progress for a second")
                .detail(format!("{} in the first loss", quantity(count, "event")))
                .help("give the process more CPU time; rules that reason from absence are inconclusive from here on")
        });
    }

    /// The severity for a finding that a lost event could also cause.
    pub fn severity_unless_lost(&self, rule: Rule) -> Severity {
        if self.are_events_lost { Severity::Inconclusive } else { rule.severity }
    }

    pub fn has_error(&self) -> bool {
        self.iter().any(|finding| finding.severity == Severity::Error)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Finding> {
        self.kept.iter().map(|kept| &kept.finding)
    }

    pub fn take_news(&mut self) -> Vec<Finding> {
        let news = self.iter().skip(self.taken).cloned().collect();
        self.taken = self.kept.len();
        news
    }

    pub fn counts(&self) -> Counts {
        Counts(self.kept.iter().map(|kept| (kept.key, kept.finding.count)).collect())
    }

    /// The occurrences beyond those in `counts`, which is then brought up to date.
    pub fn since(&self, Counts(counts): &mut Counts) -> Vec<Finding> {
        let fresh = |kept: &Kept| {
            let count =
                kept.finding.count.saturating_sub(counts.insert(kept.key, kept.finding.count).unwrap_or(0));
            let first = kept.again.as_ref().unwrap_or(&kept.finding);
            (count > 0).then(|| first.clone().severity(kept.finding.severity).times(count))
        };
        self.kept.iter().filter_map(fresh).collect()
    }

    /// Has the next repeat of each finding described anew, so that a checkpoint tells of its own stretch.
    pub fn start_stretch(&mut self) {
        self.kept.iter_mut().for_each(|kept| kept.is_stale = true);
    }

    pub fn suppression_uses(&self) -> Vec<SuppressionUse> {
        let used = |(suppression, hits): &(Suppression, u64)| SuppressionUse {
            suppression: suppression.location.clone(),
            rule: suppression.rule,
            reason: suppression.reason.clone(),
            hits: *hits,
        };
        self.suppressions.iter().map(used).collect()
    }
}
