//! Gathers a commit's WAL frames into one write: a call into the host costs far more than its bytes do.
//!
//! SQLite writes each frame's page and then its header, so that a process which dies between them leaves
//! no valid frame. The header that commits keeps that order here: it is written last, by itself.

use std::cell::Cell;

use rsqlite_vfs::VfsResult;

const HEADER_BYTES: usize = 24;
const SMALLEST_PAGE_BYTES: usize = 512;
const MOST_GATHERED_BYTES: usize = 1 << 18;

thread_local! {
    static IS_COMMITTING: Cell<bool> = const { Cell::new(false) };
}

/// Calls `run`, which runs `sql`, with gathering on if that is a commit. Only there does any failure end
/// the whole transaction, so that it does not matter which of SQLite's calls hears of a lost write.
pub(crate) fn gathering<T>(sql: &str, run: impl FnOnce() -> T) -> T {
    IS_COMMITTING.set(sql == "COMMIT");
    let result = run();
    IS_COMMITTING.set(false);
    result
}

/// Neighbouring frames that have yet to be written.
#[derive(Default)]
pub(crate) struct Frames {
    at: u64,
    bytes: Vec<u8>,
    /// Where in `bytes` the last page's header belongs, until it comes.
    gap: Option<usize>,
    /// Where the last write that was not gathered ended.
    written_to: u64,
}

impl Frames {
    /// Takes one of SQLite's writes to the WAL, and gives `write` what cannot wait.
    pub(crate) fn write(
        &mut self,
        bytes: &[u8],
        at: u64,
        write: impl Fn(&[u8], u64) -> VfsResult<()>,
    ) -> VfsResult<()> {
        // Older SQLites write the header first. Their page can be a commit's last write, and must not wait.
        if IS_COMMITTING.get() && bytes.len() >= SMALLEST_PAGE_BYTES && at != self.written_to {
            let frame_at = at - HEADER_BYTES as u64;
            if self.gap.is_some() || self.end() != Some(frame_at) || self.bytes.len() >= MOST_GATHERED_BYTES {
                self.flush(write)?;
                self.at = frame_at;
            }
            self.gap = Some(self.bytes.len());
            self.bytes.extend([0; HEADER_BYTES]);
            self.bytes.extend_from_slice(bytes);
            return Ok(());
        }
        let fills = |gap: &mut usize| bytes.len() == HEADER_BYTES && at == self.at + *gap as u64;
        if let Some(gap) = self.gap.take_if(fills)
            && !commits(bytes)
        {
            self.bytes[gap..gap + HEADER_BYTES].copy_from_slice(bytes);
            return Ok(());
        }
        self.flush(&write)?;
        self.written_to = at + bytes.len() as u64;
        write(bytes, at)
    }

    /// Gives `write` all that is gathered. After a failure it is dropped, as its transaction will be.
    pub(crate) fn flush(&mut self, write: impl Fn(&[u8], u64) -> VfsResult<()>) -> VfsResult<()> {
        let all = self.bytes.len();
        // A page with no header replaces that of an earlier frame, whose header must stay.
        let parts = self.gap.take().map_or([0..all, all..all], |gap| [0..gap, gap + HEADER_BYTES..all]);
        let mut parts = parts.into_iter().filter(|part| !part.is_empty());
        let written = parts.try_for_each(|part| write(&self.bytes[part.clone()], self.at + part.start as u64));
        self.bytes.clear();
        written
    }

    /// Where in the file the gathered frames end, if there are any.
    pub(crate) fn end(&self) -> Option<u64> {
        (!self.bytes.is_empty()).then(|| self.at + self.bytes.len() as u64)
    }
}

/// Bytes 4 to 8 of a frame's header are zero unless the frame commits.
fn commits(header: &[u8]) -> bool {
    header.get(4..8) != Some(&[0; 4])
}
