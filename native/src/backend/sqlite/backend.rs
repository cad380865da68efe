//! An open SQLite database, as its callers see it: mailboxes to send work to.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex, Weak},
    thread::JoinHandle,
    time::Instant,
};

use quaystore_core::{Access, Effects};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::{
    backup::{self, Source},
    busy, connect,
    mailbox::{Mailbox, Message},
    session::{self, Session},
    task,
    threads::{answer, prompt_answer, spawn},
    transaction::{self, Transaction},
    watcher,
};
use crate::{
    Result, Row,
    backend::work::Work,
    runtime::{StoreState, listeners::Inbox, locked, telemetry, value::CallerSql},
};

pub(crate) struct Sqlite {
    file: Option<PathBuf>,
    /// Which file that path led to when it was opened.
    identity: Option<(u64, u64)>,
    writer: Arc<Mailbox<Session>>,
    reader: Option<Arc<Mailbox<Session>>>,
    ended: CancellationToken,
    thread: Mutex<Option<JoinHandle<()>>>,
}

impl Sqlite {
    pub(crate) async fn open(path: &Path, state: &Arc<StoreState>) -> Result<Self> {
        let file = connect::locate(path)?;
        let doubt = file.as_ref().and_then(|file| connect::doubt(path, file));
        let mut backend = Self {
            file: file.clone(),
            identity: None,
            writer: Arc::default(),
            reader: file.is_some().then(Arc::default),
            ended: CancellationToken::new(),
            thread: Mutex::default(),
        };
        let (reply, opened) = oneshot::channel();
        let state = state.clone();
        let writer = backend.writer.clone();
        let reader = backend.reader.clone();
        let ended = backend.ended.clone().drop_guard();
        let thread = spawn("writer", move || {
            let _ended = ended;
            session::live(file.as_deref().zip(reader), state, writer, reply);
        })?;
        *locked(&backend.thread) = Some(thread);
        answer(opened).await?;
        backend.identity = backend.identity_now();
        telemetry::report(doubt);
        Ok(backend)
    }

    fn identity_now(&self) -> Option<(u64, u64)> {
        watcher::identity(self.file.as_ref()?).ok()?
    }

    pub(crate) async fn perform<R: Send + 'static>(&self, work: Box<dyn Work<R>>) -> Result<(R, Effects)> {
        let access = work.access();
        let (reply, result) = oneshot::channel();
        let message = Message::Task(task::new(work, reply));
        let mailbox = self.reader.as_ref().filter(|_| access == Access::Read).unwrap_or(&self.writer);
        let Some(message) = mailbox.send_if_idle(message) else { return prompt_answer(result).await };
        // An idle writer can both look and write, which saves a hop. A busy one may be a while.
        self.reader.as_ref().filter(|_| access != Access::Write).unwrap_or(&self.writer).send(message);
        answer(result).await
    }

    pub(crate) async fn begin(&self) -> Result<Transaction> {
        Transaction::begin(&self.writer).await
    }

    /// Runs a caller's query on the reader. Gives `None` if it needs the writer.
    pub(crate) async fn read(&self, sql: CallerSql) -> Result<Option<Vec<Row>>> {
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

    /// A file is copied on a thread and a connection of its own, so that the store goes on working.
    pub(crate) async fn back_up(&self, target: PathBuf, state: Arc<StoreState>) -> Result<()> {
        let (reply, copied) = oneshot::channel();
        let copy = move |source: Result<Source<'_>>| {
            let is_given_up = || reply.is_closed() || state.closed.is_cancelled();
            let copy = |source| backup::back_up(&source, &target, &is_given_up);
            let result = busy::until(Instant::now() + state.options.lock_timeout, || source.and_then(copy));
            let _ = reply.send(result);
        };
        // Only the connections that are open still lead to a file that has been deleted or replaced.
        match self.file.clone().filter(|_| self.identity_now() == self.identity) {
            Some(file) => drop(spawn("backup", move || copy(Ok(Source::File(&file))))?),
            None => self.writer.send(Message::Borrow(Box::new(move |session| {
                copy(session.map(|session| Source::Connection(&session.connection)));
            }))),
        }
        answer(copied).await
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
