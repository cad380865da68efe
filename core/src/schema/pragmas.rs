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

/// Lets the WAL start afresh. SQLite's own checkpoints never catch up while another connection writes between our
/// steps of upkeep, so the WAL would grow with the backlog. The second one holds the write lock, for the little that
/// the first has left. It is to be given up if it has to wait.
pub const CATCH_UP_WAL: &str = "PRAGMA wal_checkpoint(PASSIVE); PRAGMA wal_checkpoint(FULL)";

/// After how many steps of upkeep a connection that the store opened on a shared file runs [`CATCH_UP_WAL`].
pub const STEPS_BETWEEN_CATCH_UPS: u64 = 16;
