-- A change that may give a key room leaves a key check for the next claim. It does so even if the key
-- seems to have no held jobs, because a claim that has not yet committed may be holding some.
CREATE OR REPLACE FUNCTION quaystore_check_key() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO quaystore_key_checks (queue, key, due_at) SELECT OLD.queue, OLD.key, 0;
    RETURN NULL;
END $$;

DROP TRIGGER IF EXISTS check_key_on_update ON quaystore_jobs;
CREATE TRIGGER check_key_on_update AFTER UPDATE OF state ON quaystore_jobs FOR EACH ROW
WHEN ({may_free_key}) EXECUTE FUNCTION quaystore_check_key();

DROP TRIGGER IF EXISTS check_key_on_delete ON quaystore_jobs;
CREATE TRIGGER check_key_on_delete AFTER DELETE ON quaystore_jobs FOR EACH ROW
WHEN (OLD.key IS NOT NULL) EXECUTE FUNCTION quaystore_check_key();
