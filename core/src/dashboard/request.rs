//! What the page can ask, and reading it from JSON.

use super::subject::{any_subject, of_jobs, workflow};
use crate::{
    Error, ErrorCode, Name, Payload, Result,
    args::{self, Args, flag, label, millis, object, text, whole},
    error::quoted,
    limits::STEP_ROWS,
    number::MAX_COUNT,
    queue::{self, Action, Filter, Move, Order},
    schedule,
    workflow::{CancelRun, ReadRun, RetryRun, SearchRuns, Signal},
};

/// How many jobs or runs a page of them has.
const PAGE: i64 = 50;
const DAY_MINUTES: i64 = 1_440;

/// What the server lets a request do.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    /// Whether it refuses writes. The route sees to that; the page is only told.
    pub is_read_only: bool,
    /// Whether it redacts users' data, and so must not search it.
    pub is_redacting: bool,
    /// The store's limit on a signal's payload.
    pub max_payload_bytes: usize,
}

/// A request that changes nothing.
pub(super) enum Read {
    /// A page of queues after the one stored as `after`, or `only` one. It counts up to `most` jobs of each kind.
    Queues {
        after: String,
        only: Option<Name>,
        minutes: i64,
        most: i64,
    },
    Jobs(Name, queue::Search),
    /// What has become of the jobs that the page shows.
    JobStatuses(Vec<i64>),
    Job(i64),
    /// The ids of the jobs that a step of a change would touch, and its cursor.
    Preview(queue::Where),
    DeadGroups(Name),
    Runs(Name, SearchRuns),
    /// What has become of the runs that the page shows, by the ids of their jobs.
    RunStatuses(Vec<i64>),
    Run(ReadRun),
    Workers,
    Schedules {
        after: String,
    },
    Streams {
        after: String,
    },
    Locks,
}

/// A request that changes something.
pub(super) enum Write {
    /// A step of a change to jobs.
    Change(queue::Where),
    Pause(queue::Pause),
    Resume(queue::Resume),
    Configure(queue::Configure),
    Signal(Signal),
    CancelRun(CancelRun),
    RetryRun(RetryRun),
    FireSchedule(schedule::Fire),
    PauseSchedule(schedule::SetPaused),
}

fn unknown(what: &str, name: &str) -> Error {
    Error::invalid(format!("there is no {what} {}; load the page again", quoted(name)))
}

fn filter(args: &mut Args, policy: Policy) -> Result<Filter> {
    let filter = args.maybe("filter", object)?.unwrap_or_default().all(args::filter)?;
    // Whether a guess matches would tell what is hidden, one character at a time.
    if policy.is_redacting && (filter.key.is_some() || filter.error.is_some() || filter.payload.is_some()) {
        return Err(Error::invalid(
            "this dashboard redacts data, so the server does not search keys, errors or payloads",
        ));
    }
    Ok(filter)
}

fn some_ids(args: &mut Args) -> Result<Option<Vec<i64>>> {
    let ids = args::ids(args)?;
    if ids.as_ref().is_some_and(|ids| ids.len() as i64 > STEP_ROWS) {
        return Err(Error::invalid("a request takes at most 1,000 ids"));
    }
    Ok(ids)
}

fn change(args: &mut Args, policy: Policy) -> Result<queue::Where> {
    let action = match args.need("action", text)?.as_str() {
        "runNow" => Action::Move(Move::NOW),
        "reschedule" => Action::Move(args.need("to", object)?.all(args::destination)?),
        "cancel" => Action::Cancel,
        "redrive" => Action::Redrive,
        "delete" => Action::Purge,
        other => return Err(unknown("action", other)),
    };
    let ids = some_ids(args)?;
    let mut filter = filter(args, policy)?;
    filter.all |= ids.is_some();
    Ok(queue::Where::new(args.need("queue", of_jobs)?, filter, action)?.among(ids))
}

fn after(args: &mut Args) -> Result<String> {
    let after = args.maybe("after", text)?.unwrap_or_default();
    if after.contains('\0') { Err(Error::invalid("after must hold no NUL")) } else { Ok(after) }
}

fn schedule_name(args: &mut Args) -> Result<Name> {
    Name::new("schedule name", &args.need("name", text)?)
}

impl Read {
    pub(super) fn new(name: &str, args: &mut Args, policy: Policy) -> Result<Self> {
        Ok(match name {
            "queues" => {
                let only = args.maybe("only", any_subject)?;
                let most_minutes = if only.is_some() { DAY_MINUTES } else { 60 };
                let minutes = args.maybe("minutes", whole)?.unwrap_or(60).clamp(1, most_minutes);
                let most = args.maybe("most", whole)?.unwrap_or(MAX_COUNT).clamp(1, MAX_COUNT);
                Self::Queues { after: after(args)?, only, minutes, most }
            }
            "jobs" => {
                let queue = args.need("queue", of_jobs)?;
                let limit = args.maybe("limit", whole)?.unwrap_or(PAGE).min(STEP_ROWS);
                let is_oldest_first = args.maybe("isOldestFirst", flag)?.unwrap_or(false);
                let order = if is_oldest_first { Order::Oldest } else { Order::Newest };
                let search = queue::Search::new(queue.clone(), filter(args, policy)?, Some(order), Some(limit));
                Self::Jobs(queue, search?)
            }
            "jobStatuses" => Self::JobStatuses(some_ids(args)?.unwrap_or_default()),
            "job" => Self::Job(args.need("id", whole)?),
            "preview" => Self::Preview(change(args, policy)?),
            "deadGroups" => Self::DeadGroups(args.need("queue", of_jobs)?),
            "runs" => {
                let queue = args.need("workflow", workflow)?;
                let statuses = match args.maybe("status", text)? {
                    Some(status) => Some(vec![status.parse()?]),
                    None => None,
                };
                let cursor = args.maybe("cursor", text)?;
                let limit = args.maybe("limit", whole)?.unwrap_or(PAGE);
                Self::Runs(queue.clone(), SearchRuns::new(queue, statuses, cursor.as_deref(), Some(limit))?)
            }
            "runStatuses" => Self::RunStatuses(some_ids(args)?.unwrap_or_default()),
            "run" => Self::Run(ReadRun { queue: args.need("workflow", workflow)?, id: args.need("id", label)? }),
            "workers" => Self::Workers,
            "schedules" => Self::Schedules { after: after(args)? },
            "streams" => Self::Streams { after: after(args)? },
            "locks" => Self::Locks,
            _ => return Err(unknown("read", name)),
        })
    }
}

impl Write {
    pub(super) fn new(name: &str, args: &mut Args, policy: Policy) -> Result<Self> {
        Ok(match name {
            "change" => Self::Change(change(args, policy)?),
            "pause" => Self::Pause(queue::Pause {
                queue: args.need("queue", any_subject)?,
                until: args.maybe("until", millis)?,
            }),
            "resume" => Self::Resume(queue::Resume(args.need("queue", any_subject)?)),
            "configure" => {
                let settings = args.need("settings", object)?.all(args::settings)?;
                Self::Configure(queue::Configure::new(args.need("queue", any_subject)?, settings)?)
            }
            "signal" => Self::Signal(Signal {
                queue: args.need("workflow", workflow)?,
                id: args.need("id", label)?,
                name: args.need("name", label)?,
                payload: typed_payload(&args.need("payload", text)?, policy)?,
                dedupe_key: None,
            }),
            "cancelRun" => {
                Self::CancelRun(CancelRun { queue: args.need("workflow", workflow)?, id: args.need("id", label)? })
            }
            "retryRun" => {
                Self::RetryRun(RetryRun { queue: args.need("workflow", workflow)?, id: args.need("id", label)? })
            }
            "fireSchedule" => Self::FireSchedule(schedule::Fire(schedule_name(args)?)),
            "pauseSchedule" => Self::PauseSchedule(schedule::SetPaused {
                name: schedule_name(args)?,
                paused: args.need("paused", flag)?,
            }),
            _ => return Err(unknown("write", name)),
        })
    }
}

/// JSON as a person has typed it. It is kept as text, so that its numbers stay exact.
fn typed_payload(json: &str, policy: Policy) -> Result<Payload> {
    serde_json::from_str::<serde_json::Value>(json).map_err(|cause| {
        Error::new(ErrorCode::Codec, format!("the payload is not JSON: {cause}; put text in double quotes"))
    })?;
    Payload::encoded(json.trim().to_owned(), policy.max_payload_bytes)
}
