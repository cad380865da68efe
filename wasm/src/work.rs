//! Operations with their types erased.

use quaystore_core::{Access, Context, Operation, Result, run_ready};
use serde::Serialize;

use crate::{convert::to_json, database::Executor};

/// An operation whose output is JSON.
pub(crate) trait Work {
    fn access(&self) -> Access;
    fn joins(&self) -> bool;
    fn repeats(&self) -> bool;
    fn look(&self, cx: &mut Context<Executor<'_>>) -> Result<Option<String>>;
    fn run(&self, cx: &mut Context<Executor<'_>>) -> Result<String>;
}

impl<O: Operation<Output: Serialize>> Work for O {
    fn access(&self) -> Access {
        Operation::access(self)
    }

    fn joins(&self) -> bool {
        O::JOINS
    }

    fn repeats(&self) -> bool {
        O::REPEATS
    }

    fn look(&self, cx: &mut Context<Executor<'_>>) -> Result<Option<String>> {
        run_ready(Operation::look(self, cx))?.as_ref().map(to_json).transpose()
    }

    fn run(&self, cx: &mut Context<Executor<'_>>) -> Result<String> {
        to_json(&run_ready(Operation::run(self, cx))?)
    }
}
