-- Version 0.1 goes on using the database, and knows of nothing here.
CREATE TABLE quaystore_additions (number bigint PRIMARY KEY);
INSERT INTO quaystore_additions VALUES (1);

-- No application's transaction touches these tables, so the locks that this takes are soon had.
ALTER TABLE quaystore_locks ADD COLUMN began_at bigint;
ALTER TABLE quaystore_schedules
  ADD COLUMN key text COLLATE "C", ADD COLUMN dedupe_key text COLLATE "C", ADD COLUMN last_fired_at bigint;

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
