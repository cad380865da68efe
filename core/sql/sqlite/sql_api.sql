-- The SQL API: views with no rows, whose triggers take their inserts. Dropping a view drops its trigger.
-- They need no extension, so the checks that Rust makes on names and payloads are made again here.
-- Each view is on one line, because drizzle-kit gives up on a database that has any other kind.

DROP VIEW IF EXISTS quaystore_enqueue;
CREATE VIEW quaystore_enqueue AS SELECT NULL AS queue, NULL AS outbox, NULL AS payload, NULL AS delay_ms, NULL AS run_at, NULL AS priority, NULL AS max_attempts, NULL AS expires_in_ms, NULL AS key, NULL AS dedupe_key, NULL AS on_duplicate WHERE 0;
CREATE TRIGGER quaystore_enqueue_insert INSTEAD OF INSERT ON quaystore_enqueue BEGIN
    SELECT RAISE(ABORT, 'InvalidName: give either queue or outbox') WHERE (NEW.queue IS NULL) = (NEW.outbox IS NULL);
    {check_name(queue)}
    {check_name(outbox)}
    {check_label(key)}
    {check_label(dedupe_key)}
    {check_payload(NEW.payload, 1048576)}
    {check_number(delay_ms, -9007199254740991)}
    {check_number(run_at, -9007199254740991)}
    {check_number(priority, -9007199254740991)}
    {check_number(max_attempts, 1)}
    {check_number(expires_in_ms, 1)}
    SELECT RAISE(ABORT, 'InvalidArgument: on_duplicate must be keep or replace, and needs a dedupe_key')
    WHERE NEW.on_duplicate IS NOT NULL AND (NEW.on_duplicate NOT IN ('keep', 'replace') OR NEW.dedupe_key IS NULL);

    -- Twice, because a job and its follow-up may both have expired.
    {bury_expired_duplicate(
        :now, coalesce(CAST(NEW.queue AS TEXT), '__quaystore_outbox:' || NEW.outbox), CAST(NEW.dedupe_key AS TEXT))};
    {bury_expired_duplicate(
        :now, coalesce(CAST(NEW.queue AS TEXT), '__quaystore_outbox:' || NEW.outbox), CAST(NEW.dedupe_key AS TEXT))};

    {insert_jobs(
        SELECT :now AS now, coalesce(CAST(NEW.queue AS TEXT), '__quaystore_outbox:' || NEW.outbox) AS queue,
            NEW.payload AS payload, NEW.delay_ms AS delay_ms, NEW.run_at AS run_at,
            coalesce(NEW.priority, 0) AS priority, NEW.expires_in_ms AS expires_in_ms,
            NEW.key AS key, NEW.dedupe_key AS dedupe_key, NEW.max_attempts AS max_attempts, NULL AS scheduled_for,
            NULL AS visibility_ms, NULL AS backoff_base_ms, NULL AS backoff_max_ms, NULL AS result_ttl_ms,
            NULL AS dead_retention_ms,
            {is_follow_up(
                coalesce(CAST(NEW.queue AS TEXT), '__quaystore_outbox:' || NEW.outbox),
                CAST(NEW.dedupe_key AS TEXT),
                NEW.on_duplicate IS 'replace')} AS follow_up)}
    {replace_duplicate(NEW.on_duplicate IS 'replace')};
END;

DROP VIEW IF EXISTS quaystore_publish;
CREATE VIEW quaystore_publish AS SELECT NULL AS stream, NULL AS payload, NULL AS key WHERE 0;
CREATE TRIGGER quaystore_publish_insert INSTEAD OF INSERT ON quaystore_publish BEGIN
    SELECT RAISE(ABORT, 'InvalidName: give a stream') WHERE NEW.stream IS NULL;
    {check_name(stream)}
    {check_label(key)}
    {check_payload(NEW.payload, 1048576)}
    {advance_head(NEW.stream, 1)};
    INSERT INTO quaystore_events (stream, seq, published_at, key, payload)
    SELECT name, head, :now, NEW.key, NEW.payload FROM quaystore_streams WHERE name = CAST(NEW.stream AS TEXT);
END;

DROP VIEW IF EXISTS quaystore_notify;
CREATE VIEW quaystore_notify AS SELECT NULL AS channel, NULL AS payload WHERE 0;
CREATE TRIGGER quaystore_notify_insert INSTEAD OF INSERT ON quaystore_notify BEGIN
    SELECT RAISE(ABORT, 'InvalidName: give a channel') WHERE NEW.channel IS NULL;
    {check_name(channel)}
    {check_payload(coalesce(NEW.payload, 'null'), 7000)}
    INSERT INTO quaystore_notifications (channel, payload) VALUES (NEW.channel, coalesce(NEW.payload, 'null'));
END;
