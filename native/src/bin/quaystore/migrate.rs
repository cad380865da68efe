//! `migrate`: installing the tables, or printing the SQL that does.

use clap::{Args, ValueEnum};

use crate::{database::Database, failure::Result, output};

/// The arguments of `migrate`.
#[derive(Args)]
pub struct Migrate {
    /// Print the SQL for an empty database, and open nothing
    #[arg(long)]
    print: bool,
    /// Print the upgrade from this release, such as 0.1, with the grants that it needs
    #[arg(long, requires = "print", value_name = "VERSION")]
    from: Option<String>,
    /// Whose SQL to print [default: that of --db]
    #[arg(long, requires = "print")]
    engine: Option<Engine>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Engine {
    Sqlite,
    Postgres,
}

impl Migrate {
    /// Runs the command.
    pub async fn run(self, database: &Database) -> Result {
        if !self.print {
            database.migrate().await?;
            return output::print("quaystore's tables are up to date");
        }
        let engine = match self.engine {
            Some(engine) => engine,
            None if database.is_postgres() => Engine::Postgres,
            None => database.location().map(|_| Engine::Sqlite)?,
        };
        let builder = database.builder();
        output::print(&match (engine, &self.from) {
            (Engine::Sqlite, None) => builder.sqlite_migration(),
            (Engine::Sqlite, Some(release)) => builder.sqlite_upgrade(release)?,
            (Engine::Postgres, None) => builder.postgres_migration()?,
            (Engine::Postgres, Some(release)) => builder.postgres_upgrade(release)?,
        })
    }
}
