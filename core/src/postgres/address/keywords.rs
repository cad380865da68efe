//! libpq's keyword strings, such as `host=db dbname=app password='two words'`.

use super::parameters::{Origin, Parameters, is_parameter, unknown};
use crate::{Error, Result};

/// Whether `text` starts with one of libpq's keywords and `=`, in any case.
pub fn starts_with_keyword(text: &str) -> bool {
    text.split_once('=').is_some_and(|(name, _)| is_parameter(&name.trim().to_ascii_lowercase()))
}

/// Whether `text` is meant as a keyword string. One pair alone, such as `user=42.db`, may well be a file's name.
pub fn is_keyword_string(text: &str) -> bool {
    let Some((name, rest)) = text.split_once('=') else { return false };
    let has_more_pairs = rest.trim().split_once(char::is_whitespace).is_some_and(|(_, more)| more.contains('='));
    matches!(name.trim(), "dbname" | "service") || (is_parameter(name.trim()) && has_more_pairs)
}

pub(super) fn read(text: &str) -> Result<Parameters> {
    let mut parameters = Parameters::default();
    let mut rest = text;
    while !rest.is_empty() {
        let (name, after) = rest.split_once('=').ok_or_else(malformed)?;
        let name = name.trim_end();
        if !is_parameter(name) {
            // After an unquoted space in a password, this name is part of it.
            return Err(if text.contains("password") { malformed() } else { unknown(name, "the connection string") });
        }
        let (value, after) = value(after.trim_start()).ok_or_else(malformed)?;
        parameters.set(name, value, Origin::Keywords);
        rest = after.trim_start();
    }
    Ok(parameters)
}

/// Gives the value that `text` starts with, and what follows it.
fn value(text: &str) -> Option<(String, &str)> {
    let is_quoted = text.starts_with('\'');
    let mut characters = text.strip_prefix('\'').unwrap_or(text).chars();
    let mut value = String::new();
    while let Some(character) = characters.next() {
        let is_end = if is_quoted { character == '\'' } else { character.is_ascii_whitespace() };
        if is_end {
            return Some((value, characters.as_str()));
        }
        value.extend(if character == '\\' { characters.next() } else { Some(character) });
    }
    (!is_quoted).then_some((value, ""))
}

fn malformed() -> Error {
    Error::invalid(
        "the connection string cannot be read; write host=… dbname=… user=…, with libpq's keywords, and with single \
         quotes around a value that has spaces",
    )
}
