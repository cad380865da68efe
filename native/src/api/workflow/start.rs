//! Starting runs.

use std::time::Duration;

use quaystore_core::{Name, Payload, queue, workflow as rules};
use serde::Serialize;

use super::handle::Workflow;
use crate::{
    Result,
    api::{
        call::{Call, Route},
        call_builder::finishes_as_call,
        store::Store,
    },
    runtime::{clock::millis, codec},
};

impl<I: Serialize, O, On: Clone> Workflow<I, O, On> {
    /// Starts a run. Gives its id. If a run with that id is live or still kept, it starts nothing.
    pub fn start(&self, input: &I) -> StartRun<On> {
        let route = self.queue.route.clone();
        let input = codec::encode(input, route.max_payload_bytes());
        StartRun { route, workflow: self.queue.rules.clone(), input, options: StartOptions::new() }
    }

    /// Starts runs that share their options, all or none. Gives their ids in order, which are random.
    pub fn start_many<'a>(&self, inputs: impl IntoIterator<Item = &'a I>) -> StartRuns<On>
    where
        I: 'a,
    {
        let route = self.queue.route.clone();
        let inputs = inputs.into_iter().map(|input| codec::encode(input, route.max_payload_bytes())).collect();
        StartRuns { route, workflow: self.queue.rules.clone(), inputs, options: StartOptions::new() }
    }

    /// Starts runs that each have their own options, all or none. Gives their ids in order.
    pub fn start_each<'a>(&self, runs: impl IntoIterator<Item = (&'a I, StartOptions)>) -> Call<Vec<String>, On>
    where
        I: 'a,
    {
        let route = self.queue.route.clone();
        let max_bytes = route.max_payload_bytes();
        let runs: Result<_> =
            runs.into_iter().map(|(input, options)| Ok((codec::encode(input, max_bytes)?, options.0?))).collect();
        route.call(runs.and_then(|runs| rules::Start::new(self.queue.rules.clone(), runs)))
    }
}

/// A run about to be started. Set its options, then await it; it is a [`Call`] in all else.
#[must_use = "nothing is started until this is awaited or run"]
pub struct StartRun<On = Store> {
    route: Route<On>,
    workflow: queue::Queue,
    input: Result<Payload>,
    options: StartOptions,
}

impl<On> std::fmt::Debug for StartRun<On> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("StartRun").field("options", &self.options).finish_non_exhaustive()
    }
}

impl<On> StartRun<On> {
    /// Replaces all the options at once.
    pub fn options(self, options: StartOptions) -> Self {
        Self { options, ..self }
    }

    fn into_call(self) -> Call<String, On> {
        let start = self.input.and_then(|input| rules::Start::new(self.workflow, vec![(input, self.options.0?)]));
        self.route.call_mapped(start, |mut ids| ids.pop().unwrap_or_default())
    }
}

finishes_as_call!(StartRun -> String);

/// Runs about to be started. Set the options that they share, then await it; it is a [`Call`] in all else.
#[must_use = "nothing is started until this is awaited or run"]
pub struct StartRuns<On = Store> {
    route: Route<On>,
    workflow: queue::Queue,
    inputs: Result<Vec<Payload>>,
    options: StartOptions,
}

impl<On> std::fmt::Debug for StartRuns<On> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("StartRuns").field("options", &self.options).finish_non_exhaustive()
    }
}

impl<On> StartRuns<On> {
    /// The tenant or entity that per-key controls go by.
    pub fn key(self, key: &str) -> Self {
        Self { options: self.options.key(key), ..self }
    }

    /// How long until they begin.
    pub fn delay(self, delay: Duration) -> Self {
        Self { options: self.options.delay(delay), ..self }
    }

    /// Higher runs first. The default is 0.
    pub fn priority(self, priority: i64) -> Self {
        Self { options: self.options.priority(priority), ..self }
    }

    fn into_call(self) -> Call<Vec<String>, On> {
        let start = self.inputs.and_then(|inputs| {
            let options = self.options.0?;
            rules::Start::new(self.workflow, inputs.into_iter().map(|input| (input, options.clone())).collect())
        });
        self.route.call(start)
    }
}

finishes_as_call!(StartRuns -> Vec<String>);

/// One run's options. A bad one is reported by the start.
#[derive(Clone, Debug)]
#[must_use]
pub struct StartOptions(Result<rules::StartOptions>);

impl StartOptions {
    /// Options with nothing set.
    pub fn new() -> Self {
        Self(Ok(rules::StartOptions::default()))
    }
}

impl Default for StartOptions {
    fn default() -> Self {
        Self::new()
    }
}

/// Declares each option once, for [`StartOptions`] and for [`StartRun`].
macro_rules! run_options {
    ($($(#[$doc:meta])+ $method:ident($value:ident: $type:ty) { $field:ident: $stored:expr })+) => {
        impl StartOptions {
            $($(#[$doc])+
            pub fn $method(self, $value: $type) -> Self {
                Self(self.0.and_then(|options| Ok(rules::StartOptions { $field: $stored, ..options })))
            })+
        }

        impl<On> StartRun<On> {
            $($(#[$doc])+
            pub fn $method(self, $value: $type) -> Self {
                Self { options: self.options.$method($value), ..self }
            })+
        }
    };
}

run_options! {
    /// Its id, which is unique within the workflow. By default it gets a random one.
    id(id: &str) { id: Some(Name::label("run id", id)?) }
    /// The tenant or entity that per-key controls go by.
    key(key: &str) { key: Some(Name::label("key", key)?) }
    /// How long until it begins.
    delay(delay: Duration) { delay_ms: Some(millis(delay)) }
    /// Higher runs first. The default is 0.
    priority(priority: i64) { priority: priority }
}
