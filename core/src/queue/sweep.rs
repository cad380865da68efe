//! Cleaning up a queue. Workers do it by themselves.

use super::{
    controls::lock_queue_row,
    future,
    lifecycle::{StoredState, remove, results, runs, timers},
    record::{history, notes},
};
use crate::{Context, Executor, Name, Operation, Result, limits::Budget, rate, sql::Locked};

/// Makes a queue's expired jobs dead, and returns how many. It also deletes what has outlived its
/// use: dead jobs past their retention, lapsed results, expired history, notes without a job, old runs and old rate entries.
pub struct Sweep(pub Name);

impl Operation for Sweep {
    type Output = u64;
    const NAME: &'static str = "sweep";
    const REPEATS: bool = true;

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<u64> {
        let queue = &self.0;
        cx.executor.begin().await?;
        cx.effects.progress.count += timers::bury_expired(cx, queue, StoredState::LIVE).await?;
        if !cx.effects.cut_short {
            remove::delete_old_dead(cx, queue).await?;
        }
        if !cx.effects.cut_short {
            cx.effects.cut_short = results::delete_lapsed(cx, queue, Budget::STEP).await?;
        }
        if !cx.effects.cut_short && cx.inputs.has_additions {
            cx.effects.cut_short = history::delete_expired(cx, queue, Budget::STEP).await? || notes::sweep(cx).await?;
        }
        if !cx.effects.cut_short && cx.inputs.has_additions && queue.is_workflow() {
            cx.effects.cut_short =
                runs::cancel_children(cx, Locked::Skip).await? || runs::delete_expired(cx, queue).await?;
        }
        // A claim that is under way has an earlier time, and still needs these rows to tell when to look again.
        if !cx.effects.cut_short && lock_queue_row(cx, queue, Locked::Skip).await? {
            cx.effects.cut_short = rate::delete_lapsed(cx, queue).await?;
        }
        if !cx.effects.cut_short {
            future::report(cx, queue).await?;
        }
        Ok(cx.effects.progress.count)
    }
}
