//! What a store may keep in its sessions, and the SQL that controls their transactions.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use super::text_query::{Shape, TextStatement, Wanted};
use crate::{
    Error, ErrorCode, Result,
    sql::{Bound, SchemaName, StatementKey},
};

/// How long an operation waits for the application's pool before it turns to the store's spare connection.
pub const SPARE_AFTER_MS: i64 = 50;

/// Commits a caller's transaction. Postgres answers the `COMMIT` of a failed one with a quiet rollback, but refuses
/// any statement before it aloud.
pub const COMMIT_FOR_CALLER: &str = "SELECT; COMMIT";

/// Rolls a transaction back.
pub const ROLLBACK: &str = "ROLLBACK";

/// Planner settings for our own statements. Each is written for an index, and the jobs table swings between empty and
/// huge faster than its statistics do.
const PLANNER: [(&str, &str); 8] = [
    ("plan_cache_mode", "force_generic_plan"),
    ("enable_seqscan", "off"),
    ("enable_bitmapscan", "off"),
    ("enable_hashjoin", "off"),
    ("enable_mergejoin", "off"),
    ("enable_material", "off"),
    ("enable_sort", "off"),
    ("jit", "off"),
];

/// Whose sessions a store runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Its own. They keep its settings and its prepared statements.
    Own,
    /// Those of the application's pool. They keep its prepared statements, and settings last for one transaction.
    Borrowed,
    /// Those of a transaction pooler, which keep nothing. Every call is a transaction, so no proxy caches its reads.
    Pooled,
}

/// What all of one store's sessions have in common.
#[derive(Debug)]
pub struct Setup {
    /// Where the tables are.
    pub schema: SchemaName,
    pub(super) mode: Mode,
    lock_timeout_ms: i64,
    keeps_plans: AtomicBool,
    typed: Mutex<BTreeMap<StatementKey, Arc<str>>>,
    text: Mutex<BTreeMap<(StatementKey, Shape), Arc<TextStatement>>>,
}

impl Setup {
    /// Statements are rendered when they are first used.
    pub fn new(schema: SchemaName, mode: Mode, lock_timeout_ms: i64) -> Arc<Self> {
        Arc::new(Self {
            schema,
            mode,
            lock_timeout_ms: lock_timeout_ms.min(i32::MAX.into()),
            keeps_plans: AtomicBool::new(mode != Mode::Pooled),
            typed: Mutex::default(),
            text: Mutex::default(),
        })
    }

    /// What to run on each new connection, if anything.
    pub fn on_connect(&self) -> Option<String> {
        let planner: String = PLANNER.iter().map(|(name, value)| format!("SET {name} = {value}; ")).collect();
        let timeout = self.lock_timeout_ms;
        let script =
            format!("{planner}SET lock_timeout = {timeout}; SET default_transaction_isolation = 'read committed'");
        (self.mode == Mode::Own).then_some(script)
    }

    /// Begins a transaction for the caller's own SQL, which gets the planner that the server is set up with.
    pub fn begin_for_caller(&self) -> String {
        let mut script = self.begin();
        if self.mode == Mode::Own {
            script.extend(PLANNER.iter().map(|(name, _)| format!("; SET LOCAL {name} TO DEFAULT")));
        }
        script
    }

    /// A process that freezes half way must not keep a queue's other claimants waiting for good.
    pub(super) fn begin_for_operation(&self) -> String {
        let mut script = self.begin() + "; SET LOCAL idle_in_transaction_session_timeout = '30s'";
        if self.mode != Mode::Own {
            script.extend(PLANNER.iter().map(|(name, value)| format!("; SET LOCAL {name} = {value}")));
        }
        script
    }

    fn begin(&self) -> String {
        format!("BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = {}", self.lock_timeout_ms)
    }

    pub(super) fn keeps_plans(&self) -> bool {
        self.keeps_plans.load(Relaxed)
    }

    pub(super) fn stop_keeping_plans(&self) {
        self.keeps_plans.store(false, Relaxed);
    }

    pub(super) fn typed(&self, bound: Bound<'_>) -> Result<Arc<str>> {
        remembered(&self.typed, bound.key(), || Ok(bound.postgres(&self.schema)?.into()))
    }

    pub(super) fn text(&self, bound: Bound<'_>, wanted: Wanted) -> Result<Arc<TextStatement>> {
        let render = || Ok(Arc::new(TextStatement::new(bound, &self.schema, wanted)?));
        remembered(&self.text, (bound.key(), Shape::of(bound, wanted)), render)
    }
}

fn remembered<K: Ord, V: Clone>(cache: &Mutex<BTreeMap<K, V>>, key: K, make: impl FnOnce() -> Result<V>) -> Result<V> {
    let mut cache = cache.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(value) = cache.get(&key) {
        return Ok(value.clone());
    }
    let value = make()?;
    cache.insert(key, value.clone());
    Ok(value)
}

/// The error of a call that the server left unanswered for `timeout_ms`.
pub fn no_answer(timeout_ms: i64) -> Error {
    let message = format!("Postgres did not answer within {timeout_ms} ms; the call may have committed");
    Error::new(ErrorCode::Database, message)
}

/// The error of a call that waited for a connection for as long as it may.
pub fn no_connection_came_free() -> Error {
    Error::new(ErrorCode::Busy, "no pooled connection came free in time; end transactions sooner or enlarge the pool")
}
