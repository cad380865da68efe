-- The SQL API's ack. It writes history, so it is made after the additions. A sweep deletes the notes that it leaves.
CREATE OR REPLACE FUNCTION quaystore_ack(id bigint, token bigint, result text DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SET standard_conforming_strings = on AS $$
#variable_conflict use_column
DECLARE
    _id bigint := id;
    _token bigint := token;
    _queue text;
    _ttl_ms bigint;
    _history_ms bigint;
    _now bigint := :now;
    _result text := quaystore_checked_payload(coalesce(result, 'null'), 1048576);
BEGIN
    SELECT queue, result_ttl_ms INTO _queue, _ttl_ms FROM quaystore_jobs WHERE {claim_is_valid(_id, _token)} FOR UPDATE;
    IF NOT FOUND THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE =
            'ClaimLost: the claim on job ' || coalesce(_id, 0) || ' lapsed, was cancelled or was settled already';
    END IF;
    -- A role that was set up for version 0.1 may have no rights to the tables of the record.
    IF has_table_privilege(format('%I.queue_extras', :channel), 'SELECT')
        AND has_table_privilege(format('%I.history', :channel), 'INSERT')
    THEN
        SELECT history_ms INTO _history_ms FROM quaystore_queue_extras WHERE queue = _queue;
        IF _history_ms IS NOT NULL THEN
            {copy_to_history('done', _now, _history_ms, last_error)} WHERE id = _id ON CONFLICT DO NOTHING;
        END IF;
    END IF;
    DELETE FROM quaystore_jobs WHERE id = _id;
    INSERT INTO quaystore_results (id, queue, expires_at, result)
    SELECT _id, _queue, {add_ms(_now, _ttl_ms)}, _result WHERE _ttl_ms IS NOT NULL;
    PERFORM pg_notify(:channel, 'q' || _queue);
END $$;
