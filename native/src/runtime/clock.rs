//! The manual clock, and the host's time zones.

use std::{
    sync::{Arc, Mutex, Weak},
    time::{Duration, SystemTime},
};

use quaystore_core::number::MAX;
pub(crate) use quaystore_core::time::{duration, epoch_ms, instant, millis};

use super::{hub::Hub, mutex::locked};

/// A clock that moves only when told to, so that tests of delays, retries and schedules never sleep.
/// Clones share one time.
#[derive(Clone, Debug)]
pub struct ManualClock(Arc<Mutex<State>>);

#[derive(Debug)]
struct State {
    now_ms: i64,
    /// The sum of its moves forward, which workers add to real time.
    advanced_ms: i64,
    stores: Vec<Weak<Hub>>,
}

impl ManualClock {
    /// A clock that stands at `start`.
    pub fn new(start: SystemTime) -> Self {
        Self(Arc::new(Mutex::new(State { now_ms: epoch_ms(start).max(0), advanced_ms: 0, stores: Vec::new() })))
    }

    /// The time it shows.
    pub fn now(&self) -> SystemTime {
        instant(self.now_ms())
    }

    /// Moves it forward, and wakes the workers and runners of the stores that use it.
    pub fn advance(&self, by: Duration) {
        self.change(|now_ms| now_ms + millis(by));
    }

    /// Sets it, backward too.
    pub fn set(&self, time: SystemTime) {
        self.change(|_| epoch_ms(time));
    }

    fn change(&self, to: impl FnOnce(i64) -> i64) {
        let mut state = locked(&self.0);
        let now_ms = to(state.now_ms).clamp(0, MAX);
        state.advanced_ms = state.advanced_ms.saturating_add((now_ms - state.now_ms).max(0));
        state.now_ms = now_ms;
        state.stores.retain(|hub| hub.upgrade().inspect(|hub| hub.wake_all()).is_some());
    }

    pub(crate) fn now_ms(&self) -> i64 {
        locked(&self.0).now_ms
    }

    pub(crate) fn advanced_ms(&self) -> i64 {
        locked(&self.0).advanced_ms
    }

    pub(crate) fn drive(&self, hub: &Arc<Hub>) {
        locked(&self.0).stores.push(Arc::downgrade(hub));
    }
}

/// Caps a wait at a length that can be added to any `Instant`.
pub(crate) fn bounded(wait: Duration) -> Duration {
    wait.min(Duration::from_secs(30 * 365 * 86_400))
}

pub(crate) fn zone_offset(zone: &str, at_s: i64) -> Option<i32> {
    let zone = jiff::tz::TimeZone::get(zone).ok().filter(|zone| !zone.is_unknown())?;
    Some(zone.to_offset(jiff::Timestamp::from_second(at_s).ok()?).seconds())
}
