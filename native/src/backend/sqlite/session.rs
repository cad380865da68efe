//! What the writer's and the reader's threads do.

use std::{cell::Cell, path::Path, sync::Arc, thread::JoinHandle, time::Instant};

use quaystore_core::{Access, Context, Effects, ReservedIds, Topic, schema, timing};
use rusqlite::Connection;
use tokio::sync::oneshot;

use super::{
    busy, connect,
    feed::Feed,
    mailbox::{Mailbox, Message},
    task::Task,
    threads::spawn,
    watcher::Watcher,
};
use crate::{
    Result,
    backend::executors::sqlite::{Executor, context, control, in_transaction, roll_back},
    runtime::{StoreState, clock},
};

/// A connection, on its thread.
pub(super) struct Session {
    pub(super) connection: Connection,
    pub(super) state: Arc<StoreState>,
    pub(super) feed: Arc<Feed>,
    pub(super) mailbox: Arc<Mailbox<Session>>,
    /// Where a reader sends what it cannot answer.
    writer: Option<Arc<Mailbox<Session>>>,
    steps_of_upkeep: Cell<u64>,
    reserved_ids: Cell<ReservedIds>,
}

/// The life of the writer's thread. It starts the other two and outlives them, so that its
/// connection is the last to close and folds the WAL into the file.
pub(super) fn live(
    file: Option<(&Path, Arc<Mailbox<Session>>)>,
    state: Arc<StoreState>,
    mailbox: Arc<Mailbox<Session>>,
    opened: oneshot::Sender<Result<()>>,
) {
    let connection = match connect::writer(file.as_ref().map(|(path, _)| *path), &state.options) {
        Ok(connection) => connection,
        Err(error) => return drop(opened.send(Err(error))),
    };
    let feed = Arc::new(Feed::new(state.clone()));
    let writer = Session {
        connection,
        feed,
        state,
        mailbox,
        writer: None,
        steps_of_upkeep: Cell::new(0),
        reserved_ids: Cell::default(),
    };
    let mut others = Vec::new();
    let started = file.as_ref().map_or(Ok(()), |(path, reader)| writer.start_others(path, reader, &mut others));
    let _ = opened.send(started);
    writer.serve();

    writer.state.closed.cancel();
    file.iter().for_each(|(_, reader)| reader.close());
    for other in others {
        other.thread().unpark();
        let _ = other.join();
    }
}

impl Session {
    /// Sets up one operation on its connection.
    pub(super) fn context(&self) -> Context<Executor<'_>> {
        let mut cx = context(&self.connection, &self.state.options);
        cx.executor.reserved_ids = Some(&self.reserved_ids);
        cx
    }

    fn start_others(
        &self,
        file: &Path,
        mailbox: &Arc<Mailbox<Session>>,
        threads: &mut Vec<JoinHandle<()>>,
    ) -> Result<()> {
        let (reader, watcher) = busy::until(Instant::now() + self.state.options.lock_timeout, || {
            let reader = Self {
                connection: connect::reader(file)?,
                state: self.state.clone(),
                feed: self.feed.clone(),
                mailbox: mailbox.clone(),
                writer: Some(self.mailbox.clone()),
                steps_of_upkeep: Cell::new(0),
                reserved_ids: Cell::default(),
            };
            Result::Ok((reader, Watcher::new(file, self.state.clone(), self.feed.clone())?))
        })?;
        threads.push(spawn("reader", move || reader.serve())?);
        let watcher = spawn("watcher", move || watcher.run())?;
        self.state.hub.watcher.get_or_init(|| watcher.thread().clone());
        threads.push(watcher);
        Ok(())
    }

    fn serve(&self) {
        while let Some((sent, message)) = self.mailbox.receive() {
            busy::until(sent + self.state.options.lock_timeout, || match message {
                Message::Task(task) => self.perform(task),
                Message::Borrow(borrower) => borrower(Ok(self)),
            });
        }
    }

    fn perform(&self, mut task: Box<dyn Task>) {
        if task.access() != Access::Write {
            match in_transaction(&self.connection, "BEGIN", || task.look(self.context())) {
                Ok(false) => {}
                looked => return task.finish(looked.map(drop)),
            }
        }
        match &self.writer {
            Some(writer) => writer.send(Message::Task(task)),
            None => self.write(task, true),
        }
    }

    /// Commits a task, with all the writes that are waiting if it `shares`.
    fn write(&self, first: Box<dyn Task>, shares: bool) {
        if let Err(error) = control(&self.connection, "BEGIN IMMEDIATE") {
            return first.finish(Err(error));
        }
        let mut batch = vec![first];
        if shares {
            self.mailbox.take_writes(&mut batch);
        }
        match self.run_and_commit(&mut batch) {
            Ok(effects) => {
                self.wake(&effects.wakes);
                batch.into_iter().for_each(|task| task.finish(Ok(())));
                let is_file = self.state.hub.watcher.get().is_some();
                if effects.cut_short && is_file {
                    self.pause_after_step();
                }
            }
            Err(error) if batch.len() == 1 => batch.into_iter().for_each(|task| task.finish(Err(error.clone()))),
            // Failures are rare, so this is cheaper than a savepoint around every call.
            Err(_) => batch.into_iter().for_each(|task| self.write(task, false)),
        }
    }

    /// SQLite keeps no queue for its write lock, so the next step would win it again and again.
    fn pause_after_step(&self) {
        self.steps_of_upkeep.update(|steps| steps + 1);
        if self.steps_of_upkeep.get().is_multiple_of(schema::STEPS_BETWEEN_CATCH_UPS) {
            // If it fails, a later one does its work.
            let _ = busy::until(Instant::now(), || self.connection.execute_batch(schema::CATCH_UP_WAL));
        }
        std::thread::sleep(clock::duration(timing::STEP_PAUSE_MS));
    }

    fn run_and_commit(&self, batch: &mut [Box<dyn Task>]) -> Result<Effects> {
        let mut effects = Effects::default();
        let ran = batch.iter_mut().try_for_each(|task| task.run(self.context(), &mut effects));
        let committed = ran.and_then(|()| control(&self.connection, "COMMIT"));
        committed.inspect_err(|_| drop(roll_back(&self.connection))).map(|()| effects)
    }

    /// Tells this store's waiters of a commit, without waiting for the watcher to see it.
    pub(super) fn wake(&self, topics: &[Topic]) {
        for topic in topics {
            match topic {
                Topic::Notifications => self.feed.deliver(&self.connection),
                _ => self.state.hub.wake(topic),
            }
        }
    }
}
