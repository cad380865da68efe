//! Signals: sending one to a run, and taking one for a wait.
//!
//! Both lock the run's row, and so does suspending. So a run that suspends has seen every signal that does not wake it.

use crate::{
    Context, Error, ErrorCode, Executor, Name, Operation, Payload, Result, Topic,
    error::quoted,
    sql::{params, statement},
};

statement! {
    LOCK_INBOX(queue, id, payload)
    both: "SELECT {inbox_is_full(:payload)} FROM {live_run(:queue, :id)} {postgres FOR NO KEY UPDATE}"
}

statement! {
    KEEP_SIGNAL(queue, id, payload, name, dedupe_key)
    both: "{keep_signal(:queue, :id, :name, :payload, :dedupe_key)}"
}

statement! {
    COUNT_SIGNAL(queue, id, payload)
    both: "{count_signal(:queue, :id, :payload)}"
}

statement! {
    WAKE_FOR_SIGNAL(queue, id, payload, name)
    both: "{wake_for_signal(:queue, :id, :name)}"
}

statement! {
    /// The oldest signal with one of the names.
    FIRST(run, names)
    both: "
        SELECT number, name, sent_at, payload FROM quaystore_inbox
        WHERE run = :run AND number = (
            SELECT min((
                SELECT min(i.number) FROM quaystore_inbox i {sqlite INDEXED BY quaystore_inbox_name}
                WHERE i.run = :run AND i.name = list.value AND i.payload IS NOT NULL))
            FROM {sqlite json_each(:names) list}{postgres unnest(:names) list(value)})"
}

statement! {
    DELETE_SIGNAL(run, number)
    both: "DELETE FROM quaystore_inbox WHERE run = :run AND number = :number AND dedupe_key IS NULL"
}

statement! {
    /// Its dedupe key goes on keeping repeats out.
    EMPTY_SIGNAL(run, number)
    both: "UPDATE quaystore_inbox SET payload = NULL WHERE run = :run AND number = :number"
}

statement! {
    COUNT_TAKEN(run, bytes)
    both: "UPDATE quaystore_runs SET inbox_count = inbox_count - 1, inbox_bytes = inbox_bytes - :bytes WHERE job_id = :run"
}

/// Sends a signal to a run, and returns whether that was live. If not, the signal is dropped.
pub struct Signal {
    /// The workflow's queue.
    pub queue: Name,
    /// The run's id.
    pub id: Name,
    /// The signal's name.
    pub name: Name,
    /// What it carries.
    pub payload: Payload,
    /// A later signal to this run with the same name and key is dropped.
    pub dedupe_key: Option<Name>,
}

impl Operation for Signal {
    type Output = bool;
    const NAME: &'static str = "signal";

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<bool> {
        cx.need_additions("a workflow")?;
        cx.executor.begin().await?;
        let params = params![&self.queue, &self.id, self.payload.as_str(), &self.name, &self.dedupe_key];
        let Some(is_full) = cx.query(&LOCK_INBOX, params).await?.map(|row| row.flag())?.pop() else { return Ok(false) };
        if is_full {
            let message = format!(
                "the inbox of run {} is full, with 10,000 signals or 32 MiB that it has not waited for",
                quoted(&self.id)
            );
            return Err(Error::new(ErrorCode::PayloadTooLarge, message));
        }
        if cx.execute(&KEEP_SIGNAL, params).await? > 0 {
            cx.execute(&COUNT_SIGNAL, params).await?;
            if cx.execute(&WAKE_FOR_SIGNAL, params).await? > 0 {
                cx.wake(Topic::Queue(self.queue.clone()));
            }
        }
        Ok(true)
    }
}

/// A signal in an inbox.
pub(super) struct Kept {
    number: i64,
    pub(super) name: String,
    pub(super) sent_at: i64,
    pub(super) payload: String,
}

/// The oldest of a locked run's signals that has one of these names.
pub(super) async fn first<E: Executor>(cx: &mut Context<E>, run: i64, names: &[Name]) -> Result<Option<Kept>> {
    let names: Vec<_> = names.iter().map(|name| Some(&**name)).collect();
    let rows = cx.query(&FIRST, params![run, &names]).await?;
    Ok(rows
        .map(|row| Ok(Kept { number: row.int()?, name: row.text()?, sent_at: row.int()?, payload: row.text()? }))?
        .pop())
}

/// Takes it out of the inbox.
pub(super) async fn take<E: Executor>(cx: &mut Context<E>, run: i64, signal: &Kept) -> Result<()> {
    if cx.execute(&DELETE_SIGNAL, params![run, signal.number]).await? == 0 {
        cx.execute(&EMPTY_SIGNAL, params![run, signal.number]).await?;
    }
    cx.execute(&COUNT_TAKEN, params![run, signal.payload.len() as i64]).await.map(drop)
}
