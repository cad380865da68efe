//! Staying out of a file that a JavaScript process owns, and recovering one whose owner has died.

use std::path::{Path, PathBuf};

use crate::{Error, ErrorCode, Result, runtime::Options};

/// The fence of a file that has one.
pub(super) fn fence_of(file: &Path) -> Option<PathBuf> {
    let mut wal = file.canonicalize().unwrap_or_else(|_| file.to_owned()).into_os_string();
    wal.push("-wal");
    Some(PathBuf::from(wal)).filter(|wal| wal.is_dir())
}

/// Returns once nobody owns the file, or fails as `Locked`.
pub(super) fn make_sure_of_none(file: &Path, options: &Options) -> Result<()> {
    match fence_of(file) {
        Some(fence) => recover(file, &fence, options),
        None => refuse_if_owned_under_another_name(file),
    }
}

fn locked(file: &Path, fence: &Path, why: &str) -> Error {
    Error::new(ErrorCode::Locked, format!("{file:?} {why}. Do not delete {fence:?}: it holds recent commits"))
}

fn cannot_recover(file: &Path, fence: &Path, cause: &dyn std::fmt::Display) -> Error {
    let why = format!(
        "is owned by a JavaScript process, or was when that process died, and cannot be recovered here: {cause}. Close it \
         there, or open and close it once from JavaScript"
    );
    locked(file, fence, &why)
}

#[cfg(not(unix))]
fn recover(file: &Path, fence: &Path, _: &Options) -> Result<()> {
    Err(cannot_recover(file, fence, &"this system has no Unix sockets"))
}

#[cfg(unix)]
fn recover(file: &Path, fence: &Path, options: &Options) -> Result<()> {
    use std::time::{Duration, Instant};

    use super::fence::{self, Outcome};

    let give_up_at = Instant::now() + options.lock_timeout;
    // It may only have been moved, and then it needs what is in the fence.
    let is_missing =
        |_| locked(file, fence, "is missing, but its last owner's WAL is there; put the file back, or move that away");
    let real = file.canonicalize().map_err(is_missing)?;
    while fence.is_dir() {
        let fold_in = |link: &Path| {
            // An old WAL would corrupt a file that somebody else has been writing to.
            let folded = refuse_if_owned_under_another_name(file).and_then(|()| fold_in_wal(link, options));
            folded.map_err(std::io::Error::other)
        };
        let outcome = fence::take_down(&real, fence, fold_in);
        match outcome.map_err(|cause| cannot_recover(file, fence, &cause))? {
            Outcome::Owned(process) => {
                let why = format!(
                    "is open in process {process}, which called open() on it from JavaScript. Close it there, or to use \
                     it from both at once, pass {{ shared: true }} there"
                );
                return Err(locked(file, fence, &why));
            }
            Outcome::Recovered if !fence.is_dir() => break,
            _ if Instant::now() >= give_up_at => return Err(cannot_recover(file, fence, &"its folder stays in use")),
            // Two who saw each other both back off, so they must not come back together.
            _ => std::thread::sleep(Duration::from_millis(fastrand::u64(1..50))),
        }
    }
    Ok(())
}

/// Moves the dead owner's commits into the file, and lets its workers' claims lapse.
#[cfg(unix)]
fn fold_in_wal(file: &Path, options: &Options) -> Result<()> {
    use quaystore_core::{Operation, queue::LapseAbandoned, run_ready, schema::ReadFormat};
    use rusqlite::{Connection, OpenFlags};

    use crate::backend::executors::sqlite::{context, failure, in_transaction};

    let connection = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_WRITE).map_err(failure)?;
    // As its owner had it, so that no shared memory is made.
    connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE; PRAGMA fullfsync = ON").map_err(failure)?;
    let lapse_some = || {
        options.format.saw(run_ready(ReadFormat.run(&mut context(&connection, options)))?, options.host_time_ms());
        let mut cx = context(&connection, options);
        run_ready(LapseAbandoned { live_tabs: None }.run(&mut cx)).map(|()| cx.effects.cut_short)
    };
    // If this fails, as it does where there are no tables yet, the claims lapse by themselves in the end.
    while in_transaction(&connection, "BEGIN IMMEDIATE", lapse_some).unwrap_or(false) {}
    let checkpoint = connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0));
    if checkpoint.map_err(failure)? {
        return Err(Error::new(ErrorCode::Busy, "another connection has the file open"));
    }
    connection.close().map_err(|(_, cause)| failure(cause))
}

#[cfg(target_os = "linux")]
fn refuse_if_owned_under_another_name(file: &Path) -> Result<()> {
    use std::os::unix::fs::MetadataExt;

    use quaystore_core::file::{inode_socket_names, open_under_another_name};

    let Ok(found) = file.metadata() else { return Ok(()) };
    let answers = |name| super::fence::probe(Path::new(&format!("\0{name}"))).is_ok();
    if inode_socket_names(found.dev(), found.ino()).into_iter().any(answers) {
        return Err(open_under_another_name(&file.to_string_lossy()));
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn refuse_if_owned_under_another_name(_: &Path) -> Result<()> {
    Ok(())
}
