//! Operations in a form that either engine can run.

use std::sync::Arc;

#[cfg(feature = "postgres")]
use futures_util::future::BoxFuture;
use quaystore_core::{
    Access, Context, Operation, Progress, due, lock, notify, queue, rate, schedule, schema, stats, stream, worker,
};

#[cfg(feature = "postgres")]
use super::executors::postgres;
#[cfg(feature = "sqlite")]
use super::executors::sqlite;
use crate::Result;

/// An operation that gives an `R`, with its type erased.
pub(crate) trait Work<R>: Send + Sync {
    fn name(&self) -> &'static str;

    /// Whether it is run again for as long as it is cut short.
    fn repeats(&self) -> bool;

    #[cfg_attr(not(feature = "sqlite"), allow(dead_code))]
    fn access(&self) -> Access;

    #[cfg(feature = "sqlite")]
    fn look(&self, cx: &mut Context<sqlite::Executor<'_>>) -> Result<Option<R>>;

    #[cfg(feature = "sqlite")]
    fn on_sqlite(&self, cx: &mut Context<sqlite::Executor<'_>>) -> Result<R>;

    #[cfg(feature = "postgres")]
    fn on_postgres<'a>(&'a self, cx: &'a mut Context<postgres::Executor<'_>>) -> BoxFuture<'a, Result<R>>;
}

/// An operation whose future is known to be `Send`. The compiler can see that only for a named
/// type, hence the list below.
pub(crate) trait Sendable: Operation<Output: Send> + Send + Sync + 'static {
    #[cfg(feature = "postgres")]
    fn boxed<'a>(&'a self, cx: &'a mut Context<postgres::Executor<'_>>) -> BoxFuture<'a, Result<Self::Output>>;
}

macro_rules! sendable {
    ($($module:ident: $($operation:ident),+;)+) => {
        $($(impl Sendable for $module::$operation {
            #[cfg(feature = "postgres")]
            fn boxed<'a>(&'a self, cx: &'a mut Context<postgres::Executor<'_>>) -> BoxFuture<'a, Result<Self::Output>> {
                Box::pin(self.run(cx))
            }
        })+)+
    };
}

sendable! {
    due: NextDue;
    lock: Release, Renew, TryLock;
    notify: Notify, ReadNotifications, SendWakes;
    queue: AckOrRollBack, Cancel, ClaimJobs, Configure, Enqueue, FindEnded, Get, Heartbeat, KeepAlive, List, Pause, Purge,
        ReadResult, Redrive, Resume, Settle, Sweep;
    rate: RateLimit;
    schedule: ListSchedules, Register, SetPaused, Tick, Unschedule;
    schema: Install, ReadFormat;
    stats: ReadStats;
    stream: Follow, GetOffset, Publish, Read, ResetOffset, SaveOffset, Subscribe, Trim;
    worker: WorkerBatch;
}

struct Mapped<O: Operation, R> {
    operation: O,
    map: fn(O::Output) -> R,
}

/// Erases an operation's type. `map` may run on the SQLite thread, so it runs no user's code.
pub(crate) fn work<O: Sendable, R: Send + 'static>(operation: O, map: fn(O::Output) -> R) -> Box<dyn Work<R>> {
    Box::new(Mapped { operation, map })
}

impl<O: Sendable, R: Send> Work<R> for Mapped<O, R> {
    fn name(&self) -> &'static str {
        self.operation.name()
    }

    fn repeats(&self) -> bool {
        O::REPEATS
    }

    fn access(&self) -> Access {
        self.operation.access()
    }

    #[cfg(feature = "sqlite")]
    fn look(&self, cx: &mut Context<sqlite::Executor<'_>>) -> Result<Option<R>> {
        Ok(quaystore_core::run_ready(self.operation.look(cx))?.map(self.map))
    }

    #[cfg(feature = "sqlite")]
    fn on_sqlite(&self, cx: &mut Context<sqlite::Executor<'_>>) -> Result<R> {
        quaystore_core::run_ready(self.operation.run(cx)).map(self.map)
    }

    #[cfg(feature = "postgres")]
    fn on_postgres<'a>(&'a self, cx: &'a mut Context<postgres::Executor<'_>>) -> BoxFuture<'a, Result<R>> {
        let running = self.operation.boxed(cx);
        Box::pin(async move { running.await.map(self.map) })
    }
}

/// One step of an operation that repeats, which goes on from what the earlier steps did.
pub(crate) struct Resumed<R>(pub(crate) Arc<dyn Work<R>>, pub(crate) Progress);

impl<R> Work<R> for Resumed<R> {
    fn name(&self) -> &'static str {
        self.0.name()
    }

    fn repeats(&self) -> bool {
        self.0.repeats()
    }

    fn access(&self) -> Access {
        self.0.access()
    }

    #[cfg(feature = "sqlite")]
    fn look(&self, cx: &mut Context<sqlite::Executor<'_>>) -> Result<Option<R>> {
        cx.effects.progress = self.1;
        self.0.look(cx)
    }

    #[cfg(feature = "sqlite")]
    fn on_sqlite(&self, cx: &mut Context<sqlite::Executor<'_>>) -> Result<R> {
        cx.effects.progress = self.1;
        self.0.on_sqlite(cx)
    }

    #[cfg(feature = "postgres")]
    fn on_postgres<'a>(&'a self, cx: &'a mut Context<postgres::Executor<'_>>) -> BoxFuture<'a, Result<R>> {
        cx.effects.progress = self.1;
        self.0.on_postgres(cx)
    }
}
