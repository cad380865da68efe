//! Writing to standard output and standard error. Stored text never gets to steer a terminal.

use std::{
    borrow::Cow,
    io::{self, IsTerminal, Write},
};

use serde::Serialize;
use serde_json::value::RawValue;

use crate::{
    database::Payload,
    failure::{Exit, Failure, Result},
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

/// A stored payload, to be set in a line of JSON. In valid JSON, raw line ends and tabs can only be
/// spacing. Text that plain SQL stored unchecked becomes a string.
pub fn embed(payload_text: &str) -> Payload {
    serde_json::from_str::<&RawValue>(payload_text)
        .and_then(|valid| RawValue::from_string(valid.get().replace(['\n', '\r', '\t'], " ")))
        .or_else(|_| serde_json::value::to_raw_value(payload_text))
        .unwrap_or_default()
}

/// `1 job`, `2 jobs`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
