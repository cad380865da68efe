//! Checks on what never reaches the database as an operation: handles, and the options of waits.

use quaystore_core::args::{Args, either, flag, label, millis, whole};
use quaystore_core::{
    DEFAULT_MAX_PAYLOAD_BYTES, Error, Name, Result, lock, notify,
    number::{not_negative, positive},
    queue::{JobProgress, PROGRESS_EVERY_MS, Queue, QueueOptions},
    schema, stream, timing, workflow,
};
use serde_json::{Value, json};
use wasm_bindgen::prelude::*;

use crate::{
    convert::{options_from_js, to_js, to_json},
    failure::Thrown,
};

fn span(name: &str, value: Value) -> Result<i64> {
    positive(name, millis(name, value)?)
}

fn span_or_zero(name: &str, value: Value) -> Result<i64> {
    not_negative(name, millis(name, value)?)
}

fn count(name: &str, value: Value) -> Result<i64> {
    positive(name, whole(name, value)?)
}

fn store(method: &str, args: &mut Args) -> Result<Value> {
    let mut settings = json!({
        "maxPayloadBytes": args.maybe("maxPayloadBytes", count)?.map_or(DEFAULT_MAX_PAYLOAD_BYTES, |n| n.min(1 << 29) as usize),
        "lockTimeout": args.maybe("lockTimeout", span)?.unwrap_or(timing::LOCK_TIMEOUT_MS),
        "safetyPoll": args.maybe("safetyPoll", span)?.unwrap_or(timing::SAFETY_POLL_MS),
        "pollInterval": args.maybe("pollInterval", span)?,
        "monitoring": args.maybe("monitoring", flag)?,
        "progressEvery": PROGRESS_EVERY_MS,
        "stepPause": timing::STEP_PAUSE_MS,
        "maxNotifyBytes": notify::MAX_PAYLOAD_BYTES,
        "streamPage": stream::PAGE,
        "lockBodyGrace": timing::LOCK_BODY_GRACE_MS,
        "stopGrace": timing::STOP_GRACE_MS,
    });
    #[cfg(feature = "postgres")]
    if method == "postgres" {
        return on_postgres(settings, args);
    }
    if method != "attach" {
        let full = args.maybe("durability", |name, value| either(name, value, [("normal", false), ("full", true)]))?;
        settings["pragmas"] = schema::sqlite_pragmas(full.unwrap_or(false)).into();
    }
    if method == "open" {
        settings["catchUpWal"] = schema::CATCH_UP_WAL.into();
        settings["stepsBetweenCatchUps"] = schema::STEPS_BETWEEN_CATCH_UPS.into();
        settings["shared"] = args.maybe("shared", flag)?.unwrap_or(false).into();
    }
    if method == "connect" {
        settings["transactionTimeout"] =
            args.maybe("transactionTimeout", span)?.unwrap_or(timing::IDLE_TRANSACTION_MS).into();
        settings["queryTimeout"] = args.maybe("queryTimeout", span)?.unwrap_or(timing::QUERY_TIMEOUT_MS).into();
    }
    if method == "attach" {
        let join = args.maybe("join", |name, value| either(name, value, [("implicit", false), ("explicit", true)]))?;
        settings["joinsExplicitly"] = join.unwrap_or(false).into();
    }
    Ok(settings)
}

#[cfg(feature = "postgres")]
fn on_postgres(mut settings: Value, args: &mut Args) -> Result<Value> {
    use quaystore_core::{postgres, sql::SchemaName};
    let schema = args.maybe("schema", quaystore_core::args::text)?;
    let schema = schema.as_deref().map(SchemaName::new).transpose()?.unwrap_or_default();
    settings["schema"] = schema.as_str().into();
    settings["migrate"] = args.maybe("migrate", flag)?.unwrap_or(true).into();
    settings["transactionPooler"] = args.maybe("transactionPooler", flag)?.unwrap_or(false).into();
    settings["pgEnvironment"] = args.maybe("pgEnvironment", flag)?.unwrap_or(false).into();
    settings["queryTimeout"] = args.maybe("queryTimeout", span)?.unwrap_or(timing::QUERY_TIMEOUT_MS).into();
    settings["connectTimeout"] = postgres::CONNECT_TIMEOUT_MS.into();
    settings["cleanUpWithin"] = postgres::CLEAN_UP_WITHIN_MS.into();
    settings["spareAfter"] = postgres::SPARE_AFTER_MS.into();
    settings["pingEvery"] = postgres::PING_EVERY_MS.into();
    settings["answerWithin"] = postgres::ANSWER_WITHIN_MS.into();
    settings["pollWithoutListen"] = postgres::POLL_WITHOUT_LISTEN_MS.into();
    settings["notifyBacklog"] = notify::BACKLOG.into();
    settings["commit"] = postgres::COMMIT_FOR_CALLER.into();
    settings["rollback"] = postgres::ROLLBACK.into();
    Ok(settings)
}

/// The options that every kind of worker takes.
fn worker(args: &mut Args) -> Result<Value> {
    Ok(json!({
        "concurrency": args.maybe("concurrency", count)?.unwrap_or(1),
        "worker": args.maybe("worker", label)?,
        "autoStart": args.maybe("autoStart", flag)?.unwrap_or(true),
    }))
}

/// Checks a method's options, and gives them with the defaults filled in.
#[wasm_bindgen(js_name = readOptions)]
pub fn read_options(method: &str, options: JsValue) -> Result<JsValue, Thrown> {
    let read = options_from_js(options)?.all(|args| {
        Ok(match method {
            "open" | "attach" | "connect" | "postgres" => store(method, args)?,
            "work" => {
                let mut options = worker(args)?;
                options["timeout"] = args.maybe("timeout", span)?.into();
                options["prefetch"] =
                    json!(args.maybe("prefetch", |name, value| not_negative(name, whole(name, value)?))?);
                options
            }
            "workBatch" => {
                let mut options = worker(args)?;
                options["timeout"] = args.maybe("timeout", span)?.into();
                options["bundling"] = json!([args.maybe("size", whole)?, args.maybe("wait", millis)?]);
                options
            }
            "workOnRuns" => worker(args)?,
            "stop" => json!({ "timeout": args.maybe("timeout", span)?.unwrap_or(timing::STOP_TIMEOUT_MS) }),
            "runDue" => json!({ "timeout": args.maybe("timeout", span)?.unwrap_or(timing::RUN_DUE_TIMEOUT_MS) }),
            "waitFor" => json!({ "timeout": args.maybe("timeout", span)? }),
            "withLock" => json!({ "ttl": args.need("ttl", span)?, "wait": args.maybe("wait", span_or_zero)? }),
            _ => json!({}),
        })
    });
    Ok(to_js(&read?)?)
}

/// Checks a queue handle's name and options, and gives its `QueueId`.
#[wasm_bindgen(js_name = describeQueue)]
pub fn describe_queue(name: &str, is_outbox: bool, options: JsValue) -> Result<JsValue, Thrown> {
    let name = if is_outbox { Name::outbox(name) } else { Name::new("queue name", name) }?;
    let options = options_from_js(options)?.all(|args| {
        Ok(QueueOptions {
            max_attempts: args.maybe("maxAttempts", whole)?,
            result_ttl_ms: args.maybe("resultTtl", millis)?,
            dead_retention_ms: args.maybe("deadRetention", millis)?,
            ..lease_and_backoff(args)?
        })
    })?;
    queue_id(&Queue::new(name, options)?)
}

/// The same for a workflow's handle.
#[wasm_bindgen(js_name = describeWorkflow)]
pub fn describe_workflow(name: &str, options: JsValue) -> Result<JsValue, Thrown> {
    let version = |_: &str, value: Value| to_json(&value);
    queue_id(&options_from_js(options)?.all(|args| {
        let retention_ms = args.maybe("retention", millis)?;
        workflow::handle(name, lease_and_backoff(args)?, retention_ms, args.maybe("version", version)?)
    })?)
}

fn lease_and_backoff(args: &mut Args) -> Result<QueueOptions> {
    Ok(QueueOptions {
        visibility_ms: args.maybe("visibilityTimeout", millis)?,
        backoff_base_ms: args.maybe("backoffBase", millis)?,
        backoff_max_ms: args.maybe("backoffMax", millis)?,
        ..QueueOptions::default()
    })
}

fn queue_id(queue: &Queue) -> Result<JsValue, Thrown> {
    Ok(to_js(&json!({ "storedName": queue.name, "subject": to_json(queue)? }))?)
}

/// Checks the name of a stream, channel or lock. `what` says which.
#[wasm_bindgen(js_name = checkName)]
pub fn check_name(what: &str, name: &str) -> Result<(), Thrown> {
    Ok(Name::new(what, name).map(drop)?)
}

/// Checks a progress that is not to be written yet.
#[wasm_bindgen(js_name = checkProgress)]
pub fn check_progress(json: String) -> Result<(), Thrown> {
    Ok(JobProgress::encoded(json).map(drop)?)
}

/// The error of a wait for a lock that ran out.
#[wasm_bindgen(js_name = lockStillHeld)]
pub fn lock_still_held(name: &str) -> JsValue {
    Thrown::from(Name::new("lock name", name).map_or_else(|error: Error| error, |name| lock::still_held(&name))).0
}

/// How long to wait after this many failures in a row.
#[wasm_bindgen(js_name = afterFailures)]
pub fn after_failures(failures: u32) -> f64 {
    timing::after_failures_ms(failures) as f64
}

/// The soonest that an alarm rings again after this many failures in a row.
#[wasm_bindgen(js_name = alarmAfterFailures)]
pub fn alarm_after_failures(failures: u32) -> f64 {
    timing::alarm_after_failures_ms(failures) as f64
}

/// How long to wait before looking again at a file that has not changed for `quiet_ms`.
#[wasm_bindgen(js_name = pollInterval)]
pub fn poll_interval(quiet_ms: f64) -> f64 {
    timing::poll_interval_ms(quiet_ms as i64) as f64
}

/// How long after asking about all of so many awaited jobs they may all be asked about again.
#[wasm_bindgen(js_name = betweenFullLooks)]
pub fn between_full_looks(awaited_jobs: usize) -> f64 {
    timing::between_full_looks_ms(awaited_jobs) as f64
}
