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
