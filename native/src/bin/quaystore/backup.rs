//! `backup`: a consistent copy of a SQLite file that others are writing to.

use std::{
    error::Error,
    path::{Path, PathBuf},
};

use clap::Args;
use futures_util::FutureExt;
use quaystore::rusqlite::{
    Connection, OpenFlags,
    backup::{self, StepResult},
};
use tempfile::NamedTempFile;

use crate::{
    database::Database,
    failure::{Exit, Failure, Result},
    output,
    signals::StopRequests,
};

const PAGES_PER_STEP: i32 = 1_024;

type Copied = std::result::Result<(), Box<dyn Error>>;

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
        // The store knows which files are unsafe to read, such as one that a JavaScript process owns.
        database.open().await?;
        back_up(Path::new(database.location()?), &self.file, &mut StopRequests::catch()?)
            .map_err(|cause| Failure::new(Exit::Failed, format!("cannot back up to {:?}: {cause}", self.file)))?;
        output::print(&format!("backed up to {:?}", self.file))
    }
}

/// Builds the copy beside `target`, and gives it that name only once it is whole and on disk.
fn back_up(source: &Path, target: &Path, stop: &mut StopRequests) -> Copied {
    // An absolute path is never read as a URI.
    let source = std::path::absolute(source)?;
    let target = std::path::absolute(target)?;
    // SQLite would replay another database's leftover log into the copy.
    for suffix in ["", "-wal", "-journal"] {
        let mut path = target.clone().into_os_string();
        path.push(suffix);
        if Path::new(&path).symlink_metadata().is_ok() {
            return Err(format!("{path:?} exists; choose another name").into());
        }
    }
    let folder =
        target.parent().filter(|folder| folder.is_dir()).ok_or("its folder does not exist; create it first")?;
    // A folder, so that SQLite's side files go with it.
    let scratch = tempfile::Builder::new().prefix(".quaystore-backup-").tempdir_in(folder)?;
    let copy = NamedTempFile::new_in(&scratch)?;
    copy_pages(&source, copy.path(), stop)?;
    copy.as_file().set_permissions(source.metadata()?.permissions())?;
    copy.as_file().sync_all()?;
    copy.persist_noclobber(&target).map_err(|failed| failed.error)?;
    // Some file systems cannot sync a folder, and the copy is whole all the same.
    let _ = std::fs::File::open(folder).and_then(|folder| folder.sync_all());
    Ok(())
}

/// Copies page by page. `VACUUM INTO` could renumber the rowids of the user's own tables.
fn copy_pages(source: &Path, target: &Path, stop: &mut StopRequests) -> Copied {
    let source = Connection::open_with_flags(source, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    // One snapshot for all the steps. Without it, each commit elsewhere would restart the copy.
    source.execute_batch("PRAGMA query_only = ON; BEGIN")?;
    source.query_row("SELECT count(*) FROM sqlite_master", [], |_| Ok(()))?;
    let mut target = Connection::open(target)?;
    let pages = backup::Backup::new(&source, &mut target)?;
    loop {
        // Unconstrained, because this loop never yields and would use up the task's budget.
        if tokio::task::unconstrained(stop.next()).now_or_never().is_some() {
            return Err("it was interrupted".into());
        }
        match pages.step(PAGES_PER_STEP)? {
            StepResult::More => {}
            StepResult::Done => break,
            _ => return Err("the database is locked; try again".into()),
        }
    }
    drop(pages);
    Ok(target.close().map_err(|(_, cause)| cause)?)
}
