//! `tail`: a stream's events, as JSON Lines. It moves no consumer's offset.

use std::time::Duration;

use clap::Args;
use quaystore::{Store, StreamEvent};
use serde::Serialize;

use crate::{
    database::Database,
    failure::Result,
    output,
    payload::{self, Payload},
    time,
};

const PAGE: u32 = 100;

/// A subscription starts only from a consumer's saved offset, so following from any other polls.
const FOLLOW_EVERY: Duration = Duration::from_millis(100);

/// The arguments of `tail`.
#[derive(Args)]
pub struct Tail {
    /// The stream's name
    stream: String,
    /// How many of the last events to print
    #[arg(short = 'n', long, default_value_t = 10, value_name = "N")]
    last: u32,
    /// Print every event after this offset; 0 for all
    #[arg(long, conflicts_with = "last", value_name = "OFFSET")]
    after: Option<i64>,
    /// Go on printing events as they are published
    #[arg(short, long)]
    follow: bool,
    /// Print only the payloads
    #[arg(long)]
    payload_only: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Line<'a> {
    offset: i64,
    key: Option<&'a str>,
    published_at: i64,
    payload: Payload,
}

impl Tail {
    /// Runs the command.
    pub async fn run(self, database: &Database) -> Result {
        let store = database.open().await?;
        let stream = store.stream::<Payload>(&self.stream)?;
        let mut after = match self.after {
            Some(offset) => offset,
            None => self.head(store).await? - i64::from(self.last),
        };
        let mut lost = std::pin::pin!(database.lost(store));
        loop {
            let page = stream.read(after, PAGE).await?;
            page.iter().try_for_each(|event| self.print(event))?;
            after = page.last().map_or(after, StreamEvent::offset);
            if page.len() < PAGE as usize {
                if !self.follow {
                    return Ok(());
                }
                if let Ok(failure) = tokio::time::timeout(FOLLOW_EVERY, &mut lost).await {
                    return Err(failure);
                }
            }
        }
    }

    async fn head(&self, store: &Store) -> Result<i64> {
        let streams = store.stats().await?.streams;
        Ok(streams.iter().find(|stream| stream.name == self.stream).map_or(0, |stream| stream.head))
    }

    fn print(&self, event: &StreamEvent<Payload>) -> Result {
        let payload = payload::embed(event.payload_text());
        if self.payload_only {
            return output::print(payload.get());
        }
        let published_at = time::epoch_ms(event.published_at());
        output::print_json(&Line { offset: event.offset(), key: event.key(), published_at, payload })
    }
}
