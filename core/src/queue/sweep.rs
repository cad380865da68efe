//! Cleaning up a queue. Workers do it by themselves.

use super::{
    controls::lock_queue_row,
    lifecycle::{StoredState, remove, results, timers},
};
use crate::{Context, Executor, Name, Operation, Result, rate, sql::Locked};

/// Makes a queue's expired jobs dead, and returns how many. It also deletes what has outlived its
/// use: dead jobs past their retention, lapsed results and old rate entries.
pub struct Sweep(pub Name);

impl Operation for Sweep {
    type Output = u64;
    const NAME: &'static str = "sweep";

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<u64> {
        let queue = &self.0;
        cx.executor.begin().await?;
        let expired = timers::bury_expired(cx, queue, StoredState::LIVE).await?;
        remove::delete_old_dead(cx, queue).await?;
        results::delete_lapsed(cx, queue).await?;
        // A claim that is under way has an earlier time, and still needs these rows to tell when to look again.
        if lock_queue_row(cx, queue, Locked::Skip).await? {
            rate::delete_lapsed(cx, queue).await?;
        }
        Ok(expired)
    }
}
