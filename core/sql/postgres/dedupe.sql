-- When a job with a dedupe key stops running, its follow-up is released.
CREATE OR REPLACE FUNCTION quaystore_let_follow_up_go() RETURNS trigger
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE _probe bigint;
BEGIN
    {release_follow_up}
    IF NOT FOUND AND current_setting('transaction_isolation') <> 'read committed' THEN
        -- This snapshot would miss a follow-up committed since it was taken, and strand it.
        -- Meeting one in the unique index raises a serialization failure instead.
        OLD.follow_up := 1;
        OLD.state := 'waiting';
        OLD.key := NULL;
        OLD.id := -OLD.id;
        INSERT INTO quaystore_jobs SELECT OLD.* ON CONFLICT DO NOTHING RETURNING id INTO _probe;
        DELETE FROM quaystore_jobs WHERE id = _probe;
    END IF;
    RETURN NULL;
END $$;

DROP TRIGGER IF EXISTS follow_up ON quaystore_jobs;
CREATE TRIGGER follow_up AFTER UPDATE OF state OR DELETE ON quaystore_jobs FOR EACH ROW
WHEN (OLD.dedupe_key IS NOT NULL AND OLD.state = 'running') EXECUTE FUNCTION quaystore_let_follow_up_go();

-- Enqueues one job, which may have a dedupe key, and returns the id of the job that stands for it.
-- It goes round again whenever another transaction has taken or freed the key in between.
CREATE OR REPLACE FUNCTION quaystore_enqueue_one(
    _now bigint, _queue text, _payload text, _delay_ms bigint, _run_at bigint, _priority bigint,
    _expires_in_ms bigint, _key text, _dedupe_key text, _replace boolean, _max_attempts bigint,
    _visibility_ms bigint, _backoff_base_ms bigint, _backoff_max_ms bigint, _result_ttl_ms bigint,
    _dead_retention_ms bigint
) RETURNS bigint LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    _id bigint;
    _state text;
BEGIN
    LOOP
        IF _dedupe_key IS NOT NULL THEN
            {bury_expired_duplicate(_now, _queue, _dedupe_key)};
            SELECT d.id, d.state INTO _id, _state FROM {live_duplicates(_queue, _dedupe_key)}
                AND (d.follow_up = 0 OR NOT _replace)
            ORDER BY d.follow_up DESC LIMIT 1;
        END IF;
        IF _id IS NULL THEN
            {insert_jobs(
                SELECT _now AS now, _queue AS queue, _payload AS payload, _delay_ms AS delay_ms, _run_at AS run_at,
                    _priority AS priority, _expires_in_ms AS expires_in_ms, _key AS key, _dedupe_key AS dedupe_key,
                    NULL::bigint AS scheduled_for, _max_attempts AS max_attempts, _visibility_ms AS visibility_ms,
                    _backoff_base_ms AS backoff_base_ms, _backoff_max_ms AS backoff_max_ms,
                    _result_ttl_ms AS result_ttl_ms, _dead_retention_ms AS dead_retention_ms,
                    {is_follow_up(_queue, _dedupe_key, _id IS NOT NULL)} AS follow_up)}
            ON CONFLICT DO NOTHING RETURNING id INTO _id;
            EXIT WHEN FOUND;
            CONTINUE;
        END IF;
        EXIT WHEN _state = 'running' AND NOT _replace;
        -- KEY SHARE keeps the job from being claimed or settled until this transaction ends,
        -- yet lets its heartbeats and other duplicates through.
        PERFORM FROM quaystore_jobs WHERE id = _id AND died_at IS NULL FOR KEY SHARE;
        CONTINUE WHEN NOT FOUND;
        EXIT WHEN NOT _replace;
        {insert_jobs(
            SELECT _now AS now, _queue AS queue, _payload AS payload, _delay_ms AS delay_ms, _run_at AS run_at,
                _priority AS priority, _expires_in_ms AS expires_in_ms, _key AS key, _dedupe_key AS dedupe_key,
                NULL::bigint AS scheduled_for, _max_attempts AS max_attempts, _visibility_ms AS visibility_ms,
                _backoff_base_ms AS backoff_base_ms, _backoff_max_ms AS backoff_max_ms,
                _result_ttl_ms AS result_ttl_ms, _dead_retention_ms AS dead_retention_ms,
                {is_follow_up(_queue, _dedupe_key, _id IS NOT NULL)} AS follow_up)}
        {replace_duplicate(true)}
        RETURNING id INTO _id;
        EXIT;
    END LOOP;
    RETURN _id;
END $$;
