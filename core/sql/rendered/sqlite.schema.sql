CREATE TABLE quaystore_format (version INTEGER NOT NULL) STRICT;
INSERT INTO quaystore_format VALUES (0);

CREATE TABLE quaystore_jobs (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  queue TEXT NOT NULL,
  state TEXT NOT NULL,
  due_at INTEGER,
  token INTEGER NOT NULL DEFAULT 0,
  key TEXT,
  dedupe_key TEXT,
  expires_at INTEGER,
  priority INTEGER NOT NULL,
  run_at INTEGER NOT NULL,
  attempts INTEGER NOT NULL DEFAULT 0,
  max_attempts INTEGER NOT NULL,
  follow_up INTEGER NOT NULL,
  place INTEGER,
  visibility_ms INTEGER NOT NULL,
  backoff_base_ms INTEGER NOT NULL,
  backoff_max_ms INTEGER NOT NULL,
  result_ttl_ms INTEGER,
  dead_retention_ms INTEGER,
  enqueued_at INTEGER NOT NULL,
  scheduled_for INTEGER,
  claimed_at INTEGER,
  died_at INTEGER,
  worker TEXT,
  last_error TEXT,
  payload TEXT NOT NULL
) STRICT;
CREATE INDEX quaystore_jobs_ready ON quaystore_jobs (queue, priority DESC, run_at) WHERE state = 'ready';
CREATE INDEX quaystore_jobs_due ON quaystore_jobs (queue, state, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX quaystore_jobs_dead ON quaystore_jobs (queue) WHERE died_at IS NOT NULL;
CREATE INDEX quaystore_jobs_expiry ON quaystore_jobs (queue, state, expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX quaystore_jobs_key ON quaystore_jobs (queue, state, key, priority DESC, run_at) WHERE key IS NOT NULL;
CREATE INDEX quaystore_jobs_line ON quaystore_jobs (queue, key, coalesce(place, id))
  WHERE key IS NOT NULL AND died_at IS NULL;
CREATE UNIQUE INDEX quaystore_jobs_dedupe ON quaystore_jobs (queue, dedupe_key, follow_up)
  WHERE dedupe_key IS NOT NULL AND died_at IS NULL;

CREATE TABLE quaystore_queues (
  name TEXT PRIMARY KEY,
  paused_until INTEGER,
  max_running INTEGER,
  max_running_per_key INTEGER,
  ordered INTEGER NOT NULL DEFAULT 0,
  dead_blocks INTEGER NOT NULL DEFAULT 0,
  rate_limit INTEGER,
  rate_per_ms INTEGER,
  key_rate_limit INTEGER,
  key_rate_per_ms INTEGER,
  max_attempts INTEGER,
  visibility_ms INTEGER,
  backoff_base_ms INTEGER,
  backoff_max_ms INTEGER,
  result_ttl_ms INTEGER,
  dead_retention_ms INTEGER
) STRICT, WITHOUT ROWID;

CREATE TABLE quaystore_key_checks (
  id INTEGER PRIMARY KEY,
  queue TEXT NOT NULL,
  due_at INTEGER NOT NULL,
  key TEXT NOT NULL
) STRICT;
CREATE INDEX quaystore_key_checks_due ON quaystore_key_checks (queue, due_at, key);

CREATE TABLE quaystore_rate_log (
  scope TEXT NOT NULL,
  key TEXT NOT NULL,
  lapses_at INTEGER NOT NULL,
  total_before INTEGER NOT NULL,
  total_after INTEGER NOT NULL,
  PRIMARY KEY (scope, key, lapses_at)
) STRICT, WITHOUT ROWID;
CREATE INDEX quaystore_rate_log_lapse ON quaystore_rate_log (scope, lapses_at);

CREATE TABLE quaystore_results (
  id INTEGER PRIMARY KEY,
  queue TEXT NOT NULL,
  expires_at INTEGER NOT NULL,
  result TEXT NOT NULL
) STRICT;
CREATE INDEX quaystore_results_expiry ON quaystore_results (queue, expires_at);

CREATE TABLE quaystore_streams (name TEXT PRIMARY KEY, head INTEGER NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE quaystore_events (
  stream TEXT NOT NULL,
  seq INTEGER NOT NULL,
  published_at INTEGER NOT NULL,
  key TEXT,
  payload TEXT NOT NULL
) STRICT;
CREATE UNIQUE INDEX quaystore_events_order ON quaystore_events (stream, seq);

CREATE TABLE quaystore_consumers (
  stream TEXT NOT NULL,
  name TEXT NOT NULL,
  seq INTEGER NOT NULL,
  PRIMARY KEY (stream, name)
) STRICT, WITHOUT ROWID;

CREATE TABLE quaystore_notifications (
  id INTEGER PRIMARY KEY,
  channel TEXT NOT NULL,
  payload TEXT NOT NULL
) STRICT;

CREATE TABLE quaystore_locks (
  token INTEGER PRIMARY KEY AUTOINCREMENT,
  name TEXT NOT NULL UNIQUE,
  owner TEXT NOT NULL,
  expires_at INTEGER NOT NULL
) STRICT;
CREATE INDEX quaystore_locks_expiry ON quaystore_locks (expires_at);

CREATE TABLE quaystore_schedules (
  name TEXT PRIMARY KEY,
  spec TEXT NOT NULL,
  time_zone TEXT NOT NULL,
  missed TEXT NOT NULL,
  paused INTEGER NOT NULL DEFAULT 0,
  next_at INTEGER NOT NULL,
  queue TEXT NOT NULL,
  priority INTEGER NOT NULL,
  expires_in_ms INTEGER,
  max_attempts INTEGER,
  visibility_ms INTEGER,
  backoff_base_ms INTEGER,
  backoff_max_ms INTEGER,
  result_ttl_ms INTEGER,
  dead_retention_ms INTEGER,
  payload TEXT NOT NULL
) STRICT;
CREATE INDEX quaystore_schedules_due ON quaystore_schedules (next_at) WHERE paused = 0;

CREATE TABLE quaystore_receipts (
  client TEXT NOT NULL,
  request INTEGER NOT NULL,
  reply TEXT NOT NULL,
  PRIMARY KEY (client, request)
) STRICT;

-- Version 0.1 goes on using the database, and knows of nothing here.
CREATE TABLE quaystore_additions (number INTEGER PRIMARY KEY) STRICT;
INSERT INTO quaystore_additions VALUES (1);

ALTER TABLE quaystore_locks ADD COLUMN began_at INTEGER;

CREATE TABLE quaystore_pauses (
  queue TEXT PRIMARY KEY,
  began_at INTEGER NOT NULL,
  paused_until INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE quaystore_claim_marks (
  job_id INTEGER NOT NULL,
  token INTEGER NOT NULL,
  holder TEXT NOT NULL,
  queue TEXT NOT NULL,
  claims TEXT NOT NULL,
  PRIMARY KEY (job_id, token)
) STRICT, WITHOUT ROWID;

ALTER TABLE quaystore_schedules ADD COLUMN key TEXT;
ALTER TABLE quaystore_schedules ADD COLUMN dedupe_key TEXT;
ALTER TABLE quaystore_schedules ADD COLUMN last_fired_at INTEGER;
ALTER TABLE quaystore_schedules ADD COLUMN version TEXT;

CREATE TABLE quaystore_queue_extras (
  queue TEXT PRIMARY KEY,
  history_ms INTEGER,
  fair INTEGER NOT NULL,
  last_key TEXT,
  round_began_at INTEGER,
  round_newest_id INTEGER
) STRICT, WITHOUT ROWID;

CREATE TABLE quaystore_job_notes (
  job_id INTEGER NOT NULL,
  number INTEGER NOT NULL,
  at INTEGER,
  attempt INTEGER,
  worker TEXT,
  text TEXT,
  stack TEXT,
  PRIMARY KEY (job_id, number)
) STRICT, WITHOUT ROWID;

CREATE TABLE quaystore_history (
  id INTEGER PRIMARY KEY,
  queue TEXT NOT NULL,
  state TEXT NOT NULL,
  due_at INTEGER NOT NULL,
  finished_at INTEGER NOT NULL,
  token INTEGER NOT NULL,
  key TEXT,
  dedupe_key TEXT,
  expires_at INTEGER,
  priority INTEGER NOT NULL,
  run_at INTEGER NOT NULL,
  attempts INTEGER NOT NULL,
  max_attempts INTEGER NOT NULL,
  visibility_ms INTEGER NOT NULL,
  backoff_base_ms INTEGER NOT NULL,
  backoff_max_ms INTEGER NOT NULL,
  result_ttl_ms INTEGER,
  dead_retention_ms INTEGER,
  enqueued_at INTEGER NOT NULL,
  scheduled_for INTEGER,
  claimed_at INTEGER,
  died_at INTEGER,
  worker TEXT,
  last_error TEXT,
  payload TEXT NOT NULL
) STRICT;
CREATE INDEX quaystore_history_queue ON quaystore_history (queue);
CREATE INDEX quaystore_history_due ON quaystore_history (queue, due_at);
CREATE INDEX quaystore_history_key ON quaystore_history (queue, key) WHERE key IS NOT NULL;

CREATE TABLE quaystore_workers (
  id INTEGER PRIMARY KEY,
  queue TEXT NOT NULL,
  name TEXT,
  host TEXT NOT NULL,
  process INTEGER,
  concurrency INTEGER NOT NULL,
  running INTEGER NOT NULL,
  started_at INTEGER NOT NULL,
  seen_at INTEGER NOT NULL,
  report INTEGER NOT NULL
) STRICT;
CREATE INDEX quaystore_workers_seen ON quaystore_workers (seen_at);

CREATE TABLE quaystore_totals (
  minute INTEGER NOT NULL,
  queue TEXT NOT NULL,
  done INTEGER NOT NULL,
  failed INTEGER NOT NULL,
  dead INTEGER NOT NULL,
  waits INTEGER NOT NULL,
  wait_ms INTEGER NOT NULL,
  longest_wait_ms INTEGER NOT NULL,
  runs INTEGER NOT NULL,
  run_ms INTEGER NOT NULL,
  longest_run_ms INTEGER NOT NULL,
  PRIMARY KEY (minute, queue)
) STRICT, WITHOUT ROWID;
CREATE INDEX quaystore_totals_queue ON quaystore_totals (queue, minute);

CREATE TABLE quaystore_upkeep (task TEXT PRIMARY KEY, place INTEGER NOT NULL) STRICT, WITHOUT ROWID;
INSERT INTO quaystore_upkeep VALUES ('notes', 0);

CREATE TABLE quaystore_runs (
  job_id INTEGER PRIMARY KEY,
  queue TEXT NOT NULL,
  id TEXT NOT NULL,
  state TEXT NOT NULL,
  due_at INTEGER,
  nonce TEXT NOT NULL,
  key TEXT,
  version TEXT,
  retention_ms INTEGER NOT NULL,
  parent INTEGER,
  parent_call TEXT,
  is_cancelling INTEGER,
  started_at INTEGER NOT NULL,
  finished_at INTEGER,
  signals INTEGER NOT NULL DEFAULT 0,
  inbox_count INTEGER NOT NULL DEFAULT 0,
  inbox_bytes INTEGER NOT NULL DEFAULT 0,
  awaits TEXT,
  failed_calls TEXT,
  error TEXT,
  result TEXT,
  input TEXT NOT NULL
) STRICT;
CREATE UNIQUE INDEX quaystore_runs_id ON quaystore_runs (queue, id);
CREATE INDEX quaystore_runs_state ON quaystore_runs (queue, state);
CREATE INDEX quaystore_runs_due ON quaystore_runs (queue, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX quaystore_runs_live_children ON quaystore_runs (parent) WHERE parent IS NOT NULL AND state = 'live';
CREATE INDEX quaystore_runs_cancelling ON quaystore_runs (is_cancelling) WHERE is_cancelling = 1;

CREATE TABLE quaystore_journal (
  run INTEGER NOT NULL,
  name TEXT NOT NULL,
  part INTEGER NOT NULL,
  place INTEGER,
  kind TEXT,
  state TEXT,
  attempts INTEGER,
  began_at INTEGER,
  ended_at INTEGER,
  due_at INTEGER,
  child_queue TEXT,
  children INTEGER,
  live_children INTEGER,
  child_bytes INTEGER,
  stack TEXT,
  text TEXT,
  PRIMARY KEY (run, name, part)
) STRICT, WITHOUT ROWID;

CREATE TABLE quaystore_inbox (
  run INTEGER NOT NULL,
  number INTEGER NOT NULL,
  name TEXT NOT NULL,
  dedupe_key TEXT,
  sent_at INTEGER NOT NULL,
  payload TEXT,
  PRIMARY KEY (run, number)
) STRICT, WITHOUT ROWID;
CREATE INDEX quaystore_inbox_name ON quaystore_inbox (run, name, number) WHERE payload IS NOT NULL;
CREATE UNIQUE INDEX quaystore_inbox_dedupe ON quaystore_inbox (run, name, dedupe_key) WHERE dedupe_key IS NOT NULL;

-- When a job with a dedupe key stops running, its follow-up is released.
DROP TRIGGER IF EXISTS quaystore_follow_up_on_update;
CREATE TRIGGER quaystore_follow_up_on_update AFTER UPDATE OF run_at, died_at ON quaystore_jobs
WHEN OLD.dedupe_key IS NOT NULL AND OLD.state = 'running' BEGIN
    UPDATE quaystore_jobs SET place = OLD.place
WHERE id = (SELECT d.id FROM quaystore_jobs d INDEXED BY quaystore_jobs_dedupe
WHERE d.queue = OLD.queue AND d.dedupe_key = OLD.dedupe_key AND d.died_at IS NULL AND d.follow_up = 1)
    AND coalesce(key = OLD.key, false)
    AND EXISTS (SELECT 1 FROM quaystore_jobs pending WHERE pending.id = OLD.id AND pending.state <> 'dead');
DELETE FROM quaystore_jobs
WHERE id = OLD.id AND state <> 'dead'
    AND (SELECT d.id FROM quaystore_jobs d INDEXED BY quaystore_jobs_dedupe
WHERE d.queue = OLD.queue AND d.dedupe_key = OLD.dedupe_key AND d.died_at IS NULL AND d.follow_up = 1) IS NOT NULL;
UPDATE quaystore_jobs SET follow_up = 0, due_at = run_at
WHERE id = (SELECT d.id FROM quaystore_jobs d INDEXED BY quaystore_jobs_dedupe
WHERE d.queue = OLD.queue AND d.dedupe_key = OLD.dedupe_key AND d.died_at IS NULL AND d.follow_up = 1) AND follow_up = 1;
END;

DROP TRIGGER IF EXISTS quaystore_follow_up_on_delete;
CREATE TRIGGER quaystore_follow_up_on_delete AFTER DELETE ON quaystore_jobs
WHEN OLD.dedupe_key IS NOT NULL AND OLD.state = 'running' BEGIN
    UPDATE quaystore_jobs SET place = OLD.place
WHERE id = (SELECT d.id FROM quaystore_jobs d INDEXED BY quaystore_jobs_dedupe
WHERE d.queue = OLD.queue AND d.dedupe_key = OLD.dedupe_key AND d.died_at IS NULL AND d.follow_up = 1)
    AND coalesce(key = OLD.key, false)
    AND EXISTS (SELECT 1 FROM quaystore_jobs pending WHERE pending.id = OLD.id AND pending.state <> 'dead');
DELETE FROM quaystore_jobs
WHERE id = OLD.id AND state <> 'dead'
    AND (SELECT d.id FROM quaystore_jobs d INDEXED BY quaystore_jobs_dedupe
WHERE d.queue = OLD.queue AND d.dedupe_key = OLD.dedupe_key AND d.died_at IS NULL AND d.follow_up = 1) IS NOT NULL;
UPDATE quaystore_jobs SET follow_up = 0, due_at = run_at
WHERE id = (SELECT d.id FROM quaystore_jobs d INDEXED BY quaystore_jobs_dedupe
WHERE d.queue = OLD.queue AND d.dedupe_key = OLD.dedupe_key AND d.died_at IS NULL AND d.follow_up = 1) AND follow_up = 1;
END;

-- A change that may give a key room leaves a key check for the next claim.
-- SQLite has one writer, so it can tell that a key with no held jobs needs none.
DROP TRIGGER IF EXISTS quaystore_check_key_on_update;
CREATE TRIGGER quaystore_check_key_on_update AFTER UPDATE OF run_at, died_at ON quaystore_jobs
WHEN OLD.key IS NOT NULL
AND (OLD.state IN ('running', 'dead') OR NEW.state IN ('waiting', 'dead') OR NEW.run_at <> OLD.run_at) BEGIN
    INSERT INTO quaystore_key_checks (queue, key, due_at) SELECT OLD.queue, OLD.key, 0
    WHERE EXISTS (
        SELECT 1 FROM quaystore_jobs INDEXED BY quaystore_jobs_key
        WHERE queue = OLD.queue AND state = 'held' AND key = OLD.key);
END;

DROP TRIGGER IF EXISTS quaystore_check_key_on_delete;
CREATE TRIGGER quaystore_check_key_on_delete AFTER DELETE ON quaystore_jobs
WHEN OLD.key IS NOT NULL BEGIN
    INSERT INTO quaystore_key_checks (queue, key, due_at) SELECT OLD.queue, OLD.key, 0
    WHERE EXISTS (
        SELECT 1 FROM quaystore_jobs INDEXED BY quaystore_jobs_key
        WHERE queue = OLD.queue AND state = 'held' AND key = OLD.key);
END;

-- Only the newest 10,000 notifications are kept. The newest always stays, so ids have no gaps and are never reused.
DROP TRIGGER IF EXISTS quaystore_prune_notifications;
CREATE TRIGGER quaystore_prune_notifications AFTER INSERT ON quaystore_notifications BEGIN
    DELETE FROM quaystore_notifications WHERE id = NEW.id - 10000;
END;

-- The SQL API: views with no rows, whose triggers take their inserts. Dropping a view drops its trigger.
-- They need no extension, so the checks that Rust makes on names and payloads are made again here.
-- Each view is on one line, because drizzle-kit gives up on a database that has any other kind.

DROP VIEW IF EXISTS quaystore_enqueue;
CREATE VIEW quaystore_enqueue AS SELECT NULL AS queue, NULL AS outbox, NULL AS payload, NULL AS delay_ms, NULL AS run_at, NULL AS priority, NULL AS max_attempts, NULL AS expires_in_ms, NULL AS key, NULL AS dedupe_key, NULL AS on_duplicate WHERE 0;
CREATE TRIGGER quaystore_enqueue_insert INSTEAD OF INSERT ON quaystore_enqueue BEGIN
    SELECT RAISE(ABORT, 'InvalidName: give either queue or outbox') WHERE (NEW.queue IS NULL) = (NEW.outbox IS NULL);
    SELECT RAISE(ABORT, 'InvalidName: queue must be 1 to 255 bytes of UTF-8 text, not blank and with no NUL')
WHERE NEW.queue IS NOT NULL AND (typeof(NEW.queue) IN ('blob', 'real')
    OR length(CAST(NEW.queue AS BLOB)) > 255 OR instr(CAST(NEW.queue AS BLOB), x'00') > 0
    OR trim(NEW.queue, char(9, 10, 11, 12, 13, 32, 133, 160, 5760, 8192, 8193, 8194, 8195, 8196, 8197, 8198,
        8199, 8200, 8201, 8202, 8232, 8233, 8239, 8287, 12288)) = ''
    OR NEW.queue GLOB '*[^ -~]*' AND EXISTS (
        WITH RECURSIVE tail(text) AS (
            SELECT NEW.queue UNION ALL SELECT substr(text, 2) FROM tail WHERE length(text) > 1)
        SELECT 1 FROM tail WHERE substr(text, 1, 1) NOT IN (char(unicode(text)), char(65534), char(65535))));
SELECT RAISE(ABORT, 'ReservedName: queue may not start with __quaystore_')
WHERE substr(NEW.queue, 1, 12) = '__quaystore_';
    SELECT RAISE(ABORT, 'InvalidName: outbox must be 1 to 255 bytes of UTF-8 text, not blank and with no NUL')
WHERE NEW.outbox IS NOT NULL AND (typeof(NEW.outbox) IN ('blob', 'real')
    OR length(CAST(NEW.outbox AS BLOB)) > 255 OR instr(CAST(NEW.outbox AS BLOB), x'00') > 0
    OR trim(NEW.outbox, char(9, 10, 11, 12, 13, 32, 133, 160, 5760, 8192, 8193, 8194, 8195, 8196, 8197, 8198,
        8199, 8200, 8201, 8202, 8232, 8233, 8239, 8287, 12288)) = ''
    OR NEW.outbox GLOB '*[^ -~]*' AND EXISTS (
        WITH RECURSIVE tail(text) AS (
            SELECT NEW.outbox UNION ALL SELECT substr(text, 2) FROM tail WHERE length(text) > 1)
        SELECT 1 FROM tail WHERE substr(text, 1, 1) NOT IN (char(unicode(text)), char(65534), char(65535))));
SELECT RAISE(ABORT, 'ReservedName: outbox may not start with __quaystore_')
WHERE substr(NEW.outbox, 1, 12) = '__quaystore_';
    SELECT RAISE(ABORT, 'InvalidName: key must be 1 to 255 bytes of UTF-8 text, not blank and with no NUL')
WHERE NEW.key IS NOT NULL AND (typeof(NEW.key) IN ('blob', 'real')
    OR length(CAST(NEW.key AS BLOB)) > 255 OR instr(CAST(NEW.key AS BLOB), x'00') > 0
    OR trim(NEW.key, char(9, 10, 11, 12, 13, 32, 133, 160, 5760, 8192, 8193, 8194, 8195, 8196, 8197, 8198,
        8199, 8200, 8201, 8202, 8232, 8233, 8239, 8287, 12288)) = ''
    OR NEW.key GLOB '*[^ -~]*' AND EXISTS (
        WITH RECURSIVE tail(text) AS (
            SELECT NEW.key UNION ALL SELECT substr(text, 2) FROM tail WHERE length(text) > 1)
        SELECT 1 FROM tail WHERE substr(text, 1, 1) NOT IN (char(unicode(text)), char(65534), char(65535))));
    SELECT RAISE(ABORT, 'InvalidName: dedupe_key must be 1 to 255 bytes of UTF-8 text, not blank and with no NUL')
WHERE NEW.dedupe_key IS NOT NULL AND (typeof(NEW.dedupe_key) IN ('blob', 'real')
    OR length(CAST(NEW.dedupe_key AS BLOB)) > 255 OR instr(CAST(NEW.dedupe_key AS BLOB), x'00') > 0
    OR trim(NEW.dedupe_key, char(9, 10, 11, 12, 13, 32, 133, 160, 5760, 8192, 8193, 8194, 8195, 8196, 8197, 8198,
        8199, 8200, 8201, 8202, 8232, 8233, 8239, 8287, 12288)) = ''
    OR NEW.dedupe_key GLOB '*[^ -~]*' AND EXISTS (
        WITH RECURSIVE tail(text) AS (
            SELECT NEW.dedupe_key UNION ALL SELECT substr(text, 2) FROM tail WHERE length(text) > 1)
        SELECT 1 FROM tail WHERE substr(text, 1, 1) NOT IN (char(unicode(text)), char(65534), char(65535))));
    SELECT RAISE(ABORT, 'PayloadTooLarge: payload is over 1048576 bytes')
WHERE length(CAST(NEW.payload AS BLOB)) > 1048576;
SELECT RAISE(ABORT, 'Codec: payload must be JSON text; build it with json_object() or json_quote()')
WHERE typeof(NEW.payload) IN ('null', 'blob') OR instr(CAST(NEW.payload AS BLOB), x'00') > 0
    OR NOT json_valid(CAST(NEW.payload AS TEXT));
SELECT RAISE(ABORT, 'Codec: payload nests deeper than 127 levels')
WHERE length(NEW.payload) > 254 AND EXISTS (
    WITH RECURSIVE nest(json, depth) AS (
        SELECT NEW.payload, 1 UNION ALL
        SELECT e.value, depth + 1 FROM nest, json_each(nest.json) e WHERE e.type IN ('array', 'object'))
    SELECT 1 FROM nest WHERE depth > 127);
    SELECT RAISE(ABORT, 'InvalidArgument: delay_ms must be a whole number from -9007199254740991 to 9007199254740991')
WHERE NEW.delay_ms IS NOT NULL AND (typeof(NEW.delay_ms) NOT IN ('integer', 'real')
    OR NEW.delay_ms <> CAST(NEW.delay_ms AS INTEGER)
    OR NEW.delay_ms NOT BETWEEN -9007199254740991 AND 9007199254740991);
    SELECT RAISE(ABORT, 'InvalidArgument: run_at must be a whole number from -9007199254740991 to 9007199254740991')
WHERE NEW.run_at IS NOT NULL AND (typeof(NEW.run_at) NOT IN ('integer', 'real')
    OR NEW.run_at <> CAST(NEW.run_at AS INTEGER)
    OR NEW.run_at NOT BETWEEN -9007199254740991 AND 9007199254740991);
    SELECT RAISE(ABORT, 'InvalidArgument: priority must be a whole number from -9007199254740991 to 9007199254740991')
WHERE NEW.priority IS NOT NULL AND (typeof(NEW.priority) NOT IN ('integer', 'real')
    OR NEW.priority <> CAST(NEW.priority AS INTEGER)
    OR NEW.priority NOT BETWEEN -9007199254740991 AND 9007199254740991);
    SELECT RAISE(ABORT, 'InvalidArgument: max_attempts must be a whole number from 1 to 9007199254740991')
WHERE NEW.max_attempts IS NOT NULL AND (typeof(NEW.max_attempts) NOT IN ('integer', 'real')
    OR NEW.max_attempts <> CAST(NEW.max_attempts AS INTEGER)
    OR NEW.max_attempts NOT BETWEEN 1 AND 9007199254740991);
    SELECT RAISE(ABORT, 'InvalidArgument: expires_in_ms must be a whole number from 1 to 9007199254740991')
WHERE NEW.expires_in_ms IS NOT NULL AND (typeof(NEW.expires_in_ms) NOT IN ('integer', 'real')
    OR NEW.expires_in_ms <> CAST(NEW.expires_in_ms AS INTEGER)
    OR NEW.expires_in_ms NOT BETWEEN 1 AND 9007199254740991);
    SELECT RAISE(ABORT, 'InvalidArgument: on_duplicate must be keep or replace, and needs a dedupe_key')
    WHERE NEW.on_duplicate IS NOT NULL AND (NEW.on_duplicate NOT IN ('keep', 'replace') OR NEW.dedupe_key IS NULL);

    -- Twice, because a job and its follow-up may both have expired.
    UPDATE quaystore_jobs SET state = 'dead', follow_up = 0, died_at = CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER), last_error = 'expired',
due_at = coalesce(CASE WHEN CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) + dead_retention_ms > 9007199254740991 THEN 9007199254740991 ELSE CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) + dead_retention_ms END, 9007199254740991)
WHERE id = (
    SELECT d.id FROM quaystore_jobs d INDEXED BY quaystore_jobs_dedupe
WHERE d.queue = coalesce(CAST(NEW.queue AS TEXT), '__quaystore_outbox:' || NEW.outbox) AND d.dedupe_key = CAST(NEW.dedupe_key AS TEXT) AND d.died_at IS NULL
        AND (d.state <> 'running' OR coalesce(d.due_at, 0) <= CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER))
        AND coalesce(d.expires_at, 9007199254740991) <= CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER)
    );
    UPDATE quaystore_jobs SET state = 'dead', follow_up = 0, died_at = CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER), last_error = 'expired',
due_at = coalesce(CASE WHEN CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) + dead_retention_ms > 9007199254740991 THEN 9007199254740991 ELSE CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) + dead_retention_ms END, 9007199254740991)
WHERE id = (
    SELECT d.id FROM quaystore_jobs d INDEXED BY quaystore_jobs_dedupe
WHERE d.queue = coalesce(CAST(NEW.queue AS TEXT), '__quaystore_outbox:' || NEW.outbox) AND d.dedupe_key = CAST(NEW.dedupe_key AS TEXT) AND d.died_at IS NULL
        AND (d.state <> 'running' OR coalesce(d.due_at, 0) <= CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER))
        AND coalesce(d.expires_at, 9007199254740991) <= CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER)
    );

    INSERT INTO quaystore_jobs (queue, payload, priority, key, dedupe_key, follow_up, scheduled_for, enqueued_at, run_at, expires_at,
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
        SELECT CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) AS now, coalesce(CAST(NEW.queue AS TEXT), '__quaystore_outbox:' || NEW.outbox) AS queue,
            NEW.payload AS payload, NEW.delay_ms AS delay_ms, NEW.run_at AS run_at,
            coalesce(NEW.priority, 0) AS priority, NEW.expires_in_ms AS expires_in_ms,
            NEW.key AS key, NEW.dedupe_key AS dedupe_key, NEW.max_attempts AS max_attempts, NULL AS scheduled_for,
            NULL AS visibility_ms, NULL AS backoff_base_ms, NULL AS backoff_max_ms, NULL AS result_ttl_ms,
            NULL AS dead_retention_ms,
            CASE WHEN NEW.on_duplicate IS 'replace' AND EXISTS (SELECT 1 FROM quaystore_jobs d INDEXED BY quaystore_jobs_dedupe
WHERE d.queue = coalesce(CAST(NEW.queue AS TEXT), '__quaystore_outbox:' || NEW.outbox) AND d.dedupe_key = CAST(NEW.dedupe_key AS TEXT) AND d.died_at IS NULL AND d.state = 'running')
THEN 1 ELSE 0 END AS follow_up) r) n
LEFT JOIN quaystore_queues q ON q.name = n.queue
    WHERE true
ON CONFLICT (queue, dedupe_key, follow_up) WHERE dedupe_key IS NOT NULL AND died_at IS NULL
DO UPDATE SET payload = excluded.payload, state = excluded.state, due_at = excluded.due_at,
    run_at = excluded.run_at, expires_at = excluded.expires_at, attempts = 0, max_attempts = excluded.max_attempts
WHERE NEW.on_duplicate IS 'replace';
END;

DROP VIEW IF EXISTS quaystore_publish;
CREATE VIEW quaystore_publish AS SELECT NULL AS stream, NULL AS payload, NULL AS key WHERE 0;
CREATE TRIGGER quaystore_publish_insert INSTEAD OF INSERT ON quaystore_publish BEGIN
    SELECT RAISE(ABORT, 'InvalidName: give a stream') WHERE NEW.stream IS NULL;
    SELECT RAISE(ABORT, 'InvalidName: stream must be 1 to 255 bytes of UTF-8 text, not blank and with no NUL')
WHERE NEW.stream IS NOT NULL AND (typeof(NEW.stream) IN ('blob', 'real')
    OR length(CAST(NEW.stream AS BLOB)) > 255 OR instr(CAST(NEW.stream AS BLOB), x'00') > 0
    OR trim(NEW.stream, char(9, 10, 11, 12, 13, 32, 133, 160, 5760, 8192, 8193, 8194, 8195, 8196, 8197, 8198,
        8199, 8200, 8201, 8202, 8232, 8233, 8239, 8287, 12288)) = ''
    OR NEW.stream GLOB '*[^ -~]*' AND EXISTS (
        WITH RECURSIVE tail(text) AS (
            SELECT NEW.stream UNION ALL SELECT substr(text, 2) FROM tail WHERE length(text) > 1)
        SELECT 1 FROM tail WHERE substr(text, 1, 1) NOT IN (char(unicode(text)), char(65534), char(65535))));
SELECT RAISE(ABORT, 'ReservedName: stream may not start with __quaystore_')
WHERE substr(NEW.stream, 1, 12) = '__quaystore_';
    SELECT RAISE(ABORT, 'InvalidName: key must be 1 to 255 bytes of UTF-8 text, not blank and with no NUL')
WHERE NEW.key IS NOT NULL AND (typeof(NEW.key) IN ('blob', 'real')
    OR length(CAST(NEW.key AS BLOB)) > 255 OR instr(CAST(NEW.key AS BLOB), x'00') > 0
    OR trim(NEW.key, char(9, 10, 11, 12, 13, 32, 133, 160, 5760, 8192, 8193, 8194, 8195, 8196, 8197, 8198,
        8199, 8200, 8201, 8202, 8232, 8233, 8239, 8287, 12288)) = ''
    OR NEW.key GLOB '*[^ -~]*' AND EXISTS (
        WITH RECURSIVE tail(text) AS (
            SELECT NEW.key UNION ALL SELECT substr(text, 2) FROM tail WHERE length(text) > 1)
        SELECT 1 FROM tail WHERE substr(text, 1, 1) NOT IN (char(unicode(text)), char(65534), char(65535))));
    SELECT RAISE(ABORT, 'PayloadTooLarge: payload is over 1048576 bytes')
WHERE length(CAST(NEW.payload AS BLOB)) > 1048576;
SELECT RAISE(ABORT, 'Codec: payload must be JSON text; build it with json_object() or json_quote()')
WHERE typeof(NEW.payload) IN ('null', 'blob') OR instr(CAST(NEW.payload AS BLOB), x'00') > 0
    OR NOT json_valid(CAST(NEW.payload AS TEXT));
SELECT RAISE(ABORT, 'Codec: payload nests deeper than 127 levels')
WHERE length(NEW.payload) > 254 AND EXISTS (
    WITH RECURSIVE nest(json, depth) AS (
        SELECT NEW.payload, 1 UNION ALL
        SELECT e.value, depth + 1 FROM nest, json_each(nest.json) e WHERE e.type IN ('array', 'object'))
    SELECT 1 FROM nest WHERE depth > 127);
    INSERT INTO quaystore_streams (name, head) VALUES (NEW.stream, 1)
ON CONFLICT (name) DO UPDATE SET head = quaystore_streams.head + excluded.head;
    INSERT INTO quaystore_events (stream, seq, published_at, key, payload)
    SELECT name, head, CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER), NEW.key, NEW.payload FROM quaystore_streams WHERE name = CAST(NEW.stream AS TEXT);
END;

DROP VIEW IF EXISTS quaystore_notify;
CREATE VIEW quaystore_notify AS SELECT NULL AS channel, NULL AS payload WHERE 0;
CREATE TRIGGER quaystore_notify_insert INSTEAD OF INSERT ON quaystore_notify BEGIN
    SELECT RAISE(ABORT, 'InvalidName: give a channel') WHERE NEW.channel IS NULL;
    SELECT RAISE(ABORT, 'InvalidName: channel must be 1 to 255 bytes of UTF-8 text, not blank and with no NUL')
WHERE NEW.channel IS NOT NULL AND (typeof(NEW.channel) IN ('blob', 'real')
    OR length(CAST(NEW.channel AS BLOB)) > 255 OR instr(CAST(NEW.channel AS BLOB), x'00') > 0
    OR trim(NEW.channel, char(9, 10, 11, 12, 13, 32, 133, 160, 5760, 8192, 8193, 8194, 8195, 8196, 8197, 8198,
        8199, 8200, 8201, 8202, 8232, 8233, 8239, 8287, 12288)) = ''
    OR NEW.channel GLOB '*[^ -~]*' AND EXISTS (
        WITH RECURSIVE tail(text) AS (
            SELECT NEW.channel UNION ALL SELECT substr(text, 2) FROM tail WHERE length(text) > 1)
        SELECT 1 FROM tail WHERE substr(text, 1, 1) NOT IN (char(unicode(text)), char(65534), char(65535))));
SELECT RAISE(ABORT, 'ReservedName: channel may not start with __quaystore_')
WHERE substr(NEW.channel, 1, 12) = '__quaystore_';
    SELECT RAISE(ABORT, 'PayloadTooLarge: payload is over 7000 bytes')
WHERE length(CAST(coalesce(NEW.payload, 'null') AS BLOB)) > 7000;
SELECT RAISE(ABORT, 'Codec: payload must be JSON text; build it with json_object() or json_quote()')
WHERE typeof(coalesce(NEW.payload, 'null')) IN ('null', 'blob') OR instr(CAST(coalesce(NEW.payload, 'null') AS BLOB), x'00') > 0
    OR NOT json_valid(CAST(coalesce(NEW.payload, 'null') AS TEXT));
SELECT RAISE(ABORT, 'Codec: payload nests deeper than 127 levels')
WHERE length(coalesce(NEW.payload, 'null')) > 254 AND EXISTS (
    WITH RECURSIVE nest(json, depth) AS (
        SELECT coalesce(NEW.payload, 'null'), 1 UNION ALL
        SELECT e.value, depth + 1 FROM nest, json_each(nest.json) e WHERE e.type IN ('array', 'object'))
    SELECT 1 FROM nest WHERE depth > 127);
    INSERT INTO quaystore_notifications (channel, payload) VALUES (NEW.channel, coalesce(NEW.payload, 'null'));
END;

UPDATE quaystore_format SET version = 1;

-- The SQL API for workflows. See sql_api.sql for its form.

DROP VIEW IF EXISTS quaystore_start_workflow;
CREATE VIEW quaystore_start_workflow AS SELECT NULL AS workflow, NULL AS input, NULL AS id, NULL AS key, NULL AS delay_ms, NULL AS priority, NULL AS version, NULL AS retention_ms WHERE 0;
CREATE TRIGGER quaystore_start_workflow_insert INSTEAD OF INSERT ON quaystore_start_workflow
WHEN NOT EXISTS (
    SELECT 1 FROM quaystore_runs WHERE queue = '__quaystore_workflow:' || NEW.workflow AND id = CAST(NEW.id AS TEXT))
BEGIN
    SELECT RAISE(ABORT, 'InvalidName: give a workflow') WHERE NEW.workflow IS NULL;
    SELECT RAISE(ABORT, 'InvalidName: workflow must be 1 to 255 bytes of UTF-8 text, not blank and with no NUL')
WHERE NEW.workflow IS NOT NULL AND (typeof(NEW.workflow) IN ('blob', 'real')
    OR length(CAST(NEW.workflow AS BLOB)) > 255 OR instr(CAST(NEW.workflow AS BLOB), x'00') > 0
    OR trim(NEW.workflow, char(9, 10, 11, 12, 13, 32, 133, 160, 5760, 8192, 8193, 8194, 8195, 8196, 8197, 8198,
        8199, 8200, 8201, 8202, 8232, 8233, 8239, 8287, 12288)) = ''
    OR NEW.workflow GLOB '*[^ -~]*' AND EXISTS (
        WITH RECURSIVE tail(text) AS (
            SELECT NEW.workflow UNION ALL SELECT substr(text, 2) FROM tail WHERE length(text) > 1)
        SELECT 1 FROM tail WHERE substr(text, 1, 1) NOT IN (char(unicode(text)), char(65534), char(65535))));
SELECT RAISE(ABORT, 'ReservedName: workflow may not start with __quaystore_')
WHERE substr(NEW.workflow, 1, 12) = '__quaystore_';
    SELECT RAISE(ABORT, 'InvalidName: id must be 1 to 255 bytes of UTF-8 text, not blank and with no NUL')
WHERE NEW.id IS NOT NULL AND (typeof(NEW.id) IN ('blob', 'real')
    OR length(CAST(NEW.id AS BLOB)) > 255 OR instr(CAST(NEW.id AS BLOB), x'00') > 0
    OR trim(NEW.id, char(9, 10, 11, 12, 13, 32, 133, 160, 5760, 8192, 8193, 8194, 8195, 8196, 8197, 8198,
        8199, 8200, 8201, 8202, 8232, 8233, 8239, 8287, 12288)) = ''
    OR NEW.id GLOB '*[^ -~]*' AND EXISTS (
        WITH RECURSIVE tail(text) AS (
            SELECT NEW.id UNION ALL SELECT substr(text, 2) FROM tail WHERE length(text) > 1)
        SELECT 1 FROM tail WHERE substr(text, 1, 1) NOT IN (char(unicode(text)), char(65534), char(65535))));
    SELECT RAISE(ABORT, 'InvalidName: key must be 1 to 255 bytes of UTF-8 text, not blank and with no NUL')
WHERE NEW.key IS NOT NULL AND (typeof(NEW.key) IN ('blob', 'real')
    OR length(CAST(NEW.key AS BLOB)) > 255 OR instr(CAST(NEW.key AS BLOB), x'00') > 0
    OR trim(NEW.key, char(9, 10, 11, 12, 13, 32, 133, 160, 5760, 8192, 8193, 8194, 8195, 8196, 8197, 8198,
        8199, 8200, 8201, 8202, 8232, 8233, 8239, 8287, 12288)) = ''
    OR NEW.key GLOB '*[^ -~]*' AND EXISTS (
        WITH RECURSIVE tail(text) AS (
            SELECT NEW.key UNION ALL SELECT substr(text, 2) FROM tail WHERE length(text) > 1)
        SELECT 1 FROM tail WHERE substr(text, 1, 1) NOT IN (char(unicode(text)), char(65534), char(65535))));
    SELECT RAISE(ABORT, 'PayloadTooLarge: payload is over 1048576 bytes')
WHERE length(CAST(coalesce(NEW.input, 'null') AS BLOB)) > 1048576;
SELECT RAISE(ABORT, 'Codec: payload must be JSON text; build it with json_object() or json_quote()')
WHERE typeof(coalesce(NEW.input, 'null')) IN ('null', 'blob') OR instr(CAST(coalesce(NEW.input, 'null') AS BLOB), x'00') > 0
    OR NOT json_valid(CAST(coalesce(NEW.input, 'null') AS TEXT));
SELECT RAISE(ABORT, 'Codec: payload nests deeper than 127 levels')
WHERE length(coalesce(NEW.input, 'null')) > 254 AND EXISTS (
    WITH RECURSIVE nest(json, depth) AS (
        SELECT coalesce(NEW.input, 'null'), 1 UNION ALL
        SELECT e.value, depth + 1 FROM nest, json_each(nest.json) e WHERE e.type IN ('array', 'object'))
    SELECT 1 FROM nest WHERE depth > 127);
    SELECT RAISE(ABORT, 'InvalidArgument: delay_ms must be a whole number from -9007199254740991 to 9007199254740991')
WHERE NEW.delay_ms IS NOT NULL AND (typeof(NEW.delay_ms) NOT IN ('integer', 'real')
    OR NEW.delay_ms <> CAST(NEW.delay_ms AS INTEGER)
    OR NEW.delay_ms NOT BETWEEN -9007199254740991 AND 9007199254740991);
    SELECT RAISE(ABORT, 'InvalidArgument: priority must be a whole number from -9007199254740991 to 9007199254740991')
WHERE NEW.priority IS NOT NULL AND (typeof(NEW.priority) NOT IN ('integer', 'real')
    OR NEW.priority <> CAST(NEW.priority AS INTEGER)
    OR NEW.priority NOT BETWEEN -9007199254740991 AND 9007199254740991);
    SELECT RAISE(ABORT, 'InvalidArgument: retention_ms must be a whole number from 1 to 9007199254740991')
WHERE NEW.retention_ms IS NOT NULL AND (typeof(NEW.retention_ms) NOT IN ('integer', 'real')
    OR NEW.retention_ms <> CAST(NEW.retention_ms AS INTEGER)
    OR NEW.retention_ms NOT BETWEEN 1 AND 9007199254740991);
    -- `CASE` keeps text that is not JSON from `json_type`, which would fail with a message of its own.
    SELECT RAISE(ABORT, 'InvalidArgument: version must be the JSON text of a number or a string, of at most 255 bytes')
    WHERE NEW.version IS NOT NULL AND CASE
        WHEN typeof(NEW.version) IN ('blob', 'real') OR length(CAST(NEW.version AS BLOB)) > 255 THEN 1
        WHEN instr(CAST(NEW.version AS BLOB), x'00') > 0 OR NOT json_valid(CAST(NEW.version AS TEXT)) THEN 1
        ELSE json_type(CAST(NEW.version AS TEXT)) NOT IN ('integer', 'real', 'text') END;
    INSERT INTO quaystore_jobs (queue, payload, priority, key, dedupe_key, follow_up, scheduled_for, enqueued_at, run_at, expires_at,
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
    FROM (SELECT runs.*, 'null' AS payload, 5 AS max_attempts, 0 AS follow_up, CAST(NULL AS bigint) AS run_at,
    CAST(NULL AS bigint) AS expires_in_ms, CAST(NULL AS bigint) AS result_ttl_ms, CAST(NULL AS bigint) AS dead_retention_ms
FROM (
        SELECT CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) AS now, '__quaystore_workflow:' || NEW.workflow AS queue, NEW.key AS key,
            coalesce(NEW.priority, 0) AS priority, NEW.delay_ms AS delay_ms, NULL AS dedupe_key, NULL AS scheduled_for,
            NULL AS visibility_ms, NULL AS backoff_base_ms, NULL AS backoff_max_ms) runs) r) n
LEFT JOIN quaystore_queues q ON q.name = n.queue;
    INSERT INTO quaystore_runs (
    job_id, queue, id, state, nonce, key, version, retention_ms, parent, parent_call, started_at, input)
SELECT job_id, queue, id, 'live', lower(hex(randomblob(16))), key, version, coalesce(retention_ms, 604800000), parent, parent_call,
    now, input
FROM (
        SELECT last_insert_rowid() AS job_id, CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) AS now, '__quaystore_workflow:' || NEW.workflow AS queue,
            coalesce(NEW.id, lower(hex(randomblob(16)))) AS id, NEW.key AS key, coalesce(NEW.input, 'null') AS input,
            NEW.version AS version, NEW.retention_ms AS retention_ms, NULL AS parent, NULL AS parent_call) runs;
END;

DROP VIEW IF EXISTS quaystore_signal_workflow;
CREATE VIEW quaystore_signal_workflow AS SELECT NULL AS workflow, NULL AS id, NULL AS name, NULL AS payload, NULL AS dedupe_key WHERE 0;
CREATE TRIGGER quaystore_signal_workflow_insert INSTEAD OF INSERT ON quaystore_signal_workflow BEGIN
    SELECT RAISE(ABORT, 'InvalidName: give a workflow, an id and a name')
    WHERE NEW.workflow IS NULL OR NEW.id IS NULL OR NEW.name IS NULL;
    SELECT RAISE(ABORT, 'InvalidName: workflow must be 1 to 255 bytes of UTF-8 text, not blank and with no NUL')
WHERE NEW.workflow IS NOT NULL AND (typeof(NEW.workflow) IN ('blob', 'real')
    OR length(CAST(NEW.workflow AS BLOB)) > 255 OR instr(CAST(NEW.workflow AS BLOB), x'00') > 0
    OR trim(NEW.workflow, char(9, 10, 11, 12, 13, 32, 133, 160, 5760, 8192, 8193, 8194, 8195, 8196, 8197, 8198,
        8199, 8200, 8201, 8202, 8232, 8233, 8239, 8287, 12288)) = ''
    OR NEW.workflow GLOB '*[^ -~]*' AND EXISTS (
        WITH RECURSIVE tail(text) AS (
            SELECT NEW.workflow UNION ALL SELECT substr(text, 2) FROM tail WHERE length(text) > 1)
        SELECT 1 FROM tail WHERE substr(text, 1, 1) NOT IN (char(unicode(text)), char(65534), char(65535))));
SELECT RAISE(ABORT, 'ReservedName: workflow may not start with __quaystore_')
WHERE substr(NEW.workflow, 1, 12) = '__quaystore_';
    SELECT RAISE(ABORT, 'InvalidName: id must be 1 to 255 bytes of UTF-8 text, not blank and with no NUL')
WHERE NEW.id IS NOT NULL AND (typeof(NEW.id) IN ('blob', 'real')
    OR length(CAST(NEW.id AS BLOB)) > 255 OR instr(CAST(NEW.id AS BLOB), x'00') > 0
    OR trim(NEW.id, char(9, 10, 11, 12, 13, 32, 133, 160, 5760, 8192, 8193, 8194, 8195, 8196, 8197, 8198,
        8199, 8200, 8201, 8202, 8232, 8233, 8239, 8287, 12288)) = ''
    OR NEW.id GLOB '*[^ -~]*' AND EXISTS (
        WITH RECURSIVE tail(text) AS (
            SELECT NEW.id UNION ALL SELECT substr(text, 2) FROM tail WHERE length(text) > 1)
        SELECT 1 FROM tail WHERE substr(text, 1, 1) NOT IN (char(unicode(text)), char(65534), char(65535))));
    SELECT RAISE(ABORT, 'InvalidName: name must be 1 to 255 bytes of UTF-8 text, not blank and with no NUL')
WHERE NEW.name IS NOT NULL AND (typeof(NEW.name) IN ('blob', 'real')
    OR length(CAST(NEW.name AS BLOB)) > 255 OR instr(CAST(NEW.name AS BLOB), x'00') > 0
    OR trim(NEW.name, char(9, 10, 11, 12, 13, 32, 133, 160, 5760, 8192, 8193, 8194, 8195, 8196, 8197, 8198,
        8199, 8200, 8201, 8202, 8232, 8233, 8239, 8287, 12288)) = ''
    OR NEW.name GLOB '*[^ -~]*' AND EXISTS (
        WITH RECURSIVE tail(text) AS (
            SELECT NEW.name UNION ALL SELECT substr(text, 2) FROM tail WHERE length(text) > 1)
        SELECT 1 FROM tail WHERE substr(text, 1, 1) NOT IN (char(unicode(text)), char(65534), char(65535))));
    SELECT RAISE(ABORT, 'InvalidName: dedupe_key must be 1 to 255 bytes of UTF-8 text, not blank and with no NUL')
WHERE NEW.dedupe_key IS NOT NULL AND (typeof(NEW.dedupe_key) IN ('blob', 'real')
    OR length(CAST(NEW.dedupe_key AS BLOB)) > 255 OR instr(CAST(NEW.dedupe_key AS BLOB), x'00') > 0
    OR trim(NEW.dedupe_key, char(9, 10, 11, 12, 13, 32, 133, 160, 5760, 8192, 8193, 8194, 8195, 8196, 8197, 8198,
        8199, 8200, 8201, 8202, 8232, 8233, 8239, 8287, 12288)) = ''
    OR NEW.dedupe_key GLOB '*[^ -~]*' AND EXISTS (
        WITH RECURSIVE tail(text) AS (
            SELECT NEW.dedupe_key UNION ALL SELECT substr(text, 2) FROM tail WHERE length(text) > 1)
        SELECT 1 FROM tail WHERE substr(text, 1, 1) NOT IN (char(unicode(text)), char(65534), char(65535))));
    SELECT RAISE(ABORT, 'PayloadTooLarge: payload is over 1048576 bytes')
WHERE length(CAST(coalesce(NEW.payload, 'null') AS BLOB)) > 1048576;
SELECT RAISE(ABORT, 'Codec: payload must be JSON text; build it with json_object() or json_quote()')
WHERE typeof(coalesce(NEW.payload, 'null')) IN ('null', 'blob') OR instr(CAST(coalesce(NEW.payload, 'null') AS BLOB), x'00') > 0
    OR NOT json_valid(CAST(coalesce(NEW.payload, 'null') AS TEXT));
SELECT RAISE(ABORT, 'Codec: payload nests deeper than 127 levels')
WHERE length(coalesce(NEW.payload, 'null')) > 254 AND EXISTS (
    WITH RECURSIVE nest(json, depth) AS (
        SELECT coalesce(NEW.payload, 'null'), 1 UNION ALL
        SELECT e.value, depth + 1 FROM nest, json_each(nest.json) e WHERE e.type IN ('array', 'object'))
    SELECT 1 FROM nest WHERE depth > 127);
    SELECT RAISE(ABORT, 'PayloadTooLarge: the inbox of the run is full')
    FROM quaystore_runs r INDEXED BY quaystore_runs_id WHERE r.queue = '__quaystore_workflow:' || NEW.workflow AND r.id = CAST(NEW.id AS TEXT) AND r.state || '' = 'live'
        AND (r.inbox_count >= 10000 OR r.inbox_bytes + length(CAST(coalesce(NEW.payload, 'null') AS BLOB)) > 33554432);
    INSERT INTO quaystore_inbox (run, number, name, dedupe_key, sent_at, payload)
SELECT r.job_id, r.signals + 1, NEW.name, NEW.dedupe_key, CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER), coalesce(NEW.payload, 'null') FROM quaystore_runs r INDEXED BY quaystore_runs_id WHERE r.queue = '__quaystore_workflow:' || NEW.workflow AND r.id = CAST(NEW.id AS TEXT) AND r.state || '' = 'live'
ON CONFLICT DO NOTHING;
    UPDATE quaystore_runs SET signals = signals + 1, inbox_count = inbox_count + 1,
    inbox_bytes = inbox_bytes + length(CAST(coalesce(NEW.payload, 'null') AS BLOB))
WHERE job_id = (
    SELECT r.job_id FROM quaystore_runs r INDEXED BY quaystore_runs_id WHERE r.queue = '__quaystore_workflow:' || NEW.workflow AND r.id = CAST(NEW.id AS TEXT) AND r.state || '' = 'live'
        AND EXISTS (SELECT 1 FROM quaystore_inbox i WHERE i.run = r.job_id AND i.number = r.signals + 1));
    UPDATE quaystore_jobs SET state = CASE WHEN 0 > 0 THEN 'waiting' ELSE 'ready' END,
due_at = CASE WHEN 0 > 0 THEN CASE WHEN CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) + 0 > 9007199254740991 THEN 9007199254740991 ELSE CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) + 0 END END,
run_at = coalesce(CASE WHEN CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) + 0 > 9007199254740991 THEN 9007199254740991 ELSE CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) + 0 END, run_at)
WHERE state || '' = 'waiting'
    AND id = (SELECT r.job_id FROM quaystore_runs r INDEXED BY quaystore_runs_id WHERE r.queue = '__quaystore_workflow:' || NEW.workflow AND r.id = CAST(NEW.id AS TEXT) AND r.state || '' = 'live' AND instr(r.awaits, NEW.name) > 0);
END;
