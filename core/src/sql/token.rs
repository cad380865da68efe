//! Splits SQL into tokens, so that nothing inside a string or a comment is taken for notation.

use crate::{Error, ErrorCode, Result, error::quoted};

/// What a token is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// White space.
    Space,
    /// From `--` to the end of the line.
    Comment,
    /// A string, with its quotes.
    String,
    /// A keyword, a name or a number.
    Word,
    /// A word after a colon, such as `:now`.
    Placeholder,
    /// `::`, `:=`, or any other single character.
    Symbol,
}

/// The first token of `text`, or `None` at its end.
pub(crate) fn first(text: &str) -> Result<Option<(Kind, &str)>> {
    let Some(start) = text.chars().next() else { return Ok(None) };
    let rest = &text[start.len_utf8()..];
    let (kind, length) = match start {
        '-' if rest.starts_with('-') => (Kind::Comment, text.find('\n').unwrap_or(text.len())),
        '\'' => match rest.find('\'') {
            Some(end) => (Kind::String, end + 2),
            None => return Err(not_understood("a string that never ends", text)),
        },
        ':' if rest.starts_with([':', '=']) => (Kind::Symbol, 2),
        ':' => (Kind::Placeholder, 1 + first_word(rest).len()),
        _ if start.is_whitespace() => (Kind::Space, text.len() - text.trim_start().len()),
        _ if is_in_word(start) => (Kind::Word, first_word(text).len()),
        _ => (Kind::Symbol, start.len_utf8()),
    };
    Ok(Some((kind, &text[..length])))
}

/// The word that `text` starts with, which may be empty.
pub(crate) fn first_word(text: &str) -> &str {
    let end = text.find(|c| !is_in_word(c)).unwrap_or(text.len());
    &text[..end]
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The error for a mistake in our own SQL. The test of the rendered files meets it before any user does.
pub(crate) fn not_understood(what: &str, at: &str) -> Error {
    Error::new(ErrorCode::Database, format!("quaystore's own SQL has {what}, at {}", quoted(at)))
}
