SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA quaystore;
CREATE FUNCTION quaystore.ack(id bigint, token bigint, result text DEFAULT NULL::text) RETURNS void
    LANGUAGE plpgsql
    SET standard_conforming_strings TO 'on'
    AS $$
#variable_conflict use_column
DECLARE
    _id bigint := id;
    _token bigint := token;
    _queue text;
    _ttl_ms bigint;
    _history_ms bigint;
    _now bigint := floor(date_part('epoch', clock_timestamp()) * 1000)::bigint;
    _result text := "quaystore".checked_payload(coalesce(result, 'null'), 1048576);
BEGIN
    SELECT queue, result_ttl_ms INTO _queue, _ttl_ms FROM "quaystore".jobs WHERE id = _id AND token = _token AND state = 'running' AND coalesce(due_at, 0) > floor(date_part('epoch', clock_timestamp()) * 1000)::bigint FOR UPDATE;
    IF NOT FOUND THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE =
            'ClaimLost: the claim on job ' || coalesce(_id, 0) || ' lapsed, was cancelled or was settled already';
    END IF;
    -- A role that was set up for version 0.1 may have no rights to the tables of the record.
    IF has_table_privilege(format('%I.queue_extras', 'quaystore'), 'SELECT')
        AND has_table_privilege(format('%I.history', 'quaystore'), 'INSERT')
    THEN
        SELECT history_ms INTO _history_ms FROM "quaystore".queue_extras WHERE queue = _queue;
        IF _history_ms IS NOT NULL THEN
            INSERT INTO "quaystore".history (
    state, finished_at, due_at, last_error,
    id, queue, token, key, dedupe_key, expires_at, priority, run_at, attempts, max_attempts,
    visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms,
    enqueued_at, scheduled_for, claimed_at, died_at, worker, payload)
SELECT 'done', _now, CASE WHEN _now + _history_ms > 9007199254740991 THEN 9007199254740991 ELSE _now + _history_ms END, last_error,
    id, queue, token, key, dedupe_key, expires_at, priority, run_at, attempts, max_attempts,
    visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms,
    enqueued_at, scheduled_for, claimed_at, died_at, worker, payload
FROM "quaystore".jobs WHERE id = _id ON CONFLICT DO NOTHING;
        END IF;
    END IF;
    DELETE FROM "quaystore".jobs WHERE id = _id;
    INSERT INTO "quaystore".results (id, queue, expires_at, result)
    SELECT _id, _queue, CASE WHEN _now + _ttl_ms > 9007199254740991 THEN 9007199254740991 ELSE _now + _ttl_ms END, _result WHERE _ttl_ms IS NOT NULL;
    PERFORM pg_notify('quaystore', 'q' || _queue);
END $$;
CREATE FUNCTION quaystore.check_key() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO "quaystore".key_checks (queue, key, due_at) SELECT OLD.queue, OLD.key, 0;
    RETURN NULL;
END $$;
CREATE FUNCTION quaystore.checked_label(what text, name text) RETURNS text
    LANGUAGE plpgsql
    SET standard_conforming_strings TO 'on'
    AS $$
#variable_conflict use_column
BEGIN
    IF octet_length(name) > 255
        OR name !~ ('[^' || '\u0009-\u000D\u0020\u0085\u00A0\u1680\u2000-\u200A\u2028\u2029\u202F\u205F\u3000' || ']')
    THEN
        RAISE invalid_parameter_value
        USING MESSAGE = 'InvalidName: ' || what || ' must be text of 1 to 255 bytes, and not blank';
    END IF;
    RETURN name;
END $$;
CREATE FUNCTION quaystore.checked_name(what text, name text) RETURNS text
    LANGUAGE plpgsql
    SET standard_conforming_strings TO 'on'
    AS $$
#variable_conflict use_column
BEGIN
    IF name IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'InvalidName: give a ' || what;
    END IF;
    IF starts_with(name, '__quaystore_') THEN
        RAISE invalid_parameter_value USING MESSAGE = 'ReservedName: ' || what || ' may not start with __quaystore_';
    END IF;
    RETURN "quaystore".checked_label(what, name);
END $$;
CREATE FUNCTION quaystore.checked_number(what text, number bigint, least_allowed bigint) RETURNS bigint
    LANGUAGE plpgsql
    SET standard_conforming_strings TO 'on'
    AS $$
#variable_conflict use_column
BEGIN
    IF number NOT BETWEEN least_allowed AND 9007199254740991 THEN
        RAISE invalid_parameter_value
        USING MESSAGE = 'InvalidArgument: ' || what || ' must be from ' || least_allowed || ' to 9007199254740991';
    END IF;
    RETURN number;
END $$;
CREATE FUNCTION quaystore.checked_payload(payload text, max_bytes integer) RETURNS text
    LANGUAGE plpgsql
    SET standard_conforming_strings TO 'on'
    AS $$
#variable_conflict use_column
BEGIN
    IF payload IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'Codec: payload must be JSON text, not NULL';
    END IF;
    IF octet_length(payload) > max_bytes THEN
        RAISE invalid_parameter_value USING MESSAGE = 'PayloadTooLarge: payload is over ' || max_bytes || ' bytes';
    END IF;
    -- Drop the escapes, then the strings, then all but the brackets and braces, and count how deep those go.
    IF octet_length(payload) > 254 AND EXISTS (
        SELECT FROM (
            SELECT sum(CASE WHEN mark IN ('[', chr(123)) THEN 1 ELSE -1 END) OVER (ROWS UNBOUNDED PRECEDING) AS depth
            FROM unnest(string_to_array(regexp_replace(regexp_replace(regexp_replace(
                payload, '\\.', '', 'g'), '"[^"]*"', '', 'g'), '[^][\u007B\u007D]', '', 'g'), NULL)) AS mark) nest
        WHERE depth > 127)
    THEN
        RAISE invalid_parameter_value USING MESSAGE = 'Codec: payload nests deeper than 127 levels';
    END IF;
    BEGIN
        PERFORM payload::json;
    EXCEPTION WHEN invalid_text_representation THEN
        RAISE invalid_parameter_value USING MESSAGE = 'Codec: payload must be JSON text; build it with to_json()::text';
    END;
    RETURN payload;
END $$;
CREATE FUNCTION quaystore.checked_version(version text) RETURNS text
    LANGUAGE plpgsql
    SET standard_conforming_strings TO 'on'
    AS $$
#variable_conflict use_column
BEGIN
    IF version IS NULL THEN
        RETURN NULL;
    END IF;
    BEGIN
        IF octet_length(version) <= 255 AND json_typeof(version::json) IN ('number', 'string') THEN
            RETURN version;
        END IF;
    EXCEPTION WHEN invalid_text_representation THEN
        -- Text that is not JSON gets the refusal below.
        NULL;
    END;
    RAISE invalid_parameter_value
    USING MESSAGE = 'InvalidArgument: version must be the JSON text of a number or a string, of at most 255 bytes';
END $$;
CREATE FUNCTION quaystore.enqueue(queue text DEFAULT NULL::text, payload text DEFAULT NULL::text, delay_ms bigint DEFAULT NULL::bigint, run_at bigint DEFAULT NULL::bigint, priority bigint DEFAULT 0, max_attempts bigint DEFAULT NULL::bigint, expires_in_ms bigint DEFAULT NULL::bigint, key text DEFAULT NULL::text, dedupe_key text DEFAULT NULL::text, on_duplicate text DEFAULT NULL::text, outbox text DEFAULT NULL::text) RETURNS bigint
    LANGUAGE plpgsql
    SET standard_conforming_strings TO 'on'
    AS $$
#variable_conflict use_column
DECLARE _queue text;
BEGIN
    IF (queue IS NULL) = (outbox IS NULL) THEN
        RAISE invalid_parameter_value USING MESSAGE = 'InvalidName: give either queue or outbox';
    END IF;
    IF on_duplicate IS NOT NULL AND (on_duplicate NOT IN ('keep', 'replace') OR dedupe_key IS NULL) THEN
        RAISE invalid_parameter_value
        USING MESSAGE = 'InvalidArgument: on_duplicate must be keep or replace, and needs a dedupe_key';
    END IF;
    _queue := CASE WHEN outbox IS NULL THEN "quaystore".checked_name('queue', queue)
        ELSE '__quaystore_outbox:' || "quaystore".checked_name('outbox', outbox) END;
    PERFORM pg_notify('quaystore', 'q' || _queue);
    RETURN "quaystore".enqueue_one(
        floor(date_part('epoch', clock_timestamp()) * 1000)::bigint,
        _queue,
        "quaystore".checked_payload(payload, 1048576),
        "quaystore".checked_number('delay_ms', delay_ms, -9007199254740991),
        "quaystore".checked_number('run_at', run_at, -9007199254740991),
        "quaystore".checked_number('priority', coalesce(priority, 0), -9007199254740991),
        "quaystore".checked_number('expires_in_ms', expires_in_ms, 1),
        "quaystore".checked_label('key', key),
        "quaystore".checked_label('dedupe_key', dedupe_key),
        on_duplicate IS NOT DISTINCT FROM 'replace',
        "quaystore".checked_number('max_attempts', max_attempts, 1),
        NULL, NULL, NULL, NULL, NULL);
END $$;
CREATE FUNCTION quaystore.enqueue_one(_now bigint, _queue text, _payload text, _delay_ms bigint, _run_at bigint, _priority bigint, _expires_in_ms bigint, _key text, _dedupe_key text, _replace boolean, _max_attempts bigint, _visibility_ms bigint, _backoff_base_ms bigint, _backoff_max_ms bigint, _result_ttl_ms bigint, _dead_retention_ms bigint) RETURNS bigint
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
    _id bigint;
    _state text;
BEGIN
    LOOP
        IF _dedupe_key IS NOT NULL THEN
            UPDATE "quaystore".jobs SET state = 'dead', follow_up = 0, died_at = _now, last_error = 'expired',
due_at = coalesce(CASE WHEN _now + dead_retention_ms > 9007199254740991 THEN 9007199254740991 ELSE _now + dead_retention_ms END, 9007199254740991)
WHERE id = ANY(ARRAY(
    SELECT d.id FROM "quaystore".jobs d 
WHERE d.queue = _queue AND d.dedupe_key = _dedupe_key AND d.died_at IS NULL
        AND (d.state <> 'running' OR coalesce(d.due_at, 0) <= _now)
        AND coalesce(d.expires_at, 9007199254740991) <= _now
    FOR UPDATE SKIP LOCKED));
            SELECT d.id, d.state INTO _id, _state FROM "quaystore".jobs d 
WHERE d.queue = _queue AND d.dedupe_key = _dedupe_key AND d.died_at IS NULL
                AND (d.follow_up = 0 OR NOT _replace)
            ORDER BY d.follow_up DESC LIMIT 1;
        END IF;
        IF _id IS NULL THEN
            INSERT INTO "quaystore".jobs (queue, payload, priority, key, dedupe_key, follow_up, scheduled_for, enqueued_at, run_at, expires_at,
state, due_at,
max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms)
SELECT n.queue, n.payload, n.priority, n.key, n.dedupe_key, n.follow_up, n.scheduled_for, n.now, n.ready_at,
    CASE WHEN n.now + n.expires_in_ms > 9007199254740991 THEN 9007199254740991 ELSE n.now + n.expires_in_ms END,
    CASE WHEN n.follow_up = 1 OR n.ready_at > n.now THEN 'waiting' ELSE 'ready' END,
    CASE WHEN n.follow_up = 1 THEN 9007199254740991 WHEN n.ready_at > n.now THEN n.ready_at END,
    coalesce(n.max_attempts, q.max_attempts,
        CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 5 ELSE 3 END),
    coalesce(n.visibility_ms, q.visibility_ms,
        CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 60000 ELSE 300000 END),
    coalesce(n.backoff_base_ms, q.backoff_base_ms, 5000),
    coalesce(n.backoff_max_ms, q.backoff_max_ms, 3600000),
    coalesce(n.result_ttl_ms, q.result_ttl_ms),
    coalesce(n.dead_retention_ms, q.dead_retention_ms)
FROM (
    SELECT r.*, coalesce(CASE WHEN r.now + r.delay_ms > 9007199254740991 THEN 9007199254740991 ELSE r.now + r.delay_ms END, r.run_at, r.now) AS ready_at
    FROM (
                SELECT _now AS now, _queue AS queue, _payload AS payload, _delay_ms AS delay_ms, _run_at AS run_at,
                    _priority AS priority, _expires_in_ms AS expires_in_ms, _key AS key, _dedupe_key AS dedupe_key,
                    NULL::bigint AS scheduled_for, _max_attempts AS max_attempts, _visibility_ms AS visibility_ms,
                    _backoff_base_ms AS backoff_base_ms, _backoff_max_ms AS backoff_max_ms,
                    _result_ttl_ms AS result_ttl_ms, _dead_retention_ms AS dead_retention_ms,
                    CASE WHEN _id IS NOT NULL AND EXISTS (SELECT 1 FROM "quaystore".jobs d 
WHERE d.queue = _queue AND d.dedupe_key = _dedupe_key AND d.died_at IS NULL AND d.state = 'running')
THEN 1 ELSE 0 END AS follow_up) r) n
LEFT JOIN "quaystore".queues q ON q.name = n.queue
            ON CONFLICT DO NOTHING RETURNING id INTO _id;
            EXIT WHEN FOUND;
            CONTINUE;
        END IF;
        EXIT WHEN _state = 'running' AND NOT _replace;
        -- KEY SHARE keeps the job from being claimed or settled until this transaction ends,
        -- yet lets its heartbeats and other duplicates through.
        PERFORM FROM "quaystore".jobs WHERE id = _id AND died_at IS NULL FOR KEY SHARE;
        CONTINUE WHEN NOT FOUND;
        EXIT WHEN NOT _replace;
        INSERT INTO "quaystore".jobs (queue, payload, priority, key, dedupe_key, follow_up, scheduled_for, enqueued_at, run_at, expires_at,
state, due_at,
max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms)
SELECT n.queue, n.payload, n.priority, n.key, n.dedupe_key, n.follow_up, n.scheduled_for, n.now, n.ready_at,
    CASE WHEN n.now + n.expires_in_ms > 9007199254740991 THEN 9007199254740991 ELSE n.now + n.expires_in_ms END,
    CASE WHEN n.follow_up = 1 OR n.ready_at > n.now THEN 'waiting' ELSE 'ready' END,
    CASE WHEN n.follow_up = 1 THEN 9007199254740991 WHEN n.ready_at > n.now THEN n.ready_at END,
    coalesce(n.max_attempts, q.max_attempts,
        CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 5 ELSE 3 END),
    coalesce(n.visibility_ms, q.visibility_ms,
        CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 60000 ELSE 300000 END),
    coalesce(n.backoff_base_ms, q.backoff_base_ms, 5000),
    coalesce(n.backoff_max_ms, q.backoff_max_ms, 3600000),
    coalesce(n.result_ttl_ms, q.result_ttl_ms),
    coalesce(n.dead_retention_ms, q.dead_retention_ms)
FROM (
    SELECT r.*, coalesce(CASE WHEN r.now + r.delay_ms > 9007199254740991 THEN 9007199254740991 ELSE r.now + r.delay_ms END, r.run_at, r.now) AS ready_at
    FROM (
            SELECT _now AS now, _queue AS queue, _payload AS payload, _delay_ms AS delay_ms, _run_at AS run_at,
                _priority AS priority, _expires_in_ms AS expires_in_ms, _key AS key, _dedupe_key AS dedupe_key,
                NULL::bigint AS scheduled_for, _max_attempts AS max_attempts, _visibility_ms AS visibility_ms,
                _backoff_base_ms AS backoff_base_ms, _backoff_max_ms AS backoff_max_ms,
                _result_ttl_ms AS result_ttl_ms, _dead_retention_ms AS dead_retention_ms,
                CASE WHEN _id IS NOT NULL AND EXISTS (SELECT 1 FROM "quaystore".jobs d 
WHERE d.queue = _queue AND d.dedupe_key = _dedupe_key AND d.died_at IS NULL AND d.state = 'running')
THEN 1 ELSE 0 END AS follow_up) r) n
LEFT JOIN "quaystore".queues q ON q.name = n.queue
        WHERE true
ON CONFLICT (queue, dedupe_key, follow_up) WHERE dedupe_key IS NOT NULL AND died_at IS NULL
DO UPDATE SET payload = excluded.payload, state = excluded.state, due_at = excluded.due_at,
    run_at = excluded.run_at, expires_at = excluded.expires_at, attempts = 0, max_attempts = excluded.max_attempts
WHERE true
        RETURNING id INTO _id;
        EXIT;
    END LOOP;
    RETURN _id;
END $$;
CREATE FUNCTION quaystore.finish_runs(_now bigint, _runs bigint[], _tokens bigint[], _results text[]) RETURNS SETOF bigint
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
BEGIN
    RETURN QUERY
    WITH valid AS MATERIALIZED (
        SELECT s.* FROM unnest(_runs, _tokens, _results) WITH ORDINALITY AS s(run, run_token, run_result, n),
        LATERAL (
            SELECT FROM "quaystore".runs WHERE job_id = run AND state || '' = 'live' AND parent + 0 IS NULL
            FOR NO KEY UPDATE SKIP LOCKED) its_run,
        LATERAL (
            SELECT FROM "quaystore".jobs WHERE id = run AND token = run_token AND state = 'running' AND coalesce(due_at, 0) > _now AND dedupe_key IS NULL
            FOR UPDATE SKIP LOCKED) its_job
        WHERE (SELECT 1 FROM "quaystore".job_notes WHERE job_id = run LIMIT 1) IS NULL),
    acked AS (DELETE FROM "quaystore".jobs WHERE id = ANY(ARRAY(SELECT run FROM valid))),
    ended AS (
        UPDATE "quaystore".runs SET state = 'done', finished_at = _now, due_at = CASE WHEN _now + retention_ms > 9007199254740991 THEN 9007199254740991 ELSE _now + retention_ms END,
            error = NULL, result = (SELECT run_result FROM valid WHERE run = job_id)
        WHERE job_id = ANY(ARRAY(SELECT run FROM valid)))
    SELECT n FROM valid;
END $$;
CREATE FUNCTION quaystore.let_follow_up_go() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE _probe bigint;
BEGIN
    UPDATE "quaystore".jobs SET place = OLD.place
WHERE id = (SELECT d.id FROM "quaystore".jobs d 
WHERE d.queue = OLD.queue AND d.dedupe_key = OLD.dedupe_key AND d.died_at IS NULL AND d.follow_up = 1)
    AND coalesce(key = OLD.key, false)
    AND EXISTS (SELECT 1 FROM "quaystore".jobs pending WHERE pending.id = OLD.id AND pending.state <> 'dead');
DELETE FROM "quaystore".jobs
WHERE id = OLD.id AND state <> 'dead'
    AND (SELECT d.id FROM "quaystore".jobs d 
WHERE d.queue = OLD.queue AND d.dedupe_key = OLD.dedupe_key AND d.died_at IS NULL AND d.follow_up = 1) IS NOT NULL;
UPDATE "quaystore".jobs SET follow_up = 0, due_at = run_at
WHERE id = (SELECT d.id FROM "quaystore".jobs d 
WHERE d.queue = OLD.queue AND d.dedupe_key = OLD.dedupe_key AND d.died_at IS NULL AND d.follow_up = 1) AND follow_up = 1;
    IF NOT FOUND AND current_setting('transaction_isolation') <> 'read committed' THEN
        -- This snapshot would miss a follow-up committed since it was taken, and strand it.
        -- Meeting one in the unique index raises a serialization failure instead.
        OLD.follow_up := 1;
        OLD.state := 'waiting';
        OLD.key := NULL;
        OLD.id := -OLD.id;
        INSERT INTO "quaystore".jobs SELECT OLD.* ON CONFLICT DO NOTHING RETURNING id INTO _probe;
        DELETE FROM "quaystore".jobs WHERE id = _probe;
    END IF;
    RETURN NULL;
END $$;
CREATE FUNCTION quaystore.notify(channel text, payload text DEFAULT NULL::text) RETURNS void
    LANGUAGE plpgsql
    SET standard_conforming_strings TO 'on'
    AS $$
#variable_conflict use_column
DECLARE _name text := "quaystore".checked_name('channel', channel);
BEGIN
    PERFORM pg_notify('quaystore', 'n' || octet_length(_name) || ' ' || _name || "quaystore".checked_payload(coalesce(payload, 'null'), 7000));
END $$;
CREATE FUNCTION quaystore.publish(stream text, payload text, key text DEFAULT NULL::text) RETURNS bigint
    LANGUAGE plpgsql
    SET standard_conforming_strings TO 'on'
    AS $$
#variable_conflict use_column
DECLARE
    _stream text := "quaystore".checked_name('stream', stream);
    _key text := "quaystore".checked_label('key', key);
    _payload text := "quaystore".checked_payload(payload, 1048576);
    _offset bigint;
BEGIN
    INSERT INTO "quaystore".streams (name, head) VALUES (_stream, 1)
ON CONFLICT (name) DO UPDATE SET head = "quaystore".streams.head + excluded.head
    RETURNING head INTO _offset;
    INSERT INTO "quaystore".events (stream, seq, published_at, key, payload)
    VALUES (_stream, _offset, floor(date_part('epoch', clock_timestamp()) * 1000)::bigint, _key, _payload);
    PERFORM pg_notify('quaystore', 's' || _stream);
    RETURN _offset;
END $$;
CREATE FUNCTION quaystore.read_runs(_runs bigint[], _most_bytes bigint) RETURNS TABLE(job_id bigint, id text, nonce text, parent bigint, version text, input text)
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY SELECT job_id, id, nonce, parent, version, input FROM "quaystore".runs
WHERE job_id = ANY(_runs) AND coalesce(octet_length(input) <= _most_bytes, true);
END $$;
CREATE FUNCTION quaystore.record_steps(_now bigint, _runs bigint[], _tokens bigint[], _names text[], _places bigint[], _kinds text[], _states text[], _attempts bigint[], _took_ms bigint[], _delays_ms bigint[], _texts text[], _stacks text[]) RETURNS SETOF bigint
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
BEGIN
    RETURN QUERY
    WITH valid AS MATERIALIZED (
        SELECT s.* FROM unnest(_runs, _tokens, _names, _places, _kinds, _states, _attempts, _took_ms, _delays_ms, _texts, _stacks)
            WITH ORDINALITY AS s(run, run_token, name, place, kind, step_state, attempt, took_ms, delay_ms, text, stack, n),
        LATERAL (SELECT FROM "quaystore".jobs WHERE id = run AND token = run_token AND state = 'running' AND coalesce(due_at, 0) > _now FOR KEY SHARE SKIP LOCKED) locked),
    stored AS (INSERT INTO "quaystore".journal AS j (run, name, part, place, kind, state, attempts, began_at, ended_at, due_at, text, stack)
SELECT run, name, 0, place, kind, step_state, attempt, now - took_ms, CASE WHEN delay_ms IS NULL THEN now END,
    CASE WHEN now + delay_ms > 9007199254740991 THEN 9007199254740991 ELSE now + delay_ms END, text, stack
FROM (SELECT _now AS now, * FROM valid) steps WHERE true
ON CONFLICT (run, name, part) DO UPDATE SET state = excluded.state, attempts = excluded.attempts,
    ended_at = excluded.ended_at, due_at = excluded.due_at, text = excluded.text, stack = excluded.stack
WHERE j.state = 'waiting' AND j.attempts < excluded.attempts RETURNING run, name)
    SELECT n FROM valid WHERE ((run, name) IN (SELECT run, name FROM stored)) IS TRUE;
END $$;
CREATE FUNCTION quaystore.save_offset(stream text, consumer text, new_offset bigint, expected bigint DEFAULT NULL::bigint) RETURNS boolean
    LANGUAGE plpgsql
    SET standard_conforming_strings TO 'on'
    AS $$
#variable_conflict use_column
DECLARE
    _stream text := "quaystore".checked_name('stream', stream);
    _consumer text := "quaystore".checked_label('consumer', coalesce(consumer, ''));
    _offset bigint := "quaystore".checked_number('new_offset', coalesce(new_offset, -1), 0);
BEGIN
    INSERT INTO "quaystore".consumers AS c (stream, name, seq)
SELECT _stream, _consumer, _offset
WHERE coalesce(expected, 0) = 0
    OR EXISTS (SELECT 1 FROM "quaystore".consumers WHERE stream = _stream AND name = _consumer)
ON CONFLICT (stream, name) DO UPDATE SET seq = CASE WHEN excluded.seq > c.seq THEN excluded.seq ELSE c.seq END
WHERE coalesce(c.seq = expected, c.seq < excluded.seq);
    IF NOT FOUND AND expected IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state
        USING MESSAGE = 'OffsetConflict: the consumer is no longer at offset ' || expected;
    END IF;
    RETURN FOUND AND _offset > coalesce(expected, 0);
END $$;
CREATE FUNCTION quaystore.signal_workflow(workflow text, id text, name text, payload text DEFAULT NULL::text, dedupe_key text DEFAULT NULL::text) RETURNS boolean
    LANGUAGE plpgsql
    SET standard_conforming_strings TO 'on'
    AS $$
#variable_conflict use_column
DECLARE
    _queue text := '__quaystore_workflow:' || "quaystore".checked_name('workflow', workflow);
    _id text := "quaystore".checked_label('id', coalesce(id, ''));
    _name text := "quaystore".checked_label('name', coalesce(name, ''));
    _payload text := "quaystore".checked_payload(coalesce(payload, 'null'), 1048576);
    _dedupe_key text := "quaystore".checked_label('dedupe_key', dedupe_key);
    _is_full boolean;
BEGIN
    SELECT (r.inbox_count >= 10000 OR r.inbox_bytes + octet_length(_payload) > 33554432) INTO _is_full FROM "quaystore".runs r  WHERE r.queue = _queue AND r.id = _id AND r.state || '' = 'live' FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    IF _is_full THEN
        RAISE program_limit_exceeded USING MESSAGE = 'PayloadTooLarge: the inbox of the run is full';
    END IF;
    INSERT INTO "quaystore".inbox (run, number, name, dedupe_key, sent_at, payload)
SELECT r.job_id, r.signals + 1, _name, _dedupe_key, floor(date_part('epoch', clock_timestamp()) * 1000)::bigint, _payload FROM "quaystore".runs r  WHERE r.queue = _queue AND r.id = _id AND r.state || '' = 'live'
ON CONFLICT DO NOTHING;
    UPDATE "quaystore".runs SET signals = signals + 1, inbox_count = inbox_count + 1,
    inbox_bytes = inbox_bytes + octet_length(_payload)
WHERE job_id = (
    SELECT r.job_id FROM "quaystore".runs r  WHERE r.queue = _queue AND r.id = _id AND r.state || '' = 'live'
        AND EXISTS (SELECT 1 FROM "quaystore".inbox i WHERE i.run = r.job_id AND i.number = r.signals + 1));
    UPDATE "quaystore".jobs SET state = CASE WHEN 0 > 0 THEN 'waiting' ELSE 'ready' END,
due_at = CASE WHEN 0 > 0 THEN CASE WHEN floor(date_part('epoch', clock_timestamp()) * 1000)::bigint + 0 > 9007199254740991 THEN 9007199254740991 ELSE floor(date_part('epoch', clock_timestamp()) * 1000)::bigint + 0 END END,
run_at = coalesce(CASE WHEN floor(date_part('epoch', clock_timestamp()) * 1000)::bigint + 0 > 9007199254740991 THEN 9007199254740991 ELSE floor(date_part('epoch', clock_timestamp()) * 1000)::bigint + 0 END, run_at)
WHERE state || '' = 'waiting'
    AND id = (SELECT r.job_id FROM "quaystore".runs r  WHERE r.queue = _queue AND r.id = _id AND r.state || '' = 'live' AND strpos(r.awaits, _name) > 0);
    PERFORM pg_notify('quaystore', 'q' || _queue);
    RETURN true;
END $$;
CREATE FUNCTION quaystore.start_workflow(workflow text, input text DEFAULT NULL::text, id text DEFAULT NULL::text, key text DEFAULT NULL::text, delay_ms bigint DEFAULT NULL::bigint, priority bigint DEFAULT 0, version text DEFAULT NULL::text, retention_ms bigint DEFAULT NULL::bigint) RETURNS text
    LANGUAGE plpgsql
    SET standard_conforming_strings TO 'on'
    AS $$
#variable_conflict use_column
DECLARE
    _queue text := '__quaystore_workflow:' || "quaystore".checked_name('workflow', workflow);
    _input text := "quaystore".checked_payload(coalesce(input, 'null'), 1048576);
    _id text := coalesce("quaystore".checked_label('id', id), replace(CAST(gen_random_uuid() AS text), '-', ''));
    _key text := "quaystore".checked_label('key', key);
    _delay_ms bigint := "quaystore".checked_number('delay_ms', delay_ms, -9007199254740991);
    _priority bigint := "quaystore".checked_number('priority', coalesce(priority, 0), -9007199254740991);
    _version text := "quaystore".checked_version(version);
    _retention_ms bigint := "quaystore".checked_number('retention_ms', retention_ms, 1);
BEGIN
    WITH list AS MATERIALIZED (
        SELECT nextval(format('%I.job_ids', 'quaystore')) AS job_id, floor(date_part('epoch', clock_timestamp()) * 1000)::bigint AS now, _queue AS queue, _id AS id, _key AS key,
            _input AS input, _priority AS priority, _delay_ms AS delay_ms, NULL AS dedupe_key,
            CAST(NULL AS bigint) AS scheduled_for, CAST(NULL AS bigint) AS visibility_ms,
            CAST(NULL AS bigint) AS backoff_base_ms, CAST(NULL AS bigint) AS backoff_max_ms, _version AS version,
            _retention_ms AS retention_ms, CAST(NULL AS bigint) AS parent, NULL AS parent_call),
made AS (INSERT INTO "quaystore".runs (
    job_id, queue, id, state, nonce, key, version, retention_ms, parent, parent_call, started_at, input)
SELECT job_id, queue, id, 'live', replace(CAST(gen_random_uuid() AS text), '-', ''), key, version, coalesce(retention_ms, 604800000), parent, parent_call,
    now, input
FROM (SELECT * FROM list) runs ON CONFLICT (queue, id) DO NOTHING RETURNING job_id),
enqueued AS (
    INSERT INTO "quaystore".jobs (id, queue, payload, priority, key, dedupe_key, follow_up, scheduled_for, enqueued_at, run_at, expires_at,
state, due_at,
max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms)
    SELECT n.job_id, n.queue, n.payload, n.priority, n.key, n.dedupe_key, n.follow_up, n.scheduled_for, n.now, n.ready_at,
    CASE WHEN n.now + n.expires_in_ms > 9007199254740991 THEN 9007199254740991 ELSE n.now + n.expires_in_ms END,
    CASE WHEN n.follow_up = 1 OR n.ready_at > n.now THEN 'waiting' ELSE 'ready' END,
    CASE WHEN n.follow_up = 1 THEN 9007199254740991 WHEN n.ready_at > n.now THEN n.ready_at END,
    coalesce(n.max_attempts, q.max_attempts,
        CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 5 ELSE 3 END),
    coalesce(n.visibility_ms, q.visibility_ms,
        CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 60000 ELSE 300000 END),
    coalesce(n.backoff_base_ms, q.backoff_base_ms, 5000),
    coalesce(n.backoff_max_ms, q.backoff_max_ms, 3600000),
    coalesce(n.result_ttl_ms, q.result_ttl_ms),
    coalesce(n.dead_retention_ms, q.dead_retention_ms)
FROM (
    SELECT r.*, coalesce(CASE WHEN r.now + r.delay_ms > 9007199254740991 THEN 9007199254740991 ELSE r.now + r.delay_ms END, r.run_at, r.now) AS ready_at
    FROM (SELECT runs.*, 'null' AS payload, 5 AS max_attempts, 0 AS follow_up, CAST(NULL AS bigint) AS run_at,
    CAST(NULL AS bigint) AS expires_in_ms, CAST(NULL AS bigint) AS result_ttl_ms, CAST(NULL AS bigint) AS dead_retention_ms
FROM (
        SELECT * FROM list WHERE (job_id IN (SELECT job_id FROM made)) IS TRUE) runs) r) n
LEFT JOIN "quaystore".queues q ON q.name = n.queue)
    SELECT id INTO _id FROM list;
    PERFORM pg_notify('quaystore', 'q' || _queue);
    RETURN _id;
END $$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE quaystore.additions (
    number bigint NOT NULL
);
CREATE TABLE quaystore.consumers (
    stream text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL
);
CREATE TABLE quaystore.events (
    stream text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL,
    published_at bigint NOT NULL,
    key text COLLATE pg_catalog."C",
    payload text NOT NULL
);
CREATE TABLE quaystore.format (
    version bigint NOT NULL
);
CREATE TABLE quaystore.history (
    id bigint NOT NULL,
    queue text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL COLLATE pg_catalog."C",
    due_at bigint NOT NULL,
    finished_at bigint NOT NULL,
    token bigint NOT NULL,
    key text COLLATE pg_catalog."C",
    dedupe_key text COLLATE pg_catalog."C",
    expires_at bigint,
    priority bigint NOT NULL,
    run_at bigint NOT NULL,
    attempts bigint NOT NULL,
    max_attempts bigint NOT NULL,
    visibility_ms bigint NOT NULL,
    backoff_base_ms bigint NOT NULL,
    backoff_max_ms bigint NOT NULL,
    result_ttl_ms bigint,
    dead_retention_ms bigint,
    enqueued_at bigint NOT NULL,
    scheduled_for bigint,
    claimed_at bigint,
    died_at bigint,
    worker text,
    last_error text,
    payload text NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', vacuum_truncate='false');
CREATE TABLE quaystore.inbox (
    run bigint NOT NULL,
    number bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    dedupe_key text COLLATE pg_catalog."C",
    sent_at bigint NOT NULL,
    payload text
);
CREATE TABLE quaystore.jobs (
    id bigint NOT NULL,
    queue text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL COLLATE pg_catalog."C",
    due_at bigint,
    token bigint DEFAULT 0 NOT NULL,
    key text COLLATE pg_catalog."C",
    dedupe_key text COLLATE pg_catalog."C",
    expires_at bigint,
    priority bigint NOT NULL,
    run_at bigint NOT NULL,
    attempts bigint DEFAULT 0 NOT NULL,
    max_attempts bigint NOT NULL,
    follow_up bigint NOT NULL,
    place bigint,
    visibility_ms bigint NOT NULL,
    backoff_base_ms bigint NOT NULL,
    backoff_max_ms bigint NOT NULL,
    result_ttl_ms bigint,
    dead_retention_ms bigint,
    enqueued_at bigint NOT NULL,
    scheduled_for bigint,
    claimed_at bigint,
    died_at bigint,
    worker text,
    last_error text,
    payload text NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.01', autovacuum_vacuum_threshold='2000', autovacuum_vacuum_cost_delay='0', vacuum_index_cleanup='on', vacuum_truncate='false');
ALTER TABLE quaystore.jobs ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME quaystore.job_ids
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    MAXVALUE 9007199254740991
    CACHE 1
);
CREATE TABLE quaystore.job_notes (
    job_id bigint NOT NULL,
    number bigint NOT NULL,
    at bigint,
    attempt bigint,
    worker text,
    text text,
    stack text
)
WITH (autovacuum_vacuum_scale_factor='0.01', autovacuum_vacuum_threshold='2000', vacuum_truncate='false');
CREATE TABLE quaystore.journal (
    run bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    part bigint NOT NULL,
    place bigint,
    kind text,
    state text,
    attempts bigint,
    began_at bigint,
    ended_at bigint,
    due_at bigint,
    child_queue text,
    children bigint,
    live_children bigint,
    child_bytes bigint,
    stack text,
    text text
)
WITH (autovacuum_vacuum_scale_factor='0.02', vacuum_truncate='false');
CREATE TABLE quaystore.key_checks (
    id bigint NOT NULL,
    queue text NOT NULL COLLATE pg_catalog."C",
    due_at bigint NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C"
);
ALTER TABLE quaystore.key_checks ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME quaystore.key_checks_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE quaystore.locks (
    token bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    owner text NOT NULL,
    expires_at bigint NOT NULL,
    began_at bigint
);
ALTER TABLE quaystore.locks ALTER COLUMN token ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME quaystore.locks_token_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    MAXVALUE 9007199254740991
    CACHE 1
);
CREATE TABLE quaystore.pauses (
    queue text NOT NULL COLLATE pg_catalog."C",
    began_at bigint NOT NULL,
    paused_until bigint NOT NULL
);
CREATE TABLE quaystore.queue_extras (
    queue text NOT NULL COLLATE pg_catalog."C",
    history_ms bigint,
    fair bigint NOT NULL,
    last_key text COLLATE pg_catalog."C",
    round_began_at bigint,
    round_newest_id bigint
);
CREATE TABLE quaystore.queues (
    name text NOT NULL COLLATE pg_catalog."C",
    paused_until bigint,
    max_running bigint,
    max_running_per_key bigint,
    ordered bigint DEFAULT 0 NOT NULL,
    dead_blocks bigint DEFAULT 0 NOT NULL,
    rate_limit bigint,
    rate_per_ms bigint,
    key_rate_limit bigint,
    key_rate_per_ms bigint,
    max_attempts bigint,
    visibility_ms bigint,
    backoff_base_ms bigint,
    backoff_max_ms bigint,
    result_ttl_ms bigint,
    dead_retention_ms bigint
);
CREATE TABLE quaystore.rate_log (
    scope text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    lapses_at bigint NOT NULL,
    total_before bigint NOT NULL,
    total_after bigint NOT NULL
);
CREATE TABLE quaystore.results (
    id bigint NOT NULL,
    queue text NOT NULL COLLATE pg_catalog."C",
    expires_at bigint NOT NULL,
    result text NOT NULL
);
CREATE TABLE quaystore.runs (
    job_id bigint NOT NULL,
    queue text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL COLLATE pg_catalog."C",
    due_at bigint,
    nonce text NOT NULL,
    key text COLLATE pg_catalog."C",
    version text,
    retention_ms bigint NOT NULL,
    parent bigint,
    parent_call text COLLATE pg_catalog."C",
    is_cancelling bigint,
    started_at bigint NOT NULL,
    finished_at bigint,
    signals bigint DEFAULT 0 NOT NULL,
    inbox_count bigint DEFAULT 0 NOT NULL,
    inbox_bytes bigint DEFAULT 0 NOT NULL,
    awaits text COLLATE pg_catalog."C",
    failed_calls text COLLATE pg_catalog."C",
    error text,
    result text,
    input text NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', vacuum_truncate='false');
CREATE TABLE quaystore.schedules (
    name text NOT NULL COLLATE pg_catalog."C",
    spec text NOT NULL,
    time_zone text NOT NULL,
    missed text NOT NULL,
    paused bigint DEFAULT 0 NOT NULL,
    next_at bigint NOT NULL,
    queue text NOT NULL COLLATE pg_catalog."C",
    priority bigint NOT NULL,
    expires_in_ms bigint,
    max_attempts bigint,
    visibility_ms bigint,
    backoff_base_ms bigint,
    backoff_max_ms bigint,
    result_ttl_ms bigint,
    dead_retention_ms bigint,
    payload text NOT NULL,
    key text COLLATE pg_catalog."C",
    dedupe_key text COLLATE pg_catalog."C",
    last_fired_at bigint,
    version text
);
CREATE TABLE quaystore.streams (
    name text NOT NULL COLLATE pg_catalog."C",
    head bigint NOT NULL
);
CREATE TABLE quaystore.totals (
    minute bigint NOT NULL,
    queue text NOT NULL COLLATE pg_catalog."C",
    done bigint NOT NULL,
    failed bigint NOT NULL,
    dead bigint NOT NULL,
    waits bigint NOT NULL,
    wait_ms bigint NOT NULL,
    longest_wait_ms bigint NOT NULL,
    runs bigint NOT NULL,
    run_ms bigint NOT NULL,
    longest_run_ms bigint NOT NULL
);
CREATE TABLE quaystore.upkeep (
    task text NOT NULL COLLATE pg_catalog."C",
    place bigint NOT NULL
);
CREATE TABLE quaystore.workers (
    id bigint NOT NULL,
    queue text NOT NULL COLLATE pg_catalog."C",
    name text COLLATE pg_catalog."C",
    host text NOT NULL COLLATE pg_catalog."C",
    process bigint,
    concurrency bigint NOT NULL,
    running bigint NOT NULL,
    started_at bigint NOT NULL,
    seen_at bigint NOT NULL,
    report bigint NOT NULL
);
INSERT INTO quaystore.additions VALUES (1);
INSERT INTO quaystore.format VALUES (1);
INSERT INTO quaystore.history VALUES (1, 'q', 'done', 1800000005000, 1800000000000, 1, 'k', NULL, NULL, 0, 1800000000000, 1, 3, 300000, 5000, 3600000, 5000, 10, 1800000000000, NULL, 1800000000000, NULL, 'w', NULL, '"done"');
INSERT INTO quaystore.history VALUES (2, 'q', 'superseded', 1800000005000, 1800000000000, 1, NULL, 'd', NULL, 0, 1800000000000, 1, 3, 300000, 5000, 3600000, 5000, 10, 1800000000000, NULL, 1800000000000, NULL, 'w', 'stale', '"superseded"');
INSERT INTO quaystore.history VALUES (4, 'q', 'cancelled', 1800000005000, 1800000000000, 0, NULL, NULL, NULL, 0, 1800000000000, 0, 3, 300000, 5000, 3600000, 5000, 10, 1800000000000, NULL, NULL, NULL, NULL, NULL, '"cancelled"');
INSERT INTO quaystore.history VALUES (3, 'q', 'retired', 1800000005000, 1800000000000, 1, NULL, NULL, NULL, 0, 1800000000000, 1, 3, 300000, 5000, 3600000, 5000, 10, 1800000000000, NULL, 1800000000000, 1800000000000, 'w', 'no such address', '"retired"');
INSERT INTO quaystore.inbox VALUES (16, 1, 's', 'd', 1800000000010, '5');
INSERT INTO quaystore.job_notes VALUES (1, -1, NULL, NULL, NULL, '{"traceparent":"00-ab"}', NULL);
INSERT INTO quaystore.job_notes VALUES (5, -1, NULL, NULL, NULL, '{"n":1}', NULL);
INSERT INTO quaystore.job_notes VALUES (1, 0, NULL, NULL, NULL, '{"percent":100}', NULL);
INSERT INTO quaystore.job_notes VALUES (2, 1, 1800000000000, 1, 'w', 'stale', NULL);
INSERT INTO quaystore.job_notes VALUES (3, 1, 1800000000000, 1, 'w', 'no such address', NULL);
INSERT INTO quaystore.job_notes VALUES (5, 0, NULL, NULL, NULL, '7', NULL);
INSERT INTO quaystore.job_notes VALUES (5, 1, 1800000000010, 1, 'vm:18270', 'try later', NULL);
INSERT INTO quaystore.job_notes VALUES (12, 1, 1800000000010, 1, 'mailer', 'permanent', NULL);
INSERT INTO quaystore.job_notes VALUES (15, 1, 1800000000010, 1, 'vm:18270', 'permanent', NULL);
INSERT INTO quaystore.jobs VALUES (5, 'q', 'waiting', 1800000000510, 1, NULL, 'd', NULL, 0, 1800000000510, 1, 3, 0, 0, 300000, 5000, 3600000, 5000, 10, 1800000000000, NULL, 1800000000010, NULL, NULL, 'try later', '"follow-up"');
INSERT INTO quaystore.jobs VALUES (7, 'turns', 'ready', NULL, 0, 'a', NULL, NULL, 0, 1800000000010, 0, 3, 0, NULL, 300000, 5000, 3600000, NULL, NULL, 1800000000010, NULL, NULL, NULL, NULL, NULL, '"a2"');
INSERT INTO quaystore.jobs VALUES (8, 'turns', 'ready', NULL, 0, 'b', NULL, NULL, 0, 1800000000010, 0, 3, 0, NULL, 300000, 5000, 3600000, NULL, NULL, 1800000000010, NULL, NULL, NULL, NULL, NULL, '"b1"');
INSERT INTO quaystore.jobs VALUES (10, 'turns', 'ready', NULL, 0, NULL, NULL, NULL, 0, 1800000000010, 0, 3, 0, NULL, 300000, 5000, 3600000, NULL, NULL, 1800000000010, NULL, NULL, NULL, NULL, NULL, '"none 2"');
INSERT INTO quaystore.jobs VALUES (6, 'turns', 'running', 1800000300010, 1, 'a', NULL, NULL, 0, 1800000000010, 1, 3, 0, 0, 300000, 5000, 3600000, NULL, NULL, 1800000000010, NULL, 1800000000010, NULL, NULL, NULL, '"a1"');
INSERT INTO quaystore.jobs VALUES (9, 'turns', 'running', 1800000300010, 1, NULL, NULL, NULL, 0, 1800000000010, 1, 3, 0, 0, 300000, 5000, 3600000, NULL, NULL, 1800000000010, NULL, 1800000000010, NULL, NULL, NULL, '"none 1"');
INSERT INTO quaystore.jobs VALUES (12, 'mail', 'dead', 9007199254740991, 1, NULL, NULL, NULL, 0, 1800000000010, 1, 3, 0, 0, 300000, 5000, 3600000, NULL, NULL, 1800000000010, NULL, 1800000000010, 1800000000010, 'mailer', 'permanent', '"permanent"');
INSERT INTO quaystore.jobs VALUES (13, 'ticks', 'ready', NULL, 0, 'k', 'd', NULL, 0, 1800000000010, 0, 3, 0, NULL, 300000, 5000, 3600000, NULL, NULL, 1800000000010, 1800000000010, NULL, NULL, NULL, NULL, 'null');
INSERT INTO quaystore.jobs VALUES (15, '__quaystore_workflow:flow', 'dead', 9007199254740991, 1, NULL, NULL, NULL, 0, 1800000000010, 1, 5, 0, 0, 300000, 5000, 3600000, NULL, NULL, 1800000000010, NULL, 1800000000010, 1800000000010, NULL, 'permanent', 'null');
INSERT INTO quaystore.jobs VALUES (16, '__quaystore_workflow:flow', 'waiting', 9007199254740991, 1, NULL, NULL, NULL, 0, 9007199254740991, 0, 5, 0, 0, 300000, 5000, 3600000, NULL, NULL, 1800000000010, NULL, 1800000000010, NULL, NULL, NULL, 'null');
INSERT INTO quaystore.jobs VALUES (17, '__quaystore_workflow:flow', 'waiting', 1800000100010, 1, NULL, NULL, NULL, 0, 1800000100010, 0, 5, 0, 0, 300000, 5000, 3600000, NULL, NULL, 1800000000010, NULL, 1800000000010, NULL, NULL, NULL, 'null');
INSERT INTO quaystore.journal VALUES (14, 'a', 0, 0, 'step', 'done', 1, 1800000000010, 1800000000010, NULL, NULL, NULL, NULL, NULL, NULL, '1');
INSERT INTO quaystore.journal VALUES (15, 'a', 0, 0, 'step', 'failed', 1, 1800000000010, 1800000000010, NULL, NULL, NULL, NULL, NULL, NULL, 'permanent');
INSERT INTO quaystore.journal VALUES (16, 'a', 0, 0, 'step', 'done', 1, 1800000000010, 1800000000010, NULL, NULL, NULL, NULL, NULL, NULL, '1');
INSERT INTO quaystore.journal VALUES (16, 'c', 0, 1, 'child', 'waiting', 0, 1800000000010, NULL, NULL, '__quaystore_workflow:flow', 1, 1, 0, NULL, NULL);
INSERT INTO quaystore.journal VALUES (17, 'nap', 0, 0, 'sleep', 'waiting', 0, 1800000000010, NULL, 1800000100010, NULL, NULL, NULL, 0, NULL, NULL);
INSERT INTO quaystore.pauses VALUES ('mail', 1800000000010, 1800000003000);
INSERT INTO quaystore.queue_extras VALUES ('q', 5000, 0, NULL, NULL, NULL);
INSERT INTO quaystore.queue_extras VALUES ('turns', NULL, 1, 'a', 1800000000010, 10);
INSERT INTO quaystore.queues VALUES ('q', NULL, NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 5000, 10);
INSERT INTO quaystore.queues VALUES ('turns', NULL, NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO quaystore.queues VALUES ('mail', 1800000003000, NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO quaystore.results VALUES (1, 'q', 1800000005000, '{"total":42}');
INSERT INTO quaystore.runs VALUES (16, '__quaystore_workflow:flow', 'waits', 'live', NULL, '3e6d67174da84fdcaf287f0c4c42b379', NULL, '2', 604800000, NULL, NULL, NULL, 1800000000010, NULL, 1, 1, 1, NULL, NULL, NULL, NULL, '[{"gives":1,"step":"a"},{"child":"c","input":[{"ms":100000,"sleep":"nap"}]},{"for":["s"],"wait":"w"}]');
INSERT INTO quaystore.runs VALUES (14, '__quaystore_workflow:flow', 'done', 'done', 1800604800010, 'abea6926266042448ea4d25351a7c367', NULL, '2', 604800000, NULL, NULL, NULL, 1800000000010, 1800000000010, 0, 0, 0, NULL, NULL, NULL, '[1]', '[{"gives":1,"step":"a"}]');
INSERT INTO quaystore.runs VALUES (15, '__quaystore_workflow:flow', 'failed', 'failed', 1800604800010, 'cd2049bd54e24f54bc6488d26ca43727', NULL, '2', 604800000, NULL, NULL, NULL, 1800000000010, 1800000000010, 0, 0, 0, NULL, '["a","a"]', 'permanent', NULL, '[{"permanent":true,"step":"a"}]');
INSERT INTO quaystore.runs VALUES (17, '__quaystore_workflow:flow', '3e6d67174da84fdcaf287f0c4c42b379/c', 'live', NULL, '736df1bce3c9421eb6af4fda1587b397', NULL, '2', 604800000, 16, 'c', NULL, 1800000000010, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, '[{"ms":100000,"sleep":"nap"}]');
INSERT INTO quaystore.schedules VALUES ('keyed', '@keyed @every 1m', 'UTC', 'all', 0, 1800000060010, 'ticks', 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'null', 'k', 'd', 1800000000010, NULL);
INSERT INTO quaystore.totals VALUES (9007199254740991, 'mail', 1, 1, 1, 2, 0, 0, 2, 0, 0);
INSERT INTO quaystore.totals VALUES (1800000000000, 'mail', 1, 1, 1, 2, 0, 0, 2, 0, 0);
INSERT INTO quaystore.totals VALUES (9007199254740991, '__quaystore_workflow:flow', 1, 1, 1, 4, 0, 0, 4, 19, 6);
INSERT INTO quaystore.totals VALUES (1800000000000, '__quaystore_workflow:flow', 1, 1, 1, 4, 0, 0, 4, 19, 6);
INSERT INTO quaystore.upkeep VALUES ('notes', 0);
INSERT INTO quaystore.upkeep VALUES ('keyless index', 0);
INSERT INTO quaystore.workers VALUES (2376743175123727, 'mail', 'mailer', 'vm', 18270, 2, 0, 1800000000010, 1800000000010, 2);
SELECT pg_catalog.setval('quaystore.job_ids', 17, true);
SELECT pg_catalog.setval('quaystore.key_checks_id_seq', 1, true);
SELECT pg_catalog.setval('quaystore.locks_token_seq', 1, false);
ALTER TABLE ONLY quaystore.additions
    ADD CONSTRAINT additions_pkey PRIMARY KEY (number);
ALTER TABLE ONLY quaystore.consumers
    ADD CONSTRAINT consumers_pkey PRIMARY KEY (stream, name);
ALTER TABLE ONLY quaystore.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (stream, seq);
ALTER TABLE ONLY quaystore.format
    ADD CONSTRAINT format_pkey PRIMARY KEY (version);
ALTER TABLE ONLY quaystore.history
    ADD CONSTRAINT history_pkey PRIMARY KEY (id);
ALTER TABLE ONLY quaystore.inbox
    ADD CONSTRAINT inbox_pkey PRIMARY KEY (run, number);
ALTER TABLE ONLY quaystore.job_notes
    ADD CONSTRAINT job_notes_pkey PRIMARY KEY (job_id, number);
ALTER TABLE ONLY quaystore.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY quaystore.journal
    ADD CONSTRAINT journal_pkey PRIMARY KEY (run, name, part);
ALTER TABLE ONLY quaystore.key_checks
    ADD CONSTRAINT key_checks_pkey PRIMARY KEY (id);
ALTER TABLE ONLY quaystore.locks
    ADD CONSTRAINT locks_pkey PRIMARY KEY (name);
ALTER TABLE ONLY quaystore.pauses
    ADD CONSTRAINT pauses_pkey PRIMARY KEY (queue);
ALTER TABLE ONLY quaystore.queue_extras
    ADD CONSTRAINT queue_extras_pkey PRIMARY KEY (queue);
ALTER TABLE ONLY quaystore.queues
    ADD CONSTRAINT queues_pkey PRIMARY KEY (name);
ALTER TABLE ONLY quaystore.rate_log
    ADD CONSTRAINT rate_log_pkey PRIMARY KEY (scope, key, lapses_at);
ALTER TABLE ONLY quaystore.results
    ADD CONSTRAINT results_pkey PRIMARY KEY (id);
ALTER TABLE ONLY quaystore.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (job_id);
ALTER TABLE ONLY quaystore.schedules
    ADD CONSTRAINT schedules_pkey PRIMARY KEY (name);
ALTER TABLE ONLY quaystore.streams
    ADD CONSTRAINT streams_pkey PRIMARY KEY (name);
ALTER TABLE ONLY quaystore.totals
    ADD CONSTRAINT totals_pkey PRIMARY KEY (minute, queue);
ALTER TABLE ONLY quaystore.upkeep
    ADD CONSTRAINT upkeep_pkey PRIMARY KEY (task);
ALTER TABLE ONLY quaystore.workers
    ADD CONSTRAINT workers_pkey PRIMARY KEY (id);
CREATE INDEX history_due ON quaystore.history USING btree (queue, due_at);
CREATE INDEX history_key ON quaystore.history USING btree (queue, key, ((id + 0))) WHERE (key IS NOT NULL);
CREATE INDEX history_queue ON quaystore.history USING btree (queue, ((id + 0)));
CREATE UNIQUE INDEX inbox_dedupe ON quaystore.inbox USING btree (run, name, dedupe_key) WHERE (dedupe_key IS NOT NULL);
CREATE INDEX inbox_name ON quaystore.inbox USING btree (run, name, number) WHERE (payload IS NOT NULL);
CREATE INDEX jobs_dead ON quaystore.jobs USING btree (queue, id) WHERE (died_at IS NOT NULL);
CREATE UNIQUE INDEX jobs_dedupe ON quaystore.jobs USING btree (queue, dedupe_key, follow_up) WHERE ((dedupe_key IS NOT NULL) AND (died_at IS NULL));
CREATE INDEX jobs_due ON quaystore.jobs USING btree (queue, state, due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX jobs_expiry ON quaystore.jobs USING btree (queue, state, expires_at) WHERE (expires_at IS NOT NULL);
CREATE INDEX jobs_key ON quaystore.jobs USING btree (queue, state, key, priority DESC, run_at, id) WHERE (key IS NOT NULL);
CREATE INDEX jobs_keyless ON quaystore.jobs USING btree (queue, ((priority + 0)) DESC, run_at, id) WHERE ((state = 'ready'::text) AND (key IS NULL));
CREATE INDEX jobs_line ON quaystore.jobs USING btree (queue, key, COALESCE(place, id), id) WHERE ((key IS NOT NULL) AND (died_at IS NULL));
CREATE INDEX jobs_ready ON quaystore.jobs USING btree (queue, priority DESC, run_at, id) WHERE (state = 'ready'::text);
CREATE INDEX key_checks_due ON quaystore.key_checks USING btree (queue, due_at, key);
CREATE INDEX locks_expiry ON quaystore.locks USING btree (expires_at);
CREATE INDEX rate_log_lapse ON quaystore.rate_log USING btree (scope, lapses_at);
CREATE INDEX results_expiry ON quaystore.results USING btree (queue, expires_at);
CREATE INDEX runs_cancelling ON quaystore.runs USING btree (((job_id + 0))) WHERE (is_cancelling = 1);
CREATE INDEX runs_due ON quaystore.runs USING btree (queue, due_at) WHERE (due_at IS NOT NULL);
CREATE UNIQUE INDEX runs_id ON quaystore.runs USING btree (queue, id);
CREATE INDEX runs_live_children ON quaystore.runs USING btree (parent, ((job_id + 0))) WHERE ((parent IS NOT NULL) AND (state = 'live'::text));
CREATE INDEX runs_state ON quaystore.runs USING btree (((queue || ''::text)), state, ((job_id + 0)));
CREATE INDEX schedules_due ON quaystore.schedules USING btree (next_at) WHERE (paused = 0);
CREATE INDEX totals_queue ON quaystore.totals USING btree (queue, minute);
CREATE INDEX workers_seen ON quaystore.workers USING btree (seen_at);
CREATE TRIGGER check_key_on_delete AFTER DELETE ON quaystore.jobs FOR EACH ROW WHEN ((old.key IS NOT NULL)) EXECUTE FUNCTION quaystore.check_key();
CREATE TRIGGER check_key_on_update AFTER UPDATE OF state ON quaystore.jobs FOR EACH ROW WHEN (((old.key IS NOT NULL) AND ((old.state = ANY (ARRAY['running'::text, 'dead'::text])) OR (new.state = ANY (ARRAY['waiting'::text, 'dead'::text])) OR (new.run_at <> old.run_at)))) EXECUTE FUNCTION quaystore.check_key();
CREATE TRIGGER follow_up AFTER DELETE OR UPDATE OF state ON quaystore.jobs FOR EACH ROW WHEN (((old.dedupe_key IS NOT NULL) AND (old.state = 'running'::text))) EXECUTE FUNCTION quaystore.let_follow_up_go();
