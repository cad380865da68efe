//! Statements, the values bound to them, and the rows they return.
//!
//! SQL is written in a small notation. Anything else that looks like it is refused.
//!
//! | Notation | SQLite | Postgres |
//! |---|---|---|
//! | `:name` | the parameter, as `+?N` | the parameter, as `$N` |
//! | `:now` | the operation's time | the same, or else the server's clock |
//! | `:never` | 2^53 - 1, the latest time | the same |
//! | `:step_rows` | the most rows in a step of upkeep | the same |
//! | `quaystore_jobs` | as written | `"schema".jobs` |
//! | `:schema`, `:channel` | | the schema's name, as an identifier and as a string |
//! | `:skip_locked` | | `SKIP LOCKED`, unless the caller wants to wait for locked rows |
//! | `{sqlite …}`, `{postgres …}` | kept for that dialect alone | |
//! | `{added …}`, `{unadded …}` | kept only where the database has this version's additions, or lacks them | the same |
//! | `{name}`, `{name(a, b)}` | a fragment from `core/sql/fragments.sql` | the same |
//!
//! `core/sql/rendered/` shows what each engine gets.
//!
//! Plans must not depend on statistics, because the jobs table swings between empty and huge faster
//! than they follow. So SQLite's statements name their index, and these idioms recur:
//!
//! | Idiom | Reason |
//! |---|---|
//! | `column + 0`, `column \|\| ''` | It keeps the planner away from the index on that column. |
//! | `(SELECT 'ready')` | It hides the state from Postgres, which would use the large index of ready jobs. |
//! | `id = ANY(ARRAY(SELECT … FOR UPDATE))` | Postgres runs the query exactly once. Each condition sits on the locked table, so it is checked again if the row changed after the statement's snapshot. |

#[cfg(test)]
pub(crate) mod catalog;
mod dialect;
mod expand;
mod fragments;
mod render;
mod schema_name;
mod statement;
pub(crate) mod token;
mod value;

pub use dialect::{Dialect, Target};
pub(crate) use render::script;
pub use schema_name::SchemaName;
pub use statement::{Bound, Locked, Statement, StatementKey};
pub(crate) use statement::{Text, params, statement};
pub(crate) use value::as_list;
pub use value::{Param, Row, Rows, SqliteValue, Value};
