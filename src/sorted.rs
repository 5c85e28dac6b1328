//! Stable sorting for code that is off the launch path.
//!
//! The standard library's sorts add 4 to 12 KB of machine code for each element type and closure. These share one.

use std::cmp::Ordering;

pub fn sorted_by_key<T, K: Ord>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<T> {
    sorted_by(items, |one, other| key(one).cmp(&key(other)))
}

pub fn sorted_by<T>(items: impl IntoIterator<Item = T>, compare: impl Fn(&T, &T) -> Ordering) -> Vec<T> {
    let mut items: Vec<_> = items.into_iter().collect();
    for (place, source) in
        swaps(items.len(), &|one, other| compare(&items[one], &items[other])).into_iter().enumerate()
    {
        items.swap(place, source);
    }
    items
}

/// For each place in turn, the place to swap it with.
#[inline(never)]
fn swaps(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut sources: Vec<_> = (0..count).collect();
    sources.sort_unstable_by(|&one, &other| compare(one, other).then(one.cmp(&other)));
    for place in 0..count {
        // An item that was at an earlier place has been swapped away from it.
        while sources[place] < place {
            sources[place] = sources[sources[place]];
        }
    }
    sources
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_standard_stable_sort() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in 0..200 {
            let mut items: Vec<_> = (0..count).map(|place| (random.u8(..20), place)).collect();
            let sorted = sorted_by_key(items.clone(), |item| item.0);
            items.sort_by_key(|item| item.0);
            assert_eq!(sorted, items);
        }
    }
}
