//! Turns the notation that statements are written in into one dialect's SQL.

use std::fmt::Write;

use crate::{Error, ErrorCode, Name, Result, error::quoted};

/// The name of the Postgres schema that holds the tables. It names the store's `LISTEN` channel too.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SchemaName(Name);

impl Default for SchemaName {
    fn default() -> Self {
        Self(Name::stored("quaystore"))
    }
}

impl SchemaName {
    /// Checks a name. Postgres would silently cut one over 63 bytes.
    pub fn new(text: &str) -> Result<Self> {
        if text.len() > 63 {
            let message = format!("the schema name {} is over 63 bytes; shorten it", quoted(text));
            return Err(Error::new(ErrorCode::InvalidName, message));
        }
        Name::label("schema name", text).map(Self)
    }

    /// The name as a quoted identifier.
    pub fn identifier(&self) -> String {
        self.escaped('"', "U&", "\\+", 6)
    }

    fn literal(&self) -> String {
        self.escaped('\'', "E", "\\U", 8)
    }

    /// Spells all but plain characters as code points, so that no name can end a quote of any
    /// kind, the dollar quotes around a function's body included.
    fn escaped(&self, quote: char, prefix: &str, escape: &str, digits: usize) -> String {
        let plain = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let mut out = format!("{}{quote}", if self.0.chars().all(plain) { "" } else { prefix });
        for c in self.0.chars() {
            if plain(c) {
                out.push(c);
            } else {
                let _ = write!(out, "{escape}{:0digits$X}", u32::from(c));
            }
        }
        out.push(quote);
        out
    }
}

/// Where SQL is to run.
///
/// | Notation | SQLite | Postgres |
/// |---|---|---|
/// | `:name` | `+?N` | `$N` |
/// | `:now` | the first value | the first value, or else the server's clock |
/// | `quaystore_jobs` | as written | `"schema".jobs` |
/// | `:schema`, `:channel` | | the schema's name as an identifier, as a string |
/// | `{sqlite …}`, `{postgres …}` | kept for that dialect alone | |
#[derive(Clone, Copy)]
pub enum Target<'a> {
    /// A SQLite database.
    Sqlite,
    /// A schema in a Postgres database.
    Postgres(&'a SchemaName),
}

impl Target<'_> {
    pub(crate) fn statement(self, text: &str, params: &[&str]) -> String {
        // Unlike `now()`, `statement_timestamp()` moves inside a transaction; unlike
        // `clock_timestamp()`, it can bound an index scan.
        let now = match self {
            Self::Sqlite => "+?1",
            Self::Postgres(_) => "coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)",
        };
        // Drivers hash and copy a statement's text on every use, so it goes without its indentation.
        self.render(text, params, now).split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// Renders DDL, where nothing is bound and `:now` is the engine's own clock.
    pub(crate) fn script(self, text: &str) -> String {
        let now = match self {
            Self::Sqlite => "CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER)",
            Self::Postgres(_) => "floor(date_part('epoch', clock_timestamp()) * 1000)::bigint",
        };
        self.render(text, &[], now)
    }

    fn render(self, text: &str, params: &[&str], now: &str) -> String {
        let text = self.own_segments(text);
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == ':';
        let mut out = String::with_capacity(text.len());
        for piece in text.split_inclusive(|c| !is_word(c)) {
            let word = piece.trim_end_matches(|c| !is_word(c));
            // A cast may follow the word: `:limit::int`.
            let word = word.split("::").next().unwrap_or(word);
            self.push_word(&mut out, word, params, now);
            out.push_str(&piece[word.len()..]);
        }
        out
    }

    fn push_word(self, out: &mut String, word: &str, params: &[&str], now: &str) {
        let param = word.strip_prefix(':').and_then(|name| params.iter().position(|param| *param == name));
        let _ = match (self, param, word) {
            // SQLite peeks at a bare value in a `LIMIT`, or anywhere after an `ANALYZE`, and then compiles the
            // statement afresh each time it is bound. The sign changes no value, and hides it.
            (Self::Sqlite, Some(index), _) => write!(out, "+?{}", index + 2),
            (Self::Postgres(_), Some(index), _) => write!(out, "${}", index + 2),
            (_, _, ":now") => out.write_str(now),
            (Self::Postgres(schema), _, ":schema") => out.write_str(&schema.identifier()),
            (Self::Postgres(schema), _, ":channel") => out.write_str(&schema.literal()),
            (Self::Postgres(schema), _, _) => match word.strip_prefix("quaystore_") {
                Some(object) => write!(out, "{}.{object}", schema.identifier()),
                None => out.write_str(word),
            },
            (Self::Sqlite, _, _) => out.write_str(word),
        };
    }

    /// Drops the other dialect's segments and unwraps this one's. Segments may nest.
    fn own_segments(self, mut text: &str) -> String {
        let (own, other) = match self {
            Self::Sqlite => ("{sqlite", "{postgres"),
            Self::Postgres(_) => ("{postgres", "{sqlite"),
        };
        let mut out = String::with_capacity(text.len());
        let mut open: Vec<bool> = Vec::new();
        while let Some(at) = text.find(['{', '}']) {
            if !open.contains(&false) {
                out.push_str(&text[..at]);
            }
            text = &text[at..];
            if let Some(tag) = [own, other].into_iter().find(|tag| text.starts_with(tag)) {
                open.push(tag == own);
                text = text.get(tag.len() + 1..).unwrap_or_default();
            } else {
                open.pop();
                text = &text[1..];
            }
        }
        out + text
    }
}
