//! This process's variables and files, as libpq would see them.

use std::fs;

use quaystore_core::postgres::{Environment, File};

pub(super) struct Process;

impl Environment for Process {
    fn variable(&self, name: &str) -> Option<String> {
        std::env::var_os(name).map(|value| value.to_string_lossy().into_owned())
    }

    fn file(&self, path: &str) -> Option<File> {
        let found = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        #[cfg(unix)]
        let is_private = std::os::unix::fs::MetadataExt::mode(&found) & 0o077 == 0;
        #[cfg(not(unix))]
        let is_private = found.is_file();
        Some(File { bytes: fs::read(path).ok()?, is_private })
    }

    fn user(&self) -> Option<String> {
        whoami::username().ok()
    }

    fn home(&self) -> Option<String> {
        std::env::home_dir()?.into_os_string().into_string().ok()
    }

    fn is_windows(&self) -> bool {
        cfg!(windows)
    }
}
