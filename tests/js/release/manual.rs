//! The Rust examples of the release's manual, on today's crate. `manual.test.js` writes them out and runs this.

include!(env!("QUAYSTORE_RELEASED_MANUAL"));
