//! The stored format, and how a database is brought up to it.
//!
//! `format.version` is the oldest format that may open a database, and older code refuses a higher one. So a change
//! that only adds things leaves it alone. Such an *addition* is counted in the table `additions`. Everything that
//! version 0.1 offered works without the additions, because a fleet is upgraded one process at a time.
//!
//! Triggers, views and functions, called *routines* here, hold rules and no data. All are files in `core/sql/`.

mod format;
mod install;
mod pragmas;
mod scripts;
mod watch;

pub use format::{Format, ReadFormat, ReadVersion};
pub use install::Install;
pub use pragmas::{CATCH_UP_WAL, STEPS_BETWEEN_CATCH_UPS, sqlite_pragmas};
pub use scripts::{Stored, VERSION, script};
pub use watch::FormatWatch;
