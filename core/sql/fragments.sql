-- Pieces of SQL that state a rule once, for the statements and routines that must all follow it.
--
-- `{name(a, b)}` in a statement stands for the lines under `-- fragment name(x, y)`, up to the next empty line,
-- with `@x` and `@y` replaced. `core/src/sql/mod.rs` has the rest of the notation.

-- A time plus a duration, which stops at the latest time. It is NULL if either is.
-- fragment add_ms(time, ms)
CASE WHEN @time + @ms > :never THEN :never ELSE @time + @ms END

-- ## Reading jobs

-- The state that users see, as the number that `JobState::code` gives.
-- fragment shown_state()
CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END

-- The columns that `Job::read` takes, except for the last, which is the payload. The history has them too.
-- The last one here is the meta. SQLite asks once whether there are any notes, and so spares a search for each job.
-- fragment job_columns()
id, {shown_state}, token, attempts, max_attempts, priority, run_at, enqueued_at,
visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms,
expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at,
key, dedupe_key, worker, last_error,
{unadded CAST(NULL AS text)}
{added {sqlite CASE WHEN EXISTS (SELECT 1 FROM quaystore_job_notes) THEN}
    (SELECT text FROM quaystore_job_notes WHERE job_id = id AND number = -1) {sqlite END}}

-- ## Enqueuing

-- Inserts a job for each row of the query `request`. Every way of enqueuing goes through the two fragments below.
-- fragment insert_jobs(request)
INSERT INTO quaystore_jobs ({new_job_columns})
SELECT {new_job_values(@request)}

-- `enqueue::INSERT_ALIKE` lists them again, in the same order.
-- fragment new_job_columns()
queue, payload, priority, key, dedupe_key, follow_up, scheduled_for, enqueued_at, run_at, expires_at,
state, due_at,
max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms

-- An option that the request leaves NULL comes from the queue's stored settings, or else is the default.
-- fragment new_job_values(request)
n.queue, n.payload, n.priority, n.key, n.dedupe_key, n.follow_up, n.scheduled_for, n.now, n.ready_at,
    {add_ms(n.now, n.expires_in_ms)},
    CASE WHEN n.follow_up = 1 OR n.ready_at > n.now THEN 'waiting' ELSE 'ready' END,
    CASE WHEN n.follow_up = 1 THEN :never WHEN n.ready_at > n.now THEN n.ready_at END,
    coalesce(n.max_attempts, q.max_attempts,
        CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 5 ELSE 3 END),
    coalesce(n.visibility_ms, q.visibility_ms,
        CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 60000 ELSE 300000 END),
    coalesce(n.backoff_base_ms, q.backoff_base_ms, 5000),
    coalesce(n.backoff_max_ms, q.backoff_max_ms, 3600000),
    coalesce(n.result_ttl_ms, q.result_ttl_ms),
    coalesce(n.dead_retention_ms, q.dead_retention_ms)
FROM (
    SELECT r.*, coalesce({add_ms(r.now, r.delay_ms)}, r.run_at, r.now) AS ready_at
    FROM (@request) r) n
LEFT JOIN quaystore_queues q ON q.name = n.queue

-- The request of an enqueue whose values are no lists.
-- fragment request_for_one(payload)
SELECT @payload AS payload, 0 AS follow_up,
    :delay_ms AS delay_ms, :run_at AS run_at, :priority AS priority, :expires_in_ms AS expires_in_ms,
    :key AS key, :dedupe_key AS dedupe_key, coalesce(:job_attempts, :max_attempts) AS max_attempts,
    {sqlite :now}{postgres (SELECT :now)} AS now, :queue AS queue, CAST(NULL AS bigint) AS scheduled_for,
    :visibility_ms AS visibility_ms, :backoff_base_ms AS backoff_base_ms, :backoff_max_ms AS backoff_max_ms,
    :result_ttl_ms AS result_ttl_ms, :dead_retention_ms AS dead_retention_ms

-- ## Claiming

-- Follows a list of columns, and picks the next `:limit` jobs of `:queue` in the order that claims take them.
-- fragment next_ready()
FROM quaystore_jobs j {sqlite INDEXED BY quaystore_jobs_ready}
WHERE j.queue = :queue AND j.state = 'ready' AND (j.expires_at IS NULL OR j.expires_at > :now)
ORDER BY j.priority DESC, j.run_at, j.id LIMIT :limit {postgres FOR UPDATE OF j SKIP LOCKED}

-- Prefetching uses up an attempt, so a worker prefetches only jobs that have never run and have attempts to spare.
-- fragment may_prefetch()
(j.attempts = 0 AND j.max_attempts > 1)

-- A job whose last claim lapsed, and whose next attempt is its last, or its third or later. It may kill its process.
-- A retry moves `run_at` past `claimed_at`, and a lapse does not. With no delay they can be equal, but there is an error.
-- fragment is_suspect()
(j.attempts > 0 AND (j.attempts >= 2 OR j.max_attempts = 2)
    AND (j.run_at < j.claimed_at OR j.run_at = j.claimed_at AND j.last_error IS NULL))

-- The claim guard. `coalesce` keeps Postgres from reaching the job through the index of due times.
-- fragment claim_is_valid_at(id, token, now)
id = @id AND token = @token AND state = 'running' AND coalesce(due_at, 0) > @now

-- fragment claim_is_valid(id, token)
{claim_is_valid_at(@id, @token, :now)}

-- Postgres: locks the jobs of those claims in the lists `:id` and `:token` that are valid.
-- `ms` and `text` name two more lists, whose values come along as columns.
-- fragment lock_valid_claims(lock, ms, text)
SELECT job_id, @ms, @text FROM unnest(:id, :token, :@ms, :@text) AS c(job_id, job_token, @ms, @text),
LATERAL (SELECT FROM quaystore_jobs WHERE {claim_is_valid(job_id, job_token)} FOR @lock :skip_locked) locked

-- ## Changes of state. Each is a list of assignments.

-- Place 0 is the head of a key's line, which a job keeps once it has started.
-- fragment make_running()
state = 'running', token = token + 1, attempts = attempts + 1, place = 0,
worker = :worker, claimed_at = :now, due_at = {add_ms(:now, visibility_ms)}

-- With a NULL delay the job keeps its ready time, and so its place in the order.
-- fragment make_pending(delay_ms)
state = CASE WHEN @delay_ms > 0 THEN 'waiting' ELSE 'ready' END,
due_at = CASE WHEN @delay_ms > 0 THEN {add_ms(:now, @delay_ms)} END,
run_at = coalesce({add_ms(:now, @delay_ms)}, run_at)

-- fragment make_dead(now, error)
state = 'dead', follow_up = 0, died_at = @now, last_error = @error,
due_at = coalesce({add_ms(@now, dead_retention_ms)}, :never)

-- A dead job that blocked its line keeps its place there. Any other goes to the place `:back`.
-- fragment make_redriven()
state = 'ready', due_at = NULL, died_at = NULL, expires_at = NULL, attempts = 0, run_at = :now,
place = CASE WHEN EXISTS (SELECT 1 FROM quaystore_queues WHERE name = :queue AND dead_blocks = 1)
    THEN place ELSE :back END

-- For a trigger: whether this change may give a key room, or bring another of its jobs to the head.
-- fragment may_free_key()
OLD.key IS NOT NULL
AND (OLD.state IN ('running', 'dead') OR NEW.state IN ('waiting', 'dead') OR NEW.run_at <> OLD.run_at)

-- ## The record

-- Copies jobs to the history. A `WHERE` follows. There `due_at` is when a row expires.
-- fragment copy_to_history(state, finished_at, history_ms, last_error)
INSERT INTO quaystore_history (
    state, finished_at, due_at, last_error,
    id, queue, token, key, dedupe_key, expires_at, priority, run_at, attempts, max_attempts,
    visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms,
    enqueued_at, scheduled_for, claimed_at, died_at, worker, payload)
SELECT @state, @finished_at, {add_ms(@finished_at, @history_ms)}, @last_error,
    id, queue, token, key, dedupe_key, expires_at, priority, run_at, attempts, max_attempts,
    visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms,
    enqueued_at, scheduled_for, claimed_at, died_at, worker, payload
FROM quaystore_jobs

-- Postgres: whether the jobs in the list `:id` can be acked with no more ado.
-- fragment record_needs_nothing()
{unadded true}
{added (:is_recorded = 1
    OR NOT EXISTS (SELECT FROM quaystore_queue_extras WHERE queue = :queue AND history_ms IS NOT NULL)
    AND NOT EXISTS (SELECT FROM quaystore_job_notes WHERE job_id = ANY(:id)))}

-- Postgres: the tables that this version adds.
-- fragment added_tables()
ARRAY['additions', 'pauses', 'queue_extras', 'job_notes', 'history', 'workers', 'totals', 'upkeep',
    'runs', 'journal', 'inbox']

-- ## Workflows. The core and the SQL API share these.

-- fragment random_id()
{sqlite lower(hex(randomblob(16)))}{postgres replace(CAST(gen_random_uuid() AS text), '-', '')}

-- A request for `insert_jobs`, with the job of each row of `runs`. Its attempts count the run's crashes.
-- fragment jobs_of_runs(runs)
SELECT runs.*, 'null' AS payload, 5 AS max_attempts, 0 AS follow_up, CAST(NULL AS bigint) AS run_at,
    CAST(NULL AS bigint) AS expires_in_ms, CAST(NULL AS bigint) AS result_ttl_ms, CAST(NULL AS bigint) AS dead_retention_ms
FROM (@runs) runs

-- The default retention is 7 days.
-- fragment insert_runs(runs)
INSERT INTO quaystore_runs (
    job_id, queue, id, state, nonce, key, version, retention_ms, parent, parent_call, started_at, input)
SELECT job_id, queue, id, 'live', {random_id}, key, version, coalesce(retention_ms, 604800000), parent, parent_call,
    now, input
FROM (@runs) runs

-- Postgres: inserts the runs of `list` whose ids are new, and their jobs. A query on `list` follows.
-- `IS TRUE` has the runs that were made looked up in a hash table, where a join would loop over them.
-- fragment start_runs(list)
WITH list AS MATERIALIZED (@list),
made AS ({insert_runs(SELECT * FROM list)} ON CONFLICT (queue, id) DO NOTHING RETURNING job_id),
enqueued AS (
    INSERT INTO quaystore_jobs (id, {new_job_columns})
    SELECT n.job_id, {new_job_values({jobs_of_runs(
        SELECT * FROM list WHERE (job_id IN (SELECT job_id FROM made)) IS TRUE)})})

-- What a pass begins with. With a NULL `most_bytes`, an input of any size is read.
-- fragment read_runs(run, most_bytes)
SELECT job_id, id, nonce, parent, version, input FROM quaystore_runs
WHERE job_id = @run AND coalesce(octet_length(input) <= @most_bytes, true)

-- Stores how attempts ended, unless the journal has that attempt or a final outcome.
-- fragment record_steps(steps)
INSERT INTO quaystore_journal AS j (run, name, part, place, kind, state, attempts, began_at, ended_at, due_at, text, stack)
SELECT run, name, 0, place, kind, step_state, attempt, now - took_ms, CASE WHEN delay_ms IS NULL THEN now END,
    {add_ms(now, delay_ms)}, text, stack
FROM (@steps) steps WHERE true
ON CONFLICT (run, name, part) DO UPDATE SET state = excluded.state, attempts = excluded.attempts,
    ended_at = excluded.ended_at, due_at = excluded.due_at, text = excluded.text, stack = excluded.stack
WHERE j.state = 'waiting' AND j.attempts < excluded.attempts

-- Follows `FROM`. `|| ''` makes the planner find the run by its id.
-- fragment live_run(queue, id)
quaystore_runs r {sqlite INDEXED BY quaystore_runs_id} WHERE r.queue = @queue AND r.id = @id AND r.state || '' = 'live'

-- fragment inbox_is_full(payload)
(r.inbox_count >= 10000 OR r.inbox_bytes + {sqlite length(CAST(@payload AS BLOB))}{postgres octet_length(@payload)} > 33554432)

-- A signal takes these three statements, with its run locked. The first does nothing for a repeat.
-- fragment keep_signal(queue, id, name, payload, dedupe_key)
INSERT INTO quaystore_inbox (run, number, name, dedupe_key, sent_at, payload)
SELECT r.job_id, r.signals + 1, @name, @dedupe_key, :now, @payload FROM {live_run(@queue, @id)}
ON CONFLICT DO NOTHING

-- fragment count_signal(queue, id, payload)
UPDATE quaystore_runs SET signals = signals + 1, inbox_count = inbox_count + 1,
    inbox_bytes = inbox_bytes + {sqlite length(CAST(@payload AS BLOB))}{postgres octet_length(@payload)}
WHERE job_id = (
    SELECT r.job_id FROM {live_run(@queue, @id)}
        AND EXISTS (SELECT 1 FROM quaystore_inbox i WHERE i.run = r.job_id AND i.number = r.signals + 1))

-- fragment wake_for_signal(queue, id, name)
UPDATE quaystore_jobs SET {make_pending(0)}
WHERE state || '' = 'waiting'
    AND id = (SELECT r.job_id FROM {live_run(@queue, @id)} AND {sqlite instr}{postgres strpos}(r.awaits, @name) > 0)

-- ## Dedupe keys

-- Follows `FROM`, and picks the live jobs that have a dedupe key: at most one, and its follow-up.
-- fragment live_duplicates(queue, key)
quaystore_jobs d {sqlite INDEXED BY quaystore_jobs_dedupe}
WHERE d.queue = @queue AND d.dedupe_key = @key AND d.died_at IS NULL

-- Makes an expired job with the key dead, unless it has a valid claim. A duplicate of it would never run.
-- There may be two. SQLite takes one at a time, since a trigger's UPDATE can name no index and might scan for a list.
-- fragment bury_expired_duplicate(now, queue, key)
UPDATE quaystore_jobs SET {make_dead(@now, 'expired')}
WHERE id = {postgres ANY(ARRAY}(
    SELECT d.id FROM {live_duplicates(@queue, @key)}
        AND (d.state <> 'running' OR coalesce(d.due_at, 0) <= @now)
        AND coalesce(d.expires_at, :never) <= @now
    {postgres FOR UPDATE SKIP LOCKED)})

-- 1 if a new job with the key must wait behind a running one, and otherwise 0.
-- fragment is_follow_up(queue, key, replaces)
CASE WHEN @replaces AND EXISTS (SELECT 1 FROM {live_duplicates(@queue, @key)} AND d.state = 'running')
THEN 1 ELSE 0 END

-- Follows `insert_jobs`, and gives a pending duplicate the new job's values if `replaces` is true.
-- Without `WHERE true`, SQLite would read `ON` as part of the join.
-- fragment replace_duplicate(replaces)
WHERE true
ON CONFLICT (queue, dedupe_key, follow_up) WHERE dedupe_key IS NOT NULL AND died_at IS NULL
DO UPDATE SET payload = excluded.payload, state = excluded.state, due_at = excluded.due_at,
    run_at = excluded.run_at, expires_at = excluded.expires_at, attempts = 0, max_attempts = excluded.max_attempts
WHERE @replaces

-- For a trigger, when the job OLD has stopped running. If that job is pending again, its follow-up supersedes it
-- and takes its place in the line. If it has ended, the follow-up comes after it.
-- fragment release_follow_up()
UPDATE quaystore_jobs SET place = OLD.place
WHERE id = (SELECT d.id FROM {live_duplicates(OLD.queue, OLD.dedupe_key)} AND d.follow_up = 1)
    AND coalesce(key = OLD.key, false)
    AND EXISTS (SELECT 1 FROM quaystore_jobs pending WHERE pending.id = OLD.id AND pending.state <> 'dead');
DELETE FROM quaystore_jobs
WHERE id = OLD.id AND state <> 'dead'
    AND (SELECT d.id FROM {live_duplicates(OLD.queue, OLD.dedupe_key)} AND d.follow_up = 1) IS NOT NULL;
UPDATE quaystore_jobs SET follow_up = 0, due_at = run_at
WHERE id = (SELECT d.id FROM {live_duplicates(OLD.queue, OLD.dedupe_key)} AND d.follow_up = 1) AND follow_up = 1;

-- ## Rates, streams and notifications

-- How many starts a limiter's current window holds.
-- fragment starts_in_window(scope, key)
coalesce(
    (SELECT l.total_after FROM quaystore_rate_log l WHERE l.scope = @scope AND l.key = @key
     ORDER BY l.lapses_at DESC LIMIT 1)
    - (SELECT l.total_before FROM quaystore_rate_log l WHERE l.scope = @scope AND l.key = @key
       AND l.lapses_at > :now ORDER BY l.lapses_at LIMIT 1),
    0)

-- Moves a stream's head on by `count` events. It has no alias, which older SQLites refuse in a trigger.
-- fragment advance_head(stream, count)
INSERT INTO quaystore_streams (name, head) VALUES (@stream, @count)
ON CONFLICT (name) DO UPDATE SET head = quaystore_streams.head + excluded.head

-- Saves a consumer's offset. It changes no row if the save is not forward, or not as expected.
-- fragment save_offset(stream, consumer, offset, expected)
INSERT INTO quaystore_consumers AS c (stream, name, seq)
SELECT @stream, @consumer, @offset
WHERE coalesce(@expected, 0) = 0
    OR EXISTS (SELECT 1 FROM quaystore_consumers WHERE stream = @stream AND name = @consumer)
ON CONFLICT (stream, name) DO UPDATE SET seq = CASE WHEN excluded.seq > c.seq THEN excluded.seq ELSE c.seq END
WHERE coalesce(c.seq = @expected, c.seq < excluded.seq)

-- Postgres: sends a notification in the form that `Notification::decode` reads.
-- fragment send_notification(name, payload)
pg_notify(:channel, 'n' || octet_length(@name) || ' ' || @name || @payload)

-- ## The checks of SQLite's SQL API. Postgres has functions for them.

-- A name or key, if one is given. A real is refused, since 42.0 would be another key than 42. So are bytes
-- that are not UTF-8, which could never be named again once read. The characters are Unicode's white space.
-- fragment check_label(column)
SELECT RAISE(ABORT, 'InvalidName: @column must be 1 to 255 bytes of UTF-8 text, not blank and with no NUL')
WHERE NEW.@column IS NOT NULL AND (typeof(NEW.@column) IN ('blob', 'real')
    OR length(CAST(NEW.@column AS BLOB)) > 255 OR instr(CAST(NEW.@column AS BLOB), x'00') > 0
    OR trim(NEW.@column, char(9, 10, 11, 12, 13, 32, 133, 160, 5760, 8192, 8193, 8194, 8195, 8196, 8197, 8198,
        8199, 8200, 8201, 8202, 8232, 8233, 8239, 8287, 12288)) = ''
    OR NEW.@column GLOB '*[^ -~]*' AND EXISTS (
        WITH RECURSIVE tail(text) AS (
            SELECT NEW.@column UNION ALL SELECT substr(text, 2) FROM tail WHERE length(text) > 1)
        SELECT 1 FROM tail WHERE substr(text, 1, 1) NOT IN (char(unicode(text)), char(65534), char(65535))));

-- The name of a queue, stream or channel, if one is given.
-- fragment check_name(column)
{check_label(@column)}
SELECT RAISE(ABORT, 'ReservedName: @column may not start with __quaystore_')
WHERE substr(NEW.@column, 1, 12) = '__quaystore_';

-- fragment check_payload(payload, max_bytes)
SELECT RAISE(ABORT, 'PayloadTooLarge: payload is over @max_bytes bytes')
WHERE length(CAST(@payload AS BLOB)) > @max_bytes;
SELECT RAISE(ABORT, 'Codec: payload must be JSON text; build it with json_object() or json_quote()')
WHERE typeof(@payload) IN ('null', 'blob') OR instr(CAST(@payload AS BLOB), x'00') > 0
    OR NOT json_valid(CAST(@payload AS TEXT));
SELECT RAISE(ABORT, 'Codec: payload nests deeper than 127 levels')
WHERE length(@payload) > 254 AND EXISTS (
    WITH RECURSIVE nest(json, depth) AS (
        SELECT @payload, 1 UNION ALL
        SELECT e.value, depth + 1 FROM nest, json_each(nest.json) e WHERE e.type IN ('array', 'object'))
    SELECT 1 FROM nest WHERE depth > 127);

-- A whole number, if one is given. Some drivers bind every number as a real.
-- fragment check_number(column, least)
SELECT RAISE(ABORT, 'InvalidArgument: @column must be a whole number from @least to 9007199254740991')
WHERE NEW.@column IS NOT NULL AND (typeof(NEW.@column) NOT IN ('integer', 'real')
    OR NEW.@column <> CAST(NEW.@column AS INTEGER)
    OR NEW.@column NOT BETWEEN @least AND :never);
