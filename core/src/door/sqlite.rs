//! The views `quaystore_enqueue`, `quaystore_publish` and `quaystore_notify`.

use super::white_space;
use crate::{
    notify,
    number::never,
    queue::{bury_expired_duplicate, insert_jobs, is_follow_up, upsert},
    stream::advance_head,
};

macro_rules! refuse {
    ($($message:expr),+ => $($condition:expr),+) => {
        concat!("\n    SELECT RAISE(ABORT, '", $($message),+, "') WHERE ", $($condition),+, ";")
    };
}

/// Checks a name or key, if one is given. A real is refused, since 42.0 would be another key than 42. So are
/// bytes that are not UTF-8, which could never be named again once read.
macro_rules! check_label {
    ($column:literal) => {
        refuse!("InvalidName: ", $column, " must be 1 to 255 bytes of UTF-8 text, not blank and with no NUL" =>
            "NEW.", $column, " IS NOT NULL AND (typeof(NEW.", $column, ") IN ('blob', 'real')
                OR length(CAST(NEW.", $column, " AS BLOB)) > 255 OR instr(CAST(NEW.", $column, " AS BLOB), x'00') > 0
                OR trim(NEW.", $column, ", ", white_space!(), ") = ''
                OR NEW.", $column, " GLOB '*[^ -~]*' AND EXISTS (
                    WITH RECURSIVE tail(text) AS (
                        SELECT NEW.", $column, " UNION ALL SELECT substr(text, 2) FROM tail WHERE length(text) > 1)
                    SELECT 1 FROM tail WHERE substr(text, 1, 1) NOT IN (char(unicode(text)), char(65534), char(65535))))")
    };
}

macro_rules! check_name {
    ($column:literal) => {
        concat!(
            check_label!($column),
            refuse!("ReservedName: ", $column, " may not start with __quaystore_" =>
                "substr(NEW.", $column, ", 1, 12) = '__quaystore_'")
        )
    };
}

macro_rules! check_payload {
    ($payload:literal, $max_bytes:literal) => {
        concat!(
            refuse!("PayloadTooLarge: payload is over ", $max_bytes, " bytes" =>
                "length(CAST(", $payload, " AS BLOB)) > ", $max_bytes),
            refuse!("Codec: payload must be JSON text; build it with json_object() or json_quote()" =>
                "typeof(", $payload, ") IN ('null', 'blob') OR instr(CAST(", $payload, " AS BLOB), x'00') > 0
                 OR NOT json_valid(CAST(", $payload, " AS TEXT))"),
            refuse!("Codec: payload nests deeper than 127 levels" =>
                "length(", $payload, ") > 254 AND EXISTS (
                    WITH RECURSIVE nest(json, depth) AS (
                        SELECT ", $payload, ", 1 UNION ALL
                        SELECT e.value, depth + 1 FROM nest, json_each(nest.json) e WHERE e.type IN ('array', 'object'))
                    SELECT 1 FROM nest WHERE depth > 127)")
        )
    };
}

/// Checks a whole number, if one is given. Some drivers bind every number as a real.
macro_rules! check_number {
    ($column:literal, $least:expr) => {
        refuse!("InvalidArgument: ", $column, " must be a whole number from ", $least, " to ", never!() =>
            "NEW.", $column, " IS NOT NULL AND (typeof(NEW.", $column, ") NOT IN ('integer', 'real')
                OR NEW.", $column, " <> CAST(NEW.", $column, " AS INTEGER)
                OR NEW.", $column, " NOT BETWEEN ", $least, " AND ", never!(), ")")
    };
}

/// A view with no rows, and the trigger that takes its inserts. Dropping a view drops its trigger.
macro_rules! view {
    ($name:literal ($first:literal $(, $column:literal)*) $($body:expr),+ $(,)?) => {
        concat!(
            "\nDROP VIEW IF EXISTS quaystore_", $name, ";
            CREATE VIEW quaystore_", $name, " AS SELECT NULL AS ", $first, $(", NULL AS ", $column,)* " WHERE 0;
            CREATE TRIGGER quaystore_", $name, "_insert INSTEAD OF INSERT ON quaystore_", $name, " BEGIN",
            $($body),+, "\nEND;"
        )
    };
}

macro_rules! queue {
    () => {
        "coalesce(CAST(NEW.queue AS TEXT), '__quaystore_outbox:' || NEW.outbox)"
    };
}

macro_rules! replaces {
    () => {
        "NEW.on_duplicate IS 'replace'"
    };
}

pub(super) const ROUTINES: &str = concat!(
    "{sqlite ",
    view!("enqueue"
        ("queue", "outbox", "payload", "delay_ms", "run_at", "priority", "max_attempts", "expires_in_ms", "key",
         "dedupe_key", "on_duplicate")
        refuse!("InvalidName: give either queue or outbox" => "(NEW.queue IS NULL) = (NEW.outbox IS NULL)"),
        check_name!("queue"), check_name!("outbox"), check_label!("key"), check_label!("dedupe_key"),
        check_payload!("NEW.payload", "1048576"),
        check_number!("delay_ms", concat!("-", never!())), check_number!("run_at", concat!("-", never!())),
        check_number!("priority", concat!("-", never!())),
        check_number!("max_attempts", "1"), check_number!("expires_in_ms", "1"),
        refuse!("InvalidArgument: on_duplicate must be keep or replace, and needs a dedupe_key" =>
            "NEW.on_duplicate IS NOT NULL AND (NEW.on_duplicate NOT IN ('keep', 'replace') OR NEW.dedupe_key IS NULL)"),
        bury_expired_duplicate!(":now", queue!(), "CAST(NEW.dedupe_key AS TEXT)"), ";",
        bury_expired_duplicate!(":now", queue!(), "CAST(NEW.dedupe_key AS TEXT)"), ";",
        insert_jobs!(
            "SELECT :now AS now, ", queue!(), " AS queue, NEW.payload AS payload, NEW.delay_ms AS delay_ms,
                NEW.run_at AS run_at, coalesce(NEW.priority, 0) AS priority, NEW.expires_in_ms AS expires_in_ms,
                NEW.key AS key, NEW.dedupe_key AS dedupe_key, NEW.max_attempts AS max_attempts, NULL AS scheduled_for,
                NULL AS visibility_ms, NULL AS backoff_base_ms, NULL AS backoff_max_ms, NULL AS result_ttl_ms,
                NULL AS dead_retention_ms, ",
            is_follow_up!(queue!(), "CAST(NEW.dedupe_key AS TEXT)", replaces!()), " AS follow_up"),
        upsert!(replaces!()), ";"),
    view!("publish" ("stream", "payload", "key")
        refuse!("InvalidName: give a stream" => "NEW.stream IS NULL"),
        check_name!("stream"), check_label!("key"), check_payload!("NEW.payload", "1048576"),
        advance_head!("NEW.stream", "1"), ";
        INSERT INTO quaystore_events (stream, seq, published_at, key, payload)
        SELECT name, head, :now, NEW.key, NEW.payload FROM quaystore_streams WHERE name = CAST(NEW.stream AS TEXT);"),
    view!("notify" ("channel", "payload")
        refuse!("InvalidName: give a channel" => "NEW.channel IS NULL"),
        check_name!("channel"), check_payload!("coalesce(NEW.payload, 'null')", "7000"),
        notify::send!("NEW.channel", "coalesce(NEW.payload, 'null')"), ";"),
    "}"
);
