-- What most passes of a workflow ask for. These are no part of the SQL API.
--
-- Each waits for no row, and has its own planner settings. So on the application's pool it needs no transaction, and
-- takes one round trip.

CREATE OR REPLACE FUNCTION quaystore_read_runs(_runs bigint[], _most_bytes bigint)
RETURNS TABLE (job_id bigint, id text, nonce text, parent bigint, version text, input text)
LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan SET jit = off AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY {read_runs(ANY(_runs), _most_bytes)};
END $$;

-- Gives the places in the lists of the records that it stored.
CREATE OR REPLACE FUNCTION quaystore_record_steps(
    _now bigint, _runs bigint[], _tokens bigint[], _names text[], _places bigint[], _kinds text[], _states text[],
    _attempts bigint[], _took_ms bigint[], _delays_ms bigint[], _texts text[], _stacks text[]
) RETURNS SETOF bigint LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan SET jit = off AS $$
BEGIN
    RETURN QUERY
    WITH valid AS MATERIALIZED (
        SELECT s.* FROM unnest(_runs, _tokens, _names, _places, _kinds, _states, _attempts, _took_ms, _delays_ms, _texts, _stacks)
            WITH ORDINALITY AS s(run, run_token, name, place, kind, step_state, attempt, took_ms, delay_ms, text, stack, n),
        LATERAL (SELECT FROM quaystore_jobs WHERE {claim_is_valid_at(run, run_token, _now)} FOR KEY SHARE SKIP LOCKED) locked),
    stored AS ({record_steps(SELECT _now AS now, * FROM valid)} RETURNING run, name)
    SELECT n FROM valid WHERE ((run, name) IN (SELECT run, name FROM stored)) IS TRUE;
END $$;

-- Ends runs as done, and gives their places in the lists. It leaves out a run whose end takes more: one with a parent
-- to tell, notes to delete or a dedupe key to free.
CREATE OR REPLACE FUNCTION quaystore_finish_runs(_now bigint, _runs bigint[], _tokens bigint[], _results text[])
RETURNS SETOF bigint LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan SET jit = off AS $$
BEGIN
    RETURN QUERY
    WITH valid AS MATERIALIZED (
        SELECT s.* FROM unnest(_runs, _tokens, _results) WITH ORDINALITY AS s(run, run_token, run_result, n),
        LATERAL (
            SELECT FROM quaystore_runs WHERE job_id = run AND state || '' = 'live' AND parent + 0 IS NULL
            FOR NO KEY UPDATE SKIP LOCKED) its_run,
        LATERAL (
            SELECT FROM quaystore_jobs WHERE {claim_is_valid_at(run, run_token, _now)} AND dedupe_key IS NULL
            FOR UPDATE SKIP LOCKED) its_job
        WHERE (SELECT 1 FROM quaystore_job_notes WHERE job_id = run LIMIT 1) IS NULL),
    acked AS (DELETE FROM quaystore_jobs WHERE id = ANY(ARRAY(SELECT run FROM valid))),
    ended AS (
        UPDATE quaystore_runs SET state = 'done', finished_at = _now, due_at = {add_ms(_now, retention_ms)},
            error = NULL, result = (SELECT run_result FROM valid WHERE run = job_id)
        WHERE job_id = ANY(ARRAY(SELECT run FROM valid)))
    SELECT n FROM valid;
END $$;
