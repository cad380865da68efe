//! Everything that quaystore tells `tracing`, from every thread. Tests find their own events by name.

use std::{
    io::Write,
    sync::{LazyLock, Mutex},
};

use serde_json::Value;
use tracing_subscriber::{filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

static TEXT: Mutex<Vec<u8>> = Mutex::new(Vec::new());

struct Sink;

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        TEXT.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// Starts recording, for the rest of the process.
pub fn record() {
    static STARTED: LazyLock<()> = LazyLock::new(|| {
        let layer = tracing_subscriber::fmt::layer().json().flatten_event(true).with_writer(|| Sink);
        tracing_subscriber::registry()
            .with(layer)
            .with(Targets::new().with_target("quaystore", tracing::Level::DEBUG))
            .init();
    });
    *STARTED
}

pub fn text() -> String {
    String::from_utf8_lossy(&TEXT.lock().unwrap()).into_owned()
}

/// The events that hold `needle` anywhere.
pub fn events(needle: &str) -> Vec<Value> {
    text().lines().filter(|line| line.contains(needle)).map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Starts recording, and gives a name that no other test's events have.
pub fn unique_name() -> String {
    record();
    format!("name-{}", fastrand::u64(..))
}

/// The events of one kind about the queue, lock or stream `name`.
pub fn of_kind(name: &str, kind: &str) -> Vec<Value> {
    events(name).into_iter().filter(|event| event["event"] == kind).collect()
}
