//! Which jobs of a step match a filter.

use super::{
    candidates::{self, Step},
    cursor::Cursor,
    filter::Filter,
    status::JobStatus,
};
use crate::{
    Context, Executor, Name, Result,
    limits::Budget,
    queue::lifecycle::StoredState,
    sort,
    sql::{as_list, params, statement},
};

// A search for text uses no `LIKE`, so that no character in the text has a meaning.

statement! {
    /// Applies the conditions that need no payload. `coalesce` keeps Postgres from using the index of keys.
    SUMMARIES(ids, key, error, takes_expired)
    both: "
        SELECT id, octet_length(payload), state, due_at, attempts, follow_up FROM quaystore_jobs
        WHERE id = {sqlite :ids}{postgres ANY(:ids)}
            AND coalesce(key = :key, :key IS NULL)
            AND coalesce({sqlite instr}{postgres strpos}(last_error, :error) > 0, :error IS NULL)
        {added UNION ALL
            SELECT id, octet_length(payload), state, due_at, attempts, 0 FROM quaystore_history
            WHERE id = {sqlite :ids}{postgres ANY(:ids)} AND (due_at + 0 > :now OR :takes_expired = 1)
                AND coalesce(key = :key, :key IS NULL)
                AND coalesce({sqlite instr}{postgres strpos}(last_error, :error) > 0, :error IS NULL)}"
}

statement! {
    WITH_TEXT(ids, text)
    both: "
        SELECT id FROM quaystore_jobs
        WHERE id = {sqlite :ids}{postgres ANY(:ids)} AND {sqlite instr}{postgres strpos}(payload, :text) > 0
        {added UNION ALL
            SELECT id FROM quaystore_history
            WHERE id = {sqlite :ids}{postgres ANY(:ids)} AND {sqlite instr}{postgres strpos}(payload, :text) > 0}"
}

/// Finds the matches in the one step of a search that a call makes.
pub(super) struct Matcher<'a> {
    pub(super) queue: &'a Name,
    pub(super) filter: &'a Filter,
    /// Only jobs in these states match.
    pub(super) states: Vec<StoredState>,
    /// Whether jobs in the history match too.
    pub(super) in_history: bool,
    /// Whether jobs whose time in the history has run out match too. Only a purge wants them.
    pub(super) takes_expired: bool,
    pub(super) cursor: Cursor,
}

impl Matcher<'_> {
    /// The matches in the next step, in order.
    pub(super) async fn next<E: Executor>(&self, cx: &mut Context<E>) -> Result<Step> {
        let mut step = candidates::next(cx, self.queue, self.filter.key.as_ref(), &self.states, self.cursor).await?;
        if self.in_history && cx.inputs.has_additions {
            step = candidates::add_history(cx, self.queue, &self.filter.key, self.cursor, step).await?;
        }
        self.keep_matches(cx, step).await
    }

    /// Keeps those of `step` that match. It stops earlier than `step` did if the jobs' payloads are too large for one step.
    pub(super) async fn keep_matches<E: Executor>(&self, cx: &mut Context<E>, step: Step) -> Result<Step> {
        let Filter { key, error, payload, .. } = self.filter;
        let now = cx.now().await?;
        let mut rows =
            cx.query_each(&SUMMARIES, params![&as_list(&step.ids), key, error.as_deref(), self.takes_expired]).await?;
        let mut sizes = Vec::new();
        for mut row in rows.iter() {
            let id = row.int()?;
            let bytes = row.int()?;
            let (state, status) = JobStatus::read(&mut row, now)?;
            let is_in_scope = match state {
                Some(state) => self.states.contains(&state),
                None => self.in_history,
            };
            if is_in_scope && self.filter.takes(status) {
                sizes.push((id, bytes));
            }
        }
        sort::by_key(&mut sizes, |(id, _)| self.cursor.rank(*id));

        let mut budget = Budget::STEP;
        let mut ids: Vec<_> = sizes.iter().take_while(|(_, bytes)| budget.take(*bytes)).map(|(id, _)| *id).collect();
        let stopped_at = if ids.len() < sizes.len() { ids.last().copied() } else { step.stopped_at };
        if let Some(text) = payload {
            let with_text = cx.query_each(&WITH_TEXT, params![&as_list(&ids), text.as_str()]).await?.ints()?;
            ids.retain(|id| with_text.contains(id));
        }
        Ok(Step { ids, stopped_at })
    }
}
