//! Rules that are written as async code, run one statement at a time by a shell.

use std::{
    pin::Pin,
    sync::{Arc, Mutex, PoisonError},
    task::{self, Poll},
};

use crate::{
    Error, ErrorCode, Result,
    sql::{Param, Rows},
};

/// How long a [`Step::CleanUp`] may take.
pub const CLEAN_UP_WITHIN_MS: i64 = 2_000;

/// What a shell is to send next.
pub enum Step {
    /// Statements that take no values. The answer is [`Answer::Done`].
    Script(String),
    /// A statement for a driver that sends its values' types. The answer is [`Answer::Rows`] or [`Answer::Count`].
    Typed(TypedQuery),
    /// A statement for any driver. The answer is [`Answer::Cell`].
    Text(TextQuery),
    /// A script that follows a failure. If it fails too, or takes over [`CLEAN_UP_WITHIN_MS`], the shell closes the
    /// connection and answers with any error.
    CleanUp(&'static str),
}

/// What the server gave for a [`Step`].
pub enum Answer {
    /// Nothing.
    Done,
    /// A statement's rows.
    Rows(Rows),
    /// How many rows a statement changed.
    Count(u64),
    /// The only column of the only row.
    Cell(String),
}

/// A statement whose values keep their types.
pub struct TypedQuery {
    /// Its text.
    pub sql: Arc<str>,
    /// Whether the answer is its rows, or else their count.
    pub wants_rows: bool,
    /// Whether to keep it prepared on the connection.
    pub keeps_plan: bool,
    /// Its values.
    pub values: Vec<OwnedParam>,
}

/// A [`Param`] that borrows nothing, since a step leaves the operation that made it.
#[derive(Debug)]
pub enum OwnedParam {
    /// A `bigint`.
    Int(Option<i64>),
    /// A `text`.
    Text(Option<String>),
    /// A `bigint[]`.
    Ints(Vec<Option<i64>>),
    /// A `text[]`.
    Texts(Vec<Option<String>>),
}

impl From<Param<'_>> for OwnedParam {
    fn from(param: Param<'_>) -> Self {
        match param {
            Param::Int(int) => Self::Int(int),
            Param::Text(text) => Self::Text(text.map(str::to_owned)),
            Param::Ints(ints) => Self::Ints(ints.to_vec()),
            Param::Texts(texts) => Self::Texts(texts.iter().map(|text| text.map(str::to_owned)).collect()),
        }
    }
}

/// A statement whose values are all text, and which gives one row with one column of text, named `cell`.
pub struct TextQuery {
    /// Its text. Each of `$1` and on is used.
    pub sql: Arc<str>,
    /// The name to keep it prepared under, if it is to be kept. No other text has that name.
    pub name: Option<Arc<str>>,
    /// Its values.
    pub values: Vec<Option<String>>,
}

#[derive(Default)]
enum Slot {
    #[default]
    Empty,
    Asked(Step),
    Answered(Result<Answer>),
}

/// The rules' end of a [`StepMachine`].
#[derive(Clone, Default)]
pub struct Wire(Arc<Mutex<Slot>>);

impl Wire {
    fn swap(&self, slot: Slot) -> Slot {
        std::mem::replace(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner), slot)
    }

    pub(super) async fn ask(&self, step: Step) -> Result<Answer> {
        self.swap(Slot::Asked(step));
        let poll = |_: &mut task::Context<'_>| match self.swap(Slot::Empty) {
            Slot::Answered(answer) => Poll::Ready(answer),
            unanswered => {
                self.swap(unanswered);
                Poll::Pending
            }
        };
        std::future::poll_fn(poll).await
    }
}

/// What a [`StepMachine`] has come to.
pub enum Next<T> {
    /// Send this, and give the machine the answer.
    Send(Step),
    /// It has ended, and must not be advanced again.
    Done(Result<T>),
}

/// Rules that stop at each statement until a shell has brought the answer.
pub struct StepMachine<Rules> {
    rules: Rules,
    wire: Wire,
}

impl<T, Rules: Future<Output = Result<T>> + Unpin> StepMachine<Rules> {
    /// `rules` may wait for nothing but a [`Session`](super::Session) on the wire that it is given.
    pub fn new(rules: impl FnOnce(Wire) -> Rules) -> Self {
        let wire = Wire::default();
        Self { rules: rules(wire.clone()), wire }
    }

    /// Runs the rules as far as they can go.
    pub fn advance(&mut self) -> Next<T> {
        let polled = Pin::new(&mut self.rules).poll(&mut task::Context::from_waker(task::Waker::noop()));
        match (polled, self.wire.swap(Slot::Empty)) {
            (Poll::Ready(result), _) => Next::Done(result),
            (Poll::Pending, Slot::Asked(step)) => Next::Send(step),
            (Poll::Pending, _) => Next::Done(Err(Error::new(ErrorCode::Database, "a step was left unanswered"))),
        }
    }

    /// Gives the machine the answer to its last step.
    pub fn answer(&mut self, answer: Result<Answer>) {
        self.wire.swap(Slot::Answered(answer));
    }
}
