//! The queue handle.

use std::{marker::PhantomData, time::SystemTime};

use quaystore_core::{Name, queue as rules};

use super::info::JobInfo;
use crate::{
    JobState, Result,
    api::{
        call::{Call, Join, Route},
        store::Store,
    },
    runtime::clock,
};

impl Store {
    /// A handle on the queue `name`, whose payloads are `T`. Nothing needs registering.
    pub fn queue<T>(&self, name: &str) -> Result<Queue<T>> {
        Queue::new(self.route(), Name::new("queue name", name)?)
    }

    /// A handle on the outbox `name`: a queue apart from the others, with defaults that suit
    /// delivery to another system (5 attempts, claims of 60 s).
    pub fn outbox<T>(&self, name: &str) -> Result<Queue<T>> {
        Queue::new(self.route(), Name::outbox(name)?)
    }
}

/// A handle on one queue or outbox, whose payloads are `T`.
///
/// `On` is where its calls go: the store, or a transaction that it was made [`within`](Self::within).
/// Methods that return a [`Call`] or a builder have its cancel safety.
pub struct Queue<T, On = Store> {
    pub(crate) route: Route<On>,
    pub(crate) rules: rules::Queue,
    payload: PhantomData<fn(T) -> T>,
}

impl<T, On: Clone> Clone for Queue<T, On> {
    fn clone(&self) -> Self {
        Self { route: self.route.clone(), rules: self.rules.clone(), payload: PhantomData }
    }
}

impl<T, On> std::fmt::Debug for Queue<T, On> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Queue").field(&self.rules.name.given()).finish()
    }
}

impl<T, On: Clone> Queue<T, On> {
    pub(crate) fn new(route: Route<On>, name: Name) -> Result<Self> {
        Ok(Self::of(route, rules::Queue::new(name, rules::QueueOptions::default())?))
    }

    pub(crate) fn of(route: Route<On>, rules: rules::Queue) -> Self {
        Self { route, rules, payload: PhantomData }
    }

    /// The queue's name.
    pub fn name(&self) -> &str {
        self.rules.name.given()
    }

    /// The same queue, with its calls inside `tx`.
    pub fn within<'t, Tx: Join>(&self, tx: &'t Tx) -> Queue<T, &'t Tx> {
        Queue { route: self.route.within(tx), rules: self.rules.clone(), payload: PhantomData }
    }

    /// The same queue, with its calls inside your sqlx transaction. Pass `&mut tx`.
    #[cfg(feature = "sqlx")]
    pub fn within_sqlx<'t>(&self, tx: &'t mut sqlx::PgConnection) -> Queue<T, crate::SqlxTransaction<'t>> {
        Queue { route: self.route.within_sqlx(tx), rules: self.rules.clone(), payload: PhantomData }
    }

    /// Reads a live or dead job.
    pub fn get(&self, id: i64) -> Call<Option<JobInfo>, On> {
        self.route.clone().call_mapped(Ok(rules::Get { queue: self.stored_name(), id }), |job| job.map(JobInfo))
    }

    /// Deletes a pending or processing job, whoever holds it. Gives whether there was one.
    pub fn cancel(&self, id: i64) -> Call<bool, On> {
        self.route.clone().call(Ok(rules::Cancel { queue: self.stored_name(), id }))
    }

    /// Deletes every job in a state. Gives how many.
    pub fn purge(&self, state: JobState) -> Call<u64, On> {
        self.route.clone().call(Ok(rules::Purge { queue: self.stored_name(), state, ids: None }))
    }

    /// Deletes those of these jobs that are in a state. Gives how many.
    pub fn purge_ids(&self, state: JobState, ids: impl IntoIterator<Item = i64>) -> Call<u64, On> {
        let ids = Some(ids.into_iter().collect());
        self.route.clone().call(Ok(rules::Purge { queue: self.stored_name(), state, ids }))
    }

    /// Returns these dead jobs to pending, with a fresh budget and no expiry. Gives the ids of those
    /// it revived: it passes over a job whose dedupe key is live.
    pub fn redrive(&self, ids: impl IntoIterator<Item = i64>) -> Call<Vec<i64>, On> {
        self.route.clone().call(Ok(rules::Redrive { queue: self.stored_name(), ids: Some(ids.into_iter().collect()) }))
    }

    /// [Redrives](Self::redrive) every dead job.
    pub fn redrive_all(&self) -> Call<Vec<i64>, On> {
        self.route.clone().call(Ok(rules::Redrive { queue: self.stored_name(), ids: None }))
    }

    pub(crate) fn stored_name(&self) -> Name {
        self.rules.name.clone()
    }
}

impl<T> Queue<T> {
    /// Makes expired jobs dead, and deletes dead jobs and results that are past their time. Gives how
    /// many expired. Workers do this by themselves.
    pub fn sweep(&self) -> Call<u64> {
        self.route.clone().call(Ok(rules::Sweep(self.stored_name())))
    }

    /// Stops claims in every process. Enqueues go on.
    pub fn pause(&self) -> Call<()> {
        self.route.clone().call(Ok(rules::Pause { queue: self.stored_name(), until: None }))
    }

    /// Stops claims in every process until `time`.
    pub fn pause_until(&self, time: SystemTime) -> Call<()> {
        self.route.clone().call(Ok(rules::Pause { queue: self.stored_name(), until: Some(clock::epoch_ms(time)) }))
    }

    /// Ends a pause.
    pub fn resume(&self) -> Call<()> {
        self.route.clone().call(Ok(rules::Resume(self.stored_name())))
    }
}
