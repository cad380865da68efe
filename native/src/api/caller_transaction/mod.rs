//! The store's writes inside a transaction that the caller began with a driver.

#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "sqlite")]
mod sqlite;
#[cfg(feature = "sqlx")]
pub(crate) mod sqlx;

#[cfg(feature = "sqlite")]
pub(super) use sqlite::OwnConnection;
