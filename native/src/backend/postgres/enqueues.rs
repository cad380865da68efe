//! Sending enqueues in the groups that the core makes of them.
//!
//! Each group has a task of its own. A caller that is dropped, or is not being polled, then holds up nobody.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use quaystore_core::{
    postgres::{CLEAN_UP_WITHIN_MS, Group, Lane, SharedJobs, enqueue_together, no_connection_came_free},
    queue::Enqueue,
};
use tokio::{sync::oneshot, time::timeout};

use super::database::{Database, Enqueued, Enqueuer};
use crate::{
    Error, ErrorCode, Result,
    backend::{executors::link::Limit, work::work},
    runtime::{clock, locked},
};

static LAST_TICKET: AtomicU64 = AtomicU64::new(0);

pub(super) async fn enqueue(database: &Arc<Database>, enqueue: Enqueue) -> Result<Vec<i64>> {
    match share(database, enqueue).await? {
        Enqueued::Ids(ids) => Ok(ids),
        Enqueued::TryAlone(enqueue) => {
            let (ids, effects) = database.perform(&*work(enqueue, |ids| ids)).await?;
            database.wake(effects.wakes);
            Ok(ids)
        }
    }
}

async fn share(database: &Arc<Database>, enqueue: Enqueue) -> Result<Enqueued> {
    let options = &database.state.options;
    let (reply, mut answer) = oneshot::channel();
    let ticket = LAST_TICKET.fetch_add(1, Relaxed);
    let group = locked(&database.enqueues).arrive(enqueue, Enqueuer { ticket, reply });
    let mut unsent = WithdrawOnDrop { database, ticket: group.is_none().then_some(ticket) };
    start(database, group);
    let answer = match timeout(options.lock_timeout, &mut answer).await {
        Ok(answer) => answer,
        Err(_) if unsent.withdraw() => return Err(no_connection_came_free()),
        // The group has a limit of its own, unless its runtime has stopped polling it.
        Err(_) => Limit::from_now(options.query_timeout + clock::duration(CLEAN_UP_WITHIN_MS)).on(answer).await?,
    };
    unsent.ticket = None;
    let cut_off = "the runtime shut down during the call, which may have committed";
    answer.unwrap_or_else(|_| Err(Error::new(ErrorCode::Database, cut_off)))
}

/// Keeps the enqueue of a caller that has gone from being sent later.
struct WithdrawOnDrop<'a> {
    database: &'a Database,
    ticket: Option<u64>,
}

impl WithdrawOnDrop<'_> {
    fn withdraw(&mut self) -> bool {
        let Some(ticket) = self.ticket.take() else { return false };
        locked(&self.database.enqueues).withdraw(|caller| caller.ticket == ticket)
    }
}

impl Drop for WithdrawOnDrop<'_> {
    fn drop(&mut self) {
        self.withdraw();
    }
}

/// However a group ends, the next in its lane is started.
struct StartNextOnDrop {
    database: Arc<Database>,
    lane: Lane,
}

impl Drop for StartNextOnDrop {
    fn drop(&mut self) {
        let next = locked(&self.database.enqueues).finished(&self.lane);
        start(&self.database, next);
    }
}

fn start(database: &Arc<Database>, group: Option<Group<Enqueuer>>) {
    let Some(Group { lane, callers, jobs }) = group else { return };
    let in_flight = StartNextOnDrop { database: database.clone(), lane };
    let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
    runtime.spawn(async move {
        let results: Vec<_> = match send(&in_flight.database, &jobs).await {
            Ok(Some(ids)) => ids.into_iter().map(Enqueued::Ids).map(Ok).collect(),
            Ok(None) => jobs.apart().into_iter().map(Enqueued::TryAlone).map(Ok).collect(),
            Err(error) => callers.iter().map(|_| Err(error.clone())).collect(),
        };
        drop(in_flight);
        for (caller, result) in callers.into_iter().zip(results) {
            let _ = caller.reply.send(result);
        }
    });
}

async fn send(database: &Database, jobs: &SharedJobs) -> Result<Option<Vec<Vec<i64>>>> {
    database.refuse_if_closed()?;
    let inputs = database.state.options.inputs();
    let sending = database.alone(Some(database.limit()), |mut session| {
        Box::pin(async move { enqueue_together(&mut session, jobs, inputs).await })
    });
    let (ids, effects) = sending.await?;
    database.wake(effects.wakes);
    Ok(ids)
}
