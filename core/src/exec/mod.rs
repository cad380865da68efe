//! How the rules reach a database: an [`Operation`] runs over an [`Executor`], and leaves [`Effects`].

mod context;
mod effects;
mod executor;
mod operation;

pub use context::{Context, Inputs, ZoneOffset};
pub use effects::{Effects, Event, EventKind, Progress, Topic};
pub use executor::{Executor, ReservedIds};
pub use operation::{Access, Operation, run_ready};
