//! How a command fails: a message and an exit code.

use std::{io, process::ExitCode};

use quaystore::ErrorCode;

/// The result of a command, or of a step in one.
pub type Result<T = ()> = std::result::Result<T, Failure>;

/// Exit codes, as shells and `sysexits.h` use them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// Whoever read the output has all they wanted, as with `| head`.
    ReaderLeft = 0,
    /// The database or a file failed, or what was named is not there.
    Failed = 1,
    /// The arguments are wrong.
    Usage = 2,
    /// A line of input is wrong.
    BadInput = 65,
    /// The database was busy, and nothing changed.
    TryAgain = 75,
    /// The program to run for each job cannot be started.
    CannotRun = 126,
    /// The program to run for each job does not exist.
    NoSuchProgram = 127,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

/// Why a command ended early.
#[derive(Debug)]
pub struct Failure {
    /// The code to exit with.
    pub exit: Exit,
    /// What to tell the user.
    pub message: String,
}

impl Failure {
    /// A failure whose message names the cause and, where there is one, the cure.
    pub fn new(exit: Exit, message: impl Into<String>) -> Self {
        Self { exit, message: message.into() }
    }

    /// A failure to write to standard output.
    pub fn of_output(cause: io::Error) -> Self {
        let exit = if cause.kind() == io::ErrorKind::BrokenPipe { Exit::ReaderLeft } else { Exit::Failed };
        Self::new(exit, format!("cannot write the output: {cause}"))
    }
}

impl From<quaystore::Error> for Failure {
    fn from(error: quaystore::Error) -> Self {
        let exit = match error.code() {
            ErrorCode::InvalidName | ErrorCode::ReservedName | ErrorCode::InvalidArgument => Exit::Usage,
            ErrorCode::PayloadTooLarge | ErrorCode::Codec => Exit::BadInput,
            ErrorCode::Busy => Exit::TryAgain,
            _ => Exit::Failed,
        };
        Self::new(exit, error.to_string())
    }
}
