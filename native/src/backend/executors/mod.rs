//! The core's `Executor` for each driver.

#[cfg(feature = "postgres")]
pub(crate) mod postgres;
#[cfg(feature = "postgres")]
pub(super) mod postgres_values;
#[cfg(feature = "sqlite")]
pub(crate) mod sqlite;
