//! Reading arguments that come as JSON: those of the npm package's calls, and of the dashboard's requests.

mod queues;
mod values;

pub use queues::{destination, filter, ids, rate, settings};
pub use values::{Args, either, flag, label, list, millis, object, text, whole, wrong};
