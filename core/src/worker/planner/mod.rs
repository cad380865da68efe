//! When a worker claims, starts, renews, settles, sweeps and backs off.
//!
//! | File | Has |
//! |---|---|
//! | `state.rs` | what the planner remembers, and the news that a shell gives it. Start here |
//! | `plan.rs` | the plan, which it puts together from the next four |
//! | `starts.rs` | giving jobs slots, and calling their handlers |
//! | `bundles.rs`, `bundling.rs` | calling one handler on many jobs |
//! | `running.rs` | renewals, timeouts and lost claims |
//! | `batches.rs` | when to send a batch and what goes in it |
//! | `answers.rs` | what to do with a batch's report, or its failure |

mod answers;
mod batches;
mod bundles;
mod bundling;
mod plan;
mod running;
mod starts;
mod state;

pub use bundling::Bundling;
pub use state::{MoreToStart, Options, Plan, Planner};
