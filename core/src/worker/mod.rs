//! A worker's decisions, apart from its waiting and calling.
//!
//! A shell loops: it asks the [`Planner`] for a [`Plan`], starts and signals handlers as told, runs
//! the [`Turn`] if there is one, and sleeps until the plan's time or until something happens. It
//! tells the planner of each wake, finished handler and finished turn.

mod ahead;
mod planner;
mod turn;

pub use planner::{Plan, Planner};
pub use turn::{Report, Turn};
