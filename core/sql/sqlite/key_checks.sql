-- A change that may give a key room leaves a key check for the next claim.
-- SQLite has one writer, so it can tell that a key with no held jobs needs none.
DROP TRIGGER IF EXISTS quaystore_check_key_on_update;
CREATE TRIGGER quaystore_check_key_on_update AFTER UPDATE OF run_at, died_at ON quaystore_jobs
WHEN {may_free_key} BEGIN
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
