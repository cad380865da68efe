-- The SQL API for workflows.

-- It is a check like those in checks.sql.
CREATE OR REPLACE FUNCTION quaystore_checked_version(version text) RETURNS text
LANGUAGE plpgsql SET standard_conforming_strings = on AS $$
#variable_conflict use_column
BEGIN
    IF version IS NULL THEN
        RETURN NULL;
    END IF;
    BEGIN
        IF octet_length(version) <= 255 AND json_typeof(version::json) IN ('number', 'string') THEN
            RETURN version;
        END IF;
    EXCEPTION WHEN invalid_text_representation THEN
        -- Text that is not JSON gets the refusal below.
        NULL;
    END;
    RAISE invalid_parameter_value
    USING MESSAGE = 'InvalidArgument: version must be the JSON text of a number or a string, of at most 255 bytes';
END $$;

CREATE OR REPLACE FUNCTION quaystore_start_workflow(
    workflow text, input text DEFAULT NULL, id text DEFAULT NULL, key text DEFAULT NULL,
    delay_ms bigint DEFAULT NULL, priority bigint DEFAULT 0, version text DEFAULT NULL, retention_ms bigint DEFAULT NULL
) RETURNS text LANGUAGE plpgsql SET standard_conforming_strings = on AS $$
#variable_conflict use_column
DECLARE
    _queue text := '__quaystore_workflow:' || quaystore_checked_name('workflow', workflow);
    _input text := quaystore_checked_payload(coalesce(input, 'null'), 1048576);
    _id text := coalesce(quaystore_checked_label('id', id), {random_id});
    _key text := quaystore_checked_label('key', key);
    _delay_ms bigint := quaystore_checked_number('delay_ms', delay_ms, -:never);
    _priority bigint := quaystore_checked_number('priority', coalesce(priority, 0), -:never);
    _version text := quaystore_checked_version(version);
    _retention_ms bigint := quaystore_checked_number('retention_ms', retention_ms, 1);
BEGIN
    {start_runs(
        SELECT nextval(format('%I.job_ids', :channel)) AS job_id, :now AS now, _queue AS queue, _id AS id, _key AS key,
            _input AS input, _priority AS priority, _delay_ms AS delay_ms, NULL AS dedupe_key,
            CAST(NULL AS bigint) AS scheduled_for, CAST(NULL AS bigint) AS visibility_ms,
            CAST(NULL AS bigint) AS backoff_base_ms, CAST(NULL AS bigint) AS backoff_max_ms, _version AS version,
            _retention_ms AS retention_ms, CAST(NULL AS bigint) AS parent, NULL AS parent_call)}
    SELECT id INTO _id FROM list;
    PERFORM pg_notify(:channel, 'q' || _queue);
    RETURN _id;
END $$;

CREATE OR REPLACE FUNCTION quaystore_signal_workflow(
    workflow text, id text, name text, payload text DEFAULT NULL, dedupe_key text DEFAULT NULL
) RETURNS boolean LANGUAGE plpgsql SET standard_conforming_strings = on AS $$
#variable_conflict use_column
DECLARE
    _queue text := '__quaystore_workflow:' || quaystore_checked_name('workflow', workflow);
    _id text := quaystore_checked_label('id', coalesce(id, ''));
    _name text := quaystore_checked_label('name', coalesce(name, ''));
    _payload text := quaystore_checked_payload(coalesce(payload, 'null'), 1048576);
    _dedupe_key text := quaystore_checked_label('dedupe_key', dedupe_key);
    _is_full boolean;
BEGIN
    SELECT {inbox_is_full(_payload)} INTO _is_full FROM {live_run(_queue, _id)} FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    IF _is_full THEN
        RAISE program_limit_exceeded USING MESSAGE = 'PayloadTooLarge: the inbox of the run is full';
    END IF;
    {keep_signal(_queue, _id, _name, _payload, _dedupe_key)};
    {count_signal(_queue, _id, _payload)};
    {wake_for_signal(_queue, _id, _name)};
    PERFORM pg_notify(:channel, 'q' || _queue);
    RETURN true;
END $$;
