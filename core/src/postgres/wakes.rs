//! Telling other stores of our commits, and hearing of theirs.
//!
//! Postgres runs commits that notify one at a time, which would undo its sharing of syncs among writers. So wakes go
//! out afterwards, in one statement at a time: the first at once, and those that follow close behind together.

use std::collections::BTreeSet;

use crate::{
    Context, Executor, Operation, Result, Topic,
    notify::SendWakes,
    sql::{SchemaName, params, statement},
    timing,
};

/// How often the listening connection is tried, so that a path that has gone silent is noticed.
pub const PING_EVERY_MS: i64 = 5_000;

/// How long it has to answer.
pub const ANSWER_WITHIN_MS: i64 = 5_000;

/// How often waiters look for themselves while no connection listens.
pub const POLL_WITHOUT_LISTEN_MS: i64 = 250;

const LEAST_GAP_MS: i64 = 10;

/// The SQL that starts or stops listening on a channel.
pub fn listen_sql(channel: &SchemaName, listens: bool) -> String {
    format!("{} {}", if listens { "LISTEN" } else { "UNLISTEN" }, channel.identifier())
}

/// The wakes that other stores have yet to be sent.
#[derive(Default)]
pub struct UnsentWakes {
    waiting: BTreeSet<Topic>,
    /// They stay here until they are known to be sent, so that none is lost with a sender that gives up.
    being_sent: BTreeSet<Topic>,
    failures: u32,
}

impl UnsentWakes {
    /// Adds the wakes of a commit.
    pub fn add(&mut self, topics: impl IntoIterator<Item = Topic>) {
        self.waiting.extend(topics);
    }

    /// What to send now, if anything.
    pub fn take(&mut self) -> Option<SendWakes> {
        self.being_sent.extend(std::mem::take(&mut self.waiting));
        (!self.being_sent.is_empty()).then(|| SendWakes(self.being_sent.iter().cloned().collect()))
    }

    /// What was taken has been sent. Gives how long to wait before taking more.
    pub fn sent(&mut self) -> i64 {
        self.being_sent.clear();
        self.failures = 0;
        LEAST_GAP_MS
    }

    /// What was taken could not be sent. Gives how long to wait before taking it again.
    pub fn failed(&mut self) -> i64 {
        self.failures = self.failures.saturating_add(1);
        timing::after_failures_ms(self.failures)
    }
}

statement! {
    ECHO(to, message)
    postgres: "SELECT pg_notify(:to, :message)"
}

/// Sends a store a message on a channel of its own. Hearing it proves that the listening connection works, which
/// behind a transaction pooler it only seems to, and that everything committed earlier has been heard.
pub struct Echo {
    /// The channel.
    pub channel: String,
    /// What tells this echo from others.
    pub message: String,
}

impl Operation for Echo {
    type Output = ();
    const NAME: &'static str = "echo";

    fn needs_settings(&self) -> bool {
        false
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<()> {
        cx.execute(&ECHO, params![self.channel.as_str(), self.message.as_str()]).await.map(drop)
    }
}
