//! A worker's decisions, in a time that jumps to each deadline. The database's side is played by hand.

mod batches;
mod prefetching;
mod renewals;
mod scene;
mod starts;
mod troubles;
