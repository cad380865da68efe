//! An empty database for each test, on each engine.

use std::{
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use quaystore::{
    Store, StoreBuilder,
    sqlx::postgres::{PgConnectOptions, PgPool, PgPoolOptions},
    tokio_postgres,
};
use tempfile::TempDir;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Engine {
    Memory,
    File,
    Postgres,
    PgBouncer,
    /// Postgres, on an application's sqlx pool.
    Sqlx,
}

/// Runs `async fn name(db: Database)` as a test on each engine named.
#[macro_export]
macro_rules! on {
    ($engines:tt: $($test:ident),+ $(,)?) => { $($crate::on!(@test $test $engines);)+ };
    (@test $test:ident every_engine) => { $crate::on!(@test $test [Memory File Postgres PgBouncer Sqlx]); };
    (@test $test:ident shared_engines) => { $crate::on!(@test $test [File Postgres PgBouncer Sqlx]); };
    (@test $test:ident [$($engine:ident)+]) => {
        #[allow(non_snake_case)]
        mod $test {
            $(#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn $engine() {
                super::$test($crate::database::Database::new($crate::database::Engine::$engine)).await;
            })+
        }
    };
}

pub struct Database {
    pub engine: Engine,
    /// What `Store::open` takes.
    pub location: String,
    /// The same, past any pooler.
    pub direct: String,
    pub folder: TempDir,
    name: String,
}

fn server(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set; run the tests with `make test`"))
}

/// One of Postgres's programs, of the server's version.
fn program(name: &str) -> PathBuf {
    let usual = |_| PathBuf::from(server("QUAYSTORE_TOOLS")).join("postgres");
    std::env::var("QUAYSTORE_POSTGRES_BIN").map_or_else(usual, PathBuf::from).join(name)
}

/// The URL with another database's name.
pub fn with_database(url: &str, name: &str) -> String {
    let (address, query) = url.split_once('?').map_or((url, String::new()), |(a, query)| (a, format!("?{query}")));
    format!("{}/{name}{query}", address.rsplit_once('/').unwrap().0)
}

/// Runs SQL in `psql`, and gives what it printed or its error.
pub fn psql(url: &str, sql: &str) -> Result<String, String> {
    let program = program("psql");
    output(Command::new(program).args(["-XAtq", "-v", "ON_ERROR_STOP=1", url, "-c", sql]))
}

/// A database as `pg_dump` writes it, less what names the server or the run.
pub fn pg_dump(url: &str, options: &[&str]) -> String {
    let program = program("pg_dump");
    let dump = output(Command::new(program).args(["--no-owner", "--inserts", url]).args(options)).unwrap();
    let is_content = |line: &&str| !line.is_empty() && !line.starts_with("--") && !line.starts_with('\\');
    dump.lines().filter(is_content).flat_map(|line| [line, "\n"]).collect()
}

pub fn output(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

impl Database {
    pub fn new(engine: Engine) -> Self {
        let (folder, name) = (TempDir::new().unwrap(), format!("quaystore_test_{}", fastrand::u64(..)));
        let direct = match engine {
            Engine::Memory => ":memory:".to_owned(),
            Engine::File => folder.path().join("app.db").to_str().unwrap().to_owned(),
            Engine::Postgres | Engine::PgBouncer | Engine::Sqlx => {
                psql(&server("QUAYSTORE_TEST_POSTGRES"), &format!("CREATE DATABASE {name}")).unwrap();
                with_database(&server("QUAYSTORE_TEST_POSTGRES"), &name)
            }
        };
        let pooled = (engine == Engine::PgBouncer).then(|| with_database(&server("QUAYSTORE_TEST_PGBOUNCER"), &name));
        Self { engine, location: pooled.unwrap_or_else(|| direct.clone()), direct, folder, name }
    }

    pub fn is_postgres(&self) -> bool {
        matches!(self.engine, Engine::Postgres | Engine::PgBouncer | Engine::Sqlx)
    }

    /// With the safety poll so slow that only wakes can pass a test.
    pub fn builder(&self) -> StoreBuilder {
        let builder = Store::builder().safety_poll(Duration::from_secs(60)).lock_timeout(crate::PATIENCE);
        if self.engine == Engine::PgBouncer {
            builder.transaction_pooler(true).listen_url(&self.direct)
        } else {
            builder
        }
    }

    pub async fn open(&self) -> Store {
        self.open_with(|builder| builder).await
    }

    pub async fn open_with(&self, options: impl FnOnce(StoreBuilder) -> StoreBuilder) -> Store {
        self.try_open(options(self.builder())).await.unwrap()
    }

    pub async fn try_open(&self, builder: StoreBuilder) -> quaystore::Result<Store> {
        match self.engine {
            Engine::Sqlx => builder.open_sqlx(self.sqlx_pool(10)).await,
            _ => builder.open(&self.location).await,
        }
    }

    /// Its sessions have the name that a store gives its own. PgBouncer would refuse `extra_float_digits`.
    pub fn sqlx_pool(&self, size: u32) -> PgPool {
        let options: PgConnectOptions = self.location.parse().unwrap();
        PgPoolOptions::new()
            .max_connections(size)
            .connect_lazy_with(options.application_name("quaystore").extra_float_digits(None))
    }

    /// SQL that names `quaystore_…` objects, as this engine spells them in the default schema.
    pub fn spell(&self, sql: &str) -> String {
        if self.is_postgres() { sql.replace("quaystore_", "quaystore.") } else { sql.to_owned() }
    }

    pub async fn client(&self) -> tokio_postgres::Client {
        let (client, connection) = tokio_postgres::connect(&self.direct, tokio_postgres::NoTls).await.unwrap();
        tokio::spawn(connection);
        client
    }

    /// Waits until some statement in this database is waiting for a lock.
    pub async fn until_blocked(&self) {
        let client = self.client().await;
        let waiting = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
        crate::until(async || !client.query(waiting, &[]).await.unwrap().is_empty()).await;
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if self.is_postgres() {
            let _ = psql(&server("QUAYSTORE_TEST_POSTGRES"), &format!("DROP DATABASE {} WITH (FORCE)", self.name));
        }
    }
}

/// A Postgres server of a test's own, to stop, kill or configure.
pub struct Server {
    pub folder: PathBuf,
    pub url: String,
}

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

impl Server {
    pub fn new(settings: &[&str]) -> Self {
        let made =
            output(Command::new(repository().join("tests/tools/postgres")).arg("create").args(settings)).unwrap();
        let (folder, url) = made.split_once(' ').unwrap();
        Self { folder: folder.into(), url: url.to_owned() }
    }

    /// `start`, `stop`, `kill` or `remove`.
    pub fn control(&self, verb: &str) {
        output(Command::new(repository().join("tests/tools/postgres")).arg(verb).arg(&self.folder)).unwrap();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.control("remove");
    }
}
