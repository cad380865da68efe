//! What every part of a store has in common: its options, wakes, listeners, clock and telemetry.
//!
//! Nothing here imports from `backend` or `api`.

pub(crate) mod awaited;
pub(crate) mod causes;
pub(crate) mod clock;
pub(crate) mod codec;
pub(crate) mod hub;
pub(crate) mod listeners;
mod mutex;
mod options;
pub(crate) mod outage;
mod state;
pub(crate) mod telemetry;
pub(crate) mod value;
pub(crate) mod worker_handle;

pub(crate) use mutex::locked;
pub use options::Durability;
pub(crate) use options::Options;
pub(crate) use state::StoreState;
