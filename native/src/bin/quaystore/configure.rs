//! `configure`: a queue's stored settings.

use std::time::Duration;

use clap::{
    ArgGroup, Args,
    builder::{PossibleValuesParser, TypedValueParser},
};
use quaystore::{Configure as Changes, OnDead, Rate};

use crate::{database::Database, failure::Result, options::set, output, target::Target, time};

/// A setting's new value. The word `none` clears it.
#[derive(Clone, Copy)]
struct Setting<T>(Option<T>);

type Parsed<T> = std::result::Result<T, &'static str>;

fn or_none<T>(parse: fn(&str) -> Parsed<T>) -> impl Fn(&str) -> Parsed<Setting<T>> + Clone {
    move |text| Ok(Setting(if text == "none" { None } else { Some(parse(text)?) }))
}

fn limit(text: &str) -> Parsed<u32> {
    text.parse().ok().filter(|limit| *limit > 0).ok_or("write a whole number above zero, or none")
}

fn rate(text: &str) -> Parsed<Rate> {
    let (most, per) = text.split_once('/').ok_or("write a count and a duration, such as 100/1m, or none")?;
    Ok(Rate::new(limit(most)?, time::positive_duration(per)?))
}

fn on_dead() -> impl TypedValueParser<Value = OnDead> {
    PossibleValuesParser::new(["skip", "block"]).map(|word| if word == "block" { OnDead::Block } else { OnDead::Skip })
}

/// The arguments of `configure`.
#[derive(Args)]
#[command(group(ArgGroup::new("setting").required(true).multiple(true)))]
pub struct Configure {
    #[command(flatten)]
    queue: Target,
    /// The most jobs that run at once, over all workers
    #[arg(long, group = "setting", value_parser = or_none(limit), value_name = "N")]
    max_running: Option<Setting<u32>>,
    /// The most jobs of one key that run at once
    #[arg(long, group = "setting", value_parser = or_none(limit), value_name = "N")]
    max_running_per_key: Option<Setting<u32>>,
    /// Whether each key's jobs run one at a time, lowest id first
    #[arg(long, group = "setting")]
    ordered: Option<bool>,
    /// Whether a dead job frees its key's line, or blocks it
    #[arg(long, group = "setting", value_parser = on_dead())]
    on_dead: Option<OnDead>,
    /// How fast claims may start, such as 100/1m
    #[arg(long, group = "setting", value_parser = or_none(rate))]
    rate: Option<Setting<Rate>>,
    /// How fast claims of one key may start
    #[arg(long, group = "setting", value_parser = or_none(rate), value_name = "RATE")]
    rate_per_key: Option<Setting<Rate>>,
    /// Whether keys take turns
    #[arg(long, group = "setting")]
    fair: Option<bool>,
    /// How long jobs are kept once they have ended
    #[arg(long, group = "setting", value_parser = or_none(time::positive_duration), value_name = "DURATION")]
    history: Option<Setting<Duration>>,
    /// How many claims each new job gets
    #[arg(long, group = "setting", value_parser = or_none(limit), value_name = "N")]
    max_attempts: Option<Setting<u32>>,
    /// How long a crashed worker's job waits to be claimed again
    #[arg(long, group = "setting", value_parser = or_none(time::positive_duration), value_name = "DURATION")]
    visibility_timeout: Option<Setting<Duration>>,
    /// The longest delay before the first retry, doubled for each later one
    #[arg(long, group = "setting", value_parser = or_none(time::duration), value_name = "DURATION")]
    backoff_base: Option<Setting<Duration>>,
    /// The longest delay before any retry
    #[arg(long, group = "setting", value_parser = or_none(time::duration), value_name = "DURATION")]
    backoff_max: Option<Setting<Duration>>,
    /// How long an acked job's result is kept
    #[arg(long, group = "setting", value_parser = or_none(time::positive_duration), value_name = "DURATION")]
    result_ttl: Option<Setting<Duration>>,
    /// How long a dead job is kept
    #[arg(long, group = "setting", value_parser = or_none(time::duration), value_name = "DURATION")]
    dead_retention: Option<Setting<Duration>>,
    /// Print the controls that are then in force, as JSON
    #[arg(long)]
    json: bool,
}

fn change<T>(changes: Changes, setting: Option<Setting<T>>, setter: fn(Changes, Option<T>) -> Changes) -> Changes {
    set(changes, setting.map(|setting| setting.0), setter)
}

impl Configure {
    /// Runs the command.
    pub async fn run(self, database: &Database) -> Result {
        let store = database.open().await?;
        let changes = self.queue.existing(store).await?.configure();
        let changes = change(changes, self.max_running, Changes::max_running);
        let changes = change(changes, self.max_running_per_key, Changes::max_running_per_key);
        let changes = set(changes, self.ordered, Changes::ordered);
        let changes = set(changes, self.on_dead, Changes::on_dead);
        let changes = change(changes, self.rate, Changes::rate);
        let changes = change(changes, self.rate_per_key, Changes::rate_per_key);
        let changes = set(changes, self.fair, Changes::fair);
        let changes = change(changes, self.history, Changes::history);
        let changes = change(changes, self.max_attempts, Changes::max_attempts);
        let changes = change(changes, self.visibility_timeout, Changes::visibility_timeout);
        let changes = change(changes, self.backoff_base, Changes::backoff_base);
        let changes = change(changes, self.backoff_max, Changes::backoff_max);
        let changes = change(changes, self.result_ttl, Changes::result_ttl);
        change(changes, self.dead_retention, Changes::dead_retention).await?;
        if self.json {
            return self.queue.print_controls(&store.stats().await?);
        }
        output::print(&format!("configured {}", self.queue))
    }
}
