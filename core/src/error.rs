//! The one error type.

use std::{fmt, sync::Arc};

/// The result of any quaystore call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorCode {
    /// A name is blank, too long, or holds a NUL.
    InvalidName,
    /// A name starts with `__quaystore_`.
    ReservedName,
    /// An argument or option makes no sense.
    InvalidArgument,
    /// A schedule's spec or time zone cannot be read, or can never fire.
    InvalidSpec,
    /// A payload is over the size limit.
    PayloadTooLarge,
    /// A value cannot be written as JSON, or read from it.
    Codec,
    /// A lock wait ran out, a deadlock was broken, or a snapshot was stale. Try again.
    Busy,
    /// Another process owns the file.
    Locked,
    /// The database was written by a newer quaystore.
    SchemaTooNew,
    /// The store or the transaction has ended.
    Closed,
    /// An ack inside a transaction found its claim no longer valid.
    ClaimLost,
    /// A consumer's stored offset is not the expected one.
    OffsetConflict,
    /// A wait ran out.
    Timeout,
    /// The awaited job went dead.
    JobDead,
    /// The awaited job was cancelled, or its result lapsed.
    JobGone,
    /// The database failed. The error's source is the cause.
    Database,
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// A failure, with a [code](Error::code) for programs and a message for people.
#[derive(Clone, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Details>);

/// Boxed, so that each `?` moves one word. That is a good part of the WASM's size.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
struct Details {
    code: ErrorCode,
    message: String,
    /// Whether the database answered, and will give the same answer until somebody steps in.
    is_lasting: bool,
    /// What Postgres called it.
    sqlstate: Option<[u8; 5]>,
    #[source]
    source: Option<Cause>,
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Error {
    #[doc(hidden)]
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self(Box::new(Details { code, message: message.into(), is_lasting: false, sqlstate: None, source: None }))
    }

    #[doc(hidden)]
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::InvalidArgument, message)
    }

    #[doc(hidden)]
    pub fn closed() -> Self {
        Self::new(ErrorCode::Closed, "the store is closed; open it again to go on")
    }

    #[doc(hidden)]
    pub fn transaction_ended() -> Self {
        Self::new(ErrorCode::Closed, "the transaction has ended or was rolled back; begin a new one")
    }

    /// Classes a SQLite failure by its result code, never by its text.
    #[doc(hidden)]
    pub fn from_sqlite(result_code: i32, message: &str) -> Self {
        let message: String = message.chars().take(300).map(|c| if c.is_control() { ' ' } else { c }).collect();
        let (code, cure) = match result_code & 0xff {
            5 | 6 => (ErrorCode::Busy, "; another connection is writing, so try again"),
            8 => (ErrorCode::Database, "; give this user write access to the file and its folder"),
            13 => (ErrorCode::Database, "; free some space and try again"),
            _ => (ErrorCode::Database, ""),
        };
        // Busy, locked, out of memory, interrupted, IO error, full, cannot open, and a lost race for a WAL lock.
        let may_pass = matches!(result_code & 0xff, 5 | 6 | 7 | 9 | 10 | 13 | 14 | 15);
        let mut error = Self::new(code, format!("SQLite failed: {message}{cure}"));
        error.0.is_lasting = !may_pass;
        error
    }

    /// Classes a Postgres failure by its SQLSTATE, which it lacks if the server did not answer.
    #[doc(hidden)]
    pub fn from_postgres(sqlstate: Option<&str>, message: &str) -> Self {
        let message: String = message.chars().map(|c| if c.is_control() { ' ' } else { c }).collect();
        let mut error = match sqlstate {
            // A lock wait ran out, a deadlock was broken, or a snapshot was stale.
            Some("55P03" | "40P01" | "40001") => {
                Self::new(ErrorCode::Busy, format!("Postgres is busy: {message}; try again"))
            }
            Some("25P02") => Self::transaction_ended(),
            _ => Self::new(ErrorCode::Database, format!("Postgres failed: {message}")),
        };
        // Not supported, bad data, a constraint, no such schema, no such table or right, and a `RAISE`.
        let class = sqlstate.and_then(|sqlstate| sqlstate.get(..2));
        error.0.is_lasting = matches!(class, Some("0A" | "22" | "23" | "3F" | "42" | "P0"));
        error.0.sqlstate = sqlstate.and_then(|sqlstate| sqlstate.as_bytes().try_into().ok());
        error
    }

    fn has_sqlstate(&self, prefixes: &[&str]) -> bool {
        self.0.sqlstate.is_some_and(|sqlstate| prefixes.iter().any(|prefix| sqlstate.starts_with(prefix.as_bytes())))
    }

    /// Whether Postgres refused a statement, as against refusing the connection, ending it, or not answering.
    pub(crate) fn is_refusal(&self) -> bool {
        self.0.sqlstate.is_some() && !self.has_sqlstate(&["08", "25P03", "28", "3D", "53300", "57P"])
    }

    /// Whether Postgres refused a statement for what was in it, so that one with other values may pass.
    pub(crate) fn is_about_the_values(&self) -> bool {
        self.has_sqlstate(&["22", "23", "42501", "44", "54", "P0"])
    }

    /// Whether a prepared statement was missing, or was there already.
    pub(crate) fn is_of_prepared_statement(&self) -> bool {
        self.has_sqlstate(&["26000", "42P05"])
    }

    /// Whether the session refused a write, as a standby's does. Another connection may reach the primary.
    #[doc(hidden)]
    pub fn is_read_only(&self) -> bool {
        self.has_sqlstate(&["25006"])
    }

    /// Explains a stale snapshot, which is what an ack meets if its transaction began before a heartbeat.
    pub(crate) fn in_ack(mut self) -> Self {
        if self.has_sqlstate(&["40001"]) {
            self.0.message += ". Under REPEATABLE READ or SERIALIZABLE an ack fails if the job had a heartbeat or a progress since the \
                               transaction began; make the ack its first statement, or use READ COMMITTED";
        }
        self
    }

    /// In our own statements a unique violation is a lost race: a redrive against an enqueue of its dedupe key. Or else
    /// an id has been given out twice.
    pub(crate) fn in_own_statement(mut self) -> Self {
        if !self.has_sqlstate(&["23505"]) {
            return self;
        }
        if ["jobs_pkey", "key_checks_pkey", "results_pkey"].iter().any(|index| self.0.message.contains(index)) {
            self.0.message += ". A sequence is behind its table, as after logical replication; raise it with \
                               setval(), as the manual shows under \"Moving a database\"";
            return self;
        }
        let message = "another transaction took the same key first; try again".to_owned();
        Self(Box::new(Details { code: ErrorCode::Busy, message, is_lasting: false, ..*self.0 }))
    }

    #[doc(hidden)]
    pub fn caused_by(mut self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        self.0.source = Some(Cause(Arc::new(source)));
        self
    }

    /// Whether a wait that meets this tries again, because the database may recover from it.
    #[doc(hidden)]
    pub fn may_be_outage(&self) -> bool {
        matches!(self.0.code, ErrorCode::Database | ErrorCode::Busy) && !self.0.is_lasting
    }

    /// The error of a wait whose time ran out while the database was failing with `self`.
    #[doc(hidden)]
    pub fn outlasted_the_wait(self) -> Self {
        Self::new(ErrorCode::Timeout, format!("the wait ran out while the database was failing: {self}"))
            .caused_by(self)
    }

    /// What kind of failure this is.
    pub fn code(&self) -> ErrorCode {
        self.0.code
    }

    /// Whether the call changed nothing and may succeed if made again. Inside a transaction, it is
    /// the whole transaction that should be tried again.
    pub fn retryable(&self) -> bool {
        self.0.code == ErrorCode::Busy
    }
}

/// Shared, because one failed commit is the answer to every call that was in it. It derefs rather
/// than implementing `Error`, so that `source()` can be downcast to the driver's own type.
#[derive(Clone, Debug)]
struct Cause(Arc<dyn std::error::Error + Send + Sync>);

impl std::ops::Deref for Cause {
    type Target = dyn std::error::Error + Send + Sync;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

/// Quotes a user's text for a message: escaped, and cut if long.
pub(crate) fn quoted(text: &str) -> String {
    let end = text.floor_char_boundary(80);
    format!("{:?}{}", &text[..end], if end < text.len() { "…" } else { "" })
}
