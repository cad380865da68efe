//! Dedupe keys.
//!
//! A unique index allows each key one live job and one follow-up. A follow-up exists only behind a
//! running job, and waits with no due time. Triggers let it go when that job leaves `running`, so
//! the rule holds for every way of leaving: ack, retry, release, lapse, cancel, purge and sweep.

use super::{
    enqueue::{enqueue_statement, from_handle, from_options},
    insert_jobs,
};
use crate::{Context, Executor, Result, sql::Param};

/// SQL that picks the live jobs with a dedupe key.
macro_rules! live_with_key {
    ($queue:expr, $key:expr) => {
        concat! { $crate::queue::jobs_by!("dedupe" as "d"), "
WHERE d.queue = ", $queue, " AND d.dedupe_key = ", $key, " AND d.died_at IS NULL "
        }
    };
}

/// SQL that buries an expired job with the key, unless it has a valid claim. A duplicate of it would never run.
/// There may be two, and SQLite takes one each time: a trigger's `UPDATE` can name no index, and might scan for a list.
macro_rules! bury_expired_duplicate {
    ($now:expr, $queue:expr, $key:expr) => {
        concat! {"
            UPDATE quaystore_jobs SET", $crate::queue::die!($now, "'expired'"), "WHERE id = {postgres ANY(ARRAY}(
                SELECT d.id FROM ", $crate::queue::live_with_key!($queue, $key), "
                    AND (d.state <> 'running' OR coalesce(d.due_at, 0) <= ", $now, ")
                    AND coalesce(d.expires_at, ", $crate::number::never!(), ") <= ", $now, "
                {postgres FOR UPDATE SKIP LOCKED)})"
        }
    };
}

/// SQL that is 1 if a job with the key must wait behind a running one.
macro_rules! is_follow_up {
    ($queue:expr, $key:expr, $replace:expr) => {
        concat! { "CASE WHEN ", $replace, " AND EXISTS (SELECT 1 FROM ", $crate::queue::live_with_key!($queue, $key),
            "AND d.state = 'running') THEN 1 ELSE 0 END"
        }
    };
}

/// SQL that follows `insert_jobs!` and replaces a pending duplicate, if asked to.
macro_rules! upsert {
    ($replace:expr) => {
        concat! { "
            WHERE true
            ON CONFLICT (queue, dedupe_key, follow_up) WHERE dedupe_key IS NOT NULL AND died_at IS NULL
            DO UPDATE SET payload = excluded.payload, state = excluded.state, due_at = excluded.due_at,
                run_at = excluded.run_at, expires_at = excluded.expires_at,
                attempts = 0, max_attempts = excluded.max_attempts
            WHERE ", $replace
        }
    };
}

pub(crate) use {bury_expired_duplicate, is_follow_up, live_with_key, upsert};

enqueue_statement!(BURY_EXPIRED = bury_expired_duplicate!(":now", ":queue", ":dedupe_key"));

enqueue_statement! {
    UPSERT = insert_jobs!("SELECT :payload AS payload, ", is_follow_up!(":queue", ":dedupe_key", ":replace"),
    " AS follow_up,", from_options!(), ",", from_handle!()), upsert!(":replace")
}

enqueue_statement! { NEWEST = "SELECT d.id FROM ", live_with_key!(":queue", ":dedupe_key"),
    "ORDER BY d.follow_up DESC LIMIT 1"
}

enqueue_statement!(pub(super) ENQUEUE_EACH = "
    SELECT quaystore_enqueue_one(:now, :queue, payload, delay_ms, run_at, priority, expires_in_ms, key, dedupe_key,
        replace = 1, coalesce(job_attempts, :max_attempts),
        :visibility_ms, :backoff_base_ms, :backoff_max_ms, :result_ttl_ms, :dead_retention_ms)
    FROM unnest(:payload, :delay_ms, :run_at, :priority, :expires_in_ms, :key, :dedupe_key, :replace, :job_attempts)
        AS list(payload, delay_ms, run_at, priority, expires_in_ms, key, dedupe_key, replace, job_attempts)");

/// Enqueues one job that has a dedupe key, and returns the id of the job that stands for it.
pub(super) async fn on_sqlite<E: Executor>(cx: &mut Context<E>, params: &[Param<'_>]) -> Result<i64> {
    while cx.execute(&BURY_EXPIRED, params).await? > 0 {}
    cx.execute(&UPSERT, params).await?;
    cx.query(&NEWEST, params).await?.one()?.int()
}

macro_rules! follow_up {
    () => {
        concat!("(SELECT d.id FROM ", live_with_key!("OLD.queue", "OLD.dedupe_key"), "AND d.follow_up = 1)")
    };
}

/// The body of both triggers. The follow-up supersedes a job that went back to pending, at the head
/// of its line too, and comes after one that has ended.
macro_rules! let_follow_up_go {
    () => {
        concat! { "
            UPDATE quaystore_jobs SET place = OLD.place WHERE id = ", follow_up!(), " AND coalesce(key = OLD.key, false)
            AND EXISTS (SELECT 1 FROM quaystore_jobs pending WHERE pending.id = OLD.id AND pending.state <> 'dead');
            DELETE FROM quaystore_jobs WHERE id = OLD.id AND state <> 'dead' AND ", follow_up!(), " IS NOT NULL;
            UPDATE quaystore_jobs SET follow_up = 0, due_at = run_at WHERE id = ", follow_up!(), " AND follow_up = 1;"
        }
    };
}

/// The request of `enqueue_one`, from its arguments.
macro_rules! insert_one {
    () => {
        insert_jobs! {
            "SELECT _now AS now, _queue AS queue, _payload AS payload, _delay_ms AS delay_ms, _run_at AS run_at,
                _priority AS priority, _expires_in_ms AS expires_in_ms, _key AS key, _dedupe_key AS dedupe_key,
                NULL::bigint AS scheduled_for, _max_attempts AS max_attempts, _visibility_ms AS visibility_ms,
                _backoff_base_ms AS backoff_base_ms, _backoff_max_ms AS backoff_max_ms,
                _result_ttl_ms AS result_ttl_ms, _dead_retention_ms AS dead_retention_ms, ",
            is_follow_up!("_queue", "_dedupe_key", "_id IS NOT NULL"), " AS follow_up"
        }
    };
}

pub(crate) const ROUTINES: &str = concat! { "{sqlite
    DROP TRIGGER IF EXISTS quaystore_follow_up_on_update;
    CREATE TRIGGER quaystore_follow_up_on_update AFTER UPDATE OF run_at, died_at ON quaystore_jobs
    WHEN OLD.dedupe_key IS NOT NULL AND OLD.state = 'running' BEGIN", let_follow_up_go!(), " END;
    DROP TRIGGER IF EXISTS quaystore_follow_up_on_delete;
    CREATE TRIGGER quaystore_follow_up_on_delete AFTER DELETE ON quaystore_jobs
    WHEN OLD.dedupe_key IS NOT NULL AND OLD.state = 'running' BEGIN", let_follow_up_go!(), " END;
    }{postgres
    CREATE OR REPLACE FUNCTION quaystore_let_follow_up_go() RETURNS trigger
    LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
    DECLARE _probe bigint;
    BEGIN", let_follow_up_go!(), "
        IF NOT FOUND AND current_setting('transaction_isolation') <> 'read committed' THEN
            -- This snapshot would miss a follow-up committed since it was taken, and strand it.
            -- Meeting one in the unique index raises a serialization failure instead.
            OLD.follow_up := 1; OLD.state := 'waiting'; OLD.key := NULL; OLD.id := -OLD.id;
            INSERT INTO quaystore_jobs SELECT OLD.* ON CONFLICT DO NOTHING RETURNING id INTO _probe;
            DELETE FROM quaystore_jobs WHERE id = _probe;
        END IF;
        RETURN NULL;
    END $$;
    DROP TRIGGER IF EXISTS follow_up ON quaystore_jobs;
    CREATE TRIGGER follow_up AFTER UPDATE OF state OR DELETE ON quaystore_jobs FOR EACH ROW
    WHEN (OLD.dedupe_key IS NOT NULL AND OLD.state = 'running') EXECUTE FUNCTION quaystore_let_follow_up_go();

    CREATE OR REPLACE FUNCTION quaystore_enqueue_one(
        _now bigint, _queue text, _payload text, _delay_ms bigint, _run_at bigint, _priority bigint,
        _expires_in_ms bigint, _key text, _dedupe_key text, _replace boolean, _max_attempts bigint,
        _visibility_ms bigint, _backoff_base_ms bigint, _backoff_max_ms bigint, _result_ttl_ms bigint,
        _dead_retention_ms bigint
    ) RETURNS bigint LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
    DECLARE _id bigint; _state text;
    BEGIN
        LOOP
            IF _dedupe_key IS NOT NULL THEN
                ", bury_expired_duplicate!("_now", "_queue", "_dedupe_key"), ";
                SELECT d.id, d.state INTO _id, _state FROM ", live_with_key!("_queue", "_dedupe_key"), "
                    AND (d.follow_up = 0 OR NOT _replace) ORDER BY d.follow_up DESC LIMIT 1;
            END IF;
            IF _id IS NULL THEN
                ", insert_one!(), " ON CONFLICT DO NOTHING RETURNING id INTO _id;
                EXIT WHEN FOUND;
                CONTINUE;
            END IF;
            EXIT WHEN _state = 'running' AND NOT _replace;
            -- KEY SHARE keeps the job from being claimed or settled until this transaction ends,
            -- yet lets its heartbeats and other duplicates through.
            PERFORM FROM quaystore_jobs WHERE id = _id AND died_at IS NULL FOR KEY SHARE;
            CONTINUE WHEN NOT FOUND;
            EXIT WHEN NOT _replace;
            ", insert_one!(), upsert!("true"), " RETURNING id INTO _id;
            EXIT;
        END LOOP;
        RETURN _id;
    END $$;}"
};
