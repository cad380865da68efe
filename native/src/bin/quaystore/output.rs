//! Writing to standard output and standard error. Stored text never gets to steer a terminal.

use std::{
    borrow::Cow,
    io::{self, IsTerminal, Write},
    process::ExitCode,
};

use serde::Serialize;

use crate::{
    failure::{Exit, Failure, Result},
    secrets,
};

/// Prints `text` and a newline: as it is to a file or pipe, and with its lines [escaped](escape) on
/// a terminal.
pub fn print(text: &str) -> Result {
    let mut stdout = io::stdout().lock();
    let written = if stdout.is_terminal() {
        text.split('\n').try_for_each(|line| writeln!(stdout, "{}", escape(line)))
    } else {
        writeln!(stdout, "{text}")
    };
    written.map_err(Failure::of_output)
}

/// Prints a value as one line of JSON.
pub fn print_json(value: &impl Serialize) -> Result {
    let json = serde_json::to_string(value);
    print(&json.map_err(|cause| Failure::new(Exit::Failed, format!("cannot write JSON: {cause}")))?)
}

/// Prints one line to standard error. If that fails, there is nowhere left to say so.
pub fn note(line: &str) {
    let _ = writeln!(io::stderr(), "{}", escape(line));
}

/// Tells the user of a failure that came after what was `done`.
pub fn warn(failure: Failure, done: &str) {
    if failure.exit != Exit::ReaderLeft {
        note(&format!("warning: {done}, but {}", failure.message));
    }
}

/// Tells the user of the failure that ends the command, and gives the exit code.
pub fn report(failure: Failure) -> ExitCode {
    if failure.exit != Exit::ReaderLeft {
        note(&format!("error: {}", secrets::hide(&failure.message)));
    }
    failure.exit.into()
}

/// Spells out control characters, and those that reorder text. The spelling is JSON's, so a line of
/// JSON keeps its meaning.
pub fn escape(text: &str) -> Cow<'_, str> {
    let steers = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(steers) {
        return text.into();
    }
    let mut escaped = String::new();
    for c in text.chars() {
        match c {
            '\n' => escaped.push_str("\\n"),
            '\r' => escaped.push_str("\\r"),
            '\t' => escaped.push_str("\\t"),
            _ if steers(c) => escaped.push_str(&format!("\\u{:04x}", u32::from(c))),
            _ => escaped.push(c),
        }
    }
    escaped.into()
}

/// `1 job`, `2 jobs`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
