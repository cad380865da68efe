//! Locks with a time to live and a fencing token.
//!
//! Tokens come from one sequence for all names, so a released or lapsed lock needs no row to
//! remember it by.

use serde::Serialize;

use crate::{
    Access, Context, Error, ErrorCode, Event, EventKind, Executor, Name, Operation, Result, Topic, clock_fault,
    error::quoted,
    number::positive,
    sql::{Row, params, statement},
};

const FROM_THE_FUTURE: &str = "this lock was taken or renewed in the future, and is not cut short; \
    once its holder is gone, delete its row from quaystore's locks table";

// In these statements `expires_at + 0` makes the planner find the lock by its name, and not by the index of expiries.

statement! {
    HOLDER(name)
    sqlite: "
        SELECT owner, token, expires_at, :now {added , began_at} FROM quaystore_locks
        WHERE name = :name AND expires_at + 0 > :now"
}

statement! {
    DELETE_LAPSED()
    sqlite: "
        DELETE FROM quaystore_locks WHERE token = (
            SELECT token FROM quaystore_locks INDEXED BY quaystore_locks_expiry WHERE expires_at <= :now LIMIT 1)"
}

statement! {
    /// The row that it may replace is a lapsed one, which `DELETE_LAPSED` did not get to.
    TAKE(name, owner, ttl_ms)
    sqlite: "
        INSERT OR REPLACE INTO quaystore_locks (name, owner, expires_at {added , began_at})
        VALUES (:name, :owner, {add_ms(:now, :ttl_ms)} {added , :now})"
}

statement! {
    /// All of the above in one round trip. The advisory lock makes contenders draw their tokens in the order
    /// they win. Without it one could draw, stall, and win later with the lower token.
    TAKE_AT_ONCE(name, owner, ttl_ms)
    postgres: "
        WITH holder AS MATERIALIZED (
            SELECT owner, token, expires_at, :now {added , began_at} FROM quaystore_locks
            WHERE name = :name AND expires_at + 0 > :now),
        one_at_a_time AS MATERIALIZED (
            SELECT pg_advisory_xact_lock(hashtextextended(:channel || ' lock ' || :name, 0))
            WHERE NOT EXISTS (SELECT FROM holder)),
        taken AS (
            INSERT INTO quaystore_locks AS l (name, owner, expires_at {added , began_at})
            SELECT :name, :owner, {add_ms(:now, :ttl_ms)} {added , :now} FROM one_at_a_time
            ON CONFLICT (name) DO UPDATE SET
                owner = CASE WHEN l.expires_at > :now THEN l.owner ELSE excluded.owner END,
                token = CASE WHEN l.expires_at > :now THEN l.token ELSE excluded.token END,
                expires_at = CASE WHEN l.expires_at > :now THEN l.expires_at ELSE excluded.expires_at END
                {added , began_at = CASE WHEN l.expires_at > :now THEN l.began_at ELSE :now END}
            RETURNING owner, token, expires_at, :now {added , began_at}),
        lapsed AS (
            DELETE FROM quaystore_locks WHERE name = ANY(ARRAY(
                SELECT name FROM quaystore_locks
                WHERE expires_at <= :now AND name <> :name AND EXISTS (SELECT FROM taken)
                LIMIT :step_rows FOR UPDATE SKIP LOCKED)))
        SELECT * FROM holder UNION ALL SELECT * FROM taken"
}

statement! {
    RENEW(name, token, ttl_ms)
    both: "
        UPDATE quaystore_locks SET expires_at = {add_ms(:now, :ttl_ms)} {added , began_at = :now}
        WHERE name = :name AND token = :token AND expires_at + 0 > :now"
}

statement! {
    RELEASE(name, token)
    both: "DELETE FROM quaystore_locks WHERE name = :name AND token = :token AND expires_at + 0 > :now"
}

/// Who holds a lock after an attempt to take it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Holder {
    /// Whether it is the owner who asked.
    pub granted: bool,
    /// The holder's fencing token.
    pub token: i64,
    /// When the lock lapses.
    pub expires_at: i64,
    /// How long that is from now.
    pub left_ms: i64,
}

/// Takes a lock unless another owner holds it.
pub struct TryLock {
    name: Name,
    owner: Name,
    ttl_ms: i64,
}

impl TryLock {
    /// Checks the TTL.
    pub fn new(name: Name, owner: Name, ttl_ms: i64) -> Result<Self> {
        Ok(Self { name, owner, ttl_ms: positive("a lock's TTL", ttl_ms)? })
    }

    fn read<E: Executor>(&self, cx: &mut Context<E>, mut row: Row<'_>) -> Result<Holder> {
        let granted = row.text()? == *self.owner;
        let token = row.int()?;
        let expires_at = row.int()?;
        let now = row.int()?;
        let began_at = if cx.inputs.has_additions { row.maybe_int()? } else { None };
        if began_at.is_some_and(|at| clock_fault::is_from_the_future(at, now)) {
            cx.report(clock_fault::event(&self.name, FROM_THE_FUTURE).id(token));
        }
        let holder = Holder { granted, token, expires_at, left_ms: expires_at - now };
        let kind = if granted { EventKind::LockAcquired } else { EventKind::LockContended };
        cx.report(Event::new(kind, &self.name).id(holder.token).delay_ms(holder.left_ms));
        Ok(holder)
    }
}

impl Operation for TryLock {
    type Output = Holder;
    const NAME: &'static str = "tryLock";
    const JOINS: bool = false;

    // Losing to a live holder must not wait for SQLite's write lock, or fail for want of it.
    fn access(&self) -> Access {
        Access::LookFirst
    }

    async fn look<E: Executor>(&self, cx: &mut Context<E>) -> Result<Option<Holder>> {
        cx.query(&HOLDER, params![&self.name]).await?.first().map(|row| self.read(cx, row)).transpose()
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Holder> {
        let params = params![&self.name, &self.owner, self.ttl_ms];
        let mut rows = if cx.on_postgres() {
            cx.query(&TAKE_AT_ONCE, params).await?
        } else if let Some(holder) = self.look(cx).await? {
            return Ok(holder);
        } else {
            cx.delete_step(&DELETE_LAPSED, &[]).await?;
            cx.execute(&TAKE, params).await?;
            cx.query(&HOLDER, params![&self.name]).await?
        };
        self.read(cx, rows.one()?)
    }
}

/// Starts a full new window, and returns whether the lock was still held.
pub struct Renew {
    name: Name,
    token: i64,
    ttl_ms: i64,
}

impl Renew {
    /// Checks the TTL.
    pub fn new(name: Name, token: i64, ttl_ms: i64) -> Result<Self> {
        Ok(Self { name, token, ttl_ms: positive("a lock's TTL", ttl_ms)? })
    }
}

impl Operation for Renew {
    type Output = bool;
    const NAME: &'static str = "renewLock";
    const JOINS: bool = false;

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<bool> {
        Ok(cx.execute(&RENEW, params![&self.name, self.token, self.ttl_ms]).await? > 0)
    }
}

/// Gives a lock up, and returns whether it was still held.
pub struct Release {
    /// The lock.
    pub name: Name,
    /// The holder's token.
    pub token: i64,
}

impl Operation for Release {
    type Output = bool;
    const NAME: &'static str = "releaseLock";
    const JOINS: bool = false;

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<bool> {
        let released = cx.execute(&RELEASE, params![&self.name, self.token]).await? > 0;
        if released {
            cx.wake(Topic::Lock(self.name.clone()));
        }
        Ok(released)
    }
}

/// The error of a wait for a lock that ran out.
pub fn still_held(name: &Name) -> Error {
    Error::new(ErrorCode::Timeout, format!("the lock {} is still held; wait longer or try later", quoted(name)))
}
