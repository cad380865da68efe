//! Giving dead jobs another chance.
//!
//! A job whose dedupe key is live stays dead. Of several dead jobs with one dedupe key, only the oldest comes back.

use super::transition::{Transition, announce};
use crate::{
    Context, Executor, Name, Operation, Result, sort,
    sql::{params, statement},
};

statement! {
    /// An id that no job will get, which sorts after every job so far and before all to come.
    BACK_OF_THE_LINE()
    sqlite: "UPDATE sqlite_sequence SET seq = seq + 1 WHERE name = 'quaystore_jobs' RETURNING seq"
    postgres: "SELECT nextval(format('%I.job_ids', :channel))"
}

statement! {
    REDRIVE_ALL(queue, back)
    both: "
        UPDATE quaystore_jobs SET {make_redriven}
        WHERE state = 'dead' AND id IN (
            SELECT min(j.id) FROM quaystore_jobs j {sqlite INDEXED BY quaystore_jobs_dead}
            WHERE j.queue = :queue AND j.died_at IS NOT NULL
                AND NOT EXISTS (SELECT 1 FROM {live_duplicates(j.queue, j.dedupe_key)})
            GROUP BY j.dedupe_key, CASE WHEN j.dedupe_key IS NULL THEN j.id END)
        RETURNING id"
}

statement! {
    REDRIVE_SOME(queue, back, ids)
    both: "
        UPDATE quaystore_jobs SET {make_redriven}
        WHERE state = 'dead' AND id IN (
            SELECT min(j.id) FROM quaystore_jobs j
            WHERE j.queue = :queue AND j.state = 'dead'
                AND j.id {sqlite IN (SELECT value FROM json_each(:ids))}{postgres = ANY(:ids)}
                AND NOT EXISTS (SELECT 1 FROM {live_duplicates(j.queue, j.dedupe_key)})
            GROUP BY j.dedupe_key, CASE WHEN j.dedupe_key IS NULL THEN j.id END)
        RETURNING id"
}

/// Returns dead jobs to pending with a fresh budget and no expiry, and returns their ids in order.
pub struct Redrive {
    /// The queue.
    pub queue: Name,
    /// Which jobs, or `None` for all.
    pub ids: Option<Vec<i64>>,
}

impl Operation for Redrive {
    type Output = Vec<i64>;
    const NAME: &'static str = "redrive";

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Vec<i64>> {
        let Some(back) = cx.query(&BACK_OF_THE_LINE, &[]).await?.ints()?.pop() else {
            return Ok(Vec::new());
        };
        let statement = if self.ids.is_some() { &REDRIVE_SOME } else { &REDRIVE_ALL };
        let ids: Vec<_> = self.ids.iter().flatten().copied().map(Some).collect();
        let mut redriven = cx.query(statement, params![&self.queue, back, &ids]).await?.ints()?;
        sort::ascending(&mut redriven);
        if !redriven.is_empty() {
            announce(cx, &self.queue, Transition::Redriven);
        }
        Ok(redriven)
    }
}
