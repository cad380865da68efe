//! `publish`: JSON Lines into a stream.

use std::path::PathBuf;

use clap::Args;

use crate::{database::Database, failure::Result, input::Input, payload::Payload};

/// The arguments of `publish`.
#[derive(Args)]
pub struct Publish {
    /// The stream's name
    stream: String,
    /// A file of JSON Lines [default: standard input]
    file: Option<PathBuf>,
    /// A key for the events to carry
    #[arg(long)]
    key: Option<String>,
    /// Print each event's offset in place of the count
    #[arg(long)]
    print_offsets: bool,
}

impl Publish {
    /// Runs the command.
    pub async fn run(self, database: &Database) -> Result {
        let input = Input::open(self.file.as_deref())?;
        let store = database.open_or_create().await?;
        let stream = store.stream::<Payload>(&self.stream)?;
        let stored = input.store(store, database.max_payload_bytes, async |tx, payloads| {
            let events = stream.within(tx).publish_many(payloads);
            if let Some(key) = &self.key { events.key(key) } else { events }.await
        });
        stored.await?.report(self.print_offsets, "published", "event")
    }
}
