//! The choice between SQLite and Postgres, and operations in a form that either can run.

use std::{ffi::OsStr, sync::Arc};

#[cfg(feature = "postgres")]
use futures_util::future::BoxFuture;
use quaystore_core::{
    Access, Context, Operation, due, lock, notify, queue, rate, schedule, schema, stats, stream, worker,
};
use tokio_util::sync::CancellationToken;

#[cfg(feature = "postgres")]
use crate::postgres::{self, Postgres};
#[cfg(feature = "sqlite")]
use crate::sqlite::{self, Sqlite};
use crate::{Error, Result, StoreBuilder, hub::Hub, notify::Listeners};

/// What a store shares with its threads and tasks. Unlike a `Store`, it keeps nothing open.
#[derive(Debug)]
pub(crate) struct Shared {
    pub(crate) options: StoreBuilder,
    pub(crate) hub: Arc<Hub>,
    pub(crate) listeners: Listeners,
    /// Cancelled once the store is closed or dropped.
    pub(crate) closed: CancellationToken,
    /// Cancelled with `closed`, or before if the watcher dies. It ends listeners and subscriptions.
    pub(crate) deaf: CancellationToken,
}

impl Shared {
    pub(crate) fn new(options: StoreBuilder) -> Arc<Self> {
        let (hub, closed) = (Arc::default(), CancellationToken::new());
        options.clock.iter().for_each(|clock| clock.drive(&hub));
        Arc::new(Self { options, hub, listeners: Listeners::default(), deaf: closed.child_token(), closed })
    }

    pub(crate) fn go_deaf(&self) {
        self.deaf.cancel();
        self.listeners.end_all();
    }
}

pub(crate) enum Engine {
    #[cfg(feature = "sqlite")]
    Sqlite(Sqlite),
    #[cfg(feature = "postgres")]
    Postgres(Postgres),
}

impl Engine {
    pub(crate) fn writes_in_parallel(&self) -> bool {
        match self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(_) => false,
            #[cfg(feature = "postgres")]
            Self::Postgres(_) => true,
        }
    }
}

/// Evaluates one expression for whichever engine's variant a value is.
macro_rules! on_either {
    ($type:ident, $value:expr, $inner:ident => $body:expr) => {
        match $value {
            #[cfg(feature = "sqlite")]
            $type::Sqlite($inner) => $body,
            #[cfg(feature = "postgres")]
            $type::Postgres($inner) => $body,
        }
    };
}

pub(crate) use on_either;

impl Engine {
    pub(crate) async fn open(location: &OsStr, shared: &Arc<Shared>) -> Result<Self> {
        let scheme = location.to_str().and_then(|text| text.split_once("://")).map(|(scheme, _)| scheme);
        let is_url = scheme.is_some_and(|scheme| ["postgres", "postgresql"].contains(&&*scheme.to_lowercase()));
        #[cfg(feature = "postgres")]
        if is_url {
            return Ok(Self::Postgres(Postgres::open(&location.to_string_lossy(), shared).await?));
        }
        #[cfg(feature = "sqlite")]
        if !is_url {
            return Ok(Self::Sqlite(Sqlite::open(location.as_ref(), shared).await?));
        }
        let (what, feature) = if is_url { ("a Postgres URL", "postgres") } else { ("a file", "sqlite") };
        Err(Error::invalid(format!("opening {what} needs quaystore's `{feature}` feature; turn it on in Cargo.toml")))
    }
}

/// An operation that gives an `R`, with its type erased.
pub(crate) trait Work<R>: Send + Sync {
    fn name(&self) -> &'static str;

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
    queue: AckOrRollBack, Cancel, ClaimJobs, Configure, Enqueue, Get, Heartbeat, KeepAlive, List, Pause, Purge,
        ReadResult, Redrive, Resume, Settle, Sweep;
    rate: RateLimit;
    schedule: ListSchedules, Register, SetPaused, Tick, Unschedule;
    schema: Install, ReadVersion;
    stats: ReadStats;
    stream: GetOffset, Publish, Read, ResetOffset, SaveOffset, Subscribe, Trim;
    worker: Turn;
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
