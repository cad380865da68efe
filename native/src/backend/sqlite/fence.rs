//! The fence of a JavaScript process that owns a file, and taking it down once that process is dead.
//!
//! While such an owner has the file, `<db>-wal` is a folder with the real WAL inside, and its owner listens on a
//! socket there. Whoever wants the file listens there too and then probes the others, so of any two at least one sees
//! the other. `ownership.ts` is the other half of this.

use std::{
    fs, io,
    os::unix::net::UnixListener,
    path::{Path, PathBuf},
};

use socket2::{Domain, SockAddr, Socket, Type};
use tempfile::TempDir;

/// What came of trying to take a fence down.
pub(super) enum Outcome {
    /// Its WAL is in the file. The fence is gone, unless somebody else has come meanwhile.
    Recovered,
    /// Its owner lives, and has this process id.
    Owned(String),
    /// Somebody else is trying too, or has just finished.
    Contended,
}

/// `recover` is given a path that leads to the file, with the dead owner's WAL and journal beside it. It must leave
/// those empty.
pub(super) fn take_down(
    file: &Path,
    fence: &Path,
    recover: impl FnOnce(&Path) -> io::Result<()>,
) -> io::Result<Outcome> {
    let contender = match Contender::enter(fence) {
        Err(cause) if matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            return Ok(Outcome::Contended);
        }
        entered => entered?,
    };
    let rivals = contender.live_rivals()?;
    let owner = fs::read_to_string(fence.join("owner")).unwrap_or_default();
    if rivals.contains(&owner) {
        return Ok(Outcome::Owned(owner.chars().take_while(char::is_ascii_digit).collect()));
    }
    if !rivals.is_empty() {
        return Ok(Outcome::Contended);
    }
    through_links(file, fence, recover)?;
    for name in ["wal", "journal", "owner"] {
        unless_absent(fs::remove_file(fence.join(name)))?;
    }
    Ok(Outcome::Recovered)
}

/// SQLite looks for a WAL beside its file. Hard links put it there without moving anything, so a crash at any point
/// leaves the fence as safe as it was.
fn through_links(file: &Path, fence: &Path, recover: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let folder = fence.join("recovery");
    unless_absent(fs::remove_dir_all(&folder))?;
    fs::create_dir(&folder)?;
    let link_and_recover = || {
        unless_absent(fs::hard_link(fence.join("wal"), folder.join("db-wal")))?;
        unless_absent(fs::hard_link(fence.join("journal"), folder.join("db-journal")))?;
        fs::hard_link(file, folder.join("db"))?;
        recover(&folder.join("db"))
    };
    link_and_recover().and(fs::remove_dir_all(&folder))
}

/// Succeeds if somebody listens at `address`. It never waits, although a stopped process's backlog fills up.
pub(super) fn probe(address: &Path) -> io::Result<()> {
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.set_nonblocking(true)?;
    match socket.connect(&SockAddr::unix(address)?) {
        Err(full) if full.kind() == io::ErrorKind::WouldBlock => Ok(()),
        connected => connected,
    }
}

fn unless_absent(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|cause| if cause.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(cause) })
}

/// Our socket in the fence. Dropping it takes the fence down, if nothing else is in it.
struct Contender {
    fence: PathBuf,
    name: String,
    /// Holds a link to the fence, since a socket's path must be short.
    near: TempDir,
    _listener: UnixListener,
}

impl Contender {
    fn enter(fence: &Path) -> io::Result<Self> {
        let name = format!("{}-{:x}", std::process::id(), fastrand::u32(..));
        let temporary = Some(std::env::temp_dir()).filter(|folder| folder.as_os_str().len() <= 50);
        let near = tempfile::Builder::new().prefix("qs").tempdir_in(temporary.unwrap_or_else(|| "/tmp".into()));
        let near = near.map_err(io::Error::other)?;
        std::os::unix::fs::symlink(fence, near.path().join("f"))?;
        // Under its final name a socket is always listening, so a refusal there means that its process is gone.
        let listener = UnixListener::bind(near.path().join(format!("f/{name}.new")))?;
        fs::rename(fence.join(format!("{name}.new")), fence.join(format!("{name}.sock")))?;
        Ok(Self { fence: fence.to_owned(), name, near, _listener: listener })
    }

    /// Their names. The sockets of the dead are removed.
    fn live_rivals(&self) -> io::Result<Vec<String>> {
        let mut rivals = Vec::new();
        for entry in fs::read_dir(&self.fence)? {
            let entry = entry?.file_name().to_string_lossy().into_owned();
            let Some((name, "sock" | "new")) = entry.rsplit_once('.').filter(|(name, _)| *name != self.name) else {
                continue;
            };
            // Any other failure, such as another user's socket gives, may be a live owner's.
            match probe(&self.near.path().join("f").join(&entry)).map_err(|cause| cause.kind()) {
                Err(io::ErrorKind::ConnectionRefused | io::ErrorKind::NotFound) => {
                    unless_absent(fs::remove_file(self.fence.join(&entry)))?;
                }
                _ => rivals.push(name.to_owned()),
            }
        }
        Ok(rivals)
    }
}

impl Drop for Contender {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.fence.join(format!("{}.sock", self.name)));
        let _ = fs::remove_dir(&self.fence);
    }
}
