//! `migrate`: installing the tables, or printing the SQL that does.

use clap::{Args, ValueEnum};

use crate::{database::Database, failure::Result, output};

/// The arguments of `migrate`.
#[derive(Args)]
pub struct Migrate {
    /// Print the SQL for an empty database, and open nothing
    #[arg(long)]
    print: bool,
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
            database.open_or_create().await?;
            return output::print("quaystore's tables are up to date");
        }
        let engine = match self.engine {
            Some(engine) => engine,
            None if database.is_postgres() => Engine::Postgres,
            None => database.location().map(|_| Engine::Sqlite)?,
        };
        output::print(&match engine {
            Engine::Sqlite => database.builder().sqlite_migration(),
            Engine::Postgres => database.builder().postgres_migration()?,
        })
    }
}
