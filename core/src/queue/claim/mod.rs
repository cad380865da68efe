//! Handing ready jobs to a claimant.
//!
//! | File | Does |
//! |---|---|
//! | `steps.rs` | the whole claim, step by step. Start here |
//! | `plain.rs` | picks jobs where no control goes by key |
//! | `per_key.rs` | picks jobs that their keys' limits allow |
//! | `fair.rs`, `keyless.rs` | put the ready jobs in the order of their keys' turns |
//! | `key_room.rs` | tells how many more jobs of a key may start |
//! | `held.rs` | moves the jobs of a full key out of the way, and back |
//! | `start.rs` | reads the next ready jobs, and starts as many of those picked as the claimant can take |

mod fair;
mod held;
mod key_room;
pub(super) mod keyless;
mod per_key;
mod plain;
mod start;
mod steps;

pub(super) use held::free_all_held;
pub(crate) use start::{ClaimRequest, Suspects};
pub use steps::ClaimJobs;
pub(crate) use steps::{Claimed, claim};
