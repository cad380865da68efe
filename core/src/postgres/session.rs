//! One operation on one connection, from its first statement to its commit.

use std::sync::Arc;

use super::{
    machine::{Answer, Step, TextQuery, TypedQuery, Wire},
    records,
    setup::{Mode, ROLLBACK, Setup},
    text_query::{OUTSIDE_THE_FENCE, Wanted},
};
use crate::{
    Context, Effects, Error, ErrorCode, Executor, Inputs, Operation, Result,
    notify::SendWakes,
    sql::{Bound, Dialect, Rows, statement},
};

/// How a driver takes its statements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// As [`Step::Typed`].
    Typed,
    /// As [`Step::Text`].
    Text,
}

/// Where an operation runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// It has the connection to itself, and commits.
    Alone,
    /// In a transaction that the store began for its caller. The shell acts on its effects after the commit.
    StoreTransaction,
    /// In a transaction of the caller's driver, whose end we do not see. The caller may end it between two of our
    /// statements, so each that goes as text is refused unless it is in the same transaction as the first.
    ForeignTransaction,
    /// The same, but it may have ended already. A first statement that changes nothing finds out.
    UnprovenTransaction,
}

/// An [`Operation`], or a shell's stand-in for one whose type it has erased.
pub trait Task {
    /// What the caller gets.
    type Output;

    /// See [`Operation::needs_settings`].
    fn needs_settings(&self) -> bool;

    /// See [`Operation::run`].
    fn run_on(&self, cx: &mut Context<Session>) -> impl Future<Output = Result<Self::Output>>;
}

impl<O: Operation> Task for O {
    type Output = O::Output;

    fn needs_settings(&self) -> bool {
        Operation::needs_settings(self)
    }

    fn run_on(&self, cx: &mut Context<Session>) -> impl Future<Output = Result<O::Output>> {
        self.run(cx)
    }
}

/// The transaction that an operation has for itself.
#[derive(Clone, Copy, PartialEq, Eq)]
enum OwnTransaction {
    None,
    /// It begins with the next statement, if there is one.
    Wanted,
    Open,
}

/// A connection, as the rules need it.
#[derive(Clone)]
pub struct Session {
    wire: Wire,
    setup: Arc<Setup>,
    form: Form,
    place: Place,
    transaction: OwnTransaction,
    /// What tells the foreign transaction from any other, once a statement has run in it.
    stamp: Option<String>,
    /// Whether it could not be cleaned up after a failure, so that nothing more may be tried on it.
    pub(super) is_broken: bool,
}

impl Session {
    /// A session whose steps come out of the machine that `wire` belongs to.
    pub fn new(wire: Wire, setup: Arc<Setup>, form: Form, place: Place) -> Self {
        Self { wire, setup, form, place, transaction: OwnTransaction::None, stamp: None, is_broken: false }
    }

    pub(super) fn setup(&self) -> &Setup {
        &self.setup
    }

    /// Runs a task. One that runs [alone](Place::Alone) has committed or rolled back when this ends.
    pub async fn perform<T: Task + ?Sized>(&mut self, task: &T, inputs: Inputs) -> Result<(T::Output, Effects)> {
        let mut may_try_again = self.setup.mode == Mode::Borrowed && self.keeps_plans();
        loop {
            let mut cx = self.context(task.needs_settings(), inputs);
            let error = match run_and_finish(task, &mut cx).await {
                Ok(output) => return Ok((output, cx.effects)),
                Err(error) => error,
            };
            self.clean_up(cx.executor.transaction).await;
            if !may_try_again || self.is_broken || !error.is_of_prepared_statement() {
                return Err(error);
            }
            // The pool leads to a transaction pooler that nobody told us of.
            self.setup.stop_keeping_plans();
            may_try_again = false;
        }
    }

    fn context(&self, needs_settings: bool, inputs: Inputs) -> Context<Self> {
        let carries_settings = match self.setup.mode {
            Mode::Own => false,
            Mode::Borrowed => needs_settings,
            Mode::Pooled => true,
        };
        let mut session = self.clone();
        if carries_settings {
            session.want_transaction();
        }
        Context::new(session, inputs)
    }

    fn want_transaction(&mut self) {
        if self.place == Place::Alone && self.transaction == OwnTransaction::None {
            self.transaction = OwnTransaction::Wanted;
        }
    }

    /// Inside a caller's transaction, a plan would be made under the caller's settings.
    fn keeps_plans(&self) -> bool {
        self.place == Place::Alone && self.setup.keeps_plans()
    }

    /// Postgres reports an error before it frees the transaction's locks. So this makes one more round trip even
    /// where there is nothing to roll back, or the caller's next claim could pass over those rows.
    async fn clean_up(&mut self, transaction: OwnTransaction) {
        if self.place != Place::Alone {
            return;
        }
        // The application's driver may print the warning that a needless rollback draws.
        let is_quiet = transaction != OwnTransaction::Open && self.setup.mode != Mode::Own;
        let script = if is_quiet { "SELECT 1" } else { ROLLBACK };
        self.is_broken = self.wire.ask(Step::CleanUp(script)).await.is_err();
    }

    async fn send(&mut self, step: Step) -> Result<Answer> {
        if self.transaction == OwnTransaction::Wanted {
            self.transaction = OwnTransaction::Open;
            self.wire.ask(Step::Script(self.setup.begin_for_operation())).await?;
        }
        self.wire.ask(step).await
    }

    async fn statement(&mut self, bound: Bound<'_>, wants_rows: bool) -> Result<Answer> {
        let keeps_plan = self.keeps_plans();
        let is_fenced = self.is_foreign() && self.form == Form::Text;
        let step = match self.form {
            Form::Typed => {
                let values = bound.values().map(Into::into).collect();
                Step::Typed(TypedQuery { sql: self.setup.typed(bound)?, values, wants_rows, keeps_plan })
            }
            Form::Text => {
                let statement = self.setup.text(bound, Wanted { rows: wants_rows, is_fenced })?;
                let name = keeps_plan.then(|| statement.name.clone());
                let mut values = statement.values(bound);
                values.extend(is_fenced.then(|| self.stamp.clone()));
                Step::Text(TextQuery { sql: statement.sql.clone(), name, values })
            }
        };
        match self.send(step).await {
            Ok(Answer::Cell(mut cell)) if is_fenced => {
                let records = cell.split_off(cell.find('(').unwrap_or(cell.len()));
                self.stamp = Some(cell);
                Ok(Answer::Cell(records))
            }
            Err(error) if is_fenced && error.to_string().contains(OUTSIDE_THE_FENCE) => Err(Error::transaction_ended()),
            answer => answer.map_err(Error::in_own_statement),
        }
    }

    fn is_foreign(&self) -> bool {
        matches!(self.place, Place::ForeignTransaction | Place::UnprovenTransaction)
    }
}

statement! {
    FIND_THE_TRANSACTION()
    postgres: "SELECT 1"
}

async fn run_and_finish<T: Task + ?Sized>(task: &T, cx: &mut Context<Session>) -> Result<T::Output> {
    if cx.executor.place == Place::UnprovenTransaction {
        cx.execute(&FIND_THE_TRANSACTION, &[]).await?;
    }
    let output = task.run_on(cx).await?;
    if cx.executor.is_foreign() {
        // We will not see it commit. So its wakes must be part of it, and its events may never come true.
        cx.effects.events.clear();
        let wakes = std::mem::take(&mut cx.effects.wakes);
        // A wake does no harm in any transaction, or in none.
        cx.executor.stamp = None;
        if !wakes.is_empty() {
            SendWakes(wakes).run(cx).await?;
        }
    }
    if cx.executor.transaction == OwnTransaction::Open {
        cx.executor.wire.ask(Step::Script("COMMIT".to_owned())).await?;
    }
    Ok(output)
}

impl Executor for Session {
    const DIALECT: Dialect = Dialect::Postgres;

    async fn query(&mut self, bound: Bound<'_>) -> Result<Rows> {
        match self.statement(bound, true).await? {
            Answer::Rows(rows) => Ok(rows),
            Answer::Cell(cell) => records::read(&cell),
            Answer::Done | Answer::Count(_) => Err(wrong_answer()),
        }
    }

    async fn execute(&mut self, bound: Bound<'_>) -> Result<u64> {
        match self.statement(bound, false).await? {
            Answer::Count(count) => Ok(count),
            Answer::Cell(cell) => Ok(records::read(&cell)?.one()?.int()?.unsigned_abs()),
            Answer::Done | Answer::Rows(_) => Err(wrong_answer()),
        }
    }

    async fn script(&mut self, sql: &str) -> Result<()> {
        debug_assert!(self.transaction != OwnTransaction::None, "a script runs in a transaction of our own");
        // Some drivers print notices, such as those of `IF NOT EXISTS`.
        self.send(Step::Script(format!("SET LOCAL client_min_messages = warning; {sql}"))).await.map(drop)
    }

    async fn execute_alone(&mut self, bound: Bound<'_>) -> Result<()> {
        debug_assert!(self.place == Place::Alone && self.transaction != OwnTransaction::Open);
        let statement = Step::Script(self.setup.typed(bound)?.to_string());
        let Some(own_settings) = self.setup.on_connect() else { return self.wire.ask(statement).await.map(drop) };
        // Building an index waits for every older transaction, and holds nobody up meanwhile.
        self.wire.ask(Step::Script("SET lock_timeout = 0".to_owned())).await?;
        let answer = self.wire.ask(statement).await;
        self.wire.ask(Step::Script(own_settings)).await.and(answer).map(drop)
    }

    async fn begin(&mut self) -> Result<()> {
        self.want_transaction();
        Ok(())
    }
}

fn wrong_answer() -> Error {
    Error::new(ErrorCode::Database, "the driver's answer does not fit the statement")
}
