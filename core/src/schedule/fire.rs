//! Firing a schedule by hand.

use crate::{
    Context, Event, EventKind, Executor, Name, Operation, Result, Topic,
    sql::{params, statement},
};

statement! {
    FIRE(name)
    both: "
        {insert_jobs(
            SELECT :now AS now, s.queue, s.payload, CAST(NULL AS bigint) AS delay_ms, :now AS run_at, s.priority,
                s.expires_in_ms, CAST(NULL AS text) AS key, CAST(NULL AS text) AS dedupe_key, 0 AS follow_up,
                :now AS scheduled_for, s.max_attempts, s.visibility_ms, s.backoff_base_ms, s.backoff_max_ms,
                s.result_ttl_ms, s.dead_retention_ms
            FROM quaystore_schedules s WHERE s.name = :name)}
        RETURNING id, queue"
}

/// Enqueues a schedule's job now, even if it is paused, and leaves its next boundary as it is. Returns the job's id,
/// or `None` if there is no such schedule.
pub struct Fire(pub Name);

impl Operation for Fire {
    type Output = Option<i64>;
    const NAME: &'static str = "fireSchedule";

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Option<i64>> {
        let fired = cx.query(&FIRE, params![&self.0]).await?.map(|row| Ok((row.int()?, row.name()?)))?.pop();
        let Some((id, queue)) = fired else { return Ok(None) };
        cx.report(Event::new(EventKind::ScheduleFired, &self.0).count(1).delay_ms(0));
        cx.wake(Topic::Queue(queue));
        Ok(Some(id))
    }
}
