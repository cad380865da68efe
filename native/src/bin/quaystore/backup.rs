//! `backup`: a consistent copy of a SQLite file that others are writing to.

use std::{path::PathBuf, time::Duration};

use clap::Args;

use crate::{
    database::Database,
    failure::{Exit, Failure, Result},
    output,
    signals::StopRequests,
};

/// The arguments of `backup`.
#[derive(Args)]
pub struct Backup {
    /// Where to put the copy. It must not exist yet
    file: PathBuf,
}

impl Backup {
    /// Runs the command.
    pub async fn run(self, database: &Database) -> Result {
        if database.is_postgres() {
            return Err(Failure::new(Exit::Usage, "backup copies SQLite files; for Postgres, use pg_dump"));
        }
        let store = database.open().await?;
        let mut stop = StopRequests::catch()?;
        let mut copying = std::pin::pin!(store.backup(&self.file));
        tokio::select! {
            copied = &mut copying => copied?,
            _ = stop.next() => {
                // Closing ends the copy, which then removes what it has written.
                store.close_within(Duration::ZERO).await;
                let interrupted = format!("cannot back up to {:?}: it was interrupted", self.file);
                copying.await.map_err(|_| Failure::new(Exit::Failed, interrupted))?;
            }
        }
        output::print(&format!("backed up to {:?}", self.file))
    }
}
