//! Each method of a row, as a call on the Rust API.

use std::sync::{Arc, Mutex};

use quaystore::{Job, Lock, PermanentError, Queue, Result, Store, ToSql, Transaction};
use serde_json::{Value, json};

use super::{
    Handle, Player,
    convert::{self, count, epoch_ms, fields, int, list, span, text},
};
use crate::{Handled, rows::Call};

/// The calls that a queue has both on the store and inside a transaction.
macro_rules! queue_call {
    ($queue:expr, $method:expr, $args:expr) => {{
        let (queue, [first, second]) = ($queue, [&$args[0], &$args[1]]);
        match $method {
            "enqueue" => json!(queue.enqueue(first).options(convert::job_options(second)).await?),
            "enqueueMany" => json!(queue.enqueue_many(list(first)).options(convert::job_options(second)).await?),
            "enqueueEach" => {
                json!(queue.enqueue_each(list(first).iter().map(|job| (&job[0], convert::job_options(&job[1])))).await?)
            }
            "get" => json!(queue.get(int(first)).await?.as_ref().map(convert::job)),
            "cancel" => json!(queue.cancel(int(first)).await?),
            "purge" if !second.is_null() => {
                json!(queue.purge_ids(text(first).parse()?, list(second).iter().map(int)).await?)
            }
            "purge" => json!(queue.purge(text(first).parse()?).await?),
            "redrive" if first.is_null() => json!(queue.redrive_all().await?),
            "redrive" => json!(queue.redrive(list(first).iter().map(int)).await?),
            "list" => {
                let page = fields(first).fold(queue.list(), |page, (name, value)| match name {
                    "state" => page.state(text(value).parse().unwrap()),
                    "after" => page.after(int(value)),
                    _ => page.limit(count(value)),
                });
                page.await?.iter().map(convert::job).collect()
            }
            "runNow" => json!(queue.run_now(list(first).iter().map(int)).await?),
            "reschedule" => json!(queue.reschedule(list(first).iter().map(int), convert::destination(second)).await?),
            "search" => {
                let search = fields(first).fold(queue.search(&convert::filter(first)?), |search, field| match field {
                    ("order", order) if order == "oldest" => search.oldest_first(),
                    ("limit", limit) => search.limit(count(limit)),
                    _ => search,
                });
                convert::page(&search.await?)
            }
            other => panic!("a queue has no {other}"),
        }
    }};
}

macro_rules! stream_call {
    ($stream:expr, $method:expr, $args:expr) => {{
        let (stream, [first, second, third]) = ($stream, [&$args[0], &$args[1], &$args[2]]);
        match $method {
            "publish" if second.is_null() => json!(stream.publish(first).await?),
            "publish" => json!(stream.publish(first).key(text(&second["key"])).await?),
            "publishMany" if !second.is_null() => {
                json!(stream.publish_many(list(first)).key(text(&second["key"])).await?)
            }
            "publishMany" => json!(stream.publish_many(list(first)).await?),
            "read" => stream.read(int(first), count(second)).await?.iter().map(convert::event).collect(),
            "readFor" => stream.read_for(text(first), count(second)).await?.iter().map(convert::event).collect(),
            "getOffset" => json!(stream.get_offset(text(first)).await?),
            "saveOffset" if third.is_null() => json!(stream.save_offset(text(first), int(second)).await?),
            "saveOffset" => {
                json!(stream.save_offset(text(first), int(second)).expected(int(&third["expected"])).await?)
            }
            "resetOffset" => json!(stream.reset_offset(text(first), int(second)).await?),
            "trim" => json!(stream.trim(int(first)).await?),
            other => panic!("a stream has no {other}"),
        }
    }};
}

impl Player<'_> {
    pub(super) async fn on_handle(&mut self, index: usize, call: &Call, args: &Value) -> Result<Value> {
        let (method, tx) = (call.method.as_str(), self.tx.as_ref().filter(|_| call.within));
        Ok(match (&mut self.handles[index], tx) {
            (Handle::Workflow(workflow), _) => {
                let workflow = workflow.clone();
                self.on_workflow(workflow, call, args).await?
            }
            (Handle::Queue(queue), Some(tx)) => queue_call!(queue.within(tx), method, args),
            (Handle::Stream(stream), Some(tx)) => stream_call!(stream.within(tx), method, args),
            (Handle::Job(job), Some(tx)) => json!(job.within(tx).ack_with(&args[0]).await?),
            (Handle::Store(store, _), _) => {
                let store = store.clone();
                self.on_store(store, method, args).await?
            }
            (Handle::Queue(queue), _) if method.ends_with("Where") => {
                let filter = &convert::filter(&args[0])?;
                let call = match method {
                    "countWhere" => queue.count_where(filter),
                    "redriveWhere" => queue.redrive_where(filter),
                    "cancelWhere" => queue.cancel_where(filter),
                    "purgeWhere" => queue.purge_where(filter),
                    "runNowWhere" => queue.run_now_where(filter),
                    _ => queue.reschedule_where(filter, convert::destination(&args[1])),
                };
                json!(call.await?)
            }
            (Handle::Queue(queue), _) => {
                let queue = queue.clone();
                self.on_queue(queue, method, args).await?
            }
            (Handle::Stream(stream), _) if method == "subscribe" => {
                let subscription = stream.subscribe(text(&args[0])).await?;
                self.keep(Handle::Subscription(subscription), json!({}))
            }
            (Handle::Stream(stream), _) => stream_call!(stream, method, args),
            (Handle::Job(job), _) if method == "heartbeat" && args[0].is_null() => json!(job.heartbeat().await?),
            (Handle::Job(job), _) if method == "heartbeat" => json!(job.heartbeat_for(span(&args[0])).await?),
            (Handle::Job(job), _) if method == "setProgress" => json!(job.set_progress(&args[0]).await?),
            (Handle::Job(_), _) => json!(settle(self.take_job(index), method, &args[0]).await?),
            (Handle::Lock(lock), _) if method == "renew" => json!(lock.renew(span(&args[0])).await?),
            (Handle::Lock(lock), _) => json!(lock.release().await?),
            (Handle::Listener(listener), _) => json!(listener.next().await.map(|sent| {
                json!({ "channel": sent.channel(), "payload": sent.payload::<Value>().unwrap(), "missed": sent.missed() })
            })),
            (Handle::Subscription(events), _) if method == "save" => json!(events.save().await?),
            (Handle::Subscription(events), _) => json!(events.next().await.transpose()?.as_ref().map(convert::event)),
            (Handle::Worker(_, ran), _) if method == "ran" => json!(*ran.lock().unwrap()),
            (worker @ Handle::Worker(..), _) => {
                let Handle::Worker(worker, _) = std::mem::replace(worker, Handle::Consumed) else { unreachable!() };
                json!(worker.stop().await)
            }
            (Handle::Consumed, _) => panic!("{} uses what was consumed", call.line),
        })
    }

    pub(super) async fn on_transaction(&self, method: &str, args: &Value) -> Result<Value> {
        let tx = self.tx.as_ref().unwrap();
        match method {
            "notify" => Ok(json!(self.store().0.notify_within(tx, text(&args[0]), &args[1]).await?)),
            _ => self.own_sql(tx, method, args).await,
        }
    }

    async fn own_sql(&self, tx: &Transaction, method: &str, args: &Value) -> Result<Value> {
        let (mut sql, mut values) = (text(&args[0]).to_owned(), list(&args[1]).to_vec());
        // The frozen rows of format 1 call it `door`.
        if matches!(method, "sqlApi" | "door") {
            let (names, places): (Vec<_>, Vec<_>) =
                fields(&args[1]).zip(1..).map(|((name, _), n)| (name, format!("${n}"))).unzip();
            values = fields(&args[1]).map(|(_, value)| value.clone()).collect();
            let named: Vec<_> = names.iter().zip(&places).map(|(name, place)| format!("{name} => {place}")).collect();
            sql = match self.database.is_postgres() {
                true => format!("SELECT quaystore_{sql}({})", named.join(", ")),
                false => format!("INSERT INTO quaystore_{sql} ({}) VALUES ({})", names.join(", "), places.join(", ")),
            };
        }
        if self.database.is_postgres() {
            sql = sql.replace("quaystore_", &format!("{}.", self.store().1));
        }
        let values: Vec<_> = values.iter().map(convert::sql_value).collect();
        let params: Vec<&dyn ToSql> = values.iter().map(|value| value as _).collect();
        Ok(match method {
            "all" => tx.query(&sql, &params).await?.iter().map(convert::sql_row).collect(),
            _ => json!({ "changes": tx.execute(&sql, &params).await? }),
        })
    }

    async fn on_store(&mut self, store: Store, method: &str, args: &Value) -> Result<Value> {
        let (name, options) = (args[0].as_str().unwrap_or_default(), &args[1]);
        Ok(match method {
            "open" => self.open_at(super::fresh_schema(), &args[0]).await?,
            "again" => self.open_at(self.store().1.to_owned(), &Value::Null).await?,
            "reopen" => {
                store.close().await;
                self.open_at(self.store().1.to_owned(), &Value::Null).await?
            }
            "blow" => json!(self.set_fuse(int(&args[0])).await),
            "close" => json!(store.close().await),
            "run" | "all" | "sqlApi" | "door" => {
                let tx = store.begin().await?;
                let result = self.own_sql(&tx, method, args).await?;
                tx.commit().await.map(|()| result)?
            }
            "queue" | "outbox" => {
                let queue = if method == "queue" { store.queue(name) } else { store.outbox(name) }?;
                self.keep(Handle::Queue(queue.with_options(convert::queue_options(options))?), json!({}))
            }
            "workflow" => {
                let workflow = store.workflow(name)?.with_options(super::workflows::options(options))?;
                self.keep(Handle::Workflow(workflow), json!({}))
            }
            "stream" => self.keep(Handle::Stream(store.stream(name)?), json!({})),
            "listen" => self.keep(Handle::Listener(store.listen(name).await?), json!({})),
            "notify" => json!(store.notify(name, options).await?),
            "tryLock" => {
                let ask = store.try_lock(name, span(&options["ttl"]));
                let lock = if let Some(owner) = options["owner"].as_str() { ask.owner(owner) } else { ask }.await?;
                lock.map_or(Value::Null, |lock| self.keep_lock(lock))
            }
            "withLock" => {
                let (ttl, wait) = (span(&options["ttl"]), span(&options["wait"]));
                json!(store.with_lock(name, ttl).wait(wait).run(async |lock| lock.token()).await?)
            }
            "rateLimit" => {
                let answer = store
                    .rate_limit(name, quaystore::Rate::new(count(&options["limit"]), span(&options["per"])))
                    .await?;
                json!({ "allowed": answer.allowed, "retryAt": answer.retry_at.map(epoch_ms) })
            }
            "schedule" => self.schedule(&store, name, options).await?,
            "schedules" => store.schedules().await?.iter().map(convert::schedule).collect(),
            "fireSchedule" => json!(store.fire_schedule(name).await?),
            "unschedule" => json!(store.unschedule(name).await?),
            "pauseSchedule" => json!(store.pause_schedule(name).await?),
            "resumeSchedule" => json!(store.resume_schedule(name).await?),
            "tickSchedules" => json!(store.tick_schedules().await?),
            "nextDueAt" => json!(store.next_due_at().await?.map(epoch_ms)),
            "runDue" => store
                .run_due()
                .await
                .map(|run| json!({ "ran": run.ran, "nextDueAt": run.next_due_at.map(epoch_ms) }))?,
            "stats" => json!(store.stats().await?),
            "job" => json!(store.job(int(&args[0])).await?.as_ref().map(convert::details)),
            "workers" => json!(store.workers().await?),
            "totals" => json!(store.totals().await?),
            other => panic!("a store has no {other}"),
        })
    }

    async fn schedule(&self, store: &Store, name: &str, options: &Value) -> Result<Value> {
        let (spec, payload) = (text(&options["spec"]), &options["payload"]);
        let new = match &self.handles[Self::index(options.get("workflow").unwrap_or(&options["queue"]))] {
            Handle::Queue(queue) => store.schedule(name, spec, queue, payload),
            Handle::Workflow(workflow) => return super::workflows::schedule(store, name, workflow, options).await,
            _ => panic!("no queue or workflow"),
        };
        let new = fields(options).fold(new, |new, (name, value)| match name {
            "timeZone" => new.time_zone(text(value)),
            "missed" => new.missed(text(value).parse().unwrap()),
            "priority" => new.priority(int(value)),
            "maxAttempts" => new.max_attempts(count(value)),
            "expiresIn" => new.expires_in(span(value)),
            "key" => new.key(text(value)),
            "dedupeKey" => new.dedupe_key(text(value)),
            _ => new,
        });
        Ok(convert::schedule(&new.await?))
    }

    async fn on_queue(&mut self, queue: Queue<Value>, method: &str, args: &Value) -> Result<Value> {
        let (first, second, store) = (&args[0], &args[1], self.store().0.clone());
        Ok(match method {
            "claim" => {
                let jobs = match second["worker"].as_str() {
                    Some(worker) => queue.claim_as(worker, count(first)).await?,
                    None => queue.claim(count(first)).await?,
                };
                jobs.into_iter().map(|job| self.keep_job(job)).collect()
            }
            "claimOne" => queue.claim_one().await?.map_or(Value::Null, |job| self.keep_job(job)),
            "ackMany" => json!(queue.ack_many(list(first).iter().map(|job| self.take_job(Self::index(job)))).await?),
            "sweep" => json!(queue.sweep().await?),
            "configure" => json!(convert::configure(queue.configure(), first).await?),
            "pause" if first.is_null() => json!(queue.pause().await?),
            "pause" => json!(queue.pause_until(convert::time(&first["until"])).await?),
            "resume" => json!(queue.resume().await?),
            "totalsByMinute" if first["since"].is_null() => json!(queue.totals_by_minute().await?),
            "totalsByMinute" => json!(queue.totals_by_minute().since(convert::time(&first["since"])).await?),
            "waitFor" => queue.wait_for(int(first), span(&second["timeout"])).await?,
            "runOnce" => json!(queue.run_once(|job| handle(store, job)).await?),
            "work" => {
                let ran = Arc::<Mutex<Vec<_>>>::default();
                let (log, concurrency) = (ran.clone(), first.get("concurrency").map_or(1, count));
                let worker = queue.worker().auto_start(false).concurrency(concurrency);
                let worker = if let Some(name) = first["worker"].as_str() { worker.name(name)? } else { worker };
                let worker = worker.spawn(move |job| {
                    log.lock().unwrap().push(job.payload().clone());
                    handle(store.clone(), job)
                });
                self.keep(Handle::Worker(worker, ran), json!({}))
            }
            _ => queue_call!(queue, method, args),
        })
    }

    fn keep_job(&mut self, job: Job<Value>) -> Value {
        let fields = convert::job(&job);
        self.keep(Handle::Job(Box::new(job)), fields)
    }

    fn keep_lock(&mut self, lock: Lock) -> Value {
        let fields = json!({ "name": lock.name(), "owner": lock.owner(), "token": lock.token() });
        self.keep(Handle::Lock(lock), fields)
    }

    fn take_job(&mut self, index: usize) -> Job<Value> {
        let Handle::Job(job) = std::mem::replace(&mut self.handles[index], Handle::Consumed) else { panic!("no job") };
        *job
    }
}

async fn settle(job: Job<Value>, method: &str, given: &Value) -> Result<bool> {
    match method {
        "ack" if given.is_null() => job.ack().await,
        "ack" => job.ack_with(given).await,
        "fail" => job.fail(text(given)).await,
        "release" => fields(given).fold(job.release(), |release, (_, delay)| release.delay(span(delay))).await,
        "retry" => {
            let with = |retry: quaystore::Retry, (name, value)| {
                if name == "delay" { retry.delay(span(value)) } else { retry.error(text(value)) }
            };
            fields(given).fold(job.retry(), with).await
        }
        other => panic!("a job has no {other}"),
    }
}

async fn handle(store: Store, job: Job<Value>) -> Handled<Value> {
    let payload = job.payload().clone();
    match payload.as_str() {
        Some("throw") => return Err("thrown".into()),
        Some("permanent") => return Err(PermanentError::new("permanent").into()),
        Some("fail itself") => _ = job.fail("by the handler").await?,
        Some("progress") => {
            for percent in 1..=100 {
                job.set_progress(&percent).await?;
            }
        }
        Some("enqueue") => _ = store.queue("q")?.enqueue(&"child").await?,
        Some("ack within") => {
            let tx = store.begin().await?;
            tx.execute("INSERT INTO orders VALUES (1)", &[]).await?;
            job.within(&tx).ack().await?;
            tx.commit().await?;
        }
        _ => {}
    }
    Ok(payload)
}
