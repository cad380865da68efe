//! A connection string, read with the environment that JavaScript supplies.

use quaystore_core::postgres::{
    self, Address, AddressOptions, Attempt, Environment, File, HostSearch, PoolerProbe, ProbeStep,
};
use serde_json::json;
use wasm_bindgen::prelude::*;

use crate::{
    convert::{from_js, to_js},
    failure::Thrown,
};

#[wasm_bindgen]
extern "C" {
    /// The TypeScript's `Environment`. None of its methods throws.
    pub type HostEnvironment;

    #[wasm_bindgen(method, js_name = variable)]
    fn host_variable(this: &HostEnvironment, name: &str) -> Option<String>;
    #[wasm_bindgen(method, js_name = bytesOf)]
    fn bytes_of(this: &HostEnvironment, path: &str) -> Option<Vec<u8>>;
    #[wasm_bindgen(method, js_name = isPrivate)]
    fn is_private(this: &HostEnvironment, path: &str) -> bool;
    #[wasm_bindgen(method, js_name = user)]
    fn host_user(this: &HostEnvironment) -> Option<String>;
    #[wasm_bindgen(method, js_name = home)]
    fn host_home(this: &HostEnvironment) -> Option<String>;
    #[wasm_bindgen(method, getter, js_name = isWindows)]
    fn host_is_windows(this: &HostEnvironment) -> bool;
}

impl Environment for HostEnvironment {
    fn variable(&self, name: &str) -> Option<String> {
        self.host_variable(name)
    }

    fn file(&self, path: &str) -> Option<File> {
        Some(File { bytes: self.bytes_of(path)?, is_private: self.is_private(path) })
    }

    fn user(&self) -> Option<String> {
        self.host_user()
    }

    fn home(&self) -> Option<String> {
        self.host_home()
    }

    fn is_windows(&self) -> bool {
        self.host_is_windows()
    }
}

/// An address, and the search among its hosts.
#[wasm_bindgen]
pub struct Server {
    address: Address,
    search: HostSearch,
}

#[wasm_bindgen]
impl Server {
    /// Reads a URL or a keyword string.
    #[wasm_bindgen(constructor)]
    pub fn new(text: &str, pg_environment: bool, environment: &HostEnvironment) -> Result<Server, Thrown> {
        let address = Address::read(text, AddressOptions { roots: None, pg_environment }, environment)?;
        Ok(Self { search: HostSearch::new(&address), address })
    }

    /// Gives its `Address`.
    pub fn address(&self) -> Result<JsValue, Thrown> {
        Ok(to_js(&self.address)?)
    }

    /// Gives the `Attempt`s to make for a new connection, in order.
    pub fn attempts(&self, seed: u32) -> Result<JsValue, Thrown> {
        let with_check = |each: Attempt| json!({ "host": each.host, "kind": each.kind, "check": each.kind.check() });
        Ok(to_js(&self.search.attempts(seed.into()).into_iter().map(with_check).collect::<Vec<_>>())?)
    }

    /// One of them has given a session.
    pub fn succeeded(&self, attempt: JsValue) -> Result<(), Thrown> {
        self.search.succeeded(from_js(attempt)?);
        Ok(())
    }
}

/// The error of a host that gave no session in time.
#[wasm_bindgen(js_name = noSessionInTime)]
pub fn no_session_in_time(timeout_ms: f64) -> JsValue {
    Thrown::from(postgres::no_session_in_time(timeout_ms as i64)).0
}

/// The error of a session that its check refused.
#[wasm_bindgen(js_name = wrongKindOfSession)]
pub fn wrong_kind_of_session(reason: &str) -> JsValue {
    Thrown::from(postgres::wrong_kind_of_session(reason)).0
}

/// The error of a search, from each attempt's host and message.
#[wasm_bindgen(js_name = noHostWillDo)]
pub fn no_host_will_do(hosts: Vec<usize>, messages: Vec<String>) -> JsValue {
    Thrown::from(postgres::no_host_will_do(hosts.into_iter().zip(messages))).0
}

/// The core's [`PoolerProbe`].
#[wasm_bindgen(js_name = PoolerProbe)]
pub struct Probe(PoolerProbe);

#[wasm_bindgen(js_class = PoolerProbe)]
impl Probe {
    /// The first question is for connection 0.
    #[wasm_bindgen(constructor)]
    pub fn new(application_name: &str) -> Self {
        Self(PoolerProbe::new(application_name))
    }

    /// What to ask.
    pub fn question(&self) -> String {
        postgres::WHO_SERVES.to_owned()
    }

    /// Gives the number of the connection to ask next, or else whether sessions are shared.
    pub fn answer(&mut self, answer: &str) -> JsValue {
        match self.0.answer(answer) {
            ProbeStep::Ask(connection) => connection.into(),
            ProbeStep::OwnSessions => false.into(),
            ProbeStep::SharedSessions => true.into(),
        }
    }
}
