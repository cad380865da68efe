//! Workers. They wait and call, and the core's `Worker` decides.

mod builder;
mod driver;
mod handler;

pub use builder::{Worker, WorkerBuilder};
pub use handler::{HandlerResult, PermanentError};
