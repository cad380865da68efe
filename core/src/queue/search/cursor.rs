//! How far a search has got. Users see it as text that they only pass back.

use crate::{Context, Error, Executor, Result, error::quoted, number::MAX, sql::statement};

statement! {
    NEWEST_ID()
    both: "
        SELECT max(id) FROM (
            SELECT max(id) AS id FROM quaystore_jobs {added UNION ALL SELECT max(id) FROM quaystore_history}) newest"
}

/// The order of a search, by id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Highest id first.
    Newest,
    /// Lowest id first.
    Oldest,
}

/// What is left to look at: the ids between `above` and `below`, and neither of those.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cursor {
    pub(super) order: Order,
    pub(super) above: i64,
    pub(super) below: i64,
}

impl Cursor {
    /// Covers the jobs that there are now. It would never get to the end of a busy queue if it took in later ones.
    pub(super) async fn first<E: Executor>(cx: &mut Context<E>, order: Order) -> Result<Self> {
        let below = match order {
            Order::Newest => MAX,
            Order::Oldest => cx.query(&NEWEST_ID, &[]).await?.one()?.maybe_int()?.unwrap_or(0) + 1,
        };
        Ok(Self { order, above: 0, below })
    }

    pub(super) fn parse(text: &str) -> Result<Self> {
        let parsed = || {
            let (order, range) = text.split_at_checked(1)?;
            let order = match order {
                "n" => Order::Newest,
                "o" => Order::Oldest,
                _ => return None,
            };
            let (above, below) = range.split_once('-')?;
            Some(Self { order, above: above.parse().ok()?, below: below.parse().ok()? })
        };
        parsed().ok_or_else(|| Error::invalid(format!("{} is no cursor; pass one that a call gave", quoted(text))))
    }

    /// The cursor for what comes after `id`, as text.
    pub(super) fn after(self, id: i64) -> String {
        match self.order {
            Order::Newest => format!("n{}-{id}", self.above),
            Order::Oldest => format!("o{id}-{}", self.below),
        }
    }

    pub(super) fn covers(self, id: i64) -> bool {
        self.above < id && id < self.below
    }

    /// Rises along the search.
    pub(super) fn rank(self, id: i64) -> i64 {
        match self.order {
            Order::Newest => -id,
            Order::Oldest => id,
        }
    }
}
