//! Jobs that are about to be pending again, and that a follow-up may supersede instead.
//!
//! A trigger does the superseding. The code here makes sure that the follow-up can still run, and finds out
//! afterwards what became of each job, so that its event is true.

use super::transition::{End, Transition, announce};
use crate::{
    Context, Executor, Name, Result,
    queue::record::history::{Ended, Keeping},
    sort,
    sql::{as_list, params, statement},
};

statement! {
    /// `|| ''` keeps the planner away from the index of dedupe keys.
    WITH_DEDUPE_KEY(ids)
    both: "
        SELECT id FROM quaystore_jobs
        WHERE id = {sqlite :ids}{postgres ANY(:ids)} AND dedupe_key || '' IS NOT NULL"
}

statement! {
    /// Makes dead the expired follow-ups of these jobs.
    BURY_EXPIRED(ids)
    sqlite: "
        UPDATE quaystore_jobs SET {make_dead(:now, 'expired')}
        WHERE id = (
            SELECT (
                SELECT d.id FROM {live_duplicates(j.queue, j.dedupe_key)}
                    AND d.follow_up = 1 AND coalesce(d.expires_at, :never) <= :now)
            FROM quaystore_jobs j WHERE j.id = :ids)"
    postgres: "
        UPDATE quaystore_jobs SET {make_dead(:now, 'expired')}
        WHERE id = ANY(ARRAY(
            SELECT expired.id FROM quaystore_jobs j,
            LATERAL (
                SELECT d.id FROM {live_duplicates(j.queue, j.dedupe_key)}
                    AND d.follow_up = 1 AND coalesce(d.expires_at, :never) <= :now
                FOR UPDATE SKIP LOCKED) expired
            WHERE j.id = ANY(:ids)))"
}

/// Those of some jobs that have dedupe keys, and so may have follow-ups.
pub(super) struct MayBeSuperseded {
    ids: Vec<Option<i64>>,
    keeping: Keeping,
}

impl MayBeSuperseded {
    /// Call it before the jobs `ids` go back to pending. A follow-up that can never run must not supersede one.
    /// With the additions, the jobs must be locked.
    pub(super) async fn among<E: Executor>(cx: &mut Context<E>, queue: &Name, ids: &[Option<i64>]) -> Result<Self> {
        let ids: Vec<_> = cx.query_each(&WITH_DEDUPE_KEY, params![ids]).await?.map(|row| row.maybe_int())?;
        let count = cx.execute_each(&BURY_EXPIRED, params![&ids]).await?;
        if count > 0 {
            announce(cx, queue, Transition::Ended(End::Expired { count }));
        }
        if !ids.is_empty() {
            // Until we commit, nobody else can claim and ack such a job. So one that is gone was superseded.
            cx.executor.begin().await?;
        }
        // The trigger leaves nothing to copy afterwards.
        let keeping = Keeping::read(cx, queue, &ids).await?;
        keeping.copy(cx, &ids, Ended::Superseded).await?;
        Ok(Self { ids, keeping })
    }

    /// Call it afterwards. Gives the ids of those that no longer exist, in ascending order.
    pub(super) async fn gone<E: Executor>(self, cx: &mut Context<E>, queue: &Name) -> Result<Vec<i64>> {
        let mut left = cx.query_each(&WITH_DEDUPE_KEY, params![&self.ids]).await?.ints()?;
        sort::ascending(&mut left);
        let mut gone: Vec<_> = self.ids.into_iter().flatten().filter(|id| left.binary_search(id).is_err()).collect();
        sort::ascending(&mut gone);
        self.keeping.take_back(cx, &as_list(&left)).await?;
        self.keeping.clean_up(cx, queue, &as_list(&gone)).await?;
        Ok(gone)
    }
}
