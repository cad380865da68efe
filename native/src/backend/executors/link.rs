//! Driving the core's step machine over a Postgres connection of any driver.

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use quaystore_core::postgres::{self, Answer, Form, Next, Place, Session, Setup, Step, StepMachine};
use tokio::time::{Instant, timeout, timeout_at};

use crate::{Error, Result, runtime::clock};

/// A connection that can send the core's steps.
pub(crate) trait Link: Send + Sync {
    fn form(&self) -> Form;

    fn send(&self, step: Step) -> BoxFuture<'_, Result<Answer>>;
}

/// How long the server has to answer.
#[derive(Clone, Copy)]
pub(crate) struct Limit {
    length: Duration,
    ends: Instant,
}

impl Limit {
    pub(crate) fn from_now(length: Duration) -> Self {
        Self { length, ends: Instant::now() + length }
    }

    /// The outer error is the server's silence.
    pub(crate) async fn on<T>(self, exchange: impl Future<Output = T>) -> Result<T> {
        timeout_at(self.ends, exchange).await.map_err(|_| postgres::no_answer(clock::millis(self.length)))
    }
}

/// The state that a machine has left its connection in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Condition {
    Clean,
    /// It could not be cleaned up.
    Broken,
    /// A step is still unanswered.
    Silent,
}

/// Runs `rules` to their end.
pub(crate) async fn drive<'a, T>(
    link: &dyn Link,
    setup: &Arc<Setup>,
    place: Place,
    limit: Option<Limit>,
    rules: impl FnOnce(Session) -> BoxFuture<'a, Result<T>>,
) -> (Result<T>, Condition) {
    let mut machine = StepMachine::new(|wire| rules(Session::new(wire, setup.clone(), link.form(), place)));
    let mut condition = Condition::Clean;
    loop {
        let step = match machine.advance() {
            Next::Send(step) => step,
            Next::Done(result) => return (result, condition),
        };
        let answer = match (step, limit) {
            // It has a limit of its own, so that a slow one cannot turn a known failure into a doubt.
            (step @ Step::CleanUp(_), _) => clean_up(link, step).await.inspect_err(|_| condition = Condition::Broken),
            (step, None) => link.send(step).await,
            (step, Some(limit)) => match limit.on(link.send(step)).await {
                Ok(answer) => answer,
                Err(silence) => return (Err(silence), Condition::Silent),
            },
        };
        machine.answer(answer);
    }
}

pub(crate) async fn clean_up(link: &dyn Link, step: Step) -> Result<Answer> {
    let limit = postgres::CLEAN_UP_WITHIN_MS;
    timeout(clock::duration(limit), link.send(step)).await.unwrap_or_else(|_| Err(postgres::no_answer(limit)))
}

pub(super) fn wrong_form() -> Error {
    Error::new(crate::ErrorCode::Database, "a statement came in a form that this driver did not ask for")
}
