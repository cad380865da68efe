//! Finding jobs by what they hold, and acting on all that are found.
//!
//! No index serves a search, since every enqueue would have to write it. So one call looks at a step of jobs, and gives
//! a [cursor](cursor) for the next.
//!
//! | Where | What |
//! |---|---|
//! | `filter.rs`, `status.rs` | what can be asked for |
//! | `candidates.rs` | the ids of the next step of jobs |
//! | `matching.rs` | which of those match |
//! | `page.rs`, `bulk.rs` | reading the matches, and counting or changing them |
//! | `records.rs` | reading all that is known of a job |

mod bulk;
mod candidates;
mod cursor;
mod filter;
mod matching;
mod page;
mod records;
mod status;

pub use bulk::{Action, Matched, Where};
pub use cursor::Order;
pub use filter::Filter;
pub use page::{Page, Search};
pub(crate) use records::read_statuses;
pub use records::{Failure, JobDetails, JobRecord, ReadJob};
pub use status::JobStatus;
