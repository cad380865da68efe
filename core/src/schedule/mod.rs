//! Schedules: rows that enqueue a job at each boundary of a spec.

mod cron;
mod fire;
mod manage;
mod missed;
mod recover;
mod spec;
mod tick;
mod zone_names;

pub use fire::Fire;
pub use manage::{Definition, ListSchedules, Register, Schedule, SetPaused, Unschedule};
pub use missed::Missed;
pub(crate) use spec::given as given_spec;
pub(crate) use tick::next_due;
pub use tick::{Tick, Ticked};
