//! Per-key order, concurrency and rate.
//!
//! Every job is enqueued as `ready`, so enqueuers take no lock and need not know the settings. A
//! claim that meets a key at its limit moves that key's ready jobs to `held`, where no later claim
//! reads them. Whatever might give the key room again leaves a row in `key_checks`, and the next
//! claim lets go as many of its jobs as then fit.
//!
//! Checks are only ever inserted, so a settling transaction never waits for a claim, nor a claim for
//! it. A check commits with the change it announces, and a claim takes checks before it reads a key,
//! so it cannot take a check and miss the change.

use std::collections::BTreeMap;

use super::{
    Job,
    claim::{Want, candidates, start},
    controls::Controls,
    jobs_by, ready_unseen,
};
use crate::{
    Context, Executor, Name, Result,
    number::MAX,
    rate::{self, first_lapse, starts_in_window},
    sql::{Row, each_of, list_table, params, statement, where_unlocked},
};

/// SQL that follows a list of columns and picks one key's jobs in one state.
macro_rules! of_key {
    ($key:expr, $state:expr) => {
        concat! {
            " FROM ", jobs_by!("key" as "k"), "
WHERE k.queue = :queue AND k.state = ", $state, " AND k.key = ", $key, " "
        }
    };
}

/// SQL for the best `:free` of one key's jobs in one state.
macro_rules! best {
    ($state:expr) => {
        concat! { "SELECT * FROM (SELECT k.id, k.state, k.priority, k.run_at", of_key!(":key", $state),
            "ORDER BY k.priority DESC, k.run_at, k.id LIMIT :free) one_state "
        }
    };
}

statement! { TAKE_CHECKS(queue) = "
    DELETE FROM quaystore_key_checks {sqlite INDEXED BY quaystore_key_checks_due}",
    where_unlocked!("key_checks" for "UPDATE", "queue = :queue AND due_at <= :now"), "RETURNING key"
}

statement! { DROP_CHECKS(queue) = "
    DELETE FROM quaystore_key_checks {sqlite INDEXED BY quaystore_key_checks_due}",
    where_unlocked!("key_checks" for "UPDATE", "queue = :queue")
}

statement! { READ_KEYS(queue, keys, most_running, ordered, dead_blocks, rated) = "
    SELECT list.value,
        EXISTS (SELECT 1", of_key!("list.value", "'held'"), "),
        (SELECT count(*) FROM (SELECT 1", of_key!("list.value", "'running'"), "LIMIT :most_running) running),
        CASE :rated WHEN 1 THEN ", starts_in_window!(":queue", "list.value"), " ELSE 0 END,
        CASE :ordered WHEN 1 THEN (
            SELECT CASE WHEN :dead_blocks = 0 OR NOT EXISTS (SELECT 1", of_key!("head.key", "'dead'"), "
                AND coalesce(k.place, k.id) <= coalesce(head.place, head.id)) THEN head.id END
            FROM ", jobs_by!("line" as "head"), "
            WHERE head.queue = :queue AND head.key = list.value AND head.died_at IS NULL
            ORDER BY coalesce(head.place, head.id), head.id LIMIT 1) END
    FROM ", list_table!(":keys")
}

statement! { BEST_HELD(queue, key, free) = "
    SELECT id FROM (", best!("'held'"), "UNION ALL ", best!(ready_unseen!()), "
        ORDER BY priority DESC, run_at, id LIMIT :free) best
    WHERE state = 'held'"
}

statement! { LET_GO(ids) = "
    UPDATE quaystore_jobs SET state = 'ready'",
    where_unlocked!("jobs" for "NO KEY UPDATE", "state = 'held' AND id ", each_of!(":ids"))
}

// Postgres only. A row that another transaction has locked was skipped, and that one may roll back.
statement! { CHECK_SKIPPED_SOON(ids) = "
    INSERT INTO quaystore_key_checks (queue, key, due_at)
    SELECT queue, key, :now + 250 FROM quaystore_jobs WHERE state = 'held' AND id = ANY(:ids)"
}

// Given `key = ANY(…)`, Postgres would test every ready job's key against the whole list. There a
// lower id may also have committed since the head was read, so only what is behind the head is held.
statement! { HOLD(queue, keys, heads) = "
    UPDATE ", jobs_by!("key"), "SET state = 'held'
    {sqlite WHERE queue = :queue AND state = 'ready' AND key = :keys AND id <> :heads}
    {postgres WHERE id = ANY(ARRAY(
        SELECT id FROM unnest(:keys, :heads) AS list(key, head),
        LATERAL (SELECT id", of_key!("list.key", ready_unseen!()), "
            AND (head = 0 OR (coalesce(place, id), id) > (SELECT coalesce(place, id), id FROM quaystore_jobs WHERE id = head))
            FOR NO KEY UPDATE SKIP LOCKED) k))}"
}

statement! { CHECK_WHEN_RATE_EASES(queue, keys) = "
    INSERT INTO quaystore_key_checks (queue, key, due_at)
    SELECT :queue, eases.key, eases.at
    FROM (SELECT list.value AS key, ", first_lapse!(":queue", "list.value"), " AS at FROM ", list_table!(":keys"), "
    ) eases
    WHERE eases.at IS NOT NULL AND EXISTS (SELECT 1", of_key!("eases.key", "'held'"), ")
        AND NOT EXISTS (SELECT 1 FROM quaystore_key_checks c
                        WHERE c.queue = :queue AND c.due_at = eases.at AND c.key = eases.key)"
}

statement! { FREE_ALL(queue) = "
    UPDATE ", jobs_by!("key"), "SET state = 'ready' WHERE queue = :queue AND state = 'held' AND key IS NOT NULL"
}

/// One key, as a claim finds it.
struct Key {
    has_held: bool,
    /// How many more of its jobs may start.
    free: i64,
    /// On an ordered queue, the only job that may.
    head: Option<i64>,
    started: i64,
    refused: bool,
}

impl Key {
    fn read(row: &mut Row<'_>, controls: &Controls) -> Result<(String, Self)> {
        let (name, has_held, running, used, head) =
            (row.text()?, row.flag()?, row.int()?, row.int()?, row.maybe_int()?);
        let most_running = if controls.ordered { Some(head.map_or(0, |_| 1)) } else { controls.max_running_per_key };
        let by_running = most_running.map_or(MAX, |most| most - running);
        let by_rate = controls.rate_per_key.map_or(MAX, |rate| rate.limit - used);
        Ok((name, Self { has_held, free: by_running.min(by_rate).max(0), head, started: 0, refused: false }))
    }

    fn admit(&mut self, id: i64) -> bool {
        let admitted = self.free > 0 && self.head.is_none_or(|head| head == id);
        self.free -= i64::from(admitted);
        self.started += i64::from(admitted);
        self.refused |= !admitted;
        admitted
    }
}

type Keys = BTreeMap<String, Key>;

/// Claims up to `want.slots` jobs that their keys' limits allow.
pub(super) async fn claim<E: Executor>(cx: &mut Context<E>, want: Want<'_>, controls: &Controls) -> Result<Vec<Job>> {
    let queue = want.queue;
    let mut jobs = Vec::new();
    // Each round starts or holds every candidate, unless a key was spoiled by hand and matches nothing.
    loop {
        let limit = want.slots - jobs.len() as i64;
        let mut ready: Vec<_> = candidates(cx, queue, limit).await?.into_iter().map(|(_, job)| job).collect();
        let found = ready.len();
        let mut keys =
            read_keys(cx, queue, controls, ready.iter().filter_map(|job| job.key.as_deref()).collect()).await?;
        ready.retain(|job| job.key.as_ref().and_then(|key| keys.get_mut(key)).is_none_or(|key| key.admit(job.id)));
        let admitted = ready.len();
        jobs.extend(start(cx, ready, want).await?);
        let is_stuck = hold_full(cx, queue, &keys).await? == 0 && admitted == 0;
        record_rates(cx, queue, controls, &keys).await?;
        if is_stuck || (found as i64) < limit || admitted == found {
            return Ok(jobs);
        }
    }
}

async fn read_keys<E: Executor>(
    cx: &mut Context<E>,
    queue: &Name,
    controls: &Controls,
    mut names: Vec<&str>,
) -> Result<Keys> {
    names.sort_unstable();
    names.dedup();
    let most_running = if controls.ordered { 1 } else { controls.max_running_per_key.unwrap_or(0) };
    let mut keys = Keys::new();
    for names in names.chunks(KEYS_PER_STATEMENT) {
        let names: Vec<_> = names.iter().copied().map(Some).collect();
        let rated = controls.rate_per_key.is_some();
        let params = params![queue, &names, most_running, controls.ordered, controls.dead_blocks, rated];
        keys.extend(cx.query(&READ_KEYS, params).await?.map(|row| Key::read(row, controls))?);
    }
    Ok(keys)
}

/// Keeps a list of the longest keys, each byte escaped, under a Durable Object's 2 MB.
const KEYS_PER_STATEMENT: usize = 1_000;

/// Makes ready the held jobs that now fit, for every key with a check due.
pub(super) async fn let_go_checked<E: Executor>(cx: &mut Context<E>, queue: &Name, controls: &Controls) -> Result<()> {
    let names = cx.query(&TAKE_CHECKS, params![queue]).await?.map(|row| row.text())?;
    let keys = read_keys(cx, queue, controls, names.iter().map(String::as_str).collect()).await?;
    let mut ids = Vec::new();
    for (name, key) in keys.iter().filter(|(_, key)| key.has_held && key.free > 0) {
        if controls.ordered {
            ids.push(key.head);
        } else {
            let best = cx.query(&BEST_HELD, params![queue, name.as_str(), key.free]).await?.ints()?;
            ids.extend(best.into_iter().map(Some));
        }
    }
    if cx.execute_each(&LET_GO, params![&ids]).await? < ids.len() as u64 && cx.on_postgres() {
        cx.execute(&CHECK_SKIPPED_SOON, params![&ids]).await?;
    }
    record_rates(cx, queue, controls, &keys).await
}

/// Holds the ready jobs of each key that had one refused, but for a head that may still start. Returns how many.
async fn hold_full<E: Executor>(cx: &mut Context<E>, queue: &Name, keys: &Keys) -> Result<u64> {
    let full = || keys.iter().filter(|(_, key)| key.refused);
    let names: Vec<_> = full().map(|(name, _)| Some(name.as_str())).collect();
    // No job has the id 0.
    let heads: Vec<_> = full().map(|(_, key)| key.head.filter(|_| key.free > 0).or(Some(0))).collect();
    cx.execute_each(&HOLD, params![queue, &names, &heads]).await
}

/// Logs the keys' starts, and has each key with held jobs checked when its oldest start lapses.
async fn record_rates<E: Executor>(cx: &mut Context<E>, queue: &Name, controls: &Controls, keys: &Keys) -> Result<()> {
    let Some(limit) = controls.rate_per_key else { return Ok(()) };
    let mut by_count: Vec<_> = keys.iter().map(|(name, key)| (key.started, name.as_str())).collect();
    by_count.sort_unstable();
    for alike in
        by_count.chunk_by(|a, b| a.0 == b.0).flat_map(|alike| alike.chunks(KEYS_PER_STATEMENT)).collect::<Vec<_>>()
    {
        let names: Vec<_> = alike.iter().map(|(_, name)| Some(*name)).collect();
        rate::record(cx, queue, &names, alike.first().map_or(0, |key| key.0), limit).await?;
        cx.execute(&CHECK_WHEN_RATE_EASES, params![queue, &names]).await?;
    }
    Ok(())
}

/// Makes every held job ready, to be judged by new settings.
pub(super) async fn free_all<E: Executor>(cx: &mut Context<E>, queue: &Name) -> Result<()> {
    cx.execute(&FREE_ALL, params![queue]).await?;
    drop_checks(cx, queue).await
}

pub(super) async fn drop_checks<E: Executor>(cx: &mut Context<E>, queue: &Name) -> Result<()> {
    cx.execute(&DROP_CHECKS, params![queue]).await.map(drop)
}

/// SQL for the changes of state that can give a key room, or another of its jobs the turn.
macro_rules! may_free_key {
    () => {
        "OLD.key IS NOT NULL
            AND (OLD.state IN ('running', 'dead') OR NEW.state IN ('waiting', 'dead') OR NEW.run_at <> OLD.run_at)"
    };
}

/// SQL that asks for a check. SQLite has one writer, so it can tell that none is needed. On
/// Postgres a claim that has not yet committed may be holding the key's jobs.
macro_rules! ask_for_check {
    () => {
        concat! { "
            INSERT INTO quaystore_key_checks (queue, key, due_at) SELECT OLD.queue, OLD.key, 0
            {sqlite WHERE EXISTS (SELECT 1 FROM ", jobs_by!("key"),
            "WHERE queue = OLD.queue AND state = 'held' AND key = OLD.key)};"
        }
    };
}

pub(crate) const ROUTINES: &str = concat! { "{sqlite
    DROP TRIGGER IF EXISTS quaystore_check_key_on_update;
    CREATE TRIGGER quaystore_check_key_on_update AFTER UPDATE OF run_at, died_at ON quaystore_jobs
    WHEN ", may_free_key!(), " BEGIN", ask_for_check!(), " END;
    DROP TRIGGER IF EXISTS quaystore_check_key_on_delete;
    CREATE TRIGGER quaystore_check_key_on_delete AFTER DELETE ON quaystore_jobs
    WHEN OLD.key IS NOT NULL BEGIN", ask_for_check!(), " END;
    }{postgres
    CREATE OR REPLACE FUNCTION quaystore_check_key() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN", ask_for_check!(), "
        RETURN NULL;
    END $$;
    DROP TRIGGER IF EXISTS check_key_on_update ON quaystore_jobs;
    CREATE TRIGGER check_key_on_update AFTER UPDATE OF state ON quaystore_jobs FOR EACH ROW
    WHEN (", may_free_key!(), ") EXECUTE FUNCTION quaystore_check_key();
    DROP TRIGGER IF EXISTS check_key_on_delete ON quaystore_jobs;
    CREATE TRIGGER check_key_on_delete AFTER DELETE ON quaystore_jobs FOR EACH ROW
    WHEN (OLD.key IS NOT NULL) EXECUTE FUNCTION quaystore_check_key();}"
};
