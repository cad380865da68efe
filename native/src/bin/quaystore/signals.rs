//! Requests to stop: SIGTERM, Ctrl-C, and a terminal that closes.

use std::{future::poll_fn, io, task::Poll};

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{CtrlC as Signal, ctrl_c};

use crate::failure::{Exit, Failure, Result};

/// The signals. Once this exists, none of them ends the process by itself.
pub struct StopRequests(Vec<Signal>);

impl StopRequests {
    /// Starts to catch them.
    pub fn catch() -> Result<Self> {
        listen().map(Self).map_err(|cause| Failure::new(Exit::Failed, format!("cannot catch signals: {cause}")))
    }

    /// Waits for the next request.
    ///
    /// Cancel-safe.
    pub async fn next(&mut self) {
        poll_fn(|cx| match self.0.iter_mut().any(|signal| signal.poll_recv(cx).is_ready()) {
            true => Poll::Ready(()),
            false => Poll::Pending,
        })
        .await;
    }
}

#[cfg(unix)]
fn listen() -> io::Result<Vec<Signal>> {
    let hangup = heeds_hangups().then(SignalKind::hangup);
    [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(hangup).map(signal).collect()
}

#[cfg(windows)]
fn listen() -> io::Result<Vec<Signal>> {
    Ok(vec![ctrl_c()?])
}

/// Catching SIGHUP would undo `nohup`. Only Linux tells, without `unsafe`, whether it is ignored.
#[cfg(unix)]
fn heeds_hangups() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.is_some_and(|mask| mask & 1 == 0)
}
