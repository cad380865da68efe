//! The index of ready jobs that have no key, which fair queues need.
//!
//! Every such enqueue has to write it, so it is built only once some queue is made fair. SQLite builds it in that
//! commit. Postgres builds it concurrently afterwards. Until it is valid, a fair claim there looks for jobs with no
//! key among the next step of ready jobs.

use crate::{
    Context, Event, Executor, Name, Result,
    sql::{params, statement},
};

/// How long others leave the build to the store that took the turn, until they can see it. Two would wait for each other.
const BUILD_TURN_MS: i64 = 10_000;

statement! {
    CREATE_INDEX()
    sqlite: "
        CREATE INDEX IF NOT EXISTS quaystore_jobs_keyless ON quaystore_jobs (queue, priority DESC, run_at)
        WHERE state = 'ready' AND key IS NULL"
}

statement! {
    IS_BUILT()
    postgres: "
        SELECT 1 FROM pg_catalog.pg_index
        WHERE indexrelid = to_regclass(format('%I.jobs_keyless', :channel)) AND indisvalid"
}

statement! {
    /// Takes the turn to build the index. Postgres does not say which table another role's build is on.
    BEGIN_BUILD(turn_ms)
    postgres: "
        UPDATE quaystore_upkeep SET place = :now + :turn_ms
        WHERE task = 'keyless index' AND (place <= :now OR place > :now + 2 * :turn_ms) AND NOT EXISTS (
            SELECT FROM pg_catalog.pg_stat_progress_create_index
            WHERE datname = current_database() AND coalesce(relid = to_regclass(format('%I.jobs', :channel)), true))"
}

statement! {
    /// A build that failed has left an invalid index.
    DROP_CONCURRENTLY()
    postgres: "DROP INDEX CONCURRENTLY IF EXISTS quaystore_jobs_keyless"
}

statement! {
    /// `+ 0` keeps a query that is meant for this index away from that of all ready jobs.
    CREATE_CONCURRENTLY()
    postgres: "
        CREATE INDEX CONCURRENTLY jobs_keyless ON quaystore_jobs (queue, (priority + 0) DESC, run_at, id)
        WHERE state = 'ready' AND key IS NULL"
}

statement! {
    END_BUILD()
    postgres: "UPDATE quaystore_upkeep SET place = 0 WHERE task = 'keyless index'"
}

statement! {
    BEST(queue, limit)
    sqlite: "
        SELECT id FROM quaystore_jobs INDEXED BY quaystore_jobs_keyless
        WHERE queue = :queue AND state = 'ready' AND key IS NULL ORDER BY priority DESC, run_at, id LIMIT :limit"
    postgres: "
        WITH built AS MATERIALIZED (
            SELECT FROM pg_catalog.pg_index
            WHERE indexrelid = to_regclass(format('%I.jobs_keyless', :channel)) AND indisvalid)
        SELECT id FROM (
            SELECT id FROM quaystore_jobs
            WHERE EXISTS (SELECT FROM built) AND queue = :queue AND state = 'ready' AND key IS NULL
            ORDER BY priority + 0 DESC, run_at, id LIMIT :limit FOR UPDATE SKIP LOCKED) by_the_index
        UNION ALL
        SELECT id FROM (
            SELECT id FROM quaystore_jobs
            WHERE NOT EXISTS (SELECT FROM built) AND state || '' = 'ready' AND key IS NULL AND id = ANY(ARRAY(
                SELECT id FROM quaystore_jobs WHERE queue = :queue AND state = 'ready'
                ORDER BY priority DESC, run_at, id LIMIT :step_rows + :limit))
            ORDER BY priority DESC, run_at, id LIMIT :limit FOR UPDATE SKIP LOCKED) without_it"
}

/// The ids of the best ready jobs that have no key, in order.
pub(super) async fn best<E: Executor>(cx: &mut Context<E>, queue: &Name, limit: i64) -> Result<Vec<i64>> {
    cx.query(&BEST, params![queue, limit]).await?.ints()
}

/// Makes sure of the index on SQLite. On Postgres it says whether to [`build`] it once this has committed.
pub(crate) async fn prepare<E: Executor>(cx: &mut Context<E>, queue: &Name) -> Result<bool> {
    if !cx.on_postgres() {
        cx.execute(&CREATE_INDEX, &[]).await?;
        return Ok(false);
    }
    if cx.query(&IS_BUILT, &[]).await?.first().is_some() {
        return Ok(false);
    }
    let has_the_turn = cx.execute(&BEGIN_BUILD, params![BUILD_TURN_MS]).await? > 0;
    if !has_the_turn {
        warn(cx, queue, "another store has begun to build it");
    }
    Ok(has_the_turn)
}

fn warn<E: Executor>(cx: &mut Context<E>, queue: &Name, cause: &str) {
    let detail = format!(
        "the queue is fair, but its jobs with no key may wait behind a backlog until they have an index ({cause}); \
         to make sure of that, configure it as fair again later, as the owner of the tables"
    );
    cx.report(Event::warning(queue, detail));
}

/// Builds the index on Postgres, as the first thing in an operation. A failure is only a warning.
pub(crate) async fn build<E: Executor>(cx: &mut Context<E>, queue: &Name) -> Result<()> {
    let mut built = cx.execute_alone(&DROP_CONCURRENTLY).await;
    if built.is_ok() {
        built = cx.execute_alone(&CREATE_CONCURRENTLY).await;
    }
    if let Err(error) = built {
        warn(cx, queue, &error.to_string());
    }
    cx.execute(&END_BUILD, &[]).await.map(drop)
}
