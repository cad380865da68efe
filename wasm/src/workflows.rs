//! The requests of a workflow's handle and of its passes.

use quaystore_core::args::{Args, flag, label, list, millis, object, text, whole};
use quaystore_core::{
    Name, Payload, Result,
    queue::Queue,
    workflow::{self, StartOptions},
};

use crate::{convert::from_json, work::Work};

fn start_options(options: &mut Args) -> Result<StartOptions> {
    Ok(StartOptions {
        id: options.maybe("id", label)?,
        key: options.maybe("key", label)?,
        delay_ms: options.maybe("delay", millis)?,
        priority: options.maybe("priority", whole)?.unwrap_or(0),
    })
}

/// `body` has the request's payloads or its writes.
pub(crate) fn request(
    workflow: Queue,
    method: &str,
    args: &mut Args,
    body: &str,
    max_bytes: usize,
) -> Result<Box<dyn Work>> {
    let queue = workflow.name.clone();
    let payload = |json: &str| Payload::encoded(json.to_owned(), max_bytes);
    let id = |args: &mut Args| Name::label("run id", &args.need("id", text)?);
    Ok(match method {
        "advance" => {
            Box::new(workflow::Advance { queue, writes: from_json(body)?, is_alone: args.need("isAlone", flag)? })
        }
        "recordStep" => Box::new(workflow::RecordWithin { queue, write: from_json(body)? }),
        "start" => {
            let mut runs = Vec::new();
            for (input, options) in body.lines().zip(args.need("each", list)?) {
                runs.push((payload(input)?, object("the options", options)?.all(start_options)?));
            }
            Box::new(workflow::Start::new(workflow, runs)?)
        }
        "signal" => Box::new(workflow::Signal {
            queue,
            id: id(args)?,
            name: Name::label("signal name", &args.need("name", text)?)?,
            payload: payload(body)?,
            dedupe_key: args.options(|options| options.maybe("dedupeKey", label))?,
        }),
        "cancelRun" => Box::new(workflow::CancelRun { queue, id: id(args)? }),
        "retryRun" => Box::new(workflow::RetryRun { queue, id: id(args)? }),
        "getRun" => Box::new(workflow::ReadRun { queue, id: id(args)? }),
        "result" => Box::new(workflow::ReadRunResult { queue, id: id(args)? }),
        _ => Box::new(args.options(|options| {
            let statuses = options.maybe("status", |name, given| {
                let all = if given.is_array() { list(name, given)? } else { vec![given] };
                all.into_iter().map(|status| text(name, status)?.parse()).collect()
            })?;
            let cursor = options.maybe("cursor", text)?;
            workflow::SearchRuns::new(queue, statuses, cursor.as_deref(), options.maybe("limit", whole)?)
        })?),
    })
}
