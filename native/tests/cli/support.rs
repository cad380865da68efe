//! A folder with a database in it, and the command pointed at that.

use std::{
    io::{Seek, Write},
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
    time::{Duration, Instant},
};

use quaystore::Store;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

const BINARY: &str = env!("CARGO_BIN_EXE_quaystore");

pub struct Sandbox {
    folder: TempDir,
    pub db: String,
    pub schema: String,
}

impl Sandbox {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let db = folder.path().join("app.db").to_str().unwrap().to_owned();
        Self { folder, db, schema: format!("cli_{}", fastrand::u64(..)) }
    }

    /// One whose queue `q` holds these lines.
    pub fn with_jobs(lines: &str) -> Self {
        let sandbox = Self::new();
        sandbox.pipe("enqueue q", lines).ok();
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn files(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.folder.path()).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Any program, with `quaystore` on its path.
    pub fn program(&self, program: &str) -> Command {
        let path = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut command = Command::new(program);
        command.current_dir(&self.folder).env("PATH", path).stdin(Stdio::null());
        command.env("QUAYSTORE_DB", &self.db).env("QUAYSTORE_SCHEMA", &self.schema);
        command
    }

    /// The command, with arguments that are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(arguments.split_whitespace());
        command
    }

    /// `work` with a shell script for its program.
    pub fn worker(&self, arguments: &str, script: &str) -> Command {
        let mut command = self.command(&format!("work {arguments} -- sh -c"));
        command.arg(script);
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    pub fn pipe(&self, arguments: &str, input: impl AsRef<[u8]>) -> Ran {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.as_ref()).unwrap();
        file.rewind().unwrap();
        Ran::of(self.command(arguments).stdin(file))
    }

    pub fn json(&self, arguments: &str) -> Vec<Value> {
        self.run(arguments).ok().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn jobs(&self) -> Vec<Value> {
        self.json("jobs q --all --json")
    }

    pub async fn store(&self) -> Store {
        Store::builder().schema(&self.schema).open(&self.db).await.unwrap()
    }

    pub fn until_exists(&self, name: &str) {
        until(name, || self.path(name).exists());
    }

    pub fn touch(&self, name: &str) {
        std::fs::write(self.path(name), "").unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let Output { status, stdout, stderr } = command.output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { code: status.code(), stdout: text(&stdout), stderr: text(&stderr) }
    }

    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{self:?}");
        self.stdout
    }

    #[track_caller]
    pub fn fails(self, code: i32, message: &str) {
        assert!(self.code == Some(code) && self.stderr.contains(message), "wanted {code}, {message:?}: {self:?}");
    }
}

/// A process that ends with the test, however the test ends.
pub struct Running(pub Child);

impl Running {
    pub fn start(command: &mut Command) -> Self {
        Self(command.spawn().unwrap())
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    pub fn code(&mut self) -> Option<i32> {
        until("the exit", || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap().code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The limit only turns a hang into a failure.
#[track_caller]
pub fn until(what: &str, mut happened: impl FnMut() -> bool) {
    let give_up_at = Instant::now() + Duration::from_secs(60);
    while !happened() {
        assert!(Instant::now() < give_up_at, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
