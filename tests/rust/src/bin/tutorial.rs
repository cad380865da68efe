//! `tutorial <file> [argument]`: runs one of the programs in `docs/tutorial-rust.md`.

include!(concat!(env!("OUT_DIR"), "/tutorial.rs"));
