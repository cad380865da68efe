//! The rate limiter: at most `limit` starts in any window of `per_ms`.
//!
//! It is a sliding log, so it is exact. Each row covers the starts that lapse in one millisecond and
//! holds the running total before and after them, so a window is counted from its two ends.

use crate::{
    Context, Executor, Name, Operation, Result,
    number::positive,
    sql::{Row, params, statement},
};

/// The key of a queue's own limit. A job's key is never blank.
pub(crate) const QUEUE_WIDE: Option<&str> = Some("");

/// The scope of the limiters that stand alone, whose keys are their windows and names.
const STANDALONE: &str = "__quaystore_limiters";

statement! {
    /// How many starts the window holds, and when enough will have lapsed to allow one more.
    WINDOW(scope, key, limit)
    both: "
        SELECT {starts_in_window(:scope, :key)},
            (SELECT l.lapses_at FROM quaystore_rate_log l
             WHERE l.scope = :scope AND l.key = :key AND l.lapses_at > :now
                AND l.total_after > (
                    SELECT l.total_after FROM quaystore_rate_log l WHERE l.scope = :scope AND l.key = :key
                    ORDER BY l.lapses_at DESC LIMIT 1) - :limit
             ORDER BY l.lapses_at LIMIT 1)"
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
        DELETE FROM quaystore_rate_log INDEXED BY quaystore_rate_log_lapse WHERE scope = :scope AND lapses_at <= :now"
    postgres: "
        DELETE FROM quaystore_rate_log WHERE ctid = ANY(ARRAY(
            SELECT ctid FROM quaystore_rate_log WHERE scope = :scope AND lapses_at <= :now FOR UPDATE SKIP LOCKED))"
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
    Ok(Window { free, full_until: row.maybe_int()?.filter(|_| free == 0) })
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

pub(crate) async fn delete_lapsed<E: Executor>(cx: &mut Context<E>, scope: &str) -> Result<()> {
    cx.execute(&DELETE_LAPSED, params![scope]).await.map(drop)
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
        cx.now().await?;
        // A start's lapse is fixed by its window, so each window has a log of its own.
        let key = format!("{} {}", self.rate.per_ms, self.name);
        let window = window(cx, STANDALONE, Some(&key), self.rate).await?;
        record(cx, STANDALONE, &[Some(&key)], window.free.min(1), self.rate).await?;
        Ok(window.full_until)
    }
}
