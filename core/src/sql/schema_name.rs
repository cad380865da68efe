//! The name of a Postgres schema, and how it is quoted.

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

    /// The name as it was given.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The name as a quoted identifier.
    pub fn identifier(&self) -> String {
        self.escaped('"', "U&", "\\+", 6)
    }

    /// The name as a string literal.
    pub(super) fn literal(&self) -> String {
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
