//! From a method's name and its JSON arguments to the core's operation.

use quaystore_core::args::{Args, destination, either, ids, label, list, millis, object, rate, settings, text, whole};
use quaystore_core::{
    Error, ErrorText, Name, Payload, Result, due, lock, monitoring, notify,
    queue::{self, Claim, EnqueueOptions, JobProgress, Meta, OnDuplicate, Outcome, Queue},
    rate::RateLimit,
    schedule, schema, stats,
    stream::{self, After, Consumer},
    worker::WorkerBatch,
};

use crate::{convert::from_json, dashboard, search, work::Work, workflows, zones::zone_offset};

/// The protocol of version 0.1, whose tabs must be answered in the shapes that they know.
pub(crate) const FIRST_PROTOCOL: u32 = 1;

pub(crate) struct Request<'a> {
    /// `kind.name`. Telemetry shows the name, so it is the core's name for the operation.
    pub(crate) method: &'a str,
    /// What `describeQueue` gave, or the name of a stream, channel, lock or schedule.
    pub(crate) subject: &'a str,
    pub(crate) args: &'a str,
    pub(crate) text: &'a str,
    pub(crate) max_bytes: usize,
    pub(crate) protocol: u32,
}

type Checked = Result<Box<dyn Work>>;

fn work(operation: impl Work + 'static) -> Checked {
    Ok(Box::new(operation))
}

impl Request<'_> {
    pub(crate) fn check(&self) -> Checked {
        let (kind, method) = self.method.split_once('.').unwrap_or_default();
        match (kind, method) {
            ("worker", _) => work(from_json::<WorkerBatch>(self.args)?),
            ("many", _) => self.ack_many(),
            _ => Args::from_json(self.args)?.all(|args| match kind {
                "queue" => self.of_queue(method, args),
                "job" => self.of_job(method, args),
                "within" => self.of_job("ackWithin", args),
                "alive" => self.of_job("keepAlive", args),
                "workflow" => workflows::request(self.queue()?, method, args, self.text, self.max_bytes),
                "stream" => self.of_stream(method, args),
                "follow" => self.of_stream("follow", args),
                "lock" => self.of_lock(method, args),
                "schedule" => self.of_schedule(method, args),
                #[cfg(feature = "sqlite")]
                "receipt" => self.of_receipt(method, args),
                _ => self.of_store(method, args),
            }),
        }
    }

    fn queue(&self) -> Result<Queue> {
        from_json(self.subject)
    }

    fn payloads(&self) -> Result<Vec<Payload>> {
        self.text.lines().map(|line| Payload::encoded(line.to_owned(), self.max_bytes)).collect()
    }

    fn payload(&self, max_bytes: usize) -> Result<Payload> {
        Payload::encoded(self.text.to_owned(), max_bytes)
    }

    fn unknown(&self) -> Checked {
        Err(Error::invalid(format!("{:?} is unknown here; are all tabs on the same version?", self.method)))
    }

    /// The text has a line for each claim, with its unwritten progress if it has any.
    fn ack_many(&self) -> Checked {
        let claims: Vec<Claim> = from_json(self.args)?;
        let mut progress = Vec::new();
        for (claim, line) in claims.iter().zip(self.text.lines()).filter(|(_, line)| !line.is_empty()) {
            progress.push((*claim, JobProgress::encoded(line.to_owned())?));
        }
        let settlements = claims.into_iter().map(|claim| (claim, Outcome::Ack(None))).collect();
        work(queue::Settle { queue: self.queue()?.name, settlements, progress })
    }

    fn of_queue(&self, method: &str, args: &mut Args) -> Checked {
        let handle = self.queue()?;
        let queue = handle.name.clone();
        match method {
            "enqueue" => {
                let mut batch = queue::Enqueue::new(handle);
                match args.maybe("each", list)? {
                    None => batch.add(self.payloads()?, args.options(job_options)?)?,
                    Some(each) => self.payloads()?.into_iter().zip(each).try_for_each(|(payload, options)| {
                        batch.add(vec![payload], object("the options", options)?.all(job_options)?)
                    })?,
                }
                work(batch)
            }
            "claim" => {
                let count = args.need("count", whole)?;
                work(queue::ClaimJobs { queue, count, worker: args.options(|options| options.maybe("worker", label))? })
            }
            "get" => work(queue::Get { queue, id: args.need("id", whole)? }),
            "list" => args.options(|options| {
                let state = options.maybe("state", text)?.map(|state| state.parse()).transpose()?;
                work(queue::List {
                    queue,
                    state,
                    after: options.maybe("after", whole)?,
                    limit: options.maybe("limit", whole)?,
                })
            }),
            "cancel" => work(queue::Cancel { queue, id: args.need("id", whole)? }),
            "sweep" => work(queue::Sweep(queue)),
            "redrive" => work(queue::Redrive { queue, ids: ids(args)? }),
            "purge" => work(queue::Purge { queue, state: args.need("state", text)?.parse()?, ids: ids(args)? }),
            "configure" => work(queue::Configure::new(queue, args.options(settings)?)?),
            "pause" => work(queue::Pause { queue, until: args.options(|options| options.maybe("until", millis))? }),
            "resume" => work(queue::Resume(queue)),
            "waitFor" => work(queue::ReadResult { queue, id: args.need("id", whole)? }),
            "findEnded" => work(queue::FindEnded { queue, ids: ids(args)? }),
            "search" => work(args.options(|options| search::search(queue, options))?),
            "totalsByMinute" => {
                work(monitoring::ReadMinutes { queue, since: args.options(|options| options.maybe("since", millis))? })
            }
            "runNow" | "reschedule" => {
                let to = if method == "runNow" { queue::Move::NOW } else { args.options(destination)? };
                work(queue::Reschedule { queue, ids: ids(args)?.unwrap_or_default(), to })
            }
            _ => match method.strip_suffix("Where") {
                Some(verb) => work(search::act_on_matches(queue, verb, args)?),
                None => self.unknown(),
            },
        }
    }

    fn of_job(&self, method: &str, args: &mut Args) -> Checked {
        let queue = self.queue()?.name;
        let claim: Claim = args.need("claim", |_, claim| from_json(&claim.to_string()))?;
        let stack = args.maybe("stack", text)?;
        let error = args.maybe("error", text)?.map(|error| ErrorText::new(&error).with_stack(stack.as_deref()));
        let progress = args.maybe("progress", text)?.map(JobProgress::encoded).transpose()?;
        let delay = |options: &mut Args| options.maybe("delay", millis);
        let outcome = match method {
            "heartbeat" => return work(queue::Heartbeat::new(queue, claim, args.maybe("the extension", millis)?)?),
            "keepAlive" => return work(queue::KeepAlive(claim)),
            "ackWithin" => {
                return work(queue::AckOrRollBack { queue, claim, result: self.payloads()?.pop(), progress });
            }
            "setProgress" => return work(queue::SetProgress(claim, JobProgress::encoded(self.text.to_owned())?)),
            "ack" => Outcome::Ack(self.payloads()?.pop()),
            "retry" => Outcome::Retry(error, args.options(delay)?),
            "fail" => Outcome::Fail(error),
            "release" => Outcome::Release(args.options(delay)?),
            _ => return self.unknown(),
        };
        let progress = progress.map(|progress| (claim, progress)).into_iter().collect();
        work(queue::Settle { queue, settlements: vec![(claim, outcome)], progress })
    }

    fn of_stream(&self, method: &str, args: &mut Args) -> Checked {
        let stream = Name::new("stream name", self.subject)?;
        let consumer = |args: &mut Args| Ok(Consumer { stream: stream.clone(), name: args.need("consumer", label)? });
        match method {
            "publish" => {
                let key = args.options(|options| options.maybe("key", label))?;
                work(stream::Publish { stream, key, payloads: self.payloads()? })
            }
            "read" => {
                let after = match args.maybe("after", whole)? {
                    Some(offset) => After::Offset(offset),
                    None => After::Consumer(args.need("consumer", label)?),
                };
                let tells_of_gaps = self.protocol > FIRST_PROTOCOL;
                work(stream::Read { stream, after, limit: args.need("limit", whole)?, tells_of_gaps })
            }
            "follow" => work(stream::Follow { consumer: consumer(args)?, after: args.need("after", whole)? }),
            "subscribe" => work(stream::Subscribe(consumer(args)?)),
            "getOffset" => work(stream::GetOffset(consumer(args)?)),
            "saveOffset" => {
                let expected = args.options(|options| options.maybe("expected", whole))?;
                work(stream::SaveOffset { consumer: consumer(args)?, offset: args.need("offset", whole)?, expected })
            }
            "resetOffset" => work(stream::ResetOffset::new(consumer(args)?, args.need("offset", whole)?)?),
            "trim" => work(stream::Trim { stream, horizon: args.need("horizon", whole)? }),
            _ => self.unknown(),
        }
    }

    fn of_lock(&self, method: &str, args: &mut Args) -> Checked {
        let name = Name::new("lock name", self.subject)?;
        match method {
            "tryLock" => args.options(|options| {
                work(lock::TryLock::new(name, options.need("owner", label)?, options.need("ttl", millis)?)?)
            }),
            "renewLock" => work(lock::Renew::new(name, args.need("token", whole)?, args.need("ttl", millis)?)?),
            "releaseLock" => work(lock::Release { name, token: args.need("token", whole)? }),
            _ => self.unknown(),
        }
    }

    fn of_schedule(&self, method: &str, args: &mut Args) -> Checked {
        let name = Name::new("schedule name", self.subject)?;
        match method {
            "schedule" => {
                let queue = from_json(&args.need("queue", text)?)?;
                let definition = args.options(|options| {
                    Ok(schedule::Definition {
                        spec: options.need("spec", text)?,
                        time_zone: options.maybe("timeZone", text)?,
                        missed: options
                            .maybe("missed", text)?
                            .map(|missed| missed.parse())
                            .transpose()?
                            .unwrap_or_default(),
                        queue,
                        payload: self.payload(self.max_bytes)?,
                        job: shared_job_options(options)?,
                    })
                })?;
                work(schedule::Register::new(name, definition, zone_offset)?)
            }
            "fireSchedule" => work(schedule::Fire(name)),
            "unschedule" => work(schedule::Unschedule(name)),
            "pauseSchedule" | "resumeSchedule" => work(schedule::SetPaused { name, paused: method == "pauseSchedule" }),
            _ => self.unknown(),
        }
    }

    #[cfg(feature = "sqlite")]
    fn of_receipt(&self, method: &str, args: &mut Args) -> Checked {
        use quaystore_core::receipt;
        if method == "keepOnly" {
            return work(receipt::KeepOnly(self.text.lines().map(str::to_owned).collect()));
        }
        let of =
            receipt::Recall { client: Name::label("client", self.subject)?, request: args.need("request", whole)? };
        match args.maybe("oldestOpen", whole)? {
            Some(oldest_open) => work(receipt::Keep { of, reply: self.text.to_owned(), oldest_open }),
            None => work(of),
        }
    }

    fn of_store(&self, method: &str, args: &mut Args) -> Checked {
        match method {
            "readVersion" => work(schema::ReadVersion),
            #[cfg(feature = "sqlite")]
            "install" => work(schema::Install {
                schema: Default::default(),
                migrate: args.need("migrate", quaystore_core::args::flag)?,
            }),
            #[cfg(feature = "sqlite")]
            "lapseAbandoned" => {
                let texts = |name: &str, tabs| list(name, tabs)?.into_iter().map(|tab| text(name, tab)).collect();
                work(queue::LapseAbandoned { live_tabs: args.maybe("liveTabs", texts)? })
            }
            #[cfg(feature = "postgres")]
            "echo" => work(quaystore_core::postgres::Echo { channel: self.subject.into(), message: self.text.into() }),
            "job" => work(queue::ReadJob(args.need("id", whole)?)),
            "dashboard" => work(dashboard::request(self.subject, args, self.text, self.max_bytes)?),
            "workers" => work(monitoring::ListWorkers),
            "totals" => work(monitoring::ReadTotals),
            "stats" => work(stats::ReadStats),
            "nextDueAt" => {
                let names = |name: &str, queues| {
                    list(name, queues)?.into_iter().map(|queue| from_json(&queue.to_string())).collect()
                };
                work(due::NextDue { served: args.maybe("served", names)? })
            }
            "notify" => {
                let channel = Name::new("channel name", self.subject)?;
                work(notify::Notify { channel, payload: self.payload(notify::MAX_PAYLOAD_BYTES)? })
            }
            #[cfg(feature = "sqlite")]
            "listen" => work(notify::ReadNotifications { after: args.maybe("after", whole)? }),
            "rateLimit" => {
                work(RateLimit { name: Name::new("limiter name", self.subject)?, rate: args.need("options", rate)? })
            }
            "schedules" => work(schedule::ListSchedules),
            "tickSchedules" => work(schedule::Tick),
            _ => self.unknown(),
        }
    }
}

/// The options that a schedule gives its jobs too.
fn shared_job_options(options: &mut Args) -> Result<EnqueueOptions> {
    Ok(EnqueueOptions {
        priority: options.maybe("priority", whole)?.unwrap_or(0),
        max_attempts: options.maybe("maxAttempts", whole)?,
        expires_in_ms: options.maybe("expiresIn", millis)?,
        key: options.maybe("key", label)?,
        dedupe_key: options.maybe("dedupeKey", label)?,
        ..EnqueueOptions::default()
    })
}

fn job_options(options: &mut Args) -> Result<EnqueueOptions> {
    let policy =
        |name: &str, value| either(name, value, [("keep", OnDuplicate::Keep), ("replace", OnDuplicate::Replace)]);
    Ok(EnqueueOptions {
        delay_ms: options.maybe("delay", millis)?,
        run_at: options.maybe("runAt", millis)?,
        meta: options.maybe("meta", text)?.map(Meta::encoded).transpose()?,
        on_duplicate: options.maybe("onDuplicate", policy)?,
        ..shared_job_options(options)?
    })
}
