//! Making the writes of passes.
//!
//! A worker sends the writes that have gathered as one operation, which waits for no run and no job. Whatever that
//! cannot make, or fails to, is sent again alone. There it waits for locks, and gets a certain answer.

use serde::{Deserialize, Serialize};

use super::{
    journal,
    look::{look, note_progress},
    write::{Change, EntryState, LARGEST_SHARED_BYTES, Loaded, Record, Reply, Write},
};
use crate::{
    Access, Context, Error, ErrorCode, ErrorText, Event, EventKind, Executor, Name, Operation, Result,
    error::quoted,
    limits::STEP_ROWS,
    queue::{
        self, Claim, ClaimId, Outcome,
        finish::{Returned, finish, finish_at_once},
        runs,
    },
    sort,
    sql::{Dialect, Locked, params, statement},
};

/// The most writes that a shell puts in one operation.
pub const MOST_SHARED_WRITES: usize = 100;

statement! {
    /// `KEY SHARE` keeps the claims from being ended or taken back, and lets heartbeats through.
    FENCE(runs, tokens)
    sqlite: "SELECT id, token, :now FROM quaystore_jobs WHERE {claim_is_valid(:runs, :tokens)}"
    postgres: "
        SELECT run, run_token, now FROM (SELECT :now AS now OFFSET 0) clock, unnest(:runs, :tokens) AS c(run, run_token),
        LATERAL (
            SELECT FROM quaystore_jobs WHERE {claim_is_valid_at(run, run_token, now)} FOR KEY SHARE :skip_locked) locked"
}

statement! {
    LOAD(runs, most_bytes)
    sqlite: "{read_runs(:runs, :most_bytes)}"
    postgres: "SELECT * FROM quaystore_read_runs(:runs, :most_bytes)"
}

statement! {
    NOTE_FAILED_CALLS(run, call)
    both: "UPDATE quaystore_runs SET failed_calls = :call WHERE job_id = :run"
}

/// Makes writes of one workflow's passes, and returns a reply for each.
#[derive(Serialize, Deserialize)]
pub struct Advance {
    /// The workflow's queue.
    pub queue: Name,
    /// The writes.
    pub writes: Vec<Write>,
    /// Whether this is one write by itself.
    pub is_alone: bool,
}

/// Locks the jobs of the claims that are valid, and gives those in ascending order. The time then stands still, so
/// that they stay valid.
async fn fence<E: Executor>(cx: &mut Context<E>, claims: &[Claim], locked: Locked) -> Result<Vec<ClaimId>> {
    let runs: Vec<_> = claims.iter().map(|claim| Some(claim.id)).collect();
    let tokens: Vec<_> = claims.iter().map(|claim| Some(claim.token)).collect();
    let mut rows = match cx.on_postgres() {
        true => cx.query_locking(&FENCE, params![&runs, &tokens], locked).await?,
        false => cx.query_each(&FENCE, params![&runs, &tokens]).await?,
    };
    let mut valid = Vec::new();
    for mut row in rows.iter() {
        valid.push((row.int()?, row.int()?));
        cx.inputs.now_ms = Some(row.int()?);
    }
    sort::ascending(&mut valid);
    Ok(valid)
}

/// The runs whose rows a write needs to have locked.
fn runs_to_lock(write: &Write) -> impl Iterator<Item = i64> {
    let runs = match write.change {
        Change::Look(_) => [Some(write.claim.id), None],
        Change::Done(_) | Change::Fail(..) => [Some(write.claim.id), write.parent],
        _ => [None, None],
    };
    runs.into_iter().flatten()
}

fn report_step<E: Executor>(cx: &mut Context<E>, queue: &Name, write: &Write, record: &Record) {
    let kind = if record.entry.state == EntryState::Done { EventKind::StepDone } else { EventKind::StepFailed };
    let event = Event::new(kind, queue).id(write.claim.id).run(&write.id).detail(&*record.entry.name);
    cx.report(Event { delay_ms: record.delay_ms, ..event.count(record.entry.attempts as u64) });
}

impl Advance {
    /// Whether any write is not fenced by its own statement. A load needs no fence.
    fn needs_locks(&self, dialect: Dialect) -> bool {
        self.writes.iter().any(|write| match write.change {
            Change::Load => false,
            Change::Record(_) => self.is_alone,
            Change::Done(_) => self.is_alone || write.parent.is_some() || dialect != Dialect::Postgres,
            _ => true,
        })
    }

    /// The places of the writes that can be made now.
    async fn admit<E: Executor>(&self, cx: &mut Context<E>) -> Result<Vec<usize>> {
        let mut admitted: Vec<_> = (0..self.writes.len()).collect();
        if self.needs_locks(E::DIALECT) {
            let locked = if self.is_alone { Locked::Wait } else { Locked::Skip };
            let runs = runs::lock(cx, self.writes.iter().flat_map(runs_to_lock).collect(), locked).await?;
            let valid = fence(cx, &self.writes.iter().map(|write| write.claim).collect::<Vec<_>>(), locked).await?;
            admitted.retain(|place| {
                let write = &self.writes[*place];
                // Alone, a run that was not locked is one that does not exist.
                let has_its_runs = self.is_alone || runs_to_lock(write).all(|run| runs.binary_search(&run).is_ok());
                has_its_runs && valid.binary_search(&write.claim.claim_id()).is_ok()
            });
        }
        Ok(admitted)
    }

    async fn load<E: Executor>(&self, cx: &mut Context<E>, places: &[usize], replies: &mut [Reply]) -> Result<()> {
        let runs: Vec<_> = places.iter().map(|place| Some(self.writes[*place].claim.id)).collect();
        let most_bytes = (!self.is_alone).then_some(LARGEST_SHARED_BYTES as i64);
        for place in places.iter().filter(|_| self.is_alone) {
            replies[*place] = Reply::Refused("the run's row is gone; were quaystore's tables changed by hand?".into());
        }
        for mut row in cx.query_each(&LOAD, params![&runs, most_bytes]).await?.iter() {
            let run = row.int()?;
            let mut loaded = Loaded {
                id: row.text()?,
                nonce: row.text()?,
                parent: row.maybe_int()?,
                version: row.maybe_text()?,
                input: row.text()?,
                journal: Vec::new(),
            };
            if self.is_alone {
                loaded.journal = journal::read(cx, run).await?.into_iter().map(|stored| stored.entry).collect();
            }
            if let Some(index) = runs.iter().position(|other| *other == Some(run)) {
                replies[places[index]] = Reply::Loaded(Box::new(loaded));
            }
        }
        Ok(())
    }

    async fn record<E: Executor>(
        &self,
        cx: &mut Context<E>,
        all: &[(usize, &Record)],
        replies: &mut [Reply],
    ) -> Result<()> {
        let records: Vec<_> = all.iter().map(|(place, record)| (self.writes[*place].claim, *record)).collect();
        for (&(place, record), has_landed) in all.iter().zip(journal::record(cx, &records).await?) {
            let write = &self.writes[place];
            if has_landed {
                note_progress(cx, write).await?;
                report_step(cx, &self.queue, write, record);
                replies[place] = Reply::Landed;
            } else if self.is_alone {
                // It has landed before, or so has a transaction whose commit seemed to fail. The journal decides.
                let stored = journal::read_named(cx, write.claim.id, &[Some(&record.entry.name)]).await?;
                replies[place] = Reply::Entries(stored.into_iter().map(|stored| stored.entry).collect(), None);
            }
        }
        Ok(())
    }

    async fn finish<E: Executor>(
        &self,
        cx: &mut Context<E>,
        all: Vec<(usize, Returned<'_>)>,
        replies: &mut [Reply],
    ) -> Result<()> {
        if all.is_empty() {
            return Ok(());
        }
        let (places, returned): (Vec<_>, Vec<_>) = all.into_iter().unzip();
        let have_ended = if cx.on_postgres() && !self.needs_locks(E::DIALECT) {
            finish_at_once(cx, &self.queue, &returned).await?
        } else {
            finish(cx, &self.queue, &returned).await?;
            vec![true; returned.len()]
        };
        for (place, _) in places.into_iter().zip(have_ended).filter(|(_, has_ended)| *has_ended) {
            replies[place] = Reply::Landed;
        }
        Ok(())
    }

    /// Ends the claim of a run that has failed or is given back.
    async fn give_up<E: Executor>(&self, cx: &mut Context<E>, write: &Write) -> Result<()> {
        let Change::Fail(error, stack, calls) = &write.change else {
            return queue::settle(cx, &self.queue, &[(write.claim, Outcome::Release(None))], Locked::Wait)
                .await
                .map(drop);
        };
        let error = ErrorText::new(error).with_stack(stack.as_deref());
        queue::settle(cx, &self.queue, &[(write.claim, Outcome::Fail(Some(error)))], Locked::Wait).await?;
        // The latest are kept, since the call whose error ended the run is the last.
        let calls = &calls[calls.len().saturating_sub(STEP_ROWS as usize)..];
        let calls = serde_json::to_string(calls).ok();
        cx.execute(&NOTE_FAILED_CALLS, params![write.claim.id, calls.as_deref()]).await.map(drop)
    }
}

impl Operation for Advance {
    type Output = Vec<Reply>;
    const NAME: &'static str = "advance";
    const JOINS: bool = false;

    fn access(&self) -> Access {
        if self.writes.iter().all(|write| matches!(write.change, Change::Load)) { Access::Read } else { Access::Write }
    }

    fn needs_settings(&self) -> bool {
        self.is_alone || self.needs_locks(Dialect::Postgres)
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Vec<Reply>> {
        cx.need_additions("a workflow")?;
        let mut replies = vec![if self.is_alone { Reply::Lost } else { Reply::Alone }; self.writes.len()];
        let mut loads = Vec::new();
        let mut records = Vec::new();
        let mut returns = Vec::new();
        for place in self.admit(cx).await? {
            let write = &self.writes[place];
            match &write.change {
                Change::Load => loads.push(place),
                Change::Record(record) => records.push((place, record)),
                Change::Look(asked) => replies[place] = look(cx, &self.queue, write, asked).await?,
                Change::Check => replies[place] = Reply::Landed,
                Change::Done(result) => returns.push((place, Returned { claim: write.claim, id: &write.id, result })),
                Change::Fail(..) | Change::Release => {
                    self.give_up(cx, write).await?;
                    replies[place] = Reply::Landed;
                }
            }
        }
        self.load(cx, &loads, &mut replies).await?;
        self.record(cx, &records, &mut replies).await?;
        // With no locks each statement commits by itself, and a failure loses the effects of those before it. So this
        // comes last: the records' effects are only events, but the end of a run must wake those who wait for it.
        self.finish(cx, returns, &mut replies).await?;
        if let ([write], [Reply::Lost]) = (&self.writes[..], &replies[..]) {
            cx.report(queue::refused(&self.queue, write.claim, Self::NAME));
        }
        Ok(replies)
    }
}

/// Records a `transaction` step inside its own transaction. If that does not land it is an error, so that the step's
/// writes roll back.
pub struct RecordWithin {
    /// The workflow's queue.
    pub queue: Name,
    /// What [`Replay::record_within`](super::Replay::record_within) gave.
    pub write: Write,
}

impl Operation for RecordWithin {
    type Output = ();
    const NAME: &'static str = "recordStep";

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<()> {
        let Self { queue, write } = self;
        if let Change::Record(record) = &write.change
            && !fence(cx, &[write.claim], Locked::Wait).await?.is_empty()
            && journal::record(cx, &[(write.claim, record)]).await? == [true]
        {
            report_step(cx, queue, write, record);
            return note_progress(cx, write).await;
        }
        Err(Error::new(ErrorCode::ClaimLost, format!("run {} was cancelled or taken over", quoted(&write.id))))
    }
}
