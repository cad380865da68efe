//! Enqueuing, and a job's own options.

use std::time::{Duration, SystemTime};

use quaystore_core::{Name, Payload, queue as rules};
use serde::Serialize;

use super::{handle::Queue, options::budget};
use crate::{
    OnDuplicate, Result,
    api::{
        call::{Call, Route},
        call_builder::finishes_as_call,
        store::Store,
    },
    runtime::{
        clock::{epoch_ms, millis},
        codec,
    },
};

impl<T: Serialize, On: Clone> Queue<T, On> {
    /// Adds a job. Gives its id.
    pub fn enqueue(&self, payload: &T) -> Enqueue<i64, On> {
        self.builder([payload], |ids| ids.first().copied().unwrap_or_default())
    }

    /// Adds jobs that share their options, all or none. Gives their ids in order.
    pub fn enqueue_many<'a>(&self, payloads: impl IntoIterator<Item = &'a T>) -> Enqueue<Vec<i64>, On>
    where
        T: 'a,
    {
        self.builder(payloads, |ids| ids)
    }

    /// Adds jobs that each have their own options, all or none. Gives their ids in order.
    pub fn enqueue_each<'a>(&self, jobs: impl IntoIterator<Item = (&'a T, EnqueueOptions)>) -> Call<Vec<i64>, On>
    where
        T: 'a,
    {
        let mut batch = rules::Enqueue::new(self.rules.clone());
        let added = jobs.into_iter().try_for_each(|(payload, options)| {
            batch.add(vec![codec::encode(payload, self.route.max_payload_bytes())?], options.0?)
        });
        self.route.clone().call(added.map(|()| batch))
    }

    fn builder<'a, R>(&self, payloads: impl IntoIterator<Item = &'a T>, map: fn(Vec<i64>) -> R) -> Enqueue<R, On>
    where
        T: 'a,
    {
        let payloads = payloads.into_iter().map(|payload| codec::encode(payload, self.route.max_payload_bytes()));
        let route = self.route.clone();
        let queue = self.rules.clone();
        Enqueue { route, queue, payloads: payloads.collect(), options: EnqueueOptions::new(), map }
    }
}

/// Jobs about to be enqueued. Set their options, then await it; it is a [`Call`] in all else.
#[must_use = "nothing is enqueued until this is awaited or run"]
pub struct Enqueue<R, On = Store> {
    route: Route<On>,
    queue: rules::Queue,
    payloads: Result<Vec<Payload>>,
    options: EnqueueOptions,
    map: fn(Vec<i64>) -> R,
}

impl<R, On> std::fmt::Debug for Enqueue<R, On> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Enqueue").field("options", &self.options).finish_non_exhaustive()
    }
}

impl<R: Send + 'static, On> Enqueue<R, On> {
    /// Replaces all the options at once.
    pub fn options(self, options: EnqueueOptions) -> Self {
        Self { options, ..self }
    }

    fn into_call(self) -> Call<R, On> {
        let mut batch = rules::Enqueue::new(self.queue);
        let added = self.payloads.and_then(|payloads| batch.add(payloads, self.options.0?));
        self.route.call_mapped(added.map(|()| batch), self.map)
    }
}

finishes_as_call!(Enqueue<R> -> R);

/// One job's options. A bad one is reported by the enqueue.
#[derive(Clone, Debug)]
#[must_use]
pub struct EnqueueOptions(Result<rules::EnqueueOptions>);

impl EnqueueOptions {
    /// Options with nothing set.
    pub fn new() -> Self {
        Self(Ok(rules::EnqueueOptions::default()))
    }
}

impl Default for EnqueueOptions {
    fn default() -> Self {
        Self::new()
    }
}

/// Declares each option once, for [`EnqueueOptions`] and for [`Enqueue`].
macro_rules! job_options {
    ($($(#[$doc:meta])+ $method:ident($value:ident: $type:ty) { $field:ident: $stored:expr })+) => {
        impl EnqueueOptions {
            $($(#[$doc])+
            pub fn $method(self, $value: $type) -> Self {
                Self(self.0.and_then(|options| Ok(rules::EnqueueOptions { $field: $stored, ..options })))
            })+
        }

        impl<R, On> Enqueue<R, On> {
            $($(#[$doc])+
            pub fn $method(self, $value: $type) -> Self {
                Self { options: self.options.$method($value), ..self }
            })+
        }
    };
}

job_options! {
    /// How long until the job is ready. It wins over `run_at`.
    delay(delay: Duration) { delay_ms: Some(millis(delay)) }
    /// When the job is ready. A time in the past puts it ahead of later ones.
    run_at(time: SystemTime) { run_at: Some(epoch_ms(time)) }
    /// Higher runs first. The default is 0.
    priority(priority: i64) { priority: priority }
    /// How many claims the job gets; `u32::MAX` for no limit. It wins over the queue's.
    max_attempts(attempts: u32) { max_attempts: Some(budget(attempts)) }
    /// How long after the enqueue the job can no longer be claimed.
    expires_in(after: Duration) { expires_in_ms: Some(millis(after)) }
    /// The tenant or entity that per-key order and limits go by.
    key(key: &str) { key: Some(Name::label("key", key)?) }
    /// While a job with this key is pending or processing, no second is made, and its id is given.
    dedupe_key(key: &str) { dedupe_key: Some(Name::label("dedupe key", key)?) }
    /// What to do if the dedupe key is live.
    on_duplicate(policy: OnDuplicate) { on_duplicate: Some(policy) }
    /// A struct or a map, of at most 4 KiB as JSON, that travels beside the payload. A trace's context is one.
    meta(meta: &impl Serialize) { meta: Some(rules::Meta::encoded(codec::to_json("meta", meta)?)?) }
}
