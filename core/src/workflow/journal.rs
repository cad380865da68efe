//! Reading and writing a run's journal.
//!
//! A call is one row, whose `part` is 0. A long value goes on in further parts, since a Durable Object has no row
//! over 2 MB. Only a row that is waiting ever changes, but for a retry.

use super::{
    call::Kind,
    write::{Entry, EntryState, Record},
};
use crate::{
    Context, Executor, Name, Result,
    queue::Claim,
    sql::{Param, Rows, params, statement},
};

const PART_BYTES: usize = 1 << 20;

statement! {
    ALL(run)
    both: "
        SELECT part, text, name, place, kind, state, attempts, due_at, began_at, ended_at, stack,
            child_queue, children, live_children, child_bytes
        FROM quaystore_journal WHERE run = :run ORDER BY name, part"
}

statement! {
    NAMED(run, names)
    both: "
        SELECT part, text, name, place, kind, state, attempts, due_at, began_at, ended_at, stack,
            child_queue, children, live_children, child_bytes
        FROM quaystore_journal WHERE run = :run AND name = {sqlite :names}{postgres ANY(:names)} ORDER BY name, part"
}

statement! {
    RECORD_STEPS(runs, tokens, names, places, kinds, states, attempts, took_ms, delays_ms, texts, stacks)
    sqlite: "
        {record_steps(
            SELECT :now AS now, id AS run, :names AS name, :places AS place, :kinds AS kind, :states AS step_state,
                :attempts AS attempt, :took_ms AS took_ms, :delays_ms AS delay_ms, :texts AS text, :stacks AS stack
            FROM quaystore_jobs WHERE {claim_is_valid(:runs, :tokens)})}"
    postgres: "
        SELECT * FROM quaystore_record_steps(
            :now, :runs, :tokens, :names, :places, :kinds, :states, :attempts, :took_ms, :delays_ms, :texts, :stacks)"
}

statement! {
    BEGIN_WAIT(run, name, place, kind, due_at, child_queue, children)
    both: "
        INSERT INTO quaystore_journal (
            run, name, part, place, kind, state, attempts, began_at, due_at,
            child_queue, children, live_children, child_bytes)
        VALUES (:run, :name, 0, :place, :kind, 'waiting', 0, :now, :due_at, :child_queue, :children, :children, 0)
        ON CONFLICT DO NOTHING"
}

statement! {
    END_WAIT(run, name, state, text)
    both: "
        UPDATE quaystore_journal SET state = :state, text = :text, ended_at = :now
        WHERE run = :run AND name = :name AND part = 0"
}

statement! {
    ADD_PART(run, name, part, text)
    both: "INSERT INTO quaystore_journal (run, name, part, text) VALUES (:run, :name, :part, :text)"
}

/// An entry, and what else its row has.
pub(super) struct StoredEntry {
    pub(super) entry: Entry,
    /// When a sleep ends, a wait times out or a step is tried again.
    pub(super) due_at: Option<i64>,
    pub(super) began_at: i64,
    pub(super) ended_at: Option<i64>,
    pub(super) stack: Option<String>,
    pub(super) children: Option<StoredChildren>,
}

pub(super) struct StoredChildren {
    pub(super) queue: Name,
    pub(super) count: i64,
    pub(super) live: i64,
    /// The size of the results of those that have ended.
    pub(super) bytes: i64,
}

fn entries(mut rows: Rows) -> Result<Vec<StoredEntry>> {
    let mut all: Vec<StoredEntry> = Vec::new();
    for mut row in rows.iter() {
        let part = row.int()?;
        let text = row.maybe_text()?.unwrap_or_default();
        if let Some(last) = all.last_mut().filter(|_| part > 0) {
            last.entry.text += &text;
            continue;
        }
        let entry = Entry {
            name: row.name()?,
            place: row.int()?,
            kind: Kind::read(&row.text()?),
            state: EntryState::read(&row.text()?),
            attempts: row.int()?,
            text,
        };
        all.push(StoredEntry {
            entry,
            due_at: row.maybe_int()?,
            began_at: row.int()?,
            ended_at: row.maybe_int()?,
            stack: row.maybe_text()?,
            children: match row.maybe_text()? {
                Some(queue) => {
                    let queue = Name::stored(&queue);
                    Some(StoredChildren { queue, count: row.int()?, live: row.int()?, bytes: row.int()? })
                }
                None => None,
            },
        });
    }
    Ok(all)
}

/// A run's whole journal.
pub(super) async fn read<E: Executor>(cx: &mut Context<E>, run: i64) -> Result<Vec<StoredEntry>> {
    entries(cx.query(&ALL, params![run]).await?)
}

/// The entries that there are with these names, in no order.
pub(super) async fn read_named<E: Executor>(
    cx: &mut Context<E>,
    run: i64,
    names: &[Option<&str>],
) -> Result<Vec<StoredEntry>> {
    entries(cx.query_each(&NAMED, params![run, names]).await?)
}

/// Stores how attempts ended, and says of each whether it landed. It does not if its claim is not valid or its job is
/// locked, or if the journal has that attempt or a final outcome already.
pub(super) async fn record<E: Executor>(cx: &mut Context<E>, records: &[(Claim, &Record)]) -> Result<Vec<bool>> {
    let ints = |read: fn(Claim, &Record) -> Option<i64>| -> Vec<_> {
        records.iter().map(|(claim, record)| read(*claim, record)).collect()
    };
    let texts =
        |read: fn(&Record) -> Option<&str>| -> Vec<_> { records.iter().map(|(_, record)| read(record)).collect() };
    let runs = ints(|claim, _| Some(claim.id));
    let tokens = ints(|claim, _| Some(claim.token));
    let names = texts(|record| Some(&record.entry.name));
    let places = ints(|_, record| Some(record.entry.place));
    let kinds = texts(|record| Some(record.entry.kind.as_str()));
    let states = texts(|record| Some(record.entry.state.as_str()));
    let attempts = ints(|_, record| Some(record.entry.attempts));
    let took_ms = ints(|_, record| Some(record.took_ms));
    let delays_ms = ints(|_, record| record.delay_ms);
    let outcomes = texts(|record| Some(&record.entry.text));
    let stacks = texts(|record| record.stack.as_deref());
    let lists =
        params![&runs, &tokens, &names, &places, &kinds, &states, &attempts, &took_ms, &delays_ms, &outcomes, &stacks];
    if cx.on_postgres() {
        let stored = cx.query_each(&RECORD_STEPS, lists).await?.ints()?;
        return Ok((1..=records.len() as i64).map(|place| stored.contains(&place)).collect());
    }
    let mut landed = Vec::new();
    for index in 0..records.len() {
        let values: Vec<Param<'_>> = lists.iter().map(|list| list.at(index)).collect();
        landed.push(cx.execute(&RECORD_STEPS, &values).await? > 0);
    }
    Ok(landed)
}

/// Adds a call that waits, and says whether it was new.
pub(super) async fn begin_wait<E: Executor>(
    cx: &mut Context<E>,
    (run, name, place): (i64, &Name, i64),
    kind: Kind,
    due_at: Option<i64>,
    children: Option<(&Name, usize)>,
) -> Result<bool> {
    let child_queue = children.map(|(queue, _)| &**queue);
    let count = children.map(|(_, count)| count as i64);
    Ok(cx.execute(&BEGIN_WAIT, params![run, name, place, kind.as_str(), due_at, child_queue, count]).await? > 0)
}

/// Stores the outcome of a call that was waiting.
pub(super) async fn end_wait<E: Executor>(cx: &mut Context<E>, run: i64, entry: &Entry) -> Result<()> {
    let mut rest = entry.text.as_str();
    for part in 0_i64.. {
        let (text, later) = rest.split_at(rest.floor_char_boundary(PART_BYTES));
        match part {
            0 => cx.execute(&END_WAIT, params![run, &entry.name, entry.state.as_str(), text]).await?,
            _ => cx.execute(&ADD_PART, params![run, &entry.name, part, text]).await?,
        };
        rest = later;
        if rest.is_empty() {
            break;
        }
    }
    Ok(())
}
