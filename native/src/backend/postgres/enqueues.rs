//! Sending enqueues in the groups that the core makes of them.
//!
//! Each group has a task of its own. A caller that is dropped, or is not being polled, then holds up nobody.

use std::sync::Arc;

use quaystore_core::{
    postgres::{Group, Lane, enqueue_together},
    queue::Enqueue,
};
use tokio::sync::oneshot;

use super::database::{Database, Enqueuer};
use crate::{Error, ErrorCode, Result, runtime::locked};

pub(super) async fn enqueue(database: &Arc<Database>, enqueue: Enqueue) -> Result<Vec<i64>> {
    let (caller, ids) = oneshot::channel();
    let group = locked(&database.enqueues).arrive(enqueue, caller);
    start(database, group);
    let cut_off = "the runtime shut down during the call, which may have committed";
    ids.await.unwrap_or_else(|_| Err(Error::new(ErrorCode::Database, cut_off)))
}

/// A group's place in its lane. However the group ends, the next one gets it.
struct Turn(Arc<Database>, Lane);

impl Drop for Turn {
    fn drop(&mut self) {
        let next = locked(&self.0.enqueues).finished(&self.1);
        start(&self.0, next);
    }
}

fn start(database: &Arc<Database>, group: Option<Group<Enqueuer>>) {
    let Some(Group { lane, callers, jobs }) = group else { return };
    let turn = Turn(database.clone(), lane);
    let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
    runtime.spawn(async move {
        let database = turn.0.clone();
        let inputs = database.state.options.inputs();
        let sending = database.alone(Some(database.limit()), |mut session| {
            Box::pin(async move { enqueue_together(&mut session, &jobs, inputs).await })
        });
        let results = match sending.await {
            Ok((results, effects)) => {
                database.wake(effects.wakes);
                results
            }
            Err(error) => vec![Err(error); callers.len()],
        };
        drop(turn);
        for (caller, result) in callers.into_iter().zip(results) {
            let _ = caller.send(result);
        }
    });
}
