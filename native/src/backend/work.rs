//! Operations in a form that either engine can run.

use std::sync::Arc;

#[cfg(feature = "postgres")]
use futures_util::future::BoxFuture;
use quaystore_core::{
    Access, Context, Operation, Progress, dashboard, due, lock, monitoring, notify, queue, rate, schedule, schema,
    stats, stream, worker, workflow,
};
#[cfg(feature = "postgres")]
use quaystore_core::{
    Effects, Inputs,
    postgres::{Session, Task},
};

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

    #[cfg(feature = "postgres")]
    fn needs_settings(&self) -> bool;

    /// Takes out its jobs, if it is an enqueue that can share a statement.
    #[cfg(feature = "postgres")]
    fn take_shareable(&mut self) -> Option<Mapped<queue::Enqueue, R>> {
        None
    }

    #[cfg(feature = "sqlite")]
    fn look(&self, cx: &mut Context<sqlite::Executor<'_>>) -> Result<Option<R>>;

    #[cfg(feature = "sqlite")]
    fn on_sqlite(&self, cx: &mut Context<sqlite::Executor<'_>>) -> Result<R>;

    #[cfg(feature = "postgres")]
    fn on_postgres<'a>(&'a self, cx: &'a mut Context<Session>) -> BoxFuture<'a, Result<R>>;
}

/// An operation whose future is known to be `Send`. The compiler can see that only for a named
/// type, hence the list below.
pub(crate) trait Sendable: Operation<Output: Send> + Send + Sync + 'static {
    #[cfg(feature = "postgres")]
    fn boxed<'a>(&'a self, cx: &'a mut Context<Session>) -> BoxFuture<'a, Result<Self::Output>>;
}

macro_rules! sendable {
    ($($module:ident: $($operation:ident),+;)+) => {
        $($(impl Sendable for $module::$operation {
            #[cfg(feature = "postgres")]
            fn boxed<'a>(&'a self, cx: &'a mut Context<Session>) -> BoxFuture<'a, Result<Self::Output>> {
                Box::pin(self.run(cx))
            }
        })+)+
    };
}

sendable! {
    dashboard: Ask;
    due: NextDue;
    lock: Release, Renew, TryLock;
    monitoring: ListWorkers, ReadMinutes, ReadTotals;
    notify: Notify, ReadNotifications, SendWakes;
    queue: AckOrRollBack, Cancel, ClaimJobs, Configure, Enqueue, FindEnded, Get, Heartbeat, KeepAlive, List, Pause, Purge,
        ReadJob, ReadResult, Redrive, Reschedule, Resume, Search, SetProgress, Settle, Sweep, Where;
    rate: RateLimit;
    schedule: Fire, ListSchedules, Register, SetPaused, Tick, Unschedule;
    schema: Install, ReadFormat;
    stats: ReadStats;
    stream: Follow, GetOffset, Publish, Read, ResetOffset, SaveOffset, Subscribe, Trim;
    worker: WorkerBatch;
    workflow: Advance, CancelRun, ReadRun, ReadRunResult, RecordWithin, RetryRun, SearchRuns, Signal, Start;
}

pub(crate) struct Mapped<O: Operation, R> {
    pub(super) operation: O,
    pub(super) map: fn(O::Output) -> R,
}

/// Erases an operation's type. `map` may run on the SQLite thread, so it runs no user's code.
pub(crate) fn work<O: Sendable, R: Send + 'static>(operation: O, map: fn(O::Output) -> R) -> Box<dyn Work<R>> {
    Box::new(Mapped { operation, map })
}

impl<O: Sendable, R: Send + 'static> Work<R> for Mapped<O, R> {
    fn name(&self) -> &'static str {
        self.operation.name()
    }

    fn repeats(&self) -> bool {
        O::REPEATS
    }

    fn access(&self) -> Access {
        self.operation.access()
    }

    #[cfg(feature = "postgres")]
    fn needs_settings(&self) -> bool {
        Operation::needs_settings(&self.operation)
    }

    #[cfg(feature = "postgres")]
    fn take_shareable(&mut self) -> Option<Mapped<queue::Enqueue, R>> {
        let Mapped { operation, map } = (self as &mut dyn std::any::Any).downcast_mut::<Mapped<queue::Enqueue, R>>()?;
        operation.is_shareable().then(|| Mapped { operation: operation.take(), map: *map })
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
    fn on_postgres<'a>(&'a self, cx: &'a mut Context<Session>) -> BoxFuture<'a, Result<R>> {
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

    #[cfg(feature = "postgres")]
    fn needs_settings(&self) -> bool {
        Work::needs_settings(&*self.0)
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
    fn on_postgres<'a>(&'a self, cx: &'a mut Context<Session>) -> BoxFuture<'a, Result<R>> {
        cx.effects.progress = self.1;
        self.0.on_postgres(cx)
    }
}

#[cfg(feature = "postgres")]
impl<R> Task for dyn Work<R> + '_ {
    type Output = R;

    fn needs_settings(&self) -> bool {
        Work::needs_settings(self)
    }

    async fn run_on(&self, cx: &mut Context<Session>) -> Result<R> {
        self.on_postgres(cx).await
    }
}

/// The rules for a step machine that does `work`.
#[cfg(feature = "postgres")]
pub(crate) fn in_session<'a, R: Send + 'static>(
    work: &'a dyn Work<R>,
    inputs: Inputs,
) -> impl FnOnce(Session) -> BoxFuture<'a, Result<(R, Effects)>> {
    move |mut session| Box::pin(async move { session.perform(work, inputs).await })
}
