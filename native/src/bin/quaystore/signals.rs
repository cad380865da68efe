//! Requests to stop: SIGTERM, and Ctrl-C.

use std::io;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{CtrlBreak, CtrlC, ctrl_break, ctrl_c};

use crate::failure::{Exit, Failure, Result};

/// The two signals. Once this exists, neither ends the process by itself.
#[cfg(unix)]
pub struct StopRequests(Signal, Signal);

/// The two console events. Once this exists, neither ends the process by itself.
#[cfg(windows)]
pub struct StopRequests(CtrlC, CtrlBreak);

impl StopRequests {
    /// Starts to catch them.
    pub fn catch() -> Result<Self> {
        Self::listen().map_err(|cause| Failure::new(Exit::Failed, format!("cannot catch signals: {cause}")))
    }

    #[cfg(unix)]
    fn listen() -> io::Result<Self> {
        Ok(Self(signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?))
    }

    #[cfg(windows)]
    fn listen() -> io::Result<Self> {
        Ok(Self(ctrl_c()?, ctrl_break()?))
    }

    /// Waits for the next request.
    ///
    /// Cancel-safe.
    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.0.recv() => {}
            _ = self.1.recv() => {}
        }
    }
}
