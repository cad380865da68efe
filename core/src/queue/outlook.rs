//! What a queue has coming: one read that tells a claim what to do and a waiter how long to wait.

use super::{
    controls::{Controls, control_columns},
    jobs_by, ready_unseen,
};
use crate::{
    Access, Context, Executor, Name, Operation, Result,
    number::{MAX, earlier},
    schedule,
    sql::{params, statement},
};

/// SQL for the first value of an indexed time among a queue's jobs in one state.
macro_rules! first {
    ($column:literal by $index:literal in $state:expr) => {
        concat! { "(SELECT ", $column, " FROM ", jobs_by!($index), "WHERE queue = :queue AND state = ", $state,
            " AND ", $column, " IS NOT NULL ORDER BY ", $column, " LIMIT 1)"
        }
    };
}

statement! { OUTLOOK(queue) = "
    SELECT :now,
        EXISTS (SELECT 1 FROM ", jobs_by!("ready"), "WHERE queue = :queue AND state = 'ready'),
        ", first!("due_at" by "due" in "'running'"), ",
        ", first!("due_at" by "due" in "'waiting'"), ",
        ", first!("expires_at" by "expiry" in ready_unseen!()), ",
        CASE WHEN name IS NOT NULL THEN ", first!("expires_at" by "expiry" in "'waiting'"), " END,
        CASE WHEN name IS NOT NULL THEN ", first!("expires_at" by "expiry" in "'held'"), " END,
        (SELECT min(due_at) FROM quaystore_key_checks WHERE queue = :queue),
        ", control_columns!(), "
    FROM (SELECT 1) one LEFT JOIN quaystore_queues ON name = :queue"
}

// One step of a walk over the distinct names, which reads a few index entries for each.
statement! { QUEUE_AFTER(after) = "
    SELECT min(queue) FROM (
        SELECT min(queue) AS queue FROM ", jobs_by!("ready"), "WHERE state = 'ready' AND queue > :after
        UNION ALL SELECT min(queue) FROM ", jobs_by!("due"), "WHERE due_at IS NOT NULL AND queue > :after
        UNION ALL SELECT min(queue) FROM ", jobs_by!("key"), "WHERE key IS NOT NULL AND queue > :after
        UNION ALL SELECT min(name) FROM quaystore_queues WHERE name > :after) firsts"
}

/// Every queue that has jobs or settings, by name.
pub(crate) async fn queue_names<E: Executor>(cx: &mut Context<E>) -> Result<Vec<Name>> {
    let mut names: Vec<Name> = Vec::new();
    loop {
        let after = names.last().map_or("", |name| name);
        match cx.query(&QUEUE_AFTER, params![after]).await?.one()?.maybe_text()? {
            // A name that was spoiled by hand may not read back as it is stored.
            Some(name) if *name > *after => names.push(Name::stored(&name)),
            _ => return Ok(names),
        }
    }
}

/// A queue's next times, and its controls.
pub(crate) struct Outlook {
    pub(crate) now: i64,
    pub(super) has_ready: bool,
    pub(super) lapse_at: Option<i64>,
    pub(super) delay_ends_at: Option<i64>,
    ready_expires_at: Option<i64>,
    /// The same of waiting and of held jobs, on a queue that has settings.
    waiting_expires_at: Option<i64>,
    held_expires_at: Option<i64>,
    pub(super) key_check_at: Option<i64>,
    pub(super) controls: Controls,
}

impl Outlook {
    pub(crate) async fn read<E: Executor>(cx: &mut Context<E>, queue: &Name) -> Result<Self> {
        let mut rows = cx.query(&OUTLOOK, params![queue]).await?;
        let mut row = rows.one()?;
        Ok(Self {
            now: row.int()?,
            has_ready: row.flag()?,
            lapse_at: row.maybe_int()?,
            delay_ends_at: row.maybe_int()?,
            ready_expires_at: row.maybe_int()?,
            waiting_expires_at: row.maybe_int()?,
            held_expires_at: row.maybe_int()?,
            key_check_at: row.maybe_int()?,
            controls: Controls::read(&mut row)?,
        })
    }

    pub(crate) fn controls_shown(&self) -> crate::stats::QueueControls {
        self.controls.shown()
    }

    pub(super) fn has_passed(&self, time: Option<i64>) -> bool {
        time.is_some_and(|time| time <= self.now)
    }

    pub(super) fn has_expired_jobs(&self) -> bool {
        [self.ready_expires_at, self.waiting_expires_at, self.held_expires_at].into_iter().any(|at| self.has_passed(at))
    }

    /// When a claim could next find something to do, if ever. The time may have passed.
    pub(crate) async fn next_due<E: Executor>(&self, cx: &mut Context<E>, queue: &Name) -> Result<Option<i64>> {
        let mut work_at = earlier(self.has_ready.then_some(self.now), self.delay_ends_at);
        if self.controls.bind_keys() {
            work_at = earlier(work_at, self.key_check_at);
        }
        if self.controls.ordered {
            // A delayed head that expires frees its line.
            work_at = earlier(work_at, self.waiting_expires_at);
        }
        if let Some(at) = work_at {
            work_at = self.controls.room(cx, queue, self.now).await?.opens_at.map(|opens_at| at.max(opens_at));
        }
        Ok(earlier(work_at, self.lapse_at).filter(|at| *at < MAX))
    }
}

/// When the store next has something to do: a job to claim, a claim to take back, or a schedule
/// to fire. The time may have passed.
pub struct NextDue {
    /// The queues that the caller has workers for. Work that is due already on any other is left
    /// out, or an alarm would ring for it without end. `None` leaves nothing out.
    pub served: Option<Vec<Name>>,
}

impl Operation for NextDue {
    type Output = Option<i64>;
    const NAME: &'static str = "nextDueAt";

    fn access(&self) -> Access {
        Access::Read
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Option<i64>> {
        let mut next = schedule::next_due(cx).await?;
        for queue in queue_names(cx).await? {
            let outlook = Outlook::read(cx, &queue).await?;
            let due_at = outlook.next_due(cx, &queue).await?;
            if !outlook.has_passed(due_at) || self.served.as_ref().is_none_or(|served| served.contains(&queue)) {
                next = earlier(next, due_at);
            }
        }
        Ok(next)
    }
}
