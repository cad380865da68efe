//! A job's meta: a small JSON object that travels beside its payload.

use super::notes;
use crate::{
    Context, Error, Executor, Payload, Result, sort,
    sql::{params, statement},
};

statement! {
    NEWEST_ID()
    both: "SELECT coalesce(max(id), 0) FROM quaystore_jobs"
}

statement! {
    /// Stores each meta as its job's note number -1, which is [`notes::META`].
    ///
    /// On Postgres a new job may come from another transaction, which this enqueue has waited for. The job is ours if
    /// the transaction that wrote it is still in progress. `xmin` has only the low 32 bits of that transaction's id, so
    /// the arithmetic finds the full id with those bits that is nearest to our own.
    KEEP_META(ids, metas, replaces)
    both: "
        INSERT INTO quaystore_job_notes (job_id, number, text)
        {sqlite VALUES (:ids, -1, :metas)}
        {postgres SELECT job_id, -1, meta FROM unnest(:ids, :metas) AS list(job_id, meta)
            WHERE :replaces = 1 OR (
                SELECT pg_xact_status((ours + (xmin::text::bigint - ours + 2147483648 & 4294967295) - 2147483648)::text::xid8)
                FROM quaystore_jobs, (SELECT pg_current_xact_id()::text::bigint AS ours) this_transaction
                WHERE id = job_id) = 'in progress'}
        ON CONFLICT (job_id, number) DO UPDATE SET text = excluded.text WHERE :replaces = 1"
}

/// A JSON object of at most 4 KiB.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Meta(Payload);

impl Meta {
    /// Checks an encoder's output.
    pub fn encoded(json: String) -> Result<Self> {
        if !json.trim_start().starts_with('{') {
            return Err(Error::invalid("meta must be an object, with a name for each value"));
        }
        notes::checked("meta", json).map(Self)
    }

    pub(crate) fn as_str(&self) -> &str {
        self.0.as_str()
    }
}

/// One job of an enqueue.
pub(crate) struct Enqueued<'a> {
    /// Its own id, or that of the duplicate which stands for it.
    pub(crate) id: i64,
    pub(crate) meta: Option<&'a Meta>,
    pub(crate) replaces: bool,
}

/// What tells a new job from the duplicate that stands for it. It is taken before the enqueue.
pub(crate) struct BeforeEnqueue {
    newest_id: i64,
}

impl BeforeEnqueue {
    pub(crate) async fn read<E: Executor>(cx: &mut Context<E>) -> Result<Self> {
        cx.executor.begin().await?;
        Ok(Self { newest_id: cx.query(&NEWEST_ID, &[]).await?.one()?.int()? })
    }

    /// Stores the metas of the jobs that were made or replaced. A duplicate that was kept keeps its own.
    pub(crate) async fn keep_metas<E: Executor>(self, cx: &mut Context<E>, mut jobs: Vec<Enqueued<'_>>) -> Result<()> {
        sort::by_key(&mut jobs, |job| job.id);
        let mut made = Vec::new();
        let mut replaced = Vec::new();
        for duplicates in jobs.chunk_by(|job, next| job.id == next.id) {
            match duplicates.iter().rfind(|job| job.replaces && job.meta.is_some()) {
                Some(last) => replaced.push(last),
                None => made.extend(duplicates.first().filter(|job| job.id > self.newest_id && job.meta.is_some())),
            }
        }
        for (jobs, replaces) in [(made, false), (replaced, true)] {
            let ids: Vec<_> = jobs.iter().map(|job| Some(job.id)).collect();
            let metas: Vec<_> = jobs.iter().map(|job| job.meta.map(Meta::as_str)).collect();
            cx.execute_each(&KEEP_META, params![&ids, &metas, replaces]).await?;
        }
        Ok(())
    }
}
