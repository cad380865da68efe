//! Storing a worker's row and adding its counts to the totals.

use serde::{Deserialize, Serialize};

use super::counts::Counts;
use crate::{
    Context, Executor, Name, Result,
    sql::{Locked, Param, params, statement},
};

/// How long a worker counts as alive after it has checked in. It does that every 30 s at least.
pub(super) const ALIVE_MS: i64 = 90_000;

/// How long the row of a worker that vanished is kept. It keeps a check-in from being counted twice.
const KEEP_WORKERS_MS: i64 = 3_600_000;

/// How long a minute's totals are kept: a day, and an hour to spare.
pub(super) const KEEP_MINUTES_MS: i64 = 25 * 3_600_000;

statement! {
    /// A queue's workers all add to the same two rows. A batch with other work must not wait for them.
    TRY_LOCK_TOTALS(queue)
    postgres: "SELECT pg_try_advisory_xact_lock(hashtextextended(:channel || ' totals ' || :queue, 0))"
}

statement! {
    LOCK_TOTALS(queue)
    postgres: "SELECT true FROM pg_advisory_xact_lock(hashtextextended(:channel || ' totals ' || :queue, 0))"
}

statement! {
    /// It changes no row if this check-in has been stored before.
    SEE_WORKER(id, queue, name, host, process, concurrency, running, number)
    both: "
        INSERT INTO quaystore_workers AS w (
            id, queue, name, host, process, concurrency, running, started_at, seen_at, report)
        VALUES (:id, :queue, :name, :host, :process, :concurrency, :running, :now, :now, :number)
        ON CONFLICT (id) DO UPDATE SET running = :running, seen_at = :now, report = :number WHERE w.report < :number"
}

statement! {
    FORGET_WORKER(id)
    both: "DELETE FROM quaystore_workers WHERE id = :id"
}

statement! {
    /// Adds to this minute, and to the running totals, whose minute is `:never`.
    ADD_TOTALS(queue, done, failed, dead, waits, wait_ms, longest_wait_ms, runs, run_ms, longest_run_ms)
    both: "
        INSERT INTO quaystore_totals AS t (
            minute, queue, done, failed, dead, waits, wait_ms, longest_wait_ms, runs, run_ms, longest_run_ms)
        SELECT minute, :queue, :done, :failed, :dead, :waits, :wait_ms, :longest_wait_ms, :runs, :run_ms, :longest_run_ms
        FROM (SELECT :now - :now % 60000 AS minute UNION SELECT :never) minutes WHERE true
        ON CONFLICT (minute, queue) DO UPDATE SET
            done = t.done + :done, failed = t.failed + :failed, dead = t.dead + :dead,
            waits = t.waits + :waits, wait_ms = {add_ms(t.wait_ms, :wait_ms)},
            longest_wait_ms = {sqlite max}{postgres greatest}(t.longest_wait_ms, :longest_wait_ms),
            runs = t.runs + :runs, run_ms = {add_ms(t.run_ms, :run_ms)},
            longest_run_ms = {sqlite max}{postgres greatest}(t.longest_run_ms, :longest_run_ms)"
}

statement! {
    DELETE_OLD_MINUTES(keep_ms)
    sqlite: "
        DELETE FROM quaystore_totals WHERE (minute, queue) = (
            SELECT minute, queue FROM quaystore_totals WHERE minute < :now - :keep_ms ORDER BY minute LIMIT 1)"
    postgres: "
        DELETE FROM quaystore_totals WHERE ctid = ANY(ARRAY(
            SELECT ctid FROM quaystore_totals WHERE minute < :now - :keep_ms
            ORDER BY minute LIMIT :step_rows FOR UPDATE SKIP LOCKED))"
}

statement! {
    DELETE_OLD_WORKERS(keep_ms)
    sqlite: "
        DELETE FROM quaystore_workers WHERE id = (
            SELECT id FROM quaystore_workers INDEXED BY quaystore_workers_seen WHERE seen_at < :now - :keep_ms LIMIT 1)"
    postgres: "
        DELETE FROM quaystore_workers WHERE id = ANY(ARRAY(
            SELECT id FROM quaystore_workers WHERE seen_at < :now - :keep_ms LIMIT :step_rows FOR UPDATE SKIP LOCKED))"
}

/// What a worker says of itself.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct CheckIn {
    /// The worker's id, which is random.
    pub(crate) id: i64,
    /// It rises with each check-in, and stays the same when one is sent again.
    pub(crate) number: i64,
    pub(crate) concurrency: i64,
    pub(crate) running: i64,
    pub(crate) counts: Counts,
    /// Whether the worker is stopping.
    pub(crate) is_last: bool,
}

impl CheckIn {
    /// Returns false if it must be sent again, because another worker was adding to the totals.
    pub(crate) async fn store<E: Executor>(
        &self,
        cx: &mut Context<E>,
        queue: &Name,
        name: &Option<Name>,
        locked: Locked,
    ) -> Result<bool> {
        if !cx.inputs.has_additions {
            return Ok(true);
        }
        if cx.on_postgres() && !self.counts.is_empty() {
            cx.executor.begin().await?;
            let lock = if locked == Locked::Wait { &LOCK_TOTALS } else { &TRY_LOCK_TOTALS };
            if !cx.query(lock, params![queue]).await?.one()?.flag()? {
                return Ok(false);
            }
        }
        let process = (cx.inputs.this_process)();
        let row = params![self.id, queue, name, &process.host, process.id, self.concurrency, self.running, self.number];
        let is_new = cx.execute(&SEE_WORKER, row).await? > 0;
        if is_new && !self.counts.is_empty() {
            let mut totals = vec![Param::from(queue)];
            totals.extend(<[i64; 9]>::from(self.counts).map(Param::from));
            cx.execute(&ADD_TOTALS, &totals).await?;
            cx.delete_step(&DELETE_OLD_MINUTES, params![KEEP_MINUTES_MS]).await?;
        }
        if self.number == 1 {
            cx.delete_step(&DELETE_OLD_WORKERS, params![KEEP_WORKERS_MS]).await?;
        }
        if self.is_last {
            cx.execute(&FORGET_WORKER, params![self.id]).await?;
        }
        Ok(true)
    }
}
