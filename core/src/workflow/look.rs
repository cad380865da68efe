//! Finding which of a pass's waiting calls can go on, and suspending the run if none can.
//!
//! The run's row is locked throughout. A signal and a child's end take that lock too, and then wake a run that has
//! suspended. So neither can fall between the look and the suspension.

use super::{
    call::{Arguments, Call, journal_is_full},
    children, inbox,
    journal::{self, StoredEntry},
    write::{EntryState, Look, Reply, Write},
};
use crate::{
    Context, Event, EventKind, Executor, Name, Result,
    limits::STEP_BYTES,
    number::{MAX, earlier, saturate},
    queue::{self, Outcome},
    sort,
    sql::{Locked, params, statement},
};

statement! {
    /// A signal wakes the run if its name is anywhere in this text. A needless wake does no harm.
    NOTE_AWAITED(run, names)
    both: "UPDATE quaystore_runs SET awaits = :names WHERE job_id = :run"
}

statement! {
    FORGET_CRASHES(run)
    both: "UPDATE quaystore_jobs SET attempts = 1 WHERE id = :run"
}

/// A run that has made progress starts its count of crashes again.
pub(super) async fn note_progress<E: Executor>(cx: &mut Context<E>, write: &Write) -> Result<()> {
    if write.has_crashed {
        cx.execute(&FORGET_CRASHES, params![write.claim.id]).await?;
    }
    Ok(())
}

/// Where a call that was waiting stands.
enum Standing {
    Waits,
    /// It has an outcome, or is a step whose next attempt is due.
    GoesOn,
    TooLarge,
}

/// The claim is valid, and the run is locked.
pub(super) async fn look<E: Executor>(cx: &mut Context<E>, queue: &Name, write: &Write, look: &Look) -> Result<Reply> {
    let run = write.claim.id;
    let now = cx.now().await?;
    for (name, place, call) in &look.calls {
        if let Some(place) = place {
            begin(cx, (run, name, *place), call, look).await?;
        }
    }
    let names: Vec<_> = look.calls.iter().map(|(name, ..)| Some(&**name)).collect();
    let mut stored = journal::read_named(cx, run, &names).await?;
    // Of two waits for one signal, the earlier gets it.
    sort::by_key(&mut stored, |stored| stored.entry.place);

    let mut by_name: Vec<_> = look.calls.iter().collect();
    sort::by_key(&mut by_name, |(name, ..)| name.clone());
    let mut going_on = Vec::new();
    let mut bytes = 0;
    let mut due_at = None;
    for mut stored in stored {
        let Ok(at) = by_name.binary_search_by(|(name, ..)| name.cmp(&stored.entry.name)) else { continue };
        let (_, place, call) = by_name[at];
        match examine(cx, run, look, (call, place.is_some()), &mut stored, look.room - bytes).await? {
            Standing::Waits => due_at = earlier(due_at, stored.due_at),
            Standing::TooLarge => return Ok(Reply::Refused(journal_is_full(&stored.entry.name))),
            Standing::GoesOn => {
                bytes += stored.entry.text.len() as i64;
                going_on.push(stored.entry);
            }
        }
        if bytes > STEP_BYTES {
            due_at = Some(now);
            break;
        }
    }
    let suspends = look.may_suspend && going_on.is_empty();
    if suspends || going_on.iter().any(|entry| entry.state != EntryState::Waiting) {
        note_progress(cx, write).await?;
    }
    let due_in_ms = due_at.map(|at| at - now);
    if !suspends {
        return Ok(Reply::Entries(going_on, due_in_ms));
    }
    suspend(cx, queue, write, look, due_in_ms).await?;
    Ok(Reply::Landed)
}

/// Puts a call that is new into the journal, and starts its children.
async fn begin<E: Executor>(cx: &mut Context<E>, at: (i64, &Name, i64), call: &Call, look: &Look) -> Result<()> {
    let now = cx.now().await?;
    let Call(kind, arguments) = call;
    let (due_at, children) = match arguments {
        Arguments::For(ms) | Arguments::Signals(_, Some(ms)) => (Some(saturate(now + ms)), None),
        Arguments::Until(at) => (Some(*at), None),
        Arguments::Runs(workflow, inputs) => (None, Some((workflow, inputs.as_slice()))),
        Arguments::Signals(_, None) | Arguments::Body(..) => (None, None),
    };
    let counted = children.map(|(workflow, inputs)| (&workflow.name, inputs.len()));
    if journal::begin_wait(cx, at, *kind, due_at, counted).await?
        && let Some(children) = children
    {
        children::start(cx, (at.0, at.1), look, *kind, children).await?;
    }
    Ok(())
}

/// Ends the wait of one call if it can, and records the outcome.
async fn examine<E: Executor>(
    cx: &mut Context<E>,
    run: i64,
    look: &Look,
    (Call(_, arguments), is_new): (&Call, bool),
    StoredEntry { entry, due_at, children, .. }: &mut StoredEntry,
    room: i64,
) -> Result<Standing> {
    let now = cx.now().await?;
    let is_due = due_at.is_some_and(|at| at <= now);
    let mut signal = None;
    if let (Arguments::Signals(names, _), EntryState::Waiting) = (arguments, entry.state) {
        // One that was sent after the timeout is left for the next wait, however late the run is resumed.
        let is_in_time = |signal: &inbox::Kept| is_new || due_at.is_none_or(|at| signal.sent_at < at);
        signal = inbox::first(cx, run, names).await?.filter(is_in_time);
    }
    match (&signal, children) {
        _ if entry.state != EntryState::Waiting => return Ok(Standing::GoesOn),
        (Some(signal), _) => {
            let name = serde_json::Value::from(signal.name.as_str());
            (entry.state, entry.text) =
                (EntryState::Done, format!(r#"{{"name":{name},"payload":{}}}"#, signal.payload));
        }
        (_, Some(children)) if children.live == 0 && children.bytes > room => return Ok(Standing::TooLarge),
        (_, Some(children)) if children.live == 0 => children::gather(cx, &look.nonce, children, entry).await?,
        _ if !is_due => return Ok(Standing::Waits),
        _ if matches!(arguments, Arguments::Body(..)) => return Ok(Standing::GoesOn),
        _ => (entry.state, entry.text) = (EntryState::Done, "null".to_owned()),
    }
    if entry.text.len() as i64 > room {
        return Ok(Standing::TooLarge);
    }
    if let Some(signal) = &signal {
        inbox::take(cx, run, signal).await?;
    }
    journal::end_wait(cx, run, entry).await?;
    Ok(Standing::GoesOn)
}

/// Releases the run's job until its first call is due, which refunds the attempt.
async fn suspend<E: Executor>(
    cx: &mut Context<E>,
    queue: &Name,
    write: &Write,
    look: &Look,
    due_in_ms: Option<i64>,
) -> Result<()> {
    let mut awaited = String::new();
    for (_, _, call) in &look.calls {
        if let Arguments::Signals(names, _) = &call.1 {
            names.iter().for_each(|name| awaited.extend([name, "\n"]));
        }
    }
    if !awaited.is_empty() {
        cx.execute(&NOTE_AWAITED, params![write.claim.id, &awaited]).await?;
    }
    let release = (write.claim, Outcome::Release(Some(due_in_ms.unwrap_or(MAX))));
    queue::settle(cx, queue, &[release], Locked::Wait).await?;
    let event = Event::new(EventKind::RunSuspended, queue).id(write.claim.id).run(&write.id);
    cx.report(Event { delay_ms: due_in_ms, ..event });
    Ok(())
}
