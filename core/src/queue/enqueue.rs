//! Adding jobs.

use super::{
    dedupe,
    lifecycle::{Transition, announce},
    options::Queue,
    record::meta::{BeforeEnqueue, Enqueued, Meta},
    reserved_ids,
};
use crate::{
    Context, Error, Executor, Name, Operation, Payload, Result,
    number::{exact, positive, saturate},
    sql::{Param, params, statement},
};

/// A Durable Object refuses values over 2 MB, and escaping can double a list's size.
const LIST_BYTES: usize = 512 << 10;

/// What to do when a job with the same dedupe key is live.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnDuplicate {
    /// Leave that job as it is, and return its id.
    #[default]
    Keep,
    /// Give the pending job the new payload and ready time, or queue one behind the running job.
    Replace,
}

/// One job's options.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EnqueueOptions {
    /// How long until it is ready. Wins over `run_at`.
    pub delay_ms: Option<i64>,
    /// When it is ready.
    pub run_at: Option<i64>,
    /// Higher runs first.
    pub priority: i64,
    /// Overrides the queue's attempt budget.
    pub max_attempts: Option<i64>,
    /// How long after the enqueue it can no longer be claimed.
    pub expires_in_ms: Option<i64>,
    /// The tenant or entity that per-key controls go by.
    pub key: Option<Name>,
    /// At most one job with this key is pending.
    pub dedupe_key: Option<Name>,
    /// What a duplicate does.
    pub on_duplicate: Option<OnDuplicate>,
    /// What travels beside the payload.
    pub meta: Option<Meta>,
}

impl EnqueueOptions {
    pub(crate) fn checked(self) -> Result<Self> {
        if self.on_duplicate.is_some() && self.dedupe_key.is_none() {
            return Err(Error::invalid("a duplicate policy needs a dedupe key; set one"));
        }
        Ok(Self {
            delay_ms: self.delay_ms.map(saturate),
            run_at: self.run_at.map(saturate),
            priority: exact("the priority", self.priority)?,
            max_attempts: self.max_attempts.map(|n| positive("max attempts", n)).transpose()?,
            expires_in_ms: self.expires_in_ms.map(|ms| positive("the expiry", ms)).transpose()?,
            ..self
        })
    }

    fn replaces(&self) -> bool {
        self.on_duplicate == Some(OnDuplicate::Replace)
    }
}

// Every statement that enqueues takes the values of `Enqueue::params`, whether or not it uses them all.
// `(SELECT :now)` makes Postgres work the time out once, and not again for each use in each row.

statement! {
    INSERT_ONE(
        queue, payload, delay_ms, run_at, priority, expires_in_ms, key, dedupe_key, replace, job_attempts,
        max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms,
    )
    both: "{insert_jobs({request_for_one(:payload)})} {postgres RETURNING id}"
}

statement! {
    /// `payload` is a list. The jobs share all else, which is worked out once.
    INSERT_ALIKE(
        queue, payload, delay_ms, run_at, priority, expires_in_ms, key, dedupe_key, replace, job_attempts,
        max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms,
    )
    both: "
        INSERT INTO quaystore_jobs ({new_job_columns})
        WITH job ({new_job_columns}) AS MATERIALIZED (SELECT {new_job_values({request_for_one(NULL)})})
        SELECT queue, list.value, priority, job.key, dedupe_key, follow_up, scheduled_for, enqueued_at, run_at,
            expires_at, state, due_at,
            max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms
        FROM job CROSS JOIN {sqlite json_each(:payload) list}{postgres unnest(:payload) list(value)}
        {postgres RETURNING id}"
}

statement! {
    /// Each of the jobs' own values is a list.
    INSERT_UNALIKE(
        queue, payload, delay_ms, run_at, priority, expires_in_ms, key, dedupe_key, replace, job_attempts,
        max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms,
    )
    postgres: "
        {insert_jobs(
            SELECT payload, delay_ms, run_at, priority, expires_in_ms, key, NULL AS dedupe_key, 0 AS follow_up,
                coalesce(job_attempts, :max_attempts) AS max_attempts,
                (SELECT :now) AS now, :queue AS queue, CAST(NULL AS bigint) AS scheduled_for,
                :visibility_ms AS visibility_ms, :backoff_base_ms AS backoff_base_ms, :backoff_max_ms AS backoff_max_ms,
                :result_ttl_ms AS result_ttl_ms, :dead_retention_ms AS dead_retention_ms
            FROM unnest(:payload, :delay_ms, :run_at, :priority, :expires_in_ms, :key, :job_attempts)
                AS list(payload, delay_ms, run_at, priority, expires_in_ms, key, job_attempts))}
        RETURNING id"
}

statement! {
    /// `INSERT_UNALIKE`, and the jobs' metas. The ids come back in the order of the lists.
    INSERT_WITH_META(
        queue, payload, delay_ms, run_at, priority, expires_in_ms, key, dedupe_key, replace, job_attempts,
        max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, meta,
    )
    postgres: "
        WITH inserted AS (
            {insert_jobs(
                SELECT payload, delay_ms, run_at, priority, expires_in_ms, key, NULL AS dedupe_key, 0 AS follow_up,
                    coalesce(job_attempts, :max_attempts) AS max_attempts,
                    (SELECT :now) AS now, :queue AS queue, CAST(NULL AS bigint) AS scheduled_for,
                    :visibility_ms AS visibility_ms, :backoff_base_ms AS backoff_base_ms,
                    :backoff_max_ms AS backoff_max_ms, :result_ttl_ms AS result_ttl_ms,
                    :dead_retention_ms AS dead_retention_ms
                FROM unnest(:payload, :delay_ms, :run_at, :priority, :expires_in_ms, :key, :job_attempts)
                    AS list(payload, delay_ms, run_at, priority, expires_in_ms, key, job_attempts))}
            RETURNING id),
        noted AS (
            INSERT INTO quaystore_job_notes (job_id, number, text)
            SELECT id, -1, meta FROM unnest(ARRAY(SELECT id FROM inserted), :meta) AS list(id, meta)
            WHERE id IS NOT NULL AND meta IS NOT NULL)
        SELECT id FROM inserted"
}

statement! {
    /// This is cheaper than `RETURNING`, for which SQLite builds a temporary table.
    LAST_ID()
    sqlite: "SELECT last_insert_rowid()"
}

/// Enqueues jobs, all or none, and returns their ids in order.
pub struct Enqueue {
    pub(crate) queue: Queue,
    /// Neighbouring jobs that share their options.
    groups: Vec<(EnqueueOptions, Vec<Payload>)>,
}

impl Enqueue {
    /// Starts an empty batch.
    pub fn new(queue: Queue) -> Self {
        Self { queue, groups: Vec::new() }
    }

    /// Checks `options` and adds jobs that have them.
    pub fn add(&mut self, payloads: Vec<Payload>, options: EnqueueOptions) -> Result<()> {
        self.add_checked(payloads, options.checked()?);
        Ok(())
    }

    fn add_checked(&mut self, payloads: Vec<Payload>, options: EnqueueOptions) {
        match self.groups.last_mut() {
            _ if payloads.is_empty() => {}
            Some((last, group)) if *last == options => group.extend(payloads),
            _ => self.groups.push((options, payloads)),
        }
    }

    /// Moves its jobs to a new batch.
    pub fn take(&mut self) -> Self {
        Self { queue: self.queue.clone(), groups: std::mem::take(&mut self.groups) }
    }

    /// Adds the jobs of another batch for the same queue.
    pub(crate) fn append(&mut self, later: Self) {
        later.groups.into_iter().for_each(|(options, payloads)| self.add_checked(payloads, options));
    }

    /// A batch of `count` of its jobs, from the one at `start`.
    pub(crate) fn part(&self, start: usize, count: usize) -> Self {
        let mut part = Self::new(self.queue.clone());
        for (options, payload) in self.jobs().skip(start).take(count) {
            part.add_checked(vec![payload.clone()], options.clone());
        }
        part
    }

    pub(crate) fn jobs(&self) -> impl Iterator<Item = (&EnqueueOptions, &Payload)> {
        self.groups.iter().flat_map(|(options, group)| group.iter().map(move |payload| (options, payload)))
    }

    pub(crate) fn dedupes(&self) -> bool {
        self.groups.iter().any(|(options, _)| options.dedupe_key.is_some())
    }

    pub(crate) fn has_meta(&self) -> bool {
        self.groups.iter().any(|(options, _)| options.meta.is_some())
    }

    fn params<'a>(&'a self, payload: Param<'a>, job: &'a EnqueueOptions) -> Vec<Param<'a>> {
        self.queue.options.appended_to(params![
            &self.queue.name,
            payload,
            job.delay_ms,
            job.run_at,
            job.priority,
            job.expires_in_ms,
            &job.key,
            &job.dedupe_key,
            job.replaces(),
            job.max_attempts,
        ])
    }

    async fn insert_alike<E: Executor>(
        &self,
        cx: &mut Context<E>,
        options: &EnqueueOptions,
        payloads: &[Payload],
    ) -> Result<Vec<i64>> {
        let list: Vec<_> = payloads.iter().map(|payload| Some(payload.as_str())).collect();
        let (statement, params) = match list[..] {
            [only] => (&INSERT_ONE, self.params(Param::Text(only), options)),
            _ => (&INSERT_ALIKE, self.params(Param::Texts(&list), options)),
        };
        if cx.on_postgres() {
            return cx.query(statement, &params).await?.ints();
        }
        let is_single = list.len() == 1;
        if is_single && let Some(id) = reserved_ids::insert(cx, &params).await? {
            return Ok(vec![id]);
        }
        cx.execute(statement, &params).await?;
        let last = cx.query(&LAST_ID, &[]).await?.one()?.int()?;
        if is_single {
            reserved_ids::after_insert(cx, last).await?;
        }
        // There is one writer, so one statement's ids are consecutive.
        Ok((last + 1 - list.len() as i64..=last).collect())
    }

    async fn on_sqlite<E: Executor>(&self, cx: &mut Context<E>) -> Result<Vec<i64>> {
        let mut ids = Vec::new();
        for (options, payloads) in &self.groups {
            if options.dedupe_key.is_some() {
                for payload in payloads {
                    ids.push(dedupe::on_sqlite(cx, &self.params(payload.as_str().into(), options)).await?);
                }
                continue;
            }
            let mut rest = &payloads[..];
            while !rest.is_empty() {
                let mut bytes = 0;
                let fitting = rest.iter().take_while(|payload| {
                    bytes += payload.as_str().len() + 3;
                    bytes <= LIST_BYTES
                });
                let (chunk, later) = rest.split_at(fitting.count().max(1));
                ids.extend(self.insert_alike(cx, options, chunk).await?);
                rest = later;
            }
        }
        Ok(ids)
    }

    /// One statement: one round trip, and atomic even if the caller drops the future. With dedupe keys it stores no meta.
    async fn on_postgres<E: Executor>(&self, cx: &mut Context<E>) -> Result<Vec<i64>> {
        let dedupes = self.dedupes();
        if let ([(options, payloads)], false) = (&self.groups[..], dedupes || self.has_meta()) {
            return self.insert_alike(cx, options, payloads).await;
        }
        let jobs: Vec<_> = self.jobs().collect();
        let ints = |read: fn(&EnqueueOptions) -> Option<i64>| jobs.iter().map(|job| read(job.0)).collect::<Vec<_>>();
        let payloads: Vec<_> = jobs.iter().map(|job| Some(job.1.as_str())).collect();
        let keys: Vec<_> = jobs.iter().map(|job| job.0.key.as_deref()).collect();
        let dedupe_keys: Vec<_> = jobs.iter().map(|job| job.0.dedupe_key.as_deref()).collect();
        let delays = ints(|job| job.delay_ms);
        let run_ats = ints(|job| job.run_at);
        let priorities = ints(|job| Some(job.priority));
        let expiries = ints(|job| job.expires_in_ms);
        let replaces = ints(|job| Some(job.replaces().into()));
        let attempts = ints(|job| job.max_attempts);
        let metas: Vec<_> = jobs.iter().map(|job| job.0.meta.as_ref().map(Meta::as_str)).collect();
        let mut params = self.queue.options.appended_to(params![
            &self.queue.name,
            &payloads,
            &delays,
            &run_ats,
            &priorities,
            &expiries,
            &keys,
            &dedupe_keys,
            &replaces,
            &attempts
        ]);
        let statement = if dedupes {
            &dedupe::ENQUEUE_EACH
        } else if self.has_meta() {
            params.push(Param::Texts(&metas));
            &INSERT_WITH_META
        } else {
            &INSERT_UNALIKE
        };
        cx.query(statement, &params).await?.ints()
    }
}

impl Operation for Enqueue {
    type Output = Vec<i64>;
    const NAME: &'static str = "enqueue";

    fn needs_settings(&self) -> bool {
        self.dedupes()
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Vec<i64>> {
        if self.groups.is_empty() {
            return Ok(Vec::new());
        }
        announce(cx, &self.queue.name, Transition::Enqueued);
        let mut before = None;
        if self.has_meta() {
            cx.need_additions("meta")?;
            if self.dedupes() || !cx.on_postgres() {
                before = Some(BeforeEnqueue::read(cx).await?);
            }
        }
        let ids = if cx.on_postgres() { self.on_postgres(cx).await? } else { self.on_sqlite(cx).await? };
        if let Some(before) = before {
            let mut jobs = Vec::new();
            for (&id, (options, _)) in ids.iter().zip(self.jobs()) {
                jobs.push(Enqueued { id, meta: options.meta.as_ref(), replaces: options.replaces() });
            }
            before.keep_metas(cx, jobs).await?;
        }
        Ok(ids)
    }
}
