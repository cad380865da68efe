//! The options that name a database and a queue, and opening them.

use std::{
    ffi::{OsStr, OsString},
    path::Path,
    sync::OnceLock,
    time::Duration,
};

use clap::Args;
use quaystore::{
    Queue, Store, StoreBuilder,
    stats::{QueueStats, Stats},
};

use crate::{
    failure::{Exit, Failure, Result},
    output,
    payload::Payload,
    secrets, time,
};

// The options that every command takes. It has no `Debug`, because the URL may hold a password.
#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Database {
    /// A SQLite file, a postgres:// URL, or keywords such as "host=db dbname=app"
    #[arg(long, global = true, env = "QUAYSTORE_DB", hide_env_values = true, value_name = "PATH_OR_URL")]
    db: Option<OsString>,
    /// The Postgres schema that holds the tables [default: quaystore]
    #[arg(long, global = true, env = "QUAYSTORE_SCHEMA", hide_env_values = true, value_name = "NAME")]
    schema: Option<String>,
    /// Let PGHOST, PGPORT, PGDATABASE and PGUSER fill in what a URL leaves out
    #[arg(long, global = true)]
    pg_environment: bool,
    /// How long to wait for a database lock [default: 5s]
    #[arg(long, global = true, value_parser = time::positive_duration, value_name = "DURATION")]
    lock_timeout: Option<Duration>,
    /// The largest payload to accept
    #[arg(long, global = true, default_value_t = 1 << 20, value_name = "BYTES")]
    pub max_payload_bytes: usize,
    #[arg(skip)]
    opened: OnceLock<Store>,
}

impl Database {
    /// The path or URL, unless it is one that could only be a mistake.
    pub fn location(&self) -> Result<&OsStr> {
        let Some(location) = self.db.as_deref().filter(|location| !location.is_empty()) else {
            return Err(Failure::new(Exit::Usage, "no database is named; pass --db <path or URL> or set QUAYSTORE_DB"));
        };
        if location == ":memory:" {
            return Err(Failure::new(Exit::Usage, "a database in memory would end with this command; name a file"));
        }
        // Taken for a path, it would be shown in messages, or become the name of a new file.
        if !self.is_postgres()
            && secrets::may_hold_password(&location.to_string_lossy())
            && !Path::new(location).exists()
        {
            let message = "the database is neither an existing file nor a URL that starts with postgres://";
            return Err(Failure::new(Exit::Usage, message));
        }
        Ok(location)
    }

    /// Whether a Postgres URL or keyword string was given.
    pub fn is_postgres(&self) -> bool {
        quaystore::is_postgres(self.db.as_deref().unwrap_or_default())
    }

    /// The store's options.
    pub fn builder(&self) -> StoreBuilder {
        let mut builder =
            Store::builder().max_payload_bytes(self.max_payload_bytes).pg_environment(self.pg_environment);
        if let Some(schema) = &self.schema {
            builder = builder.schema(schema);
        }
        if let Some(timeout) = self.lock_timeout {
            builder = builder.lock_timeout(timeout);
        }
        builder
    }

    /// Opens a store that exists, so that a mistyped path is an error and not an empty store.
    pub async fn open(&self) -> Result<&Store> {
        self.open_with(self.builder().migrate(false).needs_additions(false)).await
    }

    /// Opens a store, creating its file and tables if need be.
    pub async fn open_or_create(&self) -> Result<&Store> {
        self.open_with(self.builder()).await
    }

    /// Opens a store, and fails unless its tables are then up to date.
    pub async fn migrate(&self) -> Result<&Store> {
        self.open_with(self.builder().needs_additions(true)).await
    }

    async fn open_with(&self, builder: StoreBuilder) -> Result<&Store> {
        let store = builder.open(self.location()?).await?;
        Ok(self.opened.get_or_init(|| store))
    }

    /// Completes if a SQLite file is deleted or replaced. The store would go on with the old one.
    pub async fn lost(&self, store: &Store) -> Failure {
        if self.is_postgres() {
            return std::future::pending().await;
        }
        match store.listen("quaystore command").await {
            Ok(mut listener) => while listener.next().await.is_some() {},
            Err(error) => return error.into(),
        }
        Failure::new(Exit::Failed, "the database file was deleted or replaced; start again to use the new one")
    }

    /// Closes the store if it was opened, which lets SQLite fold its log back into the file.
    pub async fn close(&self) {
        if let Some(store) = self.opened.get() {
            store.close_within(Duration::ZERO).await;
        }
    }
}

// The arguments that name a queue or an outbox.
#[derive(Args)]
pub struct QueueName {
    /// The queue's name
    queue: String,
    /// The name is that of an outbox
    #[arg(long)]
    outbox: bool,
}

impl QueueName {
    /// For a name that was read from the store.
    pub fn new(queue: &str, outbox: bool) -> Self {
        Self { queue: queue.to_owned(), outbox }
    }

    /// The name as it was given.
    pub fn name(&self) -> &str {
        &self.queue
    }

    /// Whether it is this one.
    pub fn is(&self, queue: &str, outbox: bool) -> bool {
        self.queue == queue && self.outbox == outbox
    }

    /// A handle for a command that looks at jobs. It warns if they seem to be in the outbox of that name.
    pub async fn existing(&self, store: &Store) -> Result<Queue<Payload>> {
        let queue = self.on(store)?;
        if !self.outbox
            && queue.list().limit(1).await?.is_empty()
            && !store.outbox::<Payload>(&self.queue)?.list().limit(1).await?.is_empty()
        {
            output::note(&format!("warning: {self} is empty, but the outbox of that name is not; add --outbox?"));
        }
        Ok(queue)
    }

    /// Its stats, if it has jobs or settings.
    pub fn among<'a>(&self, stats: &'a Stats) -> Option<&'a QueueStats> {
        stats.queues.iter().find(|queue| self.is(&queue.name, queue.outbox))
    }

    /// A handle on it.
    pub fn on(&self, store: &Store) -> Result<Queue<Payload>> {
        Ok(if self.outbox { store.outbox(&self.queue) } else { store.queue(&self.queue) }?)
    }
}

impl std::fmt::Display for QueueName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {:?}", if self.outbox { "outbox" } else { "queue" }, self.queue)
    }
}
