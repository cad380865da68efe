//! Dedupe keys.
//!
//! A unique index allows each key one live job and one follow-up. A follow-up exists only behind a
//! running job, and waits with no due time. Triggers release it when that job leaves `running`, so
//! the rule holds for every way of leaving: ack, retry, release, lapse, cancel, purge and sweep.
//! The triggers are in `core/sql/sqlite/dedupe.sql` and `core/sql/postgres/dedupe.sql`.

use crate::{
    Context, Executor, Result,
    sql::{Param, statement},
};

statement! {
    BURY_EXPIRED(
        queue, payload, delay_ms, run_at, priority, expires_in_ms, key, dedupe_key, replace, job_attempts,
        max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms,
    )
    sqlite: "{bury_expired_duplicate(:now, :queue, :dedupe_key)}"
}

statement! {
    UPSERT(
        queue, payload, delay_ms, run_at, priority, expires_in_ms, key, dedupe_key, replace, job_attempts,
        max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms,
    )
    sqlite: "
        {insert_jobs(
            SELECT :payload AS payload, {is_follow_up(:queue, :dedupe_key, :replace)} AS follow_up,
                :delay_ms AS delay_ms, :run_at AS run_at, :priority AS priority, :expires_in_ms AS expires_in_ms,
                :key AS key, :dedupe_key AS dedupe_key, coalesce(:job_attempts, :max_attempts) AS max_attempts,
                :now AS now, :queue AS queue, CAST(NULL AS bigint) AS scheduled_for,
                :visibility_ms AS visibility_ms, :backoff_base_ms AS backoff_base_ms, :backoff_max_ms AS backoff_max_ms,
                :result_ttl_ms AS result_ttl_ms, :dead_retention_ms AS dead_retention_ms)}
        {replace_duplicate(:replace)}"
}

statement! {
    NEWEST(
        queue, payload, delay_ms, run_at, priority, expires_in_ms, key, dedupe_key, replace, job_attempts,
        max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms,
    )
    sqlite: "SELECT d.id FROM {live_duplicates(:queue, :dedupe_key)} ORDER BY d.follow_up DESC LIMIT 1"
}

statement! {
    /// Each of the jobs' own values is a list. The function does for one job what the three above do.
    pub(super) ENQUEUE_EACH(
        queue, payload, delay_ms, run_at, priority, expires_in_ms, key, dedupe_key, replace, job_attempts,
        max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms,
    )
    postgres: "
        SELECT quaystore_enqueue_one(
            :now, :queue, payload, delay_ms, run_at, priority, expires_in_ms, key, dedupe_key, replace = 1,
            coalesce(job_attempts, :max_attempts),
            :visibility_ms, :backoff_base_ms, :backoff_max_ms, :result_ttl_ms, :dead_retention_ms)
        FROM unnest(
            :payload, :delay_ms, :run_at, :priority, :expires_in_ms, :key, :dedupe_key, :replace, :job_attempts)
            AS list(payload, delay_ms, run_at, priority, expires_in_ms, key, dedupe_key, replace, job_attempts)"
}

/// Enqueues one job that has a dedupe key, and returns the id of the job that stands for it.
pub(super) async fn on_sqlite<E: Executor>(cx: &mut Context<E>, params: &[Param<'_>]) -> Result<i64> {
    while cx.execute(&BURY_EXPIRED, params).await? > 0 {}
    cx.execute(&UPSERT, params).await?;
    cx.query(&NEWEST, params).await?.one()?.int()
}
