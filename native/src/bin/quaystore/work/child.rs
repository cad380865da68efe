//! One run of the program: feeding it, listening to it, and ending it.

use std::{
    ffi::OsString,
    io,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use quaystore::Job;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::{self, ChildStderr, ChildStdin, Command},
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use crate::payload::Payload;

/// Small enough that the store never cuts its end off, even if each byte becomes U+FFFD.
const TAIL_BYTES: usize = 4 << 10;

/// How long to read after the program's exit. Something that it left running may hold the pipe open.
const LAST_WORDS_WAIT: Duration = Duration::from_millis(250);

/// The most that a pipe holds, and so the most that can be unread at the program's exit.
const LAST_WORDS_BYTES: u64 = 1 << 20;

/// A running program.
pub struct Child {
    process: process::Child,
    /// Kept open to the end, or a program that logs as it cleans up would die of SIGPIPE.
    stderr: Option<ChildStderr>,
}

impl Child {
    /// Starts the program for a job.
    pub fn start(command: &[OsString], queue: &str, job: &Job<Payload>) -> io::Result<Self> {
        let (program, arguments) = command.split_first().ok_or(io::ErrorKind::NotFound)?;
        let mut command = Command::new(program);
        command.args(arguments).stdin(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        command.env("QUAYSTORE_QUEUE", queue).env("QUAYSTORE_KEY", job.key().unwrap_or_default());
        command.env("QUAYSTORE_JOB_ID", job.id().to_string()).env("QUAYSTORE_ATTEMPT", job.attempts().to_string());
        // In a group of its own, it is spared a terminal's Ctrl-C and can be ended with all it started.
        #[cfg(unix)]
        command.process_group(0);
        command.spawn().map(|mut process| Self { stderr: process.stderr.take(), process })
    }

    /// Gives the program its payload and waits for it. An error is the text to keep with the job, and
    /// `None` means that the program was ended early.
    pub async fn finish(mut self, job: &Job<Payload>, give_up: &CancellationToken) -> Option<Result<(), String>> {
        let stdin = self.process.stdin.take();
        let mut tail = Tail::default();
        let status = tokio::select! {
            biased;
            status = self.wait(&mut tail) => status,
            _ = give_up.run_until_cancelled(job.cancelled()) => {
                self.end().await;
                return None;
            }
            never = feed(stdin, job.payload_text()) => match never {},
        };
        Some(match status {
            Ok(status) if status.success() => Ok(()),
            Ok(status) => Err(format!("{status}\n{}", tail.text()).trim_end().to_owned()),
            Err(cause) => Err(format!("cannot wait for the program: {cause}")),
        })
    }

    async fn wait(&mut self, tail: &mut Tail) -> io::Result<ExitStatus> {
        let Self { process, stderr: Some(stderr) } = self else { return self.process.wait().await };
        let mut chunk = Vec::with_capacity(16 << 10);
        let status = loop {
            tokio::select! {
                biased;
                status = process.wait() => break status,
                Ok(1..) = stderr.read_buf(&mut chunk) => tail.pass_on(&mut chunk).await,
            }
        };
        let _ = timeout(LAST_WORDS_WAIT, stderr.take(LAST_WORDS_BYTES).read_to_end(&mut chunk)).await;
        tail.pass_on(&mut chunk).await;
        status
    }

    /// Sends its group SIGTERM, and SIGKILL once it has exited or had its time.
    #[cfg(unix)]
    async fn end(&mut self) {
        use rustix::process::{Pid, Signal, kill_process_group};
        const GRACE: Duration = Duration::from_secs(2);

        let Some(group) = self.process.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) else { return };
        for signal in [Signal::TERM, Signal::KILL] {
            let _ = kill_process_group(group, signal);
            let _ = timeout(GRACE, self.wait(&mut Tail::default())).await;
        }
    }

    #[cfg(not(unix))]
    async fn end(&mut self) {
        let _ = self.process.kill().await;
    }
}

/// Writes the payload as a line, and closes the pipe. A program is free to ignore its input, so
/// only its exit ends the run.
async fn feed(stdin: Option<ChildStdin>, payload: &str) -> std::convert::Infallible {
    if let Some(mut stdin) = stdin {
        let _ = stdin.write_all(format!("{payload}\n").as_bytes()).await;
    }
    std::future::pending().await
}

/// The end of what a program wrote to its standard error.
#[derive(Default)]
struct Tail {
    bytes: Vec<u8>,
    cut: bool,
}

impl Tail {
    /// Keeps the end of `chunk`, copies it to our own standard error, and empties it.
    async fn pass_on(&mut self, chunk: &mut Vec<u8>) {
        self.bytes.extend_from_slice(chunk);
        let excess = self.bytes.len().saturating_sub(TAIL_BYTES);
        self.bytes.drain(..excess);
        self.cut |= excess > 0;
        // A log that cannot be written is no reason to fail a job.
        let mut stderr = tokio::io::stderr();
        let _ = stderr.write_all(chunk).await;
        let _ = stderr.flush().await;
        chunk.clear();
    }

    fn text(&self) -> String {
        let text = String::from_utf8_lossy(&self.bytes);
        // The cut may have split a character.
        if self.cut { format!("…{}", text.trim_start_matches('\u{fffd}')) } else { text.into_owned() }
    }
}
