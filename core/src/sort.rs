//! A stable sort that is compiled once.
//!
//! The standard one is compiled afresh for each type and each key, and every copy adds kilobytes to the WASM module.

use std::cmp::Ordering;

/// As [`slice::sort`].
pub(crate) fn ascending<T: Ord + Copy>(items: &mut [T]) {
    by_key(items, |item| *item);
}

/// As [`slice::sort_by_key`].
pub(crate) fn by_key<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    if items.is_sorted_by_key(&key) {
        return;
    }
    let mut sources = sorted_places(items.len(), &|a, b| key(&items[a]).cmp(&key(&items[b])));
    for place in 0..items.len() {
        // An item from an earlier place has been swapped away, to where that place took its own from.
        let mut source = sources[place];
        while source < place {
            source = sources[source];
        }
        sources[place] = source;
        items.swap(place, source);
    }
}

#[inline(never)]
fn sorted_places(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut places: Vec<_> = (0..count).collect();
    places.sort_by(|a, b| compare(*a, *b));
    places
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_agrees_with_the_standard_sort() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in 0..300 {
            let mut ours: Vec<_> = (0..count).map(|place| (random.u8(..40), place)).collect();
            let mut standard = ours.clone();
            super::by_key(&mut ours, |item| item.0);
            standard.sort_by_key(|item| item.0);
            assert_eq!(ours, standard);
        }
    }
}
