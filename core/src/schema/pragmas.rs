//! How a SQLite connection is set up.

/// The settings of a SQLite connection that a store opens itself. With `full` durability each commit
/// is synced; without, only checkpoints are, and they come every 16 MB so that few commits pay for one.
pub fn sqlite_pragmas(full: bool) -> String {
    let (synchronous, fullfsync) = if full { ("FULL", "ON") } else { ("NORMAL", "OFF") };
    format!(
        "PRAGMA synchronous = {synchronous}; PRAGMA fullfsync = {fullfsync}; PRAGMA foreign_keys = ON;
         PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = 33554432; PRAGMA cache_size = -16000;
         PRAGMA temp_store = MEMORY"
    )
}
