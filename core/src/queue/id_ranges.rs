//! Ranges of jobs with consecutive ids, as a batch enqueue leaves them.
//!
//! SQLite changes a range in one statement for much less than it takes to change each job. Such a
//! statement must name an index: after an `ANALYZE` of a near-empty table, SQLite would answer a
//! range of ids by scanning. Postgres takes any list at once, and has no use for ranges.

use crate::{Context, Executor};

/// A shorter one does not repay the temporary table that its statement needs.
const SHORTEST_RANGE: usize = 4;

/// At least [`SHORTEST_RANGE`] items.
pub(super) struct IdRange<'a, T> {
    pub(super) first: &'a T,
    pub(super) items: &'a [T],
}

/// Splits `items` into ranges and the rest. `describe` gives an item's id, and what a range's items must share.
pub(super) fn split<'a, T, Shared: PartialEq, E: Executor>(
    cx: &Context<E>,
    items: &'a [T],
    describe: impl Fn(&T) -> (i64, Shared),
) -> (Vec<IdRange<'a, T>>, Vec<&'a T>) {
    let follows = |before: &T, after: &T| {
        let (id, shared) = describe(before);
        describe(after) == (id + 1, shared)
    };
    let mut ranges = Vec::new();
    let mut rest = Vec::new();
    for items in items.chunk_by(follows) {
        match items {
            [first, ..] if items.len() >= SHORTEST_RANGE && !cx.on_postgres() => ranges.push(IdRange { first, items }),
            _ => rest.extend(items),
        }
    }
    (ranges, rest)
}
