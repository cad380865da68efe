//! Starting the backend's threads, and waiting for them without the cost of a sleep.

use std::{
    sync::LazyLock,
    thread::JoinHandle,
    time::{Duration, Instant},
};

use tokio::sync::oneshot;

use crate::{Error, ErrorCode, Result};

/// How long a thread watches for its next message before it sleeps. A caller in a loop is back
/// within this, and waking a thread costs about as much as a commit.
static SPIN: LazyLock<Duration> = LazyLock::new(|| {
    let has_spare_core = std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1);
    Duration::from_micros(if has_spare_core { 50 } else { 0 })
});

pub(super) fn spin_until(mut is_ready: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_ready() && started.elapsed() < *SPIN {
        std::hint::spin_loop();
    }
}

/// A reply that never comes means that the thread has ended.
pub(super) async fn answer<T>(reply: oneshot::Receiver<Result<T>>) -> Result<T> {
    reply.await.unwrap_or_else(|_| Err(Error::closed()))
}

/// Awaits a reply that is expected within moments. Other tasks run meanwhile, but the runtime's thread
/// does not go to sleep, since waking it would take about as long as the call does.
pub(super) async fn prompt_answer<T>(reply: oneshot::Receiver<Result<T>>) -> Result<T> {
    let sent = Instant::now();
    while reply.is_empty() && sent.elapsed() < 5 * *SPIN {
        tokio::task::yield_now().await;
    }
    answer(reply).await
}

pub(super) fn spawn(role: &str, body: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    std::thread::Builder::new().name(format!("quay-{role}")).spawn(body).map_err(|cause| {
        Error::new(ErrorCode::Database, format!("the store's {role} thread cannot start: {cause}")).caused_by(cause)
    })
}
