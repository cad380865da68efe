//! The dashboard's server, less its IO.
//!
//! It has one address. `GET` gives the page, `GET ?read=<name>&args=<JSON>` reads, and `POST ?write=<name>` changes
//! something, with its arguments as the body. A shell does this with each request:
//!
//! 1. It asks the user's `authorize`.
//! 2. It asks [`Mount::route`] what the request is for.
//! 3. It runs an [`Ask`], which does bounded work.
//! 4. It passes each of the [`Answer`]'s texts through the user's `redact`, and sends the answer as JSON.
//!
//! | Where | What |
//! |---|---|
//! | `route.rs`, `refusal.rs`, `guard.rs` | the rules of HTTP, and those that the commands add |
//! | `request.rs`, `subject.rs`, `ask.rs` | what can be asked, of which queue, and running it |
//! | `texts.rs` | users' data, which travels apart from the rest of a reply |
//! | `queues.rs`, `reasons.rs`, `jobs.rs`, `dead.rs`, `runs.rs`, `lists.rs` | the replies |
//!
//! `www/dashboard/src/replies.ts` has the replies' types for the page.

mod ask;
mod dead;
mod guard;
mod jobs;
mod lists;
mod queues;
mod reasons;
mod refusal;
mod request;
mod route;
mod runs;
mod subject;
mod texts;

pub use ask::{Answer, Ask};
pub use guard::Guard;
pub use refusal::Refusal;
pub use request::Policy;
pub use route::{HEADERS, Head, MOST_BODY_BYTES, Mount, Route};
pub use texts::{HIDDEN, RedactField, Text};
