//! Running one request.

use serde::Serialize;
use serde_json::value::RawValue;

use super::{
    dead, jobs, lists, queues,
    request::{Policy, Read, Write},
    runs,
    texts::{Text, Texts},
};
use crate::{
    Access, Context, Error, ErrorCode, Executor, Operation, Result, args::Args, monitoring::ListWorkers, queue,
    workflow,
};

enum Request {
    Read(Read),
    Write(Write),
}

/// One request of the page's, with its arguments checked.
pub struct Ask {
    request: Request,
    policy: Policy,
}

/// What the page gets.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    reply: Box<RawValue>,
    /// All of the users' data that the reply points at.
    pub texts: Vec<Text>,
    /// The store's time at a read, by which the page tells ages.
    now: Option<i64>,
    is_read_only: bool,
    is_redacting: bool,
    has_additions: bool,
}

impl Ask {
    /// The read `name`. `args` is a JSON object, or empty.
    pub fn read(name: &str, args: &str, policy: Policy) -> Result<Self> {
        let read = Args::from_json(args)?.all(|args| Read::new(name, args, policy))?;
        Ok(Self { request: Request::Read(read), policy })
    }

    /// The write `name`.
    pub fn write(name: &str, args: &str, policy: Policy) -> Result<Self> {
        let write = Args::from_json(args)?.all(|args| Write::new(name, args, policy))?;
        Ok(Self { request: Request::Write(write), policy })
    }
}

fn json(reply: impl Serialize) -> Result<Box<RawValue>> {
    serde_json::value::to_raw_value(&reply).map_err(|cause| Error::new(ErrorCode::Codec, cause.to_string()))
}

async fn read<E: Executor>(cx: &mut Context<E>, request: &Read, texts: &mut Texts) -> Result<Box<RawValue>> {
    match request {
        Read::Queues { after, only, minutes, most } => json(queues::page(cx, after, only, *minutes, *most).await?),
        Read::Jobs(queue, search) => json(jobs::page(queue, search.run(cx).await?, texts)),
        Read::JobStatuses(ids) => json(queue::read_statuses(cx, ids).await?),
        Read::Job(id) => json(queue::ReadJob(*id).run(cx).await?.map(|job| jobs::details(job, texts))),
        Read::Preview(change) => json(change.preview(cx).await?),
        Read::DeadGroups(queue) => json(dead::groups(cx, queue, texts).await?),
        Read::Runs(queue, search) => json(runs::page(queue, search.run(cx).await?, texts)),
        Read::RunStatuses(ids) => json(workflow::read_statuses(cx, ids).await?),
        Read::Run(run) => json(run.run(cx).await?.map(|details| runs::details(&run.queue, details, texts))),
        Read::Workers => json(ListWorkers.run(cx).await?),
        Read::Schedules { after } => json(lists::schedules(cx, after, texts).await?),
        Read::Streams { after } => json(lists::streams(cx, after).await?),
        Read::Locks => json(lists::locks(cx).await?),
    }
}

/// Runs an operation as a shell would: it is made again only if it says that it repeats.
async fn step<O: Operation<Output: Serialize>, E: Executor>(
    cx: &mut Context<E>,
    operation: &O,
) -> Result<Box<RawValue>> {
    let output = operation.run(cx).await?;
    cx.effects.cut_short &= O::REPEATS;
    json(output)
}

async fn write<E: Executor>(cx: &mut Context<E>, request: &Write) -> Result<Box<RawValue>> {
    match request {
        Write::Change(operation) => step(cx, operation).await,
        Write::Pause(operation) => step(cx, operation).await,
        Write::Resume(operation) => step(cx, operation).await,
        Write::Configure(operation) => step(cx, operation).await,
        Write::Signal(operation) => step(cx, operation).await,
        Write::CancelRun(operation) => step(cx, operation).await,
        Write::RetryRun(operation) => step(cx, operation).await,
        Write::FireSchedule(operation) => step(cx, operation).await,
        Write::PauseSchedule(operation) => step(cx, operation).await,
    }
}

impl Operation for Ask {
    type Output = Answer;
    const NAME: &'static str = "dashboard";
    const JOINS: bool = false;
    const REPEATS: bool = true;

    fn access(&self) -> Access {
        if matches!(self.request, Request::Read(_)) { Access::Read } else { Access::Write }
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Answer> {
        let Policy { is_read_only, is_redacting, .. } = self.policy;
        let mut texts = Texts::new(is_redacting);
        let reply = match &self.request {
            Request::Read(request) => read(cx, request, &mut texts).await?,
            Request::Write(request) => write(cx, request).await?,
        };
        // After a write that has committed by itself, no further statement may fail the request.
        let now = if self.access() == Access::Read { Some(cx.now().await?) } else { None };
        Ok(Answer { reply, texts: texts.all, now, is_read_only, is_redacting, has_additions: cx.inputs.has_additions })
    }
}
