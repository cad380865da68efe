//! The functions `enqueue`, `publish`, `notify`, `ack` and `save_offset`.
//!
//! A refusal's message starts with the API's error code. Arguments are copied to variables with a
//! leading underscore, which no column has.

use super::white_space;
use crate::{
    notify,
    number::{after, never},
    queue::is_valid,
    stream::{advance_head, save_offset},
};

macro_rules! function {
    ($signature:expr, $($body:expr),+ $(,)?) => {
        concat!(
            "\nCREATE OR REPLACE FUNCTION quaystore_", $signature,
            " LANGUAGE plpgsql SET standard_conforming_strings = on AS $$\n#variable_conflict use_column\n",
            $($body),+, " $$;"
        )
    };
}

macro_rules! refuse {
    ($condition:expr, $message:expr) => {
        concat!("\n    IF ", $condition, " THEN RAISE invalid_parameter_value USING MESSAGE = ", $message, "; END IF;")
    };
}

pub(super) const ROUTINES: &str = concat!(
    "{postgres ",
    function!("checked_label(what text, name text) RETURNS text", "BEGIN",
        refuse!(concat!("octet_length(name) > 255 OR name !~ ('[^' || ", white_space!(), " || ']')"),
            "'InvalidName: ' || what || ' must be text of 1 to 255 bytes, and not blank'"),
        "RETURN name; END"),
    function!("checked_name(what text, name text) RETURNS text", "BEGIN",
        refuse!("name IS NULL", "'InvalidName: give a ' || what"),
        refuse!("starts_with(name, '__quaystore_')", "'ReservedName: ' || what || ' may not start with __quaystore_'"),
        "RETURN quaystore_checked_label(what, name); END"),
    function!("checked_number(what text, number bigint, least_allowed bigint) RETURNS bigint", "BEGIN",
        refuse!(concat!("number NOT BETWEEN least_allowed AND ", never!()),
            concat!("'InvalidArgument: ' || what || ' must be from ' || least_allowed || ' to ", never!(), "'")),
        "RETURN number; END"),
    function!("checked_payload(payload text, max_bytes int) RETURNS text", "BEGIN",
        refuse!("payload IS NULL", "'Codec: payload must be JSON text, not NULL'"),
        refuse!("octet_length(payload) > max_bytes", "'PayloadTooLarge: payload is over ' || max_bytes || ' bytes'"),
        refuse!(r#"octet_length(payload) > 254 AND EXISTS (
            SELECT FROM (
                SELECT sum(CASE WHEN mark IN ('[', chr(123)) THEN 1 ELSE -1 END) OVER (ROWS UNBOUNDED PRECEDING) AS depth
                FROM unnest(string_to_array(regexp_replace(regexp_replace(regexp_replace(
                    payload, '\\.', '', 'g'), '"[^"]*"', '', 'g'), '[^][\u007B\u007D]', '', 'g'), NULL)) AS mark) nest
            WHERE depth > 127)"#, "'Codec: payload nests deeper than 127 levels'"),
        "
        BEGIN PERFORM payload::json;
        EXCEPTION WHEN invalid_text_representation THEN
            RAISE invalid_parameter_value USING MESSAGE = 'Codec: payload must be JSON text; build it with to_json()::text';
        END;
        RETURN payload;
    END"),
    function!("enqueue(
        queue text DEFAULT NULL, payload text DEFAULT NULL, delay_ms bigint DEFAULT NULL, run_at bigint DEFAULT NULL,
        priority bigint DEFAULT 0, max_attempts bigint DEFAULT NULL, expires_in_ms bigint DEFAULT NULL,
        key text DEFAULT NULL, dedupe_key text DEFAULT NULL, on_duplicate text DEFAULT NULL, outbox text DEFAULT NULL
    ) RETURNS bigint", "DECLARE _queue text; BEGIN",
        refuse!("(queue IS NULL) = (outbox IS NULL)", "'InvalidName: give either queue or outbox'"),
        refuse!("on_duplicate IS NOT NULL AND (on_duplicate NOT IN ('keep', 'replace') OR dedupe_key IS NULL)",
            "'InvalidArgument: on_duplicate must be keep or replace, and needs a dedupe_key'"), "
        _queue := CASE WHEN outbox IS NULL THEN quaystore_checked_name('queue', queue)
                       ELSE '__quaystore_outbox:' || quaystore_checked_name('outbox', outbox) END;
        PERFORM pg_notify(:channel, 'q' || _queue);
        RETURN quaystore_enqueue_one(:now, _queue, quaystore_checked_payload(payload, 1048576),
            quaystore_checked_number('delay_ms', delay_ms, -", never!(), "),
            quaystore_checked_number('run_at', run_at, -", never!(), "),
            quaystore_checked_number('priority', coalesce(priority, 0), -", never!(), "),
            quaystore_checked_number('expires_in_ms', expires_in_ms, 1),
            quaystore_checked_label('key', key), quaystore_checked_label('dedupe_key', dedupe_key),
            on_duplicate IS NOT DISTINCT FROM 'replace', quaystore_checked_number('max_attempts', max_attempts, 1),
            NULL, NULL, NULL, NULL, NULL);
    END"),
    function!("publish(stream text, payload text, key text DEFAULT NULL) RETURNS bigint", "
    DECLARE
        _stream text := quaystore_checked_name('stream', stream);
        _key text := quaystore_checked_label('key', key);
        _payload text := quaystore_checked_payload(payload, 1048576);
        _offset bigint;
    BEGIN
        ", advance_head!("_stream", "1"), " RETURNING head INTO _offset;
        INSERT INTO quaystore_events (stream, seq, published_at, key, payload) VALUES (_stream, _offset, :now, _key, _payload);
        PERFORM pg_notify(:channel, 's' || _stream);
        RETURN _offset;
    END"),
    function!("notify(channel text, payload text DEFAULT NULL) RETURNS void", "
    DECLARE _name text := quaystore_checked_name('channel', channel);
    BEGIN
        PERFORM ", notify::send!("_name", "quaystore_checked_payload(coalesce(payload, 'null'), 7000)"), ";
    END"),
    function!("ack(id bigint, token bigint, result text DEFAULT NULL) RETURNS void", "
    DECLARE
        _id bigint := id; _token bigint := token; _queue text; _ttl_ms bigint;
        _result text := quaystore_checked_payload(coalesce(result, 'null'), 1048576);
    BEGIN
        DELETE FROM quaystore_jobs WHERE", is_valid!("_id", "_token"), "RETURNING queue, result_ttl_ms INTO _queue, _ttl_ms;
        IF NOT FOUND THEN
            RAISE object_not_in_prerequisite_state
            USING MESSAGE = 'ClaimLost: the claim on job ' || coalesce(_id, 0) || ' lapsed, was cancelled or was settled already';
        END IF;
        INSERT INTO quaystore_results (id, queue, expires_at, result)
        SELECT _id, _queue, ", after!(":now", "_ttl_ms"), ", _result WHERE _ttl_ms IS NOT NULL;
        PERFORM pg_notify(:channel, 'q' || _queue);
    END"),
    function!("save_offset(stream text, consumer text, new_offset bigint, expected bigint DEFAULT NULL) RETURNS boolean", "
    DECLARE
        _stream text := quaystore_checked_name('stream', stream);
        _consumer text := quaystore_checked_label('consumer', coalesce(consumer, ''));
        _offset bigint := quaystore_checked_number('new_offset', coalesce(new_offset, -1), 0);
    BEGIN
        ", save_offset!("_stream", "_consumer", "_offset", "expected"), ";
        IF NOT FOUND AND expected IS NOT NULL THEN
            RAISE object_not_in_prerequisite_state
            USING MESSAGE = 'OffsetConflict: the consumer is no longer at offset ' || expected;
        END IF;
        RETURN FOUND AND _offset > coalesce(expected, 0);
    END"),
    "}"
);
