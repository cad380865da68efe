-- ack::ACK(now, id, token, no_ms, result)
WITH valid AS MATERIALIZED (SELECT job_id, no_ms, result FROM unnest($2, $3, $4, $5) AS c(job_id, job_token, no_ms, result), LATERAL (SELECT FROM "quaystore".jobs WHERE id = job_id AND token = job_token AND state = 'running' AND coalesce(due_at, 0) > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FOR UPDATE ) locked) DELETE FROM "quaystore".jobs USING valid WHERE id = valid.job_id RETURNING id, token;

-- ack::ACK(now, id, token, no_ms, result)
WITH valid AS MATERIALIZED (SELECT job_id, no_ms, result FROM unnest($2, $3, $4, $5) AS c(job_id, job_token, no_ms, result), LATERAL (SELECT FROM "quaystore".jobs WHERE id = job_id AND token = job_token AND state = 'running' AND coalesce(due_at, 0) > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FOR UPDATE SKIP LOCKED) locked) DELETE FROM "quaystore".jobs USING valid WHERE id = valid.job_id RETURNING id, token;

-- ack::ACK_AND_KEEP_RESULT(now, id, token, no_ms, result)
WITH valid AS MATERIALIZED (SELECT job_id, no_ms, result FROM unnest($2, $3, $4, $5) AS c(job_id, job_token, no_ms, result), LATERAL (SELECT FROM "quaystore".jobs WHERE id = job_id AND token = job_token AND state = 'running' AND coalesce(due_at, 0) > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FOR UPDATE ) locked), acked AS ( DELETE FROM "quaystore".jobs USING valid WHERE id = valid.job_id RETURNING id, token, queue, result_ttl_ms, result), kept AS ( INSERT INTO "quaystore".results (id, queue, expires_at, result) SELECT id, queue, CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + result_ttl_ms > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + result_ttl_ms END, coalesce(result, 'null') FROM acked WHERE result_ttl_ms IS NOT NULL) SELECT id, token FROM acked;

-- ack::ACK_AND_KEEP_RESULT(now, id, token, no_ms, result)
WITH valid AS MATERIALIZED (SELECT job_id, no_ms, result FROM unnest($2, $3, $4, $5) AS c(job_id, job_token, no_ms, result), LATERAL (SELECT FROM "quaystore".jobs WHERE id = job_id AND token = job_token AND state = 'running' AND coalesce(due_at, 0) > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FOR UPDATE SKIP LOCKED) locked), acked AS ( DELETE FROM "quaystore".jobs USING valid WHERE id = valid.job_id RETURNING id, token, queue, result_ttl_ms, result), kept AS ( INSERT INTO "quaystore".results (id, queue, expires_at, result) SELECT id, queue, CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + result_ttl_ms > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + result_ttl_ms END, coalesce(result, 'null') FROM acked WHERE result_ttl_ms IS NOT NULL) SELECT id, token FROM acked;

-- bulk::LOCK_MATCHES(now, ids)
SELECT id FROM "quaystore".jobs WHERE id = ANY($2) ORDER BY id FOR UPDATE;

-- candidates::IDS_OF_KEY(now, queue, key, states)
SELECT id FROM "quaystore".jobs WHERE queue = $2 AND state = ANY($4) AND key = $3 LIMIT 1000;

-- candidates::NEWER(now, queue, id)
SELECT id, CASE queue WHEN $2 THEN 1 ELSE 0 END FROM "quaystore".jobs WHERE id > $3 ORDER BY id LIMIT 1000;

-- candidates::NEWER_DEAD(now, queue, id)
SELECT id, 1 FROM "quaystore".jobs WHERE queue = $2 AND died_at IS NOT NULL AND id > $3 ORDER BY id LIMIT 1000;

-- candidates::OLDER(now, queue, id)
SELECT id, CASE queue WHEN $2 THEN 1 ELSE 0 END FROM "quaystore".jobs WHERE id < $3 ORDER BY id DESC LIMIT 1000;

-- candidates::OLDER_DEAD(now, queue, id)
SELECT id, 1 FROM "quaystore".jobs WHERE queue = $2 AND died_at IS NOT NULL AND id < $3 ORDER BY id DESC LIMIT 1000;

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

-- cursor::NEWEST_ID(now)
SELECT max(id) FROM "quaystore".jobs;

-- dedupe::ENQUEUE_EACH(now, queue, payload, delay_ms, run_at, priority, expires_in_ms, key, dedupe_key, replace, job_attempts, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms)
SELECT "quaystore".enqueue_one( coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint), $2, payload, delay_ms, run_at, priority, expires_in_ms, key, dedupe_key, replace = 1, coalesce(job_attempts, $12), $13, $14, $15, $16, $17) FROM unnest( $3, $4, $5, $6, $7, $8, $9, $10, $11) AS list(payload, delay_ms, run_at, priority, expires_in_ms, key, dedupe_key, replace, job_attempts);

-- enqueue::INSERT_ALIKE(now, queue, payload, delay_ms, run_at, priority, expires_in_ms, key, dedupe_key, replace, job_attempts, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms)
INSERT INTO "quaystore".jobs ( queue, payload, priority, key, dedupe_key, follow_up, scheduled_for, enqueued_at, run_at, expires_at, state, due_at, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms) SELECT n.queue, n.payload, n.priority, n.key, n.dedupe_key, n.follow_up, n.scheduled_for, n.now, n.ready_at, CASE WHEN n.now + n.expires_in_ms > 9007199254740991 THEN 9007199254740991 ELSE n.now + n.expires_in_ms END, CASE WHEN n.follow_up = 1 OR n.ready_at > n.now THEN 'waiting' ELSE 'ready' END, CASE WHEN n.follow_up = 1 THEN 9007199254740991 WHEN n.ready_at > n.now THEN n.ready_at END, coalesce(n.max_attempts, q.max_attempts, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 5 ELSE 3 END), coalesce(n.visibility_ms, q.visibility_ms, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 60000 ELSE 300000 END), coalesce(n.backoff_base_ms, q.backoff_base_ms, 5000), coalesce(n.backoff_max_ms, q.backoff_max_ms, 3600000), coalesce(n.result_ttl_ms, q.result_ttl_ms), coalesce(n.dead_retention_ms, q.dead_retention_ms) FROM ( SELECT r.*, coalesce(CASE WHEN r.now + r.delay_ms > 9007199254740991 THEN 9007199254740991 ELSE r.now + r.delay_ms END, r.run_at, r.now) AS ready_at FROM ( SELECT list.value AS payload, 0 AS follow_up, $4 AS delay_ms, $5 AS run_at, $6 AS priority, $7 AS expires_in_ms, $8 AS key, $9 AS dedupe_key, coalesce($11, $12) AS max_attempts, (SELECT coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)) AS now, $2 AS queue, CAST(NULL AS bigint) AS scheduled_for, $13 AS visibility_ms, $14 AS backoff_base_ms, $15 AS backoff_max_ms, $16 AS result_ttl_ms, $17 AS dead_retention_ms FROM unnest($3) list(value)) r) n LEFT JOIN "quaystore".queues q ON q.name = n.queue RETURNING id;

-- enqueue::INSERT_ONE(now, queue, payload, delay_ms, run_at, priority, expires_in_ms, key, dedupe_key, replace, job_attempts, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms)
INSERT INTO "quaystore".jobs ( queue, payload, priority, key, dedupe_key, follow_up, scheduled_for, enqueued_at, run_at, expires_at, state, due_at, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms) SELECT n.queue, n.payload, n.priority, n.key, n.dedupe_key, n.follow_up, n.scheduled_for, n.now, n.ready_at, CASE WHEN n.now + n.expires_in_ms > 9007199254740991 THEN 9007199254740991 ELSE n.now + n.expires_in_ms END, CASE WHEN n.follow_up = 1 OR n.ready_at > n.now THEN 'waiting' ELSE 'ready' END, CASE WHEN n.follow_up = 1 THEN 9007199254740991 WHEN n.ready_at > n.now THEN n.ready_at END, coalesce(n.max_attempts, q.max_attempts, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 5 ELSE 3 END), coalesce(n.visibility_ms, q.visibility_ms, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 60000 ELSE 300000 END), coalesce(n.backoff_base_ms, q.backoff_base_ms, 5000), coalesce(n.backoff_max_ms, q.backoff_max_ms, 3600000), coalesce(n.result_ttl_ms, q.result_ttl_ms), coalesce(n.dead_retention_ms, q.dead_retention_ms) FROM ( SELECT r.*, coalesce(CASE WHEN r.now + r.delay_ms > 9007199254740991 THEN 9007199254740991 ELSE r.now + r.delay_ms END, r.run_at, r.now) AS ready_at FROM ( SELECT $3 AS payload, 0 AS follow_up, $4 AS delay_ms, $5 AS run_at, $6 AS priority, $7 AS expires_in_ms, $8 AS key, $9 AS dedupe_key, coalesce($11, $12) AS max_attempts, (SELECT coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)) AS now, $2 AS queue, CAST(NULL AS bigint) AS scheduled_for, $13 AS visibility_ms, $14 AS backoff_base_ms, $15 AS backoff_max_ms, $16 AS result_ttl_ms, $17 AS dead_retention_ms) r) n LEFT JOIN "quaystore".queues q ON q.name = n.queue RETURNING id;

-- enqueue::INSERT_UNALIKE(now, queue, payload, delay_ms, run_at, priority, expires_in_ms, key, dedupe_key, replace, job_attempts, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms)
INSERT INTO "quaystore".jobs ( queue, payload, priority, key, dedupe_key, follow_up, scheduled_for, enqueued_at, run_at, expires_at, state, due_at, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms) SELECT n.queue, n.payload, n.priority, n.key, n.dedupe_key, n.follow_up, n.scheduled_for, n.now, n.ready_at, CASE WHEN n.now + n.expires_in_ms > 9007199254740991 THEN 9007199254740991 ELSE n.now + n.expires_in_ms END, CASE WHEN n.follow_up = 1 OR n.ready_at > n.now THEN 'waiting' ELSE 'ready' END, CASE WHEN n.follow_up = 1 THEN 9007199254740991 WHEN n.ready_at > n.now THEN n.ready_at END, coalesce(n.max_attempts, q.max_attempts, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 5 ELSE 3 END), coalesce(n.visibility_ms, q.visibility_ms, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 60000 ELSE 300000 END), coalesce(n.backoff_base_ms, q.backoff_base_ms, 5000), coalesce(n.backoff_max_ms, q.backoff_max_ms, 3600000), coalesce(n.result_ttl_ms, q.result_ttl_ms), coalesce(n.dead_retention_ms, q.dead_retention_ms) FROM ( SELECT r.*, coalesce(CASE WHEN r.now + r.delay_ms > 9007199254740991 THEN 9007199254740991 ELSE r.now + r.delay_ms END, r.run_at, r.now) AS ready_at FROM ( SELECT payload, delay_ms, run_at, priority, expires_in_ms, key, NULL AS dedupe_key, 0 AS follow_up, coalesce(job_attempts, $12) AS max_attempts, (SELECT coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)) AS now, $2 AS queue, CAST(NULL AS bigint) AS scheduled_for, $13 AS visibility_ms, $14 AS backoff_base_ms, $15 AS backoff_max_ms, $16 AS result_ttl_ms, $17 AS dead_retention_ms FROM unnest($3, $4, $5, $6, $7, $8, $11) AS list(payload, delay_ms, run_at, priority, expires_in_ms, key, job_attempts)) r) n LEFT JOIN "quaystore".queues q ON q.name = n.queue RETURNING id;

-- fire::FIRE(now, name)
INSERT INTO "quaystore".jobs ( queue, payload, priority, key, dedupe_key, follow_up, scheduled_for, enqueued_at, run_at, expires_at, state, due_at, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms) SELECT n.queue, n.payload, n.priority, n.key, n.dedupe_key, n.follow_up, n.scheduled_for, n.now, n.ready_at, CASE WHEN n.now + n.expires_in_ms > 9007199254740991 THEN 9007199254740991 ELSE n.now + n.expires_in_ms END, CASE WHEN n.follow_up = 1 OR n.ready_at > n.now THEN 'waiting' ELSE 'ready' END, CASE WHEN n.follow_up = 1 THEN 9007199254740991 WHEN n.ready_at > n.now THEN n.ready_at END, coalesce(n.max_attempts, q.max_attempts, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 5 ELSE 3 END), coalesce(n.visibility_ms, q.visibility_ms, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 60000 ELSE 300000 END), coalesce(n.backoff_base_ms, q.backoff_base_ms, 5000), coalesce(n.backoff_max_ms, q.backoff_max_ms, 3600000), coalesce(n.result_ttl_ms, q.result_ttl_ms), coalesce(n.dead_retention_ms, q.dead_retention_ms) FROM ( SELECT r.*, coalesce(CASE WHEN r.now + r.delay_ms > 9007199254740991 THEN 9007199254740991 ELSE r.now + r.delay_ms END, r.run_at, r.now) AS ready_at FROM ( SELECT coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) AS now, s.queue, s.payload, CAST(NULL AS bigint) AS delay_ms, coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) AS run_at, s.priority, s.expires_in_ms, CAST(NULL AS text) AS key, CAST(NULL AS text) AS dedupe_key, 0 AS follow_up, coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) AS scheduled_for, s.max_attempts, s.visibility_ms, s.backoff_base_ms, s.backoff_max_ms, s.result_ttl_ms, s.dead_retention_ms FROM "quaystore".schedules s WHERE s.name = $2) r) n LEFT JOIN "quaystore".queues q ON q.name = n.queue RETURNING id, queue;

-- follow_ups::BURY_EXPIRED(now, ids)
UPDATE "quaystore".jobs SET state = 'dead', follow_up = 0, died_at = coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint), last_error = 'expired', due_at = coalesce(CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + dead_retention_ms > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + dead_retention_ms END, 9007199254740991) WHERE id = ANY(ARRAY( SELECT expired.id FROM "quaystore".jobs j, LATERAL ( SELECT d.id FROM "quaystore".jobs d WHERE d.queue = j.queue AND d.dedupe_key = j.dedupe_key AND d.died_at IS NULL AND d.follow_up = 1 AND coalesce(d.expires_at, 9007199254740991) <= coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) FOR UPDATE SKIP LOCKED) expired WHERE j.id = ANY($2)));

-- follow_ups::WITH_DEDUPE_KEY(now, ids)
SELECT id FROM "quaystore".jobs WHERE id = ANY($2) AND dedupe_key || '' IS NOT NULL;

-- format::STORED_ADDITIONS(now)
SELECT coalesce(max(number), 0) FROM "quaystore".additions;

-- format::STORED_VERSION(now)
SELECT version FROM "quaystore".format;

-- format::TABLES(now)
SELECT EXISTS (SELECT FROM pg_catalog.pg_tables WHERE schemaname = 'quaystore' AND tablename = 'format'), EXISTS (SELECT FROM pg_catalog.pg_tables WHERE schemaname = 'quaystore' AND tablename = 'additions'), NOT EXISTS ( SELECT FROM pg_catalog.pg_class c, unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) privilege WHERE c.relnamespace = (SELECT oid FROM pg_catalog.pg_namespace WHERE nspname = 'quaystore') AND c.relname IN ('additions', 'pauses') AND NOT has_table_privilege(c.oid, privilege));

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

-- inspect::GET(now, queue, id)
SELECT id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, payload FROM "quaystore".jobs WHERE id = $3 AND queue = $2;

-- inspect::GET_EACH(now, ids, pending_only)
SELECT id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, payload FROM "quaystore".jobs WHERE id = ANY($2) AND ($3 = 0 OR state IN ('ready', 'waiting', 'held'));

-- inspect::LIST_DEAD(now, queue, after, limit)
SELECT id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, payload FROM "quaystore".jobs WHERE queue = $2 AND died_at IS NOT NULL AND id > $3 ORDER BY id LIMIT $4;

-- inspect::LIST_PROCESSING(now, queue, after, limit)
SELECT id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, payload FROM "quaystore".jobs WHERE queue = $2 AND state = 'running' AND due_at IS NOT NULL AND id > $3 ORDER BY id LIMIT $4;

-- inspect::SOME_IDS(now, queue, rows, ready, held, waiting, running, dead)
SELECT id FROM "quaystore".jobs WHERE queue = $2 AND state = 'ready' AND $4 = 1 UNION ALL SELECT id FROM "quaystore".jobs WHERE queue = $2 AND state = 'held' AND key IS NOT NULL AND $5 = 1 UNION ALL SELECT id FROM "quaystore".jobs WHERE queue = $2 AND state = 'waiting' AND due_at IS NOT NULL AND $6 = 1 UNION ALL SELECT id FROM "quaystore".jobs WHERE queue = $2 AND state = 'running' AND due_at IS NOT NULL AND $7 = 1 UNION ALL SELECT id FROM "quaystore".jobs WHERE queue = $2 AND died_at IS NOT NULL AND $8 = 1 LIMIT $3;

-- inspect::WALK(now, queue, after, until, limit, pending_only)
SELECT id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, payload FROM "quaystore".jobs WHERE id > $3 AND id <= $4 AND queue = $2 AND ($6 = 0 OR state IN ('ready', 'waiting', 'held')) ORDER BY id LIMIT $5;

-- inspect::WALK_END(now, after, rows)
SELECT id FROM "quaystore".jobs WHERE id > $2 ORDER BY id LIMIT 1 OFFSET $3;

-- install::LOCK_OUT_OTHER_INSTALLERS(now)
SELECT 1 FROM pg_advisory_xact_lock(hashtextextended('quaystore', 0));

-- key_room::CHECK_WHEN_RATE_EASES(now, queue, keys)
INSERT INTO "quaystore".key_checks (queue, key, due_at) SELECT $2, eases.key, eases.at FROM ( SELECT list.value AS key, (SELECT min(l.lapses_at) FROM "quaystore".rate_log l WHERE l.scope = $2 AND l.key = list.value AND l.lapses_at > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)) AS at FROM unnest($3) list(value)) eases WHERE eases.at IS NOT NULL AND EXISTS ( SELECT 1 FROM "quaystore".jobs k WHERE k.queue = $2 AND k.state = 'held' AND k.key = eases.key) AND NOT EXISTS ( SELECT 1 FROM "quaystore".key_checks c WHERE c.queue = $2 AND c.due_at = eases.at AND c.key = eases.key);

-- key_room::READ_KEYS(now, queue, keys, most_running, ordered, dead_blocks, rated)
SELECT list.value, EXISTS ( SELECT 1 FROM "quaystore".jobs k WHERE k.queue = $2 AND k.state = 'held' AND k.key = list.value), (SELECT count(*) FROM ( SELECT 1 FROM "quaystore".jobs k WHERE k.queue = $2 AND k.state = 'running' AND k.key = list.value LIMIT $4) running), CASE $7 WHEN 1 THEN coalesce( (SELECT l.total_after FROM "quaystore".rate_log l WHERE l.scope = $2 AND l.key = list.value ORDER BY l.lapses_at DESC LIMIT 1) - (SELECT l.total_before FROM "quaystore".rate_log l WHERE l.scope = $2 AND l.key = list.value AND l.lapses_at > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) ORDER BY l.lapses_at LIMIT 1), 0) ELSE 0 END, CASE $5 WHEN 1 THEN ( SELECT CASE WHEN $6 = 0 OR NOT EXISTS ( SELECT 1 FROM "quaystore".jobs k WHERE k.queue = $2 AND k.state = 'dead' AND k.key = head.key AND coalesce(k.place, k.id) <= coalesce(head.place, head.id)) THEN head.id END FROM "quaystore".jobs head WHERE head.queue = $2 AND head.key = list.value AND head.died_at IS NULL ORDER BY coalesce(head.place, head.id), head.id LIMIT 1) END FROM unnest($3) list(value);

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

-- manage::GET(now, name)
SELECT name, spec, time_zone, missed, paused, next_at, queue, priority, max_attempts, expires_in_ms, payload FROM "quaystore".schedules WHERE name = $2 FOR UPDATE;

-- manage::LIST(now)
SELECT name, spec, time_zone, missed, paused, next_at, queue, priority, max_attempts, expires_in_ms, payload FROM "quaystore".schedules ORDER BY name;

-- manage::REGISTER(now, name, spec, time_zone, missed, next_at, queue, priority, expires_in_ms, payload, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms)
INSERT INTO "quaystore".schedules AS s ( name, spec, time_zone, missed, next_at, queue, priority, expires_in_ms, payload, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms) VALUES ( $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16) ON CONFLICT (name) DO UPDATE SET next_at = CASE WHEN s.spec = $3 AND s.time_zone = $4 THEN s.next_at ELSE $6 END, spec = $3, time_zone = $4, missed = $5, queue = $7, priority = $8, expires_in_ms = $9, payload = $10, max_attempts = $11, visibility_ms = $12, backoff_base_ms = $13, backoff_max_ms = $14, result_ttl_ms = $15, dead_retention_ms = $16 RETURNING name, spec, time_zone, missed, paused, next_at, queue, priority, max_attempts, expires_in_ms, payload;

-- manage::REMOVE(now, name)
DELETE FROM "quaystore".schedules WHERE name = $2;

-- manage::SET_PAUSED(now, name, paused, next_at)
UPDATE "quaystore".schedules SET paused = $3, next_at = $4 WHERE name = $2;

-- matching::SUMMARIES(now, ids, key, error)
SELECT id, octet_length(payload), state, due_at, attempts, follow_up FROM "quaystore".jobs WHERE id = ANY($2) AND coalesce(key = $3, $3 IS NULL) AND coalesce(strpos(last_error, $4) > 0, $4 IS NULL);

-- matching::WITH_TEXT(now, ids, text)
SELECT id FROM "quaystore".jobs WHERE id = ANY($2) AND strpos(payload, $3) > 0;

-- notify::SEND(now, name, payload)
SELECT pg_notify('quaystore', 'n' || octet_length($2) || ' ' || $2 || $3);

-- notify::SEND_WAKES(now, topics)
SELECT pg_notify('quaystore', topic) FROM unnest($2) AS topic;

-- page::READ_MATCHES(now, ids)
SELECT state, due_at, attempts, follow_up, id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, payload FROM "quaystore".jobs WHERE id = ANY($2);

-- plain::CLAIM_AT_ONCE(now, queue, limit, slots, worker, timers_ran, max_bytes, minds_suspects, takes_suspect)
WITH gate AS MATERIALIZED ( SELECT EXISTS ( SELECT 1 FROM "quaystore".queues WHERE name = $2 AND (paused_until > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) OR ordered = 1 OR coalesce(max_running, max_running_per_key, rate_limit, key_rate_limit) IS NOT NULL) ) AS controlled, $6 = 0 AND ( EXISTS (SELECT FROM "quaystore".jobs WHERE queue = $2 AND state = 'running' AND due_at <= coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)) OR EXISTS (SELECT FROM "quaystore".jobs WHERE queue = $2 AND state = 'waiting' AND due_at <= coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)) OR EXISTS ( SELECT FROM "quaystore".jobs WHERE queue = $2 AND state = (SELECT 'ready') AND expires_at <= coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)) ) AS timers_due), stale_checks AS ( DELETE FROM "quaystore".key_checks WHERE id = ANY(ARRAY( SELECT id FROM "quaystore".key_checks WHERE queue = $2 AND NOT (SELECT controlled FROM gate) LIMIT 1000 + $3 FOR UPDATE SKIP LOCKED))), ranked AS MATERIALIZED ( SELECT id, row_number() OVER so_far AS n, bool_and(may_prefetch) OVER so_far AS all_may_prefetch, bool_or(is_suspect) OVER so_far AS any_is_suspect, sum(bytes) OVER so_far - bytes AS bytes_before FROM ( SELECT j.id, (j.attempts = 0 AND j.max_attempts > 1) AS may_prefetch, $8 = 1 AND (j.attempts > 0 AND (j.attempts >= 2 OR j.max_attempts = 2) AND (j.run_at < j.claimed_at OR j.run_at = j.claimed_at AND j.last_error IS NULL)) AS is_suspect, octet_length(j.payload) AS bytes FROM "quaystore".jobs j WHERE j.queue = $2 AND j.state = 'ready' AND (j.expires_at IS NULL OR j.expires_at > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)) ORDER BY j.priority DESC, j.run_at, j.id LIMIT $3 FOR UPDATE OF j SKIP LOCKED) locked WHERE NOT (SELECT controlled OR timers_due FROM gate) WINDOW so_far AS (ROWS UNBOUNDED PRECEDING)), started AS ( UPDATE "quaystore".jobs SET state = 'running', token = token + 1, attempts = attempts + 1, place = 0, worker = $5, claimed_at = coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint), due_at = CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + visibility_ms > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + visibility_ms END WHERE id = ANY(ARRAY( SELECT id FROM ranked WHERE (n <= $4 OR all_may_prefetch) AND bytes_before < $7 AND (NOT any_is_suspect OR n = 1 AND $9 = 1))) RETURNING id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, payload) SELECT controlled, timers_due, (SELECT any_is_suspect FROM ranked LIMIT 1), started.id IS NOT NULL, started.* FROM gate LEFT JOIN started ON true;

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

-- read::CONSUMERS(now, stream)
SELECT name, seq FROM "quaystore".consumers WHERE stream = $2 ORDER BY name;

-- read::HOT_KEYS(now, queue)
SELECT key, CAST(sum(pending) AS bigint) AS pending, CAST(sum(running) AS bigint) FROM ( SELECT key, CASE state WHEN 'running' THEN 0 ELSE count(*) END AS pending, CASE state WHEN 'running' THEN count(*) ELSE 0 END AS running FROM "quaystore".jobs WHERE queue = $2 AND key IS NOT NULL AND state <> 'dead' GROUP BY state, key) by_state GROUP BY key ORDER BY sum(pending + running) DESC, key LIMIT 10;

-- read::LOCKS(now)
SELECT name, owner, token, expires_at FROM "quaystore".locks WHERE expires_at > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) ORDER BY name;

-- read::OVERDUE(now)
SELECT name, coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) - next_at FROM "quaystore".schedules WHERE paused = 0 AND next_at <= coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) ORDER BY name;

-- read::QUEUE(now, queue)
SELECT ready.count, waiting.count - waiting.retrying - waiting.behind, waiting.retrying, (SELECT count(*) FROM "quaystore".jobs WHERE queue = $2 AND state = 'running' AND due_at > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)), waiting.behind + ( SELECT count(*) FROM "quaystore".jobs WHERE queue = $2 AND state = 'held' AND key IS NOT NULL), (SELECT count(*) FROM "quaystore".jobs WHERE queue = $2 AND died_at IS NOT NULL), ended.count, ready.oldest, ended.oldest, (SELECT min(run_at) FROM "quaystore".jobs WHERE queue = $2 AND state = 'held' AND key IS NOT NULL), (SELECT paused_until FROM "quaystore".queues WHERE name = $2 AND paused_until > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)) FROM (SELECT count(*) AS count, min(run_at) AS oldest FROM "quaystore".jobs WHERE queue = $2 AND state = 'ready') ready, (SELECT count(*) AS count, min(due_at) AS oldest FROM "quaystore".jobs WHERE queue = $2 AND state IN ('waiting', 'running') AND due_at <= coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)) ended, (SELECT count(*) AS count, count(CASE WHEN attempts > 0 AND due_at < 9007199254740991 THEN 1 END) AS retrying, count(CASE follow_up WHEN 1 THEN 1 END) AS behind FROM "quaystore".jobs WHERE queue = $2 AND state = 'waiting' AND due_at > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)) waiting;

-- read::STREAMS(now)
SELECT name, head, coalesce(head + 1 - (SELECT min(seq) FROM "quaystore".events WHERE stream = name), 0) FROM "quaystore".streams ORDER BY name;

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

-- results::DELETE_LAPSED(now, queue, limit, max_bytes)
WITH found AS MATERIALIZED ( SELECT id, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM ( SELECT id, octet_length(result) AS bytes FROM "quaystore".results WHERE queue = $2 AND expires_at <= coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) LIMIT $3 FOR UPDATE SKIP LOCKED) locked), deleted AS ( DELETE FROM "quaystore".results WHERE id = ANY(ARRAY(SELECT id FROM found WHERE bytes_before < $4)) RETURNING id) SELECT (SELECT count(*) FROM found), (SELECT count(*) FROM deleted);

-- results::ENDED(now, ids)
SELECT list.value FROM unnest($2) list(value) WHERE coalesce((SELECT j.state FROM "quaystore".jobs j WHERE j.id = list.value), 'dead') = 'dead';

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
SELECT coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint), EXISTS ( SELECT 1 FROM "quaystore".jobs WHERE queue = $2 AND state = 'ready'), (SELECT due_at FROM "quaystore".jobs WHERE queue = $2 AND state = 'running' AND due_at IS NOT NULL ORDER BY due_at LIMIT 1), (SELECT due_at FROM "quaystore".jobs WHERE queue = $2 AND state = 'waiting' AND due_at IS NOT NULL ORDER BY due_at LIMIT 1), (SELECT expires_at FROM "quaystore".jobs WHERE queue = $2 AND state = (SELECT 'ready') AND expires_at IS NOT NULL ORDER BY expires_at LIMIT 1), CASE WHEN name IS NOT NULL THEN ( SELECT expires_at FROM "quaystore".jobs WHERE queue = $2 AND state = 'waiting' AND expires_at IS NOT NULL ORDER BY expires_at LIMIT 1) END, CASE WHEN name IS NOT NULL THEN ( SELECT expires_at FROM "quaystore".jobs WHERE queue = $2 AND state = 'held' AND expires_at IS NOT NULL ORDER BY expires_at LIMIT 1) END, (SELECT min(due_at) FROM "quaystore".key_checks WHERE queue = $2), CASE WHEN coalesce(rate_limit, key_rate_limit) IS NOT NULL THEN ( SELECT lapses_at FROM "quaystore".rate_log WHERE scope = $2 ORDER BY lapses_at DESC LIMIT 1) END, paused_until, max_running, max_running_per_key, ordered, dead_blocks, rate_limit, rate_per_ms, key_rate_limit, key_rate_per_ms FROM (SELECT 1) one LEFT JOIN "quaystore".queues ON name = $2;

-- start::CANDIDATES(now, queue, limit, largest)
SELECT (j.attempts = 0 AND j.max_attempts > 1), (j.attempts > 0 AND (j.attempts >= 2 OR j.max_attempts = 2) AND (j.run_at < j.claimed_at OR j.run_at = j.claimed_at AND j.last_error IS NULL)), octet_length(payload), id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts, priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END, died_at, key, dedupe_key, worker, last_error, CASE WHEN octet_length(payload) <= $4 THEN payload ELSE '' END FROM "quaystore".jobs j WHERE j.queue = $2 AND j.state = 'ready' AND (j.expires_at IS NULL OR j.expires_at > coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)) ORDER BY j.priority DESC, j.run_at, j.id LIMIT $3 FOR UPDATE OF j SKIP LOCKED;

-- start::PAYLOADS(now, ids)
SELECT id, payload FROM "quaystore".jobs WHERE id = ANY($2);

-- start::START(now, ids, worker)
UPDATE "quaystore".jobs SET state = 'running', token = token + 1, attempts = attempts + 1, place = 0, worker = $3, claimed_at = coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint), due_at = CASE WHEN coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + visibility_ms > 9007199254740991 THEN 9007199254740991 ELSE coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) + visibility_ms END WHERE id = ANY($2);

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

-- tick::ADVANCE_AND_ENQUEUE(now, name, spec, time_zone, queue, was_at, next_at, boundaries)
WITH advanced AS ( UPDATE "quaystore".schedules SET next_at = $7 WHERE name = $2 AND next_at + 0 = $6 AND spec = $3 AND time_zone = $4 AND queue = $5 AND paused + 0 = 0 RETURNING *), enqueued AS (INSERT INTO "quaystore".jobs ( queue, payload, priority, key, dedupe_key, follow_up, scheduled_for, enqueued_at, run_at, expires_at, state, due_at, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms) SELECT n.queue, n.payload, n.priority, n.key, n.dedupe_key, n.follow_up, n.scheduled_for, n.now, n.ready_at, CASE WHEN n.now + n.expires_in_ms > 9007199254740991 THEN 9007199254740991 ELSE n.now + n.expires_in_ms END, CASE WHEN n.follow_up = 1 OR n.ready_at > n.now THEN 'waiting' ELSE 'ready' END, CASE WHEN n.follow_up = 1 THEN 9007199254740991 WHEN n.ready_at > n.now THEN n.ready_at END, coalesce(n.max_attempts, q.max_attempts, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 5 ELSE 3 END), coalesce(n.visibility_ms, q.visibility_ms, CASE WHEN substr(n.queue, 1, 19) = '__quaystore_outbox:' THEN 60000 ELSE 300000 END), coalesce(n.backoff_base_ms, q.backoff_base_ms, 5000), coalesce(n.backoff_max_ms, q.backoff_max_ms, 3600000), coalesce(n.result_ttl_ms, q.result_ttl_ms), coalesce(n.dead_retention_ms, q.dead_retention_ms) FROM ( SELECT r.*, coalesce(CASE WHEN r.now + r.delay_ms > 9007199254740991 THEN 9007199254740991 ELSE r.now + r.delay_ms END, r.run_at, r.now) AS ready_at FROM ( SELECT coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) AS now, s.queue, s.payload, CAST(NULL AS bigint) AS delay_ms, coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint) AS run_at, s.priority, s.expires_in_ms, CAST(NULL AS text) AS key, CAST(NULL AS text) AS dedupe_key, 0 AS follow_up, list.value AS scheduled_for, s.max_attempts, s.visibility_ms, s.backoff_base_ms, s.backoff_max_ms, s.result_ttl_ms, s.dead_retention_ms FROM advanced s, unnest($8) list(value) WHERE s.name = $2) r) n LEFT JOIN "quaystore".queues q ON q.name = n.queue) SELECT 1 FROM advanced;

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
