//! The rate limiter: at most `limit` starts in any window of `per_ms`.
//!
//! It is a sliding log, so it is exact. Each row covers the starts that lapse in one millisecond and
//! holds the running total before and after them, so a window is counted from its two ends.

use crate::{
    Context, Executor, Name, Operation, Result, clock_fault,
    limits::STEP_ROWS,
    number::positive,
    sql::{Row, params, statement},
};

/// The key of a queue's own limit. A job's key is never blank.
pub(crate) const QUEUE_WIDE: Option<&str> = Some("");

/// The scope of the limiters that stand alone, whose keys are their windows and names.
const STANDALONE: &str = "__quaystore_limiters";

const RECOVERED: &str = "its rate counted starts that lie in the future; they were forgotten";

statement! {
    /// How many starts the window holds, when enough will have lapsed to allow one more, and when the last lapses.
    WINDOW(scope, key, limit)
    both: "
        SELECT {starts_in_window(:scope, :key)},
            (SELECT l.lapses_at FROM quaystore_rate_log l
             WHERE l.scope = :scope AND l.key = :key AND l.lapses_at > :now
                AND l.total_after > (
                    SELECT l.total_after FROM quaystore_rate_log l WHERE l.scope = :scope AND l.key = :key
                    ORDER BY l.lapses_at DESC LIMIT 1) - :limit
             ORDER BY l.lapses_at LIMIT 1),
            (SELECT max(l.lapses_at) FROM quaystore_rate_log l WHERE l.scope = :scope AND l.key = :key)"
}

statement! {
    /// If the clock stepped back, the starts join the newest row, so that totals still rise with time.
    RECORD(scope, keys, count, per_ms)
    both: "
        INSERT INTO quaystore_rate_log (scope, key, lapses_at, total_before, total_after)
        SELECT :scope, key, CASE WHEN newest > lapses_at THEN newest ELSE lapses_at END, total, total + :count
        FROM (
            SELECT list.value AS key, {add_ms(:now, :per_ms)} AS lapses_at,
                (SELECT max(l.lapses_at) FROM quaystore_rate_log l
                 WHERE l.scope = :scope AND l.key = list.value) AS newest,
                coalesce(
                    (SELECT l.total_after FROM quaystore_rate_log l WHERE l.scope = :scope AND l.key = list.value
                     ORDER BY l.lapses_at DESC LIMIT 1),
                    0) AS total
            FROM {sqlite json_each(:keys) list}{postgres unnest(:keys) list(value)}) starts
        WHERE true -- Without it, SQLite would read ON as part of a join.
        ON CONFLICT (scope, key, lapses_at) DO UPDATE SET total_after = excluded.total_after"
}

statement! {
    DELETE_LAPSED(scope)
    sqlite: "
        DELETE FROM quaystore_rate_log WHERE scope = :scope AND (key, lapses_at) = (
            SELECT key, lapses_at FROM quaystore_rate_log INDEXED BY quaystore_rate_log_lapse
            WHERE scope = :scope AND lapses_at <= :now ORDER BY lapses_at LIMIT 1)"
    postgres: "
        DELETE FROM quaystore_rate_log WHERE ctid = ANY(ARRAY(
            SELECT ctid FROM quaystore_rate_log WHERE scope = :scope AND lapses_at <= :now
            ORDER BY lapses_at LIMIT :step_rows FOR UPDATE SKIP LOCKED))"
}

statement! {
    KEYS_LAPSING_AFTER(scope, after)
    both: "
        SELECT key FROM quaystore_rate_log {sqlite INDEXED BY quaystore_rate_log_lapse}
        WHERE scope = :scope AND lapses_at > :after ORDER BY lapses_at LIMIT :step_rows"
}

statement! {
    /// `+ 0` makes the planner find the rows by their key. A key has no more of them than its limit.
    DELETE_LAPSING_AFTER(scope, key, after)
    both: "DELETE FROM quaystore_rate_log WHERE scope = :scope AND key = :key AND lapses_at + 0 > :after"
}

statement! {
    FORGET(scope, queue_wide, per_key)
    both: "
        DELETE FROM quaystore_rate_log
        WHERE scope = :scope AND CASE key WHEN '' THEN :queue_wide ELSE :per_key END = 1"
}

statement! {
    LOCK_LIMITER(name)
    postgres: "SELECT 1 FROM pg_advisory_xact_lock(hashtextextended(:channel || ' rate ' || :name, 0))"
}

/// At most `limit` starts in any window of `per_ms`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    pub(crate) limit: i64,
    pub(crate) per_ms: i64,
}

impl Rate {
    /// Checks both numbers.
    pub fn new(limit: i64, per_ms: i64) -> Result<Self> {
        Ok(Self { limit: positive("a rate's limit", limit)?, per_ms: positive("a rate's window", per_ms)? })
    }

    pub(crate) fn read(row: &mut Row<'_>) -> Result<Option<Self>> {
        Ok(row.maybe_int()?.zip(row.maybe_int()?).map(|(limit, per_ms)| Self { limit, per_ms }))
    }
}

/// A limiter's current window.
pub(crate) struct Window {
    pub(crate) free: i64,
    /// When the next start is allowed, if none is now.
    pub(crate) full_until: Option<i64>,
    last_started_at: Option<i64>,
}

pub(crate) async fn window<E: Executor>(
    cx: &mut Context<E>,
    scope: &str,
    key: Option<&str>,
    rate: Rate,
) -> Result<Window> {
    let mut rows = cx.query(&WINDOW, params![scope, key, rate.limit]).await?;
    let mut row = rows.one()?;
    let free = (rate.limit - row.int()?).max(0);
    let full_until = row.maybe_int()?.filter(|_| free == 0);
    let last_started_at = row.maybe_int()?.map(|lapses_at| lapses_at - rate.per_ms);
    Ok(Window { free, full_until, last_started_at })
}

/// Logs `count` starts for each key.
pub(crate) async fn record<E: Executor>(
    cx: &mut Context<E>,
    scope: &str,
    keys: &[Option<&str>],
    count: i64,
    rate: Rate,
) -> Result<()> {
    if count > 0 {
        cx.execute(&RECORD, params![scope, keys, count, rate.per_ms]).await?;
        delete_lapsed(cx, scope).await?;
    }
    Ok(())
}

/// Deletes a step of rows, and says whether there may be more.
pub(crate) async fn delete_lapsed<E: Executor>(cx: &mut Context<E>, scope: &str) -> Result<bool> {
    cx.delete_step(&DELETE_LAPSED, params![scope]).await
}

/// Deletes a step of a queue's starts that were logged on a clock that was ahead. Gives the keys that they were of.
pub(crate) async fn delete_future<E: Executor>(cx: &mut Context<E>, queue: &Name, per_ms: i64) -> Result<Vec<String>> {
    let after = cx.now().await? + per_ms + clock_fault::TOLERANCE_MS;
    let found = cx.query(&KEYS_LAPSING_AFTER, params![queue, after]).await?.map(|row| row.text())?;
    let mut keys = Vec::new();
    let mut deleted = 0;
    for key in found {
        let count = cx.execute(&DELETE_LAPSING_AFTER, params![queue, key.as_str(), after]).await?;
        deleted += count as i64;
        if count > 0 {
            keys.push(key);
        }
        if deleted >= STEP_ROWS {
            cx.effects.cut_short = true;
            break;
        }
    }
    cx.report(clock_fault::event(queue, RECOVERED));
    Ok(keys)
}

/// Drops a queue's logs. Their lapse times were set by a window that no longer applies.
pub(crate) async fn forget<E: Executor>(
    cx: &mut Context<E>,
    queue: &str,
    queue_wide: bool,
    per_key: bool,
) -> Result<()> {
    if queue_wide || per_key {
        cx.execute(&FORGET, params![queue, queue_wide, per_key]).await?;
    }
    Ok(())
}

/// Takes one start from a named limiter. Returns `None` if it was allowed, and otherwise when to
/// ask again. A refusal uses up nothing.
pub struct RateLimit {
    /// The limiter.
    pub name: Name,
    /// Its rate.
    pub rate: Rate,
}

impl Operation for RateLimit {
    type Output = Option<i64>;
    const NAME: &'static str = "rateLimit";

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Option<i64>> {
        if cx.on_postgres() {
            cx.executor.begin().await?;
            cx.query(&LOCK_LIMITER, params![&self.name]).await?;
        }
        let now = cx.now().await?;
        // A start's lapse is fixed by its window, so each window has a log of its own.
        let key = format!("{} {}", self.rate.per_ms, self.name);
        let mut current = window(cx, STANDALONE, Some(&key), self.rate).await?;
        if current.last_started_at.is_some_and(|at| clock_fault::is_from_the_future(at, now)) {
            let after = now + self.rate.per_ms + clock_fault::TOLERANCE_MS;
            cx.execute(&DELETE_LAPSING_AFTER, params![STANDALONE, key.as_str(), after]).await?;
            cx.report(clock_fault::event(&self.name, RECOVERED));
            current = window(cx, STANDALONE, Some(&key), self.rate).await?;
        }
        record(cx, STANDALONE, &[Some(&key)], current.free.min(1), self.rate).await?;
        Ok(current.full_until)
    }
}
