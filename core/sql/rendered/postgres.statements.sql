-- ack::ACK(now, id, token, no_ms, result, queue, is_recorded)
WITH valid AS MATERIALIZED (SELECT job_id, no_ms, result FROM unnest($2, $3, $4, $5) AS c(job_id, job_token, no_ms, result), LATERAL (SELECT FROM "quaystore".jobs WHERE id = job_id AND token = job_token AND state = 'running' AND coalesce(due_at, 0) > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FOR UPDATE ) locked WHERE ($7 = 1 OR NOT EXISTS (SELECT FROM "quaystore".queue_extras WHERE queue = $6 AND history_ms IS NOT NULL) AND NOT EXISTS (SELECT FROM "quaystore".job_notes WHERE job_id = ANY($2)))) DELETE FROM "quaystore".jobs USING valid WHERE id = valid.job_id RETURNING id, token;

-- ack::ACK(now, id, token, no_ms, result, queue, is_recorded)
WITH valid AS MATERIALIZED (SELECT job_id, no_ms, result FROM unnest($2, $3, $4, $5) AS c(job_id, job_token, no_ms, result), LATERAL (SELECT FROM "quaystore".jobs WHERE id = job_id AND token = job_token AND state = 'running' AND coalesce(due_at, 0) > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FOR UPDATE ) locked WHERE true ) DELETE FROM "quaystore".jobs USING valid WHERE id = valid.job_id RETURNING id, token;

-- ack::ACK(now, id, token, no_ms, result, queue, is_recorded)
WITH valid AS MATERIALIZED (SELECT job_id, no_ms, result FROM unnest($2, $3, $4, $5) AS c(job_id, job_token, no_ms, result), LATERAL (SELECT FROM "quaystore".jobs WHERE id = job_id AND token = job_token AND state = 'running' AND coalesce(due_at, 0) > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FOR UPDATE SKIP LOCKED) locked WHERE ($7 = 1 OR NOT EXISTS (SELECT FROM "quaystore".queue_extras WHERE queue = $6 AND history_ms IS NOT NULL) AND NOT EXISTS (SELECT FROM "quaystore".job_notes WHERE job_id = ANY($2)))) DELETE FROM "quaystore".jobs USING valid WHERE id = valid.job_id RETURNING id, token;

-- ack::ACK(now, id, token, no_ms, result, queue, is_recorded)
WITH valid AS MATERIALIZED (SELECT job_id, no_ms, result FROM unnest($2, $3, $4, $5) AS c(job_id, job_token, no_ms, result), LATERAL (SELECT FROM "quaystore".jobs WHERE id = job_id AND token = job_token AND state = 'running' AND coalesce(due_at, 0) > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FOR UPDATE SKIP LOCKED) locked WHERE true ) DELETE FROM "quaystore".jobs USING valid WHERE id = valid.job_id RETURNING id, token;

-- ack::ACK_AND_KEEP_RESULT(now, id, token, no_ms, result, queue, is_recorded)
WITH valid AS MATERIALIZED (SELECT job_id, no_ms, result FROM unnest($2, $3, $4, $5) AS c(job_id, job_token, no_ms, result), LATERAL (SELECT FROM "quaystore".jobs WHERE id = job_id AND token = job_token AND state = 'running' AND coalesce(due_at, 0) > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FOR UPDATE ) locked WHERE ($7 = 1 OR NOT EXISTS (SELECT FROM "quaystore".queue_extras WHERE queue = $6 AND history_ms IS NOT NULL) AND NOT EXISTS (SELECT FROM "quaystore".job_notes WHERE job_id = ANY($2)))), acked AS ( DELETE FROM "quaystore".jobs USING valid WHERE id = valid.job_id RETURNING id, token, queue, result_ttl_ms, result), kept AS ( INSERT INTO "quaystore".results (id, queue, expires_at, result) SELECT id, queue, CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + result_ttl_ms > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + result_ttl_ms END, coalesce(result, 'null') FROM acked WHERE result_ttl_ms IS NOT NULL) SELECT id, token FROM acked;

-- ack::ACK_AND_KEEP_RESULT(now, id, token, no_ms, result, queue, is_recorded)
WITH valid AS MATERIALIZED (SELECT job_id, no_ms, result FROM unnest($2, $3, $4, $5) AS c(job_id, job_token, no_ms, result), LATERAL (SELECT FROM "quaystore".jobs WHERE id = job_id AND token = job_token AND state = 'running' AND coalesce(due_at, 0) > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FOR UPDATE ) locked WHERE true ), acked AS ( DELETE FROM "quaystore".jobs USING valid WHERE id = valid.job_id RETURNING id, token, queue, result_ttl_ms, result), kept AS ( INSERT INTO "quaystore".results (id, queue, expires_at, result) SELECT id, queue, CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + result_ttl_ms > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + result_ttl_ms END, coalesce(result, 'null') FROM acked WHERE result_ttl_ms IS NOT NULL) SELECT id, token FROM acked;

-- ack::ACK_AND_KEEP_RESULT(now, id, token, no_ms, result, queue, is_recorded)
WITH valid AS MATERIALIZED (SELECT job_id, no_ms, result FROM unnest($2, $3, $4, $5) AS c(job_id, job_token, no_ms, result), LATERAL (SELECT FROM "quaystore".jobs WHERE id = job_id AND token = job_token AND state = 'running' AND coalesce(due_at, 0) > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FOR UPDATE SKIP LOCKED) locked WHERE ($7 = 1 OR NOT EXISTS (SELECT FROM "quaystore".queue_extras WHERE queue = $6 AND history_ms IS NOT NULL) AND NOT EXISTS (SELECT FROM "quaystore".job_notes WHERE job_id = ANY($2)))), acked AS ( DELETE FROM "quaystore".jobs USING valid WHERE id = valid.job_id RETURNING id, token, queue, result_ttl_ms, result), kept AS ( INSERT INTO "quaystore".results (id, queue, expires_at, result) SELECT id, queue, CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + result_ttl_ms > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + result_ttl_ms END, coalesce(result, 'null') FROM acked WHERE result_ttl_ms IS NOT NULL) SELECT id, token FROM acked;

-- ack::ACK_AND_KEEP_RESULT(now, id, token, no_ms, result, queue, is_recorded)
WITH valid AS MATERIALIZED (SELECT job_id, no_ms, result FROM unnest($2, $3, $4, $5) AS c(job_id, job_token, no_ms, result), LATERAL (SELECT FROM "quaystore".jobs WHERE id = job_id AND token = job_token AND state = 'running' AND coalesce(due_at, 0) > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FOR UPDATE SKIP LOCKED) locked WHERE true ), acked AS ( DELETE FROM "quaystore".jobs USING valid WHERE id = valid.job_id RETURNING id, token, queue, result_ttl_ms, result), kept AS ( INSERT INTO "quaystore".results (id, queue, expires_at, result) SELECT id, queue, CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + result_ttl_ms > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + result_ttl_ms END, coalesce(result, 'null') FROM acked WHERE result_ttl_ms IS NOT NULL) SELECT id, token FROM acked;

-- advance::FENCE(now, runs, tokens)
SELECT run, run_token, now FROM (SELECT coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) AS now OFFSET 0) clock, unnest($2, $3) AS c(run, run_token), LATERAL ( SELECT FROM "quaystore".jobs WHERE id = run AND token = run_token AND state = 'running' AND coalesce(due_at, 0) > now FOR KEY SHARE ) locked;

-- advance::FENCE(now, runs, tokens)
SELECT run, run_token, now FROM (SELECT coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) AS now OFFSET 0) clock, unnest($2, $3) AS c(run, run_token), LATERAL ( SELECT FROM "quaystore".jobs WHERE id = run AND token = run_token AND state = 'running' AND coalesce(due_at, 0) > now FOR KEY SHARE SKIP LOCKED) locked;

-- advance::LOAD(now, runs, most_bytes)
SELECT * FROM "quaystore".read_runs($2, $3);

-- advance::NOTE_FAILED_CALLS(now, run, call)
UPDATE "quaystore".runs SET failed_calls = $3 WHERE job_id = $2;

-- bulk::LOCK_MATCHES(now, ids)
SELECT id FROM "quaystore".jobs WHERE id = ANY($2) ORDER BY id FOR UPDATE;

-- bulk::THOSE_OF_QUEUE(now, queue, ids)
SELECT id FROM "quaystore".jobs WHERE id = ANY($3) AND queue || '' = $2 UNION ALL SELECT id FROM "quaystore".history WHERE id = ANY($3) AND queue || '' = $2;

-- bulk::THOSE_OF_QUEUE(now, queue, ids)
SELECT id FROM "quaystore".jobs WHERE id = ANY($3) AND queue || '' = $2;

-- cancel::DELETE_JOBS(now, runs)
DELETE FROM "quaystore".jobs WHERE id = ANY($2);

-- cancel::END_CANCELLING(now, run)
UPDATE "quaystore".runs SET is_cancelling = NULL WHERE job_id = $2 AND NOT EXISTS ( SELECT 1 FROM "quaystore".runs c WHERE c.parent = $2 AND c.state = 'live');

-- cancel::LIVE_CHILDREN(now, parent, limit)
SELECT job_id, octet_length(input) FROM "quaystore".runs WHERE parent = $2 AND state = 'live' ORDER BY job_id + 0 LIMIT $3 FOR NO KEY UPDATE ;

-- cancel::LIVE_CHILDREN(now, parent, limit)
SELECT job_id, octet_length(input) FROM "quaystore".runs WHERE parent = $2 AND state = 'live' ORDER BY job_id + 0 LIMIT $3 FOR NO KEY UPDATE SKIP LOCKED;

-- cancel::NEXT_CANCELLING(now)
SELECT job_id FROM "quaystore".runs WHERE is_cancelling = 1 ORDER BY job_id + 0 LIMIT 1 FOR NO KEY UPDATE ;

-- cancel::NEXT_CANCELLING(now)
SELECT job_id FROM "quaystore".runs WHERE is_cancelling = 1 ORDER BY job_id + 0 LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED;

-- candidates::IDS_OF_KEY(now, queue, key, states)
SELECT id FROM "quaystore".jobs WHERE queue = $2 AND state = ANY($4) AND key = $3 LIMIT 1000;

-- candidates::NEWER(now, queue, id)
SELECT id, CASE queue WHEN $2 THEN 1 ELSE 0 END FROM "quaystore".jobs WHERE id > $3 ORDER BY id LIMIT 1000;

-- candidates::NEWER_DEAD(now, queue, id)
SELECT id, 1 FROM "quaystore".jobs WHERE queue = $2 AND died_at IS NOT NULL AND id > $3 ORDER BY id LIMIT 1000;

-- candidates::NEWER_IN_HISTORY(now, queue, key, id)
SELECT id FROM ( SELECT id FROM "quaystore".history WHERE $3 IS NULL AND queue = $2 AND id + 0 > $4 ORDER BY id + 0 LIMIT 1000) of_any_key UNION ALL SELECT id FROM ( SELECT id FROM "quaystore".history WHERE key = $3 AND queue = $2 AND id + 0 > $4 ORDER BY id + 0 LIMIT 1000) of_one_key;

-- candidates::OLDER(now, queue, id)
SELECT id, CASE queue WHEN $2 THEN 1 ELSE 0 END FROM "quaystore".jobs WHERE id < $3 ORDER BY id DESC LIMIT 1000;

-- candidates::OLDER_DEAD(now, queue, id)
SELECT id, 1 FROM "quaystore".jobs WHERE queue = $2 AND died_at IS NOT NULL AND id < $3 ORDER BY id DESC LIMIT 1000;

-- candidates::OLDER_IN_HISTORY(now, queue, key, id)
SELECT id FROM ( SELECT id FROM "quaystore".history WHERE $3 IS NULL AND queue = $2 AND id + 0 < $4 ORDER BY id + 0 DESC LIMIT 1000) of_any_key UNION ALL SELECT id FROM ( SELECT id FROM "quaystore".history WHERE key = $3 AND queue = $2 AND id + 0 < $4 ORDER BY id + 0 DESC LIMIT 1000) of_one_key;

-- check_in::ADD_TOTALS(now, queue, done, failed, dead, waits, wait_ms, longest_wait_ms, runs, run_ms, longest_run_ms)
INSERT INTO "quaystore".totals AS t ( minute, queue, done, failed, dead, waits, wait_ms, longest_wait_ms, runs, run_ms, longest_run_ms) SELECT minute, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11 FROM (SELECT coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) - coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) % 60000 AS minute UNION SELECT 9007199254740991) minutes WHERE true ON CONFLICT (minute, queue) DO UPDATE SET done = t.done + $3, failed = t.failed + $4, dead = t.dead + $5, waits = t.waits + $6, wait_ms = CASE WHEN t.wait_ms + $7 > 9007199254740991 THEN 9007199254740991 ELSE t.wait_ms + $7 END, longest_wait_ms = greatest(t.longest_wait_ms, $8), runs = t.runs + $9, run_ms = CASE WHEN t.run_ms + $10 > 9007199254740991 THEN 9007199254740991 ELSE t.run_ms + $10 END, longest_run_ms = greatest(t.longest_run_ms, $11);

-- check_in::DELETE_OLD_MINUTES(now, keep_ms)
DELETE FROM "quaystore".totals WHERE ctid = ANY(ARRAY( SELECT ctid FROM "quaystore".totals WHERE minute < coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) - $2 ORDER BY minute LIMIT 1000 FOR UPDATE SKIP LOCKED));

-- check_in::DELETE_OLD_WORKERS(now, keep_ms)
DELETE FROM "quaystore".workers WHERE id = ANY(ARRAY( SELECT id FROM "quaystore".workers WHERE seen_at < coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) - $2 LIMIT 1000 FOR UPDATE SKIP LOCKED));

-- check_in::FORGET_WORKER(now, id)
DELETE FROM "quaystore".workers WHERE id = $2;

-- check_in::LOCK_TOTALS(now, queue)
SELECT true FROM pg_advisory_xact_lock(hashtextextended('quaystore' || ' totals ' || $2, 0));

-- check_in::SEE_WORKER(now, id, queue, name, host, process, concurrency, running, number)
INSERT INTO "quaystore".workers AS w ( id, queue, name, host, process, concurrency, running, started_at, seen_at, report) VALUES ($2, $3, $4, $5, $6, $7, $8, coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint), coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint), $9) ON CONFLICT (id) DO UPDATE SET running = $8, seen_at = coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint), report = $9 WHERE w.report < $9;

-- check_in::TRY_LOCK_TOTALS(now, queue)
SELECT pg_try_advisory_xact_lock(hashtextextended('quaystore' || ' totals ' || $2, 0));

-- children::ENDINGS(now, queue, ids)
SELECT state, coalesce(result, substr(error, 1, 1000)) FROM unnest($3) WITH ORDINALITY list(child, n) LEFT JOIN LATERAL (SELECT * FROM "quaystore".runs WHERE queue = $2 AND id = child LIMIT 1) run ON true ORDER BY n;

-- claim_guard::LOCK_VALID(now, id, token, no_ms, no_text)
SELECT job_id, job_token FROM unnest($2, $3) AS c(job_id, job_token), LATERAL (SELECT FROM "quaystore".jobs WHERE id = job_id AND token = job_token AND state = 'running' AND coalesce(due_at, 0) > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FOR UPDATE ) locked;

-- claim_guard::LOCK_VALID(now, id, token, no_ms, no_text)
SELECT job_id, job_token FROM unnest($2, $3) AS c(job_id, job_token), LATERAL (SELECT FROM "quaystore".jobs WHERE id = job_id AND token = job_token AND state = 'running' AND coalesce(due_at, 0) > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FOR UPDATE SKIP LOCKED) locked;

-- claim_guard::STILL_VALID(now, id, token)
SELECT job_id, job_token FROM unnest($2, $3) AS c(job_id, job_token), LATERAL (SELECT FROM "quaystore".jobs WHERE id = job_id AND token = job_token AND state = 'running' AND coalesce(due_at, 0) > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) LIMIT 1) valid;

-- context::NOW(now)
SELECT coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint);

-- controls::COUNT_RUNNING(now, queue, limit)
SELECT count(*) FROM ( SELECT 1 FROM "quaystore".jobs WHERE queue = $2 AND state = 'running' AND due_at IS NOT NULL LIMIT $3) running;

-- controls::LOCK_QUEUE_ROW(now, queue)
SELECT 1 FROM "quaystore".queues WHERE name = $2 FOR UPDATE ;

-- controls::LOCK_QUEUE_ROW(now, queue)
SELECT 1 FROM "quaystore".queues WHERE name = $2 FOR UPDATE SKIP LOCKED;

-- counts::QUEUE(now, queue, most)
SELECT ready.count, ready.oldest, ended.count, ended.oldest, held.count, held.oldest, waiting.count, waiting.retrying, waiting.behind, (SELECT count(*) FROM ( SELECT 1 FROM "quaystore".jobs WHERE queue = $2 AND state = 'running' AND due_at > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) LIMIT $3) running), (SELECT count(*) FROM ( SELECT 1 FROM "quaystore".jobs WHERE queue = $2 AND died_at IS NOT NULL LIMIT $3) dead) FROM (SELECT count(*) AS count, min(run_at) AS oldest FROM ( SELECT run_at FROM "quaystore".jobs WHERE queue = $2 AND state = 'ready' LIMIT $3) jobs) ready, (SELECT count(*) AS count, min(due_at) AS oldest FROM ( SELECT due_at FROM "quaystore".jobs WHERE queue = $2 AND state IN ('waiting', 'running') AND due_at <= coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) LIMIT $3) jobs) ended, (SELECT count(*) AS count, min(run_at) AS oldest FROM ( SELECT run_at FROM "quaystore".jobs WHERE queue = $2 AND state = 'held' AND key IS NOT NULL LIMIT $3) jobs) held, (SELECT count(*) AS count, count(CASE WHEN attempts > 0 AND due_at < 9007199254740991 THEN 1 END) AS retrying, count(CASE follow_up WHEN 1 THEN 1 END) AS behind FROM ( SELECT attempts, due_at, follow_up FROM "quaystore".jobs WHERE queue = $2 AND state = 'waiting' AND due_at > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) LIMIT $3) jobs) waiting;

-- cursor::NEWEST_ID(now)
SELECT max(id) FROM ( SELECT max(id) AS id FROM "quaystore".jobs ) newest;

-- cursor::NEWEST_ID(now)
SELECT max(id) FROM ( SELECT max(id) AS id FROM "quaystore".jobs UNION ALL SELECT max(id) FROM "quaystore".history) newest;

-- dead::NEWEST_ERRORS(now, queue)
SELECT id, substr(last_error, 1, 200) FROM "quaystore".jobs WHERE queue = $2 AND died_at IS NOT NULL ORDER BY id DESC LIMIT 1000;

-- dead::WHOLE_ERROR(now, id)
SELECT last_error FROM "quaystore".jobs WHERE id = $2;

-- dedupe::ENQUEUE_EACH(now, queue, payload, delay_ms, run_at, priority, expires_in_ms, key, dedupe_key, replace, job_attempts, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms)
SELECT "quaystore".enqueue_one( coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint), $2, payload, delay_ms, run_at, priority, expires_in_ms, key, dedupe_key, replace = 1, coalesce(job_attempts, $12), $13, $14, $15, $16, $17) FROM unnest( $3, $4, $5, $6, $7, $8, $9, $10, $11) AS list(payload, delay_ms, run_at, priority, expires_in_ms, key, dedupe_key, replace, job_attempts);

-- end::COUNT_ENDED(now, parent, call, count, bytes)
UPDATE "quaystore".journal SET live_children = live_children - $4, child_bytes = child_bytes + $5 WHERE run = $2 AND name = $3 AND part = 0 AND state = 'waiting' RETURNING live_children;

-- end::END_RUNS(now, runs, results, state)
UPDATE "quaystore".runs AS r SET state = $4, finished_at = coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint), due_at = CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + retention_ms > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + retention_ms END, result = ($3)[array_position($2, job_id)], error = ( SELECT CASE j.last_error WHEN 'max attempts exceeded' THEN 'its worker vanished 5 times while the run made no progress; it may be what kills its process' ELSE j.last_error END FROM "quaystore".jobs j WHERE j.id = job_id), is_cancelling = CASE WHEN $4 = 'cancelled' THEN ( SELECT 1 FROM "quaystore".runs c WHERE c.parent = r.job_id AND c.state = 'live' LIMIT 1) END WHERE job_id = ANY($2) AND state || '' = 'live' RETURNING job_id, queue, id, parent, parent_call, coalesce(octet_length(result), 0);

-- end::LOCK_RUNS(now, runs)
SELECT job_id FROM "quaystore".runs WHERE job_id = ANY($2) ORDER BY job_id FOR NO KEY UPDATE ;

-- end::LOCK_RUNS(now, runs)
SELECT job_id FROM "quaystore".runs WHERE job_id = ANY($2) ORDER BY job_id FOR NO KEY UPDATE SKIP LOCKED;

-- end::PARENTS(now, runs)
SELECT job_id, parent FROM "quaystore".runs WHERE job_id = ANY($2) AND parent + 0 IS NOT NULL;

-- end::WAKE_PARENT(now, parent)
UPDATE "quaystore".jobs SET state = CASE WHEN 0 > 0 THEN 'waiting' ELSE 'ready' END, due_at = CASE WHEN 0 > 0 THEN CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + 0 > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + 0 END END, run_at = coalesce(CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + 0 > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + 0 END, run_at) WHERE id = $2 AND state = 'waiting' RETURNING queue;

-- enqueue::INSERT_ALIKE(now, queue, payload, delay_ms, run_at, priority, expires_in_ms, key, dedupe_key, replace, job_attempts, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms)
INSERT INTO "quaystore".jobs (queue, payload, priority, key, dedupe_key, follow_up, scheduled_for, enqueued_at, run_at, expires_at, state, due_at, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms) WITH job (queue, payload, priority, key, dedupe_key, follow_up, scheduled_for, enqueued_at, run_at, expires_at, state, due_at, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms) AS MATERIALIZED (SELECT n.queue, n.payload, n.priority, n.key, n.dedupe_key, n.follow_up, n.scheduled_for, n.now, n.ready_at, CASE WHEN n.now + n.expires_in_ms > 9007199254740991 THEN 9007199254740991 ELSE n.now + n.expires_in_ms END, CASE WHEN n.follow_up = 1 OR n.ready_at > n.now THEN 'waiting' ELSE 'ready' END, CASE WHEN n.follow_up = 1 THEN 9007199254740991 WHEN n.ready_at > n.now THEN n.ready_at END, coalesce(n.max_attempts, q.max_attempts, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 5 ELSE 3 END), coalesce(n.visibility_ms, q.visibility_ms, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 60000 ELSE 300000 END), coalesce(n.backoff_base_ms, q.backoff_base_ms, 5000), coalesce(n.backoff_max_ms, q.backoff_max_ms, 3600000), coalesce(n.result_ttl_ms, q.result_ttl_ms), coalesce(n.dead_retention_ms, q.dead_retention_ms) FROM ( SELECT r.*, coalesce(CASE WHEN r.now + r.delay_ms > 9007199254740991 THEN 9007199254740991 ELSE r.now + r.delay_ms END, r.run_at, r.now) AS ready_at FROM (SELECT NULL AS payload, 0 AS follow_up, $4 AS delay_ms, $5 AS run_at, $6 AS priority, $7 AS expires_in_ms, $8 AS key, $9 AS dedupe_key, coalesce($11, $12) AS max_attempts, (SELECT coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)) AS now, $2 AS queue, CAST(NULL AS bigint) AS scheduled_for, $13 AS visibility_ms, $14 AS backoff_base_ms, $15 AS backoff_max_ms, $16 AS result_ttl_ms, $17 AS dead_retention_ms) r) n LEFT JOIN "quaystore".queues q ON q.name = n.queue) SELECT queue, list.value, priority, job.key, dedupe_key, follow_up, scheduled_for, enqueued_at, run_at, expires_at, state, due_at, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms FROM job CROSS JOIN unnest($3) list(value) RETURNING id;

-- enqueue::INSERT_ONE(now, queue, payload, delay_ms, run_at, priority, expires_in_ms, key, dedupe_key, replace, job_attempts, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms)
INSERT INTO "quaystore".jobs (queue, payload, priority, key, dedupe_key, follow_up, scheduled_for, enqueued_at, run_at, expires_at, state, due_at, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms) SELECT n.queue, n.payload, n.priority, n.key, n.dedupe_key, n.follow_up, n.scheduled_for, n.now, n.ready_at, CASE WHEN n.now + n.expires_in_ms > 9007199254740991 THEN 9007199254740991 ELSE n.now + n.expires_in_ms END, CASE WHEN n.follow_up = 1 OR n.ready_at > n.now THEN 'waiting' ELSE 'ready' END, CASE WHEN n.follow_up = 1 THEN 9007199254740991 WHEN n.ready_at > n.now THEN n.ready_at END, coalesce(n.max_attempts, q.max_attempts, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 5 ELSE 3 END), coalesce(n.visibility_ms, q.visibility_ms, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 60000 ELSE 300000 END), coalesce(n.backoff_base_ms, q.backoff_base_ms, 5000), coalesce(n.backoff_max_ms, q.backoff_max_ms, 3600000), coalesce(n.result_ttl_ms, q.result_ttl_ms), coalesce(n.dead_retention_ms, q.dead_retention_ms) FROM ( SELECT r.*, coalesce(CASE WHEN r.now + r.delay_ms > 9007199254740991 THEN 9007199254740991 ELSE r.now + r.delay_ms END, r.run_at, r.now) AS ready_at FROM (SELECT $3 AS payload, 0 AS follow_up, $4 AS delay_ms, $5 AS run_at, $6 AS priority, $7 AS expires_in_ms, $8 AS key, $9 AS dedupe_key, coalesce($11, $12) AS max_attempts, (SELECT coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)) AS now, $2 AS queue, CAST(NULL AS bigint) AS scheduled_for, $13 AS visibility_ms, $14 AS backoff_base_ms, $15 AS backoff_max_ms, $16 AS result_ttl_ms, $17 AS dead_retention_ms) r) n LEFT JOIN "quaystore".queues q ON q.name = n.queue RETURNING id;

-- enqueue::INSERT_UNALIKE(now, queue, payload, delay_ms, run_at, priority, expires_in_ms, key, dedupe_key, replace, job_attempts, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms)
INSERT INTO "quaystore".jobs (queue, payload, priority, key, dedupe_key, follow_up, scheduled_for, enqueued_at, run_at, expires_at, state, due_at, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms) SELECT n.queue, n.payload, n.priority, n.key, n.dedupe_key, n.follow_up, n.scheduled_for, n.now, n.ready_at, CASE WHEN n.now + n.expires_in_ms > 9007199254740991 THEN 9007199254740991 ELSE n.now + n.expires_in_ms END, CASE WHEN n.follow_up = 1 OR n.ready_at > n.now THEN 'waiting' ELSE 'ready' END, CASE WHEN n.follow_up = 1 THEN 9007199254740991 WHEN n.ready_at > n.now THEN n.ready_at END, coalesce(n.max_attempts, q.max_attempts, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 5 ELSE 3 END), coalesce(n.visibility_ms, q.visibility_ms, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 60000 ELSE 300000 END), coalesce(n.backoff_base_ms, q.backoff_base_ms, 5000), coalesce(n.backoff_max_ms, q.backoff_max_ms, 3600000), coalesce(n.result_ttl_ms, q.result_ttl_ms), coalesce(n.dead_retention_ms, q.dead_retention_ms) FROM ( SELECT r.*, coalesce(CASE WHEN r.now + r.delay_ms > 9007199254740991 THEN 9007199254740991 ELSE r.now + r.delay_ms END, r.run_at, r.now) AS ready_at FROM ( SELECT payload, delay_ms, run_at, priority, expires_in_ms, key, NULL AS dedupe_key, 0 AS follow_up, coalesce(job_attempts, $12) AS max_attempts, (SELECT coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)) AS now, $2 AS queue, CAST(NULL AS bigint) AS scheduled_for, $13 AS visibility_ms, $14 AS backoff_base_ms, $15 AS backoff_max_ms, $16 AS result_ttl_ms, $17 AS dead_retention_ms FROM unnest($3, $4, $5, $6, $7, $8, $11) AS list(payload, delay_ms, run_at, priority, expires_in_ms, key, job_attempts)) r) n LEFT JOIN "quaystore".queues q ON q.name = n.queue RETURNING id;

-- enqueue::INSERT_WITH_META(now, queue, payload, delay_ms, run_at, priority, expires_in_ms, key, dedupe_key, replace, job_attempts, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, meta)
WITH inserted AS ( INSERT INTO "quaystore".jobs (queue, payload, priority, key, dedupe_key, follow_up, scheduled_for, enqueued_at, run_at, expires_at, state, due_at, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms) SELECT n.queue, n.payload, n.priority, n.key, n.dedupe_key, n.follow_up, n.scheduled_for, n.now, n.ready_at, CASE WHEN n.now + n.expires_in_ms > 9007199254740991 THEN 9007199254740991 ELSE n.now + n.expires_in_ms END, CASE WHEN n.follow_up = 1 OR n.ready_at > n.now THEN 'waiting' ELSE 'ready' END, CASE WHEN n.follow_up = 1 THEN 9007199254740991 WHEN n.ready_at > n.now THEN n.ready_at END, coalesce(n.max_attempts, q.max_attempts, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 5 ELSE 3 END), coalesce(n.visibility_ms, q.visibility_ms, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 60000 ELSE 300000 END), coalesce(n.backoff_base_ms, q.backoff_base_ms, 5000), coalesce(n.backoff_max_ms, q.backoff_max_ms, 3600000), coalesce(n.result_ttl_ms, q.result_ttl_ms), coalesce(n.dead_retention_ms, q.dead_retention_ms) FROM ( SELECT r.*, coalesce(CASE WHEN r.now + r.delay_ms > 9007199254740991 THEN 9007199254740991 ELSE r.now + r.delay_ms END, r.run_at, r.now) AS ready_at FROM ( SELECT payload, delay_ms, run_at, priority, expires_in_ms, key, NULL AS dedupe_key, 0 AS follow_up, coalesce(job_attempts, $12) AS max_attempts, (SELECT coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)) AS now, $2 AS queue, CAST(NULL AS bigint) AS scheduled_for, $13 AS visibility_ms, $14 AS backoff_base_ms, $15 AS backoff_max_ms, $16 AS result_ttl_ms, $17 AS dead_retention_ms FROM unnest($3, $4, $5, $6, $7, $8, $11) AS list(payload, delay_ms, run_at, priority, expires_in_ms, key, job_attempts)) r) n LEFT JOIN "quaystore".queues q ON q.name = n.queue RETURNING id), noted AS ( INSERT INTO "quaystore".job_notes (job_id, number, text) SELECT id, -1, meta FROM unnest(ARRAY(SELECT id FROM inserted), $18) AS list(id, meta) WHERE id IS NOT NULL AND meta IS NOT NULL) SELECT id FROM inserted;

-- expire::DELETE_DEAD_JOBS(now, runs)
DELETE FROM "quaystore".jobs WHERE id = ANY($2);

-- expire::DELETE_INBOXES(now, runs)
DELETE FROM "quaystore".inbox WHERE run = ANY($2);

-- expire::DELETE_JOURNALS(now, runs)
DELETE FROM "quaystore".journal WHERE run = ANY($2);

-- expire::DELETE_RUNS(now, runs)
DELETE FROM "quaystore".runs WHERE job_id = ANY($2);

-- expire::EXPIRED(now, queue, limit)
SELECT job_id, EXISTS ( SELECT 1 FROM "quaystore".runs p WHERE p.job_id = r.parent AND p.state || '' IN ('live', 'failed') AND (SELECT state FROM "quaystore".journal WHERE run = r.parent AND name = r.parent_call AND part = 0) IN ('waiting', CASE p.state WHEN 'failed' THEN 'failed' ELSE 'waiting' END)) OR is_cancelling IS NOT NULL, (SELECT count(*) FROM "quaystore".journal WHERE run = job_id) + (SELECT count(*) FROM "quaystore".inbox WHERE run = job_id), (SELECT CAST(coalesce(sum(octet_length(text)), 0) AS bigint) FROM "quaystore".journal WHERE run = job_id) + inbox_bytes + octet_length(input) + coalesce(octet_length(result), 0) FROM "quaystore".runs r WHERE queue = $2 AND due_at <= coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) ORDER BY due_at LIMIT $3 FOR UPDATE SKIP LOCKED;

-- expire::KEEP(now, runs)
UPDATE "quaystore".runs SET due_at = CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + 3600000 > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + 3600000 END WHERE job_id = ANY($2);

-- extras::WRITE_EXTRAS(now, queue, sets_history, history_ms, fair)
INSERT INTO "quaystore".queue_extras AS e (queue, history_ms, fair) VALUES ($2, $4, coalesce($5, 0)) ON CONFLICT (queue) DO UPDATE SET history_ms = CASE $3 WHEN 1 THEN $4 ELSE e.history_ms END, fair = coalesce($5, e.fair);

-- failures::RECORD(now, ids, errors, stacks, process)
INSERT INTO "quaystore".job_notes (job_id, number, at, attempt, worker, text, stack) SELECT job_id, token, least(due_at, coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)), attempts, coalesce(worker, $5), error, stack FROM unnest($2, $3, $4) AS list(job_id, error, stack), LATERAL (SELECT token, due_at, attempts, worker FROM "quaystore".jobs WHERE id = job_id LIMIT 1) job ON CONFLICT DO NOTHING;

-- failures::TRIM(now, ids, latest_kept)
DELETE FROM "quaystore".job_notes AS n WHERE n.job_id = ANY($2) AND n.number > ( SELECT min(f.number) FROM "quaystore".job_notes f WHERE f.job_id = n.job_id AND f.number > 0) AND n.number <= ( SELECT f.number FROM "quaystore".job_notes f WHERE f.job_id = n.job_id ORDER BY f.number DESC LIMIT 1 OFFSET $3);

-- fair::BEST_OF_KEYS(now, queue, keys, places, depth)
SELECT list.place, best.id FROM unnest($3, $4) AS list(key, place), LATERAL ( SELECT k.id, k.priority, k.run_at FROM "quaystore".jobs k WHERE k.queue = $2 AND k.state = (SELECT 'ready') AND k.key = list.key ORDER BY k.priority DESC, k.run_at, k.id LIMIT $5 FOR UPDATE SKIP LOCKED) best;

-- fair::NEXT_KEYS(now, queue, after, limit)
WITH RECURSIVE turns(key, id, run_at, n) AS ( SELECT $3 COLLATE "C", CAST(NULL AS bigint), CAST(NULL AS bigint), 0 UNION ALL SELECT next.key, next.id, next.run_at, n + 1 FROM turns, LATERAL ( SELECT k.key, k.id, k.run_at FROM "quaystore".jobs k WHERE k.queue = $2 AND k.state = (SELECT 'ready') AND k.key > turns.key ORDER BY k.key, k.priority DESC, k.run_at, k.id LIMIT 1 FOR UPDATE SKIP LOCKED) next WHERE n < $4) SELECT key, id, run_at FROM turns WHERE n > 0 ORDER BY n;

-- fair::NOTE_TURNS(now, queue, first_key, last_key, went_round)
UPDATE "quaystore".queue_extras SET last_key = $4, round_began_at = CASE WHEN $5 = 0 AND last_key < $3 THEN round_began_at ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) END, round_newest_id = CASE WHEN $5 = 0 AND last_key < $3 THEN round_newest_id ELSE (SELECT max(id) FROM "quaystore".jobs) END WHERE queue = $2;

-- fair::READY_HEADS(now, queue, keys, places)
SELECT list.place, head.id, head.run_at FROM unnest($3, $4) AS list(key, place), LATERAL ( SELECT k.id, k.run_at, k.state FROM "quaystore".jobs k WHERE k.queue = $2 AND k.key = list.key AND k.died_at IS NULL ORDER BY coalesce(k.place, k.id), k.id LIMIT 1) head WHERE head.state = 'ready';

-- fair::ROUND(now, queue)
SELECT last_key, round_began_at, round_newest_id FROM "quaystore".queue_extras WHERE queue = $2;

-- finish::FINISH_RUNS(now, runs, tokens, results)
SELECT * FROM "quaystore".finish_runs(coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint), $2, $3, $4);

-- fire::BURY_EXPIRED(now, queue, dedupe_key)
UPDATE "quaystore".jobs SET state = 'dead', follow_up = 0, died_at = coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint), last_error = 'expired', due_at = coalesce(CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + dead_retention_ms > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + dead_retention_ms END, 9007199254740991) WHERE id = ANY(ARRAY( SELECT d.id FROM "quaystore".jobs d WHERE d.queue = $2 AND d.dedupe_key = $3 AND d.died_at IS NULL AND (d.state <> 'running' OR coalesce(d.due_at, 0) <= coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)) AND coalesce(d.expires_at, 9007199254740991) <= coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FOR UPDATE SKIP LOCKED));

-- fire::DUPLICATE(now, queue, dedupe_key)
SELECT d.id FROM "quaystore".jobs d WHERE d.queue = $2 AND d.dedupe_key = $3 AND d.died_at IS NULL ORDER BY d.follow_up DESC LIMIT 1;

-- fire::ENQUEUE(now, name, boundaries, key, dedupe_key)
INSERT INTO "quaystore".jobs (queue, payload, priority, key, dedupe_key, follow_up, scheduled_for, enqueued_at, run_at, expires_at, state, due_at, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms) SELECT n.queue, n.payload, n.priority, n.key, n.dedupe_key, n.follow_up, n.scheduled_for, n.now, n.ready_at, CASE WHEN n.now + n.expires_in_ms > 9007199254740991 THEN 9007199254740991 ELSE n.now + n.expires_in_ms END, CASE WHEN n.follow_up = 1 OR n.ready_at > n.now THEN 'waiting' ELSE 'ready' END, CASE WHEN n.follow_up = 1 THEN 9007199254740991 WHEN n.ready_at > n.now THEN n.ready_at END, coalesce(n.max_attempts, q.max_attempts, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 5 ELSE 3 END), coalesce(n.visibility_ms, q.visibility_ms, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 60000 ELSE 300000 END), coalesce(n.backoff_base_ms, q.backoff_base_ms, 5000), coalesce(n.backoff_max_ms, q.backoff_max_ms, 3600000), coalesce(n.result_ttl_ms, q.result_ttl_ms), coalesce(n.dead_retention_ms, q.dead_retention_ms) FROM ( SELECT r.*, coalesce(CASE WHEN r.now + r.delay_ms > 9007199254740991 THEN 9007199254740991 ELSE r.now + r.delay_ms END, r.run_at, r.now) AS ready_at FROM ( SELECT coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) AS now, s.queue, s.payload, CAST(NULL AS bigint) AS delay_ms, coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) AS run_at, s.priority, s.expires_in_ms, $4 AS key, $5 AS dedupe_key, 0 AS follow_up, list.value AS scheduled_for, s.max_attempts, s.visibility_ms, s.backoff_base_ms, s.backoff_max_ms, s.result_ttl_ms, s.dead_retention_ms FROM "quaystore".schedules s, unnest($3) list(value) WHERE s.name = $2) r) n LEFT JOIN "quaystore".queues q ON q.name = n.queue WHERE true ON CONFLICT DO NOTHING RETURNING id;

-- fire::NOTE_FIRED(now, name)
UPDATE "quaystore".schedules SET last_fired_at = coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) WHERE name = $2;

-- fire::RUN_STAMPS(now, name)
SELECT payload, priority, version, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms FROM "quaystore".schedules WHERE name = $2;

-- follow_ups::BURY_EXPIRED(now, ids)
UPDATE "quaystore".jobs SET state = 'dead', follow_up = 0, died_at = coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint), last_error = 'expired', due_at = coalesce(CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + dead_retention_ms > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + dead_retention_ms END, 9007199254740991) WHERE id = ANY(ARRAY( SELECT expired.id FROM "quaystore".jobs j, LATERAL ( SELECT d.id FROM "quaystore".jobs d WHERE d.queue = j.queue AND d.dedupe_key = j.dedupe_key AND d.died_at IS NULL AND d.follow_up = 1 AND coalesce(d.expires_at, 9007199254740991) <= coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FOR UPDATE SKIP LOCKED) expired WHERE j.id = ANY($2)));

-- follow_ups::WITH_DEDUPE_KEY(now, ids)
SELECT id FROM "quaystore".jobs WHERE id = ANY($2) AND dedupe_key || '' IS NOT NULL;

-- format::STORED_ADDITIONS(now)
SELECT coalesce(max(number), 0) FROM "quaystore".additions;

-- format::STORED_VERSION(now)
SELECT version FROM "quaystore".format;

-- format::TABLES(now)
SELECT EXISTS (SELECT FROM pg_catalog.pg_tables WHERE schemaname = 'quaystore' AND tablename = 'format'), EXISTS (SELECT FROM pg_catalog.pg_tables WHERE schemaname = 'quaystore' AND tablename = 'additions'), NOT EXISTS ( SELECT FROM pg_catalog.pg_class c, unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) privilege WHERE c.relnamespace = (SELECT oid FROM pg_catalog.pg_namespace WHERE nspname = 'quaystore') AND c.relname = ANY(ARRAY['additions', 'pauses', 'queue_extras', 'job_notes', 'history', 'workers', 'totals', 'upkeep', 'runs', 'journal', 'inbox']) AND NOT has_table_privilege(c.oid, privilege));

-- future::DUE_LAST(now, queue, state)
SELECT id, coalesce(claimed_at, enqueued_at), coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FROM "quaystore".jobs WHERE queue = $2 AND state = $3 AND due_at < 9007199254740991 ORDER BY due_at DESC LIMIT 1;

-- future::PAUSE_BEGAN(now, queue)
SELECT began_at, coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FROM "quaystore".pauses WHERE queue = $2 AND paused_until < 9007199254740991 AND paused_until = (SELECT q.paused_until FROM "quaystore".queues q WHERE q.name = $2);

-- heartbeat::HEARTBEAT(now, id, token, lease_ms, no_text)
WITH valid AS MATERIALIZED (SELECT job_id, lease_ms, no_text FROM unnest($2, $3, $4, $5) AS c(job_id, job_token, lease_ms, no_text), LATERAL (SELECT FROM "quaystore".jobs WHERE id = job_id AND token = job_token AND state = 'running' AND coalesce(due_at, 0) > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FOR NO KEY UPDATE ) locked) UPDATE "quaystore".jobs SET due_at = CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + valid.lease_ms > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + valid.lease_ms END FROM valid WHERE id = valid.job_id RETURNING id, token;

-- heartbeat::HEARTBEAT(now, id, token, lease_ms, no_text)
WITH valid AS MATERIALIZED (SELECT job_id, lease_ms, no_text FROM unnest($2, $3, $4, $5) AS c(job_id, job_token, lease_ms, no_text), LATERAL (SELECT FROM "quaystore".jobs WHERE id = job_id AND token = job_token AND state = 'running' AND coalesce(due_at, 0) > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FOR NO KEY UPDATE SKIP LOCKED) locked) UPDATE "quaystore".jobs SET due_at = CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + valid.lease_ms > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + valid.lease_ms END FROM valid WHERE id = valid.job_id RETURNING id, token;

-- heartbeat::RENEW(now, id, token, lease_ms, no_text)
WITH valid AS MATERIALIZED (SELECT job_id, lease_ms, no_text FROM unnest($2, $3, $4, $5) AS c(job_id, job_token, lease_ms, no_text), LATERAL (SELECT FROM "quaystore".jobs WHERE id = job_id AND token = job_token AND state = 'running' AND coalesce(due_at, 0) > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FOR NO KEY UPDATE ) locked) UPDATE "quaystore".jobs SET due_at = greatest(due_at, CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + valid.lease_ms > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + valid.lease_ms END) FROM valid WHERE id = valid.job_id RETURNING id, token;

-- heartbeat::RENEW(now, id, token, lease_ms, no_text)
WITH valid AS MATERIALIZED (SELECT job_id, lease_ms, no_text FROM unnest($2, $3, $4, $5) AS c(job_id, job_token, lease_ms, no_text), LATERAL (SELECT FROM "quaystore".jobs WHERE id = job_id AND token = job_token AND state = 'running' AND coalesce(due_at, 0) > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FOR NO KEY UPDATE SKIP LOCKED) locked) UPDATE "quaystore".jobs SET due_at = greatest(due_at, CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + valid.lease_ms > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + valid.lease_ms END) FROM valid WHERE id = valid.job_id RETURNING id, token;

-- held::ADD_CHECKS(now, queue, keys)
INSERT INTO "quaystore".key_checks (queue, key, due_at) SELECT $2, unnest($3), 0;

-- held::BEST_HELD(now, queue, key, free, limit)
SELECT id FROM ( SELECT * FROM ( SELECT k.id, k.state, k.priority, k.run_at FROM "quaystore".jobs k WHERE k.queue = $2 AND k.state = 'held' AND k.key = $3 ORDER BY k.priority DESC, k.run_at, k.id LIMIT $5) one_state UNION ALL SELECT * FROM ( SELECT k.id, k.state, k.priority, k.run_at FROM "quaystore".jobs k WHERE k.queue = $2 AND k.state = (SELECT 'ready') AND k.key = $3 ORDER BY k.priority DESC, k.run_at, k.id LIMIT $4) one_state ORDER BY priority DESC, run_at, id LIMIT $4) best WHERE state = 'held';

-- held::CHECK_SKIPPED_SOON(now, ids)
INSERT INTO "quaystore".key_checks (queue, key, due_at) SELECT queue, key, coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + 250 FROM "quaystore".jobs WHERE state = 'held' AND id = ANY($2);

-- held::DROP_ALL_CHECKS(now, queue)
DELETE FROM "quaystore".key_checks WHERE id = ANY(ARRAY( SELECT id FROM "quaystore".key_checks WHERE queue = $2 FOR UPDATE SKIP LOCKED));

-- held::FREE(now, ids)
UPDATE "quaystore".jobs SET state = 'ready' WHERE id = ANY(ARRAY( SELECT id FROM "quaystore".jobs WHERE state = 'held' AND id = ANY($2) FOR NO KEY UPDATE SKIP LOCKED));

-- held::FREE_ALL(now, queue)
UPDATE "quaystore".jobs SET state = 'ready' WHERE queue = $2 AND state = 'held' AND key IS NOT NULL;

-- held::HOLD(now, ids)
UPDATE "quaystore".jobs SET state = 'held' WHERE id = ANY($2);

-- held::TAKE_CHECKS(now, queue, until, limit)
DELETE FROM "quaystore".key_checks WHERE id = ANY(ARRAY( SELECT id FROM "quaystore".key_checks WHERE queue = $2 AND due_at <= $3 LIMIT $4 FOR UPDATE SKIP LOCKED)) RETURNING id, key;

-- history::COPY(now, ids, state, history_ms)
INSERT INTO "quaystore".history ( state, finished_at, due_at, last_error, id, queue, token, key, dedupe_key, expires_at, priority, run_at, attempts, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, enqueued_at, scheduled_for, claimed_at, died_at, worker, payload) SELECT $3, coalesce(died_at, coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)), CASE WHEN coalesce(died_at, coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)) + $4 > 9007199254740991 THEN 9007199254740991 ELSE coalesce(died_at, coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)) + $4 END, coalesce( CASE $3 WHEN 'superseded' THEN ( SELECT text FROM "quaystore".job_notes WHERE job_id = id AND number = token) END, last_error), id, queue, token, key, dedupe_key, expires_at, priority, run_at, attempts, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, enqueued_at, scheduled_for, claimed_at, died_at, worker, payload FROM "quaystore".jobs WHERE id = ANY($2) AND coalesce(died_at, coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)) + $4 > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) ON CONFLICT DO NOTHING;

-- history::DELETE(now, ids)
DELETE FROM "quaystore".history WHERE id = ANY($2);

-- history::EXPIRED(now, queue, limit)
SELECT id, octet_length(payload) FROM "quaystore".history WHERE queue = $2 AND due_at <= coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) AND current_setting('transaction_isolation') = 'read committed' ORDER BY due_at LIMIT $3 FOR UPDATE SKIP LOCKED;

-- history::KEEPING(now, queue, lowest_id, highest_id)
SELECT (SELECT history_ms FROM "quaystore".queue_extras WHERE queue = $2), EXISTS (SELECT 1 FROM "quaystore".job_notes WHERE job_id BETWEEN $3 AND $4);

-- history::TAKE_BACK(now, ids)
DELETE FROM "quaystore".history AS h WHERE h.id = ANY($2) AND (SELECT j.id FROM "quaystore".jobs j WHERE j.id = h.id) IS NOT NULL;

-- inbox::COUNT_SIGNAL(now, queue, id, payload)
UPDATE "quaystore".runs SET signals = signals + 1, inbox_count = inbox_count + 1, inbox_bytes = inbox_bytes + octet_length($4) WHERE job_id = ( SELECT r.job_id FROM "quaystore".runs r WHERE r.queue = $2 AND r.id = $3 AND r.state || '' = 'live' AND EXISTS (SELECT 1 FROM "quaystore".inbox i WHERE i.run = r.job_id AND i.number = r.signals + 1));

-- inbox::COUNT_TAKEN(now, run, bytes)
UPDATE "quaystore".runs SET inbox_count = inbox_count - 1, inbox_bytes = inbox_bytes - $3 WHERE job_id = $2;

-- inbox::DELETE_SIGNAL(now, run, number)
DELETE FROM "quaystore".inbox WHERE run = $2 AND number = $3 AND dedupe_key IS NULL;

-- inbox::EMPTY_SIGNAL(now, run, number)
UPDATE "quaystore".inbox SET payload = NULL WHERE run = $2 AND number = $3;

-- inbox::FIRST(now, run, names)
SELECT number, name, sent_at, payload FROM "quaystore".inbox WHERE run = $2 AND number = ( SELECT min(( SELECT min(i.number) FROM "quaystore".inbox i WHERE i.run = $2 AND i.name = list.value AND i.payload IS NOT NULL)) FROM unnest($3) list(value));

-- inbox::KEEP_SIGNAL(now, queue, id, payload, name, dedupe_key)
INSERT INTO "quaystore".inbox (run, number, name, dedupe_key, sent_at, payload) SELECT r.job_id, r.signals + 1, $5, $6, coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint), $4 FROM "quaystore".runs r WHERE r.queue = $2 AND r.id = $3 AND r.state || '' = 'live' ON CONFLICT DO NOTHING;

-- inbox::LOCK_INBOX(now, queue, id, payload)
SELECT (r.inbox_count >= 10000 OR r.inbox_bytes + octet_length($4) > 33554432) FROM "quaystore".runs r WHERE r.queue = $2 AND r.id = $3 AND r.state || '' = 'live' FOR NO KEY UPDATE;

-- inbox::WAKE_FOR_SIGNAL(now, queue, id, payload, name)
UPDATE "quaystore".jobs SET state = CASE WHEN 0 > 0 THEN 'waiting' ELSE 'ready' END, due_at = CASE WHEN 0 > 0 THEN CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + 0 > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + 0 END END, run_at = coalesce(CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + 0 > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + 0 END, run_at) WHERE state || '' = 'waiting' AND id = (SELECT r.job_id FROM "quaystore".runs r WHERE r.queue = $2 AND r.id = $3 AND r.state || '' = 'live' AND strpos(r.awaits, $5) > 0);

-- inspect::GET(now, queue, id)
SELECT id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, (SELECT text FROM "quaystore".job_notes WHERE job_id = id AND number = -1) , payload FROM "quaystore".jobs WHERE id = $3 AND queue = $2;

-- inspect::GET(now, queue, id)
SELECT id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, CAST(NULL AS text) , payload FROM "quaystore".jobs WHERE id = $3 AND queue = $2;

-- inspect::GET_EACH(now, ids, pending_only)
SELECT id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, (SELECT text FROM "quaystore".job_notes WHERE job_id = id AND number = -1) , payload FROM "quaystore".jobs WHERE id = ANY($2) AND ($3 = 0 OR state IN ('ready', 'waiting', 'held'));

-- inspect::GET_EACH(now, ids, pending_only)
SELECT id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, CAST(NULL AS text) , payload FROM "quaystore".jobs WHERE id = ANY($2) AND ($3 = 0 OR state IN ('ready', 'waiting', 'held'));

-- inspect::LIST_DEAD(now, queue, after, limit)
SELECT id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, (SELECT text FROM "quaystore".job_notes WHERE job_id = id AND number = -1) , payload FROM "quaystore".jobs WHERE queue = $2 AND died_at IS NOT NULL AND id > $3 ORDER BY id LIMIT $4;

-- inspect::LIST_DEAD(now, queue, after, limit)
SELECT id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, CAST(NULL AS text) , payload FROM "quaystore".jobs WHERE queue = $2 AND died_at IS NOT NULL AND id > $3 ORDER BY id LIMIT $4;

-- inspect::LIST_PROCESSING(now, queue, after, limit)
SELECT id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, (SELECT text FROM "quaystore".job_notes WHERE job_id = id AND number = -1) , payload FROM "quaystore".jobs WHERE queue = $2 AND state = 'running' AND due_at IS NOT NULL AND id > $3 ORDER BY id LIMIT $4;

-- inspect::LIST_PROCESSING(now, queue, after, limit)
SELECT id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, CAST(NULL AS text) , payload FROM "quaystore".jobs WHERE queue = $2 AND state = 'running' AND due_at IS NOT NULL AND id > $3 ORDER BY id LIMIT $4;

-- inspect::SOME_IDS(now, queue, rows, ready, held, waiting, running, dead)
SELECT id FROM "quaystore".jobs WHERE queue = $2 AND state = 'ready' AND $4 = 1 UNION ALL SELECT id FROM "quaystore".jobs WHERE queue = $2 AND state = 'held' AND key IS NOT NULL AND $5 = 1 UNION ALL SELECT id FROM "quaystore".jobs WHERE queue = $2 AND state = 'waiting' AND due_at IS NOT NULL AND $6 = 1 UNION ALL SELECT id FROM "quaystore".jobs WHERE queue = $2 AND state = 'running' AND due_at IS NOT NULL AND $7 = 1 UNION ALL SELECT id FROM "quaystore".jobs WHERE queue = $2 AND died_at IS NOT NULL AND $8 = 1 LIMIT $3;

-- inspect::WALK(now, queue, after, until, limit, pending_only)
SELECT id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, (SELECT text FROM "quaystore".job_notes WHERE job_id = id AND number = -1) , payload FROM "quaystore".jobs WHERE id > $3 AND id <= $4 AND queue = $2 AND ($6 = 0 OR state IN ('ready', 'waiting', 'held')) ORDER BY id LIMIT $5;

-- inspect::WALK(now, queue, after, until, limit, pending_only)
SELECT id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, CAST(NULL AS text) , payload FROM "quaystore".jobs WHERE id > $3 AND id <= $4 AND queue = $2 AND ($6 = 0 OR state IN ('ready', 'waiting', 'held')) ORDER BY id LIMIT $5;

-- inspect::WALK_END(now, after, rows)
SELECT id FROM "quaystore".jobs WHERE id > $2 ORDER BY id LIMIT 1 OFFSET $3;

-- install::LOCK_OUT_OTHER_INSTALLERS(now)
SELECT 1 FROM pg_advisory_xact_lock(hashtextextended('quaystore', 0));

-- journal::ADD_PART(now, run, name, part, text)
INSERT INTO "quaystore".journal (run, name, part, text) VALUES ($2, $3, $4, $5);

-- journal::ALL(now, run)
SELECT part, text, name, place, kind, state, attempts, due_at, began_at, ended_at, stack, child_queue, children, live_children, child_bytes FROM "quaystore".journal WHERE run = $2 ORDER BY name, part;

-- journal::BEGIN_WAIT(now, run, name, place, kind, due_at, child_queue, children)
INSERT INTO "quaystore".journal ( run, name, part, place, kind, state, attempts, began_at, due_at, child_queue, children, live_children, child_bytes) VALUES ($2, $3, 0, $4, $5, 'waiting', 0, coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint), $6, $7, $8, $8, 0) ON CONFLICT DO NOTHING;

-- journal::END_WAIT(now, run, name, state, text)
UPDATE "quaystore".journal SET state = $4, text = $5, ended_at = coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) WHERE run = $2 AND name = $3 AND part = 0;

-- journal::NAMED(now, run, names)
SELECT part, text, name, place, kind, state, attempts, due_at, began_at, ended_at, stack, child_queue, children, live_children, child_bytes FROM "quaystore".journal WHERE run = $2 AND name = ANY($3) ORDER BY name, part;

-- journal::RECORD_STEPS(now, runs, tokens, names, places, kinds, states, attempts, took_ms, delays_ms, texts, stacks)
SELECT * FROM "quaystore".record_steps( coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint), $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12);

-- key_room::CHECK_WHEN_RATE_EASES(now, queue, keys)
INSERT INTO "quaystore".key_checks (queue, key, due_at) SELECT $2, eases.key, eases.at FROM ( SELECT list.value AS key, (SELECT min(l.lapses_at) FROM "quaystore".rate_log l WHERE l.scope = $2 AND l.key = list.value AND l.lapses_at > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)) AS at FROM unnest($3) list(value)) eases WHERE eases.at IS NOT NULL AND EXISTS ( SELECT 1 FROM "quaystore".jobs k WHERE k.queue = $2 AND k.state = 'held' AND k.key = eases.key) AND NOT EXISTS ( SELECT 1 FROM "quaystore".key_checks c WHERE c.queue = $2 AND c.due_at = eases.at AND c.key = eases.key);

-- key_room::READ_KEYS(now, queue, keys, most_running, ordered, dead_blocks, rated)
SELECT list.value, EXISTS ( SELECT 1 FROM "quaystore".jobs k WHERE k.queue = $2 AND k.state = 'held' AND k.key = list.value), (SELECT count(*) FROM ( SELECT 1 FROM "quaystore".jobs k WHERE k.queue = $2 AND k.state = 'running' AND k.key = list.value LIMIT $4) running), CASE $7 WHEN 1 THEN coalesce( (SELECT l.total_after FROM "quaystore".rate_log l WHERE l.scope = $2 AND l.key = list.value ORDER BY l.lapses_at DESC LIMIT 1) - (SELECT l.total_before FROM "quaystore".rate_log l WHERE l.scope = $2 AND l.key = list.value AND l.lapses_at > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) ORDER BY l.lapses_at LIMIT 1), 0) ELSE 0 END, CASE $5 WHEN 1 THEN ( SELECT CASE WHEN $6 = 0 OR NOT EXISTS ( SELECT 1 FROM "quaystore".jobs k WHERE k.queue = $2 AND k.state = 'dead' AND k.key = head.key AND coalesce(k.place, k.id) <= coalesce(head.place, head.id)) THEN head.id END FROM "quaystore".jobs head WHERE head.queue = $2 AND head.key = list.value AND head.died_at IS NULL ORDER BY coalesce(head.place, head.id), head.id LIMIT 1) END FROM unnest($3) list(value);

-- keyless::BEGIN_BUILD(now, turn_ms)
UPDATE "quaystore".upkeep SET place = coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + $2 WHERE task = 'keyless index' AND (place <= coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) OR place > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + 2 * $2) AND NOT EXISTS ( SELECT FROM pg_catalog.pg_stat_progress_create_index WHERE datname = current_database() AND coalesce(relid = to_regclass(format('%I.jobs', 'quaystore')), true));

-- keyless::BEST(now, queue, limit)
WITH built AS MATERIALIZED ( SELECT FROM pg_catalog.pg_index WHERE indexrelid = to_regclass(format('%I.jobs_keyless', 'quaystore')) AND indisvalid) SELECT id FROM ( SELECT id FROM "quaystore".jobs WHERE EXISTS (SELECT FROM built) AND queue = $2 AND state = 'ready' AND key IS NULL ORDER BY priority + 0 DESC, run_at, id LIMIT $3 FOR UPDATE SKIP LOCKED) by_the_index UNION ALL SELECT id FROM ( SELECT id FROM "quaystore".jobs WHERE NOT EXISTS (SELECT FROM built) AND state || '' = 'ready' AND key IS NULL AND id = ANY(ARRAY( SELECT id FROM "quaystore".jobs WHERE queue = $2 AND state = 'ready' ORDER BY priority DESC, run_at, id LIMIT 1000 + $3)) ORDER BY priority DESC, run_at, id LIMIT $3 FOR UPDATE SKIP LOCKED) without_it;

-- keyless::CREATE_CONCURRENTLY(now)
CREATE INDEX CONCURRENTLY jobs_keyless ON "quaystore".jobs (queue, (priority + 0) DESC, run_at, id) WHERE state = 'ready' AND key IS NULL;

-- keyless::DROP_CONCURRENTLY(now)
DROP INDEX CONCURRENTLY IF EXISTS "quaystore".jobs_keyless;

-- keyless::END_BUILD(now)
UPDATE "quaystore".upkeep SET place = 0 WHERE task = 'keyless index';

-- keyless::IS_BUILT(now)
SELECT 1 FROM pg_catalog.pg_index WHERE indexrelid = to_regclass(format('%I.jobs_keyless', 'quaystore')) AND indisvalid;

-- lists::SCHEDULES(now, after, limit)
SELECT name, spec, time_zone, paused, next_at, CAST(NULL AS bigint), queue, CASE WHEN octet_length(payload) <= 4096 THEN payload END FROM "quaystore".schedules WHERE name > $2 ORDER BY name LIMIT $3;

-- lists::SCHEDULES(now, after, limit)
SELECT name, spec, time_zone, paused, next_at, last_fired_at, queue, CASE WHEN octet_length(payload) <= 4096 THEN payload END FROM "quaystore".schedules WHERE name > $2 ORDER BY name LIMIT $3;

-- lock::RELEASE(now, name, token)
DELETE FROM "quaystore".locks WHERE name = $2 AND token = $3 AND expires_at + 0 > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint);

-- lock::RENEW(now, name, token, ttl_ms)
UPDATE "quaystore".locks SET expires_at = CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + $4 > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + $4 END , began_at = coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) WHERE name = $2 AND token = $3 AND expires_at + 0 > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint);

-- lock::RENEW(now, name, token, ttl_ms)
UPDATE "quaystore".locks SET expires_at = CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + $4 > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + $4 END WHERE name = $2 AND token = $3 AND expires_at + 0 > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint);

-- lock::TAKE_AT_ONCE(now, name, owner, ttl_ms)
WITH holder AS MATERIALIZED ( SELECT owner, token, expires_at, coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) , began_at FROM "quaystore".locks WHERE name = $2 AND expires_at + 0 > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)), one_at_a_time AS MATERIALIZED ( SELECT pg_advisory_xact_lock(hashtextextended('quaystore' || ' lock ' || $2, 0)) WHERE NOT EXISTS (SELECT FROM holder)), taken AS ( INSERT INTO "quaystore".locks AS l (name, owner, expires_at , began_at) SELECT $2, $3, CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + $4 > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + $4 END , coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FROM one_at_a_time ON CONFLICT (name) DO UPDATE SET owner = CASE WHEN l.expires_at > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) THEN l.owner ELSE excluded.owner END, token = CASE WHEN l.expires_at > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) THEN l.token ELSE excluded.token END, expires_at = CASE WHEN l.expires_at > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) THEN l.expires_at ELSE excluded.expires_at END , began_at = CASE WHEN l.expires_at > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) THEN l.began_at ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) END RETURNING owner, token, expires_at, coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) , began_at), lapsed AS ( DELETE FROM "quaystore".locks WHERE name = ANY(ARRAY( SELECT name FROM "quaystore".locks WHERE expires_at <= coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) AND name <> $2 AND EXISTS (SELECT FROM taken) LIMIT 1000 FOR UPDATE SKIP LOCKED))) SELECT * FROM holder UNION ALL SELECT * FROM taken;

-- lock::TAKE_AT_ONCE(now, name, owner, ttl_ms)
WITH holder AS MATERIALIZED ( SELECT owner, token, expires_at, coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FROM "quaystore".locks WHERE name = $2 AND expires_at + 0 > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)), one_at_a_time AS MATERIALIZED ( SELECT pg_advisory_xact_lock(hashtextextended('quaystore' || ' lock ' || $2, 0)) WHERE NOT EXISTS (SELECT FROM holder)), taken AS ( INSERT INTO "quaystore".locks AS l (name, owner, expires_at ) SELECT $2, $3, CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + $4 > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + $4 END FROM one_at_a_time ON CONFLICT (name) DO UPDATE SET owner = CASE WHEN l.expires_at > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) THEN l.owner ELSE excluded.owner END, token = CASE WHEN l.expires_at > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) THEN l.token ELSE excluded.token END, expires_at = CASE WHEN l.expires_at > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) THEN l.expires_at ELSE excluded.expires_at END RETURNING owner, token, expires_at, coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) ), lapsed AS ( DELETE FROM "quaystore".locks WHERE name = ANY(ARRAY( SELECT name FROM "quaystore".locks WHERE expires_at <= coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) AND name <> $2 AND EXISTS (SELECT FROM taken) LIMIT 1000 FOR UPDATE SKIP LOCKED))) SELECT * FROM holder UNION ALL SELECT * FROM taken;

-- look::FORGET_CRASHES(now, run)
UPDATE "quaystore".jobs SET attempts = 1 WHERE id = $2;

-- look::NOTE_AWAITED(now, run, names)
UPDATE "quaystore".runs SET awaits = $3 WHERE job_id = $2;

-- manage::GET(now, name)
SELECT name, spec, time_zone, missed, paused, next_at, queue, priority, max_attempts, expires_in_ms, payload, CAST(NULL AS text), CAST(NULL AS text), CAST(NULL AS bigint) FROM "quaystore".schedules WHERE name = $2 FOR UPDATE;

-- manage::GET(now, name)
SELECT name, spec, time_zone, missed, paused, next_at, queue, priority, max_attempts, expires_in_ms, payload, key, dedupe_key, last_fired_at FROM "quaystore".schedules WHERE name = $2 FOR UPDATE;

-- manage::LIST(now)
SELECT name, spec, time_zone, missed, paused, next_at, queue, priority, max_attempts, expires_in_ms, payload, CAST(NULL AS text), CAST(NULL AS text), CAST(NULL AS bigint) FROM "quaystore".schedules ORDER BY name;

-- manage::LIST(now)
SELECT name, spec, time_zone, missed, paused, next_at, queue, priority, max_attempts, expires_in_ms, payload, key, dedupe_key, last_fired_at FROM "quaystore".schedules ORDER BY name;

-- manage::REGISTER(now, name, spec, given_spec, time_zone, missed, next_at, queue, priority, expires_in_ms, payload, key, dedupe_key, version, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms)
INSERT INTO "quaystore".schedules AS s ( name, spec, time_zone, missed, next_at, queue, priority, expires_in_ms, payload, key, dedupe_key, version, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms) VALUES ( $2, $3, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20) ON CONFLICT (name) DO UPDATE SET next_at = CASE WHEN s.spec IN ($4, '@keyed ' || $4) AND s.time_zone = $5 THEN s.next_at ELSE $7 END, key = $12, dedupe_key = $13, version = $14, spec = $3, time_zone = $5, missed = $6, queue = $8, priority = $9, expires_in_ms = $10, payload = $11, max_attempts = $15, visibility_ms = $16, backoff_base_ms = $17, backoff_max_ms = $18, result_ttl_ms = $19, dead_retention_ms = $20 RETURNING name, spec, time_zone, missed, paused, next_at, queue, priority, max_attempts, expires_in_ms, payload, key, dedupe_key, last_fired_at;

-- manage::REGISTER(now, name, spec, given_spec, time_zone, missed, next_at, queue, priority, expires_in_ms, payload, key, dedupe_key, version, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms)
INSERT INTO "quaystore".schedules AS s ( name, spec, time_zone, missed, next_at, queue, priority, expires_in_ms, payload, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms) VALUES ( $2, $3, $5, $6, $7, $8, $9, $10, $11, $15, $16, $17, $18, $19, $20) ON CONFLICT (name) DO UPDATE SET next_at = CASE WHEN s.spec IN ($4, '@keyed ' || $4) AND s.time_zone = $5 THEN s.next_at ELSE $7 END, spec = $3, time_zone = $5, missed = $6, queue = $8, priority = $9, expires_in_ms = $10, payload = $11, max_attempts = $15, visibility_ms = $16, backoff_base_ms = $17, backoff_max_ms = $18, result_ttl_ms = $19, dead_retention_ms = $20 RETURNING name, spec, time_zone, missed, paused, next_at, queue, priority, max_attempts, expires_in_ms, payload, CAST(NULL AS text), CAST(NULL AS text), CAST(NULL AS bigint);

-- manage::REMOVE(now, name)
DELETE FROM "quaystore".schedules WHERE name = $2;

-- manage::SET_PAUSED(now, name, paused, next_at)
UPDATE "quaystore".schedules SET paused = $3, next_at = $4 WHERE name = $2;

-- matching::SUMMARIES(now, ids, key, error, takes_expired)
SELECT id, octet_length(payload), state, due_at, attempts, follow_up FROM "quaystore".jobs WHERE id = ANY($2) AND coalesce(key = $3, $3 IS NULL) AND coalesce(strpos(last_error, $4) > 0, $4 IS NULL) UNION ALL SELECT id, octet_length(payload), state, due_at, attempts, 0 FROM "quaystore".history WHERE id = ANY($2) AND (due_at + 0 > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) OR $5 = 1) AND coalesce(key = $3, $3 IS NULL) AND coalesce(strpos(last_error, $4) > 0, $4 IS NULL);

-- matching::SUMMARIES(now, ids, key, error, takes_expired)
SELECT id, octet_length(payload), state, due_at, attempts, follow_up FROM "quaystore".jobs WHERE id = ANY($2) AND coalesce(key = $3, $3 IS NULL) AND coalesce(strpos(last_error, $4) > 0, $4 IS NULL);

-- matching::WITH_TEXT(now, ids, text)
SELECT id FROM "quaystore".jobs WHERE id = ANY($2) AND strpos(payload, $3) > 0 UNION ALL SELECT id FROM "quaystore".history WHERE id = ANY($2) AND strpos(payload, $3) > 0;

-- matching::WITH_TEXT(now, ids, text)
SELECT id FROM "quaystore".jobs WHERE id = ANY($2) AND strpos(payload, $3) > 0;

-- meta::KEEP_META(now, ids, metas, replaces)
INSERT INTO "quaystore".job_notes (job_id, number, text) SELECT job_id, -1, meta FROM unnest($2, $3) AS list(job_id, meta) WHERE $4 = 1 OR ( SELECT pg_xact_status((ours + (xmin::text::bigint - ours + 2147483648 & 4294967295) - 2147483648)::text::xid8) FROM "quaystore".jobs, (SELECT pg_current_xact_id()::text::bigint AS ours) this_transaction WHERE id = job_id) = 'in progress' ON CONFLICT (job_id, number) DO UPDATE SET text = excluded.text WHERE $4 = 1;

-- meta::NEWEST_ID(now)
SELECT coalesce(max(id), 0) FROM "quaystore".jobs;

-- notes::DELETE_ORPHANS(now, ids)
DELETE FROM "quaystore".job_notes WHERE job_id = ANY($2) AND (SELECT id FROM "quaystore".jobs WHERE id = job_id) IS NULL AND (SELECT id FROM "quaystore".history WHERE id = job_id) IS NULL;

-- notes::SAVE_WALK_PLACE(now, place)
UPDATE "quaystore".upkeep SET place = $2 WHERE task = 'notes' AND place <> $2;

-- notes::WALK(now, after)
SELECT job_id, (SELECT id FROM "quaystore".jobs WHERE id = job_id) IS NULL AND (SELECT id FROM "quaystore".history WHERE id = job_id) IS NULL FROM "quaystore".job_notes WHERE job_id > $2 ORDER BY job_id LIMIT 1000;

-- notes::WALK_PLACE(now)
SELECT place FROM "quaystore".upkeep WHERE task = 'notes' AND EXISTS (SELECT 1 FROM "quaystore".job_notes) FOR UPDATE SKIP LOCKED;

-- notify::SEND(now, name, payload)
SELECT pg_notify('quaystore', 'n' || octet_length($2) || ' ' || $2 || $3);

-- notify::SEND_WAKES(now, topics)
SELECT pg_notify('quaystore', topic) FROM unnest($2) AS topic;

-- plain::CLAIM_AT_ONCE(now, queue, limit, slots, worker, timers_ran, max_bytes, minds_suspects, takes_suspect)
WITH gate AS MATERIALIZED ( SELECT EXISTS ( SELECT 1 FROM "quaystore".queues WHERE name = $2 AND (paused_until > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) OR ordered = 1 OR coalesce(max_running, max_running_per_key, rate_limit, key_rate_limit) IS NOT NULL) ) AS controlled, $6 = 0 AND ( EXISTS (SELECT FROM "quaystore".jobs WHERE queue = $2 AND state = 'running' AND due_at <= coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)) OR EXISTS (SELECT FROM "quaystore".jobs WHERE queue = $2 AND state = 'waiting' AND due_at <= coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)) OR EXISTS ( SELECT FROM "quaystore".jobs WHERE queue = $2 AND state = (SELECT 'ready') AND expires_at <= coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)) ) AS timers_due), stale_checks AS ( DELETE FROM "quaystore".key_checks WHERE id = ANY(ARRAY( SELECT id FROM "quaystore".key_checks WHERE queue = $2 AND NOT (SELECT controlled FROM gate) LIMIT 1000 + $3 FOR UPDATE SKIP LOCKED))), ranked AS MATERIALIZED ( SELECT id, row_number() OVER so_far AS n, bool_and(may_prefetch) OVER so_far AS all_may_prefetch, bool_or(is_suspect) OVER so_far AS any_is_suspect, sum(bytes) OVER so_far - bytes AS bytes_before FROM ( SELECT j.id, (j.attempts = 0 AND j.max_attempts > 1) AS may_prefetch, $8 = 1 AND (j.attempts > 0 AND (j.attempts >= 2 OR j.max_attempts = 2) AND (j.run_at < j.claimed_at OR j.run_at = j.claimed_at AND j.last_error IS NULL)) AS is_suspect, octet_length(j.payload) AS bytes FROM "quaystore".jobs j WHERE j.queue = $2 AND j.state = 'ready' AND (j.expires_at IS NULL OR j.expires_at > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)) ORDER BY j.priority DESC, j.run_at, j.id LIMIT $3 FOR UPDATE OF j SKIP LOCKED) locked WHERE NOT (SELECT controlled OR timers_due FROM gate) WINDOW so_far AS (ROWS UNBOUNDED PRECEDING)), started AS ( UPDATE "quaystore".jobs SET state = 'running', token = token + 1, attempts = attempts + 1, place = 0, worker = $5, claimed_at = coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint), due_at = CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + visibility_ms > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + visibility_ms END WHERE id = ANY(ARRAY( SELECT id FROM ranked WHERE (n <= $4 OR all_may_prefetch) AND bytes_before < $7 AND (NOT any_is_suspect OR n = 1 AND $9 = 1))) RETURNING id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, CAST(NULL AS text) , payload) SELECT controlled, timers_due, (SELECT any_is_suspect FROM ranked LIMIT 1), started.id IS NOT NULL, started.* FROM gate LEFT JOIN started ON true;

-- plain::CLAIM_AT_ONCE(now, queue, limit, slots, worker, timers_ran, max_bytes, minds_suspects, takes_suspect)
WITH gate AS MATERIALIZED ( SELECT EXISTS ( SELECT 1 FROM "quaystore".queues WHERE name = $2 AND (paused_until > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) OR ordered = 1 OR coalesce(max_running, max_running_per_key, rate_limit, key_rate_limit) IS NOT NULL) ) OR EXISTS (SELECT FROM "quaystore".queue_extras WHERE queue = $2 AND fair = 1) AS controlled, $6 = 0 AND ( EXISTS (SELECT FROM "quaystore".jobs WHERE queue = $2 AND state = 'running' AND due_at <= coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)) OR EXISTS (SELECT FROM "quaystore".jobs WHERE queue = $2 AND state = 'waiting' AND due_at <= coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)) OR EXISTS ( SELECT FROM "quaystore".jobs WHERE queue = $2 AND state = (SELECT 'ready') AND expires_at <= coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)) ) AS timers_due), stale_checks AS ( DELETE FROM "quaystore".key_checks WHERE id = ANY(ARRAY( SELECT id FROM "quaystore".key_checks WHERE queue = $2 AND NOT (SELECT controlled FROM gate) LIMIT 1000 + $3 FOR UPDATE SKIP LOCKED))), ranked AS MATERIALIZED ( SELECT id, row_number() OVER so_far AS n, bool_and(may_prefetch) OVER so_far AS all_may_prefetch, bool_or(is_suspect) OVER so_far AS any_is_suspect, sum(bytes) OVER so_far - bytes AS bytes_before FROM ( SELECT j.id, (j.attempts = 0 AND j.max_attempts > 1) AS may_prefetch, $8 = 1 AND (j.attempts > 0 AND (j.attempts >= 2 OR j.max_attempts = 2) AND (j.run_at < j.claimed_at OR j.run_at = j.claimed_at AND j.last_error IS NULL)) AS is_suspect, octet_length(j.payload) AS bytes FROM "quaystore".jobs j WHERE j.queue = $2 AND j.state = 'ready' AND (j.expires_at IS NULL OR j.expires_at > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)) ORDER BY j.priority DESC, j.run_at, j.id LIMIT $3 FOR UPDATE OF j SKIP LOCKED) locked WHERE NOT (SELECT controlled OR timers_due FROM gate) WINDOW so_far AS (ROWS UNBOUNDED PRECEDING)), started AS ( UPDATE "quaystore".jobs SET state = 'running', token = token + 1, attempts = attempts + 1, place = 0, worker = $5, claimed_at = coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint), due_at = CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + visibility_ms > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + visibility_ms END WHERE id = ANY(ARRAY( SELECT id FROM ranked WHERE (n <= $4 OR all_may_prefetch) AND bytes_before < $7 AND (NOT any_is_suspect OR n = 1 AND $9 = 1))) RETURNING id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, (SELECT text FROM "quaystore".job_notes WHERE job_id = id AND number = -1) , payload) SELECT controlled, timers_due, (SELECT any_is_suspect FROM ranked LIMIT 1), started.id IS NOT NULL, started.* FROM gate LEFT JOIN started ON true;

-- progress::SET_PROGRESS(now, id, token, no_ms, progress)
WITH valid AS MATERIALIZED (SELECT job_id, no_ms, progress FROM unnest($2, $3, $4, $5) AS c(job_id, job_token, no_ms, progress), LATERAL (SELECT FROM "quaystore".jobs WHERE id = job_id AND token = job_token AND state = 'running' AND coalesce(due_at, 0) > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FOR KEY SHARE ) locked) INSERT INTO "quaystore".job_notes (job_id, number, text) SELECT DISTINCT ON (job_id) job_id, 0, progress FROM valid ON CONFLICT (job_id, number) DO UPDATE SET text = excluded.text RETURNING job_id, number;

-- progress::SET_PROGRESS(now, id, token, no_ms, progress)
WITH valid AS MATERIALIZED (SELECT job_id, no_ms, progress FROM unnest($2, $3, $4, $5) AS c(job_id, job_token, no_ms, progress), LATERAL (SELECT FROM "quaystore".jobs WHERE id = job_id AND token = job_token AND state = 'running' AND coalesce(due_at, 0) > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FOR KEY SHARE SKIP LOCKED) locked) INSERT INTO "quaystore".job_notes (job_id, number, text) SELECT DISTINCT ON (job_id) job_id, 0, progress FROM valid ON CONFLICT (job_id, number) DO UPDATE SET text = excluded.text RETURNING job_id, number;

-- queues::COUNT_RUNS(now, queue, state, most)
SELECT count(*) FROM ( SELECT 1 FROM "quaystore".runs WHERE queue || '' = $2 AND state = $3 LIMIT $4) some_runs;

-- queues::REMEMBERED_AFTER(now, after)
SELECT min(queue) FROM ( SELECT min(queue) AS queue FROM "quaystore".totals WHERE queue > $2 UNION ALL SELECT min(queue) FROM "quaystore".runs WHERE queue > $2) firsts;

-- rate::DELETE_LAPSED(now, scope)
DELETE FROM "quaystore".rate_log WHERE ctid = ANY(ARRAY( SELECT ctid FROM "quaystore".rate_log WHERE scope = $2 AND lapses_at <= coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) ORDER BY lapses_at LIMIT 1000 FOR UPDATE SKIP LOCKED));

-- rate::DELETE_LAPSING_AFTER(now, scope, key, after)
DELETE FROM "quaystore".rate_log WHERE scope = $2 AND key = $3 AND lapses_at + 0 > $4;

-- rate::FORGET(now, scope, queue_wide, per_key)
DELETE FROM "quaystore".rate_log WHERE scope = $2 AND CASE key WHEN '' THEN $3 ELSE $4 END = 1;

-- rate::KEYS_LAPSING_AFTER(now, scope, after)
SELECT key FROM "quaystore".rate_log WHERE scope = $2 AND lapses_at > $3 ORDER BY lapses_at LIMIT 1000;

-- rate::LOCK_LIMITER(now, name)
SELECT 1 FROM pg_advisory_xact_lock(hashtextextended('quaystore' || ' rate ' || $2, 0));

-- rate::RECORD(now, scope, keys, count, per_ms)
INSERT INTO "quaystore".rate_log (scope, key, lapses_at, total_before, total_after) SELECT $2, key, CASE WHEN newest > lapses_at THEN newest ELSE lapses_at END, total, total + $4 FROM ( SELECT list.value AS key, CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + $5 > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + $5 END AS lapses_at, (SELECT max(l.lapses_at) FROM "quaystore".rate_log l WHERE l.scope = $2 AND l.key = list.value) AS newest, coalesce( (SELECT l.total_after FROM "quaystore".rate_log l WHERE l.scope = $2 AND l.key = list.value ORDER BY l.lapses_at DESC LIMIT 1), 0) AS total FROM unnest($3) list(value)) starts WHERE true ON CONFLICT (scope, key, lapses_at) DO UPDATE SET total_after = excluded.total_after;

-- rate::WINDOW(now, scope, key, limit)
SELECT coalesce( (SELECT l.total_after FROM "quaystore".rate_log l WHERE l.scope = $2 AND l.key = $3 ORDER BY l.lapses_at DESC LIMIT 1) - (SELECT l.total_before FROM "quaystore".rate_log l WHERE l.scope = $2 AND l.key = $3 AND l.lapses_at > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) ORDER BY l.lapses_at LIMIT 1), 0), (SELECT l.lapses_at FROM "quaystore".rate_log l WHERE l.scope = $2 AND l.key = $3 AND l.lapses_at > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) AND l.total_after > ( SELECT l.total_after FROM "quaystore".rate_log l WHERE l.scope = $2 AND l.key = $3 ORDER BY l.lapses_at DESC LIMIT 1) - $4 ORDER BY l.lapses_at LIMIT 1), (SELECT max(l.lapses_at) FROM "quaystore".rate_log l WHERE l.scope = $2 AND l.key = $3);

-- read::CONSUMERS(now, stream, limit)
SELECT name, seq FROM "quaystore".consumers WHERE stream = $2 ORDER BY name LIMIT $3;

-- read::COUNT_ENDED(now)
SELECT queue, state, count(*) FROM "quaystore".runs WHERE state <> 'live' GROUP BY queue, state;

-- read::FAMILY(now, run)
SELECT nonce, (SELECT p.queue FROM "quaystore".runs p WHERE p.job_id = r.parent), (SELECT p.id FROM "quaystore".runs p WHERE p.job_id = r.parent) FROM "quaystore".runs r WHERE job_id = $2;

-- read::HOT_KEYS(now, queue)
SELECT key, CAST(sum(pending) AS bigint) AS pending, CAST(sum(running) AS bigint) FROM ( SELECT key, CASE state WHEN 'running' THEN 0 ELSE count(*) END AS pending, CASE state WHEN 'running' THEN count(*) ELSE 0 END AS running FROM "quaystore".jobs WHERE queue = $2 AND key IS NOT NULL AND state <> 'dead' GROUP BY state, key) by_state GROUP BY key ORDER BY sum(pending + running) DESC, key LIMIT 10;

-- read::LOCKS(now, limit)
SELECT name, owner, token, expires_at FROM ( SELECT name, owner, token, expires_at FROM "quaystore".locks WHERE expires_at > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) ORDER BY expires_at LIMIT $2) soonest ORDER BY name;

-- read::MINUTES(now, queue, since, keep_ms)
SELECT minute, done, failed, dead, waits, wait_ms, longest_wait_ms, runs, run_ms, longest_run_ms FROM "quaystore".totals WHERE queue = $2 AND minute <= coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) AND minute > greatest(coalesce($3, 0) - 60000, coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) - $4) ORDER BY minute;

-- read::NUMBER(now, queue, id)
SELECT job_id, state, coalesce(result, error) FROM "quaystore".runs WHERE queue = $2 AND id = $3;

-- read::OVERDUE(now)
SELECT name, coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) - next_at FROM "quaystore".schedules WHERE paused = 0 AND next_at <= coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) ORDER BY name;

-- read::RUNNING_TOTALS(now)
SELECT queue, done, failed, dead, waits, wait_ms, longest_wait_ms, runs, run_ms, longest_run_ms FROM "quaystore".totals WHERE minute = 9007199254740991 ORDER BY queue;

-- read::RUNS(now, runs)
SELECT job_id, state, (SELECT due_at FROM "quaystore".jobs j WHERE j.id = job_id AND j.state = 'waiting') > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint), id, key, version, input, result, error, started_at, finished_at FROM "quaystore".runs WHERE job_id = ANY($2);

-- read::RUN_STATUSES(now, runs)
SELECT job_id, state, (SELECT due_at FROM "quaystore".jobs j WHERE j.id = job_id AND j.state = 'waiting') > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FROM "quaystore".runs WHERE job_id = ANY($2);

-- read::STREAMS(now, after, limit)
SELECT name, head, coalesce(head + 1 - (SELECT min(seq) FROM "quaystore".events WHERE stream = name), 0) FROM "quaystore".streams WHERE name > $2 ORDER BY name LIMIT $3;

-- read::WORKERS(now, alive_ms, limit)
SELECT queue, name, host, process, concurrency, running, started_at, seen_at FROM "quaystore".workers WHERE seen_at > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) - $2 ORDER BY queue, started_at, name, id LIMIT $3;

-- reasons::BLOCKING(now, queue)
SELECT id FROM ( SELECT id, key FROM "quaystore".jobs WHERE queue = $2 AND died_at IS NOT NULL ORDER BY id LIMIT 1000) dead WHERE ( SELECT 1 FROM "quaystore".jobs j WHERE j.queue = $2 AND j.key = dead.key AND j.died_at IS NULL LIMIT 1) = 1 LIMIT 1;

-- records::NOTES(now, id)
SELECT number, text, attempt, at, worker, stack FROM "quaystore".job_notes WHERE job_id = $2 ORDER BY number;

-- records::RECORDS(now, ids)
SELECT queue, died_at, state, due_at, attempts, follow_up, id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, (SELECT text FROM "quaystore".job_notes WHERE job_id = id AND number = -1) , payload FROM "quaystore".jobs WHERE id = ANY($2) UNION ALL SELECT queue, finished_at, state, due_at, attempts, 0, id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, (SELECT text FROM "quaystore".job_notes WHERE job_id = id AND number = -1) , payload FROM "quaystore".history WHERE id = ANY($2) AND due_at + 0 > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint);

-- records::RECORDS(now, ids)
SELECT queue, died_at, state, due_at, attempts, follow_up, id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, CAST(NULL AS text) , payload FROM "quaystore".jobs WHERE id = ANY($2);

-- records::RESULT(now, id)
SELECT result FROM "quaystore".results WHERE id = $2 AND expires_at + 0 > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint);

-- records::RUN_ID(now, id)
SELECT id FROM "quaystore".runs WHERE job_id = $2;

-- records::STATUSES(now, ids)
SELECT id, state, due_at, attempts, follow_up FROM "quaystore".jobs WHERE id = ANY($2) UNION ALL SELECT id, state, due_at, attempts, 0 FROM "quaystore".history WHERE id = ANY($2) AND due_at + 0 > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint);

-- records::STATUSES(now, ids)
SELECT id, state, due_at, attempts, follow_up FROM "quaystore".jobs WHERE id = ANY($2);

-- recover::BRING_BACK(now, name, was_at, next_at)
UPDATE "quaystore".schedules SET next_at = $4 WHERE name = $2 AND next_at + 0 = $3;

-- recover::LATEST(now, after, limit)
SELECT name, spec, time_zone, next_at FROM "quaystore".schedules WHERE paused = 0 AND next_at > $2 AND next_at < 9007199254740991 ORDER BY next_at DESC LIMIT $3;

-- recover::SOONEST(now, after, limit)
SELECT name, spec, time_zone, next_at FROM "quaystore".schedules WHERE paused = 0 AND next_at > $2 AND next_at < 9007199254740991 ORDER BY next_at LIMIT $3;

-- redrive::BACK_OF_THE_LINE(now)
SELECT nextval(format('%I.job_ids', 'quaystore'));

-- redrive::REDRIVE_ALL(now, queue, back)
UPDATE "quaystore".jobs SET state = 'ready', due_at = NULL, died_at = NULL, expires_at = NULL, attempts = 0, run_at = coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint), place = CASE WHEN EXISTS (SELECT 1 FROM "quaystore".queues WHERE name = $2 AND dead_blocks = 1) THEN place ELSE $3 END WHERE state = 'dead' AND id IN ( SELECT min(j.id) FROM "quaystore".jobs j WHERE j.queue = $2 AND j.died_at IS NOT NULL AND NOT EXISTS (SELECT 1 FROM "quaystore".jobs d WHERE d.queue = j.queue AND d.dedupe_key = j.dedupe_key AND d.died_at IS NULL) GROUP BY j.dedupe_key, CASE WHEN j.dedupe_key IS NULL THEN j.id END) RETURNING id;

-- redrive::REDRIVE_SOME(now, queue, back, ids)
UPDATE "quaystore".jobs SET state = 'ready', due_at = NULL, died_at = NULL, expires_at = NULL, attempts = 0, run_at = coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint), place = CASE WHEN EXISTS (SELECT 1 FROM "quaystore".queues WHERE name = $2 AND dead_blocks = 1) THEN place ELSE $3 END WHERE state = 'dead' AND id IN ( SELECT min(j.id) FROM "quaystore".jobs j WHERE j.queue = $2 AND j.state = 'dead' AND j.id = ANY($4) AND NOT EXISTS (SELECT 1 FROM "quaystore".jobs d WHERE d.queue = j.queue AND d.dedupe_key = j.dedupe_key AND d.died_at IS NULL) GROUP BY j.dedupe_key, CASE WHEN j.dedupe_key IS NULL THEN j.id END) RETURNING id;

-- remove::CANCEL(now, queue, id)
DELETE FROM "quaystore".jobs WHERE id = $3 AND queue = $2 AND state <> 'dead';

-- remove::DELETE_LOCKED(now, ids)
DELETE FROM "quaystore".jobs WHERE id = ANY($2);

-- remove::DELETE_OLD_DEAD(now, queue, ids)
DELETE FROM "quaystore".jobs WHERE id = ANY($3) AND (key IS NULL OR NOT EXISTS (SELECT 1 FROM "quaystore".queues WHERE name = $2 AND dead_blocks = 1));

-- remove::KEEP_OLD_DEAD(now, ids)
UPDATE "quaystore".jobs SET due_at = CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + 86400000 > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + 86400000 END WHERE id = ANY($2);

-- remove::LOCK_LIVE(now, queue, id)
SELECT id FROM "quaystore".jobs WHERE id = $3 AND queue = $2 AND state <> 'dead' FOR UPDATE;

-- remove::OLD_DEAD(now, queue)
SELECT id, octet_length(payload) FROM "quaystore".jobs WHERE queue = $2 AND state = 'dead' AND due_at <= coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) LIMIT 1000 FOR UPDATE SKIP LOCKED;

-- remove::PURGE_DEAD(now, queue)
DELETE FROM "quaystore".jobs WHERE queue = $2 AND died_at IS NOT NULL;

-- remove::PURGE_PENDING(now, queue)
DELETE FROM "quaystore".jobs WHERE id = ANY(ARRAY( SELECT id FROM "quaystore".jobs WHERE queue = $2 AND state = 'ready' UNION ALL SELECT id FROM "quaystore".jobs WHERE queue = $2 AND state = 'waiting' AND due_at IS NOT NULL UNION ALL SELECT id FROM "quaystore".jobs WHERE queue = $2 AND state = 'held' AND key IS NOT NULL)) AND state IN ('ready', 'waiting', 'held');

-- remove::PURGE_PROCESSING(now, queue)
DELETE FROM "quaystore".jobs WHERE queue = $2 AND state = 'running' AND due_at IS NOT NULL;

-- remove::PURGE_SOME(now, queue, ids, state)
DELETE FROM "quaystore".jobs WHERE id = ANY($3) AND queue = $2 AND CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END = $4;

-- reschedule::CHECK_KEYS(now, ids)
INSERT INTO "quaystore".key_checks (queue, key, due_at) SELECT j.queue, j.key, 0 FROM "quaystore".jobs j WHERE j.id = ANY($2) AND j.key IS NOT NULL;

-- reschedule::MOVE(now, queue, ids, run_at, latest, priority)
UPDATE "quaystore".jobs SET priority = coalesce($6, priority), run_at = CASE WHEN $4 < claimed_at AND claimed_at <= run_at THEN claimed_at WHEN run_at > $5 THEN $5 ELSE coalesce($4, run_at) END, state = CASE WHEN follow_up = 1 OR coalesce($4, $5, run_at) > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) THEN 'waiting' ELSE 'ready' END, due_at = CASE WHEN follow_up = 1 THEN 9007199254740991 WHEN coalesce($4, $5, run_at) > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) THEN coalesce($4, run_at) END WHERE id = ANY($3) AND queue = $2 AND CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END = 0 AND coalesce(expires_at, 9007199254740991) > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) RETURNING id;

-- results::DELETE(now, ids)
DELETE FROM "quaystore".results WHERE id = ANY($2);

-- results::DELETE_LAPSED(now, queue, limit, max_bytes)
WITH found AS MATERIALIZED ( SELECT id, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM ( SELECT id, octet_length(result) AS bytes FROM "quaystore".results WHERE queue = $2 AND expires_at <= coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) AND current_setting('transaction_isolation') = 'read committed' LIMIT $3 FOR UPDATE SKIP LOCKED) locked), deleted AS ( DELETE FROM "quaystore".results WHERE id = ANY(ARRAY(SELECT id FROM found WHERE bytes_before < $4)) RETURNING id) SELECT (SELECT count(*) FROM found), (SELECT count(*) FROM deleted);

-- results::ENDED(now, ids)
SELECT list.value FROM unnest($2) list(value) WHERE coalesce((SELECT j.state FROM "quaystore".jobs j WHERE j.id = list.value), 'dead') = 'dead';

-- results::LAST_TO_EXPIRE(now, queue)
SELECT job_id FROM "quaystore".runs WHERE queue = $2 AND due_at IS NOT NULL ORDER BY due_at DESC LIMIT 32;

-- results::LAST_TO_LAPSE(now, queue)
SELECT id FROM "quaystore".results WHERE queue = $2 ORDER BY expires_at DESC LIMIT 32;

-- results::READ(now, queue, id)
SELECT (SELECT result FROM "quaystore".results WHERE id = $3 AND queue || '' = $2 AND expires_at + 0 > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)), (SELECT state FROM "quaystore".jobs WHERE id = $3 AND queue = $2), (SELECT result_ttl_ms FROM "quaystore".jobs WHERE id = $3 AND queue = $2), (SELECT last_error FROM "quaystore".jobs WHERE id = $3 AND queue = $2);

-- retry::FAIL(now, id, token, no_ms, error)
WITH valid AS MATERIALIZED (SELECT job_id, no_ms, error FROM unnest($2, $3, $4, $5) AS c(job_id, job_token, no_ms, error), LATERAL (SELECT FROM "quaystore".jobs WHERE id = job_id AND token = job_token AND state = 'running' AND coalesce(due_at, 0) > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FOR UPDATE ) locked) UPDATE "quaystore".jobs SET state = 'dead', follow_up = 0, died_at = coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint), last_error = coalesce(valid.error, 'failed'), due_at = coalesce(CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + dead_retention_ms > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + dead_retention_ms END, 9007199254740991) FROM valid WHERE id = valid.job_id RETURNING id, token;

-- retry::FAIL(now, id, token, no_ms, error)
WITH valid AS MATERIALIZED (SELECT job_id, no_ms, error FROM unnest($2, $3, $4, $5) AS c(job_id, job_token, no_ms, error), LATERAL (SELECT FROM "quaystore".jobs WHERE id = job_id AND token = job_token AND state = 'running' AND coalesce(due_at, 0) > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FOR UPDATE SKIP LOCKED) locked) UPDATE "quaystore".jobs SET state = 'dead', follow_up = 0, died_at = coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint), last_error = coalesce(valid.error, 'failed'), due_at = coalesce(CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + dead_retention_ms > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + dead_retention_ms END, 9007199254740991) FROM valid WHERE id = valid.job_id RETURNING id, token;

-- retry::GIVE_UP(now, id, token, no_ms, error)
WITH valid AS MATERIALIZED (SELECT job_id, no_ms, error FROM unnest($2, $3, $4, $5) AS c(job_id, job_token, no_ms, error), LATERAL (SELECT FROM "quaystore".jobs WHERE id = job_id AND token = job_token AND state = 'running' AND coalesce(due_at, 0) > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FOR UPDATE ) locked) UPDATE "quaystore".jobs SET state = 'dead', follow_up = 0, died_at = coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint), last_error = coalesce(valid.error, last_error, 'max attempts exceeded'), due_at = coalesce(CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + dead_retention_ms > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + dead_retention_ms END, 9007199254740991) FROM valid WHERE id = valid.job_id RETURNING id, token;

-- retry::GIVE_UP(now, id, token, no_ms, error)
WITH valid AS MATERIALIZED (SELECT job_id, no_ms, error FROM unnest($2, $3, $4, $5) AS c(job_id, job_token, no_ms, error), LATERAL (SELECT FROM "quaystore".jobs WHERE id = job_id AND token = job_token AND state = 'running' AND coalesce(due_at, 0) > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FOR UPDATE SKIP LOCKED) locked) UPDATE "quaystore".jobs SET state = 'dead', follow_up = 0, died_at = coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint), last_error = coalesce(valid.error, last_error, 'max attempts exceeded'), due_at = coalesce(CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + dead_retention_ms > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + dead_retention_ms END, 9007199254740991) FROM valid WHERE id = valid.job_id RETURNING id, token;

-- retry::RELEASE(now, id, token, delay_ms, no_text)
WITH valid AS MATERIALIZED (SELECT job_id, delay_ms, no_text FROM unnest($2, $3, $4, $5) AS c(job_id, job_token, delay_ms, no_text), LATERAL (SELECT FROM "quaystore".jobs WHERE id = job_id AND token = job_token AND state = 'running' AND coalesce(due_at, 0) > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FOR UPDATE ) locked) UPDATE "quaystore".jobs SET state = CASE WHEN valid.delay_ms > 0 THEN 'waiting' ELSE 'ready' END, due_at = CASE WHEN valid.delay_ms > 0 THEN CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + valid.delay_ms > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + valid.delay_ms END END, run_at = coalesce(CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + valid.delay_ms > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + valid.delay_ms END, run_at), attempts = attempts - 1 FROM valid WHERE id = valid.job_id RETURNING id, token;

-- retry::RELEASE(now, id, token, delay_ms, no_text)
WITH valid AS MATERIALIZED (SELECT job_id, delay_ms, no_text FROM unnest($2, $3, $4, $5) AS c(job_id, job_token, delay_ms, no_text), LATERAL (SELECT FROM "quaystore".jobs WHERE id = job_id AND token = job_token AND state = 'running' AND coalesce(due_at, 0) > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FOR UPDATE SKIP LOCKED) locked) UPDATE "quaystore".jobs SET state = CASE WHEN valid.delay_ms > 0 THEN 'waiting' ELSE 'ready' END, due_at = CASE WHEN valid.delay_ms > 0 THEN CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + valid.delay_ms > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + valid.delay_ms END END, run_at = coalesce(CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + valid.delay_ms > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + valid.delay_ms END, run_at), attempts = attempts - 1 FROM valid WHERE id = valid.job_id RETURNING id, token;

-- retry::RETRY(now, id, token, delay_ms, error)
WITH valid AS MATERIALIZED (SELECT job_id, delay_ms, error FROM unnest($2, $3, $4, $5) AS c(job_id, job_token, delay_ms, error), LATERAL (SELECT FROM "quaystore".jobs WHERE id = job_id AND token = job_token AND state = 'running' AND coalesce(due_at, 0) > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FOR UPDATE ) locked) UPDATE "quaystore".jobs SET state = CASE WHEN valid.delay_ms > 0 THEN 'waiting' ELSE 'ready' END, due_at = CASE WHEN valid.delay_ms > 0 THEN CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + valid.delay_ms > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + valid.delay_ms END END, run_at = coalesce(CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + valid.delay_ms > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + valid.delay_ms END, run_at), last_error = coalesce(valid.error, last_error) FROM valid WHERE id = valid.job_id RETURNING id, token;

-- retry::RETRY(now, id, token, delay_ms, error)
WITH valid AS MATERIALIZED (SELECT job_id, delay_ms, error FROM unnest($2, $3, $4, $5) AS c(job_id, job_token, delay_ms, error), LATERAL (SELECT FROM "quaystore".jobs WHERE id = job_id AND token = job_token AND state = 'running' AND coalesce(due_at, 0) > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FOR UPDATE SKIP LOCKED) locked) UPDATE "quaystore".jobs SET state = CASE WHEN valid.delay_ms > 0 THEN 'waiting' ELSE 'ready' END, due_at = CASE WHEN valid.delay_ms > 0 THEN CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + valid.delay_ms > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + valid.delay_ms END END, run_at = coalesce(CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + valid.delay_ms > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + valid.delay_ms END, run_at), last_error = coalesce(valid.error, last_error) FROM valid WHERE id = valid.job_id RETURNING id, token;

-- search::NEWEST(now, queue, state, below, limit)
SELECT job_id, state, (SELECT due_at FROM "quaystore".jobs j WHERE j.id = job_id AND j.state = 'waiting') > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint), octet_length(input) + coalesce(octet_length(result), octet_length(error), 0) FROM "quaystore".runs WHERE queue || '' = $2 AND state = $3 AND job_id + 0 < $4 ORDER BY job_id + 0 DESC LIMIT $5;

-- session::FIND_THE_TRANSACTION(now)
SELECT 1;

-- settings::ENSURE_ROW(now, queue)
INSERT INTO "quaystore".queues (name) VALUES ($2) ON CONFLICT DO NOTHING;

-- settings::PAUSE(now, queue, until)
INSERT INTO "quaystore".queues (name, paused_until) VALUES ($2, $3) ON CONFLICT (name) DO UPDATE SET paused_until = excluded.paused_until;

-- settings::READ_SETTINGS(now, queue)
SELECT paused_until, max_running, max_running_per_key, ordered, dead_blocks, rate_limit, rate_per_ms, key_rate_limit, key_rate_per_ms, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms FROM "quaystore".queues WHERE name = $2 FOR UPDATE;

-- settings::RECORD_PAUSE(now, queue, until)
INSERT INTO "quaystore".pauses (queue, began_at, paused_until) VALUES ($2, coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint), $3) ON CONFLICT (queue) DO UPDATE SET began_at = excluded.began_at, paused_until = excluded.paused_until;

-- settings::RESUME(now, queue)
UPDATE "quaystore".queues SET paused_until = NULL WHERE name = $2;

-- settings::WRITE_SETTINGS(now, queue, max_running, max_running_per_key, ordered, dead_blocks, rate_limit, rate_per_ms, key_rate_limit, key_rate_per_ms, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms)
UPDATE "quaystore".queues SET max_running = $3, max_running_per_key = $4, ordered = $5, dead_blocks = $6, rate_limit = $7, rate_per_ms = $8, key_rate_limit = $9, key_rate_per_ms = $10, max_attempts = $11, visibility_ms = $12, backoff_base_ms = $13, backoff_max_ms = $14, result_ttl_ms = $15, dead_retention_ms = $16 WHERE name = $2;

-- snapshot::QUEUE_AFTER(now, after)
SELECT min(queue) FROM ( SELECT min(queue) AS queue FROM "quaystore".jobs WHERE state = 'ready' AND queue > $2 UNION ALL SELECT min(queue) FROM "quaystore".jobs WHERE due_at IS NOT NULL AND queue > $2 UNION ALL SELECT min(queue) FROM "quaystore".jobs WHERE key IS NOT NULL AND queue > $2 UNION ALL SELECT min(name) FROM "quaystore".queues WHERE name > $2) firsts;

-- snapshot::SNAPSHOT(now, queue)
SELECT coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint), EXISTS ( SELECT 1 FROM "quaystore".jobs WHERE queue = $2 AND state = 'ready'), (SELECT due_at FROM "quaystore".jobs WHERE queue = $2 AND state = 'running' AND due_at IS NOT NULL ORDER BY due_at LIMIT 1), (SELECT due_at FROM "quaystore".jobs WHERE queue = $2 AND state = 'waiting' AND due_at IS NOT NULL ORDER BY due_at LIMIT 1), (SELECT expires_at FROM "quaystore".jobs WHERE queue = $2 AND state = (SELECT 'ready') AND expires_at IS NOT NULL ORDER BY expires_at LIMIT 1), CASE WHEN name IS NOT NULL THEN ( SELECT expires_at FROM "quaystore".jobs WHERE queue = $2 AND state = 'waiting' AND expires_at IS NOT NULL ORDER BY expires_at LIMIT 1) END, CASE WHEN name IS NOT NULL THEN ( SELECT expires_at FROM "quaystore".jobs WHERE queue = $2 AND state = 'held' AND expires_at IS NOT NULL ORDER BY expires_at LIMIT 1) END, (SELECT min(due_at) FROM "quaystore".key_checks WHERE queue = $2), CASE WHEN coalesce(rate_limit, key_rate_limit) IS NOT NULL THEN ( SELECT lapses_at FROM "quaystore".rate_log WHERE scope = $2 ORDER BY lapses_at DESC LIMIT 1) END, paused_until, max_running, max_running_per_key, ordered, dead_blocks, rate_limit, rate_per_ms, key_rate_limit, key_rate_per_ms, CASE WHEN name IS NOT NULL THEN ( SELECT history_ms FROM "quaystore".queue_extras WHERE queue = $2) END, CASE WHEN name IS NOT NULL THEN (SELECT fair FROM "quaystore".queue_extras WHERE queue = $2) END FROM (SELECT 1) one LEFT JOIN "quaystore".queues ON name = $2;

-- snapshot::SNAPSHOT(now, queue)
SELECT coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint), EXISTS ( SELECT 1 FROM "quaystore".jobs WHERE queue = $2 AND state = 'ready'), (SELECT due_at FROM "quaystore".jobs WHERE queue = $2 AND state = 'running' AND due_at IS NOT NULL ORDER BY due_at LIMIT 1), (SELECT due_at FROM "quaystore".jobs WHERE queue = $2 AND state = 'waiting' AND due_at IS NOT NULL ORDER BY due_at LIMIT 1), (SELECT expires_at FROM "quaystore".jobs WHERE queue = $2 AND state = (SELECT 'ready') AND expires_at IS NOT NULL ORDER BY expires_at LIMIT 1), CASE WHEN name IS NOT NULL THEN ( SELECT expires_at FROM "quaystore".jobs WHERE queue = $2 AND state = 'waiting' AND expires_at IS NOT NULL ORDER BY expires_at LIMIT 1) END, CASE WHEN name IS NOT NULL THEN ( SELECT expires_at FROM "quaystore".jobs WHERE queue = $2 AND state = 'held' AND expires_at IS NOT NULL ORDER BY expires_at LIMIT 1) END, (SELECT min(due_at) FROM "quaystore".key_checks WHERE queue = $2), CASE WHEN coalesce(rate_limit, key_rate_limit) IS NOT NULL THEN ( SELECT lapses_at FROM "quaystore".rate_log WHERE scope = $2 ORDER BY lapses_at DESC LIMIT 1) END, paused_until, max_running, max_running_per_key, ordered, dead_blocks, rate_limit, rate_per_ms, key_rate_limit, key_rate_per_ms, CAST(NULL AS bigint), 0 FROM (SELECT 1) one LEFT JOIN "quaystore".queues ON name = $2;

-- start::CANDIDATES(now, queue, limit, largest)
SELECT (j.attempts = 0 AND j.max_attempts > 1), (j.attempts > 0 AND (j.attempts >= 2 OR j.max_attempts = 2) AND (j.run_at < j.claimed_at OR j.run_at = j.claimed_at AND j.last_error IS NULL)), octet_length(payload), id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, (SELECT text FROM "quaystore".job_notes WHERE job_id = id AND number = -1) , CASE WHEN octet_length(payload) <= $4 THEN payload ELSE '' END FROM "quaystore".jobs j WHERE j.queue = $2 AND j.state = 'ready' AND (j.expires_at IS NULL OR j.expires_at > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)) ORDER BY j.priority DESC, j.run_at, j.id LIMIT $3 FOR UPDATE OF j SKIP LOCKED;

-- start::CANDIDATES(now, queue, limit, largest)
SELECT (j.attempts = 0 AND j.max_attempts > 1), (j.attempts > 0 AND (j.attempts >= 2 OR j.max_attempts = 2) AND (j.run_at < j.claimed_at OR j.run_at = j.claimed_at AND j.last_error IS NULL)), octet_length(payload), id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, CAST(NULL AS text) , CASE WHEN octet_length(payload) <= $4 THEN payload ELSE '' END FROM "quaystore".jobs j WHERE j.queue = $2 AND j.state = 'ready' AND (j.expires_at IS NULL OR j.expires_at > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)) ORDER BY j.priority DESC, j.run_at, j.id LIMIT $3 FOR UPDATE OF j SKIP LOCKED;

-- start::CHOSEN(now, ids, largest)
SELECT chosen.* FROM unnest($2) AS list(chosen_id), LATERAL ( SELECT (j.attempts = 0 AND j.max_attempts > 1), (j.attempts > 0 AND (j.attempts >= 2 OR j.max_attempts = 2) AND (j.run_at < j.claimed_at OR j.run_at = j.claimed_at AND j.last_error IS NULL)), octet_length(payload), id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, (SELECT text FROM "quaystore".job_notes WHERE job_id = id AND number = -1) , CASE WHEN octet_length(payload) <= $3 THEN payload ELSE '' END FROM "quaystore".jobs j WHERE id = chosen_id AND state || '' = 'ready' AND coalesce(expires_at, 9007199254740991) > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FOR UPDATE OF j SKIP LOCKED) chosen;

-- start::CHOSEN(now, ids, largest)
SELECT chosen.* FROM unnest($2) AS list(chosen_id), LATERAL ( SELECT (j.attempts = 0 AND j.max_attempts > 1), (j.attempts > 0 AND (j.attempts >= 2 OR j.max_attempts = 2) AND (j.run_at < j.claimed_at OR j.run_at = j.claimed_at AND j.last_error IS NULL)), octet_length(payload), id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, CAST(NULL AS text) , CASE WHEN octet_length(payload) <= $3 THEN payload ELSE '' END FROM "quaystore".jobs j WHERE id = chosen_id AND state || '' = 'ready' AND coalesce(expires_at, 9007199254740991) > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FOR UPDATE OF j SKIP LOCKED) chosen;

-- start::PAYLOADS(now, ids)
SELECT id, payload FROM "quaystore".jobs WHERE id = ANY($2);

-- start::START(now, ids, worker)
UPDATE "quaystore".jobs SET state = 'running', token = token + 1, attempts = attempts + 1, place = 0, worker = $3, claimed_at = coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint), due_at = CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + visibility_ms > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + visibility_ms END WHERE id = ANY($2);

-- start::START_ALL(now, id, input, key, delay_ms, priority, queue, version, retention_ms, parent, parent_call, dedupe_key, scheduled_for, visibility_ms, backoff_base_ms, backoff_max_ms)
WITH list AS MATERIALIZED ( SELECT nextval(format('%I.job_ids', 'quaystore')) AS job_id, coalesce(id, replace(CAST(gen_random_uuid() AS text), '-', '')) AS id, input, key, delay_ms, priority, (SELECT coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)) AS now, $7 AS queue, $8 AS version, $9 AS retention_ms, $10 AS parent, $11 AS parent_call, $12 AS dedupe_key, $13 AS scheduled_for, $14 AS visibility_ms, $15 AS backoff_base_ms, $16 AS backoff_max_ms FROM unnest($2, $3, $4, $5, $6) AS given(id, input, key, delay_ms, priority)), made AS (INSERT INTO "quaystore".runs ( job_id, queue, id, state, nonce, key, version, retention_ms, parent, parent_call, started_at, input) SELECT job_id, queue, id, 'live', replace(CAST(gen_random_uuid() AS text), '-', ''), key, version, coalesce(retention_ms, 604800000), parent, parent_call, now, input FROM (SELECT * FROM list) runs ON CONFLICT (queue, id) DO NOTHING RETURNING job_id), enqueued AS ( INSERT INTO "quaystore".jobs (id, queue, payload, priority, key, dedupe_key, follow_up, scheduled_for, enqueued_at, run_at, expires_at, state, due_at, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms) SELECT n.job_id, n.queue, n.payload, n.priority, n.key, n.dedupe_key, n.follow_up, n.scheduled_for, n.now, n.ready_at, CASE WHEN n.now + n.expires_in_ms > 9007199254740991 THEN 9007199254740991 ELSE n.now + n.expires_in_ms END, CASE WHEN n.follow_up = 1 OR n.ready_at > n.now THEN 'waiting' ELSE 'ready' END, CASE WHEN n.follow_up = 1 THEN 9007199254740991 WHEN n.ready_at > n.now THEN n.ready_at END, coalesce(n.max_attempts, q.max_attempts, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 5 ELSE 3 END), coalesce(n.visibility_ms, q.visibility_ms, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 60000 ELSE 300000 END), coalesce(n.backoff_base_ms, q.backoff_base_ms, 5000), coalesce(n.backoff_max_ms, q.backoff_max_ms, 3600000), coalesce(n.result_ttl_ms, q.result_ttl_ms), coalesce(n.dead_retention_ms, q.dead_retention_ms) FROM ( SELECT r.*, coalesce(CASE WHEN r.now + r.delay_ms > 9007199254740991 THEN 9007199254740991 ELSE r.now + r.delay_ms END, r.run_at, r.now) AS ready_at FROM (SELECT runs.*, 'null' AS payload, 5 AS max_attempts, 0 AS follow_up, CAST(NULL AS bigint) AS run_at, CAST(NULL AS bigint) AS expires_in_ms, CAST(NULL AS bigint) AS result_ttl_ms, CAST(NULL AS bigint) AS dead_retention_ms FROM ( SELECT * FROM list WHERE (job_id IN (SELECT job_id FROM made)) IS TRUE) runs) r) n LEFT JOIN "quaystore".queues q ON q.name = n.queue) SELECT job_id, id FROM list;

-- steer::COUNT_REVIVED(now, parent, call)
UPDATE "quaystore".journal SET live_children = live_children + 1 WHERE run = $2 AND name = $3 AND part = 0 AND state = 'waiting';

-- steer::FIND(now, queue, id)
SELECT job_id, state, nonce, failed_calls, parent, parent_call FROM "quaystore".runs WHERE queue = $2 AND id = $3;

-- steer::FORGET_STEP(now, run, call)
DELETE FROM "quaystore".journal WHERE run = $2 AND name = $3;

-- steer::REVIVE(now, run)
UPDATE "quaystore".runs SET state = 'live', finished_at = NULL, due_at = NULL, error = NULL, failed_calls = NULL WHERE job_id = $2;

-- steer::WAIT_FOR_CHILD_AGAIN(now, run, call, live)
UPDATE "quaystore".journal SET state = 'waiting', text = NULL, ended_at = NULL, live_children = $4 WHERE run = $2 AND name = $3 AND part = 0;

-- stream::GET_OFFSET(now, stream, consumer)
SELECT seq FROM "quaystore".consumers WHERE stream = $2 AND name = $3;

-- stream::PUBLISH(now, stream, count, key, payloads)
WITH advanced AS (INSERT INTO "quaystore".streams (name, head) VALUES ($2, $3) ON CONFLICT (name) DO UPDATE SET head = "quaystore".streams.head + excluded.head RETURNING head), appended AS ( INSERT INTO "quaystore".events (stream, seq, published_at, key, payload) SELECT $2, head - $3 + n, coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint), $4, payload FROM advanced, unnest($5) WITH ORDINALITY AS list(payload, n)) SELECT head FROM advanced;

-- stream::READ(now, stream, after, limit)
SELECT seq, published_at, key, payload FROM "quaystore".events WHERE stream = $2 AND seq > $3 ORDER BY seq LIMIT $4;

-- stream::READ_SMALL(now, stream, after, limit, largest)
SELECT octet_length(payload), seq, published_at, key, CASE WHEN octet_length(payload) <= $5 THEN payload ELSE '' END FROM "quaystore".events WHERE stream = $2 AND seq > $3 ORDER BY seq LIMIT $4;

-- stream::RESET_OFFSET(now, stream, consumer, offset)
INSERT INTO "quaystore".consumers (stream, name, seq) VALUES ($2, $3, $4) ON CONFLICT (stream, name) DO UPDATE SET seq = excluded.seq;

-- stream::SAVE_OFFSET(now, stream, consumer, offset, expected)
INSERT INTO "quaystore".consumers AS c (stream, name, seq) SELECT $2, $3, $4 WHERE coalesce($5, 0) = 0 OR EXISTS (SELECT 1 FROM "quaystore".consumers WHERE stream = $2 AND name = $3) ON CONFLICT (stream, name) DO UPDATE SET seq = CASE WHEN excluded.seq > c.seq THEN excluded.seq ELSE c.seq END WHERE coalesce(c.seq = $5, c.seq < excluded.seq);

-- stream::TRIM(now, stream, horizon)
DELETE FROM "quaystore".events WHERE stream = $2 AND seq <= $3;

-- tick::ADVANCE(now, name, spec, time_zone, queue, was_at, next_at, fired_at, boundaries)
UPDATE "quaystore".schedules SET next_at = $7 WHERE name = $2 AND next_at + 0 = $6 AND spec = $3 AND time_zone = $4 AND queue = $5 AND paused + 0 = 0;

-- tick::ADVANCE_AND_ENQUEUE(now, name, spec, time_zone, queue, was_at, next_at, fired_at, boundaries)
WITH advanced AS ( UPDATE "quaystore".schedules SET next_at = $7 , last_fired_at = coalesce($8, last_fired_at) WHERE name = $2 AND next_at + 0 = $6 AND spec = $3 AND time_zone = $4 AND queue = $5 AND paused + 0 = 0 RETURNING *), enqueued AS (INSERT INTO "quaystore".jobs (queue, payload, priority, key, dedupe_key, follow_up, scheduled_for, enqueued_at, run_at, expires_at, state, due_at, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms) SELECT n.queue, n.payload, n.priority, n.key, n.dedupe_key, n.follow_up, n.scheduled_for, n.now, n.ready_at, CASE WHEN n.now + n.expires_in_ms > 9007199254740991 THEN 9007199254740991 ELSE n.now + n.expires_in_ms END, CASE WHEN n.follow_up = 1 OR n.ready_at > n.now THEN 'waiting' ELSE 'ready' END, CASE WHEN n.follow_up = 1 THEN 9007199254740991 WHEN n.ready_at > n.now THEN n.ready_at END, coalesce(n.max_attempts, q.max_attempts, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 5 ELSE 3 END), coalesce(n.visibility_ms, q.visibility_ms, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 60000 ELSE 300000 END), coalesce(n.backoff_base_ms, q.backoff_base_ms, 5000), coalesce(n.backoff_max_ms, q.backoff_max_ms, 3600000), coalesce(n.result_ttl_ms, q.result_ttl_ms), coalesce(n.dead_retention_ms, q.dead_retention_ms) FROM ( SELECT r.*, coalesce(CASE WHEN r.now + r.delay_ms > 9007199254740991 THEN 9007199254740991 ELSE r.now + r.delay_ms END, r.run_at, r.now) AS ready_at FROM ( SELECT coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) AS now, s.queue, s.payload, CAST(NULL AS bigint) AS delay_ms, coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) AS run_at, s.priority, s.expires_in_ms, CAST(NULL AS text) AS key, CAST(NULL AS text) AS dedupe_key, 0 AS follow_up, list.value AS scheduled_for, s.max_attempts, s.visibility_ms, s.backoff_base_ms, s.backoff_max_ms, s.result_ttl_ms, s.dead_retention_ms FROM advanced s, unnest($9) list(value) WHERE s.name = $2) r) n LEFT JOIN "quaystore".queues q ON q.name = n.queue) SELECT 1 FROM advanced;

-- tick::ADVANCE_AND_ENQUEUE(now, name, spec, time_zone, queue, was_at, next_at, fired_at, boundaries)
WITH advanced AS ( UPDATE "quaystore".schedules SET next_at = $7 WHERE name = $2 AND next_at + 0 = $6 AND spec = $3 AND time_zone = $4 AND queue = $5 AND paused + 0 = 0 RETURNING *), enqueued AS (INSERT INTO "quaystore".jobs (queue, payload, priority, key, dedupe_key, follow_up, scheduled_for, enqueued_at, run_at, expires_at, state, due_at, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms) SELECT n.queue, n.payload, n.priority, n.key, n.dedupe_key, n.follow_up, n.scheduled_for, n.now, n.ready_at, CASE WHEN n.now + n.expires_in_ms > 9007199254740991 THEN 9007199254740991 ELSE n.now + n.expires_in_ms END, CASE WHEN n.follow_up = 1 OR n.ready_at > n.now THEN 'waiting' ELSE 'ready' END, CASE WHEN n.follow_up = 1 THEN 9007199254740991 WHEN n.ready_at > n.now THEN n.ready_at END, coalesce(n.max_attempts, q.max_attempts, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 5 ELSE 3 END), coalesce(n.visibility_ms, q.visibility_ms, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 60000 ELSE 300000 END), coalesce(n.backoff_base_ms, q.backoff_base_ms, 5000), coalesce(n.backoff_max_ms, q.backoff_max_ms, 3600000), coalesce(n.result_ttl_ms, q.result_ttl_ms), coalesce(n.dead_retention_ms, q.dead_retention_ms) FROM ( SELECT r.*, coalesce(CASE WHEN r.now + r.delay_ms > 9007199254740991 THEN 9007199254740991 ELSE r.now + r.delay_ms END, r.run_at, r.now) AS ready_at FROM ( SELECT coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) AS now, s.queue, s.payload, CAST(NULL AS bigint) AS delay_ms, coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) AS run_at, s.priority, s.expires_in_ms, CAST(NULL AS text) AS key, CAST(NULL AS text) AS dedupe_key, 0 AS follow_up, list.value AS scheduled_for, s.max_attempts, s.visibility_ms, s.backoff_base_ms, s.backoff_max_ms, s.result_ttl_ms, s.dead_retention_ms FROM advanced s, unnest($9) list(value) WHERE s.name = $2) r) n LEFT JOIN "quaystore".queues q ON q.name = n.queue) SELECT 1 FROM advanced;

-- tick::DUE(now, until, limit, skip)
SELECT name, spec, time_zone, missed, queue, next_at, octet_length(payload) FROM "quaystore".schedules WHERE paused = 0 AND next_at <= $2 ORDER BY next_at LIMIT $3 OFFSET $4;

-- tick::FIRST_AFTER(now, after)
SELECT min(next_at) FROM "quaystore".schedules WHERE paused = 0 AND next_at > $2;

-- timers::BURY_EXPIRED(now, ids)
UPDATE "quaystore".jobs SET state = 'dead', follow_up = 0, died_at = coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint), last_error = 'expired', due_at = coalesce(CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + dead_retention_ms > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + dead_retention_ms END, 9007199254740991) WHERE id = ANY($2);

-- timers::BURY_LAPSED(now, ids)
UPDATE "quaystore".jobs SET state = 'dead', follow_up = 0, died_at = coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint), last_error = 'max attempts exceeded', due_at = coalesce(CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + dead_retention_ms > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + dead_retention_ms END, 9007199254740991) WHERE id = ANY($2) AND attempts >= max_attempts RETURNING id;

-- timers::DELAY_OVER(now, queue)
SELECT id, octet_length(payload) FROM "quaystore".jobs WHERE queue = $2 AND state = 'waiting' AND due_at <= coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) LIMIT 1000 FOR NO KEY UPDATE SKIP LOCKED;

-- timers::END_DELAYS(now, ids)
UPDATE "quaystore".jobs SET state = 'ready', due_at = NULL WHERE id = ANY($2);

-- timers::EXPIRED(now, queue, states)
SELECT id, octet_length(payload) FROM "quaystore".jobs WHERE queue = $2 AND state = ANY($3) AND expires_at <= coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) LIMIT 1000 FOR UPDATE SKIP LOCKED;

-- timers::LAPSED(now, queue)
SELECT id, octet_length(payload) FROM "quaystore".jobs WHERE queue = $2 AND state = 'running' AND due_at <= coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) LIMIT 1000 FOR UPDATE SKIP LOCKED;

-- timers::SET_ASIDE_EXPIRED(now, ids)
UPDATE "quaystore".jobs SET state = 'waiting', run_at = run_at, due_at = 9007199254740991 WHERE id = ANY($2);

-- timers::TAKE_BACK_LAPSED(now, ids)
UPDATE "quaystore".jobs SET state = 'ready', due_at = NULL, run_at = run_at WHERE id = ANY($2) AND attempts < max_attempts RETURNING id;

-- wakes::ECHO(now, to, message)
SELECT pg_notify($2, $3);
