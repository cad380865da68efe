//! One call on a store.

use std::{pin::pin, task};

use super::{context::Context, executor::Executor};
use crate::{Error, ErrorCode, Result};

/// Whether an operation needs SQLite's write lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// It only reads.
    Read,
    /// It needs the lock only if [`Operation::look`] has no answer.
    LookFirst,
    /// It writes.
    Write,
}

/// One call on a store, with its arguments already checked.
///
/// It takes `&self`, so a shell may run it again after a rollback.
pub trait Operation {
    /// What the caller gets.
    type Output;

    /// The name that telemetry shows.
    const NAME: &'static str;

    /// Whether it may run inside a caller's transaction. Claims and locks may not: their holder
    /// would act on rows that could still roll back.
    const JOINS: bool = true;

    /// Whether the shell commits and runs it again for as long as it is [cut short](crate::Effects::cut_short).
    /// Only the last step's output counts.
    const REPEATS: bool = false;

    /// The name of the call that it stands for, where that is not always [`Operation::NAME`].
    fn name(&self) -> &'static str {
        Self::NAME
    }

    /// Whether it needs SQLite's write lock.
    fn access(&self) -> Access {
        Access::Write
    }

    /// Whether it needs our planner settings and lock timeout on Postgres. On the application's pool they cost a
    /// transaction, and so two more round trips. One statement that reads no jobs and locks no row needs none.
    fn needs_settings(&self) -> bool {
        true
    }

    /// Answers by reading alone, if it can. Called on SQLite, for [`Access::LookFirst`].
    async fn look<E: Executor>(&self, _cx: &mut Context<E>) -> Result<Option<Self::Output>> {
        Ok(None)
    }

    /// Does the work.
    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Self::Output>;
}

/// Finishes an operation on a synchronous executor, whose futures are always ready.
pub fn run_ready<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    match pin!(future).poll(&mut task::Context::from_waker(task::Waker::noop())) {
        task::Poll::Ready(result) => result,
        task::Poll::Pending => Err(Error::new(ErrorCode::Database, "a synchronous executor tried to wait")),
    }
}
