-- The SQL API. Arguments are copied to variables with a leading underscore, which no column has.

CREATE OR REPLACE FUNCTION quaystore_enqueue(
    queue text DEFAULT NULL, payload text DEFAULT NULL, delay_ms bigint DEFAULT NULL, run_at bigint DEFAULT NULL,
    priority bigint DEFAULT 0, max_attempts bigint DEFAULT NULL, expires_in_ms bigint DEFAULT NULL,
    key text DEFAULT NULL, dedupe_key text DEFAULT NULL, on_duplicate text DEFAULT NULL, outbox text DEFAULT NULL
) RETURNS bigint LANGUAGE plpgsql SET standard_conforming_strings = on AS $$
#variable_conflict use_column
DECLARE _queue text;
BEGIN
    IF (queue IS NULL) = (outbox IS NULL) THEN
        RAISE invalid_parameter_value USING MESSAGE = 'InvalidName: give either queue or outbox';
    END IF;
    IF on_duplicate IS NOT NULL AND (on_duplicate NOT IN ('keep', 'replace') OR dedupe_key IS NULL) THEN
        RAISE invalid_parameter_value
        USING MESSAGE = 'InvalidArgument: on_duplicate must be keep or replace, and needs a dedupe_key';
    END IF;
    _queue := CASE WHEN outbox IS NULL THEN quaystore_checked_name('queue', queue)
        ELSE '__quaystore_outbox:' || quaystore_checked_name('outbox', outbox) END;
    PERFORM pg_notify(:channel, 'q' || _queue);
    RETURN quaystore_enqueue_one(
        :now,
        _queue,
        quaystore_checked_payload(payload, 1048576),
        quaystore_checked_number('delay_ms', delay_ms, -:never),
        quaystore_checked_number('run_at', run_at, -:never),
        quaystore_checked_number('priority', coalesce(priority, 0), -:never),
        quaystore_checked_number('expires_in_ms', expires_in_ms, 1),
        quaystore_checked_label('key', key),
        quaystore_checked_label('dedupe_key', dedupe_key),
        on_duplicate IS NOT DISTINCT FROM 'replace',
        quaystore_checked_number('max_attempts', max_attempts, 1),
        NULL, NULL, NULL, NULL, NULL);
END $$;

CREATE OR REPLACE FUNCTION quaystore_publish(stream text, payload text, key text DEFAULT NULL) RETURNS bigint
LANGUAGE plpgsql SET standard_conforming_strings = on AS $$
#variable_conflict use_column
DECLARE
    _stream text := quaystore_checked_name('stream', stream);
    _key text := quaystore_checked_label('key', key);
    _payload text := quaystore_checked_payload(payload, 1048576);
    _offset bigint;
BEGIN
    {advance_head(_stream, 1)}
    RETURNING head INTO _offset;
    INSERT INTO quaystore_events (stream, seq, published_at, key, payload)
    VALUES (_stream, _offset, :now, _key, _payload);
    PERFORM pg_notify(:channel, 's' || _stream);
    RETURN _offset;
END $$;

CREATE OR REPLACE FUNCTION quaystore_notify(channel text, payload text DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SET standard_conforming_strings = on AS $$
#variable_conflict use_column
DECLARE _name text := quaystore_checked_name('channel', channel);
BEGIN
    PERFORM {send_notification(_name, quaystore_checked_payload(coalesce(payload, 'null'), 7000))};
END $$;

CREATE OR REPLACE FUNCTION quaystore_save_offset(
    stream text, consumer text, new_offset bigint, expected bigint DEFAULT NULL
) RETURNS boolean LANGUAGE plpgsql SET standard_conforming_strings = on AS $$
#variable_conflict use_column
DECLARE
    _stream text := quaystore_checked_name('stream', stream);
    _consumer text := quaystore_checked_label('consumer', coalesce(consumer, ''));
    _offset bigint := quaystore_checked_number('new_offset', coalesce(new_offset, -1), 0);
BEGIN
    {save_offset(_stream, _consumer, _offset, expected)};
    IF NOT FOUND AND expected IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state
        USING MESSAGE = 'OffsetConflict: the consumer is no longer at offset ' || expected;
    END IF;
    RETURN FOUND AND _offset > coalesce(expected, 0);
END $$;
