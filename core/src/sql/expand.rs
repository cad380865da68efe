//! The first step of rendering, which resolves everything in braces.

use super::{
    dialect::{Dialect, Flavour},
    fragments,
    token::{self, Kind, first_word, not_understood},
};
use crate::Result;

/// How deep braces may nest. It stops a fragment that uses itself.
const MAX_DEPTH: u32 = 8;

/// Drops the clauses that do not apply, unwraps those that do, and puts in the fragments.
pub(super) fn expand(text: &str, flavour: Flavour) -> Result<String> {
    let mut expanded = String::with_capacity(text.len());
    expand_into(&mut expanded, text, flavour, 0)?;
    Ok(expanded)
}

fn expand_into(expanded: &mut String, text: &str, flavour: Flavour, depth: u32) -> Result<()> {
    if depth > MAX_DEPTH {
        return Err(not_understood("braces that nest too deep", text));
    }
    let mut rest = text;
    while let Some((kind, token)) = token::first(rest)? {
        if (kind, token) != (Kind::Symbol, "{") {
            expanded.push_str(token);
            rest = &rest[token.len()..];
            continue;
        }
        let (inside, after) = split_braces(rest)?;
        let tag = first_word(inside);
        let applies = match tag {
            "sqlite" => Some(flavour.dialect == Dialect::Sqlite),
            "postgres" => Some(flavour.dialect == Dialect::Postgres),
            "added" => Some(flavour.has_additions),
            "unadded" => Some(!flavour.has_additions),
            _ => None,
        };
        match applies {
            Some(true) => expand_into(expanded, inside[tag.len()..].trim_start(), flavour, depth + 1)?,
            Some(false) => {}
            None => expand_into(expanded, &fragments::text_of(inside)?, flavour, depth + 1)?,
        }
        rest = after;
    }
    Ok(())
}

/// Takes text that starts with `{`. Gives what is inside that pair of braces, and what follows it.
fn split_braces(text: &str) -> Result<(&str, &str)> {
    let mut open = 0;
    let mut at = 0;
    while let Some((kind, token)) = token::first(&text[at..])? {
        match (kind, token) {
            (Kind::Symbol, "{") => open += 1,
            (Kind::Symbol, "}") if open == 1 => return Ok((&text[1..at], &text[at + 1..])),
            (Kind::Symbol, "}") => open -= 1,
            _ => {}
        }
        at += token.len();
    }
    Err(not_understood("a { that is never closed", text))
}
