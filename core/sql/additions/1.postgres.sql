-- Version 0.1 goes on using the database, and knows of nothing here.
CREATE TABLE quaystore_additions (number bigint PRIMARY KEY);
INSERT INTO quaystore_additions VALUES (1);

-- No application's transaction touches these tables, so the locks that this takes are soon had.
ALTER TABLE quaystore_locks ADD COLUMN began_at bigint;
ALTER TABLE quaystore_schedules
  ADD COLUMN key text COLLATE "C", ADD COLUMN dedupe_key text COLLATE "C", ADD COLUMN last_fired_at bigint,
  ADD COLUMN version text;

CREATE TABLE quaystore_pauses (
  queue text COLLATE "C" PRIMARY KEY,
  began_at bigint NOT NULL,
  paused_until bigint NOT NULL
);

CREATE TABLE quaystore_queue_extras (
  queue text COLLATE "C" PRIMARY KEY,
  history_ms bigint,
  fair bigint NOT NULL,
  last_key text COLLATE "C",
  round_began_at bigint,
  round_newest_id bigint
);

CREATE TABLE quaystore_job_notes (
  job_id bigint NOT NULL,
  number bigint NOT NULL,
  at bigint,
  attempt bigint,
  worker text,
  text text,
  stack text,
  PRIMARY KEY (job_id, number)
) WITH (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 2000, vacuum_truncate = false);

CREATE TABLE quaystore_history (
  id bigint PRIMARY KEY,
  queue text COLLATE "C" NOT NULL,
  state text COLLATE "C" NOT NULL,
  due_at bigint NOT NULL,
  finished_at bigint NOT NULL,
  token bigint NOT NULL,
  key text COLLATE "C",
  dedupe_key text COLLATE "C",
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
) WITH (autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = false);
-- A search orders by `id + 0`, so that it cannot walk the primary key past the jobs of other queues.
CREATE INDEX history_queue ON quaystore_history (queue, (id + 0));
CREATE INDEX history_due ON quaystore_history (queue, due_at);
CREATE INDEX history_key ON quaystore_history (queue, key, (id + 0)) WHERE key IS NOT NULL;

CREATE TABLE quaystore_workers (
  id bigint PRIMARY KEY,
  queue text COLLATE "C" NOT NULL,
  name text COLLATE "C",
  host text COLLATE "C" NOT NULL,
  process bigint,
  concurrency bigint NOT NULL,
  running bigint NOT NULL,
  started_at bigint NOT NULL,
  seen_at bigint NOT NULL,
  report bigint NOT NULL
);
CREATE INDEX workers_seen ON quaystore_workers (seen_at);

CREATE TABLE quaystore_totals (
  minute bigint NOT NULL,
  queue text COLLATE "C" NOT NULL,
  done bigint NOT NULL,
  failed bigint NOT NULL,
  dead bigint NOT NULL,
  waits bigint NOT NULL,
  wait_ms bigint NOT NULL,
  longest_wait_ms bigint NOT NULL,
  runs bigint NOT NULL,
  run_ms bigint NOT NULL,
  longest_run_ms bigint NOT NULL,
  PRIMARY KEY (minute, queue)
);
CREATE INDEX totals_queue ON quaystore_totals (queue, minute);

CREATE TABLE quaystore_upkeep (task text COLLATE "C" PRIMARY KEY, place bigint NOT NULL);
INSERT INTO quaystore_upkeep VALUES ('notes', 0), ('keyless index', 0);

CREATE TABLE quaystore_runs (
  job_id bigint PRIMARY KEY,
  queue text COLLATE "C" NOT NULL,
  id text COLLATE "C" NOT NULL,
  state text COLLATE "C" NOT NULL,
  due_at bigint,
  nonce text NOT NULL,
  key text COLLATE "C",
  version text,
  retention_ms bigint NOT NULL,
  parent bigint,
  parent_call text COLLATE "C",
  is_cancelling bigint,
  started_at bigint NOT NULL,
  finished_at bigint,
  signals bigint NOT NULL DEFAULT 0,
  inbox_count bigint NOT NULL DEFAULT 0,
  inbox_bytes bigint NOT NULL DEFAULT 0,
  awaits text COLLATE "C",
  failed_calls text COLLATE "C",
  error text,
  result text,
  input text NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = false);
CREATE UNIQUE INDEX runs_id ON quaystore_runs (queue, id);
-- `|| ''` keeps a query for an id away from this index, and `+ 0` a search away from the primary key.
CREATE INDEX runs_state ON quaystore_runs ((queue || ''), state, (job_id + 0));
CREATE INDEX runs_due ON quaystore_runs (queue, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX runs_live_children ON quaystore_runs (parent, (job_id + 0)) WHERE parent IS NOT NULL AND state = 'live';
CREATE INDEX runs_cancelling ON quaystore_runs ((job_id + 0)) WHERE is_cancelling = 1;

CREATE TABLE quaystore_journal (
  run bigint NOT NULL,
  name text COLLATE "C" NOT NULL,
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
  text text,
  PRIMARY KEY (run, name, part)
) WITH (autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = false);

CREATE TABLE quaystore_inbox (
  run bigint NOT NULL,
  number bigint NOT NULL,
  name text COLLATE "C" NOT NULL,
  dedupe_key text COLLATE "C",
  sent_at bigint NOT NULL,
  payload text,
  PRIMARY KEY (run, number)
);
CREATE INDEX inbox_name ON quaystore_inbox (run, name, number) WHERE payload IS NOT NULL;
CREATE UNIQUE INDEX inbox_dedupe ON quaystore_inbox (run, name, dedupe_key) WHERE dedupe_key IS NOT NULL;

-- Whoever may read or write the jobs gets the same rights to the new tables.
DO $$
DECLARE
  _grant record;
  _table text;
BEGIN
  FOR _grant IN
    SELECT a.privilege_type AS privilege, CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END AS role
    FROM pg_catalog.pg_class c, aclexplode(coalesce(c.relacl, acldefault('r', c.relowner))) a
    WHERE c.oid = format('%I.jobs', :channel)::regclass
      AND a.privilege_type IN ('SELECT', 'INSERT', 'UPDATE', 'DELETE')
      AND a.grantee <> (SELECT oid FROM pg_catalog.pg_roles WHERE rolname = current_user)
  LOOP
    FOREACH _table IN ARRAY {added_tables} LOOP
      EXECUTE format('GRANT %s ON %I.%I TO %s', _grant.privilege, :channel, _table, _grant.role);
    END LOOP;
  END LOOP;
END $$;
