//! Looking for a transaction pooler that nobody mentioned.

use quaystore_core::postgres::{PROBE_WITHIN_MS, PoolerProbe, ProbeStep, WHO_SERVES};
use tokio::time::timeout;

use super::driver::{ListenTo, Listening, listener_is_silent};
use crate::{Result, runtime::clock};

/// Gives a connection with a session to itself, or `None` if the sessions there are shared with other clients.
pub(super) async fn own_session(server: &dyn ListenTo) -> Result<Option<Box<dyn Listening>>> {
    let mut probe = PoolerProbe::new(server.application_name());
    let mut connections = Vec::new();
    let mut index = 0;
    loop {
        if index == connections.len() {
            connections.push(server.connect().await?);
        }
        let answer = timeout(clock::duration(PROBE_WITHIN_MS), connections[index].ask(WHO_SERVES, &|_| {}));
        let answer = answer.await.map_err(|_| listener_is_silent())??;
        match probe.answer(&answer.unwrap_or_default()) {
            ProbeStep::Ask(next) => index = next,
            ProbeStep::OwnSessions => return Ok(connections.pop()),
            ProbeStep::SharedSessions => return Ok(None),
        }
    }
}
