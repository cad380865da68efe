//! The methods of a row's workflow, as calls on the Rust API.

use quaystore::{Result, RunDetails, RunInfo, StartOptions, StepInfo, Store, Workflow, WorkflowOptions};
use serde_json::{Value, json};

use super::{
    Handle, Player,
    convert::{self, count, epoch_ms, fields, int, list, span, text},
    program::Interpreter,
};
use crate::rows::Call;

/// The calls that a workflow has both on the store and inside a transaction.
macro_rules! workflow_call {
    ($workflow:expr, $method:expr, $args:expr) => {{
        let (workflow, [first, second]) = ($workflow, [&$args[0], &$args[1]]);
        match $method {
            "start" => json!(workflow.start(first).options(start_options(second)).await?),
            "startMany" => {
                let start = fields(second).fold(workflow.start_many(list(first)), |start, (name, value)| match name {
                    "key" => start.key(text(value)),
                    "delay" => start.delay(span(value)),
                    "priority" => start.priority(int(value)),
                    _ => panic!("runs cannot share the option {name}"),
                });
                json!(start.await?)
            }
            "startEach" => {
                json!(workflow.start_each(list(first).iter().map(|run| (&run[0], start_options(&run[1])))).await?)
            }
            "signal" => {
                let signal = workflow.signal(text(first), text(second), &$args[2]);
                json!(fields(&$args[3]).fold(signal, |signal, (_, key)| signal.dedupe_key(text(key))).await?)
            }
            "get" => json!(workflow.get(text(first)).await?.as_ref().map(details)),
            "cancel" => json!(workflow.cancel(text(first)).await?),
            "retry" => json!(workflow.retry(text(first)).await?),
            other => panic!("a workflow has no {other}"),
        }
    }};
}

impl Player<'_> {
    pub(super) async fn on_workflow(
        &mut self,
        workflow: Workflow<Value, Value>,
        call: &Call,
        args: &Value,
    ) -> Result<Value> {
        let (method, first) = (call.method.as_str(), &args[0]);
        if let Some(tx) = self.tx.as_ref().filter(|_| call.within) {
            return Ok(workflow_call!(workflow.within(tx), method, args));
        }
        Ok(match method {
            "result" => workflow.result(text(first), span(&args[1]["timeout"])).await?,
            "configure" => json!(convert::configure_workflow(workflow.configure(), first).await?),
            "pause" if first.is_null() => json!(workflow.pause().await?),
            "pause" => json!(workflow.pause_until(convert::time(&first["until"])).await?),
            "resume" => json!(workflow.resume().await?),
            "search" => {
                let search = fields(first).try_fold(workflow.search(), |search, (name, value)| match name {
                    "status" => text(value).parse().map(|status| search.status(status)),
                    "cursor" => Ok(search.cursor(text(value).to_owned())),
                    _ => Ok(search.limit(count(value))),
                });
                let page = search?.await?;
                json!({ "runs": page.runs.iter().map(info).collect::<Value>(), "cursor": page.cursor })
            }
            "interpret" => self.interpret(workflow, first),
            _ => workflow_call!(workflow, method, args),
        })
    }

    fn interpret(&mut self, workflow: Workflow<Value, Value>, options: &Value) -> Value {
        let worker = workflow.worker().auto_start(false).concurrency(options.get("concurrency").map_or(1, count));
        let interpreter = Interpreter { workflow, ran: Default::default() };
        let ran = interpreter.ran.clone();
        let replacement = options.get("program").cloned();
        let worker = worker.spawn(move |run| {
            let (interpreter, replacement) = (interpreter.clone(), replacement.clone());
            async move { interpreter.all(&run, replacement.as_ref().unwrap_or(run.input())).await }
        });
        self.keep(Handle::Worker(worker, ran), json!({}))
    }
}

pub async fn schedule(store: &Store, name: &str, workflow: &Workflow<Value, Value>, options: &Value) -> Result<Value> {
    let new = store.schedule_workflow(name, text(&options["spec"]), workflow, &options["payload"]);
    let new = fields(options).fold(new, |new, (name, value)| match name {
        "timeZone" => new.time_zone(text(value)),
        "missed" => new.missed(text(value).parse().unwrap()),
        "priority" => new.priority(int(value)),
        "key" => new.key(text(value)),
        "dedupeKey" => new.dedupe_key(text(value)),
        "spec" | "workflow" | "payload" => new,
        _ => panic!("a workflow's schedule has no option {name}"),
    });
    Ok(convert::schedule(&new.await?))
}

pub fn options(given: &Value) -> WorkflowOptions {
    fields(given).fold(WorkflowOptions::new(), |options, (name, value)| match name {
        "retention" => options.retention(span(value)),
        "version" => options.version(value),
        "visibilityTimeout" => options.visibility_timeout(span(value)),
        "backoffBase" => options.backoff_base(span(value)),
        "backoffMax" => options.backoff_max(span(value)),
        _ => panic!("no workflow option {name}"),
    })
}

fn start_options(given: &Value) -> StartOptions {
    fields(given).fold(StartOptions::new(), |options, (name, value)| match name {
        "id" => options.id(text(value)),
        "key" => options.key(text(value)),
        "delay" => options.delay(span(value)),
        "priority" => options.priority(int(value)),
        _ => panic!("no run option {name}"),
    })
}

fn info(run: &RunInfo) -> Value {
    json!({
        "id": run.id(), "status": run.status(), "input": run.input::<Value>().unwrap(),
        "result": run.result::<Value>().unwrap(), "error": run.error(), "key": run.key(),
        "version": run.version::<Value>().unwrap(), "startedAt": epoch_ms(run.started_at()),
        "finishedAt": run.finished_at().map(epoch_ms), "jobId": run.job_id(),
    })
}

fn step(step: &StepInfo) -> Value {
    json!({
        "name": step.name(), "kind": step.kind().to_string(), "status": step.status().to_string(),
        "attempts": step.attempts(),
        "result": step.result::<Value>().unwrap(), "error": step.error(), "startedAt": epoch_ms(step.started_at()),
        "finishedAt": step.finished_at().map(epoch_ms), "dueAt": step.due_at().map(epoch_ms),
        "children": step.children(),
    })
}

fn details(run: &RunDetails) -> Value {
    let mut fields = info(run);
    fields["steps"] = run.steps().iter().map(step).collect();
    fields["parent"] = json!(run.parent());
    fields
}
