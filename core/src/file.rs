//! Rules about SQLite files that both shells follow.

use crate::{Error, ErrorCode, Event, postgres::starts_with_keyword};

/// The warning for creating `file` from the path `given`, if that looks like a mistake. A path is always taken as it
/// stands, since programs may have files with such names.
pub fn doubt_about_new_file(given: &str, file: &str) -> Option<Event> {
    let lowercase = given.to_ascii_lowercase();
    let why = if ["sqlite:", "sqlite3:", "file:"].iter().any(|scheme| lowercase.starts_with(scheme)) {
        "a path is never read as a URI, so leave out its scheme"
    } else if lowercase.contains(":memory") || lowercase == "memory:" {
        "a database in memory is named exactly :memory:"
    } else if given.starts_with(['"', '\'', '\u{feff}']) || given.trim() != given {
        "its quotes, spaces or line ends may have come from the file that the path was read from"
    } else if given.starts_with(['~', '$', '%']) {
        "nothing in a path is expanded"
    } else if starts_with_keyword(given) {
        // Such a name could hold a password.
        let detail = "a new SQLite file is being made whose name starts as a connection string does; for Postgres \
                      write a postgres:// URL, or host=… dbname=…";
        return Some(Event::warning("path", detail));
    } else {
        return None;
    };
    Some(Event::warning("path", format!("a new SQLite file {file:?} is being made; {why}")))
}

/// The warning for opening a file that has `names` hard links, if that is more than one.
pub fn doubt_about_links(file: &str, names: u64) -> Option<Event> {
    let why = "has other hard links; open it by one name only, since SQLite keeps recent commits beside that name";
    (names > 1).then(|| Event::warning("path", format!("{file:?} {why}")))
}

/// The abstract sockets that a file's JavaScript owner listens on, on Linux. The second fills the address, because
/// Node 20 pads any shorter name. Bun can have only the first.
pub fn inode_socket_names(device: u64, inode: u64) -> [String; 2] {
    let name = format!("quaystore {device} {inode} ");
    let full = format!("{name:.<107}");
    [name, full]
}

/// The error for a file whose owner opened it by another name.
pub fn open_under_another_name(file: &str) -> Error {
    let why =
        "is open in a JavaScript process under another name, by a hard link or since a rename; close it there first";
    Error::new(ErrorCode::Locked, format!("{file:?} {why}"))
}

/// The warning for a file in WAL mode that several connections write with this version of SQLite, if that has the
/// WAL-reset bug. The versions are those of <https://sqlite.org/wal.html#walresetbug>.
pub fn doubt_about_sqlite(version: &str) -> Option<Event> {
    let mut numbers = version.split('.').map(|number| number.parse().unwrap_or(0));
    let numbers: [u32; 3] = std::array::from_fn(|_| numbers.next().unwrap_or(0));
    let is_fixed = matches!(numbers, [3, 44, (6..)] | [3, 50, (7..)]) || numbers >= [3, 51, 3];
    let why = "can on rare occasions corrupt a file that two connections write to at once (its WAL-reset bug); use a \
               runtime or driver with SQLite 3.51.3 or later";
    (!is_fixed).then(|| Event::warning("sqlite", format!("SQLite {version} {why}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_versions_with_the_wal_reset_bug_are_doubted() {
        let versions = ["3.44.5", "3.44.6", "3.49.1", "3.50.4", "3.50.7", "3.51.2", "3.51.3", "3.53.0", "3.9"];
        let doubted: Vec<_> = versions.into_iter().filter(|version| doubt_about_sqlite(version).is_some()).collect();
        assert_eq!(doubted, ["3.44.5", "3.49.1", "3.50.4", "3.51.2", "3.9"]);
    }

    #[test]
    fn only_paths_that_look_like_mistakes_are_doubted() {
        for path in ["sqlite::memory:", "SQLite:app.db", "file:app.db", ":memory", "app.db\r", "'app.db'", "~/app.db"] {
            assert!(doubt_about_new_file(path, "/new").unwrap().detail.unwrap().contains("\"/new\""), "{path}");
        }
        assert!(!doubt_about_new_file("Host=a;Password=SECRET", "SECRET").unwrap().detail.unwrap().contains("SECRET"));
        for path in ["app.db", "C:\\data\\app.db", "my files/app.db", "year=2030.db", "./file:app.db"] {
            assert_eq!(doubt_about_new_file(path, "/new"), None, "{path}");
        }
    }
}
