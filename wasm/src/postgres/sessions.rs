//! What one store's sessions share, and the step machines that run on them.

use std::{rc::Rc, sync::Arc};

use js_sys::{Array, Date, JSON, Math};
use quaystore_core::{
    Effects, Error, ErrorCode, Inputs, Result, Topic,
    postgres::{self, Form, Group, Lane, Mode, Session, Setup, SharedEnqueues, SharedJobs, StepMachine, UnsentWakes},
    queue::Enqueue,
    schema::{FormatWatch, ReadFormat},
    sql::SchemaName,
};
use wasm_bindgen::prelude::*;

use super::{operation::Operation, steps::Steps};
use crate::{
    convert::to_json, failure::Thrown, process::this_process, reply::reply, work::Running, zones::zone_offset,
};

/// The core's `Place`.
#[wasm_bindgen]
#[derive(Clone, Copy)]
pub enum Place {
    /// It has the connection to itself.
    Alone,
    /// In `store.transaction`.
    StoreTransaction,
    /// In a transaction of the caller's driver.
    ForeignTransaction,
    /// The same, if it may have ended already.
    UnprovenTransaction,
}

/// One store's share of the core. Each `now_ms` is the time on the user's clock, if there is one.
#[wasm_bindgen]
pub struct Sessions {
    setup: Arc<Setup>,
    format: Rc<FormatWatch>,
    wants_events: bool,
    enqueues: SharedEnqueues<u32>,
    wakes: UnsentWakes,
}

/// Enqueues that go in one statement.
#[wasm_bindgen]
pub struct EnqueueGroup {
    lane: Lane,
    tickets: Vec<u32>,
    jobs: Rc<SharedJobs>,
}

#[wasm_bindgen]
impl EnqueueGroup {
    /// Whose they are, in the order of their results.
    pub fn tickets(&self) -> Vec<u32> {
        self.tickets.clone()
    }

    /// An operation for each ticket.
    pub fn apart(&self) -> Vec<Operation> {
        self.jobs.apart().into_iter().map(|enqueue| Operation::of(Box::new(enqueue))).collect()
    }
}

impl From<Group<u32>> for EnqueueGroup {
    fn from(group: Group<u32>) -> Self {
        Self { lane: group.lane, tickets: group.callers, jobs: Rc::new(group.jobs) }
    }
}

/// The time and the format, as one machine sees them.
struct Outside {
    format: Rc<FormatWatch>,
    now_ms: Option<i64>,
}

impl Outside {
    fn host_time_ms(&self) -> i64 {
        self.now_ms.unwrap_or_else(|| Date::now() as i64)
    }

    fn inputs(&self) -> Inputs {
        let seed = Math::random().to_bits();
        Inputs { now_ms: self.now_ms, seed, zone_offset, has_additions: self.format.has_additions(), this_process }
    }

    /// Now and then, makes sure that no newer version has migrated the database, and looks for the additions.
    async fn check_format(&self, session: &mut Session) -> Result<()> {
        let now_ms = self.host_time_ms();
        if self.format.is_due(now_ms) {
            let (format, _) = session.perform(&ReadFormat, self.inputs()).await?;
            self.format.saw(format, now_ms);
        }
        Ok(())
    }
}

fn parsed(json: &str) -> Result<JsValue> {
    JSON::parse(json).map_err(|_| Error::new(ErrorCode::Codec, "the reply is too large for this runtime"))
}

#[wasm_bindgen]
impl Sessions {
    /// JavaScript's pools are all treated as the application's, since any URL may lead to a pooler.
    #[wasm_bindgen(constructor)]
    pub fn new(schema: &str, is_behind_pooler: bool, lock_timeout_ms: f64, wants_events: bool) -> Result<Self, Thrown> {
        let mode = if is_behind_pooler { Mode::Pooled } else { Mode::Borrowed };
        Ok(Self {
            setup: Setup::new(SchemaName::new(schema)?, mode, lock_timeout_ms as i64),
            format: Rc::default(),
            wants_events,
            enqueues: SharedEnqueues::default(),
            wakes: UnsentWakes::default(),
        })
    }

    /// The SQL that begins a transaction of the caller's.
    #[wasm_bindgen(js_name = beginForCaller)]
    pub fn begin_for_caller(&self) -> String {
        self.setup.begin_for_caller()
    }

    /// Opens the store. The output is the error that kept it from migrating, or null.
    pub fn open(&self, migrate: bool, now_ms: Option<f64>) -> Steps {
        self.steps(Place::Alone, now_ms, |mut session, outside| {
            Box::pin(async move {
                let opened = postgres::open(&mut session, migrate, outside.inputs()).await?;
                outside.format.saw(opened.format, outside.host_time_ms());
                let effects = Effects { events: opened.format.warning().into_iter().collect(), ..Effects::default() };
                let reply: Array = parsed(&reply("null", &effects, true, false)?)?.unchecked_into();
                if let Some(refusal) = opened.refusal {
                    reply.set(0, Thrown::from(refusal).0);
                }
                Ok(reply.into())
            })
        })
    }

    /// Runs an operation, or one step of one that repeats.
    pub fn perform(&self, operation: &Operation, place: Place, now_ms: Option<f64>) -> Steps {
        let operation = operation.clone();
        let wants_events = self.wants_events;
        self.steps(place, now_ms, move |mut session, outside| {
            Box::pin(async move {
                // In the caller's transaction, nothing may come between the call and its first statement.
                if matches!(place, Place::Alone | Place::StoreTransaction) {
                    outside.check_format(&mut session).await?;
                }
                let (output, effects) = session.perform(&operation, outside.inputs()).await?;
                parsed(&reply(&output, &effects, wants_events, operation.work.repeats())?)
            })
        })
    }

    /// Takes the jobs of an operation that is shareable. Gives a group if one is to be sent now.
    pub fn arrive(&mut self, operation: &mut Operation, ticket: u32) -> Option<EnqueueGroup> {
        self.enqueues.arrive(operation.downcast::<Enqueue>()?.take(), ticket).map(Into::into)
    }

    /// Takes back a ticket's jobs, and gives whether they were still unsent.
    pub fn withdraw(&mut self, ticket: u32) -> bool {
        self.enqueues.withdraw(|caller| *caller == ticket)
    }

    /// Sends a group. The output is each ticket's ids, or null if they are to be sent apart.
    #[wasm_bindgen(js_name = enqueueTogether)]
    pub fn enqueue_together(&self, group: &EnqueueGroup, now_ms: Option<f64>) -> Steps {
        let jobs = group.jobs.clone();
        self.steps(Place::Alone, now_ms, |mut session, outside| {
            Box::pin(async move {
                outside.check_format(&mut session).await?;
                let (ids, effects) = postgres::enqueue_together(&mut session, &jobs, outside.inputs()).await?;
                parsed(&reply(&to_json(&ids)?, &effects, false, false)?)
            })
        })
    }

    /// A group has ended, in whatever way. Gives the one to send in its place.
    pub fn finished(&mut self, group: EnqueueGroup) -> Option<EnqueueGroup> {
        self.enqueues.finished(&group.lane).map(Into::into)
    }

    /// Adds a wake for other stores.
    #[wasm_bindgen(js_name = addWake)]
    pub fn add_wake(&mut self, topic: &str) {
        self.wakes.add(Topic::decode(topic));
    }

    /// The operation that sends the wakes, if there are any.
    #[wasm_bindgen(js_name = takeWakes)]
    pub fn take_wakes(&mut self) -> Option<Operation> {
        Some(Operation::of(Box::new(self.wakes.take()?)))
    }

    /// Says whether they were sent. Gives how long to wait before taking more.
    #[wasm_bindgen(js_name = wakesEnded)]
    pub fn wakes_ended(&mut self, were_sent: bool) -> f64 {
        (if were_sent { self.wakes.sent() } else { self.wakes.failed() }) as f64
    }
}

impl Sessions {
    fn steps(
        &self,
        place: Place,
        now_ms: Option<f64>,
        rules: impl FnOnce(Session, Outside) -> Running<'static, JsValue>,
    ) -> Steps {
        let place = match place {
            Place::Alone => postgres::Place::Alone,
            Place::StoreTransaction => postgres::Place::StoreTransaction,
            Place::ForeignTransaction => postgres::Place::ForeignTransaction,
            Place::UnprovenTransaction => postgres::Place::UnprovenTransaction,
        };
        let outside = Outside { format: self.format.clone(), now_ms: now_ms.map(|ms| ms as i64) };
        Steps(StepMachine::new(|wire| rules(Session::new(wire, self.setup.clone(), Form::Text, place), outside)))
    }
}
