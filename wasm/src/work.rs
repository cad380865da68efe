//! Operations with their types erased.

#[cfg(feature = "postgres")]
use quaystore_core::postgres::Session;
#[cfg(feature = "sqlite")]
use quaystore_core::{Access, run_ready};
use quaystore_core::{Context, Operation, Result};
use serde::Serialize;

use crate::convert::to_json;
#[cfg(feature = "sqlite")]
use crate::database::Executor;

#[cfg(feature = "postgres")]
pub(crate) type Running<'a, T> = std::pin::Pin<Box<dyn Future<Output = Result<T>> + 'a>>;

/// An operation whose output is JSON.
pub(crate) trait Work: std::any::Any {
    #[cfg(feature = "sqlite")]
    fn access(&self) -> Access;
    #[cfg(feature = "sqlite")]
    fn joins(&self) -> bool;
    fn repeats(&self) -> bool;
    #[cfg(feature = "sqlite")]
    fn look(&self, cx: &mut Context<Executor<'_>>) -> Result<Option<String>>;
    #[cfg(feature = "sqlite")]
    fn run(&self, cx: &mut Context<Executor<'_>>) -> Result<String>;
    #[cfg(feature = "postgres")]
    fn needs_settings(&self) -> bool;
    #[cfg(feature = "postgres")]
    fn on_postgres<'a>(&'a self, cx: &'a mut Context<Session>) -> Running<'a, String>;
}

impl<O: Operation<Output: Serialize> + 'static> Work for O {
    #[cfg(feature = "sqlite")]
    fn access(&self) -> Access {
        Operation::access(self)
    }

    #[cfg(feature = "sqlite")]
    fn joins(&self) -> bool {
        O::JOINS
    }

    fn repeats(&self) -> bool {
        O::REPEATS
    }

    #[cfg(feature = "sqlite")]
    fn look(&self, cx: &mut Context<Executor<'_>>) -> Result<Option<String>> {
        run_ready(Operation::look(self, cx))?.as_ref().map(to_json).transpose()
    }

    #[cfg(feature = "sqlite")]
    fn run(&self, cx: &mut Context<Executor<'_>>) -> Result<String> {
        to_json(&run_ready(Operation::run(self, cx))?)
    }

    #[cfg(feature = "postgres")]
    fn needs_settings(&self) -> bool {
        Operation::needs_settings(self)
    }

    #[cfg(feature = "postgres")]
    fn on_postgres<'a>(&'a self, cx: &'a mut Context<Session>) -> Running<'a, String> {
        Box::pin(async move { to_json(&Operation::run(self, cx).await?) })
    }
}
