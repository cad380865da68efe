-- ack::ACK(now, id, token, no_ms, result, queue, is_recorded)
DELETE FROM quaystore_jobs WHERE id = +?2 AND token = +?3 AND state = 'running' AND coalesce(due_at, 0) > +?1;

-- ack::ACK_RANGE(now, queue, first, count, token, deadline)
DELETE FROM quaystore_jobs INDEXED BY quaystore_jobs_due WHERE queue = +?2 AND due_at = +?6 AND id >= +?3 AND id < +?3 + +?4 AND id = id AND token = +?5 AND state = 'running' AND coalesce(due_at, 0) > +?1 AND +?4 = ( SELECT count(*) FROM quaystore_jobs INDEXED BY quaystore_jobs_due WHERE queue = +?2 AND due_at = +?6 AND id >= +?3 AND id < +?3 + +?4 AND id = id AND token = +?5 AND state = 'running' AND coalesce(due_at, 0) > +?1);

-- ack::COPY_RANGE(now, queue, first, count, token, deadline, history_ms)
INSERT INTO quaystore_history ( state, finished_at, due_at, last_error, id, queue, token, key, dedupe_key, expires_at, priority, run_at, attempts, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, enqueued_at, scheduled_for, claimed_at, died_at, worker, payload) SELECT 'done', +?1, CASE WHEN +?1 + +?7 > 9007199254740991 THEN 9007199254740991 ELSE +?1 + +?7 END, last_error, id, queue, token, key, dedupe_key, expires_at, priority, run_at, attempts, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, enqueued_at, scheduled_for, claimed_at, died_at, worker, payload FROM quaystore_jobs INDEXED BY quaystore_jobs_due WHERE queue = +?2 AND due_at = +?6 AND id >= +?3 AND id < +?3 + +?4 AND id = id AND token = +?5 AND state = 'running' AND coalesce(due_at, 0) > +?1 ON CONFLICT DO NOTHING;

-- ack::KEEP_RESULT(now, id, token, no_ms, result)
INSERT INTO quaystore_results (id, queue, expires_at, result) SELECT id, queue, CASE WHEN +?1 + result_ttl_ms > 9007199254740991 THEN 9007199254740991 ELSE +?1 + result_ttl_ms END, coalesce(+?5, 'null') FROM quaystore_jobs WHERE result_ttl_ms IS NOT NULL AND id = +?2 AND token = +?3 AND state = 'running' AND coalesce(due_at, 0) > +?1;

-- advance::FENCE(now, runs, tokens)
SELECT id, token, +?1 FROM quaystore_jobs WHERE id = +?2 AND token = +?3 AND state = 'running' AND coalesce(due_at, 0) > +?1;

-- advance::LOAD(now, runs, most_bytes)
SELECT job_id, id, nonce, parent, version, input FROM quaystore_runs WHERE job_id = +?2 AND coalesce(octet_length(input) <= +?3, true);

-- advance::NOTE_FAILED_CALLS(now, run, call)
UPDATE quaystore_runs SET failed_calls = +?3 WHERE job_id = +?2;

-- bulk::THOSE_OF_QUEUE(now, queue, ids)
SELECT id FROM quaystore_jobs WHERE id = +?3 AND queue || '' = +?2 UNION ALL SELECT id FROM quaystore_history WHERE id = +?3 AND queue || '' = +?2;

-- bulk::THOSE_OF_QUEUE(now, queue, ids)
SELECT id FROM quaystore_jobs WHERE id = +?3 AND queue || '' = +?2;

-- cancel::DELETE_JOBS(now, runs)
DELETE FROM quaystore_jobs WHERE id = +?2;

-- cancel::END_CANCELLING(now, run)
UPDATE quaystore_runs SET is_cancelling = NULL WHERE job_id = +?2 AND NOT EXISTS ( SELECT 1 FROM quaystore_runs c INDEXED BY quaystore_runs_live_children WHERE c.parent = +?2 AND c.state = 'live');

-- cancel::LIVE_CHILDREN(now, parent, limit)
SELECT job_id, octet_length(input) FROM quaystore_runs INDEXED BY quaystore_runs_live_children WHERE parent = +?2 AND state = 'live' ORDER BY job_id LIMIT +?3;

-- cancel::NEXT_CANCELLING(now)
SELECT job_id FROM quaystore_runs INDEXED BY quaystore_runs_cancelling WHERE is_cancelling = 1 ORDER BY job_id LIMIT 1;

-- candidates::IDS_OF_KEY(now, queue, key, states)
SELECT id FROM quaystore_jobs INDEXED BY quaystore_jobs_key WHERE queue = +?2 AND state = +?4 AND key = +?3 LIMIT 1000;

-- candidates::NEWER(now, queue, id)
SELECT id, CASE queue WHEN +?2 THEN 1 ELSE 0 END FROM quaystore_jobs WHERE id > +?3 ORDER BY id LIMIT 1000;

-- candidates::NEWER_DEAD(now, queue, id)
SELECT id, 1 FROM quaystore_jobs INDEXED BY quaystore_jobs_dead WHERE queue = +?2 AND died_at IS NOT NULL AND id > +?3 ORDER BY id LIMIT 1000;

-- candidates::NEWER_IN_HISTORY(now, queue, key, id)
SELECT id FROM ( SELECT id FROM quaystore_history INDEXED BY quaystore_history_queue WHERE +?3 IS NULL AND queue = +?2 AND id > +?4 ORDER BY id LIMIT 1000) of_any_key UNION ALL SELECT id FROM ( SELECT id FROM quaystore_history INDEXED BY quaystore_history_key WHERE key = +?3 AND queue = +?2 AND id > +?4 ORDER BY id LIMIT 1000) of_one_key;

-- candidates::OLDER(now, queue, id)
SELECT id, CASE queue WHEN +?2 THEN 1 ELSE 0 END FROM quaystore_jobs WHERE id < +?3 ORDER BY id DESC LIMIT 1000;

-- candidates::OLDER_DEAD(now, queue, id)
SELECT id, 1 FROM quaystore_jobs INDEXED BY quaystore_jobs_dead WHERE queue = +?2 AND died_at IS NOT NULL AND id < +?3 ORDER BY id DESC LIMIT 1000;

-- candidates::OLDER_IN_HISTORY(now, queue, key, id)
SELECT id FROM ( SELECT id FROM quaystore_history INDEXED BY quaystore_history_queue WHERE +?3 IS NULL AND queue = +?2 AND id < +?4 ORDER BY id DESC LIMIT 1000) of_any_key UNION ALL SELECT id FROM ( SELECT id FROM quaystore_history INDEXED BY quaystore_history_key WHERE key = +?3 AND queue = +?2 AND id < +?4 ORDER BY id DESC LIMIT 1000) of_one_key;

-- check_in::ADD_TOTALS(now, queue, done, failed, dead, waits, wait_ms, longest_wait_ms, runs, run_ms, longest_run_ms)
INSERT INTO quaystore_totals AS t ( minute, queue, done, failed, dead, waits, wait_ms, longest_wait_ms, runs, run_ms, longest_run_ms) SELECT minute, +?2, +?3, +?4, +?5, +?6, +?7, +?8, +?9, +?10, +?11 FROM (SELECT +?1 - +?1 % 60000 AS minute UNION SELECT 9007199254740991) minutes WHERE true ON CONFLICT (minute, queue) DO UPDATE SET done = t.done + +?3, failed = t.failed + +?4, dead = t.dead + +?5, waits = t.waits + +?6, wait_ms = CASE WHEN t.wait_ms + +?7 > 9007199254740991 THEN 9007199254740991 ELSE t.wait_ms + +?7 END, longest_wait_ms = max(t.longest_wait_ms, +?8), runs = t.runs + +?9, run_ms = CASE WHEN t.run_ms + +?10 > 9007199254740991 THEN 9007199254740991 ELSE t.run_ms + +?10 END, longest_run_ms = max(t.longest_run_ms, +?11);

-- check_in::DELETE_OLD_MINUTES(now, keep_ms)
DELETE FROM quaystore_totals WHERE (minute, queue) = ( SELECT minute, queue FROM quaystore_totals WHERE minute < +?1 - +?2 ORDER BY minute LIMIT 1);

-- check_in::DELETE_OLD_WORKERS(now, keep_ms)
DELETE FROM quaystore_workers WHERE id = ( SELECT id FROM quaystore_workers INDEXED BY quaystore_workers_seen WHERE seen_at < +?1 - +?2 LIMIT 1);

-- check_in::FORGET_WORKER(now, id)
DELETE FROM quaystore_workers WHERE id = +?2;

-- check_in::SEE_WORKER(now, id, queue, name, host, process, concurrency, running, number)
INSERT INTO quaystore_workers AS w ( id, queue, name, host, process, concurrency, running, started_at, seen_at, report) VALUES (+?2, +?3, +?4, +?5, +?6, +?7, +?8, +?1, +?1, +?9) ON CONFLICT (id) DO UPDATE SET running = +?8, seen_at = +?1, report = +?9 WHERE w.report < +?9;

-- children::ENDINGS(now, queue, ids)
SELECT state, coalesce(result, substr(error, 1, 1000)) FROM (SELECT 1) one LEFT JOIN quaystore_runs INDEXED BY quaystore_runs_id ON queue = +?2 AND id = +?3;

-- claim_guard::STILL_VALID(now, id, token)
SELECT id, token FROM quaystore_jobs WHERE id = +?2 AND token = +?3 AND state = 'running' AND coalesce(due_at, 0) > +?1;

-- controls::COUNT_RUNNING(now, queue, limit)
SELECT count(*) FROM ( SELECT 1 FROM quaystore_jobs INDEXED BY quaystore_jobs_due WHERE queue = +?2 AND state = 'running' AND due_at IS NOT NULL LIMIT +?3) running;

-- counts::QUEUE(now, queue, most)
SELECT ready.count, ready.oldest, ended.count, ended.oldest, held.count, held.oldest, waiting.count, waiting.retrying, waiting.behind, (SELECT count(*) FROM ( SELECT 1 FROM quaystore_jobs INDEXED BY quaystore_jobs_due WHERE queue = +?2 AND state = 'running' AND due_at > +?1 LIMIT +?3) running), (SELECT count(*) FROM ( SELECT 1 FROM quaystore_jobs INDEXED BY quaystore_jobs_dead WHERE queue = +?2 AND died_at IS NOT NULL LIMIT +?3) dead) FROM (SELECT count(*) AS count, min(run_at) AS oldest FROM ( SELECT run_at FROM quaystore_jobs INDEXED BY quaystore_jobs_ready WHERE queue = +?2 AND state = 'ready' LIMIT +?3) jobs) ready, (SELECT count(*) AS count, min(due_at) AS oldest FROM ( SELECT due_at FROM quaystore_jobs INDEXED BY quaystore_jobs_due WHERE queue = +?2 AND state IN ('waiting', 'running') AND due_at <= +?1 LIMIT +?3) jobs) ended, (SELECT count(*) AS count, min(run_at) AS oldest FROM ( SELECT run_at FROM quaystore_jobs INDEXED BY quaystore_jobs_key WHERE queue = +?2 AND state = 'held' AND key IS NOT NULL LIMIT +?3) jobs) held, (SELECT count(*) AS count, count(CASE WHEN attempts > 0 AND due_at < 9007199254740991 THEN 1 END) AS retrying, count(CASE follow_up WHEN 1 THEN 1 END) AS behind FROM ( SELECT attempts, due_at, follow_up FROM quaystore_jobs INDEXED BY quaystore_jobs_due WHERE queue = +?2 AND state = 'waiting' AND due_at > +?1 LIMIT +?3) jobs) waiting;

-- cursor::NEWEST_ID(now)
SELECT max(id) FROM ( SELECT max(id) AS id FROM quaystore_jobs ) newest;

-- cursor::NEWEST_ID(now)
SELECT max(id) FROM ( SELECT max(id) AS id FROM quaystore_jobs UNION ALL SELECT max(id) FROM quaystore_history) newest;

-- dead::NEWEST_ERRORS(now, queue)
SELECT id, substr(last_error, 1, 200) FROM quaystore_jobs INDEXED BY quaystore_jobs_dead WHERE queue = +?2 AND died_at IS NOT NULL ORDER BY id DESC LIMIT 1000;

-- dead::WHOLE_ERROR(now, id)
SELECT last_error FROM quaystore_jobs WHERE id = +?2;

-- dedupe::BURY_EXPIRED(now, queue, payload, delay_ms, run_at, priority, expires_in_ms, key, dedupe_key, replace, job_attempts, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms)
UPDATE quaystore_jobs SET state = 'dead', follow_up = 0, died_at = +?1, last_error = 'expired', due_at = coalesce(CASE WHEN +?1 + dead_retention_ms > 9007199254740991 THEN 9007199254740991 ELSE +?1 + dead_retention_ms END, 9007199254740991) WHERE id = ( SELECT d.id FROM quaystore_jobs d INDEXED BY quaystore_jobs_dedupe WHERE d.queue = +?2 AND d.dedupe_key = +?9 AND d.died_at IS NULL AND (d.state <> 'running' OR coalesce(d.due_at, 0) <= +?1) AND coalesce(d.expires_at, 9007199254740991) <= +?1 );

-- dedupe::NEWEST(now, queue, payload, delay_ms, run_at, priority, expires_in_ms, key, dedupe_key, replace, job_attempts, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms)
SELECT d.id FROM quaystore_jobs d INDEXED BY quaystore_jobs_dedupe WHERE d.queue = +?2 AND d.dedupe_key = +?9 AND d.died_at IS NULL ORDER BY d.follow_up DESC LIMIT 1;

-- dedupe::UPSERT(now, queue, payload, delay_ms, run_at, priority, expires_in_ms, key, dedupe_key, replace, job_attempts, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms)
INSERT INTO quaystore_jobs (queue, payload, priority, key, dedupe_key, follow_up, scheduled_for, enqueued_at, run_at, expires_at, state, due_at, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms) SELECT n.queue, n.payload, n.priority, n.key, n.dedupe_key, n.follow_up, n.scheduled_for, n.now, n.ready_at, CASE WHEN n.now + n.expires_in_ms > 9007199254740991 THEN 9007199254740991 ELSE n.now + n.expires_in_ms END, CASE WHEN n.follow_up = 1 OR n.ready_at > n.now THEN 'waiting' ELSE 'ready' END, CASE WHEN n.follow_up = 1 THEN 9007199254740991 WHEN n.ready_at > n.now THEN n.ready_at END, coalesce(n.max_attempts, q.max_attempts, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 5 ELSE 3 END), coalesce(n.visibility_ms, q.visibility_ms, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 60000 ELSE 300000 END), coalesce(n.backoff_base_ms, q.backoff_base_ms, 5000), coalesce(n.backoff_max_ms, q.backoff_max_ms, 3600000), coalesce(n.result_ttl_ms, q.result_ttl_ms), coalesce(n.dead_retention_ms, q.dead_retention_ms) FROM ( SELECT r.*, coalesce(CASE WHEN r.now + r.delay_ms > 9007199254740991 THEN 9007199254740991 ELSE r.now + r.delay_ms END, r.run_at, r.now) AS ready_at FROM ( SELECT +?3 AS payload, CASE WHEN +?10 AND EXISTS (SELECT 1 FROM quaystore_jobs d INDEXED BY quaystore_jobs_dedupe WHERE d.queue = +?2 AND d.dedupe_key = +?9 AND d.died_at IS NULL AND d.state = 'running') THEN 1 ELSE 0 END AS follow_up, +?4 AS delay_ms, +?5 AS run_at, +?6 AS priority, +?7 AS expires_in_ms, +?8 AS key, +?9 AS dedupe_key, coalesce(+?11, +?12) AS max_attempts, +?1 AS now, +?2 AS queue, CAST(NULL AS bigint) AS scheduled_for, +?13 AS visibility_ms, +?14 AS backoff_base_ms, +?15 AS backoff_max_ms, +?16 AS result_ttl_ms, +?17 AS dead_retention_ms) r) n LEFT JOIN quaystore_queues q ON q.name = n.queue WHERE true ON CONFLICT (queue, dedupe_key, follow_up) WHERE dedupe_key IS NOT NULL AND died_at IS NULL DO UPDATE SET payload = excluded.payload, state = excluded.state, due_at = excluded.due_at, run_at = excluded.run_at, expires_at = excluded.expires_at, attempts = 0, max_attempts = excluded.max_attempts WHERE +?10;

-- end::COUNT_ENDED(now, parent, call, count, bytes)
UPDATE quaystore_journal SET live_children = live_children - +?4, child_bytes = child_bytes + +?5 WHERE run = +?2 AND name = +?3 AND part = 0 AND state = 'waiting' RETURNING live_children;

-- end::END_RUNS(now, runs, results, state)
UPDATE quaystore_runs AS r SET state = +?4, finished_at = +?1, due_at = CASE WHEN +?1 + retention_ms > 9007199254740991 THEN 9007199254740991 ELSE +?1 + retention_ms END, result = +?3, error = ( SELECT CASE j.last_error WHEN 'max attempts exceeded' THEN 'its worker vanished 5 times while the run made no progress; it may be what kills its process' ELSE j.last_error END FROM quaystore_jobs j WHERE j.id = job_id), is_cancelling = CASE WHEN +?4 = 'cancelled' THEN ( SELECT 1 FROM quaystore_runs c INDEXED BY quaystore_runs_live_children WHERE c.parent = r.job_id AND c.state = 'live' LIMIT 1) END WHERE job_id = +?2 AND state || '' = 'live' RETURNING job_id, queue, id, parent, parent_call, coalesce(octet_length(result), 0);

-- end::WAKE_PARENT(now, parent)
UPDATE quaystore_jobs SET state = CASE WHEN 0 > 0 THEN 'waiting' ELSE 'ready' END, due_at = CASE WHEN 0 > 0 THEN CASE WHEN +?1 + 0 > 9007199254740991 THEN 9007199254740991 ELSE +?1 + 0 END END, run_at = coalesce(CASE WHEN +?1 + 0 > 9007199254740991 THEN 9007199254740991 ELSE +?1 + 0 END, run_at) WHERE id = +?2 AND state = 'waiting' RETURNING queue;

-- enqueue::INSERT_ALIKE(now, queue, payload, delay_ms, run_at, priority, expires_in_ms, key, dedupe_key, replace, job_attempts, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms)
INSERT INTO quaystore_jobs (queue, payload, priority, key, dedupe_key, follow_up, scheduled_for, enqueued_at, run_at, expires_at, state, due_at, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms) WITH job (queue, payload, priority, key, dedupe_key, follow_up, scheduled_for, enqueued_at, run_at, expires_at, state, due_at, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms) AS MATERIALIZED (SELECT n.queue, n.payload, n.priority, n.key, n.dedupe_key, n.follow_up, n.scheduled_for, n.now, n.ready_at, CASE WHEN n.now + n.expires_in_ms > 9007199254740991 THEN 9007199254740991 ELSE n.now + n.expires_in_ms END, CASE WHEN n.follow_up = 1 OR n.ready_at > n.now THEN 'waiting' ELSE 'ready' END, CASE WHEN n.follow_up = 1 THEN 9007199254740991 WHEN n.ready_at > n.now THEN n.ready_at END, coalesce(n.max_attempts, q.max_attempts, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 5 ELSE 3 END), coalesce(n.visibility_ms, q.visibility_ms, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 60000 ELSE 300000 END), coalesce(n.backoff_base_ms, q.backoff_base_ms, 5000), coalesce(n.backoff_max_ms, q.backoff_max_ms, 3600000), coalesce(n.result_ttl_ms, q.result_ttl_ms), coalesce(n.dead_retention_ms, q.dead_retention_ms) FROM ( SELECT r.*, coalesce(CASE WHEN r.now + r.delay_ms > 9007199254740991 THEN 9007199254740991 ELSE r.now + r.delay_ms END, r.run_at, r.now) AS ready_at FROM (SELECT NULL AS payload, 0 AS follow_up, +?4 AS delay_ms, +?5 AS run_at, +?6 AS priority, +?7 AS expires_in_ms, +?8 AS key, +?9 AS dedupe_key, coalesce(+?11, +?12) AS max_attempts, +?1 AS now, +?2 AS queue, CAST(NULL AS bigint) AS scheduled_for, +?13 AS visibility_ms, +?14 AS backoff_base_ms, +?15 AS backoff_max_ms, +?16 AS result_ttl_ms, +?17 AS dead_retention_ms) r) n LEFT JOIN quaystore_queues q ON q.name = n.queue) SELECT queue, list.value, priority, job.key, dedupe_key, follow_up, scheduled_for, enqueued_at, run_at, expires_at, state, due_at, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms FROM job CROSS JOIN json_each(+?3) list;

-- enqueue::INSERT_ONE(now, queue, payload, delay_ms, run_at, priority, expires_in_ms, key, dedupe_key, replace, job_attempts, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms)
INSERT INTO quaystore_jobs (queue, payload, priority, key, dedupe_key, follow_up, scheduled_for, enqueued_at, run_at, expires_at, state, due_at, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms) SELECT n.queue, n.payload, n.priority, n.key, n.dedupe_key, n.follow_up, n.scheduled_for, n.now, n.ready_at, CASE WHEN n.now + n.expires_in_ms > 9007199254740991 THEN 9007199254740991 ELSE n.now + n.expires_in_ms END, CASE WHEN n.follow_up = 1 OR n.ready_at > n.now THEN 'waiting' ELSE 'ready' END, CASE WHEN n.follow_up = 1 THEN 9007199254740991 WHEN n.ready_at > n.now THEN n.ready_at END, coalesce(n.max_attempts, q.max_attempts, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 5 ELSE 3 END), coalesce(n.visibility_ms, q.visibility_ms, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 60000 ELSE 300000 END), coalesce(n.backoff_base_ms, q.backoff_base_ms, 5000), coalesce(n.backoff_max_ms, q.backoff_max_ms, 3600000), coalesce(n.result_ttl_ms, q.result_ttl_ms), coalesce(n.dead_retention_ms, q.dead_retention_ms) FROM ( SELECT r.*, coalesce(CASE WHEN r.now + r.delay_ms > 9007199254740991 THEN 9007199254740991 ELSE r.now + r.delay_ms END, r.run_at, r.now) AS ready_at FROM (SELECT +?3 AS payload, 0 AS follow_up, +?4 AS delay_ms, +?5 AS run_at, +?6 AS priority, +?7 AS expires_in_ms, +?8 AS key, +?9 AS dedupe_key, coalesce(+?11, +?12) AS max_attempts, +?1 AS now, +?2 AS queue, CAST(NULL AS bigint) AS scheduled_for, +?13 AS visibility_ms, +?14 AS backoff_base_ms, +?15 AS backoff_max_ms, +?16 AS result_ttl_ms, +?17 AS dead_retention_ms) r) n LEFT JOIN quaystore_queues q ON q.name = n.queue;

-- enqueue::LAST_ID(now)
SELECT last_insert_rowid();

-- expire::DELETE_DEAD_JOBS(now, runs)
DELETE FROM quaystore_jobs WHERE id = +?2;

-- expire::DELETE_INBOXES(now, runs)
DELETE FROM quaystore_inbox WHERE run = +?2;

-- expire::DELETE_JOURNALS(now, runs)
DELETE FROM quaystore_journal WHERE run = +?2;

-- expire::DELETE_RUNS(now, runs)
DELETE FROM quaystore_runs WHERE job_id = +?2;

-- expire::EXPIRED(now, queue, limit)
SELECT job_id, EXISTS ( SELECT 1 FROM quaystore_runs p WHERE p.job_id = r.parent AND p.state || '' IN ('live', 'failed') AND (SELECT state FROM quaystore_journal WHERE run = r.parent AND name = r.parent_call AND part = 0) IN ('waiting', CASE p.state WHEN 'failed' THEN 'failed' ELSE 'waiting' END)) OR is_cancelling IS NOT NULL, (SELECT count(*) FROM quaystore_journal WHERE run = job_id) + (SELECT count(*) FROM quaystore_inbox WHERE run = job_id), (SELECT CAST(coalesce(sum(octet_length(text)), 0) AS bigint) FROM quaystore_journal WHERE run = job_id) + inbox_bytes + octet_length(input) + coalesce(octet_length(result), 0) FROM quaystore_runs r INDEXED BY quaystore_runs_due WHERE queue = +?2 AND due_at <= +?1 ORDER BY due_at LIMIT +?3;

-- expire::KEEP(now, runs)
UPDATE quaystore_runs SET due_at = CASE WHEN +?1 + 3600000 > 9007199254740991 THEN 9007199254740991 ELSE +?1 + 3600000 END WHERE job_id = +?2;

-- extras::WRITE_EXTRAS(now, queue, sets_history, history_ms, fair)
INSERT INTO quaystore_queue_extras AS e (queue, history_ms, fair) VALUES (+?2, +?4, coalesce(+?5, 0)) ON CONFLICT (queue) DO UPDATE SET history_ms = CASE +?3 WHEN 1 THEN +?4 ELSE e.history_ms END, fair = coalesce(+?5, e.fair);

-- failures::RECORD(now, ids, errors, stacks, process)
INSERT INTO quaystore_job_notes (job_id, number, at, attempt, worker, text, stack) SELECT id, token, min(due_at, +?1), attempts, coalesce(worker, +?5), +?3, +?4 FROM quaystore_jobs WHERE id = +?2 ON CONFLICT DO NOTHING;

-- failures::TRIM(now, ids, latest_kept)
DELETE FROM quaystore_job_notes AS n WHERE n.job_id = +?2 AND n.number > ( SELECT min(f.number) FROM quaystore_job_notes f WHERE f.job_id = n.job_id AND f.number > 0) AND n.number <= ( SELECT f.number FROM quaystore_job_notes f WHERE f.job_id = n.job_id ORDER BY f.number DESC LIMIT 1 OFFSET +?3);

-- fair::BEST_OF_KEYS(now, queue, keys, places, depth)
SELECT +?4, id FROM quaystore_jobs INDEXED BY quaystore_jobs_key WHERE queue = +?2 AND state = 'ready' AND key = +?3 ORDER BY priority DESC, run_at, id LIMIT +?5;

-- fair::NEXT_KEYS(now, queue, after, limit)
WITH RECURSIVE turns(key, id, run_at) AS ( SELECT +?3, NULL, NULL UNION ALL SELECT j.key, j.id, j.run_at FROM turns CROSS JOIN quaystore_jobs j WHERE j.id = ( SELECT k.id FROM quaystore_jobs k INDEXED BY quaystore_jobs_key WHERE k.queue = +?2 AND k.state = 'ready' AND k.key > turns.key ORDER BY k.key, k.priority DESC, k.run_at, k.id LIMIT 1) LIMIT +?4 + 1) SELECT key, id, run_at FROM turns WHERE id IS NOT NULL;

-- fair::NOTE_TURNS(now, queue, first_key, last_key, went_round)
UPDATE quaystore_queue_extras SET last_key = +?4, round_began_at = CASE WHEN +?5 = 0 AND last_key < +?3 THEN round_began_at ELSE +?1 END, round_newest_id = CASE WHEN +?5 = 0 AND last_key < +?3 THEN round_newest_id ELSE (SELECT max(id) FROM quaystore_jobs) END WHERE queue = +?2;

-- fair::READY_HEADS(now, queue, keys, places)
SELECT +?4, id, run_at FROM ( SELECT id, run_at, state FROM quaystore_jobs INDEXED BY quaystore_jobs_line WHERE queue = +?2 AND key = +?3 AND died_at IS NULL ORDER BY coalesce(place, id), id LIMIT 1) WHERE state = 'ready';

-- fair::ROUND(now, queue)
SELECT last_key, round_began_at, round_newest_id FROM quaystore_queue_extras WHERE queue = +?2;

-- fire::BURY_EXPIRED(now, queue, dedupe_key)
UPDATE quaystore_jobs SET state = 'dead', follow_up = 0, died_at = +?1, last_error = 'expired', due_at = coalesce(CASE WHEN +?1 + dead_retention_ms > 9007199254740991 THEN 9007199254740991 ELSE +?1 + dead_retention_ms END, 9007199254740991) WHERE id = ( SELECT d.id FROM quaystore_jobs d INDEXED BY quaystore_jobs_dedupe WHERE d.queue = +?2 AND d.dedupe_key = +?3 AND d.died_at IS NULL AND (d.state <> 'running' OR coalesce(d.due_at, 0) <= +?1) AND coalesce(d.expires_at, 9007199254740991) <= +?1 );

-- fire::DUPLICATE(now, queue, dedupe_key)
SELECT d.id FROM quaystore_jobs d INDEXED BY quaystore_jobs_dedupe WHERE d.queue = +?2 AND d.dedupe_key = +?3 AND d.died_at IS NULL ORDER BY d.follow_up DESC LIMIT 1;

-- fire::ENQUEUE(now, name, boundaries, key, dedupe_key)
INSERT INTO quaystore_jobs (queue, payload, priority, key, dedupe_key, follow_up, scheduled_for, enqueued_at, run_at, expires_at, state, due_at, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms) SELECT n.queue, n.payload, n.priority, n.key, n.dedupe_key, n.follow_up, n.scheduled_for, n.now, n.ready_at, CASE WHEN n.now + n.expires_in_ms > 9007199254740991 THEN 9007199254740991 ELSE n.now + n.expires_in_ms END, CASE WHEN n.follow_up = 1 OR n.ready_at > n.now THEN 'waiting' ELSE 'ready' END, CASE WHEN n.follow_up = 1 THEN 9007199254740991 WHEN n.ready_at > n.now THEN n.ready_at END, coalesce(n.max_attempts, q.max_attempts, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 5 ELSE 3 END), coalesce(n.visibility_ms, q.visibility_ms, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 60000 ELSE 300000 END), coalesce(n.backoff_base_ms, q.backoff_base_ms, 5000), coalesce(n.backoff_max_ms, q.backoff_max_ms, 3600000), coalesce(n.result_ttl_ms, q.result_ttl_ms), coalesce(n.dead_retention_ms, q.dead_retention_ms) FROM ( SELECT r.*, coalesce(CASE WHEN r.now + r.delay_ms > 9007199254740991 THEN 9007199254740991 ELSE r.now + r.delay_ms END, r.run_at, r.now) AS ready_at FROM ( SELECT +?1 AS now, s.queue, s.payload, CAST(NULL AS bigint) AS delay_ms, +?1 AS run_at, s.priority, s.expires_in_ms, +?4 AS key, +?5 AS dedupe_key, 0 AS follow_up, list.value AS scheduled_for, s.max_attempts, s.visibility_ms, s.backoff_base_ms, s.backoff_max_ms, s.result_ttl_ms, s.dead_retention_ms FROM quaystore_schedules s, json_each(+?3) list WHERE s.name = +?2) r) n LEFT JOIN quaystore_queues q ON q.name = n.queue WHERE true ON CONFLICT DO NOTHING RETURNING id;

-- fire::NOTE_FIRED(now, name)
UPDATE quaystore_schedules SET last_fired_at = +?1 WHERE name = +?2;

-- fire::RUN_STAMPS(now, name)
SELECT payload, priority, version, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms FROM quaystore_schedules WHERE name = +?2;

-- follow_ups::BURY_EXPIRED(now, ids)
UPDATE quaystore_jobs SET state = 'dead', follow_up = 0, died_at = +?1, last_error = 'expired', due_at = coalesce(CASE WHEN +?1 + dead_retention_ms > 9007199254740991 THEN 9007199254740991 ELSE +?1 + dead_retention_ms END, 9007199254740991) WHERE id = ( SELECT ( SELECT d.id FROM quaystore_jobs d INDEXED BY quaystore_jobs_dedupe WHERE d.queue = j.queue AND d.dedupe_key = j.dedupe_key AND d.died_at IS NULL AND d.follow_up = 1 AND coalesce(d.expires_at, 9007199254740991) <= +?1) FROM quaystore_jobs j WHERE j.id = +?2);

-- follow_ups::WITH_DEDUPE_KEY(now, ids)
SELECT id FROM quaystore_jobs WHERE id = +?2 AND dedupe_key || '' IS NOT NULL;

-- format::STORED_ADDITIONS(now)
SELECT coalesce(max(number), 0) FROM quaystore_additions;

-- format::STORED_VERSION(now)
SELECT version FROM quaystore_format;

-- format::TABLES(now)
SELECT EXISTS (SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = 'quaystore_format'), EXISTS (SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = 'quaystore_additions'), 1;

-- future::DUE_LAST(now, queue, state)
SELECT id, coalesce(claimed_at, enqueued_at), +?1 FROM quaystore_jobs INDEXED BY quaystore_jobs_due WHERE queue = +?2 AND state = +?3 AND due_at < 9007199254740991 ORDER BY due_at DESC LIMIT 1;

-- future::PAUSE_BEGAN(now, queue)
SELECT began_at, +?1 FROM quaystore_pauses WHERE queue = +?2 AND paused_until < 9007199254740991 AND paused_until = (SELECT q.paused_until FROM quaystore_queues q WHERE q.name = +?2);

-- heartbeat::HEARTBEAT(now, id, token, lease_ms, no_text)
UPDATE quaystore_jobs SET due_at = CASE WHEN +?1 + +?4 > 9007199254740991 THEN 9007199254740991 ELSE +?1 + +?4 END WHERE id = +?2 AND token = +?3 AND state = 'running' AND coalesce(due_at, 0) > +?1;

-- heartbeat::RENEW(now, id, token, lease_ms, no_text)
UPDATE quaystore_jobs SET due_at = max(due_at, CASE WHEN +?1 + +?4 > 9007199254740991 THEN 9007199254740991 ELSE +?1 + +?4 END) WHERE id = +?2 AND token = +?3 AND state = 'running' AND coalesce(due_at, 0) > +?1;

-- held::ADD_CHECKS(now, queue, keys)
INSERT INTO quaystore_key_checks (queue, key, due_at) SELECT +?2, +?3, 0;

-- held::BEST_HELD(now, queue, key, free, limit)
SELECT id FROM ( SELECT * FROM ( SELECT k.id, k.state, k.priority, k.run_at FROM quaystore_jobs k INDEXED BY quaystore_jobs_key WHERE k.queue = +?2 AND k.state = 'held' AND k.key = +?3 ORDER BY k.priority DESC, k.run_at, k.id LIMIT +?5) one_state UNION ALL SELECT * FROM ( SELECT k.id, k.state, k.priority, k.run_at FROM quaystore_jobs k INDEXED BY quaystore_jobs_key WHERE k.queue = +?2 AND k.state = 'ready' AND k.key = +?3 ORDER BY k.priority DESC, k.run_at, k.id LIMIT +?4) one_state ORDER BY priority DESC, run_at, id LIMIT +?4) best WHERE state = 'held';

-- held::DELETE_CHECKS(now, ids)
DELETE FROM quaystore_key_checks WHERE id = +?2;

-- held::DROP_ALL_CHECKS(now, queue)
DELETE FROM quaystore_key_checks INDEXED BY quaystore_key_checks_due WHERE queue = +?2;

-- held::DUE_CHECKS(now, queue, until, limit)
SELECT id, key FROM quaystore_key_checks INDEXED BY quaystore_key_checks_due WHERE queue = +?2 AND due_at <= +?3 LIMIT +?4;

-- held::FREE(now, ids)
UPDATE quaystore_jobs SET state = 'ready' WHERE state = 'held' AND id = +?2;

-- held::FREE_ALL(now, queue)
UPDATE quaystore_jobs INDEXED BY quaystore_jobs_key SET state = 'ready' WHERE queue = +?2 AND state = 'held' AND key IS NOT NULL;

-- held::HOLD(now, ids)
UPDATE quaystore_jobs SET state = 'held' WHERE id = +?2;

-- held::SIZE_IF_HELD(now, id)
SELECT octet_length(payload) FROM quaystore_jobs WHERE state = 'held' AND id = +?2;

-- history::COPY(now, ids, state, history_ms)
INSERT INTO quaystore_history ( state, finished_at, due_at, last_error, id, queue, token, key, dedupe_key, expires_at, priority, run_at, attempts, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, enqueued_at, scheduled_for, claimed_at, died_at, worker, payload) SELECT +?3, coalesce(died_at, +?1), CASE WHEN coalesce(died_at, +?1) + +?4 > 9007199254740991 THEN 9007199254740991 ELSE coalesce(died_at, +?1) + +?4 END, coalesce( CASE +?3 WHEN 'superseded' THEN ( SELECT text FROM quaystore_job_notes WHERE job_id = id AND number = token) END, last_error), id, queue, token, key, dedupe_key, expires_at, priority, run_at, attempts, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, enqueued_at, scheduled_for, claimed_at, died_at, worker, payload FROM quaystore_jobs WHERE id = +?2 AND coalesce(died_at, +?1) + +?4 > +?1 ON CONFLICT DO NOTHING;

-- history::DELETE(now, ids)
DELETE FROM quaystore_history WHERE id = +?2;

-- history::EXPIRED(now, queue, limit)
SELECT id, octet_length(payload) FROM quaystore_history INDEXED BY quaystore_history_due WHERE queue = +?2 AND due_at <= +?1 ORDER BY due_at LIMIT +?3;

-- history::KEEPING(now, queue, lowest_id, highest_id)
SELECT (SELECT history_ms FROM quaystore_queue_extras WHERE queue = +?2), EXISTS (SELECT 1 FROM quaystore_job_notes WHERE job_id BETWEEN +?3 AND +?4);

-- history::TAKE_BACK(now, ids)
DELETE FROM quaystore_history AS h WHERE h.id = +?2 AND (SELECT j.id FROM quaystore_jobs j WHERE j.id = h.id) IS NOT NULL;

-- inbox::COUNT_SIGNAL(now, queue, id, payload)
UPDATE quaystore_runs SET signals = signals + 1, inbox_count = inbox_count + 1, inbox_bytes = inbox_bytes + length(CAST(+?4 AS BLOB)) WHERE job_id = ( SELECT r.job_id FROM quaystore_runs r INDEXED BY quaystore_runs_id WHERE r.queue = +?2 AND r.id = +?3 AND r.state || '' = 'live' AND EXISTS (SELECT 1 FROM quaystore_inbox i WHERE i.run = r.job_id AND i.number = r.signals + 1));

-- inbox::COUNT_TAKEN(now, run, bytes)
UPDATE quaystore_runs SET inbox_count = inbox_count - 1, inbox_bytes = inbox_bytes - +?3 WHERE job_id = +?2;

-- inbox::DELETE_SIGNAL(now, run, number)
DELETE FROM quaystore_inbox WHERE run = +?2 AND number = +?3 AND dedupe_key IS NULL;

-- inbox::EMPTY_SIGNAL(now, run, number)
UPDATE quaystore_inbox SET payload = NULL WHERE run = +?2 AND number = +?3;

-- inbox::FIRST(now, run, names)
SELECT number, name, sent_at, payload FROM quaystore_inbox WHERE run = +?2 AND number = ( SELECT min(( SELECT min(i.number) FROM quaystore_inbox i INDEXED BY quaystore_inbox_name WHERE i.run = +?2 AND i.name = list.value AND i.payload IS NOT NULL)) FROM json_each(+?3) list);

-- inbox::KEEP_SIGNAL(now, queue, id, payload, name, dedupe_key)
INSERT INTO quaystore_inbox (run, number, name, dedupe_key, sent_at, payload) SELECT r.job_id, r.signals + 1, +?5, +?6, +?1, +?4 FROM quaystore_runs r INDEXED BY quaystore_runs_id WHERE r.queue = +?2 AND r.id = +?3 AND r.state || '' = 'live' ON CONFLICT DO NOTHING;

-- inbox::LOCK_INBOX(now, queue, id, payload)
SELECT (r.inbox_count >= 10000 OR r.inbox_bytes + length(CAST(+?4 AS BLOB)) > 33554432) FROM quaystore_runs r INDEXED BY quaystore_runs_id WHERE r.queue = +?2 AND r.id = +?3 AND r.state || '' = 'live';

-- inbox::WAKE_FOR_SIGNAL(now, queue, id, payload, name)
UPDATE quaystore_jobs SET state = CASE WHEN 0 > 0 THEN 'waiting' ELSE 'ready' END, due_at = CASE WHEN 0 > 0 THEN CASE WHEN +?1 + 0 > 9007199254740991 THEN 9007199254740991 ELSE +?1 + 0 END END, run_at = coalesce(CASE WHEN +?1 + 0 > 9007199254740991 THEN 9007199254740991 ELSE +?1 + 0 END, run_at) WHERE state || '' = 'waiting' AND id = (SELECT r.job_id FROM quaystore_runs r INDEXED BY quaystore_runs_id WHERE r.queue = +?2 AND r.id = +?3 AND r.state || '' = 'live' AND instr(r.awaits, +?5) > 0);

-- inspect::GET(now, queue, id)
SELECT id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, CASE WHEN EXISTS (SELECT 1 FROM quaystore_job_notes) THEN (SELECT text FROM quaystore_job_notes WHERE job_id = id AND number = -1) END, payload FROM quaystore_jobs WHERE id = +?3 AND queue = +?2;

-- inspect::GET(now, queue, id)
SELECT id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, CAST(NULL AS text) , payload FROM quaystore_jobs WHERE id = +?3 AND queue = +?2;

-- inspect::GET_EACH(now, ids, pending_only)
SELECT id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, CASE WHEN EXISTS (SELECT 1 FROM quaystore_job_notes) THEN (SELECT text FROM quaystore_job_notes WHERE job_id = id AND number = -1) END, payload FROM quaystore_jobs WHERE id = +?2 AND (+?3 = 0 OR state IN ('ready', 'waiting', 'held'));

-- inspect::GET_EACH(now, ids, pending_only)
SELECT id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, CAST(NULL AS text) , payload FROM quaystore_jobs WHERE id = +?2 AND (+?3 = 0 OR state IN ('ready', 'waiting', 'held'));

-- inspect::LIST_DEAD(now, queue, after, limit)
SELECT id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, CASE WHEN EXISTS (SELECT 1 FROM quaystore_job_notes) THEN (SELECT text FROM quaystore_job_notes WHERE job_id = id AND number = -1) END, payload FROM quaystore_jobs INDEXED BY quaystore_jobs_dead WHERE queue = +?2 AND died_at IS NOT NULL AND id > +?3 ORDER BY id LIMIT +?4;

-- inspect::LIST_DEAD(now, queue, after, limit)
SELECT id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, CAST(NULL AS text) , payload FROM quaystore_jobs INDEXED BY quaystore_jobs_dead WHERE queue = +?2 AND died_at IS NOT NULL AND id > +?3 ORDER BY id LIMIT +?4;

-- inspect::LIST_PROCESSING(now, queue, after, limit)
SELECT id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, CASE WHEN EXISTS (SELECT 1 FROM quaystore_job_notes) THEN (SELECT text FROM quaystore_job_notes WHERE job_id = id AND number = -1) END, payload FROM quaystore_jobs INDEXED BY quaystore_jobs_due WHERE queue = +?2 AND state = 'running' AND due_at IS NOT NULL AND id > +?3 ORDER BY id LIMIT +?4;

-- inspect::LIST_PROCESSING(now, queue, after, limit)
SELECT id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, CAST(NULL AS text) , payload FROM quaystore_jobs INDEXED BY quaystore_jobs_due WHERE queue = +?2 AND state = 'running' AND due_at IS NOT NULL AND id > +?3 ORDER BY id LIMIT +?4;

-- inspect::SOME_IDS(now, queue, rows, ready, held, waiting, running, dead)
SELECT id FROM quaystore_jobs INDEXED BY quaystore_jobs_ready WHERE queue = +?2 AND state = 'ready' AND +?4 = 1 UNION ALL SELECT id FROM quaystore_jobs INDEXED BY quaystore_jobs_key WHERE queue = +?2 AND state = 'held' AND key IS NOT NULL AND +?5 = 1 UNION ALL SELECT id FROM quaystore_jobs INDEXED BY quaystore_jobs_due WHERE queue = +?2 AND state = 'waiting' AND due_at IS NOT NULL AND +?6 = 1 UNION ALL SELECT id FROM quaystore_jobs INDEXED BY quaystore_jobs_due WHERE queue = +?2 AND state = 'running' AND due_at IS NOT NULL AND +?7 = 1 UNION ALL SELECT id FROM quaystore_jobs INDEXED BY quaystore_jobs_dead WHERE queue = +?2 AND died_at IS NOT NULL AND +?8 = 1 LIMIT +?3;

-- inspect::WALK(now, queue, after, until, limit, pending_only)
SELECT id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, CASE WHEN EXISTS (SELECT 1 FROM quaystore_job_notes) THEN (SELECT text FROM quaystore_job_notes WHERE job_id = id AND number = -1) END, payload FROM quaystore_jobs WHERE id > +?3 AND id <= +?4 AND queue = +?2 AND (+?6 = 0 OR state IN ('ready', 'waiting', 'held')) ORDER BY id LIMIT +?5;

-- inspect::WALK(now, queue, after, until, limit, pending_only)
SELECT id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, CAST(NULL AS text) , payload FROM quaystore_jobs WHERE id > +?3 AND id <= +?4 AND queue = +?2 AND (+?6 = 0 OR state IN ('ready', 'waiting', 'held')) ORDER BY id LIMIT +?5;

-- inspect::WALK_END(now, after, rows)
SELECT id FROM quaystore_jobs WHERE id > +?2 ORDER BY id LIMIT 1 OFFSET +?3;

-- journal::ADD_PART(now, run, name, part, text)
INSERT INTO quaystore_journal (run, name, part, text) VALUES (+?2, +?3, +?4, +?5);

-- journal::ALL(now, run)
SELECT part, text, name, place, kind, state, attempts, due_at, began_at, ended_at, stack, child_queue, children, live_children, child_bytes FROM quaystore_journal WHERE run = +?2 ORDER BY name, part;

-- journal::BEGIN_WAIT(now, run, name, place, kind, due_at, child_queue, children)
INSERT INTO quaystore_journal ( run, name, part, place, kind, state, attempts, began_at, due_at, child_queue, children, live_children, child_bytes) VALUES (+?2, +?3, 0, +?4, +?5, 'waiting', 0, +?1, +?6, +?7, +?8, +?8, 0) ON CONFLICT DO NOTHING;

-- journal::END_WAIT(now, run, name, state, text)
UPDATE quaystore_journal SET state = +?4, text = +?5, ended_at = +?1 WHERE run = +?2 AND name = +?3 AND part = 0;

-- journal::NAMED(now, run, names)
SELECT part, text, name, place, kind, state, attempts, due_at, began_at, ended_at, stack, child_queue, children, live_children, child_bytes FROM quaystore_journal WHERE run = +?2 AND name = +?3 ORDER BY name, part;

-- journal::RECORD_STEPS(now, runs, tokens, names, places, kinds, states, attempts, took_ms, delays_ms, texts, stacks)
INSERT INTO quaystore_journal AS j (run, name, part, place, kind, state, attempts, began_at, ended_at, due_at, text, stack) SELECT run, name, 0, place, kind, step_state, attempt, now - took_ms, CASE WHEN delay_ms IS NULL THEN now END, CASE WHEN now + delay_ms > 9007199254740991 THEN 9007199254740991 ELSE now + delay_ms END, text, stack FROM ( SELECT +?1 AS now, id AS run, +?4 AS name, +?5 AS place, +?6 AS kind, +?7 AS step_state, +?8 AS attempt, +?9 AS took_ms, +?10 AS delay_ms, +?11 AS text, +?12 AS stack FROM quaystore_jobs WHERE id = +?2 AND token = +?3 AND state = 'running' AND coalesce(due_at, 0) > +?1) steps WHERE true ON CONFLICT (run, name, part) DO UPDATE SET state = excluded.state, attempts = excluded.attempts, ended_at = excluded.ended_at, due_at = excluded.due_at, text = excluded.text, stack = excluded.stack WHERE j.state = 'waiting' AND j.attempts < excluded.attempts;

-- key_room::CHECK_WHEN_RATE_EASES(now, queue, keys)
INSERT INTO quaystore_key_checks (queue, key, due_at) SELECT +?2, eases.key, eases.at FROM ( SELECT list.value AS key, (SELECT min(l.lapses_at) FROM quaystore_rate_log l WHERE l.scope = +?2 AND l.key = list.value AND l.lapses_at > +?1) AS at FROM json_each(+?3) list) eases WHERE eases.at IS NOT NULL AND EXISTS ( SELECT 1 FROM quaystore_jobs k INDEXED BY quaystore_jobs_key WHERE k.queue = +?2 AND k.state = 'held' AND k.key = eases.key) AND NOT EXISTS ( SELECT 1 FROM quaystore_key_checks c WHERE c.queue = +?2 AND c.due_at = eases.at AND c.key = eases.key);

-- key_room::READ_KEYS(now, queue, keys, most_running, ordered, dead_blocks, rated)
SELECT list.value, EXISTS ( SELECT 1 FROM quaystore_jobs k INDEXED BY quaystore_jobs_key WHERE k.queue = +?2 AND k.state = 'held' AND k.key = list.value), (SELECT count(*) FROM ( SELECT 1 FROM quaystore_jobs k INDEXED BY quaystore_jobs_key WHERE k.queue = +?2 AND k.state = 'running' AND k.key = list.value LIMIT +?4) running), CASE +?7 WHEN 1 THEN coalesce( (SELECT l.total_after FROM quaystore_rate_log l WHERE l.scope = +?2 AND l.key = list.value ORDER BY l.lapses_at DESC LIMIT 1) - (SELECT l.total_before FROM quaystore_rate_log l WHERE l.scope = +?2 AND l.key = list.value AND l.lapses_at > +?1 ORDER BY l.lapses_at LIMIT 1), 0) ELSE 0 END, CASE +?5 WHEN 1 THEN ( SELECT CASE WHEN +?6 = 0 OR NOT EXISTS ( SELECT 1 FROM quaystore_jobs k INDEXED BY quaystore_jobs_key WHERE k.queue = +?2 AND k.state = 'dead' AND k.key = head.key AND coalesce(k.place, k.id) <= coalesce(head.place, head.id)) THEN head.id END FROM quaystore_jobs head INDEXED BY quaystore_jobs_line WHERE head.queue = +?2 AND head.key = list.value AND head.died_at IS NULL ORDER BY coalesce(head.place, head.id), head.id LIMIT 1) END FROM json_each(+?3) list;

-- keyless::BEST(now, queue, limit)
SELECT id FROM quaystore_jobs INDEXED BY quaystore_jobs_keyless WHERE queue = +?2 AND state = 'ready' AND key IS NULL ORDER BY priority DESC, run_at, id LIMIT +?3;

-- keyless::CREATE_INDEX(now)
CREATE INDEX IF NOT EXISTS quaystore_jobs_keyless ON quaystore_jobs (queue, priority DESC, run_at) WHERE state = 'ready' AND key IS NULL;

-- lists::SCHEDULES(now, after, limit)
SELECT name, spec, time_zone, paused, next_at, CAST(NULL AS bigint), queue, CASE WHEN octet_length(payload) <= 4096 THEN payload END FROM quaystore_schedules WHERE name > +?2 ORDER BY name LIMIT +?3;

-- lists::SCHEDULES(now, after, limit)
SELECT name, spec, time_zone, paused, next_at, last_fired_at, queue, CASE WHEN octet_length(payload) <= 4096 THEN payload END FROM quaystore_schedules WHERE name > +?2 ORDER BY name LIMIT +?3;

-- lock::DELETE_LAPSED(now)
DELETE FROM quaystore_locks WHERE token = ( SELECT token FROM quaystore_locks INDEXED BY quaystore_locks_expiry WHERE expires_at <= +?1 LIMIT 1);

-- lock::HOLDER(now, name)
SELECT owner, token, expires_at, +?1 , began_at FROM quaystore_locks WHERE name = +?2 AND expires_at + 0 > +?1;

-- lock::HOLDER(now, name)
SELECT owner, token, expires_at, +?1 FROM quaystore_locks WHERE name = +?2 AND expires_at + 0 > +?1;

-- lock::RELEASE(now, name, token)
DELETE FROM quaystore_locks WHERE name = +?2 AND token = +?3 AND expires_at + 0 > +?1;

-- lock::RENEW(now, name, token, ttl_ms)
UPDATE quaystore_locks SET expires_at = CASE WHEN +?1 + +?4 > 9007199254740991 THEN 9007199254740991 ELSE +?1 + +?4 END , began_at = +?1 WHERE name = +?2 AND token = +?3 AND expires_at + 0 > +?1;

-- lock::RENEW(now, name, token, ttl_ms)
UPDATE quaystore_locks SET expires_at = CASE WHEN +?1 + +?4 > 9007199254740991 THEN 9007199254740991 ELSE +?1 + +?4 END WHERE name = +?2 AND token = +?3 AND expires_at + 0 > +?1;

-- lock::TAKE(now, name, owner, ttl_ms)
INSERT OR REPLACE INTO quaystore_locks (name, owner, expires_at ) VALUES (+?2, +?3, CASE WHEN +?1 + +?4 > 9007199254740991 THEN 9007199254740991 ELSE +?1 + +?4 END );

-- lock::TAKE(now, name, owner, ttl_ms)
INSERT OR REPLACE INTO quaystore_locks (name, owner, expires_at , began_at) VALUES (+?2, +?3, CASE WHEN +?1 + +?4 > 9007199254740991 THEN 9007199254740991 ELSE +?1 + +?4 END , +?1);

-- look::FORGET_CRASHES(now, run)
UPDATE quaystore_jobs SET attempts = 1 WHERE id = +?2;

-- look::NOTE_AWAITED(now, run, names)
UPDATE quaystore_runs SET awaits = +?3 WHERE job_id = +?2;

-- manage::GET(now, name)
SELECT name, spec, time_zone, missed, paused, next_at, queue, priority, max_attempts, expires_in_ms, payload, CAST(NULL AS text), CAST(NULL AS text), CAST(NULL AS bigint) FROM quaystore_schedules WHERE name = +?2;

-- manage::GET(now, name)
SELECT name, spec, time_zone, missed, paused, next_at, queue, priority, max_attempts, expires_in_ms, payload, key, dedupe_key, last_fired_at FROM quaystore_schedules WHERE name = +?2;

-- manage::LIST(now)
SELECT name, spec, time_zone, missed, paused, next_at, queue, priority, max_attempts, expires_in_ms, payload, CAST(NULL AS text), CAST(NULL AS text), CAST(NULL AS bigint) FROM quaystore_schedules ORDER BY name;

-- manage::LIST(now)
SELECT name, spec, time_zone, missed, paused, next_at, queue, priority, max_attempts, expires_in_ms, payload, key, dedupe_key, last_fired_at FROM quaystore_schedules ORDER BY name;

-- manage::REGISTER(now, name, spec, given_spec, time_zone, missed, next_at, queue, priority, expires_in_ms, payload, key, dedupe_key, version, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms)
INSERT INTO quaystore_schedules AS s ( name, spec, time_zone, missed, next_at, queue, priority, expires_in_ms, payload, key, dedupe_key, version, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms) VALUES ( +?2, +?3, +?5, +?6, +?7, +?8, +?9, +?10, +?11, +?12, +?13, +?14, +?15, +?16, +?17, +?18, +?19, +?20) ON CONFLICT (name) DO UPDATE SET next_at = CASE WHEN s.spec IN (+?4, '@keyed ' || +?4) AND s.time_zone = +?5 THEN s.next_at ELSE +?7 END, key = +?12, dedupe_key = +?13, version = +?14, spec = +?3, time_zone = +?5, missed = +?6, queue = +?8, priority = +?9, expires_in_ms = +?10, payload = +?11, max_attempts = +?15, visibility_ms = +?16, backoff_base_ms = +?17, backoff_max_ms = +?18, result_ttl_ms = +?19, dead_retention_ms = +?20 RETURNING name, spec, time_zone, missed, paused, next_at, queue, priority, max_attempts, expires_in_ms, payload, key, dedupe_key, last_fired_at;

-- manage::REGISTER(now, name, spec, given_spec, time_zone, missed, next_at, queue, priority, expires_in_ms, payload, key, dedupe_key, version, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms)
INSERT INTO quaystore_schedules AS s ( name, spec, time_zone, missed, next_at, queue, priority, expires_in_ms, payload, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms) VALUES ( +?2, +?3, +?5, +?6, +?7, +?8, +?9, +?10, +?11, +?15, +?16, +?17, +?18, +?19, +?20) ON CONFLICT (name) DO UPDATE SET next_at = CASE WHEN s.spec IN (+?4, '@keyed ' || +?4) AND s.time_zone = +?5 THEN s.next_at ELSE +?7 END, spec = +?3, time_zone = +?5, missed = +?6, queue = +?8, priority = +?9, expires_in_ms = +?10, payload = +?11, max_attempts = +?15, visibility_ms = +?16, backoff_base_ms = +?17, backoff_max_ms = +?18, result_ttl_ms = +?19, dead_retention_ms = +?20 RETURNING name, spec, time_zone, missed, paused, next_at, queue, priority, max_attempts, expires_in_ms, payload, CAST(NULL AS text), CAST(NULL AS text), CAST(NULL AS bigint);

-- manage::REMOVE(now, name)
DELETE FROM quaystore_schedules WHERE name = +?2;

-- manage::SET_PAUSED(now, name, paused, next_at)
UPDATE quaystore_schedules SET paused = +?3, next_at = +?4 WHERE name = +?2;

-- marks::ABANDONED(now, knows_tabs, live_tabs)
SELECT job_id, token, queue, claims FROM quaystore_claim_marks WHERE holder = 'owner' OR +?2 = 1 AND holder NOT IN (SELECT value FROM json_each(+?3)) LIMIT 1;

-- marks::LAPSE_NOW(now, id, token)
UPDATE quaystore_jobs SET due_at = +?1 WHERE id = +?2 AND token = +?3 AND state = 'running' AND coalesce(due_at, 0) > +?1;

-- marks::MARK(now, id, token, holder, queue, claims)
INSERT OR REPLACE INTO quaystore_claim_marks (job_id, token, holder, queue, claims) VALUES (+?2, +?3, +?4, +?5, +?6);

-- marks::UNMARK(now, id, token)
DELETE FROM quaystore_claim_marks WHERE job_id = +?2 AND token = +?3;

-- matching::SUMMARIES(now, ids, key, error, takes_expired)
SELECT id, octet_length(payload), state, due_at, attempts, follow_up FROM quaystore_jobs WHERE id = +?2 AND coalesce(key = +?3, +?3 IS NULL) AND coalesce(instr(last_error, +?4) > 0, +?4 IS NULL) UNION ALL SELECT id, octet_length(payload), state, due_at, attempts, 0 FROM quaystore_history WHERE id = +?2 AND (due_at + 0 > +?1 OR +?5 = 1) AND coalesce(key = +?3, +?3 IS NULL) AND coalesce(instr(last_error, +?4) > 0, +?4 IS NULL);

-- matching::SUMMARIES(now, ids, key, error, takes_expired)
SELECT id, octet_length(payload), state, due_at, attempts, follow_up FROM quaystore_jobs WHERE id = +?2 AND coalesce(key = +?3, +?3 IS NULL) AND coalesce(instr(last_error, +?4) > 0, +?4 IS NULL);

-- matching::WITH_TEXT(now, ids, text)
SELECT id FROM quaystore_jobs WHERE id = +?2 AND instr(payload, +?3) > 0 UNION ALL SELECT id FROM quaystore_history WHERE id = +?2 AND instr(payload, +?3) > 0;

-- matching::WITH_TEXT(now, ids, text)
SELECT id FROM quaystore_jobs WHERE id = +?2 AND instr(payload, +?3) > 0;

-- meta::KEEP_META(now, ids, metas, replaces)
INSERT INTO quaystore_job_notes (job_id, number, text) VALUES (+?2, -1, +?3) ON CONFLICT (job_id, number) DO UPDATE SET text = excluded.text WHERE +?4 = 1;

-- meta::NEWEST_ID(now)
SELECT coalesce(max(id), 0) FROM quaystore_jobs;

-- notes::DELETE_ORPHANS(now, ids)
DELETE FROM quaystore_job_notes WHERE job_id = +?2 AND (SELECT id FROM quaystore_jobs WHERE id = job_id) IS NULL AND (SELECT id FROM quaystore_history WHERE id = job_id) IS NULL;

-- notes::SAVE_WALK_PLACE(now, place)
UPDATE quaystore_upkeep SET place = +?2 WHERE task = 'notes' AND place <> +?2;

-- notes::WALK(now, after)
SELECT job_id, (SELECT id FROM quaystore_jobs WHERE id = job_id) IS NULL AND (SELECT id FROM quaystore_history WHERE id = job_id) IS NULL FROM quaystore_job_notes WHERE job_id > +?2 ORDER BY job_id LIMIT 1000;

-- notes::WALK_PLACE(now)
SELECT place FROM quaystore_upkeep WHERE task = 'notes' AND EXISTS (SELECT 1 FROM quaystore_job_notes);

-- notify::NEWEST(now)
SELECT coalesce(max(id), 0) FROM quaystore_notifications;

-- notify::READ(now, after, limit)
SELECT id, channel, payload FROM quaystore_notifications WHERE id > +?2 ORDER BY id LIMIT +?3;

-- notify::SEND(now, name, payload)
INSERT INTO quaystore_notifications (channel, payload) VALUES (+?2, +?3);

-- progress::SET_PROGRESS(now, id, token, no_ms, progress)
INSERT INTO quaystore_job_notes (job_id, number, text) SELECT id, 0, +?5 FROM quaystore_jobs WHERE id = +?2 AND token = +?3 AND state = 'running' AND coalesce(due_at, 0) > +?1 ON CONFLICT (job_id, number) DO UPDATE SET text = excluded.text;

-- queues::COUNT_RUNS(now, queue, state, most)
SELECT count(*) FROM ( SELECT 1 FROM quaystore_runs INDEXED BY quaystore_runs_state WHERE queue = +?2 AND state = +?3 LIMIT +?4) some_runs;

-- queues::REMEMBERED_AFTER(now, after)
SELECT min(queue) FROM ( SELECT min(queue) AS queue FROM quaystore_totals INDEXED BY quaystore_totals_queue WHERE queue > +?2 UNION ALL SELECT min(queue) FROM quaystore_runs INDEXED BY quaystore_runs_id WHERE queue > +?2) firsts;

-- rate::DELETE_LAPSED(now, scope)
DELETE FROM quaystore_rate_log WHERE scope = +?2 AND (key, lapses_at) = ( SELECT key, lapses_at FROM quaystore_rate_log INDEXED BY quaystore_rate_log_lapse WHERE scope = +?2 AND lapses_at <= +?1 ORDER BY lapses_at LIMIT 1);

-- rate::DELETE_LAPSING_AFTER(now, scope, key, after)
DELETE FROM quaystore_rate_log WHERE scope = +?2 AND key = +?3 AND lapses_at + 0 > +?4;

-- rate::FORGET(now, scope, queue_wide, per_key)
DELETE FROM quaystore_rate_log WHERE scope = +?2 AND CASE key WHEN '' THEN +?3 ELSE +?4 END = 1;

-- rate::KEYS_LAPSING_AFTER(now, scope, after)
SELECT key FROM quaystore_rate_log INDEXED BY quaystore_rate_log_lapse WHERE scope = +?2 AND lapses_at > +?3 ORDER BY lapses_at LIMIT 1000;

-- rate::RECORD(now, scope, keys, count, per_ms)
INSERT INTO quaystore_rate_log (scope, key, lapses_at, total_before, total_after) SELECT +?2, key, CASE WHEN newest > lapses_at THEN newest ELSE lapses_at END, total, total + +?4 FROM ( SELECT list.value AS key, CASE WHEN +?1 + +?5 > 9007199254740991 THEN 9007199254740991 ELSE +?1 + +?5 END AS lapses_at, (SELECT max(l.lapses_at) FROM quaystore_rate_log l WHERE l.scope = +?2 AND l.key = list.value) AS newest, coalesce( (SELECT l.total_after FROM quaystore_rate_log l WHERE l.scope = +?2 AND l.key = list.value ORDER BY l.lapses_at DESC LIMIT 1), 0) AS total FROM json_each(+?3) list) starts WHERE true ON CONFLICT (scope, key, lapses_at) DO UPDATE SET total_after = excluded.total_after;

-- rate::WINDOW(now, scope, key, limit)
SELECT coalesce( (SELECT l.total_after FROM quaystore_rate_log l WHERE l.scope = +?2 AND l.key = +?3 ORDER BY l.lapses_at DESC LIMIT 1) - (SELECT l.total_before FROM quaystore_rate_log l WHERE l.scope = +?2 AND l.key = +?3 AND l.lapses_at > +?1 ORDER BY l.lapses_at LIMIT 1), 0), (SELECT l.lapses_at FROM quaystore_rate_log l WHERE l.scope = +?2 AND l.key = +?3 AND l.lapses_at > +?1 AND l.total_after > ( SELECT l.total_after FROM quaystore_rate_log l WHERE l.scope = +?2 AND l.key = +?3 ORDER BY l.lapses_at DESC LIMIT 1) - +?4 ORDER BY l.lapses_at LIMIT 1), (SELECT max(l.lapses_at) FROM quaystore_rate_log l WHERE l.scope = +?2 AND l.key = +?3);

-- read::CONSUMERS(now, stream, limit)
SELECT name, seq FROM quaystore_consumers WHERE stream = +?2 ORDER BY name LIMIT +?3;

-- read::COUNT_ENDED(now)
SELECT queue, state, count(*) FROM quaystore_runs WHERE state <> 'live' GROUP BY queue, state;

-- read::FAMILY(now, run)
SELECT nonce, (SELECT p.queue FROM quaystore_runs p WHERE p.job_id = r.parent), (SELECT p.id FROM quaystore_runs p WHERE p.job_id = r.parent) FROM quaystore_runs r WHERE job_id = +?2;

-- read::HOT_KEYS(now, queue)
SELECT key, CAST(sum(pending) AS bigint) AS pending, CAST(sum(running) AS bigint) FROM ( SELECT key, CASE state WHEN 'running' THEN 0 ELSE count(*) END AS pending, CASE state WHEN 'running' THEN count(*) ELSE 0 END AS running FROM quaystore_jobs INDEXED BY quaystore_jobs_key WHERE queue = +?2 AND key IS NOT NULL AND state <> 'dead' GROUP BY state, key) by_state GROUP BY key ORDER BY sum(pending + running) DESC, key LIMIT 10;

-- read::LOCKS(now, limit)
SELECT name, owner, token, expires_at FROM ( SELECT name, owner, token, expires_at FROM quaystore_locks INDEXED BY quaystore_locks_expiry WHERE expires_at > +?1 ORDER BY expires_at LIMIT +?2) soonest ORDER BY name;

-- read::MINUTES(now, queue, since, keep_ms)
SELECT minute, done, failed, dead, waits, wait_ms, longest_wait_ms, runs, run_ms, longest_run_ms FROM quaystore_totals INDEXED BY quaystore_totals_queue WHERE queue = +?2 AND minute <= +?1 AND minute > max(coalesce(+?3, 0) - 60000, +?1 - +?4) ORDER BY minute;

-- read::NUMBER(now, queue, id)
SELECT job_id, state, coalesce(result, error) FROM quaystore_runs INDEXED BY quaystore_runs_id WHERE queue = +?2 AND id = +?3;

-- read::OVERDUE(now)
SELECT name, +?1 - next_at FROM quaystore_schedules WHERE paused = 0 AND next_at <= +?1 ORDER BY name;

-- read::RUNNING_TOTALS(now)
SELECT queue, done, failed, dead, waits, wait_ms, longest_wait_ms, runs, run_ms, longest_run_ms FROM quaystore_totals WHERE minute = 9007199254740991 ORDER BY queue;

-- read::RUNS(now, runs)
SELECT job_id, state, (SELECT due_at FROM quaystore_jobs j WHERE j.id = job_id AND j.state = 'waiting') > +?1, id, key, version, input, result, error, started_at, finished_at FROM quaystore_runs WHERE job_id = +?2;

-- read::RUN_STATUSES(now, runs)
SELECT job_id, state, (SELECT due_at FROM quaystore_jobs j WHERE j.id = job_id AND j.state = 'waiting') > +?1 FROM quaystore_runs WHERE job_id = +?2;

-- read::STREAMS(now, after, limit)
SELECT name, head, coalesce(head + 1 - (SELECT min(seq) FROM quaystore_events WHERE stream = name), 0) FROM quaystore_streams WHERE name > +?2 ORDER BY name LIMIT +?3;

-- read::WORKERS(now, alive_ms, limit)
SELECT queue, name, host, process, concurrency, running, started_at, seen_at FROM quaystore_workers INDEXED BY quaystore_workers_seen WHERE seen_at > +?1 - +?2 ORDER BY queue, started_at, name, id LIMIT +?3;

-- reasons::BLOCKING(now, queue)
SELECT id FROM ( SELECT id, key FROM quaystore_jobs INDEXED BY quaystore_jobs_dead WHERE queue = +?2 AND died_at IS NOT NULL ORDER BY id LIMIT 1000) dead WHERE ( SELECT 1 FROM quaystore_jobs j INDEXED BY quaystore_jobs_line WHERE j.queue = +?2 AND j.key = dead.key AND j.died_at IS NULL LIMIT 1) = 1 LIMIT 1;

-- receipt::DROP_ANSWERED(now, client, before)
DELETE FROM quaystore_receipts WHERE client = +?2 AND request < +?3;

-- receipt::DROP_GONE(now, clients)
DELETE FROM quaystore_receipts WHERE client NOT IN (SELECT value FROM json_each(+?2));

-- receipt::KEEP(now, client, request, reply)
INSERT INTO quaystore_receipts VALUES (+?2, +?3, +?4);

-- receipt::RECALL(now, client, request)
SELECT reply FROM quaystore_receipts WHERE client = +?2 AND request = +?3;

-- records::NOTES(now, id)
SELECT number, text, attempt, at, worker, stack FROM quaystore_job_notes WHERE job_id = +?2 ORDER BY number;

-- records::RECORDS(now, ids)
SELECT queue, died_at, state, due_at, attempts, follow_up, id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, CASE WHEN EXISTS (SELECT 1 FROM quaystore_job_notes) THEN (SELECT text FROM quaystore_job_notes WHERE job_id = id AND number = -1) END, payload FROM quaystore_jobs WHERE id = +?2 UNION ALL SELECT queue, finished_at, state, due_at, attempts, 0, id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, CASE WHEN EXISTS (SELECT 1 FROM quaystore_job_notes) THEN (SELECT text FROM quaystore_job_notes WHERE job_id = id AND number = -1) END, payload FROM quaystore_history WHERE id = +?2 AND due_at + 0 > +?1;

-- records::RECORDS(now, ids)
SELECT queue, died_at, state, due_at, attempts, follow_up, id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, CAST(NULL AS text) , payload FROM quaystore_jobs WHERE id = +?2;

-- records::RESULT(now, id)
SELECT result FROM quaystore_results WHERE id = +?2 AND expires_at + 0 > +?1;

-- records::RUN_ID(now, id)
SELECT id FROM quaystore_runs WHERE job_id = +?2;

-- records::STATUSES(now, ids)
SELECT id, state, due_at, attempts, follow_up FROM quaystore_jobs WHERE id = +?2 UNION ALL SELECT id, state, due_at, attempts, 0 FROM quaystore_history WHERE id = +?2 AND due_at + 0 > +?1;

-- records::STATUSES(now, ids)
SELECT id, state, due_at, attempts, follow_up FROM quaystore_jobs WHERE id = +?2;

-- recover::BRING_BACK(now, name, was_at, next_at)
UPDATE quaystore_schedules SET next_at = +?4 WHERE name = +?2 AND next_at + 0 = +?3;

-- recover::LATEST(now, after, limit)
SELECT name, spec, time_zone, next_at FROM quaystore_schedules INDEXED BY quaystore_schedules_due WHERE paused = 0 AND next_at > +?2 AND next_at < 9007199254740991 ORDER BY next_at DESC LIMIT +?3;

-- recover::SOONEST(now, after, limit)
SELECT name, spec, time_zone, next_at FROM quaystore_schedules INDEXED BY quaystore_schedules_due WHERE paused = 0 AND next_at > +?2 AND next_at < 9007199254740991 ORDER BY next_at LIMIT +?3;

-- redrive::BACK_OF_THE_LINE(now)
UPDATE sqlite_sequence SET seq = seq + 1 WHERE name = 'quaystore_jobs' RETURNING seq;

-- redrive::REDRIVE_ALL(now, queue, back)
UPDATE quaystore_jobs SET state = 'ready', due_at = NULL, died_at = NULL, expires_at = NULL, attempts = 0, run_at = +?1, place = CASE WHEN EXISTS (SELECT 1 FROM quaystore_queues WHERE name = +?2 AND dead_blocks = 1) THEN place ELSE +?3 END WHERE state = 'dead' AND id IN ( SELECT min(j.id) FROM quaystore_jobs j INDEXED BY quaystore_jobs_dead WHERE j.queue = +?2 AND j.died_at IS NOT NULL AND NOT EXISTS (SELECT 1 FROM quaystore_jobs d INDEXED BY quaystore_jobs_dedupe WHERE d.queue = j.queue AND d.dedupe_key = j.dedupe_key AND d.died_at IS NULL) GROUP BY j.dedupe_key, CASE WHEN j.dedupe_key IS NULL THEN j.id END) RETURNING id;

-- redrive::REDRIVE_SOME(now, queue, back, ids)
UPDATE quaystore_jobs SET state = 'ready', due_at = NULL, died_at = NULL, expires_at = NULL, attempts = 0, run_at = +?1, place = CASE WHEN EXISTS (SELECT 1 FROM quaystore_queues WHERE name = +?2 AND dead_blocks = 1) THEN place ELSE +?3 END WHERE state = 'dead' AND id IN ( SELECT min(j.id) FROM quaystore_jobs j WHERE j.queue = +?2 AND j.state = 'dead' AND j.id IN (SELECT value FROM json_each(+?4)) AND NOT EXISTS (SELECT 1 FROM quaystore_jobs d INDEXED BY quaystore_jobs_dedupe WHERE d.queue = j.queue AND d.dedupe_key = j.dedupe_key AND d.died_at IS NULL) GROUP BY j.dedupe_key, CASE WHEN j.dedupe_key IS NULL THEN j.id END) RETURNING id;

-- remove::CANCEL(now, queue, id)
DELETE FROM quaystore_jobs WHERE id = +?3 AND queue = +?2 AND state <> 'dead';

-- remove::DELETE_LOCKED(now, ids)
DELETE FROM quaystore_jobs WHERE id = +?2;

-- remove::DELETE_OLD_DEAD(now, queue, ids)
DELETE FROM quaystore_jobs WHERE id = +?3 AND (key IS NULL OR NOT EXISTS (SELECT 1 FROM quaystore_queues WHERE name = +?2 AND dead_blocks = 1));

-- remove::KEEP_OLD_DEAD(now, ids)
UPDATE quaystore_jobs SET due_at = CASE WHEN +?1 + 86400000 > 9007199254740991 THEN 9007199254740991 ELSE +?1 + 86400000 END WHERE id = +?2;

-- remove::LOCK_LIVE(now, queue, id)
SELECT id FROM quaystore_jobs WHERE id = +?3 AND queue = +?2 AND state <> 'dead';

-- remove::OLD_DEAD(now, queue)
SELECT id, octet_length(payload) FROM quaystore_jobs INDEXED BY quaystore_jobs_due WHERE queue = +?2 AND state = 'dead' AND due_at <= +?1 LIMIT 1000;

-- remove::PURGE_DEAD(now, queue)
DELETE FROM quaystore_jobs INDEXED BY quaystore_jobs_dead WHERE queue = +?2 AND died_at IS NOT NULL;

-- remove::PURGE_HELD(now, queue)
DELETE FROM quaystore_jobs INDEXED BY quaystore_jobs_key WHERE queue = +?2 AND state = 'held' AND key IS NOT NULL;

-- remove::PURGE_PROCESSING(now, queue)
DELETE FROM quaystore_jobs INDEXED BY quaystore_jobs_due WHERE queue = +?2 AND state = 'running' AND due_at IS NOT NULL;

-- remove::PURGE_READY(now, queue)
DELETE FROM quaystore_jobs INDEXED BY quaystore_jobs_ready WHERE queue = +?2 AND state = 'ready';

-- remove::PURGE_SOME(now, queue, ids, state)
DELETE FROM quaystore_jobs WHERE id = +?3 AND queue = +?2 AND CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END = +?4;

-- remove::PURGE_WAITING(now, queue)
DELETE FROM quaystore_jobs INDEXED BY quaystore_jobs_due WHERE queue = +?2 AND state = 'waiting' AND due_at IS NOT NULL;

-- reschedule::CHECK_KEYS(now, ids)
INSERT INTO quaystore_key_checks (queue, key, due_at) SELECT j.queue, j.key, 0 FROM quaystore_jobs j WHERE j.id = +?2 AND j.key IS NOT NULL AND EXISTS ( SELECT 1 FROM quaystore_jobs k INDEXED BY quaystore_jobs_key WHERE k.queue = j.queue AND k.state = 'held' AND k.key = j.key);

-- reschedule::MOVE(now, queue, ids, run_at, latest, priority)
UPDATE quaystore_jobs SET priority = coalesce(+?6, priority), run_at = CASE WHEN +?4 < claimed_at AND claimed_at <= run_at THEN claimed_at WHEN run_at > +?5 THEN +?5 ELSE coalesce(+?4, run_at) END, state = CASE WHEN follow_up = 1 OR coalesce(+?4, +?5, run_at) > +?1 THEN 'waiting' ELSE 'ready' END, due_at = CASE WHEN follow_up = 1 THEN 9007199254740991 WHEN coalesce(+?4, +?5, run_at) > +?1 THEN coalesce(+?4, run_at) END WHERE id = +?3 AND queue = +?2 AND CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END = 0 AND coalesce(expires_at, 9007199254740991) > +?1 RETURNING id;

-- reserved_ids::INSERT_WITH_ID(now, queue, payload, delay_ms, run_at, priority, expires_in_ms, key, dedupe_key, replace, job_attempts, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, id, last, mark)
INSERT INTO quaystore_jobs (id, queue, payload, priority, key, dedupe_key, follow_up, scheduled_for, enqueued_at, run_at, expires_at, state, due_at, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms) SELECT +?18, n.queue, n.payload, n.priority, n.key, n.dedupe_key, n.follow_up, n.scheduled_for, n.now, n.ready_at, CASE WHEN n.now + n.expires_in_ms > 9007199254740991 THEN 9007199254740991 ELSE n.now + n.expires_in_ms END, CASE WHEN n.follow_up = 1 OR n.ready_at > n.now THEN 'waiting' ELSE 'ready' END, CASE WHEN n.follow_up = 1 THEN 9007199254740991 WHEN n.ready_at > n.now THEN n.ready_at END, coalesce(n.max_attempts, q.max_attempts, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 5 ELSE 3 END), coalesce(n.visibility_ms, q.visibility_ms, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 60000 ELSE 300000 END), coalesce(n.backoff_base_ms, q.backoff_base_ms, 5000), coalesce(n.backoff_max_ms, q.backoff_max_ms, 3600000), coalesce(n.result_ttl_ms, q.result_ttl_ms), coalesce(n.dead_retention_ms, q.dead_retention_ms) FROM ( SELECT r.*, coalesce(CASE WHEN r.now + r.delay_ms > 9007199254740991 THEN 9007199254740991 ELSE r.now + r.delay_ms END, r.run_at, r.now) AS ready_at FROM (SELECT +?3 AS payload, 0 AS follow_up, +?4 AS delay_ms, +?5 AS run_at, +?6 AS priority, +?7 AS expires_in_ms, +?8 AS key, +?9 AS dedupe_key, coalesce(+?11, +?12) AS max_attempts, +?1 AS now, +?2 AS queue, CAST(NULL AS bigint) AS scheduled_for, +?13 AS visibility_ms, +?14 AS backoff_base_ms, +?15 AS backoff_max_ms, +?16 AS result_ttl_ms, +?17 AS dead_retention_ms) r) n LEFT JOIN quaystore_queues q ON q.name = n.queue WHERE (SELECT seq FROM sqlite_sequence WHERE name = 'quaystore_jobs') = +?19 AND (SELECT place FROM quaystore_upkeep WHERE task = 'reserved ids') = +?20;

-- reserved_ids::MARK(now, mark)
INSERT OR REPLACE INTO quaystore_upkeep (task, place) VALUES ('reserved ids', +?2);

-- reserved_ids::MOVE_COUNTER(now, count)
UPDATE sqlite_sequence SET seq = seq + +?2 WHERE name = 'quaystore_jobs';

-- results::DELETE(now, ids)
DELETE FROM quaystore_results WHERE id = +?2;

-- results::ENDED(now, ids)
SELECT list.value FROM json_each(+?2) list WHERE coalesce((SELECT j.state FROM quaystore_jobs j WHERE j.id = list.value), 'dead') = 'dead';

-- results::LAPSED(now, queue, limit)
SELECT id, octet_length(result) FROM quaystore_results INDEXED BY quaystore_results_expiry WHERE queue = +?2 AND expires_at <= +?1 LIMIT +?3;

-- results::LAST_TO_EXPIRE(now, queue)
SELECT job_id FROM quaystore_runs INDEXED BY quaystore_runs_due WHERE queue = +?2 AND due_at IS NOT NULL ORDER BY due_at DESC LIMIT 32;

-- results::LAST_TO_LAPSE(now, queue)
SELECT id FROM quaystore_results INDEXED BY quaystore_results_expiry WHERE queue = +?2 ORDER BY expires_at DESC LIMIT 32;

-- results::READ(now, queue, id)
SELECT (SELECT result FROM quaystore_results WHERE id = +?3 AND queue || '' = +?2 AND expires_at + 0 > +?1), (SELECT state FROM quaystore_jobs WHERE id = +?3 AND queue = +?2), (SELECT result_ttl_ms FROM quaystore_jobs WHERE id = +?3 AND queue = +?2), (SELECT last_error FROM quaystore_jobs WHERE id = +?3 AND queue = +?2);

-- retry::FAIL(now, id, token, no_ms, error)
UPDATE quaystore_jobs SET state = 'dead', follow_up = 0, died_at = +?1, last_error = coalesce(+?5, 'failed'), due_at = coalesce(CASE WHEN +?1 + dead_retention_ms > 9007199254740991 THEN 9007199254740991 ELSE +?1 + dead_retention_ms END, 9007199254740991) WHERE id = +?2 AND token = +?3 AND state = 'running' AND coalesce(due_at, 0) > +?1;

-- retry::GIVE_UP(now, id, token, no_ms, error)
UPDATE quaystore_jobs SET state = 'dead', follow_up = 0, died_at = +?1, last_error = coalesce(+?5, last_error, 'max attempts exceeded'), due_at = coalesce(CASE WHEN +?1 + dead_retention_ms > 9007199254740991 THEN 9007199254740991 ELSE +?1 + dead_retention_ms END, 9007199254740991) WHERE id = +?2 AND token = +?3 AND state = 'running' AND coalesce(due_at, 0) > +?1;

-- retry::RELEASE(now, id, token, delay_ms, no_text)
UPDATE quaystore_jobs SET state = CASE WHEN +?4 > 0 THEN 'waiting' ELSE 'ready' END, due_at = CASE WHEN +?4 > 0 THEN CASE WHEN +?1 + +?4 > 9007199254740991 THEN 9007199254740991 ELSE +?1 + +?4 END END, run_at = coalesce(CASE WHEN +?1 + +?4 > 9007199254740991 THEN 9007199254740991 ELSE +?1 + +?4 END, run_at), attempts = attempts - 1 WHERE id = +?2 AND token = +?3 AND state = 'running' AND coalesce(due_at, 0) > +?1;

-- retry::RETRY(now, id, token, delay_ms, error)
UPDATE quaystore_jobs SET state = CASE WHEN +?4 > 0 THEN 'waiting' ELSE 'ready' END, due_at = CASE WHEN +?4 > 0 THEN CASE WHEN +?1 + +?4 > 9007199254740991 THEN 9007199254740991 ELSE +?1 + +?4 END END, run_at = coalesce(CASE WHEN +?1 + +?4 > 9007199254740991 THEN 9007199254740991 ELSE +?1 + +?4 END, run_at), last_error = coalesce(+?5, last_error) WHERE id = +?2 AND token = +?3 AND state = 'running' AND coalesce(due_at, 0) > +?1;

-- search::NEWEST(now, queue, state, below, limit)
SELECT job_id, state, (SELECT due_at FROM quaystore_jobs j WHERE j.id = job_id AND j.state = 'waiting') > +?1, octet_length(input) + coalesce(octet_length(result), octet_length(error), 0) FROM quaystore_runs INDEXED BY quaystore_runs_state WHERE queue = +?2 AND state = +?3 AND job_id < +?4 ORDER BY job_id DESC LIMIT +?5;

-- settings::ENSURE_ROW(now, queue)
INSERT INTO quaystore_queues (name) VALUES (+?2) ON CONFLICT DO NOTHING;

-- settings::PAUSE(now, queue, until)
INSERT INTO quaystore_queues (name, paused_until) VALUES (+?2, +?3) ON CONFLICT (name) DO UPDATE SET paused_until = excluded.paused_until;

-- settings::READ_SETTINGS(now, queue)
SELECT paused_until, max_running, max_running_per_key, ordered, dead_blocks, rate_limit, rate_per_ms, key_rate_limit, key_rate_per_ms, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms FROM quaystore_queues WHERE name = +?2;

-- settings::RECORD_PAUSE(now, queue, until)
INSERT INTO quaystore_pauses (queue, began_at, paused_until) VALUES (+?2, +?1, +?3) ON CONFLICT (queue) DO UPDATE SET began_at = excluded.began_at, paused_until = excluded.paused_until;

-- settings::RESUME(now, queue)
UPDATE quaystore_queues SET paused_until = NULL WHERE name = +?2;

-- settings::WRITE_SETTINGS(now, queue, max_running, max_running_per_key, ordered, dead_blocks, rate_limit, rate_per_ms, key_rate_limit, key_rate_per_ms, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms)
UPDATE quaystore_queues SET max_running = +?3, max_running_per_key = +?4, ordered = +?5, dead_blocks = +?6, rate_limit = +?7, rate_per_ms = +?8, key_rate_limit = +?9, key_rate_per_ms = +?10, max_attempts = +?11, visibility_ms = +?12, backoff_base_ms = +?13, backoff_max_ms = +?14, result_ttl_ms = +?15, dead_retention_ms = +?16 WHERE name = +?2;

-- snapshot::QUEUE_AFTER(now, after)
SELECT min(queue) FROM ( SELECT min(queue) AS queue FROM quaystore_jobs INDEXED BY quaystore_jobs_ready WHERE state = 'ready' AND queue > +?2 UNION ALL SELECT min(queue) FROM quaystore_jobs INDEXED BY quaystore_jobs_due WHERE due_at IS NOT NULL AND queue > +?2 UNION ALL SELECT min(queue) FROM quaystore_jobs INDEXED BY quaystore_jobs_key WHERE key IS NOT NULL AND queue > +?2 UNION ALL SELECT min(name) FROM quaystore_queues WHERE name > +?2) firsts;

-- snapshot::SNAPSHOT(now, queue)
SELECT +?1, EXISTS ( SELECT 1 FROM quaystore_jobs INDEXED BY quaystore_jobs_ready WHERE queue = +?2 AND state = 'ready'), (SELECT due_at FROM quaystore_jobs INDEXED BY quaystore_jobs_due WHERE queue = +?2 AND state = 'running' AND due_at IS NOT NULL ORDER BY due_at LIMIT 1), (SELECT due_at FROM quaystore_jobs INDEXED BY quaystore_jobs_due WHERE queue = +?2 AND state = 'waiting' AND due_at IS NOT NULL ORDER BY due_at LIMIT 1), (SELECT expires_at FROM quaystore_jobs INDEXED BY quaystore_jobs_expiry WHERE queue = +?2 AND state = 'ready' AND expires_at IS NOT NULL ORDER BY expires_at LIMIT 1), CASE WHEN name IS NOT NULL THEN ( SELECT expires_at FROM quaystore_jobs INDEXED BY quaystore_jobs_expiry WHERE queue = +?2 AND state = 'waiting' AND expires_at IS NOT NULL ORDER BY expires_at LIMIT 1) END, CASE WHEN name IS NOT NULL THEN ( SELECT expires_at FROM quaystore_jobs INDEXED BY quaystore_jobs_expiry WHERE queue = +?2 AND state = 'held' AND expires_at IS NOT NULL ORDER BY expires_at LIMIT 1) END, (SELECT min(due_at) FROM quaystore_key_checks WHERE queue = +?2), CASE WHEN coalesce(rate_limit, key_rate_limit) IS NOT NULL THEN ( SELECT lapses_at FROM quaystore_rate_log INDEXED BY quaystore_rate_log_lapse WHERE scope = +?2 ORDER BY lapses_at DESC LIMIT 1) END, paused_until, max_running, max_running_per_key, ordered, dead_blocks, rate_limit, rate_per_ms, key_rate_limit, key_rate_per_ms, CASE WHEN name IS NOT NULL THEN ( SELECT history_ms FROM quaystore_queue_extras WHERE queue = +?2) END, CASE WHEN name IS NOT NULL THEN (SELECT fair FROM quaystore_queue_extras WHERE queue = +?2) END FROM (SELECT 1) one LEFT JOIN quaystore_queues ON name = +?2;

-- snapshot::SNAPSHOT(now, queue)
SELECT +?1, EXISTS ( SELECT 1 FROM quaystore_jobs INDEXED BY quaystore_jobs_ready WHERE queue = +?2 AND state = 'ready'), (SELECT due_at FROM quaystore_jobs INDEXED BY quaystore_jobs_due WHERE queue = +?2 AND state = 'running' AND due_at IS NOT NULL ORDER BY due_at LIMIT 1), (SELECT due_at FROM quaystore_jobs INDEXED BY quaystore_jobs_due WHERE queue = +?2 AND state = 'waiting' AND due_at IS NOT NULL ORDER BY due_at LIMIT 1), (SELECT expires_at FROM quaystore_jobs INDEXED BY quaystore_jobs_expiry WHERE queue = +?2 AND state = 'ready' AND expires_at IS NOT NULL ORDER BY expires_at LIMIT 1), CASE WHEN name IS NOT NULL THEN ( SELECT expires_at FROM quaystore_jobs INDEXED BY quaystore_jobs_expiry WHERE queue = +?2 AND state = 'waiting' AND expires_at IS NOT NULL ORDER BY expires_at LIMIT 1) END, CASE WHEN name IS NOT NULL THEN ( SELECT expires_at FROM quaystore_jobs INDEXED BY quaystore_jobs_expiry WHERE queue = +?2 AND state = 'held' AND expires_at IS NOT NULL ORDER BY expires_at LIMIT 1) END, (SELECT min(due_at) FROM quaystore_key_checks WHERE queue = +?2), CASE WHEN coalesce(rate_limit, key_rate_limit) IS NOT NULL THEN ( SELECT lapses_at FROM quaystore_rate_log INDEXED BY quaystore_rate_log_lapse WHERE scope = +?2 ORDER BY lapses_at DESC LIMIT 1) END, paused_until, max_running, max_running_per_key, ordered, dead_blocks, rate_limit, rate_per_ms, key_rate_limit, key_rate_per_ms, CAST(NULL AS bigint), 0 FROM (SELECT 1) one LEFT JOIN quaystore_queues ON name = +?2;

-- start::CANDIDATES(now, queue, limit, largest)
SELECT (j.attempts = 0 AND j.max_attempts > 1), (j.attempts > 0 AND (j.attempts >= 2 OR j.max_attempts = 2) AND (j.run_at < j.claimed_at OR j.run_at = j.claimed_at AND j.last_error IS NULL)), octet_length(payload), id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, CASE WHEN EXISTS (SELECT 1 FROM quaystore_job_notes) THEN (SELECT text FROM quaystore_job_notes WHERE job_id = id AND number = -1) END, CASE WHEN octet_length(payload) <= +?4 THEN payload ELSE '' END FROM quaystore_jobs j INDEXED BY quaystore_jobs_ready WHERE j.queue = +?2 AND j.state = 'ready' AND (j.expires_at IS NULL OR j.expires_at > +?1) ORDER BY j.priority DESC, j.run_at, j.id LIMIT +?3;

-- start::CANDIDATES(now, queue, limit, largest)
SELECT (j.attempts = 0 AND j.max_attempts > 1), (j.attempts > 0 AND (j.attempts >= 2 OR j.max_attempts = 2) AND (j.run_at < j.claimed_at OR j.run_at = j.claimed_at AND j.last_error IS NULL)), octet_length(payload), id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, CAST(NULL AS text) , CASE WHEN octet_length(payload) <= +?4 THEN payload ELSE '' END FROM quaystore_jobs j INDEXED BY quaystore_jobs_ready WHERE j.queue = +?2 AND j.state = 'ready' AND (j.expires_at IS NULL OR j.expires_at > +?1) ORDER BY j.priority DESC, j.run_at, j.id LIMIT +?3;

-- start::CHOSEN(now, ids, largest)
SELECT (j.attempts = 0 AND j.max_attempts > 1), (j.attempts > 0 AND (j.attempts >= 2 OR j.max_attempts = 2) AND (j.run_at < j.claimed_at OR j.run_at = j.claimed_at AND j.last_error IS NULL)), octet_length(payload), id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, CASE WHEN EXISTS (SELECT 1 FROM quaystore_job_notes) THEN (SELECT text FROM quaystore_job_notes WHERE job_id = id AND number = -1) END, CASE WHEN octet_length(payload) <= +?3 THEN payload ELSE '' END FROM quaystore_jobs j WHERE id = +?2 AND coalesce(expires_at, 9007199254740991) > +?1;

-- start::CHOSEN(now, ids, largest)
SELECT (j.attempts = 0 AND j.max_attempts > 1), (j.attempts > 0 AND (j.attempts >= 2 OR j.max_attempts = 2) AND (j.run_at < j.claimed_at OR j.run_at = j.claimed_at AND j.last_error IS NULL)), octet_length(payload), id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, CAST(NULL AS text) , CASE WHEN octet_length(payload) <= +?3 THEN payload ELSE '' END FROM quaystore_jobs j WHERE id = +?2 AND coalesce(expires_at, 9007199254740991) > +?1;

-- start::INSERT_JOB(now, id, input, key, delay_ms, priority, queue, version, retention_ms, parent, parent_call, dedupe_key, scheduled_for, visibility_ms, backoff_base_ms, backoff_max_ms)
INSERT INTO quaystore_jobs (queue, payload, priority, key, dedupe_key, follow_up, scheduled_for, enqueued_at, run_at, expires_at, state, due_at, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms) SELECT n.queue, n.payload, n.priority, n.key, n.dedupe_key, n.follow_up, n.scheduled_for, n.now, n.ready_at, CASE WHEN n.now + n.expires_in_ms > 9007199254740991 THEN 9007199254740991 ELSE n.now + n.expires_in_ms END, CASE WHEN n.follow_up = 1 OR n.ready_at > n.now THEN 'waiting' ELSE 'ready' END, CASE WHEN n.follow_up = 1 THEN 9007199254740991 WHEN n.ready_at > n.now THEN n.ready_at END, coalesce(n.max_attempts, q.max_attempts, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 5 ELSE 3 END), coalesce(n.visibility_ms, q.visibility_ms, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 60000 ELSE 300000 END), coalesce(n.backoff_base_ms, q.backoff_base_ms, 5000), coalesce(n.backoff_max_ms, q.backoff_max_ms, 3600000), coalesce(n.result_ttl_ms, q.result_ttl_ms), coalesce(n.dead_retention_ms, q.dead_retention_ms) FROM ( SELECT r.*, coalesce(CASE WHEN r.now + r.delay_ms > 9007199254740991 THEN 9007199254740991 ELSE r.now + r.delay_ms END, r.run_at, r.now) AS ready_at FROM (SELECT runs.*, 'null' AS payload, 5 AS max_attempts, 0 AS follow_up, CAST(NULL AS bigint) AS run_at, CAST(NULL AS bigint) AS expires_in_ms, CAST(NULL AS bigint) AS result_ttl_ms, CAST(NULL AS bigint) AS dead_retention_ms FROM ( SELECT +?1 AS now, +?7 AS queue, +?4 AS key, +?6 AS priority, +?5 AS delay_ms, +?12 AS dedupe_key, +?13 AS scheduled_for, +?14 AS visibility_ms, +?15 AS backoff_base_ms, +?16 AS backoff_max_ms) runs) r) n LEFT JOIN quaystore_queues q ON q.name = n.queue WHERE NOT EXISTS (SELECT 1 FROM quaystore_runs INDEXED BY quaystore_runs_id WHERE queue = +?7 AND id = +?2);

-- start::INSERT_RUN(now, id, input, key, delay_ms, priority, queue, version, retention_ms, parent, parent_call, dedupe_key, scheduled_for, visibility_ms, backoff_base_ms, backoff_max_ms)
INSERT INTO quaystore_runs ( job_id, queue, id, state, nonce, key, version, retention_ms, parent, parent_call, started_at, input) SELECT job_id, queue, id, 'live', lower(hex(randomblob(16))), key, version, coalesce(retention_ms, 604800000), parent, parent_call, now, input FROM ( SELECT last_insert_rowid() AS job_id, +?1 AS now, +?7 AS queue, coalesce(+?2, lower(hex(randomblob(16)))) AS id, +?4 AS key, +?3 AS input, +?8 AS version, +?9 AS retention_ms, +?10 AS parent, +?11 AS parent_call) runs RETURNING job_id, id;

-- start::PAYLOADS(now, ids)
SELECT id, payload FROM quaystore_jobs WHERE id = +?2;

-- start::START(now, ids, worker)
UPDATE quaystore_jobs SET state = 'running', token = token + 1, attempts = attempts + 1, place = 0, worker = +?3, claimed_at = +?1, due_at = CASE WHEN +?1 + visibility_ms > 9007199254740991 THEN 9007199254740991 ELSE +?1 + visibility_ms END WHERE id = +?2;

-- start::START_RANGE(now, queue, priority, run_at, first, count, worker)
UPDATE quaystore_jobs INDEXED BY quaystore_jobs_ready SET state = 'running', token = token + 1, attempts = attempts + 1, place = 0, worker = +?7, claimed_at = +?1, due_at = CASE WHEN +?1 + visibility_ms > 9007199254740991 THEN 9007199254740991 ELSE +?1 + visibility_ms END WHERE queue = +?2 AND state = 'ready' AND priority = +?3 AND run_at = +?4 AND id >= +?5 AND id < +?5 + +?6;

-- steer::COUNT_REVIVED(now, parent, call)
UPDATE quaystore_journal SET live_children = live_children + 1 WHERE run = +?2 AND name = +?3 AND part = 0 AND state = 'waiting';

-- steer::FIND(now, queue, id)
SELECT job_id, state, nonce, failed_calls, parent, parent_call FROM quaystore_runs INDEXED BY quaystore_runs_id WHERE queue = +?2 AND id = +?3;

-- steer::FORGET_STEP(now, run, call)
DELETE FROM quaystore_journal WHERE run = +?2 AND name = +?3;

-- steer::REVIVE(now, run)
UPDATE quaystore_runs SET state = 'live', finished_at = NULL, due_at = NULL, error = NULL, failed_calls = NULL WHERE job_id = +?2;

-- steer::WAIT_FOR_CHILD_AGAIN(now, run, call, live)
UPDATE quaystore_journal SET state = 'waiting', text = NULL, ended_at = NULL, live_children = +?4 WHERE run = +?2 AND name = +?3 AND part = 0;

-- stream::ADVANCE_HEAD(now, stream, count)
INSERT INTO quaystore_streams (name, head) VALUES (+?2, +?3) ON CONFLICT (name) DO UPDATE SET head = quaystore_streams.head + excluded.head;

-- stream::APPEND(now, stream, seq, key, payload)
INSERT INTO quaystore_events (stream, seq, published_at, key, payload) VALUES (+?2, +?3, +?1, +?4, +?5);

-- stream::GET_OFFSET(now, stream, consumer)
SELECT seq FROM quaystore_consumers WHERE stream = +?2 AND name = +?3;

-- stream::HEAD(now, stream)
SELECT head FROM quaystore_streams WHERE name = +?2;

-- stream::READ(now, stream, after, limit)
SELECT seq, published_at, key, payload FROM quaystore_events INDEXED BY quaystore_events_order WHERE stream = +?2 AND seq > +?3 ORDER BY seq LIMIT +?4;

-- stream::READ_SMALL(now, stream, after, limit, largest)
SELECT octet_length(payload), seq, published_at, key, CASE WHEN octet_length(payload) <= +?5 THEN payload ELSE '' END FROM quaystore_events INDEXED BY quaystore_events_order WHERE stream = +?2 AND seq > +?3 ORDER BY seq LIMIT +?4;

-- stream::RESET_OFFSET(now, stream, consumer, offset)
INSERT INTO quaystore_consumers (stream, name, seq) VALUES (+?2, +?3, +?4) ON CONFLICT (stream, name) DO UPDATE SET seq = excluded.seq;

-- stream::SAVE_OFFSET(now, stream, consumer, offset, expected)
INSERT INTO quaystore_consumers AS c (stream, name, seq) SELECT +?2, +?3, +?4 WHERE coalesce(+?5, 0) = 0 OR EXISTS (SELECT 1 FROM quaystore_consumers WHERE stream = +?2 AND name = +?3) ON CONFLICT (stream, name) DO UPDATE SET seq = CASE WHEN excluded.seq > c.seq THEN excluded.seq ELSE c.seq END WHERE coalesce(c.seq = +?5, c.seq < excluded.seq);

-- stream::TRIM(now, stream, horizon)
DELETE FROM quaystore_events INDEXED BY quaystore_events_order WHERE stream = +?2 AND seq <= +?3;

-- tick::ADVANCE(now, name, spec, time_zone, queue, was_at, next_at, fired_at, boundaries)
UPDATE quaystore_schedules SET next_at = +?7 WHERE name = +?2 AND next_at + 0 = +?6 AND spec = +?3 AND time_zone = +?4 AND queue = +?5 AND paused + 0 = 0;

-- tick::DUE(now, until, limit, skip)
SELECT name, spec, time_zone, missed, queue, next_at, octet_length(payload) FROM quaystore_schedules INDEXED BY quaystore_schedules_due WHERE paused = 0 AND next_at <= +?2 ORDER BY next_at LIMIT +?3 OFFSET +?4;

-- tick::FIRST_AFTER(now, after)
SELECT min(next_at) FROM quaystore_schedules WHERE paused = 0 AND next_at > +?2;

-- timers::BURY_EXPIRED(now, ids)
UPDATE quaystore_jobs SET state = 'dead', follow_up = 0, died_at = +?1, last_error = 'expired', due_at = coalesce(CASE WHEN +?1 + dead_retention_ms > 9007199254740991 THEN 9007199254740991 ELSE +?1 + dead_retention_ms END, 9007199254740991) WHERE id = +?2;

-- timers::BURY_LAPSED(now, ids)
UPDATE quaystore_jobs SET state = 'dead', follow_up = 0, died_at = +?1, last_error = 'max attempts exceeded', due_at = coalesce(CASE WHEN +?1 + dead_retention_ms > 9007199254740991 THEN 9007199254740991 ELSE +?1 + dead_retention_ms END, 9007199254740991) WHERE id = +?2 AND attempts >= max_attempts RETURNING id;

-- timers::DELAY_OVER(now, queue)
SELECT id, octet_length(payload) FROM quaystore_jobs INDEXED BY quaystore_jobs_due WHERE queue = +?2 AND state = 'waiting' AND due_at <= +?1 LIMIT 1000;

-- timers::END_DELAYS(now, ids)
UPDATE quaystore_jobs SET state = 'ready', due_at = NULL WHERE id = +?2;

-- timers::EXPIRED(now, queue, states)
SELECT id, octet_length(payload) FROM quaystore_jobs INDEXED BY quaystore_jobs_expiry WHERE queue = +?2 AND state = +?3 AND expires_at <= +?1 LIMIT 1000;

-- timers::LAPSED(now, queue)
SELECT id, octet_length(payload) FROM quaystore_jobs INDEXED BY quaystore_jobs_due WHERE queue = +?2 AND state = 'running' AND due_at <= +?1 LIMIT 1000;

-- timers::SET_ASIDE_EXPIRED(now, ids)
UPDATE quaystore_jobs SET state = 'waiting', run_at = run_at, due_at = 9007199254740991 WHERE id = +?2;

-- timers::TAKE_BACK_LAPSED(now, ids)
UPDATE quaystore_jobs SET state = 'ready', due_at = NULL, run_at = run_at WHERE id = +?2 AND attempts < max_attempts RETURNING id;
