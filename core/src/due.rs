//! When the store next has something to do.

use crate::{
    Access, Context, Executor, Name, Operation, Result,
    number::earlier,
    queue::{QueueSnapshot, queue_names},
    schedule,
};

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
            let snapshot = QueueSnapshot::read(cx, &queue).await?;
            let due_at = snapshot.next_due(cx, &queue).await?;
            if !snapshot.has_passed(due_at) || self.served.as_ref().is_none_or(|served| served.contains(&queue)) {
                next = earlier(next, due_at);
            }
        }
        Ok(next)
    }
}
