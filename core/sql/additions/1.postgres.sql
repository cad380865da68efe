-- Version 0.1 goes on using the database, and knows of nothing here.
CREATE TABLE quaystore_additions (number bigint PRIMARY KEY);
INSERT INTO quaystore_additions VALUES (1);

-- No application's transaction touches this table, so the lock that this takes is soon had.
ALTER TABLE quaystore_locks ADD COLUMN began_at bigint;

CREATE TABLE quaystore_pauses (
  queue text COLLATE "C" PRIMARY KEY,
  began_at bigint NOT NULL,
  paused_until bigint NOT NULL
);

-- Whoever may read or write the jobs gets the same rights to the new tables.
DO $$
DECLARE _grant record;
BEGIN
  FOR _grant IN
    SELECT a.privilege_type AS privilege, CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END AS role
    FROM pg_catalog.pg_class c, aclexplode(coalesce(c.relacl, acldefault('r', c.relowner))) a
    WHERE c.oid = format('%I.jobs', :channel)::regclass
      AND a.privilege_type IN ('SELECT', 'INSERT', 'UPDATE', 'DELETE')
      AND a.grantee <> (SELECT oid FROM pg_catalog.pg_roles WHERE rolname = current_user)
  LOOP
    EXECUTE format('GRANT %s ON %I.additions, %I.pauses TO %s', _grant.privilege, :channel, :channel, _grant.role);
  END LOOP;
END $$;
