//! Changing a queue's stored settings, and pausing it.

use super::{
    claim::{free_all_held, keyless},
    controls::{Controls, OnDead},
    extras,
    options::QueueOptions,
};
use crate::{
    Context, Error, Event, EventKind, Executor, Name, Operation, Result, Topic,
    number::{MAX, positive, saturate},
    rate::{self, Rate},
    sql::{params, statement},
};

statement! {
    ENSURE_ROW(queue)
    both: "INSERT INTO quaystore_queues (name) VALUES (:queue) ON CONFLICT DO NOTHING"
}

statement! {
    READ_SETTINGS(queue)
    both: "
        SELECT paused_until, max_running, max_running_per_key, ordered, dead_blocks,
            rate_limit, rate_per_ms, key_rate_limit, key_rate_per_ms,
            max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms
        FROM quaystore_queues WHERE name = :queue {postgres FOR UPDATE}"
}

statement! {
    WRITE_SETTINGS(
        queue, max_running, max_running_per_key, ordered, dead_blocks,
        rate_limit, rate_per_ms, key_rate_limit, key_rate_per_ms,
        max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms,
    )
    both: "
        UPDATE quaystore_queues SET
            max_running = :max_running, max_running_per_key = :max_running_per_key,
            ordered = :ordered, dead_blocks = :dead_blocks,
            rate_limit = :rate_limit, rate_per_ms = :rate_per_ms,
            key_rate_limit = :key_rate_limit, key_rate_per_ms = :key_rate_per_ms,
            max_attempts = :max_attempts, visibility_ms = :visibility_ms,
            backoff_base_ms = :backoff_base_ms, backoff_max_ms = :backoff_max_ms,
            result_ttl_ms = :result_ttl_ms, dead_retention_ms = :dead_retention_ms
        WHERE name = :queue"
}

statement! {
    PAUSE(queue, until)
    both: "
        INSERT INTO quaystore_queues (name, paused_until) VALUES (:queue, :until)
        ON CONFLICT (name) DO UPDATE SET paused_until = excluded.paused_until"
}

statement! {
    RECORD_PAUSE(queue, until)
    both: "
        INSERT INTO quaystore_pauses (queue, began_at, paused_until) VALUES (:queue, :now, :until)
        ON CONFLICT (queue) DO UPDATE SET began_at = excluded.began_at, paused_until = excluded.paused_until"
}

statement! {
    RESUME(queue)
    both: "UPDATE quaystore_queues SET paused_until = NULL WHERE name = :queue"
}

/// Changes to a queue's stored settings. `None` leaves a setting alone and `Some(None)` clears it.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs, reason = "each shell documents the settings")]
pub struct Settings {
    pub max_running: Option<Option<i64>>,
    pub max_running_per_key: Option<Option<i64>>,
    pub ordered: Option<bool>,
    pub on_dead: Option<OnDead>,
    pub rate: Option<Option<Rate>>,
    pub rate_per_key: Option<Option<Rate>>,
    pub max_attempts: Option<Option<i64>>,
    pub visibility_ms: Option<Option<i64>>,
    pub backoff_base_ms: Option<Option<i64>>,
    pub backoff_max_ms: Option<Option<i64>>,
    pub result_ttl_ms: Option<Option<i64>>,
    pub dead_retention_ms: Option<Option<i64>>,
    pub history_ms: Option<Option<i64>>,
    pub fair: Option<bool>,
}

impl Settings {
    fn over_controls(&self, old: Controls) -> Result<Controls> {
        let limit = |what, new: Option<Option<i64>>, old| new.unwrap_or(old).map(|n| positive(what, n)).transpose();
        let ordered = self.ordered.unwrap_or(old.ordered);
        let new = Controls {
            paused_until: old.paused_until,
            max_running: limit("the running limit", self.max_running, old.max_running)?,
            max_running_per_key: limit("the running limit per key", self.max_running_per_key, old.max_running_per_key)?,
            ordered,
            dead_blocks: self.on_dead.map_or(old.dead_blocks && ordered, |on_dead| on_dead == OnDead::Block),
            rate: self.rate.unwrap_or(old.rate),
            rate_per_key: self.rate_per_key.unwrap_or(old.rate_per_key),
        };
        if new.dead_blocks && !ordered {
            return Err(Error::invalid("a dead job can block a line only on an ordered queue; set ordered too"));
        }
        if ordered && new.max_running_per_key.is_some_and(|limit| limit > 1) {
            return Err(Error::invalid(
                "an ordered queue runs one job of a key at a time; clear the running limit per key, or ordered",
            ));
        }
        Ok(new)
    }

    fn over_options(&self, old: QueueOptions) -> Result<QueueOptions> {
        let new = QueueOptions {
            max_attempts: self.max_attempts.unwrap_or(old.max_attempts),
            visibility_ms: self.visibility_ms.unwrap_or(old.visibility_ms),
            backoff_base_ms: self.backoff_base_ms.unwrap_or(old.backoff_base_ms),
            backoff_max_ms: self.backoff_max_ms.unwrap_or(old.backoff_max_ms),
            result_ttl_ms: self.result_ttl_ms.unwrap_or(old.result_ttl_ms),
            dead_retention_ms: self.dead_retention_ms.unwrap_or(old.dead_retention_ms),
        };
        new.checked()
    }
}

/// Merges changes into a queue's stored settings.
pub struct Configure {
    queue: Name,
    changes: Settings,
}

impl Configure {
    /// Checks what can be checked without the stored settings.
    pub fn new(queue: Name, mut changes: Settings) -> Result<Self> {
        if let Some(Some(ms)) = &mut changes.history_ms {
            *ms = positive("the history", *ms)?;
        }
        let of_jobs = [changes.max_attempts, changes.result_ttl_ms, changes.dead_retention_ms, changes.history_ms];
        if queue.is_workflow() && (of_jobs.iter().any(Option::is_some) || changes.on_dead.is_some()) {
            return Err(Error::invalid(
                "a workflow has no max attempts, result TTL, dead retention, history or blocking by the dead; give \
                 attempts to each step, and a retention to its handle",
            ));
        }
        changes.over_options(QueueOptions::default())?;
        for limit in [changes.max_running, changes.max_running_per_key].into_iter().flatten().flatten() {
            positive("a running limit", limit)?;
        }
        Ok(Self { queue, changes })
    }
}

impl Operation for Configure {
    type Output = ();
    const NAME: &'static str = "configure";
    const REPEATS: bool = true;

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<()> {
        let queue = &self.queue;
        let are_settings_stored = cx.effects.progress.count > 0;
        if are_settings_stored {
            return keyless::build(cx, queue).await;
        }
        cx.executor.begin().await?;
        cx.execute(&ENSURE_ROW, params![queue]).await?;
        let mut rows = cx.query(&READ_SETTINGS, params![queue]).await?;
        let mut row = rows.one()?;
        let old = Controls::read(&mut row)?;
        let new = self.changes.over_controls(old)?;
        let options = self.changes.over_options(QueueOptions::read(&mut row)?)?;

        let limit = |rate: Option<Rate>| rate.map(|rate| rate.limit);
        let per = |rate: Option<Rate>| rate.map(|rate| rate.per_ms);
        let params = options.appended_to(params![
            queue,
            new.max_running,
            new.max_running_per_key,
            new.ordered,
            new.dead_blocks,
            limit(new.rate),
            per(new.rate),
            limit(new.rate_per_key),
            per(new.rate_per_key),
        ]);
        cx.effects.cut_short = extras::configure(cx, queue, self.changes.history_ms, self.changes.fair).await?;
        cx.effects.progress.count = 1;
        cx.execute(&WRITE_SETTINGS, &params).await?;

        rate::forget(cx, queue, per(old.rate) != per(new.rate), per(old.rate_per_key) != per(new.rate_per_key)).await?;
        let per_key_controls_changed = (Controls { max_running: old.max_running, rate: old.rate, ..new }) != old;
        if per_key_controls_changed {
            free_all_held(cx, queue).await?;
        }
        cx.wake(Topic::Queue(queue.clone()));
        Ok(())
    }
}

/// Stops claims on a queue, for good or until a time.
pub struct Pause {
    /// The queue.
    pub queue: Name,
    /// When claims start again by themselves.
    pub until: Option<i64>,
}

impl Operation for Pause {
    type Output = ();
    const NAME: &'static str = "pause";

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<()> {
        let params = params![&self.queue, self.until.map_or(MAX, saturate)];
        // First, so that a failure leaves no pause behind. A record that matches no pause means nothing.
        if self.until.is_some() && cx.inputs.has_additions {
            cx.execute(&RECORD_PAUSE, params).await?;
        }
        cx.execute(&PAUSE, params).await?;
        cx.report(Event::new(EventKind::Paused, &self.queue));
        // The new pause may end sooner than the one that workers are waiting out.
        cx.wake(Topic::Queue(self.queue.clone()));
        Ok(())
    }
}

/// Ends a queue's pause.
pub struct Resume(pub Name);

impl Operation for Resume {
    type Output = ();
    const NAME: &'static str = "resume";

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<()> {
        cx.execute(&RESUME, params![&self.0]).await?;
        cx.report(Event::new(EventKind::Resumed, &self.0));
        cx.wake(Topic::Queue(self.0.clone()));
        Ok(())
    }
}
