//! Workers. They wait and call, and the core's `Worker` decides.

mod builder;
mod bundle;
mod driver;
mod handler;

pub use builder::{Worker, WorkerBuilder};
pub use bundle::BatchWorkerBuilder;
pub use handler::{HandlerResult, PermanentError};
pub(crate) use handler::{ending_of, panic_error};
