//! Between a row's JSON, which has the JavaScript names, and the Rust API's types.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use quaystore::{
    Configure, ConfigureWorkflow, EnqueueOptions, JobDetails, JobFilter, JobInfo, JobPage, JobRecord, OnDead,
    OnDuplicate, QueueOptions, RescheduleOptions, Row, Schedule, StreamEvent,
};
use serde_json::{Value, json};

use crate::rows::INFINITY;

pub fn int(value: &Value) -> i64 {
    value.as_i64().unwrap_or_else(|| panic!("{value} is no integer"))
}

pub fn count(value: &Value) -> u32 {
    int(value).try_into().unwrap_or(u32::MAX)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no text"))
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn fields(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    value.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
}

pub fn span(value: &Value) -> Duration {
    if int(value) == INFINITY { Duration::MAX } else { Duration::from_millis(int(value).try_into().unwrap()) }
}

pub fn time(value: &Value) -> SystemTime {
    let since = Duration::from_millis(int(value).unsigned_abs());
    if int(value) < 0 { UNIX_EPOCH - since } else { UNIX_EPOCH + since }
}

pub fn epoch_ms(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or_else(|before| -millis(before.duration()), millis)
}

fn millis(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap()
}

pub fn job_options(options: &Value) -> EnqueueOptions {
    fields(options).fold(EnqueueOptions::new(), |options, (name, value)| match name {
        "delay" => options.delay(span(value)),
        "runAt" => options.run_at(time(value)),
        "priority" => options.priority(int(value)),
        "maxAttempts" => options.max_attempts(count(value)),
        "expiresIn" => options.expires_in(span(value)),
        "key" => options.key(text(value)),
        "dedupeKey" => options.dedupe_key(text(value)),
        "meta" => options.meta(value),
        "onDuplicate" => {
            options.on_duplicate(if value == "replace" { OnDuplicate::Replace } else { OnDuplicate::Keep })
        }
        _ => panic!("no job option {name}"),
    })
}

pub fn destination(options: &Value) -> RescheduleOptions {
    fields(options).fold(RescheduleOptions::new(), |options, (name, value)| match name {
        "delay" => options.delay(span(value)),
        "runAt" => options.run_at(time(value)),
        _ => options.priority(int(value)),
    })
}

pub fn filter(given: &Value) -> quaystore::Result<JobFilter> {
    let empty = if given["all"] == true { JobFilter::all() } else { JobFilter::new() };
    fields(given).try_fold(empty, |filter, (name, value)| {
        Ok(match name {
            "status" => {
                let statuses = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                statuses
                    .iter()
                    .try_fold(filter, |filter, status| text(status).parse().map(|status| filter.status(status)))?
            }
            "key" => filter.key(text(value)),
            "error" => filter.error(text(value)),
            "payload" => filter.payload(text(value)),
            "cursor" => filter.cursor(value.as_str().map(str::to_owned)),
            _ => filter,
        })
    })
}

/// What a `JobInfo` and a `JobRecord` both have.
macro_rules! job_fields {
    ($job:expr) => {{
        let job = $job;
        json!({
            "id": job.id(), "state": job.state(), "payload": job.decode::<Value>().unwrap(), "payloadText": job.payload_text(),
            "attempts": job.attempts(), "priority": job.priority(), "key": job.key(), "dedupeKey": job.dedupe_key(),
            "maxAttempts": if job.max_attempts() == u32::MAX { INFINITY } else { job.max_attempts().into() },
            "enqueuedAt": epoch_ms(job.enqueued_at()), "runAt": epoch_ms(job.run_at()), "expiresAt": job.expires_at().map(epoch_ms),
            "scheduledFor": job.scheduled_for().map(epoch_ms), "claimedAt": job.claimed_at().map(epoch_ms),
            "claimExpiresAt": job.claim_expires_at().map(epoch_ms), "token": job.token(), "worker": job.worker(),
            "lastError": job.last_error(), "diedAt": job.died_at().map(epoch_ms),
            "visibilityTimeout": millis(job.visibility_timeout()), "backoffBase": millis(job.backoff_base()),
            "backoffMax": millis(job.backoff_max()), "resultTtl": job.result_ttl().map(millis),
            "deadRetention": job.dead_retention().map(millis), "meta": job.meta::<Value>().unwrap(),
        })
    }};
}

pub fn page(page: &JobPage) -> Value {
    json!({ "jobs": Value::from_iter(page.jobs.iter().map(record)), "cursor": page.cursor })
}

fn record(record: &JobRecord) -> Value {
    let mut fields = job_fields!(record);
    fields["status"] = json!(record.status());
    fields["finishedAt"] = json!(record.finished_at().map(epoch_ms));
    fields
}

pub fn details(details: &JobDetails) -> Value {
    let failures = details.failures().iter().map(|failure| {
        json!({
            "attempt": failure.attempt(), "at": epoch_ms(failure.at()), "worker": failure.worker(),
            "error": failure.error(), "stack": failure.stack(),
        })
    });
    let mut fields = record(details);
    fields["queue"] = json!(details.queue());
    fields["outbox"] = json!(details.outbox());
    fields["workflow"] = json!(details.workflow());
    fields["runId"] = json!(details.run_id());
    fields["failures"] = failures.collect();
    fields["progress"] = json!(details.progress::<Value>().unwrap());
    fields["result"] = json!(details.result::<Value>().unwrap());
    fields
}

pub fn queue_options(options: &Value) -> QueueOptions {
    fields(options).fold(QueueOptions::new(), |options, (name, value)| match name {
        "visibilityTimeout" => options.visibility_timeout(span(value)),
        "maxAttempts" => options.max_attempts(count(value)),
        "backoffBase" => options.backoff_base(span(value)),
        "backoffMax" => options.backoff_max(span(value)),
        "resultTtl" => options.result_ttl(span(value)),
        "deadRetention" => options.dead_retention(span(value)),
        _ => panic!("no queue option {name}"),
    })
}

pub fn configure(configure: Configure, settings: &Value) -> Configure {
    fields(settings).fold(configure, |configure, (name, value)| {
        let given = Some(value).filter(|value| !value.is_null());
        let rate = || given.map(|rate| quaystore::Rate::new(count(&rate["limit"]), span(&rate["per"])));
        match name {
            "maxRunning" => configure.max_running(given.map(count)),
            "maxRunningPerKey" => configure.max_running_per_key(given.map(count)),
            "ordered" => configure.ordered(value == true),
            "fair" => configure.fair(value == true),
            "history" => configure.history(given.map(span)),
            "onDead" => configure.on_dead(if value == "block" { OnDead::Block } else { OnDead::Skip }),
            "rate" => configure.rate(rate()),
            "ratePerKey" => configure.rate_per_key(rate()),
            "visibilityTimeout" => configure.visibility_timeout(given.map(span)),
            "maxAttempts" => configure.max_attempts(given.map(count)),
            "backoffBase" => configure.backoff_base(given.map(span)),
            "backoffMax" => configure.backoff_max(given.map(span)),
            "resultTtl" => configure.result_ttl(given.map(span)),
            "deadRetention" => configure.dead_retention(given.map(span)),
            _ => panic!("no setting {name}"),
        }
    })
}

pub fn configure_workflow(configure: ConfigureWorkflow, settings: &Value) -> ConfigureWorkflow {
    fields(settings).fold(configure, |configure, (name, value)| {
        let given = Some(value).filter(|value| !value.is_null());
        let rate = || given.map(|rate| quaystore::Rate::new(count(&rate["limit"]), span(&rate["per"])));
        match name {
            "maxRunning" => configure.max_running(given.map(count)),
            "maxRunningPerKey" => configure.max_running_per_key(given.map(count)),
            "ordered" => configure.ordered(value == true),
            "fair" => configure.fair(value == true),
            "rate" => configure.rate(rate()),
            "ratePerKey" => configure.rate_per_key(rate()),
            "visibilityTimeout" => configure.visibility_timeout(given.map(span)),
            "backoffBase" => configure.backoff_base(given.map(span)),
            "backoffMax" => configure.backoff_max(given.map(span)),
            _ => panic!("no workflow setting {name}"),
        }
    })
}

pub fn job(job: &JobInfo) -> Value {
    job_fields!(job)
}

pub fn event(event: &StreamEvent<Value>) -> Value {
    json!({
        "offset": event.offset(), "key": event.key(), "payload": event.payload().unwrap(),
        "payloadText": event.payload_text(), "publishedAt": epoch_ms(event.published_at()), "missed": event.missed(),
    })
}

pub fn schedule(schedule: &Schedule) -> Value {
    json!({
        "name": schedule.name(), "spec": schedule.spec(), "timeZone": schedule.time_zone(), "missed": schedule.missed(),
        "paused": schedule.paused(), "nextAt": epoch_ms(schedule.next_at()), "queue": schedule.queue(), "outbox": schedule.outbox(),
        "payloadText": schedule.payload_text(), "priority": schedule.priority(), "key": schedule.key(),
        "dedupeKey": schedule.dedupe_key(), "lastFiredAt": schedule.last_fired_at().map(epoch_ms),
    })
}

pub fn sql_value(value: &Value) -> quaystore::Value {
    value.as_i64().map_or_else(|| quaystore::Value::Text(text(value).to_owned()), quaystore::Value::Int)
}

pub fn sql_row(row: &Row) -> Value {
    let cell = |index| row.get::<i64>(index).map_or_else(|_| json!(row.get::<String>(index).unwrap()), Value::from);
    let column = |(index, name): (usize, &String)| (name.clone(), cell(index));
    row.columns().iter().enumerate().map(column).collect()
}
