-- The SQL API for workflows. See sql_api.sql for its form.

DROP VIEW IF EXISTS quaystore_start_workflow;
CREATE VIEW quaystore_start_workflow AS SELECT NULL AS workflow, NULL AS input, NULL AS id, NULL AS key, NULL AS delay_ms, NULL AS priority, NULL AS version, NULL AS retention_ms WHERE 0;
CREATE TRIGGER quaystore_start_workflow_insert INSTEAD OF INSERT ON quaystore_start_workflow
WHEN NOT EXISTS (
    SELECT 1 FROM quaystore_runs WHERE queue = '__quaystore_workflow:' || NEW.workflow AND id = CAST(NEW.id AS TEXT))
BEGIN
    SELECT RAISE(ABORT, 'InvalidName: give a workflow') WHERE NEW.workflow IS NULL;
    {check_name(workflow)}
    {check_label(id)}
    {check_label(key)}
    {check_payload(coalesce(NEW.input, 'null'), 1048576)}
    {check_number(delay_ms, -9007199254740991)}
    {check_number(priority, -9007199254740991)}
    {check_number(retention_ms, 1)}
    -- `CASE` keeps text that is not JSON from `json_type`, which would fail with a message of its own.
    SELECT RAISE(ABORT, 'InvalidArgument: version must be the JSON text of a number or a string, of at most 255 bytes')
    WHERE NEW.version IS NOT NULL AND CASE
        WHEN typeof(NEW.version) IN ('blob', 'real') OR length(CAST(NEW.version AS BLOB)) > 255 THEN 1
        WHEN instr(CAST(NEW.version AS BLOB), x'00') > 0 OR NOT json_valid(CAST(NEW.version AS TEXT)) THEN 1
        ELSE json_type(CAST(NEW.version AS TEXT)) NOT IN ('integer', 'real', 'text') END;
    {insert_jobs({jobs_of_runs(
        SELECT :now AS now, '__quaystore_workflow:' || NEW.workflow AS queue, NEW.key AS key,
            coalesce(NEW.priority, 0) AS priority, NEW.delay_ms AS delay_ms, NULL AS dedupe_key, NULL AS scheduled_for,
            NULL AS visibility_ms, NULL AS backoff_base_ms, NULL AS backoff_max_ms)})};
    {insert_runs(
        SELECT last_insert_rowid() AS job_id, :now AS now, '__quaystore_workflow:' || NEW.workflow AS queue,
            coalesce(NEW.id, {random_id}) AS id, NEW.key AS key, coalesce(NEW.input, 'null') AS input,
            NEW.version AS version, NEW.retention_ms AS retention_ms, NULL AS parent, NULL AS parent_call)};
END;

DROP VIEW IF EXISTS quaystore_signal_workflow;
CREATE VIEW quaystore_signal_workflow AS SELECT NULL AS workflow, NULL AS id, NULL AS name, NULL AS payload, NULL AS dedupe_key WHERE 0;
CREATE TRIGGER quaystore_signal_workflow_insert INSTEAD OF INSERT ON quaystore_signal_workflow BEGIN
    SELECT RAISE(ABORT, 'InvalidName: give a workflow, an id and a name')
    WHERE NEW.workflow IS NULL OR NEW.id IS NULL OR NEW.name IS NULL;
    {check_name(workflow)}
    {check_label(id)}
    {check_label(name)}
    {check_label(dedupe_key)}
    {check_payload(coalesce(NEW.payload, 'null'), 1048576)}
    SELECT RAISE(ABORT, 'PayloadTooLarge: the inbox of the run is full')
    FROM {live_run('__quaystore_workflow:' || NEW.workflow, CAST(NEW.id AS TEXT))}
        AND {inbox_is_full(coalesce(NEW.payload, 'null'))};
    {keep_signal(
        '__quaystore_workflow:' || NEW.workflow, CAST(NEW.id AS TEXT),
        NEW.name, coalesce(NEW.payload, 'null'), NEW.dedupe_key)};
    {count_signal('__quaystore_workflow:' || NEW.workflow, CAST(NEW.id AS TEXT), coalesce(NEW.payload, 'null'))};
    {wake_for_signal('__quaystore_workflow:' || NEW.workflow, CAST(NEW.id AS TEXT), NEW.name)};
END;
