//! Durable job queues, workflows, event streams, notify/listen, locks, an outbox and a scheduler inside the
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
//! | `sqlx` | `postgres`, and a store on your sqlx pool and inside your sqlx transactions |
//! | `dashboard` | `Store::dashboard`, an axum router |
//! | `cli` | the `quaystore` command |

#![warn(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[cfg(not(any(feature = "sqlite", feature = "postgres")))]
compile_error!("quaystore needs an engine: turn on the feature `sqlite` or `postgres`");

mod api;
mod backend;
mod runtime;

#[cfg(feature = "sqlite")]
pub use api::attached::Attached;
#[cfg(feature = "sqlx")]
pub use api::caller_transaction::sqlx::SqlxTransaction;
#[cfg(feature = "dashboard")]
pub use api::dashboard::{Authorization, Dashboard, RedactContext};
pub use api::{
    builder::StoreBuilder,
    call::{Call, Join},
    due::RunDue,
    lock::{Lock, LockGuard, TryLock, WithLock},
    notify::{Listener, Notification},
    queue::{
        Configure, Enqueue, EnqueueOptions, Job, JobDetails, JobFailure, JobFilter, JobInfo, JobPage, JobRecord,
        JobWithin, ListJobs, Queue, QueueOptions, Release, RescheduleOptions, Retry, SearchJobs,
    },
    rate::RateLimit,
    schedule::{NewSchedule, Schedule, ScheduleRunner},
    stats::TotalsByMinute,
    store::Store,
    stream::{Publish, SaveOffset, Stream, StreamEvent},
    subscription::Subscription,
    transaction::Transaction,
    worker::{BatchWorkerBuilder, HandlerResult, PermanentError, Worker, WorkerBuilder},
    workflow::{
        ConfigureWorkflow, NewWorkflowSchedule, Run, RunDetails, RunInfo, RunPage, SearchRuns, SendSignal, Signal,
        StartOptions, StartRun, StartRuns, StepContext, StepError, StepInfo, StepOptions, Workflow, WorkflowOptions,
        WorkflowWorkerBuilder,
    },
};
/// axum, at the version whose router a [`Dashboard`] gives.
#[cfg(feature = "dashboard")]
pub use axum;
#[doc(hidden)]
pub use backend::is_postgres;
#[cfg(feature = "dashboard")]
pub use quaystore_core::dashboard::RedactField;
pub use quaystore_core::{
    Error, ErrorCode, Result,
    queue::{JobState, JobStatus, Matched, OnDead, OnDuplicate},
    schedule::Missed,
    stats::Rate,
    workflow::{ChildRuns, ParentRun, RunStatus, StepKind, StepStatus},
};
pub use runtime::{
    Durability,
    clock::ManualClock,
    value::{FromSql, Row, ToSql, Value},
};
/// The SQLite driver, at the version whose transactions [`Queue::within`] takes.
#[cfg(feature = "sqlite")]
pub use rusqlite;
/// sqlx, at the version whose pools and transactions the store takes.
#[cfg(feature = "sqlx")]
pub use sqlx;
/// The Postgres driver, at the version whose transactions [`Queue::within`] takes.
#[cfg(feature = "postgres")]
pub use tokio_postgres;

/// What [`Store::stats`], [`Store::workers`] and [`Store::totals`] return.
pub mod stats {
    pub use quaystore_core::monitoring::{MinuteTotals, QueueTotals, Times, Totals, WorkerInfo};
    pub use quaystore_core::stats::{
        ConsumerStats, KeyStats, LockStats, OverdueSchedule, QueueControls, QueueStats, Stats, StreamStats,
        WorkflowControls, WorkflowStats,
    };
}
