//! A set of ids that mostly come in runs.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// Past this many runs the oldest two are joined, so a run that loses every other id stays in bounded memory.
const MAX_RUNS: usize = 1 << 16;

#[derive(Default)]
pub struct IdSet {
    /// The first and last id of the highest run. It is kept out of the tree, as nearly every id extends it.
    top: Option<(u64, u64)>,
    /// The other runs, last id by first.
    runs: BTreeMap<u64, u64>,
    forgotten: Option<Forgotten>,
}

/// The absent ids that were taken as present, to stay in bounds.
#[derive(Clone, Copy)]
pub struct Forgotten {
    pub first: u64,
    pub count: u64,
}

impl IdSet {
    /// False if it was there already.
    pub fn insert(&mut self, id: u64) -> bool {
        match &mut self.top {
            Some((_, last)) if last.checked_add(1) == Some(id) => {
                *last = id;
                true
            }
            _ => self.insert_out_of_order(id),
        }
    }

    fn insert_out_of_order(&mut self, id: u64) -> bool {
        if self.contains(id) {
            return false;
        }
        self.runs.extend(self.top.take());
        let last = id.checked_add(1).and_then(|next| self.runs.remove(&next)).unwrap_or(id);
        match self.runs.range_mut(..id).next_back() {
            Some((_, end)) if *end + 1 == id => *end = last,
            _ => drop(self.runs.insert(id, last)),
        }
        if self.runs.len() > MAX_RUNS {
            self.forget_oldest_hole();
        }
        self.top = self.runs.pop_last();
        true
    }

    fn forget_oldest_hole(&mut self) {
        if let (Some((first, end)), Some((resume, last))) = (self.runs.pop_first(), self.runs.pop_first()) {
            self.runs.insert(first, last);
            self.forgotten.get_or_insert(Forgotten { first: end + 1, count: 0 }).count += resume - end - 1;
        }
    }

    pub fn contains(&self, id: u64) -> bool {
        match self.top {
            Some((first, last)) if id >= first => id <= last,
            _ => self.runs.range(..=id).next_back().is_some_and(|(_, &last)| id <= last),
        }
    }

    pub fn first(&self) -> Option<u64> {
        self.all_runs().next().map(|(first, _)| first)
    }

    pub fn last(&self) -> Option<u64> {
        self.top.map(|(_, last)| last)
    }

    pub fn forgotten(&self) -> Option<Forgotten> {
        self.forgotten
    }

    fn all_runs(&self) -> impl Iterator<Item = (u64, u64)> {
        self.runs.iter().map(|(&first, &last)| (first, last)).chain(self.top)
    }

    /// The stretches of `within` that are absent and lie below the highest id.
    pub fn holes(&self, within: RangeInclusive<u64>) -> impl Iterator<Item = RangeInclusive<u64>> {
        let (mut next, end) = within.into_inner();
        self.all_runs().filter_map(move |(first, last)| {
            let hole = (next < first).then(|| next..=end.min(first - 1));
            next = next.max(last.saturating_add(1));
            hole.filter(|hole| !hole.is_empty())
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn agrees_with_a_plain_set() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut ids, mut plain) = (IdSet::default(), BTreeSet::new());
            for _ in 0..random.usize(1..80) {
                let id = random.u64(0..60);
                assert_eq!(ids.insert(id), plain.insert(id), "seed {seed}");
            }
            let absent: Vec<_> =
                (5..=40).filter(|id| !plain.contains(id) && Some(id) < plain.last()).collect();
            assert_eq!(ids.holes(5..=40).flatten().collect::<Vec<_>>(), absent, "seed {seed}");
        }
    }

    #[test]
    fn stays_bounded_and_still_counts_every_hole() {
        let mut ids = IdSet::default();
        (0..100_000).for_each(|step| assert!(ids.insert(1 + 2 * step)));
        assert!(ids.runs.len() <= MAX_RUNS);
        let Forgotten { first, count } = ids.forgotten().unwrap();
        assert_eq!((count + ids.holes(1..=u64::MAX).count() as u64, first), (99_999, 2));
    }

    #[test]
    fn takes_the_highest_id() {
        let mut ids = IdSet::default();
        assert!(ids.insert(u64::MAX) && !ids.insert(u64::MAX) && ids.insert(1));
        assert_eq!(ids.holes(1..=u64::MAX).collect::<Vec<_>>(), [2..=u64::MAX - 1]);
    }
}
