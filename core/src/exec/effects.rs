//! What a shell does once an operation has committed: wake waiters and report events.

use serde::{Deserialize, Serialize};

use crate::Name;

/// Something that can be waited on. A wake is only a hint to look again.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Topic {
    /// A queue may have work, or one of its jobs has ended.
    Queue(Name),
    /// A stream has new events.
    Stream(Name),
    /// A lock was released.
    Lock(Name),
    /// A schedule changed.
    Schedules,
    /// SQLite's notification table has new rows.
    Notifications,
}

impl Topic {
    /// The topic as text, for a Postgres notification or a JavaScript map.
    pub fn encode(&self) -> String {
        match self {
            Self::Queue(name) => format!("q{name}"),
            Self::Stream(name) => format!("s{name}"),
            Self::Lock(name) => format!("l{name}"),
            Self::Schedules => "t".to_owned(),
            Self::Notifications => "n".to_owned(),
        }
    }

    /// Reads what [`Topic::encode`] wrote.
    pub fn decode(text: &str) -> Option<Self> {
        match text.split_at_checked(1)? {
            ("q", name) => Some(Self::Queue(Name::stored(name))),
            ("s", name) => Some(Self::Stream(Name::stored(name))),
            ("l", name) => Some(Self::Lock(Name::stored(name))),
            ("t", "") => Some(Self::Schedules),
            ("n", "") => Some(Self::Notifications),
            _ => None,
        }
    }
}

/// What an [`Event`] reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    /// `count` jobs were claimed; the first had been ready for `delay` ms.
    Claimed,
    /// `count` acks landed.
    Acked,
    /// Job `id` will run again in `delay` ms.
    Retried,
    /// Job `id` went dead, or `count` expired jobs did.
    Died,
    /// The claim on job `id` lapsed and the job was taken back.
    Reclaimed,
    /// Job `id` would have run again, but its follow-up took its place and it was deleted.
    Superseded,
    /// The handler of job `id` ran past its timeout of `delay` ms.
    TimedOut,
    /// The handler of job `id` is still running `delay` ms after its signal.
    SignalIgnored,
    /// The database refuses to settle job `id`, for the reason in `detail`.
    SettleFailed,
    /// The handler's own ack of job `id` was rolled back, and the job was then acked because the handler returned.
    AckRolledBack,
    /// An operation on job `id`, named in `detail`, came with a stale claim.
    Refused,
    /// Attempt `count` of the step in `detail` has been recorded with its value.
    StepDone,
    /// It has been recorded with its error. If there is to be another, that is in `delay` ms.
    StepFailed,
    /// A run waits, for `delay` ms at most if that is given.
    RunSuspended,
    /// A run has ended, as `detail` says.
    RunEnded,
    /// A run has long had a call that waits beside a running body.
    CannotSuspend,
    /// A queue was paused.
    Paused,
    /// A queue was resumed.
    Resumed,
    /// A lock was granted with token `id`.
    LockAcquired,
    /// A lock was asked for while held; it lapses in `delay` ms.
    LockContended,
    /// A schedule enqueued `count` jobs, the first `delay` ms after its boundary.
    ScheduleFired,
    /// A stored schedule was passed over, for the reason in `detail`.
    ScheduleUnreadable,
    /// `count` events were trimmed before the consumer in `detail` had read them.
    EventsMissed,
    /// Something was stored while the clock was far ahead. `detail` says what was done, or what to do.
    ClockWasAhead,
    /// The database lacks this version's additions. `detail` says how to add them.
    NotMigrated,
    /// Nothing can be heard from Postgres, so waiters poll. `detail` says what to do.
    Polling,
    /// The setting, path or schedule in `name` may not do what was meant. `detail` says why, and what to do.
    Warning,
}

impl EventKind {
    /// The event's name in both languages.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Claimed => "claimed",
            Self::Acked => "acked",
            Self::Retried => "retried",
            Self::Died => "died",
            Self::Reclaimed => "reclaimed",
            Self::Refused => "refused",
            Self::StepDone => "stepDone",
            Self::StepFailed => "stepFailed",
            Self::RunSuspended => "runSuspended",
            Self::RunEnded => "runEnded",
            Self::CannotSuspend => "cannotSuspend",
            Self::Paused => "paused",
            Self::Resumed => "resumed",
            Self::LockAcquired => "lockAcquired",
            Self::LockContended => "lockContended",
            Self::ScheduleFired => "scheduleFired",
            Self::ScheduleUnreadable => "scheduleUnreadable",
            Self::Superseded => "superseded",
            Self::TimedOut => "timedOut",
            Self::SignalIgnored => "signalIgnored",
            Self::SettleFailed => "settleFailed",
            Self::AckRolledBack => "ackRolledBack",
            Self::EventsMissed => "eventsMissed",
            Self::ClockWasAhead => "clockWasAhead",
            Self::NotMigrated => "notMigrated",
            Self::Polling => "polling",
            Self::Warning => "warning",
        }
    }

    /// Whether somebody may have to act on it.
    pub fn is_warning(self) -> bool {
        match self {
            Self::Claimed | Self::Acked | Self::Retried | Self::Superseded | Self::Paused | Self::Resumed => false,
            Self::LockAcquired | Self::LockContended | Self::ScheduleFired => false,
            Self::Died | Self::Reclaimed | Self::Refused | Self::TimedOut | Self::ScheduleUnreadable => true,
            _ => self.has_no_other_trace(),
        }
    }

    /// Whether it tells of a fault that would otherwise go unseen, so that it is logged even where nobody listens.
    pub fn has_no_other_trace(self) -> bool {
        matches!(
            self,
            Self::SignalIgnored
                | Self::CannotSuspend
                | Self::SettleFailed
                | Self::AckRolledBack
                | Self::EventsMissed
                | Self::ClockWasAhead
                | Self::NotMigrated
                | Self::Polling
                | Self::Warning
        )
    }
}

impl Serialize for EventKind {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

/// One thing an operator may want to know. It never holds a payload or a handler's error text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Event {
    /// What happened.
    #[serde(rename = "type")]
    pub kind: EventKind,
    /// The queue, lock or schedule it happened to.
    pub name: Name,
    /// A job's id or a lock's token.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<i64>,
    /// The id of the run whose job that is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// How many jobs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    /// A span of the store's clock, in milliseconds.
    #[serde(rename = "delay", skip_serializing_if = "Option::is_none")]
    pub delay_ms: Option<i64>,
    /// A word or a sentence more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

impl Event {
    pub(crate) fn new(kind: EventKind, name: &Name) -> Self {
        Self { kind, name: name.clone(), id: None, run: None, count: None, delay_ms: None, detail: None }
    }

    /// A [`Warning`](EventKind::Warning) about `subject`.
    pub fn warning(subject: &str, detail: impl Into<String>) -> Self {
        Self::new(EventKind::Warning, &Name::stored(subject)).detail(detail)
    }

    pub(crate) fn id(self, id: i64) -> Self {
        Self { id: Some(id), ..self }
    }

    pub(crate) fn run(self, id: &str) -> Self {
        Self { run: Some(id.to_owned()), ..self }
    }

    pub(crate) fn count(self, count: u64) -> Self {
        Self { count: Some(count), ..self }
    }

    pub(crate) fn delay_ms(self, delay_ms: i64) -> Self {
        Self { delay_ms: Some(delay_ms), ..self }
    }

    pub(crate) fn detail(self, detail: impl Into<String>) -> Self {
        Self { detail: Some(detail.into()), ..self }
    }
}

/// What the earlier steps of an operation that [repeats](crate::Operation::REPEATS) have done.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    /// The count that the operation gives in the end.
    pub(crate) count: u64,
    /// The time of its first step. What falls due after that is left to the next call, so that this one ends.
    pub(crate) began_at: Option<i64>,
    /// A checksum of the next times that seemed to lie in the future, in the step before.
    pub(crate) seen_in_future: Option<i64>,
}

/// The wakes and events of one transaction. A rollback drops them.
#[derive(Debug, Default)]
pub struct Effects {
    /// Topics to wake, each once.
    pub wakes: Vec<Topic>,
    /// Events to report, in order.
    pub events: Vec<Event>,
    /// Whether the operation stopped at a limit, with upkeep left to do. On a SQLite file that others may be
    /// waiting for, the shell then leaves the write lock free for [`STEP_PAUSE_MS`](crate::timing::STEP_PAUSE_MS).
    pub cut_short: bool,
    /// The shell carries this from one step of an operation into the next.
    pub progress: Progress,
}

impl Effects {
    /// Adds a wake, unless it is there already.
    pub fn wake(&mut self, topic: Topic) {
        if !self.wakes.contains(&topic) {
            self.wakes.push(topic);
        }
    }

    /// Adds the effects of a later operation in the same transaction.
    pub fn absorb(&mut self, later: Self) {
        later.wakes.into_iter().for_each(|topic| self.wake(topic));
        self.events.extend(later.events);
    }
}
