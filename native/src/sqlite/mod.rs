//! The SQLite engine. Its connections live on threads of their own, so the runtime never blocks.
//!
//! | Thread | Does |
//! |---|---|
//! | writer | every write, sharing one commit among those that wait together |
//! | reader | reads, which so never wait behind a transaction |
//! | watcher | notices other connections' commits |
//!
//! An in-memory database has only the writer.

mod busy;
mod connect;
mod executor;
mod feed;
mod mailbox;
mod own;
mod session;
mod task;
mod transaction;
mod watcher;

use std::{
    path::Path,
    sync::{Arc, Mutex, Weak},
    thread::JoinHandle,
    time::Instant,
};

pub(crate) use executor::Executor;
use mailbox::{Mailbox, Message, SPIN};
pub use own::{Attached, OwnConnection};
use quaystore_core::{Access, Event};
use session::Session;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
pub(crate) use transaction::Transaction;

use crate::{
    Error, ErrorCode, Result, Row,
    engine::{Shared, Work},
    locked,
    notify::Inbox,
    transaction::Open,
    value::OwnSql,
};

pub(crate) struct Sqlite {
    writer: Arc<Mailbox>,
    reader: Option<Arc<Mailbox>>,
    ended: CancellationToken,
    thread: Mutex<Option<JoinHandle<()>>>,
}

impl Sqlite {
    pub(crate) async fn open(path: &Path, shared: &Arc<Shared>) -> Result<Self> {
        let file = connect::locate(path)?;
        let reader = file.is_some().then(Arc::default);
        let engine = Self { writer: Arc::default(), reader, ended: CancellationToken::new(), thread: Mutex::default() };
        let (reply, opened) = oneshot::channel();
        let (shared, writer, reader) = (shared.clone(), engine.writer.clone(), engine.reader.clone());
        let ended = engine.ended.clone().drop_guard();
        let thread = spawn("writer", move || {
            let _ended = ended;
            session::live(file.as_deref().zip(reader), shared, writer, reply);
        })?;
        *locked(&engine.thread) = Some(thread);
        answer(opened).await.map(|()| engine)
    }

    pub(crate) async fn perform<R: Send + 'static>(&self, work: Box<dyn Work<R>>) -> Result<(R, Vec<Event>)> {
        let (access, (reply, result)) = (work.access(), oneshot::channel());
        let message = Message::Task(task::new(work, reply));
        let mailbox = self.reader.as_ref().filter(|_| access == Access::Read).unwrap_or(&self.writer);
        let Some(message) = mailbox.send_if_idle(message) else { return prompt_answer(result).await };
        // An idle writer can both look and write, which saves a hop. A busy one may be a while.
        self.reader.as_ref().filter(|_| access != Access::Write).unwrap_or(&self.writer).send(message);
        answer(result).await
    }

    pub(crate) async fn begin(&self) -> Result<Open> {
        Transaction::begin(&self.writer).await.map(Open::Sqlite)
    }

    /// Runs a caller's query on the reader. Gives `None` if it needs the writer.
    pub(crate) async fn read(&self, sql: OwnSql) -> Result<Option<Vec<Row>>> {
        // A `PRAGMA` counts as read-only too, and is about its own connection.
        let verb = sql.text.split_whitespace().next().unwrap_or_default();
        let is_query = ["SELECT", "WITH"].iter().any(|query| verb.eq_ignore_ascii_case(query));
        let Some(reader) = self.reader.as_ref().filter(|_| is_query) else { return Ok(None) };
        let (reply, rows) = oneshot::channel();
        reader.send(Message::Borrow(Box::new(move |session| {
            let _ = reply.send(session.and_then(|Session { connection, .. }| {
                let only_reads = connection.prepare_cached(&sql.text).is_ok_and(|statement| statement.readonly());
                only_reads.then(|| transaction::rows(connection, &sql)).transpose()
            }));
        })));
        answer(rows).await
    }

    pub(crate) async fn listen(&self, inbox: Weak<Inbox>) -> Result<()> {
        let (reply, joined) = oneshot::channel();
        let join = move |session: Result<&Session>| {
            let _ = reply.send(session.and_then(|session| session.feed.join(&session.connection, &inbox)));
        };
        self.reader.as_ref().unwrap_or(&self.writer).send(Message::Borrow(Box::new(join)));
        answer(joined).await
    }

    pub(crate) async fn close(&self) {
        self.writer.close();
        self.ended.cancelled().await;
        // It has nothing left to do but exit, so this does not block.
        locked(&self.thread).take().map(JoinHandle::join);
    }
}

impl Drop for Sqlite {
    fn drop(&mut self) {
        self.writer.close();
    }
}

/// A reply that never comes means that the thread has ended.
async fn answer<T>(reply: oneshot::Receiver<Result<T>>) -> Result<T> {
    reply.await.unwrap_or_else(|_| Err(Error::closed()))
}

/// Awaits a reply that is expected within moments. Other tasks run meanwhile, but the runtime's thread
/// does not go to sleep, since waking it would take about as long as the call does.
async fn prompt_answer<T>(reply: oneshot::Receiver<Result<T>>) -> Result<T> {
    let sent = Instant::now();
    while reply.is_empty() && sent.elapsed() < 5 * *SPIN {
        tokio::task::yield_now().await;
    }
    answer(reply).await
}

fn spawn(role: &str, body: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    std::thread::Builder::new().name(format!("quay-{role}")).spawn(body).map_err(|cause| {
        Error::new(ErrorCode::Database, format!("the store's {role} thread cannot start: {cause}")).caused_by(cause)
    })
}
