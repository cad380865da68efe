//! A VFS over three files that JavaScript supplies: the database, its WAL and its journal.
//!
//! The JavaScript side has made sure that this connection is the files' only user, so locks are
//! no-ops and nobody else can hold a reserved one.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
};

use quaystore_core::{Error, ErrorCode};
use rsqlite_vfs::{
    AccessMode, DeviceCharacteristics, LockLevel, MemChunksFile, OpenAccess, OpenOptions, OpenRequest, OpenedFile,
    SQLiteIoMethods, SQLiteVfs, SyncOptions, VfsError, VfsErrorCode, VfsFile, VfsResult, VfsStore,
};
use sqlite_wasm_rs::WasmOsCallback;
use wasm_bindgen::prelude::*;

const NAME: &str = "quaystore";
const FRAME_HEADER_BYTES: usize = 24;
const MOST_BUFFERED_BYTES: usize = 1 << 20;

#[wasm_bindgen]
extern "C" {
    /// See `Files` in the TypeScript. `file` is 0 for the database, 1 for the WAL and 2 for the journal.
    #[derive(Clone)]
    pub type Files;

    #[wasm_bindgen(method, catch)]
    fn read(this: &Files, file: u8, into: &mut [u8], at: f64) -> Result<usize, JsValue>;
    #[wasm_bindgen(method, catch)]
    fn write(this: &Files, file: u8, bytes: &[u8], at: f64) -> Result<(), JsValue>;
    #[wasm_bindgen(method, catch)]
    fn truncate(this: &Files, file: u8, size: f64) -> Result<(), JsValue>;
    #[wasm_bindgen(method, catch)]
    fn sync(this: &Files, file: u8) -> Result<(), JsValue>;
    #[wasm_bindgen(method, catch)]
    fn size(this: &Files, file: u8) -> Result<f64, JsValue>;
    #[wasm_bindgen(method, catch)]
    fn remove(this: &Files, file: u8) -> Result<(), JsValue>;
    #[wasm_bindgen(method, js_name = isFull)]
    fn is_full(this: &Files, thrown: &JsValue) -> bool;
}

thread_local! {
    /// The open databases, by the number that stands for their path.
    static OPEN: RefCell<BTreeMap<u32, Files>> = const { RefCell::new(BTreeMap::new()) };
    static LAST_NUMBER: Cell<u32> = const { Cell::new(0) };
}

/// Calls `open` with the path and the VFS that lead to `files`, or to memory. Memory gets this VFS
/// too: on the default one, `ATTACH` and `VACUUM INTO` would seem to write files and write nothing.
pub(crate) fn opening<T>(files: Option<Files>, open: impl FnOnce(&str, &str) -> T) -> Result<T, Error> {
    if LAST_NUMBER.get() == 0 {
        // SAFETY: WASM has one thread, and the default callbacks are used with their own store type.
        #[allow(unsafe_code)]
        let registered = unsafe { rsqlite_vfs::register_vfs::<Vfs, Vfs>(NAME, WasmOsCallback, false) };
        registered.map_err(|cause| Error::new(ErrorCode::Database, cause.to_string()))?.into_raw();
    }
    let number = LAST_NUMBER.get() + 1;
    LAST_NUMBER.set(number);
    let Some(files) = files else { return Ok(open(":memory:", NAME)) };
    OPEN.with_borrow_mut(|all| all.insert(number, files));
    Ok(open(&format!("quaystore#{number}"), NAME))
}

fn resolve(path: &str) -> Option<(u32, Files, u8)> {
    let path = path.strip_prefix("quaystore#")?;
    let (number, file) = match path.split_once('-') {
        None => (path, 0),
        Some((number, "wal")) => (number, 1),
        Some((number, "journal")) => (number, 2),
        Some(_) => return None,
    };
    let number = number.parse().ok()?;
    Some((number, OPEN.with_borrow(|all| all.get(&number).cloned())?, file))
}

fn failed(code: VfsErrorCode) -> impl Fn(JsValue) -> VfsError {
    move |_| VfsError::new(code, "the host refused".into())
}

struct Vfs;

impl SQLiteIoMethods for Vfs {
    type Store = Self;
}

impl SQLiteVfs<Self> for Vfs {
    type Os = WasmOsCallback;

    fn os(data: &WasmOsCallback) -> &WasmOsCallback {
        data
    }
}

impl VfsStore for Vfs {
    type File = File;
    type AppData = WasmOsCallback;

    fn open_file(_: &WasmOsCallback, request: OpenRequest<'_>) -> VfsResult<OpenedFile<File>> {
        let file = match request.filename.map(|name| resolve(name.path())) {
            None => File::Temporary(MemChunksFile::new(4096)),
            Some(Some((_, files, file))) => {
                File::Host(HostFile { files, file, unwritten: RefCell::default(), end: None, ends_commit: false })
            }
            Some(None) => {
                return Err(VfsError::new(VfsErrorCode::CantOpen, "only the store's own file can be opened".into()));
            }
        };
        Ok(OpenedFile { file, access: OpenAccess::ReadWrite })
    }

    fn close_file(_: &WasmOsCallback, name: Option<&str>, _: File, _: OpenOptions) -> VfsResult<()> {
        if let Some((number, _, 0)) = name.and_then(resolve) {
            OPEN.with_borrow_mut(|all| all.remove(&number));
        }
        Ok(())
    }

    /// As on Unix, an empty file counts as absent.
    fn access(_: &WasmOsCallback, name: &str, _: AccessMode) -> VfsResult<bool> {
        let Some((_, files, file)) = resolve(name) else { return Ok(false) };
        Ok(files.size(file).map_err(failed(VfsErrorCode::IoAccess))? > 0.0)
    }

    fn full_pathname(_: &WasmOsCallback, name: &str) -> VfsResult<String> {
        Ok(name.to_owned())
    }

    fn delete_file(_: &WasmOsCallback, name: &str, _sync_dir: bool) -> VfsResult<()> {
        resolve(name).map_or(Ok(()), |(_, files, file)| files.remove(file).map_err(failed(VfsErrorCode::IoDelete)))
    }
}

enum File {
    Host(HostFile),
    Temporary(MemChunksFile),
}

/// SQLite writes each WAL frame as a header and then a page. A call into the host costs far more
/// than the bytes do, so a run of frames is gathered and written when its commit frame is complete.
struct HostFile {
    files: Files,
    file: u8,
    /// Gathered bytes, which end at `end`.
    unwritten: RefCell<Vec<u8>>,
    /// Where the last write ended.
    end: Option<u64>,
    /// Whether the last write was the header of a commit frame.
    ends_commit: bool,
}

impl HostFile {
    fn write_through(&self, bytes: &[u8], at: u64) -> VfsResult<()> {
        self.files.write(self.file, bytes, at as f64).map_err(|thrown| {
            failed(if self.files.is_full(&thrown) { VfsErrorCode::Full } else { VfsErrorCode::IoWrite })(thrown)
        })
    }

    /// After a failure the bytes are dropped: they belong to a transaction that is about to be.
    fn flush(&self) -> VfsResult<()> {
        let mut unwritten = self.unwritten.borrow_mut();
        let Some(end) = self.end.filter(|_| !unwritten.is_empty()) else { return Ok(()) };
        let written = self.write_through(&unwritten, end - unwritten.len() as u64);
        unwritten.clear();
        written
    }

    /// Flushes outside a write. Only an IO error makes SQLite roll back the whole transaction.
    fn flushed(&self) -> VfsResult<&Files> {
        self.flush().map(|()| &self.files).map_err(|_| failed(VfsErrorCode::IoWrite)(JsValue::NULL))
    }

    fn write(&mut self, bytes: &[u8], at: u64) -> VfsResult<()> {
        // Bytes 4 to 8 of a frame's header are zero unless the frame commits.
        let is_commit_header = bytes.len() == FRAME_HEADER_BYTES && bytes.get(4..8) != Some(&[0; 4]);
        let completes_commit = std::mem::replace(&mut self.ends_commit, is_commit_header);
        // Anything that does not carry on from the last write goes straight through. That covers
        // the headers that SQLite rewrites at the end of a large transaction, which no page follows.
        if self.file != 1 || self.end != Some(at) {
            self.flushed()?;
            self.end = None;
            self.write_through(bytes, at)?;
            self.end = Some(at + bytes.len() as u64);
            return Ok(());
        }
        self.unwritten.get_mut().extend_from_slice(bytes);
        self.end = Some(at + bytes.len() as u64);
        match self.unwritten.get_mut().len() {
            _ if completes_commit => self.flush(),
            MOST_BUFFERED_BYTES.. => self.flushed().map(drop),
            _ => Ok(()),
        }
    }
}

impl VfsFile for File {
    fn read(&mut self, into: &mut [u8], at: u64) -> VfsResult<usize> {
        match self {
            Self::Host(host) => host.flushed()?.read(host.file, into, at as f64).map_err(failed(VfsErrorCode::IoRead)),
            Self::Temporary(memory) => memory.read(into, at),
        }
    }

    fn write(&mut self, bytes: &[u8], at: u64) -> VfsResult<()> {
        match self {
            Self::Host(host) => host.write(bytes, at),
            Self::Temporary(memory) => memory.write(bytes, at),
        }
    }

    fn truncate(&mut self, size: u64) -> VfsResult<()> {
        match self {
            Self::Host(host) => {
                host.flushed()?.truncate(host.file, size as f64).map_err(failed(VfsErrorCode::IoTruncate))
            }
            Self::Temporary(memory) => memory.truncate(size),
        }
    }

    fn sync(&mut self, _: SyncOptions) -> VfsResult<()> {
        match self {
            Self::Host(host) => host.flushed()?.sync(host.file).map_err(failed(VfsErrorCode::IoSync)),
            Self::Temporary(_) => Ok(()),
        }
    }

    fn size(&self) -> VfsResult<u64> {
        match self {
            Self::Host(host) => Ok(host.flushed()?.size(host.file).map_err(failed(VfsErrorCode::IoStat))? as u64),
            Self::Temporary(memory) => memory.size(),
        }
    }

    /// What SQLite assumes of ordinary files too.
    fn device_characteristics(&self) -> DeviceCharacteristics {
        DeviceCharacteristics::POWERSAFE_OVERWRITE
    }

    fn lock(&mut self, _: LockLevel) -> VfsResult<()> {
        Ok(())
    }

    fn unlock(&mut self, _: LockLevel) -> VfsResult<()> {
        Ok(())
    }

    fn check_reserved_lock(&self) -> VfsResult<bool> {
        Ok(false)
    }
}
