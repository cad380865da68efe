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
