//! The core's statements on each driver.

#[cfg(feature = "postgres")]
pub(crate) mod link;
#[cfg(feature = "postgres")]
pub(crate) mod postgres;
#[cfg(feature = "postgres")]
pub(super) mod postgres_values;
#[cfg(feature = "sqlite")]
pub(crate) mod sqlite;
#[cfg(feature = "sqlx")]
pub(crate) mod sqlx;
