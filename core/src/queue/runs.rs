//! Runs of jobs with consecutive ids, as a batch enqueue leaves them.
//!
//! SQLite changes a run in one statement for much less than it takes to change each job. Such a
//! statement must name an index: after an `ANALYZE` of a near-empty table, SQLite would answer a
//! range of ids by scanning. Postgres takes any list at once, and has no use for runs.

use crate::{Context, Executor};

/// A shorter one does not repay the temporary table that its statement needs.
const SHORTEST_RUN: usize = 4;

/// At least [`SHORTEST_RUN`] items, and the first of them.
pub(super) type Run<'a, T> = (&'a T, &'a [T]);

/// Splits `items` into runs and the rest. `place` gives an item's id, and what a run's items must share.
pub(super) fn split<'a, T, Shared: PartialEq, E: Executor>(
    cx: &Context<E>,
    items: &'a [T],
    place: impl Fn(&T) -> (i64, Shared),
) -> (Vec<Run<'a, T>>, Vec<&'a T>) {
    let follows = |before: &T, after: &T| {
        let (before, after) = (place(before), place(after));
        before.0 + 1 == after.0 && before.1 == after.1
    };
    let (mut runs, mut rest) = (Vec::new(), Vec::new());
    for run in items.chunk_by(follows) {
        match run {
            [first, ..] if run.len() >= SHORTEST_RUN && !cx.on_postgres() => runs.push((first, run)),
            _ => rest.extend(run),
        }
    }
    (runs, rest)
}
