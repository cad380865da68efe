//! The rules of a Postgres session, for every shell and driver.
//!
//! A shell takes a connection and drives a [`StepMachine`]: it sends each [`Step`], and brings back the answer. When to
//! begin, commit, roll back or try again is decided here.
//!
//! | File | What |
//! |---|---|
//! | `machine.rs` | the steps, and the machine that yields them |
//! | `setup.rs` | what a store may keep in its sessions, and the SQL that controls transactions |
//! | `session.rs` | one operation, from its first statement to its commit |
//! | `text_query.rs`, `records.rs` | statements and rows as plain text, which all drivers treat alike |
//! | `shared_enqueues.rs` | enqueues that share a statement |
//! | `wakes.rs` | telling other stores of our commits, and hearing of theirs |
//! | `open.rs`, `url.rs` | opening a store |

mod machine;
mod open;
mod records;
mod session;
mod setup;
mod shared_enqueues;
mod text_query;
mod url;
mod wakes;

pub use machine::{Answer, CLEAN_UP_WITHIN_MS, Next, OwnedParam, Step, StepMachine, TextQuery, TypedQuery, Wire};
pub use open::{Opened, open};
pub use session::{Form, Place, Session, Task};
pub use setup::{
    COMMIT_FOR_CALLER, Mode, QUERY_TIMEOUT_MS, ROLLBACK, SPARE_AFTER_MS, Setup, no_answer, no_connection_came_free,
};
pub use shared_enqueues::{Group, Lane, SharedEnqueues, SharedJobs, enqueue_together};
pub use url::{CONNECT_TIMEOUT_MS, Roots, SslMode, TlsOptions, Url};
pub use wakes::{ANSWER_WITHIN_MS, Echo, PING_EVERY_MS, POLL_WITHOUT_LISTEN_MS, UnsentWakes, listen_sql};
