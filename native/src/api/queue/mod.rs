//! Queues and jobs.

mod enqueue;
mod handle;
mod handling;
mod info;
mod job;
mod list;
mod options;
mod progress;
mod record;
mod search;
mod steer;
mod wait_for;

pub use enqueue::{Enqueue, EnqueueOptions};
pub use handle::Queue;
pub(super) use handling::{Handling, OnError};
pub use info::JobInfo;
pub(super) use job::Claimed;
pub use job::{Job, JobWithin, Release, Retry};
pub use list::ListJobs;
pub(super) use options::budget;
pub use options::{Configure, QueueOptions};
pub use record::{JobDetails, JobFailure, JobRecord};
pub use search::{JobFilter, JobPage, SearchJobs};
pub use steer::RescheduleOptions;
