//! Opening a SQLite file, and saying what is wrong when it cannot be.
//!
//! Files are only ever examined by `stat`. Closing any descriptor of a database would drop the
//! POSIX locks that SQLite holds on it.

use std::{
    path::{Path, PathBuf},
    time::Instant,
};

use quaystore_core::{
    Event, Operation, file, run_ready,
    schema::{self, Install, ReadVersion},
};
use rusqlite::{Connection, MAIN_DB, OpenFlags};

use super::{busy, owner};
use crate::{
    Durability, Error, ErrorCode, Result,
    backend::executors::sqlite::{context, failure, in_savepoint, in_transaction},
    runtime::Options,
};

/// The file that a location names, or `None` for memory. An absolute path is never read as a URI.
pub(super) fn locate(location: &Path) -> Result<Option<PathBuf>> {
    if location == Path::new(":memory:") {
        return Ok(None);
    }
    let text = location.to_string_lossy();
    if text.is_empty() || text.contains('\0') {
        return Err(Error::invalid("the path is empty or holds a NUL; name a file, or \":memory:\""));
    }
    // It is not echoed: a mistyped URL may hold a password.
    if text.contains("://") && !location.parent().is_some_and(Path::is_dir) {
        return Err(Error::invalid(
            "the only URLs that can be opened are postgres:// ones; name a SQLite file by its path",
        ));
    }
    std::path::absolute(location).map(Some).map_err(|cause| cannot_open(location, &cause.to_string()).caused_by(cause))
}

/// Opens the connection that writes, and brings the schema up to date.
pub(super) fn writer(file: Option<&Path>, options: &Options) -> Result<Connection> {
    busy::until(Instant::now() + options.lock_timeout, || {
        let Some(file) = file else {
            return prepare(Connection::open_in_memory().map_err(failure)?, options);
        };
        // Until our first read has made the WAL, a process that saw a fence can put it up again for a moment.
        let mut opened = open_file(file, options);
        for _ in 0..5 {
            if opened.as_ref().is_err_and(|error| error.code() == ErrorCode::Database)
                && owner::fence_of(file).is_some()
            {
                opened = open_file(file, options);
            }
        }
        opened
    })
}

fn open_file(file: &Path, options: &Options) -> Result<Connection> {
    owner::make_sure_of_none(file, options)?;
    examine(file, options)?;
    let create = if options.migrate { OpenFlags::SQLITE_OPEN_CREATE } else { OpenFlags::empty() };
    let opened = open(file, create).and_then(|connection| prepare(connection, options));
    opened.map_err(|error| match error.code() {
        ErrorCode::Database => cannot_open(file, &error.to_string()).caused_by(error),
        _ => error,
    })
}

/// What opening `file`, from the path `given`, may do that was not meant.
pub(super) fn doubt(given: &Path, file: &Path) -> Option<Event> {
    match file.metadata() {
        Err(_) => file::doubt_about_new_file(&given.to_string_lossy(), &file.to_string_lossy()),
        #[cfg(unix)]
        Ok(found) => file::doubt_about_links(&file.to_string_lossy(), std::os::unix::fs::MetadataExt::nlink(&found)),
        #[cfg(not(unix))]
        Ok(_) => None,
    }
}

/// Opens one more connection to a file that the writer has open.
pub(super) fn reader(file: &Path) -> Result<Connection> {
    let connection = open(file, OpenFlags::empty())?;
    connection.execute_batch("PRAGMA query_only = ON").map_err(failure)?;
    Ok(connection)
}

fn open(file: &Path, more: OpenFlags) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX | more;
    #[allow(unused_mut, reason = "older versions of rusqlite do not need it")]
    let mut connection = Connection::open_with_flags(file, flags).map_err(failure)?;
    connection.busy_handler(Some(busy::wait)).map_err(failure)?;
    connection.set_prepared_statement_cache_capacity(128);
    Ok(connection)
}

fn prepare(connection: Connection, options: &Options) -> Result<Connection> {
    connection.set_prepared_statement_cache_capacity(128);
    // Both before anything is written, so that what we refuse is left as it was.
    if options.migrate && connection.is_readonly(MAIN_DB).map_err(failure)? {
        return Err(Error::new(
            ErrorCode::Database,
            "it is read-only; give this user write access to it and its folder",
        ));
    }
    run_ready(ReadVersion.run(&mut context(&connection, options)))?;
    if options.migrate {
        // SQLite does not call the busy handler where two connections switch to WAL at once.
        while let Err(error) = connection.execute_batch("PRAGMA journal_mode = WAL").map_err(failure) {
            if !error.retryable() || !busy::wait(0) {
                return Err(error);
            }
        }
    }
    // Without a WAL, only syncing each commit keeps a file whole through a power cut.
    let mode: String = connection.query_row("PRAGMA journal_mode", [], |row| row.get(0)).map_err(failure)?;
    let syncs = options.durability == Durability::Full || mode != "wal";
    connection.execute_batch(&schema::sqlite_pragmas(syncs)).map_err(failure)?;
    install(&connection, options)?;
    Ok(connection)
}

/// Installs or migrates the tables, inside the transaction that is open if there is one.
pub(crate) fn install(connection: &Connection, options: &Options) -> Result<()> {
    let install = options.install()?;
    let look = |install: &Install| run_ready(install.look(&mut context(connection, options)));
    let run = || run_ready(install.run(&mut context(connection, options)));
    let migrated = match look(&install)? {
        Some(format) => Ok(format),
        None if connection.is_autocommit() => in_transaction(connection, "BEGIN IMMEDIATE", run),
        None => in_savepoint(connection, run),
    };
    let format = migrated.or_else(|error| match look(&Install { migrate: false, ..install }) {
        Ok(Some(format)) => options.go_on_unmigrated(error).map(|()| format),
        _ => Err(error),
    })?;
    options.opened(format)
}

/// Refuses what SQLite would explain badly, or not refuse at all.
fn examine(file: &Path, options: &Options) -> Result<()> {
    let why = match file.metadata() {
        Ok(found) if found.is_dir() => "it is a folder; name a file",
        // SQLite takes a file of one byte for an empty one, and would write over it.
        Ok(found) if found.len() == 1 => "it is not a database",
        Err(_) if !file.parent().is_some_and(Path::is_dir) => "its folder does not exist; create it first",
        Err(_) if !options.migrate => "it does not exist",
        _ => return Ok(()),
    };
    Err(cannot_open(file, why))
}

fn cannot_open(file: &Path, why: &str) -> Error {
    Error::new(ErrorCode::Database, format!("cannot open {file:?}: {why}"))
}
