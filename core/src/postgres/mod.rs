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
//! | `address/` | connection strings, libpq's environment variables and its files |
//! | `host_search.rs` | which of several hosts to connect to |
//! | `pooler.rs` | noticing a transaction pooler |
//! | `open.rs` | opening a store |

mod address;
mod host_search;
mod machine;
mod open;
mod pooler;
mod records;
mod session;
mod setup;
mod shared_enqueues;
mod text_query;
mod wakes;

pub use address::{
    Address, AddressOptions, CONNECT_TIMEOUT_MS, ChannelBinding, Environment, File, Host, Keepalive, PemFile, Roots,
    SessionKind, SslMode, TlsOptions, is_keyword_string, is_url, starts_with_keyword,
};
pub use host_search::{Attempt, HostSearch, no_host_will_do, no_session_in_time, wrong_kind_of_session};
pub use machine::{Answer, CLEAN_UP_WITHIN_MS, Next, OwnedParam, Step, StepMachine, TextQuery, TypedQuery, Wire};
pub use open::{Opened, open};
pub use pooler::{PROBE_WITHIN_MS, PoolerProbe, ProbeStep, WHO_SERVES, found_pooler};
pub use session::{Form, Place, Session, Task};
pub use setup::{COMMIT_FOR_CALLER, Mode, ROLLBACK, SPARE_AFTER_MS, Setup, no_answer, no_connection_came_free};
pub use shared_enqueues::{Group, Lane, SharedEnqueues, SharedJobs, enqueue_together};
pub use wakes::{ANSWER_WITHIN_MS, Echo, PING_EVERY_MS, POLL_WITHOUT_LISTEN_MS, UnsentWakes, listen_sql};
