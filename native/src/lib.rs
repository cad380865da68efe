//! Durable job queues, event streams, notify/listen, locks, an outbox and a scheduler inside the
//! SQLite or Postgres database you already have, committed together with your own rows.
//!
//! ```
//! # #[tokio::main] async fn main() -> quaystore::Result<()> {
//! let store = quaystore::Store::open(":memory:").await?; // or "app.db", or "postgres://…"
//! store.execute("CREATE TABLE orders (total bigint)", &[]).await?;
//! let emails = store.queue::<String>("emails")?;
//!
//! let tx = store.begin().await?;
//! tx.execute("INSERT INTO orders (total) VALUES ($1)", &[&42]).await?;
//! emails.within(&tx).enqueue(&"Thanks for your order".to_owned()).await?;
//! tx.commit().await?;
//!
//! let worker = emails.worker().concurrency(8).spawn(|job| async move {
//!     println!("sending {}", job.payload());
//!     quaystore::HandlerResult::Ok(())
//! });
//! # assert_eq!(store.run_due().await?.next_due_at, None);
//! worker.stop().await;
//! # Ok(()) }
//! ```
//!
//! Start at [`Store`]. It needs a Tokio runtime with timers, except for [`Attached`].
//!
//! | Feature | Adds |
//! |---|---|
//! | `sqlite` (default) | files and `:memory:`, on a bundled SQLite |
//! | `postgres` | `postgres://` URLs, with a pool and TLS |
//! | `cli` | the `quaystore` command |

#![warn(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[cfg(not(any(feature = "sqlite", feature = "postgres")))]
compile_error!("quaystore needs an engine: turn on the feature `sqlite` or `postgres`");

mod builder;
mod call;
mod clock;
mod codec;
mod due;
mod engine;
mod hub;
mod lock;
mod notify;
#[cfg(feature = "postgres")]
mod postgres;
mod queue;
mod rate;
mod renewal;
mod schedule;
#[cfg(feature = "sqlite")]
mod sqlite;
mod store;
mod stream;
mod subscription;
mod telemetry;
mod transaction;
mod value;
mod worker;

pub use builder::{Durability, StoreBuilder};
pub use call::{Call, Join};
pub use clock::ManualClock;
pub use due::RunDue;
pub use lock::{Lock, LockGuard, TryLock, WithLock};
pub use notify::{Listener, Notification};
pub use quaystore_core::{
    Error, ErrorCode, Result,
    queue::{JobState, OnDead, OnDuplicate},
    schedule::Missed,
    stats::Rate,
};
pub use queue::{
    Configure, Enqueue, EnqueueOptions, Job, JobInfo, JobWithin, ListJobs, Queue, QueueOptions, Release, Retry,
};
pub use rate::RateLimit;
/// The SQLite driver, at the version whose transactions [`Queue::within`] takes.
#[cfg(feature = "sqlite")]
pub use rusqlite;
pub use schedule::{NewSchedule, Schedule, ScheduleRunner};
#[cfg(feature = "sqlite")]
pub use sqlite::Attached;
pub use store::Store;
pub use stream::{Publish, SaveOffset, Stream, StreamEvent};
pub use subscription::Subscription;
/// The Postgres driver, at the version whose transactions [`Queue::within`] takes.
#[cfg(feature = "postgres")]
pub use tokio_postgres;
pub use transaction::Transaction;
pub use value::{FromSql, Row, ToSql, Value};
pub use worker::{HandlerResult, PermanentError, Worker, WorkerBuilder};

/// What [`Store::stats`] returns.
pub mod stats {
    pub use quaystore_core::stats::{
        ConsumerStats, KeyStats, LockStats, OverdueSchedule, QueueControls, QueueStats, Stats, StreamStats,
    };
}

/// Locks a mutex. No code here can panic while it holds one, so poison carries no news.
fn locked<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
