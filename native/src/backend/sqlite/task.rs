//! One operation on its way to a connection's thread and back.

use quaystore_core::{Access, Context, Effects};
use tokio::sync::oneshot;

use crate::{
    Error, Result,
    backend::{executors::sqlite::Executor, work::Work},
};

/// An operation whose answer is held back until its transaction has committed.
pub(super) trait Task: Send {
    fn access(&self) -> Access;

    /// Tries to answer by reading, and says whether it could.
    fn look(&mut self, cx: Context<Executor<'_>>) -> Result<bool>;

    /// Does the work, and adds to `shared` what the thread must do after the commit. It may be called again after a rollback.
    fn run(&mut self, cx: Context<Executor<'_>>, shared: &mut Effects) -> Result<()>;

    /// Sends the answer.
    fn finish(self: Box<Self>, committed: Result<()>);
}

type Reply<R> = oneshot::Sender<Result<(R, Effects)>>;

struct Pending<R> {
    work: Box<dyn Work<R>>,
    answer: Option<(R, Effects)>,
    reply: Reply<R>,
}

pub(super) fn new<R: Send + 'static>(work: Box<dyn Work<R>>, reply: Reply<R>) -> Box<dyn Task> {
    Box::new(Pending { work, answer: None, reply })
}

impl<R: Send> Task for Pending<R> {
    fn access(&self) -> Access {
        self.work.access()
    }

    fn look(&mut self, mut cx: Context<Executor<'_>>) -> Result<bool> {
        let output = match self.access() {
            Access::Read => Some(self.work.on_sqlite(&mut cx)?),
            Access::LookFirst | Access::Write => self.work.look(&mut cx)?,
        };
        self.answer = output.map(|output| (output, cx.effects));
        Ok(self.answer.is_some())
    }

    fn run(&mut self, mut cx: Context<Executor<'_>>, shared: &mut Effects) -> Result<()> {
        let output = self.work.on_sqlite(&mut cx)?;
        for topic in cx.effects.wakes.drain(..) {
            shared.wake(topic);
        }
        shared.cut_short |= cx.effects.cut_short;
        self.answer = Some((output, cx.effects));
        Ok(())
    }

    fn finish(self: Box<Self>, committed: Result<()>) {
        let Self { answer, reply, .. } = *self;
        let _ = reply.send(committed.and_then(|()| answer.ok_or_else(Error::closed)));
    }
}
