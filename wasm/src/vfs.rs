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

use crate::frames::Frames;

const NAME: &str = "quaystore";
const WAL: u8 = 1;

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
        Some((number, "wal")) => (number, WAL),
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
            Some(Some((_, files, file))) => File::Host(HostFile { files, file, frames: Frames::default() }),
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

struct HostFile {
    files: Files,
    file: u8,
    /// Empty but for the WAL.
    frames: Frames,
}

fn writer(files: &Files, file: u8) -> impl Fn(&[u8], u64) -> VfsResult<()> {
    move |bytes, at| {
        files.write(file, bytes, at as f64).map_err(|thrown| {
            failed(if files.is_full(&thrown) { VfsErrorCode::Full } else { VfsErrorCode::IoWrite })(thrown)
        })
    }
}

impl HostFile {
    /// Makes a call on the host, once it has all that was written.
    fn call<T>(&mut self, code: VfsErrorCode, call: impl FnOnce(&Files, u8) -> Result<T, JsValue>) -> VfsResult<T> {
        self.frames.flush(writer(&self.files, self.file))?;
        call(&self.files, self.file).map_err(failed(code))
    }

    fn write(&mut self, bytes: &[u8], at: u64) -> VfsResult<()> {
        let write = writer(&self.files, self.file);
        if self.file == WAL { self.frames.write(bytes, at, write) } else { write(bytes, at) }
    }

    fn size(&self) -> VfsResult<u64> {
        let written = self.files.size(self.file).map_err(failed(VfsErrorCode::IoStat))? as u64;
        Ok(written.max(self.frames.end().unwrap_or(0)))
    }
}

impl VfsFile for File {
    fn read(&mut self, into: &mut [u8], at: u64) -> VfsResult<usize> {
        match self {
            Self::Host(host) => host.call(VfsErrorCode::IoRead, |files, file| files.read(file, into, at as f64)),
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
            Self::Host(host) => host.call(VfsErrorCode::IoTruncate, |files, file| files.truncate(file, size as f64)),
            Self::Temporary(memory) => memory.truncate(size),
        }
    }

    fn sync(&mut self, _: SyncOptions) -> VfsResult<()> {
        match self {
            Self::Host(host) => host.call(VfsErrorCode::IoSync, Files::sync),
            Self::Temporary(_) => Ok(()),
        }
    }

    fn size(&self) -> VfsResult<u64> {
        match self {
            Self::Host(host) => host.size(),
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
