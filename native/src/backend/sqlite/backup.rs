//! A consistent copy of a database that others are writing to.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use rusqlite::{
    Connection,
    backup::{Backup, StepResult},
};
use tempfile::NamedTempFile;

use super::connect;
use crate::{Error, ErrorCode, Result};

const PAGES_PER_STEP: i32 = 1_024;

type Copied<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// What to copy.
pub(super) enum Source<'a> {
    File(&'a Path),
    Connection(&'a Connection),
}

/// `is_given_up` is asked between steps.
pub(super) fn back_up(source: &Source<'_>, target: &Path, is_given_up: &dyn Fn() -> bool) -> Result<()> {
    build_and_name(source, target, is_given_up).map_err(|cause| match is_given_up() {
        true => Error::closed(),
        false => Error::new(ErrorCode::Database, format!("cannot back up to {target:?}: {cause}")),
    })
}

/// Builds the copy beside `target`, and gives it that name only once it is whole and on disk.
fn build_and_name(source: &Source<'_>, target: &Path, is_given_up: &dyn Fn() -> bool) -> Copied {
    let target = unused(target)?;
    let folder =
        target.parent().filter(|folder| folder.is_dir()).ok_or("its folder does not exist; create it first")?;
    // A folder, so that SQLite's side files go with it.
    let scratch = tempfile::Builder::new().prefix(".quaystore-backup-").tempdir_in(folder)?;
    let copy = NamedTempFile::new_in(&scratch)?;
    match source {
        Source::Connection(connection) => copy_pages(connection, copy.path(), is_given_up)?,
        Source::File(file) => {
            let reader = connect::reader(file)?;
            // One snapshot for all the steps. Without it, each commit elsewhere would restart the copy.
            reader.execute_batch("BEGIN")?;
            reader.query_row("SELECT count(*) FROM sqlite_master", [], |_| Ok(()))?;
            copy_pages(&reader, copy.path(), is_given_up)?;
            copy.as_file().set_permissions(file.metadata()?.permissions())?;
        }
    }
    copy.as_file().sync_all()?;
    copy.persist_noclobber(&target).map_err(|failed| failed.error)?;
    // Some file systems cannot sync a folder, and the copy is whole all the same.
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
    Ok(())
}

/// Gives it as an absolute path, which is never read as a URI.
fn unused(target: &Path) -> Copied<PathBuf> {
    let target = std::path::absolute(target)?;
    // SQLite would replay another database's leftover log into the copy.
    for suffix in ["", "-wal", "-journal"] {
        let mut path = target.clone().into_os_string();
        path.push(suffix);
        if Path::new(&path).symlink_metadata().is_ok() {
            return Err(format!("{path:?} exists; choose another name").into());
        }
    }
    Ok(target)
}

fn copy_pages(source: &Connection, target: &Path, is_given_up: &dyn Fn() -> bool) -> Copied {
    let mut target = Connection::open(target)?;
    let pages = Backup::new(source, &mut target)?;
    loop {
        if is_given_up() {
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
