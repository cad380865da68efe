-- When a job with a dedupe key stops running, its follow-up is released.
DROP TRIGGER IF EXISTS quaystore_follow_up_on_update;
CREATE TRIGGER quaystore_follow_up_on_update AFTER UPDATE OF run_at, died_at ON quaystore_jobs
WHEN OLD.dedupe_key IS NOT NULL AND OLD.state = 'running' BEGIN
    {release_follow_up}
END;

DROP TRIGGER IF EXISTS quaystore_follow_up_on_delete;
CREATE TRIGGER quaystore_follow_up_on_delete AFTER DELETE ON quaystore_jobs
WHEN OLD.dedupe_key IS NOT NULL AND OLD.state = 'running' BEGIN
    {release_follow_up}
END;
