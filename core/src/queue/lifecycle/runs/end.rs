//! Ending a run, and counting that for its parent in the same commit.

use crate::{
    Context, Event, EventKind, Executor, Name, Result, Topic, sort,
    sql::{Locked, as_list, params, statement},
};

statement! {
    LOCK_RUNS(runs)
    postgres: "SELECT job_id FROM quaystore_runs WHERE job_id = ANY(:runs) ORDER BY job_id FOR NO KEY UPDATE :skip_locked"
}

statement! {
    PARENTS(runs)
    postgres: "SELECT job_id, parent FROM quaystore_runs WHERE job_id = ANY(:runs) AND parent + 0 IS NOT NULL"
}

statement! {
    /// `|| ''` makes the planner find the run by its number.
    END_RUNS(runs, results, state)
    both: "
        UPDATE quaystore_runs AS r SET state = :state, finished_at = :now, due_at = {add_ms(:now, retention_ms)},
            result = {sqlite :results}{postgres (:results)[array_position(:runs, job_id)]},
            error = (
                SELECT CASE j.last_error WHEN 'max attempts exceeded'
                    THEN 'its worker vanished 5 times while the run made no progress; it may be what kills its process'
                    ELSE j.last_error END
                FROM quaystore_jobs j WHERE j.id = job_id),
            is_cancelling = CASE WHEN :state = 'cancelled' THEN (
                SELECT 1 FROM quaystore_runs c {sqlite INDEXED BY quaystore_runs_live_children}
                WHERE c.parent = r.job_id AND c.state = 'live' LIMIT 1) END
        WHERE job_id = {sqlite :runs}{postgres ANY(:runs)} AND state || '' = 'live'
        RETURNING job_id, queue, id, parent, parent_call, coalesce(octet_length(result), 0)"
}

statement! {
    COUNT_ENDED(parent, call, count, bytes)
    both: "
        UPDATE quaystore_journal SET live_children = live_children - :count, child_bytes = child_bytes + :bytes
        WHERE run = :parent AND name = :call AND part = 0 AND state = 'waiting'
        RETURNING live_children"
}

statement! {
    WAKE_PARENT(parent)
    both: "UPDATE quaystore_jobs SET {make_pending(0)} WHERE id = :parent AND state = 'waiting' RETURNING queue"
}

/// A run's stored `state`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RunState {
    Live,
    Done,
    Failed,
    Cancelled,
}

impl RunState {
    pub(crate) const ALL: [Self; 4] = [Self::Live, Self::Done, Self::Failed, Self::Cancelled];

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Live => "live",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }

    pub(crate) fn read(text: &str) -> Self {
        Self::ALL.into_iter().find(|state| state.as_str() == text).unwrap_or(Self::Failed)
    }
}

/// Locks runs, and gives those that it got, in ascending order.
pub(crate) async fn lock<E: Executor>(cx: &mut Context<E>, mut runs: Vec<i64>, locked: Locked) -> Result<Vec<i64>> {
    cx.executor.begin().await?;
    if cx.on_postgres() && !runs.is_empty() {
        return cx.query_locking(&LOCK_RUNS, params![&as_list(&runs)], locked).await?.ints();
    }
    sort::ascending(&mut runs);
    Ok(runs)
}

/// Takes the locks that [`end`] needs, and gives the runs for which it got them.
pub(crate) async fn lock_with_parents<E: Executor>(
    cx: &mut Context<E>,
    runs: &[i64],
    locked: Locked,
) -> Result<Vec<i64>> {
    if !cx.on_postgres() {
        return Ok(runs.to_vec());
    }
    cx.executor.begin().await?;
    let children = cx.query(&PARENTS, params![&as_list(runs)]).await?.map(|row| Ok((row.int()?, row.int()?)))?;
    let wanted = runs.iter().copied().chain(children.iter().map(|(_, parent)| *parent)).collect();
    let mut got = lock(cx, wanted, locked).await?;
    let orphans: Vec<_> = children.iter().filter(|(_, parent)| !got.contains(parent)).map(|(run, _)| *run).collect();
    got.retain(|run| runs.contains(run) && !orphans.contains(run));
    Ok(got)
}

/// Keeps those of a queue's locked jobs that could go dead now. A claim has the jobs before their runs, which is against
/// the order of locks, so it waits for no run.
pub(crate) async fn keep_those_free_to_fail<E: Executor>(
    cx: &mut Context<E>,
    queue: &Name,
    ids: &mut Vec<Option<i64>>,
) -> Result<()> {
    if queue.is_workflow() && cx.on_postgres() && !ids.is_empty() {
        let runs: Vec<_> = ids.iter().flatten().copied().collect();
        *ids = as_list(&lock_with_parents(cx, &runs, Locked::Skip).await?);
        // The next step would only meet the same locks.
        cx.effects.cut_short &= !ids.is_empty();
    }
    Ok(())
}

/// Ends live runs whose jobs have just been deleted or gone dead. They and their parents are locked.
pub(crate) async fn end<E: Executor>(
    cx: &mut Context<E>,
    runs: &[i64],
    results: &[Option<&str>],
    state: RunState,
) -> Result<()> {
    if runs.is_empty() {
        return Ok(());
    }
    let mut children = Vec::new();
    for mut row in cx.query_each(&END_RUNS, params![&as_list(runs), results, state.as_str()]).await?.iter() {
        let run = row.int()?;
        let queue = row.name()?;
        announce_end(cx, &queue, run, &row.text()?, state);
        if let Some(parent) = row.maybe_int()? {
            children.push(((parent, row.name()?), row.int()?));
        }
    }
    sort::by_key(&mut children, |(call, _)| call.clone());
    for siblings in children.chunk_by(|child, next| child.0 == next.0) {
        let (parent, call) = &siblings[0].0;
        let bytes: i64 = siblings.iter().map(|(_, bytes)| bytes).sum();
        let live = cx.query(&COUNT_ENDED, params![*parent, call, siblings.len() as i64, bytes]).await?.ints()?;
        if live == [0]
            && let Some(mut woken) = cx.query(&WAKE_PARENT, params![*parent]).await?.first()
        {
            cx.wake(Topic::Queue(woken.name()?));
        }
    }
    Ok(())
}

/// Reports the end of the run with this number and id, and wakes those who wait for it.
pub(crate) fn announce_end<E: Executor>(cx: &mut Context<E>, queue: &Name, run: i64, id: &str, state: RunState) {
    cx.report(Event::new(EventKind::RunEnded, queue).id(run).run(id).detail(state.as_str()));
    cx.wake(Topic::Queue(queue.clone()));
}

/// Fails the runs of jobs that have just gone dead, if `queue` is a workflow's.
pub(crate) async fn fail_with_their_jobs<E: Executor>(cx: &mut Context<E>, queue: &Name, dead: &[i64]) -> Result<()> {
    if queue.is_workflow() && !dead.is_empty() {
        lock_with_parents(cx, dead, Locked::Wait).await?;
        end(cx, dead, &[], RunState::Failed).await?;
    }
    Ok(())
}
